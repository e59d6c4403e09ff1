//! What the ops on a paragraph as a whole do to it, and the steps that all ops share.

use super::Revision;
use super::item::{Change, Format, Item, Kind, Origin, Piece};
use super::look::Lens;
use super::matching::Selection;
use super::paragraph::{Paragraph, PropertyChange};
use super::properties::layout;
use crate::docx::{Element, ElementId, Style, Styles, Xml};
use crate::op::Emphasis;

impl Paragraph {
    pub fn restyle(&mut self, style: &Style, revision: Revision, xml: &Xml, styles: &Styles) {
        let differs = style != self.source_style(xml, styles);
        self.missing_style = None;
        self.new_style = differs.then(|| style.clone());
        let has_other_changes =
            self.numbering.is_some() || self.property_change.is_some_and(|it| it.old != self.properties);
        let old = self.property_change.filter(|_| has_other_changes).map_or(self.properties, |it| it.old);
        let is_changed = (differs || has_other_changes) && self.element.is_some();
        self.property_change = is_changed.then_some(PropertyChange { revision, old });
    }

    /// The `w:pPr` that it had before our changes.
    pub fn first_properties(&self) -> Option<ElementId> {
        self.property_change.map_or(self.properties, |change| change.old)
    }

    /// Takes another's properties, style and numbering, as a revision where they differ.
    pub fn take_look(&mut self, model: &Self, revision: Revision, xml: &Xml) {
        let written = |id: Option<ElementId>| layout(id.map(|id| xml.get(id))).map(Element::source).collect::<String>();
        let old = self.first_properties();
        let differs =
            model.new_style.is_some() || model.numbering.is_some() || written(model.properties) != written(old);
        self.property_change = (differs && self.element.is_some()).then_some(PropertyChange { revision, old });
        self.properties = if differs { model.properties } else { old };
        (self.new_style, self.numbering) = (model.new_style.clone(), model.numbering);
    }

    /// Formats the selection, or else all text.
    pub fn emphasise(&mut self, selection: Option<&Selection>, emphasis: Emphasis, revision: Revision) {
        let selected = match selection {
            Some(selection) => self.isolate(selection),
            None => self.visible().map(|(index, _)| index).collect(),
        };
        for index in selected {
            if let Item::Piece(Piece { format, origin, .. }) = &mut self.items[index] {
                format.emphasis = emphasis.or(format.emphasis);
                format.changed = matches!(origin, Origin::Source(_)).then_some(revision);
            }
        }
    }

    /// Deletes the paragraph. With `keep_objects`, any images or notes in it stay, and so does it.
    pub fn remove(&mut self, revision: Revision, keep_objects: bool, xml: &Xml) {
        let fields = self.field_spans();
        let stays = |index: usize, piece: &Piece| match piece.kind {
            // A note's own number passes to its next paragraph.
            Kind::Object => keep_objects || matches!(piece.element_name(xml), "footnoteRef" | "endnoteRef"),
            _ => piece.is_field_part() && !fields.iter().any(|field| field.contains(&index)),
        };
        let doomed: Vec<_> =
            self.live().filter(|(index, piece)| !stays(*index, piece)).map(|(index, _)| index).collect();
        for index in doomed {
            self.delete_item(index, revision);
        }
        let mut holds_objects = self.live().any(|(_, piece)| piece.kind == Kind::Object);
        for item in &mut self.items {
            if let Item::Equation { deleted, .. } = item {
                holds_objects = true;
                *deleted = deleted.or((!keep_objects).then_some(revision));
            }
        }
        if self.element.is_some() && !(keep_objects && holds_objects) {
            self.mark.get_or_insert(Change::Delete(revision));
            self.take_bookmarks_along(Change::Delete(revision), xml);
            self.track_controls(Change::Delete(revision), xml, |_| true);
        }
        self.split.iter_mut().for_each(|split| split.deleted = Some(revision));
        self.removed = true;
    }

    /// A new paragraph that looks like this one, with `text` in the format that most of this one's has.
    pub fn imitation(&self, text: &str, revision: Revision, lens: &Lens) -> Self {
        let format = Format { emphasis: Emphasis::default(), ..lens.for_paragraph(self) };
        let mut paragraph = Self { property_change: None, ..self.shell(Change::Insert(revision)) };
        paragraph.insert_at(0, Piece::inserted(text, revision, format));
        paragraph
    }

    /// A new, empty paragraph with this one's look.
    pub fn shell(&self, mark: Change) -> Self {
        let Self { properties, property_change, numbering, .. } = *self;
        Self {
            properties,
            property_change,
            numbering,
            new_style: self.new_style.clone(),
            mark: Some(mark),
            ..Self::default()
        }
    }

    /// A new paragraph with this one's text and formatting.
    pub fn inserted_copy(&self, revision: Revision) -> Self {
        let mut offset = 0;
        let pieces = self.visible().map(|(_, piece)| {
            let copy = Piece { offset, ..Piece::inserted(&piece.text, revision, piece.format) };
            offset += piece.text.len();
            Item::Piece(copy)
        });
        Self { items: pieces.collect(), property_change: None, ..self.shell(Change::Insert(revision)) }
    }

    /// Makes the selection whole items, with a cut at each end, and returns their indexes in order.
    pub fn isolate(&mut self, selection: &Selection) -> Vec<usize> {
        let (Some((first, head)), Some((last, tail))) = (selection.0.first(), selection.0.last()) else {
            unreachable!("a selection is never empty")
        };
        self.split(*last, tail.end);
        self.items.insert(last + 1, Item::Cut);
        let shift = 1 + usize::from(self.split(*first, head.start));
        self.items.insert(first + shift - 1, Item::Cut);
        selection.0.iter().map(|(index, _)| index + shift).collect()
    }

    /// Makes two pieces of one, if the byte lies inside it.
    fn split(&mut self, index: usize, byte: usize) -> bool {
        match &mut self.items[index] {
            Item::Piece(piece) if piece.shown.is_none() && (1..piece.text.len()).contains(&byte) => {
                piece.kind = Kind::Fragment;
                let text = piece.text.split_off(byte);
                let rest = Piece { text, offset: piece.offset + byte, ..piece.clone() };
                self.items.insert(index + 1, Item::Piece(rest));
                true
            }
            _ => false,
        }
    }

    /// Our own pending text simply goes: it was never in the document.
    pub fn delete_item(&mut self, index: usize, revision: Revision) {
        match &mut self.items[index] {
            Item::Piece(Piece { origin: Origin::Source(_), deleted, .. }) | Item::Equation { deleted, .. } => {
                *deleted = Some(revision);
            }
            item => *item = Item::Cut,
        }
    }

    pub fn insert_at(&mut self, at: usize, piece: Piece) {
        if !piece.text.is_empty() || piece.role.is_some() {
            self.items.splice(at..at, [Item::Cut, Item::Piece(piece), Item::Cut]);
        }
    }

    /// Marks the bookmarks that begin and end in this paragraph as going with it.
    pub fn take_bookmarks_along(&mut self, change: Change, xml: &Xml) {
        let whole = self.whole_bookmarks(xml);
        for item in &mut self.items {
            match item {
                Item::Bookmark(id, goes_with) if whole.contains(id) => *goes_with = Some(change),
                _ => {}
            }
        }
    }

    /// Both ends of each bookmark that has them in this paragraph.
    pub fn whole_bookmarks(&self, xml: &Xml) -> Vec<ElementId> {
        let ends = self
            .items
            .iter()
            .filter_map(|item| if let Item::Bookmark(id, _) = item { Some(xml.get(*id)) } else { None });
        let mut ends: Vec<_> = ends.map(|end| (end.attribute("id"), end.id)).collect();
        ends.sort();
        ends.chunk_by(|a, b| a.0 == b.0).filter(|pair| pair.len() == 2).flatten().map(|(_, id)| *id).collect()
    }
}
