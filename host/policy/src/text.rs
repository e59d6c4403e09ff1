//! Wording that many messages share.

/// At most `limit` bytes of `text`, and a mark if there was more.
pub fn shortened(text: &str, limit: usize) -> String {
    if text.len() <= limit { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(limit)]) }
}

/// As in `3 calls`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A message as the start of a sentence.
pub fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// Says that `name` is unknown, and which of `known` comes nearest.
pub fn unknown<S: AsRef<str>>(kind: &str, name: &str, known: impl IntoIterator<Item = S>) -> String {
    let name = shortened(name, 100);
    let likeness = |candidate: &S| strsim::jaro_winkler(&name, candidate.as_ref());
    match known.into_iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other))) {
        Some(nearest) => format!("unknown {kind} `{name}`; the nearest valid one is `{}`", nearest.as_ref()),
        None => format!("unknown {kind} `{name}`; there are none here"),
    }
}

/// In a pattern, `*` stands for any characters.
pub fn fits(pattern: &str, name: &str) -> bool {
    wildmatch::WildMatch::new(pattern).matches(name)
}

/// Requires each pattern to fit one of `known`, as a typo would otherwise go unseen.
pub fn check_patterns<S: AsRef<str>>(kind: &str, patterns: &[String], known: &[S]) -> Result<(), String> {
    let stray = patterns.iter().find(|pattern| !known.iter().any(|name| fits(pattern, name.as_ref())));
    stray.map_or(Ok(()), |pattern| Err(unknown(kind, pattern, known)))
}
