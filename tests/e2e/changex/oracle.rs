//! Reads Word files as ECMA-376 describes them, and says whether a redline has damaged its source.

mod canonical;
mod comments;
mod faults;
mod meaning;
mod resolve;
mod text;
mod tree;

use std::collections::{BTreeMap, HashSet};

use bulkhead_tests::docx::{Entry, unzip, zip};

pub use resolve::Verdict;
pub use text::Branch;
pub use tree::{EVERYONE, Element};

/// A Word file.
#[derive(Clone)]
pub struct Package {
    entries: Vec<Entry>,
    /// The parts that hold the document's text: the body, headers, footers and notes.
    stories: BTreeMap<String, Element>,
}

impl Package {
    pub fn read(bytes: &[u8]) -> Self {
        let entries = unzip(bytes);
        let parts = entries.iter().filter(|(name, _)| name.starts_with("word/") && name.ends_with(".xml"));
        let stories = parts
            .filter(|(name, _)| !name.starts_with("word/glossary/"))
            .map(|(name, bytes)| (name.clone(), Element::parse(name, bytes)))
            .filter(|(_, root)| root.is_any(&["w:document", "w:hdr", "w:ftr", "w:footnotes", "w:endnotes"]))
            .collect();
        Self { entries, stories }
    }

    /// The document after one author's revisions have been accepted or rejected.
    pub fn resolved(&self, author: &str, verdict: Verdict) -> Self {
        let mut package = self.clone();
        package.stories.values_mut().for_each(|story| resolve::resolve(story, author, verdict));
        package
    }

    /// The file without the text of the runs that hide themselves.
    pub fn without_hidden_text(&self) -> Vec<u8> {
        let is_hidden = |run: &&Element| {
            let vanish = run.child("w:rPr").and_then(|properties| properties.child("w:vanish"));
            vanish.is_some_and(|it| !matches!(it.attribute("w:val"), Some("0" | "false" | "off")))
        };
        let mut entries = self.entries.clone();
        for (name, bytes) in &mut entries {
            let runs = self.stories.get(name).into_iter().flat_map(Element::descendants).filter(is_hidden);
            let texts: Vec<_> = runs.flat_map(|run| &run.children).filter(|it| it.name == "w:t").collect();
            for text in texts.into_iter().rev() {
                bytes.drain(text.source.clone());
            }
        }
        zip(&entries)
    }

    /// Each paragraph's text, with all pending insertions and without pending deletions.
    pub fn texts(&self, branch: Branch) -> Vec<String> {
        self.stories.values().flat_map(|story| text::paragraphs(story, branch)).collect()
    }

    /// The stored text of each paragraph that also has a symbol or an equation, which the oracle does not read.
    pub fn texts_beside_drawings(&self) -> Vec<String> {
        let draws =
            |it: &&Element| it.descendants().any(|inner| inner.name == "w:sym" || inner.name.ends_with("oMath"));
        self.all("w:p").into_iter().filter(draws).map(|it| text::paragraphs(it, Branch::Choice).remove(0)).collect()
    }

    /// Each paragraph in the notation of [`text::redline`].
    pub fn redlines(&self, author: &str) -> Vec<String> {
        self.all("w:p").into_iter().map(|paragraph| text::redline(paragraph, author)).collect()
    }

    /// Each paragraph's text, and the `attribute` of the first `name` among its own properties.
    pub fn looks(&self, name: &str, attribute: &str) -> Vec<(String, Option<&str>)> {
        let text = |paragraph: &Element| text::paragraphs(paragraph, Branch::Choice).swap_remove(0);
        let mut looks = Vec::new();
        for paragraph in self.all("w:p") {
            let properties = paragraph.child("w:pPr").into_iter().flat_map(|properties| &properties.children);
            let mut current = properties.filter(|it| !it.is_property_change()).flat_map(Element::descendants);
            looks.push((text(paragraph), current.find(|it| it.name == name).and_then(|it| it.attribute(attribute))));
        }
        looks
    }

    /// All elements of this name, such as `w:ins`.
    pub fn all(&self, name: &str) -> Vec<&Element> {
        self.elements().filter(|element| element.name == name).collect()
    }

    pub fn authors(&self) -> Vec<&str> {
        let mut authors: Vec<_> = self.elements().filter_map(|element| element.attribute("w:author")).collect();
        authors.sort_unstable();
        authors.dedup();
        authors
    }

    /// The first way in which this differs from `original` by more than `author`'s well-formed revisions.
    pub fn damage(&self, original: &Self, author: &str) -> Option<String> {
        let names = |package: &Self| package.entries.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>();
        if names(self) != names(original) {
            return Some(format!("the zip entries changed from {:?} to {:?}", names(original), names(self)));
        }
        let rejected = self.resolved(author, Verdict::Reject);
        for ((name, bytes), (_, original_bytes)) in self.entries.iter().zip(&original.entries) {
            if bytes == original_bytes {
                continue;
            }
            let Some(story) = rejected.stories.get(name) else { return Some(format!("{name} was rewritten")) };
            if let Some(difference) = canonical::difference(&original.stories[name], story) {
                return Some(format!("{name}, after rejecting: {difference}"));
            }
        }
        self.new_fault(&[original])
    }

    /// The first markup that Word would refuse or misread, unless one of `sources` has it too.
    pub fn new_fault(&self, sources: &[&Self]) -> Option<String> {
        let mut known: Vec<_> = sources.iter().flat_map(|source| faults::faults(source.elements())).collect();
        faults::faults(self.elements()).into_iter().find(|fault| {
            let old = known.iter().position(|known| known == fault);
            old.map(|index| known.swap_remove(index)).is_none()
        })
    }

    /// The first part or paragraph that has no revision by `author` and yet is not the same byte for byte.
    pub fn needless_rewrite(&self, original: &Self, author: &str) -> Option<String> {
        let is_revised = |element: &Element| element.descendants().any(|inner| inner.is_by(author));
        for ((name, bytes), (_, original_bytes)) in self.entries.iter().zip(&original.entries) {
            if bytes == original_bytes {
                continue;
            }
            let Some(story) = self.stories.get(name).filter(|story| is_revised(story)) else {
                return Some(format!("{name} was rewritten"));
            };
            let sources = original.stories[name].descendants().filter(|element| element.name == "w:p");
            let sources: HashSet<_> = sources.map(|paragraph| &original_bytes[paragraph.source.clone()]).collect();
            let untouched = story.descendants().filter(|element| element.name == "w:p" && !is_revised(element));
            let mut untouched = untouched.map(|paragraph| &bytes[paragraph.source.clone()]);
            if let Some(source) = untouched.find(|source| !sources.contains(source)) {
                return Some(format!("{name}: a paragraph was rewritten as {}", String::from_utf8_lossy(source)));
            }
        }
        None
    }

    fn elements(&self) -> impl Iterator<Item = &Element> {
        self.stories.values().flat_map(Element::descendants)
    }
}
