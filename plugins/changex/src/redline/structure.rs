//! The ops that add, remove and move whole paragraphs.

use std::ops::Range;
use std::rc::Rc;

use bulkhead_sdk::text::quoted;

use super::ending::neighbour;
use super::item::Change;
use super::layout::{Entry, Gap};
use super::paragraph::Paragraph;
use super::{Added, Redline, Revision, restyle};
use crate::docx::{Control, Element, ElementId, Tag};
use crate::op::{Beside, ParagraphValue, Rules, Side};
use crate::refusal::{Code, Refusal};

/// How many paragraphs to each side are searched for one with a style, so that the cost stays flat.
const STYLE_SEARCH: usize = 500;

impl Redline {
    pub(super) fn insert_paragraph(
        &mut self,
        beside: &Beside,
        value: &ParagraphValue,
        revision: Revision,
        rules: Rules,
    ) -> Result<usize, Refusal> {
        let anchor = self.find_anchor(&beside.node_id)?;
        let lens = &self.lens(anchor);
        let model = match &value.style {
            Some(style) => self.nearest_with_style(anchor, style),
            None => Some(anchor),
        };
        let model = model.map(|model| self.paragraph(model)).unwrap_or_default();
        let mut paragraph = model.imitation(&value.text, revision, lens);
        if let Some(style) = &value.style {
            restyle(&mut paragraph, style, revision, lens);
        }
        if let Some(depth) = value.level {
            let model = self.model_for_level(anchor, &paragraph, depth)?;
            let look = self
                .example_of_level(anchor, depth)
                .map(|it| self.paragraph(it).imitation(&value.text, revision, lens));
            paragraph = look.unwrap_or(paragraph);
            paragraph.take_look(&model, revision, lens.xml());
        }
        let (anchor, side) = self.place_for(&paragraph, &[], (anchor, beside.side), rules);
        let node = self.add(paragraph, format!("p:n{}", revision + 1), revision);
        self.put(Entry::Paragraph(node), anchor, side);
        Ok(node)
    }

    /// changex-core's insertion, which takes nothing from its neighbours.
    pub(super) fn insert_at_index(&mut self, position: i64, value: &ParagraphValue, revision: Revision) -> usize {
        let mut paragraph = Paragraph { mark: Some(Change::Insert(revision)), ..Paragraph::default() };
        let lens = &self.lens_on(0);
        paragraph.append(&value.text, revision, lens);
        let style = value.style.as_deref().unwrap_or("Normal");
        restyle(&mut paragraph, style, revision, lens);
        self.add_at_index(paragraph, position, revision)
    }

    /// Keeps them together and in order.
    pub(super) fn move_paragraphs(
        &mut self,
        nodes: &[usize],
        beside: &Beside,
        revision: Revision,
        rules: Rules,
    ) -> Result<(), Refusal> {
        let anchor = self.find_anchor(&beside.node_id)?;
        if nodes.contains(&anchor) {
            return Err(
                Code::InvalidArgument.because("a paragraph cannot be moved beside itself, or into its own clause")
            );
        }
        if self.story(anchor) != self.story(nodes[0]) {
            return Err(Code::UnsupportedEdit.because(
                "a paragraph cannot move into or out of a header, a footer, a note or a text box. Delete it and \
                 insert it anew",
            ));
        }
        for &node in nodes {
            self.check_not_reshaped(node)?;
            let movable = self.paragraph(node).check_movable(self.xml(node));
            movable.map_err(|refusal| if nodes.len() > 1 { refusal.about(self.node_id(node)) } else { refusal })?;
        }
        let (mut anchor, mut side) = self.place_for(&self.paragraph(nodes[0]), nodes, (anchor, beside.side), rules);
        for &node in nodes {
            for paragraph in self.copies(node).iter_mut().filter(|paragraph| paragraph.element.is_some()) {
                paragraph.moved = Some(revision);
            }
            self.layout.take_out(node);
            self.put(Entry::Paragraph(node), anchor, side);
            (anchor, side) = (node, Side::After);
        }
        Ok(())
    }

    /// changex-core's move: a deletion, and a copy under a new id.
    pub(super) fn move_to_index(&mut self, node: usize, position: i64, revision: Revision) -> Result<(), Refusal> {
        if self.part(node) != 0 {
            return Err(Code::InvalidArgument.because("only the body's paragraphs can be moved to an index"));
        }
        self.add_at_index(self.paragraph(node).inserted_copy(revision), position, revision);
        let docx = Rc::clone(&self.docx);
        self.copies(node).iter_mut().for_each(|paragraph| paragraph.remove(revision, true, &docx.parts[0].xml));
        Ok(())
    }

    pub(super) fn delete_paragraph(&mut self, node: usize, revision: Revision) {
        self.remove(node, revision, false);
        if let Some(source) = self.docx.nodes.get(node) {
            self.remove_within(source.part, self.xml(node).get(source.element).span(), revision);
        }
    }

    /// Deletes the paragraphs and rows that now stand inside a row or a paragraph of the source.
    pub(super) fn remove_within(&mut self, part: usize, span: Range<usize>, revision: Revision) {
        let inside = self.sources_within(part, span.clone());
        for node in inside.clone() {
            let rows = self.source_rows(node).into_iter().map(|row| (row.id, row.span().start));
            let rows: Vec<_> = rows.collect();
            if rows.first().is_some_and(|(_, start)| span.contains(start)) {
                rows.iter().for_each(|(row, _)| _ = self.layout.deleted_rows.entry((part, *row)).or_insert(revision));
            }
        }
        let staying: Vec<_> = inside.filter(|node| !self.layout.homes.contains_key(node)).collect();
        staying.into_iter().for_each(|node| self.remove(node, revision, true));
        self.remove_entries(&self.layout.within(part, span), revision);
    }

    pub(super) fn remove_entries(&mut self, entries: &[Entry], revision: Revision) {
        let mut nodes = Vec::new();
        self.layout.flatten(entries, &mut nodes);
        nodes.into_iter().for_each(|node| self.remove(node, revision, true));
        for entry in entries {
            match *entry {
                Entry::Row(row) => self.layout.rows[row].removed = true,
                Entry::Table(table) => self.remove_entries(&self.layout.tables[table].rows.clone(), revision),
                Entry::Paragraph(_) => {}
            }
        }
    }

    /// The source nodes that begin strictly inside a span.
    pub(super) fn sources_within(&self, part: usize, span: Range<usize>) -> Range<usize> {
        let before = |offset: usize| self.docx.nodes.partition_point(|node| self.docx.start_of(node) < (part, offset));
        before(span.start + 1)..before(span.end)
    }

    pub(super) fn add(&mut self, paragraph: Paragraph, id: String, revision: Revision) -> usize {
        let node = self.docx.nodes.len() + self.added.len();
        self.added_by_id.insert(id.clone(), node);
        self.added.push(Added { id, revision });
        self.edited.insert(node, vec![paragraph]);
        node
    }

    /// The part that a node is in, and the text box or the note if it is in one.
    pub(super) fn story(&self, node: usize) -> (usize, Option<ElementId>) {
        let mut around = self.host_element(node).into_iter().flat_map(|host| host.ancestors());
        (self.part(node), around.find(|it| matches!(it.tag(), Tag::TextBox | Tag::Note)).map(|story| story.id))
    }

    /// A deleted paragraph still marks a place, so that a clause can be deleted and then replaced.
    pub(super) fn find_anchor(&self, node_id: &str) -> Result<usize, Refusal> {
        let node = self.find_even_deleted(node_id)?;
        if self.paragraph(node).enclosed || self.is_swept_away(node) {
            let detail = format!("{} was deleted with its row or text box. Name another paragraph", quoted(node_id));
            return Err(Code::NodeNotFound.because(detail));
        }
        Ok(node)
    }

    /// Many documents number their clauses directly rather than by style, so a style alone is not enough.
    fn nearest_with_style(&self, anchor: usize, style: &str) -> Option<usize> {
        let has_style = |node: &usize| self.look(*node).1.name == style;
        let is_example = |node: &usize| *node == anchor || self.paragraph(*node).visible().next().is_some();
        self.nearby(anchor).filter(has_style).find(is_example)
    }

    /// A node, then the source's nodes of its part from near to far.
    pub(super) fn nearby(&self, anchor: usize) -> impl Iterator<Item = usize> {
        let host = self.host(anchor).unwrap_or(0);
        let around = (0..=STYLE_SEARCH).flat_map(move |distance| [host.checked_sub(distance), Some(host + distance)]);
        let is_source = move |node: &usize| *node < self.docx.nodes.len() && self.part(*node) == self.part(anchor);
        [anchor].into_iter().chain(around.flatten().filter(is_source))
    }

    /// Returns the gap that it is then in.
    pub(super) fn put(&mut self, entry: Entry, anchor: usize, side: Side) -> Gap {
        let anchor = self.edge_of_joined(anchor, side);
        if let (Some(home), Some(gap)) = (self.layout.homes.get(&anchor), self.layout.gap_of(anchor)) {
            self.layout.put_beside(entry, Entry::Paragraph(anchor), *home, side);
            return gap;
        }
        let source = &self.docx.nodes[anchor];
        let beside = outside_controls(self.docx.parts[source.part].xml.get(source.element), side);
        let gap = Gap::beside(source.part, beside, side);
        self.layout.put_in_gap(entry, gap, Some(anchor));
        gap
    }

    /// Paragraphs that are joined read as one, and nothing goes between them.
    pub(super) fn edge_of_joined(&self, mut node: usize, side: Side) -> usize {
        let part = self.part(node);
        while let Some(element) = if side == Side::After { self.ends_with(node) } else { self.element_in_place(node) } {
            let other = neighbour(element, side == Side::After).filter(|other| other.tag() == Tag::Paragraph);
            let Some(other) = other else { break };
            let first = if side == Side::After { element } else { other };
            let joins = self.layout.joined.contains_key(&(part, first.id))
                || self.verdicts[part].loses_mark(first) && self.read(part, first.id).visible().next().is_some();
            match self.docx.node_at(part, other).filter(|next| joins && self.docx.nodes[*next].element == other.id) {
                Some(next) if side == Side::After => node = next,
                Some(previous) => node = self.last_part(previous),
                None => break,
            }
        }
        node
    }

    /// `position` counts the body's own paragraphs, deleted ones too.
    fn add_at_index(&mut self, paragraph: Paragraph, position: i64, revision: Revision) -> usize {
        let order: Vec<_> = self.all_nodes().into_iter().filter(|node| self.is_in_body(*node)).collect();
        self.counted += 1;
        let node = self.add(paragraph, format!("p:{:06}", self.counted), revision);
        match (position.clamp(0, order.len() as i64) as usize).checked_sub(1) {
            Some(previous) => _ = self.put(Entry::Paragraph(node), order[previous], Side::After),
            None => {
                let offset = self.docx.parts[0].xml.get(self.docx.body).content_span().start;
                self.layout.put_in_gap(Entry::Paragraph(node), Gap { part: 0, offset, side: Side::After }, None);
            }
        }
        node
    }

    fn remove(&mut self, node: usize, revision: Revision, enclosed: bool) {
        let (docx, part) = (Rc::clone(&self.docx), self.part(node));
        for paragraph in self.copies(node) {
            paragraph.remove(revision, false, &docx.parts[part].xml);
            paragraph.enclosed |= enclosed;
        }
    }
}

/// What a new paragraph goes beside: a paragraph, or the control that it ends and that takes no other.
pub fn outside_controls(paragraph: Element, side: Side) -> Element {
    let (mut outer, mut inner) = (paragraph, paragraph);
    while let Some(control) =
        inner.ancestors().nth(1).and_then(Control::of).filter(|_| neighbour(inner, side == Side::After).is_none())
    {
        inner = control.element;
        if !control.takes_paragraphs() || control.shows_placeholder() {
            outer = inner;
        }
    }
    outer
}
