//! All that the page can change. Each needs a passkey's signature over that very deed.

use anyhow::{Context, Result, anyhow, ensure};
use bulkhead_engine::approvals::{Approvals, Approvers, Challenge};
use bulkhead_signing::Digest;
use bulkhead_signing::approval::MAX_LIFETIME_SECONDS;
use bulkhead_signing::passkey::{Assertion, Bytes};
use bulkhead_signing::passkey_proof::{self, Draft};
use jiff::Timestamp;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::site::{Access, Site};
use super::undo::Restoration;
use crate::recorder::Recorder;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Deed {
    /// By the reference.
    Approve(String),
    Decline(String),
    Undo(Restoration),
}

#[derive(Serialize)]
pub struct Request {
    #[serde(flatten)]
    draft: Draft,
    /// The ids of those that may sign.
    passkeys: Vec<Bytes>,
}

#[derive(Deserialize)]
pub struct Signed {
    deed: Deed,
    claims: Bytes,
    assertion: Assertion,
}

impl Deed {
    pub fn button(&self, class: &str, label: &str) -> Markup {
        let deed = serde_json::to_string(self).expect("a deed is plain data");
        html! { button type="button" class=(class) data-deed=(deed) { (label) } }
    }

    /// An approval is over the challenge itself, as at the terminal.
    fn digest(&self, site: &Site, access: &Access) -> Result<Digest> {
        let is_open = match (self, access) {
            (Self::Approve(own) | Self::Decline(own), Access::Review(reference)) => own == reference,
            _ => *access == Access::Owner,
        };
        ensure!(is_open, "this link opens one review, and nothing else");
        match self {
            Self::Approve(reference) => Ok(challenge(site, reference)?.digest()),
            _ => Ok(Digest::of(serde_json::to_vec(self)?)),
        }
    }
}

pub fn draft(site: &Site, access: &Access, deed: Deed) -> Result<Request> {
    let draft = Draft::new(deed.digest(site, access)?, &site.origin, Timestamp::now().as_second());
    let passkeys = Approvers::new(&site.home).passkey_ids()?;
    ensure!(
        !passkeys.is_empty(),
        "you have no passkey yet. In a terminal, run: {}",
        site.home.command("approver passkey")
    );
    Ok(Request { draft, passkeys })
}

/// Says what has been done.
pub fn carry_out(site: &Site, access: &Access, Signed { deed, claims, assertion }: Signed) -> Result<String> {
    let (home, proof) = (&site.home, passkey_proof::assemble(claims, &assertion));
    let signature = Approvers::new(home).verify(proof.as_bytes(), deed.digest(site, access)?)?;
    let signature = signature.map_err(|fault| anyhow!("nothing was done, as the signature is not valid: {fault}"))?;
    ensure!(signature.origin.as_ref() == Some(&site.origin), "nothing was done, as that was signed on another page");
    ensure!(site.nonces.lock().unwrap().insert(signature.nonce), "nothing was done, as that signature has been used");
    match deed {
        Deed::Approve(reference) => {
            let challenge = challenge(site, &reference)?;
            Recorder::require(home)?.record_approval(&challenge, "signed", Some(signature.approver))?;
            Approvals::lock(home)?.store(&challenge, &proof)?;
            Ok(format!(
                "Approved. This call can run once, within {} minutes. If your assistant does not go on by itself, tell \
                 it to try again.",
                MAX_LIFETIME_SECONDS / 60
            ))
        }
        Deed::Decline(reference) => {
            let challenge = challenge(site, &reference)?;
            Approvals::lock(home)?.decline(&challenge)?;
            let recorded = Recorder::open(home).record_approval(&challenge, "declined", Some(signature.approver));
            recorded.context("the call is declined, and that is not recorded")?;
            Ok("Declined. This call will not run.".into())
        }
        Deed::Undo(restoration) => restoration.carry_out(home, signature.approver),
    }
}

fn challenge(site: &Site, reference: &str) -> Result<Challenge> {
    Ok(Approvals::lock(&site.home)?.find(reference)?.challenge)
}
