//! Finds text despite the differences that people do not see or cannot type.

use std::ops::Range;

/// Text with one spelling for all quotes, spaces and dashes.
pub struct Folded {
    text: String,
    /// For each byte, the stretch of the original that its character stands for.
    origins: Vec<Range<usize>>,
}

impl Folded {
    pub fn new(original: &str, match_case: bool) -> Self {
        let mut folded =
            Self { text: String::with_capacity(original.len()), origins: Vec::with_capacity(original.len()) };
        for (start, character) in original.char_indices() {
            let origin = start..start + character.len_utf8();
            match character {
                // Soft hyphens, zero-width characters and marks of direction.
                '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{2060}' | '\u{FEFF}' => {}
                '‘' | '’' | '‚' | '‛' | '′' | 'ʼ' => folded.push('\'', origin),
                '“' | '”' | '„' | '‟' | '″' | '«' | '»' => folded.push('"', origin),
                '\u{2010}'..='\u{2015}' | '\u{2212}' => folded.push('-', origin),
                '…' => "...".chars().for_each(|dot| folded.push(dot, origin.clone())),
                _ if character.is_whitespace() => match folded.origins.last_mut() {
                    Some(last) if folded.text.ends_with(' ') => last.end = origin.end,
                    _ => folded.push(' ', origin),
                },
                _ if match_case => folded.push(character, origin),
                _ => character.to_lowercase().for_each(|lower| folded.push(lower, origin.clone())),
            }
        }
        folded
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// The stretches of the original that match.
    pub fn find<'a>(&'a self, needle: &'a Self) -> impl Iterator<Item = Range<usize>> + 'a {
        let matches = self.text.match_indices(&needle.text).take_while(|(_, found)| !found.is_empty());
        matches.map(|(start, found)| self.origins[start].start..self.origins[start + found.len() - 1].end)
    }

    fn push(&mut self, character: char, origin: Range<usize>) {
        self.text.push(character);
        self.origins.resize(self.text.len(), origin);
    }
}

/// Says what `text` has where `needle` misses it only by such a difference.
pub fn near_miss(text: &str, needle: &str) -> Option<String> {
    let exact = &text[Folded::new(text, true).find(&Folded::new(needle, true)).next()?];
    let mut unusual: Vec<_> = exact.chars().filter(|it| !needle.contains(*it) && !it.is_ascii_graphic()).collect();
    unusual.sort_unstable();
    unusual.dedup();
    let named: Vec<_> = unusual.iter().map(|character| format!("U+{:04X}", u32::from(*character))).collect();
    let hint = if named.is_empty() { String::new() } else { format!(" (note {})", named.join(", ")) };
    Some(format!("It differs only in quotes, spaces or dashes{hint}. The exact text is: {exact}"))
}
