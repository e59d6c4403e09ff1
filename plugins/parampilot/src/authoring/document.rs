//! The OpenAPI document: the admin's file, or else the server's own copy, if it has one.

use bulkhead_sdk::files::Dir;
use bulkhead_sdk::{ErrorKind, call};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::Api;
use crate::api::preflight::Availability;
use crate::fault::{Fault, Result};
use crate::settings::Settings;
use crate::{Object, canonical};

const FOLDER: Dir = Dir("schema");
const USUAL_NAME: &str = "programmatic-openapi.json";
const MEMORY_KEY: &str = "openapi";
pub const REFERENCE_PREFIX: &str = "#/components/schemas/";

#[derive(Serialize, Deserialize)]
pub struct Document {
    pub source: Source,
    /// Of the document's bytes, in bare hex.
    pub digest: String,
    pub components: Object,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    File,
    Server,
    None,
}

impl Document {
    pub const ABSENT: &str = "there is no OpenAPI document, so types cannot be searched or described, and only the \
        server validates. The guide parampilot://authoring/authoring has the common types. The document is in ParamPilot's own \
        Python package. To add it, the user runs these three commands: \
        `python3 -m pip download --no-deps --no-binary parampilot --dest ~/parampilot-schema parampilot==0.1.0`, \
        `tar -xzf ~/parampilot-schema/parampilot-0.1.0.tar.gz -C ~/parampilot-schema --strip-components=2 \
        parampilot-0.1.0/contracts/programmatic-openapi.json` and \
        `bulkhead grant parampilot dirs.schema=~/parampilot-schema`";

    pub fn find(api: Api) -> Result<Option<Self>> {
        Ok(Self::from_file(api.settings)?.or_else(|| Self::from_server(api)))
    }

    pub fn from_file(settings: &Settings) -> Result<Option<Self>> {
        let name = settings.schema_file.as_deref().unwrap_or(USUAL_NAME);
        let unusable = |reason: &str| {
            let message = format!("the OpenAPI document {name} cannot be used: {reason}; check settings.schema_file");
            Fault::input("schema_unavailable", message)
        };
        match FOLDER.read(name) {
            Ok(bytes) => Self::parse(Source::File, &bytes).map(Some).map_err(|reason| unusable(&reason)),
            Err(error) if error.kind == ErrorKind::NotGranted && settings.schema_file.is_none() => Ok(None),
            Err(error) => Err(unusable(&error.message)),
        }
    }

    /// The API does not promise this route, so no failure here is an error.
    fn from_server(api: Api) -> Option<Self> {
        if api.settings.schema_path.is_empty() {
            return None;
        }
        if let Some(known) = call::recall(MEMORY_KEY) {
            return known;
        }
        let document = match api.fetch(&api.settings.schema_path) {
            Ok(bytes) => Self::parse(Source::Server, &bytes).ok(),
            // The path itself was refused, and would be again. Any other failure may pass.
            Err(fault) if fault.operation_id.is_none() && fault.status().is_some() && !fault.retryable => None,
            Err(_) => return None,
        };
        // A document that is too large to remember is fetched each time.
        call::remember(MEMORY_KEY, &document).ok();
        document
    }

    pub fn parse(source: Source, bytes: &[u8]) -> std::result::Result<Self, String> {
        // An editor or a checkout may have added these, and the server's digest is of a file without them.
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let bytes: Vec<u8> = bytes.iter().copied().filter(|byte| *byte != b'\r').collect();
        let mut document: Value =
            serde_json::from_slice(&bytes).map_err(|error| format!("it is not JSON ({error})"))?;
        match document.pointer_mut("/components/schemas").map(Value::take) {
            Some(Value::Object(components)) => Ok(Self { source, digest: canonical::sha256(&bytes), components }),
            _ => Err("it has no components.schemas".into()),
        }
    }

    pub fn schema_digest(&self) -> String {
        format!("sha256:{}", self.digest)
    }

    /// A server may lay its own copy out differently, so only a file is held to the server's digest.
    pub fn difference_from(&self, server: &Availability) -> Option<String> {
        (self.source == Source::File && self.schema_digest() != server.schema_digest).then(|| {
            format!("the OpenAPI file ({}) is not the server's ({})", self.schema_digest(), server.schema_digest)
        })
    }

    pub fn resolve(&self, reference: &str) -> Option<&Value> {
        self.components.get(reference.strip_prefix(REFERENCE_PREFIX).unwrap_or(reference))
    }

    #[cfg(test)]
    pub fn of(schemas: Value) -> Self {
        let document = serde_json::json!({"components": {"schemas": schemas}});
        Self::parse(Source::File, document.to_string().as_bytes()).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::{Document, Source};

    #[test]
    fn line_ends_and_a_byte_order_mark_do_not_change_the_digest() {
        let clean = "{\n\"components\": {\"schemas\": {}}\n}\n";
        let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let digest = |text: &str| Document::parse(Source::File, text.as_bytes()).unwrap().digest;
        assert_eq!(digest(&saved), digest(clean));
    }

    #[test]
    fn other_json_is_refused() {
        assert!(Document::parse(Source::File, b"[]").is_err());
    }
}
