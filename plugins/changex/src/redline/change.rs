//! What each op does to one paragraph.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::Revision;
use super::matching::Selection;
use super::paragraph::{Change, Format, Item, Kind, Origin, Paragraph, Piece, PropertyChange};
use crate::docx::{ElementId, Style, Styles, Tag, Xml};
use crate::op::Emphasis;

/// The items of a complex field, from its begin to its end.
type Field = RangeInclusive<usize>;

impl Paragraph {
    /// Deletes the selection, and puts `text`, unless empty, in its place.
    pub fn replace(&mut self, selection: &Selection, text: &str, revision: Revision) {
        let selected = self.isolate(selection);
        let (first, last) = (selected[0], selected[selected.len() - 1]);
        let Some(&Piece { format, .. }) = self.items[first].live() else { return };
        let mut at = self.leave_containers(first, last + 1);
        let mut doomed = selected.clone();
        for field in self.fields() {
            let keeps_new_text = !text.is_empty() && field.contains(&first) && field.contains(&last);
            if keeps_new_text {
                continue;
            }
            // A field left without its text would bring that text back when it is next updated.
            let mut shown = field.clone().filter(|index| self.items[*index].is_visible()).peekable();
            let emptied = shown.peek().is_some() && shown.all(|index| selected.binary_search(&index).is_ok());
            if emptied {
                at = at.max(field.end() + 1);
                doomed
                    .extend(field.clone().filter(|index| self.items[*index].live().is_some_and(Piece::is_field_part)));
            }
        }
        for index in doomed {
            self.delete_item(index, revision);
        }
        self.insert_at(at, Piece::inserted(text, revision, format));
    }

    pub fn insert_after(&mut self, anchor: &Selection, text: &str, revision: Revision, xml: &Xml) {
        let selected = self.isolate(anchor);
        let last = selected[selected.len() - 1];
        let Some(&Piece { format, .. }) = self.items[last].live() else { return };
        // Text added to the end of a field's result would be lost when the field is next updated.
        let mut at = last + 1;
        for (index, item) in self.items.iter().enumerate().skip(at).take_while(|(_, item)| !item.is_visible()) {
            match item {
                Item::Close(id) if xml.get(*id).tag() == Tag::SimpleField => at = index + 1,
                Item::Piece(Piece { kind: Kind::FieldEnd, deleted: None, withdrawn: false, .. }) => at = index + 1,
                Item::Open(_) | Item::Piece(Piece { kind: Kind::FieldBegin | Kind::Object, .. }) => break,
                _ => {}
            }
        }
        self.insert_at(at, Piece::inserted(text, revision, format));
    }

    pub fn append(&mut self, text: &str, revision: Revision) {
        let of_mark = Format { holder: self.properties, ..Format::default() };
        let format = self.visible().next_back().map_or(of_mark, |(_, piece)| piece.format);
        self.insert_at(self.items.len(), Piece::inserted(text, revision, format));
    }

    pub fn restyle(&mut self, style: &Style, revision: Revision, xml: &Xml, styles: &Styles) {
        let differs = style != self.source_style(xml, styles);
        self.missing_style = None;
        self.new_style = differs.then(|| style.clone());
        self.property_change =
            (differs && self.element.is_some()).then_some(PropertyChange { revision, old: self.properties });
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
        let fields = self.fields();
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
        }
        self.removed = true;
    }

    /// A new paragraph that looks like this one, with `text` in the format that most of this one's has.
    pub fn imitation(&self, text: &str, revision: Revision, xml: &Xml) -> Self {
        let look = |holder: Option<ElementId>| Some(xml.get(holder?).child(Tag::RunProperties)?.content());
        let mut shares = BTreeMap::new();
        for (_, Piece { format, text, .. }) in self.visible() {
            shares.entry(look(format.holder)).or_insert((0, format.holder)).0 += text.len();
        }
        let holder = shares.into_values().max().map_or(self.properties, |(_, holder)| holder);
        let mut paragraph = Self { property_change: None, ..self.shell(Change::Insert(revision)) };
        paragraph.insert_at(0, Piece::inserted(text, revision, Format { holder, ..Format::default() }));
        paragraph
    }

    /// A new, empty paragraph with this one's look.
    pub fn shell(&self, mark: Change) -> Self {
        let Self { properties, property_change, .. } = *self;
        Self { properties, property_change, new_style: self.new_style.clone(), mark: Some(mark), ..Self::default() }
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

    /// Moves `at` past the ends of links and controls that begin after `first`, so that text which
    /// replaces words from outside a link does not become part of it.
    fn leave_containers(&self, first: usize, mut at: usize) -> usize {
        for (index, item) in self.items.iter().enumerate().skip(at) {
            match item {
                Item::Close(id)
                    if self.items[first..at].iter().any(|item| matches!(item, Item::Open(open) if open == id)) =>
                {
                    at = index + 1;
                }
                Item::Cut | Item::Markup(_) | Item::Struck(_) | Item::CommentStart(_) | Item::CommentEnd(_) => {}
                _ => break,
            }
        }
        at
    }

    /// Makes the selection whole items, with a cut at each end, and returns their indexes in order.
    pub fn isolate(&mut self, selection: &Selection) -> Vec<usize> {
        let (Some((first, head)), Some((last, tail))) = (selection.0.first(), selection.0.last()) else {
            unreachable!("a selection is never empty")
        };
        self.cut(*last, tail.end);
        let shift = self.cut(*first, head.start);
        selection.0.iter().map(|(index, _)| index + shift).collect()
    }

    /// Puts a cut before a byte of a piece. Returns how far that byte's item has moved.
    fn cut(&mut self, index: usize, byte: usize) -> usize {
        match &mut self.items[index] {
            Item::Piece(piece) if byte == piece.text.len() => {
                self.items.insert(index + 1, Item::Cut);
                0
            }
            Item::Piece(piece) if byte > 0 => {
                piece.kind = Kind::Fragment;
                let text = piece.text.split_off(byte);
                let rest = Piece { text, offset: piece.offset + byte, ..piece.clone() };
                self.items.splice(index + 1..index + 1, [Item::Cut, Item::Piece(rest)]);
                2
            }
            _ => {
                self.items.insert(index, Item::Cut);
                1
            }
        }
    }

    /// Our own pending text simply goes: it was never in the document.
    fn delete_item(&mut self, index: usize, revision: Revision) {
        match &mut self.items[index] {
            Item::Piece(Piece { origin: Origin::Source(_), deleted, .. }) => *deleted = Some(revision),
            item => *item = Item::Cut,
        }
    }

    fn insert_at(&mut self, at: usize, piece: Piece) {
        if !piece.text.is_empty() {
            self.items.splice(at..at, [Item::Cut, Item::Piece(piece), Item::Cut]);
        }
    }

    /// The fields that both begin and end in this paragraph, inner ones first.
    pub fn fields(&self) -> Vec<Field> {
        let (mut begins, mut fields) = (Vec::new(), Vec::new());
        for (index, piece) in self.live() {
            match piece.kind {
                Kind::FieldBegin => begins.push(index),
                Kind::FieldEnd => fields.extend(begins.pop().map(|begin| begin..=index)),
                _ => {}
            }
        }
        fields
    }
}
