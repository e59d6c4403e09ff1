//! Finds packages, built in or installed, and admits those that are authentic and trusted.

use std::borrow::Cow;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bulkhead_manifest::{JsonObject, Manifest};
use bulkhead_signing::PublicKey;
use bulkhead_signing::package::{Code, PackageError, Verified};
use jsonschema::Validator;

use crate::config::Config;
use crate::home::{Home, Stamp};
use crate::runtime::Compiled;
use crate::{arguments, capabilities, text};

pub const MAX_PACKAGE_BYTES: u64 = 256 << 20;

pub struct Package {
    pub manifest: Manifest,
    pub verified: Verified,
    /// Where it is installed. A built-in has no file.
    pub file: Option<PathBuf>,
    stamp: Option<Stamp>,
    /// One for each of the manifest's tools.
    pub schemas: Vec<ToolSchemas>,
    pub compiled: Compiled,
}

pub struct ToolSchemas {
    pub published_input: Arc<JsonObject>,
    pub published_output: Option<Arc<JsonObject>>,
    validators: OnceLock<Result<Validators, String>>,
}

pub struct Validators {
    pub input: Validator,
    pub output: Option<Validator>,
}

impl Package {
    /// The names of the built-in and the installed plugins.
    pub fn names(home: &Home) -> Vec<String> {
        let files = fs::read_dir(home.packages()).into_iter().flatten().flatten();
        let installed = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".wasm")?.to_owned()));
        let mut names: Vec<String> =
            bulkhead_bundle::PACKAGES.iter().map(|(name, _)| (*name).into()).chain(installed).collect();
        names.sort();
        names.dedup();
        names
    }

    /// A built-in cannot be shadowed by a file of the same name.
    pub fn load(home: &Home, config: &Config, name: &str) -> Result<Self> {
        if let Some((_, bytes)) = bulkhead_bundle::PACKAGES.iter().find(|(built_in, _)| *built_in == name) {
            return Self::open(Cow::Borrowed(bytes), home, config);
        }
        let file = home.packages().join(format!("{name}.wasm"));
        let stamp = Stamp::of(&file).filter(|_| bulkhead_manifest::is_name(name));
        ensure!(stamp.is_some(), text::unknown("plugin", name, Self::names(home)));
        let load = || {
            ensure!(
                fs::metadata(&file)?.len() <= MAX_PACKAGE_BYTES,
                "it is larger than {} MiB",
                MAX_PACKAGE_BYTES >> 20
            );
            let package = Self::open(fs::read(&file)?.into(), home, config)?;
            ensure!(package.name() == name, "it holds the plugin `{0}`, so it must be named {0}.wasm", package.name());
            package.code()?;
            package.check_publisher(config)?;
            Ok(package)
        };
        let package = load().with_context(|| format!("{} is refused", file.display()))?;
        Ok(Self { file: Some(file), stamp, ..package })
    }

    /// Verifies all but the code, which [`Self::code`] does. That spares a server from reading
    /// through its built-ins before it can list their tools.
    pub fn open(bytes: Cow<'static, [u8]>, home: &Home, config: &Config) -> Result<Self> {
        let verified = Verified::new(bytes, |key| is_trusted(key, config)).map_err(|error| match error {
            PackageError::Untrusted(key) => {
                anyhow!(
                    "{error}. If you trust its owner, add `NAME = \"{key}\"` under [trust] in {}",
                    home.config_file().display()
                )
            }
            _ => error.into(),
        })?;
        let manifest = Manifest::from_json(verified.manifest())?;
        let schemas = manifest.tools.iter().map(|tool| {
            let (input, output) = tool.published_schemas()?;
            Ok(ToolSchemas {
                published_input: input.into(),
                published_output: output.map(Arc::new),
                validators: OnceLock::new(),
            })
        });
        let schemas = schemas.collect::<Result<_>>()?;
        Ok(Self { manifest, verified, file: None, stamp: None, schemas, compiled: Compiled::default() })
    }

    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    /// The code, once it matches the signature and imports only what the manifest declares.
    pub fn code(&self) -> Result<Code<'_>> {
        let code = self.verified.code()?;
        capabilities::check_imports(code.bytes(), &self.manifest)?;
        Ok(code)
    }

    /// Whether the key that signed the built-ins signed this too.
    pub fn is_from_build(&self) -> bool {
        is_build_key(&self.verified.publisher())
    }

    /// The admin's name for the key that signed it.
    pub fn publisher_name(&self, config: &Config) -> String {
        let named = config.trust.iter().find(|(_, key)| **key == self.verified.publisher());
        named.map_or("built-in", |(name, _)| name).into()
    }

    /// Whether loading it again would give the same package.
    pub fn is_current(&self, config: &Config) -> bool {
        self.file.as_deref().is_none_or(|file| {
            Stamp::of(file) == self.stamp
                && is_trusted(&self.verified.publisher(), config)
                && self.check_publisher(config).is_ok()
        })
    }

    pub fn validators(&self, tool: usize) -> Result<&Validators, String> {
        let declared = &self.manifest.tools[tool];
        let build = || {
            let output = declared.output_schema.as_ref().map(arguments::validator).transpose()?;
            Ok(Validators { input: arguments::validator(&declared.input_schema)?, output })
        };
        self.schemas[tool].validators.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    fn check_publisher(&self, config: &Config) -> Result<()> {
        let signer = self.verified.publisher();
        match config.plugins.get(self.name()).and_then(|plugin| plugin.publisher) {
            Some(pinned) if pinned != signer => {
                bail!("it is signed by {signer}, but the config pins it to the publisher {pinned}")
            }
            _ => Ok(()),
        }
    }
}

fn is_trusted(key: &PublicKey, config: &Config) -> bool {
    is_build_key(key) || config.trust.values().any(|trusted| trusted == key)
}

fn is_build_key(key: &PublicKey) -> bool {
    bulkhead_bundle::BUILD_KEY.parse().is_ok_and(|build: PublicKey| build == *key)
}
