//! Gets one replaced file back.

use anyhow::{Context, Result, ensure};
use bulkhead_engine::undo::{self, Change, Choice, Outcome, Restorer};
use bulkhead_policy::home::Home;
use bulkhead_signing::Digest;
use bulkhead_sys::files::Stamp;
use bulkhead_sys::paths;
use indicatif::HumanBytes;
use jiff::Timestamp;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::deed::Deed;
use super::frame;
use super::text::{local, place, text};
use crate::recorder::Recorder;

const MOMENT: &str = "%-d %B %Y at %H:%M:%S";

#[derive(Deserialize)]
pub struct Wanted {
    id: String,
}

#[derive(Serialize, Deserialize)]
pub struct Restoration {
    id: String,
    /// Stands for the file as it was when the person looked.
    replaces: String,
}

impl Restoration {
    pub fn carry_out(self, home: &Home, approver: String) -> Result<String> {
        let copy = copy(home, &self.id)?;
        let witness = Recorder::require(home)?.witness_undo("bulkhead ui", &copy.plugin, &self.id, Some(approver));
        ensure!(
            present_state(&copy)? == self.replaces,
            "nothing was done, as the file has changed since this page was shown. Load the page again"
        );
        let outcome = Restorer::new(home, &copy.plugin, &witness).restore(std::slice::from_ref(&copy)).remove(0).1;
        witness.record(witness.summary(if outcome.is_ok() { "restored" } else { "incomplete" }));
        Ok(match outcome.context("the file was not restored")? {
            Outcome::AsItWas => "The file is as it was already, so nothing was done.",
            _ => "Restored. Anything that this replaced is kept too, and is listed under Activity.",
        }
        .into())
    }
}

pub fn view(home: &Home, Wanted { id }: &Wanted) -> Result<Markup> {
    let copy = copy(home, id)?;
    let restoration = Restoration { id: id.clone(), replaces: present_state(&copy)? };
    let now = copy
        .path
        .symlink_metadata()
        .ok()
        .and_then(|file| Some((Timestamp::try_from(file.modified().ok()?).ok()?, file.len())));
    let buttons = html! {
        (Deed::Undo(restoration).button("primary", "Restore with passkey"))
        a.button href="activity" { "Cancel" }
    };
    let content = html! {
        section.card.narrow {
            p.eyebrow { a href="activity" { "Activity" } }
            h1 { "Restore " (text(paths::name(&copy.path))) "?" }
            dl {
                dt { "File" } dd { (place(&copy.path.to_string_lossy())) }
                dt { "Goes back to" }
                dd {
                    "How it was before " code { (text(&copy.tool)) } " of " (text(&copy.plugin)) " changed it, on "
                    (local(copy.time, MOMENT)) " (" (HumanBytes(copy.bytes)) ")"
                }
                dt { "Replaces" }
                dd {
                    @match now {
                        Some((time, bytes)) => {
                            "The file as it was last saved, on " (local(time, MOMENT)) " (" (HumanBytes(bytes)) "). "
                            "Bulkhead keeps a copy of that too. If it is open in another program, close it first."
                        }
                        None => "Nothing. The file is not there now.",
                    }
                }
            }
            (frame::actions(home, buttons, &format!("undo {}", copy.id))?)
        }
    };
    Ok(frame::page("Restore a file", Some("Activity"), content))
}

fn copy(home: &Home, id: &str) -> Result<Change> {
    let copy = undo::changes(home, Choice::Id(id))?.into_iter().find(|change| change.id == id && change.is_copy());
    copy.context("that copy is no longer kept")
}

fn present_state(copy: &Change) -> Result<String> {
    Ok(Digest::of(serde_json::to_vec(&Stamp::of(&copy.path))?).to_string())
}
