//! What an event records about its surroundings, so that it can be placed without the source that it was made on.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::landmark::{Landmark, digest};
use crate::docx::Tag;
use crate::op::Op;
use crate::redline::Redline;

/// How many characters are kept on each side of a quote.
const CONTEXT: usize = 32;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Bearings {
    /// For the paragraphs that no earlier event names.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub landmarks: BTreeMap<String, Landmark>,
    /// The text before the quote, and after it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub around: Option<(String, String)>,
    /// A digest of the paragraph or the row that it deletes, of the comment that it answers, or of each revision.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subjects: Vec<String>,
}

impl Bearings {
    /// Before the op is applied.
    pub fn take(op: &Op, redline: &Redline, is_known: impl Fn(&str) -> bool) -> Self {
        let named = op.node_id().into_iter().chain(op.beside().map(|beside| &*beside.node_id));
        let landmark = |id: &str| Some((id.into(), Landmark::of(redline, redline.find_even_deleted(id).ok()?)));
        let around = op.target().and_then(|(needle, occurrence)| {
            let paragraph = redline.paragraph(redline.find(op.node_id()?).ok()?);
            let (text, range) =
                (paragraph.shown(), paragraph.range_in_text(&paragraph.select(needle, occurrence).ok()?));
            let lead = &text
                [text.floor_char_boundary(range.start.saturating_sub(CONTEXT))..text.floor_char_boundary(range.start)];
            Some((lead.into(), text.get(range.end..)?.chars().take(CONTEXT).collect()))
        });
        let subjects = match op {
            Op::DeleteParagraph { .. } | Op::DeleteRow { .. } => vec![doomed_digest(op, redline)],
            Op::Reply { comment_id, .. } | Op::ResolveThread { comment_id, .. } => comment_digests(redline)
                .into_iter()
                .filter(|(id, _)| id == comment_id)
                .map(|(_, digest)| digest)
                .collect(),
            Op::ResolveRevisions { revision_ids, .. } => {
                let digests: HashMap<_, _> = revision_digests(redline).into_iter().collect();
                revision_ids.iter().map(|id| digests.get(id).cloned().unwrap_or_default()).collect()
            }
            _ => Vec::new(),
        };
        Self { landmarks: named.filter(|id| !is_known(id)).filter_map(landmark).collect(), around, subjects }
    }
}

/// The numbers that references show may differ without anyone having touched the text, so they do not count.
pub fn doomed_digest(op: &Op, redline: &Redline) -> String {
    let texts = redline.affected(op).into_iter().map(|node| redline.text_outside_references(node));
    digest(&texts.collect::<Vec<_>>().join("\n"))
}

/// With their ids.
pub fn comment_digests(redline: &Redline) -> Vec<(String, String)> {
    told_apart(redline.comment_texts())
}

pub fn revision_digests(redline: &Redline) -> Vec<(String, String)> {
    let described = (1..).zip(redline.docx.revisions()).map(|(number, pending)| {
        let xml = &redline.docx.part(pending.part).xml;
        let texts = [Tag::Deletion, Tag::Insertion, Tag::Run].map(|tag| pending.text(tag, xml));
        (format!("r:{number}"), format!("{}\n{texts:?}", pending.author))
    });
    told_apart(described.collect())
}

/// Look-alikes are known by their order, as long as there are as many of them.
fn told_apart(described: Vec<(String, String)>) -> Vec<(String, String)> {
    let mut counts = HashMap::<&str, (usize, usize)>::new();
    described.iter().for_each(|(_, text)| counts.entry(text).or_default().1 += 1);
    let digested = described.iter().map(|(id, text)| {
        let (seen, total) = counts.entry(text).or_default();
        *seen += 1;
        (id.clone(), digest(&format!("{seen}/{total} {text}")))
    });
    digested.collect()
}
