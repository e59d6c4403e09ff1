//! Appends to the log, in turn with other servers.
//!
//! The log is a row of segments, each named by its first record's number. The file `head` is the lock, and says
//! where the chain starts and ends, so that a record removed from either end is missed.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use bulkhead_policy::config::AuditConfig;
use bulkhead_policy::home::Home;
use bulkhead_sys::private::{self, open_or_create};
use bulkhead_sys::{files, locks};
use serde::{Deserialize, Serialize};

use super::backwards::Backwards;
use super::record::{Entry, Event, FORMAT_VERSION, Record};

const SEGMENTS: u64 = 8;
/// Less than a disk's sector, so that it is written whole or not at all.
const HEAD_BYTES: usize = 256;

/// The outcome of a break after which nobody can tell whether records were removed.
pub const HEAD_LOST: &str = "head_lost";
/// The outcome of a break that starts a new log, as the whole folder was moved or deleted.
pub const LOG_GONE: &str = "log_gone";

#[derive(Debug, Serialize, Deserialize)]
pub struct Head {
    format: u32,
    /// The number of the oldest record that is kept.
    pub first: u64,
    pub last: u64,
    pub hash: String,
    segment: u64,
    segment_bytes: u64,
}

pub struct Chain {
    home: Home,
    folder: PathBuf,
    head: File,
    segment: Option<(u64, Arc<File>)>,
    has_left_trace: bool,
}

impl Chain {
    pub fn open(home: &Home) -> Result<Self> {
        let folder = home.audit();
        if folder.symlink_metadata().is_err() {
            _ = fs::rename(trace_file(home), gone_file(home));
        }
        private::ensure_folder(&folder)?;
        // Otherwise each new process would run one call before it found that it cannot record it.
        files::check_room(&folder, HEAD_BYTES)?;
        let head = open_or_create(&head_file(&folder), OpenOptions::new().write(true))?;
        Ok(Self { home: home.clone(), folder, head, segment: None, has_left_trace: false })
    }

    /// Says whether it got the lock.
    pub fn lock(&mut self, patience: Duration) -> Result<bool> {
        if files::is_deleted(&self.head)? {
            *self = Self::open(&self.home)?;
        }
        Ok(locks::lock_within(&self.head, patience)?)
    }

    pub fn unlock(&self) -> io::Result<()> {
        locks::unlock(&self.head)
    }

    /// Needs the lock, and returns the lines. On failure the chain must be dropped, which releases the lock.
    pub fn append(&mut self, entry: &Entry, config: AuditConfig) -> Result<String> {
        let (mut head, gap) = match Head::read(&self.head)? {
            Some(head) => (head, None),
            None => self.new_head()?,
        };
        let length = self.open_segment(head.segment)?;
        if length != head.segment_bytes {
            self.catch_up(&mut head, length)?;
        }
        let mut lines = String::new();
        // No head is written until the break is on disk, or a kill could hide it.
        if let Some(outcome) = gap {
            lines = self.write(&mut head, &Entry::new(Event::Break, outcome))?;
            self.current().sync_data()?;
        }
        if head.segment_bytes >= config.max_bytes() / SEGMENTS {
            self.rotate(&mut head, config)?;
        }
        lines += &self.write(&mut head, entry)?;
        head.write(&self.head)?;
        if !std::mem::replace(&mut self.has_left_trace, true) && !trace_file(&self.home).exists() {
            _ = files::write_unsynced(&trace_file(&self.home), b"");
        }
        Ok(lines)
    }

    /// The file that has the last record that this process wrote.
    pub fn segment(&self) -> Option<Arc<File>> {
        self.segment.as_ref().map(|(_, file)| file.clone())
    }

    fn write(&self, head: &mut Head, entry: &Entry) -> io::Result<String> {
        let (line, hash) = entry.seal(head.last + 1, &head.hash);
        self.current().write_all(line.as_bytes())?;
        (head.last, head.hash, head.segment_bytes) = (head.last + 1, hash, head.segment_bytes + line.len() as u64);
        Ok(line)
    }

    fn current(&self) -> &File {
        &self.segment.as_ref().expect("a segment is open while appending").1
    }

    /// The head of a new log, or of one that has lost its own. [`Chain::catch_up`] then finds the last record.
    fn new_head(&self) -> io::Result<(Head, Option<&'static str>)> {
        let segments = segments(&self.folder)?;
        let (first, segment) = (*segments.first().unwrap_or(&1), *segments.last().unwrap_or(&1));
        let (last, hash) = (segment.saturating_sub(1), "0".repeat(64));
        let head = Head { format: FORMAT_VERSION, first, last, hash, segment, segment_bytes: 0 };
        if !segments.is_empty() || trace_file(&self.home).exists() {
            return Ok((head, Some(HEAD_LOST)));
        }
        // So no crash leaves records without a head.
        head.write(&self.head)?;
        self.head.sync_data()?;
        files::sync_folder(&self.folder)?;
        Ok((head, gone_file(&self.home).exists().then_some(LOG_GONE)))
    }

    /// Returns its length.
    fn open_segment(&mut self, wanted: u64) -> io::Result<u64> {
        if let Some((_, file)) = self.segment.as_ref().filter(|(open, _)| *open == wanted)
            && !files::is_deleted(file)?
        {
            return Ok(file.metadata()?.len());
        }
        let file = open_or_create(&segment_file(&self.folder, wanted), OpenOptions::new().append(true))?;
        let length = file.metadata()?.len();
        if length == 0 {
            files::sync_folder(&self.folder)?;
        }
        self.segment = Some((wanted, file.into()));
        Ok(length)
    }

    /// A writer died before it could update the head, or someone edited the segment. A whole record is adopted,
    /// and a torn one, which nobody was told of, is dropped. Anything else stays for `audit verify` to find.
    fn catch_up(&self, head: &mut Head, length: u64) -> io::Result<()> {
        let mut lines = Backwards::from(self.current(), length);
        let mut last = lines.next().transpose()?;
        if let Some((start, _)) = last.take_if(|(_, line)| !line.ends_with(b"\n")) {
            match start >= head.segment_bytes {
                true => files::truncate(self.current(), start)?,
                false => self.current().write_all(b"\n")?,
            }
            last = lines.next().transpose()?;
        }
        if let Some(record) = last.and_then(|(_, line)| Record::unseal(&line)).filter(|last| last.sequence > head.last)
        {
            (head.last, head.hash) = (record.sequence, record.hash);
        }
        head.segment_bytes = self.current().metadata()?.len();
        Ok(())
    }

    fn rotate(&mut self, head: &mut Head, config: AuditConfig) -> io::Result<()> {
        self.current().sync_data()?;
        let max_bytes = config.max_bytes_of_all(&self.home).unwrap_or_else(|fault| {
            log::warn!("the audit log drops no old records for now: {fault:#}");
            u64::MAX
        });
        let (mut dropped, mut kept_bytes, mut oldest_kept) = (segments(&self.folder)?, 0, head.first);
        while let Some(kept) = dropped.pop_if(|_| kept_bytes < max_bytes - max_bytes / SEGMENTS) {
            (oldest_kept, kept_bytes) = (kept, kept_bytes + fs::metadata(segment_file(&self.folder, kept))?.len());
        }
        if !dropped.is_empty() {
            head.first = head.first.max(oldest_kept);
        }
        (head.segment, head.segment_bytes) = (head.last + 1, 0);
        head.write(&self.head)?;
        self.head.sync_data()?;
        dropped.iter().try_for_each(|old| fs::remove_file(segment_file(&self.folder, *old)))?;
        self.open_segment(head.segment).map(drop)
    }
}

impl Head {
    pub fn read(file: &File) -> Result<Option<Self>> {
        let mut bytes = [0; HEAD_BYTES];
        let length = files::read_at(file, &mut bytes, 0)?;
        let head = serde_json::from_slice::<Self>(&bytes[..length]).ok();
        ensure!(
            head.as_ref().is_none_or(|head| head.format <= FORMAT_VERSION),
            "it has a newer format; upgrade Bulkhead"
        );
        Ok(head.map(|head| Self { format: FORMAT_VERSION, ..head }))
    }

    fn write(&self, file: &File) -> io::Result<()> {
        let mut bytes = [b' '; HEAD_BYTES];
        serde_json::to_writer(&mut bytes[..], self)?;
        files::write_at(file, &bytes, 0)
    }
}

/// Shows that the log has had records. It lies outside the log's folder, so it outlasts them.
pub fn trace_file(home: &Home) -> PathBuf {
    home.seen().join("audit")
}

/// What the trace becomes when the log's whole folder has gone.
fn gone_file(home: &Home) -> PathBuf {
    home.seen().join("audit.gone")
}

pub fn head_file(folder: &Path) -> PathBuf {
    folder.join("head")
}

pub fn segment_file(folder: &Path, first: u64) -> PathBuf {
    folder.join(format!("{first:012}.jsonl"))
}

/// The numbers of the segments' first records, in order.
pub fn segments(folder: &Path) -> io::Result<Vec<u64>> {
    let names = fs::read_dir(folder)?.flatten().map(|entry| entry.file_name());
    let mut numbers: Vec<u64> = names.filter_map(|name| name.to_str()?.strip_suffix(".jsonl")?.parse().ok()).collect();
    numbers.sort_unstable();
    Ok(numbers)
}
