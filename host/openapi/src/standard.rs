//! The parts of OpenAPI 3.1 that matter here. `roas` checks each older form, and converts it to this one.

use anyhow::{Result, bail};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Version {
    Swagger,
    ThreeZero,
    ThreeOne,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub paths: IndexMap<String, IndexMap<String, Operation>>,
    pub components: Components,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Components {
    pub security_schemes: IndexMap<String, SecurityScheme>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecurityScheme {
    #[serde(rename = "type")]
    pub kind: String,
    pub scheme: String,
    pub name: String,
    #[serde(rename = "in")]
    pub place: String,
    pub flows: IndexMap<String, Flow>,
    pub open_id_connect_url: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Flow {
    pub authorization_url: Option<String>,
    pub token_url: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Operation {
    pub parameters: Vec<Parameter>,
    pub request_body: Option<Payload>,
    pub responses: IndexMap<String, Payload>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Parameter {
    pub name: String,
    #[serde(rename = "in")]
    pub place: String,
    pub description: String,
    pub required: bool,
    pub style: Option<String>,
    pub explode: Option<bool>,
    pub schema: Value,
    pub content: IndexMap<String, Media>,
}

/// A request's body, or a response.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Payload {
    pub description: String,
    pub required: bool,
    pub content: IndexMap<String, Media>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Media {
    pub schema: Value,
}

impl Version {
    pub fn of(document: &Value) -> Result<Self> {
        // YAML reads an unquoted 2.0 or 3.1 as a number.
        let stated = |key: &str| document.get(key).map(|version| version.to_string().replace('"', ""));
        match (stated("openapi"), stated("swagger")) {
            (Some(version), _) if version.starts_with("3.0") => Ok(Self::ThreeZero),
            (Some(version), _) if version.starts_with("3.1") => Ok(Self::ThreeOne),
            (None, Some(version)) if version.starts_with('2') => Ok(Self::Swagger),
            (Some(version), _) | (_, Some(version)) => {
                bail!("it is of version {version}, and Bulkhead reads OpenAPI 3.0 and 3.1, and Swagger 2")
            }
            (None, None) => bail!("it has no `openapi` or `swagger` key, so it is no OpenAPI document"),
        }
    }

    /// `part` has the top-level keys that are wanted, in this version's form.
    pub fn convert(self, mut part: Value) -> Result<Spec> {
        let (key, number) = match self {
            Self::Swagger => ("swagger", "2.0"),
            Self::ThreeZero => ("openapi", "3.0.3"),
            Self::ThreeOne => ("openapi", "3.1.0"),
        };
        (part[key], part["info"]) = (number.into(), serde_json::json!({"title": "API", "version": "1"}));
        let newest: roas::v3_1::spec::Spec = match self {
            Self::Swagger => roas::v3_0::spec::Spec::from(serde_json::from_value::<roas::v2::spec::Spec>(part)?).into(),
            Self::ThreeZero => serde_json::from_value::<roas::v3_0::spec::Spec>(part)?.into(),
            Self::ThreeOne => serde_json::from_value(part)?,
        };
        Ok(serde_json::from_value(serde_json::to_value(newest)?)?)
    }
}
