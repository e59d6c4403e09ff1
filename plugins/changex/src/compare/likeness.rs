//! What is known of a block for aligning it, and how alike two are.

use std::cell::OnceCell;
use std::cmp::Ordering;

use super::version::hash;
use crate::wording::tokens;

/// A pair of words in more blocks than this says nothing about which is which.
const MOST_HOLDERS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Paragraph,
    Table,
    Row,
    Cell,
    Control,
    /// Nothing in it is compared.
    Loose,
}

pub struct Summary {
    pub kind: Kind,
    pub text: String,
    /// Equal for the same content, and for the same formatting.
    pub key: u64,
    pub look: u64,
    pub is_blank: bool,
    /// Whether it has notes, text boxes, headers or bookmarks, which can differ although it does not.
    pub reaches_out: bool,
    /// The name of the first bookmark in it that a cross-reference may lead to.
    pub target: Option<u32>,
    pub can_move: bool,
    pub can_change_in_move: bool,
    words: OnceCell<Words>,
}

/// Each word's hash and length, sorted.
#[derive(Clone, Default)]
pub struct Words(Vec<(u32, u32)>);

impl Summary {
    pub fn new(kind: Kind, text: String) -> Self {
        let (key, look, is_blank, reaches_out, can_move, can_change_in_move, target, words) = Default::default();
        Self { kind, text, key, look, is_blank, reaches_out, can_move, can_change_in_move, target, words }
    }

    pub fn words(&self) -> &Words {
        self.words.get_or_init(|| Words::sorted(self.words_in_order().collect()))
    }

    /// From 0 to 1.
    pub fn likeness(&self, other: &Self) -> f32 {
        // A bookmark can be in only one place, and references must hold whichever way the changes are decided.
        if self.kind != other.kind || self.key == other.key || self.target.is_some() && self.target == other.target {
            return f32::from(self.kind == other.kind);
        }
        let (one, other) = (self.words(), other.words());
        let (shared, sizes) = (one.shared(other) as f32, [one.size() as f32, other.size() as f32]);
        // A sentence that was split off, or that grew, is all in the other.
        let contained = if one.0.len().min(other.0.len()) >= 4 { 0.6 * shared / sizes[0].min(sizes[1]) } else { 0.0 };
        contained.max(2.0 * shared / (sizes[0] + sizes[1]).max(1.0))
    }

    fn words_in_order(&self) -> impl Iterator<Item = (u32, u32)> {
        let words = tokens(&self.text).into_iter().filter(|it| it.starts_with(char::is_alphanumeric));
        words.map(|word| (hash(word) as u32, word.len() as u32))
    }

    fn word_pairs(&self) -> Vec<u32> {
        let words: Vec<_> = self.words_in_order().collect();
        let pairs = words.windows(2).map(|pair| pair[0].0.rotate_left(7) ^ pair[1].0);
        let pairs = pairs.chain(self.target.into_iter().flat_map(|target| vec![target; words.len() + 1])).collect();
        self.words.get_or_init(|| Words::sorted(words));
        pairs
    }
}

impl Words {
    fn sorted(mut words: Vec<(u32, u32)>) -> Self {
        words.sort_unstable();
        Self(words)
    }

    pub fn size(&self) -> u32 {
        self.0.iter().map(|(_, length)| length).sum()
    }

    pub fn with(&self, more: &Self) -> Self {
        Self::sorted([&self.0[..], &more.0].concat())
    }

    /// The size of the words that both have.
    pub fn shared(&self, other: &Self) -> u32 {
        let (mut one, mut other, mut shared) = (&self.0[..], &other.0[..], 0);
        while let ([first, rest @ ..], [second, others @ ..]) = (one, other) {
            match first.cmp(second) {
                Ordering::Less => one = rest,
                Ordering::Greater => other = others,
                Ordering::Equal => (one, other, shared) = (rest, others, shared + first.1),
            }
        }
        shared
    }
}

/// For each of `old`, the index of the one in `new` with which it shares most pairs of words that are rare there.
pub fn likeliest(old: &[&Summary], new: &[&Summary]) -> Vec<Option<usize>> {
    let pairs =
        new.iter().zip(0u32..).flat_map(|(it, index)| it.word_pairs().into_iter().map(move |pair| (pair, index)));
    let mut index: Vec<_> = pairs.collect();
    index.sort_unstable();
    index.dedup();
    let index: Vec<_> =
        index.chunk_by(|a, b| a.0 == b.0).filter(|it| it.len() <= MOST_HOLDERS).flatten().copied().collect();
    let holders =
        |pair: u32| index[index.partition_point(|it| it.0 < pair)..].iter().take_while(move |it| it.0 == pair);
    let likeliest = |summary: &&Summary| {
        let mut votes: Vec<_> = summary.word_pairs().into_iter().flat_map(holders).map(|(_, holder)| *holder).collect();
        votes.sort_unstable();
        votes.chunk_by(u32::eq).max_by_key(|votes| votes.len()).map(|votes| votes[0] as usize)
    };
    old.iter().map(likeliest).collect()
}
