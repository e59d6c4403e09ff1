//! Which paragraphs repeat something of another's: its number, or the value of a content control.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Binding, Control, Docx, ElementId, Tag, bookmarked_paragraph};

#[derive(Default)]
pub struct Ties {
    /// By name in lower case, as Word ignores its case: the node, and the bookmark's start.
    pub bookmarks: HashMap<String, (usize, ElementId)>,
    /// The nodes with fields or links, and the bookmarks that those name. A table of contents is not among them.
    pub referrers: BTreeMap<usize, BTreeSet<String>>,
    pub has_contents: bool,
    pub bound: HashMap<Binding, BTreeSet<usize>>,
}

impl Ties {
    pub(super) fn read(docx: &Docx) -> Self {
        let (mut ties, mut instructions) = (Self::default(), BTreeMap::<usize, String>::new());
        for (part, story) in docx.parts.iter().enumerate() {
            for element in story.xml.root().subtree() {
                let instruction = match element.tag() {
                    Tag::FieldInstruction => element.characters(),
                    Tag::FieldCharacter => " ".into(),
                    Tag::SimpleField => format!(" {} ", element.attribute("instr").unwrap_or_default()),
                    Tag::Hyperlink if element.attribute("id").is_none() => {
                        format!(" HYPERLINK \\l {} ", element.attribute("anchor").unwrap_or_default())
                    }
                    Tag::Annotation if element.local_name() == "bookmarkStart" => {
                        let node = bookmarked_paragraph(element).and_then(|it| docx.node_of(part, it));
                        if let (Some(name), Some(node)) = (element.attribute("name"), node) {
                            ties.bookmarks.entry(name.to_lowercase()).or_insert((node, element.id));
                        }
                        continue;
                    }
                    Tag::ContentControl => {
                        let first = element.subtree().find(|it| matches!(it.tag(), Tag::Paragraph | Tag::Run));
                        let node = docx.node_of(part, first.unwrap_or(element));
                        if let Some(binding) = Control::of(element).and_then(Control::binding) {
                            ties.bound.entry(binding).or_default().extend(node);
                        }
                        continue;
                    }
                    _ => continue,
                };
                if let Some(node) = docx.node_of(part, element) {
                    *instructions.entry(node).or_default() += &instruction;
                }
            }
        }
        for (node, instructions) in instructions {
            let names: BTreeSet<_> = named_bookmarks(&instructions).map(str::to_lowercase).collect();
            ties.has_contents |= names.iter().any(|name| name.starts_with("_toc"));
            if names.iter().any(|name| !name.starts_with("_toc")) {
                ties.referrers.insert(node, names);
            }
        }
        ties
    }

    /// Whether the node's text can change by an edit to another.
    pub fn follows_others(&self, node: usize) -> bool {
        self.referrers.contains_key(&node) || self.bound.values().any(|nodes| nodes.contains(&node))
    }
}

/// The bookmarks of this document that field instructions name.
pub fn named_bookmarks(instructions: &str) -> impl Iterator<Item = &str> {
    let words: Vec<_> = instructions.split_whitespace().collect();
    let name = move |index: usize| match (words[index].to_ascii_uppercase().as_str(), words.get(index + 1).copied()?) {
        ("REF" | "PAGEREF" | "NOTEREF", name) => Some(name),
        ("HYPERLINK", "\\l") => words.get(index + 2).copied(),
        _ => None,
    };
    let names = (0..instructions.split_whitespace().count()).filter_map(name);
    names.map(|name| name.trim_matches('"')).filter(|name| !name.is_empty() && *name != "_top")
}
