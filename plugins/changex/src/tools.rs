//! The tools, with changex-mcp's arguments and results.

use bulkhead_sdk::{Tool, call, system};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Fault;
use crate::desk::{self, Access, Open};
use crate::document::{Check, now};
use crate::docx::Location;
use crate::edit::Edit;
use crate::handles::Opener;
use crate::journal::{Provenance, ProvenanceSource, Record, Review, file_name, sha256};
use crate::outline::Outline;
use crate::redline::check_characters;
use crate::refusal::{Code, Refusal, quoted};
use crate::review::Report;
use crate::session::DEFAULT_AUTHOR;

/// Word's own limit for an author's name.
const MAX_NAME_LENGTH: usize = 255;

pub fn all() -> [Tool; 9] {
    [
        Tool::new("open_tracked", open_tracked),
        Tool::new("get_outline", get_outline).read_only().idempotent(),
        Tool::new("read_node", read_node).read_only().idempotent(),
        Tool::new("edit", edit),
        Tool::new("reject", |change| review(change, false)).description(
            "Withdraws one of this journal's changes, so that the text, saves and reviews no longer have it. accept \
             brings it back. Revisions that were already in the document are not affected.",
        ),
        Tool::new("accept", |change| review(change, true))
            .idempotent()
            .description("Brings back a change that reject withdrew. It stays a tracked change in the saved document."),
        Tool::new("save_tracked", save_tracked).destructive().idempotent(),
        Tool::new("get_changes", get_changes).read_only().idempotent(),
        Tool::new("render_review", render_review).read_only().idempotent(),
    ]
}

/// Opens a Word document (.docx) for tracked editing, and returns the handle that the other tools take. The file
/// itself is never changed: edits go to a .changex journal beside it, and an existing journal is resumed.
#[derive(Deserialize, JsonSchema)]
struct OpenTracked {
    /// The document: an absolute path, or one relative to a granted folder.
    path: String,
    /// Who you are, for the journal, such as {"model": "your model id", "vendor": "its maker"}.
    agent_context: Option<AgentContext>,
    /// The name that Word shows on the revisions. The default is the model.
    author: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
struct AgentContext {
    /// Your model id.
    model: Option<String>,
    /// The model's maker.
    vendor: Option<String>,
    #[schemars(skip)]
    agent: Option<String>,
    #[schemars(skip)]
    model_id: Option<String>,
    #[schemars(skip)]
    provider: Option<String>,
}

#[derive(Serialize)]
struct Opened {
    handle: String,
    summary: Summary,
    baseline_sha256: String,
    session_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

#[derive(Serialize)]
struct Summary {
    filename: String,
    paragraphs: usize,
    agent: Option<String>,
    vendor: Option<String>,
    changex_path: String,
}

fn open_tracked(arguments: OpenTracked) -> Result<Opened, Fault> {
    let context = arguments.agent_context.unwrap_or_default();
    let opener = Opener {
        author: first_name("`author`", [arguments.author])?,
        agent: first_name("the model", [context.agent, context.model, context.model_id])?,
        vendor: first_name("the vendor", [context.vendor, context.provider])?,
    };
    desk::open(&arguments.path, opener, |Open { handle, document, .. }| Opened {
        handle: handle.id.clone(),
        summary: Summary {
            filename: file_name(&document.path).into(),
            paragraphs: document.session.redline.nodes().len(),
            agent: handle.opener.agent.clone(),
            vendor: handle.opener.vendor.clone(),
            changex_path: document.journal_path.clone(),
        },
        baseline_sha256: document.baseline_sha256().into(),
        session_id: document.session_id().into(),
        note: match (document.session.check_complete(), document.session.active_count()) {
            (Err(refusal), _) => Some(refusal.detail),
            (Ok(()), 0) => None,
            (Ok(()), count) => Some(format!("Resumed the journal. The text already has its {count} active change(s).")),
        },
    })
}

fn first_name<const N: usize>(what: &str, names: [Option<String>; N]) -> Result<Option<String>, Refusal> {
    let Some(name) = names.into_iter().flatten().find(|name| !name.is_empty()) else { return Ok(None) };
    if name.chars().count() > MAX_NAME_LENGTH {
        return Err(Code::InvalidArgument.because(format!("{what} is longer than {MAX_NAME_LENGTH} characters")));
    }
    check_characters(what, &name).map(|()| Some(name))
}

/// Lists the document's paragraphs a page at a time, with each one's node_id, style, location and the start of its
/// text. Tables, text boxes, content controls, headers, footers and notes are included.
#[derive(Deserialize, JsonSchema)]
struct GetOutline {
    /// From open_tracked.
    handle: String,
    /// The next_cursor of the page before.
    cursor: Option<String>,
    /// Paragraphs on a page, from 1 to 500. The default is 100.
    limit: Option<i64>,
}

fn get_outline(GetOutline { handle, cursor, limit }: GetOutline) -> Result<Outline, Fault> {
    desk::with(&handle, Access::Read(Check::Tail), |open| {
        Ok(Outline::page(&open.document.session.redline, cursor.as_deref(), limit.unwrap_or(100)))
    })
}

/// Returns one paragraph's full and exact text, with all pending changes applied. Quote from this when you edit.
#[derive(Deserialize, JsonSchema)]
struct ReadNode {
    /// From open_tracked.
    handle: String,
    /// The paragraph, from get_outline.
    node_id: String,
}

#[derive(Serialize)]
struct NodeText {
    node_id: String,
    kind: &'static str,
    style: Option<String>,
    text: String,
    length: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<Location>,
}

fn read_node(ReadNode { handle, node_id }: ReadNode) -> Result<NodeText, Fault> {
    desk::with(&handle, Access::Read(Check::Tail), |open| {
        if node_id == "root" {
            return Ok(NodeText {
                node_id,
                kind: "document",
                style: None,
                text: String::new(),
                length: 0,
                location: None,
            });
        }
        let redline = &open.document.session.redline;
        let node = redline.find(&node_id)?;
        let paragraph = redline.paragraph(node);
        let (text, style) = (paragraph.text(), Some(redline.style_name(node, &paragraph)));
        let location = Some(redline.location(node));
        Ok(NodeText { node_id, kind: "paragraph", style, length: text.chars().count(), text, location })
    })
}

#[derive(Serialize)]
struct Edited {
    op_id: String,
    seq: u64,
    node_id: String,
    provenance_source: ProvenanceSource,
}

fn edit(request: Edit) -> Result<Edited, Fault> {
    desk::with(&request.handle, Access::Write(Check::Tail), |Open { handle, document, in_progress }| {
        let (op, target) = request.plan(&document.session.redline)?;
        let (origin, opener) = (call::origin(), &handle.opener);
        let provenance = Provenance {
            ts: Some(now()),
            session_id: Some(handle.session_id.clone()),
            tool_call_id: origin.request_id,
            client_name: origin.client_name,
            client_version: origin.client_version,
            agent: opener.agent.clone(),
            vendor: opener.vendor.clone(),
            turn_id: request.turn_id.clone(),
            prompt_sha256: request
                .prompt
                .as_deref()
                .filter(|text| !text.is_empty())
                .map(|text| sha256(text.as_bytes())),
            rationale: request.rationale.clone(),
            provenance_source: ProvenanceSource::Observed,
        };
        let author = opener.author.as_deref().or(opener.agent.as_deref()).unwrap_or(DEFAULT_AUTHOR);
        let op_id = system::random_uuid().to_string();
        let event = document.session.journal.next_event(op_id.clone(), &op, target, provenance.settled(), author);
        let (seq, provenance_source) = (event.seq, event.provenance.provenance_source);
        document.append(&Record::Op(Box::new(event)))?;
        *in_progress = true;
        Ok(Edited { op_id, seq, node_id: request.node_id.clone(), provenance_source })
    })
}

#[derive(Deserialize, JsonSchema)]
struct Change {
    /// From open_tracked.
    handle: String,
    /// The change, from edit or get_changes.
    op_id: String,
}

#[derive(Serialize)]
struct Reviewed {
    op_id: String,
    status: &'static str,
    reverted: bool,
    active_ops: usize,
    verified: Verified,
}

/// A result is only reached through [`Check::Whole`], where a broken chain is refused.
struct Verified;

impl Serialize for Verified {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bool(true)
    }
}

fn review(Change { handle, op_id }: Change, accept: bool) -> Result<Reviewed, Fault> {
    desk::with(&handle, Access::Write(Check::Whole), |Open { document, .. }| {
        let revision = document.session.journal.find(&op_id)?;
        document.session.check_review(revision, accept)?;
        let review = Review { op_id: op_id.clone(), ts: Some(now()) };
        if !accept {
            document.append(&Record::Revert(review))?;
        } else if !document.session.journal.entries[revision].is_active() {
            document.append(&Record::Unrevert(review))?;
        }
        let status = if accept { "accepted" } else { "rejected" };
        Ok(Reviewed {
            op_id,
            status,
            reverted: !accept,
            active_ops: document.session.active_count(),
            verified: Verified,
        })
    })
}

/// Writes a copy of the document in which every active change is a native Word revision. You can go on editing
/// and save again.
#[derive(Deserialize, JsonSchema)]
struct SaveTracked {
    /// From open_tracked.
    handle: String,
    /// The .docx file to write, which replaces any file of that name. It cannot be the opened document.
    out: String,
}

#[derive(Serialize)]
struct Saved {
    tracked_path: String,
    changex_path: String,
    ops: usize,
    verified: Verified,
}

fn save_tracked(SaveTracked { handle, out }: SaveTracked) -> Result<Saved, Fault> {
    desk::with(&handle, Access::Read(Check::Whole), |Open { handle, document, in_progress }| {
        let tracked_path = document.save(&out, handle.opener.author.as_deref())?;
        *in_progress = false;
        let (changex_path, ops) = (document.journal_path.clone(), document.session.active_count());
        Ok(Saved { tracked_path, changex_path, ops, verified: Verified })
    })
}

/// Returns the journal's active changes, each with its op_id and its record of who made it, when and why.
#[derive(Deserialize, JsonSchema)]
struct GetChanges {
    /// From open_tracked.
    handle: String,
}

#[derive(Serialize)]
struct Changes {
    session_id: String,
    events: Vec<Record>,
    count: usize,
    verified: Verified,
}

fn get_changes(GetChanges { handle }: GetChanges) -> Result<Changes, Fault> {
    desk::with(&handle, Access::Read(Check::Whole), |Open { document, .. }| {
        let active = document.session.journal.active();
        let events: Vec<_> = active.map(|(_, entry)| Record::Op(Box::new(entry.event.clone()))).collect();
        Ok(Changes { session_id: document.session_id().into(), count: events.len(), events, verified: Verified })
    })
}

/// Returns a report for people that shows each active change in its paragraph, with its author and rationale.
#[derive(Deserialize, JsonSchema)]
struct RenderReview {
    /// From open_tracked.
    handle: String,
    /// Either html (the default) or markdown.
    fmt: Option<String>,
}

#[derive(Serialize)]
struct Rendered {
    format: String,
    report: String,
}

fn render_review(RenderReview { handle, fmt }: RenderReview) -> Result<Rendered, Fault> {
    desk::with(&handle, Access::Read(Check::Whole), |Open { handle, document, .. }| {
        let format = fmt.as_deref().unwrap_or("html").to_ascii_lowercase();
        let render = match format.as_str() {
            "html" => Report::html,
            "markdown" => Report::markdown,
            other => return Err(Code::BadFormat.because(format!("{} is not html or markdown", quoted(other))).into()),
        };
        let report = Report::new(&document.session, file_name(&document.path), handle.opener.author.as_deref());
        Ok(Rendered { format, report: render(&report) })
    })
}
