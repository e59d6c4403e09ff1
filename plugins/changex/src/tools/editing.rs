use bulkhead_sdk::system;
use bulkhead_sdk::text::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::comments::{Commented, comment_on_change};
use super::recording::{Turn, record};
use crate::Fault;
use crate::desk::Noticed;
use crate::edit::{Edit, RENAME};
use crate::op::Op;
use crate::recorder::{Outcome, Recorded, Recorder};
use crate::refusal::{Code, Refusal};
use crate::renaming::{Renamed, rename};

const MAX_BATCH: usize = 1000;

/// Makes one tracked change. Pass node_id and only the fields of the op:
/// - rewrite_paragraph: before, after (the whole old and new text; only differing words are marked)
/// - replace_text: before, after. delete_text: before. insert_text_after: anchor?, text. These three may cover at most
///   half of their paragraph, or one word
/// - insert_text_before: anchor?, text (without an anchor, at the start)
/// - rename_term: before, after (everywhere; no node_id)
/// - format_text: before?, and bold, italic or underline
/// - set_paragraph_style: before (the current style), style
/// - set_list_level: level. remove_number
/// - insert_paragraph: text, position?, level?, style? (it is numbered like node_id; type no number)
/// - delete_paragraph. split_paragraph: anchor, position?. join_paragraphs (with the next)
/// - move_paragraph, move_clause (with its sub-clauses): target_id, position?
/// - insert_footnote: anchor?, text. insert_link: anchor?, text, url. insert_cross_reference: anchor?, target_id
/// - insert_table: rows, position?. insert_row: cells, position?. delete_row (node_id is any paragraph of the row)
///
/// Quote the current text exactly. Cross-references that are fields follow by themselves. Tell the user what the result
/// lists as also_removed, broken_references or left.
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
    /// The paragraph in each cell of a new row or table.
    #[serde(skip_serializing_if = "Option::is_none")]
    cell_ids: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    comment: Option<Commented>,
    #[serde(flatten)]
    renamed: Option<Renamed>,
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
    edit.check_fields()?;
    let (mut cell_ids, mut renamed) = (None, None);
    let recorded = if edit.op == RENAME {
        let terms = [&edit.before, &edit.after].map(|term| term.as_deref().unwrap_or_default());
        recorder.group = Some(system::random_uuid().to_string());
        let (mut first, outcome) = rename(recorder, terms, edit.rationale)?;
        (first.op_id, renamed) = (recorder.group.take().unwrap_or_default(), Some(outcome));
        first
    } else {
        let op = edit.plan(&recorder.session_at(&edit.node_id).redline)?;
        let recorded = recorder.add(&op, edit.rationale)?;
        if matches!(op, Op::InsertRow { .. } | Op::InsertTable { .. }) {
            cell_ids = Some(recorder.session().redline.made_by(recorded.revision));
        }
        recorded
    };
    let text = edit.comment.filter(|text| !text.trim().is_empty());
    let comment = text.map(|text| comment_on_change(recorder, recorded.revision, &text)).transpose()?;
    Ok(Edited { recorded, cell_ids, comment, renamed })
}

fn with_references_resolved(mut edit: Edit, earlier: &[Edited]) -> Result<Edit, Refusal> {
    for id in [&mut edit.node_id].into_iter().chain(&mut edit.target_id).filter(|id| id.starts_with('#')) {
        let edited = id[1..].parse::<usize>().ok().and_then(|number| earlier.get(number.checked_sub(1)?));
        let unknown = || Code::NodeNotFound.because(format!("{} is not an earlier edit of this batch", quoted(id)));
        *id = edited.and_then(|edited| edited.recorded.node_id.clone()).ok_or_else(unknown)?;
    }
    Ok(edit)
}
