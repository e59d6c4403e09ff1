//! What this binary brings along: the built-in plugins, and the config that applies while there is none.

use std::path::PathBuf;

use anyhow::{Context, Result};
use bulkhead_bundle::{BUILD_KEY, BUILT_INS, DEFAULT_CONFIG};
use bulkhead_engine::registry::Registry;
use bulkhead_policy::catalog::{Catalog, Installed};
use bulkhead_policy::environment::Environment;
use bulkhead_policy::home::Home;
use bulkhead_policy::package::{Build, BuiltIn};
use bulkhead_policy::plugin::Plugin;
use bulkhead_sys::private;

pub fn catalog(home: Home) -> Catalog {
    let built_ins = BUILT_INS.iter().map(|built_in| BuiltIn {
        name: built_in.name,
        package: built_in.package,
        published_schemas: built_in.published_schemas,
    });
    let build = Build {
        built_ins: built_ins.collect(),
        key: BUILD_KEY.parse().expect("the build writes a key"),
        default_config: DEFAULT_CONFIG,
        check_imports: bulkhead_engine::imports::check,
    };
    Catalog::new(home, build.into())
}

/// Nobody chose the default config's folders, so nobody has made them. Returns each with its plugin.
pub fn make_default_folders(registry: &Registry) -> Result<Vec<(String, PathBuf)>> {
    let (snapshot, default) = (registry.current(), catalog(registry.home.clone()).default_config()?);
    let mut folders = Vec::new();
    for plugin in default.plugins.keys().filter_map(|name| snapshot.served.plugin(name)) {
        let installed = Installed { package: plugin.package.clone(), holds: Default::default() };
        let by_default = Plugin::bind(&installed, &default, &Environment::default(), &registry.home, None);
        let is_default = by_default.is_ok_and(|by_default| by_default.grants.dirs == plugin.grants.dirs);
        for root in plugin.grants.dirs.all().filter(|_| is_default) {
            private::make_folder(&root.path).with_context(|| format!("cannot make {}", root.path.display()))?;
            folders.push((plugin.name().to_owned(), root.path.clone()));
        }
    }
    Ok(folders)
}
