//! Turns an `edit` request into an op, or says what is wrong with it.

use bulkhead_sdk::text::quoted;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::op::{Beside, Destination, Emphasis, Op, ParagraphValue, Side};
use crate::redline::{Paragraph, Redline, check_characters};
use crate::refusal::{Code, Refusal};

/// A change to one word of at most this many characters may be most of its paragraph.
const SHORT_WORD: usize = 24;
const LISTED_STYLES: usize = 60;

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Edit {
    /// One of replace_text, delete_text, insert_text_after, format_text, set_paragraph_style, insert_paragraph,
    /// delete_paragraph, move_paragraph, insert_row and delete_row.
    op: String,
    /// The paragraph, from get_outline or find_text.
    pub node_id: String,
    /// The exact text to replace, delete or format, or the name of the current style.
    before: Option<String>,
    /// The text that replaces `before`.
    after: Option<String>,
    /// The exact text after which `text` goes.
    anchor: Option<String>,
    /// The text to insert, with any space that it needs around it.
    text: Option<String>,
    /// The name of a paragraph style that the document defines, such as "Heading 1".
    style: Option<String>,
    /// Which match is meant when `before` or `anchor` occurs more than once. The first is 1.
    occurrence: Option<i64>,
    /// True switches bold on, and false switches it off.
    bold: Option<bool>,
    /// True switches italics on, and false switches them off.
    italic: Option<bool>,
    /// True underlines, and false removes the underline.
    underline: Option<bool>,
    /// The paragraph beside which a moved one goes.
    pub target_id: Option<String>,
    /// On which side the new or moved paragraph, or the new row, goes. The default is after.
    position: Option<Side>,
    /// The new row's texts, from the first cell on.
    cells: Option<Vec<String>>,
    /// Why the change is made. It goes in the journal and the review, not in the document.
    pub rationale: Option<String>,
    /// A Word comment on this change, which everyone who gets the document can read.
    pub comment: Option<String>,
}

impl Edit {
    /// The op for the journal.
    pub fn plan(&self, redline: &Redline) -> Result<Op, Refusal> {
        let mut op = self.requested()?;
        let occurrence = counted_from_one(self.occurrence)?;
        if op.node_id().is_some() {
            let node = redline.find(&self.node_id)?;
            check_characters("the new text", op.added_text())?;
            let paragraph = redline.paragraph(node);
            // A control's value is replaced whole, however much of the paragraph it is.
            if !redline.is_control_value(node, op.removed_text()) {
                check_size(&op, paragraph.shown().chars().count())?;
            }
            pin(&mut op, &paragraph, occurrence)?;
            let quote = self.before.as_deref().filter(|quote| !quote.is_empty());
            if let (Op::DeleteParagraph { .. } | Op::MoveParagraph { .. } | Op::DeleteRow { .. }, Some(quote)) =
                (&op, quote)
            {
                paragraph.select_quoted(quote, Some(1))?;
            }
            match &mut op {
                Op::DeleteParagraph { value, .. } => {
                    *value = ParagraphValue { text: paragraph.shown(), style: Some(redline.style_name(node).into()) };
                }
                // A wrong current style is reported first, when the op is applied.
                Op::Restyle { style, before, .. }
                    if before == redline.style_name(node) || paragraph.missing_style.is_some() =>
                {
                    check_style(style, redline)?;
                }
                _ => {}
            }
        }
        if let Op::InsertParagraph { value: ParagraphValue { style: Some(style), .. }, .. } = &op {
            check_style(style, redline)?;
        }
        Ok(op)
    }

    fn requested(&self) -> Result<Op, Refusal> {
        let required = |name: &str, value: &Option<String>| {
            value.clone().filter(|value| !value.is_empty()).ok_or_else(|| {
                let advice = if name == "after" { ". To remove text, use delete_text" } else { "" };
                Code::MissingField.because(format!("{} needs a non-empty `{name}`{advice}", self.op))
            })
        };
        let before = || required("before", &self.before);
        let new_text = |name, value| required(name, value).map(|text| with_plain_newlines(&text));
        let beside = |node_id| Beside { node_id, side: self.position.unwrap_or(Side::After) };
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
            "format_text" => {
                let props = Emphasis { bold: self.bold, italic: self.italic, underline: self.underline };
                if props == Emphasis::default() {
                    return Err(Code::MissingField.because("format_text needs `bold`, `italic` or `underline`"));
                }
                Op::Format { node_id, props, text: self.before.is_some().then(before).transpose()?, occurrence }
            }
            "insert_paragraph" => {
                let missing = || Code::MissingField.because("insert_paragraph needs `text`, which may be empty");
                let text = with_plain_newlines(self.text.as_ref().ok_or_else(missing)?);
                let value = ParagraphValue { text, style: self.style.clone().filter(|style| !style.is_empty()) };
                Op::InsertParagraph { to: Destination::Beside { beside: beside(node_id) }, value }
            }
            "delete_paragraph" => Op::DeleteParagraph { node_id, value: ParagraphValue::default() },
            "move_paragraph" => {
                let to = Destination::Beside { beside: beside(required("target_id", &self.target_id)?) };
                Op::MoveParagraph { node_id, to }
            }
            "insert_row" => {
                let cells =
                    self.cells.as_ref().ok_or_else(|| Code::MissingField.because("insert_row needs `cells`"))?;
                Op::InsertRow {
                    beside: beside(node_id),
                    cells: cells.iter().map(|it| with_plain_newlines(it)).collect(),
                }
            }
            "delete_row" => Op::DeleteRow { node_id },
            other => {
                return Err(Code::UnknownOp.because(format!(
                    "{} is not an op. Use replace_text, delete_text, insert_text_after, format_text, \
                     set_paragraph_style, insert_paragraph, delete_paragraph, move_paragraph, insert_row or delete_row",
                    quoted(other)
                )));
            }
        })
    }
}

/// Checks that the op's quote has one meaning, and records which where a replay could take another.
pub fn pin(op: &mut Op, paragraph: &Paragraph, occurrence: Option<usize>) -> Result<(), Refusal> {
    if let Some((needle, _)) = op.target() {
        let meant = paragraph.select_quoted(needle, occurrence)?;
        let means_it = |occurrence| paragraph.select(needle, occurrence).is_ok_and(|taken| taken == meant);
        // changex-core cannot replay an op with this key, so it is recorded only where it is needed.
        if !means_it(None) {
            let asked = Some(occurrence.unwrap_or(1)).filter(|asked| means_it(Some(*asked)));
            op.set_occurrence(asked.or_else(|| paragraph.occurrence_of(needle, |it| it == meant)));
        }
    }
    Ok(())
}

pub fn counted_from_one(occurrence: Option<i64>) -> Result<Option<usize>, Refusal> {
    match occurrence {
        Some(..=0) => Err(Code::InvalidArgument.because("`occurrence` counts from 1")),
        picked => Ok(picked.map(|picked| usize::try_from(picked).unwrap_or(usize::MAX))),
    }
}

pub fn with_plain_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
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
         most {} characters, or of one word each, that touch only what changes. To rewrite it all, use \
         delete_paragraph and insert_paragraph",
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
