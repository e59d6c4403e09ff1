//! The two sides of a move. The old place shows the source's text, and the new one shows it with our edits.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use super::fields::{Field, instruction_of};
use super::item::{Change, Item, Kind, Origin, Piece};
use super::layout::Entry;
use super::paragraph::Paragraph;
use super::{Attribution, Edition, Redline, Revision};
use crate::docx::{Docx, Element, MOVED_BOOKMARK, Xml};
use crate::refusal::{Code, Refusal};

/// Where a paragraph stands among those that one op moved and that are still together.
#[derive(Clone, Copy)]
pub struct MoveRange {
    starts: Option<usize>,
    ends: bool,
}

impl MoveRange {
    fn around(self, items: impl Iterator<Item = Item>, change: Change) -> Vec<Item> {
        let start = self.starts.map(|number| Item::MoveStart(change, number));
        start.into_iter().chain(items).chain(self.ends.then_some(Item::MoveEnd(change))).collect()
    }
}

impl Paragraph {
    /// A move stores its content twice, and some things cannot simply be repeated.
    pub fn check_movable(&self, xml: &Xml) -> Result<(), Refusal> {
        let fields = self.field_spans();
        let obstacle = |(index, item): (usize, &Item)| match (item, item.live()) {
            (Item::Equation { .. }, _) => Some("an equation"),
            (_, Some(piece @ Piece { kind: Kind::Object, .. })) => match piece.element_name(xml) {
                "" | "br" | "sym" | "softHyphen" | "commentReference" | "footnoteReference" | "endnoteReference" => {
                    None
                }
                "footnoteRef" | "endnoteRef" => Some("a note's number"),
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
    pub fn moved_away(mut self, revision: Revision, range: MoveRange, edition: Edition, xml: &Xml) -> Self {
        let change = Change::MoveFrom(revision);
        self.take_bookmarks_along(change, xml);
        self.track_controls(change, xml, |_| true);
        self.items.retain(|item| edition == Edition::Redline || !matches!(item, Item::Bookmark(_, Some(_))));
        for item in &mut self.items {
            match item {
                Item::Piece(piece) if !is_comment_reference(piece, xml) => piece.moved = Some(change),
                _ => {}
            }
        }
        Self { mark: Some(change), items: range.around(self.items.into_iter(), change), ..self }
    }

    /// The new side. A bookmark can exist only once, so it comes along only if the move cannot be rejected any more.
    pub fn moved_here(&self, revision: Revision, range: MoveRange, edition: Edition, docx: &Docx, part: usize) -> Self {
        let (change, xml) = (Change::MoveTo(revision), &docx.parts[part].xml);
        let (tracked, whole) = (Some(change), self.whole_bookmarks(xml));
        let instruction = |id| instruction_of(xml.get(id), docx, part);
        let controls: Vec<_> =
            self.inline_controls(xml).into_iter().map(|(it, _)| it).filter(|it| !self.tracks(*it)).collect();
        let is_control = |id| {
            controls
                .iter()
                .any(|it| [Some(it.element), it.element.named("sdtContent")].iter().flatten().any(|it| it.id == id))
        };
        let items = self.items.iter().flat_map(|item| match item {
            Item::Piece(Piece { origin: Origin::Inserted(_), .. }) => vec![item.clone()],
            Item::Piece(piece) if piece.withdrawn || piece.kind == Kind::Layout || is_comment_reference(piece, xml) => {
                vec![]
            }
            Item::Piece(piece) => vec![Item::Piece(Piece { moved: tracked, ..piece.clone() })],
            Item::Open(id) | Item::Close(id) if is_control(*id) => vec![item.clone()],
            Item::Open(id) => instruction(*id).map_or(vec![], |instruction| {
                let [begin, separate] = ["begin", "separate"].map(|kind| Item::FieldCharacter(kind, tracked));
                vec![begin, Item::Instruction(instruction, tracked), separate]
            }),
            Item::Close(id) => instruction(*id).map_or(vec![], |_| vec![Item::FieldCharacter("end", tracked)]),
            Item::Markup(span) => {
                let mut properties = controls.iter().filter_map(|it| it.element.named("sdtPr"));
                // No two controls may have one id, and Word gives one to a control that has none.
                properties.find(|it| it.span() == *span).map_or(vec![], |properties| {
                    let id = properties.named("id").map_or(span.end..span.end, Element::span);
                    vec![Item::Markup(span.start..id.start), Item::Markup(id.end..span.end)]
                })
            }
            Item::Bookmark(id, _) if edition == Edition::Clean && whole.contains(id) => vec![item.clone()],
            Item::Bookmark(..) | Item::Struck(_) | Item::Instruction(_, Some(Change::Delete(_))) => vec![],
            Item::FieldCharacter(kind, _) => vec![Item::FieldCharacter(kind, tracked)],
            _ => vec![item.clone()],
        });
        let tracked_controls = controls.iter().map(|control| (control.element.id, change)).collect();
        Self { items: range.around(items, change), tracked_controls, ..self.shell(change) }
    }
}

impl Redline {
    pub(super) fn move_range(&self, node: usize, revision: Revision) -> MoveRange {
        let entries = self.layout.entries_around(node);
        let is_moved =
            |node: usize| self.edited.get(&node).is_some_and(|it| it[0].moved == Some(revision) && !it[0].removed);
        let are_together = |first: usize| {
            is_moved(first)
                && is_moved(first + 1)
                && entries.windows(2).any(|it| it == [first, first + 1].map(Entry::Paragraph))
        };
        let starts = !node.checked_sub(1).is_some_and(are_together);
        MoveRange { starts: starts.then_some(node), ends: !are_together(node) }
    }

    /// Gives each moved clause that is referred to a second bookmark, at its new place, and turns the references to
    /// that as revisions. They then hold whether the move is accepted or rejected.
    pub(super) fn with_moved_bookmarks(&self, attributions: &[Attribution], edition: Edition) -> Cow<'_, Self> {
        let mut redline = Cow::Borrowed(self);
        let move_of =
            |node: &usize| self.edited.get(node).and_then(|copies| copies[0].moved.filter(|_| !copies[0].removed));
        if !self.layout.homes.keys().any(|node| move_of(node).is_some()) {
            return redline;
        }
        let ties = self.docx.ties();
        for (number, name) in ties.referrers.values().flatten().collect::<BTreeSet<_>>().into_iter().enumerate() {
            let Some((&(node, start), revision)) = ties.bookmarks.get(name).and_then(|it| Some((it, move_of(&it.0)?)))
            else {
                continue;
            };
            let xml = self.xml(node);
            if edition == Edition::Clean && self.paragraph(node).whole_bookmarks(xml).contains(&start) {
                continue;
            }
            let new_name = format!("{MOVED_BOOKMARK}{}_{number}", attributions[revision].token);
            let redline = redline.to_mut();
            redline.copies(node)[0].add_bookmark_like(xml.get(start), &new_name, Change::MoveTo(revision), xml);
            for referrer in self.referrers(|names| names.contains(name)) {
                let (part, xml) = (self.part(referrer), self.xml(referrer));
                for paragraph in redline.copies(referrer) {
                    let refers_to_it = |field: &Field| field.bookmark().is_some_and(|it| it.to_lowercase() == *name);
                    while let Some(field) = paragraph.fields(&self.docx, part).into_iter().find(refers_to_it) {
                        let instruction =
                            field.instruction.replacen(field.bookmark().unwrap_or_default(), &new_name, 1);
                        paragraph.set_instruction(&field, instruction, revision, xml);
                    }
                }
            }
        }
        redline
    }
}

impl Paragraph {
    /// Around the same words, or around all of them where the model reaches beyond the paragraph.
    fn add_bookmark_like(&mut self, model: Element, name: &str, change: Change, xml: &Xml) {
        let position = |end: &str| {
            let is_it = |it: Element| it.local_name() == end && it.attribute("id") == model.attribute("id");
            self.items.iter().position(|item| matches!(item, Item::Bookmark(id, _) if is_it(xml.get(*id))))
        };
        let (start, end) =
            (position("bookmarkStart").unwrap_or(0), position("bookmarkEnd").unwrap_or(self.items.len()));
        self.add_bookmark(name, start..end.max(start), Some(change));
    }

    pub fn add_bookmark(&mut self, name: &str, items: Range<usize>, change: Option<Change>) {
        for (at, starts) in [(items.end, false), (items.start, true)] {
            self.items.insert(at, Item::NewBookmark { name: name.into(), starts, change });
        }
    }
}

fn is_comment_reference(piece: &Piece, xml: &Xml) -> bool {
    piece.kind == Kind::Object && piece.element_name(xml) == "commentReference"
}
