//! What no grant reaches, even if it lies in a granted folder.

use std::collections::BTreeSet;
use std::path::PathBuf;

use bulkhead_sys::links::Trail;

use crate::home::Home;
use crate::secrets::SecretSource;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Protected {
    /// Neither read nor changed: Bulkhead's own files, and credentials.
    pub private: BTreeSet<PathBuf>,
    /// Not changed: what the host runs or believes, and the links that lead to anything here.
    fixed: BTreeSet<PathBuf>,
    /// Where the programs of the served plugins may write, as spelled. No grant leads through a link there.
    pub(crate) written_by_programs: BTreeSet<PathBuf>,
}

impl Protected {
    pub(crate) fn for_files(files: impl IntoIterator<Item = PathBuf>) -> Self {
        Self { private: files.into_iter().collect(), ..Self::default() }
    }

    pub(crate) fn for_secrets(secrets: &[SecretSource]) -> Self {
        Self::for_files(secrets.iter().filter_map(SecretSource::file).map(PathBuf::from))
            .with_fixed(secrets.iter().flat_map(SecretSource::programs))
    }

    pub(crate) fn with_fixed(mut self, files: impl IntoIterator<Item = PathBuf>) -> Self {
        self.fixed.extend(files);
        self
    }

    pub(crate) fn and(self, other: &Self) -> Self {
        Self {
            private: &self.private | &other.private,
            fixed: &self.fixed | &other.fixed,
            written_by_programs: &self.written_by_programs | &other.written_by_programs,
        }
    }

    /// The same with Bulkhead's own files, wherever links have put them just now.
    pub fn located(&self, home: &Home) -> Self {
        let mut links = Vec::new();
        let mut follow = |trail: Trail| {
            links.extend(trail.links);
            trail.end
        };
        let moved = Home::movable_parts().map(|part| Trail::with_links(home.root(), &part)).into_iter().flatten();
        let own = home.protected_paths();
        let private =
            self.private.iter().chain(&own).map(|path| Trail::of(path)).chain(moved).map(&mut follow).collect();
        let fixed = self.fixed.iter().map(|path| follow(Trail::of(path))).collect();
        Self { private, fixed, written_by_programs: self.written_by_programs.clone() }.with_fixed(links)
    }

    pub fn unchangeable(&self) -> impl Iterator<Item = &PathBuf> {
        self.private.iter().chain(&self.fixed)
    }
}
