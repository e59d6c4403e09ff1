//! Pages that the server does not make itself, with cursors of our own.

use serde_json::{Value, json};

use crate::api::{Api, Request, fitting};
use crate::arguments::{Cursor, Id};
use crate::fault::{Fault, Result};
use crate::outcome::Outcome;

/// They take 4 KB of a URL, and common servers refuse one of 8.
const IDS_PER_REQUEST: usize = 100;
/// The lists in a job's result.
const LISTS: [&str; 2] = ["predictions", "created_experiment_ids"];

/// One page of a listing that is filtered by ids. `request` makes it for some of them, a limit and the server's cursor.
pub fn by_ids(
    api: Api,
    ids: &[Id],
    (limit, cursor): (usize, &Option<Cursor>),
    request: impl Fn(&[Id], usize, Option<&str>) -> Request,
) -> Result<Outcome> {
    let cursor = cursor.as_ref().map(AsRef::as_ref);
    if ids.len() <= IDS_PER_REQUEST {
        return api.fitted(limit, |limit| Ok(api.read(request(ids, limit, cursor))?.plain()));
    }
    let mut distinct = ids.to_vec();
    distinct.sort();
    distinct.dedup();
    let groups: Vec<_> = distinct.chunks(IDS_PER_REQUEST).collect();
    let parse = |cursor: &'_ str| {
        let (group, inner) = cursor.strip_prefix("ids-")?.split_once(':')?;
        Some((
            group.parse().ok().filter(|group| *group < groups.len())?,
            Some(inner.to_owned()).filter(|inner| !inner.is_empty()),
        ))
    };
    let start = cursor.map_or(Some((0, None)), parse).ok_or_else(foreign_cursor)?;
    api.fitted(limit, |limit| {
        let ((mut group, mut inner), mut items): (_, Vec<Value>) = (start.clone(), Vec::new());
        loop {
            let mut page = api.read(request(groups[group], limit - items.len(), inner.as_deref()))?.plain();
            let found = page.data["items"].as_array();
            items.extend(
                found.ok_or_else(|| Fault::wrong_shape(page.operation_id, "has no list of items"))?.iter().cloned(),
            );
            inner = page.data["next_cursor"].as_str().map(Into::into);
            group += usize::from(inner.is_none());
            if inner.is_some() || group == groups.len() || items.len() >= limit {
                let next = (group < groups.len()).then(|| format!("ids-{group}:{}", inner.unwrap_or_default()));
                (page.data["has_more"], page.data["next_cursor"]) = (next.is_some().into(), json!(next));
                page.data["items"] = items.into();
                return Ok(page);
            }
        }
    })
}

/// A job's result as it is if that fits, and otherwise with as many of its rows as do, from the cursor on.
pub fn of_result(mut result: Outcome, cursor: &Option<Cursor>, budget: usize) -> Result<Outcome> {
    if cursor.is_none() && result.size() <= budget {
        return Ok(result);
    }
    let Some((key, rows)) = LISTS.into_iter().find_map(|key| Some((key, result.data[key].as_array()?.clone()))) else {
        return if cursor.is_some() { Err(foreign_cursor()) } else { Ok(result) };
    };
    let parse =
        |cursor: &Cursor| cursor.as_ref().strip_prefix("rows-")?.parse().ok().filter(|offset| *offset < rows.len());
    let offset = cursor.as_ref().map_or(Some(0), parse).ok_or_else(foreign_cursor)?;
    let rest = &rows[offset..];
    (result.data[key], result.data["offset"], result.data["total"]) = (rest.into(), offset.into(), rows.len().into());
    (result.data["has_more"], result.data["next_cursor"]) = (false.into(), Value::Null);
    let excess = result.size().saturating_sub(budget);
    if excess > 0 && rest.len() > 1 {
        let count = fitting(rest, excess).max(1);
        result.meta.next_cursor = Some(format!("rows-{}", offset + count));
        (result.data[key], result.data["has_more"]) = (rest[..count].into(), true.into());
        result.data["next_cursor"] = json!(result.meta.next_cursor);
    }
    Ok(result)
}

fn foreign_cursor() -> Fault {
    Fault::input("invalid_argument", "`cursor` is not a next_cursor of a call with these arguments; start without it")
}
