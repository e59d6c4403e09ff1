//! The user's terminal and shell, and other parties' words made harmless for them.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use system::Console;
#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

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

pub fn is_harmful(character: char) -> bool {
    character.is_control()
        || matches!(character,
            '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e0fff}')
}

/// One word of a shell command that a person may paste.
pub fn shell_word(word: &str) -> String {
    system::quoted(&harmless(word))
}

/// What goes before such a command, to run it with this variable.
pub fn shell_assignment(variable: &str, value: &str) -> String {
    system::assignment(variable, &harmless(value))
}
