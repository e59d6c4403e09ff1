use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::first_name;
use crate::Fault;
use crate::desk::{self, Access, Noticed, Open};
use crate::journal::{LeftBehind, file_name};
use crate::outbox::{Purpose, Sent};
use crate::redline::{Broken, Edition, TypedReference};
use crate::refusal::{Code, Refusal};
use crate::review::Report;
use crate::saving::{DOCX, Out, REVIEW};
use crate::scrub::{People, Scrubbed, private_matter, scrub};

pub const REPLACED: &str = "It replaced another file, which `bulkhead undo` can bring back.";

/// Writes a copy in which every active change is a native Word revision. For the other side, pass for_sending. An `out`
/// that ends in .review.html gets a page with the redline and a table of changes by clause, fit to send with the draft.
/// Tell the user of all that the result lists.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct SaveTracked {
    /// From open_tracked.
    handle: String,
    /// The .docx or .review.html file to write. A bare name is beside the opened document, which itself cannot be replaced.
    out: String,
    /// True removes properties, hidden text and other private matter, and turns Track Changes on.
    for_sending: Option<bool>,
    /// With for_sending: the authors whose comments are left out, with the replies to those.
    drop_comments_by: Option<Vec<String>>,
    /// With for_sending: other names for the authors of revisions and comments.
    rename_authors: Option<Vec<Rename>>,
    /// True puts the rationales in a .review.html, which is then for our side only.
    rationales: Option<bool>,
    /// True writes a clean copy instead: all revisions accepted, no comments and no private matter.
    clean: Option<bool>,
    /// True lets a clean copy accept other authors' revisions that nobody has decided. Ask the user first.
    accept_pending: Option<bool>,
    /// True replaces a file that this journal did not write, or that has changed since. Ask the user first.
    overwrite: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Rename {
    from: String,
    to: String,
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
    #[serde(flatten)]
    scrubbed: Option<Scrubbed>,
    /// Of a copy that was not scrubbed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    private_matter: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

pub fn save_tracked(request: SaveTracked) -> Result<Noticed<Saved>, Fault> {
    let edition = if request.clean == Some(true) { Edition::Clean } else { Edition::Redline };
    desk::with(&request.handle, Access::Save, |Open { handle, document, in_progress }| {
        let (session, author, mut accepted) = (&document.session, handle.opener.author.as_deref(), 0);
        let out = Out::resolve(&request.out, &[DOCX, REVIEW], document.path())?;
        let (people, is_scrubbed) = request.scrubbing(&out)?;
        if edition == Edition::Clean {
            session.redline.check_may_resolve()?;
            accepted = document.check_decided(handle.opener.name(), request.accept_pending == Some(true))?;
        }
        out.check_spares(&[document.path()])?;
        session.check_complete()?;

        let (mut saved, attributions, mut scrubbed) =
            (session.save(author, edition)?, session.attributions(author), None);
        if is_scrubbed {
            let (bytes, report) = scrub(saved.bytes, &people, request.for_sending == Some(true))?;
            (saved.bytes, scrubbed) = (bytes, Some(report));
        }
        let bytes = match (out.is_review(), is_scrubbed) {
            (true, true) => Report::for_other_side(file_name(&out.path)).html(saved)?.into(),
            (true, false) => Report::new(session, file_name(document.path()), author).html(saved)?.into(),
            _ => saved.bytes,
        };
        let replaced = document.save(&out, &bytes, request.overwrite == Some(true))?;
        if !out.is_review() {
            let purpose = match (request.for_sending, edition) {
                (Some(true), _) => Purpose::Sending,
                (_, Edition::Redline) => Purpose::Redline,
                (_, Edition::Clean) => Purpose::Clean,
            };
            let signatures = attributions.iter().filter_map(|by| {
                Some((people.new_names.get(by.author).map_or(by.author, String::as_str), by.local_date()?))
            });
            // The copy is written, and must be acknowledged even if the store is full.
            _ = Sent::note(document, (&out.path, &bytes), purpose, signatures);
            *in_progress = false;
        }
        let private_matter = match (is_scrubbed, out.is_review()) {
            (true, _) => Vec::new(),
            (false, true) => vec!["the rationales, and the changes and comments that were taken back".into()],
            (false, false) => private_matter(&session.redline, &attributions),
        };
        let notes = [
            (replaced, REPLACED),
            (session.redline.has_stale_contents(), "The table of contents is as it was. Update it in Word."),
        ];
        let notes = notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned());
        Ok(Saved {
            tracked_path: out.path,
            changex_path: document.journal_path.clone(),
            ops: session.active_count(),
            verified: session.journal.doubt().is_none(),
            accepted_pending: Some(accepted).filter(|count| *count > 0),
            broken_references: session.redline.broken_references(),
            typed_references: session.redline.stale_typed_references(),
            left_behind: session.journal.header.succession.iter().flat_map(|it| it.left_behind.clone()).collect(),
            scrubbed,
            private_matter,
            note: notes.reduce(|first, second| format!("{first} {second}")),
        })
    })
}

impl SaveTracked {
    /// Whose names and comments go, and whether the copy is scrubbed at all.
    fn scrubbing(&self, out: &Out) -> Result<(People, bool), Refusal> {
        let [for_sending, clean, rationales] =
            [self.for_sending, self.clean, self.rationales].map(|it| it == Some(true));
        let mut people =
            People { drop_comments_by: self.drop_comments_by.clone().unwrap_or_default(), ..People::default() };
        for Rename { from, to } in self.rename_authors.iter().flatten() {
            let to = first_name("a new name", [Some(to.clone())])?
                .ok_or_else(|| Code::MissingField.because("a new name is empty"))?;
            people.new_names.insert(from.clone(), to);
        }
        let is_scrubbed = for_sending || clean || out.is_review() && !rationales;
        let cause = match () {
            _ if rationales && (!out.is_review() || for_sending) => {
                "`rationales` are only for a .review.html that is not for sending"
            }
            _ if clean && out.is_review() => "a review shows the redline, so it cannot be `clean`",
            _ if !is_scrubbed && (!people.drop_comments_by.is_empty() || !people.new_names.is_empty()) => {
                "`drop_comments_by` and `rename_authors` need `for_sending`: true"
            }
            // A clean copy has neither comments nor names.
            _ => return Ok((if clean { People::default() } else { people }, is_scrubbed)),
        };
        Err(Code::InvalidArgument.because(cause))
    }
}
