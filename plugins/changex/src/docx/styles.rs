use std::collections::HashMap;

use super::{Tag, Xml};

/// A document's paragraph styles.
pub struct Styles {
    defined: Vec<Style>,
    by_id: HashMap<String, usize>,
    default: Style,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Style {
    /// Absent only for the default style of a document that defines none.
    pub id: Option<String>,
    pub name: String,
}

impl Styles {
    pub fn read(part: Option<&Xml>) -> Self {
        let mut styles =
            Self { defined: Vec::new(), by_id: HashMap::new(), default: Style { id: None, name: "Normal".into() } };
        for element in part.iter().flat_map(|part| part.root().children()) {
            let for_paragraphs = element.attribute("type").is_none_or(|kind| kind == "paragraph");
            let Some(id) = element.attribute("styleId").filter(|_| element.tag() == Tag::Style && for_paragraphs)
            else {
                continue;
            };
            let name = element.child(Tag::Name).and_then(|name| name.attribute("val"));
            let style = Style { name: shown_name(name.as_ref().unwrap_or(&id)), id: Some(id.to_string()) };
            if matches!(element.attribute("default").as_deref(), Some("1" | "true" | "on")) {
                styles.default = style.clone();
            }
            styles.by_id.entry(id.into()).or_insert(styles.defined.len());
            styles.defined.push(style);
        }
        styles
    }

    /// The style that a paragraph with this `w:pStyle` has.
    pub fn with_id(&self, id: Option<&str>) -> &Style {
        id.and_then(|id| self.by_id.get(id)).map_or(&self.default, |index| &self.defined[*index])
    }

    pub fn named(&self, name: &str) -> Option<&Style> {
        self.defined.iter().chain([&self.default]).find(|style| style.name == name)
    }

    pub fn names(&self) -> Vec<&str> {
        let others = self.defined.iter().filter(|style| **style != self.default);
        [&self.default].into_iter().chain(others).map(|style| style.name.as_str()).collect()
    }
}

/// Word stores these built-in names in lower case, and shows them with a capital.
fn shown_name(stored: &str) -> String {
    let is_heading = matches!(stored.strip_prefix("heading ").map(str::as_bytes), Some([b'1'..=b'9']));
    let mut name = stored.to_owned();
    if is_heading || matches!(stored, "caption" | "header" | "footer") {
        name[..1].make_ascii_uppercase();
    }
    name
}
