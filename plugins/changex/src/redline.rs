//! The pending changes to a document: the result of applying ops, in order, to its source.

mod additions;
mod blocks;
mod change;
mod clauses;
mod comment_parts;
mod controls;
mod ending;
mod fields;
mod guards;
mod item;
mod layout;
mod levels;
mod look;
mod losses;
mod markup;
mod matching;
mod moves;
mod new_references;
mod notes;
mod paragraph;
mod particulars;
mod properties;
mod reading;
mod references;
mod rows;
mod runs;
mod save;
mod splits;
mod structure;
mod tables;
mod threads;
mod typed_references;
mod typing;
mod verdicts;
mod view;

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

pub use comment_parts::{initials, remove_comments};
use item::Origin;
use layout::Layout;
pub use look::LARGEST_UNREADABLE;
use look::Lens;
pub use markup::RevisionIds;
pub use matching::match_starts;
use matching::{Point, Selection};
pub use paragraph::Paragraph;
pub use particulars::{Particulars, Stretch};
pub use properties::rank;
pub use reading::{Line, Reader};
use references::References;
pub use references::{Broken, Reference, Updated};
pub use rows::continues_merge;
pub use save::{Attribution, Edition, Saved};
use threads::Discussion;
pub use threads::{CommentKey, Remark, Thread};
pub use typed_references::{TypedReference, cited_numbers};

use bulkhead_sdk::text::quoted;

use crate::docx::{self, Docx, Number, Verdicts};
use crate::op::{Addition, Beside, Destination, Op, Rules};
use crate::refusal::{Code, Refusal};

/// The index in the journal of the event that made a change.
pub type Revision = usize;

/// Nodes are numbered as in the source, and paragraphs that ops made follow those.
#[derive(Clone)]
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
    verdicts: Rc<Vec<Verdicts>>,
    has_verdicts: bool,
    discussion: Discussion,
    references: References,
    /// The node that each op changed or made.
    touched: HashMap<Revision, usize>,
    /// The nodes that have given text to another, or taken some.
    reshaped: BTreeSet<usize>,
    numbers: OnceCell<HashMap<usize, Number>>,
    /// By the part of the reference, and the reference.
    note_numbers: OnceCell<HashMap<(usize, Origin), usize>>,
}

#[derive(Clone)]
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
            verdicts: Rc::new(vec![Verdicts::default(); docx.parts.len() + docx::DEFINITIONS.len()]),
            references: References::default(),
            has_verdicts: false,
            discussion: Discussion::default(),
            docx,
            edited: HashMap::new(),
            added: Vec::new(),
            added_by_id: HashMap::new(),
            counted: 0,
            layout: Layout::default(),
            touched: HashMap::new(),
            reshaped: BTreeSet::new(),
            numbers: OnceCell::new(),
            note_numbers: OnceCell::new(),
        }
    }

    /// Changes nothing if it fails.
    pub fn apply(&mut self, op: &Op, revision: Revision, rules: Rules) -> Result<Place, Refusal> {
        check_characters("the new text", op.added_text())?;
        op.node_id().into_iter().for_each(|node_id| self.prepare(node_id));
        match op {
            Op::Reply { comment_id, text } => self.reply(comment_id, text, revision)?,
            Op::ResolveThread { comment_id, resolved } => self.resolve_thread(comment_id, *resolved)?,
            Op::DeleteComment { comment_id } => self.delete_comment(comment_id)?,
            Op::MarkUntracked { .. } if self.docx.is_marked => {}
            Op::MarkUntracked { .. } => return Err(Code::ReplayFailed.because("its marks do not fit this document")),
            Op::ResolveRevisions { verdict, revision_ids } => {
                self.update_references();
                self.resolve_revisions(revision_ids, *verdict)?;
                self.renumber(revision, rules);
            }
            _ => return self.apply_to_node(op, revision, rules),
        }
        Ok(Place { node: Identity::Document, points: Vec::new(), row: None })
    }

    fn apply_to_node(&mut self, op: &Op, revision: Revision, rules: Rules) -> Result<Place, Refusal> {
        let row = match op {
            Op::DeleteRow { node_id } | Op::InsertRow { beside: Beside { node_id, .. }, .. } => {
                Some(self.row_identity(self.find_even_deleted(node_id)?)?)
            }
            _ => None,
        };
        let mut node = match op {
            Op::InsertParagraph { to: Destination::Beside { beside }, value } => {
                self.insert_paragraph(beside, value, revision, rules)?
            }
            Op::InsertParagraph { to: Destination::Index { position }, value } => {
                self.insert_at_index(*position, value, revision)
            }
            Op::InsertRow { beside, cells } => self.insert_row(beside, cells, revision, rules)?,
            Op::InsertTable { beside, rows } => self.insert_table(beside, rows, revision)?,
            Op::Comment { node_id, change: Some(_), .. } => self.find_even_deleted(node_id)?,
            _ => self.find(op.node_id().unwrap_or_default())?,
        };
        let place = Place { row, ..self.place(node, op)? };
        match op {
            Op::InsertParagraph { .. } | Op::InsertRow { .. } | Op::InsertTable { .. } => {}
            Op::Split { anchor, occurrence, side, .. } => {
                node = self.split(node, (anchor, *occurrence), *side, revision)?
            }
            Op::Join { text, .. } => node = self.join(node, text, revision)?,
            Op::SetLevel { level, .. } => self.set_level(node, *level, revision)?,
            Op::Add { addition, .. } if *addition != Addition::Text => self.add_object(node, op, revision)?,
            Op::DeleteParagraph { .. } => self.delete_paragraph(node, revision),
            Op::DeleteRow { .. } => self.delete_row(node, revision)?,
            Op::MoveParagraph { to: Destination::Beside { beside }, with_sub_clauses, .. } => {
                let nodes = if *with_sub_clauses { self.whole_clause(node)? } else { vec![node] };
                self.move_paragraphs(&nodes, beside, revision, rules)?
            }
            Op::MoveParagraph { to: Destination::Index { position }, .. } => {
                self.move_to_index(node, *position, revision)?
            }
            Op::Comment { text, change, .. } => self.add_comment(node, text, op.target(), *change, revision)?,
            _ if rules == Rules::Literal => self.change_within(node, op, revision, rules),
            _ => self.with_twins(node, revision, |redline| {
                redline.noting_typed_results(node, |redline| redline.change_within(node, op, revision, rules));
            }),
        }
        let is_structural = op.target().is_none() && !matches!(op, Op::Comment { .. } | Op::Format { .. });
        if is_structural || matches!(op, Op::Split { .. } | Op::Add { .. }) {
            self.renumber(revision, rules);
        }
        self.touched.insert(revision, node);
        Ok(place)
    }

    fn renumber(&mut self, revision: Revision, rules: Rules) {
        self.numbers.take();
        self.note_numbers.take();
        if rules == Rules::Drafting {
            self.note_new_numbers(revision);
        }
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
    pub fn aim(&mut self, mut op: Op, place: Option<&Place>) -> Result<Op, Refusal> {
        op.node_id().into_iter().for_each(|node_id| self.prepare(node_id));
        let (Some(place), Some(node_id), Some((needle, occurrence))) = (place, op.node_id(), op.target()) else {
            return Ok(op);
        };
        let paragraph = self.paragraph(self.find(node_id)?);
        let is_there = |selection: Selection| paragraph.points(&selection) == place.points;
        if !paragraph.select(needle, occurrence).is_ok_and(is_there) {
            let gone = || Code::BeforeMismatch.because(format!("the {} that it was made for is gone", quoted(needle)));
            op.set_occurrence(Some(paragraph.occurrence_of(needle, is_there).ok_or_else(gone)?));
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

    fn change_within(&mut self, node: usize, op: &Op, revision: Revision, rules: Rules) {
        let lens = &self.lens(node);
        for paragraph in self.copies(node) {
            // A twin that has drifted apart is edited only where it still has the same words.
            let selection = op.target().map(|(needle, occurrence)| paragraph.select(needle, occurrence));
            let Ok(selection) = selection.transpose() else { continue };
            match (op, selection) {
                (Op::Replace { after, keeps_fields: true, .. }, Some(old)) => {
                    paragraph.rewrite(&old, after, revision, lens)
                }
                (Op::Add { side, text, .. }, anchor) => {
                    paragraph.add_text(anchor.as_ref(), *side, text, revision, lens)
                }
                (Op::Replace { after, .. }, Some(old)) if rules == Rules::Drafting => {
                    paragraph.reword(&old, after, revision, lens)
                }
                (Op::Replace { .. } | Op::Delete { .. }, Some(old)) => {
                    paragraph.replace(&old, op.added_text(), revision, lens)
                }
                (Op::Insert { text, .. }, Some(anchor)) => paragraph.insert_after(&anchor, text, revision, lens),
                (Op::Insert { text, .. }, None) => paragraph.append(text, revision, lens),
                (Op::Restyle { style, .. }, _) => restyle(paragraph, style, revision, lens),
                (Op::Format { props, .. }, selection) => paragraph.emphasise(selection.as_ref(), *props, revision),
                _ => {}
            }
        }
    }

    fn lens(&self, node: usize) -> Lens {
        self.lens_on(self.part(node))
    }

    fn lens_on(&self, part: usize) -> Lens {
        Lens { docx: Rc::clone(&self.docx), verdicts: Rc::clone(&self.verdicts), part }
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

fn restyle(paragraph: &mut Paragraph, name: &str, revision: Revision, lens: &Lens) {
    match lens.docx.styles.named(name) {
        Some(style) => paragraph.restyle(style, revision, lens.xml(), &lens.docx.styles),
        None => paragraph.missing_style = Some(name.into()),
    }
}
