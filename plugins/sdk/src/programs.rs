//! Confined runs of the programs that the admin granted.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use crate::Error;
use crate::host::programs as host;
pub use crate::host::programs::{Command, Exit, Output};

/// A slot in the manifest's `programs`.
#[derive(Debug, Clone, Copy)]
pub struct Program(pub &'static str);

impl Program {
    /// The program's path. Fails with `NotGranted`, or with `NotFound` if it is not installed.
    pub fn locate(self) -> Result<String, Error> {
        host::locate(self.0)
    }

    /// Fails with `NotGranted` if this kernel cannot confine a run of the shape, and the admin has not accepted that.
    pub fn check_kernel(self, shape: &str) -> Result<(), Error> {
        host::check_kernel(self.0, shape)
    }

    /// A command of one declared shape, as yet without arguments.
    pub fn command(self, shape: impl Into<String>) -> Command {
        Command {
            slot: self.0.into(),
            shape: shape.into(),
            arguments: Vec::new(),
            variables: Vec::new(),
            stdin: Vec::new(),
            timeout_milliseconds: None,
            exclusive: None,
        }
    }
}

impl Command {
    pub fn arg(self, argument: impl Into<String>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    pub fn variable(mut self, name: &str, value: impl Into<String>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: input.into(), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout_milliseconds: Some(crate::call::milliseconds(timeout)), ..self }
    }

    /// Makes it fail with `Conflict` while another run or job holds the key, on any server.
    pub fn exclusive(self, key: impl Into<String>) -> Self {
        Self { exclusive: Some(key.into()), ..self }
    }

    /// Any exit is an output. An error means that the program did not start.
    pub fn run(&self) -> Result<Output, Error> {
        host::run(self, false)
    }

    /// Like [`run`](Self::run), and each line of stderr goes to the client as progress.
    pub fn run_with_progress(&self) -> Result<Output, Error> {
        host::run(self, true)
    }
}

impl Output {
    /// That of a program that has printed nothing.
    pub fn silent(exit: Exit) -> Self {
        Self {
            exit,
            stdout: Vec::new(),
            stderr: Vec::new(),
            restored: Vec::new(),
            set_aside: None,
            restore_error: None,
        }
    }

    pub fn is_success(&self) -> bool {
        self.exit.code() == Some(0)
    }

    pub fn stdout_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stdout)
    }

    pub fn stderr_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stderr)
    }
}

impl Exit {
    /// The exit code, if the program ended by itself.
    pub fn code(&self) -> Option<i32> {
        match self {
            Self::Code(code) => Some(*code),
            _ => None,
        }
    }
}

/// Continues a sentence that starts with the program's name.
impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(code) => write!(formatter, "exited with code {code}"),
            Self::Signal(signal) => write!(formatter, "was ended by signal {signal}"),
            Self::TimedOut => formatter.write_str("was ended at its deadline"),
            Self::Stopped => formatter.write_str("was stopped"),
            Self::LimitExceeded(reason) => write!(formatter, "was ended: {reason}"),
            Self::Lost => formatter.write_str("was killed along with its supervisor, or the machine restarted"),
        }
    }
}

/// A shape for [`Plugin::shapes`](crate::Plugin::shapes). The fields are the manifest's keys, and its
/// confinement comes from `profiles` in plugin.toml.
#[derive(Debug, Clone, Default)]
pub struct Shape {
    pub name: String,
    /// The usage line.
    pub arguments: String,
    pub profiles: Vec<String>,
    pub read_only: bool,
    pub approval: Option<String>,
    pub tools: Vec<String>,
    pub when: Vec<(String, serde_json::Value)>,
    pub background: bool,
    pub stdin: bool,
}
