//! A shape's usage line, and the matching of arguments against it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ProgramSlot, Template, ValueType};
use crate::JsonObject;

const MAX_ARGUMENTS: usize = 1024;
const MAX_SHOWN_CHARACTERS: usize = 60;

/// Words apart by spaces: `fixed`, `<type>` or `--flag=<type>`, each perhaps `[optional]` or `repeated...`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Usage {
    text: String,
    pub(super) words: Vec<Word>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Word {
    pub form: Form,
    pub optional: bool,
    pub repeated: bool,
    /// It follows `--`, so the program takes no argument here for a flag.
    pub after_separator: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Form {
    Fixed(Template),
    Value { prefix: String, type_name: String, suffix: String },
}

/// An argument that matched, and what is left for the host to do with it.
#[derive(Debug, Clone, PartialEq)]
pub enum Argument<'a> {
    /// The manifest's own word. The host fills its placeholders.
    Fixed(&'a Template),
    /// Passed on as it is.
    Value(&'a str),
    /// The host confines `path` to the type's folders.
    Path { prefix: &'a str, path: &'a str, suffix: &'a str, kind: &'a ValueType },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Mismatch {
    pub message: String,
    /// The setting in which the admin could list what was refused.
    pub setting: Option<String>,
}

impl ProgramSlot {
    /// Words take arguments from the left, as many as fit, and never give one back. Optional flags
    /// that stand together may come in any order.
    pub fn match_arguments<'a>(
        &'a self,
        usage: &'a Usage,
        arguments: &'a [String],
        settings: &JsonObject,
    ) -> Result<Vec<Argument<'a>>, Mismatch> {
        if arguments.len() > MAX_ARGUMENTS {
            return Err(Mismatch::new(format!("there are more than {MAX_ARGUMENTS} arguments")));
        }
        let mut matched = Vec::new();
        // Why the next argument did not fit a word that it resembled.
        let mut near_miss = None;
        for group in usage.words.chunk_by(|one, next| one.is_optional_flag() && next.is_optional_flag()) {
            let mut used = vec![false; group.len()];
            'arguments: while matched.len() < arguments.len() {
                for (word, used) in group.iter().zip(&mut used).filter(|(word, used)| word.repeated || !**used) {
                    match self.take(word, &arguments[matched.len()..], settings) {
                        Ok(taken) => {
                            matched.extend(taken);
                            (*used, near_miss) = (true, None);
                            continue 'arguments;
                        }
                        Err(miss) => near_miss = near_miss.or(miss),
                    }
                }
                break;
            }
            if !group[0].optional && !used[0] {
                let fault = format!("stands where `{}` belongs", group[0]);
                return Err(match arguments.get(matched.len()) {
                    Some(argument) => near_miss.unwrap_or(Mismatch::new(fault)).about(matched.len(), argument),
                    None => Mismatch::new(format!("`{}` is missing at the end", group[0])),
                });
            }
        }
        match arguments.get(matched.len()) {
            Some(extra) => Err(near_miss.unwrap_or(Mismatch::new("is not allowed there")).about(matched.len(), extra)),
            None => Ok(matched),
        }
    }

    /// What one word takes from the front of `rest`, which is not empty.
    fn take<'a>(
        &'a self,
        word: &'a Word,
        rest: &'a [String],
        settings: &JsonObject,
    ) -> Result<Vec<Argument<'a>>, Option<Mismatch>> {
        let argument = rest[0].as_str();
        let (prefix, type_name, suffix) = match &word.form {
            Form::Fixed(fixed) if fixed.as_str() == argument => return Ok(vec![Argument::Fixed(fixed)]),
            Form::Fixed(_) => return Err(None),
            Form::Value { prefix, type_name, suffix } => (prefix.as_str(), type_name, suffix.as_str()),
        };
        let value = argument.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix)).ok_or(None)?;
        let declared = self.values.get(type_name);
        let entries =
            declared.filter(|_| prefix.is_empty() && suffix.is_empty()).and_then(|kind| kind.listed(settings));
        let spanned = entries.into_iter().flatten().filter_map(|entry| {
            let count = entry.split_whitespace().count();
            rest.get(..count).filter(|front| entry.split_whitespace().eq(front.iter())).map(|_| count)
        });
        let taken = &rest[..spanned.max().unwrap_or(1).max(1)];

        // Behind nothing but dashes, one more dash makes a flag, or turns a short one into a long one.
        if !word.after_separator && prefix.bytes().all(|byte| byte == b'-') {
            if taken.iter().any(|argument| argument[prefix.len()..].starts_with('-')) {
                return Err(Some(Mismatch::new(match prefix {
                    "" => "starts with `-`, so the program would take it for a flag".into(),
                    _ => format!("has another `-` after `{prefix}`, so the program would take it for another flag"),
                })));
            }
            if argument == "--" {
                return Err(Some(Mismatch::new("names no flag, so the program would take it for the end of them")));
            }
        }
        let text = if taken.len() > 1 { &taken.join(" ") } else { value };
        self.check_value(type_name, text, settings)
            .map_err(|message| Mismatch { message, setting: declared.and_then(|kind| kind.setting.clone()) })?;
        Ok(match declared.filter(|kind| kind.dir.is_some()) {
            Some(kind) => vec![Argument::Path { prefix, path: value, suffix, kind }],
            None => taken.iter().map(|argument| Argument::Value(argument)).collect(),
        })
    }
}

impl Usage {
    /// Its fixed words.
    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.words.iter().filter_map(|word| match &word.form {
            Form::Fixed(template) => Some(template),
            Form::Value { .. } => None,
        })
    }

    /// The types of its values.
    pub fn type_names(&self) -> impl Iterator<Item = &str> {
        self.words.iter().filter_map(|word| match &word.form {
            Form::Value { type_name, .. } => Some(type_name.as_str()),
            Form::Fixed(_) => None,
        })
    }
}

impl Mismatch {
    fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), setting: None }
    }

    fn about(self, index: usize, argument: &str) -> Self {
        let shown: String = argument.chars().take(MAX_SHOWN_CHARACTERS).collect();
        Self { message: format!("argument {} ({shown:?}) {}", index + 1, self.message), ..self }
    }
}

impl Word {
    fn parse(text: &str, after_separator: bool) -> Result<Self, String> {
        let (inner, repeated) = text.strip_suffix("...").map_or((text, false), |inner| (inner, true));
        let bracketed = inner.strip_prefix('[').and_then(|inner| inner.strip_suffix(']'));
        let (inner, optional) = bracketed.map_or((inner, false), |inner| (inner, true));
        let malformed = || {
            format!("`{text}` must be `word`, `<type>` or `--flag=<type>`, perhaps in [brackets] or followed by `...`")
        };
        if inner.is_empty() || inner.starts_with('[') || inner.ends_with(']') || inner.ends_with("...") {
            return Err(malformed());
        }
        let form = match inner.split_once('<') {
            Some((prefix, rest)) => {
                let (type_name, suffix) = rest.split_once('>').ok_or_else(malformed)?;
                if suffix.contains('<') || inner.contains("${") || inner.contains('\0') {
                    return Err(format!("`{text}` can hold one value, and then no placeholder"));
                }
                Form::Value { prefix: prefix.into(), type_name: type_name.into(), suffix: suffix.into() }
            }
            None if inner == "--" && (optional || repeated) => return Err("`--` must stand once, as it is".into()),
            None => Form::Fixed(inner.to_owned().try_into()?),
        };
        Ok(Self { form, optional, repeated, after_separator })
    }

    fn is_optional_flag(&self) -> bool {
        let start = match &self.form {
            Form::Fixed(fixed) => fixed.as_str(),
            Form::Value { prefix, .. } => prefix,
        };
        self.optional && start.starts_with('-')
    }
}

impl TryFrom<String> for Usage {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut after_separator = false;
        let words = text.split_whitespace().map(|word| {
            let parsed = Word::parse(word, after_separator);
            after_separator |= word == "--";
            parsed
        });
        Ok(Self { words: words.collect::<Result<_, _>>()?, text })
    }
}

impl From<Usage> for String {
    fn from(usage: Usage) -> Self {
        usage.text
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

impl fmt::Display for Word {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.form {
            Form::Fixed(fixed) => write!(formatter, "{fixed}"),
            Form::Value { prefix, type_name, suffix } => write!(formatter, "{prefix}<{type_name}>{suffix}"),
        }
    }
}
