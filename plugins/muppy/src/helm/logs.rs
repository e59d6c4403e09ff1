//! The logs of a release's pods, bounded and without its secrets.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use bulkhead_sdk::text::{quoted, shortened};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::package::Package;
use super::pods::{self, Pod};
use super::release::State;
use super::{inspect, objects, programs};
use crate::fault::{Code, Result};
use crate::secrets::Screen;
use crate::values::{self, Step};

const MAX_STREAMS: usize = 10;
/// Of all streams together.
const MAX_BYTES: usize = 64_000;
const MAX_LINE_CHARACTERS: usize = 2000;
const FETCHED_BYTES: usize = 4 << 20;

#[derive(Deserialize, JsonSchema)]
pub struct Query {
    /// Only the pods of this part.
    part: Option<String>,
    /// Only this pod.
    pod: Option<String>,
    /// Only this container. Init containers are read only if named.
    container: Option<String>,
    /// The container's run before its last restart.
    #[serde(default)]
    previous: bool,
    /// How many lines of each container.
    #[serde(default = "default_lines")]
    #[schemars(range(min = 1, max = 2000))]
    lines: usize,
    /// From an earlier result, for what was logged after it.
    cursor: Option<String>,
}

#[derive(Serialize)]
pub struct Logs {
    cluster: String,
    logs: Vec<Log>,
    cursor: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

#[derive(Serialize)]
struct Log {
    pod: String,
    container: String,
    text: String,
    /// Whether the cursor leads to more right away.
    has_more: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// The time of the last line that was given, and how many lines of that very time.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Position(Timestamp, usize);

type Line<'a> = (Position, &'a str);

pub fn read(package: &Package, query: &Query) -> Result<Logs> {
    let (place, state) = (&package.release.place, package.release.state()?);
    let pods = pods::of(package, &state, query.part.as_deref(), query.pod.as_deref())?;
    let mut streams: Vec<_> =
        pods.iter().flat_map(|pod| containers(pod, query).map(move |container| (pod, container))).collect();
    let message = match (streams.len(), &query.container) {
        (0, Some(container)) if !pods.is_empty() => {
            return Err(
                Code::InvalidArgument.because(format!("None of the pods has a container {}.", quoted(container)))
            );
        }
        (0, _) => Some("The package has no pods.".into()),
        (count, _) => (count > MAX_STREAMS)
            .then(|| format!("These are {MAX_STREAMS} of {count} containers. Choose a part or a pod.")),
    };
    streams.truncate(MAX_STREAMS);
    let from = query.cursor.as_deref().map(decode).transpose()?;
    let screen = screen(package, &state, streams.iter().map(|(pod, _)| *pod))?;

    let (mut logs, mut reached) = (Vec::new(), BTreeMap::new());
    for (pod, container) in &streams {
        let key = values::digest(&(&pod.object["metadata"]["uid"], container))[..8].to_owned();
        let after = from.as_ref().map(|from| from.get(&key).copied().unwrap_or_default());
        // The API knows no finer time than a second.
        let range =
            after.map_or_else(|| format!("--tail={}", query.lines), |after| format!("--since-time={:.0}", after.0));
        let (name, limit) = (format!("--container={container}"), format!("--limit-bytes={FETCHED_BYTES}"));
        let words = ["logs", &pod.name, &name, "--timestamps", &limit, &range];
        let command = place.kubectl("logs", &words).args(query.previous.then_some("--previous"));
        let (printed, error) = match programs::read(command, place.timeout) {
            Ok(printed) => (printed, None),
            Err(fault) if fault.code == Code::HelmFailed => (String::new(), Some(screen.text(&fault.message))),
            Err(fault) => return Err(fault.code.because(screen.text(&fault.message))),
        };
        let (lines, has_more) = select(&printed, after, query.lines, MAX_BYTES / streams.len());
        let stuck =
            after.filter(|_| has_more).map(|Position(time, _)| Position(time + jiff::SignedDuration::from_secs(1), 0));
        reached.insert(key, lines.last().map(|(position, _)| *position).or(stuck).or(after).unwrap_or_default());
        let text = screen.text(&lines.iter().map(|(_, line)| *line).collect::<String>());
        let text = text.lines().map(|line| shortened(line, MAX_LINE_CHARACTERS) + "\n").collect();
        logs.push(Log { pod: pod.name.clone(), container: (*container).into(), text, has_more, error });
    }
    Ok(Logs { cluster: place.cluster.to_string(), logs, cursor: BASE64.encode(json!(reached).to_string()), message })
}

fn containers<'a>(pod: &'a Pod, query: &'a Query) -> impl Iterator<Item = &'a str> {
    let is_main = |name: &str| {
        pod.object["spec"]["containers"].as_array().is_some_and(|all| all.iter().any(|one| one["name"] == name))
    };
    let names = pod.containers().filter_map(|(spec, _)| spec["name"].as_str());
    names.filter(move |name| query.container.as_deref().map_or_else(|| is_main(name), |wanted| wanted == *name))
}

/// The first lines after a position, or else the last ones, and whether later ones are left.
fn select(printed: &str, after: Option<Position>, most: usize, bytes: usize) -> (Vec<Line<'_>>, bool) {
    let is_cut = printed.len() >= FETCHED_BYTES;
    let mut position = Position::default();
    // Half a line could end in half a secret.
    let whole = printed.split_inclusive('\n').filter(|line| !is_cut || line.ends_with('\n'));
    let placed = whole.map(|line| {
        // A container's two streams are not quite in order, so a position never goes back.
        let time = line.split(' ').next().and_then(|time| time.parse().ok()).filter(|time| *time > position.0);
        position = time.map_or(Position(position.0, position.1 + 1), |time| Position(time, 1));
        (position, line)
    });
    let mut lines: Vec<_> =
        placed.filter(|(own, _)| after.is_none_or(|after| (own.0, own.1) > (after.0, after.1))).collect();
    let (count, mut used) = (lines.len(), 0);
    let mut fits = |(_, line): &&Line| {
        used += line.len().min(MAX_LINE_CHARACTERS);
        used <= bytes
    };
    if after.is_some() {
        lines.truncate(lines.iter().take(most).take_while(&mut fits).count());
    } else {
        lines.drain(..count - lines.iter().rev().take(most).take_while(&mut fits).count());
    }
    let has_more = is_cut || (after.is_some() && lines.len() < count);
    (lines, has_more)
}

/// A pod may be of an earlier revision, and may use Secrets that are no part of the release.
fn screen<'a>(package: &Package, state: &State, pods: impl Iterator<Item = &'a Pod>) -> Result<Screen> {
    let (mut secrets, mut names) = (inspect::secrets(package, state)?, BTreeSet::new());
    for pod in pods {
        pod.containers().for_each(|(spec, _)| secrets.add_values(&json!({"env": spec["env"], "args": spec["args"]})));
        names.extend(values::leaves(&pod.object["spec"]).into_iter().filter_map(|(path, leaf)| match path.steps() {
            [.., Step::Key(holder), Step::Key(key)]
                if holder.starts_with("secret") && key.to_lowercase().ends_with("name") =>
            {
                leaf.as_str()
            }
            _ => None,
        }));
    }
    let place = &package.release.place;
    let wanted =
        names.into_iter().map(|name| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}));
    let live = place.live(&objects::by_id(wanted, &place.namespace))?;
    if live.refusal.is_some() {
        return Err(Code::PermissionDenied
            .because("This user may not read the pods' Secrets, so they could not be hidden in the logs."));
    }
    live.objects.values().for_each(|secret: &Value| secrets.add_object(secret));
    if let Some(before) = state.history.iter().rev().nth(1) {
        package.release.deployed(before.revision)?.add_to_secrets(&mut secrets);
    }
    Ok(secrets.screen(&package.names()))
}

fn decode(cursor: &str) -> Result<BTreeMap<String, Position>> {
    let positions = BASE64.decode(cursor.trim()).ok().and_then(|json| serde_json::from_slice(&json).ok());
    positions.ok_or_else(|| {
        Code::InvalidArgument.because("The cursor is not one from get_pod_logs. Leave it out to start anew.")
    })
}

fn default_lines() -> usize {
    100
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn following_gives_each_line_once() {
        let times = ["00.1", "00.2", "00.2", "00.2", "00.15", "01.0", "01.0"];
        let printed: String =
            times.iter().enumerate().map(|(index, time)| format!("2026-01-01T00:00:{time}Z {index}\n")).collect();
        for most in 1..4 {
            let (mut after, mut seen, mut has_more) = (Position::default(), String::new(), true);
            while has_more {
                let lines;
                (lines, has_more) = select(&printed, Some(after), most, 1000);
                after = lines.last().unwrap().0;
                seen.extend(lines.iter().map(|(_, line)| *line));
            }
            assert_eq!(seen, printed);
        }
        let (last, _) = select(&printed, None, 100, 55);
        assert_eq!(
            last.iter().map(|(_, line)| *line).collect::<String>(),
            "2026-01-01T00:00:01.0Z 5\n2026-01-01T00:00:01.0Z 6\n"
        );
    }
}
