//! Adds tables, and writes them.

use std::rc::Rc;

use super::ending::neighbour;
use super::item::{Change, Format, Item, Piece};
use super::layout::{Entry, Gap, Home, NewCell, NewRow, NewTable};
use super::markup::Writer;
use super::paragraph::Paragraph;
use super::rows::check_cells;
use super::{Edition, Redline, Revision, check_characters};
use crate::docx::Tag;
use crate::op::{Beside, Emphasis, Side};
use crate::refusal::{Code, Refusal};

/// Word's own limit.
const MAX_COLUMNS: usize = 63;
const MAX_ROWS: usize = 1000;
/// In twentieths of a point. Word stretches the grid to the width of the text.
const GRID_WIDTH: usize = 9000;

/// The rows that are not deleted, each with the paragraphs of its cells.
pub struct TableContents(Vec<(NewRow, Vec<Vec<Paragraph>>)>);

impl Redline {
    /// Returns the node in the first cell.
    pub(super) fn insert_table(
        &mut self,
        beside: &Beside,
        rows: &[Vec<String>],
        revision: Revision,
    ) -> Result<usize, Refusal> {
        let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
        if !(1..=MAX_COLUMNS).contains(&columns) || rows.len() > MAX_ROWS {
            let detail = format!("a table has 1 to {MAX_COLUMNS} columns, and at most {MAX_ROWS} rows");
            return Err(Code::InvalidArgument.because(detail));
        }
        rows.iter().flatten().try_for_each(|text| check_characters("a cell's text", text))?;
        let anchor = self.find_anchor(&beside.node_id)?;
        let is_after_table =
            self.element_in_place(anchor).and_then(|it| neighbour(it, false)).is_some_and(|it| it.tag() == Tag::Table);
        if is_after_table && (beside.side == Side::Before || self.is_removed(anchor)) {
            let detail =
                "Word would join it to the table before it. Insert a paragraph there, and the table after that";
            return Err(Code::UnsupportedEdit.because(detail));
        }
        let usual = self.lens(anchor).for_paragraph(&self.paragraph(anchor));
        let format = Format {
            emphasis: Emphasis::default(),
            ..if self.heading_level(anchor).is_some() { Format::default() } else { usual }
        };
        let (table, first) = (self.layout.tables.len(), self.docx.nodes.len() + self.added.len());
        let gap = self.put(Entry::Table(table), anchor, beside.side);
        self.layout.tables.push(NewTable { gap, rows: Vec::new() });
        for (index, texts) in rows.iter().enumerate() {
            let is_header = index == 0 && rows.len() > 1;
            let format = Format { emphasis: Emphasis { bold: is_header.then_some(true), ..format.emphasis }, ..format };
            let row = self.add_row((table, gap), (texts, columns), index * columns, format, revision);
            self.layout.rows[row].is_header = is_header;
            self.layout.tables[table].rows.push(Entry::Row(row));
        }
        Ok(first)
    }

    pub(super) fn insert_row_in_new_table(
        &mut self,
        neighbour: usize,
        side: Side,
        texts: &[String],
        revision: Revision,
    ) -> Result<usize, Refusal> {
        let NewRow { table, gap, ref cells, .. } = self.layout.rows[neighbour];
        check_cells(cells, texts)?;
        let (table, columns, first) =
            (table.unwrap_or_default(), cells.len(), self.docx.nodes.len() + self.added.len());
        let mut nodes = Vec::new();
        self.layout.flatten(&[Entry::Row(neighbour)], &mut nodes);
        let format = nodes.iter().find_map(|node| self.paragraph(*node).visible().next().map(|(_, it)| it.format));
        let format = Format { emphasis: Emphasis::default(), ..format.unwrap_or_default() };
        let row = self.add_row((table, gap), (texts, columns), 0, format, revision);
        self.layout.put_beside(Entry::Row(row), Entry::Row(neighbour), Home::Table(table), side);
        Ok(first)
    }

    /// The empty paragraph that Word needs after a table, with the table in it. Absent if no row is left.
    pub(super) fn table_in_paragraph(&self, table: usize, part: usize, edition: Edition) -> Option<Paragraph> {
        let rows = self.layout.tables[table].rows.iter().filter_map(|entry| match entry {
            Entry::Row(row) => Some(&self.layout.rows[*row]).filter(|row| !row.removed),
            _ => None,
        });
        let cells =
            |row: &NewRow| row.cells.iter().map(|cell| self.in_new_place(&cell.entries, (part, 0), edition)).collect();
        let rows: Vec<_> = rows.map(|row| (row.clone(), cells(row))).collect();
        let mark = Some(Change::Insert(rows.first()?.0.revision));
        Some(Paragraph { items: vec![Item::Table(Rc::new(TableContents(rows)))], mark, ..Paragraph::default() })
    }

    /// `earlier` is the number of cells that the op has made before.
    fn add_row(
        &mut self,
        (table, gap): (usize, Gap),
        (texts, columns): (&[String], usize),
        earlier: usize,
        format: Format,
        revision: Revision,
    ) -> usize {
        let row = self.layout.rows.len();
        let cells = (0..columns).map(|column| {
            let mut paragraph = Paragraph { mark: Some(Change::Insert(revision)), ..Paragraph::default() };
            paragraph.insert_at(0, Piece::inserted(texts.get(column).map_or("", String::as_str), revision, format));
            let node = self.add(paragraph, format!("p:n{}.{}", revision + 1, earlier + column + 1), revision);
            self.layout.homes.insert(node, Home::Cell { row, column });
            NewCell { model: None, continues: false, entries: vec![Entry::Paragraph(node)] }
        });
        let (cells, table) = (cells.collect(), Some(table));
        self.layout.rows.push(NewRow {
            revision,
            gap,
            table,
            model: None,
            is_header: false,
            is_plain: false,
            cells,
            removed: false,
        });
        row
    }
}

impl Paragraph {
    pub fn holds_table(&self) -> bool {
        matches!(self.items.first(), Some(Item::Table(_)))
    }
}

impl Writer<'_, '_> {
    pub fn new_table(&mut self, TableContents(rows): &TableContents) {
        let columns = rows.first().map_or(1, |(_, cells)| cells.len());
        let (width, sides) =
            if self.xml.is_strict() { ("100%", ["start", "end"]) } else { ("5000", ["left", "right"]) };
        self.open("tbl");
        self.open("tblPr");
        self.tag("tblW", &[("w", width), ("type", "pct")], "/>");
        self.open("tblBorders");
        for edge in ["top", sides[0], "bottom", sides[1], "insideH", "insideV"] {
            self.tag(edge, &[("val", "single"), ("sz", "4"), ("space", "0"), ("color", "auto")], "/>");
        }
        self.close("tblBorders");
        self.close("tblPr");
        self.open("tblGrid");
        (0..columns).for_each(|_| self.tag("gridCol", &[("w", &(GRID_WIDTH / columns).to_string())], "/>"));
        self.close("tblGrid");
        rows.iter().for_each(|(row, cells)| self.new_row(row, cells));
        self.close("tbl");
    }
}
