//! The paragraphs of a container as they are written, until it is known what becomes of each mark.

use std::borrow::Cow;
use std::mem::take;

use quick_xml::escape::partial_escape;

use super::marker::{Fate, Marker};
use super::version::properties_of;
use crate::docx::{Element, ElementId};

pub enum Line<'a> {
    Paragraph(Paragraph<'a>),
    /// What a paragraph mark can be moved past: a table that comes or goes, or the end of a range.
    Passing(Cow<'a, str>, Fate),
    /// A table or the start of a control, which both versions have.
    Barrier(Cow<'a, str>),
    /// The end of a control that both versions have.
    End(Cow<'a, str>),
}

pub struct Paragraph<'a> {
    content: Cow<'a, str>,
    /// The paragraphs whose marks this one has.
    old: Option<Element<'a>>,
    new: Option<Element<'a>>,
    fate: Fate,
}

/// A revision around runs: ours by its name, or one that the new version came with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wrapper {
    Ours(&'static str),
    Pending(ElementId),
}

/// Text goes on in one element while this stays the same: its run, the old look that it replaces, and its name.
pub type TextKey = (Option<ElementId>, Option<u64>, &'static str);

#[derive(Default)]
pub struct Flow<'a> {
    pub lines: Vec<Line<'a>>,
    content: String,
    /// Each with its end tag.
    pub wrappers: Vec<(Wrapper, String)>,
    pub open_text: Option<TextKey>,
    pub open_move: u32,
    /// Tells the steps of all alignments apart. Absent between paragraphs.
    pub step: Option<usize>,
}

impl<'a> Flow<'a> {
    /// Adds markup inside the open revisions.
    pub fn push_wrapped(&mut self, markup: &str) {
        if let Some((.., name)) = self.open_text.take() {
            self.content.extend(["</w:", name, "></w:r>"]);
        }
        self.content += markup;
    }

    pub fn push(&mut self, markup: &str) {
        self.unwrap_to(0);
        self.push_wrapped(markup);
    }

    pub fn push_text(&mut self, text: &str) {
        self.content += &partial_escape(text).replace('\r', "&#13;");
    }

    pub fn unwrap_to(&mut self, depth: usize) {
        for (_, end) in self.wrappers.split_off(depth).into_iter().rev() {
            self.push_wrapped(&end);
        }
    }

    pub fn end_line(&mut self, old: Option<Element<'a>>, new: Option<Element<'a>>, fate: Fate) {
        self.push("");
        let content = take(&mut self.content).into();
        self.end_line_with(content, old, new, fate);
    }

    pub fn end_line_with(
        &mut self,
        content: Cow<'a, str>,
        old: Option<Element<'a>>,
        new: Option<Element<'a>>,
        fate: Fate,
    ) {
        self.lines.push(Line::Paragraph(Paragraph { content, old, new, fate }));
    }
}

impl<'a> Marker<'a> {
    pub fn lay_out(&mut self, mut flow: Flow<'a>, is_enclosed: bool) -> String {
        flow.lines.push(Line::End("".into()));
        let mut xml = String::new();
        for stretch in flow.lines.split_inclusive_mut(|line| matches!(line, Line::Barrier(_) | Line::End(_))) {
            let markless = if is_enclosed { None } else { spare_last_mark(stretch) };
            let mut carried = String::new();
            for (index, line) in stretch.iter().enumerate() {
                match line {
                    Line::Paragraph(paragraph) if Some(index) == markless => carried += &paragraph.content,
                    Line::Paragraph(paragraph) => self.write_paragraph(paragraph, &take(&mut carried), &mut xml),
                    Line::Passing(markup, _) | Line::Barrier(markup) | Line::End(markup) => xml += markup,
                }
            }
        }
        xml
    }

    fn write_paragraph(&mut self, paragraph: &Paragraph<'a>, carried: &str, xml: &mut String) {
        let Paragraph { ref content, old, new, fate } = *paragraph;
        let [has_old, has_new] = [old, new].map(|it| section_of(it).is_some());
        // No revision gives a mark a section break, or takes one from it.
        if self.old.is_exact() && has_old != has_new && old.is_some() && new.is_some() {
            self.write_paragraph(
                &Paragraph { content: content.clone(), old, new: None, fate: Fate::Deleted },
                carried,
                xml,
            );
            return self.write_paragraph(
                &Paragraph { content: "".into(), old: None, new, fate: Fate::Inserted },
                "",
                xml,
            );
        }
        let properties = self.paragraph_properties(old, new, fate);
        match new {
            Some(new) => xml.extend(["<", new.head(), ">", &properties, carried, content, "</", new.name(), ">"]),
            None => {
                let namespaces = old.and_then(|it| it.children().next()).map(Element::inherited_namespaces);
                xml.extend(["<w:p", &namespaces.unwrap_or_default(), ">", &properties, carried, content, "</w:p>"]);
            }
        }
    }
}

pub fn section_of(paragraph: Option<Element>) -> Option<Element> {
    properties_of(properties_of(paragraph, "pPr"), "sectPr")
}

/// The last mark of a container, or before a table, can be neither inserted nor deleted. So it becomes the last mark of
/// both versions. Returns the index of a paragraph that this leaves without one.
fn spare_last_mark(stretch: &mut [Line]) -> Option<usize> {
    let last_with =
        |has: fn(&Paragraph) -> bool| stretch.iter().rposition(|it| matches!(it, Line::Paragraph(it) if has(it)));
    let last = last_with(|_| true)?;
    let (old, new) = (last_with(|it| it.old.is_some()), last_with(|it| it.new.is_some()));
    let is_followed =
        |index: usize, fate| stretch[index..].iter().any(|it| matches!(it, Line::Passing(_, of) if *of == fate));
    let both =
        old.zip(new).filter(|(old, new)| !is_followed(*old, Fate::Deleted) && !is_followed(*new, Fate::Inserted));
    let is_end = matches!(stretch.last(), Some(Line::End(_)))
        && !is_followed(last, Fate::Deleted)
        && !is_followed(last, Fate::Inserted);
    let (Line::Paragraph(final_one), before) = stretch[..=last].split_last_mut()? else { return None };
    let ends_section = section_of(final_one.old).or(section_of(final_one.new)).is_some();
    if final_one.fate == Fate::Kept || ends_section && !is_end {
        return None;
    }
    let Some(index) = both.map(|(old, new)| old.min(new)) else {
        final_one.fate = if is_end { Fate::Kept } else { final_one.fate };
        return None;
    };
    let Line::Paragraph(earlier) = &mut before[index] else { return None };
    match final_one.fate.is_of_old() {
        true => (final_one.new, earlier.fate) = (earlier.new.take(), Fate::Deleted),
        false => (final_one.old, earlier.fate) = (earlier.old.take(), Fate::Inserted),
    }
    final_one.fate = Fate::Kept;
    earlier.old.or(earlier.new).is_none().then_some(index)
}
