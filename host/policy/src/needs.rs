//! What a run depends on. It outlasts the decision to start it, so each of these is checked again while it goes on.

use std::path::PathBuf;

use bulkhead_manifest::{Access, JsonObject};
use bulkhead_sys::destination::Destination;
use serde::{Deserialize, Serialize};

use crate::key::{Key, Kind};
use crate::kinds::endpoints::Binding;
use crate::kinds::logins::Pin;
use crate::kinds::programs::Program;
use crate::plugin::Plugin;
use crate::served::Served;

/// Most start with a slot.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Need {
    Program(String, Box<Program>),
    Folder(String, PathBuf, Access),
    Path(String, PathBuf),
    Port(String, Destination),
    Endpoint(String, Box<Binding>),
    Login(String, Pin),
    Variable(String),
    /// Those of a shape's `when`.
    Settings(JsonObject),
    Tool(String),
}

/// Why a run of `plugin` that has these needs may not go on, if it may not.
pub fn unmet<'a>(needs: impl IntoIterator<Item = &'a Need>, plugin: &str, served: &Served) -> Option<String> {
    let Some(plugin) = served.plugin(plugin) else {
        let failure = served.failures.iter().find(|failure| failure.plugin == plugin).map(|failure| &failure.reason);
        let reason = served.fault.as_ref().or(failure).map(|reason| format!(": {reason}")).unwrap_or_default();
        return Some(format!("{plugin} is no longer served{reason}"));
    };
    let key = needs.into_iter().find_map(|need| need.lacking_in(plugin))?;
    Some(format!("{} no longer has what `{key}` gave it", plugin.name()))
}

impl Need {
    fn lacking_in(&self, plugin: &Plugin) -> Option<Key> {
        let grants = &plugin.grants;
        let (is_met, kind, slot) = match self {
            Self::Program(slot, then) => {
                (grants.programs.all().get(slot).is_some_and(|now| now.covers(then)), Kind::Programs, slot.as_str())
            }
            Self::Folder(slot, path, access) => (grants.dirs.access(slot, path) >= Some(*access), Kind::Dirs, &**slot),
            Self::Path(slot, path) => (grants.paths.of(slot) == Some(path), Kind::Paths, &**slot),
            Self::Port(slot, destination) => (grants.ports.all_of(slot).contains(destination), Kind::Ports, &**slot),
            Self::Endpoint(slot, then) => {
                let both = grants.endpoints.bound().get(slot).and_then(|now| then.meet(now));
                (both.as_ref() == Some(then), Kind::Endpoints, &**slot)
            }
            Self::Login(slot, pin) => (grants.logins.of(slot).contains(pin), Kind::Logins, &**slot),
            Self::Variable(name) => (grants.env.allowed().contains(name), Kind::Env, ""),
            Self::Settings(when) => return grants.settings.unmet(when).map(|(name, _)| Kind::Settings.key(name)),
            Self::Tool(name) => {
                // An upgrade that drops a tool takes nothing away from a job.
                let mut declared = plugin.manifest().tools.iter().filter(|tool| tool.name == *name);
                (declared.all(|tool| plugin.offers(tool)), Kind::Tools, &**name)
            }
        };
        (!is_met).then(|| kind.key(slot))
    }
}
