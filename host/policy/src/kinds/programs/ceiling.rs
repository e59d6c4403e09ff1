//! What a team's policy allows a program.

use std::num::NonZeroU32;
use std::path::PathBuf;

use bulkhead_sys::kernel::Gap;
use serde::Deserialize;

use super::{Program, Variable, find};
use crate::key::Key;
use crate::kinds::Cutter;
use crate::rules::{Allowed, HasMainKey, Pattern, Place};
use crate::shorthand::List;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ceiling {
    pub path: Allowed<Place>,
    search: Allowed<Place>,
    helpers: Allowed<Place>,
    read: Allowed<Place>,
    write: Allowed<Place>,
    execute: Allowed<Place>,
    env: Allowed<Pattern>,
    timeout_seconds: Option<NonZeroU32>,
    accept: Allowed<Gap>,
}

impl HasMainKey for Ceiling {
    const MAIN_KEY: &str = "path";
}

impl Ceiling {
    /// Without one of its variables a program might aim elsewhere, so then nothing is left of it.
    pub fn cut(&self, mut program: Program, key: &Key, cutter: &mut Cutter) -> Option<Program> {
        let mut keep = |verb, paths: &mut List<PathBuf>, allowed| {
            paths.0 =
                std::mem::take(paths).0.into_iter().filter_map(|path| cutter.place(key, verb, path, allowed)).collect();
        };
        keep("searching", &mut program.search, &self.search);
        keep("reading", &mut program.read, &self.read);
        keep("writing", &mut program.write, &self.write);
        keep("running what is in", &mut program.execute, &self.execute);

        let (search, named) = (program.search(), program.path.take()?);
        program.path = Some(cutter.program(key, &named, find(&search, &named), &self.path)?);
        let helpers =
            program.helpers.iter().filter_map(|named| cutter.program(key, named, find(&search, named), &self.helpers));
        program.helpers = List(helpers.collect());
        program.is_pinned = self.path.list(cutter.allows_unlisted).is_some();
        program
            .accept
            .0
            .retain(|gap| cutter.admits(key, format!("accepting {gap}"), &self.accept, |allowed| allowed == gap));
        if let Some(longest) = self.timeout_seconds.filter(|longest| program.timeout_seconds > Some(*longest)) {
            cutter.note(key, format!("allows a timeout of at most {longest} seconds for `{key}`"), true);
            program.timeout_seconds = Some(longest);
        }
        let is_allowed = |(name, value): (&String, &Variable)| {
            cutter.admits(key, format!("setting {name}"), &self.env, |pattern| pattern.fits(name))
                && !matches!(value, Variable::Secret(source) if !cutter.admits_secret(key, source))
        };
        program.env.iter().all(is_allowed).then_some(program)
    }
}
