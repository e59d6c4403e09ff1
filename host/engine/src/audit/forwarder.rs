//! Copies records to the system's log, where the user cannot rewrite them.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use bulkhead_sys::managed::SystemLog;

/// rsyslog cuts a message at 8 KiB.
const PART_BYTES: usize = 7000;

#[derive(Default)]
pub struct Forwarder {
    log: Option<SystemLog>,
    unsent: VecDeque<String>,
}

impl Forwarder {
    pub fn add(&mut self, lines: &str) {
        self.unsent.extend(lines.lines().flat_map(parts));
    }

    /// Fails unless the log is there, and has taken everything.
    pub fn flush(&mut self) -> Result<()> {
        // The first try fails if the log's service has been started anew.
        self.send().or_else(|_| self.send()).context("the system's log takes no records")
    }

    fn send(&mut self) -> Result<()> {
        let log = self.log.take().map_or_else(SystemLog::open, Ok)?;
        while let Some(part) = self.unsent.front() {
            log.send(part)?;
            self.unsent.pop_front();
        }
        self.log = Some(log);
        Ok(())
    }
}

fn parts(line: &str) -> Vec<String> {
    let mut rest = line;
    let parts = std::iter::from_fn(|| {
        let part;
        (part, rest) = rest.split_at(rest.floor_char_boundary(PART_BYTES));
        Some(part).filter(|part| !part.is_empty())
    });
    match &parts.collect::<Vec<_>>()[..] {
        [whole] => vec![whole.to_string()],
        parts => (1..).zip(parts).map(|(number, part)| format!("({number}/{}) {part}", parts.len())).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_record_is_numbered_parts_that_add_up_to_it() {
        let line = format!("x{}", "é".repeat(PART_BYTES));
        let parts = parts(&line);
        assert_eq!(Vec::from_iter(parts.iter().map(|part| &part[..6])), ["(1/3) ", "(2/3) ", "(3/3) "]);
        assert_eq!(String::from_iter(parts.iter().map(|part| &part[6..])), line);
    }
}
