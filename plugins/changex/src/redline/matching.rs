//! Finds the characters that an op's `before` or anchor stands for.

use std::ops::Range;

use bulkhead_sdk::text::quoted;

use super::paragraph::{Item, Origin, Paragraph, Piece};
use crate::folding::near_miss;
use crate::refusal::{Code, Refusal};

/// More matches than this are reported as this many "or more".
const MAX_COUNTED: usize = 100;

/// Indexes into a paragraph's items, each with the bytes of its text that are meant. Never empty.
#[derive(PartialEq, Eq)]
pub struct Selection(pub Vec<(usize, Range<usize>)>);

/// A boundary between characters that stays the same whatever other ops do.
pub type Point = (Origin, usize);

impl Paragraph {
    /// The match for a journalled op. Without `occurrence` that is the one changex-core would take,
    /// or else the only one in the whole text.
    pub fn select(&self, needle: &str, occurrence: Option<usize>) -> Result<Selection, Refusal> {
        let as_core = if occurrence.is_none() { self.select_as_core(needle) } else { None };
        as_core.map_or_else(|| self.select_in_text(needle, occurrence), Ok)
    }

    /// The match in the text that a caller reads.
    pub fn select_in_text(&self, needle: &str, occurrence: Option<usize>) -> Result<Selection, Refusal> {
        if needle.is_empty() {
            return Err(Code::BeforeMismatch.because("the anchor is empty. Leave it out to add text at the end"));
        }
        let text = self.text();
        let starts = || match_starts(&text, needle);
        let count = starts().take(MAX_COUNTED).count();
        let times = || match count {
            1 => "once".into(),
            MAX_COUNTED => format!("{count} times or more"),
            _ => format!("{count} times"),
        };
        if count == 0 {
            let advice = near_miss(&text, needle)
                .unwrap_or_else(|| "Copy it exactly from read_node: case, quotes and spaces all count".into());
            return Err(Code::BeforeMismatch.because(format!("{} is not in this paragraph. {advice}", quoted(needle))));
        }
        if count > 1 && occurrence.is_none() {
            return Err(Code::AmbiguousMatch.because(format!(
                "{} occurs {} in this paragraph. Pass `occurrence` (1 is the first), or quote more words",
                quoted(needle),
                times()
            )));
        }
        let picked = occurrence.unwrap_or(1);
        let start = picked.checked_sub(1).and_then(|skipped| starts().nth(skipped)).ok_or_else(|| {
            let detail = format!("{} occurs {}, so there is no occurrence {picked}", quoted(needle), times());
            Code::BeforeMismatch.because(detail)
        })?;
        Ok(spread(self.visible(), start..start + needle.len()))
    }

    /// Where the selection starts and ends.
    pub fn points(&self, selection: &Selection) -> Vec<Point> {
        let point = |index: usize, byte| self.items[index].live().map(|piece| (piece.origin, piece.offset + byte));
        let start = selection.0.first().and_then(|(index, bytes)| point(*index, bytes.start));
        let end = selection.0.last().and_then(|(index, bytes)| point(*index, bytes.end));
        start.into_iter().chain(end).collect()
    }

    /// The bytes of `text()` from the selection's start to its end.
    pub fn range_in_text(&self, selection: &Selection) -> Range<usize> {
        let before = |item: usize| -> usize {
            self.visible().take_while(|(index, _)| *index < item).map(|(_, piece)| piece.text.len()).sum()
        };
        let start = selection.0.first().map_or(0, |(index, bytes)| before(*index) + bytes.start);
        start..selection.0.last().map_or(0, |(index, bytes)| before(*index) + bytes.end)
    }

    /// changex-core sees fewer runs, and takes the first match that crosses no earlier one's end.
    fn select_as_core(&self, needle: &str) -> Option<Selection> {
        let mut first = 0;
        for segment in self.items.split(|item| matches!(item, Item::Cut)).filter(|_| !needle.is_empty()) {
            let live = (first..).zip(segment).filter_map(|(index, item)| Some((index, item.live()?)));
            let seen = live.filter(|(_, piece)| piece.seen_by_core);
            let text: String = seen.clone().map(|(_, piece)| piece.text.as_str()).collect();
            if let Some(start) = text.find(needle) {
                return Some(spread(seen, start..start + needle.len()));
            }
            first += segment.len() + 1;
        }
        None
    }
}

/// Overlapping matches count, since "aa" in "aaa" is as ambiguous as any.
pub fn match_starts<'a>(text: &'a str, needle: &'a str) -> impl Iterator<Item = usize> + 'a {
    let step = needle.chars().next().map_or(1, char::len_utf8);
    std::iter::successors(text.find(needle), move |last| Some(last + step + text[last + step..].find(needle)?))
}

/// Maps a range of the pieces' joined text back to the pieces.
fn spread<'a>(pieces: impl Iterator<Item = (usize, &'a Piece)>, range: Range<usize>) -> Selection {
    let mut selected = Vec::new();
    let mut position = 0;
    for (index, piece) in pieces {
        let (start, end) = (range.start.max(position), range.end.min(position + piece.text.len()));
        if start < end {
            selected.push((index, start - position..end - position));
        }
        position += piece.text.len();
    }
    Selection(selected)
}
