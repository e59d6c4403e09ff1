use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};

/// The controlling terminal, whatever stdin and stdout are.
pub struct Console(File);

impl Console {
    pub fn open() -> io::Result<Self> {
        File::options().read(true).write(true).open("/dev/tty").map(Self)
    }

    /// Its rows and columns, if it knows them.
    pub fn size(&self) -> Option<(usize, usize)> {
        let size = rustix::termios::tcgetwinsize(&self.0).ok().filter(|size| size.ws_row > 0 && size.ws_col > 0)?;
        Some((size.ws_row.into(), size.ws_col.into()))
    }

    pub fn write(&self, text: &str) -> io::Result<()> {
        (&self.0).write_all(text.as_bytes())
    }

    /// Drops what has been typed and not read.
    pub fn discard_typed(&self) -> io::Result<()> {
        Ok(rustix::termios::tcflush(&self.0, rustix::termios::QueueSelector::IFlush)?)
    }

    /// With its line break. It is empty once the input has ended.
    pub fn read_line(&self) -> io::Result<String> {
        let mut line = String::new();
        BufReader::new(&self.0).read_line(&mut line).map(|_| line)
    }
}

pub(super) fn quoted(word: &str) -> String {
    shlex::try_quote(word).map(Into::into).unwrap_or_default()
}

pub(super) fn assignment(variable: &str, value: &str) -> String {
    format!("{variable}={} ", quoted(value))
}
