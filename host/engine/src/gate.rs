//! Stops a call at a gate until a person has approved it.

use anyhow::Result;
use bulkhead_manifest::Tool;
use bulkhead_policy::text::shortened;
use bulkhead_signing::Digest;
use serde_json::Value;

use crate::approvals::{Approvals, Approvers, Challenge, Verdict};
use crate::audit::Event;
use crate::call::Call;
use crate::refusal::{Code, Refusal};
use crate::wit::ErrorKind;

const MAX_CONSEQUENCE_BYTES: usize = 4096;

/// `declared` is the consequence, if the plugin itself asks for approval there.
pub fn is_closed(call: &Call, gate: &str, declared: Option<&str>) -> bool {
    !call.is_approved && call.plugin.grants.approval.closes(gate, declared)
}

/// The closed gate of a capability. An approval is good for `action` alone.
pub async fn pass_action(call: &mut Call, consequence: Option<&str>, action: &str) -> Result<(), Refusal> {
    pass(call, consequence, Some(action)).await
}

/// The gate of the tool itself. An approval is good for the whole call.
pub async fn pass_call(call: &mut Call, declared: Option<&str>) -> Result<(), Refusal> {
    if is_closed(call, call.tool().map_or("", |tool| &tool.name), declared) {
        pass(call, declared, None).await?;
        call.is_approved = true;
    }
    Ok(())
}

async fn pass(call: &mut Call, consequence: Option<&str>, action: Option<&str>) -> Result<(), Refusal> {
    let plugin = call.granted()?.clone();
    let home = &plugin.advisor.home;
    let Some(tool) = call.subject.tool.map(|index| &plugin.manifest().tools[index]) else {
        return Err(Refusal::new(ErrorKind::Forbidden, "this needs approval, which only a tool's call can get"));
    };
    // The call keeps these sessions, so it uses the credentials that were approved.
    let mut authority = format!("{:?}{:?}", plugin.grants, plugin.limits).into_bytes();
    for slot in plugin.grants.endpoints.bound().keys() {
        authority.extend(call.session(slot).await?.fingerprint.0);
    }
    let decide = || -> Result<_> {
        let approvals = Approvals::lock_within(home, call.budget.remaining())?;
        let authority = Digest::of([approvals.salt()?, authority].concat());
        let challenge = challenge(call, tool, consequence, action, authority)?;
        let has_approvers = !Approvers::new(home).all()?.is_empty();
        Ok((approvals.redeem(&challenge)?, challenge.reference(), has_approvers))
    };
    let (verdict, reference, has_approvers) = decide().map_err(|fault| {
        Refusal::new(Code::PolicyDenied, format!("this call needs approval, and none can be checked: {fault:#}"))
    })?;
    let (code, fault) = match verdict {
        Verdict::Approved { approver } => {
            let mut entry = call.audit_entry(Event::Approval, "redeemed");
            (entry.reference, entry.approver) = (Some(reference), Some(approver));
            call.registry.audit(entry);
            return call.registry.audit_is_ready();
        }
        Verdict::Unsigned => (Code::PolicyDenied, "this call needs a person's approval".into()),
        Verdict::Invalid(fault) => (Code::ApprovalInvalid, format!("this call's approval is not valid: {fault}")),
    };
    let setup = match has_approvers {
        true => String::new(),
        false => format!("There is no approver yet, so the user must first run `{}`. ", home.command("approver init")),
    };
    let command = home.command(&format!("approve {reference}"));
    let message = format!(
        "{fault}. {setup}Ask the user to run `{command}` in their own terminal, then repeat the call unchanged"
    );
    Err(Refusal { reference: Some(reference), ..Refusal::new(code, message) })
}

fn challenge(
    call: &Call,
    tool: &Tool,
    consequence: Option<&str>,
    action: Option<&str>,
    authority: Digest,
) -> Result<Challenge> {
    let (plugin, manifest) = (&call.plugin, call.plugin.manifest());
    let mut arguments: Value = serde_json::from_str(&call.arguments)?;
    arguments.sort_all_objects();
    let covered = manifest.gates().into_iter().filter(|gate| {
        let is_reached = gate.name != tool.name && (gate.tools.is_empty() || gate.tools.contains(&tool.name));
        action.is_none() && is_reached && is_closed(call, &gate.name, gate.consequence)
    });
    Ok(Challenge {
        format: Challenge::FORMAT_VERSION,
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
