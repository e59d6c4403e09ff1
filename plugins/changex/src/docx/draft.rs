//! The parts of a file that is being saved, where they differ from the source's.

mod orphans;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use quick_xml::escape::escape;

use super::{Docx, Element, Xml, join, relationships_name};
use crate::refusal::Refusal;

const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\r\n";
const RELATIONSHIPS: &str = r#"<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"/>"#;

pub struct Draft<'a> {
    pub docx: &'a Docx,
    parts: BTreeMap<String, String>,
    /// The names of the parts that we made, by their type of relationship.
    made: BTreeMap<String, String>,
    /// The source's entries that are left out.
    dropped: HashSet<usize>,
}

/// What takes the place of a span of a part.
pub type Patch = (Range<usize>, String);

impl<'a> Draft<'a> {
    pub fn new(docx: &'a Docx) -> Self {
        Self { docx, parts: BTreeMap::new(), made: BTreeMap::new(), dropped: HashSet::new() }
    }

    pub fn set(&mut self, name: &str, text: String) {
        self.parts.insert(name.into(), text);
    }

    pub fn read(&self, name: &str) -> Result<Option<Xml>, Refusal> {
        match self.parts.get(name) {
            Some(text) => Xml::parse(text.clone().into()).map(Some).map_err(|refusal| refusal.about(name)),
            None => self.docx.load(name),
        }
    }

    /// Leaves a part alone that is absent or gets no patches. Of two that overlap, the first wins.
    pub fn patch(&mut self, name: &str, patches: impl FnOnce(Element) -> Vec<Patch>) -> Result<(), Refusal> {
        let Some(xml) = self.read(name)? else { return Ok(()) };
        let mut patches = patches(xml.root());
        if patches.is_empty() {
            return Ok(());
        }
        patches.sort_by_key(|(span, _)| span.start);
        let (source, mut text, mut position) = (xml.into_text(), String::new(), 0);
        for (span, new) in patches {
            if span.start >= position {
                text.extend([&source[position..span.start], &new]);
                position = span.end;
            }
        }
        self.set(name, text + &source[position..]);
        Ok(())
    }

    /// Adds children at the end of a part's root.
    pub fn append(&mut self, name: &str, children: impl FnOnce(Element) -> String) -> Result<(), Refusal> {
        self.patch(name, |root| match (children(root), root.content_span().end) {
            (children, _) if children.is_empty() => Vec::new(),
            (children, end) if end < root.span().end => vec![(end..end, children)],
            (children, _) => vec![(root.span(), format!("<{}>{children}</{}>", root.head(), root.name()))],
        })
    }

    /// The name of the main part's related part, which is made with this `root` if the source lacks it.
    pub fn related(&mut self, relationship: &str, root: &str) -> Result<String, Refusal> {
        let kind = relationship.rsplit('/').next().unwrap_or_default();
        if let Some(name) = self.find_related(kind) {
            return Ok(name);
        }
        let main = self.docx.part_name(0);
        let mut file = format!("{kind}.xml");
        let in_folder = |file: &str| join(main.rsplit_once('/').map_or("", |(folder, _)| folder), file);
        while self.docx.package.find(&in_folder(&file)).is_some() {
            file.insert(kind.len(), '1');
        }
        let (name, links) = (in_folder(&file), relationships_name(&main));
        self.set(&name, format!("{DECLARATION}{root}"));
        if self.read(&links)?.is_none() {
            self.set(&links, format!("{DECLARATION}{RELATIONSHIPS}"));
        }
        // A relationship or a content type may have outlived its part.
        let is_stale = |it: &Element| {
            it.attribute("Type").as_deref() == Some(relationship)
                || it.attribute("PartName").is_some_and(|it| it == format!("/{name}"))
        };
        for index in [links.as_str(), "[Content_Types].xml"] {
            self.patch(index, |root| root.children().filter(is_stale).map(|it| (it.span(), String::new())).collect())?;
        }
        self.append(&links, |root| {
            let mut id = format!("rId{kind}");
            while root.children().any(|link| link.attribute("Id").is_some_and(|taken| taken == id)) {
                id.push('1');
            }
            format!(r#"<{}Relationship Id="{id}" Type="{relationship}" Target="{file}"/>"#, root.prefix())
        })?;
        self.append("[Content_Types].xml", |root| {
            let content_type = format!("application/vnd.openxmlformats-officedocument.wordprocessingml.{kind}+xml");
            format!(r#"<{}Override PartName="/{}" ContentType="{content_type}"/>"#, root.prefix(), escape(&name))
        })?;
        self.made.insert(kind.into(), name.clone());
        Ok(name)
    }

    pub fn find_related(&self, kind: &str) -> Option<String> {
        self.docx.related(kind).map(String::from).or_else(|| self.made.get(kind).cloned())
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.docx.package.write(&self.parts, &self.dropped)
    }
}
