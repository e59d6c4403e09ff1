//! Takes out of a file what its recipient is not meant to get, and leaves the page as it is.

mod hidden;
mod leftovers;
mod people;
mod properties;

use std::collections::BTreeMap;

use bulkhead_sdk::text::quoted;
use serde::Serialize;

pub use people::People;

use crate::docx::{Docx, Draft};
use crate::preview::preview;
use crate::redline::{Attribution, Redline};
use crate::refusal::Refusal;

/// A longer list ends with the number of the rest.
const LISTED: usize = 60;

#[derive(Default, Serialize)]
pub struct Scrubbed {
    removed: Vec<String>,
    remains: Remains,
}

#[derive(Default, Serialize)]
struct Remains {
    /// How many each name has.
    revisions_by: BTreeMap<String, usize>,
    comments_by: BTreeMap<String, usize>,
    /// What is needed for the page, or cannot be looked into.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other: Vec<String>,
}

struct Scrubber<'a> {
    docx: &'a Docx,
    draft: Draft<'a>,
    removed: Vec<String>,
    kept: Vec<String>,
}

pub fn scrub(bytes: Vec<u8>, people: &People, turns_tracking_on: bool) -> Result<(Vec<u8>, Scrubbed), Refusal> {
    let mut docx = Docx::open(bytes)?;
    let mut scrubber = Scrubber::of(&docx);
    scrubber.remove_hidden()?;
    scrubber.apply(people)?;
    // What went may have been all that used a property, a note or a picture.
    let Scrubber { draft, removed, kept, .. } = scrubber;
    if !draft.changed().is_empty() {
        docx = Docx::open(draft.bytes())?;
    }
    let mut scrubber = Scrubber { removed, kept, ..Scrubber::of(&docx) };
    scrubber.remove_metadata()?;
    if turns_tracking_on {
        scrubber.turn_tracking_on()?;
    }
    let Scrubber { draft, removed, kept, .. } = scrubber;
    let bytes = draft.bytes();
    let sent = Redline::new(Docx::open(bytes.clone())?.into());
    let mut remains = Remains { comments_by: comments_by(&sent, &[])?, other: shortened(kept), ..Remains::default() };
    sent.pending().for_each(|(_, it)| *remains.revisions_by.entry(it.author.clone()).or_default() += 1);
    Ok((bytes, Scrubbed { removed: shortened(removed), remains }))
}

/// What [`scrub`] would take out of a save or name as left in it.
pub fn private_matter(redline: &Redline, attributions: &[Attribution]) -> Vec<String> {
    let mut scrubber = Scrubber::of(&redline.docx);
    let surveyed = scrubber.remove_hidden().and_then(|()| scrubber.remove_metadata());
    let (comments, unread) = match surveyed.and_then(|()| comments_by(redline, attributions)) {
        Ok(comments) => (comments, None),
        Err(refusal) => (BTreeMap::new(), Some(format!("what cannot be read: {}", refusal.detail))),
    };
    let comments = comments.into_iter().map(|(author, count)| format!("{count} comment(s) by {}", quoted(&author)));
    shortened(comments.chain(unread).chain(scrubber.removed).chain(scrubber.kept).collect())
}

impl<'a> Scrubber<'a> {
    fn of(docx: &'a Docx) -> Self {
        Self { docx, draft: Draft::new(docx), removed: Vec::new(), kept: Vec::new() }
    }

    fn remove_metadata(&mut self) -> Result<(), Refusal> {
        self.remove_properties()?;
        self.remove_addresses()?;
        self.remove_leftovers()
    }
}

fn comments_by(redline: &Redline, attributions: &[Attribution]) -> Result<BTreeMap<String, usize>, Refusal> {
    let (mut counts, threads) = (BTreeMap::new(), redline.threads(attributions)?);
    for remark in threads.into_iter().flat_map(|thread| thread.replies.into_iter().chain([thread.first])) {
        *counts.entry(remark.author).or_default() += 1;
    }
    Ok(counts)
}

fn shortened(mut list: Vec<String>) -> Vec<String> {
    list.dedup();
    if list.len() > LISTED {
        let rest = format!("and {} more", list.len() - LISTED);
        list.splice(LISTED.., [rest]);
    }
    list
}

fn short(text: &str) -> String {
    quoted(&preview(text).0)
}
