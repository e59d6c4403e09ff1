use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// Adds the 14 tools that create and change campaigns, experiments and jobs.
    #[schemars(extend("env" = "PARAMPILOT_ENABLE_MUTATIONS"))]
    pub mutations: bool,
    /// Adds the 10 tools that administer campaigns.
    #[schemars(extend("env" = "PARAMPILOT_ENABLE_HIGH_IMPACT", "requires" = "mutations"))]
    pub high_impact: bool,
    /// What to do when the server's API schema is not the one that this plugin was written for.
    #[schemars(extend("env" = "PARAMPILOT_SCHEMA_COMPATIBILITY"))]
    pub schema_compatibility: SchemaPolicy,
    /// The OpenAPI document in the `schema` folder, if it is not named programmatic-openapi.json.
    pub schema_file: Option<String>,
    /// Where to ask the server for its OpenAPI document when there is no file. Empty means not to ask.
    #[schemars(regex(pattern = r"^(/papi/v2/[A-Za-z0-9_][A-Za-z0-9._-]*)?$"))]
    pub schema_path: String,
    /// The size of the largest result, in KiB.
    #[schemars(range(min = 64, max = 4096))]
    pub result_budget_kb: usize,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SchemaPolicy {
    Strict,
    Warn,
    Ignore,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            mutations: false,
            high_impact: false,
            schema_compatibility: SchemaPolicy::Strict,
            schema_file: None,
            schema_path: "/papi/v2/openapi.json".into(),
            result_budget_kb: 64,
        }
    }
}

impl Settings {
    pub fn result_budget(&self) -> usize {
        self.result_budget_kb * 1024
    }
}
