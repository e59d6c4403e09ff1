//! Search, describe and call, which stand in for the tools of a large API.

use std::cmp::Reverse;

use bulkhead_sdk::text::{listed, quoted};
use bulkhead_sdk::{Error, ErrorKind, Reply};
use serde::Deserialize;
use serde_json::json;

use crate::model::{self, Arguments, INDEX, Listing, Operation};
use crate::perform;

const PAGE: usize = 20;
const STOP_WORDS: [&str; 10] = ["a", "an", "and", "for", "in", "my", "of", "on", "the", "to"];

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    query: String,
    #[serde(default)]
    offset: usize,
}

#[derive(Deserialize)]
pub struct Named {
    operation: String,
    #[serde(default)]
    arguments: Arguments,
}

pub fn search(Search { query, offset }: Search) -> Result<Reply, Error> {
    let found = ranked(model::load(INDEX)?, &query);
    let mut result =
        json!({"total": found.len(), "operations": found.iter().skip(offset).take(PAGE).collect::<Vec<_>>()});
    if found.len().saturating_sub(offset) > PAGE {
        result["next"] = json!({"offset": offset + PAGE});
    }
    Ok(Reply::json(&result))
}

pub fn describe(Named { operation, .. }: Named) -> Result<Reply, Error> {
    let Operation { name, method, path, described, .. } = find(&operation)?;
    let (description, arguments) = described.map(|described| (described.description, described.arguments)).unzip();
    let request = format!("{method} {path}");
    Ok(Reply::json(&json!({"operation": name, "request": request, "description": description, "arguments": arguments})))
}

pub fn call(Named { operation, arguments }: Named) -> Result<Reply, Error> {
    perform::operation(&find(&operation)?, arguments)
}

pub fn find(name: &str) -> Result<Operation, Error> {
    model::load(&Operation::key(name)).or_else(|_| {
        let near: Vec<_> = ranked(model::load(INDEX)?, name).into_iter().take(3).map(|near| near.operation).collect();
        let advice =
            if near.is_empty() { "search for one".into() } else { format!("the nearest are {}", listed(&near, 3)) };
        Err(Error::new(ErrorKind::NotFound, format!("there is no operation {}; {advice}", quoted(name))))
    })
}

/// First those that have the most of the query's words, and among them those that have least else in their name.
fn ranked(all: Vec<Listing>, query: &str) -> Vec<Listing> {
    let wanted = words(query);
    if wanted.is_empty() {
        return all;
    }
    let scored = all.into_iter().filter_map(|listing| {
        let (name, rest) = (
            words(&listing.operation),
            words(&format!("{} {} {}", listing.request, listing.summary, listing.tags.join(" "))),
        );
        let has = |words: &[String], word: &String| words.iter().any(|own| own.starts_with(word));
        let found = wanted.iter().filter(|word| has(&name, word) || has(&rest, word)).count();
        let unasked = name.iter().filter(|word| !wanted.contains(word)).count();
        let in_name = wanted.iter().filter(|word| name.contains(word)).count();
        (found > 0).then_some(((Reverse(found), Reverse(in_name), unasked), listing))
    });
    let mut scored: Vec<_> = scored.collect();
    scored.sort_by_key(|(score, _)| *score);
    scored.into_iter().map(|(_, listing)| listing).collect()
}

/// In lower case and the singular, with camel case taken apart.
fn words(text: &str) -> Vec<String> {
    let singular = |word: &str| match word.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None if ["ches", "shes", "sses", "xes"].iter().any(|ending| word.ends_with(ending)) => {
            word[..word.len() - 2].into()
        }
        None if word.ends_with("ss") => word.into(),
        None => word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word).into(),
    };
    heck::ToSnakeCase::to_snake_case(text)
        .split('_')
        .filter(|word| !word.is_empty() && !STOP_WORDS.contains(word))
        .map(singular)
        .collect()
}
