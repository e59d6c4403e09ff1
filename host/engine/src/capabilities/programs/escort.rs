//! The secrets of one run. The supervisor reads them, serves them through proxies, and takes them out of all output.
//! It also records what the run does after its call can no longer see it.

mod proxy;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use bulkhead_confine::record::End;
use bulkhead_confine::supervisor::{self, Provisions};
use bulkhead_policy::config::AuditConfig;
use bulkhead_policy::home::Home;
use bulkhead_policy::kinds::programs::Variable;
use bulkhead_signing::random_bytes;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::ends;
use crate::audit::{Audit, Entry, Event, Touch, Witness};
use crate::credentials::{self, Redactor};
use crate::endpoint::Session;
pub use proxy::Passage;
use proxy::Proxy;

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub(super) steps: Vec<Order>,
    /// One for each step.
    pub(super) touches: Vec<Touch>,
    pub(super) home: Home,
    pub(super) audit: AuditConfig,
    /// What the run's records share.
    pub(super) entry: Entry,
}

/// What one step is to be given. It names secrets, and holds none.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub(super) slot: String,
    /// The admin's, which win over the step's own.
    pub(super) variables: BTreeMap<String, Variable>,
    pub(super) passages: Vec<Passage>,
}

pub struct Escort {
    orders: Vec<Order>,
    touches: Vec<Touch>,
    witness: Arc<Witness>,
    /// What a child shows to its proxies.
    token: String,
    /// By endpoint slot.
    sessions: BTreeMap<String, Arc<Session>>,
    /// By program slot and name.
    variables: BTreeMap<(String, String), SecretString>,
    redactor: Option<Redactor>,
}

/// The name under which a plan asks for a proxy's address.
pub fn url_name(slot: &str) -> String {
    format!("endpoints.{slot}.url")
}

/// The name under which a plan asks for the key to a proxy.
pub fn key_name(slot: &str) -> String {
    format!("endpoints.{slot}.key")
}

impl supervisor::Escort for Escort {
    type Orders = Orders;
    type Services = Vec<Proxy>;

    async fn prepare(Orders { steps: orders, touches, home, audit, entry }: Orders) -> Result<Self, String> {
        let (mut sessions, mut variables) = (BTreeMap::new(), BTreeMap::new());
        for order in &orders {
            for Passage { slot, binding, .. } in &order.passages {
                if !sessions.contains_key(slot) {
                    sessions.insert(slot.clone(), Session::open(binding).await.map_err(|error| error.message)?.into());
                }
            }
            for (name, variable) in &order.variables {
                let key = (order.slot.clone(), name.clone());
                if let (Variable::Secret(source), false) = (variable, variables.contains_key(&key)) {
                    let explain = |fault| format!("programs.{}.env.{name}: {fault:#}", order.slot);
                    variables.insert(key, credentials::read(source).await.map_err(explain)?);
                }
            }
        }
        let token = format!("bulkhead-{}", hex::encode(random_bytes::<24>()));
        // Stderr is redacted line by line.
        let lines = variables.values().flat_map(|secret| secret.expose_secret().lines().map(str::trim));
        let hidden: Vec<_> = lines.chain((!sessions.is_empty()).then_some(token.as_str())).collect();
        let redactor = (!hidden.is_empty()).then(|| Redactor::new(hidden));
        let witness = Witness::new(Audit::new(&home).into(), audit, entry).into();
        Ok(Self { orders, touches, witness, token, sessions, variables, redactor })
    }

    async fn provide(&self, step: usize) -> io::Result<(Provisions, Vec<Proxy>)> {
        let (order, mut provisions, mut proxies) = (&self.orders[step], Provisions::default(), Vec::new());
        for passage in &order.passages {
            let proxy =
                Proxy::start(passage, self.sessions[&passage.slot].clone(), &self.token, self.witness.clone()).await?;
            provisions.texts.insert(url_name(&passage.slot), proxy.url.clone());
            provisions.texts.insert(key_name(&passage.slot), self.token.clone());
            provisions.ports.push(proxy.port);
            proxies.push(proxy);
        }
        for (name, variable) in &order.variables {
            let value = match variable {
                Variable::Text(text) => text,
                Variable::Secret(_) => self.variables[&(order.slot.clone(), name.clone())].expose_secret(),
            };
            provisions.variables.push((name.clone(), value.into()));
        }
        Ok((provisions, proxies))
    }

    fn ended(&self, step: usize, end: &End) {
        let mut summary = self.witness.summary(ends::outcome(end));
        if summary.event == Event::Job || !summary.targets.is_empty() {
            summary.targets.insert(0, self.touches[step].clone().ended(ends::ending(Some(end))));
            self.witness.record(Entry { time: jiff::Timestamp::now(), pid: std::process::id(), ..summary });
        }
    }

    fn redacted(&self, output: Vec<u8>) -> Vec<u8> {
        let redactors = self.redactor.iter().chain(self.sessions.values().map(|session| &session.redactor));
        redactors.fold(output, |output, redactor| redactor.bytes(&output))
    }
}
