use std::collections::HashMap;

use super::{Element, ElementId, Tag, Xml};

/// Stops a loop of styles that are based on each other.
pub const MAX_ANCESTORS: usize = 32;

/// A document's paragraph styles, and what its styles do to text.
pub struct Styles {
    pub part: Option<Xml>,
    defined: Vec<Style>,
    by_id: HashMap<String, usize>,
    default: Style,
    for_characters: HashMap<String, ElementId>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Style {
    /// Absent only for the default style of a document that defines none.
    pub id: Option<String>,
    pub name: String,
    element: Option<ElementId>,
}

impl Styles {
    pub fn read(part: Option<Xml>) -> Self {
        let default = Style { id: None, name: "Normal".into(), element: None };
        let mut styles =
            Self { part: None, defined: Vec::new(), by_id: HashMap::new(), default, for_characters: HashMap::new() };
        for element in part.iter().flat_map(|part| part.root().children()) {
            let for_paragraphs = element.attribute("type").is_none_or(|kind| kind == "paragraph");
            let Some(id) = element.attribute("styleId").filter(|_| element.tag() == Tag::Style) else { continue };
            if !for_paragraphs {
                styles.for_characters.entry(id.into()).or_insert(element.id);
                continue;
            }
            let name = element.child(Tag::Name).and_then(|name| name.attribute("val"));
            let style = Style {
                name: shown_name(name.as_ref().unwrap_or(&id)),
                id: Some(id.to_string()),
                element: Some(element.id),
            };
            if matches!(element.attribute("default").as_deref(), Some("1" | "true" | "on")) {
                styles.default = style.clone();
            }
            styles.by_id.entry(id.into()).or_insert(styles.defined.len());
            styles.defined.push(style);
        }
        Self { part, ..styles }
    }

    /// The style, then those that it is based on, each with its `w:pPr` or `w:rPr`.
    pub fn lineage<'a>(&'a self, style: &'a Style, tag: Tag) -> impl Iterator<Item = (&'a Style, Element<'a>)> {
        let element = |style: &Style| Some(self.part.as_ref()?.get(style.element?));
        let base = move |style: &&Style| Some(&self.defined[*self.by_id.get(&*element(style)?.value("basedOn")?)?]);
        let styles = std::iter::successors(Some(style), base).take(MAX_ANCESTORS);
        styles.filter_map(move |style| Some((style, element(style)?.child(tag)?)))
    }

    /// The `w:rPr` that apply to a run with these of its own, the strongest first.
    pub fn run_layers<'a>(&'a self, own: Option<Element<'a>>, style: &'a Style) -> impl Iterator<Item = Element<'a>> {
        let styles: Vec<_> = self.ancestry(own.and_then(|own| own.value("rStyle")).as_deref()).collect();
        let of_characters = styles.into_iter().filter_map(|style| style.child(Tag::RunProperties));
        own.into_iter().chain(of_characters).chain(self.lineage(style, Tag::RunProperties).map(|(_, it)| it))
    }

    /// From 1 to 9, for a paragraph with these properties and this style that is a heading.
    pub fn heading_level(&self, properties: Option<Element>, style: &Style) -> Option<u8> {
        let level = |properties: Element| properties.value("outlineLvl")?.parse::<u8>().ok();
        let by_name = || style.name.strip_prefix("Heading ")?.parse::<u8>().ok()?.checked_sub(1);
        let inherited = || self.lineage(style, Tag::ParagraphProperties).find_map(|(_, properties)| level(properties));
        properties.and_then(level).or_else(by_name).or_else(inherited).filter(|level| *level < 9).map(|level| level + 1)
    }

    pub fn memory(&self) -> usize {
        self.part.as_ref().map_or(0, Xml::memory)
    }

    /// The style that a paragraph with this `w:pStyle` has.
    pub fn with_id(&self, id: Option<&str>) -> &Style {
        id.and_then(|id| self.by_id.get(id)).map_or(&self.default, |index| &self.defined[*index])
    }

    pub fn has_id(&self, id: &str) -> bool {
        self.by_id.contains_key(id) || self.for_characters.contains_key(id)
    }

    /// The elements of all styles, of whatever type.
    pub fn all(&self) -> impl Iterator<Item = Element<'_>> {
        self.part.iter().flat_map(|part| part.root().children()).filter(|it| it.tag() == Tag::Style)
    }

    /// The element of a style for characters or tables, then of those that it is based on.
    pub fn ancestry(&self, id: Option<&str>) -> impl Iterator<Item = Element<'_>> {
        let with_id = |id: &str| Some(self.part.as_ref()?.get(*self.for_characters.get(id)?));
        let styles = std::iter::successors(id.and_then(with_id), move |style| with_id(&style.value("basedOn")?));
        styles.take(MAX_ANCESTORS)
    }

    /// The `w:rPr` or `w:pPr` beneath all styles.
    pub fn defaults(&self, name: &str) -> Option<Element<'_>> {
        self.part.as_ref()?.root().named("docDefaults")?.children().find_map(|it| it.named(name))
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
