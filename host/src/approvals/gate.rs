//! Stops a call at a gate until a person has approved it.

use anyhow::Result;
use bulkhead_manifest::{Manifest, Tool};
use bulkhead_signing::Digest;
use serde::Deserialize;
use serde_json::Value;

use super::challenge::{self, Challenge};
use super::{Approvals, Approvers, Verdict};
use crate::audit::Event;
use crate::capabilities::ErrorKind;
use crate::config::{KeyFault, List};
use crate::refusal::{Code, Refusal};
use crate::runtime::Call;
use crate::text::{shortened, unknown};

const MAX_CONSEQUENCE_BYTES: usize = 4096;

/// The config's `approval`. Each item names a gate, or several with a final `*`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApprovalRules {
    require: List<String>,
    waive: List<String>,
}

impl ApprovalRules {
    pub fn check(&self, manifest: &Manifest) -> Result<(), KeyFault> {
        for (key, patterns) in [("require", &self.require), ("waive", &self.waive)] {
            for pattern in patterns.iter() {
                let gates = manifest.gates();
                if !gates.iter().any(|gate| matches(pattern, &gate.name)) {
                    let fault = unknown("tool, route or shape", pattern, gates.iter().map(|gate| &gate.name));
                    return Err(KeyFault::new(["approval", key], fault));
                }
            }
        }
        Ok(())
    }

    pub fn require_unless_waived(&mut self, gate: &str) {
        if self.closes(gate, Some("")) {
            self.require.0.push(gate.into());
        }
    }

    /// `declared` is the consequence, if the plugin itself asks for approval there. `require` wins over `waive`.
    pub fn closes(&self, gate: &str, declared: Option<&str>) -> bool {
        let names = |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, gate));
        names(&self.require) || (declared.is_some() && !names(&self.waive))
    }
}

fn matches(pattern: &str, gate: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == gate, |prefix| gate.starts_with(prefix))
}

impl Call {
    pub fn needs_approval(&self, gate: &str, declared: Option<&str>) -> bool {
        !self.is_approved && self.plugin.config.approval.closes(gate, declared)
    }

    /// The gate of a capability. An approval is good for `action` alone.
    pub fn require_approval(&mut self, gate: &str, declared: Option<&str>, action: &str) -> Result<(), Refusal> {
        match self.needs_approval(gate, declared) {
            true => self.pass(declared, Some(action)),
            false => Ok(()),
        }
    }

    /// The gate of the tool itself. An approval is good for the whole call.
    pub fn require_approval_of_call(&mut self, declared: Option<&str>) -> Result<(), Refusal> {
        if self.needs_approval(self.tool().map_or("", |tool| &tool.name), declared) {
            self.pass(declared, None)?;
            self.is_approved = true;
        }
        Ok(())
    }

    fn pass(&mut self, consequence: Option<&str>, action: Option<&str>) -> Result<(), Refusal> {
        let plugin = self.granted()?.clone();
        let Some(tool) = self.tool_index().map(|index| &plugin.package.manifest.tools[index]) else {
            return Err(Refusal::new(ErrorKind::Forbidden, "this needs approval, which only a tool's call can get"));
        };
        // The call keeps these sessions, so it uses the credentials that were approved.
        let mut authority = format!("{:?}{:?}", plugin.config, plugin.settings).into_bytes();
        for (slot, _) in plugin.endpoints.bound() {
            authority.extend(self.session(slot)?.fingerprint.0);
        }
        let decide = || -> Result<_> {
            let approvals = Approvals::lock(&plugin.home)?;
            let authority = Digest::of([approvals.salt()?, authority].concat());
            let challenge = self.challenge(tool, consequence, action, authority)?;
            let has_approvers = !Approvers::new(&plugin.home).all()?.is_empty();
            Ok((approvals.redeem(&challenge)?, challenge.reference(), has_approvers))
        };
        let (verdict, reference, has_approvers) = decide().map_err(|fault| {
            Refusal::new(Code::PolicyDenied, format!("this call needs approval, and none can be checked: {fault:#}"))
        })?;
        let (code, fault) = match verdict {
            Verdict::Approved { approver } => {
                let mut entry = self.audit_entry(Event::Approval, "redeemed");
                (entry.reference, entry.approver) = (Some(reference), Some(approver));
                self.audit(entry);
                return self.audit_is_ready();
            }
            Verdict::Unsigned => (Code::PolicyDenied, "this call needs a person's approval".into()),
            Verdict::Invalid(fault) => (Code::ApprovalInvalid, format!("this call's approval is not valid: {fault}")),
        };
        let setup = match has_approvers {
            true => String::new(),
            false => format!(
                "There is no approver yet, so the user must first run `{}`. ",
                plugin.home.command("approver init")
            ),
        };
        let command = plugin.home.command(&format!("approve {reference}"));
        let message = format!(
            "{fault}. {setup}Ask the user to run `{command}` in their own terminal, then repeat the call unchanged"
        );
        Err(Refusal { reference: Some(reference), ..Refusal::new(code, message) })
    }

    fn challenge(
        &self,
        tool: &Tool,
        consequence: Option<&str>,
        action: Option<&str>,
        authority: Digest,
    ) -> Result<Challenge> {
        let (plugin, manifest) = (&self.plugin, &self.plugin.package.manifest);
        let mut arguments: Value = serde_json::from_str(&self.arguments)?;
        arguments.sort_all_objects();
        let covered = manifest.gates().into_iter().filter(|gate| {
            let is_reached = gate.name != tool.name && (gate.tools.is_empty() || gate.tools.contains(&tool.name));
            action.is_none() && is_reached && self.needs_approval(&gate.name, gate.consequence)
        });
        Ok(Challenge {
            format: challenge::FORMAT_VERSION,
            plugin: manifest.name.clone(),
            version: manifest.version.clone(),
            package: plugin.package.verified.digest().to_string(),
            tool: plugin.public_name(&tool.name),
            consequence: shortened(consequence.unwrap_or(&tool.description), MAX_CONSEQUENCE_BYTES),
            targets: plugin.targets(),
            arguments,
            action: action.map(Into::into),
            covers: covered
                .map(|gate| format!("{}: {}", gate.name, gate.consequence.unwrap_or("closed by the admin")))
                .collect(),
            authority: authority.to_string(),
        })
    }
}
