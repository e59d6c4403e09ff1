//! Bulkhead's own SQLite files, which all servers on a home share.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use bulkhead_sys::{files, locks};
use rusqlite::Connection;

pub const PAGE_BYTES: u64 = 4096;
const LOCK_PATIENCE: Duration = Duration::from_secs(10);
/// What SQLite needs for its own files beside a database, and gives back when it fails.
const WORKING_BYTES: usize = 64 << 10;

/// Opens a file of this format, or makes it with `schema`.
pub fn open(file: &Path, format: u32, schema: &str) -> Result<Connection> {
    // SQLite does not wait for another process while it switches a new file to WAL mode.
    let _others_wait = locks::lock_folder_within(&file.with_file_name(""), LOCK_PATIENCE)?;
    let connection = Connection::open(file)?;
    connection.busy_timeout(LOCK_PATIENCE)?;
    match connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? {
        found if found == format => {}
        0 => connection.execute_batch(&format!(
            "PRAGMA page_size = {PAGE_BYTES};
             PRAGMA journal_mode = WAL;
             BEGIN; {schema}; PRAGMA user_version = {format}; COMMIT;"
        ))?,
        newer => bail!("it has format {newer}, and this Bulkhead reads format {format}; upgrade Bulkhead"),
    }
    Ok(connection)
}

/// SQLite reports a full disk as an I/O error, or with the same code as a database that has reached its size limit.
pub fn is_disk_full(folder: &Path) -> bool {
    files::check_room(folder, WORKING_BYTES).is_err_and(|error| error.kind() == std::io::ErrorKind::StorageFull)
}
