//! Splits `args` as papio's own MCP server does.

use bulkhead_sdk::Error;
use bulkhead_sdk::text::quoted;

/// The positional arguments in `text`, none of which looks like a flag.
pub fn positionals(text: &str) -> Result<Vec<String>, Error> {
    let words = split(text);
    match words.iter().find(|word| word.starts_with('-')) {
        Some(word) => Err(Error::invalid_argument(format!(
            "`args` takes only positional arguments, and {} looks like a flag; give flags by name",
            quoted(word)
        ))),
        None => Ok(words),
    }
}

/// Spaces and tabs part words. Quotes group, and an open one runs to the end.
fn split(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (character, quote) {
            (' ' | '\t', None) => words.extend(word.take()),
            ('\'' | '"', None) => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            _ if quote == Some(character) => quote = None,
            ('\\', None | Some('"')) => word.get_or_insert_default().push(characters.next().unwrap_or('\\')),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    words
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn splits_like_papio() {
        let cases: [(&str, &[&str]); 8] = [
            (" a \t b ", &["a", "b"]),
            ("a\nb", &["a\nb"]),
            (r#"'a \ "b"' "c \" 'd'""#, &[r#"a \ "b""#, r#"c " 'd'"#]),
            (r#"a"b c"'d' é\ f"#, &["ab cd", "é f"]),
            (r#""" x"#, &["", "x"]),
            ("'open to the end", &["open to the end"]),
            (r"end\", &[r"end\"]),
            ("", &[]),
        ];
        for (text, words) in cases {
            assert_eq!(split(text), words, "{text}");
        }
    }
}
