//! What no grant reaches, even if it lies in a granted folder.

use std::path::PathBuf;

use crate::config::Config;
use crate::home::Home;
use crate::links::Trail;
use crate::secrets::SecretSource;

#[derive(PartialEq)]
pub struct Protected {
    /// Neither read nor changed: Bulkhead's own files, and credentials.
    pub private: Vec<PathBuf>,
    /// Not changed: what the host runs or believes, and the links that lead to anything here.
    fixed: Vec<PathBuf>,
}

impl Protected {
    /// For the credentials of all plugins, as they are spelled.
    pub fn of(config: &Config, home: &Home) -> Self {
        let endpoints = || config.plugins.values().flat_map(|plugin| plugin.endpoints.values());
        let programs = config.plugins.values().flat_map(|plugin| plugin.programs.values());
        let mut secrets: Vec<SecretSource> = programs.flat_map(|grant| grant.secrets(home)).collect();
        endpoints().for_each(|grant| secrets.extend(grant.credentials(home).sources().cloned()));
        let authorities = endpoints().filter_map(|grant| grant.ca_file(home));
        Self {
            private: secrets.iter().filter_map(SecretSource::file).map(PathBuf::from).collect(),
            fixed: secrets.iter().flat_map(SecretSource::programs).chain(authorities).collect(),
        }
    }

    /// The same with Bulkhead's own files, wherever links have put them.
    pub fn located(&self, home: &Home) -> Self {
        let mut links = Vec::new();
        let mut follow = |path: &PathBuf| {
            let trail = Trail::of(path);
            links.extend(trail.links);
            trail.end
        };
        let private = self.private.iter().chain(&home.protected_paths()).map(&mut follow).collect();
        let fixed: Vec<_> = self.fixed.iter().map(&mut follow).collect();
        Self { private, fixed: [fixed, links].concat() }
    }

    pub fn unchangeable(&self) -> impl Iterator<Item = &PathBuf> {
        self.private.iter().chain(&self.fixed)
    }
}
