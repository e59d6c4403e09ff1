//! What an event records about its surroundings, so that it can be placed without the source that it was made on.

mod landmark;

use std::collections::HashMap;

use landmark::digest;
pub use landmark::{DISTINCTIVE, Survey};

use crate::docx::{PendingKind, Tag};
use crate::journal::{Bearings, Landmark};
use crate::op::{Addition, Op};
use crate::redline::Redline;

/// How many characters are kept on each side of a quote.
const CONTEXT: usize = 32;

impl Bearings {
    /// Before the op is applied.
    pub fn take(op: &Op, redline: &Redline, is_known: impl Fn(&str) -> bool) -> Self {
        let named = op.node_id().into_iter().chain(op.beside().map(|beside| &*beside.node_id));
        let target = if let Op::Add { addition: Addition::Reference { target_id }, .. } = op {
            Some(&**target_id)
        } else {
            None
        };
        let named = named.chain(target);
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
            Op::DeleteParagraph { .. } | Op::DeleteRow { .. } => doomed_digests(op, redline),
            Op::Reply { comment_id, .. } | Op::ResolveThread { comment_id, .. } | Op::DeleteComment { comment_id } => {
                comment_digests(redline)
                    .into_iter()
                    .filter(|(id, _)| id == comment_id)
                    .map(|(_, digest)| digest)
                    .collect()
            }
            Op::ResolveRevisions { revision_ids, .. } => {
                let digests: HashMap<_, _> = revision_digests(redline).into_iter().collect();
                revision_ids.iter().map(|id| digests.get(id).cloned().unwrap_or_default()).collect()
            }
            Op::Join { node_id, .. } => joined_digests(redline, node_id),
            _ if op.target().is_some() => op.node_id().and_then(|id| text_digest(redline, id)).into_iter().collect(),
            _ => Vec::new(),
        };
        let look_alikes = look_alikes(op, redline);
        Self {
            landmarks: named.filter(|id| !is_known(id)).filter_map(landmark).collect(),
            around,
            subjects,
            look_alikes,
        }
    }
}

/// Of the text as the source has it, which no reject changes, and as it is now, which a saved copy has. The numbers
/// that references show may differ without anyone having touched the text, so they do not count.
pub fn doomed_digests(op: &Op, redline: &Redline) -> Vec<String> {
    let of = |redline: &Redline, nodes: Vec<usize>| {
        digest(&nodes.into_iter().map(|node| redline.text_outside_references(node)).collect::<Vec<_>>().join("\n"))
    };
    vec![of(redline.source(), redline.doomed_in_source(op)), of(redline, redline.affected(op))]
}

/// Of the paragraph as the source has it, which no reject changes, and as it is now.
pub fn joined_digests(redline: &Redline, node_id: &str) -> Vec<String> {
    [redline.source(), redline].map(|it| text_digest(it, node_id).unwrap_or_default()).into()
}

/// How many things like the one that an op makes the source has.
pub fn look_alikes(op: &Op, redline: &Redline) -> Option<usize> {
    match op {
        Op::Comment { text, .. } | Op::Reply { text, .. } => {
            Some(redline.docx.comments().ok()?.iter().filter(|it| it.text == *text).count())
        }
        Op::Join { .. } => {
            let elements = redline
                .docx
                .revisions()
                .iter()
                .flat_map(|it| it.elements.iter().map(|id| redline.docx.part(it.part).xml.get(*id)));
            Some(elements.filter(|it| it.tag() == Tag::Deletion && it.content().is_empty()).count())
        }
        Op::MoveParagraph { .. } => {
            Some(redline.docx.revisions().iter().filter(|it| it.kind == PendingKind::Move).count())
        }
        Op::Add { addition: Addition::Footnote, text, .. } => Some(redline.count_in_source(&format!(" {text}"))),
        _ => new_paragraph(op).map(|text| redline.count_in_source(text)),
    }
}

pub fn text_digest(redline: &Redline, node_id: &str) -> Option<String> {
    Some(digest(&redline.paragraph(redline.find(node_id).ok()?).shown()))
}

/// The text of the paragraph that an op makes, or of the first with any.
pub fn new_paragraph(op: &Op) -> Option<&str> {
    let texts = match op {
        Op::InsertParagraph { value, .. } => std::slice::from_ref(&value.text),
        Op::InsertRow { cells, .. } => cells,
        Op::InsertTable { rows, .. } => rows.first()?,
        _ => &[],
    };
    texts.iter().map(String::as_str).find(|text| !text.is_empty())
}

/// With their ids.
pub fn comment_digests(redline: &Redline) -> Vec<(String, String)> {
    let (new, of_source) = redline.comment_texts().into_iter().partition(|(id, _)| id.starts_with("c:n"));
    [told_apart(of_source), told_apart(new)].concat()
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
