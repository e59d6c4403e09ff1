//! `logins.SLOT`: the login programs of a kubeconfig that may run outside the confinement.
//!
//! The config holds a digest of each command line and its variables, as those may hold a secret.

pub mod kubeconfig;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use bulkhead_manifest::Manifest;
use bulkhead_sys::paths::absolute;
use bulkhead_sys::search::{Search, is_executable};
use serde::{Deserialize, Serialize};
use toml_edit::{Array, InlineTable};

use super::{Change, Context, Cutter, Finding, Grant, Reading, Request, Typed, Unfit, common, meet_entries, programs};
use crate::advisor::Advisor;
use crate::home::Home;
use crate::key::Kind;
use crate::protected::Protected;
use crate::rules::{Allowed, Place, Slots};
use crate::secrets::SecretSource;
use crate::shorthand::List;
use crate::source::KeyFault;
use kubeconfig::Kubeconfig;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a pinned login, as `bulkhead grant PLUGIN logins.SLOT=KUBECONFIG` writes it")]
pub struct Pin {
    /// Of the kubeconfig, for the admin to know it by.
    pub user: String,
    pub program: PathBuf,
    pub digest: String,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Logins(BTreeMap<String, Vec<Pin>>);

impl Logins {
    pub fn of(&self, slot: &str) -> &[Pin] {
        self.0.get(slot).map_or(&[], Vec::as_slice)
    }
}

impl Grant for Logins {
    const KIND: Kind = Kind::Logins;
    type Config = BTreeMap<String, List<Pin>>;
    type Ceiling = Slots<Allowed<Place>>;

    fn bind(config: &Self::Config, context: &Context) -> Result<Self, KeyFault> {
        context.check_slots(Self::KIND, config, &context.manifest.logins)?;
        let located = |pin: &Pin| Pin { program: context.home.config_path(&pin.program), ..pin.clone() };
        let in_force = config.iter().filter(|(slot, _)| !context.is_held(Self::KIND, slot));
        Ok(Self(in_force.map(|(slot, pins)| (slot.clone(), pins.iter().map(located).collect())).collect()))
    }

    fn cut(&mut self, ceiling: &Self::Ceiling, context: &Context, cutter: &mut Cutter) -> Result<(), Unfit> {
        cutter.check_names(Self::KIND, ceiling.keys(), context.manifest.logins.keys())?;
        for (slot, pins) in &mut self.0 {
            let (key, allowed) = (Self::KIND.key(slot), Cutter::rule(ceiling, slot));
            let keep = |pin: Pin| {
                Some(Pin {
                    program: cutter.program(&key, &pin.program.to_string_lossy(), None, &allowed)?.into(),
                    ..pin
                })
            };
            *pins = std::mem::take(pins).into_iter().filter_map(keep).collect();
        }
        Ok(())
    }

    fn meet(&self, other: &Self) -> Self {
        Self(meet_entries(&self.0, &other.0, |own, other| Some(common(own, other))))
    }

    fn requests(manifest: &Manifest) -> Vec<Request> {
        let requests = manifest.logins.iter().map(|(name, slot)| {
            let summary =
                format!("run a kubeconfig's login programs unconfined, for their tokens: {}", slot.description);
            Request::new(Self::KIND.key(name), summary, "KUBECONFIG", None::<String>)
        });
        requests.collect()
    }

    fn compare(slot: &str, old: &Manifest, new: &Manifest) -> Change {
        let [old, new] = [old, new].map(|manifest| [format!("those of paths.{}", manifest.logins[slot].kubeconfig)]);
        Change::between(&old, &new, PartialEq::eq)
    }

    fn read(_: &Manifest, key: &[&str], typed: &Typed) -> Result<Reading> {
        Ok(match (key, typed.compound()) {
            ([slot], None) => pinned(&absolute(typed.0.as_ref())?)?.renewing(slot),
            _ => Reading::whole(typed.literal()),
        })
    }

    fn relies_on(config: &Self::Config, home: &Home) -> Protected {
        Protected::default()
            .with_fixed(config.values().flat_map(|pins| pins.iter()).map(|pin| home.config_path(&pin.program)))
    }

    fn granted(&self, slot: &str, _: &Advisor) -> Vec<String> {
        self.of(slot).iter().map(|pin| format!("{} for {}", pin.program.display(), pin.user)).collect()
    }

    fn diagnose(&self, slot: &str, advisor: &Advisor) -> Vec<Finding> {
        let regrant = advisor.grant_command(Self::KIND.key(slot), "KUBECONFIG");
        let gone = self.of(slot).iter().filter(|pin| !is_executable(&pin.program));
        gone.map(|pin| Finding::failed(format!("{} is gone. Install it, and run: {regrant}", pin.program.display())))
            .collect()
    }
}

/// Each program is looked up now, as the server will not have this shell's `PATH`.
fn pinned(file: &Path) -> Result<Reading> {
    let kubeconfig =
        Kubeconfig::read(file).with_context(|| format!("cannot read the kubeconfig {}", file.display()))?;
    let (search, mut pins, mut remarks) = (Search::new(Vec::new()), Array::new(), Vec::new());
    for (user, login) in kubeconfig.logins()? {
        // Unconfined, a version manager's shim works too.
        let on_path =
            SecretSource::Command(vec![login.command.clone()]).programs().into_iter().find(|path| is_executable(path));
        let Some(program) = on_path.or_else(|| programs::find(&search, &login.command)) else {
            remarks
                .push(format!("The login of {user} is left out, as its program {} is not installed.", login.command));
            continue;
        };
        remarks.push(format!("The login of {user} may now run, unconfined and just so:"));
        remarks.push(format!("  {}", login.command_line(&program)));
        let fields = [("user", user), ("program", program.to_string_lossy().into()), ("digest", login.digest())];
        pins.push(InlineTable::from_iter(fields));
    }
    ensure!(!remarks.is_empty(), "{} names no login program, so it needs no such grant", file.display());
    ensure!(!pins.is_empty(), "nothing was granted. {}", remarks.join(" "));
    Ok(Reading { remarks, ..Reading::whole(pins.into()) })
}
