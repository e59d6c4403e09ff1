//! The call in progress: settings, the client, progress, logs and waiting.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use super::wit::call::{Host, Level, Origin};
use super::{Error, ErrorKind};
use crate::runtime::State;

const MAX_MEMORY_BYTES: usize = 8 << 20;
const MAX_MEMORY_KEYS: usize = 1024;

/// What a plugin keeps in this server between calls.
#[derive(Default)]
pub struct Memory(Mutex<HashMap<String, Vec<u8>>>);

impl Host for State {
    fn get_origin(&mut self) -> Origin {
        self.call().request.origin.clone()
    }

    fn settings(&mut self) -> String {
        serde_json::to_string(&self.call().plugin.settings).unwrap_or_default()
    }

    fn progress(&mut self, done: f64, total: Option<f64>, message: Option<String>) {
        self.call().progress(done, total, message.as_deref());
    }

    fn log(&mut self, level: Level, message: String) {
        self.log.write(level, &message);
    }

    async fn sleep(&mut self, milliseconds: u64) {
        tokio::time::sleep(Duration::from_millis(milliseconds)).await;
    }

    fn remaining_milliseconds(&mut self) -> u64 {
        self.call().budget.remaining().as_millis() as u64
    }

    fn remember(&mut self, key: String, value: Vec<u8>) -> Result<(), Error> {
        let mut memory = self.call().plugin.memory.0.lock().unwrap();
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
        self.call().plugin.memory.0.lock().unwrap().get(&key).cloned()
    }

    fn require_approval(&mut self, consequence: String) -> wasmtime::Result<()> {
        Ok(self.call().require_approval_of_call(Some(&consequence))?)
    }
}
