//! Runs papio, and makes sense of how it ended.

use std::time::Duration;

use bulkhead_sdk::programs::{Command, Exit, Output};
use bulkhead_sdk::{Error, ErrorKind, call, text};
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::fault::{Complaint, DAEMON_UNREACHABLE, Failed, Fault};
use crate::installed::Installed;
use crate::slots::PAPIO;

const MAX_SHOWN_CHARACTERS: usize = 2000;
pub const TIME_TO_ANSWER: Duration = Duration::from_secs(10);

/// What the command `name` printed, if it succeeded.
pub fn run(name: &str, command: Command) -> Result<String, Fault> {
    let output = command.timeout(call::time_for_work(TIME_TO_ANSWER)).run()?;
    if !output.is_success() {
        return Err(diagnose(name, &output));
    }
    for notice in output.stderr_text().lines().filter(|line| line.starts_with("papio: ")) {
        call::log(call::Level::Warning, notice);
    }
    Ok(output.stdout_text().into())
}

pub fn run_for<T: DeserializeOwned>(name: &str, command: Command) -> Result<T, Fault> {
    let printed = run(name, command)?;
    Ok(serde_json::from_str(result(name, &printed)?).map_err(|error| unexpected(name, &error.to_string()))?)
}

pub fn job<T: DeserializeOwned>(id: &str) -> Result<T, Fault> {
    #[derive(serde::Deserialize)]
    struct Detail<T> {
        job: T,
    }

    Ok(run_for::<Detail<T>>("jobs get", PAPIO.command("jobs_get").args(["jobs", "get", "--json", "--", id]))?.job)
}

/// The JSON that a command printed. A few print lines of text first.
pub fn result<'a>(name: &str, printed: &'a str) -> Result<&'a str, Error> {
    let printed = printed.trim();
    let candidates = [printed].into_iter().chain(printed.lines().next_back());
    let mut values = candidates.filter(|text| serde_json::from_str::<IgnoredAny>(text).is_ok());
    values.next().ok_or_else(|| unexpected(name, &format!("it is not JSON: {}", start_of(printed))))
}

pub fn unexpected(name: &str, fault: &str) -> Error {
    Error::failed(format!("`papio {name}` ran, but its result is not what this plugin expects: {fault}"))
}

/// Asks papio's help, as a command that it lacks would be taken for an argument of its parent.
pub fn require_installed(name: &str) -> Result<(), Fault> {
    if Installed::default().has(name) { Ok(()) } else { Err(unsupported(&format!("no command `{name}`"))) }
}

pub fn version() -> Result<String, Fault> {
    #[derive(serde::Deserialize)]
    struct Version {
        version: String,
    }

    // Not through `run`, which comes here to explain a failure.
    let output = PAPIO.command("version").args(["version", "--json"]).run()?;
    let parsed = serde_json::from_slice::<Version>(&output.stdout);
    Ok(parsed.map_err(|_| unexpected("version", start_of(&output.stderr_text())))?.version)
}

fn unsupported(what: &str) -> Fault {
    let version = version().unwrap_or_else(|_| "of an unknown version".into());
    let message = format!("the installed papio ({version}) has {what}; upgrade papio to use it");
    Fault::Papio(Failed { error: Complaint::new("unsupported", message), result: None }.into())
}

fn diagnose(name: &str, output: &Output) -> Fault {
    let stderr = output.stderr_text();
    let mut error = match (&output.exit, Complaint::find(&stderr)) {
        (Exit::Code(_), Some(complaint)) => complaint,
        (Exit::TimedOut, _) => {
            let message = format!(
                "`papio {name}` did not end in time. What it started goes on in the daemon; look for it with `jobs list`"
            );
            return Error::new(ErrorKind::Timeout, message).into();
        }
        (Exit::LimitExceeded(reason), _) => return Error::new(ErrorKind::LimitExceeded, reason).into(),
        (exit, _) => return Error::failed(format!("`papio {name}` {exit}: {}", start_of(&stderr))).into(),
    };
    let message = error.message.as_str();
    let says = |words: &str| error.code == "error" && message.contains(words);
    if error.code == DAEMON_UNREACHABLE || says("autostart lock") || says("dial unix") {
        error = daemon_is_down(message);
    } else if message.starts_with("unknown ") || message.starts_with("accepts ") {
        if let Err(fault) = require_installed(name) {
            return fault;
        }
        if let Some(flag) = message.strip_prefix("unknown flag: --") {
            return unsupported(&format!("no flag `{flag}` for `{name}`"));
        }
    } else if says("permission denied") {
        error.hint = Some("papio is confined to dirs.data, dirs.files and paths.config".into());
    }
    let result = result(name, &output.stdout_text()).ok().and_then(|json| serde_json::from_str(json).ok());
    Fault::Papio(Failed { error, result }.into())
}

fn daemon_is_down(cause: &str) -> Complaint {
    let mut complaint = Complaint::new(
        DAEMON_UNREACHABLE,
        "papio's daemon is not running, and it is never started inside the sandbox. Run `papio daemon` under a service \
         manager, or `papio jobs list` once in a terminal",
    );
    complaint.hint =
        Some(format!("if it does run, make dirs.data the data_dir of papio's config; papio said: {cause}"));
    complaint
}

fn start_of(printed: &str) -> &str {
    text::start(printed.trim(), MAX_SHOWN_CHARACTERS)
}
