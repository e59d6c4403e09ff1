//! Splits and joins paragraphs.
//!
//! What is split off is a new node that holds some of the source's text. In the file it gets the source's mark, and the
//! text before it a new one. Joined paragraphs of the source stay two nodes, as they are after the other side's join.

use std::mem::take;

use super::ending::neighbour;
use super::item::{Change, Item, Kind, Origin, Piece};
use super::layout::{Entry, Gap};
use super::look::Lens;
use super::paragraph::{Paragraph, Split};
use super::structure::outside_controls;
use super::{Redline, Revision};
use crate::docx::{Control, Element, ElementId, Tag};
use crate::op::Side;
use crate::refusal::{Code, Refusal};

impl Redline {
    /// Returns the node of the second half.
    pub(super) fn split(
        &mut self,
        node: usize,
        (anchor, occurrence): (&str, Option<usize>),
        side: Side,
        revision: Revision,
    ) -> Result<usize, Refusal> {
        let (paragraph, lens) = (self.paragraph(node), self.lens(node));
        if paragraph.moved.is_some() {
            return Err(unsupported(
                "a paragraph that this journal moved cannot be split. Reject the move, or save and reopen",
            ));
        }
        let in_place = self.element_in_place(node);
        if in_place.is_some_and(|it| {
            outside_controls(it, Side::After).id != it.id || Control::around(it).any(Control::has_state)
        }) {
            return Err(unsupported("this paragraph is the value of a content control, which cannot be split"));
        }
        let (text, quoted) = (paragraph.shown(), paragraph.range_in_text(&paragraph.select(anchor, occurrence)?));
        // The space stays at the end of the first half, where nobody sees it.
        let point = text.len() - text[if side == Side::After { quoted.end } else { quoted.start }..].trim_start().len();
        if text[..point].trim().is_empty() || point == text.len() {
            return Err(Code::InvalidArgument.because("that is an end of the paragraph. Use insert_paragraph there"));
        }
        let source = paragraph.split.map(|it| it.source).or(in_place.map(|_| node));
        let halves = self.copies(node).iter().map(|copy| copy.clone().split_at(point, revision, &lens));
        let (heads, mut tails): (Vec<_>, Vec<_>) = halves.collect::<Result<Vec<_>, _>>()?.into_iter().unzip();
        tails.iter_mut().for_each(|tail| tail.split = source.map(|source| Split { source, deleted: None }));
        *self.copies(node) = heads;

        let tail = self.add(Paragraph::default(), format!("p:n{}", revision + 1), revision);
        self.edited.insert(tail, tails);
        match self.layout.homes.get(&node) {
            Some(home) => self.layout.put_beside(Entry::Paragraph(tail), Entry::Paragraph(node), *home, Side::After),
            None => {
                let gap = Gap::beside(lens.part, lens.xml().get(self.docx.nodes[node].element), Side::After);
                self.layout.put_in_gap(Entry::Paragraph(tail), gap, Some(node));
            }
        }
        self.note_reshaped([node, tail]);
        Ok(tail)
    }

    /// Joins a paragraph and the next. Returns the node that the text then starts in.
    pub(super) fn join(&mut self, first: usize, joint: &str, revision: Revision) -> Result<usize, Refusal> {
        if self.joins_next(first) {
            return Err(Code::InvalidArgument.because("this paragraph is joined to the next already"));
        }
        let is_boxed = |node: &usize| self.story(*node) != self.story(first);
        let second = self
            .following(first)
            .find(|node| !is_boxed(node))
            .filter(|it| self.container(*it) == self.container(first));
        let second = second.ok_or_else(|| unsupported("no paragraph follows this one in its body, cell or note"))?;
        let (lens, [one, other]) = (self.lens(first), [first, second].map(|node| self.paragraph(node).into_owned()));
        if one.moved.or(other.moved).is_some() {
            return Err(unsupported(
                "a paragraph that this journal moved cannot be joined. Reject the move, or save and reopen",
            ));
        }
        let is_new = |it: &Paragraph| it.element.is_none() && it.split.is_none();
        let (giver, taker) = match (is_new(&one), other.element.is_none()) {
            (true, _) if !is_new(&other) => (first, second),
            (_, true) => (second, first),
            _ => return self.join_sources([first, second], joint, revision).map(|()| first),
        };
        self.copies(first).iter_mut().for_each(|it| it.append(joint, revision, &lens));
        let given: Vec<_> = self.copies(giver).iter_mut().map(|it| take(&mut it.items)).collect();
        self.copies(giver).iter_mut().for_each(|it| it.remove(revision, false, lens.xml()));
        for (copy, paragraph) in self.copies(taker).iter_mut().enumerate() {
            let at = if taker == first { paragraph.items.len() } else { 0 };
            paragraph.items.splice(at..at, given.get(copy).unwrap_or(&given[0]).clone());
            if taker == second {
                paragraph.take_look(&one, revision, lens.xml());
            }
        }
        self.note_reshaped([giver, taker]);
        Ok(taker)
    }

    /// The source's paragraph whose mark ends a node.
    pub(super) fn ends_with(&self, node: usize) -> Option<Element<'_>> {
        let source = self.edited.get(&node).and_then(|copies| copies[0].split).map_or(node, |split| split.source);
        self.element_in_place(source).filter(|_| self.last_part(source) == node)
    }

    /// The last node that was split off a node of the source and is not deleted, or else that node.
    pub(super) fn last_part(&self, source: usize) -> usize {
        let Some(element) = self.element_in_place(source).filter(|_| self.reshaped.contains(&source)) else {
            return source;
        };
        let after = self.layout.gaps.get(&Gap::beside(self.part(source), element, Side::After));
        let parts = after.into_iter().flat_map(|it| &it.entries).filter_map(|entry| match entry {
            Entry::Paragraph(node) => self.edited[node][0].split.filter(|it| it.deleted.is_none()).map(|_| *node),
            _ => None,
        });
        parts.last().unwrap_or(source)
    }

    /// Whether a mark of the source is gone once all is accepted, and its text goes on in the next paragraph.
    pub(super) fn loses_mark(&self, part: usize, paragraph: Element) -> bool {
        self.verdicts[part].loses_mark(paragraph) || self.layout.joined.contains_key(&(part, paragraph.id))
    }

    /// The node that shows the number of one that an op may have joined to an earlier one.
    pub(super) fn numbered_part(&self, node: usize) -> usize {
        if self.layout.joined.is_empty() { node } else { self.edge_of_joined(node, Side::Before) }
    }

    /// A move shows the source's whole paragraph at the old place.
    pub(super) fn check_not_reshaped(&self, node: usize) -> Result<(), Refusal> {
        let joins = |it: Element| self.layout.joined.contains_key(&(self.part(node), it.id));
        let is_joined =
            self.element_in_place(node).is_some_and(|it| joins(it) || neighbour(it, false).is_some_and(joins));
        let is_split =
            self.paragraph(node).split.is_some() || node < self.docx.nodes.len() && self.reshaped.contains(&node);
        match is_split || is_joined {
            false => Ok(()),
            true => Err(unsupported(&format!(
                "this journal split or joined {}, so it cannot be moved. Reject that, or save and reopen",
                self.node_id(node)
            ))),
        }
    }

    /// Gives the source's mark to the last of the paragraphs that were split off it, and deletes it for a join.
    pub(super) fn write_splits(
        &self,
        part: usize,
        element: ElementId,
        own: &mut Vec<Paragraph>,
        after: &mut Vec<Paragraph>,
    ) {
        for mut paragraph in take(after) {
            match after.iter_mut().rfind(|it| it.split.is_some()).or(own.last_mut()) {
                Some(earlier) if paragraph.removed => {
                    earlier.items.append(&mut paragraph.items);
                    earlier.tracked_controls.append(&mut paragraph.tracked_controls);
                }
                _ => after.push(paragraph),
            }
        }
        if let Some(last) = after.iter().rposition(|it| it.split.is_some()) {
            let parts = take(own).into_iter().chain(after.drain(..=last)).map(|it| (element, it)).collect();
            own.extend(self.spare_last_mark(part, parts).into_iter().map(|(_, it)| it));
        }
        if let (Some(revision), Some(last)) = (self.layout.joined.get(&(part, element)), own.last_mut()) {
            last.mark.get_or_insert(Change::Delete(*revision));
        }
    }

    fn join_sources(&mut self, [first, second]: [usize; 2], joint: &str, revision: Revision) -> Result<(), Refusal> {
        let (lens, model) = (self.lens(first), self.paragraph(first).into_owned());
        let source = model.split.map_or(first, |split| split.source);
        let mut marks = Vec::new();
        for (from, to) in self.docx.copies_of(source).zip(self.docx.copies_of(second)) {
            let between = std::iter::successors(Some(from), |it| neighbour(*it, true)).take_while(|it| it.id != to.id);
            marks.extend(
                between
                    .map(|it| (it.id, it.tag() == Tag::Paragraph && it.subtree().all(|it| it.tag() != Tag::Section))),
            );
            marks.push((to.id, from.parent().map(|it| it.id) == to.parent().map(|it| it.id)));
            if !marks.iter().all(|(_, is_plain)| *is_plain) {
                return Err(unsupported(
                    "a section break, a table or the edge of a content control lies between the two",
                ));
            }
            marks.pop();
        }
        self.layout.joined.extend(marks.into_iter().map(|(id, _)| ((lens.part, id), revision)));
        self.copies(first).iter_mut().for_each(|it| it.append(joint, revision, &lens));
        // The mark that stays is the last one, and with it the look.
        let last = self.edge_of_joined(second, Side::After);
        for node in [second, last] {
            self.copies(node).iter_mut().for_each(|it| it.take_look(&model, revision, lens.xml()));
        }
        Ok(())
    }

    fn note_reshaped(&mut self, nodes: [usize; 2]) {
        self.reshaped.extend(nodes);
        for node in nodes {
            let comments = self.edited[&node][0]
                .items
                .iter()
                .filter_map(|it| if let Item::CommentEnd(at) = it { Some(*at) } else { None });
            comments.for_each(|comment| self.discussion.move_to(comment, node));
        }
    }
}

impl Paragraph {
    /// At a byte of what it shows.
    fn split_at(mut self, point: usize, revision: Revision, lens: &Lens) -> Result<(Self, Self), Refusal> {
        let shown = self.shown();
        let drifted = || unsupported("the two copies of this text box differ. Split it in Word");
        let last = self.select_shown(shown.floor_char_boundary(point - 1)..point);
        let last =
            *(!last.0.is_empty()).then(|| self.isolate(&last)).ok_or_else(drifted)?.last().ok_or_else(drifted)?;
        let mut at = self.leave(last + 1, lens, |_| true);
        let closes = |item: &Item| match item {
            Item::Cut | Item::Close(_) | Item::CommentEnd(_) => true,
            Item::Bookmark(id, _) => lens.xml().get(*id).local_name() == "bookmarkEnd",
            Item::Markup(span) => lens.xml().text()[span.clone()].contains("RangeEnd"),
            Item::Piece(piece) => {
                piece.kind == Kind::Object
                    && (piece.role.is_some() || piece.element_name(lens.xml()).ends_with("Reference"))
            }
            _ => false,
        };
        at += self.items[at..].iter().take_while(|it| closes(it)).count();

        let (mut open, mut comments) = (Vec::new(), Vec::new());
        for item in &self.items[..at] {
            match item {
                Item::Open(id) => open.push(*id),
                Item::Close(_) => _ = open.pop(),
                Item::CommentStart(comment) => comments.push(*comment),
                Item::CommentEnd(comment) => comments.retain(|it| it != comment),
                _ => {}
            }
        }
        let is_in_field = self.field_spans().iter().any(|field| *field.start() < at && at <= *field.end());
        let with_role = |item: &Item| item.live().filter(|it| it.role.is_some()).map(|it| it.origin);
        let is_in_new_field = self.items[at..].iter().any(|it| {
            with_role(it).is_some_and(|origin| self.items[..at].iter().any(|it| with_role(it) == Some(origin)))
        });
        if is_in_field || is_in_new_field || open.iter().any(|id| !lens.xml().get(*id).tag().is_annotation()) {
            return Err(unsupported("that is inside a link, a field or a content control. Split before or after it"));
        }
        let mut items: Vec<_> = open.iter().copied().map(Item::Open).chain(self.items.split_off(at)).collect();
        items.retain(|it| !matches!(it, Item::CommentEnd(comment) if comments.contains(comment)));
        self.items.extend(open.into_iter().rev().map(Item::Close).chain(comments.into_iter().map(Item::CommentEnd)));
        let tail = Self {
            items,
            tracked_controls: self.tracked_controls.clone(),
            property_change: None,
            ..self.shell(Change::Insert(revision))
        };
        let is_box = |piece: &Piece| matches!(piece.origin, Origin::Source(id) if lens.xml().get(id).outermost(Tag::TextBox).next().is_some());
        let has_state = tail.inline_controls(lens.xml()).iter().any(|(control, _)| control.has_state());
        match has_state || tail.live().any(|(_, piece)| is_box(piece)) {
            true => Err(unsupported(
                "a text box, a check box, a list, a date or a bound control would be split off. Split after it",
            )),
            false => Ok((self, tail)),
        }
    }
}

fn unsupported(cause: &str) -> Refusal {
    Code::UnsupportedEdit.because(cause)
}
