//! The secrets of one run, which the supervisor reads and takes out of all output.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;

use bulkhead_signing::random_bytes;

use crate::capabilities::http::{Client, Session};
use crate::capabilities::programs::grant::Variable;
use crate::capabilities::programs::plan::{Plan, Step};
use crate::secrets::Redactor;

/// Read beyond a limit, so that a secret which lies across it is still found whole.
const OVERLAP_BYTES: u64 = 64 << 10;

pub struct Secrets {
    /// What a child shows to its proxies.
    pub token: String,
    /// By endpoint slot.
    pub sessions: BTreeMap<String, Arc<Session>>,
    /// By program slot and name.
    variables: BTreeMap<(String, String), String>,
    redactor: Option<Redactor>,
}

impl Secrets {
    pub fn read(plan: &Plan) -> Result<Self, String> {
        let (mut sessions, mut variables) = (BTreeMap::new(), BTreeMap::new());
        for step in &plan.steps {
            for proxy in &step.proxies {
                if !sessions.contains_key(&proxy.slot) {
                    let session = Client::new(proxy.binding.clone()).session().map_err(|error| error.message)?;
                    sessions.insert(proxy.slot.clone(), session);
                }
            }
            for (name, variable) in &step.admin_environment {
                let key = (step.slot.clone(), name.clone());
                if let (Variable::Secret(source), false) = (variable, variables.contains_key(&key)) {
                    let secret =
                        source.read().map_err(|fault| format!("programs.{}.env.{name}: {fault:#}", step.slot))?;
                    variables.insert(key, secret);
                }
            }
        }
        let token = format!("bulkhead-{}", hex::encode(random_bytes::<24>()));
        // Stderr is redacted line by line.
        let lines = variables.values().flat_map(|secret| secret.lines().map(str::trim));
        let hidden: Vec<_> = lines.chain((!sessions.is_empty()).then_some(token.as_str())).collect();
        let redactor = (!hidden.is_empty()).then(|| Redactor::new(hidden));
        Ok(Self { token, sessions, variables, redactor })
    }

    pub fn admin_environment<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = (&'a String, &'a String)> {
        step.admin_environment.iter().map(|(name, variable)| match variable {
            Variable::Text(text) => (name, text),
            Variable::Secret(_) => (name, &self.variables[&(step.slot.clone(), name.clone())]),
        })
    }

    pub fn redacted(&self, bytes: Vec<u8>) -> Vec<u8> {
        let redactors = self.redactor.iter().chain(self.sessions.values().map(|session| &session.redactor));
        redactors.fold(bytes, |bytes, redactor| redactor.bytes(&bytes))
    }

    /// About `limit` bytes from the start of a file, or all of a shorter one.
    pub fn redacted_start(&self, mut file: &File, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.take(limit + OVERLAP_BYTES).read_to_end(&mut bytes)?;
        let is_cut = bytes.len() as u64 == limit + OVERLAP_BYTES;
        let mut bytes = self.redacted(bytes);
        let whole = if is_cut { bytes.len().saturating_sub(OVERLAP_BYTES as usize) } else { bytes.len() };
        bytes.truncate(whole);
        Ok(bytes)
    }
}
