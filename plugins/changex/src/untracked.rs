//! What the other side changed without tracking it.
//!
//! The file that we sent is read with our changes accepted, and theirs with its new revisions rejected. Whatever still
//! differs, nobody was shown.

mod marking;
mod survivors;

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use serde::Serialize;

pub use marking::Marking;
use survivors::Survivors;

use crate::clause_changes::{Change, Clause, Clauses};
use crate::compare::{self, Difference, Rigour, Version};
use crate::docx::{Docx, Pending, Verdict};
use crate::preview::preview;
use crate::redline::{Attribution, Redline};
use crate::refusal::Refusal;

/// The name on the revisions that show untracked changes.
pub const AUTHOR: &str = "Untracked change";

pub struct Findings {
    pub changes: Vec<Finding>,
    /// Absent where there is nothing to mark.
    pub marking: Option<Marking>,
}

#[derive(Serialize)]
pub struct Finding {
    pub what: What,
    /// The author of the revision that was decided, or that bears our name.
    #[serde(skip_serializing_if = "Option::is_none")]
    author: Option<String>,
    #[serde(flatten)]
    clause: Clause,
    #[serde(flatten)]
    change: Change,
    #[serde(skip_serializing_if = "Option::is_none")]
    node_id: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    preview: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum What {
    Untracked,
    OursRejected,
    /// Neither our wording is there, nor the one before it.
    OursAltered,
    OursAccepted,
    /// They decided a revision of their own that we had left open.
    TheirsAccepted,
    TheirsWithdrawn,
    /// A new revision has the name of one of ours.
    InOurName,
}

impl Findings {
    /// All but those that give us what we asked for, or what we had.
    pub fn alarming(&self) -> usize {
        self.changes.iter().filter(|it| !matches!(it.what, What::OursAccepted | What::TheirsWithdrawn)).count()
    }
}

/// `our_names` are those that we are known to sign with.
pub fn find(sent: Docx, received: &Rc<Docx>, our_names: &HashSet<&str>, by: &Attribution) -> Result<Findings, Refusal> {
    let sent = Redline::new(Rc::new(sent));
    let survivors = Survivors::between(&sent.docx, received);
    let new_authors = survivors.new_authors(received);
    let signs_known = sent.docx.revisions().iter().any(|it| our_names.contains(&*it.author));
    let is_ours = |name: &str| our_names.contains(name) || !signs_known && !new_authors.contains(name);
    let expected = |pending: &Pending| match is_ours(&pending.author) || survivors.has(pending) {
        true => Verdict::Accept,
        false => Verdict::Reject,
    };
    let sides = [(&*sent.docx, survivors::verdicts(&sent.docx, expected)), (&**received, survivors.verdicts())];
    let [old, new] = Version::pair(sides, Rigour::Visible);
    let compared = compare::mark(&old, &new, by)?;
    let marking = Marking::of(&compared.draft)?;
    let marked = Redline::new(marking.as_ref().map_or(Ok(Rc::clone(received)), |it| it.apply(received).map(Rc::new))?);

    let (places, mut decided, mut changes) = (Places::of(&sent.docx), HashSet::new(), Vec::new());
    let (clauses, by_id) = (Clauses::of(&marked), differences_by_id(&compared.differences));
    for (_, pending) in marked.pending().filter(|(_, it)| it.author == by.author) {
        let ids = pending
            .elements
            .iter()
            .filter_map(|id| marked.docx.part(pending.part).xml.get(*id).attribute("id")?.parse().ok());
        let differences: Vec<_> =
            ids.filter(|id| !received.annotation_ids.contains(id)).flat_map(|id| by_id.get(&id)).flatten().collect();
        if differences.is_empty() {
            continue;
        }
        let touched = differences
            .iter()
            .flat_map(|it| places.within(it))
            .filter(|it| !survivors.has(&sent.docx.revisions()[*it]));
        let touched: Vec<_> = touched.collect();
        decided.extend(touched.iter().copied());
        let mut finding = Finding::new(What::Untracked, pending, &marked, &clauses);
        finding.node_id.take_if(|id| !received.node_by_id.contains_key(id));
        if let Some(earlier) = touched.first().map(|index| &sent.docx.revisions()[*index]) {
            let (proposed, now) = (Change::of(earlier, &sent), &finding.change);
            let is_undone =
                now.inserted.contains(proposed.deleted.trim()) && now.deleted.contains(proposed.inserted.trim());
            finding.what = match (is_ours(&earlier.author), is_undone) {
                (false, _) => What::TheirsAccepted,
                (true, true) => What::OursRejected,
                (true, false) => What::OursAltered,
            };
            finding.author = Some(earlier.author.clone());
        }
        changes.push(finding);
    }

    let received = Redline::new(Rc::clone(received));
    let (sent_clauses, received_clauses) = (Clauses::of(&sent), Clauses::of(&received));
    let has_our_name =
        |name: &str| our_names.contains(name) && sent.docx.revisions().iter().any(|it| it.author == name);
    let forged =
        received.pending().filter(|(_, it)| survivors.is_new_text(it, &received.docx) && has_our_name(&it.author));
    changes.extend(forged.map(|(_, it)| Finding {
        author: Some(it.author.clone()),
        ..Finding::new(What::InOurName, it, &received, &received_clauses)
    }));
    for (index, pending) in sent.docx.revisions().iter().enumerate() {
        if !decided.contains(&index) && survivors.is_lost(pending, &sent.docx) {
            let what = if is_ours(&pending.author) { What::OursAccepted } else { What::TheirsWithdrawn };
            let author = Some(pending.author.clone());
            changes.push(Finding { author, node_id: None, ..Finding::new(what, pending, &sent, &sent_clauses) });
        }
    }
    Ok(Findings { changes, marking })
}

impl Finding {
    fn new(what: What, pending: &Pending, redline: &Redline, clauses: &Clauses) -> Self {
        let node = redline.docx.node_of_revision(pending);
        Self {
            what,
            author: None,
            clause: clauses.around(pending),
            change: Change::of(pending, redline),
            node_id: node.map(|node| redline.node_id(node).into()),
            preview: node.map(|node| preview(&redline.paragraph(node).shown()).0).unwrap_or_default(),
        }
    }
}

fn differences_by_id(differences: &[Difference]) -> BTreeMap<u32, Vec<&Difference>> {
    let mut by_id = BTreeMap::<_, Vec<_>>::new();
    differences.iter().for_each(|it| it.ids.clone().for_each(|id| by_id.entry(id).or_default().push(it)));
    by_id
}

/// The elements of a file's revisions by part and start, each with its end and the index of its revision.
struct Places(BTreeMap<(usize, usize), (usize, usize)>);

impl Places {
    fn of(docx: &Docx) -> Self {
        let spans = docx.revisions().iter().enumerate().flat_map(|(index, pending)| {
            let spans = pending.elements.iter().map(|id| docx.part(pending.part).xml.get(*id).span());
            spans.map(move |span| ((pending.part, span.start), (span.end, index)))
        });
        Self(spans.collect())
    }

    /// The revisions that a difference overlaps.
    fn within(&self, Difference { place: (part, span), .. }: &Difference) -> impl Iterator<Item = usize> {
        let around =
            self.0.range((*part, 0)..(*part, span.start)).next_back().filter(|(_, (end, _))| *end > span.start);
        let inside = self.0.range((*part, span.start)..(*part, span.end.max(span.start)));
        around.into_iter().chain(inside).map(|(_, (_, index))| *index)
    }
}
