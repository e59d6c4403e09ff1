//! Gives a child a copy of a kubeconfig, in which Bulkhead stands in for each login program.
//!
//! So the child sees no login's command line or variables, and has no say in them.

use std::path::{Path, PathBuf};

use bulkhead_confine::plan::Part;
use bulkhead_policy::key::Kind;
use bulkhead_policy::kinds::logins::kubeconfig::Kubeconfig;
use bulkhead_policy::plugin::Plugin;

use super::logins::{self, Offer};
use super::own_binary;
use crate::wit::Error;

#[derive(Default)]
pub struct Kubeconfigs {
    copies: Vec<Duplicate>,
    /// A stand-in asks for one by its place here.
    pub offers: Vec<Offer>,
    stand_in: Option<PathBuf>,
}

struct Duplicate {
    original: PathBuf,
    /// In the scratch folder.
    name: String,
    text: String,
}

impl Kubeconfigs {
    /// `file` is where `spelled` leads. A login that is not pinned, and that the child `may_start` itself, is left to it.
    pub fn add(
        &mut self,
        plugin: &Plugin,
        slot: &str,
        spelled: &Path,
        file: &Path,
        may_start: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        // The program says better what is wrong with its file, and nothing runs outside for it.
        let Ok((found, kubeconfig)) = Kubeconfig::read(spelled).and_then(|read| Ok((read.logins()?, read))) else {
            return Ok(());
        };
        let mut numbers = Vec::new();
        for (user, login) in found {
            let digest = login.digest();
            let pin = plugin.grants.logins.of(slot).iter().find(|pin| pin.digest == digest).cloned();
            let is_offered = pin.is_some() || !may_start(&login.command);
            numbers.push(is_offered.then_some(self.offers.len()));
            if is_offered {
                let advice = plugin.advisor.to_allow(&Kind::Logins.key(slot), &spelled.to_string_lossy());
                let unpinned = || format!("the login of {user} is not granted, or has changed since. {advice}");
                self.offers.push(Offer { slot: slot.into(), pin: pin.ok_or_else(unpinned), user, login });
            }
        }
        if numbers.iter().all(Option::is_none) {
            return Ok(());
        }
        let own = own_binary("a login")?;
        let words = |number: usize| vec![own.to_string_lossy().into(), logins::ASK.into(), number.to_string()];
        let text = kubeconfig.copy(|login| numbers[login].map(words));
        self.copies.push(Duplicate { original: file.into(), name: format!("kubeconfig-{slot}"), text });
        self.stand_in = Some(own);
        Ok(())
    }

    /// The program that the copies name.
    pub fn stand_in(&self) -> Option<&Path> {
        self.stand_in.as_deref()
    }

    /// Its name in the scratch folder.
    pub fn copy_of(&self, file: &Path) -> Option<&str> {
        self.copies.iter().find(|copy| copy.original == file).map(|copy| copy.name.as_str())
    }

    /// A placeholder's value, or else the way to its copy.
    pub fn redirect(&self, part: Part) -> Vec<Part> {
        match &part {
            Part::Known(path) if let Some(name) = self.copy_of(path.as_ref()) => {
                vec![Part::Scratch, Part::Known(format!("/{name}"))]
            }
            _ => vec![part],
        }
    }

    pub fn files(&self) -> Vec<(String, String)> {
        self.copies.iter().map(|copy| (copy.name.clone(), copy.text.clone())).collect()
    }
}
