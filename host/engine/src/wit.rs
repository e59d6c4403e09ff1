//! The plugin contract in `wit/`, as Rust types.

use bulkhead_policy::denial::Denial;

pub use bindings::bulkhead::plugin::types::{Error, ErrorKind};
pub use bindings::bulkhead::plugin::{call, copies, files, http, jobs, programs, sql, store, types};
pub use bindings::exports::bulkhead::plugin::handler;
pub(crate) use bindings::{Plugin as Exports, PluginPre as Linked};

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        imports: {
            "bulkhead:plugin/call.sleep": async,
            "bulkhead:plugin/call.require-approval": async | trappable,
            "bulkhead:plugin/call.give-preview": async | trappable,
            "bulkhead:plugin/files.lock": async,
            "bulkhead:plugin/http.send": async | trappable,
            "bulkhead:plugin/http.send-to": async | trappable,
            "bulkhead:plugin/http.upload": async | trappable,
            "bulkhead:plugin/http.download": async | trappable,
            "bulkhead:plugin/programs.run": async | trappable,
            "bulkhead:plugin/jobs.start": async | trappable,
            "bulkhead:plugin/jobs.start-with-report": async | trappable,
            "bulkhead:plugin/jobs.poll": async,
            "bulkhead:plugin/copies.inspect": async,
            "bulkhead:plugin/copies.run": async | trappable,
            "bulkhead:plugin/copies.start": async | trappable,
        },
        exports: { default: async },
        additional_derives: [serde::Serialize, serde::Deserialize],
    });
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Forbidden, message)
    }
}

impl From<programs::Command> for jobs::Step {
    fn from(command: programs::Command) -> Self {
        Self { command, piped: false, tolerated: Vec::new() }
    }
}

impl From<Denial> for Error {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::NotGranted(message) => Self::new(ErrorKind::NotGranted, message),
            Denial::Forbidden(message) => Self::new(ErrorKind::Forbidden, message),
            Denial::Invalid(message) => Self::new(ErrorKind::InvalidArgument, message),
            Denial::NotFound(message) => Self::new(ErrorKind::NotFound, message),
        }
    }
}
