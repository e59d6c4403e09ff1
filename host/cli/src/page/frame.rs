//! What all views share.

use anyhow::Result;
use bulkhead_engine::approvals::Approvers;
use bulkhead_policy::home::Home;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::site::Access;
use super::text::text;

/// Stands for a part that is sent after the rest. No escaped text can hold it.
pub const LATER: PreEscaped<&str> = PreEscaped("<!--later-->");

const VIEWS: [(&str, &str); 3] = [("Waiting", "./"), ("Activity", "activity"), ("Plugins", "plugins")];

/// `view` is the one to mark. Without it, nothing leads to the others.
pub fn page(title: &str, view: Option<&str>, content: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (title) " · Bulkhead" }
                link rel="icon" href="icon.svg";
                link rel="stylesheet" href="page.css";
                script type="module" async src="page.js" {}
            }
            body {
                a.skip href="#content" { "Skip to the content" }
                header.top {
                    span.brand { img src="icon.svg" alt="" width="24" height="24"; "Bulkhead" }
                    @if let Some(current) = view {
                        nav aria-label="Views" {
                            @for (name, address) in VIEWS {
                                a href=(address) aria-current=[(name == current).then_some("page")] { (name) }
                            }
                        }
                    }
                    span.where { "Runs on this computer" }
                }
                main #content tabindex="-1" { (content) }
            }
        }
    }
}

pub fn fault(access: &Access, sentence: &str) -> Markup {
    let content = empty("This cannot be shown", html! { p { (text(sentence)) } });
    page("Not shown", (*access == Access::Owner).then_some(""), content)
}

pub fn empty(heading: &str, next: Markup) -> Markup {
    html! { section.card.empty { h2 { (heading) } (next) } }
}

/// Only for a command that Bulkhead has put together.
pub fn command(line: &str) -> Markup {
    html! { .command { code { (text(line)) } button type="button" data-copy=(line) { "Copy" } } }
}

pub fn has_passkey(home: &Home) -> Result<bool> {
    Ok(!Approvers::new(home).passkey_ids()?.is_empty())
}

/// Buttons that sign, or else the way to a passkey and the `arguments` that do the same in a terminal.
pub fn actions(home: &Home, buttons: Markup, arguments: &str) -> Result<Markup> {
    Ok(html! {
        @if has_passkey(home)? {
            .actions { (buttons) }
        } @else {
            .notice {
                p { "To sign here, you need a passkey. Make one in a terminal, and then load this page again:" }
                (command(&home.command("approver passkey")))
                p { "Or do this in the terminal:" }
                (command(&home.command(arguments)))
            }
        }
        (status())
    })
}

/// The script says here what has become of a deed.
pub fn status() -> Markup {
    html! { p #status role="status" tabindex="-1" {} }
}
