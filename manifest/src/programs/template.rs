//! Text with `${…}` placeholders, which only the host fills.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Template {
    text: String,
    pieces: Vec<Piece>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Piece {
    Text(String),
    Placeholder(Placeholder),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Placeholder {
    Dir(String),
    Path(String),
    Setting(String),
    /// Where a helper was found.
    Helper(String),
    /// The address of an endpoint's proxy.
    EndpointUrl(String),
    /// What the child holds in place of an endpoint's credential.
    EndpointKey(String),
    /// The run's private folder.
    Scratch,
    /// The name of the user's home folder, which gives no access to it.
    Home,
    /// The system's own programs.
    System,
}

impl Template {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Placeholder(placeholder) => Some(placeholder),
            Piece::Text(_) => None,
        })
    }

    /// The placeholder and the relative path below it, if this has the form `${…}` or `${…}/a/b`.
    pub fn as_place(&self) -> Option<(&Placeholder, &str)> {
        match &self.pieces[..] {
            [Piece::Placeholder(root)] => Some((root, "")),
            [Piece::Placeholder(root), Piece::Text(rest)] => {
                let below = rest.strip_prefix('/')?;
                is_plain_path(below).then_some((root, below))
            }
            _ => None,
        }
    }
}

pub fn is_plain_path(relative: &str) -> bool {
    relative.split('/').all(|step| !matches!(step, "" | "." | ".."))
}

impl Placeholder {
    fn parse(name: &str) -> Option<Self> {
        Some(match name.split_once('.') {
            Some(("dirs", slot)) => Self::Dir(slot.into()),
            Some(("paths", slot)) => Self::Path(slot.into()),
            Some(("settings", setting)) => Self::Setting(setting.into()),
            Some(("helpers", helper)) => Self::Helper(helper.into()),
            Some(("endpoints", rest)) => match rest.split_once('.')? {
                (slot, "url") => Self::EndpointUrl(slot.into()),
                (slot, "key") => Self::EndpointKey(slot.into()),
                _ => return None,
            },
            None if name == "scratch" => Self::Scratch,
            None if name == "home" => Self::Home,
            None if name == "system" => Self::System,
            _ => return None,
        })
    }
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.contains('\0') {
            return Err(format!("{text:?} holds a NUL"));
        }
        let (mut pieces, mut rest) = (Vec::new(), text.as_str());
        while let Some((before, opened)) = rest.split_once("${") {
            let (name, after) = opened.split_once('}').ok_or_else(|| format!("`{text}` does not close its `${{`"))?;
            let placeholder = Placeholder::parse(name).ok_or_else(|| {
                format!(
                    "`${{{name}}}` is not a placeholder; use dirs.SLOT, paths.SLOT, settings.NAME, helpers.NAME, \
                     endpoints.SLOT.url, endpoints.SLOT.key, scratch, home or system"
                )
            })?;
            pieces.extend((!before.is_empty()).then(|| Piece::Text(before.into())));
            pieces.push(Piece::Placeholder(placeholder));
            rest = after;
        }
        pieces.extend((!rest.is_empty()).then(|| Piece::Text(rest.into())));
        Ok(Self { text, pieces })
    }
}

impl From<Template> for String {
    fn from(template: Template) -> Self {
        template.text
    }
}

impl fmt::Display for Template {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
