//! What was read, changed, sent and refused, by day, plugin and file.

mod filter;
mod rows;
mod stretch;

use std::path::Path;

use anyhow::Result;
use bulkhead_engine::jobs::{self, Job};
use bulkhead_policy::home::Home;
use bulkhead_policy::text::counted;
use bulkhead_sys::paths;
use bulkhead_sys::terminal::harmless;
use jiff::ZonedDateTime;
use jiff::civil::Date;
use maud::{Markup, html};

use super::frame;
use super::text::{ago, local, place, text};
use crate::bundled;
use filter::{Filter, Kind};
use rows::Row;
use stretch::Stretch;

pub fn view(home: &Home, filter: &Filter) -> Result<Markup> {
    let (stretch, running) = (Stretch::read(home, filter)?, jobs::running(home));
    let content = html! {
        h1 { "Activity" }
        @if !running.is_empty() { (running_jobs(home, &running)) }
        (form(filter, bundled::catalog(home.clone()).names()))
        @if stretch.altered > 0 {
            .notice {
                p {
                    "The log is not intact. " (counted(stretch.altered, "record")) " of this stretch had been altered, "
                    "and cannot be shown. To check all of it, run:"
                }
                (frame::command(&home.command("audit verify")))
            }
        }
        @for (day, plugins) in stretch.days.iter().rev() {
            section.day {
                h2 { (day_name(*day)) }
                @let named = plugins.iter().filter(|(name, _)| !name.is_empty());
                @for (plugin, rows) in named.chain(plugins.get_key_value("")) {
                    .card.flush {
                        h3 { @if plugin.is_empty() { "Bulkhead" } @else { (text(plugin)) } }
                        ul.rows { @for one in rows { (row(one)) } }
                    }
                }
            }
        }
        @match (stretch.earlier, stretch.days.is_empty()) {
            (Some(before), _) => p.more {
                "This page sums up " (counted(stretch.records, "record")) ". "
                a.button href=(Filter { before: Some(before), ..filter.clone() }.address()) { "Show earlier ones" }
            },
            (None, true) if *filter == Filter::default() => (frame::empty("Nothing has happened yet", html! {
                p {
                    "Ask your assistant to work on a document. Each file that a plugin reads or changes then appears "
                    "here. If no assistant is connected yet, run:"
                }
                (frame::command(&home.command("setup")))
            })),
            (None, true) => (frame::empty("Nothing matches", html! {
                p { "Try another day or part of a file's name, or " a href="activity" { "show everything" } "." }
            })),
            (None, false) => {}
        }
    };
    Ok(frame::page("Activity", Some("Activity"), content))
}

fn form(filter: &Filter, mut plugins: Vec<String>) -> Markup {
    if !filter.plugin.is_empty() && !plugins.contains(&filter.plugin) {
        plugins.push(filter.plugin.clone());
    }
    html! {
        form.filters action="activity" role="search" {
            label { "Show" select name="kind" {
                @for (kind, label) in Kind::CHOICES {
                    option value=(kind.name()) selected[kind == filter.kind] { (label) }
                }
            } }
            label { "Plugin" select name="plugin" {
                option value="" { "All" }
                @for name in plugins { option value=(name) selected[name == filter.plugin] { (harmless(&name)) } }
            } }
            label { "Day" input type="date" name="day" value=(filter.day); }
            label.wide { "File" input type="search" name="file" value=(filter.file) placeholder="Part of its name"; }
            button { "Filter" }
        }
    }
}

fn running_jobs(home: &Home, running: &[Job]) -> Markup {
    html! {
        section.card.jobs {
            h2 { "Running now" }
            @for job in running {
                p {
                    strong { (text(&job.plugin)) } " runs " code { (text(&job.command)) }
                    @if let Some(subject) = &job.working_on { " on " q { (text(subject)) } }
                    @if let Some(started) = job.started { ", started " (ago(started)) }
                    @if job.state == "stopping" { ". It is being stopped." } @else { ". To stop it, run:" }
                }
                @if job.state != "stopping" { (frame::command(&home.command(&format!("jobs stop {}", job.id)))) }
            }
        }
    }
}

fn row(Row { kind, verb, subject, is_file, tools, time, times, undo }: &Row) -> Markup {
    let name = paths::name(Path::new(subject));
    html! {
        li {
            span class={ "tag " (kind.name()) } { (verb) }
            span.subject {
                @match subject.strip_suffix(name).filter(|_| *is_file && !name.is_empty()) {
                    Some(folder) => {
                        a href=(Filter { file: subject.clone(), ..Filter::default() }.address()) { (text(name)) }
                        small { (place(folder)) }
                    }
                    None => (text(subject)),
                }
            }
            span.by { (text(&tools.join(", "))) @if *times > 1 { small { (times) " times" } } }
            time datetime=(time) { (local(*time, "%H:%M")) }
            span.back { @if let Some(id) = undo { a.button href={ "undo?id=" (id) } { "Undo…" } } }
        }
    }
}

fn day_name(day: Date) -> String {
    let (today, whole) = (ZonedDateTime::now().date(), day.strftime("%A, %-d %B %Y"));
    match day {
        _ if day == today => format!("Today · {whole}"),
        _ if today.yesterday().is_ok_and(|yesterday| day == yesterday) => format!("Yesterday · {whole}"),
        _ => whole.to_string(),
    }
}
