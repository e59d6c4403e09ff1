//! Finds packages, built in or installed, and admits those that are authentic and trusted.

mod held;

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bulkhead_bundle::{BUILT_INS, BuiltIn};
use bulkhead_manifest::{JsonObject, Manifest};
use bulkhead_signing::PublicKey;
use bulkhead_signing::package::{Code, PackageError, Verified};

use crate::arguments::Schema;
use crate::config::Config;
use crate::home::{Home, Stamp};
use crate::runtime::Compiled;
use crate::{arguments, capabilities, text};
pub use held::Held;

const MAX_PACKAGE_BYTES: u64 = 256 << 20;

pub struct Package {
    pub manifest: Manifest,
    pub verified: Verified,
    /// Where it is installed. A built-in has no file.
    pub file: Option<PathBuf>,
    stamp: Option<Stamp>,
    pub held: Held,
    /// One for each of the manifest's tools.
    schemas: Vec<ToolSchemas>,
    pub compiled: Compiled,
}

#[derive(Default)]
struct ToolSchemas {
    /// What the build made for a built-in, which is parsed only if the tool is listed.
    prepared: &'static str,
    published: OnceLock<Published>,
    validators: OnceLock<Result<Validators, String>>,
}

/// A tool's schemas as clients see them.
pub struct Published {
    pub input: Arc<JsonObject>,
    pub output: Option<Arc<JsonObject>>,
}

impl Published {
    fn new((input, output): (JsonObject, Option<JsonObject>)) -> Self {
        Self { input: input.into(), output: output.map(Arc::new) }
    }
}

pub struct Validators {
    pub input: Schema,
    pub output: Option<Schema>,
}

impl Package {
    pub const BUILT_IN_PUBLISHER: &str = "built-in";

    pub fn is_built_in(name: &str) -> bool {
        built_in(name).is_some()
    }

    /// The names of the built-in and the installed plugins.
    pub fn names(home: &Home) -> Vec<String> {
        let files = fs::read_dir(home.packages()).into_iter().flatten().flatten();
        let installed = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".wasm")?.to_owned()));
        let mut names: Vec<String> = BUILT_INS.iter().map(|built_in| built_in.name.into()).chain(installed).collect();
        names.sort();
        names.dedup();
        names
    }

    /// A built-in cannot be shadowed by a file of the same name.
    pub fn load(home: &Home, config: &Config, name: &str) -> Result<Self> {
        if let Some(built_in) = built_in(name) {
            return Self::open(Cow::Borrowed(built_in.package), home, config);
        }
        Self::read(home, name, |bytes| {
            let package = Self::open(bytes.into(), home, config)?;
            package.code()?;
            package.check_publisher(config)?;
            Ok(package)
        })
    }

    /// An installed package, whoever signed it. It is fit to be described, and not to be run.
    pub fn installed(home: &Home, name: &str) -> Result<Self> {
        Self::read(home, name, |bytes| Self::verify(bytes.into(), |_| true))
    }

    fn read(home: &Home, name: &str, open: impl FnOnce(Vec<u8>) -> Result<Self>) -> Result<Self> {
        let file = home.package_file(name);
        let stamp = Stamp::of(&file).filter(|_| bulkhead_manifest::is_name(name));
        ensure!(stamp.is_some(), text::unknown("plugin", name, Self::names(home)));
        let read = || {
            let package = open(read_file(&file)?)?;
            ensure!(package.name() == name, "it holds the plugin `{0}`, so it must be named {0}.wasm", package.name());
            Ok(Self { held: Held::read(home, name, package.verified.digest())?, ..package })
        };
        let package = read().with_context(|| format!("{} is refused", file.display()))?;
        Ok(Self { file: Some(file), stamp, ..package })
    }

    /// Verifies all but the code, which [`Self::code`] does. That spares a server from reading
    /// through its built-ins before it can list their tools.
    pub fn open(bytes: Cow<'static, [u8]>, home: &Home, config: &Config) -> Result<Self> {
        Self::verify(bytes, |key| is_trusted(key, config)).map_err(|error| match error.downcast_ref() {
            Some(PackageError::Untrusted(key)) => {
                let command = home.command(&format!("trust add NAME {key}"));
                anyhow!("{error}. If its publisher tells you that this key is theirs, run: {command}")
            }
            _ => error,
        })
    }

    pub fn verify(bytes: Cow<'static, [u8]>, is_trusted: impl FnOnce(&PublicKey) -> bool) -> Result<Self> {
        let built_in = BUILT_INS.iter().find(|built_in| std::ptr::eq(built_in.package, &*bytes));
        let verified = Verified::new(bytes, is_trusted)?;
        // The build has checked a built-in's manifest and rewritten its schemas, so no start pays for that again.
        let manifest: Manifest = match built_in {
            Some(_) => serde_json::from_slice(verified.manifest())?,
            None => Manifest::from_json(verified.manifest())?,
        };
        let schemas = manifest.tools.iter().enumerate().map(|(index, tool)| match built_in {
            Some(built_in) => Ok(ToolSchemas { prepared: built_in.published_schemas[index], ..ToolSchemas::default() }),
            None => Ok(ToolSchemas {
                published: Published::new(tool.published_schemas()?).into(),
                ..ToolSchemas::default()
            }),
        });
        let schemas = schemas.collect::<Result<_>>()?;
        Ok(Self {
            manifest,
            verified,
            file: None,
            stamp: None,
            held: Held::default(),
            schemas,
            compiled: Compiled::default(),
        })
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
        named.map_or(Self::BUILT_IN_PUBLISHER, |(name, _)| name).into()
    }

    /// Whether loading it again would give the same package.
    pub fn is_current(&self, home: &Home, config: &Config) -> bool {
        self.file.as_deref().is_none_or(|file| {
            Stamp::of(file) == self.stamp
                && Held::read(home, self.name(), self.verified.digest()).is_ok_and(|held| held == self.held)
                && is_trusted(&self.verified.publisher(), config)
                && self.check_publisher(config).is_ok()
        })
    }

    pub fn published(&self, tool: usize) -> &Published {
        let ToolSchemas { prepared, published, .. } = &self.schemas[tool];
        published.get_or_init(|| Published::new(serde_json::from_str(prepared).expect("the build writes JSON")))
    }

    pub fn validators(&self, tool: usize) -> Result<&Validators, String> {
        let declared = &self.manifest.tools[tool];
        let build = || {
            let output = declared.output_schema.as_ref().map(Schema::new).transpose()?;
            Ok(Validators { input: Schema::new(&declared.input_schema)?, output })
        };
        self.schemas[tool].validators.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    /// Finds now what would otherwise fail a tool's first call.
    pub fn check_schemas(&self) -> Result<()> {
        for (index, tool) in self.manifest.tools.iter().enumerate() {
            self.validators(index).map_err(|fault| anyhow!("tool `{}`: {fault}", tool.name))?;
        }
        for (name, setting) in &self.manifest.settings {
            arguments::validator(&setting.schema).map_err(|fault| anyhow!("setting `{name}`: {fault}"))?;
        }
        Ok(())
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

pub fn read_file(file: &Path) -> Result<Vec<u8>> {
    let entry = fs::metadata(file)?;
    ensure!(entry.is_file(), "it is not a file");
    check_size(entry.len())?;
    Ok(fs::read(file)?)
}

pub fn check_size(bytes: u64) -> Result<()> {
    ensure!(bytes <= MAX_PACKAGE_BYTES, "it is larger than {} MiB", MAX_PACKAGE_BYTES >> 20);
    Ok(())
}

fn built_in(name: &str) -> Option<&'static BuiltIn> {
    BUILT_INS.iter().find(|built_in| built_in.name == name)
}

fn is_trusted(key: &PublicKey, config: &Config) -> bool {
    is_build_key(key) || config.trust.values().any(|trusted| trusted == key)
}

fn is_build_key(key: &PublicKey) -> bool {
    bulkhead_bundle::BUILD_KEY.parse().is_ok_and(|build: PublicKey| build == *key)
}
