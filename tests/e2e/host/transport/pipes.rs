//! A stdio server's bare pipes, for the lines that no proper client would send.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};

use serde_json::Value;

use super::{PATIENCE, eventually, initialize, initialized};

/// The server is killed when this is dropped.
pub struct Piped {
    pub child: Child,
    lines: Option<Receiver<String>>,
}

impl Piped {
    /// Nothing reads stdout until the first [`Self::line`].
    pub fn start(command: &mut Command) -> Self {
        Self::start_with(command, Stdio::null())
    }

    pub fn start_with(command: &mut Command, stderr: Stdio) -> Self {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr).spawn().unwrap();
        Self { child, lines: None }
    }

    pub fn greeted(command: &mut Command) -> Self {
        Self::start(command).greet()
    }

    pub fn greet(mut self) -> Self {
        self.send(initialize().to_string());
        assert_eq!(self.message()["result"]["serverInfo"]["name"], "bulkhead");
        self.send(initialized().to_string());
        self
    }

    pub fn send(&mut self, line: impl AsRef<[u8]>) {
        self.child.stdin.as_ref().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    pub fn line(&mut self) -> String {
        let lines = self.lines.get_or_insert_with(|| read_lines(self.child.stdout.take().unwrap()));
        lines.recv_timeout(PATIENCE).expect("the server did not answer")
    }

    pub fn message(&mut self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin.take();
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually(|| self.child.try_wait().unwrap())
    }
}

impl Drop for Piped {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn read_lines(stdout: ChildStdout) -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(stdout).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    lines
}
