//! Starts copperhead, and reads what it prints: a JSON report on stdout, or else prose on stderr.

use bulkhead_sdk::programs::{Command, Output, Program};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::fault::{Fault, Kind};
use crate::secrets::shortened;

pub const DIRTY_TREE: &str = "The working tree is dirty, and a rollback would destroy uncommitted work. Commit it, or \
                              set it aside with `git stash push --include-untracked`.";

pub const COPPERHEAD: Program = Program("copperhead");
const MAX_MESSAGE_BYTES: usize = 4 << 10;
const LAST_LINES: usize = 20;

pub struct Finished(pub Output);

/// Newer versions add fields, so the whole report is passed on and only a part is read.
pub struct Report<T> {
    pub known: T,
    pub whole: Value,
}

pub fn command(shape: &str) -> Command {
    COPPERHEAD.command(shape)
}

pub fn run(shape: &str, arguments: &[&str]) -> Result<Finished, Fault> {
    Ok(Finished(command(shape).args(arguments.iter().copied()).run()?))
}

/// Git's output, or `None` for its exit code 1, which means that there is no such thing.
pub fn git(shape: &str, arguments: &[&str]) -> Result<Option<String>, Fault> {
    let finished = run(&format!("git_{shape}"), arguments)?;
    match finished.0.exit.code() {
        Some(0) => Ok(Some(finished.stdout())),
        Some(1) => Ok(None),
        _ => Err(Kind::Unavailable.because(format!(
            "git {}: {}\nIf it needs a file outside the repository, such as an included config, run `bulkhead grant \
             copperhead programs.copperhead.read=PATH`.",
            finished.0.exit,
            finished.last_words()
        ))),
    }
}

impl Finished {
    pub fn stdout(&self) -> String {
        self.0.stdout_text().into()
    }

    /// The exit code does not tell a failed check from an error, so the report decides.
    pub fn report<T: DeserializeOwned>(&self) -> Result<Report<T>, Fault> {
        let whole = serde_json::from_slice(&self.0.stdout).ok().filter(Value::is_object).ok_or_else(|| self.fault())?;
        let known = T::deserialize(&whole).map_err(|error| {
            Kind::Exception.because(format!("copperhead's report is not in the form of version 0.9: {error}"))
        })?;
        Ok(Report { known, whole })
    }

    /// Node may print warnings first, so any line can be the one that names the cause.
    pub fn fault(&self) -> Fault {
        self.0.stderr_text().lines().find_map(known_fault).unwrap_or_else(|| {
            Kind::Exception.because(format!("copperhead {} without a report: {}", self.0.exit, self.last_words()))
        })
    }

    pub fn last_words(&self) -> String {
        let stderr = self.0.stderr_text();
        let lines: Vec<&str> = stderr.trim().lines().collect();
        match lines[lines.len().saturating_sub(LAST_LINES)..].join("\n") {
            words if words.is_empty() => "it printed no error".into(),
            words => shortened(&words, MAX_MESSAGE_BYTES),
        }
    }
}

/// copperhead's own advice names flags and variables that a caller here cannot use.
fn known_fault(line: &str) -> Option<Fault> {
    let starts = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
    Some(if starts(&["kicad-cli not found", "COPPERHEAD_KICAD_CLI points"]) {
        Kind::Unavailable.because(
            "kicad-cli not found. Install KiCad 8 or later. If it is in an unusual place, run `bulkhead grant \
             copperhead programs.copperhead.search=FOLDER`.",
        )
    } else if starts(&["working tree is dirty"]) {
        Kind::Refusal.because(DIRTY_TREE)
    } else if starts(&["no .kicad_sch found"]) {
        let cause = line.split(" — ").next().unwrap_or(line);
        Kind::Validation.because(format!("{cause}. Give `path` the folder that holds the KiCad project."))
    } else if starts(&["path escapes repo root"]) {
        Kind::Validation.because(line)
    } else if starts(&[
        "not a git repository",
        "repository has no commits",
        "no model configured",
        "ambiguous:",
        "compat",
    ]) || line.ends_with("_KEY is not set")
    {
        Kind::Unavailable.because(line)
    } else {
        return None;
    })
}
