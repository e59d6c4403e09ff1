//! The pending changes to a document: the result of applying ops, in order, to its source.

mod change;
mod markup;
mod matching;
mod paragraph;
mod properties;
mod runs;
mod save;

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use matching::{Point, Selection};
pub use paragraph::Paragraph;
pub use save::Attribution;

use crate::docx::{self, Docx, Location, Xml};
use crate::op::Op;
use crate::refusal::{Code, Refusal, quoted};

/// The index in the journal of the event that made a change.
pub type Revision = usize;

/// Nodes are numbered as in the source, and paragraphs that ops made follow those.
pub struct Redline {
    pub docx: Rc<Docx>,
    /// Only the nodes that an op touched: each one's paragraph, then its twins.
    edited: HashMap<usize, Vec<Paragraph>>,
    added: Vec<Revision>,
    /// The body's own paragraphs, deleted ones too. Absent while that is still the source's order.
    order: Option<Vec<usize>>,
}

/// What an op took hold of. If this changes between two replays, the op no longer means the same.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    node: Identity,
    points: Vec<Point>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Identity {
    Source(usize),
    Added(Revision),
}

impl Redline {
    pub fn new(docx: Rc<Docx>) -> Self {
        Self { docx, edited: HashMap::new(), added: Vec::new(), order: None }
    }

    /// Changes nothing if it fails.
    pub fn apply(&mut self, op: &Op, revision: Revision) -> Result<Place, Refusal> {
        check_characters("the new text", op.added_text())?;
        let docx = Rc::clone(&self.docx);
        if let Op::InsertParagraph { position, value } = op {
            let mut paragraph = Paragraph { mark_inserted: Some(revision), ..Paragraph::default() };
            paragraph.append(&value.text, revision);
            restyle(&mut paragraph, value.style.as_deref().unwrap_or("Normal"), revision, &docx.parts[0].xml, &docx);
            self.add(paragraph, *position, revision);
            return Ok(Place { node: Identity::Added(revision), points: Vec::new() });
        }
        let node = self.find(op.node_id().unwrap_or_default())?;
        let place = self.place(node, op)?;
        if let Op::MoveParagraph { to_index, .. } = op {
            self.add(self.paragraph(node).inserted_copy(revision), *to_index, revision);
        }
        let xml = &docx.parts[self.part(node)].xml;
        let copies = self.edited.entry(node).or_insert_with(|| {
            let source = &docx.nodes[node];
            [&source.element].into_iter().chain(&source.twins).map(|id| Paragraph::read(xml.get(*id), xml)).collect()
        });
        for paragraph in copies {
            // A twin that has drifted apart is edited only where it still has the same words.
            let selection = op.target().and_then(|(needle, occurrence)| paragraph.select(needle, occurrence).ok());
            match (op, selection) {
                (Op::Replace { .. } | Op::Delete { .. }, Some(old)) => {
                    paragraph.replace(&old, op.added_text(), revision)
                }
                (Op::Insert { text, .. }, Some(anchor)) => paragraph.insert_after(&anchor, text, revision, xml),
                (Op::Insert { text, before_anchor: None, .. }, _) => paragraph.append(text, revision),
                (Op::Restyle { style, .. }, _) => restyle(paragraph, style, revision, xml, &docx),
                (Op::Format { props, .. }, _) => paragraph.emphasise(*props, revision),
                (Op::DeleteParagraph { .. }, _) => paragraph.remove(revision, false, xml),
                (Op::MoveParagraph { .. }, _) => paragraph.remove(revision, true, xml),
                _ => {}
            }
        }
        Ok(place)
    }

    /// The op, with the occurrence that now stands at `place`. Rejecting or accepting an earlier op
    /// can change how many look-alikes come before it.
    pub fn aim(&self, mut op: Op, place: Option<&Place>) -> Result<Op, Refusal> {
        let (Some(place), Some(node_id), Some((needle, occurrence))) = (place, op.node_id(), op.target()) else {
            return Ok(op);
        };
        let paragraph = self.paragraph(self.find(node_id)?);
        let is_there = |selection: Selection| paragraph.points(&selection) == place.points;
        if !paragraph.select(needle, occurrence).is_ok_and(is_there) {
            let mut matches = (1..).map_while(|number| paragraph.select_in_text(needle, Some(number)).ok());
            let gone = || Code::BeforeMismatch.because(format!("the {} that it was made for is gone", quoted(needle)));
            op.set_occurrence(matches.position(is_there).ok_or_else(gone)? + 1);
        }
        Ok(op)
    }

    pub fn find(&self, node_id: &str) -> Result<usize, Refusal> {
        let added = || {
            let number: usize = node_id.strip_prefix("p:").filter(|digits| digits.len() == 6)?.parse().ok()?;
            (1..=self.added.len()).contains(&number).then(|| self.docx.nodes.len() + number - 1)
        };
        let node = self.docx.node_by_id.get(node_id).copied().or_else(added);
        node.filter(|node| !self.is_removed(*node)).ok_or_else(|| {
            Code::NodeNotFound.because(format!("there is no paragraph {}. get_outline lists the ids", quoted(node_id)))
        })
    }

    /// Every node that is not deleted, in document order.
    pub fn nodes(&self) -> Vec<usize> {
        let mut added = self.added_after();
        let mut nodes = added.remove(&None).unwrap_or_default();
        for (node, source) in self.docx.nodes.iter().enumerate() {
            nodes.push(node);
            if source.position.is_some() && !added.is_empty() {
                nodes.extend(added.remove(&Some(node)).unwrap_or_default());
            }
        }
        if !self.edited.is_empty() {
            nodes.retain(|node| !self.is_removed(*node));
        }
        nodes
    }

    pub fn paragraph(&self, node: usize) -> Cow<'_, Paragraph> {
        match self.edited.get(&node) {
            Some(copies) => Cow::Borrowed(&copies[0]),
            None => Cow::Owned(Paragraph::read(self.xml(node).get(self.docx.nodes[node].element), self.xml(node))),
        }
    }

    pub fn node_id(&self, node: usize) -> String {
        let added = || format!("p:{:06}", node - self.docx.nodes.len() + 1);
        self.docx.nodes.get(node).map_or_else(added, |source| source.id.clone())
    }

    pub fn location(&self, node: usize) -> Location {
        self.docx.nodes.get(node).map_or(Location::Body, |source| source.location)
    }

    /// The index among the body's own paragraphs, if it is one of them.
    pub fn position(&self, node: usize) -> Option<usize> {
        match &self.order {
            Some(order) => order.iter().position(|other| *other == node),
            None => self.docx.nodes[node].position,
        }
    }

    pub fn style_name(&self, node: usize, paragraph: &Paragraph) -> String {
        paragraph.style(self.xml(node), &self.docx.styles).name.clone()
    }

    /// Checks that the op fits the node as it is now.
    pub fn place(&self, node: usize, op: &Op) -> Result<Place, Refusal> {
        let paragraph = self.paragraph(node);
        match op {
            Op::Restyle { before, .. } if Some(before) != paragraph.missing_style.as_ref() => {
                let current = self.style_name(node, &paragraph);
                if *before != current {
                    let detail = format!("the paragraph's style is {}, not {}", quoted(&current), quoted(before));
                    return Err(Code::BeforeMismatch.because(detail));
                }
            }
            Op::DeleteParagraph { .. } | Op::MoveParagraph { .. } if self.position(node).is_none() => {
                return Err(Code::InvalidArgument.because("only the body's own paragraphs can be deleted or moved"));
            }
            _ => {}
        }
        let selection = op.target().map(|(needle, occurrence)| paragraph.select(needle, occurrence)).transpose()?;
        let points = selection.map(|selection| paragraph.points(&selection)).unwrap_or_default();
        let added = node.checked_sub(self.docx.nodes.len());
        Ok(Place { node: added.map_or(Identity::Source(node), |added| Identity::Added(self.added[added])), points })
    }

    fn add(&mut self, paragraph: Paragraph, position: i64, revision: Revision) {
        let sources = &self.docx.nodes;
        let node = sources.len() + self.added.len();
        let order = self
            .order
            .get_or_insert_with(|| (0..sources.len()).filter(|node| sources[*node].position.is_some()).collect());
        order.insert(position.clamp(0, order.len() as i64) as usize, node);
        self.added.push(revision);
        self.edited.insert(node, vec![paragraph]);
    }

    /// The added nodes that still exist, grouped by the source paragraph that they follow.
    fn added_after(&self) -> HashMap<Option<usize>, Vec<usize>> {
        let mut groups = HashMap::<_, Vec<_>>::new();
        let mut previous = None;
        for &node in self.order.iter().flatten() {
            if node < self.docx.nodes.len() {
                previous = Some(node);
            } else if !self.is_removed(node) {
                groups.entry(previous).or_default().push(node);
            }
        }
        groups
    }

    fn is_removed(&self, node: usize) -> bool {
        self.edited.get(&node).is_some_and(|copies| copies[0].removed)
    }

    fn part(&self, node: usize) -> usize {
        self.docx.nodes.get(node).map_or(0, |source| source.part)
    }

    fn xml(&self, node: usize) -> &Xml {
        &self.docx.parts[self.part(node)].xml
    }
}

pub fn check_characters(what: &str, text: &str) -> Result<(), Refusal> {
    match text.chars().find(|character| !docx::can_hold(*character)) {
        Some(character) => Err(Code::InvalidArgument.because(format!(
            "{what} contains U+{:04X}, which a Word document cannot hold. Remove it; a line break is \\n",
            u32::from(character)
        ))),
        None => Ok(()),
    }
}

fn restyle(paragraph: &mut Paragraph, name: &str, revision: Revision, xml: &Xml, docx: &Docx) {
    match docx.styles.named(name) {
        Some(style) => paragraph.restyle(style, revision, xml, &docx.styles),
        None => paragraph.missing_style = Some(name.into()),
    }
}
