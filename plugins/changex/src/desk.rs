//! The documents in memory. This is only a cache: any of them can be rebuilt from its files.

use std::cell::RefCell;

use bulkhead_sdk::text::quoted;
use serde::Serialize;

use crate::Fault;
use crate::document::{self, Check, Document, Options};
use crate::handles::{Handle, Opener};
use crate::journal::Succession;
use crate::journal_file;
use crate::refusal::Code;

const MAX_DOCUMENTS: usize = 32;
/// What the documents not in use may hold, so that a large one still fits beside them.
const MAX_IDLE_BYTES: usize = 96 << 20;

thread_local! {
    /// The most recently used comes last.
    static DESK: RefCell<Vec<Open>> = const { RefCell::new(Vec::new()) };
}

pub struct Open {
    pub handle: Handle,
    pub document: Document,
    /// Set by opening and editing, and cleared by saving. While set, opening the file again is refused.
    pub in_progress: bool,
}

#[derive(Clone, Copy)]
pub enum Access {
    Read(Check),
    /// Writes a copy.
    Save,
    Write(Check),
}

/// A result, with what has happened to the files since the handle's last call.
#[derive(Serialize)]
pub struct Noticed<T> {
    #[serde(flatten)]
    result: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_changed: Option<Succession>,
    #[serde(skip_serializing_if = "Option::is_none")]
    journal_loss: Option<String>,
}

pub fn open<T>(
    path: &str,
    opener: Opener,
    options: &Options,
    action: impl FnOnce(&Open) -> T,
) -> Result<Noticed<T>, Fault> {
    let path = document::resolve_source(path)?;
    let document = Document::open(&path, options)?;
    let holder = DESK.with_borrow(|desk| {
        let is_same = |other: &Document| {
            other.journal_path == document.journal_path
                && other.session.journal.seals()[0] == document.session.journal.seals()[0]
        };
        let holds = |open: &&Open| {
            open.handle.path == path && open.handle.is_callers() && is_same(&open.document) && document.loss.is_none()
        };
        desk.iter().filter(holds).find(|open| open.in_progress).map(|open| open.handle.id.clone())
    });
    if let Some(handle) = holder {
        let detail =
            format!("{path} is already open. Go on with the handle {handle}; close_document releases the file");
        return Err(Code::AlreadyOpen.because(detail).into());
    }
    let succession = document.session.journal.header.succession.as_ref();
    let has_news = document.has_new_source || succession.is_some_and(|it| !it.left_behind.is_empty());
    let source_changed = has_news.then(|| document.session.journal.succession());
    let mut open = Open { handle: Handle::issue(&document, opener)?, document, in_progress: true };
    let result = action(&open);
    let journal_loss = open.document.loss.take();
    put_back(open);
    Ok(Noticed { result, source_changed, journal_loss })
}

/// Runs `action` on the handle's document, as the files on disk now have it. The first call that finds a new version
/// of the source tells of it, and goes ahead only if it is a read.
pub fn with<T>(
    id: &str,
    access: Access,
    action: impl FnOnce(&mut Open) -> Result<T, Fault>,
) -> Result<Noticed<T>, Fault> {
    let (handle, cached) = take(id)?;
    let journal_path = match &cached {
        Some(open) => open.document.journal_path.clone(),
        None if handle.has_no_journal => None,
        None => Some(journal_file::find(&handle.path)?.unwrap_or_else(|| journal_file::beside(&handle.path))),
    };
    if let (Access::Write(_), Some(journal_path)) = (access, &journal_path) {
        journal_file::lock(journal_path)?;
    }
    let may_write = !matches!(access, Access::Read(_));
    let check = match access {
        Access::Read(check) | Access::Write(check) => check,
        Access::Save => Check::Whole,
    };
    let mut open = match cached {
        Some(mut open) => match open.document.catch_up(check, may_write)? {
            true => open,
            false => restore(handle, journal_path, may_write)?,
        },
        None => restore(handle, journal_path, may_write)?,
    };
    let result = notice(&mut open, access).and_then(|source_changed| {
        Ok(Noticed { result: action(&mut open)?, source_changed, journal_loss: open.document.loss.take() })
    });
    put_back(open);
    result
}

fn notice(Open { handle, document, .. }: &mut Open, access: Access) -> Result<Option<Succession>, Fault> {
    let is_read = matches!(access, Access::Read(_));
    let is_new = handle.baseline.as_ref().map_or(document.has_new_source, |known| known != document.baseline_sha256());
    if is_new || is_read && handle.has_stale_ids {
        (handle.baseline, handle.has_stale_ids) = (Some(document.baseline_sha256().into()), !is_read);
        handle.keep()?;
    }
    match is_new.then(|| document.session.journal.succession()) {
        Some(succession) if !is_read => {
            let detail =
                format!("{} has changed on disk, so this call did nothing. {}", handle.path, succession.in_words());
            Err(Fault::with(
                Code::SourceChanged.because(detail),
                Noticed { result: (), source_changed: Some(succession), journal_loss: None },
            ))
        }
        succession => Ok(succession),
    }
}

/// Ends a handle. It reads no file, so it works even if the journal has become unusable.
pub fn close(id: &str) -> Result<Handle, Fault> {
    let (handle, _) = take(id)?;
    Handle::forget(id)?;
    Ok(handle)
}

fn take(id: &str) -> Result<(Handle, Option<Open>), Fault> {
    let is_wanted = |open: &Open| open.handle.id == id && open.handle.is_callers();
    let cached = DESK.with_borrow_mut(|desk| Some(desk.remove(desk.iter().position(is_wanted)?)));
    let handle = match &cached {
        Some(open) => open.handle.clone(),
        None => Handle::look_up(id)?.ok_or_else(|| {
            Code::UnknownHandle.because(format!("{} is not a known handle. Call open_tracked for one", quoted(id)))
        })?,
    };
    Ok((handle, cached))
}

fn restore(handle: Handle, journal_path: Option<String>, may_write: bool) -> Result<Open, Fault> {
    let document = Document::restore(&handle.path, journal_path, &handle.session_id, may_write)?;
    if document.session_id() != handle.session_id {
        let detail =
            format!("the journal of {} was started anew since this handle was given. Call open_tracked", handle.path);
        return Err(Code::UnknownHandle.because(detail).into());
    }
    Ok(Open { handle, document, in_progress: false })
}

fn put_back(open: Open) {
    DESK.with_borrow_mut(|desk| {
        let memory = |desk: &[Open]| desk.iter().map(|open| open.document.memory()).sum::<usize>();
        while desk.len() >= MAX_DOCUMENTS || memory(desk) > MAX_IDLE_BYTES {
            desk.remove(0);
        }
        desk.push(open);
    });
}
