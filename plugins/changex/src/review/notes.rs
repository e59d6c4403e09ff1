//! The notes in the margin of the HTML review: who changed what and why, and the comments.

use std::collections::{BTreeSet, HashMap};

use quick_xml::escape::escape;

use super::{Change, Report};
use crate::docx::{Element, ElementId, Pending, PendingKind};
use crate::redline::{Redline, Remark, Revision, Saved, Thread};
use crate::refusal::Refusal;

const COLOURS: usize = 6;

/// What a note is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Topic {
    Event(Revision),
    /// An index into the saved file's revisions.
    Earlier(usize),
    Thread(usize),
}

pub struct Notes<'a> {
    report: &'a Report,
    saved: &'a Saved,
    document: &'a Redline,
    threads: Vec<Thread>,
    thread_by_id: HashMap<String, usize>,
    earlier: HashMap<(usize, ElementId), usize>,
    numbers: HashMap<Topic, usize>,
    /// In the order of their first appearance, which gives them their colours.
    authors: Vec<String>,
    /// The notes for what was written since the margin was last taken.
    pub margin: String,
}

impl<'a> Notes<'a> {
    /// `document` is the saved file, opened again.
    pub fn new(report: &'a Report, saved: &'a Saved, document: &'a Redline) -> Result<Self, Refusal> {
        let threads = document.threads(&[])?;
        let thread_by_id =
            threads.iter().zip(0..).map(|(thread, index)| (thread.first.comment_id.clone(), index)).collect();
        let revisions = document.docx.revisions().iter().zip(0..);
        let earlier =
            revisions.flat_map(|(pending, index)| pending.elements.iter().map(move |id| ((pending.part, *id), index)));
        let (numbers, authors, margin) = Default::default();
        Ok(Self {
            report,
            saved,
            document,
            threads,
            thread_by_id,
            earlier: earlier.collect(),
            numbers,
            authors,
            margin,
        })
    }

    pub fn revision(&self, part: usize, element: Element) -> Option<Topic> {
        let event =
            element.attribute("id").and_then(|id| self.saved.events.get(&*id)).filter(|_| self.report.has_journal);
        event
            .map(|event| Topic::Event(*event))
            .or_else(|| self.earlier.get(&(part, element.id)).map(|index| Topic::Earlier(*index)))
    }

    /// The thread of a comment's reference or range marker. A reply's has none.
    pub fn thread(&self, marker: Element) -> Option<Topic> {
        self.thread_by_id.get(&format!("c:{}", marker.attribute("id")?)).map(|index| Topic::Thread(*index))
    }

    /// The mark in the text that points to a note. The note joins the margin the first time.
    pub fn reference(&mut self, topic: Topic) -> String {
        let (next, class) = (self.numbers.len() + 1, self.class(&self.author(topic)));
        let number = *self.numbers.entry(topic).or_insert(next);
        if number == next {
            let note = self.note(topic, &format!("{number}. "));
            self.margin += &note;
        }
        format!("<sup class=\"ref {class}\">{number}</sup>")
    }

    pub fn class(&mut self, author: &str) -> String {
        let index = self.authors.iter().position(|known| known == author).unwrap_or_else(|| {
            self.authors.push(author.into());
            self.authors.len() - 1
        });
        format!("author{}", index % COLOURS)
    }

    /// The notes on events and threads that have no mark in the text, such as a verdict on earlier revisions.
    pub fn unplaced(&mut self) -> String {
        let threads = (0..self.threads.len()).map(Topic::Thread);
        let shown_as_comments: BTreeSet<_> = self.saved.comments.keys().collect();
        let events = self
            .report
            .changes
            .keys()
            .filter(|event| !shown_as_comments.contains(event))
            .map(|event| Topic::Event(*event));
        let topics: Vec<_> = events.chain(threads).filter(|topic| !self.numbers.contains_key(topic)).collect();
        topics.into_iter().map(|topic| self.note(topic, "")).collect()
    }

    pub fn legend(&self) -> String {
        let name = |(index, author)| format!("<span class=\"who author{}\">{}</span>", index % COLOURS, escape(author));
        self.authors.iter().enumerate().map(name).collect::<Vec<_>>().join(" · ")
    }

    fn author(&self, topic: Topic) -> String {
        match topic {
            Topic::Event(event) => self.report.changes[&event].author.clone(),
            Topic::Earlier(index) => self.document.docx.revisions()[index].author.clone(),
            Topic::Thread(index) => self.threads[index].first.author.clone(),
        }
    }

    fn note(&mut self, topic: Topic, label: &str) -> String {
        let (author, report) = (self.author(topic), self.report);
        let class = self.class(&author);
        let (kind, facts, body) = match topic {
            Topic::Event(event) => {
                let change @ Change { passage, notes, .. } = &report.changes[&event];
                let is_hidden = label.is_empty() && !(passage.removed.is_empty() && passage.added.is_empty());
                let passage = is_hidden
                    .then(|| format!("<p>Later overtaken: {}</p>", passage.marked(|text| escape(text).into(), false)));
                let notes = notes.iter().map(|note| format!("<p dir=\"auto\">{}</p>", escape(note)));
                ("change", change.provenance(), passage.into_iter().chain(notes).collect())
            }
            Topic::Earlier(index) => {
                let Pending { part, kind, elements, .. } = &self.document.docx.revisions()[index];
                let round = if report.has_journal { " · from an earlier round" } else { "" };
                let date = self.document.docx.parts[*part].xml.get(elements[0]).attribute("date");
                ("change", format!("{} · {}{round}", describe(*kind), minute(date.as_deref())), String::new())
            }
            Topic::Thread(index) => {
                let authors: Vec<_> = self.threads[index].replies.iter().map(|reply| reply.author.clone()).collect();
                let classes: Vec<_> = authors.iter().map(|author| self.class(author)).collect();
                let Thread { first, replies, resolved, .. } = &self.threads[index];
                let text = |remark: &Remark| format!("<p dir=\"auto\">{}</p>", escape(&remark.text));
                let reply = |(reply, class): (&Remark, String)| {
                    format!(
                        "<div class=\"reply {class}\">{}{}</div>",
                        byline("", &reply.author, &minute(reply.date.as_deref())),
                        text(reply)
                    )
                };
                let facts = format!(
                    "{} · {}",
                    if *resolved { "Resolved comment" } else { "Comment" },
                    minute(first.date.as_deref())
                );
                ("comment", facts, text(first) + &replies.iter().zip(classes).map(reply).collect::<String>())
            }
        };
        format!("<div class=\"note {kind} {class}\">{}{body}</div>", byline(label, &author, &facts))
    }
}

fn byline(label: &str, author: &str, facts: &str) -> String {
    format!(
        "<p><span class=\"who\">{label}<bdi>{}</bdi></span> <span class=\"facts\">{}</span></p>",
        escape(author),
        escape(facts)
    )
}

/// A timestamp without its seconds.
pub fn minute(timestamp: Option<&str>) -> String {
    timestamp.map_or("no date".into(), |timestamp| timestamp.chars().take(16).collect::<String>().replace('T', " "))
}

pub fn describe(kind: PendingKind) -> &'static str {
    match kind {
        PendingKind::Insertion => "Insertion",
        PendingKind::Deletion => "Deletion",
        PendingKind::Replacement => "Replacement",
        PendingKind::Move => "Move",
        PendingKind::Formatting => "Formatting",
        PendingKind::RowInsertion => "New row",
        PendingKind::RowDeletion => "Deleted row",
        PendingKind::Cell => "Change of cells",
        PendingKind::ContentControl => "Content control",
        PendingKind::Style => "Change of a style",
        PendingKind::Numbering => "Change of a list",
    }
}
