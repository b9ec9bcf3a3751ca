//! A keyword line, such as `*Elset, elset="left end", generate`.

use crate::formats::cursor::text;
use sumfact_core::{Result, error};

pub struct Keyword {
    /// The name, in capitals and without blanks.
    pub name: String,
    /// The names of the parameters, likewise, and their values as they are spelled.
    parameters: Vec<(String, String)>,
}

impl Keyword {
    pub fn new(line: &[u8]) -> Self {
        let (line, mut is_quoted) = (text(&line[1..]), false);
        let mut fields = line.split(|letter| {
            is_quoted ^= letter == '"';
            letter == ',' && !is_quoted
        });
        let plain = |name: &str| name.replace([' ', '\t'], "").to_ascii_uppercase();
        let name = plain(fields.next().unwrap_or_default());
        let parameter = |field: &str| {
            let (name, value) = field.split_once('=').unwrap_or((field, ""));
            (plain(name), value.trim().replace('"', ""))
        };
        Self { name, parameters: fields.map(parameter).collect() }
    }

    /// Says whether the name of a parameter begins so.
    pub fn has(&self, start: &str) -> bool {
        self.parameters.iter().any(|(name, _)| name.starts_with(start))
    }

    pub fn value(&self, parameter: &str) -> Option<&str> {
        self.parameters.iter().find(|(name, value)| name == parameter && !value.is_empty()).map(|(_, value)| &value[..])
    }

    pub fn required(&self, parameter: &str) -> Result<&str> {
        self.value(parameter).ok_or_else(|| error!(Mesh, "`*{}` lacks its parameter `{parameter}`; add it", self.name))
    }
}
