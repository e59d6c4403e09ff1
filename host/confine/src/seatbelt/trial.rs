//! Seatbelt must prove itself on the machine at hand. A child of Bulkhead's own, under a profile like any program's,
//! tries a read, a write and a connection twice each: where it may, and where it may not.

use std::fs;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};
use bulkhead_sys::destination::{Destination, Host};
use bulkhead_sys::process::own_file;
use serde::{Deserialize, Serialize};

use super::profile::Profile;
use crate::install::Runtime;
use crate::plan::Reach;

/// The hidden subcommand that runs [`main`].
pub const COMMAND: &str = "try-seatbelt";

const ATTEMPTS: [&str; 3] = ["read", "write", "connection"];
const PRESENT: &str = "present";

/// A folder that holds a file, and a port that is listened on.
#[derive(Serialize, Deserialize)]
struct Target {
    folder: PathBuf,
    port: u16,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Outcome {
    Succeeded,
    Denied,
    Failed(String),
}

/// For the allowed target and then the forbidden one, in the order of [`ATTEMPTS`].
type Report = [[Outcome; 3]; 2];

/// Once is enough for a process. It fails with what the user is told.
pub(crate) fn pass() -> Result<(), String> {
    static IS_PASSED: AtomicBool = AtomicBool::new(false);
    if !IS_PASSED.load(Ordering::Relaxed) {
        hold().map_err(|fault| {
            format!(
                "Seatbelt, which confines programs on macOS, has failed its check, so no program runs: {fault:#}. \
                 If your client starts Bulkhead in a sandbox of its own, turn that off"
            )
        })?;
        IS_PASSED.store(true, Ordering::Relaxed);
    }
    Ok(())
}

/// The child's part.
pub fn main() -> Result<()> {
    let targets: [Target; 2] = serde_json::from_str(&std::env::args().nth(2).unwrap_or_default())?;
    let report: Report = targets.map(|Target { folder, port }| {
        let (read, written) = (fs::read(folder.join(PRESENT)).map(drop), fs::write(folder.join("new"), "new"));
        [read, written, TcpStream::connect((Ipv4Addr::LOCALHOST, port)).map(drop)].map(|attempt| match attempt {
            Ok(()) => Outcome::Succeeded,
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Outcome::Denied,
            Err(error) => Outcome::Failed(error.to_string()),
        })
    });
    Ok(serde_json::to_writer(io::stdout(), &report)?)
}

fn hold() -> Result<()> {
    let (scratch, allowed, forbidden) = (tempfile::tempdir()?, Target::make()?, Target::make()?);
    let (binary, mut runtime) = (own_file()?, Runtime::of_system());
    runtime.add_alone(&binary);
    let reach = Reach {
        read: runtime.read.into_iter().collect(),
        execute: runtime.execute.into_iter().collect(),
        write: vec![allowed.0.folder.clone()],
        destinations: vec![Destination { host: Host::Loopback, port: allowed.0.port }],
        ..Reach::default()
    };
    let mut child = Profile::of(&reach, &scratch.path().canonicalize()?, None).command(&binary)?;
    child.arg(COMMAND).arg(serde_json::to_string(&[&allowed.0, &forbidden.0])?).current_dir(&scratch);
    let output = child.stdin(Stdio::null()).output().context("sandbox-exec cannot be started")?;
    let words = String::from_utf8_lossy(&output.stderr);
    let report = serde_json::from_slice(&output.stdout).ok();
    judge(&report.with_context(|| format!("a child under a profile ended with {}: {}", output.status, words.trim()))?)
}

/// A failure proves something only if it is a denial, and if the same works where it is allowed.
fn judge([allowed, forbidden]: &Report) -> Result<()> {
    for (attempt, outcome) in ATTEMPTS.iter().zip(forbidden) {
        match outcome {
            Outcome::Denied => {}
            Outcome::Succeeded => bail!("a forbidden {attempt} succeeded"),
            Outcome::Failed(cause) => bail!("a forbidden {attempt} failed, but was not denied ({cause})"),
        }
    }
    for (attempt, outcome) in ATTEMPTS.iter().zip(allowed) {
        ensure!(*outcome == Outcome::Succeeded, "an allowed {attempt} failed");
    }
    Ok(())
}

impl Target {
    /// It lasts for as long as the other two do.
    fn make() -> io::Result<(Self, tempfile::TempDir, TcpListener)> {
        let (folder, listener) = (tempfile::tempdir()?, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?);
        fs::write(folder.path().join(PRESENT), PRESENT)?;
        Ok((Self { folder: folder.path().canonicalize()?, port: listener.local_addr()?.port() }, folder, listener))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_outcome_but_the_expected_one_fails_the_trial() {
        let expected = || [Outcome::Succeeded, Outcome::Denied].map(|outcome| [(); 3].map(|()| outcome.clone()));
        assert!(judge(&expected()).is_ok());
        for (side, adjective) in ["an allowed", "a forbidden"].iter().enumerate() {
            for (index, attempt) in ATTEMPTS.iter().enumerate() {
                for outcome in [expected()[1 - side][index].clone(), Outcome::Failed("no such file".into())] {
                    let mut report = expected();
                    report[side][index] = outcome;
                    assert!(judge(&report).unwrap_err().to_string().starts_with(&format!("{adjective} {attempt}")));
                }
            }
        }
    }
}
