//! One line of the doctor's report.

use std::fmt::Display;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    Ok,
    Warning,
    Failed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub outcome: Grade,
    pub message: String,
}

impl Check {
    pub fn ok(name: &'static str, message: impl Display) -> Self {
        Self::new(name, Grade::Ok, message)
    }

    pub fn warning(name: &'static str, message: impl Display) -> Self {
        Self::new(name, Grade::Warning, message)
    }

    pub fn failed(name: &'static str, message: impl Display) -> Self {
        Self::new(name, Grade::Failed, message)
    }

    pub fn not_made(name: &'static str, cause: impl Display) -> Self {
        Self::warning(name, format!("not checked: {cause}"))
    }

    fn new(name: &'static str, outcome: Grade, message: impl Display) -> Self {
        Self {
            name,
            outcome,
            message: message.to_string(),
        }
    }
}
