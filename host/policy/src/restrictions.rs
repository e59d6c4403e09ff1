//! What a team's policy does to one plugin, and the words that say so.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bulkhead_manifest::Limits;
use serde::{Deserialize, Serialize};

use crate::key::Key;

/// Whose word it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Authority {
    pub file: PathBuf,
    pub contact: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Restrictions {
    pub authority: Authority,
    pub cuts: Vec<Cut>,
    /// In words, for each slot at which the policy does not allow just anything.
    pub(crate) allowed: BTreeMap<Key, Vec<String>>,
    /// Those of its folders that it allows only to be read.
    pub(crate) read_only: BTreeSet<PathBuf>,
    pub(crate) largest: Limits,
    /// Granted paths that are allowed for where they led. None may become a link.
    pub(crate) linkless: BTreeSet<PathBuf>,
}

/// Something that the plugin would have without the policy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    /// As the config spells it, such as `dirs.documents`.
    pub key: String,
    /// To follow "the policy".
    pub effect: String,
    /// Nothing is left of a grant, so `bulkhead grant` refuses it.
    pub is_whole: bool,
}

impl Authority {
    /// `effect` follows "the policy".
    pub fn says(&self, effect: &str) -> String {
        let contact = self.contact.as_deref().unwrap_or("your administrator");
        format!("the policy in {} {effect}. To change that, ask {contact}", self.file.display())
    }
}

impl Restrictions {
    /// Why a slot lacks something, if the policy is the reason.
    pub fn on(&self, key: &Key) -> Option<String> {
        let (name, allowed) = (key.to_string(), self.allowed.get(key));
        let is_closed = allowed.is_some_and(Vec::is_empty).then(|| format!("allows nothing for `{key}`"));
        let cut = self.cuts.iter().find(|cut| cut.key == name).map(|cut| cut.effect.clone());
        cut.or(is_closed).map(|effect| self.authority.says(&effect))
    }

    /// Why granting `value` would not help, if it would not. A value in capitals stands for any.
    pub fn on_value(&self, key: &Key, value: &str) -> Option<String> {
        let is_example = value.chars().all(|one| one.is_uppercase() || one == ':');
        let Some(allowed) = self.allowed.get(key).filter(|allowed| !allowed.is_empty() && !is_example) else {
            return self.on(key);
        };
        let value = Path::new(value);
        let would_help = allowed.iter().any(|allowed| value.starts_with(allowed))
            && !self.read_only.iter().any(|folder| value.starts_with(folder));
        (!would_help).then(|| self.authority.says(&format!("allows only {} for `{key}`", allowed.join(", "))))
    }

    /// Why a limit cannot be raised, if it cannot.
    pub fn on_limit(&self, key: &str, now: u64) -> Option<String> {
        let is_reached = self.largest.chosen().iter().any(|(name, largest)| *name == key && now >= *largest);
        is_reached.then(|| self.authority.says("allows no more"))
    }

    /// One sentence for each cut.
    pub fn sentences(&self) -> impl Iterator<Item = String> {
        self.cuts.iter().map(|cut| self.authority.says(&cut.effect))
    }
}
