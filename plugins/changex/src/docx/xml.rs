//! A read-only XML tree of byte spans, so that whatever is not edited can be copied back verbatim.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use quick_xml::events::attributes::{Attribute, Attributes};
use quick_xml::events::{BytesStart, Event};
use quick_xml::name::PrefixDeclaration;
use quick_xml::{Reader, XmlVersion, escape};

use super::Patch;
use super::tag::{self, Namespace, Tag};
use crate::refusal::{Code, Refusal};

const MAX_DEPTH: usize = 256;
const MAX_ELEMENTS: usize = 4_000_000;
const MAX_BINDINGS: usize = 1024;

pub struct Xml {
    text: String,
    /// In document order, so an element's descendants follow it directly.
    records: Vec<Record>,
    strict: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ElementId(u32);

#[derive(Clone, Copy)]
pub struct Element<'a> {
    xml: &'a Xml,
    pub id: ElementId,
}

struct Record {
    tag: Tag,
    start: u32,
    content_start: u32,
    content_end: u32,
    end: u32,
    /// The index of the first record that is not a descendant.
    after: u32,
    parent: u32,
}

impl Xml {
    pub fn parse(bytes: Vec<u8>) -> Result<Self, Refusal> {
        let text = String::from_utf8(bytes).map_err(|_| damaged("it is not UTF-8"))?;
        let (records, strict) = read_records(&text)?;
        Ok(Self { text, records, strict })
    }

    pub fn root(&self) -> Element<'_> {
        self.get(ElementId(0))
    }

    pub fn get(&self, id: ElementId) -> Element<'_> {
        Element { xml: self, id }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_strict(&self) -> bool {
        self.strict
    }

    pub fn word_namespace(&self) -> &'static str {
        if self.strict { tag::STRICT } else { tag::TRANSITIONAL }
    }

    pub fn memory(&self) -> usize {
        self.text.len() + size_of_val(self.records.as_slice())
    }
}

impl<'a> Element<'a> {
    pub fn tag(self) -> Tag {
        self.record().tag
    }

    pub fn span(self) -> Range<usize> {
        self.record().start as usize..self.record().end as usize
    }

    pub fn content_span(self) -> Range<usize> {
        self.record().content_start as usize..self.record().content_end as usize
    }

    pub fn source(self) -> &'a str {
        &self.xml.text[self.span()]
    }

    pub fn content(self) -> &'a str {
        &self.xml.text[self.content_span()]
    }

    /// The start tag without its `<` and its `>` or `/>`.
    pub fn head(self) -> &'a str {
        let head = &self.xml.text[self.span().start + 1..self.content_span().start - 1];
        head.strip_suffix('/').unwrap_or(head)
    }

    pub fn name(self) -> &'a str {
        self.head().split_ascii_whitespace().next().unwrap_or_default()
    }

    pub fn local_name(self) -> &'a str {
        self.name().rsplit(':').next().unwrap_or_default()
    }

    /// With its colon, or empty in a default namespace.
    pub fn prefix(self) -> &'a str {
        self.name().strip_suffix(self.local_name()).unwrap_or_default()
    }

    pub fn attribute(self, local_name: &str) -> Option<Cow<'a, str>> {
        self.find_attribute(local_name)?.normalized_value(XmlVersion::Implicit1_0).ok()
    }

    /// By local name, without the declarations of namespaces.
    pub fn attributes(self) -> impl Iterator<Item = (&'a str, Cow<'a, str>)> {
        let mut attributes = Attributes::new(self.head(), self.name().len());
        attributes.with_checks(false);
        let plain = attributes.map_while(Result::ok).filter(|it| it.key.as_namespace_binding().is_none());
        plain.filter_map(|it| {
            Some((it.key.local_name().into_inner(), it.normalized_value(XmlVersion::Implicit1_0).ok()?))
        })
    }

    /// With their prefixes, and where their values stand in the part.
    pub fn written_attributes(self) -> impl Iterator<Item = (&'a str, Range<usize>)> {
        let mut attributes = Attributes::new(self.head(), self.name().len());
        attributes.with_checks(false);
        attributes.map_while(Result::ok).map(move |it| {
            let start = it.value.as_ptr().addr() - self.xml.text.as_ptr().addr();
            (it.key.into_inner(), start..start + it.value.len())
        })
    }

    /// The span of a whole attribute, by its local name.
    pub fn whole_attribute(self, local_name: &str) -> Option<Range<usize>> {
        let name = self.find_attribute(local_name)?.key.into_inner();
        Some(name.as_ptr().addr() - self.xml.text.as_ptr().addr()..self.attribute_span(local_name)?.end + "\"".len())
    }

    /// The patch that gives it other content, even if it was written as empty.
    pub fn refilled(self, content: String) -> Patch {
        match self.content_span().end < self.span().end {
            true => (self.content_span(), content),
            false => (self.span().end - "/>".len()..self.span().end, format!(">{content}</{}>", self.name())),
        }
    }

    pub fn xml(self) -> &'a Xml {
        self.xml
    }

    /// The outermost elements below it with a tag, such as a table's rows but not those of the tables in it.
    pub fn outermost(self, tag: Tag) -> impl Iterator<Item = Element<'a>> {
        let (mut index, end) = (self.id.0 + 1, self.record().after);
        std::iter::from_fn(move || {
            let found = (index..end).map(|index| self.xml.get(ElementId(index))).find(|it| it.tag() == tag)?;
            index = found.record().after;
            Some(found)
        })
    }

    /// Where the attribute's value stands in the part.
    pub fn attribute_span(self, local_name: &str) -> Option<Range<usize>> {
        let Cow::Borrowed(value) = self.find_attribute(local_name)?.value else { return None };
        let start = value.as_ptr().addr() - self.xml.text.as_ptr().addr();
        Some(start..start + value.len())
    }

    pub fn children(self) -> impl Iterator<Item = Element<'a>> {
        let end = self.record().after;
        let at = move |index: u32| (index < end).then(|| self.xml.get(ElementId(index)));
        std::iter::successors(at(self.id.0 + 1), move |child| at(child.record().after))
    }

    pub fn child(self, tag: Tag) -> Option<Element<'a>> {
        self.children().find(|child| child.tag() == tag)
    }

    /// The child with this local name, for elements that have no [`Tag`].
    pub fn named(self, local_name: &str) -> Option<Element<'a>> {
        self.children().find(|child| child.local_name() == local_name)
    }

    /// The `w:val` of a child.
    pub fn value(self, local_name: &str) -> Option<Cow<'a, str>> {
        self.named(local_name)?.attribute("val")
    }

    /// Whether a switch such as `w:b` is on, which it is unless its value says otherwise.
    pub fn is_on(self) -> bool {
        !matches!(self.attribute("val").as_deref(), Some("0" | "false" | "off"))
    }

    pub fn parent(self) -> Option<Element<'a>> {
        (self.id.0 > 0).then(|| self.xml.get(ElementId(self.record().parent)))
    }

    /// From the parent outwards.
    pub fn ancestors(self) -> impl Iterator<Item = Element<'a>> {
        std::iter::successors(self.parent(), |element| element.parent())
    }

    /// The siblings on one side, nearest first.
    pub fn siblings(self, later: bool) -> impl Iterator<Item = Element<'a>> {
        let step = move |from: &Element<'a>| {
            let parent = from.parent()?;
            if later {
                return (from.record().after < parent.record().after)
                    .then(|| self.xml.get(ElementId(from.record().after)));
            }
            let previous = self.xml.get(ElementId(from.id.0 - 1));
            let mut around = [previous].into_iter().chain(previous.ancestors()).take_while(|it| it.id != parent.id);
            around.find(|element| element.record().parent == parent.id.0)
        };
        std::iter::successors(step(&self), step)
    }

    /// The namespace declarations between the root and this element, which a copy of it needs elsewhere.
    pub fn inherited_namespaces(self) -> String {
        let mut declared = BTreeMap::new();
        for ancestor in self.ancestors().filter(|it| it.id.0 > 0 && it.head().contains("xmlns")) {
            let mut attributes = Attributes::new(ancestor.head(), ancestor.name().len());
            for Attribute { key, value } in attributes.with_checks(false).map_while(Result::ok) {
                if key.as_namespace_binding().is_some() {
                    declared.entry(key.into_inner()).or_insert(value);
                }
            }
        }
        declared.iter().map(|(name, uri)| format!(" {name}=\"{}\"", uri.replace('"', "&quot;"))).collect()
    }

    /// This element, then all that begin after it.
    pub fn onwards(self) -> impl Iterator<Item = Element<'a>> {
        (self.id.0..self.xml.records.len() as u32).map(move |index| self.xml.get(ElementId(index)))
    }

    /// This element, then all below it.
    pub fn subtree(self) -> impl Iterator<Item = Element<'a>> {
        (self.id.0..self.record().after).map(move |index| self.xml.get(ElementId(index)))
    }

    /// The character data, with references resolved.
    pub fn characters(self) -> String {
        if !self.content().contains(['&', '<', '\r']) {
            return self.content().into();
        }
        let mut reader = Reader::from_str(self.source());
        let mut characters = String::new();
        loop {
            match reader.read_event() {
                Ok(Event::Text(text)) => characters += &text.xml10_content(),
                Ok(Event::CData(text)) => characters += &text.xml10_content(),
                Ok(Event::GeneralRef(name)) => characters += &resolve_reference(&name).unwrap_or_default(),
                Ok(Event::Eof) | Err(_) => return characters,
                Ok(_) => {}
            }
        }
    }

    fn find_attribute(self, local_name: &str) -> Option<Attribute<'a>> {
        let mut attributes = Attributes::new(self.head(), self.name().len());
        attributes.with_checks(false).map_while(Result::ok).find(|attribute| {
            attribute.key.local_name().into_inner() == local_name && attribute.key.as_namespace_binding().is_none()
        })
    }

    fn record(self) -> &'a Record {
        &self.xml.records[self.id.0 as usize]
    }
}

/// Whether XML 1.0 can hold the character at all.
pub fn can_hold(character: char) -> bool {
    matches!(character, '\t' | '\n' | '\r' | ' '..='\u{FFFD}' | '\u{10000}'..)
}

fn read_records(text: &str) -> Result<(Vec<Record>, bool), Refusal> {
    let markup = text.trim_start_matches('\u{FEFF}');
    let skipped = text.len() - markup.len();
    let mut reader = Reader::from_str(markup);
    let mut records = Vec::<Record>::new();
    let mut open = Vec::<usize>::new();
    let mut bindings = Bindings::default();
    let mut strict = false;
    loop {
        let event = reader.read_event().map_err(damaged)?;
        let end = skipped + reader.buffer_position() as usize;
        match &event {
            Event::Start(head) | Event::Empty(head) => {
                if open.len() >= MAX_DEPTH {
                    return Err(
                        Code::OpenFailed.because(format!("its XML is nested more than {MAX_DEPTH} levels deep"))
                    );
                }
                if records.len() >= MAX_ELEMENTS {
                    let detail = format!("it has more than {MAX_ELEMENTS} XML elements, like a zip bomb");
                    return Err(Code::OpenFailed.because(detail));
                }
                bindings.enter(head, open.len())?;
                let (name, prefix) = head.name().decompose();
                let namespace = bindings.resolve(prefix.map_or("", |prefix| prefix.into_inner()));
                strict |= records.is_empty() && namespace == Namespace::Strict;
                let has_content = matches!(event, Event::Start(_));
                let parent = open.last().map_or(0, |parent| *parent as u32);
                if has_content {
                    open.push(records.len());
                }
                let start = (end - head.len() - if has_content { "<>".len() } else { "</>".len() }) as u32;
                let (tag, end, after) = (Tag::of(namespace, name.into_inner()), end as u32, records.len() as u32 + 1);
                records.push(Record { tag, start, content_start: end, content_end: end, end, after, parent });
            }
            Event::End(_) => {
                let after = records.len() as u32;
                let record = &mut records[open.pop().ok_or_else(|| damaged("an end tag has no start"))?];
                record.content_end =
                    text.as_bytes()[..end].iter().rposition(|byte| *byte == b'<').unwrap_or(end) as u32;
                (record.end, record.after) = (end as u32, after);
            }
            Event::GeneralRef(name) if resolve_reference(name).is_none() => {
                return Err(damaged("it uses an undefined entity"));
            }
            Event::DocType(_) => return Err(damaged("it has a DOCTYPE, which Word documents may not have")),
            Event::Eof if records.is_empty() || !open.is_empty() => return Err(damaged("it is cut off")),
            Event::Eof => {
                records.shrink_to_fit();
                return Ok((records, strict));
            }
            _ => {}
        }
    }
}

/// The prefixes in scope. Unlike quick-xml's resolver, this reads only the attributes of elements
/// that declare one, and those are rare.
#[derive(Default)]
struct Bindings {
    declared: Vec<Binding>,
    last_used: Option<usize>,
}

struct Binding {
    depth: usize,
    prefix: String,
    namespace: Namespace,
}

impl Bindings {
    fn enter(&mut self, head: &BytesStart, depth: usize) -> Result<(), Refusal> {
        while self.declared.pop_if(|binding| binding.depth >= depth).is_some() {
            self.last_used = None;
        }
        if !head.attributes_raw().contains("xmlns") {
            return Ok(());
        }
        self.last_used = None;
        for attribute in head.attributes().with_checks(false) {
            let attribute = attribute.map_err(damaged)?;
            let prefix = match attribute.key.as_namespace_binding() {
                Some(PrefixDeclaration::Named(prefix)) => prefix,
                Some(PrefixDeclaration::Default) => "",
                None => continue,
            };
            if self.declared.len() >= MAX_BINDINGS {
                return Err(damaged(format!("it has more than {MAX_BINDINGS} nested namespace declarations")));
            }
            self.declared.push(Binding { depth, prefix: prefix.into(), namespace: Namespace::of(&attribute.value) });
        }
        Ok(())
    }

    fn resolve(&mut self, prefix: &str) -> Namespace {
        if self.last_used.is_none_or(|index| self.declared[index].prefix != prefix) {
            self.last_used = self.declared.iter().rposition(|binding| binding.prefix == prefix);
        }
        self.last_used.map_or(Namespace::Other, |index| self.declared[index].namespace)
    }
}

fn resolve_reference(name: &str) -> Option<String> {
    escape::unescape(&format!("&{name};")).ok().map(Cow::into_owned)
}

fn damaged(cause: impl std::fmt::Display) -> Refusal {
    Code::OpenFailed.because(format!("its XML is damaged: {cause}. Open the file in Word and save a new copy"))
}
