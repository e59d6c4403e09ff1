//! The rules that a manifest must meet, applied when it is packed and again when it is loaded.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::{FORMAT_VERSION, JsonObject, Manifest, Route, SLASHED_SEGMENT, SchemaText, Tool, schema};

/// Clients put their server's name in front, and some cut the whole at 64 characters.
const MAX_NAME_LENGTH: usize = 48;

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("the manifest has format {0}, and this Bulkhead reads format {FORMAT_VERSION}; upgrade Bulkhead")]
    UnknownFormat(u32),
    #[error("the manifest is not valid: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("the manifest is not valid: {0}")]
    Invalid(String),
}

impl Manifest {
    pub const MAX_BYTES: usize = 4 << 20;

    pub fn from_json(json: &[u8]) -> Result<Self, ManifestError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }

        if json.len() > Self::MAX_BYTES {
            return Err(ManifestError::Invalid(format!("it is larger than {} MiB", Self::MAX_BYTES >> 20)));
        }
        // A newer format has keys that are unknown here, and its number explains that better.
        let manifest: Self =
            serde_json::from_slice(json).map_err(|error| match serde_json::from_slice::<Versioned>(json) {
                Ok(Versioned { format }) if format != FORMAT_VERSION => ManifestError::UnknownFormat(format),
                _ => error.into(),
            })?;
        manifest.check()?;
        Ok(manifest)
    }

    pub fn check(&self) -> Result<(), ManifestError> {
        if self.format != FORMAT_VERSION {
            return Err(ManifestError::UnknownFormat(self.format));
        }
        self.check_contents().map_err(ManifestError::Invalid)
    }

    fn check_contents(&self) -> Result<(), String> {
        check_names("plugin", [&self.name])?;
        check_names("tool", self.tools.iter().map(|tool| &tool.name))?;
        check_names("prompt", self.prompts.iter().map(|prompt| &prompt.name))?;
        check_names("setting", self.settings.keys())?;
        check_names("slot", self.dirs.keys())?;
        for (name, slot) in &self.dirs {
            slot.check().map_err(|fault| format!("slot `{name}`: {fault}"))?;
        }
        if self.limits.undo_mb.is_some() {
            return Err("only the admin sets `limits.undo_mb`; leave it out".into());
        }
        let is_key = |digits: &str| digits.len() == 64 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        if self.next_key.as_ref().is_some_and(|key| !key.strip_prefix("ed25519:").is_some_and(is_key)) {
            return Err("`next_key` must be a public key: `ed25519:` and 64 hex digits".into());
        }
        self.check_databases()?;
        self.check_programs()?;
        semver::Version::parse(&self.version)
            .map_err(|_| format!("version {:?} must have the form 1.2.3", self.version))?;
        for (name, setting) in &self.settings {
            if let Some(required) = &setting.requires {
                self.check_setting_exists(required).map_err(|fault| format!("setting `{name}`: {fault}"))?;
            }
        }
        check_names("slot", self.endpoints.keys())?;
        for (slot, endpoint) in &self.endpoints {
            check_names("route", endpoint.routes.keys())?;
            if endpoint.key_header.is_some() && endpoint.key_query.is_some() {
                return Err(format!("slot `{slot}`: give `key_header` or `key_query`, not both"));
            }
            for (name, route) in &endpoint.routes {
                self.check_route(route).map_err(|fault| format!("route `{slot}.{name}`: {fault}"))?;
            }
        }
        for tool in &self.tools {
            self.check_tool(tool).map_err(|fault| format!("tool `{}`: {fault}", tool.name))?;
        }
        Ok(())
    }

    fn check_tool(&self, tool: &Tool) -> Result<(), String> {
        if tool.description.trim().is_empty() {
            return Err(
                "it needs a description: a docstring in Python, or in Rust a doc comment on its argument type".into()
            );
        }
        if tool.read_only && tool.destructive {
            return Err("it cannot be both read-only and destructive".into());
        }
        tool.check_secret_fields()?;
        tool.when.keys().try_for_each(|setting| self.check_setting_exists(setting))
    }

    fn check_route(&self, route: &Route) -> Result<(), String> {
        let mut segments = route.path.strip_suffix("/**").unwrap_or(&route.path).split('/');
        let is_unclear = |segment: &str| !matches!(segment, "*" | SLASHED_SEGMENT) && segment.contains(['*', '?']);
        if !route.path.starts_with('/') || segments.any(is_unclear) {
            return Err(
                "its path starts with /, has no query, and uses * only for a whole segment or a final **".into()
            );
        }
        route.when.keys().try_for_each(|setting| self.check_setting_exists(setting))?;
        match route.tools.iter().find(|name| !self.tools.iter().any(|tool| tool.name == **name)) {
            Some(name) => Err(format!("it names the tool `{name}`, which is not declared")),
            None => Ok(()),
        }
    }

    fn check_setting_exists(&self, name: &str) -> Result<(), String> {
        match self.settings.contains_key(name) {
            true => Ok(()),
            false => Err(format!("it depends on the setting `{name}`, which is not declared")),
        }
    }
}

impl Tool {
    /// The input and output schemas in the form that every client accepts.
    pub fn published_schemas(&self) -> Result<(JsonObject, Option<JsonObject>), ManifestError> {
        let publish = |which: &str, text: &SchemaText, rewrite: fn(&JsonObject) -> Result<JsonObject, String>| {
            rewrite(&text.parse()?)
                .map_err(|fault| ManifestError::Invalid(format!("the {which} schema of tool `{}`: {fault}", self.name)))
        };
        let input = publish("input", &self.input_schema, schema::publish_input)?;
        let output = self.output_schema.as_ref().map(|text| publish("output", text, schema::publish_output));
        Ok((input, output.transpose()?))
    }
}

/// Whether every client accepts this as the name of a tool, and it is safe as a file name.
pub fn is_name(name: &str) -> bool {
    name.len() <= MAX_NAME_LENGTH
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

pub(crate) fn check_names<'a>(kind: &str, names: impl IntoIterator<Item = &'a String>) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    for name in names {
        if !is_name(name) {
            return Err(format!(
                "the {kind} name {name:?} must start with a letter, use only a-z, 0-9 and _, \
                 and have at most {MAX_NAME_LENGTH} characters"
            ));
        }
        if !seen.insert(name) {
            return Err(format!("the {kind} name `{name}` is used twice; rename one"));
        }
    }
    Ok(())
}
