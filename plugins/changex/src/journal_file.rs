//! Where a source's journal lies, and how it is made, read and set aside. Only its owner can open it.

use std::time::Duration;

use bulkhead_sdk::files::Dir;
use bulkhead_sdk::{Error, ErrorKind};

use crate::Fault;
use crate::journal::{Journal, file_name, sha256};
use crate::ledger::Mark;
use crate::refusal::{Code, Refusal};

pub const DOCUMENTS: Dir = Dir("documents");
pub const MAX_JOURNAL_BYTES: u64 = 64 << 20;
const LOCK_WAIT: Duration = Duration::from_secs(20);

pub fn beside(source: &str) -> String {
    format!("{}.changex", stem(source))
}

/// The journal that a source has, if any.
pub fn find(source: &str) -> Result<Option<String>, Fault> {
    let remembered = Mark::of(source)?.map(|mark| mark.journal_path);
    let exists = |path: &String| DOCUMENTS.stat(path).is_ok_and(|entry| entry.is_some());
    let in_roots = DOCUMENTS.roots()?.into_iter().map(|root| in_folder(source, &root));
    Ok(remembered.into_iter().chain([beside(source)]).chain(in_roots).find(exists))
}

/// Finds or makes the journal. There is none where no folder that clearly goes with the source can be written.
pub fn provide(source: &str, folder: Option<&str>, header: &str) -> Result<Option<String>, Fault> {
    let found = find(source)?;
    if let Some(folder) = folder {
        let path = in_folder(source, &DOCUMENTS.resolve(folder)?);
        match found {
            Some(found) if found == path => {}
            Some(found) => DOCUMENTS.write_private(&path, &read(&found)?)?,
            None => create(&path, header)?,
        }
        return Ok(Some(path));
    }
    if let Some(path) = found {
        // One that someone else owns, or on a disk that cannot be written, stays as it is.
        _ = DOCUMENTS.make_private(&path);
        return Ok(Some(path));
    }
    // Another folder may be another client's, so it is taken only if there is no choice.
    let (mut around, mut others): (Vec<_>, Vec<_>) =
        DOCUMENTS.roots()?.into_iter().partition(|root| is_within(source, root));
    around.sort_by_key(|root| usize::MAX - root.len());
    others.truncate(usize::from(others.len() == 1));
    let elsewhere = around.iter().chain(&others).map(|root| in_folder(source, root));
    for path in [beside(source)].into_iter().chain(elsewhere) {
        match create(&path, header) {
            Ok(()) => return Ok(Some(path)),
            Err(error) if error.kind != ErrorKind::Forbidden => return Err(error.into()),
            Err(_) => {}
        }
    }
    Ok(None)
}

/// Gives a header to a journal that a crash cut off inside its own.
pub fn read_or_mend(path: &str, header: &str) -> Result<Vec<u8>, Fault> {
    let bytes = read(path)?;
    if !Journal::is_unborn(&bytes) {
        return Ok(bytes);
    }
    lock(path)?;
    if Journal::is_unborn(&read(path)?) {
        DOCUMENTS.truncate(path, 0)?;
        DOCUMENTS.append(path, header.as_bytes())?;
    }
    read(path)
}

pub fn read(path: &str) -> Result<Vec<u8>, Fault> {
    match DOCUMENTS.read_range(path, 0, Some(MAX_JOURNAL_BYTES + 1)) {
        Err(error) if error.kind == ErrorKind::NotFound => Err(gone(path).into()),
        Ok(bytes) if bytes.len() as u64 > MAX_JOURNAL_BYTES => {
            Err(Code::OpenFailed.because(format!("{path} is larger than {} MiB", MAX_JOURNAL_BYTES >> 20)).into())
        }
        read => Ok(read?),
    }
}

/// Keeps other servers from writing to a journal until this call ends.
pub fn lock(path: &str) -> Result<(), Fault> {
    match DOCUMENTS.lock(path, LOCK_WAIT) {
        Err(error) if error.kind == ErrorKind::NotFound => Err(gone(path).into()),
        locked => Ok(locked?),
    }
}

/// Keeps a copy under the name of the source's version, and returns its path.
pub fn set_aside(path: &str, journal: &Journal, source: &str) -> Result<String, Fault> {
    for kept in kept_paths(path, &journal.header.doc.baseline_sha256) {
        match DOCUMENTS.create_private(&kept, journal.bytes()) {
            Err(error) if error.kind == ErrorKind::Conflict && read(&kept)? != journal.bytes() => {}
            Err(error) if error.kind != ErrorKind::Conflict => return Err(explain(error, source)),
            _ => return Ok(kept),
        }
    }
    unreachable!("the names do not end")
}

/// The journal that was last set aside for a version of the source.
pub fn kept_for(path: &str, baseline: &str) -> Option<Journal> {
    let bytes = kept_paths(path, baseline).map_while(|kept| read(&kept).ok()).last()?;
    Journal::parse(&bytes).ok().filter(|journal| journal.header.doc.baseline_sha256 == baseline)
}

pub fn gone(path: &str) -> Refusal {
    Code::UnknownHandle.because(format!("the journal {path} is gone. Put it back, or call open_tracked to start again"))
}

/// For an error in writing a source's journal.
pub fn explain(error: Error, source: &str) -> Fault {
    if error.kind == ErrorKind::Forbidden { unwritable(source).into() } else { error.into() }
}

pub fn unwritable(source: &str) -> Refusal {
    Code::JournalUnwritable.because(format!(
        "no journal can be written beside {source}, so edits cannot be kept. Call open_tracked with a \
         `journal_folder` that can be written"
    ))
}

pub fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches('/')).is_some_and(|rest| rest.starts_with('/'))
}

pub fn stem(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(stem, _)| stem)
}

fn create(path: &str, header: &str) -> Result<(), Error> {
    DOCUMENTS
        .create_private(path, header.as_bytes())
        .or_else(|error| if error.kind == ErrorKind::Conflict { Ok(()) } else { Err(error) })
}

/// Sources of one name in several folders each get their own.
fn in_folder(source: &str, folder: &str) -> String {
    format!(
        "{}/{}.at-{}.changex",
        folder.trim_end_matches('/'),
        stem(file_name(source)),
        &sha256(source.as_bytes())[..8]
    )
}

fn kept_paths(path: &str, baseline: &str) -> impl Iterator<Item = String> {
    let version: String = baseline.chars().filter(char::is_ascii_hexdigit).take(8).collect();
    let suffix = |number| if number == 1 { String::new() } else { format!("-{number}") };
    (1..).map(move |number| format!("{}.was-{version}{}.changex", stem(path), suffix(number)))
}
