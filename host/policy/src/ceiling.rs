//! A team's policy: a ceiling over every home, config, flag and variable of a machine. It grants nothing.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use bulkhead_manifest::Limits;
use bulkhead_signing::PublicKey;
use bulkhead_sys::managed;
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::config::ServerConfig;
use crate::config::file::SETTLING_TIME;
use crate::grants::{Grants, PluginCeiling};
use crate::home::Home;
use crate::kinds::env::Env;
use crate::kinds::{Context, Cutter, Unfit};
use crate::package::Package;
use crate::restrictions::{Authority, Restrictions};
use crate::rules::{ANY, Allowed};
use crate::source::{KeyFault, Source};

pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ceiling {
    version: Option<u32>,
    contact: Option<String>,
    publishers: Allowed<PublicKey>,
    approvers: Allowed<ApproverKey>,
    pub http: Http,
    pub audit: Audit,
    limits: Limits,
    pub server: ServerConfig,
    plugins: BTreeMap<String, PluginCeiling>,
    #[serde(skip)]
    pub authority: Authority,
    #[serde(skip)]
    source: Source,
}

/// How far a server reaches.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Http {
    #[default]
    Never,
    Loopback,
    Anywhere,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    pub system_log: bool,
}

/// As `bulkhead approver list` shows it.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct ApproverKey(String);

impl Ceiling {
    /// The machine's policy as it is at this moment, if there is one.
    pub(crate) fn read(home: &Home) -> Result<Option<Self>> {
        let Some(file) = home.policy_file() else { return Ok(None) };
        let is_missing =
            |error: io::Error| matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory);
        if file.symlink_metadata().is_err_and(is_missing) {
            return Ok(None);
        }
        let read = Self::from_file(file).and_then(|ceiling| managed::check_policy_file(file).map(|()| ceiling));
        read.map(Some).map_err(|fault| anyhow!("this machine's policy cannot be used, so it allows nothing: {fault:#}"))
    }

    /// Like [`Self::read`], once no editor can be in the middle of saving it.
    pub fn of(home: &Home) -> Result<Option<Self>> {
        // An editor may have moved the file away, which shows in its folder.
        let changed =
            home.policy_file().and_then(|file| file.metadata().or_else(|_| file.with_file_name("").metadata()).ok());
        let age = changed.and_then(|entry| entry.modified().ok()?.elapsed().ok()).unwrap_or(Duration::MAX);
        std::thread::sleep(SETTLING_TIME.saturating_sub(age));
        Self::read(home)
    }

    pub fn from_file(file: &Path) -> Result<Self> {
        let text = fs::read_to_string(file).with_context(|| format!("cannot read {} as UTF-8 text", file.display()))?;
        let source = Source::new(file.display().to_string(), text);
        let version =
            toml::from_str::<toml::Table>(source.text()).ok().and_then(|table| table.get("version")?.as_integer());
        let newer =
            KeyFault::new(["version"], format!("this Bulkhead reads only version {FORMAT_VERSION}; upgrade it"));
        ensure!(version.is_none_or(|version| version == i64::from(FORMAT_VERSION)), source.explain(&newer));
        let ceiling: Self = toml::from_str(source.text()).map_err(|error| anyhow!(source.explain_syntax(&error)))?;
        ensure!(ceiling.version.is_some(), "{} must start with `version = {FORMAT_VERSION}`", file.display());
        if let Some(name) = ceiling.plugins.keys().find(|name| *name != ANY && !bulkhead_manifest::is_name(name)) {
            bail!(source.explain(&KeyFault::new(["plugins", name], "name one plugin, or all others with \"*\"")));
        }
        Ok(Self { authority: Authority { file: file.into(), contact: ceiling.contact.clone() }, source, ..ceiling })
    }

    /// The plugins that have a table of their own.
    pub fn named_plugins(&self) -> impl Iterator<Item = &String> {
        self.plugins.keys().filter(|name| *name != ANY)
    }

    pub fn check_approver(&self, key: &str) -> Result<(), String> {
        let is_allowed = self.approvers.list(true).is_none_or(|keys| keys.iter().any(|allowed| allowed.0 == key));
        if is_allowed { Ok(()) } else { Err(self.authority.says(&format!("does not let {key} approve"))) }
    }

    pub(crate) fn check_http(&self, wanted: Http) -> Result<(), String> {
        match self.http {
            allowed if wanted <= allowed => Ok(()),
            Http::Loopback => {
                Err(self.authority.says("allows HTTP only for this machine, with no other host, origin or OAuth"))
            }
            _ => Err(self.authority.says("does not allow serving HTTP")),
        }
    }

    /// Fails unless this version of this publisher's plugin may run.
    pub fn admit(&self, package: &Package) -> Result<(), String> {
        let (name, version, signer) = (package.name(), &package.manifest.version, package.verified.publisher());
        let refuse = |effect: String| Err(self.authority.says(&effect));
        let Some(table) = self.table(name) else { return refuse(format!("does not allow the plugin {name}")) };
        let mut lists = [self.publishers.list(false), table.publishers.list(true)].into_iter().flatten();
        if !package.is_from_build && lists.any(|keys| !keys.contains(&signer)) {
            return refuse(format!("does not allow the publisher {signer} for {name}"));
        }
        match table.versions.as_ref().filter(|allowed| !Version::parse(version).is_ok_and(|it| allowed.matches(&it))) {
            Some(allowed) => refuse(format!("does not allow {name} {version}, but only the versions {allowed}")),
            None => Ok(()),
        }
    }

    /// Binds an admitted plugin's grants through `bind`, as far as they are allowed.
    pub(crate) fn cut(
        &self,
        context: Context,
        bind: impl FnOnce(&Context) -> Result<Grants, String>,
    ) -> Result<(Grants, Restrictions), String> {
        let name = &context.manifest.name;
        let table = self.table(name).ok_or("the plugin has not been admitted")?;
        let mut cutter = Cutter {
            allows_unlisted: table.allow_unlisted,
            is_own_table: self.plugins.contains_key(name),
            credentials: &table.credentials,
            restrictions: Restrictions {
                authority: self.authority.clone(),
                largest: table.limits.or(self.limits),
                ..Restrictions::default()
            },
        };
        let context = Context { forbidden_variables: &Env::forbidden(&table.env, &context, &mut cutter), ..context };
        let mut grants = bind(&context)?;
        grants.cut(table, &context, &mut cutter).map_err(|unfit| match unfit {
            Unfit::Policy(fault) => {
                format!("the policy does not fit this version: {}", self.source.explain(&fault.in_plugin(name)))
            }
            Unfit::Config(effect) => self.authority.says(&effect),
        })?;
        // What is denied to all plugins must not end where one gets a table of its own.
        if let Some(all) = self.plugins.get(ANY).filter(|_| cutter.is_own_table) {
            grants.tools.deny(&all.tools, &context, &mut cutter);
            grants.approval.require(&all.approval, &context, &mut cutter);
        }
        Ok((grants, cutter.restrictions))
    }

    fn table(&self, plugin: &str) -> Option<&PluginCeiling> {
        self.plugins.get(plugin).or(self.plugins.get(ANY))
    }
}

impl TryFrom<String> for ApproverKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let key = text.trim().to_lowercase();
        let is_key = key.replacen("passkey:", "ed25519:", 1).parse::<PublicKey>().is_ok();
        is_key
            .then_some(Self(key))
            .ok_or("an approver is `ed25519:…` or `passkey:…`, as `bulkhead approver list` shows")
    }
}
