//! The pending changes to a document: the result of applying ops, in order, to its source.

mod blocks;
mod change;
mod comment_parts;
mod ending;
mod layout;
mod markup;
mod matching;
mod moves;
mod paragraph;
mod properties;
mod rows;
mod runs;
mod save;
mod structure;
mod threads;
mod verdicts;
mod view;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use layout::Layout;
pub use matching::match_starts;
use matching::{Point, Selection};
pub use paragraph::Paragraph;
pub use rows::continues_merge;
pub use save::{Attribution, Edition, Saved};
use threads::Discussion;
pub use threads::{CommentKey, Remark, Thread};

use bulkhead_sdk::text::quoted;

use crate::docx::{self, Docx, Number, Verdicts, Xml};
use crate::op::{Beside, Destination, Op};
use crate::refusal::{Code, Refusal};

/// The index in the journal of the event that made a change.
pub type Revision = usize;

/// Nodes are numbered as in the source, and paragraphs that ops made follow those.
pub struct Redline {
    pub docx: Rc<Docx>,
    /// Only the nodes that an op touched: each one's paragraph, then its twins.
    edited: HashMap<usize, Vec<Paragraph>>,
    added: Vec<Added>,
    added_by_id: HashMap<String, usize>,
    /// How many of them changex-core's ops made, which numbers them as it goes.
    counted: usize,
    layout: Layout,
    /// On the source's own revisions, for each part.
    verdicts: Vec<Verdicts>,
    has_verdicts: bool,
    discussion: Discussion,
    /// The node that each op changed or made.
    touched: HashMap<Revision, usize>,
    numbers: OnceCell<HashMap<usize, Number>>,
}

struct Added {
    id: String,
    revision: Revision,
}

/// What an op took hold of. If this changes between two replays, the op no longer means the same.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    node: Identity,
    points: Vec<Point>,
    /// The row that a row op found its paragraph in, which a move can change.
    row: Option<Identity>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Identity {
    Document,
    Source(usize),
    Added(Revision),
}

impl Redline {
    pub fn new(docx: Rc<Docx>) -> Self {
        Self {
            verdicts: docx.parts.iter().map(|_| Verdicts::default()).collect(),
            has_verdicts: false,
            discussion: Discussion::default(),
            docx,
            edited: HashMap::new(),
            added: Vec::new(),
            added_by_id: HashMap::new(),
            counted: 0,
            layout: Layout::default(),
            touched: HashMap::new(),
            numbers: OnceCell::new(),
        }
    }

    /// Changes nothing if it fails.
    pub fn apply(&mut self, op: &Op, revision: Revision) -> Result<Place, Refusal> {
        check_characters("the new text", op.added_text())?;
        match op {
            Op::Reply { comment_id, text } => self.reply(comment_id, text, revision)?,
            Op::ResolveThread { comment_id, resolved } => self.resolve_thread(comment_id, *resolved)?,
            Op::ResolveRevisions { verdict, revision_ids } => {
                self.resolve_revisions(revision_ids, *verdict)?;
                self.numbers.take();
            }
            _ => return self.apply_to_node(op, revision),
        }
        Ok(Place { node: Identity::Document, points: Vec::new(), row: None })
    }

    fn apply_to_node(&mut self, op: &Op, revision: Revision) -> Result<Place, Refusal> {
        let row = match op {
            Op::DeleteRow { node_id } | Op::InsertRow { beside: Beside { node_id, .. }, .. } => {
                Some(self.row_identity(self.find_even_deleted(node_id)?)?)
            }
            _ => None,
        };
        let node = match op {
            Op::InsertParagraph { to: Destination::Beside { beside }, value } => {
                self.insert_paragraph(beside, value, revision)?
            }
            Op::InsertParagraph { to: Destination::Index { position }, value } => {
                self.insert_at_index(*position, value, revision)
            }
            Op::InsertRow { beside, cells } => self.insert_row(beside, cells, revision)?,
            Op::Comment { node_id, change: Some(_), .. } => self.find_even_deleted(node_id)?,
            _ => self.find(op.node_id().unwrap_or_default())?,
        };
        let place = Place { row, ..self.place(node, op)? };
        match op {
            Op::InsertParagraph { .. } | Op::InsertRow { .. } => {}
            Op::DeleteParagraph { .. } => self.delete_paragraph(node, revision),
            Op::DeleteRow { .. } => self.delete_row(node, revision)?,
            Op::MoveParagraph { to: Destination::Beside { beside }, .. } => {
                self.move_paragraph(node, beside, revision)?
            }
            Op::MoveParagraph { to: Destination::Index { position }, .. } => {
                self.move_to_index(node, *position, revision)?
            }
            Op::Comment { text, change, .. } => self.add_comment(node, text, op.target(), *change, revision)?,
            _ => self.change_within(node, op, revision),
        }
        if op.target().is_none() {
            self.numbers.take();
        }
        self.touched.insert(revision, node);
        Ok(place)
    }

    /// The id of the paragraph that an op changed or made.
    pub fn touched_by(&self, revision: Revision) -> Option<&str> {
        self.touched.get(&revision).map(|node| self.node_id(*node))
    }

    /// The ids of the paragraphs that the latest op made.
    pub fn made_by(&self, revision: Revision) -> Vec<String> {
        let first = self.added.partition_point(|added| added.revision < revision);
        self.added[first..].iter().map(|added| added.id.clone()).collect()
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

    /// Checks that the op fits the node as it is now.
    fn place(&self, node: usize, op: &Op) -> Result<Place, Refusal> {
        let paragraph = self.paragraph(node);
        if let Op::Restyle { before, .. } = op {
            let current = self.style_name(node);
            if before != current && Some(before) != paragraph.missing_style.as_ref() {
                let detail = format!("the paragraph's style is {}, not {}", quoted(current), quoted(before));
                return Err(Code::BeforeMismatch.because(detail));
            }
        }
        let selection = op.target().map(|(needle, occurrence)| paragraph.select(needle, occurrence)).transpose()?;
        let points = selection.map(|selection| paragraph.points(&selection)).unwrap_or_default();
        let added = node.checked_sub(self.docx.nodes.len()).map(|added| self.added[added].revision);
        Ok(Place { node: added.map_or(Identity::Source(node), Identity::Added), points, row: None })
    }

    fn change_within(&mut self, node: usize, op: &Op, revision: Revision) {
        let docx = Rc::clone(&self.docx);
        let xml = &docx.parts[self.part(node)].xml;
        for paragraph in self.copies(node) {
            // A twin that has drifted apart is edited only where it still has the same words.
            let selection = op.target().map(|(needle, occurrence)| paragraph.select(needle, occurrence));
            let Ok(selection) = selection.transpose() else { continue };
            match (op, selection) {
                (Op::Replace { .. } | Op::Delete { .. }, Some(old)) => {
                    paragraph.replace(&old, op.added_text(), revision)
                }
                (Op::Insert { text, .. }, Some(anchor)) => paragraph.insert_after(&anchor, text, revision, xml),
                (Op::Insert { text, .. }, None) => paragraph.append(text, revision),
                (Op::Restyle { style, .. }, _) => restyle(paragraph, style, revision, xml, &docx),
                (Op::Format { props, .. }, selection) => paragraph.emphasise(selection.as_ref(), *props, revision),
                _ => {}
            }
        }
    }

    /// A node's paragraph and its twins, to be changed.
    fn copies(&mut self, node: usize) -> &mut Vec<Paragraph> {
        if !self.edited.contains_key(&node) {
            let copies = self.docx.copies_of(node).map(|copy| self.read(self.part(node), copy.id)).collect();
            self.edited.insert(node, copies);
        }
        self.edited.entry(node).or_default()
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
