//! What we add to the format, so that a journal's changes can follow their source.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An event's surroundings.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Bearings {
    /// For the paragraphs that no earlier event names.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub landmarks: BTreeMap<String, Landmark>,
    /// The text before the quote, and after it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub around: Option<(String, String)>,
    /// A digest of the paragraph that it quotes, of what it deletes, of the comment that it answers, or of each revision.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subjects: Vec<String>,
    /// How many paragraphs, comments or moves like its own the source has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub look_alikes: Option<usize>,
}

/// How a paragraph is known again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Landmark {
    /// Word's own id, which it keeps across saves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paragraph_id: Option<String>,
    pub digest: String,
    pub start: String,
    /// The starts of the nearest paragraphs with text.
    pub previous: String,
    pub next: String,
    /// How many empty paragraphs lie before each of those.
    pub gaps: [usize; 2],
    /// A digest of the paragraphs within reach on each side.
    pub surroundings: [String; 2],
    /// Its index, and the number of all paragraphs.
    pub position: (usize, usize),
}

/// What became of the changes of the journal before this one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Succession {
    /// Where that is kept, unless it was empty.
    pub earlier_journal: Option<String>,
    /// Whether the file stems from a copy that was saved from it.
    pub new_round: bool,
    pub carried_over: usize,
    pub already_in_file: usize,
    pub left_behind: Vec<LeftBehind>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LeftBehind {
    pub op_id: String,
    /// As the earlier journal has it.
    pub op: Value,
    pub reason: String,
}

impl Succession {
    pub fn in_words(&self) -> String {
        format!(
            "{} change(s) were carried over to the new text, {} are in it already, and {} no longer fit. Ids may have \
             shifted: read the text again, and then repeat the call",
            self.carried_over,
            self.already_in_file,
            self.left_behind.len()
        )
    }
}
