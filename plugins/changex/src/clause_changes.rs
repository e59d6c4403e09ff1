//! A file's revisions, grouped by the clause that each is in.

use std::cell::OnceCell;

use serde::Serialize;

use crate::docx::{Location, Pending, PendingKind, Tag, Verdict};
use crate::preview::preview;
use crate::redline::Redline;

#[derive(Clone, Default, PartialEq, Eq, Serialize)]
pub struct Clause {
    /// Its number, or a place such as "header".
    pub clause: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub heading: String,
}

#[derive(Serialize)]
pub struct Change {
    pub kind: PendingKind,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub deleted: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub inserted: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub formatted: String,
    /// What the text does not tell.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
}

/// Tells which clause a revision of the source is in.
pub struct Clauses<'a> {
    redline: &'a Redline,
    /// For each node, the nearest at or before it with a number, and that with a heading.
    starts: Vec<[Option<usize>; 2]>,
    rejected: OnceCell<Option<Redline>>,
}

impl<'a> Clauses<'a> {
    pub fn of(redline: &'a Redline) -> Self {
        let mut clauses = Self { redline, starts: Vec::new(), rejected: OnceCell::new() };
        let mut current = [None; 2];
        for node in 0..redline.docx.nodes.len() {
            if redline.heading_level(node).is_some() {
                current = [None, Some(node)];
            }
            if clauses.number(node).is_some() {
                current[0] = Some(node);
            }
            clauses.starts.push(current);
        }
        clauses
    }

    pub fn around(&self, pending: &Pending) -> Clause {
        let place = |name: &str| Clause { clause: name.into(), ..Clause::default() };
        let Some(node) = self.redline.docx.node_of_revision(pending) else { return place("styles and lists") };
        let [numbered, heading] = self.starts[node];
        match self.redline.docx.parts[pending.part].location {
            Location::Header => place("header"),
            Location::Footer => place("footer"),
            Location::Footnote => place("footnotes"),
            Location::Endnote => place("endnotes"),
            _ => {
                let number = self.former_number(node).or_else(|| self.number(numbered?));
                let heading = heading.map(|node| preview(&self.redline.paragraph(node).shown()).0);
                let unnumbered = if heading.is_some() { "" } else { "opening" };
                Clause { clause: number.unwrap_or(unnumbered.into()), heading: heading.unwrap_or_default() }
            }
        }
    }

    fn number(&self, node: usize) -> Option<String> {
        let counted = self.redline.number(node).map(|it| it.citation()).filter(|it| *it != "•");
        let typed = || {
            let source =
                self.redline.docx.copies_of(node).next().filter(|_| self.redline.location(node) == Location::Body)?;
            typed_number(source.outermost(Tag::Text).next()?.content())
        };
        counted.or_else(typed).map(|it| it.trim_end_matches('.').into())
    }

    /// For a clause that is deleted, and so has no number any more.
    fn former_number(&self, node: usize) -> Option<String> {
        self.redline.list_item(node).filter(|_| self.redline.number(node).is_none())?;
        let rejected = self.rejected.get_or_init(|| self.redline.source().with_all(Verdict::Reject).ok()).as_ref()?;
        let number = rejected.number(node).map(|it| it.citation().trim_end_matches('.')).filter(|it| *it != "•")?;
        Some(format!("former {number}"))
    }
}

impl Change {
    pub fn of(pending: &Pending, redline: &Redline) -> Self {
        let xml = &redline.docx.part(pending.part).xml;
        let [deleted, inserted, formatted] =
            [Tag::Deletion, Tag::Insertion, Tag::Run].map(|tag| pending.text(tag, xml));
        Self { kind: pending.kind, deleted, inserted, formatted, changes: pending.changes(xml) }
    }
}

/// A clause number that was typed at the start of a text, such as "4." or "4.2".
pub fn typed_number(text: &str) -> Option<&str> {
    let first = text.split_whitespace().next()?;
    let is_number = first.contains('.')
        && first.trim_end_matches('.').split('.').all(|it| it.len() <= 2 && it.parse::<u8>().is_ok());
    is_number.then_some(first)
}

/// Joins the neighbours that are in one clause.
pub fn grouped<T>(changes: impl Iterator<Item = (Clause, T)>) -> Vec<(Clause, Vec<T>)> {
    let mut groups = Vec::<(Clause, Vec<T>)>::new();
    for (clause, change) in changes {
        match groups.last_mut().filter(|(last, _)| *last == clause) {
            Some((_, changes)) => changes.push(change),
            None => groups.push((clause, vec![change])),
        }
    }
    groups
}
