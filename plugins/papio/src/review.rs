//! What an approver reads of a command: the papers, plans and watches behind its ids. The proof binds all of it.

use bulkhead_sdk::text::quoted;
use bulkhead_sdk::{Error, ErrorKind, Preview};
use serde::Deserialize;

use crate::cli;
use crate::fault::{Complaint, Failed, Fault};
use crate::slots::{DATA, PAPIO};
use crate::table::{Command, Flag};

const NO_COLLECTION: &str = "none";

/// Its file holds all that papio's digest covers.
#[derive(Deserialize)]
struct Plan {
    job_id: String,
    confirmation_sha256: String,
    #[serde(default)]
    route: String,
    collection: Option<String>,
    expected_parent_key: Option<String>,
    /// zotio's own description of the new item, which that digest does not cover.
    manifest_path: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Job {
    work: Work,
    policy: Policy,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Work {
    title: Option<String>,
    authors: Option<Vec<String>>,
    year: Option<i32>,
    doi: Option<String>,
    arxiv: Option<String>,
    pmid: Option<String>,
    isbn: Option<String>,
    openalex: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Policy {
    pub auto_import: bool,
    pub collection: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Watch {
    id: i64,
    label: String,
    kind: String,
    mode: String,
    query: String,
    collection: Option<String>,
    cadence_hours: u32,
    per_run_cap: u32,
}

pub fn plain(name: &str) -> Preview {
    Preview::new(format!("Run `papio {name}`"))
}

pub fn give(command: &Command, flags: &[(&Flag, String)], positionals: &[String]) -> Result<(), Fault> {
    let value = |name: &str| flags.iter().find(|(flag, _)| flag.name == name).map(|(_, value)| value.as_str());
    let preview = match command.name {
        "zotio apply" => return of_plan(&positionals[0], value("confirm-sha256")),
        "zotio import-backfill" => return of_backfill(flags),
        // What is left out matters as much as what is given.
        "watch add" | "watch backfill add" => {
            let settings = command.flags.iter().map(|flag| (flag.name, value(flag.name).unwrap_or(flag.default)));
            let start = Preview::new("Add a watch that imports into Zotero");
            let start = positionals.iter().fold(start, |preview, query| preview.fact("query", query));
            settings
                .filter(|(_, value)| !["", "0", "false"].contains(value))
                .fold(start, |preview, (name, value)| preview.fact(name, value))
        }
        name => command.args.iter().zip(positionals).fold(plain(name), |preview, (arg, id)| match arg.name {
            "job-id" => preview.fact("Paper", cli::job::<Job>(id).map_or_else(unknown, |job| job.work.citation())),
            "watch-id" => preview.fact("Watch", watch(id).unwrap_or_else(unknown)),
            _ => preview,
        }),
    };
    Ok(preview.give(&())?)
}

fn of_plan(id: &str, confirmation: Option<&str>) -> Result<(), Fault> {
    let path = format!("zotio/plans/{id}.json");
    if !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') || DATA.stat(&path)?.is_none() {
        let message = format!("there is no plan {}; `zotio plan` makes one", quoted(id));
        return Err(Error::new(ErrorKind::NotFound, message).into());
    }
    let (contents, file) = DATA.open(&path)?;
    let plan: Plan = serde_json::from_slice(&contents)
        .map_err(|error| Error::failed(format!("papio's record {path} is unreadable: {error}")))?;
    // Nobody should be asked to approve what papio will refuse.
    if confirmation != Some(&plan.confirmation_sha256) {
        let mut error = Complaint::new("internal", "the flag `confirm-sha256` must be the plan's confirmation_sha256");
        error.error_class = Some("plan_confirmation_mismatch".into());
        return Err(Fault::Papio(Failed { error, result: None }.into()));
    }
    let item = plan.expected_parent_key.unwrap_or_default();
    let effect = match plan.route.as_str() {
        "manifest_create" => "a new item, with the PDF".into(),
        "existing_item" | "manifest_attach" => format!("the PDF is attached to your item {item}"),
        "manifest_duplicate" => format!("your item {item} is this paper already"),
        other => other.into(),
    };
    let manifest = plan.manifest_path.and_then(|path| DATA.open(&path).ok()).map(|(_, file)| file.sha256().to_owned());
    let preview = Preview::new("Import a paper into Zotero")
        .fact("Paper", cli::job::<Job>(&plan.job_id)?.work.citation())
        .fact("Collection", plan.collection.as_deref().unwrap_or(NO_COLLECTION))
        .fact("In Zotero", effect);
    Ok(preview.give(&(file.sha256(), manifest))?)
}

fn of_backfill(flags: &[(&Flag, String)]) -> Result<(), Fault> {
    #[derive(Deserialize)]
    struct Backfill {
        would_import: Option<Vec<Item>>,
    }

    #[derive(Deserialize)]
    struct Item {
        job_id: String,
    }

    let flags =
        flags.iter().filter(|(flag, _)| flag.name != "apply").map(|(flag, value)| format!("--{}={value}", flag.name));
    let line = PAPIO.command("backfill_review").args(["zotio", "import-backfill", "--json"]).args(flags);
    let items = cli::run_for::<Backfill>("zotio import-backfill", line)?.would_import.unwrap_or_default();
    let ids: Vec<String> = items.into_iter().map(|item| item.job_id).collect();
    let row = |Job { work, policy }| [work.citation(), policy.collection.unwrap_or(NO_COLLECTION.into())];
    let rows = ids.iter().map(|id| cli::job::<Job>(id).map(row)).collect::<Result<Vec<_>, _>>()?;
    Ok(Preview::new(format!("Import {} paper(s) into Zotero", ids.len()))
        .table(["Paper", "Collection"], rows)
        .give(&ids)?)
}

fn watch(id: &str) -> Result<String, Fault> {
    #[derive(Deserialize)]
    struct Listing {
        watches: Option<Vec<Watch>>,
    }

    let listing: Listing = cli::run_for("watch list", PAPIO.command("watch_list").args(["watch", "list", "--json"]))?;
    let watch = listing.watches.into_iter().flatten().find(|watch| id.trim().parse() == Ok(watch.id));
    let Watch { label, kind, mode, query, collection, cadence_hours, per_run_cap, .. } =
        watch.ok_or_else(|| Error::new(ErrorKind::NotFound, "no such watch"))?;
    Ok(format!(
        "{label:?}, a {kind} watch for {query:?} in {mode} mode: up to {per_run_cap} papers every {cadence_hours} hours, \
         collection {}",
        collection.as_deref().unwrap_or(NO_COLLECTION)
    ))
}

/// The command itself will say what is wrong.
fn unknown(fault: Fault) -> String {
    format!("unknown ({})", Error::from(fault).message)
}

impl Work {
    fn citation(&self) -> String {
        let authors = self.authors.as_deref().and_then(|authors| match authors {
            [] => None,
            [one] => Some(one.clone()),
            [first, ..] => Some(format!("{first} and others")),
        });
        let ids = [
            ("doi", &self.doi),
            ("arxiv", &self.arxiv),
            ("pmid", &self.pmid),
            ("isbn", &self.isbn),
            ("openalex", &self.openalex),
        ];
        let id = ids.into_iter().find_map(|(kind, id)| Some(format!("{kind}:{}", id.as_ref()?)));
        let parts = [self.title.clone(), authors, self.year.map(|year| year.to_string()), id];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }
}
