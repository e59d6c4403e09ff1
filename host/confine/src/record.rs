//! The folder in which a supervisor leaves a run's state, for any server to read.
//!
//! A supervisor holds a lock on the folder for as long as it lives. Process ids are never trusted,
//! as they are reused and mean nothing after a restart.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use bulkhead_signing::{Digest, random_bytes};
use bulkhead_sys::files::{self, write_atomically};
use bulkhead_sys::locks::lock_folder;
use bulkhead_sys::paths::entries;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::guard::{self, Guarded};

const FORMAT_VERSION: u32 = 1;
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
const KEPT_JOBS: usize = 200;
const KEPT_BYTES: u64 = 1 << 30;

const STATUS: &str = "status.json";
const STDOUT: &str = "stdout";
const STDERR: &str = "stderr";
const STOP: &str = "stop";
const STARTER: &str = "starter";
const REPORTED: &str = "reported";
const COLLECTED: &str = "collected";
const DELIVERY: &str = "delivery";
const COPY: &str = "copy";
const COPY_OUTCOME: &str = "copy-outcome";
const COPY_FAULT: &str = "copy-fault";

/// One owner's records.
pub struct Records(PathBuf);

#[derive(Clone, Serialize, Deserialize)]
pub struct Record(PathBuf);

#[derive(Default, Serialize, Deserialize)]
pub struct Status {
    format: u32,
    pub exclusive: Option<String>,
    pub note: Option<String>,
    pub started_milliseconds: u64,
    pub finished_milliseconds: Option<u64>,
    /// The step that runs, or ran last.
    pub step: u32,
    pub slot: String,
    pub shape: String,
    /// Where that step's stderr starts.
    pub stderr_offset: u64,
    /// What must be cleared up if the supervisor dies.
    pub scratch: Option<PathBuf>,
    pub guarded: Option<Guarded>,
    pub end: Option<End>,
    pub restored: Vec<String>,
    pub restore_error: Option<String>,
    /// What the run was refused, or why an admin's act ended it.
    #[serde(default)]
    pub remarks: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Code(i32),
    Signal(i32),
    TimedOut,
    Stopped,
    LimitExceeded(String),
    Lost,
}

/// What an ended run left.
pub struct Output {
    pub end: End,
    pub stdout: Vec<u8>,
    /// The last step's.
    pub stderr: Vec<u8>,
    pub restored: Vec<String>,
    pub set_aside: Option<PathBuf>,
    pub restore_error: Option<String>,
    pub remarks: Vec<String>,
}

/// An exclusive key, held until this is dropped or the process ends.
pub struct Key {
    path: PathBuf,
    _lock: File,
}

impl Records {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn new_job(&self) -> Record {
        self.new_record("job")
    }

    pub fn new_run(&self) -> Record {
        self.new_record("run")
    }

    /// Ids sort by age.
    fn new_record(&self, kind: &str) -> Record {
        let microseconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        Record(self.0.join(format!("{kind}s/{kind}-{microseconds:014x}{}", hex::encode(random_bytes::<5>()))))
    }

    pub fn job(&self, id: &str) -> Option<Record> {
        let is_id = id.strip_prefix("job-").is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        is_id.then(|| Record(self.0.join("jobs").join(id))).filter(|record| record.0.join(STATUS).exists())
    }

    /// Newest first.
    pub fn jobs(&self) -> Vec<Record> {
        self.listed("jobs")
    }

    fn listed(&self, kind: &str) -> Vec<Record> {
        let mut folders = entries(&self.0.join(kind));
        folders.sort_unstable();
        folders.into_iter().rev().map(Record).collect()
    }

    /// Removes the oldest ended jobs, to make room for one more.
    pub fn sweep_jobs(&self) {
        let mut bytes = 0;
        for (newer, record) in self.jobs().into_iter().filter(|record| !record.is_running()).enumerate() {
            bytes += record.output_bytes();
            if newer + 1 >= KEPT_JOBS || bytes > KEPT_BYTES || record.is_stale() {
                _ = record.remove();
            }
        }
    }

    /// Ends whatever is still running, and then removes every record.
    pub fn erase(&self, patience: Duration) -> io::Result<()> {
        let running = || self.jobs().into_iter().chain(self.listed("runs")).filter(Record::is_running);
        running().try_for_each(|record| record.ask_to_stop(""))?;
        let start = Instant::now();
        while let Some(record) = running().next() {
            if start.elapsed() > patience {
                return Err(io::Error::other(format!("{} is still running; try again when it has ended", record.id())));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        // This puts back what a supervisor that died had left changed.
        self.jobs().iter().for_each(|record| _ = record.status());
        files::remove(&self.0)
    }

    /// A run's record is left only if it has set something aside, or its server was killed.
    pub fn sweep_runs(&self) {
        for record in self.listed("runs").iter().filter(|record| record.is_stale() && !record.is_running()) {
            _ = record.remove();
        }
    }
}

impl End {
    /// If the program ended by itself.
    pub fn code(&self) -> Option<i32> {
        if let Self::Code(code) = self { Some(*code) } else { None }
    }
}

impl Status {
    pub fn new(exclusive: Option<String>, note: Option<String>) -> Self {
        Self { format: FORMAT_VERSION, exclusive, note, started_milliseconds: now_milliseconds(), ..Self::default() }
    }

    pub fn finish(&mut self, end: End) {
        (self.end, self.finished_milliseconds) = (Some(end), Some(now_milliseconds()));
    }
}

impl Record {
    pub fn id(&self) -> String {
        self.0.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// Makes the folder. The run counts as running until the result is dropped.
    pub fn create(&self) -> io::Result<File> {
        lock_folder(&self.0)
    }

    /// Fails with the id of the run that holds the key.
    pub fn take_key(&self, key: &str) -> io::Result<Result<Key, String>> {
        let keys = self.0.ancestors().nth(2).ok_or(io::ErrorKind::InvalidInput)?.join("keys");
        let _others_wait = lock_folder(&keys)?;
        let path = keys.join(Digest::of(key).to_string());
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(Err(io::read_to_string(file)?)),
            locked => locked?,
        }
        file.set_len(0)?;
        file.write_all(self.id().as_bytes())?;
        Ok(Ok(Key { path, _lock: file }))
    }

    /// Only a job is worth the wait for the disk. Any other run's status is read after its supervisor has let go.
    pub fn write_status(&self, status: &Status) -> io::Result<()> {
        let (path, json) = (self.0.join(STATUS), serde_json::to_vec(status)?);
        if status.note.is_some() {
            return write_atomically(&path, &json);
        }
        // ext4 sends a file to the disk at once if it was emptied first.
        let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
        file.write_all(&json).and_then(|()| file.set_len(json.len() as u64))
    }

    pub fn write_stdout(&self, stdout: &[u8], durably: bool) -> io::Result<()> {
        let mut file = File::create(self.0.join(STDOUT))?;
        file.write_all(stdout)?;
        if durably { file.sync_all() } else { Ok(()) }
    }

    pub fn open_stderr(&self) -> io::Result<File> {
        File::options().create(true).append(true).open(self.0.join(STDERR))
    }

    /// The folder for a private copy that the run works in. It stays only if a job's work could not be brought back.
    pub fn copy(&self) -> PathBuf {
        self.0.join(COPY)
    }

    pub fn write_copy_outcome(&self, outcome: &Result<Vec<u8>, String>) -> io::Result<()> {
        match outcome {
            Ok(printed) => write_atomically(&self.0.join(COPY_OUTCOME), printed),
            Err(fault) => write_atomically(&self.0.join(COPY_FAULT), fault.as_bytes()),
        }
    }

    /// What the last step after the run printed, or else why it failed, if it ran.
    pub fn copy_outcome(&self) -> Result<Vec<u8>, Option<String>> {
        fs::read(self.0.join(COPY_OUTCOME)).map_err(|_| fs::read_to_string(self.0.join(COPY_FAULT)).ok())
    }

    pub fn save_guarded(&self, guarded: &Guarded) -> io::Result<()> {
        guard::save(&guarded.root, &guarded.paths, &self.0)
    }

    /// Undoes what a step did to its guarded paths, and removes its scratch folder.
    pub fn clear_up(&self, status: &mut Status) {
        match status.guarded.take().map(|guarded| guard::restore(&guarded.root, &guarded.paths, &self.0)) {
            Some(Ok(restored)) => status.restored.extend(restored),
            Some(Err(error)) => status.restore_error = Some(error.to_string()),
            None => {}
        }
        if let Some(scratch) = status.scratch.take() {
            _ = fs::remove_dir_all(scratch);
        }
    }

    /// An admin's act has a reason. The run's own plugin gives none, and leaves an earlier one standing.
    pub fn ask_to_stop(&self, reason: &str) -> io::Result<()> {
        match reason {
            "" => File::options().create(true).append(true).open(self.0.join(STOP)).map(drop),
            _ => write_atomically(&self.0.join(STOP), reason.as_bytes()),
        }
    }

    pub fn reason_to_stop(&self) -> Option<String> {
        fs::read_to_string(self.0.join(STOP)).ok().filter(|reason| !reason.is_empty())
    }

    pub fn write_delivery(&self, delivery: &str) -> io::Result<()> {
        fs::write(self.0.join(DELIVERY), delivery)
    }

    /// What became of the report of its outcome.
    pub fn delivery(&self) -> Option<String> {
        fs::read_to_string(self.0.join(DELIVERY)).ok()
    }

    /// Erases all that the program printed.
    pub fn collect(&self) -> io::Result<()> {
        File::create(self.0.join(COLLECTED))?;
        [STDOUT, STDERR].iter().try_for_each(|name| files::remove(&self.0.join(name)))
    }

    pub fn is_collected(&self) -> bool {
        self.0.join(COLLECTED).exists()
    }

    pub fn note_starter(&self, person: &str) -> io::Result<()> {
        write_atomically(&self.0.join(STARTER), person.as_bytes())
    }

    pub fn was_started_by(&self, person: &str) -> bool {
        fs::read(self.0.join(STARTER)).is_ok_and(|starter| starter == person.as_bytes())
    }

    pub fn is_asked_to_stop(&self) -> bool {
        self.0.join(STOP).exists()
    }

    /// True for one caller alone, in any process.
    pub fn is_first_to_report(&self) -> bool {
        File::create_new(self.0.join(REPORTED)).is_ok()
    }

    pub fn is_running(&self) -> bool {
        File::open(&self.0).is_ok_and(|folder| matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn is_stale(&self) -> bool {
        let modified = fs::metadata(&self.0).and_then(|folder| folder.modified());
        modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age > KEPT_FOR))
    }

    /// A run has ended only once its supervisor has let go of everything, its key included.
    pub fn status(&self) -> io::Result<Status> {
        let is_running = self.is_running();
        match self.read_status()? {
            status if is_running => Ok(Status { end: None, finished_milliseconds: None, ..status }),
            Status { end: None, .. } => self.settle_lost(),
            ended => Ok(ended),
        }
    }

    fn read_status(&self) -> io::Result<Status> {
        match read_json::<Status>(&self.0.join(STATUS))? {
            status if status.format == FORMAT_VERSION => Ok(status),
            _ => Err(io::Error::other("another version of Bulkhead wrote it")),
        }
    }

    /// Whoever first finds that a supervisor has died does what it left undone.
    fn settle_lost(&self) -> io::Result<Status> {
        let _others_wait = lock_folder(&self.0.with_file_name(""))?;
        let mut status = self.read_status()?;
        if status.end.is_none() {
            self.clear_up(&mut status);
            status.end = Some(End::Lost);
            self.write_status(&status)?;
        }
        Ok(status)
    }

    pub fn output(&self) -> io::Result<Output> {
        let status = self.status()?;
        let (stderr, set_aside) = (self.stderr_of_step(&status)?, self.0.join(guard::SET_ASIDE));
        Ok(Output {
            end: status.end.unwrap_or(End::Lost),
            stdout: read_from(&self.0.join(STDOUT), 0)?,
            stderr,
            restored: status.restored,
            set_aside: set_aside.exists().then_some(set_aside),
            restore_error: status.restore_error,
            remarks: status.remarks,
        })
    }

    /// How much [`Self::output`] would read.
    pub fn output_bytes(&self) -> u64 {
        [STDOUT, STDERR].iter().flat_map(|name| fs::metadata(self.0.join(name))).map(|file| file.len()).sum()
    }

    pub fn stderr_of_step(&self, status: &Status) -> io::Result<Vec<u8>> {
        read_from(&self.0.join(STDERR), status.stderr_offset)
    }

    /// While the run goes on, this ends with a whole line.
    pub fn stderr(&self, offset: u64) -> io::Result<Vec<u8>> {
        let is_running = self.is_running();
        let mut text = read_from(&self.0.join(STDERR), offset)?;
        if is_running {
            text.truncate(text.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        }
        Ok(text)
    }

    pub fn has_set_aside(&self) -> bool {
        self.0.join(guard::SET_ASIDE).exists()
    }

    pub fn remove(&self) -> io::Result<()> {
        fs::remove_dir_all(&self.0)
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        let keys = self.path.with_file_name("");
        _ = lock_folder(&keys).and_then(|_others_wait| fs::remove_file(&self.path));
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

fn read_from(path: &Path, offset: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match File::open(path) {
        Ok(mut file) if offset < file.metadata()?.len() => {
            file.seek(SeekFrom::Start(offset))?;
            file.read_to_end(&mut bytes)?;
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    Ok(bytes)
}

fn now_milliseconds() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
