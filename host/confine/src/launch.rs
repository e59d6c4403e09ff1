//! Starts a supervisor, and hands it its plan.

use std::io;
use std::process::Stdio;

use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};

use crate::plan::{Plan, Started};
use crate::{supervisor, system};

pub struct Supervisor {
    process: Child,
    /// The kernel closes this when the server dies, however it dies. That ends any run but a job.
    _lifeline: ChildStdin,
}

/// Returns once the first program has started, or cannot. `orders` are for the supervisor's escort.
pub async fn start(plan: &Plan, orders: &impl Serialize) -> io::Result<(Supervisor, Started)> {
    let mut line = serde_json::to_vec(&(plan, orders))?;
    line.push(b'\n');
    let mut process = own_command(supervisor::COMMAND)?.spawn()?;
    let (mut lifeline, answers) = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
    lifeline.write_all(&line).await?;
    let answer = BufReader::new(answers).lines().next_line().await?.ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((Supervisor { process, _lifeline: lifeline }, serde_json::from_str(&answer)?))
}

/// A hidden subcommand of this binary, with pipes to talk over.
pub fn own_command(subcommand: &str) -> io::Result<Command> {
    let mut command = Command::new(system::own_executable()?);
    command.arg0("bulkhead").arg(subcommand).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    Ok(command)
}

impl Supervisor {
    pub async fn wait(&mut self) {
        _ = self.process.wait().await;
    }
}
