//! Starts a supervisor, and hands it its plan.

use std::io;
use std::process::Stdio;
use std::sync::Mutex;
use std::time::Duration;

use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio_util::task::AbortOnDropHandle;

use crate::plan::{Plan, Started};

/// The hidden subcommand that runs a supervisor.
pub const SUPERVISE: &str = "supervise";

const SPARE_LIFETIME: Duration = Duration::from_secs(30);

static SPARE: Mutex<Option<(Supervisor, AbortOnDropHandle<()>)>> = Mutex::new(None);

pub struct Supervisor {
    process: Child,
    /// The kernel closes this when the server dies, however it dies. That ends any run but a job.
    lifeline: ChildStdin,
    answers: Lines<BufReader<ChildStdout>>,
}

/// A hidden subcommand of this binary, with pipes to talk over.
pub fn own_command(subcommand: &str) -> io::Result<Command> {
    // On Linux it is the running one, even if an upgrade has replaced its file.
    let binary = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(binary);
    #[cfg(unix)]
    command.arg0("bulkhead");
    command.arg(subcommand).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    Ok(command)
}

impl Supervisor {
    /// It takes longer to load than a plan does to make, so get it first. Without a plan, it ends when this is dropped.
    pub fn get() -> io::Result<Self> {
        let mut spare = SPARE.lock().unwrap().take().map(|(spare, _)| spare);
        spare.take_if(|spare| matches!(spare.process.try_wait(), Ok(None))).map_or_else(Self::spawn, Ok)
    }

    /// Programs come in series, so the next one's supervisor loads while this one runs.
    fn keep_spare() {
        let Ok(spare) = Self::spawn() else { return };
        let expiry = tokio::spawn(async {
            tokio::time::sleep(SPARE_LIFETIME).await;
            SPARE.lock().unwrap().take();
        });
        *SPARE.lock().unwrap() = Some((spare, AbortOnDropHandle::new(expiry)));
    }

    fn spawn() -> io::Result<Self> {
        let mut process = own_command(SUPERVISE)?.spawn()?;
        let (lifeline, answers) = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        Ok(Self { process, lifeline, answers: BufReader::new(answers).lines() })
    }

    /// Returns once the first program has started, or cannot. `orders` are for the supervisor's escort.
    pub async fn start(mut self, plan: &Plan, orders: &impl Serialize) -> io::Result<(Self, Started)> {
        let mut line = serde_json::to_vec(&(plan, orders))?;
        line.push(b'\n');
        self.lifeline.write_all(&line).await?;
        let answer = self.answers.next_line().await?.ok_or(io::ErrorKind::UnexpectedEof)?;
        tokio::task::spawn_blocking(Self::keep_spare);
        Ok((self, serde_json::from_str(&answer)?))
    }

    /// Returns once it has let go of the record: when it says so, or has died.
    pub async fn wait(&mut self) {
        if !matches!(self.answers.next_line().await, Ok(Some(_))) {
            _ = self.process.wait().await;
        }
    }
}
