//! How a source differs once its untracked changes are marked. The journal keeps this, since the file that was sent
//! may change or go.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use crate::compare::common;
use crate::docx::{Docx, Draft, NodeStretch, Tag, Verdicts, plain_text, spliced};
use crate::refusal::{Code, Refusal};

#[derive(Clone, Serialize, Deserialize)]
pub struct Marking {
    parts: BTreeMap<String, PartChange>,
    paragraphs: Vec<NodeStretch>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum PartChange {
    /// The start and the end of some bytes of the source's part, and what takes their place.
    Patches(Vec<(usize, usize, String)>),
    Base64(String),
}

impl Marking {
    /// Absent if the draft has no new revision.
    pub fn of(draft: &Draft) -> Result<Option<Self>, Refusal> {
        let (source, marked) = (draft.docx, Docx::open(draft.bytes())?);
        if marked.annotation_ids.len() == source.annotation_ids.len() {
            return Ok(None);
        }
        let mut parts = BTreeMap::new();
        for (name, bytes) in draft.changed() {
            let change = match (source.load(name)?, str::from_utf8(bytes)) {
                (Some(old), Ok(new)) => PartChange::Patches(patches(old.text(), new)),
                _ => PartChange::Base64(BASE64_STANDARD.encode(bytes)),
            };
            parts.insert(name.into(), change);
        }
        Ok(Some(Self { parts, paragraphs: same_paragraphs(&marked, source) }))
    }

    pub fn apply(&self, source: &Docx) -> Result<Docx, Refusal> {
        let unfit = || Code::ReplayFailed.because("its marks do not fit this document");
        let mut draft = Draft::new(source);
        for (name, change) in &self.parts {
            match change {
                PartChange::Base64(bytes) => draft.set_file(name, BASE64_STANDARD.decode(bytes).map_err(|_| unfit())?),
                PartChange::Patches(patches) => {
                    let old = source.load(name)?.ok_or_else(unfit)?;
                    let patch = |(start, end, new): &(usize, usize, String)| {
                        old.text().get(*start..*end).map(|_| (*start..*end, new.clone()))
                    };
                    let patches = patches.iter().map(patch).collect::<Option<_>>().ok_or_else(unfit)?;
                    draft.set(name, spliced(old.text(), 0..old.text().len(), patches));
                }
            }
        }
        let mut marked = Docx::open(draft.bytes())?;
        marked.adopt_ids(source, &self.paragraphs);
        Ok(marked)
    }
}

fn patches(old: &str, new: &str) -> Vec<(usize, usize, String)> {
    let [old, new] = [old, new].map(|text| text.split_inclusive("p>").collect::<Vec<_>>());
    let (mut patches, mut next, mut at) = (Vec::new(), (0, 0), 0);
    for (one, other) in common(&old, &new).into_iter().chain([(old.len(), new.len())]) {
        let end = at + old[next.0..one].iter().map(|it| it.len()).sum::<usize>();
        patches.extend((next != (one, other)).then(|| (at, end, new[next.1..other].concat())));
        (next, at) = ((one + 1, other + 1), end + old.get(one).map_or(0, |it| it.len()));
    }
    patches
}

/// Marking changes no paragraph's text, except where it brings back a mark that was in the middle of one.
fn same_paragraphs(marked: &Docx, source: &Docx) -> Vec<NodeStretch> {
    let [new, old] = [marked, source].map(|docx| {
        let paragraphs = (0..docx.nodes.len()).filter_map(|node| docx.copies_of(node).next());
        let described = paragraphs.map(|paragraph| {
            let live = paragraph.outermost(Tag::Text).filter(|it| it.ancestors().all(|it| it.tag() != Tag::Deletion));
            let text: String = live.map(plain_text).collect();
            let is_gone = text.is_empty()
                && (Verdicts::default().loses_mark(paragraph) || paragraph.outermost(Tag::Text).next().is_some());
            (text, is_gone)
        });
        described.collect::<Vec<_>>()
    });
    let (mut pairs, mut next) = (Vec::new(), (0, 0));
    for (one, other) in common(&new, &old).into_iter().chain([(new.len(), old.len())]) {
        let mut between: Vec<_> = (next.0..one).collect();
        between.sort_by_key(|index| new[*index].0.is_empty());
        pairs.extend(between.into_iter().zip(next.1..other).chain([(one, other)]));
        next = (one + 1, other + 1);
    }
    pairs.pop();
    let stretches = pairs.chunk_by(|a, b| (a.0 + 1, a.1 + 1) == *b);
    stretches.map(|it| NodeStretch { marked: it[0].0, source: it[0].1, length: it.len() }).collect()
}
