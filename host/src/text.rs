//! Text for people: suggestions, and other parties' words made harmless for a terminal.

use std::io::Write;

/// Writes a line to stderr. A client that has closed stderr must not bring the server down.
pub fn report(message: impl AsRef<str>) {
    let lines: Vec<String> = message.as_ref().lines().map(harmless).collect();
    _ = std::io::stderr().write_all(format!("bulkhead: {}\n", lines.join("\n  ")).as_bytes());
}

/// Spells out characters that could move the cursor, start a line, reorder text or hide it.
pub fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_harmful(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// The same JSON, with those characters in JSON's own escapes.
pub fn harmless_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        if character != '\n' && is_harmful(character) {
            shown.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            shown.push(character);
        }
    }
    shown
}

fn is_harmful(character: char) -> bool {
    character.is_control()
        || matches!(character,
            '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e0fff}')
}

/// At most `limit` bytes of `text`, and a mark if there was more.
pub fn shortened(text: &str, limit: usize) -> String {
    if text.len() <= limit { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(limit)]) }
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

/// One word of a shell command that a person may paste.
pub fn shell_word(word: &str) -> String {
    let word = harmless(word);
    shlex::try_quote(&word).map(Into::into).unwrap_or_default()
}
