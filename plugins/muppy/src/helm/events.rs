//! The Kubernetes events of one revision.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::release::Release;
use super::revision::Deployed;
use crate::fault::Result;
use crate::model::{Event, Time};

const MAX_EVENTS: usize = 50;
/// Events have the cluster's clock, to the second, and revisions that of whoever ran Helm.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_secs(10);

/// The latest of those that happened between `from` and the next revision, oldest first.
pub fn of(release: &Release, deployed: &Deployed, from: Timestamp, until: Option<Timestamp>) -> Result<Vec<Event>> {
    let owners: Vec<_> = deployed.objects()?.into_keys().map(|id| id.name).collect();
    let belongs = |name: &str| {
        owners
            .iter()
            .filter_map(|owner| name.strip_prefix(&**owner))
            .any(|rest| rest.is_empty() || rest.starts_with('-'))
    };
    let all = release.place.read_list(release.place.kubectl("events", &["get", "events", "--output=json"]))?;
    let hide = deployed.mask().hider();
    let own = all.iter().filter(|event| event["involvedObject"]["name"].as_str().is_some_and(belongs));
    let mut timed: Vec<_> = own.filter_map(|event| Some((last_time(event)?, event))).collect();
    timed.retain(|(last, event)| {
        let first = time(&event["firstTimestamp"]).unwrap_or(*last);
        *last >= from - CLOCK_MARGIN && until.is_none_or(|until| first <= until + CLOCK_MARGIN)
    });
    timed.sort_by_key(|(last, _)| *last);
    let latest = timed[timed.len().saturating_sub(MAX_EVENTS)..].iter().map(|(last, event)| {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let object = &event["involvedObject"];
        let message = hide(&text(&event["message"]));
        Event {
            kind: text(&event["type"]),
            reason: text(&event["reason"]),
            message: format!("{} {}: {message}", text(&object["kind"]), text(&object["name"])),
            timestamp: Time(*last),
        }
    });
    Ok(latest.collect())
}

fn last_time(event: &Value) -> Option<Timestamp> {
    let times = [
        &event["lastTimestamp"],
        &event["series"]["lastObservedTime"],
        &event["eventTime"],
        &event["metadata"]["creationTimestamp"],
    ];
    times.into_iter().find_map(time)
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}
