//! Reads a credential from where the config says it is. Whoever waits for one can give up at any moment.

mod redactor;
mod secrets;

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bulkhead_policy::environment::Environment;
use bulkhead_policy::secrets::SecretSource;
use bulkhead_sys::{events, files, paths, process};
use secrecy::SecretString;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};

pub use redactor::{Redactor, Sieve};
pub use secrets::Secrets;

const MAX_SECRET_BYTES: u64 = 1 << 20;
/// Long enough for a person to unlock a password manager.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The value, without the white space around it.
pub async fn read(source: &SecretSource) -> Result<SecretString> {
    let text = async {
        match source {
            SecretSource::Env(variable) => Ok(Environment::of_process().get(variable).unwrap_or_default().into()),
            SecretSource::File(path) => read_file(path).await.with_context(|| format!("cannot read {source}")),
            SecretSource::Command(words) => run(words).await.with_context(|| format!("{source} gave no credential")),
        }
    };
    let Ok(text) = tokio::time::timeout(PATIENCE, text).await else {
        bail!("{source} gave no credential: it took more than {} seconds", PATIENCE.as_secs());
    };
    match (text?.trim_start_matches('\u{feff}').trim(), source) {
        ("", SecretSource::Env(variable)) => bail!("{variable} is required: set it in the server's environment"),
        ("", _) => bail!("the credential from {source} is empty"),
        (secret, _) => Ok(secret.into()),
    }
}

/// Some password managers serve a secret through a named pipe.
pub async fn read_file(path: &Path) -> io::Result<String> {
    match files::is_pipe(&tokio::fs::metadata(path).await?) {
        true => bounded_text(events::open_pipe(path)?).await,
        false => bounded_text(tokio::fs::File::open(path).await?).await,
    }
}

async fn bounded_text(source: impl AsyncRead + Unpin) -> io::Result<String> {
    let mut text = String::new();
    match source.take(MAX_SECRET_BYTES + 1).read_to_string(&mut text).await? as u64 > MAX_SECRET_BYTES {
        true => Err(io::Error::other(format!("a credential has at most {} MiB", MAX_SECRET_BYTES >> 20))),
        false => Ok(text),
    }
}

async fn run(words: &[String]) -> Result<String> {
    let (program, arguments) = words.split_first().context("the command is empty")?;
    let mut command = Command::new(paths::expand_tilde(Path::new(program)));
    printed_by(command.args(arguments), "it cannot be started; a command is a list, such as [\"pass\", \"NAME\"]").await
}

/// The command's stderr is dropped, as it might quote the secret.
pub async fn printed_by(command: &mut Command, if_not_started: &'static str) -> Result<String> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = KilledUnlessEnded(command.spawn().context(if_not_started)?);
    let text = bounded_text(child.0.stdout.take().expect("stdout is piped")).await?;
    let status = child.0.wait().await?;
    ensure!(status.success(), "it ended with {status}; run it yourself to see why");
    Ok(text)
}

struct KilledUnlessEnded(Child);

impl Drop for KilledUnlessEnded {
    fn drop(&mut self) {
        if let Some(running) = self.0.id() {
            process::kill_with_descendants(running);
        }
    }
}
