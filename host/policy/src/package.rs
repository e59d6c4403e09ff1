//! A package whose manifest is authentic.

use std::fs;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow, ensure};
use bulkhead_manifest::{JsonObject, Manifest};
use bulkhead_signing::package::Verified;
use bulkhead_signing::{Contents, PublicKey};

use crate::schema::Schema;

const MAX_BYTES: u64 = 256 << 20;

/// What the binary brings along.
pub struct Build {
    pub built_ins: Vec<BuiltIn>,
    /// The public half of the key that signed those.
    pub key: PublicKey,
    /// What is served while there has never been a config.
    pub default_config: &'static str,
    /// Refuses code that imports more than its manifest declares, or than the host has.
    pub check_imports: fn(&[u8], &Manifest) -> Result<()>,
}

pub struct BuiltIn {
    pub name: &'static str,
    pub package: &'static [u8],
    /// For each tool, its input and output schemas as clients see them, as a JSON pair.
    pub published_schemas: &'static [&'static str],
}

pub struct Package {
    pub manifest: Manifest,
    pub verified: Verified,
    /// It is part of the binary, and has no file.
    pub is_built_in: bool,
    /// The key that signed the built-ins signed this too.
    pub is_from_build: bool,
    published: Vec<LazyPublished>,
}

/// A built-in's are parsed only if the tool is listed.
struct LazyPublished(&'static str, OnceLock<Published>);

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

impl Package {
    /// Verifies all of it.
    pub fn verify(
        bytes: impl Into<Contents>,
        build: &Build,
        is_trusted: impl FnOnce(&PublicKey) -> bool,
    ) -> Result<Self> {
        let verified = Verified::new(bytes.into(), is_trusted)?;
        let manifest = Manifest::from_json(verified.manifest())?;
        (build.check_imports)(verified.code()?.bytes(), &manifest)?;
        let published =
            manifest.tools.iter().map(|tool| Ok(LazyPublished("", Published::new(tool.published_schemas()?).into())));
        let published = published.collect::<Result<_>>()?;
        Ok(Self { is_built_in: false, is_from_build: verified.publisher() == build.key, manifest, verified, published })
    }

    /// Verifies all but the code, which is verified when it is compiled. The build has checked the manifest and
    /// rewritten the schemas, so no start pays for that again.
    pub(crate) fn built_in(built_in: &BuiltIn, build: &Build) -> Result<Self> {
        let verified = Verified::new(built_in.package.into(), |key| *key == build.key)?;
        let published = built_in.published_schemas.iter().map(|text| LazyPublished(text, OnceLock::new())).collect();
        let manifest = serde_json::from_slice(verified.manifest())?;
        Ok(Self { is_built_in: true, is_from_build: true, manifest, verified, published })
    }

    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    pub fn next_key(&self) -> Option<PublicKey> {
        self.manifest.next_key.as_ref()?.parse().ok()
    }

    pub fn published(&self, tool: usize) -> &Published {
        let LazyPublished(text, published) = &self.published[tool];
        published.get_or_init(|| Published::new(serde_json::from_str(text).expect("the build writes JSON")))
    }

    /// Finds now what would otherwise fail a tool's first call.
    pub fn check_schemas(&self) -> Result<()> {
        for tool in &self.manifest.tools {
            for schema in [Some(&tool.input_schema), tool.output_schema.as_ref()].into_iter().flatten() {
                Schema::new(schema.parse()?).map_err(|fault| anyhow!("tool `{}`: {fault}", tool.name))?;
            }
        }
        for (name, setting) in &self.manifest.settings {
            Schema::new(setting.schema.clone()).map_err(|fault| anyhow!("setting `{name}`: {fault}"))?;
        }
        Ok(())
    }
}

pub fn read_file(file: &Path) -> Result<Contents> {
    ensure!(fs::metadata(file)?.is_file(), "it is not a file");
    let opened = fs::File::open(file)?;
    let length = opened.metadata()?.len();
    check_size(length)?;
    Ok(Contents::read(opened, length.try_into()?)?)
}

pub fn check_size(bytes: u64) -> Result<()> {
    ensure!(bytes <= MAX_BYTES, "it is larger than {} MiB", MAX_BYTES >> 20);
    Ok(())
}
