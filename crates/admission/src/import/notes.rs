//! What an import has to say about one object.

#[derive(Default)]
pub(super) struct Notes {
    all: Vec<String>,
    /// Whether part of a placement could not be read. The rest alone might leave pods Pending.
    pub is_broken: bool,
}

impl Notes {
    pub fn add(&mut self, note: String) {
        self.all.push(note);
    }

    pub fn lost(&mut self, field: &str, why: impl std::fmt::Display) {
        self.add(format!("{field} is not carried over: {why}"));
    }

    pub fn unreadable(&mut self, field: &str, why: impl std::fmt::Display) {
        self.is_broken = true;
        self.lost(field, why);
    }

    pub fn iter(&self) -> impl Iterator<Item = &String> {
        self.all.iter()
    }
}
