use std::ops::Not;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::docx::Verdict;

/// A change, as the journal's `op` object holds it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub enum Op {
    #[serde(rename = "text.replace")]
    Replace {
        node_id: String,
        before: String,
        after: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        occurrence: Option<usize>,
        /// A field whose text is in both wordings stays, however much more that marks.
        #[serde(default, skip_serializing_if = "Not::not")]
        keeps_fields: bool,
    },
    #[serde(rename = "text.delete")]
    Delete {
        node_id: String,
        before: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        occurrence: Option<usize>,
    },
    #[serde(rename = "text.insert")]
    Insert {
        node_id: String,
        /// The text goes after this, despite the name.
        before_anchor: Option<String>,
        text: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        occurrence: Option<usize>,
    },
    /// Beside its anchor, or else at that end of the paragraph.
    #[serde(rename = "inline.insert")]
    Add {
        node_id: String,
        anchor: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        occurrence: Option<usize>,
        side: Side,
        text: String,
        #[serde(flatten)]
        addition: Addition,
    },
    #[serde(rename = "node.split")]
    Split {
        node_id: String,
        anchor: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        occurrence: Option<usize>,
        side: Side,
    },
    /// With the next paragraph, and `text` between them.
    #[serde(rename = "node.join")]
    Join { node_id: String, text: String },
    /// Without a level, the number goes.
    #[serde(rename = "list.level")]
    SetLevel { node_id: String, level: Option<usize> },
    #[serde(rename = "style.change")]
    Restyle { node_id: String, style: String, before: String },
    #[serde(rename = "node.insert")]
    InsertParagraph {
        #[serde(flatten)]
        to: Destination,
        value: ParagraphValue,
    },
    #[serde(rename = "node.delete")]
    DeleteParagraph {
        node_id: String,
        /// Only for people who read the journal.
        #[serde(default)]
        value: ParagraphValue,
    },
    #[serde(rename = "format.run")]
    Format {
        node_id: String,
        props: Emphasis,
        /// The stretch to format. changex-core formats whole paragraphs only.
        #[serde(skip_serializing_if = "Option::is_none")]
        text: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        occurrence: Option<usize>,
    },
    #[serde(rename = "node.move")]
    MoveParagraph {
        node_id: String,
        #[serde(flatten)]
        to: Destination,
        #[serde(default, skip_serializing_if = "Not::not")]
        with_sub_clauses: bool,
    },
    #[serde(rename = "table.insert")]
    InsertTable { beside: Beside, rows: Vec<Vec<String>> },
    #[serde(rename = "table.row.insert")]
    InsertRow { beside: Beside, cells: Vec<String> },
    #[serde(rename = "table.row.delete")]
    DeleteRow { node_id: String },
    /// On a stretch of text, else on what the event with the `seq` of `change` did, else on the whole paragraph.
    #[serde(rename = "comment.add")]
    Comment {
        node_id: String,
        text: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        anchor: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        occurrence: Option<usize>,
        #[serde(skip_serializing_if = "Option::is_none")]
        change: Option<usize>,
    },
    #[serde(rename = "comment.reply")]
    Reply { comment_id: String, text: String },
    #[serde(rename = "comment.resolve")]
    ResolveThread { comment_id: String, resolved: bool },
    #[serde(rename = "comment.delete")]
    DeleteComment { comment_id: String },
    /// Its event has the marks, and all other events apply to the source with those.
    #[serde(rename = "untracked.mark")]
    MarkUntracked { sent: String, sent_sha256: String },
    #[serde(rename = "revision.resolve")]
    ResolveRevisions { verdict: Verdict, revision_ids: Vec<String> },
}

/// What an added text is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "as", rename_all = "lowercase")]
pub enum Addition {
    Text,
    Link {
        url: String,
    },
    /// The text is what it showed when it was made.
    Reference {
        target_id: String,
    },
    Footnote,
}

/// An event is replayed by the rules that it was made under, as later events quote the text that those gave.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rules {
    /// The op does just what it says.
    #[default]
    Literal,
    /// Only words that differ are marked, clauses keep their sub-clauses, and twins and references follow.
    Drafting,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Destination {
    Beside {
        beside: Beside,
    },
    /// changex-core counts the body's own paragraphs, so its positions shift when a change is rejected.
    Index {
        #[serde(alias = "to_index")]
        position: i64,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Beside {
    pub node_id: String,
    pub side: Side,
}

// What follows one element comes before what precedes the next, hence the order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    After,
    Before,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ParagraphValue {
    #[serde(default)]
    pub text: String,
    pub style: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<usize>,
}

/// Each is switched on, switched off, or left as it is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Emphasis {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bold: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub italic: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub underline: Option<bool>,
}

impl Op {
    pub fn node_id(&self) -> Option<&str> {
        match self {
            Self::Replace { node_id, .. }
            | Self::Delete { node_id, .. }
            | Self::Insert { node_id, .. }
            | Self::Add { node_id, .. }
            | Self::Split { node_id, .. }
            | Self::Join { node_id, .. }
            | Self::SetLevel { node_id, .. }
            | Self::Restyle { node_id, .. }
            | Self::DeleteParagraph { node_id, .. }
            | Self::DeleteRow { node_id }
            | Self::Comment { node_id, .. }
            | Self::Format { node_id, .. }
            | Self::MoveParagraph { node_id, .. } => Some(node_id),
            _ => None,
        }
    }

    pub fn node_ids_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::MoveParagraph { node_id, to: Destination::Beside { beside }, .. } => {
                vec![node_id, &mut beside.node_id]
            }
            Self::Add { node_id, addition: Addition::Reference { target_id }, .. } => vec![node_id, target_id],
            Self::InsertParagraph { to: Destination::Beside { beside }, .. }
            | Self::InsertRow { beside, .. }
            | Self::InsertTable { beside, .. } => {
                vec![&mut beside.node_id]
            }
            Self::Replace { node_id, .. }
            | Self::Delete { node_id, .. }
            | Self::Insert { node_id, .. }
            | Self::Add { node_id, .. }
            | Self::Split { node_id, .. }
            | Self::Join { node_id, .. }
            | Self::SetLevel { node_id, .. }
            | Self::Restyle { node_id, .. }
            | Self::DeleteParagraph { node_id, .. }
            | Self::DeleteRow { node_id }
            | Self::Comment { node_id, .. }
            | Self::Format { node_id, .. } => vec![node_id],
            _ => Vec::new(),
        }
    }

    /// Where it puts a paragraph or a row.
    pub fn beside(&self) -> Option<&Beside> {
        match self {
            Self::InsertParagraph { to: Destination::Beside { beside }, .. }
            | Self::MoveParagraph { to: Destination::Beside { beside }, .. }
            | Self::InsertRow { beside, .. }
            | Self::InsertTable { beside, .. } => Some(beside),
            _ => None,
        }
    }

    /// The text that the op looks for in its paragraph, and which occurrence of it.
    pub fn target(&self) -> Option<(&str, Option<usize>)> {
        match self {
            Self::Replace { before, occurrence, .. }
            | Self::Delete { before, occurrence, .. }
            | Self::Add { anchor: Some(before), occurrence, .. }
            | Self::Split { anchor: before, occurrence, .. }
            | Self::Comment { anchor: Some(before), occurrence, .. }
            | Self::Format { text: Some(before), occurrence, .. }
            | Self::Insert { before_anchor: Some(before), occurrence, .. } => Some((before, *occurrence)),
            _ => None,
        }
    }

    pub fn removed_text(&self) -> &str {
        match self {
            Self::Replace { before, .. } | Self::Delete { before, .. } => before,
            _ => "",
        }
    }

    pub fn added_text(&self) -> &str {
        match self {
            Self::Replace { after: text, .. }
            | Self::Insert { text, .. }
            | Self::Add { text, .. }
            | Self::Join { text, .. } => text,
            Self::InsertParagraph { value, .. } => &value.text,
            _ => "",
        }
    }

    pub fn set_occurrence(&mut self, picked: Option<usize>) {
        if let Self::Replace { occurrence, .. }
        | Self::Delete { occurrence, .. }
        | Self::Insert { occurrence, .. }
        | Self::Add { occurrence, .. }
        | Self::Split { occurrence, .. }
        | Self::Format { occurrence, .. }
        | Self::Comment { occurrence, .. } = self
        {
            *occurrence = picked;
        }
    }
}

impl Emphasis {
    pub fn or(self, earlier: Self) -> Self {
        Self {
            bold: self.bold.or(earlier.bold),
            italic: self.italic.or(earlier.italic),
            underline: self.underline.or(earlier.underline),
        }
    }
}
