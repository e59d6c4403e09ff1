//! A source with its untracked changes marked keeps the ids of its paragraphs and revisions.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::{Docx, Pending};

/// Paragraphs that follow each other in both: the index of the first in the marked file and in the source.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stretch {
    pub marked: usize,
    pub source: usize,
    pub length: usize,
}

impl Docx {
    /// Paragraphs and revisions that the source lacks are numbered after its own.
    pub fn adopt_ids(&mut self, source: &Self, stretches: &[Stretch]) {
        let length = |it: &Stretch| it.length.min(source.nodes.len());
        let pairs = stretches
            .iter()
            .flat_map(|it| (it.marked..=usize::MAX).zip(source.nodes.iter().skip(it.source)).take(length(it)));
        let (known, mut added) = (pairs.collect::<HashMap<_, _>>(), 0);
        for (index, node) in self.nodes.iter_mut().enumerate() {
            (node.id, node.ordinal) = known.get(&index).map(|it| (it.id.clone(), it.ordinal)).unwrap_or_else(|| {
                added += 1;
                (format!("p:u{added}"), source.nodes.len() + added)
            });
        }
        self.node_by_id = self.nodes.iter().enumerate().map(|(index, node)| (node.id.clone(), index)).collect();

        let mut found = HashMap::<_, VecDeque<_>>::new();
        self.revisions()
            .iter()
            .enumerate()
            .for_each(|(index, it)| found.entry(self.identity(it)).or_default().push_back(index));
        let kept: Vec<_> =
            source.revisions().iter().map(|it| found.get_mut(&source.identity(it))?.pop_front()).collect();
        let mut new: Vec<_> = found.into_values().flatten().collect();
        new.sort_unstable();
        let mut new = new.into_iter();
        let mut order: Vec<_> = kept.into_iter().filter_map(|index| index.or_else(|| new.next())).collect();
        order.extend(new);
        let numbers: HashMap<_, _> = order.iter().copied().zip(0..).collect();
        let mut all: Vec<_> = self.revisions.take().into_iter().flatten().map(Some).collect();
        let renumbered = order.iter().filter_map(|index| all[*index].take()).map(|mut pending| {
            pending.part_of = pending.part_of.map(|whole| numbers[&whole]);
            pending
        });
        (self.revisions, self.is_marked) = (renumbered.collect::<Vec<_>>().into(), true);
    }

    /// What a revision is known by in both.
    pub fn identity(&self, pending: &Pending) -> (String, String, Option<String>) {
        let first = self.part(pending.part).xml.get(pending.elements[0]);
        (self.part_name(pending.part), pending.author.clone(), first.attribute("id").map(Into::into))
    }
}
