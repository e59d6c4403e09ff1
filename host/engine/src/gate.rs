//! Stops a call at a gate until a person has approved it.

mod challenge;
mod discretion;

use anyhow::Result;
use bulkhead_policy::home::Home;

use crate::approvals::{Approvals, ApproverKey, Approvers, Verdict};
use crate::audit::Target;
use crate::call::Call;
use crate::refusal::{Code, Refusal};
use crate::wit::ErrorKind;
pub use discretion::Discretion;

/// One request, or the commands of one run.
pub struct Action<'a> {
    pub targets: Vec<Target>,
    /// As an approver sees it.
    pub describe: &'a (dyn Fn(&Discretion) -> String + Sync),
}

/// `declared` is the consequence, if the plugin itself asks for approval there.
pub fn is_closed(call: &Call, gate: &str, declared: Option<&str>) -> bool {
    !call.is_approved && call.plugin.grants.approval.closes(gate, declared)
}

/// Like [`is_closed`], for a gate that the call has come to. Passing by a waiver is recorded.
pub fn stops_at(call: &Call, gate: &str, declared: Option<&str>) -> bool {
    if is_waived(call, gate, declared) {
        call.witness().waiver(gate);
    }
    is_closed(call, gate, declared)
}

pub fn is_waived(call: &Call, gate: &str, declared: Option<&str>) -> bool {
    !call.is_approved && call.plugin.grants.approval.waives(gate, declared)
}

/// The closed gate of a capability. An approval is good for `action` alone.
pub async fn pass_action(call: &mut Call, consequence: Option<&str>, action: Action<'_>) -> Result<(), Refusal> {
    pass(call, consequence, Some(action)).await
}

/// The gate of the tool itself. An approval is good for the whole call.
pub async fn pass_call(call: &mut Call, declared: Option<&str>) -> Result<(), Refusal> {
    if stops_at(call, call.tool().map_or("", |tool| &tool.name), declared) {
        pass(call, declared, None).await?;
        call.is_approved = true;
    }
    Ok(())
}

async fn pass(call: &mut Call, consequence: Option<&str>, action: Option<Action<'_>>) -> Result<(), Refusal> {
    let plugin = call.granted()?.clone();
    let home = &plugin.advisor.home;
    let Some(tool) = call.subject.tool.map(|index| &plugin.manifest().tools[index]) else {
        return Err(Refusal::new(ErrorKind::Forbidden, "this needs approval, which only a tool's call can get"));
    };
    let credentials = challenge::fixed_credentials(call).await?;
    let decide = || -> Result<_> {
        let approvals = Approvals::lock_within(home, call.budget.remaining())?;
        let challenge = challenge::new(call, tool, consequence, action, &approvals.salt()?, &credentials)?;
        let (reference, approvers) = (challenge.reference(), Vec::from_iter(Approvers::new(home).all()?.into_values()));
        let verdict = (!call.ledger.has_unused_proof(&reference)).then(|| approvals.redeem(&challenge)).transpose()?;
        Ok((verdict, reference, approvers))
    };
    let (verdict, reference, approvers) = decide().map_err(|fault| {
        Refusal::new(Code::PolicyDenied, format!("this call needs approval, and none can be checked: {fault:#}"))
    })?;
    let (code, fault) = match verdict {
        None => return Ok(()),
        Some(Verdict::Approved(taken)) => {
            call.ledger.hold(*taken);
            return call.registry.audit_is_ready();
        }
        Some(Verdict::Unsigned) => (Code::PolicyDenied, "this call needs a person's approval".into()),
        Some(Verdict::Outdated) => (
            Code::PolicyDenied,
            "what this call depends on has changed since it was approved, so it needs a new approval".into(),
        ),
        Some(Verdict::Invalid(fault)) => (Code::ApprovalInvalid, format!("this call's approval is not valid: {fault}")),
    };
    let link = call.request.reviews.as_ref().and_then(|reviews| reviews.link(&reference));
    let message = format!("{fault}. {}", advice(home, &reference, link.as_deref(), &approvers));
    Err(Refusal { reference: Some(reference), link, ..Refusal::new(code, message) })
}

/// The way for which the user has a key comes first.
fn advice(home: &Home, reference: &str, link: Option<&str>, approvers: &[ApproverKey]) -> String {
    const REPEAT: &str = "then repeat the call unchanged";
    let terminal = format!("run `{}` in their own terminal", home.command(&format!("approve {reference}")));
    let has_passkey = approvers.iter().any(|key| key.passkey().is_some());
    let setup = match approvers {
        [] => format!("There is no approver yet, so the user must first run `{}`. ", home.command("approver init")),
        _ => String::new(),
    };
    match (link, has_passkey) {
        (Some(link), true) => format!("Ask the user to open {link} and approve it there, or to {terminal}, {REPEAT}"),
        (None, true) => format!("Ask the user to approve it in `{}`, or to {terminal}, {REPEAT}", home.command("ui")),
        (Some(link), false) => {
            format!("{setup}Ask the user to {terminal}, {REPEAT}. They can also open {link} to review it")
        }
        (None, false) => format!("{setup}Ask the user to {terminal}, {REPEAT}"),
    }
}
