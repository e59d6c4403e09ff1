//! One side of a comparison, and what counts as the same between two.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::names::Names;
use crate::docx::{Docx, Element, ElementId, Link, Tag, Verdicts, Xml};

/// What a program gives new values when it saves. `id` and `name` are among them only for [`LABELLED`] elements.
const VOLATILE: [&str; 9] =
    ["paraId", "textId", "anchorId", "editId", "gfxdata", "spid", "tplc", "ShapeID", "ObjectID"];
const LABELLED: [&str; 8] = ["docPr", "cNvPr", "shape", "rect", "roundrect", "oval", "line", "group"];
const INCIDENTAL: [&str; 5] = ["effectExtent", "shapetype", "nsid", "tmpl", "txbxContent"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rigour {
    /// All text, formatting and structure.
    Exact,
    /// What a reader could notice, and no program changes by merely saving the file.
    Visible,
}

pub struct Version<'a> {
    pub docx: &'a Docx,
    pub rigour: Rigour,
    /// For each part. Its revisions are read as if they were decided so.
    verdicts: Vec<Verdicts>,
    /// What the new version calls its styles and lists.
    pub(super) names: Names,
    /// By their names in lower case.
    pub(super) renamed_bookmarks: OnceCell<HashMap<String, String>>,
    /// By part and element.
    pub(super) shared_floats: OnceCell<HashSet<(usize, ElementId)>>,
    prints: RefCell<HashMap<u64, u64>>,
    notes: OnceCell<HashMap<(String, String), (usize, ElementId)>>,
}

/// A part of a version.
#[derive(Clone, Copy)]
pub struct Story<'a> {
    pub version: &'a Version<'a>,
    pub part: usize,
}

impl<'a> Version<'a> {
    /// The old version and the new one. Verdicts may be left out for a file without revisions.
    pub fn pair(sides: [(&'a Docx, Vec<Verdicts>); 2], rigour: Rigour) -> [Self; 2] {
        let [mut old, new] = sides.map(|(docx, mut verdicts)| {
            verdicts.resize(docx.parts.len(), Verdicts::default());
            let (names, renamed_bookmarks, shared_floats, prints, notes) = Default::default();
            Self { docx, rigour, verdicts, names, renamed_bookmarks, shared_floats, prints, notes }
        });
        old.names = Names::between(&old, &new);
        old.prints.take();
        [old, new]
    }

    pub(super) fn bookmark_name(&self, name: &str) -> Option<&str> {
        self.renamed_bookmarks.get()?.get(&name.to_lowercase()).map(String::as_str)
    }

    pub(super) fn story(&'a self, part: usize) -> Story<'a> {
        Story { version: self, part }
    }
}

impl<'a> Story<'a> {
    pub fn xml(self) -> &'a Xml {
        &self.version.docx.parts[self.part].xml
    }

    pub fn verdicts(self) -> &'a Verdicts {
        &self.version.verdicts[self.part]
    }

    pub fn is_exact(self) -> bool {
        self.version.rigour == Rigour::Exact
    }

    /// The child of an element that holds its properties, as the verdicts leave it.
    pub fn properties(self, owner: Option<Element<'a>>, name: &str) -> Option<Element<'a>> {
        self.verdicts().current(properties_of(owner, name))
    }

    /// The relationship that an attribute names.
    pub fn link(self, attribute: &str, value: &str) -> Option<&'a Link> {
        let (prefix, name) = attribute.split_once(':')?;
        let is_word = self.xml().root().prefix().strip_suffix(':') == Some(prefix);
        let refers = matches!(name, "id" | "embed" | "link" | "dm" | "lo" | "qs" | "cs" | "pict" | "href" | "relid");
        (refers && !is_word).then(|| self.version.docx.link(self.part, value)).flatten()
    }

    /// The note that a reference leads to, and its part.
    pub fn note(self, reference: Element) -> Option<(usize, Element<'a>)> {
        let docx = self.version.docx;
        let index = || {
            let roots = docx.parts.iter().enumerate().skip(1).map(|(part, story)| (part, story.xml.root()));
            let notes = roots.flat_map(|(part, root)| root.children().map(move |note| (part, note)));
            let key = |note: Element| Some((note.local_name().into(), note.attribute("id")?.into()));
            notes
                .filter(|(_, it)| it.tag() == Tag::Note)
                .filter_map(|(part, it)| Some((key(it)?, (part, it.id))))
                .collect()
        };
        let key = (reference.local_name().strip_suffix("Reference")?.into(), reference.attribute("id")?.into());
        let (part, id) = *self.version.notes.get_or_init(index).get(&key)?;
        Some((part, docx.parts[part].xml.get(id)))
    }

    /// Equal for properties that say the same, in whatever order.
    pub fn settings_print(self, properties: Option<Element>) -> u64 {
        let Some(properties) = properties else { return 0 };
        let print = || settings(Some(properties)).map(|it| self.print(it)).fold(0, u64::wrapping_add);
        self.remembered(properties.source(), print)
    }

    /// Equal for elements that mean the same in both versions. The text in a text box is left out.
    pub fn print(self, element: Element) -> u64 {
        let (name, text) = (element.local_name(), element.xml().text());
        let attributes = element.written_attributes().filter_map(|(qualified, span)| {
            let (key, value) = (qualified.rsplit(':').next()?, &text[span]);
            if let Some(link) = self.link(qualified, value) {
                return Some(hash((key, self.link_print(link))));
            }
            let is_label = matches!(key, "id" | "name") && LABELLED.contains(&name)
                || name.ends_with("noteReference") && key == "id";
            let is_volatile = VOLATILE.contains(&key) || key.starts_with("rsid");
            // Programs keep notes of their own on Word's elements.
            let is_foreign = element.prefix() == "w:" && !qualified.starts_with("w:");
            if is_label || is_volatile || is_foreign || qualified.starts_with("xml") {
                return None;
            }
            match (key, self.version.names.translate(name, key, value)) {
                ("val", "1" | "true" | "on") => None,
                ("val", "false" | "off") => Some(hash((key, "0"))),
                (_, value) => Some(hash((key, value))),
            }
        });
        let counts = |it: &Element| {
            let is_copy = it.tag() == Tag::Fallback && element.children().count() > 1;
            !it.tag().is_annotation() && !INCIDENTAL.contains(&it.local_name()) && !is_copy
        };
        let children = element.children().filter(counts).fold(0, |all, child| hash((all, self.print(child))));
        let characters = if element.children().next().is_none() { element.content() } else { "" };
        let revised = element.children().filter(|it| matches!(it.tag(), Tag::Insertion | Tag::Deletion));
        let revised: Vec<_> = revised.map(|it| self.print(it)).collect();
        hash((name, attributes.fold(0, u64::wrapping_add), children, characters, revised))
    }

    pub fn link_print(self, link: &Link) -> u64 {
        let docx = self.version.docx;
        let signature = |name: &str| docx.package.find(name).map(|entry| docx.package.signature(entry));
        match link.is_external {
            true => hash(&link.target),
            false => self.remembered(&link.target, || {
                let inner = docx.links(&link.target).unwrap_or_default();
                hash((signature(&link.target), inner.iter().map(|it| signature(&it.target)).collect::<Vec<_>>()))
            }),
        }
    }

    /// Documents have few looks, and many runs.
    pub fn remembered(self, key: impl Hash, work_out: impl FnOnce() -> u64) -> u64 {
        let key = hash(key);
        let known = self.version.prints.borrow().get(&key).copied();
        known.unwrap_or_else(|| {
            let print = work_out();
            self.version.prints.borrow_mut().insert(key, print);
            print
        })
    }
}

pub fn properties_of<'a>(owner: Option<Element<'a>>, name: &str) -> Option<Element<'a>> {
    match name {
        "rPr" => owner?.child(Tag::RunProperties),
        "pPr" => owner?.child(Tag::ParagraphProperties),
        _ => owner?.named(name),
    }
}

/// The children of properties that one change of them covers.
pub fn settings(properties: Option<Element>) -> impl Iterator<Item = Element> {
    properties.into_iter().flat_map(Element::children).filter(|it| {
        !it.tag().is_annotation()
            && !matches!(it.local_name(), "rPr" | "sectPr" | "headerReference" | "footerReference")
    })
}

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
