//! Turns an `edit` request into an op, or says what is wrong with it.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::journal::Target;
use crate::op::Op;
use crate::redline::{Redline, check_characters};
use crate::refusal::{Code, Refusal, quoted};

/// A change to one word of at most this many characters may be most of its paragraph.
const SHORT_WORD: usize = 24;
const LISTED_STYLES: usize = 60;

/// Makes one small tracked change in a paragraph, and records it in the journal. Pass only the fields of the op:
/// - replace_text: before, after
/// - delete_text: before
/// - insert_text_after: anchor, text (without an anchor, the text goes at the end)
/// - set_paragraph_style: before (the current style's name), style
///
/// Quote the current text exactly, and as little of it as you need. An edit may cover at most half of its paragraph,
/// unless it is a single word.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Edit {
    /// From open_tracked.
    pub handle: String,
    /// One of replace_text, delete_text, insert_text_after and set_paragraph_style.
    pub op: String,
    /// The paragraph, from get_outline.
    pub node_id: String,
    /// The exact text to replace or delete, or the name of the current style.
    pub before: Option<String>,
    /// The text that replaces `before`.
    pub after: Option<String>,
    /// The exact text after which `text` goes.
    pub anchor: Option<String>,
    /// The text to insert, with any space that it needs around it.
    pub text: Option<String>,
    /// The name of a paragraph style that the document defines, such as "Heading 1".
    pub style: Option<String>,
    /// Which match is meant when `before` or `anchor` occurs more than once. The first is 1.
    pub occurrence: Option<i64>,
    /// Why the change is made. Reviewers see it.
    pub rationale: Option<String>,
    /// The request that led to the change. Only its SHA-256 is kept.
    pub prompt: Option<String>,
    /// Groups the edits of one turn in the conversation.
    pub turn_id: Option<String>,
}

impl Edit {
    /// The op for the journal, which is certain to apply to the redline as it is now.
    pub fn plan(&self, redline: &Redline) -> Result<(Op, Target), Refusal> {
        let mut op = self.requested()?;
        let occurrence = self.occurrence()?;
        let node = redline.find(&self.node_id)?;
        check_characters("the new text", op.added_text())?;
        let paragraph = redline.paragraph(node);
        check_size(&op, paragraph.text().chars().count())?;
        if let Some((needle, _)) = op.target() {
            let meant = paragraph.select_in_text(needle, occurrence)?;
            // changex-core cannot replay an op with this key, so it is recorded only where it is needed.
            if paragraph.select(needle, None).ok() != Some(meant) {
                op.set_occurrence(occurrence.unwrap_or(1));
            }
        }
        redline.place(node, &op)?;
        if let Op::Restyle { style, .. } = &op {
            check_style(style, redline)?;
        }
        let path = redline.position(node).map(|index| format!("/body/p[{}]", index + 1)).unwrap_or_default();
        Ok((op, Target { node_id: self.node_id.clone(), node_kind: "paragraph".into(), path }))
    }

    fn requested(&self) -> Result<Op, Refusal> {
        let required = |name: &str, value: &Option<String>| {
            value.clone().filter(|value| !value.is_empty()).ok_or_else(|| {
                let advice = if name == "after" { ". To remove text, use delete_text" } else { "" };
                Code::MissingField.because(format!("{} needs a non-empty `{name}`{advice}", self.op))
            })
        };
        let before = || required("before", &self.before);
        let new_text = |name, value| required(name, value).map(|text| text.replace("\r\n", "\n").replace('\r', "\n"));
        let (node_id, occurrence) = (self.node_id.clone(), None);
        Ok(match self.op.as_str() {
            "replace_text" => {
                Op::Replace { node_id, before: before()?, after: new_text("after", &self.after)?, occurrence }
            }
            "delete_text" => Op::Delete { node_id, before: before()?, occurrence },
            "insert_text_after" => {
                let before_anchor = self.anchor.clone().or_else(|| self.before.clone());
                Op::Insert { node_id, before_anchor, text: new_text("text", &self.text)?, occurrence }
            }
            "set_paragraph_style" => Op::Restyle { node_id, style: required("style", &self.style)?, before: before()? },
            other => {
                return Err(Code::UnknownOp.because(format!(
                    "{} is not an op. Use replace_text, delete_text, insert_text_after or set_paragraph_style",
                    quoted(other)
                )));
            }
        })
    }

    fn occurrence(&self) -> Result<Option<usize>, Refusal> {
        match self.occurrence {
            Some(..=0) => Err(Code::InvalidArgument.because("`occurrence` counts from 1")),
            picked => Ok(picked.map(|picked| usize::try_from(picked).unwrap_or(usize::MAX))),
        }
    }
}

fn check_size(op: &Op, length: usize) -> Result<(), Refusal> {
    let texts = [op.removed_text(), op.added_text()];
    let size = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0);
    let is_one_word = size <= SHORT_WORD && !texts.iter().any(|text| text.contains(char::is_whitespace));
    if length == 0 || 2 * size <= length || is_one_word {
        return Ok(());
    }
    Err(Code::SplitRequired.because(format!(
        "this edit covers {size} characters, more than half of the paragraph's {length}. Split it into edits of at \
         most {} characters, or of one word each, that touch only what changes",
        length / 2
    )))
}

fn check_style(name: &str, redline: &Redline) -> Result<(), Refusal> {
    let styles = &redline.docx.styles;
    if styles.named(name).is_some() {
        return Ok(());
    }
    let mut names = styles.names();
    names.sort_by_key(|known| !known.eq_ignore_ascii_case(name));
    if names.len() > LISTED_STYLES {
        names.splice(LISTED_STYLES.., ["…"]);
    }
    let detail = format!("the document has no paragraph style {}. It has: {}", quoted(name), names.join(", "));
    Err(Code::UnknownStyle.because(detail))
}
