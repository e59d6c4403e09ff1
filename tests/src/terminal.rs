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
        let prompts: Vec<_> = dialogue.iter().map(|(prompt, _)| *prompt).collect();
        Self::acting_on_terminal(command, &prompts, |step| dialogue[step].1.into())
    }

    /// Calls `act` with each prompt's index once that has appeared, and types what it returns.
    pub fn acting_on_terminal(command: Command, prompts: &[&str], mut act: impl FnMut(usize) -> String) -> Self {
        let (mut prompts, mut answered_at) = (prompts.iter().enumerate().peekable(), 0);
        let (code, shown) = converse(command, |shown| {
            let unanswered = String::from_utf8_lossy(&shown[answered_at..]);
            let (step, _) = prompts.next_if(|(_, prompt)| unanswered.contains(prompt.trim_end()))?;
            answered_at = shown.len();
            Some(act(step))
        });
        Self { code, stdout: String::from_utf8_lossy(&shown).replace("\r\n", "\n"), stderr: String::new() }
    }

    /// Like [`Self::on_terminal`], and then has `answer` reply each time that `question` is asked. It is given all
    /// that has been shown.
    pub fn answering(
        command: Command,
        dialogue: &[(&str, &str)],
        question: &str,
        mut answer: impl FnMut(&str) -> String,
    ) -> Self {
        let (mut dialogue, mut answered_at) = (dialogue.iter().peekable(), 0);
        let (code, shown) = converse(command, |shown| {
            let unanswered = String::from_utf8_lossy(&shown[answered_at..]);
            let typed = match dialogue.next_if(|(prompt, _)| unanswered.contains(prompt)) {
                Some((_, typed)) => typed.to_string(),
                None => unanswered.contains(question).then(|| answer(&String::from_utf8_lossy(shown)))?,
            };
            answered_at = shown.len();
            Some(typed)
        });
        Self { code, stdout: String::from_utf8_lossy(&shown).replace("\r\n", "\n"), stderr: String::new() }
    }

    /// Like [`Self::on_terminal`], for a command that then shows a line with `cue`. `visit` is given the rest of it.
    pub fn visiting(command: Command, dialogue: &[(&str, &str)], cue: &str, visit: impl FnOnce(&str)) -> Self {
        let (mut dialogue, mut answered_at, mut visit) = (dialogue.iter().peekable(), 0, Some(visit));
        let (code, shown) = converse(command, |shown| {
            let unanswered = String::from_utf8_lossy(&shown[answered_at..]);
            if let Some((line, _)) = unanswered.split_once(cue).and_then(|(_, rest)| rest.split_once('\n')) {
                visit.take()?(line.trim());
            }
            let (_, answer) = dialogue.next_if(|(prompt, _)| unanswered.contains(prompt))?;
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
