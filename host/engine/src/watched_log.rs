//! Takes a plugin's log from every server on the home to `bulkhead plugin dev`, since a client hides its server's stderr.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use bulkhead_policy::home::Home;
use bulkhead_policy::plugin::Plugin;
use bulkhead_sys::{locks, private};

/// For a server that is just looking whether anyone watches.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

/// The log is written for as long as this lives.
pub struct Watcher {
    path: PathBuf,
    file: BufReader<File>,
    unfinished: Vec<u8>,
}

pub(crate) fn write(plugin: &Plugin, line: &str) {
    // A watcher that was killed has left its file, but not its lock.
    if let Ok(mut file) = File::options().append(true).read(true).open(plugin.advisor.home.watched_log(plugin.name()))
        && locks::try_lock(&file).is_ok_and(|is_free| !is_free)
    {
        _ = file.write_all(format!("{line}\n").as_bytes());
    }
}

impl Watcher {
    pub fn start(home: &Home, plugin: &str) -> Result<Self> {
        let path = home.watched_log(plugin);
        private::make_folder(&path.with_file_name(""))?;
        let file = private::open_or_create(&path, File::options().read(true).write(true))?;
        ensure!(locks::lock_within(&file, LOCK_PATIENCE)?, "`bulkhead plugin dev` is already running for {plugin}");
        file.set_len(0)?;
        Ok(Self { path, file: BufReader::new(file), unfinished: Vec::new() })
    }

    /// `None` until another has been written.
    pub fn next_line(&mut self) -> io::Result<Option<String>> {
        self.file.read_until(b'\n', &mut self.unfinished)?;
        let line = self.unfinished.pop_if(|last| *last == b'\n').map(|_| std::mem::take(&mut self.unfinished));
        Ok(line.map(|line| String::from_utf8_lossy(&line).into()))
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}
