//! Groups a file's revision elements into the changes that a person would see: a replacement, a paragraph, a move.

mod description;
mod strays;

use std::collections::HashMap;
use std::mem::take;

use serde::Serialize;

use super::{Element, ElementId, Part, Tag};

pub struct Pending {
    /// Counts on from the parts with text into those with definitions.
    pub part: usize,
    pub kind: PendingKind,
    pub author: String,
    pub elements: Vec<ElementId>,
    /// How many of the elements are not a text box's second copy.
    shown: usize,
    has_mark: bool,
    /// The move that this paragraph mark is listed and resolved with.
    pub part_of: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PendingKind {
    Insertion,
    Deletion,
    Replacement,
    Move,
    Formatting,
    RowInsertion,
    RowDeletion,
    Cell,
    ContentControl,
    Style,
    Numbering,
}

#[derive(Default)]
struct Finder {
    part: usize,
    found: Vec<Pending>,
    /// The changes that more text by their author continues. Edits by others inside an insertion do not end it.
    open: Vec<usize>,
    /// The change whose element is being looked through.
    inside: Option<usize>,
    row: Vec<usize>,
    moves_by_name: HashMap<String, usize>,
    /// The move ranges that have not ended, by their element's name and id.
    ranges: Vec<(&'static str, String, usize)>,
    /// Each element of this paragraph that holds revised text: its change, and its name.
    in_paragraph: Vec<(usize, String)>,
    has_plain_text: bool,
    /// The run that the last formatting change was in.
    formatted_run: Option<(ElementId, usize)>,
}

/// Journals name revisions by their index here, so the order of what an earlier release found must stay.
pub fn find(parts: &[Part], definitions: &[Part]) -> Vec<Pending> {
    let in_part = |(part, story): (usize, &Part)| Finder::search(part, story.xml.root());
    let mut found: Vec<_> = parts.iter().enumerate().flat_map(in_part).collect();
    found.extend((parts.len()..).zip(definitions).flat_map(in_part));
    for (part, Part { xml, .. }) in parts.iter().chain(definitions).enumerate() {
        strays::gather(&mut found, part, xml);
    }
    found
}

impl Pending {
    fn new(part: usize, kind: PendingKind, element: Element) -> Self {
        let kind = match element.ancestors().last().map(Element::local_name) {
            Some("styles") => PendingKind::Style,
            Some("numbering") => PendingKind::Numbering,
            _ => kind,
        };
        let author = element.attribute("author").unwrap_or_default().into();
        Self { part, kind, author, elements: vec![element.id], shown: 1, has_mark: false, part_of: None }
    }
}

impl Finder {
    fn search(part: usize, root: Element) -> Vec<Pending> {
        let mut finder = Self { part, ..Self::default() };
        finder.visit_children(root);
        finder.found.retain(|found| !found.elements.is_empty());
        finder.found
    }

    fn visit_children(&mut self, parent: Element) {
        parent.children().for_each(|child| self.visit(child));
    }

    fn visit(&mut self, element: Element) {
        match element.tag() {
            Tag::Paragraph => self.paragraph(element),
            Tag::Row => self.table_row(element),
            Tag::AlternateContent => self.alternatives(element),
            Tag::TextBox => self.found.extend(Self::search(self.part, element)),
            Tag::Run => {
                let is_content =
                    |it: Element| !matches!(it.tag(), Tag::RunProperties | Tag::RenderedPageBreak | Tag::Annotation);
                if element.children().any(is_content) {
                    self.open.retain(|open| Some(*open) <= self.inside);
                    self.has_plain_text |= self.inside.is_none();
                }
                self.visit_children(element);
            }
            Tag::Insertion | Tag::Deletion => match element.parent().map_or("", Element::local_name) {
                "numPr" => self.formatting(element),
                "trPr" => {}
                "rPr" => self.mark(element),
                _ => self.text(element),
            },
            Tag::ParagraphPropertiesChange | Tag::RunPropertiesChange => self.formatting(element),
            Tag::Annotation | Tag::Other => match element.local_name() {
                "moveFromRangeStart" => self.start_move("moveFrom", element),
                "moveToRangeStart" => self.start_move("moveTo", element),
                "moveFromRangeEnd" | "moveToRangeEnd" => {
                    let range =
                        self.ranges.iter().rposition(|(_, id, _)| element.attribute("id").as_deref() == Some(id));
                    if let Some((_, _, change)) = range.map(|range| self.ranges.remove(range)) {
                        self.join(change, element);
                    }
                }
                "cellIns" | "cellDel" | "cellMerge" => _ = self.begin(PendingKind::Cell, element),
                name if element.tag() == Tag::Annotation && name.ends_with("Change") => self.formatting(element),
                _ => self.visit_children(element),
            },
            _ => self.visit_children(element),
        }
    }

    fn paragraph(&mut self, paragraph: Element) {
        (self.in_paragraph, self.has_plain_text) = (Vec::new(), false);
        paragraph
            .children()
            .filter(|child| child.tag() != Tag::ParagraphProperties)
            .for_each(|child| self.visit(child));
        // The mark ends the paragraph, although its properties come first.
        self.open.clear();
        paragraph.child(Tag::ParagraphProperties).into_iter().for_each(|properties| self.visit_children(properties));
    }

    fn table_row(&mut self, row: Element) {
        let outer = self.row.len();
        for marker in row.named("trPr").into_iter().flat_map(Element::children) {
            let kind = match marker.tag() {
                Tag::Insertion => PendingKind::RowInsertion,
                Tag::Deletion => PendingKind::RowDeletion,
                _ => continue,
            };
            let change = self.of_row(marker).inspect(|change| self.join(*change, marker));
            let change = change.unwrap_or_else(|| self.begin(kind, marker));
            self.row.push(change);
        }
        for cell in row.children() {
            self.open.clear();
            self.visit(cell);
        }
        self.row.truncate(outer);
    }

    fn alternatives(&mut self, alternatives: Element) {
        let first = self.found.len();
        for branch in alternatives.children() {
            let found = Self::search(self.part, branch);
            if found.len() == self.found.len() - first {
                self.found[first..]
                    .iter_mut()
                    .zip(found)
                    .for_each(|(change, twin)| change.elements.extend(twin.elements));
            } else {
                self.found.extend(found);
            }
        }
    }

    fn text(&mut self, element: Element) {
        let moved = self.ranges.iter().rfind(|(name, ..)| *name == element.local_name()).map(|(.., change)| *change);
        if self.inside.is_none() && element.tag() == Tag::Deletion {
            // Only an insertion can have been split by another author.
            let found = &self.found;
            self.open.retain(|open| found[*open].author == element.attribute("author").unwrap_or_default());
        }
        let change = match self.of_row(element).or(moved) {
            Some(change) => {
                self.open.clear();
                self.join(change, element);
                change
            }
            None => {
                let (kind, open) =
                    (text_kind(element), self.open.iter().copied().rfind(|open| self.is_by(*open, element)));
                let change =
                    open.inspect(|open| self.join(*open, element)).unwrap_or_else(|| self.begin(kind, element));
                if self.found[change].kind != kind {
                    self.found[change].kind = PendingKind::Replacement;
                }
                self.open.extend(open.is_none().then_some(change));
                change
            }
        };
        self.in_paragraph.push((change, element.local_name().into()));
        let outer = self.inside.replace(change);
        self.visit_children(element);
        self.inside = outer;
    }

    /// A mark belongs to its paragraph if all of that is revised. Else it was typed before the text that follows.
    fn mark(&mut self, mark: Element) {
        let is_free = |change: usize| self.found[change].kind == PendingKind::Move || !self.found[change].has_mark;
        let fits = |(change, name): &&(usize, String)| {
            name == mark.local_name() && self.is_by(*change, mark) && is_free(*change)
        };
        let own = self.in_paragraph.iter().rfind(fits).filter(|_| !self.has_plain_text).map(|(change, _)| *change);
        let change = self.of_row(mark).or(own).inspect(|change| self.join(*change, mark)).unwrap_or_else(|| {
            let change = self.begin(text_kind(mark), mark);
            self.open.extend((self.has_plain_text || !self.in_paragraph.is_empty()).then_some(change));
            change
        });
        self.found[change].has_mark = true;
    }

    fn start_move(&mut self, side: &'static str, start: Element) {
        let name = start.attribute("name").unwrap_or_default().into_owned();
        let known = self.moves_by_name.get(&name).copied().inspect(|change| self.join(*change, start));
        let change = known.unwrap_or_else(|| self.begin(PendingKind::Move, start));
        let is_lone_mark =
            |open: &usize| self.found[*open].has_mark && self.found[*open].shown == 1 && self.is_by(*open, start);
        if let Some(mark) = self.open.iter().copied().find(is_lone_mark) {
            let elements = take(&mut self.found[mark].elements);
            self.found[change].elements.extend(elements);
            self.found[change].shown += 1;
            self.open.clear();
        }
        self.moves_by_name.insert(name, change);
        self.ranges.push((side, start.attribute("id").unwrap_or_default().into(), change));
    }

    fn formatting(&mut self, element: Element) {
        let holder = element.ancestors().nth(1);
        let run = holder.filter(|holder| holder.tag() == Tag::Run);
        let previous = run.and_then(|run| run.siblings(false).next()).map(|previous| previous.id);
        let adjacent = self.formatted_run.filter(|(run, _)| Some(*run) == previous).map(|(_, change)| change);
        let of_paragraph = element.tag() == Tag::ParagraphPropertiesChange && !self.has_plain_text;
        let whole = self.in_paragraph.last().filter(|_| of_paragraph).map(|(change, _)| *change);
        if element.local_name() == "tblGridChange" {
            // It names no author, and goes with the change of its table's properties.
            let table = holder.and_then(|table| table.named("tblPr")?.named("tblPrChange")).map(|change| change.id);
            if table.is_some() && self.found.last().and_then(|last| last.elements.last().copied()) == table {
                self.join(self.found.len() - 1, element);
            }
            return;
        }
        let known = adjacent.or(whole).filter(|change| self.is_by(*change, element));
        let known = known.inspect(|change| self.join(*change, element));
        let change = known.unwrap_or_else(|| self.begin(PendingKind::Formatting, element));
        self.formatted_run = run.map(|run| (run.id, change));
    }

    fn of_row(&self, element: Element) -> Option<usize> {
        let kind = match element.local_name() {
            "ins" => PendingKind::RowInsertion,
            "del" => PendingKind::RowDeletion,
            _ => return None,
        };
        self.row.iter().copied().find(|change| self.found[*change].kind == kind && self.is_by(*change, element))
    }

    fn is_by(&self, change: usize, element: Element) -> bool {
        self.found[change].author == element.attribute("author").unwrap_or_default()
    }

    fn begin(&mut self, kind: PendingKind, element: Element) -> usize {
        self.found.push(Pending::new(self.part, kind, element));
        self.found.len() - 1
    }

    fn join(&mut self, change: usize, element: Element) {
        self.found[change].elements.push(element.id);
        self.found[change].shown += 1;
    }
}

fn text_kind(element: Element) -> PendingKind {
    if element.tag() == Tag::Insertion { PendingKind::Insertion } else { PendingKind::Deletion }
}
