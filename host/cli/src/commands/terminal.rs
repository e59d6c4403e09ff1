//! Questions for a person. They go to the controlling terminal, never to stdin, which another program may hold.

use anyhow::{Context, Result, ensure};
use bulkhead_sys::terminal::{Console, harmless};

use super::screen::Screen;

pub struct Terminal(Console);

impl Terminal {
    /// `otherwise` says what to do where there is no terminal.
    pub fn open(otherwise: &str) -> Result<Self> {
        Console::open().ok().map(Self).with_context(|| format!("this needs a terminal; {otherwise}"))
    }

    pub fn screen(&self) -> Screen {
        Screen::of(Some(&self.0))
    }

    pub fn show(&self, line: &str) -> Result<()> {
        Ok(self.0.write(&(harmless(line) + "\n"))?)
    }

    pub fn ask(&self, prompt: &str) -> Result<String> {
        self.0.write(&harmless(prompt))?;
        let answer = self.0.read_line()?;
        ensure!(!answer.is_empty(), "the input ended before an answer");
        Ok(answer.trim().into())
    }

    /// Enter alone says yes.
    pub fn confirm(&self, question: &str) -> Result<bool> {
        loop {
            match self.ask(&format!("{question} [Y/n] "))?.to_lowercase().as_str() {
                "" | "y" | "yes" => return Ok(true),
                "n" | "no" => return Ok(false),
                _ => {}
            }
        }
    }

    /// Only a yes that is typed after the question counts.
    pub fn ask_for_consent(&self, question: &str) -> Result<bool> {
        self.0.discard_typed()?;
        Ok(matches!(&*self.ask(&format!("{question} [y/N] "))?.to_lowercase(), "y" | "yes"))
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
