//! Writes `api.toml`, or brings one up to a newer document and keeps what its author has done to it.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use bulkhead_manifest::OAuthHints;
use serde::Serialize;
use toml_edit::{DocumentMut, Item, TableLike, value};

use crate::document::{Document, Listed};
use crate::names;
use crate::offer::{Offer, Sources};
use crate::project::{Entry, Login, Project, Selection, has_name, has_tag};
use crate::seen::Seen;

const OPERATIONS_COMMENT: &str = r#"
# Each line is a name and a request. Rename it, remove it, or make it a table:
#   find_issues = { request = "GET /issues", description = "…", fixed = { state = "open" }, fields = ["id", "user.name"] }
"#;

#[derive(Default)]
pub struct Draft {
    pub text: String,
    pub seen: Seen,
    pub operations: usize,
    pub added: Vec<String>,
    /// Each in a sentence: what has moved, is gone, or no longer fits the document.
    pub changed: Vec<String>,
    /// The requests that cannot be offered, each with the reason.
    pub left_out: Vec<(String, String)>,
}

/// `earlier` is the author's file, if there is one.
pub fn draft(
    name: &str,
    (file_name, document): (&str, &Document),
    asked: &Selection,
    (earlier, seen): (Option<&str>, &Seen),
) -> Result<Draft> {
    let all = document.operations();
    check_selection(asked, &all)?;
    let mut file: DocumentMut = earlier.map_or_else(|| skeleton(name, document), |text| Ok(text.parse()?))?;
    set(&mut file["document"], file_name);
    if seen.base_path.as_deref().is_some_and(|old| file.get("base_path").and_then(Item::as_str) == Some(old)) {
        set(&mut file["base_path"], &document.base_path());
    }
    let mut project: Project = toml::from_str(&file.to_string())?;
    if project.chosen.and(asked) != project.chosen {
        project.chosen = project.chosen.and(asked);
        file["chosen"] = table(&project.chosen)?;
    }
    let sources = Sources { project: &project, document, all: &all };
    let entries = file["operations"].as_table_like_mut().context("`operations` must be a table")?;

    let mut draft = Draft { left_out: document.unreadable_paths(), ..Draft::default() };
    draft.seen.base_path = Some(document.base_path());
    for (name, entry) in &project.operations {
        draft.carry_over(name, entry, entries, seen, &sources);
    }
    // What the author has removed stays away, unless it is asked for by name.
    let earlier = seen.operations.keys().filter_map(|request| seen.successor(request, &all));
    earlier.filter(|listed| !asked.names(listed)).for_each(|listed| draft.seen.add(listed));
    let mut taken: BTreeSet<String> = project.operations.keys().cloned().collect();
    for listed in all.iter().filter(|listed| project.chosen.wants(listed)) {
        if draft.seen.operations.contains_key(&listed.request()) {
            continue;
        } else if let Some(reason) = obstacle(listed, &sources) {
            draft.left_out.push((listed.request(), reason));
            continue;
        }
        let name = names::fitting(&names::full(listed), &project.name, &taken);
        entries.insert(&name, value(listed.request()));
        taken.insert(name.clone());
        draft.added.push(name);
        draft.seen.add(listed);
    }
    draft.seen.operations.sort_keys();
    Ok(Draft { operations: entries.len(), text: file.to_string(), ..draft })
}

impl Draft {
    fn carry_over(&mut self, name: &str, entry: &Entry, entries: &mut dyn TableLike, seen: &Seen, new: &Sources) {
        let (same, mut entry) = (new.all.iter().find(|listed| entry.is(listed)), entry.clone());
        let Some(item) = entries.get_mut(name) else { return };
        match (same, seen.successor(&entry.request, new.all)) {
            (Some(same), _) => self.seen.add(same),
            (None, Some(moved)) => {
                entry.request = moved.request();
                set(if item.is_str() { item } else { &mut item["request"] }, &entry.request);
                self.changed.push(format!("{name} has moved to {}", entry.request));
                self.seen.add(moved);
            }
            (None, None) if item.is_str() && seen.operations.contains_key(&entry.request) => {
                entries.remove(name);
                return self.changed.push(format!("{name} is gone from the document, and was removed"));
            }
            (None, None) => {}
        }
        let fault = Offer::new(name, &entry, new).err();
        self.changed.extend(fault.map(|fault| format!("{name} needs your attention: {fault:#}")));
    }
}

fn obstacle(listed: &Listed, sources: &Sources) -> Option<String> {
    if listed.is_deprecated() && !sources.project.chosen.names(listed) {
        return Some("it is deprecated; choose it with --operation to have it all the same".into());
    }
    Offer::new("trial", &Entry::of(listed.request()), sources).err().map(|fault| format!("{fault:#}"))
}

fn check_selection(asked: &Selection, all: &[Listed]) -> Result<()> {
    ensure!(!all.is_empty(), "the document lists no operation");
    if let Some(tag) = asked.tags.iter().find(|tag| !all.iter().any(|listed| has_tag(listed, tag))) {
        let tags: BTreeSet<_> = all.iter().flat_map(Listed::tags).collect();
        bail!("no operation has the tag `{tag}`. The document's tags are: {}", Vec::from_iter(tags).join(", "));
    }
    match asked
        .operations
        .iter()
        .chain(&asked.except)
        .find(|pattern| !all.iter().any(|listed| has_name(listed, pattern)))
    {
        Some(pattern) => bail!(
            "no operation is called `{pattern}`. Their names are like {}, and * stands for any characters",
            names::full(&all[0])
        ),
        None => Ok(()),
    }
}

fn skeleton(name: &str, document: &Document) -> Result<DocumentMut> {
    let mut file = DocumentMut::new();
    let base_path = document.base_path();
    for (key, text) in [
        ("name", name),
        ("version", "0.1.0"),
        ("description", document.title()),
        ("document", ""),
        ("base_path", &base_path),
    ] {
        file[key] = value(text);
    }
    let login = login(document);
    if login != Login::default() {
        file["login"] = table(&login)?;
    }
    file["chosen"] = table(&Selection::default())?;
    let mut operations = toml_edit::Table::new();
    operations.decor_mut().set_prefix(OPERATIONS_COMMENT);
    file["operations"] = operations.into();
    Ok(file)
}

fn login(document: &Document) -> Login {
    let schemes = document.security_schemes();
    let takes_bearer = schemes.iter().any(|scheme| {
        matches!(&*scheme.kind, "oauth2" | "openIdConnect") && schemes.iter().all(|other| other.kind != "apiKey")
            || scheme.scheme.eq_ignore_ascii_case("bearer")
            || scheme.name.eq_ignore_ascii_case("authorization")
    });
    let key = |place: &str| {
        schemes
            .iter()
            .find(|scheme| !takes_bearer && scheme.kind == "apiKey" && scheme.place == place)
            .map(|scheme| scheme.name.clone())
    };
    let flow = ["authorizationCode", "clientCredentials"]
        .iter()
        .find_map(|kind| schemes.iter().find_map(|scheme| scheme.flows.get(*kind)));
    let issuer = schemes
        .iter()
        .find_map(|scheme| scheme.open_id_connect_url.as_deref()?.strip_suffix("/.well-known/openid-configuration"));
    let oauth = OAuthHints {
        issuer: issuer.map(Into::into),
        authorization_url: flow.and_then(|flow| flow.authorization_url.clone()),
        token_url: flow.and_then(|flow| flow.token_url.clone()),
        ..OAuthHints::default()
    };
    Login { key_query: key("query").filter(|_| key("header").is_none()), key_header: key("header"), oauth }
}

fn table(contents: &impl Serialize) -> Result<Item> {
    let mut table = toml::to_string(contents)?.parse::<DocumentMut>()?.into_table();
    table.retain(|_, item| item.as_table().is_none_or(|inner| !inner.is_empty()));
    table.iter_mut().for_each(|(_, item)| item.make_value());
    table.fmt();
    table.set_position(None);
    table.set_implicit(false);
    Ok(table.into())
}

/// Keeps the comment behind a value.
fn set(item: &mut Item, text: &str) {
    let decor = item.as_value().map(|old| old.decor().clone());
    *item = value(text);
    item.as_value_mut().into_iter().zip(decor).for_each(|(new, decor)| *new.decor_mut() = decor);
}
