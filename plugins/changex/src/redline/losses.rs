//! What an op takes away beside the text that it names.

use std::collections::BTreeMap;

use bulkhead_sdk::text::quoted;

use super::Redline;
use super::item::{Item, Origin, Piece, Role};
use super::layout::Entry;
use super::threads::CommentKey;
use crate::docx::{Element, ElementId, plain_text};
use crate::op::Op;
use crate::preview::preview;

/// The things in some paragraphs, in words, by part and by what stays the same about them.
pub struct Belongings {
    nodes: Vec<usize>,
    things: BTreeMap<(usize, Key), String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Element(ElementId),
    New(usize),
}

impl Redline {
    /// Call this before the op is applied.
    pub fn belongings(&self, op: &Op) -> Belongings {
        let nodes = self.affected(op);
        Belongings { things: self.things_in(&nodes), nodes }
    }

    pub fn lost(&self, before: Belongings) -> Vec<String> {
        let kept = if before.things.is_empty() { BTreeMap::new() } else { self.things_in(&before.nodes) };
        before.things.into_iter().filter(|(key, _)| !kept.contains_key(key)).map(|(_, said)| said).collect()
    }

    /// The nodes that an op can take something from.
    pub fn affected(&self, op: &Op) -> Vec<usize> {
        let node = op.node_id().and_then(|id| self.find(id).ok());
        let mut nodes = Vec::new();
        match (op, node) {
            (Op::Replace { .. } | Op::Delete { .. } | Op::DeleteParagraph { .. }, Some(node)) => nodes.push(node),
            (Op::DeleteRow { .. }, Some(node)) => match (self.new_row_of(node), self.source_row(node)) {
                (Some(row), _) => self.layout.flatten(&[Entry::Row(row)], &mut nodes),
                (_, Ok(row)) => {
                    nodes.extend(
                        self.sources_within(self.part(node), row.span())
                            .filter(|it| self.element_in_place(*it).is_some()),
                    );
                    self.layout.flatten(&self.layout.within(self.part(node), row.span()), &mut nodes);
                }
                _ => {}
            },
            (Op::ResolveRevisions { revision_ids, .. }, _) => {
                for pending in revision_ids
                    .iter()
                    .filter_map(|id| self.docx.revision(id))
                    .filter(|it| it.part < self.docx.parts.len())
                {
                    for element in pending.elements.iter().map(|id| self.docx.parts[pending.part].xml.get(*id)) {
                        let marked = element
                            .parent()
                            .filter(|it| matches!(it.local_name(), "trPr" | "tcPr"))
                            .and_then(Element::parent);
                        nodes.extend(self.sources_within(pending.part, marked.unwrap_or(element).span()));
                        nodes.extend(self.docx.node_of(pending.part, element));
                    }
                }
                nodes.sort_unstable();
                nodes.dedup();
            }
            _ => {}
        }
        nodes
    }

    /// The source's paragraph that an op deletes, or all in the source's row.
    pub fn doomed_in_source(&self, op: &Op) -> Vec<usize> {
        let Some(node) = op.node_id().and_then(|id| self.find(id).ok()) else { return Vec::new() };
        match (op, self.source_row(node)) {
            (Op::DeleteRow { .. }, Ok(row)) if self.new_row_of(node).is_none() => {
                self.sources_within(self.part(node), row.span()).collect()
            }
            _ => Some(node).filter(|node| *node < self.docx.nodes.len()).into_iter().collect(),
        }
    }

    fn things_in(&self, nodes: &[usize]) -> BTreeMap<(usize, Key), String> {
        let mut things = BTreeMap::new();
        for &node in nodes {
            let (paragraph, part, xml) = (self.paragraph(node), self.part(node), self.xml(node));
            let (is_removed, verdicts) = (self.is_removed(node), &self.verdicts[part]);
            let mut add = |key, said: Option<String>| things.extend(said.map(|said| ((part, key), said)));
            for item in paragraph.items.iter().filter(|_| !self.is_swept_away(node)) {
                match (item, item.live().map(|piece| piece.origin)) {
                    (Item::Equation { element, deleted: None, shown }, _) => {
                        add(Key::Element(*element), Some(format!("the equation {}", short(shown))))
                    }
                    (Item::CommentEnd(revision), _) if !is_removed || paragraph.element.is_some() => {
                        add(Key::New(*revision), Some(self.thread_in_words(CommentKey::New(*revision))));
                    }
                    (Item::Struck(id), _) if verdicts.of(xml.get(*id)).is_none() => {
                        let anchors = xml.get(*id).subtree().filter(|it| it.local_name() == "commentReference");
                        anchors.for_each(|anchor| add(Key::Element(anchor.id), self.in_words(anchor)));
                    }
                    (Item::Piece(Piece { origin: Origin::Inserted(revision), role: Some(role), text, .. }), _) => {
                        let said = match &**role {
                            Role::Link(_) => format!("the link {}", short(text)),
                            Role::Reference { .. } => format!("the REF field {}", short(text)),
                            Role::Footnote(text) => format!("the footnote {}", short(text)),
                        };
                        add(Key::New(*revision), Some(said));
                    }
                    (_, Some(Origin::Source(id))) if !item.is_visible() => {
                        add(Key::Element(id), self.in_words(xml.get(id)))
                    }
                    _ => {}
                }
            }
            if !is_removed {
                for field in paragraph.fields(&self.docx, part) {
                    let kind =
                        if field.name() == "HYPERLINK" { "link".into() } else { format!("{} field", field.name()) };
                    add(
                        Key::Element(field.id),
                        Some(format!("the {kind} {}", short(&paragraph.shown_in(field.result)))),
                    );
                }
                for (control, items) in
                    paragraph.inline_controls(xml).into_iter().filter(|(it, _)| !paragraph.tracks(*it))
                {
                    add(
                        Key::Element(control.element.id),
                        Some(format!("the content control {}", short(&paragraph.shown_in(items)))),
                    );
                }
            }
        }
        things
    }

    fn in_words(&self, element: Element) -> Option<String> {
        let text = |of: Element| short(&of.subtree().map(plain_text).collect::<String>());
        match element.local_name() {
            "footnoteReference" | "endnoteReference" => {
                let (_, note) = self.note(element)?;
                Some(format!("the {} {}", note.local_name(), text(note)))
            }
            "commentReference" => {
                let index = self
                    .docx
                    .comments()
                    .ok()?
                    .iter()
                    .position(|it| element.attribute("id").as_deref() == Some(&it.id))?;
                let key = CommentKey::Source(index);
                (self.thread_of(key) == key && !self.is_deleted(key)).then(|| self.thread_in_words(key))
            }
            _ if element.subtree().any(|it| it.local_name() == "txbxContent") => {
                Some(format!("the text box {}", text(element.subtree().find(|it| it.local_name() == "txbxContent")?)))
            }
            _ => element
                .subtree()
                .any(|it| matches!(it.local_name(), "drawing" | "pict" | "object"))
                .then(|| "a picture or another object".into()),
        }
    }

    fn thread_in_words(&self, first: CommentKey) -> String {
        let sources = self.docx.comments().unwrap_or_default();
        let all =
            (0..sources.len()).map(CommentKey::Source).chain(self.discussion.new.keys().map(|it| CommentKey::New(*it)));
        let text = |key| match key {
            CommentKey::Source(index) => short(&sources[index].text),
            CommentKey::New(revision) => short(&self.discussion.new[&revision].text),
        };
        let texts: Vec<_> = all.filter(|key| self.thread_of(*key) == first).map(text).collect();
        format!("the comment thread {}: {}", self.comment_id(first), texts.join(", "))
    }
}

fn short(text: &str) -> String {
    quoted(&preview(text).0)
}
