//! Writes changed `w:pPr` and `w:rPr` elements, in the order that the schema demands.

use super::markup::Writer;
use super::paragraph::{Format, Paragraph, PropertyChange};
use crate::docx::{Element, Tag};
use crate::op::Emphasis;

const RUN_PROPERTY_ORDER: &str = "rStyle rFonts b bCs i iCs caps smallCaps strike dstrike outline shadow emboss \
    imprint noProof snapToGrid vanish webHidden color spacing w kern position sz szCs highlight u effect bdr shd \
    fitText vertAlign rtl cs em lang eastAsianLayout specVanish oMath";

impl Writer<'_, '_> {
    pub fn paragraph_properties(&mut self, paragraph: &Paragraph) {
        let model = paragraph.properties.map(|id| self.xml.get(id));
        // A copied paragraph takes its model's look, but not its mark, section or revisions.
        let own = model.filter(|_| paragraph.element.is_some());
        let marked = paragraph.mark_inserted.is_some() || paragraph.mark_deleted.is_some();
        if paragraph.element.is_some() && paragraph.new_style.is_none() && !marked {
            self.out.extend(own.map(Element::source));
            return;
        }
        match model {
            Some(model) => self.reopen(model),
            None => self.open("pPr"),
        }
        if let Some(id) = paragraph.new_style.as_ref().and_then(|style| style.id.as_deref()) {
            self.empty("pStyle", Some(id));
        }
        for property in layout(model) {
            if paragraph.new_style.is_none() || property.tag() != Tag::ParagraphStyle {
                self.repeat_unless(own.is_some(), property);
            }
        }
        let own_child = |tag| own.and_then(|own| own.child(tag));
        match marked {
            true => self.mark(paragraph, own_child(Tag::RunProperties)),
            false => self.out.extend(own_child(Tag::RunProperties).map(Element::source)),
        }
        self.out.extend(own_child(Tag::Section).map(Element::source));
        match paragraph.property_change {
            Some(change) => self.paragraph_change(change),
            None => self.out.extend(own_child(Tag::ParagraphPropertiesChange).map(Element::source)),
        }
        match model {
            Some(model) => self.reclose(model),
            None => self.close("pPr"),
        }
    }

    /// The properties of new or reformatted text.
    pub fn run_properties(&mut self, model: Option<Element>, format: Format) {
        let mut switches = switches(format.emphasis);
        if switches.is_empty() && look(model).next().is_none() {
            return;
        }
        let switched: Vec<_> = switches.iter().map(|(name, _)| *name).collect();
        match model {
            Some(model) => self.reopen(model),
            None => self.open("rPr"),
        }
        for property in look(model).filter(|property| !switched.contains(&property.local_name())) {
            while let Some((name, value)) = switches.pop_if(|(name, _)| rank(name) < rank(property.local_name())) {
                self.empty(name, value);
            }
            self.out += property.source();
        }
        while let Some((name, value)) = switches.pop() {
            self.empty(name, value);
        }
        if let Some(revision) = format.changed {
            let earlier = model.and_then(|model| model.child(Tag::RunPropertiesChange));
            self.open_revision("rPrChange", revision);
            self.open("rPr");
            self.out
                .extend(look(earlier.map_or(model, |earlier| earlier.child(Tag::RunProperties))).map(Element::source));
            self.close("rPr");
            self.close("rPrChange");
        }
        match model {
            Some(model) => self.reclose(model),
            None => self.close("rPr"),
        }
    }

    fn mark(&mut self, paragraph: &Paragraph, old: Option<Element>) {
        let old_children = || old.into_iter().flat_map(Element::children);
        let old_revision = |name: &str| old_children().find(|child| child.local_name() == name);
        self.open("rPr");
        for (name, revision) in [("ins", paragraph.mark_inserted), ("del", paragraph.mark_deleted)] {
            match (old_revision(name), revision) {
                (Some(theirs), _) => self.out += theirs.source(),
                (None, Some(revision)) => self.empty_revision(name, revision),
                (None, None) => {}
            }
        }
        self.out
            .extend(old_children().filter(|child| !matches!(child.local_name(), "ins" | "del")).map(Element::source));
        self.close("rPr");
    }

    /// A paragraph holds one change, so ours takes over an earlier one's record of the oldest properties.
    fn paragraph_change(&mut self, change: PropertyChange) {
        let old = change.old.map(|id| self.xml.get(id));
        let earlier = old.and_then(|old| old.child(Tag::ParagraphPropertiesChange));
        self.open_revision("pPrChange", change.revision);
        self.open("pPr");
        for property in layout(earlier.map_or(old, |earlier| earlier.child(Tag::ParagraphProperties))) {
            self.repeat(property, property.span());
        }
        self.close("pPr");
        self.close("pPrChange");
    }

    fn repeat_unless(&mut self, is_original: bool, element: Element) {
        match is_original {
            true => self.out += element.source(),
            false => self.repeat(element, element.span()),
        }
    }
}

/// The children of a `w:pPr` that describe the paragraph itself.
fn layout(properties: Option<Element>) -> impl Iterator<Item = Element> {
    let children = properties.into_iter().flat_map(Element::children);
    children.filter(|child| !matches!(child.tag(), Tag::RunProperties | Tag::Section | Tag::ParagraphPropertiesChange))
}

/// The children of a `w:rPr` that are not revisions.
fn look(properties: Option<Element>) -> impl Iterator<Item = Element> {
    properties.into_iter().flat_map(Element::children).filter(|child| !child.tag().is_annotation())
}

/// Element names and values, last in the schema first.
fn switches(emphasis: Emphasis) -> Vec<(&'static str, Option<&'static str>)> {
    let underline = emphasis.underline.map(|on| ("u", Some(if on { "single" } else { "none" })));
    let toggle = |name, state: Option<bool>| state.map(|on| (name, (!on).then_some("0")));
    [underline, toggle("i", emphasis.italic), toggle("b", emphasis.bold)].into_iter().flatten().collect()
}

/// Extensions come after all that the schema knows.
fn rank(name: &str) -> usize {
    RUN_PROPERTY_ORDER.split(' ').position(|known| known == name).unwrap_or(usize::MAX)
}
