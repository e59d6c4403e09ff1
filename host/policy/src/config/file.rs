//! The config on disk. An editor empties, cuts or removes it for a moment when it saves, and that can drop a denial.
//! So the home notes which configs there have been, and which state of each a command wrote.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bulkhead_signing::Digest;
use bulkhead_sys::files::{self, Stamp};
use bulkhead_sys::links::Trail;
use bulkhead_sys::{paths, private};
use serde::{Deserialize, Serialize};

use super::{Config, edits};
use crate::home::Home;
use crate::source::Source;

/// How long an edit by hand must stay unchanged before it can widen anything.
pub const SETTLING_TIME: Duration = Duration::from_secs(2);
const MAX_WAIT: Duration = Duration::from_secs(20);
const LOOK_INTERVAL: Duration = Duration::from_millis(25);
const NOTE_PREFIX: &str = "config.";

pub enum Found {
    /// There has never been one.
    Never,
    /// There was one, and now it is empty or missing.
    Gone,
    Config(Box<Config>),
}

#[derive(Serialize, Deserialize)]
struct Note {
    file: PathBuf,
    whole: Option<Stamp>,
}

/// The config as it is at this moment.
pub(crate) fn read(home: &Home) -> Result<Found> {
    let file = home.config_file();
    let opened = match File::open(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && has_been(home) => return Ok(Found::Gone),
        // A link that leads nowhere shows that there was one.
        Err(error) if error.kind() == io::ErrorKind::NotFound && file.is_symlink() => return Ok(Found::Gone),
        Err(error) if error.kind() == io::ErrorKind::NotFound && !home.has_other_config() => return Ok(Found::Never),
        Err(error) => bail!("cannot read {}: {error}", file.display()),
        Ok(opened) => opened,
    };
    let entry = opened.metadata()?;
    if entry.is_file() {
        private::check_not_open_to_changes(&file, &entry)?;
    }
    if let Ok(folder) = fs::metadata(home.root()) {
        private::check_not_open_to_changes(home.root(), &folder)?;
    }
    let text = match io::read_to_string(opened) {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            bail!("{} is not UTF-8; save it with that encoding", file.display())
        }
        text => text.with_context(|| format!("cannot read {}", file.display()))?,
    };
    match is_empty(&text) && has_been(home) {
        true => Ok(Found::Gone),
        false => Ok(Found::Config(Config::parse(Source::new(file.display().to_string(), text))?.into())),
    }
}

/// The config, and its stamp, once no editor can be in the middle of saving it.
pub(crate) fn read_settled(home: &Home) -> Result<(Found, Option<Stamp>)> {
    let (file, start) = (home.config_file(), Instant::now());
    let (mut stamp, mut since) = (Stamp::of(&file), start);
    loop {
        if since.elapsed() >= SETTLING_TIME || has_settled(home) {
            let found = read(home);
            if Stamp::of(&file) == stamp {
                found.iter().for_each(|found| note_first(home, found, stamp));
                return Ok((found?, stamp));
            }
        }
        ensure!(start.elapsed() < MAX_WAIT, "{} keeps changing; try again when it has been saved", file.display());
        std::thread::sleep(LOOK_INTERVAL);
        if Stamp::of(&file) != stamp {
            (stamp, since) = (Stamp::of(&file), Instant::now());
        }
    }
}

pub(crate) fn has_settled(home: &Home) -> bool {
    let modified = fs::metadata(home.config_file()).and_then(|entry| entry.modified()).ok();
    let age = modified.and_then(|modified| modified.elapsed().ok()).unwrap_or_default();
    age >= SETTLING_TIME || !has_been(home) || is_whole(home, Stamp::of(&home.config_file()))
}

/// Replaces the config, and tells servers that they need not wait for it to settle.
pub(crate) fn write(home: &Home, text: &str) -> io::Result<()> {
    // A config that is a link, as dotfile managers make them, stays one.
    let file = Trail::of(&home.config_file()).end;
    edits::by_command(home, text, || files::write_atomically(&file, text.as_bytes()))?;
    note(home, Stamp::of(&home.config_file()));
    Ok(())
}

pub(crate) fn has_been(home: &Home) -> bool {
    note_file(home).exists()
}

/// Whether the config with this stamp is known not to be half saved.
pub(crate) fn is_whole(home: &Home, stamp: Option<Stamp>) -> bool {
    stamp.is_some() && read_note(&note_file(home)).is_some_and(|note| note.whole == stamp)
}

pub(crate) fn note_first(home: &Home, found: &Found, stamp: Option<Stamp>) {
    if matches!(found, Found::Config(config) if !has_been(home) && !is_empty(config.source.text())) {
        note(home, stamp);
    }
}

/// The home under each of its other configs that still exists.
pub(crate) fn others(home: &Home) -> Vec<Home> {
    let notes = paths::entries_named(&home.seen(), NOTE_PREFIX).into_iter().filter_map(|file| read_note(&file));
    let files = notes.map(|note| note.file).filter(|file| file.is_file() && *file != home.config_file());
    files.map(|file| home.with_config(file)).collect()
}

pub fn gone(home: &Home) -> String {
    let (file, command) = (home.config_file(), home.command("grant PLUGIN KEY=VALUE"));
    format!("{} is empty or missing. Put it back, or start a new one with: {command}", file.display())
}

/// A home that cannot be written still serves.
fn note(home: &Home, whole: Option<Stamp>) {
    if let Ok(note) = serde_json::to_vec(&Note { file: home.config_file(), whole }) {
        _ = files::write_unsynced(&note_file(home), &note);
    }
}

fn read_note(file: &Path) -> Option<Note> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

fn note_file(home: &Home) -> PathBuf {
    in_seen(home, NOTE_PREFIX)
}

/// A file in the home that is about this one config.
pub(super) fn in_seen(home: &Home, prefix: &str) -> PathBuf {
    let name = match home.config_file().strip_prefix(home.root()) {
        // So that a home can be moved.
        Ok(inside) => Digest::of(inside.as_os_str().as_encoded_bytes()),
        Err(_) => Digest::of(home.config_file().as_os_str().as_encoded_bytes()),
    };
    home.seen().join(format!("{prefix}{name}"))
}

fn is_empty(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'))
}
