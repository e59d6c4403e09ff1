//! Finds packages, built in or installed, and admits those that are authentic and trusted.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, ensure};
use bulkhead_signing::package::PackageError;
use bulkhead_signing::{Contents, PublicKey};
use bulkhead_sys::files::Stamp;
use bulkhead_sys::paths;

use crate::config::Config;
use crate::config::file::{self, Found};
use crate::holds::Holds;
use crate::home::Home;
use crate::package::{self, Build, BuiltIn, Package};
use crate::source::Source;
use crate::text::unknown;

pub const BUILT_IN_PUBLISHER: &str = "built-in";

pub struct Catalog {
    pub home: Home,
    pub build: Arc<Build>,
    /// A file is read again only once it has changed.
    known: Mutex<HashMap<String, Known>>,
}

struct Known {
    stamp: Option<Stamp>,
    package: Arc<Package>,
}

/// A package with what its upgrades have put on hold.
#[derive(Clone)]
pub struct Installed {
    pub package: Arc<Package>,
    pub holds: Holds,
}

impl Installed {
    /// Whether its publisher has signed it, or an earlier version of it, with this key.
    pub(crate) fn is_by_publisher(&self, key: PublicKey) -> bool {
        let signer = self.package.verified.publisher();
        key == signer || (self.holds.has_key(key) && self.holds.has_key(signer))
    }
}

impl Catalog {
    pub fn new(home: Home, build: Arc<Build>) -> Self {
        Self { home, build, known: Mutex::default() }
    }

    /// The config that a server would start with.
    pub fn config(&self) -> Result<Config> {
        match file::read_settled(&self.home)?.0 {
            Found::Never => self.default_config(),
            Found::Gone => Ok(Config::default()),
            Found::Config(config) => Ok(*config),
        }
    }

    pub fn default_config(&self) -> Result<Config> {
        Config::parse(Source::new("the default config".into(), self.build.default_config.into()))
    }

    pub fn is_built_in(&self, name: &str) -> bool {
        self.built_in(name).is_some()
    }

    /// The names of the built-in and the installed plugins.
    pub fn names(&self) -> Vec<String> {
        let files = paths::entries(&self.home.packages());
        let installed = files.iter().filter_map(|file| paths::name(file).strip_suffix(".wasm"));
        let names = self.build.built_ins.iter().map(|built_in| built_in.name).chain(installed);
        std::collections::BTreeSet::from_iter(names).into_iter().map(Into::into).collect()
    }

    /// A package that may run under this config.
    pub fn load(&self, name: &str, config: &Config) -> Result<Installed> {
        let is_to_come = config.plugins.get(name).is_some_and(|plugin| plugin.source.is_some())
            && !self.is_built_in(name)
            && !self.home.package_file(name).exists();
        ensure!(!is_to_come, "{name} is not installed yet. Run: {}", self.home.command("plugin sync"));
        let installed = self.find(name, |key| self.is_trusted(key, config))?;
        let signer = installed.package.verified.publisher();
        if let Some(pinned) = config.plugins.get(name).and_then(|plugin| plugin.publisher) {
            ensure!(
                installed.is_by_publisher(pinned) || installed.package.is_built_in,
                "{} is refused: it is signed by {signer}, but the config pins it to the publisher {pinned}",
                self.home.package_file(name).display()
            );
        }
        Ok(installed)
    }

    /// A package, whoever signed it. It is fit to be described, and not to be run.
    pub fn describe(&self, name: &str) -> Result<Installed> {
        self.find(name, |_| true)
    }

    /// A package that is not installed, if it is whole, authentic and from a trusted publisher.
    pub fn open(&self, bytes: Contents, config: &Config) -> Result<Package> {
        self.verify(bytes, |key| self.is_trusted(key, config))
    }

    /// Like [`Self::open`], whoever signed it. It is fit to be described, and not to be run.
    pub fn open_untrusted(&self, bytes: Contents) -> Result<Package> {
        self.verify(bytes, |_| true)
    }

    /// Fails as [`Self::open`] would for its publisher.
    pub fn check_trusted(&self, package: &Package, config: &Config) -> Result<()> {
        let key = package.verified.publisher();
        if self.is_trusted(&key, config) { Ok(()) } else { Err(self.untrusted(key)) }
    }

    /// A built-in cannot be shadowed by a file of the same name.
    fn find(&self, name: &str, is_trusted: impl Fn(&PublicKey) -> bool) -> Result<Installed> {
        let (built_in, file) = (self.built_in(name), self.home.package_file(name));
        let stamp = (built_in.is_none() && bulkhead_manifest::is_name(name)).then(|| Stamp::of(&file)).flatten();
        ensure!(built_in.is_some() || stamp.is_some(), unknown("plugin", name, self.names()));
        let read = || {
            let package = self.verify(package::read_file(&file)?, &is_trusted)?;
            ensure!(package.name() == name, "it holds the plugin `{0}`, so it must be named {0}.wasm", package.name());
            Ok(package)
        };
        let mut known = self.known.lock().unwrap();
        let is_current = |known: &Known| known.stamp == stamp && is_trusted(&known.package.verified.publisher());
        if !known.get(name).is_some_and(is_current) {
            let package = match built_in {
                Some(built_in) => Package::built_in(built_in, &self.build)?,
                None => read().with_context(|| format!("{} is refused", file.display()))?,
            };
            known.insert(name.into(), Known { stamp, package: package.into() });
        }
        let package = known[name].package.clone();
        let holds = if package.is_built_in { Holds::default() } else { Holds::read(&self.home, &package) };
        Ok(Installed { package, holds })
    }

    fn verify(&self, bytes: Contents, is_trusted: impl FnOnce(&PublicKey) -> bool) -> Result<Package> {
        Package::verify(bytes, &self.build, is_trusted).map_err(|error| match error.downcast_ref() {
            Some(PackageError::Untrusted(key)) => self.untrusted(*key),
            _ => error,
        })
    }

    fn untrusted(&self, key: PublicKey) -> anyhow::Error {
        let (fault, command) = (PackageError::Untrusted(key), self.home.command(&format!("trust add NAME {key}")));
        anyhow!("{fault}. If its publisher tells you that this key is theirs, run: {command}")
    }

    fn built_in(&self, name: &str) -> Option<&BuiltIn> {
        self.build.built_ins.iter().find(|built_in| built_in.name == name)
    }

    fn is_trusted(&self, key: &PublicKey, config: &Config) -> bool {
        *key == self.build.key || config.trusts(key)
    }
}

/// The admin's name for the key that signed a package.
pub fn publisher_name(package: &Package, config: &Config) -> String {
    let named = config.trust.iter().find(|(_, key)| **key == package.verified.publisher());
    named.map_or(if package.is_from_build { BUILT_IN_PUBLISHER } else { "not trusted" }, |(name, _)| name).into()
}
