//! Writes changed `w:pPr` and `w:rPr` elements, in the order that the schema demands.

use super::item::{Change, Format, Role};
use super::look::SPECIAL;
use super::markup::Writer;
use super::paragraph::{Numbering, Paragraph, PropertyChange};
use crate::docx::{Element, Tag, Verdict};
use crate::op::Emphasis;

const RUN_PROPERTY_ORDER: &str = "rStyle rFonts b bCs i iCs caps smallCaps strike dstrike outline shadow emboss \
    imprint noProof snapToGrid vanish webHidden color spacing w kern position sz szCs highlight u effect bdr shd \
    fitText vertAlign rtl cs em lang eastAsianLayout specVanish oMath";

const BEFORE_NUMBERING: [&str; 6] = ["pStyle", "keepNext", "keepLines", "pageBreakBefore", "framePr", "widowControl"];

impl Writer<'_, '_> {
    pub fn paragraph_properties(&mut self, paragraph: &Paragraph) {
        let model = paragraph.properties.map(|id| self.xml.get(id));
        // A new paragraph takes its model's look, but not its section or revisions.
        let own = paragraph.element.and_then(|id| self.xml.get(id).child(Tag::ParagraphProperties));
        if paragraph.element.is_some() && paragraph.property_change.is_none() && paragraph.mark.is_none() {
            return self.keep(own);
        }
        match own.or(model) {
            Some(properties) => self.reopen(properties),
            None => self.open("pPr"),
        }
        if let Some(id) = paragraph.new_style.as_ref().and_then(|style| style.id.as_deref()) {
            self.empty("pStyle", Some(id));
        }
        let is_replaced = |property: &Element| match property.local_name() {
            "pStyle" => paragraph.new_style.is_some(),
            "numPr" => paragraph.numbering.is_some(),
            "ind" => matches!(paragraph.numbering, Some(Numbering::Item { keeps_indent: false, .. })),
            _ => false,
        };
        let is_original = own.map(|own| own.id) == paragraph.properties;
        let mut kept = layout(model).filter(|property| !is_replaced(property)).peekable();
        while let Some(property) = kept.next_if(|property| BEFORE_NUMBERING.contains(&name_of(*property))) {
            self.verbatim(property.span());
        }
        if let Some(numbering) = paragraph.numbering {
            self.open("numPr");
            match numbering {
                Numbering::None => self.empty("numId", Some("0")),
                Numbering::Item { list, depth, .. } => {
                    self.empty("ilvl", Some(&depth.to_string()));
                    self.empty("numId", Some(&list.to_string()));
                }
            }
            self.close("numPr");
        }
        kept.for_each(|property| self.repeat_unless(is_original, property));
        let own_child = |tag| own.and_then(|own| own.child(tag));
        match (paragraph.mark, paragraph.element) {
            (Some(change), Some(_)) => self.mark(change, own_child(Tag::RunProperties), true),
            (Some(change), None) => self.mark(change, model.and_then(|it| it.child(Tag::RunProperties)), false),
            (None, _) => self.keep(own_child(Tag::RunProperties)),
        }
        self.keep(own_child(Tag::Section));
        match paragraph.property_change {
            Some(change) => self.paragraph_change(change),
            None => self.keep(own_child(Tag::ParagraphPropertiesChange)),
        }
        match own.or(model) {
            Some(properties) => self.reclose(properties),
            None => self.close("pPr"),
        }
    }

    /// The properties of new or reformatted text.
    pub fn run_properties(&mut self, model: Option<Element>, format: Format, role: Option<&Role>) {
        let (model, mut switches) = (self.verdicts.current(model), switches(format));
        switches.retain(|(name, _)| *name != "u" || !matches!(role, Some(Role::Link(_))));
        switches.extend(match role {
            Some(Role::Link(_)) if self.styles.has_id("Hyperlink") => &[("rStyle", Some("Hyperlink"))][..],
            Some(Role::Link(_)) => &[("color", Some("0563C1")), ("u", Some("single"))],
            Some(Role::Footnote(_)) => &[("vertAlign", Some("superscript"))],
            _ => &[],
        });
        switches.sort_by_key(|(name, _)| usize::MAX - rank(name));
        if switches.is_empty() && look(model).next().is_none() {
            return;
        }
        let switched: Vec<_> = switches.iter().map(|(name, _)| *name).collect();
        match model {
            Some(model) => self.reopen(model),
            None => self.open("rPr"),
        }
        let is_dropped = |name| switched.contains(&name) || format.is_ordinary && is_special(name);
        for property in look(model).filter(|property| !is_dropped(name_of(*property))) {
            while let Some((name, value)) = switches.pop_if(|(name, _)| rank(name) < rank(name_of(property))) {
                self.empty(name, value);
            }
            self.out += property.source();
        }
        while let Some((name, value)) = switches.pop() {
            self.empty(name, value);
        }
        if let Some(revision) = format.changed {
            let earlier = model
                .and_then(|model| model.child(Tag::RunPropertiesChange))
                .filter(|it| self.verdicts.of(*it).is_none());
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

    /// Writes a mark's `w:rPr`, with our change among its other properties.
    fn mark(&mut self, change: Change, old: Option<Element>, is_own: bool) {
        const REVISIONS: [&str; 4] = ["ins", "del", "moveFrom", "moveTo"];
        let properties = old
            .into_iter()
            .flat_map(Element::children)
            .filter(|it| is_own || !it.tag().is_annotation() && !SPECIAL.contains(&it.local_name()));
        let properties: Vec<_> = properties.collect();
        match old {
            Some(old) => self.reopen(old),
            None => self.open("rPr"),
        }
        for name in REVISIONS {
            let theirs = properties.iter().copied().find(|property| property.local_name() == name);
            self.keep(theirs);
            let is_free = theirs.is_none_or(|theirs| self.verdicts.of(theirs).is_some());
            if name == change.element_name() && is_free {
                if name == "del" && properties.iter().any(|it| self.is_own_insertion(*it, change.revision())) {
                    self.accept_next();
                }
                self.empty_revision(name, change.revision());
            }
        }
        for property in properties.iter().filter(|property| !REVISIONS.contains(&property.local_name())) {
            self.verbatim(property.span());
        }
        match old {
            Some(old) => self.reclose(old),
            None => self.close("rPr"),
        }
    }

    fn keep(&mut self, element: Option<Element>) {
        self.verbatim(element.map_or(0..0, Element::span));
    }

    /// A paragraph holds one change, so ours takes over an earlier one's record of the oldest properties.
    fn paragraph_change(&mut self, change: PropertyChange) {
        let old = change.old.map(|id| self.xml.get(id));
        let earlier = old
            .and_then(|old| old.child(Tag::ParagraphPropertiesChange))
            .filter(|it| self.verdicts.of(*it) != Some(Verdict::Accept));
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
            true => self.verbatim(element.span()),
            false => self.repeat(element, element.span()),
        }
    }
}

/// The children of a `w:pPr` that describe the paragraph itself.
pub fn layout(properties: Option<Element>) -> impl Iterator<Item = Element> {
    let children = properties.into_iter().flat_map(Element::children);
    children.filter(|child| !matches!(child.tag(), Tag::RunProperties | Tag::Section | Tag::ParagraphPropertiesChange))
}

/// The children of a `w:rPr` that are not revisions.
fn look(properties: Option<Element>) -> impl Iterator<Item = Element> {
    properties.into_iter().flat_map(Element::children).filter(|child| !child.tag().is_annotation())
}

/// Element names and values, last in the schema first.
fn switches(Format { emphasis, is_unhidden, .. }: Format) -> Vec<(&'static str, Option<&'static str>)> {
    let underline = emphasis.underline.map(|on| ("u", Some(if on { "single" } else { "none" })));
    let toggle = |name, state: Option<bool>| state.map(|on| (name, (!on).then_some("0")));
    // Arabic, Hebrew and other complex scripts have switches of their own.
    let Emphasis { bold, italic, .. } = emphasis;
    let toggles = [toggle("iCs", italic), toggle("i", italic), toggle("bCs", bold), toggle("b", bold)];
    [underline, toggle("vanish", is_unhidden.then_some(false))].into_iter().chain(toggles).flatten().collect()
}

/// An `mc:AlternateContent` stands where the property that it wraps would.
fn name_of(property: Element<'_>) -> &str {
    let wrapped =
        property.children().flat_map(Element::children).next().filter(|_| property.tag() == Tag::AlternateContent);
    let named = wrapped.unwrap_or(property);
    // `w14:shadow` is not `w:shadow`.
    if property.parent().is_some_and(|parent| parent.prefix() == named.prefix()) {
        named.local_name()
    } else {
        named.name()
    }
}

fn is_special(name: &str) -> bool {
    SPECIAL.contains(&name) || name == "rStyle"
}

/// Extensions come after all that the schema knows.
pub fn rank(name: &str) -> usize {
    RUN_PROPERTY_ORDER.split(' ').position(|known| known == name).unwrap_or(usize::MAX)
}
