//! Keeps what is served in step with the files that it comes from. Narrowing applies at once. An edit by hand
//! widens only once it has settled.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bulkhead_sys::files::Stamp;

use crate::catalog::Catalog;
use crate::ceiling::Ceiling;
use crate::config::file::{self, Found, SETTLING_TIME};
use crate::config::{Assignment, Config};
use crate::holds::Holds;
use crate::served::{self, Run, Served};

pub struct Follower {
    catalog: Catalog,
    run: Run,
    config: Watched,
    policy: Watched,
    packages: Watched,
    /// The packages and their holds, whose folder does not show a change that is made in place.
    in_use: Vec<Watched>,
    has_had_config: bool,
    /// When the config was last seen to change, until that has settled.
    edited: Option<Instant>,
    /// Likewise for the policy.
    policy_edited: Option<Instant>,
    /// What an unsettled edit cannot go beyond.
    settled: Served,
}

struct Watched(PathBuf, Option<Stamp>);

impl Follower {
    /// Waits for an edit to settle, and fails on a bad config or command line. `flags` are `PLUGIN.KEY=VALUE`.
    pub fn start(catalog: Catalog, mut run: Run, flags: &[String]) -> Result<(Self, Served)> {
        let packages = Watched::new(catalog.home.packages());
        let policy = Watched::new(catalog.home.policy_file().map(Into::into).unwrap_or_default());
        let ceiling = Ceiling::of(&catalog.home)?;
        let (found, stamp) = file::read_settled(&catalog.home)?;
        for flag in flags {
            run.flags.push(parse_flag(flag, &catalog, &found, &run).with_context(|| format!("--grant {flag}"))?);
        }
        let config = Watched(catalog.home.config_file(), stamp);
        let (in_use, settled, edited, policy_edited) = Default::default();
        let mut follower = Self {
            catalog,
            run,
            config,
            policy,
            packages,
            in_use,
            has_had_config: false,
            edited,
            policy_edited,
            settled,
        };
        follower.settled = follower.decide(&found, ceiling.as_ref())?;
        let served = follower.settled.clone();
        Ok((follower, served))
    }

    /// What is served now, if that may have changed. It takes three looks at the disk when nothing has.
    pub fn look(&mut self, now: Instant) -> Option<Served> {
        let has_changed = self.packages.has_changed();
        self.follow(now, has_changed)
    }

    /// Like [`Self::look`], with a look at each installed plugin's files too.
    pub fn look_closely(&mut self, now: Instant) -> Option<Served> {
        let has_changed = self.packages.has_changed() | self.in_use.iter_mut().any(Watched::has_changed);
        self.follow(now, has_changed)
    }

    /// Whether no edit is waiting to settle.
    pub fn has_settled(&self) -> bool {
        self.edited.is_none() && self.policy_edited.is_none()
    }

    fn follow(&mut self, now: Instant, have_packages_changed: bool) -> Option<Served> {
        let (home, is_edited) = (self.catalog.home.clone(), self.config.has_changed());
        if is_edited {
            self.edited = Some(now);
        }
        let is_policy_new =
            self.note_policy_edit(now) | self.policy_edited.take_if(|since| now >= *since + SETTLING_TIME).is_some();
        let has_settled = |since: &mut Instant| now >= *since + SETTLING_TIME || file::is_whole(&home, self.config.1);
        if self.edited.take_if(has_settled).is_none() && !is_edited && !have_packages_changed && !is_policy_new {
            return None;
        }
        let (found, ceiling) = (file::read(&home), Ceiling::read(&home));
        if self.config.has_changed() {
            self.edited = Some(now);
        }
        self.note_policy_edit(now);
        if let (Ok(found), None) = (&found, self.edited) {
            file::note_first(&home, found, self.config.1);
        }
        // A config that no longer parses grants nothing, as the admin may have meant to revoke.
        let served = found.and_then(|found| self.decide(&found, ceiling?.as_ref()));
        let served = served.unwrap_or_else(|fault| Served::nothing(format!("{fault:#}")));
        match (self.edited.or(self.policy_edited), &served.fault) {
            // Most saves put back what was there, and that need not wait.
            (Some(_), Some(_)) => return Some(Served { audit: self.settled.audit, ..served }),
            (Some(_), None) => self.settled = served.meet(&self.settled),
            (None, Some(_)) => self.settled = Served { audit: served.audit.fullest(self.settled.audit), ..served },
            (None, None) => self.settled = served,
        }
        Some(self.settled.clone())
    }

    fn note_policy_edit(&mut self, now: Instant) -> bool {
        let is_edited = self.policy.has_changed();
        if is_edited {
            self.policy_edited = Some(now);
        }
        is_edited
    }

    fn decide(&mut self, found: &Found, ceiling: Option<&Ceiling>) -> Result<Served> {
        let (catalog, home) = (&self.catalog, &self.catalog.home);
        self.has_had_config |= !matches!(found, Found::Never);
        let is_default = !self.has_had_config && self.run.flags.is_empty();
        let served = match found {
            Found::Config(config) => served::decide(config, &self.run, catalog, home, ceiling)?,
            _ if self.has_had_config => Served::nothing(file::gone(home)),
            _ if is_default => served::decide(&catalog.default_config()?, &self.run, catalog, home, ceiling)?,
            _ => served::decide(&Config::default(), &self.run, catalog, home, ceiling)?,
        };
        let installed = served.plugins.iter().filter(|plugin| !plugin.package.is_built_in);
        let files = installed.flat_map(|plugin| [home.package_file(plugin.name()), Holds::file(home, &plugin.package)]);
        let failed = served.failures.iter().map(|failure| home.package_file(&failure.plugin));
        self.in_use = files.chain(failed).map(Watched::new).collect();
        Ok(Served { is_default, ..served })
    }
}

impl Watched {
    fn new(path: PathBuf) -> Self {
        let stamp = Stamp::of(&path);
        Self(path, stamp)
    }

    fn has_changed(&mut self) -> bool {
        let stamp = Stamp::of(&self.0);
        std::mem::replace(&mut self.1, stamp) != stamp
    }
}

fn parse_flag(flag: &str, catalog: &Catalog, found: &Found, run: &Run) -> Result<Assignment> {
    let (plugin, assignment) = flag.split_once('.').context("it must have the form PLUGIN.KEY=VALUE")?;
    ensure!(
        run.selected.is_empty() || run.selected.iter().any(|selected| selected == plugin),
        "`{plugin}` is not selected; add --plugin {plugin}"
    );
    let installed = match found {
        Found::Config(config) => catalog.load(plugin, config)?,
        Found::Never => catalog.load(plugin, &Config::default())?,
        Found::Gone => catalog.describe(plugin)?,
    };
    Assignment::parse(&installed.package.manifest, assignment)
}
