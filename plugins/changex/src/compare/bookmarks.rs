//! Keeps cross-references whole, although a bookmark cannot be a revision and can be in only one place.
//!
//! The new version's bookmarks stay. One of the old version's is brought in where that has none of its name. Where the
//! two are in different paragraphs, the old one and the references to it are compared under another name.

use std::collections::{HashMap, HashSet};

use quick_xml::escape::escape;

use super::lines::Flow;
use super::marker::Marker;
use super::pieces::{Aside, Content, Piece};
use crate::docx::{Docx, Element, MOVED_BOOKMARK, Tag};

/// Names are in lower case, as Word ignores theirs.
#[derive(Default)]
pub struct Bookmarks {
    /// Those of the new version, and those that were brought in.
    taken: Option<HashSet<String>>,
    referred_to: Option<HashSet<String>>,
    /// The new ids of those that have not ended yet, by their old ones.
    open: HashMap<String, String>,
    /// The step of the alignment in which each starts, in the old version and in the new.
    steps: [HashMap<String, usize>; 2],
}

impl Bookmarks {
    /// The other name for each that is referred to and stands in different paragraphs.
    pub fn displaced(&self, token: u32) -> HashMap<String, String> {
        let is_displaced =
            |(name, step): &(&String, &usize)| self.steps[1].get(*name).is_some_and(|other| other != *step);
        let displaced = self.steps[0].iter().filter(is_displaced).map(|(name, _)| name.clone());
        displaced.zip(0..).map(|(name, number)| (name, format!("{MOVED_BOOKMARK}{token}_{number}"))).collect()
    }

    pub fn note_new(&mut self, element: Element, flow: &Flow) {
        let name = element.attribute("name").filter(|_| element.local_name() == "bookmarkStart");
        self.steps[1].extend(name.zip(flow.step).map(|(name, step)| (name.to_lowercase(), step)));
    }
}

impl<'a> Marker<'a> {
    /// Brings in an end of a bookmark that the new version lacks, if it goes with its text or something refers to it.
    pub fn bookmark_of_old(&mut self, flow: &mut Flow<'a>, piece: &Piece<'a>, is_deleted: bool) {
        let Content::Aside(Aside::Inline(element) | Aside::Block(element)) = piece.content else { return };
        let (id, name) = (element.attribute("id").unwrap_or_default(), element.attribute("name").unwrap_or_default());
        let (old, new, bookmarks) = (self.old.version, self.new.version.docx, &mut self.bookmarks);
        match element.local_name() {
            "bookmarkStart" if name != "_GoBack" => {
                let referred_to = || old.docx.ties().referrers.values().flatten().cloned().collect();
                let is_referred_to = self.old.is_exact()
                    && bookmarks.referred_to.get_or_insert_with(referred_to).contains(&name.to_lowercase());
                bookmarks.steps[0].extend(flow.step.filter(|_| is_referred_to).map(|step| (name.to_lowercase(), step)));
                let name = old.bookmark_name(&name).unwrap_or(&name);
                if !(is_deleted || is_referred_to)
                    || !bookmarks.taken.get_or_insert_with(|| names(new)).insert(name.to_lowercase())
                {
                    return;
                }
                let new_id = self.ids.allocate();
                flow.push(&format!(r#"<w:bookmarkStart w:id="{new_id}" w:name="{}"/>"#, escape(name)));
                let is_its_end =
                    |it: Element| it.local_name() == "bookmarkEnd" && it.attribute("id").as_ref() == Some(&id);
                let is_inline = matches!(piece.content, Content::Aside(Aside::Inline(_)));
                match is_inline && self.old.is_exact() && element.siblings(true).any(is_its_end) {
                    true => _ = bookmarks.open.insert(id.into(), new_id),
                    false => flow.push(&format!(r#"<w:bookmarkEnd w:id="{new_id}"/>"#)),
                }
            }
            "bookmarkEnd" => bookmarks
                .open
                .remove(&*id)
                .into_iter()
                .for_each(|id| flow.push(&format!(r#"<w:bookmarkEnd w:id="{id}"/>"#))),
            _ => {}
        }
    }
}

fn names(docx: &Docx) -> HashSet<String> {
    let all = docx.parts.iter().flat_map(|part| part.xml.root().subtree()).filter(|it| it.tag() == Tag::Annotation);
    all.filter_map(|it| Some(it.attribute("name")?.to_lowercase())).collect()
}
