//! The five resources, each as `{"<key>": [...], "truncated": bool}`.

use bulkhead_sdk::sql::Value as Parameter;
use bulkhead_sdk::{Error, Resource};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cli;
use crate::ledger::{self, is_blank};
use crate::slots::PAPIO;

const ROWS: usize = 100;
const FETCHED: Parameter = Parameter::Integer(ROWS as i64 + 1);
const JSON: &str = "application/json";

pub fn all() -> [Resource; 5] {
    [
        Resource::new("papio://jobs", "jobs", "The newest 100 acquisition jobs", JSON, |_| envelope("jobs", jobs()?)),
        Resource::new("papio://artifacts", "artifacts", "The newest 100 validated PDFs", JSON, |_| {
            envelope("artifacts", ledger::query::<Artifact>("artifacts", &[FETCHED])?)
        }),
        Resource::new("papio://bundles", "bundles", "The newest 100 exports of a bundle", JSON, |_| {
            envelope("bundles", exports(Some("bundle"))?)
        }),
        Resource::new("papio://zotio/plans", "zotio-plans", "The newest 100 previews of a Zotero import", JSON, |_| {
            envelope("plans", exports(Some("zotio_plan"))?)
        }),
        Resource::new("papio://exports", "exports", "The newest 100 bundles, plans and Zotero imports", JSON, |_| {
            envelope("exports", exports(None)?)
        }),
    ]
}

#[derive(Serialize, Deserialize)]
struct Artifact {
    sha256: String,
    size_bytes: u64,
    mime: String,
    page_count: u64,
    text_chars: u64,
    #[serde(deserialize_with = "ledger::boolean")]
    ocr_used: bool,
    #[serde(deserialize_with = "ledger::boolean")]
    encrypted: bool,
    #[serde(deserialize_with = "ledger::boolean")]
    has_active_content: bool,
    #[serde(skip_serializing_if = "is_blank")]
    identity_result: Option<String>,
    path: String,
    created_at: String,
}

#[derive(Serialize, Deserialize)]
struct Export {
    id: u64,
    job_id: String,
    kind: String,
    idempotency_key: String,
    #[serde(skip_serializing_if = "is_blank")]
    path: Option<String>,
    #[serde(rename(deserialize = "result_json"), deserialize_with = "ledger::json")]
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Value>,
    created_at: String,
}

fn envelope(key: &str, mut rows: Vec<impl Serialize>) -> Result<String, Error> {
    let truncated = ledger::truncate(&mut rows, ROWS);
    Ok(json!({key: rows, "truncated": truncated}).to_string())
}

/// A job's row joins several tables, and papio's command line gives it whole.
fn jobs() -> Result<Vec<Value>, Error> {
    #[derive(Deserialize)]
    struct Page {
        jobs: Vec<Value>,
    }

    let line = PAPIO.command("jobs_list").args(["jobs", "list", "--json"]).arg(format!("--limit={}", ROWS + 1));
    Ok(cli::run_for::<Page>("jobs list", line)?.jobs)
}

fn exports(kind: Option<&str>) -> Result<Vec<Export>, Error> {
    ledger::query("exports", &[FETCHED, kind.map_or(Parameter::Null, Into::into)])
}

/// Runs each statement that the resources use, without fetching a row.
pub fn check_tables() -> Result<(), Error> {
    ledger::query::<Artifact>("artifacts", &[0.into()])?;
    ledger::query::<Export>("exports", &[0.into(), Parameter::Null]).map(drop)
}
