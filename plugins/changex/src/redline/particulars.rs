//! What a person sees of a paragraph, or does not see, and its text does not tell.

use std::ops::Range;

use serde::Serialize;

use super::item::{Kind, Origin, Piece, Role};
use super::paragraph::Paragraph;
use super::{Redline, match_starts};
use crate::docx::{ControlKind, Element, Tag};

#[derive(Default, Serialize)]
pub struct Particulars {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    struck_through: Vec<Stretch>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fields: Vec<FieldView>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    controls: Vec<ControlView>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    objects: Vec<Object>,
}

#[derive(Serialize)]
pub struct Stretch {
    text: String,
    /// Only where it is not the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    occurrence: Option<usize>,
}

#[derive(Serialize)]
struct FieldView {
    #[serde(flatten)]
    stretch: Stretch,
    instruction: String,
    /// For a reference: the paragraph that it leads to, or null if that is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    target_id: Option<Option<String>>,
}

#[derive(Serialize)]
struct ControlView {
    #[serde(flatten)]
    stretch: Stretch,
    kind: ControlKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    choices: Vec<String>,
    placeholder: bool,
    locked: bool,
    bound: bool,
}

#[derive(Serialize)]
pub struct Object {
    pub kind: &'static str,
    /// The words that it stands after.
    after: String,
    /// The first paragraph of a note.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_id: Option<String>,
    /// The words in it, or those that describe it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
}

/// How many characters before an object tell where it is.
const CONTEXT: usize = 30;

impl Redline {
    /// The stretches of its text that are not on the page.
    pub fn hidden(&self, node: usize) -> Vec<Stretch> {
        let paragraph = &*self.paragraph(node);
        let (lens, fields) = (self.lens(node), paragraph.fields(&self.docx, self.part(node)));
        // The result of a field inside another's instruction is stored as text too.
        let is_instruction = |index| fields.iter().any(|it| (*it.items.start()..it.result.start).contains(&index));
        paragraph.stretches(|index, piece| {
            lens.is_hidden(paragraph, piece) || !piece.text.is_empty() && is_instruction(index)
        })
    }

    pub fn particulars(&self, node: usize, paragraph: &Paragraph) -> Particulars {
        let (lens, part) = (self.lens(node), self.part(node));
        let fields = paragraph.fields(&self.docx, part).into_iter().map(|field| FieldView {
            target_id: field.bookmark().map(|name| self.bookmarked(name).map(|target| self.node_id(target).into())),
            instruction: field.instruction.trim().into(),
            stretch: paragraph.stretch(field.result),
        });
        let controls = paragraph.controls(lens.xml()).into_iter().filter(|(it, _)| !paragraph.tracks(*it));
        let controls = controls.map(|(control, items)| ControlView {
            kind: control.kind(),
            title: control.title(),
            choices: control.choices().into_iter().map(|(shown, _)| shown).collect(),
            placeholder: control.is_unfilled(&paragraph.shown_in(items.clone())),
            locked: control.locks_content() || control.kind() == ControlKind::Group,
            bound: control.binding().is_some(),
            stretch: paragraph.stretch(items),
        });
        let after = |index| {
            let before = paragraph.shown_in(0..index);
            before.chars().skip(before.chars().count().saturating_sub(CONTEXT)).collect()
        };
        let objects = paragraph.live().filter_map(|(index, piece)| match (piece.origin, piece.kind) {
            (Origin::Source(id), Kind::Object) => {
                Some(Object { after: after(index), ..self.object(part, lens.xml().get(id))? })
            }
            _ => match piece.role.as_deref()? {
                Role::Footnote(text) => {
                    Some(Object { kind: "footnote", after: after(index), node_id: None, text: text.clone() })
                }
                _ => None,
            },
        });
        let new_fields = paragraph.visible().filter_map(|(index, piece)| {
            let (instruction, target_id) = match (piece.role.as_deref()?, piece.origin) {
                (Role::Reference { .. }, Origin::Inserted(revision)) => {
                    let target = Some(self.references.new.get(&revision)?.target).filter(|it| !self.is_removed(*it));
                    ("REF".into(), Some(target.map(|it| self.node_id(it).into())))
                }
                (role, _) => (role.instruction(0).trim().into(), None),
            };
            Some(FieldView { stretch: paragraph.stretch(index..index + 1), instruction, target_id })
        });
        Particulars {
            struck_through: paragraph.stretches(|_, piece| lens.is_struck_through(paragraph, piece)),
            fields: fields.chain(new_fields).collect(),
            controls: controls.collect(),
            objects: objects.collect(),
        }
    }

    /// The part and the element of the note that a reference leads to.
    pub(super) fn note(&self, reference: Element) -> Option<(usize, Element<'_>)> {
        let name = reference.local_name().strip_suffix("Reference")?;
        let is_it = |it: &Element| it.local_name() == name && it.attribute("id") == reference.attribute("id");
        self.docx
            .parts
            .iter()
            .enumerate()
            .find_map(|(part, story)| Some((part, story.xml.root().children().find(is_it)?)))
    }

    pub(super) fn object(&self, part: usize, element: Element) -> Option<Object> {
        let object = |kind, text| Some(Object { kind, after: String::new(), node_id: None, text });
        if let Some((part, note)) = matches!(element.local_name(), "footnoteReference" | "endnoteReference")
            .then(|| self.note(element))
            .flatten()
        {
            let node_id = self.docx.node_at(part, note).map(|node| self.node_id(node).into());
            return Some(Object {
                node_id,
                ..object(if note.local_name() == "footnote" { "footnote" } else { "endnote" }, String::new())?
            });
        }
        let inner = |name| element.subtree().find(|it| it.local_name() == name);
        let words_in = |link: Option<_>, names: &[&str]| {
            let xml = link.and_then(|id: std::borrow::Cow<str>| self.docx.linked_part(part, &id));
            let words = xml
                .iter()
                .flat_map(|xml| xml.root().subtree())
                .filter(|it| names.contains(&it.local_name()) && it.children().next().is_none());
            words.map(Element::characters).filter(|it| !it.trim().is_empty()).collect::<Vec<_>>().join("; ")
        };
        match (inner("relIds"), inner("chart"), inner("textpath").and_then(|it| it.attribute("string"))) {
            _ if element.subtree().any(|it| it.tag() == Tag::TextBox) => object("text_box", String::new()),
            (Some(diagram), ..) => object("diagram", words_in(diagram.attribute("dm"), &["t"])),
            (_, Some(chart), _) => object("chart", words_in(chart.attribute("id"), &["t", "v"])),
            (.., Some(text)) => object("word_art", text.into()),
            _ if inner("object").is_some() => object("embedded_file", String::new()),
            _ => inner("drawing").or(inner("pict")).and_then(|_| {
                object("picture", inner("docPr").and_then(|it| it.attribute("descr")).unwrap_or_default().into())
            }),
        }
    }
}

impl Paragraph {
    fn stretches(&self, is_wanted: impl Fn(usize, &Piece) -> bool) -> Vec<Stretch> {
        let shown = self.live().filter(|(index, _)| !self.items[*index].shown().is_empty());
        let shown: Vec<_> = shown.map(|(index, piece)| (index, is_wanted(index, piece))).collect();
        let wanted = shown.chunk_by(|a, b| a.1 == b.1).filter(|run| run[0].1);
        wanted.map(|run| self.stretch(run[0].0..run[run.len() - 1].0 + 1)).collect()
    }

    fn stretch(&self, items: Range<usize>) -> Stretch {
        let (text, through) = (self.shown_in(items.clone()), self.shown_in(0..items.end));
        let occurrence = if text.is_empty() { 1 } else { match_starts(&through, &text).count() };
        Stretch { text, occurrence: Some(occurrence).filter(|it| *it > 1) }
    }
}
