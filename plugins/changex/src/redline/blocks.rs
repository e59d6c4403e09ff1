//! Works out which stretches of a part give way to what, when saving.

use std::collections::BTreeMap;
use std::ops::Range;

use super::ending::{is_final, neighbour};
use super::item::{Change, Item};
use super::layout::{Entry, Gap, NewRow};
use super::paragraph::Paragraph;
use super::structure::outside_controls;
use super::{Attribution, Edition, Redline, Revision};
use crate::docx::{Binding, Element, ElementId, Tag};
use crate::op::Side;

/// What takes the place of a span of the source, which may be empty.
pub struct Block<'a> {
    pub span: Range<usize>,
    /// Orders blocks that are inserted at one point.
    side: Side,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    Paragraphs(Vec<Paragraph>),
    Row(&'a NewRow, Vec<Vec<Paragraph>>),
    /// The properties of a deleted row.
    RowProperties(Option<ElementId>, Revision),
    /// Whether it starts the range around a control's tags, or ends it.
    ControlEdge(Change, bool),
    Source(String),
}

/// A source paragraph with the new ones around it.
#[derive(Default)]
struct Spot {
    before: Vec<Paragraph>,
    /// Absent while the source's can be copied.
    own: Option<Vec<Paragraph>>,
    after: Vec<Paragraph>,
}

impl Redline {
    /// Sorted by their spans. Adds the new values of bound controls to `stored`.
    pub(super) fn blocks(
        &self,
        part: usize,
        edition: Edition,
        by: &[Attribution],
        stored: &mut Vec<(Binding, String)>,
    ) -> Vec<Block<'_>> {
        let xml = &self.docx.parts[part].xml;
        let (mut blocks, mut spots) = (self.control_blocks(part, edition, stored), BTreeMap::<ElementId, Spot>::new());
        let inserted = |Gap { offset, side, .. }, content| Block { span: offset..offset, side, content };
        for (node, copies) in self.edited.iter().filter(|(node, _)| self.part(**node) == part) {
            for (element, paragraph) in copies.iter().filter_map(|copy| Some((copy.element?, copy))) {
                spots.entry(element).or_default().own =
                    Some(vec![self.in_old_place(paragraph, (*node, element), edition, by)]);
            }
        }
        for (gap, filling) in self.layout.gaps.iter().filter(|(gap, _)| gap.part == part) {
            let Some(host) = filling.host else {
                blocks
                    .push(inserted(*gap, Content::Paragraphs(self.in_new_place(&filling.entries, (part, 0), edition))));
                continue;
            };
            for entry in &filling.entries {
                let Entry::Row(row) = entry else { continue };
                let row = &self.layout.rows[*row];
                for beside in self.source_rows(host).into_iter().filter(|_| !row.removed) {
                    let cells =
                        row.cells.iter().map(|cell| self.in_new_place(&cell.entries, (part, 0), edition)).collect();
                    blocks.push(inserted(Gap::beside(part, beside, gap.side), Content::Row(row, cells)));
                }
            }
            for (copy, beside) in self.docx.copies_of(host).enumerate() {
                let mut paragraphs = self.in_new_place(&filling.entries, (part, copy), edition);
                let Some(last) = paragraphs.last_mut() else { continue };
                last.is_bare = last.holds_table() && (gap.side == Side::Before || !is_final(beside));
                let outer = outside_controls(beside, gap.side);
                if outer.id != beside.id {
                    blocks.push(inserted(Gap::beside(part, outer, gap.side), Content::Paragraphs(paragraphs)));
                    continue;
                }
                let spot = spots.entry(beside.id).or_default();
                *(if gap.side == Side::Before { &mut spot.before } else { &mut spot.after }) = paragraphs;
            }
        }
        for (id, spot) in &mut spots {
            if let Some(own) = &mut spot.own {
                self.write_splits(part, *id, own, &mut spot.after);
            }
        }
        let endings = spots.iter().filter(|(id, spot)| spot.changes_last_mark() && is_final(xml.get(**id)));
        for last in endings.map(|(id, _)| xml.get(*id)).collect::<Vec<_>>() {
            self.rework_ending(part, last, &mut spots);
        }
        for (id, Spot { before, own, after }) in spots {
            let element = xml.get(id);
            for (side, new) in [(Side::Before, before), (Side::After, after)].into_iter().filter(|it| !it.1.is_empty())
            {
                blocks.push(inserted(Gap::beside(part, element, side), Content::Paragraphs(new)));
            }
            blocks.extend(own.map(|own| Block::replacing(element.span(), Content::Paragraphs(own))));
        }
        for (&(_, row), &revision) in self.layout.deleted_rows.iter().filter(|((of, _), _)| *of == part) {
            let (row, old) = (xml.get(row), xml.get(row).named("trPr"));
            let at = row.named("tblPrEx").map_or(row.content_span().start, |exceptions| exceptions.span().end);
            let content = Content::RowProperties(old.map(|old| old.id), revision);
            blocks.push(Block::replacing(old.map_or(at..at, Element::span), content));
        }
        blocks.sort_by_key(|block| (block.span.start, block.span.end, block.side));
        blocks
    }

    fn in_old_place(
        &self,
        paragraph: &Paragraph,
        (node, element): (usize, ElementId),
        edition: Edition,
        by: &[Attribution],
    ) -> Paragraph {
        let part = self.part(node);
        let xml = &self.docx.parts[part].xml;
        let mut old = match paragraph.moved.filter(|_| !paragraph.removed) {
            Some(revision) => {
                let mut old =
                    self.read(part, element).moved_away(revision, self.move_range(node, revision), edition, xml);
                // What its author took back must not be read at the old place either.
                let pieces = paragraph
                    .items
                    .iter()
                    .filter_map(|item| if let Item::Piece(piece) = item { Some(piece) } else { None });
                for retracted in pieces.filter(|piece| piece.is_retracted(xml, &self.verdicts[part], by)) {
                    for item in &mut old.items {
                        match item {
                            Item::Piece(piece) if piece.origin == retracted.origin => piece.deleted = retracted.deleted,
                            _ => {}
                        }
                    }
                }
                old
            }
            // The row that it was deleted with may be one that it had moved to.
            None => Paragraph { enclosed: paragraph.enclosed && paragraph.moved.is_none(), ..paragraph.clone() },
        };
        old.mark.take_if(|_| !old.enclosed && self.ends_joined_text(part, xml.get(element)));
        old
    }

    /// `copy` says which of a text box's copies this is for.
    pub(super) fn in_new_place(
        &self,
        entries: &[Entry],
        (part, copy): (usize, usize),
        edition: Edition,
    ) -> Vec<Paragraph> {
        let placed = |entry: &Entry| match *entry {
            Entry::Paragraph(node) => {
                let copies = &self.edited[&node];
                match (&copies[0], copies[0].moved) {
                    (Paragraph { split: Some(_), .. }, _) => copies.get(copy).cloned(),
                    (Paragraph { removed: true, .. }, _) => None,
                    (paragraph, None) => Some(paragraph.clone()),
                    (paragraph, Some(revision)) => {
                        Some(paragraph.moved_here(revision, self.move_range(node, revision), edition, &self.docx, part))
                    }
                }
            }
            Entry::Table(table) => self.table_in_paragraph(table, part, edition),
            Entry::Row(_) => None,
        };
        let mut paragraphs: Vec<_> = entries.iter().filter_map(placed).collect();
        for index in 1..paragraphs.len() {
            let is_followed = !paragraphs[index].holds_table() && !paragraphs[index].removed;
            paragraphs[index - 1].is_bare = is_followed && paragraphs[index - 1].holds_table();
        }
        paragraphs
    }

    /// Gathers paragraphs backwards from `last` up to one that stays, and shifts their marks.
    fn rework_ending(&self, part: usize, last: Element, spots: &mut BTreeMap<ElementId, Spot>) {
        let previous = |it: &Element<'_>| {
            neighbour(*it, false).filter(|it| it.tag() == Tag::Paragraph && !is_final(*it)).map(|it| it.id)
        };
        let (mut ending, mut next) = (Vec::new(), Some(last.id));
        while let Some(id) = next {
            let element = self.docx.parts[part].xml.get(id);
            next = previous(&element);
            let source = self.read(part, id);
            let is_gone = id != last.id && self.verdicts[part].loses_mark(element) && source.visible().next().is_none();
            if is_gone && !spots.contains_key(&id) {
                continue;
            }
            let emptied = Spot { own: Some(Vec::new()), ..Spot::default() };
            let Spot { before, own, after } = spots.insert(id, emptied).unwrap_or_default();
            let paragraphs = [before, own.unwrap_or_else(|| vec![source]), after].concat();
            next.take_if(|_| paragraphs.iter().any(|paragraph| paragraph.mark.is_none()));
            ending.extend(paragraphs.into_iter().rev().map(|paragraph| (id, paragraph)));
        }
        ending.reverse();
        for (id, paragraph) in self.spare_last_mark(part, ending) {
            spots.entry(id).or_default().own.get_or_insert_default().push(paragraph);
        }
    }
}

impl<'a> Block<'a> {
    pub fn edge(at: usize, change: Change, starts: bool) -> Self {
        Self {
            span: at..at,
            side: if starts { Side::Before } else { Side::After },
            content: Content::ControlEdge(change, starts),
        }
    }

    pub fn replacing(span: Range<usize>, content: Content<'a>) -> Self {
        Self { span, side: Side::Before, content }
    }
}

impl Spot {
    fn changes_last_mark(&self) -> bool {
        self.own.iter().flatten().chain(&self.after).last().is_some_and(|last| last.mark.is_some() && !last.enclosed)
    }
}
