//! Puts a paragraph's items back together as runs, inside the revisions that they belong to.

use std::collections::HashSet;

use super::Revision;
use super::markup::Writer;
use super::paragraph::{Format, Item, Kind, Origin, Paragraph, Piece};
use crate::docx::{Element, ElementId, Tag};

impl Writer<'_, '_> {
    pub fn paragraph(&mut self, paragraph: &Paragraph) {
        let (element, outer_prefix) = (paragraph.element.map(|id| self.xml.get(id)), self.prefix);
        match element {
            Some(element) => {
                self.prefix = element.prefix();
                self.reopen(element);
            }
            None => self.open("p"),
        }
        self.paragraph_properties(paragraph);
        let mut runs = Runs { writer: self, containers: Vec::new(), change: None, run: None, written: HashSet::new() };
        for item in &joined(&paragraph.items) {
            runs.item(item);
        }
        runs.end_change();
        self.close("p");
        self.prefix = outer_prefix;
    }
}

/// What is open at the end of the output, from the outside in.
struct Runs<'w, 'a, 'ids> {
    writer: &'w mut Writer<'a, 'ids>,
    containers: Vec<Container<'a>>,
    change: Option<Change>,
    run: Option<(Format, Option<Element<'a>>)>,
    /// The source runs that have appeared once already.
    written: HashSet<ElementId>,
}

struct Container<'a> {
    element: Element<'a>,
    /// Another author's insertion is closed around ours, and resumes if more of it follows.
    interrupted: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Insert(Revision),
    Delete(Revision),
}

impl Runs<'_, '_, '_> {
    fn item(&mut self, item: &Item) {
        match item {
            Item::Piece(piece) => self.piece(piece),
            Item::Markup(span) => {
                self.end_change();
                self.resume_containers();
                self.writer.copy(span.clone());
            }
            Item::Open(id) => {
                self.end_change();
                self.resume_containers();
                let element = self.writer.xml.get(*id);
                self.writer.reopen(element);
                self.containers.push(Container { element, interrupted: false });
            }
            Item::Close(_) => {
                self.end_change();
                if let Some(container) = self.containers.pop().filter(|container| !container.interrupted) {
                    self.writer.reclose(container.element);
                }
            }
            Item::Cut => {}
        }
    }

    fn piece(&mut self, piece: &Piece) {
        let change = match piece.origin {
            Origin::Inserted(revision) => Some(Change::Insert(revision)),
            Origin::Source(_) => piece.deleted.map(Change::Delete),
        };
        if change != self.change || change.is_none() && self.run.is_none() {
            self.start_change(change);
        }
        if self.run.is_none_or(|(format, _)| format != piece.format) {
            self.start_run(piece);
        }
        let writer = &mut *self.writer;
        match (piece.origin, piece.kind, piece.deleted) {
            (Origin::Inserted(_), ..) => writer.new_text(&piece.text),
            (_, Kind::Fragment, None) => writer.text_element("t", &piece.text),
            (_, Kind::Fragment, Some(_)) => writer.text_element("delText", &piece.text),
            (Origin::Source(id), Kind::Characters | Kind::FieldInside, Some(_)) => writer.deleted(writer.xml.get(id)),
            (Origin::Source(id), ..) => writer.copy(writer.xml.get(id).span()),
        }
    }

    fn start_change(&mut self, change: Option<Change>) {
        self.end_change();
        match change {
            Some(Change::Insert(revision)) => {
                self.interrupt_insertions();
                self.writer.open_revision("ins", revision);
            }
            Some(Change::Delete(revision)) => {
                self.resume_containers();
                self.writer.open_revision("del", revision);
            }
            None => self.resume_containers(),
        }
        self.change = change;
    }

    fn end_change(&mut self) {
        self.end_run();
        match self.change.take() {
            Some(Change::Insert(_)) => self.writer.close("ins"),
            Some(Change::Delete(_)) => self.writer.close("del"),
            None => {}
        }
    }

    fn start_run(&mut self, piece: &Piece) {
        self.end_run();
        let is_new = matches!(piece.origin, Origin::Inserted(_));
        let holder = piece.format.holder.map(|id| self.writer.xml.get(id));
        // New text needs the old start tag only for prefixes that the copied properties may use.
        let run = holder.filter(|holder| holder.tag() == Tag::Run && (!is_new || holder.head().contains("xmlns")));
        match run {
            Some(run) => self.writer.reopen(run),
            None => self.writer.open("r"),
        }
        let properties = holder.and_then(|holder| holder.child(Tag::RunProperties));
        if is_new || piece.format.changed.is_some() {
            self.writer.run_properties(properties, piece.format);
        } else if let Some(properties) = properties {
            match self.written.insert(properties.id) {
                true => self.writer.out += properties.source(),
                false => self.writer.repeat(properties, properties.span()),
            }
        }
        self.run = Some((piece.format, run));
    }

    fn end_run(&mut self) {
        match self.run.take() {
            Some((_, Some(run))) => self.writer.reclose(run),
            Some((_, None)) => self.writer.close("r"),
            None => {}
        }
    }

    fn interrupt_insertions(&mut self) {
        let innermost = self.containers.iter_mut().rev();
        for container in innermost.take_while(|container| container.element.tag() == Tag::Insertion) {
            if !std::mem::replace(&mut container.interrupted, true) {
                self.writer.reclose(container.element);
            }
        }
    }

    fn resume_containers(&mut self) {
        for Container { element, interrupted } in &mut self.containers {
            if std::mem::take(interrupted) {
                self.writer.repeat(*element, element.span().start..element.content_span().start);
            }
        }
    }
}

impl Writer<'_, '_> {
    fn new_text(&mut self, text: &str) {
        for stretch in text.split_inclusive(['\t', '\n']) {
            let words = stretch.trim_end_matches(['\t', '\n']);
            if !words.is_empty() {
                self.text_element("t", words);
            }
            match &stretch[words.len()..] {
                "\t" => self.empty("tab", None),
                "\n" => self.empty("br", None),
                _ => {}
            }
        }
    }

    /// Copies a run's child, with its text elements renamed as a deletion has them.
    fn deleted(&mut self, content: Element) {
        let mut position = content.span().start;
        for element in content.subtree() {
            let name = match element.tag() {
                Tag::Text => "delText",
                Tag::FieldInstruction => "delInstrText",
                _ => continue,
            };
            if element.span().start >= position {
                let (prefix, attributes) = (element.prefix(), &element.head()[element.name().len()..]);
                self.out += &self.xml.text()[position..element.span().start];
                self.out.extend(["<", prefix, name, attributes, ">", element.content(), "</", prefix, name, ">"]);
                position = element.span().end;
            }
        }
        self.out += &self.xml.text()[position..content.span().end];
    }
}

/// Mends the cuts that changed nothing, such as the start of an anchor.
fn joined(items: &[Item]) -> Vec<Item> {
    let mut joined = Vec::new();
    for item in items {
        match (joined.last_mut(), item) {
            (_, Item::Cut) => {}
            (Some(Item::Piece(last)), Item::Piece(next))
                if last.origin == next.origin && last.deleted == next.deleted && last.format == next.format =>
            {
                last.text += &next.text;
            }
            _ => joined.push(item.clone()),
        }
    }
    joined
}
