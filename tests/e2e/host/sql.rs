use std::fs;
#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering};

use bulkhead_tests::{Client, Outcome, Sandbox, TestPlugin};
use rusqlite::Connection;
use serde_json::{Value, json};

use super::{assert_says, assert_still_answers};

// No name on Windows has a `?`.
const GRANT: &str =
    if cfg!(windows) { "dirs.library = '~/Bibliothèque #%'" } else { "dirs.library = '~/Bibliothèque ?#%'" };
const FILE: &str = if cfg!(windows) { "Bibliothèque #%/catalog.db" } else { "Bibliothèque ?#%/catalog.db" };
const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

/// The statements are named `s0`, `s1` and so on. The writer stays open, and never moves its log into the file.
fn setup(table: &str, statements: &[&str]) -> (Sandbox, Connection, Client) {
    let plugin = TestPlugin::probe().with(|manifest| {
        let named = statements.iter().enumerate().map(|(index, sql)| (format!("s{index}"), sql.to_string()));
        manifest.databases.get_mut("catalog").unwrap().statements.extend(named);
    });
    let sandbox = plugin.sandbox(table);
    let writer = create(&sandbox, FILE);
    let client = sandbox.serve(&[]);
    (sandbox, writer, client)
}

fn create(sandbox: &Sandbox, file: &str) -> Connection {
    let writer = Connection::open(sandbox.write(file, "")).unwrap();
    let script = "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = OFF;
        CREATE TABLE books (id INTEGER PRIMARY KEY, title TEXT, copies INTEGER);
        INSERT INTO books VALUES (1, 'Émile', 10), (2, 'Walden', 0);";
    writer.execute_batch(script).unwrap();
    writer
}

fn query(client: &Client, statement: &str, parameters: Value) -> Outcome {
    client.call("query", json!({"slot": "catalog", "statement": statement, "parameters": parameters}))
}

fn titles(client: &Client) -> Outcome {
    query(client, "titles", json!([]))
}

fn both_titles() -> Value {
    json!([{"title": "Émile"}, {"title": "Walden"}])
}

#[test]
fn parameters_are_values_and_keep_their_types() {
    let statements = [
        "SELECT ?1 a, ?2 b, ?3 c, ?4 d, ?5 e",
        "SELECT id FROM books WHERE title = ?1",
        "SELECT upper(title) t FROM books WHERE id IN (SELECT value FROM json_each(?1))",
    ];
    let (_sandbox, _writer, client) = setup(GRANT, &statements);
    assert_eq!(
        query(&client, "s0", json!([null, i64::MIN, 1.5, "a\0é", [0, 255]])).ok(),
        json!([{"a": null, "b": i64::MIN, "c": 1.5, "d": "a\0é", "e": [0, 255]}])
    );
    assert_eq!(query(&client, "s1", json!(["Walden"])).ok(), json!([{"id": 2}]));
    assert_eq!(query(&client, "s1", json!(["' OR 1 = 1; --"])).ok(), json!([]));
    assert_eq!(query(&client, "s2", json!(["[2, 3]"])).ok(), json!([{"t": "WALDEN"}]));
    assert_says(&query(&client, "s1", json!([])).refused("invalid_argument"), "takes 1 parameters");
    query(&client, "s1", json!([1, 2])).refused("invalid_argument");
}

#[test]
fn a_live_database_is_read_with_its_log_and_without_open_transactions() {
    let (sandbox, writer, client) = setup(GRANT, &[]);
    assert!(!fs::read(sandbox.path(FILE)).unwrap().windows(6).any(|bytes| bytes == b"Walden"));
    writer.execute_batch("BEGIN; INSERT INTO books VALUES (3, 'Ulysses', 1)").unwrap();
    assert_eq!(titles(&client).ok(), both_titles());
    writer.execute_batch("COMMIT").unwrap();
    assert_eq!(titles(&client).ok()[2], json!({"title": "Ulysses"}));

    let is_blocked: bool = writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)).unwrap();
    assert!(!is_blocked, "a finished query still holds a lock");
    drop(writer);
    let before = fs::read(sandbox.path(FILE)).unwrap();
    assert_eq!(titles(&client).ok()[2], json!({"title": "Ulysses"}));
    assert_eq!(fs::read(sandbox.path(FILE)).unwrap(), before);
}

#[test]
fn queries_beside_a_busy_writer_see_whole_transactions() {
    let (_sandbox, writer, client) = setup(GRANT, &["SELECT sum(copies) total, max(copies) most FROM books"]);
    let most = || {
        let sent: Vec<_> = (0..8)
            .map(|_| client.begin("query", json!({"slot": "catalog", "statement": "s0", "parameters": []})))
            .collect();
        let rows: Vec<Value> = sent.into_iter().map(|call| call.wait().ok()[0].clone()).collect();
        assert!(rows.iter().all(|row| row["total"] == 10), "{rows:?}");
        rows[0]["most"].as_i64().unwrap()
    };
    most();
    let is_done = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(move || {
            writer.execute_batch("PRAGMA wal_autocheckpoint = 4").unwrap();
            let transfer = "BEGIN; UPDATE books SET copies = copies + 1 WHERE id = 1;
                UPDATE books SET copies = copies - 1 WHERE id = 2; COMMIT";
            for _ in (0..100_000).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                writer.execute_batch(transfer).unwrap();
            }
        });
        client.wait_until(|_| most() > 500);
        is_done.store(true, Ordering::Relaxed);
    });
}

#[test]
fn only_declared_statements_run() {
    let (sandbox, _writer, client) = setup(GRANT, &[]);
    assert_says(&query(&client, "SELECT 1", json!([])).refused("forbidden"), "databases.catalog.statements");
    client.call("query", json!({"slot": "other", "statement": "titles", "parameters": []})).refused("forbidden");
    assert_says(&sandbox.run(["audit", "--json"]).ok(), "\"sql\"");
    assert_says(&sandbox.run(["plugin", "inspect", "probe"]).ok(), "SELECT title FROM books");
}

#[test]
fn a_declared_statement_can_only_read_its_own_file() {
    let statements = [
        "DELETE FROM books",
        "UPDATE books SET title = '' RETURNING id",
        "WITH one AS (SELECT 9) INSERT INTO books (id) SELECT * FROM one RETURNING id",
        "SELECT 1; DELETE FROM books",
        "SELECT 1; SELECT 2",
        "CREATE TEMP TABLE copy AS SELECT * FROM books",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'copy.db'",
        "BEGIN EXCLUSIVE",
        "PRAGMA journal_mode = DELETE",
        "PRAGMA hard_heap_limit = 1",
        "SELECT * FROM pragma_database_list",
        "SELECT load_extension('other')",
        "SELECT instr(title, 'a') FROM books",
    ];
    let (sandbox, _writer, client) = setup(GRANT, &statements);
    for (index, statement) in statements.iter().enumerate() {
        let outcome = query(&client, &format!("s{index}"), json!([]));
        assert_eq!(outcome.structured["error"]["code"], "forbidden", "{statement}: {}", outcome.text);
    }
    assert_eq!(titles(&client).ok(), both_titles());
    assert!(!sandbox.path("copy.db").exists() && !sandbox.path("other.db").exists());
}

#[test]
#[cfg(unix)]
fn the_file_must_lie_in_a_granted_folder() {
    let (sandbox, writer, client) = setup("", &[]);
    assert_says(&titles(&client).refused("not_granted"), "grant probe dirs.library=");
    sandbox.configure_trusting(&format!("[plugins.probe]\n{GRANT}"));
    client.wait_until(|client| !titles(client).is_error);
    assert_eq!(titles(&client).ok(), both_titles());
    drop(writer);

    let _private = create(&sandbox, "private/secret.db");
    let log = sandbox.path(&format!("{FILE}-wal"));
    symlink(sandbox.path("private/secret.db-wal"), &log).unwrap();
    titles(&client).refused("forbidden");
    fs::remove_file(log).unwrap();

    fs::remove_file(sandbox.path(FILE)).unwrap();
    assert_says(&titles(&client).refused("not_found"), "catalog.db does not exist");
    assert!(!sandbox.path(FILE).exists());
    symlink(sandbox.path("private/secret.db"), sandbox.path(FILE)).unwrap();
    titles(&client).refused("forbidden");

    let _hosts = create(&sandbox, ".bulkhead/catalog.db");
    sandbox.run(["grant", "probe", "dirs.library=~/.bulkhead"]).ok();
    assert_says(&titles(&client).refused("forbidden"), "belongs to Bulkhead itself");
}

#[test]
fn a_changed_schema_or_a_broken_file_is_an_error() {
    let (sandbox, writer, client) = setup(GRANT, &["SELECT \"title\" FROM books"]);
    writer.execute_batch("ALTER TABLE books RENAME title TO name").unwrap();
    assert_says(&titles(&client).refused("failed"), "no such column: title");
    assert_says(&query(&client, "s0", json!([])).refused("failed"), "no such column");
    drop(writer);
    sandbox.write(FILE, "This is no database. ".repeat(50));
    assert_says(&titles(&client).refused("failed"), "not a database");
}

#[test]
fn rows_size_memory_and_time_are_bounded() {
    let statements = [
        &format!("{ENDLESS} SELECT i FROM n LIMIT ?1"),
        &format!("{ENDLESS} SELECT ?1 FROM n"),
        &format!("{ENDLESS} SELECT i, ?1 || i FROM n ORDER BY -i"),
        "SELECT hex(hex(hex(?1)))",
        &format!("{ENDLESS} SELECT count(*) FROM n"),
    ];
    let (sandbox, _writer, client) = setup(&format!("{GRANT}\nlimits.memory_mb = 64"), &statements);
    let large = json!(["x".repeat(1 << 20)]);
    assert_eq!(query(&client, "s0", json!([10_000])).ok().as_array().unwrap().len(), 10_000);
    assert_says(&query(&client, "s0", json!([10_001])).refused("limit_exceeded"), "10000 rows");
    assert_says(&query(&client, "s1", large.clone()).refused("limit_exceeded"), "32 MiB");
    assert_says(&query(&client, "s2", large.clone()).refused("limit_exceeded"), "limits.memory_mb");
    assert_says(&query(&client, "s3", large).refused("limit_exceeded"), "4 MiB");

    for (key, code) in [("cpu_seconds", "limit_exceeded"), ("wall_seconds", "timeout")] {
        sandbox.configure_trusting(&format!("[plugins.probe]\n{GRANT}\nlimits.{key} = 1"));
        // A running server would keep the limit before for a moment, as lifting it widens the grant.
        let client = sandbox.serve(&[]);
        assert_says(&query(&client, "s4", json!([])).refused(code), key);
        assert_still_answers(&client);
    }
    sandbox.configure_trusting("[plugins.probe]");
    assert_still_answers(&client);
}

#[test]
fn a_manifest_must_declare_a_plain_file_in_one_folder() {
    let faulty = |dir: &str, file: &str| {
        let plugin = TestPlugin::probe().with(|manifest| {
            let database = manifest.databases.get_mut("catalog").unwrap();
            (database.dir, database.file) = (dir.into(), file.into());
        });
        plugin.sandbox("").run(["plugin", "inspect", "probe"])
    };
    faulty("library", "../catalog.db").fails_with("without a folder");
    faulty("work", "catalog.db").fails_with("`single = true`");
    let undeclared = TestPlugin::probe().with(|manifest| manifest.databases.clear());
    undeclared.sandbox("").run(["plugin", "inspect", "probe"]).fails_with("declares no `databases`");
}

#[test]
fn a_folder_that_only_programs_write_is_read_only_for_the_plugin() {
    let plugin = TestPlugin::probe().with(|manifest| manifest.dirs.get_mut("work").unwrap().programs_write = true);
    let sandbox = plugin.sandbox("dirs.work = \"~/work\"");
    sandbox.write("work/a.txt", "kept");
    let client = sandbox.serve(&[]);
    let file =
        |op: &str| client.call("file", json!({"op": op, "slot": "work", "path": "a.txt", "text": "new", "number": 0}));
    for change in ["write", "append", "truncate", "remove"] {
        file(change).refused("forbidden");
    }
    assert_eq!(file("read").ok(), "kept");
}
