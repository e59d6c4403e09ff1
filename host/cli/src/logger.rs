//! Writes the host's messages, and those of its plugins, to stderr.

use std::io::{self, Write};

use bulkhead_sys::stderr;
use bulkhead_sys::terminal::harmless;
use log::{LevelFilter, Log, Metadata, Record};

pub enum Logger {
    ForPerson,
    /// A client may never read stderr, and that must not stall its server.
    ForClient,
}

impl Logger {
    pub fn install(&'static self) {
        log::set_logger(self).expect("there is one logger");
        let is_debugging = std::env::var_os("BULKHEAD_DEBUG").is_some();
        log::set_max_level(if is_debugging { LevelFilter::Debug } else { LevelFilter::Info });
        if let Self::ForClient = self {
            std::panic::set_hook(Box::new(|panic| log::error!("{panic}")));
        }
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("bulkhead")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let lines: Vec<String> = record.args().to_string().lines().map(harmless).collect();
            let text = format!("bulkhead: {}\n", lines.join("\n  "));
            match self {
                Self::ForPerson => _ = io::stderr().write_all(text.as_bytes()),
                Self::ForClient => stderr::write(&text),
            }
        }
    }

    fn flush(&self) {
        stderr::flush();
    }
}
