//! The parts of a file that is being saved, where they differ from the source's.

mod growth;
mod orphans;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::{Docx, Element, Xml};
use crate::refusal::Refusal;

pub struct Draft<'a> {
    pub docx: &'a Docx,
    parts: BTreeMap<String, String>,
    /// New parts that are not text.
    files: BTreeMap<String, Vec<u8>>,
    /// The names of the parts that we made, by their type of relationship.
    made: BTreeMap<String, String>,
    /// The source's entries that are left out.
    dropped: HashSet<usize>,
}

/// What takes the place of a span of a part.
pub type Patch = (Range<usize>, String);

impl<'a> Draft<'a> {
    pub fn new(docx: &'a Docx) -> Self {
        Self { docx, parts: BTreeMap::new(), files: BTreeMap::new(), made: BTreeMap::new(), dropped: HashSet::new() }
    }

    pub fn set(&mut self, name: &str, text: String) {
        self.files.remove(name);
        self.parts.insert(name.into(), text);
    }

    pub fn set_file(&mut self, name: &str, bytes: Vec<u8>) {
        self.files.insert(name.into(), bytes);
    }

    pub fn read(&self, name: &str) -> Result<Option<Xml>, Refusal> {
        match self.parts.get(name).map(String::as_bytes).or(self.files.get(name).map(Vec::as_slice)) {
            Some(text) => Xml::parse(text.into()).map(Some).map_err(|refusal| refusal.about(name)),
            None => self.docx.load(name),
        }
    }

    /// Leaves a part alone that is absent or gets no patches.
    pub fn patch(&mut self, name: &str, patches: impl FnOnce(Element) -> Vec<Patch>) -> Result<(), Refusal> {
        let Some(xml) = self.read(name)? else { return Ok(()) };
        let patches = patches(xml.root());
        if !patches.is_empty() {
            self.set(name, spliced(xml.text(), 0..xml.text().len(), patches));
        }
        Ok(())
    }

    pub fn remove_children(&mut self, name: &str, goes: impl Fn(&Element) -> bool) -> Result<(), Refusal> {
        self.patch(name, |root| root.children().filter(goes).map(removal).collect())
    }

    /// Adds children at the end of a part's root.
    pub fn append(&mut self, name: &str, children: impl FnOnce(Element) -> String) -> Result<(), Refusal> {
        self.patch(name, |root| match (children(root), root.content_span().end) {
            (children, _) if children.is_empty() => Vec::new(),
            (children, end) if end < root.span().end => vec![(end..end, children)],
            (children, _) => vec![root.refilled(children)],
        })
    }

    pub fn find_related(&self, kind: &str) -> Option<String> {
        self.docx.related(kind).map(String::from).or_else(|| self.made.get(kind).cloned())
    }

    /// The parts that are new or changed.
    pub fn changed(&self) -> BTreeMap<&str, &[u8]> {
        let texts = self.parts.iter().map(|(name, text)| (name.as_str(), text.as_bytes()));
        let all = texts.chain(self.files.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice())));
        all.filter(|(name, _)| self.docx.package.find(name).is_none_or(|it| !self.dropped.contains(&it))).collect()
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.docx.package.write(&self.changed(), &self.dropped)
    }
}

pub fn removal(element: Element) -> Patch {
    (element.span(), String::new())
}

/// A span of a text, with patches inside it. Of two that overlap, the first wins.
pub fn spliced(source: &str, span: Range<usize>, mut patches: Vec<Patch>) -> String {
    patches.sort_by_key(|(span, _)| span.start);
    let (mut text, mut position) = (String::with_capacity(span.len()), span.start);
    for (span, new) in patches {
        if span.start >= position {
            text.extend([&source[position..span.start], &new]);
            position = span.end;
        }
    }
    text + &source[position..span.end]
}
