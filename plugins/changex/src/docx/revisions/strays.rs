//! The revision elements that stand apart from the change that they belong to.

use std::collections::{BTreeMap, HashMap};

use super::{Pending, PendingKind};
use crate::docx::{Element, ElementId, Tag, Xml};

/// Gives each to its change, or else makes it one after all the others.
pub fn gather(found: &mut Vec<Pending>, part: usize, xml: &Xml) {
    let in_part = found.iter().enumerate().filter(|(_, pending)| pending.part == part);
    let mut owners: BTreeMap<ElementId, usize> =
        in_part.flat_map(|(index, pending)| pending.elements.iter().map(move |id| (*id, index))).collect();
    let (mut control_ranges, mut moves) = (HashMap::new(), Vec::new());
    for element in xml.root().subtree().filter(|it| matches!(it.tag(), Tag::Annotation | Tag::Other)) {
        let (name, id) = (element.local_name(), || element.attribute("id"));
        let inside = |around: Element, fits: &dyn Fn(&Pending, Element) -> bool| {
            let later = owners.range(around.id..).map(|(id, owner)| (xml.get(*id), *owner));
            let mut within = later.take_while(|(it, _)| it.span().start < around.span().end);
            within.find(|(it, owner)| fits(&found[*owner], *it)).map(|(_, owner)| owner)
        };
        let (owner, kind) = match name {
            "tblGridChange" if !owners.contains_key(&element.id) => {
                // It names no author, and is what a change to the table's cells or their widths did to the grid.
                let shapes_table = |_: &Pending, it: Element| {
                    matches!(it.local_name(), "tcPrChange" | "cellIns" | "cellDel" | "trPrChange" | "tblPrExChange")
                };
                (element.ancestors().nth(1).and_then(|table| inside(table, &shapes_table)), PendingKind::Formatting)
            }
            "moveFromRangeStart" | "moveToRangeStart" => {
                moves.push(element);
                continue;
            }
            _ if name.starts_with("customXml") && name.ends_with("RangeStart") => {
                let is_partner =
                    |it: &Element| it.local_name() == name && it.attribute("author") == element.attribute("author");
                let is_marker = |it: &Element| it.content().is_empty() && it.tag() != Tag::Paragraph;
                let opened = element
                    .siblings(true)
                    .find(|it| !is_marker(it))
                    .filter(|it| matches!(it.local_name(), "sdt" | "customXml"));
                let owner = match opened {
                    Some(control) => {
                        let text_name = name["customXml".len()..name.len() - "RangeStart".len()].to_owned();
                        inside(control, &|pending, it| {
                            it.local_name().eq_ignore_ascii_case(&text_name)
                                && pending.author == element.attribute("author").unwrap_or_default()
                        })
                    }
                    None => {
                        let closed = element.ancestors().find(|it| matches!(it.local_name(), "sdt" | "customXml"));
                        let partner =
                            closed.and_then(|closed| closed.siblings(false).take_while(is_marker).find(is_partner));
                        partner.and_then(|partner| owners.get(&partner.id).copied())
                    }
                };
                control_ranges.insert(id(), owner.unwrap_or(found.len()));
                (owner, PendingKind::ContentControl)
            }
            _ if name.starts_with("customXml") && name.ends_with("RangeEnd") => match control_ranges.remove(&id()) {
                Some(owner) => (Some(owner), PendingKind::ContentControl),
                None => continue,
            },
            _ => continue,
        };
        owners.insert(element.id, owner.unwrap_or(found.len()));
        match owner {
            Some(owner) => found[owner].elements.push(element.id),
            None => found.push(Pending::new(part, kind, element)),
        }
    }
    for start in moves {
        // A range that starts at the end of a paragraph begins with that paragraph's mark.
        let paragraph = start.parent().filter(|it| it.tag() == Tag::Paragraph);
        let side = start.local_name().trim_end_matches("RangeStart");
        let mark = paragraph.and_then(|it| crate::docx::mark_of(it).find(|mark| mark.local_name() == side));
        if let (Some(&own), Some(&whole)) = (mark.and_then(|mark| owners.get(&mark.id)), owners.get(&start.id))
            && own != whole
            && found[own].elements.len() == 1
        {
            found[own].part_of = Some(whole);
        }
    }
}
