//! A record of the log, in plain words.

use bulkhead_engine::audit::{Action, Entry, Event, Mishap, Target, Touch};
use bulkhead_policy::text::capitalised;
use jiff::Timestamp;

use super::filter::{Kind, REFUSALS};

/// It counts as a change too.
pub const SENT_CHANGE: &str = "Sent a change";

pub struct Row {
    pub kind: Kind,
    pub verb: &'static str,
    pub subject: String,
    pub is_file: bool,
    pub tools: Vec<String>,
    /// The latest.
    pub time: Timestamp,
    pub times: u64,
    /// A copy of what was replaced. Each has a row of its own.
    pub undo: Option<String>,
}

pub fn rows(entry: &Entry) -> Vec<Row> {
    let outcome = entry.outcome.replace('_', " ");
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
        _ => administration(entry).and_then(|words| own(Kind::Any, "Setup", words)),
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

/// Nothing for a server's start, unless its flags grant something.
fn administration(Entry { event, outcome, details, .. }: &Entry) -> Option<String> {
    let (first, rest) = details.split_at(details.len().min(1));
    let (words, details) = match event {
        Event::Start if rest.is_empty() => return None,
        Event::Start => ("A server was started".into(), rest),
        Event::Config => (format!("The config was {outcome}"), if outcome == "edited" { rest } else { &[] }),
        Event::Approver => (format!("An approver was {outcome}"), first),
        Event::Trust => (format!("A trusted publisher was {outcome}"), first),
        Event::Install => ("Installed".into(), first),
        Event::Grant => ("Granted".into(), &details[..]),
        Event::Revoke => ("Revoked".into(), &details[..]),
        Event::Break => ("The log does not go on from where it was".into(), &details[..]),
        _ if outcome == "ok" => (capitalised(&event.to_string()), &details[..]),
        _ => (capitalised(&format!("{event} {outcome}")), &details[..]),
    };
    Some(if details.is_empty() { words } else { format!("{words}: {}", details.join(", ")) })
}

impl Row {
    fn new(entry: &Entry, kind: Kind, verb: &'static str, subject: String) -> Self {
        let tools = Vec::from_iter(entry.name.clone());
        Self { kind, verb, subject, is_file: false, tools, time: entry.time, times: 1, undo: None }
    }

    /// Nothing, for what came to nothing.
    pub fn of_touch(entry: &Entry, touch: &Touch) -> Option<Self> {
        let (kind, verb) = match (&touch.target, touch.outcome, touch.change) {
            (_, Some(Mishap::Failed), _) => return None,
            (_, Some(Mishap::Refused), _) => (Kind::Refused, "Refused"),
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
