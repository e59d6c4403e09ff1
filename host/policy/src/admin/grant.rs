use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::{Admin, Start, check_names_are_kept, clash_of};
use crate::catalog::Installed;
use crate::ceiling::Ceiling;
use crate::config::{Assignment, Config, Editor};
use crate::grants;
use crate::key::{Key, KeyPath};
use crate::kinds::Form;
use crate::plugin::Plugin;
use crate::text::unknown;

pub struct Granted {
    pub plugin: Plugin,
    pub lifted: Lifted,
    /// Why it is not served beside the other configured plugins.
    pub clash: Option<String>,
    /// Of all the configured plugins.
    pub served_tools: usize,
    /// What the admin should see of the values.
    pub remarks: Vec<String>,
}

/// What is new under each key whose hold has been lifted, wholly or for some of its items.
pub type Lifted = BTreeMap<Key, Vec<String>>;

impl Admin<'_> {
    /// Each assignment is `KEY=VALUE`. Without any, the plugin is served with what its table has.
    pub fn grant(&self, name: &str, assignments: &[String]) -> Result<Granted> {
        let _installs_wait = (!self.catalog.is_built_in(name)).then(|| self.lock_packages()).transpose()?;
        let (installed, granted) = self.edit_from(Start::Afresh, |config, editor| {
            let mut installed = self.catalog.load(name, config)?;
            let package = installed.package.clone();
            editor.add_plugin(name)?;
            if !package.is_built_in {
                editor.set(&["plugins", name, "publisher"], package.verified.publisher().to_string().into())?;
            }
            let (mut revoked, mut lifted) = (config.revoked_keys(name).to_vec(), Lifted::new());
            let mut remarks = Vec::new();
            for assignment in assignments {
                let assignment = Assignment::parse(&package.manifest, assignment)?;
                check_is_declared(&installed, &assignment)?;
                editor.grant(&assignment)?;
                revoked.retain(|key| !key.covers(&assignment.key) && !assignment.key.covers(key));
                lifted.extend(renew(&mut installed, &assignment, editor));
                remarks.extend(assignment.remarks);
            }
            editor.set_revoked_keys(name, &revoked)?;
            let granted = self.check(config, &editor.config()?, &installed, lifted)?;
            Ok((installed, Granted { remarks, ..granted }))
        })?;
        self.write_holds(&installed, &granted)?;
        Ok(granted)
    }

    /// Lifts the holds on `keys`, or on all, and leaves the config as it is.
    pub fn lift(&self, name: &str, keys: &[String]) -> Result<Granted> {
        let _installs_wait = self.lock_packages()?;
        let config = self.catalog.config()?;
        let mut installed = self.catalog.load(name, &config)?;
        let Installed { package, holds } = &mut installed;
        let held = holds.of(&package.manifest);
        let names: Vec<String> = held.iter().map(ToString::to_string).collect();
        for key in keys {
            ensure!(names.contains(key), unknown("hold", key, &names));
        }
        let mut lifted = Lifted::new();
        for key in held.into_iter().filter(|key| keys.is_empty() || keys.contains(&key.to_string())) {
            lifted.insert(key.clone(), holds.what_is_new(&key, &package.manifest));
            holds.lift(&key);
        }
        let granted = self.check(&config, &config, &installed, lifted)?;
        self.write_holds(&installed, &granted)?;
        Ok(granted)
    }

    fn check(&self, before: &Config, after: &Config, installed: &Installed, lifted: Lifted) -> Result<Granted> {
        let plugin = self.bind_within_policy(before, after, installed)?;
        let served = self.served(after, Some(installed))?;
        if !served.failures.is_empty() {
            check_names_are_kept(&self.served(before, None)?, &served)?;
        }
        let tools =
            served.plugins.iter().flat_map(|plugin| plugin.manifest().tools.iter().filter(|tool| plugin.offers(tool)));
        Ok(Granted {
            plugin,
            lifted,
            clash: clash_of(&served, &installed.package),
            served_tools: tools.count(),
            remarks: Vec::new(),
        })
    }

    /// Fails if the machine's policy leaves nothing of something that is new in `after`.
    pub(super) fn bind_within_policy(&self, before: &Config, after: &Config, installed: &Installed) -> Result<Plugin> {
        let Some(ceiling) = Ceiling::of(&self.catalog.home)? else { return self.bind(installed, after) };
        let plugin = self.bind_under(Some(&ceiling), installed, after)?;
        // A command that mends what the policy had stopped is not blamed for the rest of the config.
        let Ok(earlier) = self.bind_under(Some(&ceiling), installed, before) else { return Ok(plugin) };
        let known = earlier.advisor.policy.unwrap_or_default().cuts;
        let mut cuts = plugin.advisor.policy.iter().flat_map(|policy| &policy.cuts);
        match cuts.find(|cut| cut.is_whole && !known.contains(cut)) {
            Some(cut) => bail!("nothing was granted, as {}", ceiling.authority.says(&cut.effect)),
            None => Ok(plugin),
        }
    }

    fn write_holds(&self, Installed { package, holds }: &Installed, granted: &Granted) -> Result<()> {
        let home = &self.catalog.home;
        let still_held = || format!("the grant stays on hold: cannot write to {}", home.packages().display());
        if granted.lifted.is_empty() { Ok(()) } else { holds.write(home, package).with_context(still_held) }
    }
}

/// The config may keep a grant for a slot that an upgrade dropped. A new one would wait, unseen, for it to come back.
fn check_is_declared(Installed { package, holds }: &Installed, assignment: &Assignment) -> Result<()> {
    let declared = grants::keys(&package.manifest);
    match holds.held().into_keys().find(|key| !declared.contains(key) && KeyPath::from(key).covers(&assignment.key)) {
        Some(dropped) => bail!(unknown("key", &dropped.to_string(), declared.iter().map(Key::to_string))),
        None => Ok(()),
    }
}

/// Giving a slot's value again lifts its hold. One item of a list does not bring the others back.
fn renew(installed: &mut Installed, assignment: &Assignment, editor: &Editor) -> Option<(Key, Vec<String>)> {
    let Installed { package, holds } = installed;
    let key = assignment.renews.clone().filter(|key| holds.of(&package.manifest).contains(key))?;
    let new = holds.what_is_new(&key, &package.manifest);
    match assignment.form {
        Form::Item => {
            let (item, all) = editor.identities(assignment);
            holds.renew(&key, item, &all);
        }
        _ => holds.lift(&key),
    }
    Some((key, new))
}
