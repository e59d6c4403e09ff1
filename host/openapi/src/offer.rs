//! One operation as the plugin offers it: what the component is told, and the route that the host holds it to.

use anyhow::{Context, Result, bail, ensure};
use bulkhead_general::model::{self, Effect, Place, REPLY_FIELDS, REPLY_OFFSET, SAVE_TO, Source};
use bulkhead_manifest::{JsonObject, Method, Route, SLASHED_SEGMENT};
use serde_json::{Value, json};

use crate::arguments::Arguments;
use crate::document::{Document, Listed};
use crate::project::{Approval, Entry, Project};
use crate::{names, schema, standard};

pub const WRITE_SETTING: &str = "write";
const MAX_DESCRIPTION_BYTES: usize = 1000;
/// Many APIs delete with a POST.
const DELETING_WORDS: [&str; 7] = ["delete", "deletecollection", "destroy", "erase", "purge", "remove", "wipe"];
/// Documents often say nothing of a reply that is a file.
const FETCHING_WORDS: [&str; 4] = ["archive", "download", "export", "raw"];

pub struct Offer {
    pub operation: model::Operation,
    pub description: String,
    pub tags: Vec<String>,
    pub schema: JsonObject,
    pub route: Route,
    /// The keys of the file's own `fixed` that it has.
    pub fixed: Vec<String>,
}

/// A project, and all that its document lists.
pub struct Sources<'a> {
    pub project: &'a Project,
    pub document: &'a Document,
    pub all: &'a [Listed<'a>],
}

impl Offer {
    pub fn new(name: &str, entry: &Entry, origin: &Sources) -> Result<Self> {
        let Sources { project, document, all } = origin;
        let (method_name, path) = entry.method_and_path()?;
        let method: Method = serde_json::from_value(json!(method_name))
            .ok()
            .with_context(|| format!("Bulkhead sends no {method_name}"))?;
        let listed = all.iter().find(|listed| entry.is(listed));
        let mut declared = match listed {
            Some(listed) => document.read(listed)?,
            None if entry.undocumented => undocumented(method),
            None => bail!("the document has no {}. Remove it, mend it, or set `undocumented = true`", entry.request),
        };
        fit_to_path(&mut declared.parameters, path);

        let fixed = project.fixed.clone().into_iter().chain(entry.fixed.clone()).collect();
        let credentials =
            [&project.login.key_header, &project.login.key_query].into_iter().flatten().map(String::as_str).collect();
        let (properties, required, used) = Default::default();
        let mut arguments = Arguments {
            document,
            fixed: &fixed,
            slashes: entry.slashes.as_deref(),
            credentials,
            properties,
            required,
            used,
        };
        let parameters = declared.parameters.iter().filter_map(|parameter| arguments.parameter(parameter).transpose());
        let parameters = parameters.collect::<Result<Vec<_>>>()?;
        let is_safe = matches!(method, Method::Get | Method::Head);
        let body =
            declared.request_body.as_ref().filter(|_| !is_safe).map(|body| arguments.body(body)).transpose()?.flatten();
        if let Some(stray) = entry.fixed.keys().find(|name| !arguments.used.contains(name)) {
            bail!("it has no parameter or body field `{stray}` to fix");
        } else if let Some(stray) = entry.slashes.iter().flatten().find(|name| !path.contains(&format!("{{{name}}}"))) {
            bail!("its path has no `{{{stray}}}` to take slashes");
        }

        let full_name = listed.map_or_else(|| name.into(), names::full);
        let Replies { json, is_file } = Replies::of(&declared, document, &full_name)?;
        let can_download = entry.download.unwrap_or(is_file && method == Method::Get && !project.chosen.read_only);
        ensure!(!can_download || method == Method::Get, "only a GET can be a download");
        let is_read = entry.read_only.unwrap_or(is_safe);
        ensure!(!is_read || method != Method::Delete, "a DELETE cannot be read-only");
        let texts = listed.map(Listed::texts).unwrap_or_default();
        let summary =
            || schema::brief(entry.description.as_deref().or(texts.first().copied()).unwrap_or(&entry.request), 200);
        let approval = match &entry.approval {
            Some(Approval::Because(consequence)) => Some(consequence.clone()),
            Some(Approval::Needed(is_needed)) => is_needed.then(summary),
            None => (method == Method::Delete || !is_read && has_word(&full_name, &DELETING_WORDS)).then(summary),
        };
        add_handling(&mut arguments, is_read, can_download);

        let base = if listed.is_some() { project.base_path.trim_end_matches('/') } else { "" };
        let operation = model::Operation {
            name: name.into(),
            path: format!("{base}{path}"),
            neighbours: neighbours(all, &method_name, path).map(|other| format!("{base}{other}")).collect(),
            method: method_name,
            parameters,
            body,
            accept: json,
            is_read,
            can_download,
            fields: entry.fields.clone(),
            described: None,
        };
        let when = (!is_read).then(|| (WRITE_SETTING.into(), true.into())).into_iter().collect();
        let (path, read_only) = (route_path(&operation)?, is_read && !is_safe);
        Ok(Self {
            route: Route { method, path, read_only, approval, tools: Vec::new(), when, log_path: false },
            description: entry.description.clone().unwrap_or_else(|| description(&texts, &entry.request)),
            tags: listed.map(Listed::tags).unwrap_or_default(),
            schema: arguments.schema(),
            fixed: arguments.used,
            operation,
        })
    }

    pub fn effect(&self) -> Effect {
        match (self.route.approval.is_some(), self.operation.is_read) {
            (true, _) => Effect::NeedsApproval,
            (_, true) => Effect::Reads,
            _ => Effect::Writes,
        }
    }
}

/// What an operation answers with when it succeeds.
struct Replies {
    /// The media type, if it can give JSON.
    json: Option<String>,
    is_file: bool,
}

impl Replies {
    fn of(declared: &standard::Operation, document: &Document, name: &str) -> Result<Self> {
        let replies: Vec<_> = declared.responses.values().flat_map(|response| &response.content).collect();
        ensure!(
            replies.is_empty() || replies.iter().any(|(kind, _)| !kind.contains("event-stream")),
            "it answers with a stream of events"
        );
        let is_file = |media: &standard::Media| schema::is_file(&schema::simplified(document, &media.schema));
        let json = replies.iter().find(|(kind, media)| kind.contains("json") && !is_file(media));
        let is_shown = |kind: &str| ["text/plain", "text/html", "*/*"].iter().any(|shown| kind.starts_with(shown));
        let is_file = replies.iter().any(|(kind, media)| !is_shown(kind) || is_file(media))
            || replies.is_empty() && has_word(name, &FETCHING_WORDS);
        Ok(Self { is_file: is_file && json.is_none(), json: json.map(|(kind, _)| kind.to_string()) })
    }
}

fn has_word(name: &str, words: &[&str]) -> bool {
    name.split('_').any(|word| words.contains(&word))
}

fn undocumented(method: Method) -> standard::Operation {
    let content = [("application/json".into(), standard::Media { schema: json!({"type": "object"}) })].into();
    let request_body = matches!(method, Method::Post | Method::Put | Method::Patch)
        .then(|| standard::Payload { content, ..Default::default() });
    standard::Operation { request_body, ..Default::default() }
}

/// The path decides which parameters it has, whatever the document lists.
fn fit_to_path(parameters: &mut Vec<standard::Parameter>, path: &str) {
    let names: Vec<&str> = path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).collect();
    parameters.retain(|parameter| parameter.place != "path" || names.contains(&parameter.name.as_str()));
    for name in &names {
        if !parameters.iter().any(|parameter| parameter.place == "path" && parameter.name == *name) {
            let (name, place, schema) = (name.to_string(), "path".into(), json!({"type": "string"}));
            parameters.push(standard::Parameter { name, place, required: true, schema, ..Default::default() });
        }
    }
    parameters.sort_by_key(|parameter| {
        names.iter().position(|name| parameter.place == "path" && *name == parameter.name).unwrap_or(usize::MAX)
    });
}

fn add_handling(arguments: &mut Arguments, is_read: bool, can_download: bool) {
    if can_download {
        let description = "Saves the reply as a new file at this path, and does not show it.";
        arguments.add(SAVE_TO, json!({"type": "string", "description": description}), false);
    }
    let description = "Shows only these fields of the reply, such as id or user.name.";
    arguments.add(
        REPLY_FIELDS,
        json!({"type": "array", "items": {"type": "string"}, "description": description}),
        false,
    );
    if is_read {
        let description = "Where to go on in a reply that was cut.";
        arguments.add(REPLY_OFFSET, json!({"type": "integer", "minimum": 0, "description": description}), false);
    }
}

fn description(texts: &[&str], request: &str) -> String {
    let sentences =
        texts.iter().map(|text| format!("{}{}", text, if text.ends_with(['.', '!', '?']) { "" } else { "." }));
    Some(schema::brief(&sentences.collect::<Vec<_>>().join(" "), MAX_DESCRIPTION_BYTES))
        .filter(|text| !text.is_empty())
        .unwrap_or(request.into())
}

/// The paths that name a segment which `path` leaves open, and that a server therefore prefers.
fn neighbours<'a>(all: &'a [Listed], method: &'a str, path: &'a str) -> impl Iterator<Item = &'a str> {
    let named = |path: &str| path.split('/').filter(|segment| !segment.contains('{')).count();
    let others = all.iter().filter(move |other| other.method == method && named(other.path) > named(path));
    others.map(|other| other.path).filter(move |other| {
        let (own, others) = (path.split('/'), other.split('/'));
        own.clone().count() == others.clone().count()
            && own.zip(others).all(|(own, other)| own == other || own.contains('{') || other.contains('{'))
    })
}

/// A fixed parameter is spelled out, so that the host enforces it.
fn route_path(operation: &model::Operation) -> Result<String> {
    let segments = operation.path.split('/').map(|segment| {
        let inside =
            operation.parameters.iter().filter(|parameter| matches!(parameter.place, Place::Path | Place::SlashedPath));
        let inside: Vec<_> = inside.filter(|parameter| segment.contains(&format!("{{{}}}", parameter.name))).collect();
        let fixed =
            match inside[..] {
                [model::Parameter { source: Source::Fixed(value), name, .. }] => Some(segment.replace(
                    &format!("{{{name}}}"),
                    &value.as_str().map_or_else(|| Value::to_string(value), Into::into),
                )),
                _ => None,
            };
        match fixed.filter(|fixed| fixed.chars().all(|one| one.is_alphanumeric() || "-_.".contains(one))) {
            Some(fixed) => Ok(fixed),
            None if inside.iter().any(|parameter| parameter.place == Place::SlashedPath) => Ok(SLASHED_SEGMENT.into()),
            None if !inside.is_empty() => Ok("*".into()),
            None if segment.contains(['*', '?', '#', '%', ';', '{', '}', '<', '>', '\\'])
                || segment.starts_with(':')
                || matches!(segment, "." | "..") =>
            {
                bail!("no route can have `{segment}` in its path")
            }
            None => Ok(segment.to_owned()),
        }
    });
    ensure!(
        !operation.path.contains("//") && !operation.path.contains(['?', '#']),
        "its path has an empty segment, a query or a fragment"
    );
    Ok(segments.collect::<Result<Vec<String>>>()?.join("/"))
}
