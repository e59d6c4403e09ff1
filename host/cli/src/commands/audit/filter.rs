//! Which records are wanted.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bulkhead_engine::audit::{Entry, Event, Target, Touch};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, ZonedDateTime};

use crate::commands::real_place;

#[derive(Args)]
pub struct Filter {
    #[arg(long, value_name = "NAME")]
    plugin: Option<String>,
    /// Only this tool, prompt or resource
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only the calls of this person, by their address or subject
    #[arg(long, value_name = "NAME")]
    person: Option<String>,
    /// Only this kind of record
    #[arg(long, value_parser = event())]
    event: Option<Event>,
    /// Only this outcome, such as ok, error, not_granted or redeemed
    #[arg(long)]
    pub outcome: Option<String>,
    /// Only records of this approval
    #[arg(long)]
    reference: Option<String>,
    /// Only records that name this file, or anything in this folder
    #[arg(long, value_name = "PATH", value_parser = real_place)]
    pub file: Option<PathBuf>,
    /// From this time on: today, yesterday, 2026-01-31 (UTC), 2026-01-31T09:00:00+01:00, or an age such as 30m or 7d
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub since: Option<Timestamp>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub until: Option<Timestamp>,
}

impl Filter {
    pub fn wants(&self, entry: &Entry) -> bool {
        self.wants_but_for_file(entry)
            && (self.file.is_none() || entry.targets.iter().any(|touch| self.wants_touch(touch)))
    }

    /// The record has more targets than it lists, and the file could be among them.
    pub fn may_miss(&self, entry: &Entry) -> bool {
        self.file.is_some()
            && entry.event != Event::Change
            && entry.omitted.total() > 0
            && self.wants_but_for_file(entry)
    }

    pub fn wants_touch(&self, touch: &Touch) -> bool {
        let is_under = |place| matches!(&touch.target, Target::File { path, .. } if Path::new(path).starts_with(place));
        self.file.as_ref().is_none_or(is_under)
    }

    fn wants_but_for_file(&self, entry: &Entry) -> bool {
        let names = [(&self.plugin, &entry.plugin), (&self.tool, &entry.name), (&self.reference, &entry.reference)];
        names.iter().all(|(wanted, name)| wanted.is_none() || wanted == name)
            && self.person.as_ref().is_none_or(|wanted| entry.person.iter().any(|name| is_of(name, wanted)))
            && self.event.is_none_or(|event| event == entry.event)
            && self.outcome.as_ref().is_none_or(|outcome| *outcome == entry.outcome)
            && self.since.is_none_or(|since| entry.time >= since)
            && self.until.is_none_or(|until| entry.time < until)
    }
}

/// A name is `SUBJECT` or `ADDRESS (SUBJECT)`.
fn is_of(name: &str, wanted: &str) -> bool {
    name == wanted || name.starts_with(&format!("{wanted} (")) || name.ends_with(&format!(" ({wanted})"))
}

fn event() -> impl TypedValueParser<Value = Event> {
    PossibleValuesParser::new(Event::NAMES).try_map(|name| serde_json::from_value(name.into()))
}

pub fn moment(text: &str) -> Result<Timestamp> {
    let age = || -> Result<SignedDuration, jiff::Error> {
        text.parse::<Span>()?.to_duration(SpanRelativeTo::days_are_24_hours())
    };
    let moment = match text {
        "today" => ZonedDateTime::now().start_of_day().map(Into::into),
        "yesterday" => ZonedDateTime::now().yesterday()?.start_of_day().map(Into::into),
        _ => text
            .parse()
            .or_else(|_| format!("{text}T00:00:00Z").parse())
            .or_else(|_| Timestamp::now().checked_sub(age()?.abs())),
    };
    moment.ok().context("give a date such as 2026-01-31, a time with its offset, an age such as 2h, today or yesterday")
}
