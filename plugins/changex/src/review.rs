//! Reports that show each active change in its paragraph, as that read when the change was made.

use std::rc::Rc;

use quick_xml::escape::{escape, partial_escape};

use crate::docx::Verdict;
use crate::journal::{Entry, ProvenanceSource};
use crate::op::{Beside, Destination, Emphasis, Op, Side};
use crate::redline::Redline;
use crate::refusal::Refusal;
use crate::search::around;
use crate::session::{Session, author_of};

/// Characters shown on each side of a change.
const CONTEXT: usize = 1000;
const STYLE: &str = "body{font:16px/1.5 Georgia,serif;max-width:48rem;margin:2rem auto;padding:0 1rem;color:#1c1c1c}\
    h1,.facts,.note{font-family:system-ui,sans-serif}h1{font-size:1.4rem}\
    section{border-top:1px solid #ccc;break-inside:avoid}.facts,.note{font-size:.85rem;color:#555}\
    .text{white-space:pre-wrap;overflow-wrap:anywhere}del{color:#a3161c;background:#fdecec}\
    ins{color:#0b5d2a;background:#e6f6ea}";

pub struct Report {
    title: String,
    changes: Vec<Change>,
}

struct Change {
    facts: Vec<String>,
    passage: Passage,
    notes: Vec<String>,
}

#[derive(Default)]
struct Passage {
    before: String,
    removed: String,
    added: String,
    after: String,
}

impl Report {
    pub fn new(session: &Session, file_name: &str, author: Option<&str>) -> Self {
        let mut redline = Redline::new(Rc::clone(&session.redline.docx));
        let changes = session.journal.active().map(|(revision, entry)| {
            let shown = entry.op().and_then(|op| {
                let op = redline.aim(op, session.place(revision))?;
                let passage = Passage::new(&redline, &op)?;
                redline.apply(&op, revision)?;
                Ok((passage, describe(&op)))
            });
            let (passage, note) = shown.unwrap_or_else(|refusal| {
                (Passage::default(), Some(format!("This change does not apply: {}", refusal.detail)))
            });
            let rationale = entry.event.provenance.rationale.as_ref().map(|rationale| format!("Why: {rationale}"));
            Change { facts: facts(entry, author), passage, notes: note.into_iter().chain(rationale).collect() }
        });
        Self { title: format!("ChangeX review of {file_name}"), changes: changes.collect() }
    }

    pub fn html(&self) -> String {
        let title = escape(&self.title);
        let mut page = format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width\">\n<title>{title}</title>\n<style>{STYLE}</style>\n\
             </head>\n<body>\n<h1>{title}</h1>\n<p class=\"note\">{}</p>\n",
            self.count()
        );
        for Change { facts, passage, notes } in &self.changes {
            page += &format!(
                "<section>\n<p class=\"facts\">{}</p>\n<p class=\"text\" dir=\"auto\">{}</p>\n",
                partial_escape(facts.join(" · ")),
                passage.marked(|text| partial_escape(text).into())
            );
            page.extend(notes.iter().map(|note| format!("<p class=\"note\">{}</p>\n", partial_escape(note))));
            page += "</section>\n";
        }
        page + "</body>\n</html>\n"
    }

    pub fn markdown(&self) -> String {
        let mut page = format!("# {}\n\n{}\n", markdown_text(&self.title), self.count());
        for Change { facts, passage, notes } in &self.changes {
            // The label keeps a paragraph's own start, such as "1." or "-", from being read as a list.
            page +=
                &format!("\n- {}\n\n  > Text: {}\n", markdown_text(&facts.join(" · ")), passage.marked(markdown_text));
            page.extend(notes.iter().map(|note| format!("\n  {}\n", markdown_text(note))));
        }
        page
    }

    fn count(&self) -> String {
        match self.changes.len() {
            0 => "No changes.".into(),
            1 => "1 change.".into(),
            count => format!("{count} changes."),
        }
    }
}

impl Passage {
    fn new(redline: &Redline, op: &Op) -> Result<Self, Refusal> {
        let added = match op {
            Op::InsertRow { cells, .. } => cells.join(" | "),
            _ => op.added_text().to_owned(),
        };
        let Some(node_id) = op.node_id() else { return Ok(Self { added, ..Self::default() }) };
        let paragraph = redline.paragraph(redline.find_even_deleted(node_id)?);
        let text = paragraph.text();
        let matched = match op.target() {
            Some((needle, occurrence)) => paragraph.range_in_text(&paragraph.select(needle, occurrence)?),
            None => 0..text.len(),
        };
        let removed = match op {
            Op::Replace { .. } | Op::Delete { .. } | Op::DeleteParagraph { .. } | Op::DeleteRow { .. } => matched,
            Op::Insert { .. } => matched.end..matched.end,
            _ => 0..0,
        };
        let (before, after) = around(&text, removed.clone(), CONTEXT);
        Ok(Self { before, after, removed: text[removed].into(), added })
    }

    /// Markdown gets these tags too: its own marks fail beside spaces and punctuation.
    fn marked(&self, escape: fn(&str) -> String) -> String {
        let tagged = |tag: &str, text: &str| match text {
            "" => String::new(),
            _ => format!("<{tag}>{}</{tag}>", escape(text)),
        };
        [escape(&self.before), tagged("del", &self.removed), tagged("ins", &self.added), escape(&self.after)].concat()
    }
}

fn facts(Entry { event, .. }: &Entry, author: Option<&str>) -> Vec<String> {
    let author = author_of(event, author);
    let model = event.provenance.agent.as_deref().filter(|model| *model != author);
    let source = match event.provenance.provenance_source {
        ProvenanceSource::Observed => "observed",
        ProvenanceSource::Declared => "declared",
    };
    let number = format!("Change {}", event.seq);
    let kind = event.op["kind"].as_str().unwrap_or_default();
    let facts = [number.as_str(), kind, &event.target.node_id, author, model.unwrap_or_default(), source, &event.ts];
    facts.into_iter().filter(|fact| !fact.is_empty()).map(Into::into).collect()
}

/// What an op did, where its text does not show that.
fn describe(op: &Op) -> Option<String> {
    match op {
        Op::Restyle { style, before, .. } => Some(format!("Style: {before} → {style}")),
        Op::InsertParagraph { .. } => Some("New paragraph".into()),
        Op::DeleteParagraph { .. } => Some("Paragraph deleted".into()),
        Op::MoveParagraph { to: Destination::Index { position }, .. } => {
            Some(format!("Paragraph moved to position {}", position.saturating_add(1)))
        }
        Op::MoveParagraph { to: Destination::Beside { beside: Beside { node_id, side } }, .. } => {
            Some(format!("Paragraph moved {} {node_id}", if *side == Side::After { "after" } else { "before" }))
        }
        Op::Comment { text, .. } => Some(format!("Comment: {text}")),
        Op::Reply { comment_id, text } => Some(format!("Reply to {comment_id}: {text}")),
        Op::ResolveThread { comment_id, resolved } => {
            Some(format!("Comment {comment_id} {}", if *resolved { "resolved" } else { "reopened" }))
        }
        Op::ResolveRevisions { verdict, revision_ids } => {
            let verdict = if *verdict == Verdict::Accept { "Accepted" } else { "Rejected" };
            Some(format!("{verdict} {} earlier revision(s)", revision_ids.len()))
        }
        Op::InsertRow { .. } => Some("New table row".into()),
        Op::DeleteRow { .. } => Some("Table row deleted".into()),
        Op::Format { props: Emphasis { bold, italic, underline }, text, .. } => {
            let stretch = text.as_ref().map(|text| format!(" of “{text}”")).unwrap_or_default();
            let switches = [("bold", bold), ("italic", italic), ("underline", underline)].into_iter();
            let set =
                switches.filter_map(|(name, on)| on.map(|on| format!("{name} {}", if on { "on" } else { "off" })));
            Some(format!("Format{stretch}: {}", set.collect::<Vec<_>>().join(", ")))
        }
        Op::Replace { .. } | Op::Delete { .. } | Op::Insert { .. } => None,
    }
}

fn markdown_text(text: &str) -> String {
    let mut escaped = String::new();
    for character in partial_escape(text).chars() {
        match character {
            '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '|' | '$' => escaped.extend(['\\', character]),
            '\n' => escaped += "<br>",
            _ if character.is_control() && character != '\t' => escaped.push(' '),
            _ => escaped.push(character),
        }
    }
    escaped
}
