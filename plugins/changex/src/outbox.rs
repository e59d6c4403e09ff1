//! The copies that were saved on this machine, so that one is known again when it comes back under any name.
//!
//! The answer is often saved over the copy that was sent, so the store keeps the small ones too.

use std::collections::BTreeSet;

use bulkhead_sdk::{Error, store, system};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::document::Document;
use crate::docx::{Docx, Pending, plain_text};
use crate::journal::{file_name, sha256};
use crate::journal_file::DOCUMENTS;
use crate::{Fault, sent_copies};

const KEY: &str = "outbox.v1";
const REMEMBERED: usize = 64;
const LARGEST_KEPT: usize = 2 << 20;
const ALL_KEPT: usize = 16 << 20;
/// A document is known by so many pairs of words, from so many bytes at its start.
const SKETCH: usize = 48;
const SKETCHED_BYTES: usize = 32 << 10;
const STAMPS: usize = 32;
/// Names that start with as many of the same characters are taken for versions of one.
const SHARED_NAME: usize = 6;

#[derive(Clone, Serialize, Deserialize)]
pub struct Sent {
    pub path: String,
    pub sha256: String,
    source: String,
    source_sha256: String,
    time: Timestamp,
    purpose: Purpose,
    /// Its size, while the store has it.
    kept: Option<usize>,
    sketch: BTreeSet<u32>,
    /// Digests of who made its revisions, and in which minute.
    stamps: BTreeSet<u32>,
}

/// The likeliest to have been sent comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Clean,
    Redline,
    Sending,
}

impl Sent {
    /// `signatures` has the author and the date of each new revision.
    pub fn note<'a>(
        document: &Document,
        (path, bytes): (&str, &[u8]),
        purpose: Purpose,
        signatures: impl Iterator<Item = (&'a str, String)>,
    ) -> Result<(), Error> {
        let docx = &document.session.redline.docx;
        let own: BTreeSet<_> = signatures.map(|(author, date)| stamp(author, &date)).collect();
        let sent = Self {
            path: path.into(),
            sha256: sha256(bytes),
            source: document.path().into(),
            source_sha256: document.baseline_sha256().into(),
            time: system::now(),
            purpose,
            kept: Some(bytes.len()).filter(|size| *size <= LARGEST_KEPT),
            sketch: sketch(docx),
            stamps: own.into_iter().take(STAMPS).chain(stamps(docx).into_iter().take(STAMPS)).collect(),
        };
        let (mut all, mut room) = (Self::all()?, ALL_KEPT);
        all.retain(|it| it.path != sent.path || it.source_sha256 != sent.source_sha256);
        all.insert(0, sent);
        all.truncate(REMEMBERED);
        for sent in &mut all {
            sent.kept.take_if(|size| *size > room);
            room -= sent.kept.unwrap_or(0);
        }
        let kept: Vec<_> = all.iter().filter(|it| it.kept.is_some()).map(|it| &*it.sha256).collect();
        sent_copies::forget_all_but(&kept)?;
        if all[0].kept.is_some() {
            sent_copies::keep(&all[0].sha256, bytes)?;
        }
        store::set_lightly(KEY, &all)
    }

    /// The copy that a document seems to be the answer to.
    pub fn answered_by(document: &Document) -> Result<Option<Self>, Fault> {
        let (mut all, path) = (Self::all()?, document.path());
        if all.is_empty() || all.iter().any(|it| it.sha256 == document.baseline_sha256()) {
            return Ok(None);
        }
        let (sketch, stamps) = (sketch(&document.session.source), stamps(&document.session.source));
        all.retain(|it| it.source_sha256 != document.baseline_sha256() && is_alike(&it.sketch, &sketch));
        let is_new_round = document.session.journal.header.succession.as_ref().is_some_and(|it| it.new_round);
        let is_proven =
            |it: &&Self| it.path == path || it.source == path && is_new_round || !it.stamps.is_disjoint(&stamps);
        let proven: Vec<_> = all.iter().filter(is_proven).collect();
        let modified = DOCUMENTS.stat(path)?.map_or(0, |entry| entry.modified_nanoseconds);
        let is_earlier = |it: &Self| it.time.as_second() <= (modified / 1_000_000_000) as i64;
        let is_likely = |it: &&Self| match proven.is_empty() {
            // They may have decided all our changes of the last round, and left those of the round before.
            false => is_proven(it) || proven.iter().any(|proven| !proven.stamps.is_disjoint(&it.stamps)),
            true if it.source == path => it.purpose == Purpose::Sending,
            true => is_earlier(it) && are_akin(&it.path, path),
        };
        let likely = || all.iter().filter(is_likely);
        let Some(last) = likely().max_by_key(|it| (is_earlier(it), it.time)) else { return Ok(None) };
        Ok(likely().filter(|it| it.source_sha256 == last.source_sha256).max_by_key(|it| (it.purpose, it.time)).cloned())
    }

    fn all() -> Result<Vec<Self>, Error> {
        Ok(store::get(KEY)?.unwrap_or_default())
    }
}

/// The smallest digests of the pairs of words, of which two versions of a document share most.
fn sketch(docx: &Docx) -> BTreeSet<u32> {
    let mut text = String::new();
    let elements = docx.parts[0].xml.root().subtree();
    for more in elements.map(plain_text) {
        text += &more;
        if text.len() > SKETCHED_BYTES {
            break;
        }
    }
    let words: Vec<_> = text
        .split_inclusive(|it: char| it.is_whitespace() || it > '\u{2E7F}')
        .map(|it| rawzip::crc32(it.trim().as_bytes()))
        .collect();
    let digests: BTreeSet<_> = words.windows(2).map(|pair| pair[0].rotate_left(7) ^ pair[1]).collect();
    digests.into_iter().take(SKETCH).collect()
}

fn is_alike(one: &BTreeSet<u32>, other: &BTreeSet<u32>) -> bool {
    let smallest: Vec<_> = one.union(other).take(SKETCH).collect();
    3 * smallest.iter().filter(|it| one.contains(it) && other.contains(it)).count() >= smallest.len()
}

fn stamps(docx: &Docx) -> BTreeSet<u32> {
    let date = |it: &Pending| docx.part(it.part).xml.get(it.elements[0]).attribute("date");
    docx.revisions().iter().filter_map(|it| Some(stamp(&it.author, &date(it)?))).collect()
}

fn stamp(author: &str, date: &str) -> u32 {
    rawzip::crc32(format!("{author} {}", date.rsplit_once(':').map_or(date, |(minute, _)| minute)).as_bytes())
}

/// Contracts of one template are alike too, so without a revision of ours the folder or the name must tie the two.
fn are_akin(one: &str, other: &str) -> bool {
    let [folder, other_folder] = [one, other].map(|path| path.rsplit_once('/').map(|(folder, _)| folder));
    let shared = file_name(one).chars().zip(file_name(other).chars()).take_while(|(a, b)| a.eq_ignore_ascii_case(b));
    folder == other_folder || shared.count() >= SHARED_NAME
}
