use serde::Serialize;

use crate::{Error, ErrorKind, Reply};

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn invalid_argument(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }
}

/// How a tool fails. Convert your own error type into this to give it a JSON body of your own.
#[derive(Debug)]
pub enum Failure {
    /// The host words it, in the shape that the manifest's `refusal` gives.
    Error(Error),
    Reply(Reply),
}

impl Failure {
    pub fn json(body: &impl Serialize) -> Self {
        Self::Reply(Reply::json(body))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Reply> for Failure {
    fn from(reply: Reply) -> Self {
        Self::Reply(reply)
    }
}
