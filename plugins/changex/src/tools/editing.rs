use bulkhead_sdk::text::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::comments::{Commented, comment_on_change};
use super::recording::{Turn, record};
use crate::Fault;
use crate::desk::Noticed;
use crate::edit::Edit;
use crate::op::Op;
use crate::recorder::{Outcome, Recorded, Recorder};
use crate::refusal::{Code, Refusal};

const MAX_BATCH: usize = 1000;

/// Makes one tracked change, and records it in the journal. Pass only the fields of the op:
/// - replace_text: before, after
/// - delete_text: before
/// - insert_text_after: anchor, text (without an anchor, the text goes at the end)
/// - format_text: before (without it, the whole paragraph), and bold, italic or underline
/// - set_paragraph_style: before (the current style's name), style
/// - insert_paragraph: text, position. It takes on the numbering and style of node_id, unless you give a style. Do not
///   type a list number into the text
/// - delete_paragraph
/// - move_paragraph: target_id, position
/// - insert_row: cells, position. node_id is any paragraph in the row beside the new one
/// - delete_row: node_id is any paragraph in the row
///
/// Quote the current text exactly, and as little of it as you need. The first three ops may cover at most half of
/// their paragraph, unless they change a single word. Cross-references that are fields get their new numbers by
/// themselves. Tell the user what the result lists as also_removed or broken_references.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct EditOne {
    /// From open_tracked.
    handle: String,
    #[serde(flatten)]
    edit: Edit,
    #[serde(flatten)]
    turn: Turn,
}

#[derive(Serialize)]
pub struct Edited {
    #[serde(flatten)]
    recorded: Recorded,
    /// The paragraph in each cell of a new row.
    #[serde(skip_serializing_if = "Option::is_none")]
    cell_ids: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    comment: Option<Commented>,
}

pub fn edit(EditOne { handle, edit, turn }: EditOne) -> Result<Noticed<Outcome<Edited>>, Fault> {
    record(&handle, turn, |recorder| make(recorder, edit))
}

/// Makes several edits in order: all of them, or none if one fails. Each sees the text as those before it left it,
/// and is a change of its own afterwards. As node_id or target_id, "#1" stands for the paragraph that the first edit
/// made or changed, "#2" for that of the second, and so on.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct EditBatch {
    /// From open_tracked.
    handle: String,
    /// From 1 to 1000 edits, with the ops and fields of the edit tool.
    edits: Vec<Edit>,
    #[serde(flatten)]
    turn: Turn,
}

#[derive(Serialize)]
pub struct Batch {
    results: Vec<Edited>,
}

pub fn edit_batch(EditBatch { handle, edits, turn }: EditBatch) -> Result<Noticed<Outcome<Batch>>, Fault> {
    record(&handle, turn, |recorder| {
        let count = edits.len();
        if !(1..=MAX_BATCH).contains(&count) {
            return Err(Code::InvalidArgument.because(format!("`edits` has {count} edits, and takes 1 to {MAX_BATCH}")));
        }
        let mut results = Vec::new();
        for (number, edit) in (1..).zip(edits) {
            let edited = with_references_resolved(edit, &results).and_then(|edit| make(recorder, edit));
            results.push(edited.map_err(|refusal| Refusal {
                failed_edit: Some(number),
                ..refusal.about(&format!("edit {number} of {count} failed, so none was made"))
            })?);
        }
        Ok(Batch { results })
    })
}

fn make(recorder: &mut Recorder, edit: Edit) -> Result<Edited, Refusal> {
    let op = edit.plan(&recorder.session_at(&edit.node_id).redline)?;
    let recorded = recorder.add(&op, edit.rationale)?;
    let cell_ids = matches!(op, Op::InsertRow { .. }).then(|| recorder.session().redline.made_by(recorded.revision));
    let text = edit.comment.filter(|text| !text.trim().is_empty());
    let comment = text.map(|text| comment_on_change(recorder, recorded.revision, &text)).transpose()?;
    Ok(Edited { recorded, cell_ids, comment })
}

fn with_references_resolved(mut edit: Edit, earlier: &[Edited]) -> Result<Edit, Refusal> {
    for id in [&mut edit.node_id].into_iter().chain(&mut edit.target_id).filter(|id| id.starts_with('#')) {
        let edited = id[1..].parse::<usize>().ok().and_then(|number| earlier.get(number.checked_sub(1)?));
        let unknown = || Code::NodeNotFound.because(format!("{} is not an earlier edit of this batch", quoted(id)));
        *id = edited.and_then(|edited| edited.recorded.node_id.clone()).ok_or_else(unknown)?;
    }
    Ok(edit)
}
