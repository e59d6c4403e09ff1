//! The stand-in's daemon. It keeps a real SQLite file open in WAL mode, as papio's does.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::{fs, thread};

use bulkhead_tests::papio::{Answer, Question};
use rusqlite::Connection;
use serde_json::{Value, json};

use super::text;

pub const NOW: &str = "2026-03-01T10:00:00Z";
pub const DIGEST: &str = "5d1f5d1f";

const TABLES: &str = "
    PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS events (seq INTEGER PRIMARY KEY AUTOINCREMENT, job_id, at, kind, detail_json);
    CREATE TABLE IF NOT EXISTS exports (id INTEGER PRIMARY KEY, job_id, kind, idempotency_key, path, result_json,
        created_at);
    CREATE TABLE IF NOT EXISTS jobs (id, policy_json);
    CREATE TABLE IF NOT EXISTS artifacts (sha256, size_bytes, mime, page_count, text_chars, ocr_used, encrypted,
        has_active_content, identity_result, path, created_at);";

pub struct Daemon {
    state: Arc<Mutex<State>>,
}

pub struct State {
    pub data: PathBuf,
    pub database: Connection,
    pub questions: Vec<Question>,
    /// Answers by command, in place of the usual ones.
    pub scripted: BTreeMap<&'static str, Answer>,
    /// Commands and flags that this papio is too old for.
    pub lacks: Vec<&'static str>,
    pub jobs: Vec<Value>,
    /// The connections of commands that wait for a job.
    waiting: Vec<UnixStream>,
    batches: Vec<Value>,
    is_stopped: bool,
}

/// A command line, taken apart.
struct Line<'a> {
    name: String,
    flags: BTreeMap<&'a str, &'a str>,
    args: &'a [String],
}

impl Daemon {
    pub fn start(data: PathBuf) -> Self {
        let database = Connection::open(data.join("papio.db")).unwrap();
        database.execute_batch(TABLES).unwrap();
        _ = fs::remove_file(data.join("papio.sock"));
        let listener = UnixListener::bind(data.join("papio.sock")).unwrap();
        let (questions, scripted, lacks, jobs, waiting, batches) = Default::default();
        let state = State { data, database, questions, scripted, lacks, jobs, waiting, batches, is_stopped: false };
        let daemon = Self { state: Arc::new(Mutex::new(state)) };
        let state = daemon.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut state = state.lock().unwrap();
                if state.is_stopped {
                    return;
                }
                _ = state.serve(stream);
            }
        });
        daemon
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The command lines since this was last called, with `|` between their arguments. Help is left out.
    pub fn take_lines(&self) -> Vec<String> {
        let lines =
            std::mem::take(&mut self.state().questions).into_iter().map(|question| question.arguments.join("|"));
        lines.filter(|line| !line.starts_with("help|")).collect()
    }

    pub fn script(&self, command: &'static str, answer: Answer) {
        self.state().scripted.insert(command, answer);
    }

    /// Closes the database and the socket.
    pub fn stop(&self) {
        let Ok(mut state) = self.state.lock() else { return };
        if !std::mem::replace(&mut state.is_stopped, true) {
            state.database = Connection::open_in_memory().unwrap();
            _ = UnixStream::connect(state.data.join("papio.sock"));
            _ = fs::remove_file(state.data.join("papio.sock"));
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.stop();
    }
}

impl State {
    pub fn record(&self, job: Option<&str>, kind: &str, detail: &str) {
        let insert = "INSERT INTO events (job_id, at, kind, detail_json) VALUES (?1, ?2, ?3, ?4)";
        self.database.execute(insert, (job, NOW, kind, detail)).unwrap();
    }

    pub fn set_state(&mut self, job: &Value, state: &str) {
        self.jobs.iter_mut().find(|known| known["id"] == *job).unwrap()["state"] = state.into();
        self.record(job.as_str(), "job.transition", &json!({"to": state}).to_string());
    }

    fn serve(&mut self, mut stream: UnixStream) -> io::Result<()> {
        let question: Question = serde_json::from_str(&io::read_to_string(&stream)?)?;
        self.questions.push(question.clone());
        let line = Line::parse(&question.arguments);
        if line.flags.get("wait") == Some(&"true") {
            self.waiting.push(stream);
            return Ok(());
        }
        stream.write_all(&serde_json::to_vec(&self.answer(&line, &question.input))?)
    }

    fn answer(&mut self, line: &Line, input: &str) -> Answer {
        let echo = Answer::json(json!({"command": line.name, "flags": line.flags, "args": line.args}));
        if let Some(answer) = self.scripted.get(&*line.name) {
            return answer.clone();
        }
        match &*line.name {
            name if self.lacks.contains(&name) => {
                Answer::default().failing(1, "papio: unknown command; valid verbs: get")
            }
            "help" => Answer { stdout: super::help::of(&line.args.join(" "), &self.lacks), ..Answer::default() },
            "daemon status" => Answer::json(json!({"status": "ok", "version": "0.0.0-daemon"})),
            "acquire" => match line.flags.get("batch") {
                Some(&"-") => self.submit(input, line),
                file => Answer { reads: file.iter().map(Into::into).collect(), ..echo },
            },
            "search save" => Answer { writes: vec![(line.args[0].clone().into(), line.args[1].clone())], ..echo },
            "campaign report" => Answer { writes: vec![("campaigns/lock".into(), String::new())], ..echo },
            "batch report" if line.flags.contains_key("json") => self.report(&line.args[0]),
            "jobs list" => {
                let limit = line.flags.get("limit").map_or(100, |limit| limit.parse().unwrap());
                let jobs: Vec<_> = self.jobs.iter().rev().take(limit).collect();
                Answer::json(json!({"jobs": jobs, "truncated": self.jobs.len() > limit}))
            }
            "jobs get" => match self.jobs.iter().find(|job| job["id"] == line.args[0]) {
                Some(job) => Answer::json(json!({"job": job})),
                None => refusal("not_found", "no such job", None),
            },
            "zotio plan" => Answer::json(json!({"plans": [self.plan(&line.args[0])]})),
            "zotio import-backfill" => {
                let items: Vec<_> = self.jobs.iter().map(|job| json!({"job_id": job["id"]})).collect();
                Answer::json(json!({"would_import": items}))
            }
            _ if line.flags.contains_key("json") => echo,
            name => Answer { stdout: format!("# {name}\n"), ..Answer::default() },
        }
    }

    /// A DOI's suffix says what becomes of it: `owned`, `itemized`, `broken`, `invalid`, or anything else for a job.
    fn submit(&mut self, input: &str, command: &Line) -> Answer {
        let id = format!("batch-{:032x}", self.batches.len() + 1);
        let (mut entries, mut jobs) = (Vec::new(), Vec::new());
        for (index, line) in input.lines().enumerate() {
            let work: Value = serde_json::from_str(line).unwrap();
            let status = match work["doi"].as_str().and_then(|doi| doi.rsplit('/').next()) {
                Some("invalid") => return refusal("error", &format!("batch line {}: invalid DOI", index + 1), None),
                Some("owned") => "skipped_owned",
                Some("itemized") => "existing_item_attached",
                Some("broken") => "submission_failed",
                _ => "submitted",
            };
            let request = json!({"identifiers": {"doi": work["doi"]}});
            let mut entry = json!({"request_id": format!("{id}-{index}"), "status": status, "work": request});
            if matches!(status, "submitted" | "existing_item_attached") {
                let mut job =
                    json!({"id": format!("job_{:026x}", self.jobs.len() + 1), "state": "queued", "work": work});
                job["policy"] = json!({"auto_import": command.flags["auto-import"] == "true", "collection": command.flags.get("collection")});
                self.database
                    .execute("INSERT INTO jobs VALUES (?1, ?2)", (job["id"].as_str(), job["policy"].to_string()))
                    .unwrap();
                if status == "existing_item_attached" {
                    job["zotio_item_key"] = "ITEM0001".into();
                }
                self.record(job["id"].as_str(), "job.created", "{}");
                entry["job_id"] = job["id"].clone();
                jobs.push(json!({"job_id": job["id"], "state": "queued"}));
                self.jobs.push(job);
            }
            entries.push(entry);
        }
        let failed = entries.iter().filter(|entry| entry["status"] == "submission_failed").count();
        let manifest = manifest(&id, NOW, entries);
        let mut answer = Answer::json(json!({"jobs": jobs, "batch_id": id, "submitted": jobs.len(), "failed": failed}));
        answer.writes.push((format!("batches/{id}.json").into(), manifest.to_string()));
        self.batches.push(manifest);
        if failed > 0 { answer.failing(1, "papio: submitting batch work: refused") } else { answer }
    }

    fn plan(&self, job: &str) -> Value {
        let known = self.jobs.iter().find(|known| known["id"] == job);
        let plan = json!({
            "id": "zplan_1", "job_id": job, "route": "manifest_create", "confirmation_sha256": DIGEST,
            "collection": known.map(|known| &known["policy"]["collection"]),
            "manifest_path": self.data.join("zotio/item.json"),
        });
        fs::create_dir_all(self.data.join("zotio/plans")).unwrap();
        fs::write(self.data.join("zotio/plans/zplan_1.json"), plan.to_string()).unwrap();
        fs::write(self.data.join("zotio/item.json"), "{}").unwrap();
        plan
    }

    fn report(&self, id: &str) -> Answer {
        let Some(batch) = self.batches.iter().rfind(|batch| id == "latest" || batch["id"] == id) else {
            return refusal("not_found", "batch not found", None);
        };
        let works = batch["works"].as_array().unwrap().iter().map(|entry| {
            let outcome = match self.jobs.iter().find(|job| job["id"] == entry["job_id"]).map(|job| text(&job["state"]))
            {
                Some("queued") => "in_progress",
                Some("ready") => "acquired",
                Some(state) => state,
                None => "skipped_owned",
            };
            json!({"request_id": entry["request_id"], "job_id": entry["job_id"], "outcome": outcome})
        });
        Answer::json(json!({"batch_id": batch["id"], "works": works.collect::<Vec<_>>()}))
    }
}

pub fn manifest(id: &str, created_at: &str, works: Vec<Value>) -> Value {
    json!({"schema_version": "papio-batch-manifest/1", "id": id, "created_at": created_at, "works": works})
}

pub fn refusal(code: &str, message: &str, class: Option<&str>) -> Answer {
    Answer::default().failing(1, json!({"error": {"code": code, "message": message, "class": class}}))
}

impl<'a> Line<'a> {
    fn parse(arguments: &'a [String]) -> Self {
        let separator = arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len());
        let (flags, words): (Vec<&str>, Vec<&str>) =
            arguments[..separator].iter().map(String::as_str).partition(|argument| argument.starts_with("--"));
        let flags = flags.into_iter().map(|flag| flag[2..].split_once('=').unwrap_or((&flag[2..], "true")));
        Self { name: words.join(" "), flags: flags.collect(), args: arguments.get(separator + 1..).unwrap_or_default() }
    }
}
