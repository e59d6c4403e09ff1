//! Marks the differences between two versions of a document as revisions in the newer one.
//!
//! Each version is read into `blocks` and `pieces`. `pairing` aligns the blocks, and `hunks` their words. The
//! `marker` then writes the new version again, with what only the old one has brought in by `import`.

mod blocks;
mod bookmarks;
mod definitions;
mod hunks;
mod import;
mod likeness;
mod lines;
mod marker;
mod names;
mod notes;
mod pairing;
mod pieces;
mod properties;
mod runs;
mod sections;
mod tables;
mod tokens;
mod version;
mod visible;

use std::ops::Range;

pub use pairing::common;
pub use version::{Rigour, Version};

use crate::docx::Draft;
use crate::redline::Attribution;
use crate::refusal::Refusal;

pub struct Marked<'a> {
    /// The new version, with the revisions.
    pub draft: Draft<'a>,
    pub differences: Vec<Difference>,
    /// What differs and cannot be a revision, in words.
    pub not_marked: Vec<&'static str>,
}

pub struct Difference {
    /// The part of the old version, and the bytes in it.
    pub place: (usize, Range<usize>),
    /// The `w:id` of the revisions that show it.
    pub ids: Range<u32>,
}

pub fn mark<'a>(old: &'a Version<'a>, new: &'a Version<'a>, by: &Attribution) -> Result<Marked<'a>, Refusal> {
    if old.rigour == Rigour::Visible {
        for (version, floats) in [old, new].into_iter().zip(visible::shared_floats([old, new])) {
            version.shared_floats.get_or_init(|| floats);
        }
    }
    let (marked, displaced) = marker::Marker::new(old, new, by).document()?;
    if displaced.is_empty() {
        return Ok(marked);
    }
    old.renamed_bookmarks.get_or_init(|| displaced);
    Ok(marker::Marker::new(old, new, by).document()?.0)
}
