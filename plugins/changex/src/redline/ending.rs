//! The last mark of a body, a cell or a section, or before a table, can be neither inserted nor deleted.
//!
//! Where such a paragraph comes or goes, each paragraph at the end takes the revised mark of the next one, as if
//! the change had been typed. A joined paragraph looks as its last mark says, so the looks shift with the marks.

use std::mem::take;

use super::Redline;
use super::item::Item;
use super::paragraph::{Paragraph, PropertyChange};
use super::properties::layout;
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
        let (mut items, mut controls) = (Vec::new(), Vec::new());
        for (next_place, mut next) in shifted {
            let shell = next.mark.and_then(|mark| match mark.adds() {
                true => new.as_ref().map(|new| new.shell(mark)),
                false => old.clone().map(|old| Paragraph { mark: Some(mark), ..old }),
            });
            // The mark that stands in for a moved one belongs inside the move's range.
            if shell.is_some() && matches!(next.items.first(), Some(Item::MoveStart(_))) {
                items.push(next.items.remove(0));
            }
            let written = |shell| Paragraph { items: take(&mut items), tracked_controls: take(&mut controls), ..shell };
            ending.extend(shell.map(written).map(|written| (place, written)));
            controls.append(&mut next.tracked_controls);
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
        let change = PropertyChange { revision: last_change.revision(), old: last.properties };
        let look =
            |of: &Paragraph| layout(of.properties.map(|id| xml.get(id))).map(Element::source).collect::<String>();
        if let Some(new) = new {
            last.property_change = (new.new_style.is_some() || look(&new) != look(&last)).then_some(change);
            last.properties = if last.property_change.is_some() { new.properties } else { last.properties };
            last.new_style = new.new_style;
        } else {
            let properties = last.properties.map(|id| xml.get(id));
            last.unnumbered = docx.lists().item(properties, last.style(xml, &docx.styles), &docx.styles).is_some();
            last.property_change = last.property_change.or(last.unnumbered.then_some(change));
        }
        ending.push((place, last));
        ending
    }
}
