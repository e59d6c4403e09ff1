//! The names and the shapes that give a secret away.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use crate::values::{Path, Step};

/// Anywhere in a name.
const STEMS: [&str; 8] = ["pass", "pwd", "secret", "token", "credential", "apikey", "authorization", "checksum"];
const WORDS: [&str; 11] =
    ["auth", "cookie", "dsn", "key", "keys", "licence", "license", "pin", "private", "pw", "salt"];
/// The last word of a key whose value names something.
const NAMING_WORDS: &str = "arch class cpu digest domain effect host hostname hosts image kind memory mode modes name \
                            namespace operator os path policy port prefix protocol registry repository schedule size \
                            storage tag type version";
/// Below these, a `key` or a `secret` only points at one.
const POINTERS: [&str; 6] =
    ["existingsecret", "keyref", "matchexpressions", "pullsecrets", "tolerations", "topologykey"];

/// The last group that matches is the secret.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"://[^/\s:@]*:([^\s/]+)@",
        r#"(?i:password|passwd|passphrase|pwd|secret|token|(?:api|access|private|secret|account)[-_]?key)\\?["']?[ \t]*[=:][ \t]*(?:\\?"([^"\n]+)"|'([^'\n]+)'|([^\s"',;&{\[]{3,}))"#,
        r"(?:Bearer|Basic) ([\w.+/=-]{16,})",
        r"(-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*-----|$))",
        r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+|A[KS]IA[A-Z0-9]{16}|(?:sk|gh[oprsu]|glpat|xox[abp])[-_][\w-]{16,})",
    ];
    Regex::new(&shapes.join("|")).expect("the pattern is valid")
});

#[derive(PartialEq)]
pub enum Role {
    Secret,
    /// It names an image, a host or the like.
    Naming,
    Plain,
}

/// Of the `leaf` at `path` in `all`.
pub fn role(path: &Path, leaf: &Value, all: &Value) -> Role {
    let keys = Vec::from_iter(path.steps().iter().rev().filter_map(|step| match step {
        Step::Key(key) => Some(key.as_str()),
        _ => None,
    }));
    let [own, parent] = [0, 1].map(|depth| keys.get(depth).copied().unwrap_or_default());
    let any_key_has = |stems: &[&str]| keys.iter().any(|key| has_stem(key, stems));
    let label = match path.steps() {
        [.., Step::Named(name), Step::Key(key)] if key == "value" => Some(name.as_str()),
        [.., Step::Key(key)] if key == "value" => path.parent().and_then(|item| item.get(all)?["name"].as_str()),
        [.., Step::Index(index)] if *index > 0 => {
            let flag = path.parent().and_then(|list| list.get(all)?[index - 1].as_str());
            flag.filter(|flag| flag.starts_with('-') && !flag.contains('='))
        }
        _ => None,
    };
    let is_naming = words(own).last().is_some_and(|last| NAMING_WORDS.split(' ').any(|word| word == last));
    let is_inherited = leaf.is_string() && (sounds_secret(parent) || any_key_has(&["secret", "credential"]));
    match label {
        Some(label) if sounds_secret(label) => Role::Secret,
        _ if is_naming || any_key_has(&POINTERS) => Role::Naming,
        _ if sounds_secret(own) || is_inherited => Role::Secret,
        _ => Role::Plain,
    }
}

pub fn sounds_secret(name: &str) -> bool {
    has_stem(name, &STEMS) || words(name).iter().any(|word| WORDS.contains(&word.as_str()) || word.ends_with("key"))
}

/// The parts of a text that look like a password in an address or an assignment, a token or a private key.
pub fn shapes(text: &str) -> Vec<Range<usize>> {
    SHAPES.captures_iter(text).filter_map(|groups| Some(groups.iter().flatten().last()?.range())).collect()
}

pub fn looks_random(text: &str) -> bool {
    let is_random = |run: &str| run.len() >= 20 && run.contains(char::is_numeric) && run.contains(char::is_alphabetic);
    !text.trim().contains('\n') && text.split(|one: char| !one.is_ascii_alphanumeric() && one != '+').any(is_random)
}

fn has_stem(name: &str, stems: &[&str]) -> bool {
    let name = name.to_lowercase();
    stems.iter().any(|stem| name.contains(stem))
}

/// Of `DB_PIN`, `db-pin` or `dbPin`, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (one, before) in name.chars().zip([' '].into_iter().chain(name.chars())) {
        spaced.extend((one.is_uppercase() && before.is_lowercase()).then_some(' '));
        spaced.push(if one.is_alphabetic() { one } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}
