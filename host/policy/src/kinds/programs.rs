//! `programs.SLOT`: an executable, and what the admin adds to its confinement.

mod ceiling;
mod commands;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::Result;
use bulkhead_manifest::Manifest;
use bulkhead_sys::kernel::Gap;
use bulkhead_sys::paths::has_folder;
use bulkhead_sys::search::{Search, is_executable};
use serde::{Deserialize, Serialize};
use toml_edit::Value;

use super::{Change, Context, Cutter, Finding, Grant, Reading, Request, Typed, Unfit, common, if_same, meet_entries};
use crate::advisor::Advisor;
use crate::denial::Denial;
use crate::home::Home;
use crate::key::Kind;
use crate::protected::Protected;
use crate::rules::{MainKey, Slots};
use crate::secrets::SecretSource;
use crate::shorthand::{List, Short};
use crate::source::KeyFault;
use ceiling::Ceiling;

/// Once it is bound, its paths are absolute.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Program {
    /// A path, or a name to look for. Without it, nothing is granted.
    pub path: Option<String>,
    search: List<PathBuf>,
    pub helpers: List<String>,
    pub read: List<PathBuf>,
    pub write: List<PathBuf>,
    pub execute: List<PathBuf>,
    pub env: BTreeMap<String, Variable>,
    pub timeout_seconds: Option<NonZeroU32>,
    pub accept: List<Gap>,
    /// A team's policy says where it may lie, so the user's `PATH` does not choose its helpers either.
    #[serde(skip)]
    is_pinned: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected text, or a secret's source such as { file = \"PATH\" }")]
pub enum Variable {
    Text(String),
    Secret(SecretSource),
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Programs {
    granted: BTreeMap<String, Program>,
    /// Each slot's usual command, and how to install it.
    #[serde(skip)]
    declared: BTreeMap<String, (String, Option<String>)>,
}

impl From<String> for Program {
    fn from(path: String) -> Self {
        Self { path: Some(path), ..Self::default() }
    }
}

impl Program {
    /// The program's own folder comes early, as npm, nvm and conda keep the right runtime beside it.
    pub fn search(&self) -> Search {
        let program = self.path.as_ref().and_then(|path| find(&Search::new(self.search.to_vec()), path));
        let beside = program.map(|program| program.with_file_name(""));
        let folders = self.search.iter().cloned().chain(beside).collect();
        if self.is_pinned { Search::of_system(folders) } else { Search::new(folders) }
    }

    fn check(&self, slot: &str) -> Result<(), KeyFault> {
        let mut paths = [&self.search, &self.read, &self.write, &self.execute].into_iter().flat_map(|list| list.iter());
        if self.path.as_deref() == Some("") || paths.any(|path| path.as_os_str().is_empty()) {
            return Err(KeyFault::new(["programs", slot], "a path is empty"));
        }
        match self.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
            Some(name) => Err(KeyFault::new(["programs", slot, "env"], format!("{name:?} is not a variable's name"))),
            None => Ok(()),
        }
    }

    fn located(&self, home: &Home) -> Self {
        let paths = |paths: &[PathBuf]| List(paths.iter().map(|path| home.config_path(path)).collect());
        let named = |name: &String| match has_folder(name) {
            true => home.config_path(name.as_ref()).to_string_lossy().into(),
            false => name.clone(),
        };
        let variable = |variable: &Variable| match variable {
            Variable::Secret(source) => Variable::Secret(source.located(home)),
            text => text.clone(),
        };
        Self {
            path: self.path.as_ref().map(named),
            search: paths(&self.search),
            helpers: List(self.helpers.iter().map(named).collect()),
            read: paths(&self.read),
            write: paths(&self.write),
            execute: paths(&self.execute),
            env: self.env.iter().map(|(name, value)| (name.clone(), variable(value))).collect(),
            ..self.clone()
        }
    }

    /// Whether it gives all that `other` does. A timeout binds only the runs that start under it.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        other.meet(self).is_some_and(|both| {
            Self { timeout_seconds: other.timeout_seconds, is_pinned: other.is_pinned, ..both } == *other
        })
    }

    fn meet(&self, other: &Self) -> Option<Self> {
        Some(Self {
            path: if_same(&self.path, &other.path)?,
            search: List(common(&self.search, &other.search)),
            helpers: List(common(&self.helpers, &other.helpers)),
            read: List(common(&self.read, &other.read)),
            write: List(common(&self.write, &other.write)),
            execute: List(common(&self.execute, &other.execute)),
            env: meet_entries(&self.env, &other.env, if_same),
            timeout_seconds: self.timeout_seconds.into_iter().chain(other.timeout_seconds).min(),
            accept: List(common(&self.accept, &other.accept)),
            is_pinned: self.is_pinned || other.is_pinned,
        })
    }
}

/// A program as a grant names it: by a path, or by a name alone.
pub fn find(search: &Search, named: &str) -> Option<PathBuf> {
    match has_folder(named) {
        true => Some(PathBuf::from(named)).filter(|path| is_executable(path)),
        false => search.find(named),
    }
}

impl Programs {
    pub fn all(&self) -> &BTreeMap<String, Program> {
        &self.granted
    }

    pub fn of(&self, slot: &str, advisor: &Advisor) -> Result<&Program, Denial> {
        let (command, _) = self.declared.get(slot).ok_or_else(|| Denial::undeclared("programs", slot))?;
        let fault = || format!("{} may not run {command}", advisor.plugin);
        self.granted.get(slot).ok_or_else(|| advisor.not_granted(fault(), &Self::KIND.key(slot), command))
    }

    /// The executable that is bound to a slot. It is looked up on each use, as it can be installed
    /// or upgraded while the server runs.
    pub fn locate(&self, slot: &str, advisor: &Advisor) -> Result<PathBuf, Denial> {
        let program = self.of(slot, advisor)?;
        let named = program.path.as_deref().unwrap_or_default();
        find(&program.search(), named).ok_or_else(|| {
            let install = self.declared[slot].1.as_deref().unwrap_or("Install it.");
            let command = advisor.grant_command(Self::KIND.key(slot), "PATH");
            Denial::NotFound(format!("the program {named} was not found. {install} If it is installed, run: {command}"))
        })
    }
}

impl Grant for Programs {
    const KIND: Kind = Kind::Programs;
    type Config = BTreeMap<String, Short<Program>>;
    type Ceiling = Slots<MainKey<Ceiling>>;

    fn bind(config: &Self::Config, context: &Context) -> Result<Self, KeyFault> {
        let slots = &context.manifest.programs;
        context.check_slots(Self::KIND, config, slots)?;
        config.iter().try_for_each(|(slot, program)| program.check(slot))?;
        let granted =
            config.iter().filter(|(slot, program)| program.path.is_some() && !context.is_held(Self::KIND, slot));
        Ok(Self {
            granted: granted.map(|(slot, program)| (slot.clone(), program.located(context.home))).collect(),
            declared: slots
                .iter()
                .map(|(name, slot)| (name.clone(), (slot.command.clone(), slot.install.clone())))
                .collect(),
        })
    }

    fn cut(&mut self, ceiling: &Self::Ceiling, context: &Context, cutter: &mut Cutter) -> Result<(), Unfit> {
        cutter.check_names(Self::KIND, ceiling.keys(), context.manifest.programs.keys())?;
        for slot in context.manifest.programs.keys() {
            let (key, MainKey(rule)) = (Self::KIND.key(slot), Cutter::rule(ceiling, slot));
            cutter.describe(&key, &rule.path);
            let kept = self.granted.remove(slot).and_then(|program| rule.cut(program, &key, cutter));
            self.granted.extend(kept.map(|program| (slot.clone(), program)));
        }
        Ok(())
    }

    fn meet(&self, other: &Self) -> Self {
        Self { granted: meet_entries(&self.granted, &other.granted, Program::meet), declared: self.declared.clone() }
    }

    fn requests(manifest: &Manifest) -> Vec<Request> {
        let requests = manifest.programs.iter().map(|(name, slot)| {
            let summary = format!("run a program: {}", slot.description);
            Request::new(Self::KIND.key(name), summary, &slot.command, commands::of(slot))
        });
        requests.collect()
    }

    fn compare(slot: &str, old: &Manifest, new: &Manifest) -> Change {
        let [old, new] = [old, new].map(|manifest| commands::of(&manifest.programs[slot]));
        Change::between(&old, &new, commands::Command::covers)
    }

    fn read(_: &Manifest, key: &[&str], typed: &Typed) -> Result<Reading> {
        let compound_or_text = || typed.compound().unwrap_or_else(|| typed.text());
        Ok(match key {
            [slot] | [slot, "path"] => Reading::whole(compound_or_program(typed)?).renewing(slot),
            [_, "helpers"] => Reading::item(compound_or_program(typed)?),
            [_, "search" | "read" | "write" | "execute"] => Reading::item(typed.compound_or_path()?),
            [_, "accept"] => Reading::item(typed.literal()),
            [_, "env", _, "file"] => Reading::source(typed.compound_or_path()?),
            [_, "env", _, _] => Reading::source(compound_or_text()),
            [_, "env", ..] => Reading::whole(compound_or_text()),
            _ => Reading::whole(typed.literal()),
        })
    }

    fn main_key() -> Option<&'static str> {
        Some("path")
    }

    fn stays_revoked(key: &[&str]) -> bool {
        !matches!(key, [_, "timeout_seconds"])
    }

    fn relies_on(config: &Self::Config, home: &Home) -> Protected {
        let variables = config.values().flat_map(|program| program.env.values());
        let secrets = variables.filter_map(|variable| match variable {
            Variable::Secret(source) => Some(source.located(home)),
            Variable::Text(_) => None,
        });
        Protected::for_secrets(&Vec::from_iter(secrets))
    }

    fn granted(&self, slot: &str, advisor: &Advisor) -> Vec<String> {
        let Some(program) = self.granted.get(slot) else { return Vec::new() };
        let executable = match self.locate(slot, advisor) {
            Ok(path) => path.display().to_string(),
            Err(_) => format!("{} (not found)", program.path.as_deref().unwrap_or_default()),
        };
        let paths = [("read", &program.read), ("write", &program.write), ("execute", &program.execute)];
        let paths = paths
            .into_iter()
            .flat_map(|(verb, paths)| paths.iter().map(move |path| format!("{verb} {}", path.display())));
        let helpers = program.helpers.iter().map(|helper| format!("start {helper}"));
        let variables = program.env.keys().map(|name| format!("set {name}"));
        let gaps = program.accept.iter().map(|gap| format!("{} may go unenforced", gap.name()));
        [executable].into_iter().chain(paths).chain(helpers).chain(variables).chain(gaps).collect()
    }

    fn diagnose(&self, slot: &str, advisor: &Advisor) -> Vec<Finding> {
        Vec::from_iter(
            self.locate(slot, advisor).err().filter(|_| self.granted.contains_key(slot)).map(Finding::failed),
        )
    }
}

/// A name is looked up now, as the server will not have this shell's `PATH`.
fn compound_or_program(typed: &Typed) -> Result<Value> {
    if typed.compound().is_some() || has_folder(typed.0) {
        return typed.compound_or_path();
    }
    Ok(Search::new(Vec::new()).find(typed.0).map_or(typed.text(), |path| path.to_string_lossy().as_ref().into()))
}
