//! Writes the redline as a Word file with native revisions.

use std::collections::{HashMap, HashSet};

use bulkhead_sdk::{call, system};
use jiff::Timestamp;
use jiff::tz::Offset;

use super::comment_parts::{clear_comments, remove_comments};
use super::markup::{RevisionIds, Writer};
use super::{Redline, Revision};
use crate::docx::{Draft, Element, Part, Tag, Verdicts, Xml, resolve};
use crate::refusal::Refusal;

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

/// Who made a revision, and when.
pub struct Attribution<'a> {
    pub author: &'a str,
    pub time: Option<(Timestamp, Offset)>,
    /// A positive 31-bit number from the event's hash, for names that must differ from those of other rounds.
    pub token: u32,
}

impl<'a> Attribution<'a> {
    /// For revisions that no event stands behind.
    pub fn now(author: &'a str) -> Self {
        let (now, token) = (system::now(), u32::from_le_bytes(system::random_bytes()) >> 1);
        Self { author, time: Some((now, call::utc_offset(now))), token }
    }

    /// For `w:date`. Word shows it as it stands, and writes a `Z` after its own local time too.
    pub fn local_date(&self) -> Option<String> {
        self.time.map(|(time, offset)| format!("{:.0}Z", offset.to_datetime(time)))
    }

    pub fn utc_date(&self) -> Option<String> {
        self.time.map(|(time, _)| format!("{time:.0}"))
    }

    /// Whether this is a `w:ins` of the same author's that is still pending.
    pub(super) fn inserted(&self, element: Element, verdicts: &Verdicts) -> bool {
        let is_pending =
            element.tag() == Tag::Insertion && element.local_name() == "ins" && verdicts.of(element).is_none();
        is_pending && element.attribute("author").as_deref() == Some(self.author)
    }
}

impl Redline {
    /// `attributions` has an entry for each [`Revision`].
    pub fn save(&self, attributions: &[Attribution], edition: Edition) -> Result<Saved, Refusal> {
        let (docx, redline) = (&*self.docx, self.with_new_bookmarks(attributions, edition));
        let (mut draft, mut ids) = (Draft::new(docx), RevisionIds::avoiding(&docx.annotation_ids));
        ids.last_note = self.highest_note_id();
        let (mut lost, mut stored, mut has_resolved) = (HashSet::new(), Vec::new(), edition == Edition::Clean);
        for (part, Part { xml, .. }) in docx.parts.iter().enumerate() {
            let (verdicts, blocks) = (&self.verdicts[part], redline.blocks(part, edition, attributions, &mut stored));
            if blocks.is_empty() && verdicts.0.is_empty() && edition == Edition::Redline {
                continue;
            }
            let (mut text, verdicts) =
                Writer::write_part((xml, &docx.styles), verdicts, &blocks, attributions, &mut ids);
            if !verdicts.0.is_empty() {
                text = resolved(&Xml::parse(text.into())?, &verdicts, &mut lost)?;
                has_resolved = true;
            }
            if edition == Edition::Clean {
                let xml = Xml::parse(text.into())?;
                text = resolved(&xml, &Verdicts::for_clean_copy(&xml), &mut lost)?;
            }
            if text != xml.text() {
                draft.set(&docx.part_name(part), text);
            }
        }
        self.write_notes(&mut draft, attributions, edition, &mut ids)?;
        self.resolve_definitions(&mut draft, edition);
        stored.iter().try_for_each(|(binding, value)| binding.store(&mut draft, value))?;
        match edition {
            Edition::Redline => {
                self.write_comments(&mut draft, attributions, &mut ids)?;
                self.remove_deleted_comments(&mut draft, attributions, &ids.comments)?;
            }
            Edition::Clean => clear_comments(&mut draft)?,
        }
        remove_unreferenced(&mut draft, &lost)?;
        if has_resolved {
            draft.drop_orphans()?;
        }
        Ok(Saved { bytes: draft.bytes(), events: ids.events, comments: ids.comments })
    }

    fn resolve_definitions(&self, draft: &mut Draft, edition: Edition) {
        let definitions = if self.has_verdicts || edition == Edition::Clean { self.docx.definitions() } else { &[] };
        for (part, Part { xml, .. }) in (self.docx.parts.len()..).zip(definitions) {
            let mut verdicts =
                if edition == Edition::Clean { Verdicts::for_clean_copy(xml) } else { Verdicts::default() };
            verdicts.0.extend(&self.verdicts[part].0);
            if !verdicts.0.is_empty() {
                draft.set(&self.docx.part_name(part), resolve(xml, &verdicts));
            }
        }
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
