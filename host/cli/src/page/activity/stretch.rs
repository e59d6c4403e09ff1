//! Sums up the newest records that a filter wants. It reads no further back than one page takes.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use bulkhead_engine::audit::{Ending, Entry, Event, Record, Sieve, Snapshot};
use bulkhead_engine::undo;
use bulkhead_policy::home::Home;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::filter::{Filter, Kind};
use super::rows::{Row, SENT_CHANGE, rows};

const MAX_RECORDS: usize = 5000;
const MAX_ROWS: usize = 200;

#[derive(Default)]
pub struct Stretch {
    /// By plugin. Bulkhead's own records have an empty name.
    pub days: BTreeMap<Date, BTreeMap<String, Vec<Row>>>,
    pub records: usize,
    pub altered: usize,
    /// The number of its oldest record, if there are more before that.
    pub earlier: Option<u64>,
    rows: usize,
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
            // Without a target, only its tool tells one row from another.
            let is_same = |other: &&mut Row| {
                (other.verb, &other.subject, &other.undo) == (row.verb, &row.subject, &row.undo)
                    && (row.is_file || other.tools == row.tools)
            };
            match known.iter_mut().find(is_same) {
                Some(same) => {
                    (same.times, same.time) = (same.times + row.times, same.time.max(row.time));
                    let new = row.tools.into_iter().find(|tool| !same.tools.contains(tool));
                    same.tools.extend(new);
                }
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
