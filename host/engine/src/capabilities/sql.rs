//! The manifest's fixed statements, on a SQLite file that another program may be writing.
//!
//! Each query has a read-only connection of its own and follows SQLite's locking. So it sees one
//! committed state, with what is still in the write-ahead log, and holds nothing between queries.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bulkhead_manifest::{Access, DatabaseSlot};
use bulkhead_policy::denial::Denial;
use bulkhead_policy::places::{Intent, LastLink, Places};
use bulkhead_policy::text::shortened;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql};

use crate::audit::{Action, Target};
use crate::call::Call;
use crate::wit::sql::{Host, Rows, Value};
use crate::wit::{Error, ErrorKind};

const MAX_ROWS: usize = 10_000;
const MAX_RESULT_BYTES: usize = 32 << 20;
const MAX_VALUE_BYTES: i32 = 4 << 20;
const MAX_PATTERN_BYTES: i32 = 256;
const LOCK_WAIT: Duration = Duration::from_secs(5);
/// SQLite's instructions between two looks at the call's limits.
const CHECK_INTERVAL: i32 = 50;
/// The files that SQLite opens beside a database.
const COMPANIONS: [&str; 3] = ["-wal", "-shm", "-journal"];

/// A function cannot be interrupted, so those whose time can grow with the square of their input are left out.
const FUNCTIONS: &str = "-> ->> abs avg char coalesce concat concat_ws count date datetime dense_rank first_value glob \
    group_concat hex if ifnull iif json json_array json_array_length json_extract json_group_array json_group_object \
    json_object json_type json_valid julianday lag last_value lead length like lower max min nullif octet_length rank \
    round row_number sign strftime string_agg substr substring sum time total typeof unicode unixepoch upper";

pub struct Sql<'a>(pub &'a mut Call);

impl Host for Sql<'_> {
    fn query(&mut self, slot: String, statement: String, parameters: Vec<Value>) -> Result<Rows, Error> {
        let refuse = |error: &Error| self.0.witness().refusal("sql", error, || vec![Target::query(&slot, &statement)]);
        query(self.0, &slot, &statement, &parameters).inspect_err(refuse)
    }
}

fn query(call: &Call, slot: &str, name: &str, parameters: &[Value]) -> Result<Rows, Error> {
    let database = call.plugin.manifest().databases.get(slot).ok_or_else(|| Denial::undeclared("databases", slot))?;
    let statements = format!("databases.{slot}.statements");
    let sql = database.statements.get(name).ok_or_else(|| Denial::undeclared(&statements, name))?;
    let path = call.with_places(|places| locate(places, database))?;
    let explain = |error| explain(call, &path, &format!("{slot}.{name}"), error);

    let connection = open(call, &path).map_err(explain)?;
    call.witness().read(Target::file(&path, Action::Read, None));
    let mut statement = connection.prepare(sql).map_err(explain)?;
    // VACUUM does not ask the authorizer.
    if !statement.readonly() || statement.column_count() == 0 {
        return Err(not_a_query(&format!("{slot}.{name}")));
    }
    let columns: Vec<String> = statement.column_names().map(Into::into).collect();
    let mut cursor = statement.query(rusqlite::params_from_iter(parameters)).map_err(explain)?;
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while let Some(row) = cursor.next().map_err(explain)? {
        let values: Vec<Value> = (0..columns.len()).map(|column| row.get_ref_unwrap(column).into()).collect();
        let row_bytes = values.iter().map(Value::size).sum();
        call.reserve_memory(row_bytes)?;
        bytes += row_bytes;
        if rows.len() == MAX_ROWS || bytes > MAX_RESULT_BYTES {
            let message = format!(
                "`{slot}.{name}` gives more than {MAX_ROWS} rows or {} MiB; ask for a page at a time",
                MAX_RESULT_BYTES >> 20
            );
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        rows.push(values);
    }
    Ok(Rows { columns, rows })
}

/// SQLite opens files by their paths, and follows no link at the end of one. These lie directly in
/// the granted folder, so nothing that is swapped in there can lead out of it.
fn locate(places: Places, DatabaseSlot { dir, file, .. }: &DatabaseSlot) -> Result<PathBuf, Error> {
    let entry =
        |name: &str| places.locate(dir, name, Access::Read, Intent::Name, LastLink::Keep).map(|place| place.path);
    let path = entry(file)?;
    let companions = COMPANIONS.iter().map(|suffix| entry(&format!("{file}{suffix}")));
    for opened in companions.chain([Ok(path.clone())]) {
        let opened = opened?;
        if opened.symlink_metadata().is_ok_and(|entry| !entry.is_file()) {
            let message =
                format!("{} is a link or not a regular file; grant the folder that it is in", opened.display());
            return Err(Error::new(ErrorKind::Forbidden, message));
        }
    }
    match path.exists() {
        true => Ok(path),
        false => Err(Error::new(ErrorKind::NotFound, format!("{} does not exist", path.display()))),
    }
}

fn open(call: &Call, path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NOFOLLOW | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(LOCK_WAIT.min(call.budget.remaining()))?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    // A quoted column that has gone would otherwise be read as text.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_BYTES)?;
    // A sort then counts against the memory limit, and cannot fill the disk.
    connection.execute_batch("PRAGMA temp_store = MEMORY")?;

    let (budget, cancellation) = (call.budget, call.request.cancellation.clone());
    let memory_ceiling = memory_used() + (call.plugin.limits.memory_mb() << 20) as i64;
    let must_stop = move || {
        cancellation.is_cancelled()
            || budget.remaining().is_zero()
            || budget.is_out_of_processor_time()
            || memory_used() > memory_ceiling
    };
    connection.progress_handler(CHECK_INTERVAL, Some(must_stop))?;
    connection.authorizer(Some(authorize))?;
    Ok(connection)
}

/// SQLite counts for the whole process, so a query is held to the growth since it began.
fn memory_used() -> i64 {
    // SAFETY: it takes no arguments, and reads a counter under SQLite's own mutex.
    unsafe { rusqlite::ffi::sqlite3_memory_used() }
}

fn authorize(context: AuthContext) -> Authorization {
    match context.action {
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Recursive => Authorization::Allow,
        AuthAction::Function { function_name } if FUNCTIONS.split(' ').any(|name| name == function_name) => {
            Authorization::Allow
        }
        _ => Authorization::Deny,
    }
}

fn not_a_query(statement: &str) -> Error {
    let message = format!("`{statement}` must be one SELECT that uses only the functions in docs/sql.md");
    Error::new(ErrorKind::Forbidden, message)
}

fn explain(call: &Call, path: &Path, statement: &str, error: rusqlite::Error) -> Error {
    let (path, limits) = (path.display(), &call.plugin.limits);
    let over = |kind, what: &str, key, limit| {
        Error::new(kind, call.plugin.advisor.over_limit(&format!("`{statement}` {what}"), key, limit))
    };
    let cause = match &error {
        rusqlite::Error::SqlInputError { msg, .. } => shortened(msg, 400),
        other => shortened(&other.to_string(), 400),
    };
    match (error.sqlite_error_code(), &error) {
        (_, rusqlite::Error::MultipleStatement) => not_a_query(statement),
        _ if cause.starts_with("not authorized") => not_a_query(statement),
        (_, rusqlite::Error::InvalidParameterCount(_, wanted)) => {
            Error::new(ErrorKind::InvalidArgument, format!("`{statement}` takes {wanted} parameters"))
        }
        (Some(ErrorCode::OperationInterrupted), _) if call.budget.is_out_of_processor_time() => {
            over(ErrorKind::LimitExceeded, "used too much processor time", "cpu_seconds", limits.cpu_seconds())
        }
        (Some(ErrorCode::OperationInterrupted), _) if call.budget.remaining().is_zero() => {
            over(ErrorKind::Timeout, "took too long", "wall_seconds", limits.wall_seconds())
        }
        (Some(ErrorCode::OperationInterrupted), _) if !call.request.cancellation.is_cancelled() => {
            over(ErrorKind::LimitExceeded, "used too much memory", "memory_mb", limits.memory_mb())
        }
        (Some(ErrorCode::TooBig), _) => Error::new(
            ErrorKind::LimitExceeded,
            format!("a value in `{statement}` is larger than {} MiB", MAX_VALUE_BYTES >> 20),
        ),
        (Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked), _) => {
            Error::new(ErrorKind::Conflict, format!("another program keeps {path} locked; try again"))
        }
        _ => Error::new(ErrorKind::Failed, format!("cannot run `{statement}` on {path}: {cause}")),
    }
}

impl Value {
    fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) => text.len(),
                Self::Blob(bytes) => bytes.len(),
                _ => 0,
            }
    }
}

impl ToSql for Value {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Integer(integer) => ValueRef::Integer(*integer),
            Self::Real(real) => ValueRef::Real(*real),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(parameter)
    }
}

impl From<ValueRef<'_>> for Value {
    fn from(value: ValueRef) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(integer) => Self::Integer(integer),
            ValueRef::Real(real) => Self::Real(real),
            ValueRef::Text(text) => Self::Text(String::from_utf8_lossy(text).into()),
            ValueRef::Blob(bytes) => Self::Blob(bytes.into()),
        }
    }
}
