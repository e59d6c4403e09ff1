//! Writes a copy of the document, and never over work that is not its own.

use bulkhead_sdk::ErrorKind;
use serde::Serialize;

use crate::Fault;
use crate::document::{Document, is_docx};
use crate::docx::{MAX_FILE_BYTES, PendingKind, Tag};
use crate::journal::{Journal, sha256};
use crate::journal_file::{self, DOCUMENTS, is_within, stem};
use crate::ledger::{Begun, Saves};
use crate::preview::preview;
use crate::redline::Edition;
use crate::refusal::Code;
use crate::session::author_of;

const LISTED_REVISIONS: usize = 50;

pub struct Written {
    pub path: String,
    /// Whether it took the place of a file that was not its own.
    pub replaced: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Help {
    FreeName(String),
    Pending(Vec<Undecided>),
}

#[derive(Serialize)]
struct Undecided {
    revision_id: String,
    author: String,
    kind: PendingKind,
    deleted: String,
    inserted: String,
}

impl Document {
    pub fn save(&self, out: &str, author: Option<&str>, edition: Edition, overwrites: bool) -> Result<Written, Fault> {
        let path = self.resolve_out(out)?;
        let exists = DOCUMENTS.stat(&path)?.is_some();
        if path == self.path() || exists && is_edited_source(&path)? {
            let detail = format!("{path} is the source that a journal's changes apply to. Save under another name");
            return Err(Fault::with(Code::InvalidArgument.because(detail), Help::FreeName(free_name(&path)?)));
        }
        self.session.check_complete()?;
        let (bytes, mut saves) =
            (self.session.save(author, edition)?.bytes, Saves::of(self.path(), self.session_id())?);
        // A server may have been killed between writing a copy and noting it.
        if let Some(begun) = saves.begun.take().filter(|begun| exists && begun.path == path) {
            let (_, found) = DOCUMENTS.open(&path)?;
            if found.sha256() == begun.sha256 {
                saves.add(found, begun.length);
            }
        }
        let length = self.session.journal.entries.len();
        saves.begun = Some(Begun { path: path.clone(), sha256: sha256(&bytes), length });
        saves.keep(self.path())?;
        let earlier = saves.copy_at(&path).filter(|_| exists);
        let written = match earlier {
            Some(copy) => self.source.save_over(DOCUMENTS, copy, &bytes),
            None => self.source.save_as(DOCUMENTS, &path, &bytes),
        };
        let (copy, replaced) = match written {
            Err(error) if error.kind == ErrorKind::Conflict && overwrites => {
                (self.source.overwrite(DOCUMENTS, &path, &bytes)?, true)
            }
            Err(error) if error.kind == ErrorKind::Conflict => {
                let cause = if earlier.is_some() {
                    "has changed since it was saved from here"
                } else {
                    "exists, and was not saved from this journal"
                };
                let free = free_name(&path)?;
                let detail =
                    format!("{path} {cause}. Save as {free}, or pass `overwrite`: true if the user wants it replaced");
                return Err(Fault::with(Code::FileExists.because(detail), Help::FreeName(free)));
            }
            written => (written?, false),
        };
        saves.begun = None;
        saves.add(copy, length);
        saves.keep(self.path())?;
        Ok(Written { path, replaced })
    }

    /// How many revisions a clean copy accepts that nobody on our side made or decided. Fails unless that is allowed.
    pub fn check_decided(&self, own_name: &str, is_allowed: bool) -> Result<usize, Fault> {
        let (redline, journal) = (&self.session.redline, &self.session.journal);
        let is_ours =
            |name: &str| name == own_name || journal.entries.iter().any(|it| author_of(&it.event, None) == name);
        let theirs: Vec<_> = redline.pending().filter(|(_, pending)| !is_ours(&pending.author)).collect();
        if theirs.is_empty() || is_allowed {
            return Ok(theirs.len());
        }
        let listed = theirs.iter().take(LISTED_REVISIONS).map(|(id, pending)| {
            let [deleted, inserted] = [Tag::Deletion, Tag::Insertion]
                .map(|tag| preview(&pending.text(tag, &redline.docx.part(pending.part).xml)).0);
            Undecided { revision_id: id.clone(), author: pending.author.clone(), kind: pending.kind, deleted, inserted }
        });
        let detail = format!(
            "a clean copy would accept {} revision(s) by others that nobody has decided. Decide them with \
             resolve_revisions, or pass `accept_pending`: true if the user agrees to all of them",
            theirs.len()
        );
        Err(Fault::with(Code::PendingRevisions.because(detail), Help::Pending(listed.collect())))
    }

    /// A bare name is beside the source, and any other relative path starts at the granted folder that holds it.
    fn resolve_out(&self, out: &str) -> Result<String, Fault> {
        if !is_docx(out) {
            return Err(Code::InvalidArgument.because("`out` must end in .docx").into());
        }
        let beside = self.path().rsplit_once('/').map(|(folder, _)| folder.to_owned());
        let folder = match out.contains('/') {
            true if out.starts_with(['/', '~']) => None,
            true => DOCUMENTS.roots()?.into_iter().find(|root| is_within(self.path(), root)),
            false => beside,
        };
        Ok(DOCUMENTS.resolve(&folder.map_or(out.into(), |folder| format!("{folder}/{out}")))?)
    }
}

fn free_name(path: &str) -> Result<String, Fault> {
    for number in 2.. {
        let candidate = format!("{}-{number}.docx", stem(path));
        if DOCUMENTS.stat(&candidate)?.is_none() {
            return Ok(candidate);
        }
    }
    unreachable!("the numbers do not end")
}

/// Whether overwriting the file would cost another journal the document that its changes need.
fn is_edited_source(path: &str) -> Result<bool, Fault> {
    let Some(journal_path) = journal_file::find(path)? else { return Ok(false) };
    let Ok(journal) = Journal::parse(&journal_file::read(&journal_path)?) else { return Ok(false) };
    let baseline = sha256(&DOCUMENTS.read_range(path, 0, Some(MAX_FILE_BYTES))?);
    Ok(!journal.entries.is_empty() && journal.header.doc.baseline_sha256 == baseline)
}
