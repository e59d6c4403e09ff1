//! Where new and moved paragraphs and new rows stand among the source's.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::Revision;
use crate::docx::{Element, ElementId};
use crate::op::Side;

#[derive(Clone, Default)]
pub struct Layout {
    pub gaps: BTreeMap<Gap, Filling>,
    pub rows: Vec<NewRow>,
    pub tables: Vec<NewTable>,
    /// The nodes that are not where the source has them.
    pub homes: HashMap<usize, Home>,
    /// By part and element.
    pub deleted_rows: BTreeMap<(usize, ElementId), Revision>,
    /// The paragraphs whose marks are deleted so that they join the next, by part and element.
    pub joined: BTreeMap<(usize, ElementId), Revision>,
}

/// The place on one side of a source paragraph or row. Gaps sort in document order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gap {
    pub part: usize,
    pub offset: usize,
    pub side: Side,
}

#[derive(Clone, Default)]
pub struct Filling {
    /// The source node that the gap is beside, or in the row that it is beside. Absent at the body's start.
    pub host: Option<usize>,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    Paragraph(usize),
    Row(usize),
    Table(usize),
}

#[derive(Clone, Copy)]
pub enum Home {
    Gap(Gap),
    Cell { row: usize, column: usize },
    Table(usize),
}

#[derive(Clone)]
pub struct NewTable {
    pub gap: Gap,
    pub rows: Vec<Entry>,
}

#[derive(Clone)]
pub struct NewRow {
    pub revision: Revision,
    pub gap: Gap,
    /// The new table that it is in. It has no model then.
    pub table: Option<usize>,
    pub model: Option<ElementId>,
    pub is_header: bool,
    /// Whether its model is a header row for want of another, so that it must not take all its looks.
    pub is_plain: bool,
    pub cells: Vec<NewCell>,
    pub removed: bool,
}

#[derive(Clone)]
pub struct NewCell {
    pub model: Option<ElementId>,
    /// Whether it lies inside a cell that is merged downwards.
    pub continues: bool,
    pub entries: Vec<Entry>,
}

impl Gap {
    pub fn beside(part: usize, element: Element, side: Side) -> Self {
        Self { part, offset: if side == Side::Before { element.span().start } else { element.span().end }, side }
    }
}

impl Layout {
    /// Puts an entry right beside the source element that the gap belongs to.
    pub fn put_in_gap(&mut self, entry: Entry, gap: Gap, host: Option<usize>) {
        let entries = &mut self.gaps.entry(gap).or_insert(Filling { host, entries: Vec::new() }).entries;
        entries.insert(if gap.side == Side::After { 0 } else { entries.len() }, entry);
        self.settle(entry, Home::Gap(gap));
    }

    /// Puts an entry right beside another, whose home this is.
    pub fn put_beside(&mut self, entry: Entry, other: Entry, home: Home, side: Side) {
        let entries = self.entries(home);
        let index = entries.iter().position(|known| *known == other).expect("an entry is in its home");
        entries.insert(index + usize::from(side == Side::After), entry);
        self.settle(entry, home);
    }

    pub fn take_out(&mut self, node: usize) {
        if let Some(home) = self.homes.remove(&node) {
            self.entries(home).retain(|entry| *entry != Entry::Paragraph(node));
        }
    }

    /// The gap that a node is in, directly or in a new row.
    pub fn gap_of(&self, node: usize) -> Option<Gap> {
        self.homes.get(&node).map(|home| match home {
            Home::Gap(gap) => *gap,
            Home::Cell { row, .. } => self.rows[*row].gap,
            Home::Table(table) => self.tables[*table].gap,
        })
    }

    /// The entries that a node is among.
    pub fn entries_around(&self, node: usize) -> &[Entry] {
        match self.homes.get(&node) {
            Some(Home::Gap(gap)) => &self.gaps[gap].entries,
            Some(Home::Cell { row, column }) => &self.rows[*row].cells[*column].entries,
            Some(Home::Table(_)) | None => &[],
        }
    }

    /// The entries in the gaps strictly inside a span.
    pub fn within(&self, part: usize, span: Range<usize>) -> Vec<Entry> {
        let gap = |offset| Gap { part, offset, side: Side::After };
        self.gaps.range(gap(span.start + 1)..gap(span.end)).flat_map(|(_, filling)| &filling.entries).copied().collect()
    }

    /// Adds the nodes of these entries to `nodes`, in order.
    pub fn flatten(&self, entries: &[Entry], nodes: &mut Vec<usize>) {
        for entry in entries {
            match entry {
                Entry::Paragraph(node) => nodes.push(*node),
                Entry::Table(table) => self.flatten(&self.tables[*table].rows, nodes),
                Entry::Row(row) => self.rows[*row].cells.iter().for_each(|cell| self.flatten(&cell.entries, nodes)),
            }
        }
    }

    fn settle(&mut self, entry: Entry, home: Home) {
        if let Entry::Paragraph(node) = entry {
            self.homes.insert(node, home);
        }
    }

    fn entries(&mut self, home: Home) -> &mut Vec<Entry> {
        match home {
            Home::Gap(gap) => &mut self.gaps.entry(gap).or_default().entries,
            Home::Cell { row, column } => &mut self.rows[row].cells[column].entries,
            Home::Table(table) => &mut self.tables[table].rows,
        }
    }
}
