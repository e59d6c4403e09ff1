//! Starts copperhead, and reads what it prints: a JSON report on stdout, or else prose on stderr.

use bulkhead_sdk::copies;
use bulkhead_sdk::programs::{Command, Output, Program};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::design::Design;
use crate::fault::{Fault, Kind};
use crate::secrets::shortened;

pub const COPPERHEAD: Program = Program("copperhead");
const MAX_MESSAGE_BYTES: usize = 4 << 10;
const MAX_FINDINGS_BYTES: usize = 16 << 10;
const LAST_LINES: usize = 20;

pub struct Finished(pub Output);

/// Newer versions add fields, so the whole report is passed on and only a part is read.
pub struct Report<T> {
    pub known: T,
    pub whole: Value,
}

pub fn command(shape: &str, arguments: &[&str]) -> Command {
    COPPERHEAD.command(shape).args(arguments.iter().copied())
}

pub fn check_in_words() -> Command {
    command("check_text", &["--plain", "check"])
}

/// In a copy of the working tree.
pub fn run(command: Command, design: &Design) -> Result<Finished, Fault> {
    Ok(Finished(copies::run(&[command], &design.working_tree())?.0))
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

    /// What a check in words has found. Legibility comes before the constraints, and never fails a check.
    pub fn findings(&self) -> Option<String> {
        let printed = self.stdout();
        let lines = printed.lines().take_while(|line| !line.starts_with("legibility"));
        let lines = lines.chain(printed.lines().filter(|line| line.starts_with("constraint ")));
        let findings = Vec::from_iter(lines.filter(|line| !line.ends_with('✓'))).join("\n");
        (!findings.is_empty()).then(|| shortened(&findings, MAX_FINDINGS_BYTES))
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
        Kind::Refusal.because("copperhead finds its private copy dirty, and so refuses to start.")
    } else if starts(&["no .kicad_sch found"]) {
        let cause = line.split(" — ").next().unwrap_or(line);
        Kind::Validation.because(format!("{cause}. Give `path` the folder that holds the KiCad project."))
    } else if starts(&["ENOENT"]) && line.contains("scandir") {
        Kind::Validation
            .because("That folder is empty, or git ignores it. Give `path` the folder that holds the KiCad project.")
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
