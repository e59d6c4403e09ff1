mod names;
mod package;

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

pub use names::{HolderName, JournalNames, McpNames, PartsNames, ReleaseNames, TransportName};
pub use package::{NamespaceSettings, PackageSettings, is_chart_name};

pub const EXTEND_COMMAND: &str = "bulkhead grant muppy settings.extended=true";

#[derive(Deserialize, JsonSchema)]
pub struct Settings {
    /// `helm` runs Helm and kubectl here. `muppy` asks a Muppy server.
    pub backend: Option<BackendName>,
    /// Adds the tools that read config, diffs and logs, change any value, roll back, create, delete and back up.
    #[serde(default)]
    pub extended: bool,
    /// How long one request to Muppy, or one read from the cluster, may take.
    #[serde(default = "default_request_seconds")]
    #[schemars(range(min = 1, max = 3600))]
    request_seconds: u64,

    /// Backend `helm`: the packages, by namespace and then by name.
    #[serde(default)]
    pub packages: BTreeMap<String, BTreeMap<String, PackageSettings>>,
    /// Backend `helm`: where packages may be created. A name that ends in `*` stands for all that start so.
    #[serde(default)]
    pub namespaces: BTreeMap<String, NamespaceSettings>,
    /// Backend `helm`: the kubeconfig's context. If empty, each package stays with the one it was first used on.
    #[serde(default)]
    pub context: String,
    /// Backend `helm`: the path in `endpoints.webhook` that a job's end is posted to.
    #[serde(default = "default_webhook_path")]
    pub webhook_path: String,

    /// Backend `muppy`: how to call it. By default `web` if the only login is a cookie, or else `mcp`.
    pub transport: Option<TransportName>,
    /// Backend `muppy`: its names for an installed package.
    #[serde(default)]
    pub release: ReleaseNames,
    /// Backend `muppy`: where it keeps the parts config.
    #[serde(default)]
    pub parts: PartsNames,
    /// Backend `muppy`: its names for the config journal.
    #[serde(default)]
    pub journal: JournalNames,
    /// Backend `muppy`: the path and the argument names of its own MCP endpoint.
    #[serde(default)]
    pub mcp: McpNames,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BackendName {
    Helm,
    Muppy,
}

impl Settings {
    pub fn request_timeout(&self) -> Duration {
        Duration::from_secs(self.request_seconds)
    }
}

fn default_request_seconds() -> u64 {
    30
}

fn default_webhook_path() -> String {
    "/".into()
}
