//! Replays a choice of a journal's events, each on the characters that it was made for.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde_json::Value;

use crate::docx::Docx;
use crate::journal::{Entry, Journal};
use crate::redline::{Place, Redline, Revision};
use crate::refusal::Refusal;

pub type Outcomes = BTreeMap<Revision, Result<Place, Refusal>>;

pub struct Replayer {
    docx: Rc<Docx>,
    /// Where our events landed when they were made, in the paragraphs where reviews could shift them.
    /// changex-core's events are left to land where it would put them.
    made_at: HashMap<Revision, Place>,
}

impl Replayer {
    /// `reviewing` has the events that are about to be rejected or accepted.
    pub fn new(docx: &Rc<Docx>, journal: &Journal, reviewing: &[Revision]) -> Self {
        let mut by_node = HashMap::<&str, Vec<_>>::new();
        let (mut creations, mut verdicts) = (Vec::new(), Vec::new());
        for (revision, entry) in journal.entries.iter().enumerate() {
            let op = &entry.event.op;
            let is_copy = op.get("to_index").is_some();
            if is_copy || matches!(op["kind"].as_str(), Some("node.insert" | "table.row.insert" | "table.insert")) {
                creations.push((revision, entry));
            }
            if op["kind"] == "revision.resolve" {
                verdicts.push((revision, entry));
            }
            if let Some(node_id) = op["node_id"].as_str() {
                by_node.entry(node_id).or_default().push((revision, entry));
            }
        }
        let passes_text_on =
            |op: &Value| matches!(op["kind"].as_str(), Some("node.split" | "node.join")) || op["as"] == "reference";
        let are_entangled = journal.entries.iter().any(|entry| passes_text_on(&entry.event.op));
        let mut replayer = Self { docx: Rc::clone(docx), made_at: HashMap::new() };
        let is_reviewed =
            |(revision, entry): &(Revision, &Entry)| entry.was_reviewed() || reviewing.binary_search(revision).is_ok();
        for (node_id, mut history) in by_node {
            // Verdicts change the text that later events search.
            let last = history[history.len() - 1].0;
            history.extend(verdicts.iter().copied().take_while(|(revision, _)| *revision < last));
            history.sort_by_key(|(revision, _)| *revision);
            if history.iter().any(is_reviewed) {
                if are_entangled || docx.node_by_id.get(node_id).is_some_and(|node| docx.ties().follows_others(*node)) {
                    history = journal.entries.iter().enumerate().take(last + 1).collect();
                } else if !docx.node_by_id.contains_key(node_id) {
                    history.extend(creations.iter().copied().take_while(|(revision, _)| *revision < last));
                    history.sort_by_key(|(revision, _)| *revision);
                    history.dedup_by_key(|(revision, _)| *revision);
                }
                replayer.retrace(node_id, &history);
            }
        }
        replayer
    }

    pub fn replay<'a>(&self, entries: impl Iterator<Item = (Revision, &'a Entry)>) -> (Redline, Outcomes) {
        let mut redline = Redline::new(Rc::clone(&self.docx));
        let outcomes = entries.map(|(revision, entry)| (revision, self.apply(&mut redline, revision, entry))).collect();
        redline.take_updated_references();
        (redline, outcomes)
    }

    /// Goes through one paragraph's events and reviews in the order in which they happened.
    fn retrace(&mut self, node_id: &str, history: &[(Revision, &Entry)]) {
        let mut redline = Redline::new(Rc::clone(&self.docx));
        let mut applied = Vec::new();
        for (count, &(revision, entry)) in history.iter().enumerate() {
            let active = history[..count].iter().copied().filter(|(_, earlier)| earlier.was_active_for(revision));
            let revisions: Vec<_> = active.clone().map(|(earlier, _)| earlier).collect();
            if revisions != applied {
                (redline, applied) = (self.replay(active).0, revisions);
            }
            let place = self.apply(&mut redline, revision, entry).ok();
            let is_ours = entry.event.author.is_some() && entry.event.op["node_id"] == node_id;
            self.made_at.extend(place.filter(|_| is_ours).map(|place| (revision, place)));
            applied.push(revision);
        }
    }

    fn apply(&self, redline: &mut Redline, revision: Revision, entry: &Entry) -> Result<Place, Refusal> {
        let op = redline.aim(entry.op()?, self.made_at.get(&revision))?;
        redline.apply(&op, revision, entry.rules())
    }
}
