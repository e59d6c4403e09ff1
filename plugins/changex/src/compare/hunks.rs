//! Which tokens of a paragraph differ.

use std::ops::Range;

use super::pairing::common;
use super::tokens::Token;

/// Words that both sides have are marked too, where the changes on either side are this many times as long.
const SWALLOWED: usize = 6;

/// The old tokens, and the new ones in their place. One side may be empty.
pub type Hunk = [Range<usize>; 2];

pub fn hunks(old: &[Token], new: &[Token]) -> Vec<Hunk> {
    // Spaces are everywhere, and would outweigh the words.
    let [old_words, new_words] =
        [old, new].map(|side| (0..side.len()).filter(|it| !side[*it].is_space).collect::<Vec<_>>());
    let keys = |tokens: &[Token], words: &[usize]| words.iter().map(|index| tokens[*index].key).collect::<Vec<_>>();
    let kept = common(&keys(old, &old_words), &keys(new, &new_words));
    let kept = kept.into_iter().map(|(one, other)| (old_words[one], new_words[other])).chain([(old.len(), new.len())]);
    let (mut hunks, mut start) = (Vec::<Hunk>::new(), (0, 0));
    for end in kept {
        let (mut one, mut other) = (start.0..end.0, start.1..end.1);
        start = (end.0 + 1, end.1 + 1);
        while !one.is_empty() && !other.is_empty() && old[one.start].key == new[other.start].key {
            (one.start, other.start) = (one.start + 1, other.start + 1);
        }
        while !one.is_empty() && !other.is_empty() && old[one.end - 1].key == new[other.end - 1].key {
            (one.end, other.end) = (one.end - 1, other.end - 1);
        }
        if one.is_empty() && other.is_empty() {
            continue;
        }
        let length = |tokens: &[Token]| tokens.iter().map(|token| token.length).sum::<usize>();
        let size = |[one, other]: &Hunk| length(&old[one.clone()]).min(length(&new[other.clone()]));
        let hunk = [one, other];
        match hunks.last_mut() {
            Some(last)
                if old[last[0].end..hunk[0].start].iter().all(|token| token.length > 0)
                    && SWALLOWED * length(&old[last[0].end..hunk[0].start]) <= size(&hunk)
                    && SWALLOWED * length(&old[last[0].end..hunk[0].start]) <= size(last) =>
            {
                (last[0].end, last[1].end) = (hunk[0].end, hunk[1].end);
            }
            _ => hunks.push(hunk),
        }
    }
    hunks
}
