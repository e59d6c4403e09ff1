//! Walks through both versions, and writes the new one with the differences as revisions.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::mem::replace;
use std::ops::Range;

use quick_xml::escape::escape;

use super::blocks::{Block, Body};
use super::bookmarks::Bookmarks;
use super::import::Imports;
use super::likeness::Kind;
use super::lines::{Flow, Line};
use super::notes::Notes;
use super::pairing::{Alignment, Step, align};
use super::pieces::{Aside, Content};
use super::sections::Margins;
use super::version::{Story, Version};
use super::{Difference, Marked};
use crate::docx::{Draft, Element, ElementId, Tag, can_hold};
use crate::redline::{Attribution, RevisionIds};
use crate::refusal::Refusal;

pub struct Marker<'a> {
    pub old: Story<'a>,
    pub new: Story<'a>,
    /// The name of the part that is being written.
    pub target: String,
    pub draft: Draft<'a>,
    pub ids: RevisionIds<'a>,
    /// The author and the date, as attributes.
    stamp: String,
    pub token: u32,
    pub differences: Vec<Difference>,
    /// The new version's revisions that have been written once, by part.
    pub written: HashSet<(usize, ElementId)>,
    pub imports: Imports,
    pub bookmarks: Bookmarks,
    steps: usize,
    pub notes: Notes,
    pub margins: Margins,
    /// The first thing that could not be read. The result is then not used.
    pub failure: Option<Refusal>,
}

/// What becomes of something.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Kept,
    Inserted,
    Deleted,
    MovedFrom,
    MovedTo,
    /// At the new place of a move.
    MovedAndDeleted,
}

impl Fate {
    pub fn is_of_old(self) -> bool {
        matches!(self, Self::Deleted | Self::MovedFrom | Self::MovedAndDeleted)
    }

    /// For a pair in which either may be absent.
    pub fn of<T>(old: Option<T>, new: Option<T>) -> Self {
        match (old, new) {
            (None, _) => Self::Inserted,
            (_, None) => Self::Deleted,
            _ => Self::Kept,
        }
    }
}

impl<'a> Marker<'a> {
    pub fn new(old: &'a Version<'a>, new: &'a Version<'a>, by: &Attribution) -> Self {
        let date = by.local_date().map(|date| format!(r#" w:date="{date}""#)).unwrap_or_default();
        let (differences, written, imports, bookmarks, steps, notes, margins, failure) = Default::default();
        Self {
            old: old.story(0),
            new: new.story(0),
            target: new.docx.part_name(0),
            draft: Draft::new(new.docx),
            ids: RevisionIds::avoiding(&new.docx.annotation_ids),
            stamp: format!(r#" w:author="{}"{date}"#, escape(by.author.replace(|it| !can_hold(it), ""))),
            token: by.token,
            differences,
            written,
            imports,
            bookmarks,
            steps,
            notes,
            margins,
            failure,
        }
    }

    /// Also returns the other names that the old version's bookmarks need.
    pub fn document(mut self) -> Result<(Marked<'a>, HashMap<String, String>), Refusal> {
        let [old, new] = [self.old, self.new].map(|story| story.xml().get(story.version.docx.body));
        let last_section = |body: Element<'a>| body.children().last().filter(|it| it.tag() == Tag::Section);
        let mut content = self.container(Some(old), Some(new));
        content += &self.last_section(last_section(old), last_section(new));
        self.finish_part(new.xml().root(), vec![new.refilled(content)]);
        self.finish_notes()?;
        let not_marked = self.finish_definitions()?;
        let marked = Marked { draft: self.draft, differences: self.differences, not_marked };
        self.failure.map_or(Ok((marked, self.bookmarks.displaced(self.token))), Err)
    }

    /// The content of a body, a header, a note or a text box.
    pub fn container(&mut self, old: Option<Element<'a>>, new: Option<Element<'a>>) -> String {
        let (old_blocks, new_blocks) = (self.old.blocks(old), self.new.blocks(new));
        self.contents(&old_blocks, &new_blocks, old, false)
    }

    /// `is_enclosed` says that it comes or goes with its row, last mark and all.
    pub fn contents(
        &mut self,
        old: &[Block<'a>],
        new: &[Block<'a>],
        around_old: Option<Element>,
        is_enclosed: bool,
    ) -> String {
        let mut flow = Flow::default();
        self.blocks(&mut flow, old, new, around_old.map_or(0..0, Element::content_span));
        self.lay_out(flow, is_enclosed)
    }

    /// Works in other parts. The old one does not matter where nothing is taken from it, and so the new one.
    pub fn within<T>(&mut self, parts: [Option<usize>; 2], target: String, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (self.old, self.new, replace(&mut self.target, target));
        (self.old.part, self.new.part) = (parts[0].unwrap_or(0), parts[1].unwrap_or(0));
        let result = work(self);
        (self.old, self.new, self.target) = outer;
        result
    }

    /// The start tag of a revision, without its brackets.
    pub fn revision(&mut self, name: &str) -> String {
        format!(r#"w:{name} w:id="{}"{}"#, self.ids.allocate(), self.stamp)
    }

    /// Notes that what `work` marks is a difference at these bytes of the old part.
    pub fn at<T>(&mut self, place: Range<usize>, work: impl FnOnce(&mut Self) -> T) -> T {
        let first = self.ids.last() + 1;
        let result = work(self);
        self.differences.push(Difference { place: (self.old.part, place), ids: first..self.ids.last() + 1 });
        result
    }

    pub fn checked<T>(&mut self, result: Result<T, Refusal>) -> Option<T> {
        result.map_err(|refusal| self.failure.get_or_insert(refusal)).ok()
    }

    fn blocks(&mut self, flow: &mut Flow<'a>, old: &[Block<'a>], new: &[Block<'a>], around_old: Range<usize>) {
        let Alignment { mut steps, moves } = aligned(old, new);
        // The last mark of a deleted control has to stay in it, and so must be the last before a table or the end.
        for gap in steps.split_mut(|step| matches!(step, Step::Pair(..))) {
            let deleted = gap.iter().take_while(|step| matches!(step, Step::Old(_))).count();
            if matches!(gap[..deleted].last(), Some(Step::Old(index)) if old[*index].summary.kind == Kind::Control) {
                gap.rotate_left(deleted);
            }
        }
        let (gaps, mut next_old, mut names) = (gaps(old, around_old), 0, HashMap::new());
        for step in steps {
            self.steps += 1;
            flow.step = Some(self.steps);
            let (side, index) = match step {
                Step::Pair(one, other) => {
                    next_old = one.end;
                    self.pair(flow, &old[one], &new[other]);
                    continue;
                }
                Step::Old(index) => (0, index),
                Step::New(index) => (1, index),
            };
            let block = &[old, new][side][index];
            let place = if side == 0 { block.element().map_or(0..0, Element::span) } else { gaps[next_old].clone() };
            next_old += 1 - side;
            flow.step.take_if(|_| block.summary.kind == Kind::Loose);
            let is_trifle = block.summary.kind == Kind::Paragraph && block.summary.is_blank && !self.old.is_exact();
            match moves[side].get(&index) {
                _ if (is_trifle || block.summary.kind == Kind::Loose) && side == 1 => self.keep(flow, None, block),
                _ if is_trifle => {}
                _ if block.summary.kind == Kind::Loose => self.whole(flow, block.pieces(), Fate::Deleted),
                None => self.at(place, |marker| marker.lone(flow, block, [Fate::Deleted, Fate::Inserted][side])),
                Some(&other) => self.at(place, |marker| {
                    let goes_with = |step| {
                        moves[side].get(&index.wrapping_add_signed(step)) == Some(&other.wrapping_add_signed(step))
                    };
                    let (from, kind) = [(index, "moveFrom"), (other, "moveTo")][side];
                    if !goes_with(-1) {
                        let name = names
                            .entry(from)
                            .or_insert_with(|| format!("move{}_{}", marker.token, marker.ids.allocate()));
                        flow.push(&format!(r#"<{} w:name="{name}"/>"#, marker.revision(&format!("{kind}RangeStart"))));
                        flow.open_move = marker.ids.last();
                    }
                    match side {
                        0 => marker.whole(flow, block.pieces(), Fate::MovedFrom),
                        _ if old[other].summary.key == block.summary.key => {
                            marker.whole(flow, block.pieces(), Fate::MovedTo)
                        }
                        _ => marker.words(flow, old[other].pieces(), block.pieces(), Fate::MovedTo),
                    }
                    if !goes_with(1) {
                        let end = format!(r#"<w:{kind}RangeEnd w:id="{}"/>"#, flow.open_move);
                        flow.lines.push(Line::Passing(end.into(), Fate::Kept));
                    }
                }),
            }
        }
    }

    fn pair(&mut self, flow: &mut Flow<'a>, old: &[Block<'a>], new: &[Block<'a>]) {
        match (old, new) {
            ([old], [new]) if old.is_surely(new) => self.keep(flow, Some(old), new),
            ([old], [new]) if old.summary.kind == Kind::Table => {
                flow.lines.push(Line::Barrier(self.table_part(Some(old), Some(new)).into()));
            }
            (
                [old @ Block { body: Body::Container(one, _), .. }],
                [new @ Block { body: Body::Container(other, _), .. }],
            ) => {
                // No revision changes how a control is set up, so the old one goes from around the new one.
                let [start, end] = match self.old.container_key(*one) == self.new.container_key(*other) {
                    true => self.edges(*other, Fate::Kept),
                    false => {
                        let ([start, end], inner) =
                            (self.edges(*one, Fate::Deleted), self.edges(*other, Fate::Inserted));
                        [start + &inner[0], inner[1].clone() + &end]
                    }
                };
                flow.lines.push(Line::Barrier(start.into()));
                self.blocks(flow, old.inner(), new.inner(), one.span());
                flow.lines.push(Line::End(end.into()));
            }
            _ => {
                let (lines, last_id) = (flow.lines.len(), self.ids.last());
                let [old_pieces, new_pieces] =
                    [old, new].map(|side| side.iter().flat_map(Block::pieces).cloned().collect::<Vec<_>>());
                let differences = self.differences.len();
                self.words(flow, &old_pieces, &new_pieces, Fate::Kept);
                let is_untouched = self.differences.len() == differences && self.ids.last() == last_id;
                if let ([old], [new], true) = (old, new, is_untouched) {
                    flow.lines.truncate(lines);
                    self.keep(flow, Some(old), new);
                }
            }
        }
    }

    /// Copies a block of the new version.
    fn keep(&mut self, flow: &mut Flow<'a>, old: Option<&Block<'a>>, new: &Block<'a>) {
        if let Body::Container(element, _) = new.body {
            return flow.lines.push(Line::Barrier(element.source().into()));
        }
        for piece in new.pieces() {
            let (paragraph, old) = match piece.content {
                Content::Mark(paragraph) => (paragraph, old.and_then(Block::element)),
                Content::Aside(Aside::Mark(paragraph)) => (paragraph, None),
                Content::Aside(aside @ (Aside::Block(_) | Aside::Edge(_))) => {
                    self.aside(flow, piece, aside, Fate::Kept);
                    continue;
                }
                _ => continue,
            };
            let start =
                paragraph.child(Tag::ParagraphProperties).map_or(paragraph.content_span().start, |it| it.span().end);
            let content = Cow::Borrowed(&paragraph.xml().text()[start..paragraph.content_span().end]);
            flow.end_line_with(content, old, Some(paragraph), Fate::Kept);
        }
    }

    /// Writes a block that only one version has.
    fn lone(&mut self, flow: &mut Flow<'a>, block: &Block<'a>, fate: Fate) {
        match &block.body {
            Body::Paragraph(pieces) => self.whole(flow, pieces, fate),
            Body::Container(..) if block.summary.kind == Kind::Table => {
                let table = self.table_part(fate.is_of_old().then_some(block), (!fate.is_of_old()).then_some(block));
                flow.lines.push(Line::Passing(table.into(), fate));
            }
            Body::Container(control, blocks) => {
                let [start, end] = self.edges(*control, fate);
                flow.lines.push(Line::Passing(start.into(), Fate::Kept));
                blocks.iter().for_each(|inner| self.lone(flow, inner, fate));
                flow.lines.push(Line::Passing(end.into(), Fate::Kept));
            }
        }
    }
}

impl Block<'_> {
    /// Whether nothing in or behind the two can differ.
    pub fn is_surely(&self, other: &Self) -> bool {
        let [one, other] = [&self.summary, &other.summary];
        (one.key, one.look) == (other.key, other.look) && !one.reaches_out && !other.reaches_out
    }
}

pub fn aligned(old: &[Block], new: &[Block]) -> Alignment {
    align(&old.iter().map(|it| &it.summary).collect::<Vec<_>>(), &new.iter().map(|it| &it.summary).collect::<Vec<_>>())
}

/// Before each block and after the last: the bytes between the nearest blocks that are compared.
pub fn gaps(blocks: &[Block], around: Range<usize>) -> Vec<Range<usize>> {
    let mut gaps = vec![around; blocks.len() + 1];
    for (index, block) in blocks.iter().enumerate() {
        gaps[index + 1].start = block.element().map_or(gaps[index].start, |it| it.span().end);
    }
    for (index, block) in blocks.iter().enumerate().rev() {
        let first_piece = block.pieces().iter().find(|it| !it.is_aside()).map(|it| it.at);
        gaps[index].end = first_piece.or(block.element().map(|it| it.span().start)).unwrap_or(gaps[index + 1].end);
    }
    gaps
}
