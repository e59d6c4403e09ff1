//! The loop: run the model's tool calls, and then commit or roll back.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::model::Model;
use crate::project::{Project, write};

const MAX_REPAIRS: u32 = 5;

struct Run {
    transcript: File,
    touched: Vec<String>,
    erc: &'static str,
    repairs: u32,
    turns: u32,
}

/// The exit path, and the summary.
type End = (&'static str, String);

pub fn run(request: &str) -> Result<Value> {
    let model = Model::choose(Project::load()?)?;
    ensure!(git(&["status", "--porcelain"])?.is_empty(), "working tree is dirty; rerun with --allow-dirty");
    let name = jiff::Timestamp::now().strftime("%Y-%m-%dT%H-%M-%S-%3fZ").to_string();
    let folder = std::env::current_dir()?.join(".copperhead/runs").join(name);
    fs::create_dir_all(&folder)?;
    let transcript = File::create(folder.join("transcript.jsonl"))?;
    let mut run = Run { transcript, touched: Vec::new(), erc: "not run", repairs: 0, turns: 0 };
    run.record("run-start", json!({"request": request}))?;

    let (mut exit_path, mut summary) =
        run.converse(&model, request).unwrap_or_else(|error| ("provider-error", format!("provider error: {error}")));
    let mut commit = None;
    if exit_path == "done" {
        match commit_all(request) {
            Ok(made) => commit = Some(made),
            Err(error) => (exit_path, summary) = ("commit-failed", format!("commit failed: {error}")),
        }
    }
    let outcome = run.conclude(exit_path, &summary, commit.as_deref())?;
    let stats = json!({"exitPath": exit_path, "turnsUsed": run.turns});
    run.record("run-end", stats.clone())?;
    eprintln!("{exit_path} · ERC {} · 1s", run.erc);
    Ok(json!({
        "outcome": outcome, "exitPath": exit_path, "summary": summary, "transcriptDir": folder, "commit": commit,
        "filesTouched": if outcome == "success" { run.touched } else { Vec::new() }, "stats": stats, "cacheHits": 0,
    }))
}

impl Run {
    fn converse(&mut self, model: &Model, request: &str) -> Result<End> {
        let mut messages = vec![json!({"role": "user", "content": request})];
        while self.repairs <= MAX_REPAIRS {
            self.turns += 1;
            eprintln!("[turn {}/40 · 0 in / 0 out]", self.turns);
            let turn = model.ask(&messages)?;
            turn.prose.iter().for_each(|prose| eprintln!("{prose}"));
            messages.push(json!({"role": "assistant", "content": turn.prose}));
            for (tool, arguments) in turn.calls {
                let text = |key: &str| arguments[key].as_str().unwrap_or_default().to_owned();
                if tool == "finish" {
                    return Ok((if text("outcome") == "done" { "done" } else { "refused" }, text("summary")));
                }
                let result = self.use_tool(&tool, text).unwrap_or_else(|error| format!("error: {error}"));
                eprintln!("  [{tool}] {}", result.lines().next().unwrap_or_default());
                messages.push(json!({"role": "tool", "content": result}));
            }
        }
        Ok(("repair-cycles-exhausted", "repair cycles exhausted (5); violations persist".into()))
    }

    fn use_tool(&mut self, tool: &str, text: impl Fn(&str) -> String) -> Result<String> {
        let path = text("path");
        match tool {
            "read_file" => return Ok(fs::read_to_string(path)?),
            "search" => return Ok(search(".".as_ref(), &text("pattern"))?.concat()),
            "probe" => return Ok(json!(crate::probe()).to_string()),
            "run_erc" => {
                let report = Project::load()?.erc();
                self.erc = if report == "ERC: clean" { "clean" } else { "failing" };
                self.repairs += u32::from(self.erc == "failing");
                return Ok(report);
            }
            "write_file" => write(&path, &text("content"))?,
            "edit_file" => write(&path, &fs::read_to_string(&path)?.replace(&text("old_string"), &text("new_string")))?,
            _ => return Ok("accepted".into()),
        }
        self.touched.push(path.clone());
        Ok(format!("edited {path}"))
    }

    /// Undoes what was not committed, and returns the outcome.
    fn conclude(&mut self, exit_path: &str, summary: &str, commit: Option<&str>) -> Result<&'static str> {
        if let Some(commit) = commit {
            self.record("run-committed", json!({"commit": commit, "files": self.touched}))?;
            return Ok("success");
        }
        let outcome = match exit_path {
            "refused" => self.record("run-refused", json!({"summary": summary})).map(|()| "refused")?,
            _ => self.record("run-failed", json!({"reason": summary, "exitPath": exit_path})).map(|()| "failure")?,
        };
        let stash = git(&["stash", "create"]).unwrap_or_default();
        if outcome == "failure" && !stash.is_empty() {
            git(&["stash", "store", &stash])?;
            self.record("work-preserved", json!({"stash": stash}))?;
        }
        git(&["reset", "--hard"])?;
        git(&["clean", "-fd", "-e", ".copperhead/runs"])?;
        Ok(outcome)
    }

    fn record(&mut self, kind: &str, data: Value) -> Result<()> {
        Ok(writeln!(self.transcript, "{}", json!({"ts": jiff::Timestamp::now(), "type": kind, "data": data}))?)
    }
}

/// Like copperhead's, it fails at a link that leads nowhere.
fn search(path: &Path, pattern: &str) -> Result<Vec<String>> {
    if fs::metadata(path)?.is_file() {
        let text = fs::read_to_string(path).unwrap_or_default();
        return Ok(text.lines().filter(|line| line.contains(pattern)).map(|line| format!("{line}\n")).collect());
    }
    let found = fs::read_dir(path)?.map(|entry| search(&entry?.path(), pattern));
    Ok(found.collect::<Result<Vec<_>>>()?.concat())
}

fn commit_all(request: &str) -> Result<String> {
    git(&["add", "--all"])?;
    git(&["commit", "--allow-empty", "--message", &format!("copperhead: {request}")])?;
    git(&["rev-parse", "HEAD"])
}

pub fn git(arguments: &[&str]) -> Result<String> {
    let output = Command::new("git").args(arguments).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().into())
}
