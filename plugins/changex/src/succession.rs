//! Replaces a journal whose source has changed by one for the new version.

use std::rc::Rc;

use bulkhead_sdk::files::File;

use crate::docx::Docx;
use crate::journal::{Header, Journal, now};
use crate::journal_file::{self, DOCUMENTS};
use crate::ledger::Saves;
use crate::op::Op;
use crate::redline::Attribution;
use crate::session::author_of;
use crate::{Fault, carry, sent_copies, untracked};

/// Writes nothing. `kept` is where the old one is set aside.
pub fn successor(
    old: &Journal,
    path: &str,
    kept: Option<String>,
    docx: &Rc<Docx>,
    source: &File,
) -> Result<Journal, Fault> {
    let session_id = &old.header.session.session_id;
    // The source is back as it was, and nothing has been done since that its own journal lacks.
    let holds_all = |earlier: &Journal| {
        earlier.header.session.session_id == *session_id
            && old.entries.iter().all(|it| !it.was_reviewed() && earlier.find(&it.event.op_id).is_ok())
    };
    if let Some(earlier) = journal_file::kept_for(path, source.sha256()).filter(holds_all) {
        return Ok(earlier);
    }
    let header = || Header::new(source.path(), source.sha256(), session_id.clone(), now());
    let our_names = old.entries.iter().map(|it| author_of(&it.event, None)).collect();
    let mark_again = |op: &Op| {
        let Op::MarkUntracked { sent, sent_sha256 } = op else { return None };
        let sent = Docx::open(sent_copies::read(sent, sent_sha256)?).ok()?;
        untracked::find(sent, docx, &our_names, &Attribution::now(untracked::AUTHOR)).ok()?.marking
    };
    Ok(carry::carry_over(old, kept, &Saves::of(source.path(), session_id)?.lengths, docx, header, mark_again)?)
}

/// The caller has locked the old journal, and has the new one locked afterwards.
pub fn replace(old: &Journal, path: &str, docx: &Rc<Docx>, source: &File) -> Result<(), Fault> {
    let kept = (!old.entries.is_empty()).then(|| journal_file::set_aside(path, old, source.path())).transpose()?;
    let journal = successor(old, path, kept, docx, source)?;
    DOCUMENTS.write_private(path, journal.bytes()).map_err(|error| journal_file::explain(error, source.path()))?;
    journal_file::lock(path)?;
    let mut saves = Saves::of(source.path(), &old.header.session.session_id)?;
    match &journal.header.succession {
        Some(succession) if succession.new_round => saves.end_round(),
        _ => saves.follow(old, &journal),
    }
    Ok(saves.keep(source.path())?)
}
