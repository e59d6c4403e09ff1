use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PackageSettings {
    /// A chart in `dirs.charts`, or an `oci://` or `https://` address.
    pub chart: Option<String>,
    /// The version of an `oci://` chart.
    pub version: Option<String>,
    /// Helm's name for the release, if it is not the package's name.
    pub release: Option<String>,
    /// Allows update, sync and install.
    #[serde(default)]
    pub writable: bool,
    /// A YAML file of base values, in `dirs.charts`.
    pub values_file: Option<String>,
    /// Base values, laid over those of the file.
    #[serde(default)]
    pub values: Map<String, Value>,
    /// How long an install waits for the workloads to be ready.
    #[serde(default = "default_timeout_seconds")]
    #[schemars(range(min = 1, max = 14400))]
    pub timeout_seconds: u64,
}

fn default_timeout_seconds() -> u64 {
    300
}
