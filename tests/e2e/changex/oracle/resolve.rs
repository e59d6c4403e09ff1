//! Accepts or rejects one author's revisions: of text, moves, paragraph marks, table rows and properties.

use std::collections::HashSet;
use std::mem::take;

use super::Element;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    Accept,
    Reject,
}

pub fn resolve(story: &mut Element, author: &str, verdict: Verdict) {
    let starts = story.descendants().filter(|it| is_range(it) && it.name.ends_with("Start"));
    let ranges = starts.filter(|it| it.is_by(author)).map(|it| it.attributes["w:id"].clone()).collect();
    Resolver { author, verdict, ranges }.resolve(story);
}

struct Resolver<'a> {
    author: &'a str,
    verdict: Verdict,
    ranges: HashSet<String>,
}

impl Resolver<'_> {
    fn resolve(&self, parent: &mut Element) {
        // The content of paragraphs whose marks went, on its way to the next paragraph.
        let mut carried = Vec::new();
        for mut child in self.unwrapped(take(&mut parent.children)) {
            if self.discards(&child) || self.is_own_range(&child) || self.discards_row(&child) {
                continue;
            }
            if child.is_property_change() && child.is_by(self.author) {
                if self.verdict == Verdict::Reject {
                    restore_properties(parent, child);
                }
                continue;
            }
            let (loses_mark, had_rows) = (self.discards_mark(&child), child.child("w:tr").is_some());
            self.resolve(&mut child);
            if had_rows && child.child("w:tr").is_none() {
                continue;
            }
            if loses_mark {
                carried.extend(child.children.into_iter().filter(|content| content.name != "w:pPr"));
            } else if (child.adds() || child.removes()) && child.is_by(self.author) {
                if child.removes() {
                    child.children.iter_mut().for_each(revive);
                }
                parent.children.extend(child.children);
            } else {
                // Nor does a mark go that has text before it and a table after it.
                if child.name == "w:tbl"
                    && carried.iter().any(|it: &Element| it.descendants().any(|it| it.name == "w:r"))
                {
                    parent.children.push(Element {
                        name: "w:p".into(),
                        children: take(&mut carried),
                        ..Element::default()
                    });
                }
                if child.name == "w:p" {
                    let start = usize::from(child.child("w:pPr").is_some());
                    child.children.splice(start..start, take(&mut carried));
                }
                parent.children.push(child);
            }
        }
        // Word keeps the last mark of a body or a cell, whatever it is marked as.
        if !carried.is_empty() {
            parent.children.push(Element { name: "w:p".into(), children: carried, ..Element::default() });
        }
    }

    /// With the content of each control that goes in the place of that control.
    fn unwrapped(&self, children: Vec<Element>) -> Vec<Element> {
        let gone = if self.verdict == Verdict::Accept { ["Del", "MoveFrom"] } else { ["Ins", "MoveTo"] };
        let (mut unwrapped, mut goes) = (Vec::new(), false);
        for child in children {
            if take(&mut goes) && child.name == "w:sdt" {
                let content = child.children.into_iter().filter(|it| it.name == "w:sdtContent");
                unwrapped.extend(self.unwrapped(content.flat_map(|it| it.children).collect()));
            } else {
                goes = child.is_by(self.author)
                    && gone.iter().any(|kind| child.name == format!("w:customXml{kind}RangeStart"));
                unwrapped.push(child);
            }
        }
        unwrapped
    }

    fn discards(&self, revision: &Element) -> bool {
        revision.is_by(self.author)
            && if self.verdict == Verdict::Accept { revision.removes() } else { revision.adds() }
    }

    fn discards_mark(&self, paragraph: &Element) -> bool {
        let mark = paragraph.child("w:pPr").and_then(|properties| properties.child("w:rPr"));
        paragraph.name == "w:p" && mark.is_some_and(|mark| mark.children.iter().any(|it| self.discards(it)))
    }

    fn discards_row(&self, row: &Element) -> bool {
        row.child("w:trPr")
            .or(row.child("w:tcPr"))
            .is_some_and(|properties| properties.children.iter().any(|it| self.discards(it)))
    }

    fn is_own_range(&self, marker: &Element) -> bool {
        is_range(marker) && self.ranges.contains(&marker.attributes["w:id"])
    }
}

/// An end of a move, or of the tags of a tracked control.
fn is_range(marker: &Element) -> bool {
    marker.name.contains("Range") && (marker.name.starts_with("w:move") || marker.name.starts_with("w:customXml"))
}

/// A change records all earlier properties except those that are tracked by themselves.
fn restore_properties(properties: &mut Element, mut change: Element) {
    let earlier = change.children.pop().unwrap_or_default().children;
    properties.children.retain(|it| {
        it.is_any(&["w:rPr", "w:sectPr", "w:headerReference", "w:footerReference"]) || it.adds() || it.removes()
    });
    let start = if properties.name == "w:rPr" { properties.children.len() } else { 0 };
    properties.children.splice(start..start, earlier);
}

fn revive(element: &mut Element) {
    match element.name.as_str() {
        "w:delText" => element.name = "w:t".into(),
        "w:delInstrText" => element.name = "w:instrText".into(),
        "w:del" => {}
        _ => element.children.iter_mut().for_each(revive),
    }
}
