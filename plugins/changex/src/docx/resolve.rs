//! Accepts and rejects revisions in a part's XML, as Word does. What holds none of them is copied as it is.

use std::collections::BTreeMap;
use std::mem::take;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Element, Tag, Xml};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Accept,
    Reject,
}

/// The verdicts on one part's elements, by where those start.
#[derive(Default)]
pub struct Verdicts(pub BTreeMap<usize, Verdict>);

impl Verdicts {
    /// Accepts every revision, and takes out the anchors of comments.
    pub fn for_clean_copy(xml: &Xml) -> Self {
        let is_reference = |it: Element| it.local_name() == "commentReference";
        let goes = |element: &Element| match (element.tag(), element.local_name()) {
            (Tag::Insertion | Tag::Deletion | Tag::ParagraphPropertiesChange | Tag::RunPropertiesChange, _) => true,
            (Tag::Run, _) => {
                element.children().any(is_reference)
                    && element.children().all(|it| is_reference(it) || it.tag() == Tag::RunProperties)
            }
            (Tag::Annotation, name) => !name.starts_with("bookmark") && name != "permStart",
            (Tag::Other, name) => name.ends_with("RangeEnd"),
            _ => false,
        };
        Self(xml.root().subtree().filter(goes).map(|element| (element.span().start, Verdict::Accept)).collect())
    }

    pub fn of(&self, element: Element) -> Option<Verdict> {
        self.0.get(&element.span().start).copied()
    }

    /// Whether this is a rejected insertion or an accepted deletion.
    pub fn discards(&self, revision: Element) -> bool {
        match self.of(revision) {
            Some(Verdict::Reject) => revision.tag() == Tag::Insertion || revision.local_name() == "cellIns",
            Some(Verdict::Accept) => revision.tag() == Tag::Deletion || revision.local_name() == "cellDel",
            None => false,
        }
    }

    /// Whether the element goes with all that it holds.
    pub fn removes(&self, element: Element) -> bool {
        let by_marker = |properties: Option<Element>| {
            properties.into_iter().flat_map(Element::children).any(|it| self.discards(it))
        };
        match element.tag() {
            Tag::Row => by_marker(element.named("trPr")),
            Tag::Cell => by_marker(element.named("tcPr")),
            Tag::Other if element.local_name() == "numPr" => by_marker(Some(element)),
            _ => self.discards(element),
        }
    }

    pub fn removes_around(&self, element: Element) -> bool {
        !self.0.is_empty() && element.ancestors().any(|around| self.removes(around))
    }

    pub fn discards_mark(&self, paragraph: Element) -> bool {
        !self.0.is_empty() && mark_of(paragraph).any(|revision| self.discards(revision))
    }

    /// Whether the mark is gone once the pending revisions are accepted too.
    pub fn loses_mark(&self, paragraph: Element) -> bool {
        mark_of(paragraph).any(|it| self.discards(it) || it.tag() == Tag::Deletion && self.of(it).is_none())
    }

    /// The properties that apply: the recorded old ones, if their change was rejected.
    pub fn current<'a>(&self, properties: Option<Element<'a>>) -> Option<Element<'a>> {
        match properties.filter(|_| !self.0.is_empty()).and_then(|properties| self.rejected_change(properties)) {
            Some(change) => change.children().next(),
            None => properties,
        }
    }

    fn rejected_change<'a>(&self, properties: Element<'a>) -> Option<Element<'a>> {
        let is_its_change =
            |child: &Element| child.local_name().strip_suffix("Change") == Some(properties.local_name());
        properties.children().find(|child| self.of(*child) == Some(Verdict::Reject) && is_its_change(child))
    }
}

pub fn resolve(xml: &Xml, verdicts: &Verdicts) -> String {
    let struck = xml.root().subtree().filter(|element| live_name(*element).is_some());
    let mut stops: Vec<_> = struck.map(|element| element.span().start).chain(verdicts.0.keys().copied()).collect();
    stops.sort_unstable();
    let mut resolver = Resolver { text: xml.text(), verdicts, stops, out: String::new(), deletions: 0, contents: 0 };
    resolver.out += &xml.text()[..xml.root().span().start];
    resolver.element(xml.root());
    resolver.out + &xml.text()[xml.root().span().end..]
}

struct Resolver<'a> {
    text: &'a str,
    verdicts: &'a Verdicts,
    /// Where the elements start that may change.
    stops: Vec<usize>,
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
        } else if self.verdicts.removes(element) {
            self.markers(element);
        } else if self.verdicts.of(element).is_some() {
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
            _ => false,
        };
        if lives_by_content && self.contents == contents && element.subtree().any(is_content) {
            self.out.truncate(start);
            self.markers(element);
        }
    }

    fn children(&mut self, parent: Element) {
        let mut position = parent.content_span().start;
        // The content of paragraphs whose marks went, on its way to the next one, and whether it has any runs.
        let (mut carried, mut carries_runs) = (String::new(), false);
        let mut last_block = None;
        for child in parent.children() {
            self.out += &self.text[position..child.span().start];
            position = child.span().end;
            let loses_mark = child.tag() == Tag::Paragraph && self.verdicts.discards_mark(child);
            if child.tag() != Tag::Paragraph || !loses_mark && carried.is_empty() {
                let start = self.out.len();
                self.element(child);
                last_block = Some(child.tag()).filter(|_| is_block(child) && self.out.len() > start).or(last_block);
                continue;
            }
            let (start, contents) = (self.out.len(), self.contents);
            child.children().filter(|it| it.tag() != Tag::ParagraphProperties).for_each(|it| self.element(it));
            carried += &self.out.split_off(start);
            carries_runs |= self.contents > contents;
            let next = child.siblings(true).find(|it| is_block(*it) && !self.is_emptied_table(*it)).map(Element::tag);
            if loses_mark && next == Some(Tag::Paragraph) {
                continue;
            }
            // A cell, a body and the space between two tables all need a paragraph.
            let is_spare = last_block.map_or(next.is_some(), |last| last == Tag::Paragraph);
            if loses_mark && is_spare && !take(&mut carries_runs) {
                self.out += &take(&mut carried);
                continue;
            }
            self.out.extend(["<", child.head(), ">"]);
            child.child(Tag::ParagraphProperties).into_iter().for_each(|properties| self.element(properties));
            self.out.extend([&take(&mut carried), "</", child.name(), ">"]);
            (carries_runs, last_block) = (false, Some(Tag::Paragraph));
        }
        self.out += &self.text[position..parent.content_span().end];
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
        let markers = removed.subtree().filter(|it| is_marker(it) && self.verdicts.of(*it).is_none());
        self.out.extend(markers.map(Element::source));
    }
}

fn mark_of(paragraph: Element) -> impl Iterator<Item = Element> {
    let mark = paragraph.child(Tag::ParagraphProperties).and_then(|properties| properties.child(Tag::RunProperties));
    mark.into_iter().flat_map(Element::children)
}

fn is_block(element: Element) -> bool {
    element.subtree().any(|inner| inner.tag() == Tag::Paragraph)
}

fn is_content(element: Element) -> bool {
    matches!(element.tag(), Tag::Run | Tag::Row) || element.tag() == Tag::Other && element.local_name() == "oMath"
}

/// What deleted text is called when it comes back.
fn live_name(element: Element) -> Option<&'static str> {
    match element.tag() {
        Tag::Text if element.local_name() == "delText" => Some("t"),
        Tag::FieldInstruction if element.local_name() == "delInstrText" => Some("instrText"),
        _ => None,
    }
}
