//! Adds and removes table rows, and writes them.

use std::rc::Rc;

use bulkhead_sdk::text::quoted;

use super::item::{Change, Item};
use super::layout::{Entry, Gap, Home, NewCell, NewRow};
use super::markup::Writer;
use super::paragraph::Paragraph;
use super::{Identity, Redline, Revision, check_characters};
use crate::docx::{Element, Tag, Verdict};
use crate::op::{Beside, Rules, Side};
use crate::refusal::{Code, Refusal};

impl Redline {
    /// Returns the node in the first cell.
    pub(super) fn insert_row(
        &mut self,
        beside: &Beside,
        texts: &[String],
        revision: Revision,
        rules: Rules,
    ) -> Result<usize, Refusal> {
        texts.iter().try_for_each(|text| check_characters("a cell's text", text))?;
        let anchor = self.find_even_deleted(&beside.node_id)?;
        if let Some(row) = self.new_row_of(anchor).filter(|row| self.layout.rows[*row].table.is_some()) {
            return self.insert_row_in_new_table(row, beside.side, texts, revision);
        }
        let (docx, part, lens) = (Rc::clone(&self.docx), self.part(anchor), self.lens(anchor));
        let xml = &docx.parts[part].xml;
        let neighbour = self.new_row_of(anchor);
        let source = xml.get(self.source_row(anchor)?.id);
        let gap = neighbour.map_or(Gap::beside(part, source, beside.side), |row| self.layout.rows[row].gap);
        let (above, below) = match gap.side {
            Side::Before => (row_beside(source, Side::Before), Some(source)),
            Side::After => (Some(source), row_beside(source, Side::After)),
        };
        let model = if rules == Rules::Literal { source } else { model_row(source, above, below) };
        let is_header = below.is_some_and(repeats);
        let is_plain = repeats(model) && !is_header;
        let merged = below.into_iter().flat_map(cells).filter(|(_, cell)| continues_merge(*cell));
        let merged: Vec<_> = merged.map(|(column, _)| column).collect();
        let new_cell = |(column, cell): (usize, Element)| NewCell {
            model: Some(cell.id),
            continues: merged.contains(&column),
            entries: Vec::new(),
        };
        let mut cells: Vec<_> = cells(model).map(new_cell).collect();
        check_cells(&cells, texts)?;

        let (row, first) = (self.layout.rows.len(), docx.nodes.len() + self.added.len());
        for (column, cell) in cells.iter_mut().enumerate() {
            let example = cell.model.and_then(|model| self.sources_within(part, xml.get(model).span()).next());
            let example = example.map(|node| self.paragraph(node)).unwrap_or_default();
            let mut paragraph = example.imitation(texts.get(column).map_or("", String::as_str), revision, &lens);
            if is_plain {
                paragraph.items.iter_mut().for_each(|item| {
                    if let Item::Piece(piece) = item {
                        piece.format.holder = None
                    }
                });
            }
            let node = self.add(paragraph, format!("p:n{}.{}", revision + 1, column + 1), revision);
            cell.entries.push(Entry::Paragraph(node));
            self.layout.homes.insert(node, Home::Cell { row, column });
        }
        self.layout.rows.push(NewRow {
            revision,
            gap,
            table: None,
            model: Some(model.id),
            is_header,
            is_plain,
            cells,
            removed: false,
        });
        match neighbour {
            Some(other) => self.layout.put_beside(Entry::Row(row), Entry::Row(other), Home::Gap(gap), beside.side),
            None => self.layout.put_in_gap(Entry::Row(row), gap, self.host(anchor)),
        }
        Ok(first)
    }

    pub(super) fn delete_row(&mut self, node: usize, revision: Revision) -> Result<(), Refusal> {
        match self.new_row_of(node) {
            Some(row) => self.remove_entries(&[Entry::Row(row)], revision),
            None => self.remove_within(self.part(node), self.source_row(node)?.span(), revision),
        }
        Ok(())
    }

    /// Which cell of its row a node is in, counted from 1.
    pub fn column(&self, node: usize) -> Option<usize> {
        if let Some(Home::Cell { column, .. }) = self.layout.homes.get(&node) {
            return Some(column + 1);
        }
        let host = self.host_element(node)?;
        cells(row_around(host)?).position(|(_, cell)| cell.span().contains(&host.span().start)).map(|index| index + 1)
    }

    /// The row around a source node, then that around each of its twins.
    pub(super) fn source_rows(&self, node: usize) -> Vec<Element<'_>> {
        self.docx.copies_of(node).filter_map(row_around).collect()
    }

    pub(super) fn row_identity(&self, node: usize) -> Result<Identity, Refusal> {
        Ok(match self.new_row_of(node) {
            Some(row) => Identity::Added(self.layout.rows[row].revision),
            None => Identity::Source(self.source_row(node)?.span().start),
        })
    }

    pub(super) fn source_row(&self, node: usize) -> Result<Element<'_>, Refusal> {
        self.host_element(node).and_then(row_around).ok_or_else(|| {
            let id = quoted(self.node_id(node));
            Code::InvalidArgument.because(format!("{id} is not in a table. Name a paragraph in one of the row's cells"))
        })
    }

    pub(super) fn new_row_of(&self, node: usize) -> Option<usize> {
        match self.layout.homes.get(&node)? {
            Home::Cell { row, .. } => Some(*row),
            Home::Gap(_) | Home::Table(_) => None,
        }
    }
}

impl Writer<'_, '_> {
    /// `contents` has the paragraphs of each cell.
    pub fn new_row(&mut self, row: &NewRow, contents: &[Vec<Paragraph>]) {
        let model = row.model.map(|id| self.xml.get(id));
        self.open_like("tr", model.and_then(|it| it.children().next()));
        if let Some(exceptions) = model.and_then(|it| it.named("tblPrEx")) {
            self.open("tblPrEx");
            self.unrevised(Some(exceptions), |_| true);
            self.close("tblPrEx");
        }
        let is_kept = |name: &str| !row.is_plain || !matches!(name, "cnfStyle" | "shd");
        self.open("trPr");
        self.unrevised(model.and_then(|it| it.named("trPr")), |name| {
            (name != "tblHeader" || row.is_header) && is_kept(name)
        });
        if model.is_none() && row.is_header {
            self.empty("tblHeader", None);
        }
        self.empty_revision("ins", row.revision);
        self.close("trPr");
        for (cell, paragraphs) in row.cells.iter().zip(contents) {
            let model = cell.model.map(|id| self.xml.get(id));
            let is_early = |name: &str| matches!(name, "cnfStyle" | "tcW" | "gridSpan" | "hMerge");
            self.open_like("tc", model.and_then(|it| it.children().next()));
            self.open("tcPr");
            self.unrevised(model.and_then(|it| it.named("tcPr")), |name| is_early(name) && is_kept(name));
            if cell.continues {
                self.empty("vMerge", None);
            }
            self.unrevised(model.and_then(|it| it.named("tcPr")), |name| {
                !is_early(name) && name != "vMerge" && is_kept(name)
            });
            self.close("tcPr");
            paragraphs.iter().for_each(|paragraph| self.paragraph(paragraph));
            if paragraphs.is_empty() {
                self.paragraph(&Paragraph::default().shell(Change::Insert(row.revision)));
            }
            self.close("tc");
        }
        self.close("tr");
    }

    pub fn deleted_row_properties(&mut self, old: Option<Element>, revision: Revision) {
        let children = || old.into_iter().flat_map(Element::children);
        let is_last = |child: &Element| child.local_name() == "trPrChange";
        match old {
            Some(old) => self.reopen(old),
            None => self.open("trPr"),
        }
        children().filter(|child| !is_last(child)).for_each(|child| self.verbatim(child.span()));
        if !children().any(|child| child.tag() == Tag::Deletion && self.verdicts.of(child) != Some(Verdict::Reject)) {
            let row = old.and_then(Element::parent).into_iter().flat_map(Element::subtree);
            let mut insertions =
                row.filter(|it| it.tag() == Tag::Insertion && self.verdicts.of(*it) != Some(Verdict::Reject));
            if children().any(|it| self.is_own_insertion(it, revision))
                && insertions.all(|it| self.is_own_insertion(it, revision))
            {
                self.accept_next();
            }
            self.empty_revision("del", revision);
        }
        children().filter(is_last).for_each(|child| self.verbatim(child.span()));
        match old {
            Some(old) => self.reclose(old),
            None => self.close("trPr"),
        }
    }

    fn unrevised(&mut self, properties: Option<Element>, is_wanted: impl Fn(&str) -> bool) {
        for property in properties.into_iter().flat_map(Element::children) {
            if !property.tag().is_annotation() && is_wanted(property.local_name()) {
                self.verbatim(property.span());
            }
        }
    }
}

/// The row that a new one looks like: the one that it was asked for beside, unless that heads or closes the table.
fn model_row<'a>(asked: Element<'a>, above: Option<Element<'a>>, below: Option<Element<'a>>) -> Element<'a> {
    let heads = |row: Element| repeats(row) || row_beside(row, Side::Before).is_none();
    let is_as_wide = |row: &Element| cells(*row).count() >= cells(asked).count();
    let other = match (above, below) {
        (Some(above), Some(below)) if above.id == asked.id => {
            Some(below).filter(|below| heads(above) && !repeats(*below))
        }
        (Some(above), Some(below)) => {
            Some(above).filter(|above| !heads(*above) && row_beside(below, Side::After).is_none())
        }
        _ => None,
    };
    other.filter(is_as_wide).unwrap_or(asked)
}

fn row_beside(row: Element, side: Side) -> Option<Element> {
    row.siblings(side == Side::After).find(|sibling| sibling.tag() == Tag::Row)
}

/// Whether it is a header row, which each page repeats.
fn repeats(row: Element) -> bool {
    row.named("trPr").and_then(|properties| properties.named("tblHeader")).is_some_and(Element::is_on)
}

pub fn check_cells(cells: &[NewCell], texts: &[String]) -> Result<(), Refusal> {
    if texts.len() > cells.len() {
        let detail = format!("`cells` has {} texts, but the row has {} cell(s)", texts.len(), cells.len());
        return Err(Code::InvalidArgument.because(detail));
    }
    match cells.iter().zip(texts).position(|(cell, text)| cell.continues && !text.is_empty()) {
        Some(index) => Err(Code::InvalidArgument
            .because(format!("cell {} is merged with the one above it, so its text must be \"\"", index + 1))),
        None => Ok(()),
    }
}

fn row_around(element: Element) -> Option<Element> {
    element.ancestors().take_while(|it| it.tag() != Tag::TextBox).find(|it| it.tag() == Tag::Row)
}

/// A row's cells, also those in content controls, each with the grid column where it starts.
fn cells(row: Element) -> impl Iterator<Item = (usize, Element)> {
    let count = |properties: Option<Element>, name| properties?.value(name)?.parse::<u16>().ok().map(usize::from);
    let own = move |it: &Element| it.tag() == Tag::Cell && row_around(*it).is_some_and(|around| around.id == row.id);
    row.subtree().filter(own).scan(count(row.named("trPr"), "gridBefore").unwrap_or(0), move |next, cell| {
        let column = *next;
        *next += count(cell.named("tcPr"), "gridSpan").unwrap_or(1);
        Some((column, cell))
    })
}

pub fn continues_merge(cell: Element) -> bool {
    let merge = cell.named("tcPr").and_then(|properties| properties.named("vMerge"));
    merge.is_some_and(|merge| merge.attribute("val").as_deref() != Some("restart"))
}
