//! `approval.require` and `approval.waive`: the gates at which a call needs a person's approval.

use std::collections::BTreeSet;

use anyhow::Result;
use bulkhead_manifest::Manifest;
use serde::{Deserialize, Serialize};

use super::tools::{self, Tools};
use super::{Change, Context, Cutter, Grant, Reading, Typed, Unfit};
use crate::key::Kind;
use crate::rules::{Allowed, Pattern};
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

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ceiling {
    require: List<String>,
    /// Those that a user may waive.
    waive: Allowed<Pattern>,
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

    /// Closes the gates that a team's policy names.
    pub(crate) fn require(&mut self, ceiling: &Ceiling, context: &Context, cutter: &mut Cutter) {
        let gates = context.manifest.gates().into_iter();
        for gate in gates.filter(|gate| ceiling.require.iter().any(|pattern| fits(pattern, &gate.name))) {
            if !self.closes(&gate.name, gate.consequence) {
                let effect = format!("requires approval for {}", gate.name);
                cutter.note(Self::KIND.key(&gate.name), effect, self.waived.contains(&gate.name));
            }
            self.required.insert(gate.name);
        }
    }
}

impl Grant for Approval {
    const KIND: Kind = Kind::Approval;
    const IS_CAPABILITY: bool = false;
    type Config = Rules;
    type Ceiling = Ceiling;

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

    fn cut(&mut self, ceiling: &Ceiling, context: &Context, cutter: &mut Cutter) -> Result<(), Unfit> {
        let gates = context.manifest.gates();
        cutter.check_names(Self::KIND, ceiling.require.iter(), gates.iter().map(|gate| &gate.name))?;
        for gate in &gates {
            let (name, is_held) = (&gate.name, context.is_held(Self::KIND, &gate.name));
            let is_opened = self.waived.contains(name) && (gate.consequence.is_some() || is_held);
            if is_opened && !cutter.admits(&Self::KIND.key("waive"), name, &ceiling.waive, |pattern| pattern.fits(name))
            {
                self.waived.remove(name);
                self.required.extend(is_held.then(|| name.clone()));
            }
        }
        self.require(ceiling, context, cutter);
        Ok(())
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
