use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::recording::{Turn, record};
use crate::Fault;
use crate::desk::Noticed;
use crate::desk::{self, Access, Open};
use crate::document::Check;
use crate::edit::{counted_from_one, pin, with_plain_newlines};
use crate::op::Op;
use crate::page::Page;
use crate::recorder::{Outcome, Recorded, Recorder};
use crate::redline::{CommentKey, Revision, Thread};
use crate::refusal::{Code, Refusal};

/// Lists the comment threads in document order, each with its author, the text that it is about, its replies, and
/// whether it is resolved.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct GetComments {
    /// From open_tracked.
    handle: String,
    /// The next_cursor of the page before.
    cursor: Option<String>,
    /// Threads on a page, from 1 to 500. The default is 100.
    limit: Option<i64>,
}

#[derive(Serialize)]
pub struct Threads {
    threads: Vec<Thread>,
    #[serde(flatten)]
    page: Page,
}

pub fn get_comments(GetComments { handle, cursor, limit }: GetComments) -> Result<Noticed<Threads>, Fault> {
    desk::with(&handle, Access::Read(Check::Tail), |Open { handle, document, .. }| {
        let session = &document.session;
        let mut threads = session.redline.threads(&session.attributions(handle.opener.author.as_deref()))?;
        let page = Page::new(cursor.as_deref(), limit.unwrap_or(100), threads.len());
        Ok(Threads { threads: threads.drain(page.range.clone()).collect(), page })
    })
}

/// Adds a Word comment, replies to one, resolves its thread, or deletes it. Pass one of:
/// - node_id and text, to comment on a paragraph. With anchor, the comment is on just those words
/// - op_id and text, to comment on one of this journal's edits
/// - comment_id, with text to reply, with resolved to close or reopen the thread, or with delete
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Comment {
    /// From open_tracked.
    handle: String,
    /// What the comment or the reply says.
    text: Option<String>,
    /// The paragraph, from get_outline or find_text.
    node_id: Option<String>,
    /// The exact text in the paragraph that the comment is about.
    anchor: Option<String>,
    /// Which match is meant when `anchor` occurs more than once. The first is 1.
    occurrence: Option<i64>,
    /// The edit, from edit or get_changes.
    op_id: Option<String>,
    /// A comment of the thread, from get_comments.
    comment_id: Option<String>,
    /// True marks the thread as resolved, and false reopens it.
    resolved: Option<bool>,
    /// True deletes the comment, and its replies if it is the first.
    delete: Option<bool>,
    #[serde(flatten)]
    turn: Turn,
}

#[derive(Serialize)]
pub struct Commented {
    #[serde(flatten)]
    recorded: Recorded,
    comment_id: String,
    /// The second event, of a call that both replies and resolves.
    #[serde(skip_serializing_if = "Option::is_none")]
    resolution: Option<Recorded>,
}

pub fn comment(request: Comment) -> Result<Noticed<Outcome<Commented>>, Fault> {
    let Comment { handle, text, node_id, anchor, occurrence, op_id, comment_id, resolved, delete, turn } = request;
    let given = |value: Option<String>| value.filter(|value| !value.trim().is_empty());
    let text = given(text).map(|text| with_plain_newlines(&text));
    let missing = |what: &str| Code::MissingField.because(format!("comment needs {what}"));
    record(&handle, turn, |recorder| match (given(node_id), given(op_id), given(comment_id)) {
        (None, None, None) => Err(missing("`node_id`, `op_id` or `comment_id`")),
        (None, None, Some(comment_id)) if delete == Some(true) && text.is_none() && resolved.is_none() => {
            let recorded = recorder.add(&Op::DeleteComment { comment_id: comment_id.clone() }, None)?;
            Ok(Commented { recorded, comment_id, resolution: None })
        }
        _ if delete == Some(true) => Err(Code::InvalidArgument.because("`delete` goes with `comment_id` alone")),
        (None, None, Some(comment_id)) => {
            let reply =
                text.map(|text| add(recorder, &Op::Reply { comment_id: comment_id.clone(), text })).transpose()?;
            let resolve =
                |resolved| recorder.add(&Op::ResolveThread { comment_id: comment_id.clone(), resolved }, None);
            match (reply, resolved.map(resolve).transpose()?) {
                (Some(reply), resolution) => Ok(Commented { resolution, ..reply }),
                (None, Some(recorded)) => Ok(Commented { recorded, comment_id, resolution: None }),
                (None, None) => Err(missing("`text`, `resolved` or `delete` with `comment_id`")),
            }
        }
        (Some(node_id), None, None) if resolved != Some(true) => {
            let (text, redline) = (text.ok_or_else(|| missing("`text`"))?, &recorder.session().redline);
            let paragraph = redline.paragraph(redline.find(&node_id)?);
            let anchor = anchor.filter(|anchor| !anchor.is_empty());
            let mut op = Op::Comment { node_id, text, anchor, occurrence: None, change: None };
            pin(&mut op, &paragraph, counted_from_one(occurrence)?)?;
            add(recorder, &op)
        }
        (None, Some(op_id), None) if resolved != Some(true) => comment_on_change(
            recorder,
            recorder.session().journal.find_all(&op_id)?[0],
            &text.ok_or_else(|| missing("`text`"))?,
        ),
        _ => Err(Code::InvalidArgument
            .because("pass only one of `node_id`, `op_id` and `comment_id`, and `resolved` only with the last")),
    })
}

pub fn comment_on_change(recorder: &mut Recorder, change: Revision, text: &str) -> Result<Commented, Refusal> {
    let node_id = recorder.session().redline.touched_by(change).map(String::from).ok_or_else(|| {
        Code::UnknownOpId.because("that is not an active edit of a paragraph or a row. Comment on a `node_id` instead")
    })?;
    add(
        recorder,
        &Op::Comment {
            node_id,
            text: with_plain_newlines(text),
            anchor: None,
            occurrence: None,
            change: Some(change + 1),
        },
    )
}

fn add(recorder: &mut Recorder, op: &Op) -> Result<Commented, Refusal> {
    let recorded = recorder.add(op, None)?;
    let comment_id = recorder.session().redline.comment_id(CommentKey::New(recorded.revision));
    Ok(Commented { recorded, comment_id, resolution: None })
}
