//! Makes a long reply shorter: to some of its fields, and to a size.

use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

pub struct Page {
    pub body: Box<RawValue>,
    pub cut: Option<Cut>,
}

#[derive(Debug, PartialEq)]
pub struct Cut {
    pub unit: &'static str,
    /// Where the next page starts.
    pub end: usize,
    pub total: usize,
}

/// A field is like `title` or `user.login`. A list on the way stands for each of its items.
pub fn only(value: Value, fields: &[impl AsRef<str>]) -> Value {
    match value {
        _ if fields.is_empty() => value,
        Value::Array(items) => items.into_iter().map(|item| only(item, fields)).collect(),
        Value::Object(all) => {
            let kept = all.into_iter().filter_map(|(key, inner)| {
                let rests = fields.iter().filter_map(|field| field.as_ref().strip_prefix(&key));
                let below: Vec<&str> = rests.clone().filter_map(|rest| rest.strip_prefix('.')).collect();
                match rests.clone().any(str::is_empty) {
                    true => Some((key.clone(), inner)),
                    false => (!below.is_empty()).then(|| (key.clone(), only(inner, &below))),
                }
            });
            kept.collect()
        }
        _ => value,
    }
}

/// Cuts its longest list, so that a page is still JSON and keeps what lies around the list. Failing that, it cuts the text.
pub fn json(mut value: Value, offset: usize, limit: usize) -> Page {
    let whole = raw(&value);
    if offset == 0 && whole.get().len() <= limit {
        return Page { body: whole, cut: None };
    }
    let Some(items) = longest_list(&mut value) else { return text(whole.get(), offset, limit) };
    let sizes: Vec<usize> = items.iter().map(|item| size(item) + 1).collect();
    let room = limit.saturating_sub(whole.get().len().saturating_sub(sizes.iter().sum()));
    if sizes.is_empty() || sizes.iter().any(|size| *size > room) {
        return text(whole.get(), offset, limit);
    }
    let (total, start) = (sizes.len(), offset.min(sizes.len()));
    let fitting = sizes[start..].iter().scan(room, |room, size| room.checked_sub(*size).map(|left| *room = left));
    let end = start + fitting.count();
    *items = items.drain(start..end).collect();
    Page { body: raw(&value), cut: (end < total).then_some(Cut { unit: "items", end, total }) }
}

pub fn text(text: &str, offset: usize, limit: usize) -> Page {
    let start = text.floor_char_boundary(offset);
    let end = text.floor_char_boundary(start.saturating_add(limit));
    Page {
        body: raw(&text[start..end]),
        cut: (end < text.len()).then_some(Cut { unit: "bytes", end, total: text.len() }),
    }
}

fn longest_list(value: &mut Value) -> Option<&mut Vec<Value>> {
    match value {
        Value::Array(items) => Some(items),
        Value::Object(fields) => longest_list(fields.values_mut().max_by_key(|field| size(field))?),
        _ => None,
    }
}

fn size(value: &Value) -> usize {
    raw(value).get().len()
}

fn raw(value: &(impl Serialize + ?Sized)) -> Box<RawValue> {
    to_raw_value(value).expect("JSON can be written")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each page, by following the cuts.
    fn pages(page_at: impl Fn(usize) -> Page) -> Vec<Value> {
        let all = std::iter::successors(Some(page_at(0)), |page| page.cut.as_ref().map(|cut| page_at(cut.end)));
        all.map(|page| serde_json::from_str(page.body.get()).unwrap()).collect()
    }

    #[test]
    fn the_pages_of_a_list_add_up_to_it_and_keep_what_lies_around_it() {
        let items: Vec<_> = (0..50).map(|number| json!({"id": number, "name": "é".repeat(number % 7)})).collect();
        let value = json!({"meta": {"continue": "abc"}, "data": {"items": items}});
        let pages = pages(|offset| json(value.clone(), offset, 200));
        assert!(pages.len() > 5 && pages.iter().all(|page| size(page) <= 200 && page["meta"] == value["meta"]));
        let joined: Vec<_> = pages.iter().flat_map(|page| page["data"]["items"].as_array().unwrap().clone()).collect();
        assert_eq!(joined, items);
    }

    #[test]
    fn what_has_no_list_that_fits_is_cut_as_text() {
        for value in [json!({"text": "é".repeat(100)}), json!([1, "é".repeat(100)])] {
            let pages = pages(|offset| json(value.clone(), offset, 33));
            assert_eq!(pages.iter().map(|page| page.as_str().unwrap()).collect::<String>(), value.to_string());
        }
    }

    #[test]
    fn fields_reach_into_lists_and_objects() {
        let value = json!([{"id": 1, "idle": 2, "user": {"login": "ann", "mail": "x"}, "a.b": 3, "labels": [{"name": "n", "id": 4}]}]);
        let kept = json!([{"id": 1, "user": {"login": "ann"}, "a.b": 3, "labels": [{"name": "n"}]}]);
        assert_eq!(only(value, &["id", "user.login", "a.b", "labels.name", "absent"]), kept);
    }
}
