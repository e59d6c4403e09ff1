//! Writes the redline as a Word file with native revisions.

use std::collections::{HashMap, HashSet};

use super::comment_parts::{clear_comments, remove_comments};
use super::markup::{RevisionIds, Writer};
use super::{Redline, Revision};
use crate::docx::{Draft, Element, Tag, Verdicts, Xml, resolve};
use crate::refusal::Refusal;

/// The parts that hold no text, and yet can hold revisions.
const DEFINITIONS: [&str; 3] = ["styles", "numbering", "glossaryDocument"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edition {
    Redline,
    /// Everyone's revisions accepted, and no comments.
    Clean,
}

pub struct Saved {
    pub bytes: Vec<u8>,
    /// The event behind each of our revisions, by `w:id`.
    pub events: HashMap<String, Revision>,
    /// The `w:id` of each of our comments.
    pub comments: HashMap<Revision, String>,
}

/// A note or a comment: the name of its element, and its id.
type Referent = (&'static str, String);

/// Who made a revision, and when, as `w:author` and `w:date` have it.
pub struct Attribution<'a> {
    pub author: &'a str,
    pub date: Option<String>,
    /// A positive 31-bit number from the event's hash, for names that must differ from those of other rounds.
    pub token: u32,
}

impl Redline {
    /// `attributions` has an entry for each [`Revision`].
    pub fn save(&self, attributions: &[Attribution], edition: Edition) -> Result<Saved, Refusal> {
        let docx = &*self.docx;
        let (mut draft, mut ids) = (Draft::new(docx), RevisionIds::avoiding(&docx.annotation_ids));
        let mut lost = HashSet::new();
        for (part, verdicts) in self.verdicts.iter().enumerate() {
            let blocks = self.blocks(part, edition);
            if blocks.is_empty() && verdicts.0.is_empty() && edition == Edition::Redline {
                continue;
            }
            let (mut text, verdicts) =
                Writer::write_part(&docx.parts[part].xml, verdicts, &blocks, attributions, &mut ids);
            if !verdicts.0.is_empty() {
                text = resolved(&Xml::parse(text.into())?, &verdicts, &mut lost)?;
            }
            if edition == Edition::Clean {
                let xml = Xml::parse(text.into())?;
                text = resolved(&xml, &Verdicts::for_clean_copy(&xml), &mut lost)?;
            }
            if text != docx.parts[part].xml.text() {
                draft.set(&docx.part_name(part), text);
            }
        }
        match edition {
            Edition::Redline => self.write_comments(&mut draft, attributions, &mut ids)?,
            Edition::Clean => clean_other_parts(&mut draft)?,
        }
        remove_unreferenced(&mut draft, &lost)?;
        Ok(Saved { bytes: draft.bytes(), events: ids.events, comments: ids.comments })
    }
}

/// Adds to `lost` the notes and comments whose references went.
fn resolved(xml: &Xml, verdicts: &Verdicts, lost: &mut HashSet<Referent>) -> Result<String, Refusal> {
    let (text, mut referents) = (resolve(xml, verdicts), referents(xml));
    if !referents.is_empty() {
        self::referents(&Xml::parse(text.clone().into())?).iter().for_each(|kept| _ = referents.remove(kept));
        lost.extend(referents);
    }
    Ok(text)
}

fn referents(xml: &Xml) -> HashSet<Referent> {
    let referent = |element: Element| {
        let name = element.local_name().strip_suffix("Reference")?;
        Some((
            ["comment", "footnote", "endnote"].into_iter().find(|kind| *kind == name)?,
            element.attribute("id")?.into(),
        ))
    };
    xml.root().subtree().filter(|it| matches!(it.tag(), Tag::Annotation | Tag::Other)).filter_map(referent).collect()
}

/// Words that a reader no longer sees must not stay in the file.
fn remove_unreferenced(draft: &mut Draft, lost: &HashSet<Referent>) -> Result<(), Refusal> {
    let docx = draft.docx;
    let ids = |kind: &str| lost.iter().filter(|(of, _)| *of == kind).map(|(_, id)| id.clone()).collect::<HashSet<_>>();
    for (part, ids) in [("footnotes", ids("footnote")), ("endnotes", ids("endnote"))] {
        let is_it = |story: &usize| docx.parts[*story].xml.root().local_name() == part && !ids.is_empty();
        if let Some(story) = (0..docx.parts.len()).find(is_it) {
            let is_lost = |note: &Element| note.attribute("id").is_some_and(|id| ids.contains(&*id));
            draft.patch(&docx.part_name(story), |root| {
                root.children().filter(is_lost).map(|note| (note.span(), String::new())).collect()
            })?;
        }
    }
    remove_comments(draft, ids("comment"))
}

fn clean_other_parts(draft: &mut Draft) -> Result<(), Refusal> {
    let docx = draft.docx;
    for name in DEFINITIONS.into_iter().filter_map(|kind| docx.related(kind)) {
        let Some(xml) = draft.read(name)? else { continue };
        let verdicts = Verdicts::for_clean_copy(&xml);
        if !verdicts.0.is_empty() {
            draft.set(name, resolve(&xml, &verdicts));
        }
    }
    clear_comments(draft)
}
