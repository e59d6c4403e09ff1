//! Sums up the newest records that a filter wants. It reads no further back than one page takes.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use bulkhead_engine::audit::{Action, Ending, Entry, Event, Mishap, Record, Sieve, Snapshot, Target, Touch};
use bulkhead_engine::undo;
use bulkhead_policy::home::Home;
use bulkhead_policy::text::capitalised;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::filter::{Filter, Kind, REFUSALS};

const MAX_RECORDS: u64 = 5000;
const MAX_ROWS: usize = 200;
/// It counts as a change too.
const SENT_CHANGE: &str = "Sent a change";

#[derive(Default)]
pub struct Stretch {
    /// By plugin. Bulkhead's own records have an empty name.
    pub days: BTreeMap<Date, BTreeMap<String, Vec<Row>>>,
    pub records: u64,
    pub altered: u64,
    /// The number of its oldest record, if there are more before that.
    pub earlier: Option<u64>,
    rows: usize,
}

pub struct Row {
    pub kind: Kind,
    pub verb: &'static str,
    pub subject: String,
    pub is_file: bool,
    pub tool: String,
    /// The latest.
    pub time: Timestamp,
    pub times: u64,
    /// A copy of what was replaced. Each has a row of its own.
    pub undo: Option<String>,
}

/// A call, and the process that speaks for it. A job's supervisor has records of its own.
type Speaker = (Option<String>, u32);

impl Stretch {
    pub fn read(home: &Home, filter: &Filter) -> Result<Self> {
        let (mut stretch, mut ended, mut begun, mut oldest) = (Self::default(), HashSet::new(), Vec::new(), None);
        for line in Snapshot::take(home)?.last_lines(&filter.sieve()?) {
            if stretch.records >= MAX_RECORDS || stretch.rows + begun.len() >= MAX_ROWS {
                stretch.earlier = oldest;
                break;
            }
            let Some(Record { sequence, entry, .. }) = line?.record else {
                stretch.altered += 1;
                continue;
            };
            (stretch.records, oldest) = (stretch.records + 1, Some(sequence));
            ended.extend(end_of(&entry));
            match entry.event {
                Event::Change if ended.contains(&(entry.call.clone(), entry.pid)) => {}
                Event::Change => begun.push(entry),
                _ => stretch.add(&entry, rows(&entry), filter),
            }
        }
        for change in never_ended(home, begun)? {
            let touches = change.targets.iter().map(|touch| touch.clone().ended(Ending::Unknown));
            stretch.add(&change, touches.filter_map(|touch| Row::of_touch(&change, &touch)).collect(), filter);
        }
        for (plugin, rows) in stretch.days.values_mut().flatten() {
            let kept = undo::kept(home, plugin, &Vec::from_iter(rows.iter().filter_map(|row| row.undo.as_deref())))?;
            rows.iter_mut().for_each(|row| _ = row.undo.take_if(|id| kept.iter().all(|copy| copy.id != *id)));
            rows.sort_by_key(|row| (row.kind, std::cmp::Reverse(row.time)));
        }
        Ok(stretch)
    }

    fn add(&mut self, entry: &Entry, rows: Vec<Row>, filter: &Filter) {
        let is_wanted = |row: &Row| {
            let is_of_kind = [Kind::Any, row.kind].contains(&filter.kind)
                || (filter.kind == Kind::Changed && row.verb == SENT_CHANGE);
            is_of_kind && (filter.file.trim().is_empty() || (row.is_file && filter.wants_file(&row.subject)))
        };
        for row in rows.into_iter().filter(is_wanted) {
            let day = self.days.entry(entry.time.to_zoned_datetime(TimeZone::system()).date()).or_default();
            let known = day.entry(entry.plugin.clone().unwrap_or_default()).or_default();
            let is_same = |other: &&mut Row| {
                (other.verb, &other.subject, &other.tool, &other.undo) == (row.verb, &row.subject, &row.tool, &row.undo)
            };
            match known.iter_mut().find(is_same) {
                Some(same) => (same.times, same.time) = (same.times + row.times, same.time.max(row.time)),
                None => {
                    known.push(row);
                    self.rows += 1;
                }
            }
        }
    }
}

fn end_of(entry: &Entry) -> Option<Speaker> {
    let is_end = matches!(entry.event, Event::Call | Event::Undo | Event::Job | Event::Run) && entry.call.is_some();
    is_end.then(|| (entry.call.clone(), entry.pid))
}

/// The record that says how a change ended may lie on another page, or outside the filter.
fn never_ended(home: &Home, mut begun: Vec<Entry>) -> Result<Vec<Entry>> {
    if !begun.is_empty() {
        let sieve = Sieve::default().with_any(begun.iter().map(|change| ("call", change.call.clone().into())))?;
        let records = Snapshot::take(home)?.last_lines(&sieve).filter_map(|line| line.ok()?.record);
        let ended: HashSet<_> = records.filter_map(|record| end_of(&record.entry)).collect();
        begun.retain(|change| !ended.contains(&(change.call.clone(), change.pid)));
    }
    Ok(begun)
}

fn rows(entry: &Entry) -> Vec<Row> {
    let (outcome, details) = (entry.outcome.replace('_', " "), entry.details.join(" "));
    let own = |kind, verb, subject: String| Some(Row::new(entry, kind, verb, subject));
    let mut touches = entry.targets.iter();
    let summary = match entry.event {
        // The call's own record names what was refused.
        Event::Refusal | Event::Redaction | Event::Change | Event::Check => return Vec::new(),
        Event::Call | Event::Resource | Event::Prompt if REFUSALS.contains(&entry.outcome.as_str()) => {
            let is_explained = entry.targets.iter().any(|touch| touch.outcome == Some(Mishap::Refused));
            let reason = if entry.reference.is_some() { "Stopped for approval".into() } else { capitalised(&outcome) };
            own(Kind::Refused, "Refused", reason).filter(|_| !is_explained)
        }
        Event::Call | Event::Resource | Event::Prompt => match entry.outcome.as_str() {
            "ok" => own(Kind::Any, "Called", "No file or service was used".into()).filter(|_| entry.targets.is_empty()),
            _ => own(Kind::Any, "Called", format!("Ended with: {outcome}")),
        },
        // Its first target is the program, which its call has counted.
        Event::Job => touches.next().and_then(|job| own(Kind::Any, "Job", format!("{}: {outcome}", job.target))),
        Event::Run => touches.next().and(None),
        Event::Approval => {
            let by = entry.approver.iter().filter(|_| entry.outcome != "redeemed").map(|name| format!(" by {name}"));
            own(Kind::Any, "Approval", capitalised(&outcome.replace("redeemed", "used")) + &String::from_iter(by))
        }
        Event::Undo if !entry.targets.is_empty() => None,
        event => {
            let words =
                [capitalised(&event.to_string()), if outcome == "ok" { String::new() } else { outcome }, details];
            own(Kind::Any, "Admin", Vec::from_iter(words.into_iter().filter(|word| !word.is_empty())).join(" "))
        }
    };
    let omitted = [
        (Kind::Changed, "Changed", entry.omitted.changes),
        (Kind::Read, "Read", entry.omitted.reads),
        (Kind::Refused, "Refused", entry.omitted.refusals),
    ];
    let omitted = omitted.into_iter().filter(|(.., times)| *times > 0);
    let omitted = omitted
        .map(|(kind, verb, times)| Row { times, ..Row::new(entry, kind, verb, "More than the log lists".into()) });
    touches.filter_map(|touch| Row::of_touch(entry, touch)).chain(omitted).chain(summary).collect()
}

impl Row {
    fn new(entry: &Entry, kind: Kind, verb: &'static str, subject: String) -> Self {
        let tool = entry.name.clone().unwrap_or_default();
        Self { kind, verb, subject, is_file: false, tool, time: entry.time, times: 1, undo: None }
    }

    /// Nothing, for what came to nothing.
    fn of_touch(entry: &Entry, touch: &Touch) -> Option<Self> {
        let (kind, verb) = match (&touch.target, touch.outcome, touch.change) {
            (_, Some(Mishap::Failed), _) => return None,
            (_, Some(Mishap::Refused), _) => (Kind::Refused, "Refused"),
            (Target::Request { .. }, Some(Mishap::Unknown), false) => (Kind::Sent, "Sent"),
            (_, Some(Mishap::Unknown), true) => (Kind::Changed, "Outcome unknown"),
            (Target::Request { .. }, _, true) => (Kind::Sent, SENT_CHANGE),
            (Target::Request { .. }, _, false) => (Kind::Sent, "Sent"),
            (Target::File { action: Action::Removed, .. }, ..) => (Kind::Changed, "Removed"),
            (Target::File { .. }, _, true) if entry.event == Event::Undo => (Kind::Changed, "Restored"),
            (Target::Program { .. }, _, is_change) => (if is_change { Kind::Changed } else { Kind::Read }, "Ran"),
            (.., true) => (Kind::Changed, "Changed"),
            (.., false) => (Kind::Read, "Read"),
        };
        let (subject, is_file, undo) = match &touch.target {
            Target::File { path, undo, .. } => (path.clone(), true, undo.clone()),
            Target::Program { slot, shape, .. } => (format!("{slot}.{shape}"), false, None),
            other => (other.to_string(), false, None),
        };
        Some(Self { is_file, undo, times: 1 + touch.repeats, ..Self::new(entry, kind, verb, subject) })
    }
}
