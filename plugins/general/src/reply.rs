//! Turns the API's response into a tool's result.

use std::collections::BTreeSet;

use bulkhead_sdk::http::{Response, Saved};
use bulkhead_sdk::text::{listed, shortened};
use bulkhead_sdk::{Error, ErrorKind, Reply, call};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::cut::{self, Page};
use crate::model::{Arguments, Operation, Place, REPLY_FIELDS, REPLY_OFFSET, SAVE_TO, STORAGE_SLOT, Style};

const MAX_QUOTED_CHARACTERS: usize = 2000;
const TOTAL_HEADERS: [&str; 2] = ["x-total-count", "x-total"];

#[derive(Deserialize)]
struct Settings {
    reply_kb: usize,
}

#[derive(Default, Serialize)]
struct Answer<'a> {
    status: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<Box<RawValue>>,
    /// Of all pages.
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<&'a str>,
    /// The arguments to change for the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Arguments>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

pub fn of_download(response: &Response, Saved { path, size, sha256 }: Saved) -> Reply {
    Reply::json(&json!({"status": response.status, "saved": path, "bytes": size, "sha256": sha256}))
}

pub fn of(operation: &Operation, response: &Response, fields: &[String], offset: usize) -> Result<Reply, Error> {
    if !response.is_success() && response.status != 304 {
        return Err(failure(operation, response));
    }
    let mut answer = Answer {
        status: response.status,
        total: TOTAL_HEADERS.iter().find_map(|name| response.header(name)?.parse().ok()),
        location: response.header("location"),
        next: next_page(operation, response),
        ..Answer::default()
    };
    answer.next.iter_mut().filter(|_| offset > 0).for_each(|next| _ = next.insert(REPLY_OFFSET.into(), 0.into()));
    answer.notes.extend(response.is_redacted().then(|| "[REDACTED] stands for a credential that the API sent.".into()));
    let limit_kb = call::settings::<Settings>()?.reply_kb;
    match str::from_utf8(&response.body).ok().filter(|text| !text.contains('\0')) {
        Some("") => {}
        Some(text) => {
            let is_json = response.header("content-type").is_none_or(|kind| kind.contains("json"));
            let page = page(text, is_json, [&operation.fields, fields], offset, limit_kb << 10, &mut answer.notes)?;
            answer.add(page, operation.is_read, limit_kb);
        }
        None => answer.notes.push(format!(
            "The reply is {} bytes of {}, and no UTF-8 text. {}",
            response.body.len(),
            response.header("content-type").unwrap_or("an unknown type"),
            match operation.can_download {
                true => format!("Give `{SAVE_TO}` to save it as a file."),
                false => "To have it saved, the plugin's author can set `download = true`.".into(),
            }
        )),
    }
    Ok(Reply::json(&answer))
}

/// `fields` are the author's choice, and then the caller's.
fn page(
    text: &str,
    is_json: bool,
    fields: [&[String]; 2],
    offset: usize,
    limit: usize,
    notes: &mut Vec<String>,
) -> Result<Page, Error> {
    let json = serde_json::from_str::<&RawValue>(text.trim_start_matches('\u{feff}')).ok().filter(|_| is_json);
    let is_untouched = offset == 0 && text.len() <= limit && fields.iter().all(|fields| fields.is_empty());
    match json {
        // So its numbers keep all their digits.
        Some(json) if is_untouched => Ok(Page { body: json.to_owned(), cut: None }),
        Some(json) => {
            let value =
                serde_json::from_str(json.get()).map_err(|error| Error::failed(format!("the reply: {error}")))?;
            let value = fields.iter().fold(value, |value, fields| {
                notes.extend(absent_fields(&value, fields));
                cut::only(value, fields)
            });
            Ok(cut::json(value, offset, limit))
        }
        None => Ok(cut::text(text, offset, limit)),
    }
}

/// A wrong name would otherwise pass for an empty reply.
fn absent_fields(value: &Value, fields: &[String]) -> Option<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let keys: BTreeSet<&String> = items.iter().filter_map(Value::as_object).flat_map(Arguments::keys).collect();
    let is_there = |field: &str| keys.iter().any(|key| field == *key || field.starts_with(&format!("{key}.")));
    let absent: Vec<_> = fields.iter().filter(|field| !keys.is_empty() && !is_there(field)).collect();
    let keys = listed(&Vec::from_iter(&keys), 60);
    (!absent.is_empty()).then(|| format!("The reply has no field {}. At its top it has {keys}.", listed(&absent, 10)))
}

impl Answer<'_> {
    fn add(&mut self, Page { body, cut }: Page, is_read: bool, limit_kb: usize) {
        self.body = Some(body);
        let Some(cut) = cut else { return };
        let advice = match is_read {
            true => format!("For the rest, repeat the call with `next`, or ask for less with `{REPLY_FIELDS}`."),
            false => "The change was made, so do not repeat the call for the rest.".into(),
        };
        let (unit, end, total) = (cut.unit, cut.end, cut.total);
        self.notes.push(format!("The reply is cut at {limit_kb} KiB, after {end} of its {total} {unit}. {advice}"));
        self.next = is_read.then(|| Arguments::from_iter([(REPLY_OFFSET.into(), end.into())]));
    }
}

/// From a `Link` header, as in RFC 8288.
fn next_page(operation: &Operation, response: &Response) -> Option<Arguments> {
    let links = response.headers.iter().filter(|(name, _)| name == "link").flat_map(|(_, links)| links.split('<'));
    let is_next = |about: &str| {
        let mut relations = about.split([';', ',']).filter_map(|parameter| parameter.trim().strip_prefix("rel="));
        relations.any(|relations| relations.trim_matches('"').split(' ').any(|relation| relation == "next"))
    };
    let (url, _) = links.filter_map(|link| link.split_once('>')).find(|(_, about)| is_next(about))?;
    let decoded = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    let pairs: Vec<_> = url.split_once('?')?.1.split('&').filter_map(|pair| pair.split_once('=')).collect();
    let arguments = pairs.iter().filter_map(|(name, value)| {
        let mut in_query = operation.parameters.iter().filter(|parameter| parameter.place == Place::Query);
        let (parameter, value) = (in_query.find(|parameter| parameter.name == decoded(name))?, decoded(value));
        let value = match parameter.style {
            Style::Text => value.into(),
            Style::Scalar => serde_json::from_str::<Value>(&value).unwrap_or(value.into()),
            // A list is a filter, and stays as the caller gave it.
            _ => return None,
        };
        Some((parameter.argument()?.to_owned(), value))
    });
    Some(arguments.collect()).filter(|next: &Arguments| !next.is_empty())
}

fn failure(operation: &Operation, response: &Response) -> Error {
    let kind = match response.status {
        400 | 422 => ErrorKind::InvalidArgument,
        404 | 410 => ErrorKind::NotFound,
        409 | 412 => ErrorKind::Conflict,
        413 | 429 => ErrorKind::LimitExceeded,
        _ => ErrorKind::Failed,
    };
    let said = match response.header("location").filter(|_| (300..400).contains(&response.status)) {
        // The rest of such a URL is often a pass to the file.
        Some(location) => format!(
            "it redirects to {}. Bulkhead follows a read to the plugin's own routes, and to an origin that the admin \
             has granted as endpoints.{STORAGE_SLOT}",
            shortened(location.split('?').next().unwrap_or_default(), 200)
        ),
        None => shortened(String::from_utf8_lossy(&response.body).trim(), MAX_QUOTED_CHARACTERS),
    };
    let wait = response.header("retry-after").map(|wait| format!(" (Retry-After: {})", shortened(wait, 40)));
    let Operation { method, path, .. } = operation;
    Error::new(
        kind,
        format!("{method} {path} was answered with {}{}: {said}", response.status, wait.unwrap_or_default()),
    )
}
