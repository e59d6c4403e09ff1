//! Each plugin's private key-value store: one SQLite file, which every server on the home shares.

use std::io;
use std::path::PathBuf;
use std::sync::Mutex;

use bulkhead_policy::home::Home;
use bulkhead_policy::plugin::Plugin;
use bulkhead_sys::files;
use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior, params};

use crate::call::Call;
use crate::database::{self, PAGE_BYTES};
use crate::wit::store::Host;
use crate::wit::{Error, ErrorKind};

const FORMAT_VERSION: u32 = 1;
/// Marks a file that holds nothing of its earlier values.
const WIPED: u32 = 1;
const MAX_KEY_BYTES: usize = 1024;

pub struct Store<'a> {
    pub call: &'a Call,
    pub database: &'a Database,
}

pub struct Database {
    folder: PathBuf,
    file: PathBuf,
    limit_mb: u64,
    /// Opened on first use, so that a plugin without a store costs nothing.
    connection: Mutex<Option<Connection>>,
}

pub fn erase(home: &Home, plugin: &str) -> io::Result<()> {
    ["db", "db-wal", "db-shm"]
        .iter()
        .try_for_each(|ending| files::remove(&home.stores().join(format!("{plugin}.{ending}"))))
}

impl Database {
    pub fn of(plugin: &Plugin) -> Self {
        let (folder, limit_mb) = (plugin.advisor.home.stores(), plugin.limits.store_mb());
        Self { file: folder.join(format!("{}.db", plugin.name())), folder, limit_mb, connection: Mutex::default() }
    }

    fn open(&self) -> anyhow::Result<Connection> {
        let schema = "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL)";
        let connection = database::open(&self.file, FORMAT_VERSION, schema)?;
        let pages = (self.limit_mb << 20) / PAGE_BYTES;
        connection.execute_batch(&format!(
            "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA max_page_count = {pages};"
        ))?;
        // Without `secure_delete`, replaced values stayed in the file. If the disk is too full, a later open tries again.
        if connection.pragma_query_value(None, "application_id", |row| row.get::<_, u32>(0))? != WIPED {
            _ = connection.execute_batch(&format!("VACUUM; PRAGMA application_id = {WIPED};"));
            _ = empty_log(&connection);
        }
        Ok(connection)
    }
}

impl Store<'_> {
    fn with_store<T>(
        &mut self,
        key: &str,
        action: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        if key.len() > MAX_KEY_BYTES {
            return Err(Error::new(ErrorKind::LimitExceeded, format!("a store key has at most {MAX_KEY_BYTES} bytes")));
        }
        let (plugin, store) = (self.call.granted()?, self.database);
        let is_disk_full = || database::is_disk_full(&store.folder);
        let failed = |error: &dyn std::fmt::Display| {
            let cause = if is_disk_full() { &"the disk is full; free some space and try again" } else { error };
            Error::new(ErrorKind::Failed, format!("cannot use the store {}: {cause:#}", store.file.display()))
        };
        let mut connection = store.connection.lock().unwrap();
        let connection = match &mut *connection {
            Some(connection) => connection,
            closed => closed.insert(store.open().map_err(|error| failed(&error))?),
        };
        action(connection).map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) if !is_disk_full() => {
                let message = plugin.advisor.over_limit("the plugin's store is full", "store_mb", store.limit_mb);
                Error::new(ErrorKind::LimitExceeded, message)
            }
            _ => failed(&error),
        })
    }
}

impl Host for Store<'_> {
    fn get(&mut self, key: String) -> Result<Option<Vec<u8>>, Error> {
        self.with_store(&key, |store| get(store, &key))
    }

    fn set(&mut self, key: String, value: Vec<u8>) -> Result<(), Error> {
        self.call.witness().stored();
        self.with_store(&key, |store| put(store, &key, Some(&value)))
    }

    fn set_lightly(&mut self, key: String, value: Vec<u8>) -> Result<(), Error> {
        self.call.witness().stored();
        self.with_store(&key, |store| {
            store.pragma_update(None, "synchronous", "NORMAL")?;
            let written = put(store, &key, Some(&value));
            store.pragma_update(None, "synchronous", "FULL").and(written)
        })
    }

    fn delete(&mut self, key: String) -> Result<(), Error> {
        self.call.witness().stored();
        self.with_store(&key, |store| put(store, &key, None).and_then(|()| empty_log(store)))
    }

    fn keys(&mut self, prefix: String) -> Result<Vec<String>, Error> {
        self.with_store(&prefix, |store| {
            let mut from_prefix = store.prepare_cached("SELECT key FROM entries WHERE key >= ? ORDER BY key")?;
            let keys = from_prefix.query_map([&prefix], |row| row.get::<_, String>(0))?;
            keys.take_while(|key| key.as_ref().map_or(true, |key| key.starts_with(&prefix))).collect()
        })
    }

    fn swap(&mut self, key: String, expected: Option<Vec<u8>>, value: Option<Vec<u8>>) -> Result<bool, Error> {
        self.call.witness().stored();
        self.with_store(&key, |store| {
            let transaction = store.transaction_with_behavior(TransactionBehavior::Immediate)?;
            if get(&transaction, &key)? != expected {
                return Ok(false);
            }
            put(&transaction, &key, value.as_deref())?;
            transaction.commit().map(|()| true)
        })
    }
}

/// The write-ahead log still has the pages as they were.
fn empty_log(store: &Connection) -> rusqlite::Result<()> {
    store.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
}

fn get(store: &Connection, key: &str) -> rusqlite::Result<Option<Vec<u8>>> {
    store.prepare_cached("SELECT value FROM entries WHERE key = ?")?.query_row([key], |row| row.get(0)).optional()
}

fn put(store: &Connection, key: &str, value: Option<&[u8]>) -> rusqlite::Result<()> {
    match value {
        Some(value) => {
            store.prepare_cached("INSERT OR REPLACE INTO entries VALUES (?, ?)")?.execute(params![key, value])
        }
        None => store.prepare_cached("DELETE FROM entries WHERE key = ?")?.execute([key]),
    }
    .map(drop)
}
