//! A bookmark goes with its paragraph. Left behind, it would turn every reference to it to the next clause.

use std::collections::{HashMap, HashSet};

use super::is_content;
use crate::docx::{Element, Tag, Verdicts, Xml};

/// Starts the names of the bookmarks that we give to the new place of a move. The old place has its own.
pub const MOVED_BOOKMARK: &str = "_RefMoved";

/// Elements are known by where they start.
#[derive(Default)]
pub struct Plan {
    dropped: HashSet<usize>,
    /// The starts and the ends that a paragraph takes over from the other side of its move.
    arriving: HashMap<usize, (String, String)>,
}

impl Plan {
    pub fn new(xml: &Xml, verdicts: &Verdicts) -> Self {
        let named =
            |name| xml.root().subtree().filter(move |it| it.tag() == Tag::Annotation && it.local_name() == name);
        let ends: HashMap<_, _> = named("bookmarkEnd").map(|end| (end.attribute("id"), end)).collect();
        let mut plan = Self::default();
        for start in named("bookmarkStart") {
            let (Some(end), Some(paragraph)) = (ends.get(&start.attribute("id")), bookmarked_paragraph(start)) else {
                continue;
            };
            let name = start.attribute("name").unwrap_or_default();
            let mut inside = start.onwards().take_while(|it| it.span().start < end.span().start);
            // A cross-reference means the paragraph where its bookmark starts, however far that reaches.
            if !verdicts.takes_away(paragraph) || !name.starts_with("_Ref") && inside.any(|it| stays(it, verdicts)) {
                continue;
            }
            plan.dropped.extend([start.span().start, end.span().start]);
            let heir = other_side_of_move(paragraph).filter(|_| !name.starts_with(MOVED_BOOKMARK));
            if let Some(heir) = heir.filter(|heir| !verdicts.takes_away(*heir)) {
                let (starts, ends) = plan.arriving.entry(heir.span().start).or_default();
                starts.push_str(start.source());
                ends.push_str(end.source());
            }
        }
        plan
    }

    pub fn stops(&self) -> impl Iterator<Item = usize> {
        self.dropped.iter().chain(self.arriving.keys()).copied()
    }

    pub fn drops(&self, element: Element) -> bool {
        self.dropped.contains(&element.span().start)
    }

    pub fn arriving(&self, paragraph: Element) -> Option<(String, String)> {
        self.arriving.get(&paragraph.span().start).cloned()
    }
}

impl Verdicts {
    /// Whether nothing is left of a paragraph. One whose mark has to stay counts once it has lost all its text.
    fn takes_away(&self, paragraph: Element) -> bool {
        let mut contents = paragraph.subtree().filter(|it| is_content(*it)).peekable();
        let was_touched = contents.peek().is_some() || self.discards_mark(paragraph) || self.removes_around(paragraph);
        was_touched && !contents.any(|it| stays(it, self))
    }
}

/// The paragraph that a bookmark starts in, or right before.
pub fn bookmarked_paragraph(start: Element) -> Option<Element> {
    let is_paragraph = |it: &Element| it.tag() == Tag::Paragraph;
    let around = start.ancestors().take_while(|it| it.tag() != Tag::TextBox).find(is_paragraph);
    around.or_else(|| start.onwards().find(is_paragraph))
}

/// The paragraph that a moved one came from, or went to.
pub fn other_side_of_move(paragraph: Element) -> Option<Element> {
    let moved = paragraph.subtree().find(|it| matches!(it.local_name(), "moveFrom" | "moveTo"))?;
    let (own, other) = if moved.tag() == Tag::Deletion { ("moveFrom", "moveTo") } else { ("moveTo", "moveFrom") };
    let root = paragraph.ancestors().last()?;
    let starts = |side| root.subtree().filter(move |it| it.local_name().strip_suffix("RangeStart") == Some(side));
    let first_text = paragraph.subtree().find(|it| it.local_name() == own && !it.content().is_empty())?;
    let start = starts(own).take_while(|start| start.span().start < first_text.span().start).last()?;
    let position = paragraphs_in(start).iter().position(|it| it.id == paragraph.id)?;
    let partner = starts(other).find(|it| it.attribute("name") == start.attribute("name"))?;
    paragraphs_in(partner).get(position).copied()
}

/// The paragraphs that have text in a move's range.
fn paragraphs_in(start: Element) -> Vec<Element> {
    let side = start.local_name().trim_end_matches("RangeStart");
    let is_end = |it: &Element| {
        it.local_name().ends_with("RangeEnd")
            && it.local_name().starts_with(side)
            && it.attribute("id") == start.attribute("id")
    };
    let texts =
        start.onwards().take_while(|it| !is_end(it)).filter(|it| it.local_name() == side && !it.content().is_empty());
    let mut paragraphs: Vec<_> = texts.filter_map(|it| it.ancestors().find(|it| it.tag() == Tag::Paragraph)).collect();
    paragraphs.dedup_by_key(|paragraph| paragraph.id);
    paragraphs
}

fn stays(element: Element, verdicts: &Verdicts) -> bool {
    let is_anchor = || element.children().any(|it| it.local_name() == "commentReference");
    is_content(element) && !verdicts.removes(element) && !verdicts.removes_around(element) && !is_anchor()
}
