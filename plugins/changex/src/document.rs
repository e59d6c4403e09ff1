//! A session tied to its files, which Word and other servers may be writing too.

use std::rc::Rc;

use bulkhead_sdk::files::{EntryKind, File};
use bulkhead_sdk::{ErrorKind, call, system};

use crate::docx::{Docx, MAX_FILE_BYTES};
use crate::journal::{self, Header, Journal, Record, now};
use crate::journal_file::{self, DOCUMENTS, MAX_JOURNAL_BYTES};
use crate::ledger::Mark;
use crate::refusal::Code;
use crate::session::Session;
use crate::{Fault, succession};

/// Enough of the journal's end to hold the last hash, which vouches for all events before it.
const TAIL_BYTES: usize = 4096;

pub struct Document {
    pub source: File,
    /// Absent where there is no place for one. The document can then only be read.
    pub journal_path: Option<String>,
    pub session: Session,
    /// Whether loading it found another version of the source than its journal had.
    pub has_new_source: bool,
    /// What loading it found missing.
    pub loss: Option<String>,
    /// Whether the file goes on past the last whole record.
    torn: bool,
    /// The journal on disk, if ours is its successor and a call that may write has yet to put it there.
    superseded: Option<Vec<u8>>,
}

/// How much of the journal on disk is compared with the one in memory.
#[derive(Clone, Copy)]
pub enum Check {
    /// Its end, at a cost that does not grow with it.
    Tail,
    /// All of it, for results that say `verified`.
    Whole,
}

#[derive(Default)]
pub struct Options {
    pub journal_folder: Option<String>,
    pub accepts_loss: bool,
}

impl Document {
    /// Opens the source, and resumes its journal or starts one.
    pub fn open(path: &str, options: &Options) -> Result<Self, Fault> {
        let (docx, source) = read_source(path)?;
        let header = first_line(&source, system::random_uuid().to_string());
        let journal_path = journal_file::provide(path, options.journal_folder.as_deref(), &header)?;
        let bytes = journal_path.as_ref().map(|path| journal_file::read_or_mend(path, &header)).transpose()?;
        let document =
            Self::load(docx, source, journal_path, &bytes.unwrap_or(header.into()), true, options.accepts_loss)?;
        if options.journal_folder.is_some() {
            document.mark(0)?;
        }
        Ok(document)
    }

    /// Rebuilds a document that was open before. `session_id` is for one that has no journal.
    pub fn restore(path: &str, journal_path: Option<String>, session_id: &str, may_write: bool) -> Result<Self, Fault> {
        let (docx, source) = read_source(path)?;
        let bytes = journal_path.as_deref().map(journal_file::read).transpose()?;
        let bytes = bytes.unwrap_or_else(|| first_line(&source, session_id.into()).into());
        Self::load(docx, source, journal_path, &bytes, may_write, false)
    }

    /// Takes in what others appended. Says false if the files are no longer those that we know.
    pub fn catch_up(&mut self, check: Check, may_write: bool) -> Result<bool, Fault> {
        if self.source.has_changed()? {
            return Ok(false);
        }
        let Some(journal_path) = &self.journal_path else { return Ok(true) };
        if let Some(superseded) = &self.superseded {
            return Ok(!may_write && journal_file::read(journal_path)? == *superseded);
        }
        let known = self.session.journal.bytes();
        let from = match check {
            Check::Tail => known.len().saturating_sub(TAIL_BYTES),
            Check::Whole => 0,
        };
        let found = match DOCUMENTS.read_range(journal_path, from as u64, Some(MAX_JOURNAL_BYTES)) {
            Err(error) if error.kind == ErrorKind::NotFound => return Ok(false),
            found => found?,
        };
        let Some(added) = found.strip_prefix(&known[from..]) else { return Ok(false) };
        self.session.follow(added).map_err(|refusal| refusal.about(journal_path))?;
        self.torn = from + found.len() > self.session.journal.bytes().len();
        // Another server may have added records that are gone again.
        let mark = if matches!(check, Check::Whole) { Mark::of(self.path())? } else { None };
        Ok(mark.is_none_or(|mark| mark.missing_from(&self.session.journal) == 0))
    }

    /// Returns once the records are on disk. The caller has locked the journal and caught up since.
    pub fn append(&mut self, records: &[Record]) -> Result<(), Fault> {
        let journal_path = self.journal_path.as_deref().ok_or_else(|| journal_file::unwritable(self.source.path()))?;
        let known = self.session.journal.bytes();
        let line = if known.ends_with(b"\n") { "" } else { "\n" }.to_owned() + &self.session.journal.lines_for(records);
        if (known.len() + line.len()) as u64 > MAX_JOURNAL_BYTES {
            let advice = "is full. Save the document, then open the saved file to go on";
            return Err(Code::InvalidArgument.because(format!("{journal_path} {advice}")).into());
        }
        if self.torn {
            DOCUMENTS.truncate(journal_path, known.len() as u64)?;
            self.torn = false;
        }
        DOCUMENTS.append(journal_path, line.as_bytes()).map_err(|error| journal_file::explain(error, self.path()))?;
        self.session.follow(line.as_bytes())?;
        // The edit is made, and must be acknowledged even if the store is full.
        _ = self.mark(records.len());
        Ok(())
    }

    pub fn path(&self) -> &str {
        self.source.path()
    }

    pub fn baseline_sha256(&self) -> &str {
        self.source.sha256()
    }

    pub fn session_id(&self) -> &str {
        &self.session.journal.header.session.session_id
    }

    /// Roughly the bytes that this holds.
    pub fn memory(&self) -> usize {
        let (source, docx) = (&self.session.source, &self.session.redline.docx);
        source.memory() + usize::from(docx.is_marked) * docx.memory() + 4 * self.session.journal.bytes().len()
    }

    fn load(
        docx: Docx,
        source: File,
        journal_path: Option<String>,
        bytes: &[u8],
        may_write: bool,
        accepts_loss: bool,
    ) -> Result<Self, Fault> {
        let (name, docx) = (journal_path.clone().unwrap_or_default(), Rc::new(docx));
        let parse = |bytes: &[u8]| {
            let journal = Journal::parse(bytes).map_err(|refusal| refusal.about(&name))?;
            Ok::<_, Fault>((bytes.len() > journal.bytes().len(), journal))
        };
        let is_stale = |journal: &Journal| journal.header.doc.baseline_sha256 != source.sha256();
        let ((mut torn, mut journal), mut mark) = (parse(bytes)?, Mark::of(source.path())?);
        let has_new_source = is_stale(&journal);
        if has_new_source || mark.as_ref().is_some_and(|mark| mark.missing_from(&journal) > 0) {
            // Another server may have been at work since the journal was read.
            journal_file::lock(&name)?;
            ((torn, journal), mark) = (parse(&journal_file::read(&name)?)?, Mark::of(source.path())?);
        }
        let loss = mark.map(|mark| mark.check(&journal, &name, torn, accepts_loss)).transpose()?.flatten();
        let (needs_mark, mut superseded) = (is_stale(&journal) || loss.is_some(), None);
        if is_stale(&journal) && may_write {
            succession::replace(&journal, &name, &docx, &source)?;
            (torn, journal) = parse(&journal_file::read(&name)?)?;
        } else if is_stale(&journal) {
            superseded = Some(journal.bytes().to_vec());
            journal = succession::successor(&journal, &name, None, &docx, &source)?;
        }
        let session = Session::new(docx, journal, call::utc_offset);
        let document = Self { source, journal_path, session, has_new_source, loss, torn, superseded };
        if needs_mark && may_write {
            document.mark(0)?;
        }
        Ok(document)
    }

    fn mark(&self, latest: usize) -> Result<(), Fault> {
        let Some(journal_path) = &self.journal_path else { return Ok(()) };
        Ok(Mark::set(self.path(), journal_path, &self.session.journal, latest)?)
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

fn is_docx(path: &str) -> bool {
    path.to_ascii_lowercase().ends_with(".docx")
}

fn first_line(source: &File, session_id: String) -> String {
    journal::line(&Header::new(source.path(), source.sha256(), session_id, now()), &mut String::new())
}

pub fn read_source(path: &str) -> Result<(Docx, File), Fault> {
    let refuse = |cause: &str| Err(Code::OpenFailed.because(cause).about(path).into());
    match DOCUMENTS.stat(path)? {
        None => return refuse("there is no such file"),
        Some(entry) if entry.kind != EntryKind::File => return refuse("it is not a file"),
        Some(entry) if entry.size > MAX_FILE_BYTES => {
            return refuse(&format!("it is larger than {} MiB. Compress its pictures in Word", MAX_FILE_BYTES >> 20));
        }
        Some(_) => {}
    }
    let (bytes, source) = DOCUMENTS.open(path)?;
    Ok((Docx::open(bytes).map_err(|refusal| refusal.about(path))?, source))
}
