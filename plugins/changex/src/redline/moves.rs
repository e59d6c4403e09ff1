//! The two sides of a move. The old place shows the source's text, and the new one shows it with our edits.

use std::collections::BTreeSet;
use std::ops::Range;

use super::paragraph::{Change, Item, Kind, Origin, Paragraph, Piece};
use super::{Edition, Revision};
use crate::docx::{Docx, Element, Tag, Xml};
use crate::refusal::{Code, Refusal};

impl Paragraph {
    /// A move stores its content twice, and some things cannot simply be repeated.
    pub fn check_movable(&self, xml: &Xml) -> Result<(), Refusal> {
        let fields = self.fields();
        let obstacle = |(index, item): (usize, &Item)| match (item, item.live()) {
            (Item::Equation { .. }, _) => Some("an equation"),
            (_, Some(piece @ Piece { kind: Kind::Object, .. })) => match piece.element_name(xml) {
                "br" | "sym" | "softHyphen" | "commentReference" => None,
                "footnoteReference" | "endnoteReference" | "footnoteRef" | "endnoteRef" => Some("a note's number"),
                _ => Some("a picture, a text box or another object"),
            },
            (_, Some(piece)) if piece.is_field_part() && !fields.iter().any(|field| field.contains(&index)) => {
                Some("a part of a longer field, such as a table of contents")
            }
            _ => None,
        };
        self.items.iter().enumerate().find_map(obstacle).map_or(Ok(()), |obstacle| {
            Err(Code::UnsupportedEdit.because(format!(
                "this paragraph holds {obstacle}, so it cannot be moved here. Move the paragraphs around it instead"
            )))
        })
    }

    /// Turns the paragraph as the source has it into the old side.
    pub fn moved_away(mut self, revision: Revision, edition: Edition, xml: &Xml) -> Self {
        if edition == Edition::Clean && self.has_whole_bookmarks(xml) {
            self.items.retain(|item| !is_bookmark(item, xml));
        }
        let change = Change::MoveFrom(revision);
        for item in &mut self.items {
            match item {
                Item::Piece(piece) if !is_comment_reference(piece, xml) => piece.moved = Some(change),
                _ => {}
            }
        }
        self.items.insert(0, Item::MoveStart(change));
        self.items.push(Item::MoveEnd(change));
        Self { mark: Some(change), ..self }
    }

    /// The new side. A bookmark can exist only once, so it comes along only if the move cannot be rejected any more.
    pub fn moved_here(&self, revision: Revision, edition: Edition, docx: &Docx, part: usize) -> Self {
        let (change, xml) = (Change::MoveTo(revision), &docx.parts[part].xml);
        let instruction = |id| field_instruction(xml.get(id), docx, part);
        let items = self.items.iter().filter_map(|item| match item {
            Item::Piece(Piece { origin: Origin::Inserted(_), .. }) => Some(item.clone()),
            Item::Piece(piece) if piece.withdrawn || piece.kind == Kind::Layout || is_comment_reference(piece, xml) => {
                None
            }
            Item::Piece(piece) => Some(Item::Piece(Piece { moved: Some(change), ..piece.clone() })),
            Item::Open(id) => instruction(*id).map(|instruction| Item::FieldStart(instruction, change)),
            Item::Close(id) => instruction(*id).map(|_| Item::FieldEnd(change)),
            Item::Markup(_) => (edition == Edition::Clean && self.has_whole_bookmarks(xml) && is_bookmark(item, xml))
                .then(|| item.clone()),
            Item::Struck(_) => None,
            _ => Some(item.clone()),
        });
        let items = [Item::MoveStart(change)].into_iter().chain(items).chain([Item::MoveEnd(change)]);
        Self { items: items.collect(), ..self.shell(change) }
    }

    fn has_whole_bookmarks(&self, xml: &Xml) -> bool {
        let ids = |name: &str| {
            let ends =
                self.element.into_iter().flat_map(|id| xml.get(id).subtree()).filter(|it| it.local_name() == name);
            ends.map(|end| end.attribute("id")).collect::<BTreeSet<_>>()
        };
        ids("bookmarkStart") == ids("bookmarkEnd")
    }
}

fn is_bookmark(item: &Item, xml: &Xml) -> bool {
    let name = |span: &Range<usize>| xml.text()[span.clone()].split_ascii_whitespace().next().unwrap_or_default();
    matches!(item, Item::Markup(span) if name(span).ends_with("bookmarkStart") || name(span).ends_with("bookmarkEnd"))
}

fn is_comment_reference(piece: &Piece, xml: &Xml) -> bool {
    piece.kind == Kind::Object && piece.element_name(xml) == "commentReference"
}

fn field_instruction(container: Element, docx: &Docx, part: usize) -> Option<String> {
    let argument = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    match container.tag() {
        Tag::SimpleField => container.attribute("instr").map(Into::into),
        Tag::Hyperlink => {
            let address = container.attribute("id").and_then(|id| docx.link_target(part, &id)).map(argument);
            let bookmark = container.attribute("anchor").map(|name| format!("\\l {}", argument(&name)));
            let arguments: Vec<_> = address.into_iter().chain(bookmark).collect();
            (!arguments.is_empty()).then(|| format!(" HYPERLINK {} ", arguments.join(" ")))
        }
        _ => None,
    }
}
