//! Text and objects that are in the file and not on the page.

use std::cell::LazyCell;
use std::collections::HashSet;

use super::{Scrubber, short};
use crate::docx::{Docx, Element, ElementId, Part, Patch, Tag, plain_text, removal, spliced};
use crate::redline::LARGEST_UNREADABLE;
use crate::refusal::Refusal;

/// Fields that Word always hides, and that other fields on the page are made from.
const MARKERS: [&str; 6] = ["TC", "XE", "TA", "RD", "SEQ", "SET"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sight {
    Seen,
    Unseen,
    /// It may or may not be on the page.
    Doubtful,
}

impl Scrubber<'_> {
    /// Paragraph marks stay, so that no number and no line changes.
    pub(super) fn remove_hidden(&mut self) -> Result<(), Refusal> {
        let docx = self.docx;
        let styles_hide = docx
            .styles
            .all()
            .flat_map(Element::subtree)
            .any(|it| hides(it) && it.ancestors().all(|it| it.local_name() != "tblStylePr"));
        let has_backdrop = LazyCell::new(|| docx.parts.iter().flat_map(|it| it.xml.root().subtree()).any(is_backdrop));
        for (part, Part { xml, .. }) in docx.parts.iter().enumerate() {
            if !styles_hide && !xml.root().subtree().any(hides) {
                continue;
            }
            let mut patches = Vec::new();
            for paragraph in xml.root().subtree().filter(|it| it.tag() == Tag::Paragraph) {
                let runs: Vec<_> = paragraph
                    .outermost(Tag::Run)
                    .map(|run| (run, sight(docx, run, paragraph, *has_backdrop)))
                    .collect();
                if runs.iter().any(|(_, sight)| *sight != Sight::Seen) {
                    let doomed = with_whole_fields(&runs);
                    self.list(&runs, &doomed);
                    remove_within(paragraph, &doomed, &mut patches);
                }
            }
            if !patches.is_empty() {
                self.draft.set(&docx.part_name(part), spliced(xml.text(), 0..xml.text().len(), patches));
            }
        }
        Ok(())
    }

    fn list(&mut self, runs: &[(Element, Sight)], doomed: &HashSet<ElementId>) {
        let fate = |(run, sight): &(Element, Sight)| (doomed.contains(&run.id), *sight == Sight::Doubtful);
        for stretch in runs.chunk_by(|one, other| fate(one) == fate(other)) {
            let inner = || stretch.iter().flat_map(|(run, _)| run.subtree());
            let text: String = inner().map(plain_text).collect();
            match (fate(&stretch[0]), text.trim().is_empty()) {
                ((true, _), false) => self.removed.push(format!("the hidden text {}", short(&text))),
                ((true, _), true)
                    if inner().any(|it| matches!(it.local_name(), "drawing" | "pict" | "object" | "instrText")) =>
                {
                    self.removed.push("a hidden object or field".into())
                }
                ((_, true), false) => self.kept.push(format!("the text {}, which may not be visible", short(&text))),
                _ => {}
            }
        }
    }
}

/// Whether a property can keep text or an object off the page.
fn hides(property: Element) -> bool {
    match if property.tag() == Tag::Other { property.local_name() } else { "" } {
        "vanish" | "hidden" => property.is_on() && property.parent().is_some_and(|it| it.tag() != Tag::Style),
        "sz" => property
            .attribute("val")
            .and_then(|it| it.parse::<u32>().ok())
            .is_some_and(|size| size <= LARGEST_UNREADABLE),
        "color" => property.attribute("val").is_some_and(|it| it.eq_ignore_ascii_case("FFFFFF")),
        "docPr" => matches!(property.attribute("hidden").as_deref(), Some("1" | "true")),
        _ => false,
    }
}

fn is_backdrop(element: Element) -> bool {
    matches!(element.local_name(), "anchor" | "background")
        || element.attribute("style").is_some_and(|it| it.contains("absolute"))
}

fn sight(docx: &Docx, run: Element, paragraph: Element, has_backdrop: bool) -> Sight {
    let (styles, own) = (&docx.styles, run.child(Tag::RunProperties));
    let layout = paragraph.child(Tag::ParagraphProperties);
    let style = styles.with_id(layout.and_then(|it| it.value("pStyle")).as_deref());
    let is_vanished = |own: Option<Element>| match own.and_then(|own| own.named("vanish")) {
        Some(switch) => switch.is_on(),
        // Two styles that both hide cancel out (ECMA-376 17.7.3).
        None => {
            let of_characters = styles
                .ancestry(own.and_then(|it| it.value("rStyle")).as_deref())
                .find_map(|it| it.named("rPr")?.named("vanish"));
            let of_paragraph = styles.run_layers(None, style).find_map(|it| it.named("vanish"));
            of_characters.is_some_and(Element::is_on) != of_paragraph.is_some_and(Element::is_on)
        }
    };
    let property = |name| styles.run_layers(own, style).find_map(|layer| layer.named(name));
    let is_shaded = |it: Element| {
        it.attribute("fill").is_some_and(|fill| !matches!(&*fill, "auto" | "FFFFFF"))
            || it.attribute("val").is_some_and(|it| it != "clear" && it != "nil")
    };
    let has_ground = || {
        let mut layouts = layout.into_iter().chain(styles.lineage(style, Tag::ParagraphProperties).map(|(_, it)| it));
        property("shd").is_some_and(is_shaded)
            || property("highlight").is_some()
            || layouts.any(|it| it.named("shd").is_some_and(is_shaded))
    };
    let is_in = |tag| paragraph.ancestors().find(|it| it.tag() == tag);
    let may_have_ground = |cell: Element| {
        cell.ancestors()
            .filter(|it| it.tag() == Tag::Table)
            .flat_map(Element::subtree)
            .any(|it| matches!(it.local_name(), "shd" | "tblStyle"))
    };
    let is_only_text =
        run.children().all(|it| matches!(it.tag(), Tag::RunProperties | Tag::Text | Tag::RenderedPageBreak));
    let has_words = is_only_text && run.outermost(Tag::Text).any(|it| !it.content().trim().is_empty());
    let change = own.and_then(|own| own.child(Tag::RunPropertiesChange));
    let is_hidden = is_vanished(own) || has_words && property("sz").is_some_and(hides);
    let is_white = has_words && property("color").is_some_and(hides) && !has_ground();
    let in_hidden_row = is_in(Tag::Row).and_then(|it| it.named("trPr")?.named("hidden")).is_some_and(Element::is_on);
    match () {
        _ if run.children().any(|it| it.local_name() == "commentReference" || it.local_name().ends_with("noteRef")) => {
            Sight::Seen
        }
        // Rejecting the change of formatting would bring it back.
        _ if (is_hidden || is_white) && change.is_some_and(|it| !is_vanished(it.child(Tag::RunProperties))) => {
            Sight::Doubtful
        }
        _ if is_hidden || run.subtree().find(|it| it.local_name() == "docPr").is_some_and(hides) => Sight::Unseen,
        _ if is_white && (is_in(Tag::TextBox).is_some() || is_in(Tag::Cell).is_some_and(may_have_ground)) => {
            Sight::Seen
        }
        _ if is_white && !has_backdrop => Sight::Unseen,
        _ if is_white || in_hidden_row => Sight::Doubtful,
        _ => Sight::Seen,
    }
}

/// The runs that go. A field loses its own marks only if all of it is hidden.
fn with_whole_fields(runs: &[(Element, Sight)]) -> HashSet<ElementId> {
    let is_part =
        |run: Element| run.children().any(|it| matches!(it.tag(), Tag::FieldCharacter | Tag::FieldInstruction));
    let unseen = runs.iter().filter(|(run, sight)| *sight == Sight::Unseen && !is_part(*run));
    let (mut doomed, mut begins): (HashSet<_>, _) = (unseen.map(|(run, _)| run.id).collect(), Vec::new());
    for (index, (run, _)) in runs.iter().enumerate() {
        for kind in
            run.children().filter(|it| it.tag() == Tag::FieldCharacter).filter_map(|it| it.attribute("fldCharType"))
        {
            begins.extend((kind == "begin").then_some(index));
            let Some(field) = begins.pop_if(|_| kind == "end").map(|begin| &runs[begin..=index]) else { continue };
            let instruction: String = field
                .iter()
                .flat_map(|(run, _)| run.outermost(Tag::FieldInstruction))
                .map(Element::characters)
                .collect();
            let is_marker = instruction
                .split_whitespace()
                .next()
                .is_some_and(|name| MARKERS.iter().any(|it| it.eq_ignore_ascii_case(name)));
            if !is_marker && field.iter().all(|(_, sight)| *sight == Sight::Unseen) {
                doomed.extend(field.iter().map(|(run, _)| run.id));
            }
        }
    }
    doomed
}

/// A link, a control or a revision goes too once it has lost all its runs.
fn remove_within(parent: Element, doomed: &HashSet<ElementId>, patches: &mut Vec<Patch>) {
    for child in parent.children().filter(|it| it.tag() != Tag::ParagraphProperties) {
        let is_range_end = |it: Element| it.local_name().ends_with("Start") || it.local_name().ends_with("End");
        let is_emptied =
            child.outermost(Tag::Run).next().is_some() && child.outermost(Tag::Run).all(|it| doomed.contains(&it.id));
        match child.tag() {
            Tag::Run => patches.extend(doomed.contains(&child.id).then(|| removal(child))),
            _ if is_emptied && !child.subtree().any(is_range_end) => patches.push(removal(child)),
            _ => remove_within(child, doomed, patches),
        }
    }
}
