//! One plugin's folder of copies: a file for each, and an index that all servers share.
//!
//! Files are added only while the index is locked for writing, so one that then has no row is left over.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use anyhow::Result;
use bulkhead_policy::home::Home;
use bulkhead_sys::files::{self, Stamp};
use bulkhead_sys::{folder, locks, paths, private};
use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, OptionalExtension, Row, Transaction, TransactionBehavior, params};

use super::{Before, Change, Choice};
use crate::database;

const FORMAT_VERSION: u32 = 1;
const INDEX: &str = "index.db";
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);
/// So long, nothing pushes out a copy of the user's.
const PROTECTED_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
/// What a row counts for in the quota, beside its path and its file.
const ROW_BYTES: i64 = 512;

// The ranks, in the order in which they make room.
const OWN_COPY: u8 = 0;
const NOTE: u8 = 1;
const USERS_COPY: u8 = 2;

const SCHEMA: &str = "
    CREATE TABLE changes (
        id TEXT NOT NULL UNIQUE, call TEXT NOT NULL, time INTEGER NOT NULL, tool TEXT NOT NULL, path BLOB NOT NULL,
        before TEXT NOT NULL, bytes INTEGER NOT NULL, rank INTEGER NOT NULL, cost INTEGER NOT NULL
    );
    CREATE INDEX by_rank ON changes (rank, time);
    CREATE INDEX by_call ON changes (call);
    CREATE TABLE usage (rank INTEGER PRIMARY KEY, cost INTEGER NOT NULL);
    INSERT INTO usage VALUES (0, 0), (1, 0), (2, 0);
    CREATE TRIGGER added AFTER INSERT ON changes BEGIN
        UPDATE usage SET cost = cost + new.cost WHERE rank = new.rank;
    END;
    CREATE TRIGGER removed AFTER DELETE ON changes BEGIN
        UPDATE usage SET cost = cost - old.cost WHERE rank = old.rank;
    END;
    CREATE TRIGGER altered AFTER UPDATE ON changes BEGIN
        UPDATE usage SET cost = cost - old.cost WHERE rank = old.rank;
        UPDATE usage SET cost = cost + new.cost WHERE rank = new.rank;
    END;
    CREATE TABLE written (path BLOB PRIMARY KEY, identity TEXT NOT NULL, sha256 TEXT, time INTEGER NOT NULL)";

pub struct Shelf {
    plugin: String,
    folder: PathBuf,
    index: Connection,
    opened: Option<Stamp>,
}

/// A file as the plugin left it. Appending leaves its hash unknown.
pub struct Written {
    pub identity: String,
    pub sha256: Option<String>,
}

/// The index while it is locked. The files of the rows that it drops are erased once those are gone for good.
struct Edit<'a> {
    index: Transaction<'a>,
    folder: &'a Path,
    dropped: Vec<String>,
}

impl Shelf {
    pub fn open(home: &Home, plugin: &str) -> Result<Self> {
        let folder = home.undo().join(plugin);
        private::ensure_folder(&home.undo())?;
        let index = database::open(&folder.join(INDEX), FORMAT_VERSION, SCHEMA)?;
        Ok(Self { plugin: plugin.into(), opened: Stamp::of(&folder.join(INDEX)), folder, index })
    }

    /// A user may have deleted the folder.
    pub fn is_still_there(&self) -> bool {
        self.opened.zip(Stamp::of(&self.folder.join(INDEX))).is_some_and(|(then, now)| then.is_same_file(now))
    }

    /// Says false if the quota has no room for it. A copy is on disk when this returns.
    pub fn keep(&mut self, change: &Change, contents: Option<&File>, quota: Option<u64>) -> Result<bool> {
        let rank = match change.is_copy() {
            true if change.is_own => OWN_COPY,
            true => USERS_COPY,
            false => NOTE,
        };
        let path = paths::to_bytes(&change.path);
        let cost = ROW_BYTES + path.len() as i64 + change.bytes as i64;
        let mut edit = self.edit(change.is_copy())?;
        edit.expire()?;
        let has_room = quota.map_or(Ok(true), |quota| edit.make_room(cost, rank, quota as i64))?;
        if has_room {
            let (time, before) = (change.time.as_microsecond(), serde_json::to_string(&change.before)?);
            let row = params![change.id, change.call, time, change.tool, path, before, change.bytes as i64, rank, cost];
            edit.index.prepare_cached("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?.execute(row)?;
        }
        let (is_copied, file) = (has_room && contents.is_some(), edit.folder.join(&change.id));
        let copied = contents.filter(|_| is_copied).map_or(Ok(()), |contents| copy(contents, change.bytes, &file));
        let kept = copied.map_err(Into::into).and_then(|()| edit.commit());
        kept.inspect_err(|_| _ = files::remove(&file)).map(|()| has_room)
    }

    /// For a change that was not made after all.
    pub fn discard(&mut self, id: &str) -> Result<()> {
        let mut edit = self.edit(false)?;
        edit.delete(id.into())?;
        edit.commit()
    }

    /// The files go first, which makes room for the rest on a full disk.
    pub fn forget(&mut self, copies: &[Change]) -> Result<()> {
        copies.iter().try_for_each(|copy| files::remove(&self.folder.join(&copy.id)))?;
        let mut edit = self.edit(true)?;
        copies.iter().try_for_each(|copy| edit.drop_copy(copy.id.clone()))?;
        edit.commit()
    }

    pub fn expire(&mut self) -> Result<()> {
        let mut edit = self.edit(false)?;
        edit.expire()?;
        edit.commit()
    }

    pub fn sweep(&mut self) -> Result<()> {
        let mut edit = self.edit(false)?;
        edit.expire()?;
        edit.index.execute("DELETE FROM written WHERE time < ?", [ago(KEPT_FOR)])?;
        let is_copy = |name: &str| !name.starts_with(INDEX) && !locks::is_lock_file(name.as_ref());
        for file in paths::entries(edit.folder).iter().filter(|file| is_copy(paths::name(file))) {
            let mut copy = edit.index.prepare_cached("SELECT 1 FROM changes WHERE id = ? AND rank != ?")?;
            if !copy.exists(params![paths::name(file), NOTE])? {
                files::remove(file)?;
            }
        }
        edit.commit()
    }

    /// In the order in which they were made.
    pub fn changes(&self, choice: Choice) -> Result<Vec<Change>> {
        let (filter, id) = match choice {
            Choice::Id(id) => ("WHERE id = ?1 OR call = ?1", Some(id)),
            _ => ("", None),
        };
        let mut chosen = self.index.prepare(&format!("SELECT * FROM changes {filter} ORDER BY rowid"))?;
        let all = chosen.query_and_then(rusqlite::params_from_iter(id), |row| self.change(row))?;
        let mut all = all.collect::<Result<Vec<_>>>()?;
        if let Choice::Under(place) = choice {
            all.retain(|change| change.path.starts_with(place));
        }
        Ok(all)
    }

    pub fn written(&self, path: &Path) -> Result<Option<Written>> {
        let mut known = self.index.prepare_cached("SELECT identity, sha256 FROM written WHERE path = ?")?;
        let written = |row: &Row| Ok(Written { identity: row.get(0)?, sha256: row.get(1)? });
        Ok(known.query_row([paths::to_bytes(path)], written).optional()?)
    }

    pub fn set_written(&mut self, path: &Path, written: Option<Written>) -> Result<()> {
        let (edit, path) = (self.edit(false)?, paths::to_bytes(path));
        match written {
            Some(Written { identity, sha256 }) => {
                let row = params![path, identity, sha256, Timestamp::now().as_microsecond()];
                edit.index.prepare_cached("INSERT OR REPLACE INTO written VALUES (?, ?, ?, ?)")?.execute(row)
            }
            None => edit.index.prepare_cached("DELETE FROM written WHERE path = ?")?.execute([path]),
        }?;
        edit.commit()
    }

    pub fn disown(&self) -> Result<&Self> {
        Ok(self.index.execute("DELETE FROM written", []).map(|_| self)?)
    }

    fn change(&self, row: &Row) -> Result<Change> {
        Ok(Change {
            id: row.get("id")?,
            call: row.get("call")?,
            time: Timestamp::from_microsecond(row.get("time")?)?,
            plugin: self.plugin.clone(),
            tool: row.get("tool")?,
            path: paths::from_bytes(row.get_ref("path")?.as_blob()?),
            before: serde_json::from_str(row.get_ref("before")?.as_str()?)?,
            bytes: row.get::<_, i64>("bytes")? as u64,
            is_own: row.get::<_, u8>("rank")? == OWN_COPY,
        })
    }

    /// What is not durable still outlasts a killed server.
    fn edit(&mut self, is_durable: bool) -> Result<Edit<'_>> {
        self.index.pragma_update(None, "synchronous", if is_durable { "FULL" } else { "NORMAL" })?;
        let index = self.index.transaction_with_behavior(TransactionBehavior::Immediate)?;
        Ok(Edit { index, folder: &self.folder, dropped: Vec::new() })
    }
}

impl Edit<'_> {
    fn expire(&mut self) -> Result<()> {
        let mut expire =
            self.index.prepare_cached("DELETE FROM changes WHERE rank IN (0, 1, 2) AND time < ? RETURNING id")?;
        let expired = expire.query_map([ago(KEPT_FOR)], |row| row.get(0))?;
        self.dropped.extend(expired.collect::<rusqlite::Result<Vec<String>>>()?);
        Ok(())
    }

    /// Only a copy of the user's pushes out another, and only one that is no longer protected.
    fn make_room(&mut self, cost: i64, rank: u8, quota: i64) -> Result<bool> {
        let sum = |edit: &Self, query: &str, bound: i64| {
            edit.index.prepare_cached(query)?.query_row([bound], |row| row.get::<_, i64>(0))
        };
        let used_from = |edit: &Self, rank: u8| sum(edit, "SELECT sum(cost) FROM usage WHERE rank >= ?", rank.into());
        let protected = "SELECT coalesce(sum(cost), 0) FROM changes WHERE rank = 2 AND time >= ?";
        if used_from(self, USERS_COPY)? + cost > quota
            && (rank != USERS_COPY || sum(self, protected, ago(PROTECTED_FOR))? + cost > quota)
        {
            return Ok(false);
        }
        while used_from(self, OWN_COPY)? + cost > quota {
            let first = "SELECT id, rank FROM changes ORDER BY rank, time LIMIT 1";
            match self.index.query_row(first, [], |row| Ok((row.get(0)?, row.get(1)?)))? {
                (id, OWN_COPY) => self.drop_copy(id),
                (id, _) => self.delete(id),
            }?;
        }
        Ok(true)
    }

    /// A note stays, so that undoing the call can say what is missing.
    fn drop_copy(&mut self, id: String) -> Result<()> {
        let update = "UPDATE changes SET before = ?, rank = ?, cost = cost - bytes, bytes = 0 WHERE id = ?";
        self.index.prepare_cached(update)?.execute(params![serde_json::to_string(&Before::Dropped)?, NOTE, id])?;
        self.dropped.push(id);
        Ok(())
    }

    fn delete(&mut self, id: String) -> Result<()> {
        self.index.prepare_cached("DELETE FROM changes WHERE id = ?")?.execute([&id])?;
        self.dropped.push(id);
        Ok(())
    }

    fn commit(self) -> Result<()> {
        self.index.commit()?;
        Ok(self.dropped.iter().try_for_each(|id| files::remove(&self.folder.join(id)))?)
    }
}

/// The plugin's folder, and what is wrong there.
pub fn explain(home: &Home, plugin: &str, fault: &anyhow::Error) -> String {
    let is_full = fault.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::StorageFull)
        || database::is_disk_full(&home.undo());
    let cause = if is_full { "the disk is full; free some space and try again".into() } else { format!("{fault:#}") };
    format!("{}: {cause}", home.undo().join(plugin).display())
}

fn copy(mut contents: &File, bytes: u64, to: &Path) -> io::Result<()> {
    let mut file = private::open_or_create(to, fs::OpenOptions::new().write(true).truncate(true))?;
    contents.rewind()?;
    io::copy(&mut io::Read::take(contents, bytes), &mut file)?;
    folder::copy_attributes(contents, &file);
    file.sync_all()?;
    files::sync_folder(&to.with_file_name(""))
}

fn ago(age: SignedDuration) -> i64 {
    (Timestamp::now() - age).as_microsecond()
}
