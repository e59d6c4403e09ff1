//! Finds which blocks of two versions stand for each other: first the identical ones, then those that are alike.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::likeness::{Kind, Summary, likeliest};
use super::version::hash;

const ALIKE: f32 = 0.45;
const ALIKE_FOR_A_MOVE: f32 = 0.75;
/// Between two anchors, each block is held against each other up to this many on a side.
const WINDOW: usize = 24;
/// So many unlike paragraphs in the place of as many others are still taken for new wordings of those.
const MOST_REWORDED: usize = 3;
const MOST_JOINED: usize = 16;

#[derive(Clone)]
pub enum Step {
    /// One side has several paragraphs where they were split or joined.
    Pair(Range<usize>, Range<usize>),
    Old(usize),
    New(usize),
}

pub struct Alignment {
    pub steps: Vec<Step>,
    /// By old index, the new one. And the reverse.
    pub moves: [HashMap<usize, usize>; 2],
}

type Pair = (usize, usize);

struct Aligner<'s> {
    sides: [&'s [&'s Summary]; 2],
    /// In order.
    pairs: Vec<Pair>,
    moves: [HashMap<usize, usize>; 2],
}

pub fn align(old: &[&Summary], new: &[&Summary]) -> Alignment {
    let mut aligner = Aligner { sides: [old, new], pairs: Vec::new(), moves: Default::default() };
    // Blank paragraphs are all the same, and would pull the others out of line.
    aligner.fill_gaps(false, |old, new| common(&keys(old, |it| it.key), &keys(new, |it| it.key)));
    aligner.find_identical_moves();
    aligner.fill_gaps(false, alike);
    aligner.find_changed_moves();
    aligner.fill_gaps(true, by_position);
    aligner.finish()
}

impl Aligner<'_> {
    /// Runs `pair` on the free blocks between each two pairs.
    fn fill_gaps(&mut self, with_blanks: bool, pair: impl Fn(&[&Summary], &[&Summary]) -> Vec<Pair>) {
        let (mut pairs, mut start) = (Vec::new(), (0, 0));
        for &end in self.pairs.iter().chain([&(self.sides[0].len(), self.sides[1].len())]) {
            let [old, new] = [(0, start.0..end.0), (1, start.1..end.1)].map(|(side, range)| {
                range
                    .filter(|index| self.is_free(side, *index) && (with_blanks || !self.sides[side][*index].is_blank))
                    .collect::<Vec<_>>()
            });
            if !old.is_empty() && !new.is_empty() {
                let found = pair(&self.summaries(0, &old), &self.summaries(1, &new));
                pairs.extend(found.into_iter().map(|(one, other)| (old[one], new[other])));
            }
            pairs.push(end);
            start = (end.0 + 1, end.1 + 1);
        }
        pairs.pop();
        self.pairs = pairs;
    }

    fn find_identical_moves(&mut self) {
        let [old, new] = self.unpaired(|it| it.can_move);
        let mut by_key = HashMap::<_, VecDeque<_>>::new();
        new.into_iter().for_each(|index| by_key.entry(self.sides[1][index].key).or_default().push_back(index));
        for from in old {
            by_key
                .get_mut(&self.sides[0][from].key)
                .and_then(VecDeque::pop_front)
                .into_iter()
                .for_each(|to| self.add_move(from, to));
        }
    }

    fn find_changed_moves(&mut self) {
        let [old, new] = self.unpaired(|it| it.can_change_in_move);
        if old.is_empty() || new.is_empty() {
            return;
        }
        for (from, to) in old.iter().zip(likeliest(&self.summaries(0, &old), &self.summaries(1, &new))) {
            let is_it = |to: &usize| {
                self.is_free(1, *to) && self.sides[0][*from].likeness(self.sides[1][*to]) >= ALIKE_FOR_A_MOVE
            };
            to.map(|to| new[to]).filter(is_it).into_iter().for_each(|to| self.add_move(*from, to));
        }
    }

    fn add_move(&mut self, from: usize, to: usize) {
        self.moves[0].insert(from, to);
        self.moves[1].insert(to, from);
    }

    fn finish(self) -> Alignment {
        let (mut steps, mut done) = (Vec::new(), [0, 0]);
        let end = (self.sides[0].len(), self.sides[1].len());
        for (index, &(old, new)) in self.pairs.iter().enumerate() {
            let next = self.pairs.get(index + 1).unwrap_or(&end);
            let [old, new] = self.with_joined([old..old + 1, new..new + 1], [done[0]..next.0, done[1]..next.1]);
            steps.extend((done[0]..old.start).map(Step::Old).chain((done[1]..new.start).map(Step::New)));
            done = [old.end, new.end];
            steps.push(Step::Pair(old, new));
        }
        steps.extend((done[0]..end.0).map(Step::Old).chain((done[1]..end.1).map(Step::New)));
        Alignment { steps, moves: self.moves }
    }

    /// Takes in the neighbours, within `room`, whose words only the other side of the pair accounts for.
    fn with_joined(&self, mut pair: [Range<usize>; 2], room: [Range<usize>; 2]) -> [Range<usize>; 2] {
        let [old, new] = [0, 1].map(|side| self.sides[side][pair[side].start]);
        if old.kind != Kind::Paragraph || old.key == new.key || pair == room {
            return pair;
        }
        let mut words = [old.words().clone(), new.words().clone()];
        for _ in 0..MOST_JOINED {
            let beside = |side: usize| {
                [Some(pair[side].end), pair[side].start.checked_sub(1)].into_iter().flatten().map(move |it| (side, it))
            };
            let belongs = |&(side, index): &(usize, usize)| {
                room[side].contains(&index)
                    && self.is_free(side, index)
                    && self.sides[side][index].kind == Kind::Paragraph
                    && {
                        let (own, other, more) = (&words[side], &words[1 - side], self.sides[side][index].words());
                        more.size() > 0 && 10 * (own.with(more).shared(other) - own.shared(other)) >= 7 * more.size()
                    }
            };
            let Some((side, index)) = beside(0).chain(beside(1)).find(belongs) else { break };
            words[side] = words[side].with(self.sides[side][index].words());
            pair[side] = pair[side].start.min(index)..pair[side].end.max(index + 1);
        }
        pair
    }

    fn unpaired(&self, is_wanted: fn(&Summary) -> bool) -> [Vec<usize>; 2] {
        [0, 1].map(|side| {
            let mut paired = self.pairs.iter().map(|pair| [pair.0, pair.1][side]).peekable();
            let unpaired = (0..self.sides[side].len()).filter(|index| paired.next_if_eq(index).is_none());
            unpaired.filter(|index| self.is_free(side, *index) && is_wanted(self.sides[side][*index])).collect()
        })
    }

    fn is_free(&self, side: usize, index: usize) -> bool {
        self.sides[side][index].kind != Kind::Loose && !self.moves[side].contains_key(&index)
    }

    fn summaries(&self, side: usize, indexes: &[usize]) -> Vec<&Summary> {
        indexes.iter().map(|index| self.sides[side][*index]).collect()
    }
}

/// The indexes of a long common subsequence.
pub fn common<T: Eq + Hash + Ord>(old: &[T], new: &[T]) -> Vec<Pair> {
    if old == new {
        return (0..old.len()).map(|index| (index, index)).collect();
    }
    let equal = capture_diff_slices(Algorithm::Myers, old, new).into_iter().filter(|step| step.tag() == DiffTag::Equal);
    equal.flat_map(|step| step.old_range().zip(step.new_range())).collect()
}

fn keys<T>(summaries: &[&Summary], key: impl Fn(&Summary) -> T) -> Vec<T> {
    summaries.iter().map(|it| key(it)).collect()
}

fn alike(old: &[&Summary], new: &[&Summary]) -> Vec<Pair> {
    if old.len() * new.len() <= WINDOW * WINDOW {
        return most_alike(old, new);
    }
    let likely = likeliest(old, new)
        .into_iter()
        .zip(old)
        .map(|(index, it)| index.filter(|index| it.likeness(new[*index]) >= ALIKE));
    let anchors = common(&likely.collect::<Vec<_>>(), &(0..new.len()).map(Some).collect::<Vec<_>>());
    let (mut pairs, mut start) = (Vec::new(), (0, 0));
    for end in anchors.into_iter().chain([(old.len(), new.len())]) {
        let lengths = (end.0 - start.0, end.1 - start.1);
        let windows = lengths.0.min(lengths.1).div_ceil(WINDOW);
        let share = |length: usize, window: usize| (length as u64 * window as u64 / windows as u64) as usize;
        let corner = |window| (start.0 + share(lengths.0, window), start.1 + share(lengths.1, window));
        for (from, to) in (0..windows).map(|window| (corner(window), corner(window + 1))) {
            let found = most_alike(&old[from.0..to.0], &new[from.1..to.1]);
            pairs.extend(found.into_iter().map(|(one, other)| (from.0 + one, from.1 + other)));
        }
        pairs.push(end);
        start = (end.0 + 1, end.1 + 1);
    }
    pairs.pop();
    pairs
}

/// The pairs in order whose likeness adds up to most.
fn most_alike(old: &[&Summary], new: &[&Summary]) -> Vec<Pair> {
    let mut best = vec![vec![0.0f32; new.len() + 1]; old.len() + 1];
    for (one, other) in (0..old.len()).rev().flat_map(|one| (0..new.len()).rev().map(move |other| (one, other))) {
        let paired = Some(old[one].likeness(new[other]))
            .filter(|it| *it >= ALIKE)
            .map_or(0.0, |it| it + best[one + 1][other + 1]);
        best[one][other] = paired.max(best[one + 1][other]).max(best[one][other + 1]);
    }
    let (mut pairs, mut one, mut other) = (Vec::new(), 0, 0);
    while one < old.len() && other < new.len() {
        if best[one][other] == best[one + 1][other] {
            one += 1;
        } else if best[one][other] == best[one][other + 1] {
            other += 1;
        } else {
            pairs.push((one, other));
            (one, other) = (one + 1, other + 1);
        }
    }
    pairs
}

/// For what has nothing in common. Two tables side by side would become one, so a table always takes another's place.
fn by_position(old: &[&Summary], new: &[&Summary]) -> Vec<Pair> {
    let is_worded = |it: &Summary| !it.is_blank && matches!(it.kind, Kind::Paragraph | Kind::Row);
    let counts = [old, new].map(|side| side.iter().filter(|it| is_worded(it)).count());
    let are_reworded = counts[0] == counts[1] && (counts[0] <= MOST_REWORDED || old[0].kind == Kind::Row);
    let key = |side: usize| {
        move |it: &Summary| {
            let is_apart = is_worded(it) && !are_reworded;
            hash((it.kind, it.is_blank && it.kind == Kind::Paragraph, is_apart.then_some(side)))
        }
    };
    common(&keys(old, key(0)), &keys(new, key(1)))
}
