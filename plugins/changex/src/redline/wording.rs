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
    found
}

/// Words, figures such as `1,000.50`, and single other characters. Chinese and Japanese have no spaces to go by.
fn tokens(text: &str) -> Vec<&str> {
    let is_letter = |it: char| {
        it.is_alphanumeric() && !matches!(it, '\u{3040}'..='\u{9FFF}') || matches!(it, '\u{300}'..='\u{36F}')
    };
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
        assert_eq!(changed("same", "same"), []);
    }
}
