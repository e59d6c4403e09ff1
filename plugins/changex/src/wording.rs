//! Which words differ between an old and a new wording.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// Past this many words and signs between the first difference and the last, all of them count as changed.
const MAX_COMPARED: usize = 4000;

/// In bytes. One side may be empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub fn differences(old: &str, new: &str) -> Vec<Difference> {
    let (old_tokens, new_tokens) = (tokens(old), tokens(new));
    let same = |(old, new): &(&&str, &&str)| old == new;
    let head = old_tokens.iter().zip(&new_tokens).take_while(same).count();
    let tail = old_tokens[head..].iter().rev().zip(new_tokens[head..].iter().rev()).take_while(same).count();
    let (old_middle, new_middle) =
        (&old_tokens[head..old_tokens.len() - tail], &new_tokens[head..new_tokens.len() - tail]);
    let start: usize = old_tokens[..head].iter().map(|token| token.len()).sum();
    let offsets = |tokens: &[&str]| {
        let ends = tokens.iter().scan(start, |end, token| {
            *end += token.len();
            Some(*end)
        });
        [start].into_iter().chain(ends).collect::<Vec<_>>()
    };
    let (old_at, new_at) = (offsets(old_middle), offsets(new_middle));
    if old_middle.len().max(new_middle.len()) > MAX_COMPARED {
        return vec![Difference { old: start..old_at[old_middle.len()], new: start..new_at[new_middle.len()] }];
    }
    let (mut found, mut old_next, mut new_next) = (Vec::new(), 0, 0);
    let steps = capture_diff_slices(Algorithm::Myers, old_middle, new_middle);
    let kept =
        steps.iter().filter(|step| step.tag() == DiffTag::Equal).map(|step| (step.old_range(), step.new_range()));
    for (old, new) in kept.chain([(old_middle.len()..old_middle.len(), new_middle.len()..new_middle.len())]) {
        if old.start > old_next || new.start > new_next {
            found.push(Difference {
                old: old_at[old_next]..old_at[old.start],
                new: new_at[new_next]..new_at[new.start],
            });
        }
        (old_next, new_next) = (old.end, new.end);
    }
    // A sentence that comes or goes ends with its full stop, and does not start with that of the one before.
    for index in 0..found.len() {
        let (next, Difference { old: gone, new: come }) =
            (found.get(index + 1).map(|it| it.old.start), &mut found[index]);
        let changed = [&old[gone.clone()], &new[come.clone()]];
        let stop = changed.concat().chars().next().filter(|it| matches!(it, '.' | ';' | ',') && changed.contains(&""));
        if stop.is_some_and(|stop| old[gone.end..].starts_with(stop)) && next.is_none_or(|next| next > gone.end + 1) {
            (*gone, *come) = (gone.start + 1..gone.end + 1, come.start + 1..come.end + 1);
        }
    }
    found
}

/// Like [`differences`], but each of these stretches of `old` is kept if `new` has its words, as far as their order allows.
pub fn differences_keeping(old: &str, new: &str, mut kept: Vec<Range<usize>>) -> Vec<Difference> {
    kept.sort_by_key(|stretch| stretch.start);
    let plain = differences(old, new);
    let is_lost =
        |stretch: &&Range<usize>| plain.iter().any(|it| it.old.start < stretch.end && stretch.start < it.old.end);
    let (mut found, mut done) = (Vec::new(), (0, 0));
    let mut add = |old_part: Range<usize>, new_part: Range<usize>| {
        let shifted = |range: Range<usize>, by: usize| range.start + by..range.end + by;
        let inner = differences(&old[old_part.clone()], &new[new_part.clone()]).into_iter();
        found.extend(
            inner.map(|it| Difference { old: shifted(it.old, old_part.start), new: shifted(it.new, new_part.start) }),
        );
    };
    if !kept.iter().any(|stretch| is_lost(&stretch)) {
        return plain;
    }
    for stretch in kept.iter().filter(|it| !it.is_empty()) {
        let mut places = whole_words(new, &old[stretch.clone()]).filter(|it| it.start >= done.1);
        if let Some(place) = places.next().filter(|_| stretch.start >= done.0) {
            add(done.0..stretch.start, done.1..place.start);
            done = (stretch.end, place.end);
        }
    }
    add(done.0..old.len(), done.1..new.len());
    found
}

/// Where a text has some words, and not as a part of a longer word or figure.
pub fn whole_words(text: &str, words: &str) -> impl Iterator<Item = Range<usize>> {
    let places = text.match_indices(words).map(|(start, found)| start..start + found.len());
    places.filter(|place| !place.is_empty() && is_whole(text, place))
}

pub fn is_whole(text: &str, place: &Range<usize>) -> bool {
    let joins = |inner: Option<char>, mut outer: Box<dyn Iterator<Item = char> + '_>| match (inner, outer.next()) {
        (Some(inner), Some('.' | ',')) => inner.is_ascii_digit() && outer.next().is_some_and(|it| it.is_ascii_digit()),
        (Some(inner), Some(outer)) => is_letter(inner) && is_letter(outer),
        _ => false,
    };
    let inner = &text[place.clone()];
    !joins(inner.chars().next(), Box::new(text[..place.start].chars().rev()))
        && !joins(inner.chars().next_back(), Box::new(text[place.end..].chars()))
}

fn is_letter(character: char) -> bool {
    character.is_alphanumeric() && !matches!(character, '\u{3040}'..='\u{9FFF}')
        || matches!(character, '\u{300}'..='\u{36F}')
}

/// Words, figures such as `1,000.50`, and single other characters. Chinese and Japanese have no spaces to go by.
pub fn tokens(text: &str) -> Vec<&str> {
    let characters: Vec<_> = text.char_indices().collect();
    let is_in_word = |index: usize| {
        let around = [index.checked_sub(1), Some(index + 1)].map(|at| characters.get(at?).map(|(_, it)| *it));
        match characters[index].1 {
            '.' | ',' => around.iter().all(|it| it.is_some_and(|it| it.is_ascii_digit())),
            '\'' | '’' => around.iter().all(|it| it.is_some_and(is_letter)),
            other => is_letter(other),
        }
    };
    let starts = (0..characters.len()).filter(|index| *index == 0 || !is_in_word(*index) || !is_in_word(index - 1));
    let starts: Vec<_> = starts.map(|index| characters[index].0).chain([text.len()]).collect();
    starts.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

#[cfg(test)]
mod tests {
    use super::differences;

    fn changed<'a>(old: &'a str, new: &'a str) -> Vec<(&'a str, &'a str)> {
        differences(old, new).into_iter().map(|it| (&old[it.old], &new[it.new])).collect()
    }

    #[test]
    fn changex_differences_are_whole_words_and_figures() {
        assert_eq!(changed("Payment. Due in 14 days", "Payment terms. Due in 45 days"), [("", " terms"), ("14", "45")]);
        assert_eq!(changed("£1,000.50, net", "£1,200.50, net"), [("1,000.50", "1,200.50")]);
        assert_eq!(changed("the party's fee", "the parties' fee"), [("party's", "parties'")]);
        assert_eq!(changed("三十日以内", "四十日以内"), [("三", "四")]);
        assert_eq!(changed("A fee is due.", "No fee is due. Ever."), [("A", "No"), ("", " Ever.")]);
        assert_eq!(changed("same", "same"), []);
    }
}
