//! Counts footnotes and endnotes, and writes new ones and the copies that a move needs.

use std::collections::HashMap;

use quick_xml::escape::{escape, partial_escape};

use super::item::{Change, Origin, Piece, Role};
use super::markup::RevisionIds;
use super::{Attribution, Edition, Redline, Revision};
use crate::docx::{Draft, Element, Tag, Xml, can_hold, relationship_type, removal, spliced};
use crate::refusal::Refusal;

pub enum NewNote {
    Footnote(String, Revision),
    /// Each side of a move has a note of its own. Word removes the one whose mark goes.
    Copy {
        kind: &'static str,
        id: String,
    },
}

impl NewNote {
    /// The note that a piece needs where it is written.
    pub fn of(piece: &Piece, xml: &Xml) -> Option<Self> {
        match (piece.origin, piece.role.as_deref(), piece.moved) {
            (Origin::Inserted(revision), Some(Role::Footnote(text)), _) => Some(Self::Footnote(text.clone(), revision)),
            (Origin::Source(id), _, Some(Change::MoveTo(_))) if piece.is_note(xml) => {
                Some(Self::Copy { kind: kind_of(piece, xml), id: xml.get(id).attribute("id")?.into() })
            }
            _ => None,
        }
    }

    pub fn kind(&self) -> &'static str {
        if let Self::Copy { kind, .. } = self { kind } else { "footnote" }
    }
}

impl Redline {
    /// Counted from 1 among those of its kind, once all pending changes are accepted.
    pub(super) fn note_number(&self, part: usize, reference: Origin) -> Option<usize> {
        let count = || {
            let (mut numbers, mut counts) = (HashMap::new(), HashMap::new());
            let may_have_notes = |node: &usize| {
                self.edited.contains_key(node)
                    || self.docx.copies_of(*node).any(|it| it.content().contains("noteReference"))
            };
            for node in self.nodes().into_iter().filter(may_have_notes) {
                let (paragraph, xml) = (self.paragraph(node), self.xml(node));
                let is_counted = |piece: &Piece| !matches!(piece.origin, Origin::Source(id) if xml.get(id).attribute("customMarkFollows").is_some());
                for (_, piece) in paragraph.live().filter(|(_, piece)| piece.is_note(xml) && is_counted(piece)) {
                    let count = counts.entry(kind_of(piece, xml)).or_insert(0);
                    *count += 1;
                    numbers.insert((self.part(node), piece.origin), *count);
                }
            }
            numbers
        };
        self.note_numbers.get_or_init(count).get(&(part, reference)).copied()
    }

    pub(super) fn highest_note_id(&self) -> i64 {
        let notes =
            self.docx.parts.iter().flat_map(|part| part.xml.root().children()).filter(|it| it.tag() == Tag::Note);
        notes.filter_map(|it| it.attribute("id")?.parse::<i32>().ok()).fold(0, i32::max).into()
    }

    pub(super) fn write_notes(
        &self,
        draft: &mut Draft,
        by: &[Attribution],
        edition: Edition,
        ids: &mut RevisionIds,
    ) -> Result<(), Refusal> {
        let (notes, main) = (std::mem::take(&mut ids.notes), &self.docx.parts[0].xml);
        let namespace = format!(r#" xmlns:w="{}""#, main.word_namespace());
        for kind in ["footnote", "endnote"].into_iter().filter(|kind| notes.iter().any(|(_, it)| it.kind() == *kind)) {
            let separators = [(-1, "separator"), (0, "continuationSeparator")].map(|(id, name)| {
                format!(r#"<w:{kind} w:type="{name}" w:id="{id}"><w:p><w:r><w:{name}/></w:r></w:p></w:{kind}>"#)
            });
            let root = format!("<w:{kind}s{namespace}>{}</w:{kind}s>", separators.concat());
            let name = draft.related(&relationship_type(main, &format!("{kind}s")), &root)?;
            draft.append(&name, |root| {
                let written = notes.iter().filter(|(_, note)| note.kind() == kind).map(|(new_id, note)| match note {
                    NewNote::Footnote(text, revision) => {
                        let insertion = (edition == Edition::Redline).then(|| (&by[*revision], *revision));
                        let content = self.footnote_paragraphs(text, insertion, ids);
                        format!(r#"<w:footnote{namespace} w:id="{new_id}">{content}</w:footnote>"#)
                    }
                    NewNote::Copy { id, .. } => {
                        let original = root.children().find(|it| it.attribute("id").as_deref() == Some(id));
                        original.map(|note| copy_of(note, new_id, ids)).unwrap_or_default()
                    }
                });
                written.collect()
            })?;
        }
        Ok(())
    }

    fn footnote_paragraphs(
        &self,
        text: &str,
        insertion: Option<(&Attribution, Revision)>,
        ids: &mut RevisionIds,
    ) -> String {
        let style = self
            .docx
            .styles
            .all()
            .find(|it| it.value("name").is_some_and(|it| it.eq_ignore_ascii_case("footnote text")));
        let (properties, small) = match style.and_then(|it| it.attribute("styleId")) {
            Some(id) => (format!(r#"<w:pPr><w:pStyle w:val="{}"/></w:pPr>"#, escape(id)), ""),
            None => (String::new(), r#"<w:rPr><w:sz w:val="20"/></w:rPr>"#),
        };
        let words = partial_escape(text).replace('\t', r#"</w:t><w:tab/><w:t xml:space="preserve">"#);
        let words = words.replace('\n', r#"</w:t><w:br/><w:t xml:space="preserve">"#);
        let number = r#"<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:footnoteRef/></w:r>"#;
        let mut runs = format!(r#"{number}<w:r>{small}<w:t xml:space="preserve"> {words}</w:t></w:r>"#);
        if let Some((by, revision)) = insertion {
            let (id, author) = (ids.allocate(), by.author.replace(|it| !can_hold(it), ""));
            let date = by.local_date().map(|date| format!(r#" w:date="{date}""#)).unwrap_or_default();
            runs = format!(r#"<w:ins w:id="{id}" w:author="{}"{date}>{runs}</w:ins>"#, escape(author));
            ids.events.insert(id, revision);
        }
        format!("<w:p>{properties}{runs}</w:p>")
    }
}

/// Without what can exist only once.
fn copy_of(note: Element, id: &str, ids: &mut RevisionIds) -> String {
    let mut patches = Vec::from_iter(note.attribute_span("id").map(|span| (span, id.to_owned())));
    for element in note.subtree() {
        let name = element.local_name();
        let is_control_id = name == "id" && element.parent().is_some_and(|it| it.local_name() == "sdtPr");
        if is_control_id
            || name.contains("Range")
            || ["bookmark", "comment", "perm"].iter().any(|it| name.starts_with(it))
        {
            patches.push(removal(element));
        } else if element.tag().is_annotation() || name == "docPr" {
            let offset = if name == "docPr" { "1000" } else { "" };
            patches.extend(element.attribute_span("id").map(|span| (span, offset.to_owned() + &ids.allocate())));
        }
        patches.extend(element.whole_attribute("paraId").map(|span| (span, String::new())));
    }
    spliced(note.xml().text(), note.span(), patches)
}

pub fn kind_of(reference: &Piece, xml: &Xml) -> &'static str {
    if reference.element_name(xml) == "endnoteReference" { "endnote" } else { "footnote" }
}
