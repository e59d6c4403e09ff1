//! The table of changes by clause. It has only what the saved file shows.

use std::ops::Range;

use quick_xml::escape::escape;

use super::markdown_text;
use super::notes::describe;
use crate::clause_changes::{Change, Clause, Clauses, grouped};
use crate::docx::{Element, Pending, PendingKind, Tag, plain_text};
use crate::redline::Redline;
use crate::search::around;

/// Characters shown on each side of a change, and of a long one.
const CONTEXT: usize = 40;
const LONGEST: usize = 600;

pub struct Table(Vec<(Clause, Vec<Row>)>);

struct Row {
    author: String,
    change: Change,
    context: (String, String),
}

impl Table {
    pub fn of(saved: &Redline) -> Self {
        let clauses = Clauses::of(saved);
        let row = |it: &Pending| Row {
            author: it.author.clone(),
            change: Change::of(it, saved),
            context: context(it, saved),
        };
        Self(grouped(saved.pending().map(|(_, pending)| (clauses.around(pending), row(pending)))))
    }

    pub fn html(&self) -> String {
        let text = |text: &str| escape(text).into_owned();
        let mut html = String::new();
        for (clause, rows) in &self.0 {
            for (index, row) in rows.iter().enumerate() {
                let name = format!("<th scope=\"rowgroup\" rowspan=\"{}\">{}</th>", rows.len(), text(&name(clause)));
                let name = if index == 0 { &name } else { "" };
                html += &format!(
                    "<tr>{name}<td dir=\"auto\">{}</td><td><bdi>{}</bdi></td></tr>\n",
                    row.marked(text),
                    text(&row.author)
                );
            }
        }
        match html.is_empty() {
            true => html,
            false => format!(
                "<section class=\"changes\"><h2>Changes by clause</h2>\n<table><thead><tr><th>Clause</th><th>Change</th>\
                 <th>By</th></tr></thead>\n{html}</table></section>\n"
            ),
        }
    }

    pub fn markdown(&self) -> String {
        let rows = self.0.iter().flat_map(|(clause, rows)| rows.iter().map(move |row| (clause, row)));
        let line = |(clause, row): (_, &Row)| {
            format!(
                "| {} | {} | {} |\n",
                markdown_text(&name(clause)),
                row.marked(markdown_text),
                markdown_text(&row.author)
            )
        };
        "| Clause | Change | By |\n|---|---|---|\n".to_owned() + &rows.map(line).collect::<String>()
    }
}

impl Row {
    fn marked(&self, escape: impl Fn(&str) -> String) -> String {
        let Change { kind, deleted, inserted, formatted, changes } = &self.change;
        let tagged = |tag: &str, text: &str| match text.replace('\t', " | ").replace('\n', " ¶ ") {
            text if text.is_empty() => text,
            text => format!("<{tag}>{}</{tag}>", escape(&around(&text, 0..0, LONGEST).1)),
        };
        let is_wording = matches!(kind, PendingKind::Insertion | PendingKind::Deletion | PendingKind::Replacement);
        let label = if is_wording { String::new() } else { format!("{}: ", describe(*kind)) };
        let deleted = if *kind == PendingKind::Move && deleted.trim() == inserted.trim() { "" } else { deleted };
        let details = if changes.is_empty() { String::new() } else { format!(" ({})", changes.join("; ")) };
        let text = [tagged("del", deleted), tagged("ins", inserted), tagged("q", formatted)].concat();
        [label, escape(&self.context.0), text, escape(&self.context.1), escape(&details)].concat()
    }
}

fn name(Clause { clause, heading }: &Clause) -> String {
    if heading.starts_with(clause.as_str()) { heading.clone() } else { format!("{clause} {heading}").trim().into() }
}

/// The words that stand around a change of wording, once all is accepted.
fn context(pending: &Pending, saved: &Redline) -> (String, String) {
    let xml = &saved.docx.part(pending.part).xml;
    let texts: Vec<_> =
        pending.elements.iter().map(|id| xml.get(*id)).filter(|it| it.child(Tag::Run).is_some()).collect();
    let paragraph = texts.first().and_then(|first| first.ancestors().find(|it| it.tag() == Tag::Paragraph));
    let (Some(paragraph), false) = (paragraph, pending.kind == PendingKind::Move) else { return Default::default() };
    let last = texts.iter().rfind(|it| paragraph.span().contains(&it.span().start)).unwrap_or(&texts[0]);
    let text_in = |span: Range<usize>| {
        let is_live = |run: &Element| {
            span.contains(&run.span().start) && run.parent().is_some_and(|it| it.tag() != Tag::Deletion)
        };
        paragraph.outermost(Tag::Run).filter(is_live).flat_map(Element::children).map(plain_text).collect::<String>()
    };
    let (lead, trail) = (text_in(0..texts[0].span().start), text_in(last.span().end..usize::MAX));
    let (before, after) = around(&[&*lead, &trail].concat(), lead.len()..lead.len(), CONTEXT);
    // A person reads this, so it is cut between words.
    let cut_before = before.split_once(' ').filter(|_| before != lead).map(|(_, words)| format!("…{words}"));
    let cut_after = after.rsplit_once(' ').filter(|_| after != trail).map(|(words, _)| format!("{words}…"));
    (cut_before.unwrap_or(before), cut_after.unwrap_or(after))
}
