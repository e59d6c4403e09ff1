//! The report as a person reads it, with what matters most at the top.

use std::collections::BTreeMap;

use bulkhead_policy::plugin::Plugin;
use bulkhead_policy::powers::{Extent, Power};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use super::Report;
use crate::commands::output::first_sentence;
use crate::commands::screen::wrapped;

/// Longer lines are hard to read, however wide the terminal is.
const MAX_COLUMNS: usize = 100;
const LABEL_COLUMNS: usize = 11;
const MAX_NAME_COLUMNS: usize = 28;

struct Page {
    lines: Vec<String>,
    columns: usize,
}

pub fn lines(report: &Report, plugin: &Plugin, columns: usize) -> Vec<String> {
    let mut page = Page { lines: Vec::new(), columns: columns.min(MAX_COLUMNS) };
    page.text(0, &format!("{} {}: {}", report.name, report.version, report.description));
    report.not_served.iter().for_each(|reason| page.refusal(0, &format!("Not served: {reason}")));
    page.powers(report, plugin);
    page.holds(report);
    page.requests(report);
    page.settings(report);
    page.tools(report);
    page.heading("PACKAGE");
    page.labelled("Publisher", LABEL_COLUMNS, [report.publisher.clone()]);
    page.lines.push(format!("  {}", report.key));
    page.labelled("Digest", LABEL_COLUMNS, [report.digest.clone()]);
    let limits: Vec<_> = report.limits.iter().map(|(key, limit)| format!("{key}={limit}")).collect();
    page.labelled("Limits", LABEL_COLUMNS, [limits.join(" ")]);
    page.lines
}

impl Page {
    fn powers(&mut self, report: &Report, plugin: &Plugin) {
        self.lines.push(String::new());
        for power in Power::ALL {
            let Extent { mut granted, lacking } = power.extent(plugin);
            let lacking: Vec<_> = lacking.iter().map(ToString::to_string).collect();
            granted.extend(granted.is_empty().then(|| "nothing".into()));
            granted.extend((!lacking.is_empty()).then(|| format!("(not granted: {})", lacking.join(", "))));
            self.labelled(power.label(), LABEL_COLUMNS, granted);
        }
        self.labelled(
            "Asks you",
            LABEL_COLUMNS,
            (!report.approval.is_empty()).then(|| format!("before {}", report.approval.join(", "))),
        );
        self.labelled("Note", LABEL_COLUMNS, report.notes.clone());
    }

    fn holds(&mut self, report: &Report) {
        let Some(first) = report.held.first() else { return };
        self.heading("ON HOLD, AS THIS VERSION ASKS FOR MORE");
        for held in &report.held {
            self.text(0, &held.key.to_string());
            held.new.iter().for_each(|new| self.labelled("  +", 4, [new.clone()]));
        }
        first.fault.iter().for_each(|fault| self.text(0, &format!("Everything is on hold: {fault}")));
        self.text(0, "To lift the hold, with the config as it is, run:");
        self.command(&first.lift);
    }

    fn requests(&mut self, report: &Report) {
        for (index, request) in report.requests.iter().enumerate() {
            self.heading(if index == 0 { "WHAT IT ASKS FOR" } else { "" });
            self.text(0, &request.key.to_string());
            self.labelled("  Wants to", LABEL_COLUMNS + 1, [request.requested.clone()]);
            for (index, right) in request.rights.iter().enumerate() {
                self.labelled(
                    if index == 0 { "  Allows    -" } else { "            -" },
                    LABEL_COLUMNS + 3,
                    [right.clone()],
                );
            }
            let instead = if report.held.iter().any(|held| held.key == request.key) { "on hold" } else { "nothing" };
            let granted = request.granted.iter().cloned().chain(request.granted.is_empty().then(|| instead.into()));
            self.labelled("  Granted", LABEL_COLUMNS + 1, granted);
            request.missing.iter().for_each(|command| self.command(command));
        }
    }

    fn settings(&mut self, report: &Report) {
        for (index, setting) in report.settings.iter().enumerate() {
            if index == 0 {
                self.heading("SETTINGS");
            }
            self.text(0, &format!("{} = {}", setting.key, setting.value.map_or("(not set)".into(), Value::to_string)));
            self.text(2, &first_sentence(setting.description));
        }
    }

    fn tools(&mut self, report: &Report) {
        let Some(widest) = report.tools.iter().map(|tool| tool.name.width()).max() else { return };
        self.heading("TOOLS");
        let mut withheld = BTreeMap::<&str, Vec<&str>>::new();
        for tool in &report.tools {
            match &tool.withheld {
                Some(reason) => withheld.entry(reason).or_default().push(&tool.name),
                None => {
                    self.labelled(&tool.name, (widest + 2).min(MAX_NAME_COLUMNS), [first_sentence(tool.description)])
                }
            }
        }
        for (reason, names) in withheld {
            self.heading("");
            self.text(0, &names.join(", "));
            self.refusal(2, &format!("Not offered: {reason}"));
        }
    }

    fn heading(&mut self, title: &str) {
        self.lines.push(String::new());
        self.lines.extend((!title.is_empty()).then(|| title.into()));
    }

    /// It is never broken, so that it can be pasted.
    fn command(&mut self, command: &str) {
        self.lines.push(format!("  {command}"));
    }

    /// The host's own words, which may end in a command.
    fn refusal(&mut self, indent: usize, reason: &str) {
        let (words, command) = reason
            .split_once("run: ")
            .map_or((reason.into(), None), |(words, command)| (format!("{words}run:"), Some(command)));
        self.text(indent, &words);
        command.into_iter().for_each(|command| self.command(command));
    }

    fn text(&mut self, indent: usize, text: &str) {
        self.labelled("", indent, [text.into()]);
    }

    /// Each item starts a line at `indent`. The label stands before the first, or above it if it is too wide.
    fn labelled(&mut self, label: &str, indent: usize, items: impl IntoIterator<Item = String>) {
        let (indent, mut label) = (indent.min(self.columns / 2), label);
        for item in items {
            if !label.is_empty() && label.width() >= indent {
                self.lines.push(std::mem::take(&mut label).into());
            }
            for piece in wrapped(&item, self.columns - indent) {
                let label = std::mem::take(&mut label);
                self.lines.push(format!("{label}{}{piece}", " ".repeat(indent - label.width())).trim_end().into());
            }
        }
    }
}
