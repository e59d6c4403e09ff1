use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub struct Settings {
    /// The model for copperhead_do and a resolving copperhead_sync: an OpenAI or Anthropic model's name, or
    /// `compat:ID` for the `compat` endpoint. With just one of the first two keys, copperhead's default for it.
    #[schemars(extend("env" = "COPPERHEAD_MODEL"))]
    pub model: Option<String>,
    /// How long a call waits for a run before it answers `running`. Keep it below your client's timeout.
    #[serde(default = "default_wait_seconds")]
    pub wait_seconds: u32,
    /// How long a run may take before it is killed.
    #[serde(default = "default_run_seconds")]
    #[schemars(range(min = 1, max = 86_400))]
    pub run_seconds: u32,
}

fn default_wait_seconds() -> u32 {
    50
}

fn default_run_seconds() -> u32 {
    4 * 3600
}
