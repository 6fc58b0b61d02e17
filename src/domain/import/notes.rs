//! What an import has to say about one object.

#[derive(Default)]
pub(super) struct Notes(pub Vec<String>);

impl Notes {
    pub fn lost(&mut self, field: &str, why: impl std::fmt::Display) {
        self.0.push(format!("{field} is not carried over: {why}"));
    }
}
