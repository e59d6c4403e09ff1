//! Bounds on text that comes from a caller, a server or a program. Lengths are in characters.

const MAX_QUOTED_CHARACTERS: usize = 80;

/// The first `max_characters` of `text`, or all of it.
pub fn start(text: &str, max_characters: usize) -> &str {
    text.char_indices().nth(max_characters).map_or(text, |(cut, _)| &text[..cut])
}

/// Like [`start`], with `…` added if there was more. Hide secrets first: half of one is not recognised.
pub fn shortened(text: &str, max_characters: usize) -> String {
    let start = start(text, max_characters);
    if start.len() < text.len() { format!("{start}…") } else { text.into() }
}

/// Quotes a caller's text in a message, shortened so that the advice after it is still read. The mark of a cut is
/// outside the quotes, where it cannot be taken for a part of the text.
pub fn quoted(text: &str) -> String {
    let start = start(text, MAX_QUOTED_CHARACTERS);
    format!("{start:?}{}", if start.len() < text.len() { "…" } else { "" })
}

/// The first `most` of the items with commas between them, and how many more there are.
pub fn listed(items: &[impl ToString], most: usize) -> String {
    let names: Vec<_> = items.iter().take(most).map(|item| shortened(&item.to_string(), 200)).collect();
    let rest = if items.len() > most { format!(" and {} more", items.len() - most) } else { String::new() };
    names.join(", ") + &rest
}

#[cfg(test)]
mod tests {
    use super::{listed, quoted, shortened, start};

    #[test]
    fn counts_characters_and_marks_only_a_cut() {
        assert_eq!([0, 3, 5, 6].map(|length| start("Größe", length)), ["", "Grö", "Größe", "Größe"]);
        assert_eq!([0, 4, 5].map(|length| shortened("Größe", length)), ["…", "Größ…", "Größe"]);
    }

    #[test]
    fn a_long_list_ends_with_a_count() {
        assert_eq!([2, 3].map(|most| listed(&[1, 2, 3], most)), ["1, 2 and 1 more", "1, 2, 3"]);
    }

    #[test]
    fn a_quote_is_escaped_and_bounded() {
        assert_eq!(quoted("a \"b\"\n"), r#""a \"b\"\n""#);
        let longest = "ü".repeat(80);
        assert_eq!(quoted(&longest), format!("\"{longest}\""));
        assert_eq!(quoted(&format!("{longest}x")), format!("\"{longest}\"…"));
    }
}
