//! Adds text on either side of a quote, and links, cross-references and footnotes.

use std::rc::Rc;

use super::item::{Item, Kind, Piece, Role};
use super::look::Lens;
use super::matching::Selection;
use super::paragraph::Paragraph;
use super::{Redline, Revision, check_characters};
use crate::op::{Addition, Op, Side};
use crate::refusal::{Code, Refusal};

impl Redline {
    /// For an [`Op::Add`] of more than text.
    pub(super) fn add_object(&mut self, node: usize, op: &Op, revision: Revision) -> Result<(), Refusal> {
        let Op::Add { side, text, addition, .. } = op else { return Ok(()) };
        let (lens, mut target) = (self.lens(node), None);
        let (role, shown) = match addition {
            Addition::Link { url } => (check_characters("`url`", url).map(|()| Role::Link(url.clone()))?, text.clone()),
            Addition::Reference { target_id } => {
                if *target.insert(self.find(target_id)?) == node && !self.cites_by_number(node) {
                    return Err(Code::InvalidArgument.because("a paragraph without a number cannot refer to itself"));
                }
                let node = self.find(target_id)?;
                (Role::Reference { shows_number: self.cites_by_number(node) }, self.citation(node)?)
            }
            _ if self.story(node) != (0, None) => {
                return Err(
                    Code::UnsupportedEdit.because("Word has no footnotes in headers, footers, notes and text boxes")
                );
            }
            _ => (Role::Footnote(text.clone()), String::new()),
        };
        let (role, mut copies) = (Rc::new(role), self.copies(node).clone());
        for paragraph in &mut copies {
            let Ok(anchor) = op.target().map(|(needle, occurrence)| paragraph.select(needle, occurrence)).transpose()
            else {
                continue;
            };
            let at = paragraph.point_beside(anchor.as_ref(), *side, "", &lens);
            let is_in_field = paragraph
                .fields(&lens.docx, lens.part)
                .iter()
                .any(|it| *it.items.start() < at && at <= *it.items.end());
            let holds_only_text = paragraph.controls(lens.xml()).iter().any(|(it, items)| {
                !it.takes_paragraphs() && (items.len() == paragraph.items.len() || items.start < at && at <= items.end)
            });
            if is_in_field || holds_only_text {
                let detail =
                    "that is inside a link, a field or a control that holds only text. Add it before or after that";
                return Err(Code::UnsupportedEdit.because(detail));
            }
            let piece = Piece::inserted(&shown, revision, lens.for_insertion(paragraph, at, ""));
            let kind = if shown.is_empty() { Kind::Object } else { piece.kind };
            paragraph.insert_at(at, Piece { role: Some(Rc::clone(&role)), kind, ..piece });
        }
        *self.copies(node) = copies;
        target.into_iter().for_each(|target| self.note_new_reference(revision, [node, target], shown.clone()));
        Ok(())
    }
}

impl Paragraph {
    pub fn add_text(&mut self, anchor: Option<&Selection>, side: Side, text: &str, revision: Revision, lens: &Lens) {
        let at = self.point_beside(anchor, side, text, lens);
        self.insert_at(at, Piece::inserted(text, revision, lens.for_insertion(self, at, text)));
    }

    /// The index of the item before which `text` goes.
    fn point_beside(&mut self, anchor: Option<&Selection>, side: Side, text: &str, lens: &Lens) -> usize {
        let selected = anchor.map(|anchor| self.isolate(anchor)).unwrap_or_default();
        let leads = |item: &&Item| match item {
            Item::Piece(piece) => piece.kind == Kind::Object && piece.element_name(lens.xml()).ends_with("noteRef"),
            other => matches!(other, Item::Cut | Item::Markup(_) | Item::Bookmark(..) | Item::CommentStart(_)),
        };
        match (side, selected.first().zip(selected.last())) {
            (Side::After, None) => self.items.len(),
            (Side::After, Some((_, last))) => self.past_notes(self.leave(last + 1, lens, |_| true), text, lens),
            (Side::Before, None) => self.items.iter().take_while(leads).count(),
            (Side::Before, Some((first, _))) => {
                self.beginning_at(*first, lens).map(|it| it.start).fold(*first, usize::min)
            }
        }
    }
}

impl Role {
    /// `token` names the bookmark of a cross-reference.
    pub fn instruction(&self, token: u32) -> String {
        match self {
            Self::Link(url) => format!(r#" HYPERLINK "{}" "#, url.replace('\\', "%5C").replace('"', "%22")),
            Self::Reference { shows_number: true } => format!(r" REF {} \w \h ", bookmark_name(token)),
            Self::Reference { shows_number: false } => format!(r" REF {} \h \* MERGEFORMAT ", bookmark_name(token)),
            Self::Footnote(_) => String::new(),
        }
    }
}

pub fn bookmark_name(token: u32) -> String {
    format!("_Ref{token}")
}
