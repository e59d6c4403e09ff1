//! Points at the line of the config that is at fault.

use toml::de::{DeTable, DeValue};

use crate::text::unknown;

/// The text that a config was read from.
#[derive(Debug, Clone, Default)]
pub struct Source {
    name: String,
    text: String,
}

/// Something wrong with one key.
#[derive(Debug)]
pub struct KeyFault {
    path: Vec<String>,
    message: String,
}

impl KeyFault {
    pub fn new<S: Into<String>>(path: impl IntoIterator<Item = S>, message: impl Into<String>) -> Self {
        Self { path: path.into_iter().map(Into::into).collect(), message: message.into() }
    }

    /// A fault that no line of the config holds, such as a variable's value.
    pub fn elsewhere(message: impl Into<String>) -> Self {
        Self { path: Vec::new(), message: message.into() }
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Requires each key of the table `table` to be one that the manifest declares.
    pub fn check_keys<'a>(
        table: &str,
        keys: impl IntoIterator<Item = &'a String>,
        declared: impl IntoIterator<Item = &'a String> + Clone,
    ) -> Result<(), Self> {
        match keys.into_iter().find(|key| !declared.clone().into_iter().any(|known| known == *key)) {
            Some(key) => Err(Self::new([table, key], unknown("key", key, declared))),
            None => Ok(()),
        }
    }

    /// The same fault, seen from the top of the config and not from the plugin's table.
    pub fn in_plugin(mut self, plugin: &str) -> Self {
        if !self.path.is_empty() {
            self.path.splice(..0, ["plugins".into(), plugin.into()]);
        }
        self
    }
}

impl Source {
    pub fn new(name: String, text: String) -> Self {
        Self { name, text }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn explain(&self, fault: &KeyFault) -> String {
        match (self.offset_of(&fault.path), fault.path.join(".")) {
            (_, key) if key.is_empty() => fault.message.clone(),
            (Some(offset), key) => format!("{}: {key}: {}", self.place(offset), fault.message),
            (None, key) => format!("{key}: {}", fault.message),
        }
    }

    /// Never quotes the line, which might hold a secret.
    pub fn explain_syntax(&self, error: &toml::de::Error) -> String {
        format!("{}: {}", self.place(error.span().map_or(0, |span| span.start)), reword(error))
    }

    fn place(&self, offset: usize) -> String {
        let line = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        format!("{}, line {line}", self.name)
    }

    fn offset_of(&self, path: &[String]) -> Option<usize> {
        let root = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let (first, rest) = path.split_first()?;
        let value = rest.iter().try_fold(root.get(first.as_str())?, |value, key| value.get_ref().get(key.as_str()))?;
        Some(value.span().start)
    }
}

/// Serde lists every valid key in its message. The nearest one helps more.
pub(crate) fn reword(error: &toml::de::Error) -> String {
    let message = error.message().trim_end();
    if !message.starts_with("unknown field") && !message.starts_with("unknown variant") {
        return message.into();
    }
    let mut quoted = message.split('`').skip(1).step_by(2);
    unknown("key", quoted.next().unwrap_or_default(), quoted)
}
