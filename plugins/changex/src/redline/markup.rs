//! Copies a part's source, and writes new elements in that part's own spelling.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use quick_xml::escape::escape;

use super::blocks::{Block, Content};
use super::item::{Change, Origin, Piece};
use super::notes::NewNote;
use super::{Attribution, Revision};
use crate::docx::{self, COMPATIBILITY, Element, ElementId, Styles, Verdict, Verdicts, Xml};

/// Word reads ids as signed 32-bit numbers. Past this, too few are left above the highest in use.
const CROWDED_ID: u32 = 2_000_000_000;
const UTC_DATES: &str = "http://schemas.microsoft.com/office/word/2023/wordml/word16du";

pub struct Writer<'a, 'ids> {
    pub xml: &'a Xml,
    pub styles: &'a Styles,
    pub out: String,
    /// The prefix of Word's namespace around what is being written.
    pub prefix: &'a str,
    pub verdicts: &'a Verdicts,
    /// The same verdicts, by where their elements stand in `out`.
    carried: Verdicts,
    blocks: &'a [Block<'a>],
    attributions: &'a [Attribution<'a>],
    ids: &'a mut RevisionIds<'ids>,
    /// The ids of the ranges of moves and controls that have not ended yet.
    open_ranges: Vec<String>,
    /// Those of new bookmarks, by their names.
    open_bookmarks: HashMap<String, String>,
    opened: HashSet<ElementId>,
}

pub struct RevisionIds<'a> {
    used: &'a HashSet<u32>,
    last: u32,
    /// The event behind each revision that was written.
    pub events: HashMap<String, Revision>,
    /// The ids of the new comments that were anchored.
    pub comments: HashMap<Revision, String>,
    /// The notes that were referred to, with their ids.
    pub notes: Vec<(String, NewNote)>,
    pub last_note: i64,
}

impl<'a, 'ids> Writer<'a, 'ids> {
    /// `blocks` are sorted by their spans.
    pub fn write_part(
        (xml, styles): (&'a Xml, &'a Styles),
        verdicts: &'a Verdicts,
        blocks: &'a [Block<'a>],
        attributions: &'a [Attribution<'a>],
        ids: &'a mut RevisionIds<'ids>,
    ) -> (String, Verdicts) {
        let out = String::with_capacity(xml.text().len() + 1024 * blocks.len());
        let mut writer = Self {
            xml,
            styles,
            out,
            prefix: xml.root().prefix(),
            verdicts,
            carried: Verdicts::default(),
            blocks,
            attributions,
            ids,
            open_ranges: Vec::new(),
            open_bookmarks: HashMap::new(),
            opened: HashSet::new(),
        };
        let mut position = 0;
        for (span, declaration) in if blocks.is_empty() { Vec::new() } else { declarations(xml.root()) } {
            writer.verbatim(position..span.start);
            writer.out += &declaration;
            position = span.end;
        }
        writer.copy(position..xml.text().len());
        (writer.out, writer.carried)
    }

    /// Copies source, except for the blocks in it. That is how a text box in a run gets its edits.
    pub fn copy(&mut self, span: Range<usize>) {
        let (blocks, mut position) = (self.blocks, span.start);
        let first = blocks.partition_point(|block| block.span.start < span.start);
        for block in blocks[first..].iter().take_while(|block| block.span.start < span.end) {
            if block.span.start >= position {
                self.verbatim(position..block.span.start);
                match &block.content {
                    Content::Paragraphs(paragraphs) => {
                        paragraphs.iter().for_each(|paragraph| self.paragraph(paragraph))
                    }
                    Content::Source(source) => self.out += source,
                    Content::ControlEdge(change, starts) => self.control_edge(*change, *starts),
                    Content::Row(row, cells) => self.new_row(row, cells),
                    Content::RowProperties(old, revision) => {
                        self.deleted_row_properties(old.map(|id| self.xml.get(id)), *revision);
                    }
                }
                position = block.span.end;
            }
        }
        self.verbatim(position..span.end);
    }

    pub fn verbatim(&mut self, span: Range<usize>) {
        let decided = self.verdicts.0.range(span.clone());
        self.carried.0.extend(decided.map(|(start, verdict)| (self.out.len() + start - span.start, *verdict)));
        self.out += &self.xml.text()[span];
    }

    /// Copies a span of `element` for a second time, so the revisions in it need new ids.
    pub fn repeat(&mut self, element: Element, span: Range<usize>) {
        let mut position = span.start;
        let inside = element.subtree().take_while(|inner| inner.span().start < span.end);
        for id in inside.filter(|inner| inner.tag().is_annotation()).filter_map(|inner| inner.attribute_span("id")) {
            self.verbatim(position..id.start);
            self.out += &self.ids.allocate();
            position = id.end;
        }
        self.verbatim(position..span.end);
    }

    /// Starts a source element again, even one that was written as empty.
    pub fn reopen(&mut self, element: Element) {
        self.verbatim(element.span().start..element.span().start + "<".len() + element.head().len());
        self.out += ">";
    }

    pub fn reclose(&mut self, element: Element) {
        self.out.extend(["</", element.name(), ">"]);
    }

    pub fn open(&mut self, name: &str) {
        self.tag(name, &[], ">");
    }

    /// Opens an element that will hold a copy of `copied`, with the prefixes that were declared around that.
    pub fn open_like(&mut self, name: &str, copied: Option<Element>) {
        self.tag(name, &[], &(copied.map(Element::inherited_namespaces).unwrap_or_default() + ">"));
    }

    pub fn close(&mut self, name: &str) {
        self.out.extend(["</", self.prefix, name, ">"]);
    }

    pub fn empty(&mut self, name: &str, value: Option<&str>) {
        self.tag(name, value.map(|value| ("val", value)).as_slice(), "/>");
    }

    pub fn open_revision(&mut self, name: &str, revision: Revision) {
        self.revision_tag(name, revision, None, ">");
    }

    pub fn empty_revision(&mut self, name: &str, revision: Revision) {
        self.revision_tag(name, revision, None, "/>");
    }

    /// Word pairs the two sides of a move by the name of their ranges.
    pub fn start_move(&mut self, side: Change, number: usize) {
        let name = format!("move{}{number}", self.token(side.revision()));
        let id = self.revision_tag(&format!("{}RangeStart", side.element_name()), side.revision(), Some(&name), "/>");
        self.open_ranges.push(id);
    }

    pub fn end_move(&mut self, side: Change) {
        let id = self.open_ranges.pop().unwrap_or_default();
        self.tag(&format!("{}RangeEnd", side.element_name()), &[("id", &id)], "/>");
    }

    /// Starts or ends the range around a control's start tags or its end tags.
    pub fn control_edge(&mut self, change: Change, starts: bool) {
        let (first, rest) = change.element_name().split_at(1);
        let name = format!("customXml{}{rest}Range", first.to_ascii_uppercase());
        if starts {
            let id = self.revision_tag(&format!("{name}Start"), change.revision(), None, "/>");
            self.open_ranges.push(id);
        } else {
            let id = self.open_ranges.pop().unwrap_or_default();
            self.tag(&format!("{name}End"), &[("id", &id)], "/>");
        }
    }

    pub fn new_bookmark(&mut self, name: &str, starts: bool) {
        let id = self.open_bookmarks.remove(name).unwrap_or_else(|| self.ids.allocate());
        if !starts {
            return self.tag("bookmarkEnd", &[("id", &id)], "/>");
        }
        self.tag("bookmarkStart", &[("id", &id), ("name", name)], "/>");
        self.open_bookmarks.insert(name.into(), id);
    }

    /// Starts an element that holds runs. Another author's insertion starts again after a split.
    pub fn open_container(&mut self, element: Element) {
        match element.tag().is_annotation() && !self.opened.insert(element.id) {
            true => self.repeat(element, element.span().start..element.content_span().start),
            false => self.reopen(element),
        }
    }

    /// The reference to a note that is written once the text is.
    pub fn note_reference(&mut self, note: NewNote) {
        let id = self.ids.allocate_note();
        self.tag(&format!("{}Reference", note.kind()), &[("id", &id)], "/>");
        self.ids.notes.push((id, note));
    }

    pub fn token(&self, revision: Revision) -> u32 {
        self.attributions[revision].token
    }

    /// Whether a piece is deleted by the author whose pending insertion it is in.
    pub fn retracts(&self, piece: &Piece) -> bool {
        piece.is_retracted(self.xml, self.verdicts, self.attributions)
    }

    pub fn is_own_insertion(&self, element: Element, revision: Revision) -> bool {
        self.attributions[revision].inserted(element, self.verdicts)
    }

    /// As in Word, a deletion of one's own insertion leaves no trace. It is written, and then accepted.
    pub fn accept_next(&mut self) {
        self.carried.0.insert(self.out.len(), Verdict::Accept);
    }

    pub fn comment_marker(&mut self, name: &str, revision: Revision) {
        let id = self.ids.comment(revision);
        self.tag(name, &[("id", &id)], "/>");
    }

    pub fn text_element(&mut self, name: &str, text: &str) {
        let escaped = quick_xml::escape::partial_escape(text).replace('\r', "&#13;");
        self.out.extend(["<", self.prefix, name, " xml:space=\"preserve\">", &escaped]);
        self.close(name);
    }

    /// Returns the id.
    fn revision_tag(&mut self, name: &str, revision: Revision, label: Option<&str>, end: &str) -> String {
        let by = &self.attributions[revision];
        let (id, author, date) =
            (self.ids.allocate(), by.author.replace(|it| !docx::can_hold(it), ""), by.local_date());
        // Word's schema has no place for it on the start of a range.
        let utc = by.utc_date().filter(|_| !name.ends_with("RangeStart"));
        let end = utc.map(|utc| format!(r#" w16du:dateUtc="{utc}""#)).unwrap_or_default() + end;
        let mut attributes = vec![("id", id.as_str()), ("author", &author)];
        attributes.extend(date.as_deref().map(|date| ("date", date)));
        attributes.extend(label.map(|label| ("name", label)));
        self.tag(name, &attributes, &end);
        self.ids.events.insert(id.clone(), revision);
        id
    }

    pub fn tag(&mut self, name: &str, attributes: &[(&str, &str)], end: &str) {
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

impl Piece {
    pub fn is_retracted(&self, xml: &Xml, verdicts: &Verdicts, attributions: &[Attribution]) -> bool {
        let (Origin::Source(id), Some(revision)) = (self.origin, self.deleted) else { return false };
        xml.get(id).ancestors().any(|around| attributions[revision].inserted(around, verdicts))
    }
}

/// What a part's root lacks for `w16du:dateUtc`, in order. Readers that do not know it must be told to ignore it.
fn declarations(root: Element) -> Vec<docx::Patch> {
    let end = root.span().start + "<".len() + root.head().len();
    let declared = |prefix: &str, namespace: &str| match root.head().contains(&format!("xmlns:{prefix}=")) {
        true => String::new(),
        false => format!(r#" xmlns:{prefix}="{namespace}""#),
    };
    let namespace = declared("w16du", UTC_DATES);
    match (root.attribute("Ignorable"), root.attribute_span("Ignorable")) {
        (Some(known), _) if known.split_whitespace().any(|it| it == "w16du") => vec![(end..end, namespace)],
        (_, Some(span)) => vec![(span.end..span.end, " w16du".into()), (end..end, namespace)],
        _ => vec![(end..end, namespace + &declared("mc", COMPATIBILITY) + r#" mc:Ignorable="w16du""#)],
    }
}

impl<'a> RevisionIds<'a> {
    pub fn avoiding(used: &'a HashSet<u32>) -> Self {
        Self {
            used,
            last: used.iter().copied().filter(|id| *id < CROWDED_ID).max().unwrap_or(0),
            events: HashMap::new(),
            comments: HashMap::new(),
            notes: Vec::new(),
            last_note: 0,
        }
    }

    pub fn comment(&mut self, revision: Revision) -> String {
        let id = self.comments.remove(&revision).unwrap_or_else(|| self.allocate());
        self.comments.insert(revision, id.clone());
        id
    }

    fn allocate_note(&mut self) -> String {
        self.last_note += 1;
        self.last_note.to_string()
    }

    pub fn last(&self) -> u32 {
        self.last
    }

    pub fn allocate(&mut self) -> String {
        self.last += 1;
        while self.used.contains(&self.last) {
            self.last += 1;
        }
        self.last.to_string()
    }
}
