//! The last mark of a body, a cell or a section, or before a table, can be neither inserted nor deleted.
//!
//! Where such a paragraph comes or goes, each paragraph at the end takes the revised mark of the next one, as if
//! the change had been typed. A joined paragraph looks as its last mark says, so the looks shift with the marks.

use std::mem::take;

use super::Redline;
use super::item::{Change, Item};
use super::paragraph::{Numbering, Paragraph, PropertyChange};
use crate::docx::{Element, ElementId, Tag};

/// The nearest sibling on one side that holds text.
pub fn neighbour(paragraph: Element, later: bool) -> Option<Element> {
    paragraph.siblings(later).find(|sibling| sibling.subtree().any(|inner| inner.tag() == Tag::Paragraph))
}

pub fn is_final(paragraph: Element) -> bool {
    let ends_section = paragraph.child(Tag::ParagraphProperties).is_some_and(|it| it.child(Tag::Section).is_some());
    ends_section || neighbour(paragraph, true).is_none_or(|next| next.tag() != Tag::Paragraph)
}

impl Redline {
    /// Each paragraph comes with the source paragraph in whose place it is written.
    pub(super) fn spare_last_mark(
        &self,
        part: usize,
        mut ending: Vec<(ElementId, Paragraph)>,
    ) -> Vec<(ElementId, Paragraph)> {
        let Some((mut place, Some(last_change))) = ending.last().map(|(place, last)| (*place, last.mark)) else {
            return ending;
        };
        let shifted = ending.split_off(ending.iter().rposition(|(_, paragraph)| paragraph.mark.is_none()).unwrap_or(0));
        // The latest paragraph that exists when all is rejected, and when all is accepted.
        let (mut old, mut new) = (None::<Paragraph>, None::<Paragraph>);
        let (mut items, mut controls, mut tables) = (Vec::new(), Vec::new(), Vec::new());
        let mut shifted = shifted.into_iter().peekable();
        while let Some((next_place, mut next)) = shifted.next() {
            // A table needs a paragraph after it that stays.
            if take(&mut next.is_bare) && shifted.peek().is_some_and(|(_, it)| it.mark.is_none_or(Change::adds)) {
                tables.append(&mut next.items);
                continue;
            }
            let shell = next.mark.and_then(|mark| match mark.adds() {
                true => new.as_ref().map(|new| new.shell(mark)),
                false => old.clone().map(|old| Paragraph { mark: Some(mark), ..old }),
            });
            // The mark that stands in for a moved one belongs inside the move's range.
            if shell.is_some() && matches!(next.items.first(), Some(Item::MoveStart(..))) {
                items.push(next.items.remove(0));
            }
            let written = |shell| Paragraph { items: take(&mut items), tracked_controls: take(&mut controls), ..shell };
            ending.extend(shell.map(written).map(|written| (place, written)));
            controls.append(&mut next.tracked_controls);
            items.append(&mut tables);
            items.append(&mut next.items);
            place = next_place;
            if next.mark.is_none_or(|mark| mark.adds()) {
                new = Some(next.clone());
            }
            if next.mark.is_none_or(|mark| !mark.adds()) {
                old = Some(next);
            }
        }

        let (docx, xml) = (&*self.docx, &self.docx.parts[part].xml);
        let mut last = Paragraph { items, tracked_controls: controls, mark: None, ..old.unwrap_or_default() };
        let (revision, properties) = (last_change.revision(), last.properties.map(|id| xml.get(id)));
        if let Some(new) = new {
            last.take_look(&new, revision, xml);
        } else if docx.lists().item(properties, last.style(xml, &docx.styles), &docx.styles).is_some() {
            // Its mark has to stay, and would show a number.
            last.property_change = last.property_change.or(Some(PropertyChange { revision, old: last.properties }));
            last.numbering = Some(Numbering::None);
        }
        ending.push((place, last));
        ending
    }
}
