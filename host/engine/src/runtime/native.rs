//! Runs a call whose code is not in its package, but in the process of its author's test.

use std::sync::Arc;

use serde_json::Value;

use super::Ran;
use super::export::Export;
use crate::call::{Call, wait_for};
use crate::capabilities::{Capabilities, Kept};
use crate::output::Log;

/// Values are the contract's types, as serde spells them.
pub trait Native: Send + Sync {
    /// Calls an export, and has `import` answer what that asks of the host. An error of `import` ends the call.
    fn call(
        &self,
        export: &str,
        arguments: Value,
        import: &mut dyn FnMut(&str, Value) -> anyhow::Result<Value>,
    ) -> anyhow::Result<Value>;
}

pub(super) fn run<E: Export>(native: &dyn Native, call: Call, kept: Arc<Kept>, export: &E) -> Ran<E::Returned> {
    let log = Log::new(&call.plugin);
    let (mut capabilities, mut ending) = (Capabilities::new(call, log, kept), None);
    let returned = native.call(E::NAME, export.arguments(), &mut |name, arguments| {
        let answer = wait_for(capabilities.call.interrupted(), capabilities.call_by_name(name, arguments));
        answer.map_err(|error| anyhow::anyhow!("{}", ending.insert(error)))
    });
    let returned = returned.and_then(|returned| Ok(serde_json::from_value(returned)?));
    let outcome = returned.map_err(|error| ending.unwrap_or_else(|| wasmtime::Error::from_anyhow(error)));
    Ran { call: capabilities.call, outcome, last_words: None }
}
