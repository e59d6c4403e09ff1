//! Other parties' words. `maud` escapes them, and these spell out what could hide or reorder them.

use std::path::MAIN_SEPARATOR;

use bulkhead_policy::text::counted;
use bulkhead_sys::terminal::is_harmful;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use maud::{Markup, html};

/// On one line.
pub fn text(words: &str) -> Markup {
    html! { bdi { (spelled(words, is_harmful)) } }
}

/// For Bulkhead's own words on a place.
pub fn place(words: &str) -> Markup {
    text(&with_tilde(words))
}

/// With `~` for the user's folder, where the words start with that or say that something is in it.
pub fn with_tilde(words: &str) -> String {
    let own = std::env::home_dir().filter(|folder| folder.parent().is_some()).map(|folder| folder.join(""));
    match own.as_ref().and_then(|folder| words.split_once(folder.to_str()?)) {
        Some((before, after)) if before.is_empty() || before.ends_with(" in ") => {
            format!("{before}~{MAIN_SEPARATOR}{after}")
        }
        _ => words.into(),
    }
}

/// With its line breaks and tabs.
pub fn lines(words: &str) -> Markup {
    html! { bdi.lines { (spelled(words, |one| is_harmful(one) && !matches!(one, '\n' | '\t'))) } }
}

fn spelled(words: &str, is_spelled: fn(char) -> bool) -> Markup {
    html! {
        @for piece in words.split_inclusive(is_spelled) {
            @match piece.chars().next_back().filter(|last| is_spelled(*last)) {
                Some(last) => {
                    (&piece[..piece.len() - last.len_utf8()])
                    span.spelled { (format!("U+{:04X}", u32::from(last))) }
                }
                None => (piece),
            }
        }
    }
}

pub fn ago(time: Timestamp) -> String {
    match Timestamp::now().duration_since(time).as_mins() {
        ..1 => "just now".into(),
        minutes => counted(minutes as usize, "minute") + " ago",
    }
}

pub fn local(time: Timestamp, format: &str) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text_and_what_is_invisible_is_named() {
        let spelled = |code| format!(r#"<span class="spelled">U+{code}</span>"#);
        assert_eq!(text("<b>\u{202e}é\n").0, format!("<bdi>&lt;b&gt;{}é{}</bdi>", spelled("202E"), spelled("000A")));
        assert_eq!(lines("a\r\n\tb").0, format!("<bdi class=\"lines\">a{}\n\tb</bdi>", spelled("000D")));
    }
}
