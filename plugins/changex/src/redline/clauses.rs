//! What belongs to a clause, so that a new one goes after all of it.

use super::layout::Home;
use super::paragraph::Paragraph;
use super::{Redline, Revision};
use crate::docx::{Element, ElementId, Tag};
use crate::op::{Op, Rules, Side};
use crate::refusal::{Code, Refusal};

/// A list's definition, and a depth in it.
type Level = (u32, usize);

impl Redline {
    /// Where a paragraph goes that is asked for beside `anchor`. `moving` has the nodes that go there.
    pub(super) fn place_for(
        &self,
        new: &Paragraph,
        moving: &[usize],
        (anchor, side): (usize, Side),
        rules: Rules,
    ) -> (usize, Side) {
        let level = self.level_of(self.item_of(new, self.xml(anchor)));
        // What follows a deleted clause is left to the one that replaces it.
        let is_after_clause = side == Side::After && rules == Rules::Drafting && !self.is_removed(anchor);
        let level = level.filter(|level| is_after_clause && self.level(anchor).is_some_and(|own| own.0 == level.0));
        let Some(level) = level else { return (anchor, side) };
        let (owned, next) = self.owned_by(anchor, level, moving);
        let is_beside = |node: &usize| self.container(*node) == self.container(anchor);
        match (owned.last(), next.filter(is_beside)) {
            (Some(last), Some(next)) if !is_beside(last) => (next, Side::Before),
            _ => (owned.into_iter().rfind(is_beside).unwrap_or(anchor), Side::After),
        }
    }

    /// A clause with its sub-clauses and closing words, or a heading with all that is under it.
    pub(super) fn whole_clause(&self, node: usize) -> Result<Vec<usize>, Refusal> {
        let numbered = self.level(node).map(|level| self.owned_by(node, level, &[]).0).unwrap_or_default();
        let is_under = |other: &usize| {
            let is_peer =
                self.level(node).zip(self.level(*other)).is_some_and(|(own, it)| own.0 == it.0 && it.1 <= own.1);
            !is_peer && self.heading_level(node).is_some_and(|own| self.heading_level(*other).is_none_or(|it| it > own))
        };
        let headed: Vec<_> = self.following(node).take_while(is_under).collect();
        let owned = if self.level(node).is_some() && !numbered.is_empty() { numbered } else { headed };
        match owned.iter().find(|it| self.container(**it) != self.container(node)) {
            None => Ok([vec![node], owned].concat()),
            Some(inner) => Err(Code::UnsupportedEdit.because(format!(
                "this clause has a table or a text box at {}, which Word cannot track as moved. Move its paragraphs \
                 with move_paragraph, and make the table anew",
                self.node_id(*inner)
            ))),
        }
    }

    /// Says so if an op, which is about to be applied, takes a clause away from its sub-clauses.
    pub fn orphans_note(&self, op: &Op) -> Option<String> {
        let (Op::DeleteParagraph { node_id, .. } | Op::MoveParagraph { node_id, with_sub_clauses: false, .. }) = op
        else {
            return None;
        };
        let node = self.find(node_id).ok()?;
        let (owned, _) = self.owned_by(node, self.level(node)?, &[]);
        let items: Vec<_> =
            owned.into_iter().filter(|node| self.level(*node).is_some()).map(|node| self.node_id(node)).collect();
        let (first, last) = (items.first()?, items.last()?);
        let range = if first == last { (*first).into() } else { format!("{first} to {last}") };
        Some(format!(
            "Its sub-clauses ({range}) stay, and now belong to the clause before them. Delete them too, use move_clause, or insert a clause in its place."
        ))
    }

    /// Says so if an op that was applied put its paragraph further on than it was asked to.
    pub fn placement_note(&self, anchor_id: &str, revision: Revision) -> Option<String> {
        let (anchor, node) = (self.find(anchor_id).ok()?, *self.touched.get(&revision)?);
        self.level(anchor)?;
        let (owned, _) = self.owned_by(anchor, self.level(node)?, &[]);
        let is_next = self.following(anchor).nth(owned.len()) == Some(node);
        owned.last().filter(|_| is_next).map(|last| {
            format!("It went after {}, so that {anchor_id} keeps what belongs to it. To go ahead of that, use position before.", self.node_id(*last))
        })
    }

    /// The nodes after a clause that an item of this level would take from it, and the node after those.
    fn owned_by(&self, clause: usize, (list, depth): Level, moving: &[usize]) -> (Vec<usize>, Option<usize>) {
        let (mut passed, mut owned) = (Vec::new(), 0);
        let introduces = || self.paragraph(clause).text().trim_end().ends_with([':', '：']);
        let (is_heading, mut last_text) = (self.heading_level(clause).is_some(), 0);
        for node in self.following(clause).filter(|node| !moving.contains(node)) {
            let is_beside = self.container(node) == self.container(clause);
            let level = self.level(node).filter(|_| is_beside);
            let is_deeper =
                level.is_some_and(
                    |(other, deeper)| {
                        if other == list { deeper > depth } else { is_heading || owned > 0 || introduces() }
                    },
                );
            let is_new_heading = is_beside && !is_deeper && self.heading_level(node).is_some();
            let is_same_text = passed.first().is_none_or(|first| self.style_name(*first) == self.style_name(node));
            let is_body = is_heading && level.is_none() && is_same_text && owned == passed.len();
            // Text without a number between two items of one level goes on from the first.
            if level == Some((list, depth)) {
                owned = last_text;
            }
            passed.push(node);
            if level.is_some() && !is_deeper || is_new_heading {
                break;
            }
            if !is_beside || self.paragraph(node).visible().next().is_some() {
                last_text = passed.len();
                owned = if is_deeper || is_body { last_text } else { owned };
            }
        }
        let next = passed.get(owned).copied();
        passed.truncate(owned);
        (passed, next)
    }

    /// The nodes after one, up to the end of the body, cell or note that it is in.
    pub(super) fn following(&self, node: usize) -> impl Iterator<Item = usize> {
        let (part, xml) = (self.part(node), self.xml(node));
        let span = self.container(node).0.map_or(0..usize::MAX, |id| xml.get(id).span());
        let later = self.nodes_from(self.host(node).unwrap_or(0)).skip_while(move |it| *it != node).skip(1);
        let is_inside = move |it: &usize| {
            self.part(*it) == part && self.host_element(*it).is_none_or(|host| span.contains(&host.span().start))
        };
        later.take_while(is_inside).filter(|it| !self.is_removed(*it))
    }

    /// Its cell, text box or note in the source, and its cell in a new table.
    pub(super) fn container(&self, node: usize) -> (Option<ElementId>, Option<(usize, usize)>) {
        let is_container = |it: &Element| matches!(it.tag(), Tag::Cell | Tag::TextBox | Tag::Note);
        let new_cell = match self.layout.homes.get(&node) {
            Some(&Home::Cell { row, column }) => self.layout.rows[row].table.map(|_| (row, column)),
            _ => None,
        };
        (self.host_element(node).and_then(|host| host.ancestors().find(is_container)).map(|it| it.id), new_cell)
    }

    fn level(&self, node: usize) -> Option<Level> {
        self.level_of(self.list_item(node))
    }

    fn level_of(&self, item: Option<(u32, usize)>) -> Option<Level> {
        item.and_then(|(id, depth)| Some((self.docx.lists().definition(id)?, depth)))
    }
}
