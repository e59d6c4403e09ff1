//! The call in progress: settings, the client, progress, logs and waiting.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use crate::approvals;
use crate::call::{Call, Previewed};
use crate::gate;
use crate::output::Log;
use crate::refusal::Refusal;
use crate::wit::call::{Host, Level, Origin, Preview};
use crate::wit::handler::Media;
use crate::wit::{Error, ErrorKind};

const MAX_MEMORY_BYTES: usize = 8 << 20;
const MAX_MEMORY_KEYS: usize = 1024;
const MAX_PREVIEW_BYTES: usize = 4 << 20;
/// What each text counts for beside its own length, so that empty ones are bounded too.
const TEXT_BYTES: usize = 8;
/// Likewise.
const IMAGE_BYTES: usize = 1024;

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

    fn client_id(&mut self) -> String {
        self.call.request.client_id.clone()
    }

    fn person_id(&mut self) -> Option<String> {
        self.call.request.person.as_ref().map(|person| person.id.clone())
    }

    fn data(&mut self, name: String) -> Option<String> {
        self.call.plugin.manifest().data.get(&name).cloned()
    }

    fn settings(&mut self) -> String {
        serde_json::to_string(&self.call.plugin.grants.settings.values).unwrap_or_default()
    }

    fn progress(&mut self, done: f64, total: Option<f64>, message: Option<String>) {
        self.call.progress(done, total, message.as_deref());
    }

    fn attach_image(&mut self, mime_type: String, data: Vec<u8>) -> Result<(), Error> {
        let (image, plugin) = (Media { mime_type, data }, &self.call.plugin);
        let sizes = self.call.attached.iter().chain([&image]).map(|image| image.mime_type.len() + image.data.len());
        let limit = plugin.limits.result_kb();
        if sizes.map(|size| size + IMAGE_BYTES).sum::<usize>() as u64 > limit << 10 {
            let message = plugin.advisor.over_limit("the images are too large for a result", "result_kb", limit);
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        self.call.attached.push(image);
        Ok(())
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

    fn utc_offset(&mut self, time: i64) -> i32 {
        jiff::tz::TimeZone::system().to_offset(jiff::Timestamp::from_second(time).unwrap_or_default()).seconds()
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
        self.call.has_previewed().map_err(Refusal::from)?;
        Ok(gate::pass_call(self.call, Some(&consequence)).await?)
    }

    async fn give_preview(&mut self, preview: Preview, state: Vec<u8>) -> wasmtime::Result<Result<(), Error>> {
        if self.call.has_previewed().is_ok() {
            let message = "only a tool that declares `preview` can give one, and only once";
            return Ok(Err(Error::new(ErrorKind::Forbidden, message)));
        }
        self.call.previewed = match previewed(preview, state) {
            Ok(previewed) => Some(previewed),
            Err(error) => return Ok(Err(error)),
        };
        let declared = self.call.tool().and_then(|tool| tool.approval.clone());
        Ok(Ok(gate::pass_call(self.call, declared.as_deref()).await?))
    }
}

fn previewed(Preview { title, facts, table, diff }: Preview, state: Vec<u8>) -> Result<Previewed, Error> {
    let facts = facts.into_iter().map(|fact| (fact.name, fact.value)).collect();
    let table: Vec<_> = table.into_iter().flat_map(|table| [table.columns].into_iter().chain(table.rows)).collect();
    if table.iter().any(|row| row.is_empty() || row.len() != table[0].len()) {
        return Err(Error::new(
            ErrorKind::InvalidArgument,
            "each row of a preview's table has one cell for each column",
        ));
    }
    let mut preview = approvals::Preview { title, facts, table, diff };
    if preview.texts().map(|text| text.len() + TEXT_BYTES).sum::<usize>() + state.len() > MAX_PREVIEW_BYTES {
        let message = format!("a preview and its state have at most {} MiB", MAX_PREVIEW_BYTES >> 20);
        return Err(Error::new(ErrorKind::LimitExceeded, message));
    }
    Ok(Previewed { preview, state })
}
