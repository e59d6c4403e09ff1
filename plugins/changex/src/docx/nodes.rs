//! Finds every paragraph, and gives it an id that depends only on the source file.

use std::collections::HashMap;

use serde::Serialize;

use super::{Element, ElementId, Part, Tag};

/// A paragraph of the source file.
pub struct Node {
    pub id: String,
    /// Its place among all of the source's paragraphs, from 1, which serves as a short id.
    pub ordinal: usize,
    pub part: usize,
    pub element: ElementId,
    /// The same paragraph in the other branches of `mc:AlternateContent`, as a text box has them.
    pub twins: Vec<ElementId>,
    pub location: Location,
    /// The index among the body's own paragraphs, which are all that changex-core sees.
    pub position: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Location {
    Body,
    Table,
    TextBox,
    ContentControl,
    Header,
    Footer,
    Footnote,
    Endnote,
}

/// The nodes in document order, and their indexes by id.
pub fn index(parts: &[Part], body: Element) -> (Vec<Node>, HashMap<String, usize>) {
    let mut nodes = Vec::new();
    let mut position = 0;
    for block in body.children() {
        let first = nodes.len();
        collect(block, 0, Location::Body, &mut nodes);
        if block.tag() == Tag::Paragraph {
            nodes[first].position = Some(position);
            position += 1;
            nodes[first].id = match block.attribute("paraId").filter(|id| !id.is_empty()) {
                Some(id) => format!("p:{}", id.to_ascii_uppercase()),
                None => format!("p:{position:08X}"),
            };
        }
    }
    for (index, part) in parts.iter().enumerate().skip(1) {
        collect(part.xml.root(), index, part.location, &mut nodes);
    }
    let mut by_id = HashMap::with_capacity(nodes.len());
    let mut others = 0;
    for (index, node) in nodes.iter_mut().enumerate() {
        if node.id.is_empty() || by_id.contains_key(&node.id) {
            // The lower-case letter keeps these apart from every id that changex-core gives.
            others += 1;
            node.id = format!("p:x{others}");
        }
        node.ordinal = index + 1;
        by_id.insert(node.id.clone(), index);
    }
    (nodes, by_id)
}

fn collect(element: Element, part: usize, location: Location, nodes: &mut Vec<Node>) {
    let location = match element.tag() {
        Tag::Table => Location::Table,
        Tag::TextBox => Location::TextBox,
        Tag::ContentControl => Location::ContentControl,
        Tag::ParagraphProperties | Tag::RunProperties => return,
        // The separator lines are stored as notes.
        Tag::Note if element.attribute("type").is_some_and(|kind| kind != "normal") => return,
        Tag::AlternateContent => return collect_alternatives(element, part, location, nodes),
        Tag::Paragraph => {
            let (id, element) = (String::new(), element.id);
            nodes.push(Node { id, ordinal: 0, part, element, twins: Vec::new(), location, position: None });
            location
        }
        _ => location,
    };
    for child in element.children() {
        collect(child, part, location, nodes);
    }
}

fn collect_alternatives(alternatives: Element, part: usize, location: Location, nodes: &mut Vec<Node>) {
    let first = nodes.len();
    for branch in alternatives.children() {
        let mut found = Vec::new();
        collect(branch, part, location, &mut found);
        if found.len() == nodes.len() - first {
            for (node, twin) in nodes[first..].iter_mut().zip(found) {
                node.twins.push(twin.element);
                node.twins.extend(twin.twins);
            }
        } else {
            // Branches that differ in shape are not copies, so each is listed for itself.
            nodes.append(&mut found);
        }
    }
}
