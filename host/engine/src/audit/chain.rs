//! Appends to the log, in turn with other servers.
//!
//! The log is a row of segments, each named by its first record's number. The file `head` is the lock, and says
//! where the chain starts and ends, so that a record removed from either end is missed.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use bulkhead_sys::files;
use bulkhead_sys::private::{self, open_or_create};
use serde::{Deserialize, Serialize};

use super::record::{Entry, FORMAT_VERSION, Record};

const SEGMENTS: usize = 8;
/// Less than a disk's sector, so that it is written whole or not at all.
const HEAD_BYTES: usize = 256;
const MAX_LINE_BYTES: u64 = 16 << 10;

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
    folder: PathBuf,
    head: File,
    segment: Option<(u64, File)>,
}

impl Chain {
    pub fn open(folder: &Path) -> Result<Self> {
        private::ensure_folder(folder)?;
        // Otherwise each new process would run one call before it found that it cannot record it.
        files::check_room(folder, HEAD_BYTES)?;
        Ok(Self {
            head: open_or_create(&head_file(folder), OpenOptions::new().write(true))?,
            folder: folder.into(),
            segment: None,
        })
    }

    /// Says whether it got the lock.
    pub fn lock(&mut self, patience: Duration) -> Result<bool> {
        if files::is_deleted(&self.head.metadata()?) {
            *self = Self::open(&self.folder)?;
        }
        Ok(files::lock_within(&self.head, patience)?)
    }

    pub fn unlock(&self) -> io::Result<()> {
        self.head.unlock()
    }

    /// Needs the lock, and returns the line. On failure the chain must be dropped, which releases the lock.
    pub fn append(&mut self, entry: &Entry, max_bytes: u64) -> Result<String> {
        let mut head = match Head::read(&self.head)? {
            Some(head) => head,
            None => Head::from_segments(&self.folder)?,
        };
        let length = self.open_segment(head.segment)?;
        // A new log's head takes its room first, or a full disk would have the first record written twice.
        if length != head.segment_bytes || length == 0 {
            self.catch_up(&mut head, length)?;
        }
        if head.segment_bytes >= max_bytes / SEGMENTS as u64 {
            self.rotate(&mut head)?;
        }
        let (line, hash) = entry.seal(head.last + 1, &head.hash);
        self.current().write_all(line.as_bytes())?;
        Head { last: head.last + 1, hash, segment_bytes: head.segment_bytes + line.len() as u64, ..head }
            .write(&self.head)?;
        Ok(line)
    }

    fn current(&self) -> &File {
        &self.segment.as_ref().expect("a segment is open while appending").1
    }

    /// Returns its length.
    fn open_segment(&mut self, wanted: u64) -> io::Result<u64> {
        if let Some((_, file)) = self.segment.as_ref().filter(|(open, _)| *open == wanted) {
            let file = file.metadata()?;
            if !files::is_deleted(&file) {
                return Ok(file.len());
            }
        }
        self.segment =
            Some((wanted, open_or_create(&segment_file(&self.folder, wanted), OpenOptions::new().append(true))?));
        Ok(self.current().metadata()?.len())
    }

    /// A writer died before it could update the head, or someone edited the segment. A whole record is adopted,
    /// and a torn one, which nobody was told of, is dropped. Anything else stays for `audit verify` to find.
    fn catch_up(&self, head: &mut Head, length: u64) -> io::Result<()> {
        let start = length.saturating_sub(MAX_LINE_BYTES);
        let mut tail = vec![0; (length - start) as usize];
        files::read_at(self.current(), &mut tail, start)?;
        let last = tail.split_inclusive(|byte| *byte == b'\n').next_back().unwrap_or(b"\n");
        match (last.ends_with(b"\n"), Record::unseal(last)) {
            (true, Some(record)) if record.sequence > head.last => {
                (head.last, head.hash) = (record.sequence, record.hash)
            }
            (true, _) => {}
            (false, _) if length - last.len() as u64 == head.segment_bytes => {
                self.current().set_len(head.segment_bytes)?
            }
            (false, _) => self.current().write_all(b"\n")?,
        }
        head.segment_bytes = self.current().metadata()?.len();
        head.write(&self.head)
    }

    fn rotate(&mut self, head: &mut Head) -> io::Result<()> {
        self.current().sync_data()?;
        let segments = segments(&self.folder)?;
        let (dropped, kept) = segments.split_at(segments.len().saturating_sub(SEGMENTS - 1));
        if !dropped.is_empty() {
            head.first = head.first.max(kept[0]);
        }
        (head.segment, head.segment_bytes) = (head.last + 1, 0);
        head.write(&self.head)?;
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
            head.as_ref().is_none_or(|head| head.format == FORMAT_VERSION),
            "it has a newer format; upgrade Bulkhead"
        );
        Ok(head)
    }

    /// The head of a new log, or of one that has lost its own. [`Chain::catch_up`] then finds the last record.
    fn from_segments(folder: &Path) -> io::Result<Self> {
        let segments = segments(folder)?;
        let (first, segment) = (*segments.first().unwrap_or(&1), *segments.last().unwrap_or(&1));
        Ok(Self {
            format: FORMAT_VERSION,
            first,
            last: segment.saturating_sub(1),
            hash: "0".repeat(64),
            segment,
            segment_bytes: 0,
        })
    }

    fn write(&self, file: &File) -> io::Result<()> {
        let mut bytes = [b' '; HEAD_BYTES];
        serde_json::to_writer(&mut bytes[..], self)?;
        files::write_at(file, &bytes, 0)
    }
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
