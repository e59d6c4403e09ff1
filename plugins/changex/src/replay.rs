//! Replays a choice of a journal's events, each on the characters that it was made for.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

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
    /// `reviewing` is an event that is about to be rejected or accepted.
    pub fn new(docx: &Rc<Docx>, journal: &Journal, reviewing: Option<Revision>) -> Self {
        let mut by_node = HashMap::<&str, Vec<_>>::new();
        for (revision, entry) in journal.entries.iter().enumerate() {
            if let Some(node_id) = entry.event.op["node_id"].as_str().filter(|id| docx.node_by_id.contains_key(*id)) {
                by_node.entry(node_id).or_default().push((revision, entry));
            }
        }
        let mut replayer = Self { docx: Rc::clone(docx), made_at: HashMap::new() };
        for history in by_node.values() {
            if history.iter().any(|(revision, entry)| entry.was_reviewed() || Some(*revision) == reviewing) {
                replayer.retrace(history);
            }
        }
        replayer
    }

    pub fn replay<'a>(&self, entries: impl Iterator<Item = (Revision, &'a Entry)>) -> (Redline, Outcomes) {
        let mut redline = Redline::new(Rc::clone(&self.docx));
        let outcomes = entries.map(|(revision, entry)| (revision, self.apply(&mut redline, revision, entry))).collect();
        (redline, outcomes)
    }

    /// Goes through one paragraph's events and reviews in the order in which they happened.
    fn retrace(&mut self, history: &[(Revision, &Entry)]) {
        let mut redline = Redline::new(Rc::clone(&self.docx));
        let mut applied = Vec::new();
        for (count, &(revision, entry)) in history.iter().enumerate() {
            let active = history[..count].iter().copied().filter(|(_, earlier)| earlier.was_active_for(revision));
            let revisions: Vec<_> = active.clone().map(|(earlier, _)| earlier).collect();
            if revisions != applied {
                (redline, applied) = (self.replay(active).0, revisions);
            }
            let place = self.apply(&mut redline, revision, entry).ok();
            self.made_at.extend(place.filter(|_| entry.event.author.is_some()).map(|place| (revision, place)));
            applied.push(revision);
        }
    }

    fn apply(&self, redline: &mut Redline, revision: Revision, entry: &Entry) -> Result<Place, Refusal> {
        let op = redline.aim(entry.op()?, self.made_at.get(&revision))?;
        redline.apply(&op, revision)
    }
}
