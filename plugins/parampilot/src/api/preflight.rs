//! Whether the server is one that this plugin can work with.

use bulkhead_sdk::call;
use serde::{Deserialize, Serialize};

use super::operation::GET_AVAILABILITY;
use super::{Answer, Api, Request};
use crate::fault::{Category, Fault, Result};
use crate::scrub;
use crate::settings::SchemaPolicy;

pub const API_MAJOR: u32 = 2;
/// The OpenAPI document that the tools were written for.
pub const SCHEMA_DIGEST: &str = "sha256:7a42b08a0def9b8fab8133eed2dc6078ca5e7ca58ff5107467b694d6cc9c7296";
const MEMORY_KEY: &str = "availability";

#[derive(Clone, Copy)]
pub enum Capability {
    Validation,
    EffectiveExperiments,
    Jobs,
    Observations,
    ConfiguredCreate,
    BatchUpsert,
    Effects,
}

impl Capability {
    pub fn name(self) -> &'static str {
        match self {
            Self::Validation => "campaigns.configured-validation",
            Self::EffectiveExperiments => "experiments.effective",
            Self::Jobs => "jobs.explicit-training",
            Self::Observations => "jobs.observations",
            Self::ConfiguredCreate => "campaigns.configured-create",
            Self::BatchUpsert => "experiments.batch-upsert",
            Self::Effects => "campaigns.effects",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Availability {
    pub status: String,
    pub api_version: String,
    pub capabilities: Vec<String>,
    pub schema_digest: String,
}

impl Availability {
    pub fn major(&self) -> Option<u32> {
        self.api_version.split('.').next()?.parse().ok()
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.iter().any(|name| name == capability.name())
    }

    pub fn schema_difference(&self) -> Option<String> {
        (self.schema_digest != SCHEMA_DIGEST)
            .then(|| format!("the server's schema digest is {}, not {SCHEMA_DIGEST}", scrub::text(&self.schema_digest)))
    }

    /// Why a tool with these needs cannot use the server.
    pub fn objection(&self, policy: SchemaPolicy, needs: &[Capability]) -> Option<String> {
        if self.major() != Some(API_MAJOR) {
            let version = scrub::text(&self.api_version);
            return Some(format!("the server has API version {version}, and this plugin needs major {API_MAJOR}"));
        }
        if let Some(difference) = self.schema_difference().filter(|_| policy == SchemaPolicy::Strict) {
            return Some(format!(
                "{difference}; to use it anyway, set PARAMPILOT_SCHEMA_COMPATIBILITY=warn \
                 (settings.schema_compatibility)"
            ));
        }
        let missing = needs.iter().find(|capability| !self.has(**capability))?;
        Some(format!("the server lacks the capability {}, which this tool needs", missing.name()))
    }
}

/// Only a pass is taken from memory, so a server that has been put right needs no restart of ours.
pub fn require(api: Api, needs: &[Capability]) -> Result<Availability> {
    let objection = |server: &Availability| server.objection(api.settings.schema_compatibility, needs);
    if let Some(server) = call::recall(MEMORY_KEY).filter(|server| objection(server).is_none()) {
        return Ok(server);
    }
    let (server, _) = ask(api)?;
    match objection(&server) {
        Some(objection) => Err(Fault::new(Category::Compatibility, "incompatible_server", objection)),
        None => Ok(server),
    }
}

/// Asks the server afresh, and remembers what it says.
pub fn ask(api: Api) -> Result<(Availability, Answer)> {
    let answer = api.read_without_preflight(Request::new(GET_AVAILABILITY, &[]))?;
    let server = Availability::deserialize(&answer.body)
        .map_err(|_| Fault::wrong_shape(GET_AVAILABILITY.id, "does not describe a ParamPilot server"))?;
    let is_news =
        call::recall(MEMORY_KEY).is_none_or(|known: Availability| known.schema_digest != server.schema_digest);
    if let Some(difference) = server.schema_difference()
        && api.settings.schema_compatibility == SchemaPolicy::Warn
        && is_news
    {
        call::log(call::Level::Warning, &difference);
    }
    call::remember(MEMORY_KEY, &server)?;
    Ok((server, answer))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server(version: &str, digest: &str) -> Availability {
        Availability {
            status: "ok".into(),
            api_version: version.into(),
            capabilities: vec![Capability::Jobs.name().into()],
            schema_digest: digest.into(),
        }
    }

    #[test]
    fn only_the_major_version_counts() {
        let passes = |version| server(version, SCHEMA_DIGEST).objection(SchemaPolicy::Strict, &[]).is_none();
        assert_eq!(["2.0.0", "2.1.0", "3.0.0", "20.0", "two"].map(passes), [true, true, false, false, false]);
    }

    #[test]
    fn another_schema_is_refused_only_when_strict() {
        let passes = |policy| server("2.0.0", "sha256:00").objection(policy, &[]).is_none();
        assert_eq!([SchemaPolicy::Strict, SchemaPolicy::Warn, SchemaPolicy::Ignore].map(passes), [false, true, true]);
    }

    #[test]
    fn a_missing_capability_stops_only_those_who_need_it() {
        let passes = |need| server("2.0.0", SCHEMA_DIGEST).objection(SchemaPolicy::Ignore, &[need]).is_none();
        assert_eq!([Capability::Jobs, Capability::Effects].map(passes), [true, false]);
    }
}
