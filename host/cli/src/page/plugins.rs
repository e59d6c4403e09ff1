//! What each plugin asks for, has, lacks and has on hold. The page only shows the commands that change that.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Error, Result};
use bulkhead_policy::catalog::{Catalog, publisher_name};
use bulkhead_policy::ceiling::Ceiling;
use bulkhead_policy::config::Config;
use bulkhead_policy::environment::Environment;
use bulkhead_policy::grants;
use bulkhead_policy::holds::Holds;
use bulkhead_policy::home::Home;
use bulkhead_policy::kinds::{Health, Request};
use bulkhead_policy::plugin::Plugin;
use bulkhead_policy::powers::Power;
use bulkhead_policy::served::{self, Run, Served};
use bulkhead_policy::text::{capitalised, counted};
use maud::{Markup, html};
use serde::Deserialize;

use super::frame;
use super::text::{place, text};
use crate::bundled;

const DOCTORS_PATIENCE: Duration = Duration::from_secs(180);

struct Survey {
    catalog: Catalog,
    config: Config,
    ceiling: Option<Ceiling>,
    served: Served,
}

/// A line of `bulkhead doctor --json`.
#[derive(Deserialize)]
struct Check {
    status: Health,
    subject: String,
    message: String,
}

pub fn view(home: &Home) -> Result<Markup> {
    let catalog = bundled::catalog(home.clone());
    let (config, ceiling) = (catalog.config()?, Ceiling::of(home)?);
    let run = Run { environment: Environment::of_process(), ..Run::default() };
    let served = served::decide(&config, &run, &catalog, home, ceiling.as_ref())?;
    let names = BTreeSet::from_iter(catalog.names().into_iter().chain(config.plugins.keys().cloned()));
    let (used, others): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| config.plugins.contains_key(name));
    let survey = Survey { catalog, config, ceiling, served };
    let content = html! {
        h1 { "Plugins" }
        p.lead {
            "A plugin gets only what it asks for and you have granted. "
            "This page grants nothing: copy a command, and run it in a terminal."
            @if let Some(ceiling) = &survey.ceiling {
                " The policy in " (text(&ceiling.authority.file.to_string_lossy())) " limits what you can grant."
            }
        }
        @if used.is_empty() {
            (frame::empty("No plugin is in use", html! {
                p { "To choose a folder for your documents and connect your assistant, run:" }
                (frame::command(&home.command("setup")))
            }))
        }
        @for name in &used { (survey.card(name)) }
        @if !others.is_empty() { h2 { "Not in use" } }
        @for name in &others { details.unused { summary { (text(name)) } (survey.card(name)) } }
        section.card.checks {
            h2 { "Checks" }
            p.pending { "Checking the setup…" }
            (frame::LATER)
        }
    };
    Ok(frame::page("Plugins", Some("Plugins"), content))
}

impl Survey {
    fn card(&self, name: &str) -> Markup {
        let failure = self.served.failures.iter().find(|failure| failure.plugin == name).map(|failure| &failure.reason);
        let bound = self.catalog.load(name, &self.config).and_then(|installed| {
            let (environment, ceiling) = (Environment::of_process(), self.ceiling.as_ref());
            let plugin = Plugin::bind(&installed, &self.config, &environment, &self.catalog.home, ceiling);
            Ok((plugin.map_err(Error::msg)?, installed.holds))
        });
        let reason = bound.as_ref().err().map(|fault| format!("{fault:#}")).or(failure.cloned());
        html! {
            article.card.about {
                header {
                    h2 { (text(name)) }
                    @if let Ok((Plugin { package, .. }, _)) = &bound {
                        @let publisher = publisher_name(package, &self.config);
                        small { (text(&package.manifest.version)) " · " (text(&publisher)) }
                    }
                    @if self.served.plugin(name).is_some() { span.tag.good { "In use" } }
                }
                @if let Some(reason) = reason { p.notice { "It is not served: " (text(&reason)) } }
                @if let Ok((plugin, holds)) = &bound { (powers(plugin)) (requests(plugin, holds)) }
            }
        }
    }
}

fn powers(plugin: &Plugin) -> Markup {
    let (manifest, gates) = (plugin.manifest(), plugin.closed_gates());
    let offered = manifest.tools.iter().filter(|tool| plugin.offers(tool)).count();
    html! {
        p { q { (text(&manifest.description)) } }
        dl {
            @for power in Power::ALL {
                @let granted = power.extent(plugin).granted;
                dt { (power.label()) }
                dd { @if granted.is_empty() { span.none { "Nothing" } } @for one in granted { div { (place(&one)) } } }
            }
            dt { "Offers" } dd { (offered) " of its " (counted(manifest.tools.len(), "tool")) }
            dt { "Asks you first" }
            dd { @if gates.is_empty() { span.none { "Never" } } @else { (text(&gates.join(", "))) } }
        }
    }
}

fn requests(plugin: &Plugin, holds: &Holds) -> Markup {
    let (advisor, manifest) = (&plugin.advisor, plugin.manifest());
    let (requests, cuts) = (grants::requests(manifest), Vec::from_iter(advisor.policy_cuts()));
    html! {
        @if !advisor.held.is_empty() {
            .notice {
                p { strong { "On hold." } " This version could do more with these than you granted them for:" }
                ul { @for key in &advisor.held { li {
                    code { (text(&key.to_string())) } " " (text(&holds.what_is_new(key, manifest).join("; ")))
                } } }
                p { "To allow that, run:" }
                (frame::command(&advisor.lift_command()))
            }
        }
        @if !cuts.is_empty() { ul.notice { @for cut in cuts { li { (text(&capitalised(&cut))) "." } } } }
        @if !requests.is_empty() {
            h3 { "What it asks for" }
            ul.asks { @for one in &requests { (request(plugin, one)) } }
        }
    }
}

fn request(plugin: &Plugin, request: &Request) -> Markup {
    let (advisor, key, granted) = (&plugin.advisor, &request.key, plugin.granted(request));
    let (is_held, is_barred) = (advisor.held.contains(key), granted.is_empty() && advisor.policy_on(key).is_some());
    let (class, state) = match granted.is_empty() {
        _ if is_held => ("refused", "On hold"),
        _ if is_barred => ("refused", "Not allowed"),
        true => ("any", "Lacks"),
        false => ("good", "Has"),
    };
    html! {
        li {
            span class={ "tag " (class) } { (state) }
            div {
                p { (text(&capitalised(&request.summary))) }
                @for one in &granted { small { (place(one)) } }
                @if is_barred { small { "This computer's policy does not allow it." } }
                @if !request.rights.is_empty() {
                    details { summary { "In detail" } ul { @for right in &request.rights { li { (text(right)) } } } }
                }
                @if !granted.is_empty() {
                    @let revoke = advisor.home.command(&format!("revoke {} {key}", plugin.name()));
                    details { summary { "Take it back" } (frame::command(&revoke)) }
                } @else if let Some(command) = plugin.missing(request).filter(|_| !is_held && !is_barred) {
                    (frame::command(&command))
                }
            }
        }
    }
}

/// `doctor` has a process of its own, as it checks with the few variables that a client would pass on.
pub async fn findings(home: Home) -> Markup {
    let run = async {
        let mut doctor = tokio::process::Command::new(std::env::current_exe()?);
        doctor.args(["doctor", "--json"]).stdin(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
        if home.has_other_config() {
            doctor.arg("--config").arg(home.config_file());
        }
        let printed = tokio::time::timeout(DOCTORS_PATIENCE, doctor.output()).await.context("they took too long")??;
        let checks = serde_json::from_slice::<Vec<Check>>(&printed.stdout)?;
        anyhow::Ok(checks.into_iter().partition::<Vec<_>, _>(|check| check.status == Health::Ok))
    };
    let listed = |checks: &[Check]| {
        html! {
            ul.asks { @for Check { status, subject, message } in checks { li {
                @match status {
                    Health::Ok => span.tag.good { "Good" },
                    Health::Warning => span.tag.changed { "Warning" },
                    Health::Failed => span.tag.refused { "Failed" },
                }
                div { p { (text(subject)) } small { (text(&capitalised(message))) } }
            } } }
        }
    };
    html! {
        .findings {
            @match run.await {
                Ok((passed, others)) => {
                    @if others.is_empty() {
                        p { "All is well." }
                    } @else {
                        p.none { "Some of these words may be a plugin's own. Read a command before you run it." }
                    }
                    (listed(&others))
                    details { summary { (counted(passed.len(), "check")) " passed" } (listed(&passed)) }
                }
                Err(fault) => {
                    p { "The checks did not finish: " (text(&format!("{fault:#}"))) ". To see why, run:" }
                    (frame::command(&home.command("doctor")))
                }
            }
        }
    }
}
