//! What was read and changed in some stretch of time, and how to get it back.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::process::ExitCode;

use anyhow::Result;
use bulkhead_engine::audit::{Action, Ending, Entry, Event, Mishap, Omitted, Snapshot, Target, Touch};
use bulkhead_engine::undo::{self, Choice};
use bulkhead_policy::home::Home;
use bulkhead_policy::text::counted;
use jiff::Timestamp;
use serde::Serialize;

use super::filter::{Filter, moment};
use super::listing::Reading;
use crate::commands::output;
use crate::commands::screen::{Screen, fair_share};

const MAX_DETAILS: usize = 3;

#[derive(Default, Serialize)]
struct Summary {
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    /// By plugin.
    calls: BTreeMap<String, usize>,
    unknown: Items,
    changed: Items,
    read: Items,
    refused: Items,
    /// What admins and approvers did, and how jobs ended.
    other: Items,
    omitted: Omitted,
}

/// In the order in which each first happened.
#[derive(Default, Serialize)]
#[serde(transparent)]
struct Items {
    listed: Vec<Item>,
    #[serde(skip)]
    places: HashMap<(Option<String>, String), usize>,
}

#[derive(Serialize)]
struct Item {
    plugin: Option<String>,
    what: String,
    times: u64,
    /// The oldest copy from this stretch that is still kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    undo: Option<String>,
}

pub fn run(home: &Home, mut filter: Filter, json: bool) -> Result<ExitCode> {
    if filter.since.is_none() && filter.until.is_none() {
        filter.since = Some(moment("yesterday")?);
    }
    let kept =
        undo::changes(home, Choice::All)?.into_iter().filter(undo::Change::is_copy).map(|copy| copy.id).collect();
    let mut summary = Summary { since: filter.since, until: filter.until, ..Summary::default() };
    // By call: the changes that were announced, until the call's own record says how they ended.
    let (mut reading, mut begun) = (Reading::new(&filter), BTreeMap::<Option<String>, Vec<Entry>>::new());
    for line in Snapshot::take(home)?.lines() {
        let Some(entry) = reading.intact(line)?.map(|record| record.entry) else { continue };
        let is_awaited = matches!(entry.event, Event::Call | Event::Undo) && begun.remove(&entry.call).is_some();
        if matches!(entry.event, Event::Job | Event::Run) {
            let is_reported = |change: &Entry| change.pid == entry.pid;
            begun.entry(entry.call.clone()).and_modify(|changes| changes.retain(|change| !is_reported(change)));
        }
        match entry.event {
            Event::Change if filter.wants(&entry) => begun.entry(entry.call.clone()).or_default().push(entry),
            _ if filter.wants(&entry) || (is_awaited && filter.outcome.is_none()) => summary.add(entry, &filter, &kept),
            _ => {}
        }
    }
    for change in begun.into_values().flatten() {
        let touches = change.targets.into_iter().filter(|touch| filter.wants_touch(touch));
        touches.for_each(|touch| summary.add_touch(&change.plugin, touch.ended(Ending::Unknown), &kept));
    }
    if json { output::json(&summary) } else { summary.print(home) }?;
    Ok(reading.end())
}

impl Summary {
    fn add(&mut self, entry: Entry, filter: &Filter, kept: &HashSet<String>) {
        let (plugin, event, outcome) = (&entry.plugin, entry.event, &entry.outcome);
        let mut targets = entry.targets.into_iter();
        let what = match event {
            // The call's own record names what was refused.
            Event::Refusal | Event::Redaction | Event::Change => return,
            Event::Call | Event::Resource | Event::Prompt | Event::Check => {
                *self.calls.entry(plugin.clone().unwrap_or("unknown".into())).or_default() += 1;
                if targets.len() == 0 && !matches!(outcome.as_str(), "ok" | "error") {
                    self.refused.add(
                        plugin,
                        format!("{}: {outcome}", entry.name.as_deref().unwrap_or("a call")),
                        1,
                        None,
                    );
                }
                None
            }
            // Its first target is the program, which its call has counted.
            Event::Job => {
                targets.next().and_then(|touch| touch.target.declared()).map(|job| format!("{job} ended: {outcome}"))
            }
            Event::Run => targets.next().and(None),
            Event::Approval => Some(format!("approval {outcome} for {}", entry.name.as_deref().unwrap_or_default())),
            _ => {
                let words = [event.to_string()].into_iter().chain((outcome != "ok").then(|| outcome.clone()));
                let user = entry.user.map(|user| format!("by {user}"));
                let more = (entry.details.len() > MAX_DETAILS).then(|| "…".into());
                Some(
                    words
                        .chain(entry.details.into_iter().take(MAX_DETAILS))
                        .chain(more)
                        .chain(user)
                        .collect::<Vec<_>>()
                        .join(" "),
                )
            }
        };
        what.into_iter().for_each(|what| self.other.add(plugin, what, 1, None));
        targets.filter(|touch| filter.wants_touch(touch)).for_each(|touch| self.add_touch(plugin, touch, kept));
        self.omitted.reads += entry.omitted.reads;
        self.omitted.changes += entry.omitted.changes;
        self.omitted.refusals += entry.omitted.refusals;
    }

    fn add_touch(&mut self, plugin: &Option<String>, touch: Touch, kept: &HashSet<String>) {
        let (what, undo) = match touch.target {
            Target::File { path, action: Action::Read, .. } if touch.outcome.is_none() => (path, None),
            Target::File { path, action, undo } => (format!("{action} {path}"), undo.filter(|id| kept.contains(id))),
            Target::Program { .. } => (touch.target.declared().unwrap_or(touch.target).to_string(), None),
            other => (other.to_string(), None),
        };
        let items = match (touch.outcome, touch.change) {
            (Some(Mishap::Failed), _) => return,
            (Some(Mishap::Refused), _) => &mut self.refused,
            (Some(Mishap::Unknown), true) => &mut self.unknown,
            (None, true) => &mut self.changed,
            (_, false) => &mut self.read,
        };
        items.add(plugin, what, 1 + touch.repeats, undo);
    }

    fn print(&self, home: &Home) -> Result<()> {
        let screen = Screen::of_stdout();
        let bounds = [("from", self.since), ("until", self.until)]
            .map(|(word, time)| time.map(|time| format!(" {word} {time:.0}")));
        let calls: Vec<_> = self.calls.iter().map(|(plugin, calls)| format!("{calls} of {plugin}")).collect();
        let calls = Some(calls.join(", ")).filter(|calls| !calls.is_empty()).map(|calls| format!(": {calls}"));
        let first = [Some(counted(self.calls.values().sum(), "call"))].into_iter().chain(bounds).chain([calls]);
        let first: String = first.flatten().collect();
        let last = format!("Get a file back with `{}`. With --json, all is listed.", home.command("undo ID"));

        let sections = [
            ("Begun, outcome unknown", &self.unknown, 0),
            ("Changed", &self.changed, self.omitted.changes),
            ("Read", &self.read, self.omitted.reads),
            ("Refused", &self.refused, self.omitted.refusals),
            ("Also", &self.other, 0),
        ];
        let sections: Vec<_> = sections.into_iter().filter(|(_, items, _)| !items.listed.is_empty()).collect();
        let lines: Vec<Vec<_>> =
            sections.iter().map(|(_, items, _)| items.listed.iter().map(Item::line).collect()).collect();
        let heights: Vec<usize> =
            lines.iter().map(|lines| lines.iter().map(|line| screen.rows_of(line)).sum()).collect();
        // The shell's prompt needs a row too.
        let taken = screen.rows_of(&first) + screen.rows_of(&last) + sections.len() + 1;
        let share = fair_share(&heights, screen.rows.saturating_sub(taken), 1);

        output::line(first)?;
        for ((title, _, omitted), lines) in sections.iter().zip(&lines) {
            let mut rows = 0;
            let fitting = lines.iter().take_while(|line| {
                rows += screen.rows_of(line);
                rows <= share
            });
            let shown = fitting.count().max(1);
            let part = (shown < lines.len()).then(|| format!(", of which the first {shown}"));
            let more = (*omitted > 0).then(|| format!(" and {omitted} more that no record lists"));
            output::line(format!("{title}: {}{}{}", lines.len(), more.unwrap_or_default(), part.unwrap_or_default()))?;
            lines[..shown].iter().try_for_each(output::line)?;
        }
        if sections.is_empty() { Ok(()) } else { output::line(last) }
    }
}

impl Items {
    fn add(&mut self, plugin: &Option<String>, what: String, times: u64, undo: Option<String>) {
        let place = *self.places.entry((plugin.clone(), what.clone())).or_insert(self.listed.len());
        match self.listed.get_mut(place) {
            Some(item) => (item.times, item.undo) = (item.times + times, item.undo.take().or(undo)),
            None => self.listed.push(Item { plugin: plugin.clone(), what, times, undo }),
        }
    }
}

impl Item {
    fn line(&self) -> String {
        let plugin = self.plugin.as_ref().map(|plugin| format!("{plugin}: "));
        let times = (self.times > 1).then(|| format!(", {} times", self.times));
        let undo = self.undo.as_ref().map(|id| format!(", undo {id}"));
        [Some("  ".into()), plugin, Some(self.what.clone()), times, undo].into_iter().flatten().collect()
    }
}
