use std::collections::BTreeMap;

use bulkhead_sdk::text::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reading::read;
use super::recording::{Turn, record};
use crate::Fault;
use crate::clause_changes::Change;
use crate::desk::Noticed;
use crate::docx::{Pending, Verdict};
use crate::op::Op;
use crate::outline::Setting;
use crate::page::Page;
use crate::preview::preview;
use crate::recorder::{Outcome, Recorded};
use crate::redline::Redline;
use crate::refusal::{Code, Refusal};

/// Lists the tracked changes that were in the document when it was opened and still wait for a decision, such as the
/// other side's, each with its author, date and text. For this journal's own changes, use get_changes.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct GetRevisions {
    /// From open_tracked.
    handle: String,
    /// List only this author's.
    author: Option<String>,
    /// The next_cursor of the page before.
    cursor: Option<String>,
    /// Revisions on a page, from 1 to 500. The default is 100.
    limit: Option<i64>,
}

#[derive(Serialize)]
pub struct Revisions {
    revisions: Vec<Listed>,
    /// How many pending revisions each author has.
    authors: BTreeMap<String, usize>,
    #[serde(flatten)]
    page: Page,
}

#[derive(Serialize)]
struct Listed {
    revision_id: String,
    author: String,
    date: Option<String>,
    #[serde(flatten)]
    change: Change,
    #[serde(skip_serializing_if = "Option::is_none")]
    style: Option<String>,
    #[serde(flatten)]
    paragraph: Option<Whereabouts>,
}

#[derive(Serialize)]
struct Whereabouts {
    node_id: String,
    preview: String,
    #[serde(flatten)]
    setting: Setting,
}

pub fn get_revisions(
    GetRevisions { handle, author, cursor, limit }: GetRevisions,
) -> Result<Noticed<Revisions>, Fault> {
    read(&handle, |redline| {
        let is_wanted =
            |pending: &Pending| author.as_ref().is_none_or(|author| author.is_empty() || *author == pending.author);
        let mut wanted: Vec<_> = redline.pending().filter(|(_, pending)| is_wanted(pending)).collect();
        let page = Page::new(cursor.as_deref(), limit.unwrap_or(100), wanted.len());
        let revisions =
            wanted.drain(page.range.clone()).map(|(id, pending)| Listed::new(redline, id, pending)).collect();
        Ok(Revisions { revisions, authors: authors(redline), page })
    })
}

/// Accepts or rejects tracked changes that get_revisions lists, as Word does: they become plain text, or are undone.
/// Choose them with one of revision_ids, author and all. To take the decision back, pass its op_id to reject.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct ResolveRevisions {
    /// From open_tracked.
    handle: String,
    /// Whether to accept or to reject them.
    action: Verdict,
    /// These revisions, from get_revisions.
    revision_ids: Option<Vec<String>>,
    /// All of this author's revisions.
    author: Option<String>,
    /// True for everyone's revisions.
    all: Option<bool>,
    /// Why. It goes in the journal and the review, not in the document.
    rationale: Option<String>,
    #[serde(flatten)]
    turn: Turn,
}

#[derive(Serialize)]
pub struct Resolved {
    #[serde(flatten)]
    recorded: Recorded,
    resolved: usize,
    remaining: usize,
}

pub fn resolve_revisions(request: ResolveRevisions) -> Result<Noticed<Outcome<Resolved>>, Fault> {
    let ResolveRevisions { handle, action, revision_ids, author, all, rationale, turn } = request;
    record(&handle, turn, |recorder| {
        let (ids, author) = (revision_ids.filter(|ids| !ids.is_empty()), author.filter(|author| !author.is_empty()));
        let mut revision_ids = match (ids, author, all == Some(true)) {
            (Some(ids), None, false) => ids,
            (None, author, all) if author.is_some() != all => all_by(&recorder.session().redline, author.as_deref())?,
            (None, None, _) => return Err(Code::MissingField.because("pass `revision_ids`, `author` or `all`")),
            _ => return Err(Code::InvalidArgument.because("pass only one of `revision_ids`, `author` and `all`")),
        };
        revision_ids.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        revision_ids.dedup();
        let resolved = revision_ids.len();
        let parts = recorder.session().redline.parts_of(&revision_ids);
        revision_ids.extend(parts.into_iter().filter(|part| !revision_ids.contains(part)).collect::<Vec<_>>());
        let recorded = recorder.add(&Op::ResolveRevisions { verdict: action, revision_ids }, rationale)?;
        Ok(Resolved { recorded, resolved, remaining: recorder.session().redline.pending().count() })
    })
}

fn all_by(redline: &Redline, author: Option<&str>) -> Result<Vec<String>, Refusal> {
    let chosen = redline.pending().filter(|(_, pending)| author.is_none_or(|author| author == pending.author));
    let ids: Vec<_> = chosen.map(|(id, _)| id).collect();
    if !ids.is_empty() {
        return Ok(ids);
    }
    let authors: Vec<_> = authors(redline).keys().map(|author| quoted(author)).collect();
    Err(Code::UnknownRevision.because(match author.filter(|_| !authors.is_empty()) {
        Some(author) => {
            format!("{} has no pending revisions. These authors have: {}", quoted(author), authors.join(", "))
        }
        None => "the document has no pending revisions".into(),
    }))
}

fn authors(redline: &Redline) -> BTreeMap<String, usize> {
    let mut authors = BTreeMap::new();
    redline.pending().for_each(|(_, pending)| *authors.entry(pending.author.clone()).or_default() += 1);
    authors
}

impl Listed {
    fn new(redline: &Redline, revision_id: String, pending: &Pending) -> Self {
        let xml = &redline.docx.part(pending.part).xml;
        let date = pending.elements.iter().find_map(|id| xml.get(*id).attribute("date")).map(Into::into);
        let paragraph = redline.docx.node_of_revision(pending).map(|node| Whereabouts {
            node_id: redline.node_id(node).into(),
            preview: preview(&redline.paragraph(node).shown()).0,
            setting: Setting::of(redline, node),
        });
        let (author, change) = (pending.author.clone(), Change::of(pending, redline));
        Self { revision_id, author, date, change, style: pending.style(xml), paragraph }
    }
}
