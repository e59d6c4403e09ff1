//! Compares tables row by row, and rows cell by cell.

use std::collections::HashMap;

use super::blocks::Block;
use super::likeness::Kind;
use super::marker::{Fate, Marker, aligned, gaps};
use super::pairing::Step;
use super::properties::element;
use crate::docx::{Element, Patch};

/// How the cells of a table's earlier rows were aligned, by how many each side had.
type Columns = HashMap<(usize, usize), Vec<Step>>;

impl<'a> Marker<'a> {
    /// Writes a table, a row or a cell that either version or both have.
    pub fn table_part(&mut self, old: Option<&Block<'a>>, new: Option<&Block<'a>>) -> String {
        self.table_part_in(old, new, false, &mut Columns::new())
    }

    /// `is_enclosed` says that it comes or goes with its row.
    fn table_part_in(
        &mut self,
        old: Option<&Block<'a>>,
        new: Option<&Block<'a>>,
        is_enclosed: bool,
        columns: &mut Columns,
    ) -> String {
        let owners = [old, new].map(|block| block.and_then(Block::element));
        let (Some(block), Some(base)) = (new.or(old), owners[1].or(owners[0])) else { return String::new() };
        if old.zip(new).is_some_and(|(old, new)| old.is_surely(new)) {
            return base.source().into();
        }
        let (kind, fate) = (block.summary.kind, Fate::of(old, new));
        let (names, [inserted, deleted]): (&[_], _) = match kind {
            Kind::Table => (&["tblPr", "tblGrid"], ["", ""]),
            Kind::Row => (&["tblPrEx", "trPr"], ["ins", "del"]),
            _ => (&["tcPr"], if is_enclosed { ["", ""] } else { ["cellIns", "cellDel"] }),
        };
        let (mut patches, mut at) = (Vec::<Patch>::new(), base.content_span().start);
        for name in names {
            let own = base.named(name);
            let revision = match fate {
                _ if *name == "tblPrEx" => "",
                Fate::Inserted => inserted,
                Fate::Deleted => deleted,
                _ => "",
            };
            let span = own.map_or(at..at, Element::span);
            at = span.end;
            patches.push((span, self.table_properties(name, owners, revision)));
        }
        let [old, new] = [old, new].map(|block| block.map_or(&[][..], Block::inner));
        if kind == Kind::Cell {
            patches.push((at..base.content_span().end, self.contents(old, new, owners[0], is_enclosed)));
            return self.copy(base, fate, patches);
        }
        let steps = if kind == Kind::Row { aligned_cells(old, new, columns) } else { aligned(old, new).steps };
        let (gaps, mut next_old) = (gaps(old, owners[0].map_or(0..0, Element::span)), 0);
        for step in steps {
            let (old, new) = match step {
                Step::Pair(one, other) => (Some(&old[one.start]), Some(&new[other.start])),
                Step::Old(index) => (Some(&old[index]), None),
                Step::New(index) => (None, Some(&new[index])),
            };
            let place = old.and_then(Block::element).map_or(gaps[next_old].clone(), Element::span);
            next_old += usize::from(old.is_some());
            let mut write =
                |marker: &mut Self| marker.table_part_in(old, new, kind == Kind::Row && fate != Fate::Kept, columns);
            let written = if old.and(new).is_some() { write(self) } else { self.at(place, write) };
            let in_base = if fate == Fate::Deleted { old } else { new };
            let span = in_base.and_then(Block::element).map_or(at..at, Element::span);
            at = span.end;
            patches.push((span, written));
        }
        self.copy(base, fate, patches)
    }

    /// `revision` is the name of the element that marks their owner as coming or going, or empty.
    fn table_properties(&mut self, name: &str, [old, new]: [Option<Element<'a>>; 2], revision: &str) -> String {
        let differs = old.and(new).is_some() && self.differs(name, old, new);
        let own = new.and_then(|new| new.named(name));
        if new.is_some() && !differs && revision.is_empty() {
            return own.map_or("", Element::source).into();
        }
        let is_pending = |it: &Element| {
            it.tag().is_annotation() && !it.local_name().ends_with("Change") && it.local_name() != revision
        };
        let pending: String =
            own.into_iter().flat_map(Element::children).filter(is_pending).map(Element::source).collect();
        let ours = if revision.is_empty() { String::new() } else { format!("<{}/>", self.revision(revision)) };
        let written =
            element(name, &[&self.settings(name, old, new), &ours, &pending, &self.change(name, old, new, differs)]);
        if written.is_empty() && matches!(name, "tblPr" | "tblGrid") { format!("<w:{name}/>") } else { written }
    }
}

/// A column comes or goes in all rows alike, unless a row shows otherwise.
fn aligned_cells(old: &[Block], new: &[Block], columns: &mut Columns) -> Vec<Step> {
    if old.len() == new.len() {
        return (0..old.len()).map(|index| Step::Pair(index..index + 1, index..index + 1)).collect();
    }
    let is_identical = |step: &&Step| matches!(step, Step::Pair(one, other) if old[one.start].summary.key == new[other.start].summary.key);
    let own = aligned(old, new).steps;
    let earlier = columns.entry((old.len(), new.len())).or_insert_with(|| own.clone());
    if own.iter().filter(is_identical).count() > earlier.iter().filter(is_identical).count() {
        own
    } else {
        earlier.clone()
    }
}
