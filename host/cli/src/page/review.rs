//! One call, as its approver reads it. The plugin's words, the call's data and Bulkhead's own each have a frame that
//! they cannot leave, and nothing is cut.

mod diff;

use anyhow::Result;
use bulkhead_engine::approvals::{Challenge, Pending, Preview, Standing};
use bulkhead_policy::home::Home;
use bulkhead_policy::text::counted;
use maud::{Markup, html};
use serde_json::Value;

use super::deed::Deed;
use super::frame;
use super::text::{ago, lines, place, text, with_tilde};

pub fn of(home: &Home, Pending { challenge, requested, standing }: &Pending) -> Result<Markup> {
    let (state, approve, decline) = match standing {
        Standing::Signed => ("Approved, and not yet run", "Approve again", "Withdraw the approval"),
        Standing::Declined => ("Declined", "Approve after all", ""),
        _ => ("Waiting for your approval", "Approve with passkey", "Decline"),
    };
    let reference = challenge.reference();
    let buttons = html! {
        (Deed::Approve(reference.clone()).button("primary", approve))
        @if !decline.is_empty() { (Deed::Decline(reference.clone()).button("", decline)) }
    };
    Ok(html! {
        article.card.review {
            header {
                p.eyebrow { span #standing { (state) } " · asked " (ago(*requested)) }
                h1 { "Allow " code { (text(&challenge.tool)) } " to run once?" }
            }
            (plugins_words(challenge))
            (calls_data(challenge))
            section.voice.host {
                h2 { "What Bulkhead knows" }
                (hosts_facts(challenge))
                (frame::actions(home, buttons, &format!("approve {reference}"))?)
            }
        }
    })
}

fn plugins_words(Challenge { consequence, covers, preview, .. }: &Challenge) -> Markup {
    html! {
        section.voice.plugin {
            h2 { "What the plugin says" small { "Its own words. Bulkhead has not checked them." } }
            .quoted {
                @if let Some(Preview { title, .. }) = preview { h3 { (text(title)) } }
                p { (text(&consequence.split_whitespace().collect::<Vec<_>>().join(" "))) }
                @if let Some(preview) = preview { (details(preview)) }
                @if !covers.is_empty() { p.also { "It may also:" } ul { @for gate in covers { li { (text(gate)) } } } }
            }
        }
    }
}

fn details(Preview { facts, table, diff, .. }: &Preview) -> Markup {
    html! {
        @if !facts.is_empty() { dl { @for (name, value) in facts { dt { (text(name)) } dd { (lines(value)) } } } }
        @if let Some((columns, rows)) = table.split_first() {
            .scroll tabindex="0" role="region" aria-label="Table" {
                table {
                    thead { tr { @for name in columns { th scope="col" { (text(name)) } } } }
                    tbody { @for row in rows { tr { @for cell in row { td { (lines(cell)) } } } } }
                }
            }
            p.count { (counted(rows.len(), "row")) }
        }
        @if let Some(changes) = diff { (diff::view(changes)) }
    }
}

/// The short arguments come first, so that a flag is not hidden behind a long list.
fn calls_data(Challenge { arguments, action, .. }: &Challenge) -> Markup {
    let shown = |value: &Value| value.as_str().map_or_else(|| format!("{value:#}"), Into::into);
    let mut fields: Vec<_> =
        arguments.as_object().into_iter().flatten().map(|(name, value)| (name, value, shown(value))).collect();
    fields.sort_by_key(|(.., shown)| is_long(shown));
    html! {
        section.voice.call {
            h2 { "What the call holds" small { "The exact data that you approve." } }
            .quoted {
                @if fields.is_empty() { p { "It has no arguments." } }
                dl {
                    @for (name, value, shown) in fields {
                        dt { (text(name)) }
                        dd.data[!value.is_string()] { @if shown.is_empty() { i { "empty" } } (block(&shown)) }
                    }
                }
                @if let Some(action) = action { h3 { "It is about to do this" } .data { (block(&with_tilde(action))) } }
            }
        }
    }
}

fn is_long(words: &str) -> bool {
    words.len() > 600 || words.lines().nth(6).is_some()
}

fn block(words: &str) -> Markup {
    html! {
        @if is_long(words) {
            .scroll.long tabindex="0" { (lines(words)) }
            p.count {
                (counted(words.lines().count(), "line")) ", "
                (counted(words.chars().count(), "character"))
            }
        } @else {
            (lines(words))
        }
    }
}

fn hosts_facts(challenge: &Challenge) -> Markup {
    let gates = challenge.covered_gates();
    let listed = |name: &str, items: &[String]| {
        html! {
            @if !items.is_empty() { dt { (name) } dd { @for item in items { div { (place(item)) } } } }
        }
    };
    html! {
        dl {
            dt { "Plugin" } dd { (text(&challenge.plugin)) " " (text(&challenge.version)) }
            (listed("Asked by", challenge.person.as_slice()))
            (listed("Uses", &challenge.uses))
            (listed("Can act on", &challenge.targets))
            @if !gates.is_empty() { dt { "Also allows" } dd { (text(&gates.join(", "))) } }
            @if let Some(secret) = &challenge.secret {
                dt { "Secret" } dd { "Approved too, and not shown: " q { (text(&secret.fields.join(", "))) } }
            }
            dt { "Scope" }
            dd {
                @if challenge.action.is_some() { "This one step, once." } @else { "This exact call, once." }
                @if challenge.state.is_some() { " If what it depends on changes first, your approval is void." }
            }
        }
    }
}
