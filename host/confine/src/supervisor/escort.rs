use std::collections::BTreeMap;
use std::io;

use serde::de::DeserializeOwned;

use crate::record::End;

/// What the host adds to a run inside the supervisor: the secrets, and services that the program talks to.
pub trait Escort: Sized {
    /// What the server sends along with the plan.
    type Orders: DeserializeOwned;
    /// They serve until this is dropped.
    type Services;

    /// Fails with what the user is told.
    fn prepare(orders: Self::Orders) -> impl Future<Output = Result<Self, String>>;

    fn provide(&self, step: usize) -> impl Future<Output = io::Result<(Provisions, Self::Services)>>;

    /// The run is over. `step` is the one that ran last.
    fn ended(&self, step: usize, end: &End);

    /// Output without the secrets.
    fn redacted(&self, output: Vec<u8>) -> Vec<u8>;
}

#[derive(Default)]
pub struct Provisions {
    /// For each [`Part::Provided`](crate::plan::Part::Provided).
    pub texts: BTreeMap<String, String>,
    /// These win over the step's own.
    pub variables: Vec<(String, String)>,
    /// Those of the services, on loopback.
    pub ports: Vec<u16>,
}
