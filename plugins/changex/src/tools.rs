//! The tools. Those that changex-mcp has keep its arguments and results.

mod comments;
mod comparing;
mod editing;
mod reading;
mod recording;
mod revisions;
mod saving;

use bulkhead_sdk::Tool;
use bulkhead_sdk::text::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use comparing::Alarm;

use crate::Fault;
use crate::desk::{self, Access, Noticed, Open};
use crate::document::{Check, Document, Options};
use crate::docx::Docx;
use crate::handles::Opener;
use crate::journal::{Event, Record, Review, file_name, now};
use crate::journal_file;
use crate::page::Page;
use crate::redline::{Edition, Redline, check_characters};
use crate::refusal::{Code, Refusal};
use crate::review::{Report, Table};
use crate::scrub::{People, scrub};

/// Word's own limit for an author's name.
const MAX_NAME_LENGTH: usize = 255;

pub fn all() -> Vec<Tool> {
    vec![
        Tool::new("open_tracked", open_tracked),
        Tool::new("read_document", reading::read_document).read_only().idempotent(),
        Tool::new("get_outline", reading::get_outline).read_only().idempotent(),
        Tool::new("read_node", reading::read_node).read_only().idempotent(),
        Tool::new("find_text", reading::find_text).read_only().idempotent(),
        Tool::new("edit", editing::edit),
        Tool::new("edit_batch", editing::edit_batch),
        Tool::new("get_comments", comments::get_comments).read_only().idempotent(),
        Tool::new("comment", comments::comment),
        Tool::new("get_revisions", revisions::get_revisions).read_only().idempotent(),
        Tool::new("resolve_revisions", revisions::resolve_revisions),
        Tool::new("get_untracked_changes", comparing::get_untracked_changes).read_only().idempotent(),
        Tool::new("mark_untracked_changes", comparing::mark_untracked_changes),
        Tool::new("compare_documents", comparing::compare_documents).destructive(),
        Tool::new("reject", |change| review(change, false)).description(
            "Withdraws one of this journal's changes, so that the text, saves and reviews no longer have it. accept \
             brings it back. For revisions that were already in the document, use resolve_revisions.",
        ),
        Tool::new("accept", |change| review(change, true))
            .idempotent()
            .description("Brings back a change that reject withdrew. It stays a tracked change in the saved document."),
        Tool::new("save_tracked", saving::save_tracked).destructive().idempotent(),
        Tool::new("get_changes", get_changes).read_only().idempotent(),
        Tool::new("render_review", render_review).read_only().idempotent(),
        Tool::new("close_document", close_document),
    ]
}

/// Opens a Word document (.docx) for tracked editing, and returns the handle that the other tools take. The file
/// itself is never changed: edits go to a .changex journal beside it, and an existing journal is resumed.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct OpenTracked {
    /// The document: an absolute path, or one relative to a granted folder.
    path: String,
    /// Who you are, for the journal, such as {"model": "your model id", "vendor": "its maker"}.
    agent_context: Option<AgentContext>,
    /// The name that Word shows on the revisions. The default is the model.
    author: Option<String>,
    /// Where the journal goes, for a document in a folder that cannot be written.
    journal_folder: Option<String>,
    /// True goes on with a journal that has lost its last changes. Ask the user first.
    accept_loss: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct AgentContext {
    /// Your model id.
    model: Option<String>,
    /// The model's maker.
    vendor: Option<String>,
    /// Another name for `model`.
    agent: Option<String>,
    /// Another name for `model`.
    model_id: Option<String>,
    /// Another name for `vendor`.
    provider: Option<String>,
}

#[derive(Serialize)]
struct Opened {
    handle: String,
    summary: Summary,
    baseline_sha256: String,
    session_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    untracked_changes: Option<Alarm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

#[derive(Serialize)]
struct Summary {
    filename: String,
    paragraphs: usize,
    agent: Option<String>,
    vendor: Option<String>,
    changex_path: Option<String>,
    pending_revisions: usize,
}

fn open_tracked(arguments: OpenTracked) -> Result<Noticed<Opened>, Fault> {
    let context = arguments.agent_context.unwrap_or_default();
    let opener = Opener {
        author: first_name("`author`", [arguments.author])?,
        agent: first_name("the model", [context.agent, context.model, context.model_id])?,
        vendor: first_name("the vendor", [context.vendor, context.provider])?,
    };
    let journal_folder = arguments.journal_folder.filter(|folder| !folder.is_empty());
    let options = Options { journal_folder, accepts_loss: arguments.accept_loss == Some(true) };
    desk::open(&arguments.path, opener, &options, |open| opened(open, comparing::alarm(open)))
}

fn opened(Open { handle, document, .. }: &Open, alarm: Option<Alarm>) -> Opened {
    Opened {
        handle: handle.id.clone(),
        summary: Summary {
            filename: file_name(document.path()).into(),
            paragraphs: document.session.redline.nodes().len(),
            agent: handle.opener.agent.clone(),
            vendor: handle.opener.vendor.clone(),
            changex_path: document.journal_path.clone(),
            pending_revisions: document.session.redline.pending().count(),
        },
        baseline_sha256: document.baseline_sha256().into(),
        session_id: document.session_id().into(),
        note: opening_note(document, alarm.as_ref()),
        untracked_changes: alarm,
    }
}

fn opening_note(Document { session, journal_path, source, .. }: &Document, alarm: Option<&Alarm>) -> Option<String> {
    let (count, docx) = (session.active_count(), &session.redline.docx);
    let resumed =
        (count > 0).then(|| format!("Resumed the journal. The text already has its {count} active change(s)."));
    let progress = session.check_complete().err().map(|refusal| refusal.detail).or(resumed);
    let protection =
        docx.protection().ok().flatten().map(|it| format!("The document is protected, and allows {}.", it.allows()));
    let imported = docx
        .related("aFChunk")
        .map(|_| "It holds imported content that cannot be read until Word has saved it.".into());
    let unwritable = journal_path
        .is_none()
        .then(|| format!("It can only be read: {}.", journal_file::unwritable(source.path()).detail));
    let alarm = alarm.map(|Alarm { sent, count }| {
        format!("If this is the answer to {sent}, it has {count} change(s) that are not tracked. Call get_untracked_changes.")
    });
    let notes = [alarm, session.journal.doubt(), protection, imported, unwritable, progress];
    notes.into_iter().flatten().reduce(|first, second| format!("{first} {second}"))
}

fn first_name<const N: usize>(what: &str, names: [Option<String>; N]) -> Result<Option<String>, Refusal> {
    let Some(name) = names.into_iter().flatten().find(|name| !name.is_empty()) else { return Ok(None) };
    if name.chars().count() > MAX_NAME_LENGTH {
        return Err(Code::InvalidArgument.because(format!("{what} is longer than {MAX_NAME_LENGTH} characters")));
    }
    check_characters(what, &name).map(|()| Some(name))
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Change {
    /// From open_tracked.
    handle: String,
    /// The change, from edit or get_changes.
    op_id: String,
    /// Taken as in edit, but not recorded.
    #[serde(rename = "prompt")]
    _prompt: Option<String>,
    /// Taken as in edit, but not recorded.
    #[serde(rename = "turn_id")]
    _turn_id: Option<String>,
}

#[derive(Serialize)]
struct Reviewed {
    op_id: String,
    status: &'static str,
    reverted: bool,
    active_ops: usize,
    verified: bool,
}

fn review(Change { handle, op_id, .. }: Change, accept: bool) -> Result<Noticed<Reviewed>, Fault> {
    desk::with(&handle, Access::Write(Check::Whole), |Open { document, .. }| {
        let revisions = document.session.journal.find_all(&op_id)?;
        document.session.check_review(&revisions, accept)?;
        let entries = revisions.into_iter().map(|revision| &document.session.journal.entries[revision]);
        let due = entries.filter(|entry| !accept || !entry.is_active() || entry.is_doubted);
        let reviews = due.map(|entry| Review { op_id: entry.event.op_id.clone(), ts: Some(now()) });
        let records: Vec<_> = reviews.map(if accept { Record::Unrevert } else { Record::Revert }).collect();
        if !records.is_empty() {
            document.append(&records)?;
        }
        let status = if accept { "accepted" } else { "rejected" };
        Ok(Reviewed {
            op_id,
            status,
            reverted: !accept,
            active_ops: document.session.active_count(),
            verified: document.session.journal.doubt().is_none(),
        })
    })
}

/// Ends a handle and releases its document. Nothing is lost: the changes stay in the journal, saved or not, and
/// open_tracked resumes them.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct CloseDocument {
    /// From open_tracked.
    handle: String,
}

#[derive(Serialize)]
struct Closed {
    closed: String,
    changex_path: Option<String>,
}

fn close_document(CloseDocument { handle }: CloseDocument) -> Result<Closed, Fault> {
    let path = desk::close(&handle)?.path;
    Ok(Closed { changex_path: journal_file::find(&path).unwrap_or_default(), closed: path })
}

/// Returns the journal's active changes a page at a time, each with its op_id and its record of who made it, when and why.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct GetChanges {
    /// From open_tracked.
    handle: String,
    /// The next_cursor of the page before.
    cursor: Option<String>,
    /// Changes on a page, from 1 to 500. The default is 100.
    limit: Option<i64>,
}

#[derive(Serialize)]
struct Changes {
    session_id: String,
    events: Vec<Record>,
    /// On all pages.
    count: usize,
    verified: bool,
    #[serde(flatten)]
    page: Page,
}

fn get_changes(GetChanges { handle, cursor, limit }: GetChanges) -> Result<Noticed<Changes>, Fault> {
    desk::with(&handle, Access::Read(Check::Whole), |Open { document, .. }| {
        let active: Vec<_> = document.session.journal.active().map(|(_, entry)| &entry.event).collect();
        let page = Page::new(cursor.as_deref(), limit.unwrap_or(100), active.len());
        let listed = |event: &&Event| Record::Op(Box::new(Event { marking: None, ..(*event).clone() }));
        Ok(Changes {
            session_id: document.session_id().into(),
            count: active.len(),
            events: active[page.range.clone()].iter().map(listed).collect(),
            page,
            verified: document.session.journal.doubt().is_none(),
        })
    })
}

/// Returns a report for our side, with rationales: html is the whole redline, and markdown a list of the changes. table
/// is the changes by clause, without rationales, for an e-mail. save_tracked writes a review to a file.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct RenderReview {
    /// From open_tracked.
    handle: String,
    /// One of html (the default), markdown and table.
    fmt: Option<String>,
}

#[derive(Serialize)]
struct Rendered {
    format: String,
    report: String,
}

fn render_review(RenderReview { handle, fmt }: RenderReview) -> Result<Noticed<Rendered>, Fault> {
    desk::with(&handle, Access::Read(Check::Whole), |Open { handle, document, .. }| {
        let format = fmt.as_deref().unwrap_or("html").to_ascii_lowercase();
        let (session, author) = (&document.session, handle.opener.author.as_deref());
        let report = || Report::new(session, file_name(document.path()), author);
        let report = match format.as_str() {
            "html" => report().html(session.save(author, Edition::Redline)?)?,
            "markdown" => report().markdown(),
            "table" => {
                let (bytes, _) = scrub(session.save(author, Edition::Redline)?.bytes, &People::default(), false)?;
                Table::of(&Redline::new(Docx::open(bytes)?.into())).markdown()
            }
            _ => {
                return Err(Code::BadFormat
                    .because(format!("{} is not html, markdown or table", quoted(&format)))
                    .into());
            }
        };
        Ok(Rendered { format, report })
    })
}
