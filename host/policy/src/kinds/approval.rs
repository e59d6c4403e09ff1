//! `approval.require` and `approval.waive`: the gates at which a call needs a person's approval.

use std::collections::BTreeSet;

use anyhow::Result;
use bulkhead_manifest::Manifest;
use serde::{Deserialize, Serialize};

use super::tools::{self, Tools};
use super::{Change, Context, Grant, Reading, Typed};
use crate::key::Kind;
use crate::shorthand::List;
use crate::source::KeyFault;
use crate::text::{check_patterns, fits};

/// Each item names a gate, or several with `*`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    require: List<String>,
    waive: List<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Approval {
    required: BTreeSet<String>,
    waived: BTreeSet<String>,
}

impl Approval {
    /// `declared` is the consequence, if the plugin itself asks for approval there.
    pub fn closes(&self, gate: &str, declared: Option<&str>) -> bool {
        self.required.contains(gate) || (declared.is_some() && !self.waived.contains(gate))
    }

    /// Whether the gate is open only because the admin has opened it.
    pub fn waives(&self, gate: &str, declared: Option<&str>) -> bool {
        declared.is_some() && !self.closes(gate, declared)
    }
}

impl Grant for Approval {
    const KIND: Kind = Kind::Approval;
    const IS_CAPABILITY: bool = false;
    type Config = Rules;

    /// `require` wins over `waive`. A tool that has stopped asking for approval needs one while that is on hold.
    fn bind(rules: &Rules, context: &Context) -> Result<Self, KeyFault> {
        let gates: Vec<String> = context.manifest.gates().into_iter().map(|gate| gate.name).collect();
        let named = |key: &str, patterns: &[String]| {
            check_patterns("tool, route or shape", patterns, &gates)
                .map_err(|fault| KeyFault::new(["approval", key], fault))?;
            let named = gates.iter().filter(|gate| patterns.iter().any(|pattern| fits(pattern, gate)));
            Ok(named.cloned().collect::<BTreeSet<_>>())
        };
        let (mut required, waived) = (named("require", &rules.require)?, named("waive", &rules.waive)?);
        required.extend(gates.into_iter().filter(|gate| context.is_held(Self::KIND, gate) && !waived.contains(gate)));
        Ok(Self { required, waived })
    }

    fn meet(&self, other: &Self) -> Self {
        Self { required: &self.required | &other.required, waived: &self.waived & &other.waived }
    }

    fn slots(manifest: &Manifest) -> Vec<String> {
        Tools::slots(manifest)
    }

    fn compare(tool: &str, old: &Manifest, new: &Manifest) -> Change {
        let is_ungated = tools::named(old, tool).approval.is_some() && tools::named(new, tool).approval.is_none();
        Change::more(is_ungated.then(|| format!("the tool {tool} no longer asks for approval")))
    }

    fn read(manifest: &Manifest, key: &[&str], typed: &Typed) -> Result<Reading> {
        Tools::read(manifest, key, typed)
    }

    fn stays_revoked(key: &[&str]) -> bool {
        key == ["waive"]
    }
}
