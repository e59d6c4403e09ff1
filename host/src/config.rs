//! `config.toml`: which plugins are served, and what each was granted.

mod edit;
mod shorthand;
mod source;

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use bulkhead_manifest::{JsonObject, Limits};
use bulkhead_signing::PublicKey;
use serde::Deserialize;

use crate::approvals::ApprovalRules;
use crate::audit::AuditConfig;
use crate::capabilities::files::DirGrant;
use crate::capabilities::http::EndpointGrant;
use crate::capabilities::programs::ProgramGrant;
use crate::home::Home;
pub use edit::{Assignment, Editor, key_parts};
pub use shorthand::{List, Short};
pub use source::{KeyFault, Source};

pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    version: Option<u32>,
    /// Limits for every plugin.
    pub limits: Limits,
    pub audit: AuditConfig,
    /// Trusted publishers, each under a name of the admin's choice.
    pub trust: BTreeMap<String, PublicKey>,
    pub plugins: BTreeMap<String, PluginConfig>,
    #[serde(skip)]
    pub source: Source,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PluginConfig {
    /// The only key that may sign this plugin.
    pub publisher: Option<PublicKey>,
    /// Goes in front of the plugin's tool and prompt names.
    pub prefix: String,
    /// The environment variables, of those that the manifest names, that may be read for it.
    pub env: Option<List<String>>,
    pub tools: ToolRules,
    pub approval: ApprovalRules,
    pub endpoints: BTreeMap<String, Short<EndpointGrant>>,
    pub limits: Limits,
    pub settings: JsonObject,
    pub dirs: BTreeMap<String, List<Short<DirGrant>>>,
    pub programs: BTreeMap<String, Short<ProgramGrant>>,
    pub paths: BTreeMap<String, PathBuf>,
    pub ports: BTreeMap<String, List<NonZeroU16>>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolRules {
    pub allow: Option<List<String>>,
    pub deny: List<String>,
}

impl Config {
    /// The config file, or `None` if the home has none.
    pub fn read(home: &Home) -> Result<Option<Self>> {
        let file = home.config_file();
        match fs::read_to_string(&file) {
            Ok(text) => Self::parse(Source::new(file.display().to_string(), text)).map(Some),
            Err(error) if error.kind() == io::ErrorKind::NotFound && !home.has_other_config() => Ok(None),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                bail!("{} is not UTF-8; save it with that encoding", file.display())
            }
            Err(error) => Err(error).with_context(|| format!("cannot read {}", file.display())),
        }
    }

    pub fn in_force(home: &Home) -> Result<Self> {
        Self::read(home)?.map_or_else(Self::bundled, Ok)
    }

    /// What is served while there is no config file.
    pub fn bundled() -> Result<Self> {
        Self::parse(Source::new("the default config".into(), bulkhead_bundle::DEFAULT_CONFIG.into()))
    }

    fn parse(source: Source) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let parsed = toml::from_str::<Self>(source.text());
        // A newer format has keys that are unknown here, and its number explains that better.
        let version = match &parsed {
            Ok(config) => config.version,
            Err(_) => toml::from_str::<Versioned>(source.text()).ok().map(|config| config.version),
        };
        ensure!(
            version.is_none_or(|version| version == FORMAT_VERSION),
            source.explain(&KeyFault::new(
                ["version"],
                format!("this Bulkhead reads only version {FORMAT_VERSION}; upgrade it")
            ))
        );
        let config = parsed.map_err(|error| anyhow::Error::msg(source.explain_syntax(&error)))?;
        Ok(Self { source, ..config })
    }
}
