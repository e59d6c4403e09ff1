//! The documents in memory. This is only a cache: any of them can be rebuilt from its files.

use std::cell::RefCell;

use bulkhead_sdk::text::quoted;

use crate::Fault;
use crate::document::{self, Check, Document};
use crate::handles::{Handle, Opener};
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
    Write(Check),
}

pub fn open<T>(path: &str, opener: Opener, action: impl FnOnce(&Open) -> T) -> Result<T, Fault> {
    let path = document::resolve_source(path)?;
    let document = Document::open(&path)?;
    let holder = DESK.with_borrow(|desk| {
        let same = |open: &&Open| open.handle.path == path && open.handle.session_id == document.session_id();
        desk.iter().filter(same).find(|open| open.in_progress).map(|open| open.handle.id.clone())
    });
    if let Some(handle) = holder {
        let detail =
            format!("{path} is already open. Go on with the handle {handle}; close_document releases the file");
        return Err(Code::AlreadyOpen.because(detail).into());
    }
    let open = Open { handle: Handle::issue(&path, document.session_id(), opener)?, document, in_progress: true };
    let result = action(&open);
    put_back(open);
    Ok(result)
}

/// Runs `action` on the handle's document, as its journal on disk now has it.
pub fn with<T>(id: &str, access: Access, action: impl FnOnce(&mut Open) -> Result<T, Fault>) -> Result<T, Fault> {
    let (handle, cached) = take(id)?;
    let (Access::Read(check) | Access::Write(check)) = access;
    if let Access::Write(_) = access {
        document::lock(&handle.path)?;
    }
    let mut open = match cached {
        Some(mut open) => match open.document.catch_up(check)? {
            true => open,
            false => restore(handle)?,
        },
        None => restore(handle)?,
    };
    let result = action(&mut open);
    put_back(open);
    result
}

/// Ends a handle. It reads no file, so it works even if the journal has become unusable.
pub fn close(id: &str) -> Result<Handle, Fault> {
    let (handle, _) = take(id)?;
    Handle::forget(id)?;
    Ok(handle)
}

fn take(id: &str) -> Result<(Handle, Option<Open>), Fault> {
    let cached = DESK.with_borrow_mut(|desk| Some(desk.remove(desk.iter().position(|open| open.handle.id == id)?)));
    let handle = match &cached {
        Some(open) => open.handle.clone(),
        None => Handle::look_up(id)?.ok_or_else(|| {
            Code::UnknownHandle.because(format!("{} is not a known handle. Call open_tracked for one", quoted(id)))
        })?,
    };
    Ok((handle, cached))
}

fn restore(handle: Handle) -> Result<Open, Fault> {
    let document = Document::restore(&handle.path)?;
    if document.session_id() != handle.session_id {
        let detail =
            format!("{} was started anew since this handle was given. Call open_tracked", document.journal_path);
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
