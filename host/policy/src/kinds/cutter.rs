//! Takes from a plugin's grants whatever a team's policy does not allow, and notes what that was.

use std::fmt::Display;
use std::path::PathBuf;

use bulkhead_sys::paths::real_path;

use crate::key::{Key, Kind};
use crate::restrictions::{Cut, Restrictions};
use crate::rules::{ANY, Allowed, Place, Slots};
use crate::secrets::{AllowedSecrets, SecretSource};
use crate::source::KeyFault;
use crate::text::unknown;

pub struct Cutter<'a> {
    pub allows_unlisted: bool,
    /// The table is this plugin's alone, so each name in it must be one of the plugin's.
    pub is_own_table: bool,
    pub credentials: &'a AllowedSecrets,
    pub restrictions: Restrictions,
}

/// Why a plugin cannot be served under a policy.
pub enum Unfit {
    /// The policy names something that the plugin does not have.
    Policy(KeyFault),
    /// To follow "the policy".
    Config(String),
}

impl Cutter<'_> {
    /// The rule for a slot, or else the one for all slots.
    pub fn rule<T: Clone + Default>(slots: &Slots<T>, slot: &str) -> T {
        slots.get(slot).or(slots.get(ANY)).cloned().unwrap_or_default()
    }

    /// A misspelled name would otherwise restrict nothing. One with a `*` may fit none.
    pub fn check_names<S: AsRef<str>>(
        &self,
        kind: Kind,
        named: impl IntoIterator<Item = impl AsRef<str>>,
        declared: impl IntoIterator<Item = S> + Clone,
    ) -> Result<(), Unfit> {
        let is_declared =
            |name: &str| name.contains(ANY) || declared.clone().into_iter().any(|one| one.as_ref() == name);
        match named.into_iter().find(|name| self.is_own_table && !is_declared(name.as_ref())) {
            Some(name) => {
                Err(Unfit::Policy(KeyFault::new([kind.to_string()], unknown("name", name.as_ref(), declared))))
            }
            None => Ok(()),
        }
    }

    /// Notes what a slot may be given, for the advice in a refusal.
    pub fn describe<T: Display>(&mut self, key: &Key, allowed: &Allowed<T>) {
        let words = allowed.list(self.allows_unlisted).map(|list| list.iter().map(ToString::to_string).collect());
        self.restrictions.allowed.extend(words.map(|words| (key.clone(), words)));
    }

    /// Whether `what` may stay. If not, that is noted.
    pub fn admits<T: Display>(
        &mut self,
        key: &Key,
        what: impl Display,
        allowed: &Allowed<T>,
        fits: impl Fn(&T) -> bool,
    ) -> bool {
        let refusing = allowed.list(self.allows_unlisted).filter(|list| !list.iter().any(fits));
        refusing.inspect(|list| self.note(key, refusal(key, what, list), true)).is_none()
    }

    /// Where a path leads, if that is allowed.
    pub fn place(&mut self, key: &Key, verb: &str, path: PathBuf, allowed: &Allowed<Place>) -> Option<PathBuf> {
        if allowed.list(self.allows_unlisted).is_none() {
            return Some(path);
        }
        let real = real_path(&path);
        self.restrictions.linkless.insert(real.clone());
        self.admits(key, format!("{verb} {}", real.display()), allowed, |place| real.starts_with(&place.0))
            .then_some(real)
    }

    /// A whole path to a program, if that is allowed. `found` is where `named` leads now.
    pub fn program(
        &mut self,
        key: &Key,
        named: &str,
        found: Option<PathBuf>,
        allowed: &Allowed<Place>,
    ) -> Option<String> {
        let Some(places) = allowed.list(self.allows_unlisted) else { return Some(named.into()) };
        let path = found.unwrap_or_else(|| named.into());
        let kept = places.iter().filter(|_| path.is_absolute()).find_map(|place| place.program(&path));
        self.admits(key, format!("running {}", path.display()), allowed, |_| kept.is_some());
        kept.map(|path| path.to_string_lossy().into())
    }

    pub fn admits_secret(&mut self, key: &Key, source: &SecretSource) -> bool {
        let (AllowedSecrets { env, file, command, .. }, what) =
            (self.credentials, format!("a credential from {source}"));
        match source {
            SecretSource::Env(name) => self.admits(key, what, env, |pattern| pattern.fits(name)),
            SecretSource::File(path) => self.admits(key, what, file, |place| place.holds(path)),
            SecretSource::Command(words) => self.admits(key, what, command, |line| line.fits(words)),
        }
    }

    /// `effect` follows "the policy".
    pub fn note(&mut self, key: impl Display, effect: String, is_whole: bool) {
        self.restrictions.cuts.push(Cut { key: key.to_string(), effect, is_whole });
    }
}

pub fn refusal(key: &Key, what: impl Display, allowed: &[impl Display]) -> String {
    let allowed: Vec<_> = allowed.iter().map(ToString::to_string).collect();
    let only = (!allowed.is_empty()).then(|| format!(", but only {}", allowed.join(", ")));
    format!("does not allow {what} for `{key}`{}", only.unwrap_or_default())
}
