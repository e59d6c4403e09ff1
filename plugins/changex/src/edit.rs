//! Turns an `edit` request into an op, or says what is wrong with it.

use bulkhead_sdk::text::quoted;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::op::{Addition, Beside, Destination, Emphasis, Op, ParagraphValue, Side};
use crate::redline::{Paragraph, Redline, check_characters};
use crate::refusal::{Code, Refusal};

/// A change to one word of at most this many characters may be most of its paragraph.
const SHORT_WORD: usize = 24;
const LISTED_STYLES: usize = 60;
pub const RENAME: &str = "rename_term";
/// Each with the fields that only some ops take.
const OPS: [(&str, &[&str]); 22] = [
    ("replace_text", &[]),
    ("delete_text", &[]),
    ("insert_text_after", &["position"]),
    ("insert_text_before", &["position"]),
    ("rewrite_paragraph", &[]),
    (RENAME, &[]),
    ("format_text", &["bold", "italic", "underline"]),
    ("set_paragraph_style", &[]),
    ("set_list_level", &["level"]),
    ("remove_number", &[]),
    ("insert_paragraph", &["position", "level"]),
    ("delete_paragraph", &[]),
    ("split_paragraph", &["position"]),
    ("join_paragraphs", &[]),
    ("move_paragraph", &["target_id", "position"]),
    ("move_clause", &["target_id", "position"]),
    ("insert_footnote", &["position"]),
    ("insert_cross_reference", &["target_id", "position"]),
    ("insert_link", &["url", "position"]),
    ("insert_table", &["rows", "position"]),
    ("insert_row", &["cells", "position"]),
    ("delete_row", &[]),
];

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Edit {
    /// One of the ops of the edit tool.
    pub op: String,
    /// The paragraph, from read_document or find_text.
    #[serde(default)]
    pub node_id: String,
    /// The exact text to replace, delete or format, or the name of the current style.
    pub before: Option<String>,
    /// The text that replaces `before`.
    pub after: Option<String>,
    /// The exact text beside which the new thing goes, or the paragraph is split.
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
    /// The paragraph beside which a moved one goes, or that a cross-reference leads to.
    pub target_id: Option<String>,
    /// On which side of the anchor, paragraph or row. The default is after.
    position: Option<Side>,
    /// The new row's texts, from the first cell on.
    cells: Option<Vec<String>>,
    /// The new table's texts. The first row is its header.
    rows: Option<Vec<Vec<String>>>,
    /// The level in the list: 0 as in "1.", 1 as in "1.1", 2 as in "(a)".
    level: Option<u8>,
    /// The link's address: http, https or mailto.
    url: Option<String>,
    /// Why the change is made. It goes in the journal and the review, not in the document.
    pub rationale: Option<String>,
    /// A Word comment on this change, which everyone who gets the document can read.
    pub comment: Option<String>,
}

impl Edit {
    /// The op for the journal.
    pub fn plan(&self, redline: &Redline) -> Result<Op, Refusal> {
        let mut op = self.requested(redline)?;
        let occurrence = counted_from_one(self.occurrence)?;
        if op.node_id().is_some() {
            let node = redline.find(&self.node_id)?;
            check_characters("the new text", op.added_text())?;
            let paragraph = redline.paragraph(node);
            // A control's value is replaced whole, however much of the paragraph it is.
            if self.op == "rewrite_paragraph" {
                check_whole(&op, &paragraph.shown())?;
            } else if matches!(op, Op::Replace { .. } | Op::Delete { .. } | Op::Insert { .. })
                && !redline.is_control_value(node, op.removed_text())
            {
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
                    *value = ParagraphValue {
                        text: paragraph.shown(),
                        style: Some(redline.style_name(node).into()),
                        level: None,
                    };
                }
                Op::Join { text, .. }
                    if self.text.is_none() && paragraph.shown().ends_with(|it: char| !it.is_whitespace()) =>
                {
                    *text = " ".into();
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

    /// Refuses a field that the op would ignore. Those of changex-mcp's own `edit` pass, as they do there.
    pub fn check_fields(&self) -> Result<(), Refusal> {
        let Some((_, own)) = OPS.iter().find(|(name, _)| *name == self.op) else {
            let names: Vec<_> = OPS.iter().map(|(name, _)| *name).collect();
            return Err(Code::UnknownOp.because(format!(
                "{} is not an op. Use one of: {}",
                quoted(&self.op),
                names.join(", ")
            )));
        };
        let is_given = |value: &Option<String>| value.as_ref().is_some_and(|it| !it.is_empty());
        let given = [
            ("bold", self.bold == Some(true)),
            ("italic", self.italic == Some(true)),
            ("underline", self.underline == Some(true)),
            ("target_id", is_given(&self.target_id)),
            ("position", self.position == Some(Side::Before)),
            ("cells", self.cells.as_ref().is_some_and(|it| !it.is_empty())),
            ("rows", self.rows.as_ref().is_some_and(|it| !it.is_empty())),
            ("level", self.level.is_some()),
            ("url", is_given(&self.url)),
        ];
        if let Some((field, _)) = given.into_iter().find(|(field, is_given)| *is_given && !own.contains(field)) {
            let users: Vec<_> =
                OPS.iter().filter(|(_, fields)| fields.contains(&field)).map(|(name, _)| *name).collect();
            return Err(Code::InvalidArgument.because(format!(
                "{} takes no `{field}`. These do: {}",
                self.op,
                users.join(", ")
            )));
        }
        match (self.node_id.is_empty(), self.op == RENAME) {
            (true, false) => Err(Code::MissingField.because(format!("{} needs `node_id`", self.op))),
            (false, true) => {
                Err(Code::InvalidArgument.because(format!("{RENAME} works everywhere, and takes no `node_id`")))
            }
            _ => Ok(()),
        }
    }

    fn requested(&self, redline: &Redline) -> Result<Op, Refusal> {
        let required = |name: &str, value: &Option<String>| {
            value.clone().filter(|value| !value.is_empty()).ok_or_else(|| {
                let advice = if name == "after" { ". To remove text, use delete_text or delete_paragraph" } else { "" };
                Code::MissingField.because(format!("{} needs a non-empty `{name}`{advice}", self.op))
            })
        };
        let before = || required("before", &self.before);
        let new_text = |name, value| required(name, value).map(|text| with_plain_newlines(&text));
        let (side, level) = (self.position.unwrap_or(Side::After), self.level.map(usize::from));
        let beside = |node_id| Beside { node_id, side };
        let (node_id, occurrence) = (self.node_id.clone(), None);
        let add = |side, text, addition| {
            let anchor = self.anchor.clone().or_else(|| self.before.clone()).filter(|it| !it.is_empty());
            Op::Add { node_id: self.node_id.clone(), anchor, occurrence, side, text, addition }
        };
        Ok(match self.op.as_str() {
            "replace_text" => Op::Replace {
                node_id,
                before: before()?,
                after: new_text("after", &self.after)?,
                occurrence,
                keeps_fields: false,
            },
            "rewrite_paragraph" if self.before.as_deref() == Some("") => {
                add(Side::After, new_text("after", &self.after)?, Addition::Text)
            }
            "rewrite_paragraph" => Op::Replace {
                node_id,
                before: before()?,
                after: new_text("after", &self.after)?,
                occurrence,
                keeps_fields: true,
            },
            "insert_text_before" => add(Side::Before, new_text("text", &self.text)?, Addition::Text),
            "insert_text_after" if side == Side::Before => add(side, new_text("text", &self.text)?, Addition::Text),
            "insert_footnote" => add(side, new_text("text", &self.text)?, Addition::Footnote),
            "insert_link" => {
                let url = checked_address(required("url", &self.url)?)?;
                add(side, new_text("text", &self.text).unwrap_or(url.clone()), Addition::Link { url })
            }
            "insert_cross_reference" => {
                let target_id = required("target_id", &self.target_id)?;
                if self.text.as_ref().is_some_and(|it| !it.is_empty()) {
                    return Err(Code::InvalidArgument
                        .because("a cross-reference shows its target's number. Insert any `text` before it"));
                }
                add(side, redline.citation(redline.find(&target_id)?)?, Addition::Reference { target_id })
            }
            "split_paragraph" => Op::Split { node_id, anchor: required("anchor", &self.anchor)?, occurrence, side },
            "join_paragraphs" => {
                Op::Join { node_id, text: with_plain_newlines(self.text.as_deref().unwrap_or_default()) }
            }
            "set_list_level" if level.is_none() => {
                return Err(Code::MissingField.because("set_list_level needs `level`"));
            }
            "set_list_level" | "remove_number" => Op::SetLevel { node_id, level },
            "insert_table" => {
                let rows = self.rows.as_ref().ok_or_else(|| Code::MissingField.because("insert_table needs `rows`"))?;
                let rows = rows.iter().map(|row| row.iter().map(|it| with_plain_newlines(it)).collect()).collect();
                Op::InsertTable { beside: beside(node_id), rows }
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
                let value = ParagraphValue { text, style: self.style.clone().filter(|style| !style.is_empty()), level };
                Op::InsertParagraph { to: Destination::Beside { beside: beside(node_id) }, value }
            }
            "delete_paragraph" => Op::DeleteParagraph { node_id, value: ParagraphValue::default() },
            "move_paragraph" | "move_clause" => {
                let to = Destination::Beside { beside: beside(required("target_id", &self.target_id)?) };
                Op::MoveParagraph { node_id, to, with_sub_clauses: self.op == "move_clause" }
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
            other => return Err(Code::UnknownOp.because(format!("{} is not one op", quoted(other)))),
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
        "this edit covers {size} characters, more than half of the paragraph's {length}. Use rewrite_paragraph, with \
         the whole old and new text. Or split it into edits of at most {} characters, or of one word each",
        length / 2
    )))
}

fn check_whole(op: &Op, current: &str) -> Result<(), Refusal> {
    if op.removed_text() != current {
        return Err(
            Code::BeforeMismatch.because(format!("`before` must be the paragraph's whole text, which is: {current}"))
        );
    }
    match op.added_text() == current {
        true => Err(Code::InvalidArgument.because("`after` is the same as `before`")),
        false => Ok(()),
    }
}

/// Other kinds would open a file or run a program on the reader's machine.
fn checked_address(url: String) -> Result<String, Refusal> {
    let scheme = ["https://", "http://", "mailto:"]
        .iter()
        .find_map(|scheme| url.get(..scheme.len()).filter(|it| it.eq_ignore_ascii_case(scheme)));
    match scheme.is_some_and(|scheme| url.len() > scheme.len()) && !url.contains(char::is_control) {
        true => Ok(url.replace(' ', "%20")),
        false => {
            Err(Code::InvalidArgument.because(format!("{} is not an http, https or mailto address", quoted(&url))))
        }
    }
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
