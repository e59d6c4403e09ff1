//! Copies a part's source, and writes new elements in that part's own spelling.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use quick_xml::escape::escape;

use super::paragraph::Paragraph;
use super::{Attribution, Revision};
use crate::docx::{self, Element, Xml};

/// Word reads ids as signed 32-bit numbers. Past this, too few are left above the highest in use.
const CROWDED_ID: u32 = 2_000_000_000;

pub struct Writer<'a, 'ids> {
    pub xml: &'a Xml,
    pub out: String,
    /// The prefix of Word's namespace around what is being written.
    pub prefix: &'a str,
    blocks: &'a [Block<'a>],
    attributions: &'a [Attribution<'a>],
    ids: &'a mut RevisionIds<'ids>,
}

/// Paragraphs that take the place of a span of the source, which may be empty.
pub struct Block<'a> {
    pub span: Range<usize>,
    pub paragraphs: Vec<Cow<'a, Paragraph>>,
}

pub struct RevisionIds<'a> {
    used: &'a HashSet<u32>,
    last: u32,
}

impl<'a, 'ids> Writer<'a, 'ids> {
    /// `blocks` are sorted by their spans.
    pub fn write_part(
        xml: &'a Xml,
        blocks: &'a [Block<'a>],
        attributions: &'a [Attribution<'a>],
        ids: &'a mut RevisionIds<'ids>,
    ) -> String {
        let out = String::with_capacity(xml.text().len() + 1024 * blocks.len());
        let mut writer = Self { xml, out, prefix: xml.root().prefix(), blocks, attributions, ids };
        writer.copy(0..xml.text().len());
        writer.out
    }

    /// Copies source, except for the blocks in it. That is how a text box in a run gets its edits.
    pub fn copy(&mut self, span: Range<usize>) {
        let (blocks, mut position) = (self.blocks, span.start);
        let first = blocks.partition_point(|block| block.span.start < span.start);
        for block in blocks[first..].iter().take_while(|block| block.span.start < span.end) {
            if block.span.start >= position {
                self.out += &self.xml.text()[position..block.span.start];
                block.paragraphs.iter().for_each(|paragraph| self.paragraph(paragraph));
                position = block.span.end;
            }
        }
        self.out += &self.xml.text()[position..span.end];
    }

    /// Copies a span of `element` for a second time, so the revisions in it need new ids.
    pub fn repeat(&mut self, element: Element, span: Range<usize>) {
        let mut position = span.start;
        let inside = element.subtree().take_while(|inner| inner.span().start < span.end);
        for id in inside.filter(|inner| inner.tag().is_annotation()).filter_map(|inner| inner.attribute_span("id")) {
            self.out += &self.xml.text()[position..id.start];
            self.out += &self.ids.allocate();
            position = id.end;
        }
        self.out += &self.xml.text()[position..span.end];
    }

    /// Starts a source element again, even one that was written as empty.
    pub fn reopen(&mut self, element: Element) {
        self.out.extend(["<", element.head(), ">"]);
    }

    pub fn reclose(&mut self, element: Element) {
        self.out.extend(["</", element.name(), ">"]);
    }

    pub fn open(&mut self, name: &str) {
        self.tag(name, &[], ">");
    }

    pub fn close(&mut self, name: &str) {
        self.out.extend(["</", self.prefix, name, ">"]);
    }

    pub fn empty(&mut self, name: &str, value: Option<&str>) {
        self.tag(name, value.map(|value| ("val", value)).as_slice(), "/>");
    }

    pub fn open_revision(&mut self, name: &str, revision: Revision) {
        self.revision_tag(name, revision, ">");
    }

    pub fn empty_revision(&mut self, name: &str, revision: Revision) {
        self.revision_tag(name, revision, "/>");
    }

    pub fn text_element(&mut self, name: &str, text: &str) {
        let escaped = quick_xml::escape::partial_escape(text).replace('\r', "&#13;");
        self.out.extend(["<", self.prefix, name, " xml:space=\"preserve\">", &escaped]);
        self.close(name);
    }

    fn revision_tag(&mut self, name: &str, revision: Revision, end: &str) {
        let Attribution { author, date } = &self.attributions[revision];
        let (id, author) = (self.ids.allocate(), author.replace(|character| !docx::can_hold(character), ""));
        let mut attributes = vec![("id", id.as_str()), ("author", &author)];
        attributes.extend(date.as_deref().map(|date| ("date", date)));
        self.tag(name, &attributes, end);
    }

    fn tag(&mut self, name: &str, attributes: &[(&str, &str)], end: &str) {
        self.out.extend(["<", self.prefix, name]);
        let mut prefix = self.prefix;
        if prefix.is_empty() && !attributes.is_empty() {
            // A default namespace does not reach attributes.
            self.out.extend([" xmlns:changex=\"", self.xml.word_namespace(), "\""]);
            prefix = "changex:";
        }
        for (name, value) in attributes {
            self.out.extend([" ", prefix, name, "=\"", &escape(*value), "\""]);
        }
        self.out += end;
    }
}

impl<'a> RevisionIds<'a> {
    pub fn avoiding(used: &'a HashSet<u32>) -> Self {
        Self { used, last: used.iter().copied().filter(|id| *id < CROWDED_ID).max().unwrap_or(0) }
    }

    fn allocate(&mut self) -> String {
        self.last += 1;
        while self.used.contains(&self.last) {
            self.last += 1;
        }
        self.last.to_string()
    }
}
