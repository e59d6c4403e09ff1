//! Bounds on text that comes from a caller, a server or a program. Lengths are in characters.

/// The first `max_characters` of `text`, or all of it.
pub fn start(text: &str, max_characters: usize) -> &str {
    text.char_indices().nth(max_characters).map_or(text, |(cut, _)| &text[..cut])
}

/// Like [`start`], with `…` added if there was more. Hide secrets first: half of one is not recognised.
pub fn shortened(text: &str, max_characters: usize) -> String {
    let start = start(text, max_characters);
    if start.len() < text.len() { format!("{start}…") } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::{shortened, start};

    #[test]
    fn counts_characters_and_marks_only_a_cut() {
        assert_eq!([0, 3, 5, 6].map(|length| start("Größe", length)), ["", "Grö", "Größe", "Größe"]);
        assert_eq!([0, 4, 5].map(|length| shortened("Größe", length)), ["…", "Größ…", "Größe"]);
    }
}
