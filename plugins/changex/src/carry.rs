//! Carries a journal's pending changes over to a new version of its source.

mod fitting;

use std::collections::HashMap;
use std::rc::Rc;

use fitting::{Fitter, Trace};

use crate::docx::Docx;
use crate::journal::{self, Entry, Header, Journal, LeftBehind, Record, Succession};
use crate::op::Op;
use crate::recorder::Recorder;
use crate::refusal::Refusal;
use crate::session::Session;
use crate::untracked::Marking;

/// `saves` has the number of events that there were at each save.
pub fn carry_over(
    old: &Journal,
    earlier_journal: Option<String>,
    saves: &[usize],
    docx: &Rc<Docx>,
    header: impl Fn() -> Header,
    mark_again: impl Fn(&Op) -> Option<Marking>,
) -> Result<Journal, Refusal> {
    let start = |header: Header| Journal::parse(journal::line(&header, &mut String::new()).as_bytes());
    let mut session = Session::new(Rc::clone(docx), start(header())?, |_| jiff::tz::Offset::UTC);
    let mut fitter = Fitter::new(old, docx);
    let traces: HashMap<_, _> = old.active().map(|(index, entry)| (index, fitter.trace(entry))).collect();
    let sent = sent_before(&traces, saves);
    let mut report = Succession { earlier_journal, new_round: sent > 0, ..Succession::default() };
    if !report.new_round {
        report.left_behind.extend(old.header.succession.iter().flat_map(|it| it.left_behind.clone()));
    }
    let last_on_node: HashMap<_, _> = old.active().map(|(index, entry)| (&entry.event.target.node_id, index)).collect();
    let mut recorder = Recorder::new(&mut session);
    let is_unsent_marking = |(index, entry): &(usize, &Entry)| *index >= sent && entry.event.marking.is_some();
    if let Some((_, entry)) = old.active().find(is_unsent_marking) {
        let op = entry.op()?;
        match mark_again(&op).map(|marking| recorder.add_marking(&op, marking, Some(&entry.event))) {
            Some(Ok(_)) => {
                report.carried_over += 1;
                fitter = Fitter::new(old, &recorder.session().redline.docx);
            }
            _ => {
                let reason = "this file has no untracked changes, or the one that we sent is gone";
                report.left_behind.push(LeftBehind::new(entry, reason.into()));
            }
        }
    }
    for (index, entry) in old.active().filter(|it| !is_unsent_marking(it)) {
        let is_overtaken =
            last_on_node[&entry.event.target.node_id] > index && last_on_node[&entry.event.target.node_id] < sent;
        if traces[&index] != Trace::None || index < sent && (is_overtaken || !fitter.can_trace(entry)) {
            report.already_in_file += 1;
        } else if index < sent {
            report.left_behind.push(LeftBehind::new(
                entry,
                "it was in the saved copy, and this file lacks it, so someone rejected or changed it".into(),
            ));
        } else {
            let known = recorder.count();
            let reason = fitter.carry(entry, &mut recorder).err();
            report.carried_over += recorder.count() - known;
            report.left_behind.extend(reason.map(|reason| LeftBehind::new(entry, reason)));
        }
    }
    let records: Vec<_> = recorder.into_events().into_iter().map(|event| Record::Op(Box::new(event))).collect();
    let mut header = header();
    header.succession = Some(report);
    let mut journal = start(header)?;
    journal.read(journal.lines_for(&records).as_bytes())?;
    Ok(journal)
}

/// How many events were in the saved copy that the file stems from. One of our revisions in it shows that it does, and
/// so does the wording of most of them. A few words alone may have been typed by hand.
fn sent_before(traces: &HashMap<usize, Trace>, saves: &[usize]) -> usize {
    let last_with =
        |wanted: fn(Trace) -> bool| traces.iter().filter(|(_, it)| wanted(**it)).map(|(index, _)| *index).max();
    let save_with = |index: usize| saves.iter().copied().filter(|length| *length > index).min();
    let by_revision = last_with(|it| it == Trace::Revision).map(|index| save_with(index).unwrap_or(index + 1));
    let is_mostly_there = |length: &usize| {
        let saved = || traces.iter().filter(|(index, _)| *index < length);
        2 * saved().filter(|(_, it)| **it != Trace::None).count() > saved().count()
    };
    let by_wording = last_with(|it| it != Trace::None).and_then(save_with).filter(is_mostly_there);
    by_revision.max(by_wording).unwrap_or(0)
}

impl LeftBehind {
    fn new(entry: &Entry, reason: String) -> Self {
        Self { op_id: entry.event.op_id.clone(), op: entry.event.op.clone(), reason }
    }
}
