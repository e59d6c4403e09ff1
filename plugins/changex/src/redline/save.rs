//! Writes the redline as a Word file with native revisions.

use std::borrow::Cow;
use std::collections::HashMap;

use super::markup::{Block, RevisionIds, Writer};
use super::paragraph::{Paragraph, PropertyChange};
use super::{Redline, Revision};
use crate::docx::{Element, Tag};

/// Who made a revision, and when, as `w:author` and `w:date` have it.
pub struct Attribution<'a> {
    pub author: &'a str,
    pub date: Option<String>,
}

impl Redline {
    /// `attributions` has an entry for each [`Revision`].
    pub fn save(&self, attributions: &[Attribution]) -> Vec<u8> {
        let mut ids = RevisionIds::avoiding(&self.docx.annotation_ids);
        let mut replaced = HashMap::new();
        for (part, mut blocks) in self.docx.parts.iter().zip(self.blocks()).filter(|(_, blocks)| !blocks.is_empty()) {
            blocks.sort_by_key(|block| (block.span.start, block.span.end));
            replaced.insert(part.entry, Writer::write_part(&part.xml, &blocks, attributions, &mut ids));
        }
        self.docx.package.write(&replaced)
    }

    /// For each part, the stretches of its source that give way to our paragraphs.
    fn blocks(&self) -> Vec<Vec<Block<'_>>> {
        let docx = &*self.docx;
        let body = docx.parts[0].xml.get(docx.body);
        let mut blocks: Vec<Vec<Block>> = docx.parts.iter().map(|_| Vec::new()).collect();
        let mut added = self.added_after();
        let paragraphs = |nodes: Vec<usize>| nodes.into_iter().map(|node| self.paragraph(node));

        let last = last_block(body).and_then(|last| docx.nodes.iter().position(|node| node.element == last.id));
        let last = last.filter(|node| docx.nodes[*node].position.is_some());
        let last = last.filter(|node| self.is_removed(*node) || added.contains_key(&Some(*node)));
        if let Some(node) = last {
            let nodes = [vec![node], added.remove(&Some(node)).unwrap_or_default()].concat();
            let mut ending: Vec<_> = paragraphs(nodes).collect();
            Self::spare_last_mark(&mut ending);
            blocks[0].push(Block { span: self.xml(node).get(docx.nodes[node].element).span(), paragraphs: ending });
        }
        for (previous, nodes) in added {
            let at = match previous {
                Some(node) => self.xml(node).get(docx.nodes[node].element).span().end,
                None => body.content_span().start,
            };
            blocks[0].push(Block { span: at..at, paragraphs: paragraphs(nodes).collect() });
        }
        for (&node, copies) in self.edited.iter().filter(|(node, _)| Some(**node) != last) {
            blocks[self.part(node)].extend(copies.iter().filter_map(|paragraph| {
                let span = self.xml(node).get(paragraph.element?).span();
                Some(Block { span, paragraphs: vec![Cow::Borrowed(paragraph)] })
            }));
        }
        blocks
    }

    /// The body's last mark can be neither inserted nor deleted. So where new paragraphs follow the
    /// last old one, each takes the inserted mark of the next, and the final one stands in for the old.
    fn spare_last_mark(ending: &mut [Cow<Paragraph>]) {
        let old = ending[0].properties;
        let mut carried: Option<Revision> = None;
        for (from_end, paragraph) in ending.iter_mut().rev().map(Cow::to_mut).enumerate() {
            carried = std::mem::replace(&mut paragraph.mark_inserted, carried);
            if from_end == 0 {
                paragraph.mark_deleted = None;
                if let Some(revision) = carried.filter(|_| paragraph.properties != old || paragraph.new_style.is_some())
                {
                    paragraph.property_change = Some(PropertyChange { revision, old });
                }
            }
        }
    }
}

fn last_block(body: Element) -> Option<Element> {
    let is_block = |child: &Element| child.subtree().any(|element| element.tag() == Tag::Paragraph);
    body.children().filter(is_block).last()
}
