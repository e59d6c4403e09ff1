//! Policy as a whole: the admin's commands and a server's view, on a real home with packages that hold no code.

mod holds;
mod invariant;
mod names;
mod places;
mod revoking;
mod saving;

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::{Instant, SystemTime};

use anyhow::Result;
use bulkhead_manifest::Manifest;
use bulkhead_signing::{SecretKey, package};
use bulkhead_sys::paths;
use tempfile::TempDir;

use crate::admin::{Admin, Installation, Replacing};
use crate::catalog::Catalog;
use crate::config::file::SETTLING_TIME;
use crate::environment::Environment;
use crate::follower::Follower;
use crate::home::Home;
use crate::package::{Build, BuiltIn};
use crate::plugin::Plugin;
use crate::served::{Run, Served};

const MANIFEST: &str = r#"
format = 1
name = "NAME"
version = "1.0.0"
description = "For tests"
dirs.work = { description = "Work", access = "write", suffixes = [".txt"] }
dirs.other = { description = "More", access = "write" }
ports.service = { description = "A service" }
settings.risky = { description = "Opens a shape", schema = { type = "boolean" }, default = false, env = "UPPER_RISKY" }

[endpoints.api]
description = "A backend"
origin_env = "UPPER_URL"
bearer_env = "UPPER_TOKEN"
routes.read = { method = "GET", path = "/open/**" }
routes.launch = { method = "POST", path = "/launch", approval = "Launches." }

[programs.child]
description = "A program"
command = "true"
shapes.plain = { arguments = "plain" }
shapes.risky = { arguments = "risky", when = { risky = true } }

[[resources]]
uri = "NAME://things/{id}"
name = "thing"
description = "A thing"
mime_type = "text/plain"

[[tools]]
name = "NAME_look"
description = "Looks"
read_only = true
input_schema = { type = "object" }

[[tools]]
name = "NAME_change"
description = "Changes"
approval = "Changes things."
input_schema = { type = "object" }
"#;

static PUBLISHER: LazyLock<SecretKey> = LazyLock::new(SecretKey::generate);

/// It has one built-in plugin, `own`.
static BUILD: LazyLock<Arc<Build>> = LazyLock::new(|| {
    let key = SecretKey::generate();
    let package = signed(&manifest("own"), &key).leak();
    let built_ins = vec![BuiltIn { name: "own", package, published_schemas: &["[{}, null]"; 2] }];
    Build { built_ins, key: key.public(), default_config: "[plugins.own]", check_imports: |_, _| Ok(()) }.into()
});

fn manifest(name: &str) -> Manifest {
    toml::from_str(&MANIFEST.replace("NAME", name).replace("UPPER", &name.to_uppercase())).unwrap()
}

/// The plugin `acme`, changed.
fn acme(change: impl FnOnce(&mut Manifest)) -> Manifest {
    let mut manifest = manifest("acme");
    change(&mut manifest);
    manifest
}

fn signed(manifest: &Manifest, key: &SecretKey) -> Vec<u8> {
    package::sign(b"\0asm\x0d\0\x01\0", &serde_json::to_vec(manifest).unwrap(), key).unwrap()
}

fn variables() -> Environment {
    let values = [("URL", "https://variable.example"), ("TOKEN", "secret"), ("RISKY", "1")];
    let named = |plugin| values.map(|(name, value)| (format!("{plugin}_{name}"), value.to_owned()));
    ["OWN", "ACME"].into_iter().flat_map(named).collect()
}

/// A user who trusts [`PUBLISHER`], and has the folders `a`, `a/inner` and `b`.
struct User {
    catalog: Catalog,
    root: PathBuf,
    _guard: TempDir,
}

/// A running server, with a clock of its own.
struct Server {
    follower: Follower,
    served: Served,
    now: Instant,
}

impl User {
    fn new() -> Self {
        let guard = tempfile::tempdir().unwrap();
        let root = paths::canonical(guard.path()).unwrap();
        ["a/inner", "b"].iter().for_each(|folder| fs::create_dir_all(root.join(folder)).unwrap());
        let user = Self { catalog: Catalog::new(Home::at(root.join("home")), BUILD.clone()), root, _guard: guard };
        user.admin().edit(|_, editor| editor.set(&["trust", "acme"], PUBLISHER.public().to_string().into())).unwrap();
        user
    }

    fn admin(&self) -> Admin<'_> {
        Admin { catalog: &self.catalog, environment: Environment::default() }
    }

    /// `ROOT` stands for the user's folder.
    fn spell(&self, text: &str) -> String {
        text.replace("ROOT", &paths::with_slashes(&self.root))
    }

    fn try_grant(&self, plugin: &str, assignments: &[&str]) -> Result<()> {
        self.admin().grant(plugin, &Vec::from_iter(assignments.iter().map(|text| self.spell(text)))).map(drop)
    }

    fn grant(&self, plugin: &str, assignments: &[&str]) {
        self.try_grant(plugin, assignments).unwrap();
    }

    fn try_install(&self, manifest: &Manifest) -> Result<Option<String>> {
        let package = self.catalog.open(signed(manifest, &PUBLISHER).into(), &self.catalog.config()?)?;
        let installation =
            self.admin().prepare_install(package, Replacing { newer_version: true, ..Replacing::default() })?;
        self.admin().install(&installation)?;
        let Installation { clash, .. } = installation;
        Ok(clash)
    }

    /// Returns the clash, if there is one.
    fn install(&self, manifest: &Manifest) -> Option<String> {
        self.try_install(manifest).unwrap()
    }

    fn config(&self) -> String {
        fs::read_to_string(self.catalog.home.config_file()).unwrap()
    }

    /// As an editor would. Commands need not wait for it, as it is dated back.
    fn save(&self, text: &str) {
        let (file, staged) = (self.catalog.home.config_file(), self.root.join("staged"));
        fs::write(&staged, self.spell(text)).unwrap();
        File::open(&staged).unwrap().set_modified(SystemTime::now() - 2 * SETTLING_TIME).unwrap();
        fs::rename(staged, file).unwrap();
    }

    fn try_serve(&self, selected: &[&str], flags: &[&str]) -> Result<Server> {
        let selected = selected.iter().map(|name| (*name).into()).collect();
        let run = Run { selected, environment: variables(), ..Run::default() };
        let flags = Vec::from_iter(flags.iter().map(|flag| self.spell(flag)));
        let (follower, served) = Follower::start(Catalog::new(self.catalog.home.clone(), BUILD.clone()), run, &flags)?;
        Ok(Server { follower, served, now: Instant::now() })
    }

    fn serve(&self, selected: &[&str], flags: &[&str]) -> Server {
        self.try_serve(selected, flags).unwrap()
    }

    /// As a new server would have it.
    fn plugin(&self, name: &str) -> Arc<Plugin> {
        self.serve(&[], &[]).served.plugin(name).unwrap().clone()
    }

    fn held(&self) -> Vec<String> {
        self.plugin("acme").advisor.held.iter().map(ToString::to_string).collect()
    }
}

impl Server {
    fn look(&mut self) -> &Served {
        if let Some(served) = self.follower.look_closely(self.now) {
            self.served = served;
        }
        &self.served
    }

    fn settle(&mut self) -> &Served {
        self.look();
        self.now += SETTLING_TIME;
        self.look()
    }
}
