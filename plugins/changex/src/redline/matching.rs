//! Finds the characters that an op's `before` or anchor stands for.

use std::ops::Range;

use bulkhead_sdk::text::quoted;

use super::item::{Item, Origin};
use super::paragraph::Paragraph;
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
    /// The match for a journalled op. Without `occurrence` that is the one changex-core would take, or else the only
    /// one in the whole text. Matches with a symbol or the like in them are counted after all the others.
    pub fn select(&self, needle: &str, occurrence: Option<usize>) -> Result<Selection, Refusal> {
        if let Some(selection) = occurrence.is_none().then(|| self.select_as_core(needle)).flatten() {
            return Ok(selection);
        }
        let text = self.text();
        pick(&text, needle, occurrence).map(|range| spread(self.stored(), range)).or_else(|refusal| {
            let shown = self.shown();
            let skipped = occurrence
                .filter(|_| !needle.is_empty())
                .and_then(|it| it.checked_sub(1 + match_starts(&text, needle).count()));
            let matches = match_starts(&shown, needle).map(|start| self.select_shown(start..start + needle.len()));
            skipped.and_then(|skipped| matches.filter(|it| self.has_drawn(it)).nth(skipped)).ok_or(refusal)
        })
    }

    /// The match in the text that a caller reads. A quote may also leave out the symbols, which then stay.
    pub fn select_quoted(&self, needle: &str, occurrence: Option<usize>) -> Result<Selection, Refusal> {
        let shown = self.shown();
        pick(&shown, needle, occurrence).map(|range| self.select_shown(range)).or_else(|refusal| {
            let text = self.text();
            match !shown.contains(needle) && text.contains(needle) {
                true => Ok(spread(self.stored(), pick(&text, needle, occurrence)?)),
                false => Err(refusal),
            }
        })
    }

    /// The `occurrence` with which [`select`](Self::select) takes a certain match.
    pub fn occurrence_of(&self, needle: &str, is_it: impl Fn(Selection) -> bool) -> Option<usize> {
        (1..).map_while(|number| self.select(needle, Some(number)).ok()).position(is_it).map(|index| index + 1)
    }

    pub fn select_shown(&self, range: Range<usize>) -> Selection {
        spread(self.items.iter().map(Item::shown).enumerate(), range)
    }

    pub fn has_drawn(&self, selection: &Selection) -> bool {
        selection.0.iter().any(|(index, _)| self.items[*index].is_drawn())
    }

    fn stored(&self) -> impl Iterator<Item = (usize, &str)> {
        self.visible().map(|(index, piece)| (index, piece.text.as_str()))
    }

    /// Where the selection starts and ends.
    pub fn points(&self, selection: &Selection) -> Vec<Point> {
        let point = |index: usize, byte| match &self.items[index] {
            Item::Equation { element, .. } => Some((Origin::Source(*element), byte)),
            item => item.live().map(|piece| (piece.updates.map_or(piece.origin, Origin::Source), piece.offset + byte)),
        };
        let start = selection.0.first().and_then(|(index, bytes)| point(*index, bytes.start));
        let end = selection.0.last().and_then(|(index, bytes)| point(*index, bytes.end));
        start.into_iter().chain(end).collect()
    }

    /// The bytes of `shown()` from the selection's start to its end.
    pub fn range_in_text(&self, selection: &Selection) -> Range<usize> {
        let at = |index: usize, byte: usize| {
            let (item, before) = (&self.items[index], self.items[..index].iter().map(|item| item.shown().len()));
            before.sum::<usize>() + if item.is_drawn() && byte > 0 { item.shown().len() } else { byte }
        };
        let start = selection.0.first().map_or(0, |(index, bytes)| at(*index, bytes.start));
        start..selection.0.last().map_or(0, |(index, bytes)| at(*index, bytes.end))
    }

    /// changex-core sees fewer runs, and takes the first match that crosses no earlier one's end.
    fn select_as_core(&self, needle: &str) -> Option<Selection> {
        let mut first = 0;
        for segment in self.items.split(|item| matches!(item, Item::Cut)).filter(|_| !needle.is_empty()) {
            let live = (first..).zip(segment).filter_map(|(index, item)| Some((index, item.live()?)));
            let seen = live.filter(|(_, piece)| piece.seen_by_core).map(|(index, piece)| (index, piece.text.as_str()));
            let text: String = seen.clone().map(|(_, text)| text).collect();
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

fn pick(text: &str, needle: &str, occurrence: Option<usize>) -> Result<Range<usize>, Refusal> {
    if needle.is_empty() {
        return Err(Code::BeforeMismatch.because("the anchor is empty. Leave it out to add text at the end"));
    }
    let starts = || match_starts(text, needle);
    let count = starts().take(MAX_COUNTED).count();
    let times = || match count {
        1 => "once".into(),
        MAX_COUNTED => format!("{count} times or more"),
        _ => format!("{count} times"),
    };
    if count == 0 {
        let advice = near_miss(text, needle)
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
    Ok(start..start + needle.len())
}

/// Maps a range of the items' joined texts back to the items.
pub fn spread<'a>(texts: impl Iterator<Item = (usize, &'a str)>, range: Range<usize>) -> Selection {
    let mut selected = Vec::new();
    let mut position = 0;
    for (index, text) in texts {
        let (start, end) = (range.start.max(position), range.end.min(position + text.len()));
        if start < end {
            selected.push((index, start - position..end - position));
        }
        position += text.len();
    }
    Selection(selected)
}
