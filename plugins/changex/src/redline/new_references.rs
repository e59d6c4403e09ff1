//! The cross-references that ops added. Each gets a bookmark of its own when it is saved.

use std::borrow::Cow;

use super::additions::bookmark_name;
use super::item::{Item, Origin, Piece};
use super::paragraph::Paragraph;
use super::references::{LOST, Updated};
use super::{Attribution, Edition, Redline, Revision};
use crate::refusal::{Code, Refusal};

/// A paragraph without a number is cited by its text, if that is no longer than a heading.
const LONGEST_CITED: usize = 120;

#[derive(Clone)]
pub struct NewReference {
    /// The node that it was put in.
    holder: usize,
    pub target: usize,
    shows_number: bool,
    first: String,
    /// What its target gave it last. What was typed into it stands until that changes.
    pub cited: String,
}

impl Redline {
    pub(super) fn cites_by_number(&self, target: usize) -> bool {
        self.number(self.numbered_part(target)).is_some_and(|it| it.number != "•")
    }

    /// What a reference to a paragraph shows.
    pub fn citation(&self, target: usize) -> Result<String, Refusal> {
        let cited = match self.number(self.numbered_part(target)).filter(|_| self.cites_by_number(target)) {
            Some(number) => number.citation().trim_end_matches('.').into(),
            None => self.paragraph(target).shown(),
        };
        match (1..=LONGEST_CITED).contains(&cited.trim().chars().count()) && self.part(target) == 0 {
            true => Ok(cited),
            false => Err(Code::InvalidArgument.because(format!(
                "{} is not a numbered clause or a heading of the body, so a reference has nothing to show",
                self.node_id(target)
            ))),
        }
    }

    pub(super) fn note_new_reference(&mut self, revision: Revision, [holder, target]: [usize; 2], cited: String) {
        let (shows_number, first) = (self.cites_by_number(target), cited.clone());
        self.references.new.insert(revision, NewReference { holder, target, shows_number, first, cited });
    }

    /// Those that are not deleted, each with its op and the node that has it now.
    pub(super) fn new_references(&self) -> impl Iterator<Item = (Revision, usize, &NewReference)> {
        self.references.new.iter().filter_map(|(revision, reference)| {
            let mut nodes = [reference.holder].into_iter().chain(self.reshaped.iter().copied());
            let holds_it = |node: &usize| {
                !self.is_removed(*node) && self.paragraph(*node).items.iter().any(|it| is_of(it, *revision))
            };
            Some((*revision, nodes.find(holds_it)?, reference))
        })
    }

    /// Returns those that changed.
    pub(super) fn update_new_references(&mut self) -> Vec<((usize, Origin), Updated)> {
        // One that repeats a text is left for Word to update, as those of the source are.
        let due = |it: &NewReference| match (
            self.is_removed(it.target),
            it.shows_number && self.cites_by_number(it.target),
        ) {
            (true, _) => Some(LOST.into()),
            (_, true) => self.citation(it.target).ok(),
            _ => Some(it.first.clone()),
        };
        let stale = self
            .new_references()
            .filter_map(|(revision, node, it)| Some((revision, node, due(it).filter(|due| *due != it.cited)?)));
        let mut updated = Vec::new();
        for (revision, node, after) in stale.collect::<Vec<_>>() {
            self.copies(node).iter_mut().for_each(|paragraph| paragraph.show_in_reference(revision, &after));
            let before =
                self.references.new.get_mut(&revision).map(|it| std::mem::replace(&mut it.cited, after.clone()));
            let node_id = self.node_id(node).into();
            updated.push((
                (node, Origin::Inserted(revision)),
                Updated { node_id, before: before.unwrap_or_default(), after },
            ));
        }
        updated
    }

    /// With the bookmarks that references need in a saved file.
    pub(super) fn with_new_bookmarks(&self, attributions: &[Attribution], edition: Edition) -> Cow<'_, Self> {
        let mut redline = self.with_moved_bookmarks(attributions, edition);
        for (revision, _, reference) in self.new_references().filter(|(.., it)| !self.is_removed(it.target)) {
            let target = &mut redline.to_mut().copies(reference.target)[0];
            target.add_bookmark(&bookmark_name(attributions[revision].token), 0..target.items.len(), None);
        }
        redline
    }
}

impl Paragraph {
    fn show_in_reference(&mut self, revision: Revision, text: &str) {
        let mut text = Some(text);
        for item in self.items.iter_mut().filter(|it| is_of(it, revision)) {
            *item = match (&*item, text.take()) {
                (Item::Piece(piece), Some(text)) => {
                    Item::Piece(Piece { text: text.into(), offset: 0, ..piece.clone() })
                }
                _ => Item::Cut,
            };
        }
    }
}

fn is_of(item: &Item, revision: Revision) -> bool {
    item.live().is_some_and(|piece| piece.origin == Origin::Inserted(revision))
}
