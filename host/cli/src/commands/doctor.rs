//! Checks a setup in the environment that a client would give it, since what works in a shell often fails there.

mod checks;

use std::env;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use bulkhead_policy::home::Home;
use bulkhead_policy::kinds::Health;
use bulkhead_sys::process;
use clap::Args;
use serde::Serialize;

use super::{block_on, exit_code, output};

/// Tells the second process the names of the variables that it does not have.
const DROPPED: &str = "BULKHEAD_DOCTOR_DROPPED";

/// Check the config, signatures, grants, credentials, backends, programs and confinement
#[derive(Args)]
#[command(after_help = "The checks run with only the variables that every client passes on.")]
pub struct Doctor {
    /// Check this plugin. Repeat it for several; without it, the configured plugins are checked
    #[arg(long = "plugin", value_name = "NAME")]
    plugins: Vec<String>,
    /// Keep this variable too, as your client's entry does
    #[arg(long = "env", value_name = "NAME")]
    variables: Vec<String>,
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Check {
    status: Health,
    subject: String,
    /// For a warning or a failure, the cause and the fix.
    message: String,
}

impl Doctor {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let Ok(dropped) = env::var(DROPPED) else { return self.restart_stripped() };
        let dropped: Vec<&str> = dropped.split('=').collect();
        let checks = block_on(async |interrupted| {
            interrupted.run_until_cancelled(checks::run(home, self.plugins, &dropped)).await.context("interrupted")
        })?;
        let is_healthy = checks.iter().all(|check| check.status != Health::Failed);
        if self.json { output::json(&checks) } else { output::table(checks.into_iter().map(row)) }?;
        Ok(exit_code(is_healthy))
    }

    fn restart_stripped(&self) -> Result<ExitCode> {
        // Windows ignores the case of a variable's name.
        let is_passed_on =
            |name: &str| process::CLIENTS_VARIABLES.iter().any(|passed| passed.eq_ignore_ascii_case(name));
        let is_kept = |name: &str| {
            is_passed_on(name) || name.starts_with("BULKHEAD_") || self.variables.iter().any(|kept| kept == name)
        };
        let (kept, dropped): (Vec<_>, Vec<_>) =
            env::vars_os().partition(|(name, _)| name.to_str().is_some_and(is_kept));
        let dropped: Vec<_> = dropped.iter().map(|(name, _)| name.to_string_lossy()).collect();
        let mut command = Command::new(env::current_exe()?);
        command
            .args(env::args_os().skip(1))
            .env_clear()
            .env("PATH", process::system_path())
            .envs(kept)
            .env(DROPPED, dropped.join("="));
        Err(process::replace_with(&mut command)).context("cannot start the checks")
    }
}

fn row(check: Check) -> [String; 3] {
    let status = match check.status {
        Health::Ok => "ok",
        Health::Warning => "warning",
        Health::Failed => "FAILED",
    };
    [status.into(), check.subject, check.message]
}
