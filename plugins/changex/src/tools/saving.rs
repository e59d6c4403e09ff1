use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Fault;
use crate::desk::{self, Access, Noticed, Open};
use crate::journal::LeftBehind;
use crate::redline::{Broken, Edition, TypedReference};

/// Writes a copy of the document in which every active change is a native Word revision. You can go on editing
/// and save again. Tell the user of all that the result lists.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct SaveTracked {
    /// From open_tracked.
    handle: String,
    /// The .docx file to write. A bare name is beside the opened document, which itself cannot be replaced.
    out: String,
    /// True writes a clean copy instead: all revisions accepted, and no comments. The default is false.
    clean: Option<bool>,
    /// True lets a clean copy accept other authors' revisions that nobody has decided. Ask the user first.
    accept_pending: Option<bool>,
    /// True replaces a file that this journal did not write, or that has changed since. Ask the user first.
    overwrite: Option<bool>,
}

#[derive(Serialize)]
pub struct Saved {
    tracked_path: String,
    changex_path: Option<String>,
    ops: usize,
    verified: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    accepted_pending: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    broken_references: Vec<Broken>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    typed_references: Vec<TypedReference>,
    /// Changes to an earlier version of the source that this copy lacks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    left_behind: Vec<LeftBehind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

pub fn save_tracked(request: SaveTracked) -> Result<Noticed<Saved>, Fault> {
    let edition = if request.clean == Some(true) { Edition::Clean } else { Edition::Redline };
    desk::with(&request.handle, Access::Save, |Open { handle, document, in_progress }| {
        let (session, mut accepted) = (&document.session, 0);
        if edition == Edition::Clean {
            session.redline.check_may_resolve()?;
            accepted = document.check_decided(handle.opener.name(), request.accept_pending == Some(true))?;
        }
        let written =
            document.save(&request.out, handle.opener.author.as_deref(), edition, request.overwrite == Some(true))?;
        *in_progress = false;
        let notes = [
            (written.replaced, "It replaced another file, which `bulkhead undo` can bring back."),
            (session.redline.has_stale_contents(), "The table of contents is as it was. Update it in Word."),
        ];
        let notes = notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned());
        Ok(Saved {
            tracked_path: written.path,
            changex_path: document.journal_path.clone(),
            ops: session.active_count(),
            verified: session.journal.doubt().is_none(),
            accepted_pending: Some(accepted).filter(|count| *count > 0),
            broken_references: session.redline.broken_references(),
            typed_references: session.redline.stale_typed_references(),
            left_behind: session.journal.header.succession.iter().flat_map(|it| it.left_behind.clone()).collect(),
            note: notes.reduce(|first, second| format!("{first} {second}")),
        })
    })
}
