//! The calls that wait for approval.

use anyhow::Result;
use bulkhead_engine::approvals::{Approvals, Pending, Standing};
use bulkhead_policy::home::Home;
use bulkhead_policy::text::{counted, shortened};
use bulkhead_signing::Digest;
use maud::{Markup, html};
use serde::Deserialize;

use super::text::{ago, text};
use super::{frame, review};

const MAX_TITLE_BYTES: usize = 120;

#[derive(Deserialize)]
pub struct Choice {
    call: Option<String>,
}

/// What a refusal's link opens.
pub fn one(home: &Home, reference: &str) -> Result<Markup> {
    let approvals = Approvals::lock(home)?;
    let pending = (Standing::of(home, reference) != Standing::Gone).then(|| approvals.find(reference)).transpose()?;
    drop(approvals);
    let content = pending.map_or_else(|| Ok(gone()), |pending| review::of(home, &pending))?;
    Ok(frame::page("Review", None, html! { .single { (content) } }))
}

pub fn all(home: &Home, Choice { call }: Choice) -> Result<Markup> {
    let approvals = Approvals::lock(home)?;
    let (mut calls, news) = (approvals.pending()?, news(home));
    drop(approvals);
    calls.retain(|pending| pending.standing != Standing::Declined);
    let chosen = match &call {
        Some(reference) => calls.iter().find(|pending| pending.challenge.reference() == *reference),
        None => calls.iter().min_by_key(|pending| pending.standing != Standing::Waiting),
    };
    let content = html! {
        p #news .notice hidden data-news=(news) data-is-empty[calls.is_empty()] role="status" {
            "The list of calls has changed. " a href="./" { "Show it" }
        }
        @if calls.is_empty() {
            h1 { "Waiting" }
            (frame::empty("No call waits for your approval", html! {
                p {
                    "When your assistant wants to do something that needs your signature, it stops, and the call "
                    "appears here."
                }
                p { "To have a tool stop for you, run:" }
                (frame::command(&home.command("grant PLUGIN approval.require=TOOL")))
                @if !frame::has_passkey(home)? {
                    p { "To sign here, you need a passkey. Make one with:" }
                    (frame::command(&home.command("approver passkey")))
                }
            }))
        } @else {
            .split {
                nav.calls aria-label="Calls" {
                    h2 { (counted(calls.len(), "call")) }
                    @for pending in &calls {
                        (entry(pending, chosen.is_some_and(|chosen| std::ptr::eq(chosen, pending))))
                    }
                }
                div { (chosen.map_or_else(|| Ok(gone()), |pending| review::of(home, pending))?) }
            }
        }
    };
    Ok(frame::page("Waiting", Some("Waiting"), content))
}

/// Differs once the list does.
pub fn news(home: &Home) -> String {
    Digest::of(String::from_iter(Standing::all_waiting(home))).to_string()
}

fn entry(Pending { challenge, requested, standing }: &Pending, is_chosen: bool) -> Markup {
    let title = challenge.preview.as_ref().map(|preview| shortened(&preview.title, MAX_TITLE_BYTES));
    html! {
        a href={ "./?call=" (challenge.reference()) } aria-current=[is_chosen.then_some("true")] {
            strong { (text(&challenge.tool)) }
            @if let Some(title) = title { q { (text(&title)) } }
            small {
                (text(&challenge.plugin)) " · " (ago(*requested))
                @if *standing == Standing::Signed { " · approved" }
            }
        }
    }
}

fn gone() -> Markup {
    frame::empty(
        "This call no longer waits",
        html! {
            p {
                "It was approved and has run, or it is over an hour old. If it is still wanted, ask your assistant to "
                "try again."
            }
        },
    )
}
