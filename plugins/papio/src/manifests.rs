//! The files in which papio's command line records each batch.

use bulkhead_sdk::system::Timestamp;
use bulkhead_sdk::text::quoted;
use bulkhead_sdk::{Error, ErrorKind};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::slots::DATA;

const FOLDER: &str = "batches";
const SCHEMA: &str = "papio-batch-manifest/1";

#[derive(Deserialize)]
pub struct Manifest {
    schema_version: String,
    pub id: String,
    created_at: Timestamp,
    pub works: Vec<Entry>,
}

#[derive(Deserialize)]
pub struct Entry {
    pub request_id: String,
    pub job_id: Option<String>,
    pub status: Status,
    pub work: Map<String, Value>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    ExistingItemAttached,
    SkippedOwned,
    SubmissionFailed,
    #[serde(other)]
    Submitted,
}

impl Manifest {
    /// `id` may be `latest`.
    pub fn load(id: &str) -> Result<Self, Error> {
        if id == "latest" {
            return Self::latest();
        }
        if !is_id(id) {
            return Err(Error::invalid_argument(format!("{} is neither a batch's id nor `latest`", quoted(id))));
        }
        let path = format!("{FOLDER}/{id}.json");
        if DATA.stat(&path)?.is_none() {
            return Err(Error::new(ErrorKind::NotFound, format!("there is no batch {id}")));
        }
        let unreadable = |fault: String| Error::failed(format!("papio's record {path} is unreadable: {fault}"));
        let manifest: Self =
            serde_json::from_slice(&DATA.read(&path)?).map_err(|error| unreadable(error.to_string()))?;
        match manifest.schema_version == SCHEMA {
            true => Ok(manifest),
            false => Err(unreadable(format!("its format is {}; upgrade Bulkhead", quoted(&manifest.schema_version)))),
        }
    }

    fn latest() -> Result<Self, Error> {
        let has_folder = DATA.list("")?.iter().any(|entry| entry.name == FOLDER);
        let entries = if has_folder { DATA.list(FOLDER)? } else { Vec::new() };
        let mut latest: Option<Self> = None;
        // The listing is sorted, so of two that are equally new the greater id wins.
        for id in entries.iter().filter_map(|entry| entry.name.strip_suffix(".json")).filter(|id| is_id(id)) {
            let manifest = Self::load(id)?;
            latest = latest.filter(|latest| latest.created_at > manifest.created_at).or(Some(manifest));
        }
        latest.ok_or_else(|| Error::new(ErrorKind::NotFound, "there is no batch yet"))
    }
}

impl Entry {
    /// Its submission is still running, or was interrupted.
    pub fn awaits_job(&self) -> bool {
        self.job_id.is_none() && !matches!(self.status, Status::SkippedOwned | Status::SubmissionFailed)
    }
}

fn is_id(id: &str) -> bool {
    id.strip_prefix("batch-").is_some_and(|hash| {
        matches!(hash.len(), 8 | 32) && hash.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    })
}
