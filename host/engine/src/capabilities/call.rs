//! The call in progress: settings, the client, progress, logs and waiting.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use crate::call::Call;
use crate::gate;
use crate::output::Log;
use crate::wit::call::{Host, Level, Origin};
use crate::wit::{Error, ErrorKind};

const MAX_MEMORY_BYTES: usize = 8 << 20;
const MAX_MEMORY_KEYS: usize = 1024;

/// What a plugin keeps in this server between calls.
#[derive(Default)]
pub struct Remembered(Mutex<HashMap<String, Vec<u8>>>);

pub struct Context<'a> {
    pub call: &'a mut Call,
    pub log: &'a Log,
    pub remembered: &'a Remembered,
}

impl Host for Context<'_> {
    fn get_origin(&mut self) -> Origin {
        self.call.request.origin.clone()
    }

    fn settings(&mut self) -> String {
        serde_json::to_string(&self.call.plugin.grants.settings.values).unwrap_or_default()
    }

    fn progress(&mut self, done: f64, total: Option<f64>, message: Option<String>) {
        self.call.progress(done, total, message.as_deref());
    }

    fn log(&mut self, level: Level, message: String) {
        self.log.write(level, &message);
    }

    async fn sleep(&mut self, milliseconds: u64) {
        tokio::time::sleep(Duration::from_millis(milliseconds)).await;
    }

    fn remaining_milliseconds(&mut self) -> u64 {
        self.call.budget.remaining().as_millis() as u64
    }

    fn remember(&mut self, key: String, value: Vec<u8>) -> Result<(), Error> {
        let mut memory = self.remembered.0.lock().unwrap();
        let others = memory.iter().filter(|(other, _)| **other != key);
        let (keys, bytes) = others.fold((1, key.len() + value.len()), |(keys, bytes), (key, value)| {
            (keys + 1, bytes + key.len() + value.len())
        });
        if keys > MAX_MEMORY_KEYS || bytes > MAX_MEMORY_BYTES {
            let message =
                format!("a plugin can remember at most {MAX_MEMORY_KEYS} values and {} MiB", MAX_MEMORY_BYTES >> 20);
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        memory.insert(key, value);
        Ok(())
    }

    fn recall(&mut self, key: String) -> Option<Vec<u8>> {
        self.remembered.0.lock().unwrap().get(&key).cloned()
    }

    async fn require_approval(&mut self, consequence: String) -> wasmtime::Result<()> {
        Ok(gate::pass_call(self.call, Some(&consequence)).await?)
    }
}
