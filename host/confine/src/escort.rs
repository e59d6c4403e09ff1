use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;

use crate::network::Refused;
use crate::record::{End, Status};

/// What the host adds to a run inside the supervisor: the secrets, and services that the program talks to.
pub trait Escort {
    /// They serve until this is dropped.
    type Services;

    fn provide(&self, step: usize) -> impl Future<Output = io::Result<(Provisions, Self::Services)>>;

    /// Why the run may not go on, once the admin has taken away what it depends on.
    fn withdrawal(&self) -> Option<String>;

    /// Records a refusal, and gives what the user is told.
    fn refused(&self, step: usize, refused: &Refused) -> String;

    /// The run is over. `step` is the one that ran last.
    fn ended(&self, step: usize, end: &End);

    /// Sends the outcome, if that was asked for, and says how it went.
    fn report(&self, status: &Status) -> impl Future<Output = Option<String>>;

    /// Output without the secrets.
    fn redacted(&self, output: Vec<u8>) -> Vec<u8>;
}

#[derive(Default)]
pub struct Provisions {
    /// For each [`Part::Provided`](crate::plan::Part::Provided).
    pub texts: BTreeMap<String, String>,
    /// These win over the step's own.
    pub variables: Vec<(String, String)>,
    /// Where the services listen.
    pub addresses: Vec<SocketAddr>,
}
