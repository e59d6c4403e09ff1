use std::collections::BTreeMap;

use bulkhead_sdk::text::shortened;
use bulkhead_sdk::{Error, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::fault::Fault;
use crate::manifests::{Entry, Manifest, Status};
use crate::nearest::nearest;
use crate::review::Policy;
use crate::settings::Settings;
use crate::slots::PAPIO;
use crate::{cli, ledger};

type Object = Map<String, Value>;

/// Starts a job for each of up to 50 works, and skips those that the library has. The same works on the same day give
/// the same batch. Follow it with papio_batch_wait or papio_changes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// Each is a work, or a whole hit of the `search` command. A work has a `doi`, `pmid`, `arxiv`, `isbn` or
    /// `openalex` id, or else `title`, `authors` (an array) and `year`. It may add `container`, and `desired_version`:
    /// any, published, accepted or preprint.
    #[schemars(length(min = 1, max = 50))]
    works: Vec<Object>,
    /// Put each paper in Zotero once it is ready. The default is true, unless the admin has turned that off.
    auto_import: Option<bool>,
    /// The Zotero collection. The default is `label`.
    collection: Option<String>,
    /// An institution profile from papio's config.
    resolver: Option<String>,
    /// What the batch is for.
    label: Option<String>,
    /// Also get works that the library has with a PDF.
    include_owned: Option<bool>,
}

/// A newer papio takes more keys, among them a spending limit, which would need approval.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Work {
    doi: Option<String>,
    pmid: Option<String>,
    arxiv: Option<String>,
    isbn: Option<String>,
    openalex: Option<String>,
    title: Option<String>,
    authors: Option<Vec<String>>,
    year: Option<i32>,
    container: Option<String>,
    desired_version: Option<String>,
}

/// What the command line prints.
#[derive(Deserialize)]
struct Printed {
    batch_id: String,
    jobs: Vec<Submission>,
    staleness_warning: Option<String>,
    failed: u32,
}

#[derive(Serialize)]
pub struct Submitted {
    batch_id: String,
    submitted: Vec<Submission>,
    skipped_owned: Vec<Object>,
    existing_item: Vec<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    staleness_warning: Option<String>,
    failed: u32,
    /// Whether any of its papers goes into Zotero without a preview.
    auto_import: bool,
    /// How many do, and where to.
    #[serde(skip_serializing_if = "Option::is_none")]
    imports: Option<String>,
    /// Why the lists are incomplete, though the jobs have started.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Submission {
    #[serde(skip_serializing_if = "Option::is_none")]
    request_id: Option<String>,
    job_id: String,
    state: String,
}

pub fn acquire(request: Request) -> Result<Submitted, Fault> {
    let lines: String = request.works.into_iter().enumerate().map(line).collect::<Result<_, _>>()?;
    let imports = request.auto_import.unwrap_or(call::settings::<Settings>()?.auto_import);
    let options = [("collection", request.collection), ("label", request.label), ("resolver", request.resolver)];
    let command = PAPIO
        .command(if imports { "batch_import" } else { "batch" })
        .args(["acquire", "--json", "--batch=-", &format!("--auto-import={imports}")])
        .args(options.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?))))
        .args((request.include_owned == Some(true)).then_some("--include-owned"))
        .stdin(lines);
    match cli::run_for("acquire", command) {
        Ok(printed) => Ok(Submitted::from_printed(printed, imports)),
        Err(Fault::Papio(mut failed)) => {
            if let Some(fault) = failed.error.message.strip_prefix("batch line ") {
                return Err(Error::invalid_argument(format!("work {fault}")).into());
            }
            if failed.error.message.starts_with("batch contains duplicate") {
                return Err(Error::invalid_argument(failed.error.message).into());
            }
            // The works that did get a job are reported beside the failure.
            let printed = failed.result.as_ref().and_then(|result| Printed::deserialize(result).ok());
            failed.result = printed.map(|printed| json!(Submitted::from_printed(printed, imports))).or(failed.result);
            Err(Fault::Papio(failed))
        }
        Err(refused) => Err(refused),
    }
}

/// papio refuses some keys of its own search hits, so a hit is cut down to its work.
fn line((index, mut item): (usize, Object)) -> Result<String, Error> {
    let work = item.shift_remove("work").unwrap_or(item.into());
    let work = Work::deserialize(&work).map_err(|error| {
        let fault = unknown_key(&work).unwrap_or_else(|| error.to_string());
        Error::invalid_argument(format!("work {}: {fault}", index + 1))
    })?;
    let mut work = json!(work);
    work.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    Ok(format!("{work}\n"))
}

fn unknown_key(work: &Value) -> Option<String> {
    let blank = json!(Work::default());
    let known = blank.as_object()?;
    let key = work.as_object()?.keys().find(|key| !known.contains_key(*key))?;
    let nearest = nearest(key, known.keys().map(String::as_str))?;
    Some(format!("unknown field `{}`; the nearest valid one is `{nearest}`", shortened(key, 80)))
}

impl Submitted {
    /// The command line prints only counts. The rest is in the batch's manifest.
    fn from_printed(
        Printed { batch_id, jobs: mut submitted, staleness_warning, failed }: Printed,
        asked: bool,
    ) -> Self {
        let (entries, warning) = match Manifest::load(&batch_id) {
            Ok(manifest) => (manifest.works, None),
            Err(error) => (Vec::new(), Some(format!("the jobs have started, but {}", error.message))),
        };
        // Two works can share a job, so each entry is used once.
        let mut with_jobs: Vec<&Entry> = entries.iter().collect();
        for submission in &mut submitted {
            let place = with_jobs.iter().position(|entry| entry.job_id.as_ref() == Some(&submission.job_id));
            submission.request_id = place.map(|place| with_jobs.remove(place).request_id.clone());
        }
        let having = |status: Status| entries.iter().filter(move |entry| entry.status == status);
        let imports = imports(&submitted)
            .unwrap_or_else(|_| asked.then(|| "Each paper goes into Zotero once it is ready.".into()));
        Self {
            auto_import: imports.is_some(),
            imports,
            skipped_owned: having(Status::SkippedOwned).map(|entry| entry.work.clone()).collect(),
            existing_item: having(Status::ExistingItemAttached).map(with_item_key).collect(),
            batch_id,
            submitted,
            staleness_warning,
            failed,
            warning,
        }
    }
}

/// A repeated batch keeps its jobs, and they keep what they were first told.
fn imports(submitted: &[Submission]) -> Result<Option<String>, Error> {
    #[derive(Deserialize)]
    struct Row {
        policy_json: String,
    }

    let ids = json!(Vec::from_iter(submitted.iter().map(|submission| &submission.job_id))).to_string();
    let mut counts = BTreeMap::<_, usize>::new();
    for row in ledger::query::<Row>("policies", &[ids.into()])? {
        let policy: Policy =
            serde_json::from_str(&row.policy_json).map_err(|error| Error::failed(error.to_string()))?;
        if policy.auto_import {
            *counts.entry(policy.collection).or_default() += 1;
        }
    }
    let places = counts.iter().map(|(collection, count)| match collection {
        Some(collection) => format!("{count} in the collection {collection:?}"),
        None => format!("{count} in no collection"),
    });
    let places = Vec::from_iter(places).join(", ");
    Ok((!counts.is_empty()).then(|| format!("Papers go into Zotero once they are ready, without a preview: {places}.")))
}

/// Only the job knows the Zotero item that it will be attached to.
fn with_item_key(entry: &Entry) -> Object {
    let key = entry.job_id.as_ref().and_then(|id| cli::job::<Object>(id).ok()?.remove("zotio_item_key"));
    entry.work.clone().into_iter().chain(key.map(|key| ("zotio_item_key".into(), key))).collect()
}
