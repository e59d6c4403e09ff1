//! Reports for people. The Markdown one lists each active change in its paragraph, as that read at the time.

mod html;
mod notes;
mod table;

use std::collections::BTreeMap;
use std::rc::Rc;

use quick_xml::escape::partial_escape;

pub use table::Table;

use crate::docx::{Tag, Verdict};
use crate::journal::{Event, ProvenanceSource, file_name};
use crate::op::{Addition, Beside, Destination, Emphasis, Op, Side};
use crate::redline::{Redline, Revision, Saved};
use crate::refusal::Refusal;
use crate::search::around;
use crate::session::{Session, author_of};
use crate::wording::differences;

/// Characters shown on each side of a change.
const CONTEXT: usize = 1000;
const LISTED_REVISIONS: usize = 20;

pub struct Report {
    title: String,
    changes: BTreeMap<Revision, Change>,
    doubt: Option<String>,
    has_journal: bool,
}

struct Change {
    event: Event,
    author: String,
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
                redline.apply(&op, revision, entry.rules())?;
                Ok((passage, describe(&op, &redline)))
            });
            let (passage, note) = shown.unwrap_or_else(|refusal| {
                (Passage::default(), Some(format!("This change does not apply: {}", refusal.detail)))
            });
            let rationale = entry.event.provenance.rationale.as_ref().map(|rationale| format!("Why: {rationale}"));
            let (event, author) = (entry.event.clone(), author_of(&entry.event, author).into());
            (revision, Change { event, author, passage, notes: note.into_iter().chain(rationale).collect() })
        });
        Self {
            title: format!("ChangeX review of {file_name}"),
            changes: changes.collect(),
            doubt: session.journal.doubt(),
            has_journal: true,
        }
    }

    /// With nothing from the journal, which has rationales and the offers that were taken back.
    pub fn for_other_side(file_name: &str) -> Self {
        let name = file_name.rsplitn(3, '.').last().unwrap_or_default();
        Self { title: format!("Changes to {name}"), changes: BTreeMap::new(), doubt: None, has_journal: false }
    }

    pub fn html(&self, saved: Saved) -> Result<String, Refusal> {
        html::render(self, saved)
    }

    pub fn markdown(&self) -> String {
        let mut page = format!("# {}\n\n{}\n", markdown_text(&self.title), markdown_text(&self.summary()));
        for change @ Change { event, author, passage, notes } in self.changes.values() {
            let kind = event.op["kind"].as_str().unwrap_or_default();
            page += &format!(
                "\n- {}\n",
                markdown_text(&[&change.provenance(), kind, &event.target.node_id, author].join(" · "))
            );
            // The label keeps a paragraph's own start, such as "1." or "-", from being read as a list.
            let text = Some(passage.marked(markdown_text, true)).filter(|text| !text.is_empty());
            page.extend(text.map(|text| format!("\n  > Text: {text}\n")));
            page.extend(notes.iter().map(|note| format!("\n  {}\n", markdown_text(note))));
        }
        page
    }

    fn summary(&self) -> String {
        let count = match self.changes.len() {
            _ if !self.has_journal => String::new(),
            0 => "No changes in this round.".into(),
            1 => "1 change in this round.".into(),
            count => format!("{count} changes in this round."),
        };
        [count].into_iter().chain(self.doubt.clone()).collect::<Vec<_>>().join(" ")
    }
}

impl Change {
    fn provenance(&self) -> String {
        let Event { seq, ts, provenance, .. } = &self.event;
        let model = provenance.agent.as_deref().filter(|model| *model != self.author);
        let source = match provenance.provenance_source {
            ProvenanceSource::Observed => "observed",
            ProvenanceSource::Declared => "declared",
        };
        let (number, time) = (format!("Change {seq}"), notes::minute(Some(ts)) + " UTC");
        [Some(&*number), Some(&time), model, Some(source)].into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }
}

impl Passage {
    fn new(redline: &Redline, op: &Op) -> Result<Self, Refusal> {
        let mut added = match op {
            Op::InsertRow { cells, .. } => cells.join(" | "),
            Op::InsertTable { rows, .. } => rows.iter().map(|row| row.join(" | ")).collect::<Vec<_>>().join("\n"),
            _ => op.added_text().to_owned(),
        };
        let Some(node_id) = op.node_id() else { return Ok(Self { added, ..Self::default() }) };
        let paragraph = redline.paragraph(redline.find_even_deleted(node_id)?);
        let text = paragraph.shown();
        let matched = match op.target() {
            Some((needle, occurrence)) => paragraph.range_in_text(&paragraph.select(needle, occurrence)?),
            None => 0..text.len(),
        };
        let removed = match op {
            Op::Replace { keeps_fields: true, after, .. } => {
                let all = differences(&text, after);
                let (old, new) = all.first().zip(all.last()).map_or((0..0, 0..0), |(first, last)| {
                    (first.old.start..last.old.end, first.new.start..last.new.end)
                });
                added = after[new].into();
                old
            }
            Op::Add { side: Side::Before, .. } | Op::Split { side: Side::Before, .. } => matched.start..matched.start,
            Op::Add { .. } | Op::Split { .. } | Op::Join { .. } => matched.end..matched.end,
            Op::Replace { .. } | Op::Delete { .. } | Op::DeleteParagraph { .. } | Op::DeleteRow { .. } => matched,
            Op::Insert { .. } => matched.end..matched.end,
            _ => 0..0,
        };
        let (before, after) = around(&text, removed.clone(), CONTEXT);
        Ok(Self { before, after, removed: text[removed].into(), added })
    }

    /// Markdown gets these tags too: its own marks fail beside spaces and punctuation.
    fn marked(&self, escape: fn(&str) -> String, with_context: bool) -> String {
        let tagged = |tag: &str, text: &str| match text {
            "" => String::new(),
            _ => format!("<{tag}>{}</{tag}>", escape(text)),
        };
        let context = |text: &str| if with_context { escape(text) } else { String::new() };
        [context(&self.before), tagged("del", &self.removed), tagged("ins", &self.added), context(&self.after)].concat()
    }
}

/// What an op did, where its text does not show that.
fn describe(op: &Op, redline: &Redline) -> Option<String> {
    match op {
        Op::Restyle { style, before, .. } => Some(format!("Style: {before} → {style}")),
        Op::InsertParagraph { .. } => Some("New paragraph".into()),
        Op::DeleteParagraph { .. } => Some("Paragraph deleted".into()),
        Op::MoveParagraph { to: Destination::Index { position }, .. } => {
            Some(format!("Paragraph moved to position {}", position.saturating_add(1)))
        }
        Op::MoveParagraph { to: Destination::Beside { beside: Beside { node_id, side } }, .. } => {
            let beside = redline.paragraph(redline.find_even_deleted(node_id).ok()?).shown();
            let side = if *side == Side::After { "after" } else { "before" };
            Some(format!("Paragraph moved {side} “{}”", around(&beside, 0..0, 40).1))
        }
        Op::Comment { text, .. } => Some(format!("Comment: {text}")),
        Op::Reply { comment_id, text } => Some(format!("Reply to {comment_id}: {text}")),
        Op::ResolveThread { comment_id, resolved } => {
            Some(format!("Comment {comment_id} {}", if *resolved { "resolved" } else { "reopened" }))
        }
        Op::ResolveRevisions { verdict, revision_ids } => {
            let verdict = if *verdict == Verdict::Accept { "Accepted" } else { "Rejected" };
            let described =
                revision_ids.iter().take(LISTED_REVISIONS).filter_map(|id| redline.docx.revision(id)).map(|pending| {
                    let [old, new] = [Tag::Deletion, Tag::Insertion]
                        .map(|tag| pending.text(tag, &redline.docx.part(pending.part).xml));
                    let [old, new] = [old, new].map(|text| around(text.trim(), 0..0, 60).1);
                    format!("\n{}: “{old}” → “{new}”", pending.author)
                });
            let more = if revision_ids.len() > LISTED_REVISIONS { "\n…" } else { "" };
            Some(format!(
                "{verdict} {} earlier revision(s):{}{more}",
                revision_ids.len(),
                described.collect::<String>()
            ))
        }
        Op::DeleteComment { comment_id } => Some(format!("Comment {comment_id} deleted")),
        Op::MarkUntracked { sent, .. } => Some(format!("Untracked changes marked, against {}", file_name(sent))),
        Op::Split { .. } => Some("Paragraph split".into()),
        Op::Join { .. } => Some("Paragraph joined to the next".into()),
        Op::SetLevel { level, .. } => {
            Some(level.map_or("Number removed".into(), |level| format!("List level {level}")))
        }
        Op::Add { addition, .. } => match addition {
            Addition::Text => None,
            Addition::Link { url } => Some(format!("Link to {url}")),
            Addition::Reference { .. } => Some("New cross-reference".into()),
            Addition::Footnote => Some("New footnote".into()),
        },
        Op::InsertTable { .. } => Some("New table".into()),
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
