//! Finds every field of the views in their source, and checks that `prune` lets it through.
//!
//! It reads the source because serde hides the fields of a struct that is read only from a map.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use syn::punctuated::Punctuated;
use syn::{Attribute, Field, GenericArgument, Item, ItemStruct, Meta, PathArguments, Token, Type};

use super::prune::prune;

/// The commands read these from whole objects. The webhook never does.
const UNREAD_IN_A_POD: &[&str] = &["status", "spec.volumes"];
const UNREAD_IN_A_NODE: &[&str] = &["status"];

/// The smallest JSON that holds one field.
struct FieldSample {
    path: String,
    json: Value,
}

struct Views {
    structs: BTreeMap<String, ItemStruct>,
    /// The view that stands for the envelope's `T`.
    object: &'static str,
}

impl Views {
    fn read(object: &'static str) -> Self {
        let domain = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
        let mut paths = vec![format!("{domain}/admission/review.rs").into()];
        for entry in std::fs::read_dir(format!("{domain}/model")).unwrap() {
            paths.push(entry.unwrap().path());
        }
        let mut structs = BTreeMap::new();
        for path in paths {
            let file = syn::parse_file(&std::fs::read_to_string(path).unwrap()).unwrap();
            for item in file.items {
                if let Item::Struct(item) = item
                    && matches!(item.fields, syn::Fields::Named(_))
                {
                    let name = item.ident.to_string();
                    assert!(!structs.contains_key(&name), "two structs are named {name}");
                    structs.insert(name, item);
                }
            }
        }
        Self { structs, object }
    }

    fn of_struct(&self, item: &ItemStruct, path: &str) -> Vec<FieldSample> {
        let mut samples = Vec::new();
        for field in &item.fields {
            if serde_setting(&field.attrs, "flatten").is_some() {
                samples.extend(self.of_type(&field.ty, path));
                continue;
            }
            let key = json_key(item, field);
            for FieldSample { path, json } in self.of_type(&field.ty, &format!("{path}.{key}")) {
                samples.push(FieldSample {
                    path,
                    json: json!({&key: json}),
                });
            }
        }
        samples
    }

    fn of_type(&self, ty: &Type, path: &str) -> Vec<FieldSample> {
        let leaf = |json| {
            vec![FieldSample {
                path: path.into(),
                json,
            }]
        };
        let (mut name, argument) = name_and_argument(ty);
        if name == "T" {
            name = self.object.into();
        }
        match (name.as_str(), argument) {
            ("Option" | "Box", Some(inner)) => self.of_type(inner, path),
            ("List" | "Vec", Some(item)) => {
                let mut samples = self.of_type(item, path);
                for sample in &mut samples {
                    sample.json = json!([sample.json]);
                }
                samples
            }
            ("Text" | "String" | "bool" | "i32" | "i64" | "u32" | "u64" | "usize", _) => {
                leaf(json!("scalar"))
            }
            // Only its presence is read.
            ("IgnoredAny", _) => leaf(json!({})),
            _ => match self.structs.get(&name) {
                Some(item) => self.of_struct(item, path),
                // A map, raw JSON or a type unknown here, any part of which may be read.
                None => leaf(json!({"any": {"depth": [1]}})),
            },
        }
    }
}

/// Of `a::List<'a, T>`, `List` and `T`.
fn name_and_argument(ty: &Type) -> (String, Option<&Type>) {
    let Type::Path(ty) = ty else {
        return (String::new(), None);
    };
    let last = ty.path.segments.last().unwrap();
    let mut argument = None;
    if let PathArguments::AngleBracketed(arguments) = &last.arguments
        && let Some(GenericArgument::Type(inner)) = arguments.args.last()
    {
        argument = Some(inner);
    }
    (last.ident.to_string(), argument)
}

/// The text of `#[serde(name = "text")]`, which is empty for a bare `#[serde(name)]`.
fn serde_setting(attributes: &[Attribute], name: &str) -> Option<String> {
    let parser = Punctuated::<Meta, Token![,]>::parse_terminated;
    let setting = attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("serde"))
        .flat_map(|attribute| attribute.parse_args_with(parser).unwrap())
        .find(|setting| setting.path().is_ident(name))?;
    if let Meta::Path(_) = setting {
        return Some(String::new());
    }
    if let Meta::NameValue(pair) = setting
        && let syn::Expr::Lit(literal) = pair.value
        && let syn::Lit::Str(text) = literal.lit
    {
        return Some(text.value());
    }
    panic!("this test can't read that form of `{name}` yet");
}

fn json_key(item: &ItemStruct, field: &Field) -> String {
    if let Some(key) = serde_setting(&field.attrs, "rename") {
        return key;
    }
    let name = field.ident.as_ref().unwrap().to_string();
    let Some(style) = serde_setting(&item.attrs, "rename_all") else {
        return name;
    };
    assert_eq!(style, "camelCase", "this test knows no other style yet");
    let mut words = name.split('_');
    let mut key = words.next().unwrap().to_owned();
    for word in words {
        key += &word[..1].to_uppercase();
        key += &word[1..];
    }
    key
}

#[track_caller]
fn assert_prune_empties_only(object: &'static str, unread: &[&str]) {
    let views = Views::read(object);
    let mut emptied = Vec::new();
    for sample in views.of_struct(&views.structs["Envelope"], "review") {
        let json = sample.json.to_string();
        let mut pruned = String::new();
        assert!(prune(&json, &mut pruned));
        if pruned != json {
            emptied.push(sample.path);
        }
    }
    for field in unread {
        let before = emptied.len();
        for side in ["object", "oldObject"] {
            let excused = format!("review.request.{side}.{field}.");
            emptied.retain(|path| !format!("{path}.").starts_with(&excused));
        }
        assert!(emptied.len() < before, "{field} needs no exception");
    }
    assert!(
        emptied.is_empty(),
        "sift empties {emptied:#?}; name each map or list on the way in `sift::treatment`"
    );
}

#[test]
fn every_field_of_a_pod_review_survives() {
    assert_prune_empties_only("Pod", UNREAD_IN_A_POD);
}

#[test]
fn every_field_of_a_node_review_survives() {
    assert_prune_empties_only("NodeView", UNREAD_IN_A_NODE);
}
