//! Says in words what a revision does.

use std::collections::BTreeMap;

use super::Pending;
use crate::docx::{Element, Tag, Xml, plain_text};

/// The properties that people know by another name.
const NAMES: [(&str, &str); 31] = [
    ("b", "bold"),
    ("i", "italic"),
    ("u", "underline"),
    ("vanish", "hidden"),
    ("strike", "strikethrough"),
    ("dstrike", "double strikethrough"),
    ("caps", "capitals"),
    ("smallCaps", "small capitals"),
    ("color", "colour"),
    ("sz", "size"),
    ("rFonts", "font"),
    ("vertAlign", "position"),
    ("shd", "shading"),
    ("lang", "language"),
    ("rStyle", "character style"),
    ("pStyle", "style"),
    ("tblStyle", "table style"),
    ("jc", "alignment"),
    ("ind", "indent"),
    ("ilvl", "list level"),
    ("numId", "list"),
    ("outlineLvl", "outline level"),
    ("keepNext", "keep with next"),
    ("pageBreakBefore", "page break before"),
    ("pgSz", "page size"),
    ("pgMar", "page margins"),
    ("tblW", "table width"),
    ("tcW", "cell width"),
    ("trHeight", "row height"),
    ("gridSpan", "columns spanned"),
    ("gridCol", "column widths"),
];

impl Pending {
    /// The text in the elements with this tag. A line feed ends a paragraph, and a tab a cell.
    pub fn text(&self, tag: Tag, xml: &Xml) -> String {
        let (mut text, mut last) = (String::new(), None);
        for element in self.shown(xml) {
            let added: String = match element.tag() {
                Tag::RunPropertiesChange if tag == Tag::Run => {
                    let run = element.ancestors().nth(1).filter(|run| run.tag() == Tag::Run);
                    run.into_iter().flat_map(Element::subtree).map(plain_text).collect()
                }
                own if own != tag => continue,
                _ if element.parent().is_some_and(|parent| parent.tag() == Tag::RunProperties) => "\n".into(),
                _ => element.subtree().map(plain_text).collect(),
            };
            if added.is_empty() {
                continue;
            }
            let place =
                [Tag::Cell, Tag::Paragraph].map(|tag| element.ancestors().find(|it| it.tag() == tag).map(|it| it.id));
            match last.replace(place) {
                Some([cell, _]) if cell != place[0] && cell.and(place[0]).is_some() => {
                    text = text.strip_suffix('\n').unwrap_or(&text).to_owned() + "\t";
                }
                Some(last) if last != place && !text.ends_with('\n') => text.push('\n'),
                _ => {}
            }
            text += &added;
        }
        text
    }

    /// All that its text does not tell, such as "hidden: off → on".
    pub fn changes(&self, xml: &Xml) -> Vec<String> {
        let mut changes = Vec::new();
        let apart = self.elements[self.shown..].iter().map(|id| xml.get(*id));
        for change in self.shown(xml).chain(apart).flat_map(changes_of) {
            if !changes.contains(&change) {
                changes.push(change);
            }
        }
        changes
    }

    /// The name of the style that it changes.
    pub fn style(&self, xml: &Xml) -> Option<String> {
        xml.get(self.elements[0]).ancestors().find(|it| it.tag() == Tag::Style)?.value("name").map(Into::into)
    }

    fn shown<'a>(&self, xml: &'a Xml) -> impl Iterator<Item = Element<'a>> {
        self.elements[..self.shown].iter().map(|id| xml.get(*id))
    }
}

fn changes_of(revision: Element) -> Vec<String> {
    let said = match (revision.local_name(), revision.parent().map_or("", Element::local_name)) {
        ("cellIns", _) => "cell inserted",
        ("cellDel", _) => "cell deleted",
        ("cellMerge", _) if revision.attribute("vMerge").is_some() => "cell merged vertically",
        ("cellMerge", _) => "cell split",
        ("customXmlInsRangeStart", _) => "content control inserted",
        ("customXmlDelRangeStart", _) => "content control deleted",
        ("customXmlMoveFromRangeStart" | "customXmlMoveToRangeStart", _) => "content control moved",
        ("ins", "numPr") => "numbering added",
        ("numberingChange", _) => "number changed",
        (name, _) if name.ends_with("Change") => return differences(revision),
        ("ins" | "del", _) => return objects(revision),
        _ => return Vec::new(),
    };
    vec![said.into()]
}

fn objects(revision: Element) -> Vec<String> {
    let verb = if revision.tag() == Tag::Insertion { "inserted" } else { "deleted" };
    let named = |element: Element| match element.local_name() {
        "drawing" | "pict" | "object" => Some("picture or object"),
        "footnoteReference" => Some("footnote"),
        "endnoteReference" => Some("endnote"),
        "fldChar" => Some("field"),
        _ => None,
    };
    revision.subtree().filter_map(named).map(|what| format!("{what} {verb}")).collect()
}

fn differences(change: Element) -> Vec<String> {
    let (old, new) = (settings(change.children().next()), settings(change.parent()));
    let mut names: Vec<_> = old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)).collect();
    names.sort();
    names.dedup();
    let said = |name: &&str| {
        let is_switch = [&old, &new].iter().filter_map(|it| it.get(name)).all(|value| value == "on" || value == "off");
        let unset = if is_switch && [&old, &new].iter().any(|it| it.get(name).is_some_and(|it| it == "on")) {
            "off"
        } else {
            "default"
        };
        let [old, new] = [&old, &new].map(|it| it.get(name).map_or(unset, String::as_str));
        format!("{}: {old} → {new}", NAMES.iter().find(|(stored, _)| stored == name).map_or(*name, |(_, known)| known))
    };
    names.into_iter().map(said).collect()
}

fn settings(properties: Option<Element<'_>>) -> BTreeMap<&str, String> {
    let children = properties.into_iter().flat_map(Element::children);
    let children = children.flat_map(|it| if it.local_name() == "numPr" { it.children().collect() } else { vec![it] });
    let mut settings = BTreeMap::<_, String>::new();
    for property in children.filter(|it| !it.tag().is_annotation()) {
        // The first are tracked by themselves, and the rest repeat a setting for complex scripts.
        if !matches!(
            property.local_name(),
            "rPr" | "sectPr" | "headerReference" | "footerReference" | "bCs" | "iCs" | "szCs"
        ) {
            let known = settings.entry(property.local_name()).or_default();
            *known = format!("{known} {}", value(property)).trim_start().into();
        }
    }
    settings
}

fn value(property: Element) -> String {
    let number = || property.attribute("val")?.parse::<f32>().ok();
    let attributes =
        property.attributes().map(|(name, value)| if name == "val" { value.into() } else { format!("{name}={value}") });
    let inner = property.children().map(|child| format!("{}({})", child.local_name(), value(child)));
    match (property.local_name(), attributes.chain(inner).collect::<Vec<_>>().join(" ")) {
        ("sz", stored) => number().map_or(stored, |half_points| format!("{} pt", half_points / 2.0)),
        ("ilvl" | "outlineLvl", stored) => number().map_or(stored, |level| (level + 1.0).to_string()),
        ("numId" | "gridSpan", stored) => stored,
        (_, stored) if matches!(stored.as_str(), "" | "1" | "true") => "on".into(),
        (_, stored) if matches!(stored.as_str(), "0" | "false") => "off".into(),
        (_, stored) => stored,
    }
}
