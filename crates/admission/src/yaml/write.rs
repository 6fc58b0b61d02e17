//! Writing YAML.

/// YAML that kubectl reads back as `value`.
pub fn write(value: &impl serde::Serialize) -> Result<String, serde_saphyr::SerializeError> {
    let mut options = serde_saphyr::SerializerOptions::default();
    options.prefer_block_scalars = false;
    serde_saphyr::to_string_with_options(value, options)
}
