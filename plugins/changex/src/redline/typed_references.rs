//! Finds clause numbers that were typed by hand and no longer lead to their clause. They may cite another document,
//! so they are only reported.

use std::collections::HashMap;

use serde::Serialize;

use super::Redline;
use super::item::{Origin, Piece};

const CITING_WORDS: [&str; 5] = ["clause", "section", "article", "paragraph", "§"];

#[derive(Serialize)]
pub struct TypedReference {
    node_id: String,
    text: String,
    /// Null where the clause is deleted.
    clause_is_now: Option<String>,
}

impl Redline {
    /// Whether a table of contents lists a heading that was changed, or lacks a new one.
    pub fn has_stale_contents(&self) -> bool {
        self.docx.ties().has_contents && self.touched.values().any(|node| self.heading_level(*node).is_some())
    }

    pub fn stale_typed_references(&self) -> Vec<TypedReference> {
        let is_restructured = self.has_verdicts
            || !self.layout.homes.is_empty()
            || self
                .edited
                .values()
                .any(|it| it[0].removed || it[0].property_change.is_some() || it[0].new_style.is_some())
            || !self.layout.joined.is_empty();
        if !is_restructured || self.docx.lists().is_empty() {
            return Vec::new();
        }
        let cited = |of: &Self, node| of.number(node).map(|it| it.citation().trim_end_matches('.').to_owned());
        let mut now = HashMap::new();
        for (old, node) in (0..self.docx.nodes.len()).filter_map(|node| Some((cited(self.source(), node)?, node))) {
            now.entry(old).or_insert_with(|| cited(self, node).filter(|_| !self.is_removed(node)));
        }
        now.retain(|old, new| new.as_ref() != Some(old));
        let mut stale = Vec::new();
        for node in if now.is_empty() { Vec::new() } else { self.nodes() } {
            for (_, number) in cited_numbers(&self.typed_text(node, false)) {
                stale.extend(now.get(number).map(|new| TypedReference {
                    node_id: self.node_id(node).into(),
                    text: number.into(),
                    clause_is_now: new.clone(),
                }));
            }
        }
        stale
    }

    /// With `_` for each reference that is a field and, unless wanted, for what this journal added.
    pub fn typed_text(&self, node: usize, with_new_text: bool) -> String {
        let paragraph = self.paragraph(node);
        let fields = paragraph.fields(&self.docx, self.part(node));
        let is_field = |index| fields.iter().any(|it| it.name() == "REF" && it.items.contains(&index));
        let is_left_out =
            |piece: &Piece| piece.role.is_some() || !with_new_text && matches!(piece.origin, Origin::Inserted(_));
        paragraph.visible().map(|(index, it)| if is_field(index) || is_left_out(it) { "_" } else { &it.text }).collect()
    }
}

/// The numbers that follow a word such as "clause", each after the text that follows its list.
pub fn cited_numbers(text: &str) -> Vec<(&str, &str)> {
    let (mut cited, mut open, mut is_citing) = (Vec::new(), Vec::new(), false);
    for word in text.split_whitespace() {
        let mut number = word.trim_end_matches([',', '.', ';', ':']);
        if number.matches(')').count() > number.matches('(').count() {
            number = number.strip_suffix(')').unwrap_or(number);
        }
        let goes_on =
            word.starts_with(|it: char| it.is_ascii_digit() || it == '_') || matches!(word, "and" | "or" | "to");
        open.extend(is_citing.then_some(number));
        if !goes_on {
            cited.extend(open.drain(..).map(|number| (&text[word.as_ptr().addr() - text.as_ptr().addr()..], number)));
        }
        let is_cue = CITING_WORDS.iter().any(|cue| word.to_lowercase().trim_end_matches('s').ends_with(cue));
        is_citing = is_cue || is_citing && goes_on;
    }
    cited.extend(open.into_iter().map(|number| ("", number)));
    cited
}
