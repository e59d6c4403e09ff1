//! A session tied to its files, which other servers may be writing too.

use std::time::Duration;

use bulkhead_sdk::files::{Dir, EntryKind};
use bulkhead_sdk::{ErrorKind, system};

use crate::Fault;
use crate::docx::{Docx, MAX_FILE_BYTES};
use crate::journal::{self, Header, Journal, Record, sha256};
use crate::redline::Edition;
use crate::refusal::{Code, Refusal};
use crate::session::Session;

pub const DOCUMENTS: Dir = Dir("documents");
const LOCK_WAIT: Duration = Duration::from_secs(20);
const MAX_JOURNAL_BYTES: u64 = 64 << 20;
/// Enough of the journal's end to hold the last hash, which vouches for all events before it.
const TAIL_BYTES: usize = 4096;

pub struct Document {
    pub path: String,
    pub journal_path: String,
    pub session: Session,
    /// Whether the file goes on past the last whole record.
    torn: bool,
}

/// How much of the journal on disk is compared with the one in memory.
#[derive(Clone, Copy)]
pub enum Check {
    /// Its end, at a cost that does not grow with it.
    Tail,
    /// All of it, for results that say `verified`.
    Whole,
}

impl Document {
    /// Opens the source, and resumes its journal or starts one.
    pub fn open(path: &str) -> Result<Self, Fault> {
        let (docx, baseline) = read_source(path)?;
        let journal_path = journal_path(path);
        let header = || {
            journal::line(&Header::new(path, &baseline, system::random_uuid().to_string(), now()), &mut String::new())
        };
        if DOCUMENTS.stat(&journal_path)?.is_none() {
            match DOCUMENTS.create(&journal_path, header().as_bytes()) {
                Err(error) if error.kind != ErrorKind::Conflict => return Err(error.into()),
                _ => {}
            }
        }
        let mut bytes = read_journal(&journal_path)?;
        if Journal::is_unborn(&bytes) {
            DOCUMENTS.lock(&journal_path, LOCK_WAIT)?;
            if Journal::is_unborn(&read_journal(&journal_path)?) {
                DOCUMENTS.truncate(&journal_path, 0)?;
                DOCUMENTS.append(&journal_path, header().as_bytes())?;
            }
            bytes = read_journal(&journal_path)?;
        }
        Self::replay(path, docx, &baseline, &bytes)
    }

    /// Rebuilds a document that was open before, without writing anything.
    pub fn restore(path: &str) -> Result<Self, Fault> {
        let (docx, baseline) = read_source(path)?;
        Self::replay(path, docx, &baseline, &read_journal(&journal_path(path))?)
    }

    /// Takes in what others appended. Says false if the file is no longer the journal that we know.
    pub fn catch_up(&mut self, check: Check) -> Result<bool, Fault> {
        let known = self.session.journal.bytes();
        let from = match check {
            Check::Tail => known.len().saturating_sub(TAIL_BYTES),
            Check::Whole => 0,
        };
        let found = match DOCUMENTS.read_range(&self.journal_path, from as u64, Some(MAX_JOURNAL_BYTES)) {
            Err(error) if error.kind == ErrorKind::NotFound => return Ok(false),
            found => found?,
        };
        let Some(added) = found.strip_prefix(&known[from..]) else { return Ok(false) };
        self.session.follow(added).map_err(|refusal| refusal.about(&self.journal_path))?;
        self.torn = from + found.len() > self.session.journal.bytes().len();
        Ok(true)
    }

    /// Returns once the records are on disk. The caller has taken the [`lock`] and caught up since.
    pub fn append(&mut self, records: &[Record]) -> Result<(), Fault> {
        let known = self.session.journal.bytes();
        let line = if known.ends_with(b"\n") { "" } else { "\n" }.to_owned() + &self.session.journal.lines_for(records);
        if (known.len() + line.len()) as u64 > MAX_JOURNAL_BYTES {
            let advice = "is full. Save the document, then open the saved file to go on";
            return Err(Code::InvalidArgument.because(format!("{} {advice}", self.journal_path)).into());
        }
        if self.torn {
            DOCUMENTS.truncate(&self.journal_path, known.len() as u64)?;
            self.torn = false;
        }
        DOCUMENTS.append(&self.journal_path, line.as_bytes())?;
        Ok(self.session.follow(line.as_bytes())?)
    }

    /// Writes the document, and returns its absolute path.
    pub fn save(&self, out: &str, author: Option<&str>, edition: Edition) -> Result<String, Fault> {
        if !is_docx(out) {
            return Err(Code::InvalidArgument.because("`out` must end in .docx").into());
        }
        let out = DOCUMENTS.resolve(out)?;
        if out == self.path || is_edited_source(&out)? {
            let detail = format!("{out} is the source that a journal's changes apply to. Save under another name");
            return Err(Code::InvalidArgument.because(detail).into());
        }
        self.session.check_complete()?;
        DOCUMENTS.write(&out, &self.session.save(author, edition)?.bytes)?;
        Ok(out)
    }

    pub fn baseline_sha256(&self) -> &str {
        &self.session.journal.header.doc.baseline_sha256
    }

    pub fn session_id(&self) -> &str {
        &self.session.journal.header.session.session_id
    }

    /// Roughly the bytes that this holds.
    pub fn memory(&self) -> usize {
        self.session.redline.docx.memory() + 4 * self.session.journal.bytes().len()
    }

    fn replay(path: &str, docx: Docx, baseline: &str, bytes: &[u8]) -> Result<Self, Fault> {
        let journal_path = journal_path(path);
        let journal = Journal::parse(bytes).map_err(|refusal| refusal.about(&journal_path))?;
        if journal.header.doc.baseline_sha256 != baseline {
            return Err(Fault::from(Code::BaselineMismatch.because(format!(
                "{journal_path} records changes to another version of {path}. Put that version back to resume, or \
                 move the journal away to start again from this one"
            ))));
        }
        let torn = bytes.len() > journal.bytes().len();
        Ok(Self { path: path.into(), journal_path, session: Session::new(docx, journal, |_| jiff::tz::Offset::UTC), torn })
    }
}

/// Keeps other servers from writing to a source's journal until this call ends.
pub fn lock(path: &str) -> Result<(), Fault> {
    let journal_path = journal_path(path);
    match DOCUMENTS.lock(&journal_path, LOCK_WAIT) {
        Err(error) if error.kind == ErrorKind::NotFound => Err(journal_gone(&journal_path).into()),
        locked => Ok(locked?),
    }
}

/// The absolute path of a file to open.
pub fn resolve_source(path: &str) -> Result<String, Fault> {
    if !is_docx(path) {
        let advice = match path.to_ascii_lowercase().ends_with(".doc") {
            true => "is in the old binary .doc format. Open it in Word and save it as a Word Document (.docx)",
            false => "is not a .docx file",
        };
        return Err(Code::OpenFailed.because(format!("{path} {advice}")).into());
    }
    Ok(DOCUMENTS.resolve(path)?)
}

/// The current time, as the journal writes it.
pub fn now() -> String {
    format!("{:.6}", system::now())
}

fn read_source(path: &str) -> Result<(Docx, String), Fault> {
    let refuse = |cause: &str| Err(Code::OpenFailed.because(cause).about(path).into());
    match DOCUMENTS.stat(path)? {
        None => return refuse("there is no such file"),
        Some(entry) if entry.kind != EntryKind::File => return refuse("it is not a file"),
        Some(entry) if entry.size > MAX_FILE_BYTES => {
            return refuse(&format!("it is larger than {} MiB. Compress its pictures in Word", MAX_FILE_BYTES >> 20));
        }
        Some(_) => {}
    }
    let bytes = DOCUMENTS.read(path)?;
    let baseline = sha256(&bytes);
    Ok((Docx::open(bytes).map_err(|refusal| refusal.about(path))?, baseline))
}

fn read_journal(path: &str) -> Result<Vec<u8>, Fault> {
    match DOCUMENTS.read_range(path, 0, Some(MAX_JOURNAL_BYTES + 1)) {
        Err(error) if error.kind == ErrorKind::NotFound => Err(journal_gone(path).into()),
        Ok(bytes) if bytes.len() as u64 > MAX_JOURNAL_BYTES => {
            Err(Code::OpenFailed.because(format!("{path} is larger than {} MiB", MAX_JOURNAL_BYTES >> 20)).into())
        }
        read => Ok(read?),
    }
}

/// Whether overwriting the file would cost another journal the document that its changes need.
fn is_edited_source(path: &str) -> Result<bool, Fault> {
    let journal_path = journal_path(path);
    if DOCUMENTS.stat(&journal_path)?.is_none() || DOCUMENTS.stat(path)?.is_none() {
        return Ok(false);
    }
    let Ok(journal) = Journal::parse(&read_journal(&journal_path)?) else { return Ok(false) };
    let baseline = sha256(&DOCUMENTS.read_range(path, 0, Some(MAX_FILE_BYTES))?);
    Ok(!journal.entries.is_empty() && journal.header.doc.baseline_sha256 == baseline)
}

fn journal_gone(path: &str) -> Refusal {
    Code::UnknownHandle.because(format!("the journal {path} is gone. Put it back, or call open_tracked to start again"))
}

pub fn journal_path(source: &str) -> String {
    format!("{}.changex", source.rsplit_once('.').map_or(source, |(stem, _)| stem))
}

fn is_docx(path: &str) -> bool {
    path.to_ascii_lowercase().ends_with(".docx")
}
