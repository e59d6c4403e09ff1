//! Writes a copy of the document, and never over work that is not its own.

use bulkhead_sdk::ErrorKind;
use bulkhead_sdk::files::File;
use bulkhead_sdk::text::quoted;
use serde::Serialize;

use crate::Fault;
use crate::document::Document;
use crate::docx::{MAX_FILE_BYTES, PendingKind, Tag};
use crate::journal::{Journal, sha256};
use crate::journal_file::{self, DOCUMENTS, is_within};
use crate::ledger::{Begun, Saves};
use crate::preview::preview;
use crate::refusal::Code;
use crate::session::author_of;

const LISTED_REVISIONS: usize = 50;

pub const DOCX: &str = ".docx";
pub const REVIEW: &str = ".review.html";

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

/// Where a copy goes.
pub struct Out {
    pub path: String,
    ending: &'static str,
}

impl Out {
    /// A bare name is beside the source, and any other relative path starts at the granted folder that holds it.
    pub fn resolve(out: &str, endings: &[&'static str], source: &str) -> Result<Self, Fault> {
        let ending = endings.iter().find(|ending| out.to_ascii_lowercase().ends_with(*ending));
        let ending = ending.ok_or_else(|| {
            Code::InvalidArgument.because(format!("{} must end in {}", quoted(out), endings.join(" or ")))
        })?;
        // The host gives forward slashes on Windows too, and takes either kind.
        let is_windows = has_drive(source) || source.starts_with("//");
        let is_slash = |one| one == '/' || is_windows && one == '\\';
        let folder = match out.contains(is_slash) {
            true if out.starts_with(is_slash) || out.starts_with('~') || is_windows && has_drive(out) => None,
            true => DOCUMENTS.roots()?.into_iter().find(|root| is_within(source, root)),
            false => source.rsplit_once('/').map(|(folder, _)| folder.to_owned()),
        };
        Ok(Self { path: DOCUMENTS.resolve(&folder.map_or(out.into(), |folder| format!("{folder}/{out}")))?, ending })
    }

    /// Refuses the files that it is made from, and any that a journal needs.
    pub fn check_spares(&self, sources: &[&str]) -> Result<(), Fault> {
        let path = &self.path;
        if sources.contains(&path.as_str())
            || self.ending == DOCX && DOCUMENTS.stat(path)?.is_some() && is_edited_source(path)?
        {
            let detail =
                format!("{path} is the source of this copy, or of a journal's changes. Save under another name");
            return Err(Fault::with(Code::InvalidArgument.because(detail), Help::FreeName(self.free_name()?)));
        }
        Ok(())
    }

    /// Writes a file that is as private as `source`. `earlier` is what is known to be ours at this path. Says whether
    /// it replaced any other.
    pub fn write(
        &self,
        source: &File,
        earlier: Option<&File>,
        bytes: &[u8],
        overwrites: bool,
    ) -> Result<(File, bool), Fault> {
        let written = match earlier {
            Some(copy) => source.save_over(DOCUMENTS, copy, bytes),
            None => source.save_as(DOCUMENTS, &self.path, bytes),
        };
        match written {
            Err(error) if error.kind == ErrorKind::Conflict && overwrites => {
                Ok((source.overwrite(DOCUMENTS, &self.path, bytes)?, true))
            }
            Err(error) if error.kind == ErrorKind::Conflict => {
                let cause = if earlier.is_some() {
                    "has changed since it was saved from here"
                } else {
                    "exists, and was not saved from this journal"
                };
                let (path, free) = (&self.path, self.free_name()?);
                let detail =
                    format!("{path} {cause}. Save as {free}, or pass `overwrite`: true if the user wants it replaced");
                Err(Fault::with(Code::FileExists.because(detail), Help::FreeName(free)))
            }
            written => Ok((written?, false)),
        }
    }

    pub fn is_review(&self) -> bool {
        self.ending == REVIEW
    }

    fn free_name(&self) -> Result<String, Fault> {
        let stem = &self.path[..self.path.floor_char_boundary(self.path.len().saturating_sub(self.ending.len()))];
        for number in 2.. {
            let candidate = format!("{stem}-{number}{}", self.ending);
            if DOCUMENTS.stat(&candidate)?.is_none() {
                return Ok(candidate);
            }
        }
        unreachable!("the numbers do not end")
    }
}

impl Document {
    /// Says whether it took the place of a file that was not its own.
    pub fn save(&self, out: &Out, bytes: &[u8], overwrites: bool) -> Result<bool, Fault> {
        let (exists, mut saves) = (DOCUMENTS.stat(&out.path)?.is_some(), Saves::of(self.path(), self.session_id())?);
        // A server may have been killed between writing a copy and noting it.
        if let Some(begun) = saves.begun.take().filter(|begun| exists && begun.path == out.path) {
            let (_, found) = DOCUMENTS.open(&out.path)?;
            if found.sha256() == begun.sha256 {
                saves.add(found, begun.length);
            }
        }
        let length = Some(self.session.journal.entries.len()).filter(|_| !out.is_review());
        saves.begun = Some(Begun { path: out.path.clone(), sha256: sha256(bytes), length });
        saves.keep(self.path())?;
        let (copy, replaced) =
            out.write(&self.source, saves.copy_at(&out.path).filter(|_| exists), bytes, overwrites)?;
        saves.begun = None;
        saves.add(copy, length);
        saves.keep(self.path())?;
        Ok(replaced)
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
}

fn has_drive(path: &str) -> bool {
    path.get(1..2) == Some(":")
}

/// Whether overwriting the file would cost another journal the document that its changes need.
fn is_edited_source(path: &str) -> Result<bool, Fault> {
    let Some(journal_path) = journal_file::find(path)? else { return Ok(false) };
    let Ok(journal) = Journal::parse(&journal_file::read(&journal_path)?) else { return Ok(false) };
    let baseline = sha256(&DOCUMENTS.read_range(path, 0, Some(MAX_FILE_BYTES))?);
    Ok(!journal.entries.is_empty() && journal.header.doc.baseline_sha256 == baseline)
}
