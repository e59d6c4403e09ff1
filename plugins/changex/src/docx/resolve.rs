//! Accepts and rejects revisions in a part's XML, as Word does. What holds none of them is copied as it is.

mod bookmarks;
mod cells;

use std::collections::HashSet;
use std::mem::take;
use std::ops::Range;

pub use bookmarks::{MOVED_BOOKMARK, bookmarked_paragraph, other_side_of_move};

use super::{Element, Tag, Verdicts, Xml};

pub fn resolve(xml: &Xml, verdicts: &Verdicts) -> String {
    let struck = xml.root().subtree().filter(|element| live_name(*element).is_some());
    let mut stops: Vec<_> = struck.map(|element| element.span().start).chain(verdicts.0.keys().copied()).collect();
    let (bookmarks, widened) = (bookmarks::Plan::new(xml, verdicts), cells::widened(xml, verdicts));
    let instructions = stray_instructions(xml, verdicts);
    stops.extend(bookmarks.stops().chain(widened.keys().chain(&instructions).copied()));
    stops.sort_unstable();
    let (text, namespace, out) = (xml.text(), xml.word_namespace(), String::new());
    let mut resolver =
        Resolver { text, namespace, verdicts, stops, bookmarks, widened, instructions, out, deletions: 0, contents: 0 };
    resolver.out += &xml.text()[..xml.root().span().start];
    resolver.element(xml.root());
    resolver.out + &xml.text()[xml.root().span().end..]
}

struct Resolver<'a> {
    text: &'a str,
    namespace: &'static str,
    verdicts: &'a Verdicts,
    /// Where the elements start that may change.
    stops: Vec<usize>,
    bookmarks: bookmarks::Plan,
    widened: cells::Widened,
    instructions: HashSet<usize>,
    out: String,
    /// How many deletions that stay pending are open.
    deletions: usize,
    /// Rises whenever a run, an equation or a row is written.
    contents: usize,
}

impl Resolver<'_> {
    fn element(&mut self, element: Element) {
        let span = element.span();
        if self.stops.get(self.stops.partition_point(|stop| *stop < span.start)).is_none_or(|stop| *stop >= span.end) {
            self.contents += usize::from(element.subtree().any(is_content));
            self.out += element.source();
        } else if self.verdicts.removes(element) || self.removes_structure(element) {
            self.markers(element);
        } else if self.verdicts.of(element).is_some()
            || self.bookmarks.drops(element)
            || self.instructions.contains(&span.start)
        {
            if matches!(element.tag(), Tag::Insertion | Tag::Deletion) {
                self.children(element);
            }
        } else if let Some(name) = live_name(element).filter(|_| self.deletions == 0) {
            let (prefix, attributes) = (element.prefix(), &element.head()[element.name().len()..]);
            self.out.extend(["<", prefix, name, attributes, ">", element.content(), "</", prefix, name, ">"]);
        } else {
            self.container(element);
        }
    }

    fn container(&mut self, element: Element) {
        let (start, contents, is_deletion) = (self.out.len(), self.contents, element.tag() == Tag::Deletion);
        self.contents += usize::from(is_content(element));
        self.deletions += usize::from(is_deletion);
        self.out += &self.text[element.span().start..element.content_span().start];
        match self.verdicts.rejected_change(element) {
            _ if element.local_name() == "tcPr" => self.cell_properties(element),
            Some(change) => self.restore(element, change),
            None => self.children(element),
        }
        self.out += &self.text[element.content_span().end..element.span().end];
        self.deletions -= usize::from(is_deletion);
        let lives_by_content = match element.tag() {
            Tag::Table | Tag::Hyperlink | Tag::SimpleField | Tag::Insertion | Tag::Deletion => true,
            Tag::ContentControl => {
                element.ancestors().take_while(|it| it.tag() != Tag::TextBox).any(|it| it.tag() == Tag::Paragraph)
            }
            Tag::RunContainer => element.local_name() == "smartTag",
            Tag::Other => is_equation(element) || element.local_name() == "r",
            _ => false,
        };
        if lives_by_content && self.contents == contents && element.subtree().any(is_content) {
            self.out.truncate(start);
            self.markers(element);
        }
    }

    fn children(&mut self, parent: Element) {
        // The content of paragraphs whose marks went, on its way to the next one, and whether it has any runs.
        let (mut carried, mut carries_runs) = (String::new(), false);
        let mut last_block = None;
        let mut children = Vec::new();
        let tail = self.unwrapped(parent, &mut children);
        for (index, (gap, child)) in children.iter().cloned().enumerate() {
            self.out += &self.text[gap];
            let loses_mark = child.tag() == Tag::Paragraph && self.verdicts.discards_mark(child);
            let arriving = self.bookmarks.arriving(child);
            if child.tag() != Tag::Paragraph || !loses_mark && carried.is_empty() && arriving.is_none() {
                let start = self.out.len();
                self.element(child);
                last_block = Some(child.tag()).filter(|_| is_block(child) && self.out.len() > start).or(last_block);
                continue;
            }
            let (start, contents) = (self.out.len(), self.contents);
            let mut inside = Vec::new();
            self.unwrapped(child, &mut inside);
            inside.iter().filter(|(_, it)| it.tag() != Tag::ParagraphProperties).for_each(|(_, it)| self.element(*it));
            let (starts, ends) = arriving.unwrap_or_default();
            carried.extend([starts, self.out.split_off(start), ends]);
            carries_runs |= self.contents > contents;
            let mut later = children[index + 1..].iter().map(|(_, it)| *it);
            let next = later.find(|it| is_block(*it) && !self.is_emptied_table(*it)).map(Element::tag);
            if loses_mark && next == Some(Tag::Paragraph) {
                continue;
            }
            // A cell, a body and the space between two tables all need a paragraph.
            let is_spare = match last_block {
                Some(Tag::Paragraph) => true,
                Some(Tag::Table) => next == Some(Tag::ContentControl),
                _ => next.is_some(),
            };
            if loses_mark && is_spare && !take(&mut carries_runs) {
                self.out += &take(&mut carried);
                continue;
            }
            self.out.extend(["<", child.head(), ">"]);
            child.child(Tag::ParagraphProperties).into_iter().for_each(|properties| self.element(properties));
            self.out.extend([&take(&mut carried), "</", child.name(), ">"]);
            (carries_runs, last_block) = (false, Some(Tag::Paragraph));
        }
        self.out += &self.text[tail];
    }

    /// Collects the children, each with the source before it, and returns the source after the last. The content of a
    /// control that goes stands in for it.
    fn unwrapped<'e>(&self, parent: Element<'e>, children: &mut Vec<(Range<usize>, Element<'e>)>) -> Range<usize> {
        let mut position = parent.content_span().start;
        for child in parent.children() {
            if self.verdicts.unwraps(child) {
                self.unwrapped(child.named("sdtContent").unwrap_or(child), children);
            } else if child.local_name() != "customXmlPr" || !self.verdicts.unwraps(parent) {
                children.push((position..child.span().start, child));
            }
            position = child.span().end;
        }
        position..parent.content_span().end
    }

    /// A fraction, a root or the like records its own revision among its properties.
    fn removes_structure(&self, element: Element) -> bool {
        let properties = element.children().next().filter(|_| element.tag() == Tag::Other);
        let control = properties.and_then(|properties| properties.named("ctrlPr"));
        let is_discarded = control.is_some_and(|control| control.subtree().any(|it| self.verdicts.discards(it)));
        let mut texts = element.subtree().filter(|it| it.tag() == Tag::MathText);
        is_discarded && texts.all(|text| self.verdicts.removes_around(text))
    }

    fn is_emptied_table(&self, block: Element) -> bool {
        block.tag() == Tag::Table && block.children().filter(|it| is_block(*it)).all(|row| self.verdicts.removes(row))
    }

    /// A change records all the earlier properties, except those that are tracked by themselves.
    fn restore(&mut self, properties: Element, change: Element) {
        let is_apart = |it: &Element| {
            it.tag().is_annotation()
                || matches!(it.local_name(), "rPr" | "sectPr" | "headerReference" | "footerReference")
        };
        let earlier = change.children().flat_map(Element::children).filter(|it| !is_apart(it));
        let (earlier, start) = (earlier.map(Element::source).collect::<String>(), self.out.len());
        properties.children().filter(is_apart).for_each(|child| self.element(child));
        let comes_last = matches!(properties.tag(), Tag::RunProperties | Tag::Section);
        self.out.insert_str(if comes_last { self.out.len() } else { start }, &earlier);
    }

    /// The ends of bookmarks and other ranges outlive the content around them.
    fn markers(&mut self, removed: Element) {
        let is_marker =
            |it: &Element| ["bookmark", "commentRange", "perm"].iter().any(|kind| it.local_name().starts_with(kind));
        let markers = removed
            .subtree()
            .filter(|it| is_marker(it) && self.verdicts.of(*it).is_none() && !self.bookmarks.drops(*it));
        self.out.extend(markers.map(Element::source));
    }
}

/// Where the instructions start whose fields go without them. Word leaves `\* MERGEFORMAT` out of a deletion at times.
fn stray_instructions(xml: &Xml, verdicts: &Verdicts) -> HashSet<usize> {
    let (mut fields_gone, mut strays) = (Vec::new(), HashSet::new());
    for element in xml.root().subtree() {
        match (element.tag(), fields_gone.last()) {
            (Tag::FieldCharacter, _) => match element.attribute("fldCharType").as_deref() {
                Some("begin") => fields_gone.push(verdicts.removes_around(element)),
                Some("end") => _ = fields_gone.pop(),
                _ => {}
            },
            (Tag::FieldInstruction, Some(true)) => _ = strays.insert(element.span().start),
            _ => {}
        }
    }
    strays
}

fn is_block(element: Element) -> bool {
    element.subtree().any(|inner| inner.tag() == Tag::Paragraph)
}

fn is_content(element: Element) -> bool {
    matches!(element.tag(), Tag::Run | Tag::Row | Tag::MathText)
}

fn is_equation(element: Element) -> bool {
    element.local_name().starts_with("oMath") && !element.local_name().ends_with("Pr")
}

/// What deleted text is called when it comes back.
fn live_name(element: Element) -> Option<&'static str> {
    match element.tag() {
        Tag::Text if element.local_name() == "delText" => Some("t"),
        Tag::FieldInstruction if element.local_name() == "delInstrText" => Some("instrText"),
        _ => None,
    }
}
