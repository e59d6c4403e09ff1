//! A paragraph as one line of text, with its revisions, comments, notes and references in braces.

use std::collections::{BTreeSet, HashMap};

use super::item::{Item, Kind, Origin, Piece, Role};
use super::notes::kind_of;
use super::threads::{CommentKey, Thread};
use super::{Identity, Redline};
use crate::docx::{Element, ElementId, PendingKind, Tag, plain_text};

pub struct Line {
    pub text: String,
    /// The indexes of the source's revisions that it shows.
    pub revisions: BTreeSet<usize>,
}

pub struct Reader<'a> {
    redline: &'a Redline,
    threads: HashMap<&'a str, &'a Thread>,
    /// The revision that each element is part of, and those that are listed at each node.
    revisions: HashMap<(usize, ElementId), usize>,
    at_node: HashMap<usize, Vec<usize>>,
    /// By the kind of note and its id.
    note_labels: HashMap<(&'static str, String), String>,
}

/// The braces around a stretch, and the source's revision that it belongs to.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct State {
    braces: (&'static str, &'static str),
    revision: Option<usize>,
}

const INSERTED: (&str, &str) = ("{+", "+}");
const DELETED: (&str, &str) = ("{-", "-}");
const HIDDEN: (&str, &str) = ("{hidden: ", "}");

#[derive(Default)]
struct Pen {
    text: String,
    state: State,
    revisions: BTreeSet<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(redline: &'a Redline, threads: &'a [Thread]) -> Self {
        let (mut revisions, mut at_node) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (id, pending) in redline.pending() {
            let index = id["r:".len()..].parse::<usize>().unwrap_or(1) - 1;
            revisions.extend(pending.elements.iter().map(|id| ((pending.part, *id), index)));
            redline
                .docx
                .node_of_revision(pending)
                .into_iter()
                .for_each(|node| at_node.entry(node).or_default().push(index));
        }
        let references = redline.docx.parts[0].xml.root().subtree().filter(|it| it.tag() == Tag::Other);
        let note_labels = references.filter_map(|it| {
            let kind = ["footnote", "endnote"]
                .into_iter()
                .find(|kind| it.local_name().strip_suffix("Reference") == Some(kind))?;
            Some(((kind, it.attribute("id")?.into()), label(kind, redline.note_number(0, Origin::Source(it.id)))))
        });
        let threads = threads.iter().map(|thread| (thread.first.comment_id.as_str(), thread)).collect();
        Self { redline, threads, revisions, at_node, note_labels: note_labels.collect() }
    }

    /// In document order, with those that this journal has deleted.
    pub fn nodes(&self) -> Vec<usize> {
        let is_struck = |node: usize| {
            self.redline.edited.get(&node).is_some_and(|it| it[0].element.is_some() || it[0].split.is_some())
        };
        self.redline
            .all_nodes()
            .into_iter()
            .filter(|node| !self.redline.is_removed(*node) || is_struck(*node))
            .collect()
    }

    pub fn are_in_one_row(&self, one: usize, other: usize) -> bool {
        let row =
            |node| self.redline.new_row_of(node).map(Identity::Added).or_else(|| self.redline.row_identity(node).ok());
        self.redline.part(one) == self.redline.part(other) && row(one).is_some() && row(one) == row(other)
    }

    pub fn line(&self, node: usize) -> Line {
        let (redline, paragraph, lens) = (self.redline, self.redline.paragraph(node), self.redline.lens(node));
        let (xml, fields) = (lens.xml(), paragraph.fields(&redline.docx, lens.part));
        let pending = |id: ElementId| self.revisions.get(&(lens.part, id)).copied();
        let (mut pen, mut open) = (Pen::default(), Vec::new());
        for (index, item) in paragraph.items.iter().enumerate() {
            let inserted = open
                .iter()
                .rev()
                .copied()
                .find_map(pending)
                .map(|revision| State { braces: INSERTED, revision: Some(revision) });
            match item {
                Item::Open(id) => open.push(*id),
                Item::Close(_) => _ = open.pop(),
                Item::Struck(id) if pending(*id).is_some() => {
                    let text: String = xml.get(*id).subtree().map(plain_text).collect();
                    pen.write(State { braces: DELETED, revision: pending(*id) }, &escaped(&text));
                    xml.get(*id).subtree().for_each(|inner| pen.annotate(self.comment_at(inner)));
                }
                Item::Equation { deleted, shown, .. } => pen.write(
                    deleted.map(|_| State { braces: DELETED, revision: None }).or(inserted).unwrap_or_default(),
                    &escaped(shown),
                ),
                Item::CommentEnd(revision) => {
                    pen.annotate(self.comment(&redline.comment_id(CommentKey::New(*revision))))
                }
                Item::Piece(piece) if !piece.withdrawn => {
                    let ours = |braces| State { braces, revision: None };
                    let state = match (piece.deleted, piece.origin) {
                        (Some(_), _) => ours(DELETED),
                        (_, Origin::Inserted(_)) => ours(INSERTED),
                        _ => inserted.unwrap_or_default(),
                    };
                    let text = escaped(piece.shown.as_deref().unwrap_or(&piece.text));
                    match (!text.is_empty() && lens.is_hidden(&paragraph, piece), state == State::default()) {
                        (true, true) => pen.write(ours(HIDDEN), &text),
                        (true, false) => pen.write(state, &[HIDDEN.0, &text, HIDDEN.1].concat()),
                        _ => pen.write(state, &text),
                    }
                    match piece.origin {
                        Origin::Source(id) if piece.element_name(xml) == "commentReference" => {
                            pen.annotate(self.comment_at(xml.get(id)))
                        }
                        _ => pen.write(state, &self.sign_of(piece, lens.part).unwrap_or_default()),
                    }
                }
                _ => {}
            }
            for field in fields.iter().filter(|it| *it.items.end() == index) {
                pen.annotate(match field.bookmark() {
                    Some(name) if name.to_lowercase().starts_with("_toc") => None,
                    Some(name) => Some(self.arrow(redline.bookmarked(name))),
                    None => field
                        .instruction
                        .split('"')
                        .nth(1)
                        .filter(|_| field.name() == "HYPERLINK")
                        .map(|url| format!("{{>{}}}", escaped(url))),
                });
            }
        }
        if redline.joins_next(node) {
            pen.write(State { braces: DELETED, revision: None }, "¶");
        }
        pen.annotate(Some(if paragraph.moved.is_some() { "{moved here}" } else { "" }.into()));
        for index in self.at_node.get(&node).into_iter().flatten().filter(|index| pen.revisions.insert(**index)) {
            let what = match redline.docx.revisions()[*index].kind {
                PendingKind::Insertion | PendingKind::Deletion | PendingKind::Replacement => "",
                PendingKind::Formatting => " formatting",
                _ => " structure",
            };
            pen.text += &format!("{{r:{}{what}}}", index + 1);
        }
        Line { text: pen.text, revisions: pen.revisions }
    }

    /// What stands for a note's mark, a picture, or the end of a new link or reference.
    fn sign_of(&self, piece: &Piece, part: usize) -> Option<String> {
        let (redline, xml) = (self.redline, &self.redline.docx.parts[part].xml);
        let own_label = || label(kind_of(piece, xml), redline.note_number(part, piece.origin));
        Some(match (piece.origin, piece.role.as_deref()) {
            (_, Some(Role::Footnote(text))) => format!("{{{}: {}}}", own_label(), escaped(text)),
            (_, Some(Role::Link(url))) => format!("{{>{}}}", escaped(url)),
            (Origin::Inserted(revision), Some(_)) => {
                self.arrow(Some(redline.references.new.get(&revision)?.target).filter(|it| !redline.is_removed(*it)))
            }
            _ if piece.is_note(xml) => format!("{{{}}}", own_label()),
            (Origin::Source(id), _) if piece.element_name(xml).ends_with("noteRef") => {
                let note = xml.get(id).ancestors().find(|it| it.tag() == Tag::Note)?;
                let kind = if note.local_name() == "endnote" { "endnote" } else { "footnote" };
                format!("{{{}}}", self.note_labels.get(&(kind, note.attribute("id")?.into()))?)
            }
            (Origin::Source(id), _) if piece.kind == Kind::Object => {
                let object = redline.object(part, xml.get(id))?;
                format!("{{{}}}", [object.kind, &escaped(&object.text)].join(": ").trim_end_matches([':', ' ']))
            }
            _ => return None,
        })
    }

    fn arrow(&self, target: Option<usize>) -> String {
        format!("{{>{}}}", target.map_or("broken".into(), |node| self.redline.short_id(node)))
    }

    fn comment_at(&self, reference: Element) -> Option<String> {
        self.comment(&format!(
            "c:{}",
            reference.attribute("id").filter(|_| reference.local_name() == "commentReference")?
        ))
    }

    fn comment(&self, id: &str) -> Option<String> {
        let Thread { first, replies, resolved, .. } = self.threads.get(id)?;
        let remarks: Vec<_> =
            [first].into_iter().chain(replies).map(|it| escaped(&format!("{}: {}", it.author, it.text))).collect();
        Some(format!("{{{id}{} {}}}", if *resolved { " resolved" } else { "" }, remarks.join(" // ")))
    }
}

impl Pen {
    fn write(&mut self, state: State, text: &str) {
        if !text.is_empty() {
            self.turn_to(state);
            self.text += text;
        }
    }

    fn annotate(&mut self, annotation: Option<String>) {
        if let Some(annotation) = annotation {
            self.turn_to(State::default());
            self.text += &annotation;
        }
    }

    fn turn_to(&mut self, state: State) {
        if state != self.state {
            self.text += self.state.braces.1;
            if let Some(revision) = self.state.revision.filter(|it| Some(*it) != state.revision) {
                self.text += &format!("{{r:{}}}", revision + 1);
                self.revisions.insert(revision);
            }
            self.text += state.braces.0;
            self.state = state;
        }
    }
}

fn label(kind: &str, number: Option<usize>) -> String {
    format!("^{}{}", if kind == "endnote" { "e" } else { "" }, number.map(|it| it.to_string()).unwrap_or_default())
}

/// So that no text of the document's can pass for a mark, or for the start of a line.
fn escaped(text: &str) -> String {
    text.replace('\\', r"\\").replace('{', r"\{").replace('}', r"\}").replace(['\n', '\r'], "{br}")
}
