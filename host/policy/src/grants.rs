//! All kinds of grant together. A new kind needs one line at the end of this file.

use anyhow::Result;
use bulkhead_manifest::{Limits, Manifest};
use bulkhead_signing::{Digest, PublicKey};
use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};

use crate::advisor::Advisor;
use crate::home::Home;
use crate::key::{Key, Kind};
use crate::kinds::{self, Change, Context, Cutter, Finding, Grant, Reading, Request, Typed, Unfit};
use crate::protected::Protected;
use crate::rules::Allowed;
use crate::secrets::AllowedSecrets;
use crate::source::KeyFault;

/// What a kind of grant knows without being bound to a plugin.
pub(crate) struct Rules {
    pub is_capability: bool,
    pub requests: fn(&Manifest) -> Vec<Request>,
    pub slots: fn(&Manifest) -> Vec<String>,
    pub compare: fn(&str, &Manifest, &Manifest) -> Change,
    pub read: fn(&Manifest, &[&str], &Typed) -> Result<Reading>,
    pub main_key: Option<&'static str>,
    pub has_fallback: fn(&Manifest, &[&str]) -> bool,
    pub stays_revoked: fn(&[&str]) -> bool,
}

impl Rules {
    fn of_grant<G: Grant>() -> Self {
        Self {
            is_capability: G::IS_CAPABILITY,
            requests: G::requests,
            slots: G::slots,
            compare: G::compare,
            read: G::read,
            main_key: G::main_key(),
            has_fallback: G::has_fallback,
            stays_revoked: G::stays_revoked,
        }
    }
}

/// One package, wherever the config is used.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PackageSource {
    /// Or a path, from the config's folder.
    pub url: String,
    pub version: Version,
    pub digest: String,
}

impl PackageSource {
    pub fn has_digest(&self, digest: Digest) -> bool {
        self.digest.trim().eq_ignore_ascii_case(&digest.to_string())
    }
}

/// What a manifest asks the admin for.
pub fn requests(manifest: &Manifest) -> Vec<Request> {
    KINDS.iter().flat_map(|kind| (Rules::of(*kind).requests)(manifest)).collect()
}

/// Every key that can be on hold.
pub(crate) fn keys(manifest: &Manifest) -> Vec<Key> {
    KINDS.iter().flat_map(|kind| (Rules::of(*kind).slots)(manifest).into_iter().map(|slot| kind.key(&slot))).collect()
}

macro_rules! kinds {
    ($($table:ident: $kind:ident,)*) => {
        const KINDS: &[Kind] = &[$(Kind::$kind,)*];

        /// The config's `[plugins.NAME]`.
        #[derive(Debug, Clone, Default, PartialEq, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct PluginConfig {
            /// The only key that may sign this plugin.
            pub publisher: Option<PublicKey>,
            /// Goes in front of the plugin's tool and prompt names.
            pub prefix: String,
            pub limits: Limits,
            /// What `bulkhead plugin sync` installs.
            pub source: Option<PackageSource>,
            $(pub(crate) $table: <kinds::$table::$kind as Grant>::Config,)*
        }

        /// A policy's `[plugins.NAME]`.
        #[derive(Debug, Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(crate) struct PluginCeiling {
            /// Otherwise nothing can be granted under a key that the table leaves out.
            pub allow_unlisted: bool,
            pub publishers: Allowed<PublicKey>,
            pub versions: Option<VersionReq>,
            pub limits: Limits,
            pub credentials: AllowedSecrets,
            $(pub $table: <kinds::$table::$kind as Grant>::Ceiling,)*
        }

        /// All that one plugin has been granted.
        #[derive(Debug, Clone, PartialEq, Serialize)]
        pub struct Grants {
            $(pub $table: kinds::$table::$kind,)*
        }

        impl PluginConfig {
            pub(crate) fn relies_on(&self, home: &Home) -> Protected {
                Protected::default()$(.and(&kinds::$table::$kind::relies_on(&self.$table, home)))*
            }
        }

        impl Rules {
            pub fn of(kind: Kind) -> Self {
                match kind {
                    $(Kind::$kind => Self::of_grant::<kinds::$table::$kind>(),)*
                }
            }
        }

        impl Grants {
            pub(crate) fn bind(config: &PluginConfig, context: &Context) -> Result<Self, KeyFault> {
                Ok(Self { $($table: Grant::bind(&config.$table, context)?,)* })
            }

            pub(crate) fn cut(
                &mut self,
                ceiling: &PluginCeiling,
                context: &Context,
                cutter: &mut Cutter,
            ) -> Result<(), Unfit> {
                $(self.$table.cut(&ceiling.$table, context, cutter)?;)*
                Ok(())
            }

            pub(crate) fn meet(&self, other: &Self) -> Self {
                Self { $($table: self.$table.meet(&other.$table),)* }
            }

            pub(crate) fn exceeds(&self, other: &Self) -> bool {
                $(self.$table.exceeds(&other.$table))||*
            }

            /// What a key has been granted, in words.
            pub fn granted(&self, key: &Key, advisor: &Advisor) -> Vec<String> {
                match key.kind {
                    $(Kind::$kind => self.$table.granted(&key.slot, advisor),)*
                }
            }

            /// Whether what a key has been granted is there.
            pub fn diagnose(&self, key: &Key, advisor: &Advisor) -> Vec<Finding> {
                match key.kind {
                    $(Kind::$kind => self.$table.diagnose(&key.slot, advisor),)*
                }
            }
        }
    };
}

kinds! {
    dirs: Dirs,
    endpoints: Endpoints,
    programs: Programs,
    paths: Paths,
    ports: Ports,
    logins: Logins,
    env: Env,
    settings: Settings,
    tools: Tools,
    approval: Approval,
}
