//! What an import has to say about one object.

#[derive(Default)]
pub(super) struct Notes(Vec<String>);

impl Notes {
    pub fn add(&mut self, note: String) {
        self.0.push(note);
    }

    pub fn lost(&mut self, field: &str, why: impl std::fmt::Display) {
        self.add(format!("{field} is not carried over: {why}"));
    }

    pub fn iter(&self) -> impl Iterator<Item = &String> {
        self.0.iter()
    }
}
