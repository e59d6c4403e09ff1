//! Writes the redline as a Word file with native revisions.

use std::collections::HashMap;

use super::Redline;
use super::markup::{RevisionIds, Writer};

/// Who made a revision, and when, as `w:author` and `w:date` have it.
pub struct Attribution<'a> {
    pub author: &'a str,
    pub date: Option<String>,
    /// A positive 31-bit number from the event's hash, for names that must differ from those of other rounds.
    pub token: u32,
}

impl Redline {
    /// `attributions` has an entry for each [`Revision`](super::Revision).
    pub fn save(&self, attributions: &[Attribution]) -> Vec<u8> {
        let mut ids = RevisionIds::avoiding(&self.docx.annotation_ids);
        let mut replaced = HashMap::new();
        for (index, part) in self.docx.parts.iter().enumerate() {
            let blocks = self.blocks(index);
            if !blocks.is_empty() {
                replaced.insert(part.entry, Writer::write_part(&part.xml, &blocks, attributions, &mut ids));
            }
        }
        self.docx.package.write(&replaced)
    }
}
