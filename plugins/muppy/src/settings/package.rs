use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PackageSettings {
    /// A chart in `dirs.charts`, `REPOSITORY/NAME`, or an `oci://` or `https://` address.
    pub chart: Option<String>,
    /// The version of a chart in a repository or a registry, or a range such as `^1.2`. No caller can leave it.
    pub version: Option<String>,
    /// The registry has no TLS.
    #[serde(default)]
    pub plain_http: bool,
    /// Helm's name for the release, if it is not the package's name.
    pub release: Option<String>,
    /// Allows the tools that change it.
    #[serde(default)]
    pub writable: bool,
    /// A YAML file of base values, in `dirs.charts`.
    pub values_file: Option<String>,
    /// Base values, laid over those of the file.
    #[serde(default)]
    pub values: Map<String, Value>,
    /// The YAML file in `dirs.checkout` that its config lives in.
    pub config_file: Option<String>,
    /// The kubeconfig's context, in place of `settings.context`.
    pub context: Option<String>,
    /// Accepts a cluster whose address or certificate has changed. The refusal gives the value.
    pub cluster: Option<String>,
    /// How long an install waits for the workloads to be ready.
    #[serde(default = "default_timeout_seconds")]
    #[schemars(range(min = 1, max = 14400))]
    pub timeout_seconds: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NamespaceSettings {
    /// Allows creating and deleting the namespace, and packages in it.
    #[serde(default)]
    pub writable: bool,
    /// The charts of those packages. One that ends in `/*` stands for all that lie right there.
    #[serde(default)]
    pub charts: Vec<String>,
    /// Their registry has no TLS.
    #[serde(default)]
    pub plain_http: bool,
    /// The kubeconfig's context, in place of `settings.context`.
    pub context: Option<String>,
    /// Accepts a cluster whose address or certificate has changed. The refusal gives the value.
    pub cluster: Option<String>,
    /// How long an install waits for the workloads to be ready.
    #[serde(default = "default_timeout_seconds")]
    #[schemars(range(min = 1, max = 14400))]
    pub timeout_seconds: u64,
}

impl PackageSettings {
    /// Helm must be the one to give up. It allows its timeout to the hooks before, the workloads and the hooks after.
    pub fn job_deadline(&self) -> Duration {
        Duration::from_secs(3 * self.timeout_seconds + 120)
    }
}

impl NamespaceSettings {
    pub fn allows(&self, chart: &str) -> bool {
        self.charts.iter().any(|allowed| match allowed.strip_suffix('*').filter(|folder| folder.ends_with('/')) {
            Some(folder) => chart.strip_prefix(folder).is_some_and(is_chart_name),
            None => chart == allowed,
        })
    }

    /// Those of a package that a caller has created here.
    pub fn of_package(&self, chart: String) -> PackageSettings {
        PackageSettings {
            chart: Some(chart),
            plain_http: self.plain_http,
            writable: self.writable,
            context: self.context.clone(),
            cluster: self.cluster.clone(),
            timeout_seconds: self.timeout_seconds,
            ..PackageSettings::default()
        }
    }
}

/// A repository's name follows the same rule.
pub fn is_chart_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|one| one.is_ascii_alphanumeric() || "-_.".contains(one))
}

fn default_timeout_seconds() -> u64 {
    300
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_one_name() {
        let settings = serde_json::json!({"charts": ["team/*", "oci://registry.example/web"]});
        let settings: NamespaceSettings = serde_json::from_value(settings).unwrap();
        assert!(settings.allows("team/redis-1.2") && settings.allows("oci://registry.example/web"));
        for chart in ["team/..", "team/a/../../b", "team/", "team/*", "teams/a", "oci://registry.example/web2"] {
            assert!(!settings.allows(chart), "{chart}");
        }
    }
}
