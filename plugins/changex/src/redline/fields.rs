//! The fields and links in a paragraph.

use std::ops::{Range, RangeInclusive};

use super::Revision;
use super::item::{Change, Item, Kind, Origin, Piece};
use super::paragraph::Paragraph;
use crate::docx::{Docx, Element, ElementId, Tag, Xml, named_bookmarks};

/// A complex or a simple field, or a link, which is a `HYPERLINK` field to Word.
pub struct Field {
    /// Its first element.
    pub id: ElementId,
    pub instruction: String,
    pub items: RangeInclusive<usize>,
    pub result: Range<usize>,
}

impl Field {
    pub fn bookmark(&self) -> Option<&str> {
        named_bookmarks(&self.instruction).next()
    }

    /// Such as `REF`.
    pub fn name(&self) -> String {
        self.instruction.split_whitespace().next().unwrap_or_default().to_ascii_uppercase()
    }

    /// Whether it shows the number of a clause or a note.
    pub fn shows_number(&self) -> bool {
        self.name() == "NOTEREF" || self.name() == "REF" && ['n', 'r', 'w'].into_iter().any(|it| self.has_switch(it))
    }

    pub fn has_switch(&self, letter: char) -> bool {
        self.instruction.to_ascii_lowercase().split('\\').skip(1).any(|switch| switch.starts_with(letter))
    }
}

impl Paragraph {
    /// The complex fields that both begin and end in this paragraph, inner ones first.
    pub fn field_spans(&self) -> Vec<RangeInclusive<usize>> {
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

    /// Those that are whole and not deleted, in the order in which they end.
    pub fn fields(&self, docx: &Docx, part: usize) -> Vec<Field> {
        let xml = &docx.parts[part].xml;
        let (mut complex, mut opened, mut fields) = (Vec::<Field>::new(), Vec::new(), Vec::new());
        for (index, item) in self.items.iter().enumerate() {
            match (item, item.live()) {
                (Item::Open(_), _) => opened.push(index),
                (Item::Close(id), _) => {
                    let start = opened.pop().unwrap_or_default();
                    let result = start + 1..index;
                    let instruction = instruction_of(xml.get(*id), docx, part)
                        .filter(|_| self.items[result.clone()].iter().any(|it| it.live().is_some()));
                    fields.extend(instruction.map(|instruction| Field {
                        id: *id,
                        instruction,
                        items: start..=index,
                        result,
                    }));
                }
                (_, Some(&Piece { origin: Origin::Source(id), kind, .. })) => match (kind, complex.last_mut()) {
                    (Kind::FieldBegin, _) => {
                        complex.push(Field { id, instruction: String::new(), items: index..=index, result: 0..0 })
                    }
                    (Kind::FieldInside, Some(field)) if xml.get(id).tag() == Tag::FieldInstruction => {
                        field.instruction += &xml.get(id).characters()
                    }
                    (Kind::FieldInside, Some(field)) => field.result.start = index + 1,
                    (Kind::FieldEnd, _) => fields.extend(complex.pop().map(|field| Field {
                        items: *field.items.start()..=index,
                        result: if field.result.start > 0 { field.result.start } else { index }..index,
                        ..field
                    })),
                    _ => {}
                },
                _ => {}
            }
        }
        fields
    }

    /// Gives a field a new result. One that is the source's again is no change at all.
    pub fn set_result(&mut self, field: &Field, text: &str, revision: Revision) {
        let Some(last) = self.items[field.result.clone()].iter().rposition(Item::is_visible) else { return };
        let (at, format) =
            (field.result.start + last + 1, self.items[field.result.start + last].live().map(|it| it.format));
        let is_source = |piece: &Piece| matches!(piece.origin, Origin::Source(_)) && !piece.withdrawn;
        let result = self.items[field.result.clone()].iter();
        let source = result.filter_map(|item| if let Item::Piece(piece) = item { Some(piece) } else { None });
        let is_restored =
            source.filter(|piece| is_source(piece)).map(|piece| piece.text.as_str()).collect::<String>() == text;
        for item in &mut self.items[field.result.clone()] {
            match item {
                Item::Piece(piece) if piece.text.is_empty() => {}
                Item::Piece(piece) if is_source(piece) => {
                    piece.deleted = piece.deleted.or(Some(revision)).filter(|_| !is_restored)
                }
                Item::Piece(piece) => piece.withdrawn = true,
                _ => {}
            }
        }
        let new = Piece { updates: Some(field.id), ..Piece::inserted(text, revision, format.unwrap_or_default()) };
        self.items.splice(at..at, (!is_restored).then_some(Item::Piece(new)));
        self.items
            .retain(|item| !matches!(item, Item::Piece(Piece { origin: Origin::Inserted(_), withdrawn: true, .. })));
    }

    /// Changes a field's instruction, as a revision. Only a complex field can hold one.
    pub fn set_instruction(&mut self, field: &Field, instruction: String, revision: Revision, xml: &Xml) {
        let (start, end) = (*field.items.start(), *field.items.end());
        let new = Item::Instruction(instruction, Some(Change::Insert(revision)));
        if matches!(self.items[start], Item::Open(_)) {
            let old = Item::Instruction(field.instruction.clone(), Some(Change::Delete(revision)));
            self.items[end] = Item::FieldCharacter("end", None);
            self.items.splice(
                start..=start,
                [Item::FieldCharacter("begin", None), old, new, Item::FieldCharacter("separate", None)],
            );
            return;
        }
        let is_old = |index: &usize| {
            self.items[*index].live().is_some_and(|piece| piece.element_name(xml).ends_with("nstrText"))
        };
        let old: Vec<_> = (start..field.result.start).filter(is_old).collect();
        old.iter().for_each(|index| self.delete_item(*index, revision));
        self.items.insert(old.last().unwrap_or(&start) + 1, new);
    }
}

/// That of a simple field, or the one that says the same as a link.
pub fn instruction_of(container: Element, docx: &Docx, part: usize) -> Option<String> {
    let argument = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    match container.tag() {
        Tag::SimpleField => container.attribute("instr").map(Into::into),
        Tag::Hyperlink => {
            let address =
                container.attribute("id").and_then(|id| docx.link(part, &id)).map(|link| argument(&link.target));
            let bookmark = container.attribute("anchor").map(|name| format!("\\l {}", argument(&name)));
            let arguments: Vec<_> = address.into_iter().chain(bookmark).collect();
            (!arguments.is_empty()).then(|| format!(" HYPERLINK {} ", arguments.join(" ")))
        }
        _ => None,
    }
}
