//! Questions for a person. They go to the controlling terminal, never to stdin, which another program may hold.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};

use anyhow::{Context, Result, ensure};
use bulkhead_sys::terminal::{self, harmless};

use super::screen::Screen;

pub struct Terminal(File);

impl Terminal {
    /// `otherwise` says what to do where there is no terminal.
    pub fn open(otherwise: &str) -> Result<Self> {
        terminal::open().ok().map(Self).with_context(|| format!("this needs a terminal; {otherwise}"))
    }

    pub fn screen(&self) -> Screen {
        Screen::of(Some(&self.0))
    }

    pub fn show(&self, line: &str) -> Result<()> {
        Ok(writeln!(&self.0, "{}", harmless(line))?)
    }

    pub fn ask(&self, prompt: &str) -> Result<String> {
        write!(&self.0, "{}", harmless(prompt))?;
        let mut answer = String::new();
        BufReader::new(&self.0).read_line(&mut answer)?;
        Ok(answer.trim().into())
    }

    pub fn ask_passphrase(&self, prompt: &str) -> Result<String> {
        Ok(rpassword::prompt_password(harmless(prompt))?)
    }

    pub fn ask_new_passphrase(&self) -> Result<String> {
        let passphrase = self.ask_passphrase("New passphrase: ")?;
        ensure!(!passphrase.is_empty(), "the passphrase is empty; for a key without one, pass --no-passphrase");
        ensure!(passphrase == self.ask_passphrase("Repeat it: ")?, "the passphrases differ, so no key was made");
        Ok(passphrase)
    }
}
