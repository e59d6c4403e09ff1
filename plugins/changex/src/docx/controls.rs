//! What a content control means, beyond the text that it shows (ECMA-376 17.5.2).

use jiff::civil::Date;
use serde::Serialize;

use super::stores::Binding;
use super::{Element, Patch, Tag, dates, plain_text};

#[derive(Clone, Copy)]
pub struct Control<'a> {
    pub element: Element<'a>,
    properties: Element<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ControlKind {
    RichText,
    Text,
    CheckBox,
    Date,
    DropDown,
    ComboBox,
    Picture,
    /// Locks all that it holds, apart from other controls.
    Group,
}

impl<'a> Control<'a> {
    pub fn of(element: Element<'a>) -> Option<Self> {
        Some(Self { element, properties: Some(element).filter(|it| it.tag() == Tag::ContentControl)?.named("sdtPr")? })
    }

    /// Those around a paragraph, the innermost first.
    pub fn around(paragraph: Element<'a>) -> impl Iterator<Item = Self> {
        paragraph.ancestors().take_while(|it| it.tag() != Tag::TextBox).filter_map(Self::of)
    }

    pub fn kind(self) -> ControlKind {
        let kind = |property: Element| match property.local_name() {
            "text" => Some(ControlKind::Text),
            "checkbox" => Some(ControlKind::CheckBox),
            "date" => Some(ControlKind::Date),
            "dropDownList" => Some(ControlKind::DropDown),
            "comboBox" => Some(ControlKind::ComboBox),
            "picture" => Some(ControlKind::Picture),
            "group" => Some(ControlKind::Group),
            _ => None,
        };
        self.properties.children().find_map(kind).unwrap_or(ControlKind::RichText)
    }

    pub fn title(self) -> Option<String> {
        self.properties.value("alias").or(self.properties.value("tag")).filter(|it| !it.is_empty()).map(Into::into)
    }

    pub fn locks_content(self) -> bool {
        matches!(self.properties.value("lock").as_deref(), Some("contentLocked" | "sdtContentLocked"))
    }

    /// Whether it cannot be deleted, or cannot be emptied.
    pub fn has_lock(self) -> bool {
        self.properties.value("lock").is_some_and(|lock| lock != "unlocked")
    }

    pub fn shows_placeholder(self) -> bool {
        self.properties.named("showingPlcHdr").is_some_and(Element::is_on)
    }

    /// Whether a text is its placeholder still, or a paragraph of that.
    pub fn is_unfilled(self, text: &str) -> bool {
        self.shows_placeholder()
            && !text.is_empty()
            && self
                .element
                .subtree()
                .map(plain_text)
                .collect::<String>()
                .trim_start_matches('\n')
                .split('\n')
                .any(|line| line == text)
    }

    /// A repeating section is bound too, but to its items and not to a text.
    pub fn binding(self) -> Option<Binding> {
        let has_text = self.properties.named("repeatingSection").is_none() && self.kind() != ControlKind::Picture;
        Binding::read(self.properties.named("dataBinding").filter(|_| has_text)?)
    }

    /// Whether more than its text must change when that does.
    pub fn has_state(self) -> bool {
        use ControlKind::*;
        matches!(self.kind(), CheckBox | Date | DropDown | ComboBox)
            || self.shows_placeholder()
            || self.binding().is_some()
    }

    pub fn takes_paragraphs(self) -> bool {
        self.kind() == ControlKind::RichText && !self.locks_content() && self.binding().is_none()
    }

    pub fn takes_line_breaks(self) -> bool {
        let multi_line = self.properties.named("text").and_then(|text| text.attribute("multiLine"));
        self.kind() == ControlKind::RichText || matches!(multi_line.as_deref(), Some("1" | "true" | "on"))
    }

    /// Holds the `w:rPr` for text that replaces the placeholder.
    pub fn look_of_new_text(self) -> Option<Element<'a>> {
        self.properties.child(Tag::RunProperties).map(|_| self.properties)
    }

    /// What it offers: each text, and the value that stands for it.
    pub fn choices(self) -> Vec<(String, String)> {
        if let Some(check_box) = self.properties.named("checkbox") {
            let glyph = |state| char::from_u32(u32::from_str_radix(&check_box.value(state)?, 16).ok()?);
            let states =
                [(glyph("uncheckedState").unwrap_or('☐'), false), (glyph("checkedState").unwrap_or('☒'), true)];
            return states.map(|(glyph, state)| (glyph.into(), state.to_string())).into();
        }
        let list = self.properties.named("dropDownList").or(self.properties.named("comboBox"));
        let choice = |item: Element| {
            let value = item.attribute("value").unwrap_or_default();
            (item.attribute("displayText").unwrap_or_else(|| value.clone()).into(), value.into())
        };
        list.into_iter().flat_map(Element::children).map(choice).collect()
    }

    /// What the store holds while the control shows `text`.
    pub fn value_of(self, text: &str) -> String {
        let storage = self.properties.named("date").and_then(|date| date.value("storeMappedDataAs"));
        match (self.date_of(text), storage.as_deref()) {
            (Some(date), Some("date")) => date.to_string(),
            (Some(date), Some("dateTime")) => format!("{date}T00:00:00Z"),
            _ => self.choices().into_iter().find(|(shown, _)| shown == text).map_or(text.into(), |(_, value)| value),
        }
    }

    /// What it shows while a twin shows `text`.
    pub fn text_beside(self, twin: Self, text: &str) -> String {
        match (twin.date_of(text), self.date_pattern()) {
            (Some(date), Some(pattern)) if twin.date_pattern().as_ref() != Some(&pattern) => {
                dates::written(date, &pattern)
            }
            (Some(_), Some(_)) => text.into(),
            _ => {
                let value = twin.value_of(text);
                self.choices().into_iter().find(|(_, stored)| *stored == value).map_or(value, |(shown, _)| shown)
            }
        }
    }

    /// Brings its properties into line with a new text.
    pub fn patches_for(self, text: &str) -> Vec<Patch> {
        let mut patches = Vec::new();
        patches.extend(
            self.properties.named("showingPlcHdr").filter(|_| !text.is_empty()).map(|it| (it.span(), String::new())),
        );
        let mut set = |element: Element, attribute: &str, value: Option<String>| {
            let others = element.attributes().filter(|(name, _)| *name != attribute);
            let all =
                others.map(|(name, value)| (name, value.into_owned())).chain(value.map(|value| (attribute, value)));
            let written = all
                .map(|(name, value)| format!(r#" {}{name}="{}""#, element.prefix(), quick_xml::escape::escape(&value)));
            let after_name = element.span().start + "<".len() + element.name().len();
            let declared =
                element.head().split_ascii_whitespace().filter(|it| it.starts_with("xmlns")).map(|it| format!(" {it}"));
            patches.push((
                after_name..after_name - element.name().len() + element.head().len(),
                declared.chain(written).collect(),
            ));
        };
        for property in self.properties.children() {
            match property.local_name() {
                "date" => set(property, "fullDate", self.date_of(text).map(|date| format!("{date}T00:00:00Z"))),
                "dropDownList" | "comboBox" if property.attribute("lastValue").is_some() => {
                    set(property, "lastValue", Some(self.value_of(text)));
                }
                "checkbox" => {
                    let state = u8::from(self.value_of(text) == "true").to_string();
                    property.named("checked").into_iter().for_each(|checked| set(checked, "val", Some(state.clone())));
                }
                _ => {}
            }
        }
        patches
    }

    fn date_of(self, text: &str) -> Option<Date> {
        self.properties.named("date")?;
        dates::read(text, &self.date_pattern().unwrap_or_default())
    }

    fn date_pattern(self) -> Option<String> {
        self.properties.named("date")?.value("dateFormat").map(Into::into)
    }
}
