//! Commands that talk to a person, run on a real pseudo-terminal.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::process::Command;

#[cfg(unix)]
use unix::converse;
#[cfg(windows)]
use windows::converse;

use crate::{Run, Sandbox};

impl Run {
    /// Types each answer once its prompt has appeared. `stdout` holds all that the terminal showed.
    pub fn on_terminal(command: Command, dialogue: &[(&str, &str)]) -> Self {
        let (mut dialogue, mut answered_at) = (dialogue.iter().peekable(), 0);
        let (code, shown) = converse(command, |shown| {
            let unanswered = String::from_utf8_lossy(&shown[answered_at..]);
            let (_, answer) = dialogue.next_if(|(prompt, _)| unanswered.contains(prompt.trim_end()))?;
            answered_at = shown.len();
            Some(answer.to_string())
        });
        Self { code, stdout: String::from_utf8_lossy(&shown).replace("\r\n", "\n"), stderr: String::new() }
    }
}

impl Sandbox {
    pub const APPROVAL_PROMPT: &str = "Type `approve`";

    #[track_caller]
    pub fn init_approver(&self) {
        self.run(["approver", "init", "--no-passphrase"]).ok();
    }

    /// Approves a pending call as a person would, and returns what they saw.
    #[track_caller]
    pub fn approve(&self, reference: &str) -> String {
        self.approve_with(reference, &[])
    }

    #[track_caller]
    pub fn approve_with(&self, reference: &str, flags: &[&str]) -> String {
        let command = self.command(["approve", reference].iter().chain(flags));
        Run::on_terminal(command, &[(Self::APPROVAL_PROMPT, "approve")]).ok()
    }
}
