//! Starts a supervisor, and hands it its plan.

use std::io;
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};

use super::plan::{Plan, Started};
use super::{kernel, supervisor};
use crate::capabilities::{Error, ErrorKind};

pub struct Supervisor {
    process: Child,
    /// The kernel closes this when the server dies, however it dies. That ends any run but a job.
    _lifeline: ChildStdin,
}

/// Returns once the first program has started.
pub async fn start(plan: Plan) -> Result<Supervisor, Error> {
    let (kind, message) = match hand_over(&plan).await {
        Ok((supervisor, Started::Yes)) => return Ok(supervisor),
        Ok((_, Started::HeldBy(holder))) => {
            let key = plan.exclusive.unwrap_or_default();
            (ErrorKind::Conflict, format!("{holder} is working on {key}; try again when it has ended"))
        }
        Ok((_, Started::NoCredential(fault))) => (ErrorKind::NotGranted, fault),
        Ok((_, Started::Failed(fault))) => (ErrorKind::Failed, fault),
        Err(error) => (ErrorKind::Failed, format!("cannot start a supervisor for the program: {error}")),
    };
    Err(Error::new(kind, message))
}

async fn hand_over(plan: &Plan) -> io::Result<(Supervisor, Started)> {
    let mut line = serde_json::to_vec(plan)?;
    line.push(b'\n');
    let mut command = Command::new(kernel::own_executable()?);
    command.arg0("bulkhead").arg(supervisor::COMMAND);
    let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut lifeline, answers) = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
    lifeline.write_all(&line).await?;
    let answer = BufReader::new(answers).lines().next_line().await?.ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((Supervisor { process, _lifeline: lifeline }, serde_json::from_str(&answer)?))
}

impl Supervisor {
    pub async fn wait(&mut self) {
        _ = self.process.wait().await;
    }
}
