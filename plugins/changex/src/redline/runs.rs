//! Puts a paragraph's items back together as runs, inside the revisions that they belong to.

use std::collections::HashSet;

use super::Revision;
use super::item::{Change, Format, Item, Kind, Origin, Piece, Role};
use super::markup::Writer;
use super::notes::NewNote;
use super::paragraph::Paragraph;
use crate::docx::{Element, ElementId, Tag};

impl Writer<'_, '_> {
    pub fn paragraph(&mut self, paragraph: &Paragraph) {
        for item in &paragraph.items {
            if let Item::Table(table) = item {
                self.new_table(table);
            }
        }
        if paragraph.is_bare {
            return;
        }
        let (element, outer_prefix) = (paragraph.element.map(|id| self.xml.get(id)), self.prefix);
        match element {
            Some(element) => {
                self.prefix = element.prefix();
                self.reopen(element);
            }
            None => {
                let holder = paragraph.live().find_map(|(_, piece)| piece.format.holder);
                self.open_like("p", paragraph.properties.or(holder).map(|id| self.xml.get(id)));
            }
        }
        self.paragraph_properties(paragraph);
        let mut runs = Runs {
            writer: self,
            containers: Vec::new(),
            change: None,
            inner_deletion: None,
            run: None,
            written: HashSet::new(),
            references: Vec::new(),
            tracked_controls: &paragraph.tracked_controls,
            retracts: false,
        };
        let mut items = joined(&paragraph.items);
        // A moved mark must lie inside its move's range (17.13.5.21).
        let end = items.pop_if(|last| matches!(last, Item::MoveEnd(side) if paragraph.mark == Some(*side)));
        for (index, item) in items.iter().enumerate() {
            let Some((revision, role)) = field_of(item) else {
                runs.item(item);
                continue;
            };
            let is_edge = |others: &[Item]| !others.iter().any(|it| field_of(it) == field_of(item));
            let change = Some(Change::Insert(revision));
            let [begin, separate, end] = ["begin", "separate", "end"].map(|kind| Item::FieldCharacter(kind, change));
            let start = [begin, Item::Instruction(role.instruction(runs.writer.token(revision)), change), separate];
            let (start, end) =
                (start.iter().filter(|_| is_edge(&items[..index])), is_edge(&items[index + 1..]).then_some(&end));
            start.chain([item]).chain(end).for_each(|item| runs.item(item));
        }
        runs.end_change();
        self.close("p");
        if let Some(Item::MoveEnd(side)) = end {
            self.end_move(side);
        }
        self.prefix = outer_prefix;
    }
}

/// What is open at the end of the output, from the outside in.
struct Runs<'w, 'a, 'ids> {
    writer: &'w mut Writer<'a, 'ids>,
    containers: Vec<Container<'a>>,
    change: Option<Change>,
    /// A deletion from moved text.
    inner_deletion: Option<Revision>,
    run: Option<(Format, Option<Element<'a>>)>,
    /// The source runs that have appeared once already.
    written: HashSet<ElementId>,
    /// Comments whose references wait until they are outside links, controls and other authors' revisions.
    references: Vec<Revision>,
    tracked_controls: &'w [(ElementId, Change)],
    /// Whether the open deletion takes back what its own author had inserted.
    retracts: bool,
}

struct Container<'a> {
    element: Element<'a>,
    /// Another author's insertion is closed around ours, and resumes if more of it follows.
    interrupted: bool,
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
            Item::Bookmark(id, Some(change)) => {
                self.continue_change(Some(*change));
                self.writer.copy(self.writer.xml.get(*id).span());
            }
            Item::NewBookmark { name, starts, change } => {
                self.continue_change(*change);
                self.writer.new_bookmark(name, *starts);
            }
            Item::Struck(id) | Item::Bookmark(id, None) => self.item(&Item::Markup(self.writer.xml.get(*id).span())),
            Item::CommentStart(revision) => {
                self.end_change();
                self.writer.comment_marker("commentRangeStart", *revision);
            }
            Item::CommentEnd(revision) => {
                self.end_change();
                self.writer.comment_marker("commentRangeEnd", *revision);
                self.references.push(*revision);
            }
            Item::Open(id) => {
                self.end_change();
                self.resume_containers();
                let element = self.writer.xml.get(*id);
                self.control_edge(Some(element), true);
                self.writer.open_container(element);
                self.control_edge(element.parent().filter(|_| element.local_name() == "sdtContent"), false);
                self.containers.push(Container { element, interrupted: false });
            }
            Item::Close(_) => {
                self.end_change();
                if let Some(Container { element, interrupted: false }) = self.containers.pop() {
                    self.control_edge(element.parent().filter(|_| element.local_name() == "sdtContent"), true);
                    self.writer.reclose(element);
                    self.control_edge(Some(element), false);
                }
            }
            Item::Equation { element, deleted, .. } => {
                self.start_change(deleted.map(Change::Delete), None, false);
                self.writer.copy(self.writer.xml.get(*element).span());
                self.end_change();
            }
            Item::MoveStart(side, number) => {
                self.end_change();
                self.writer.start_move(*side, *number);
            }
            Item::MoveEnd(side) => {
                self.end_change();
                self.writer.end_move(*side);
            }
            Item::FieldCharacter(kind, change) => {
                self.continue_change(*change);
                self.writer.field_character(kind);
            }
            Item::Instruction(instruction, change) => {
                self.continue_change(*change);
                self.writer.open("r");
                self.writer.text_element(
                    if change.is_none_or(Change::adds) { "instrText" } else { "delInstrText" },
                    instruction,
                );
                self.writer.close("r");
            }
            Item::Cut | Item::Table(_) => {}
        }
        if self.containers.is_empty() {
            for revision in std::mem::take(&mut self.references) {
                self.writer.open("r");
                self.writer.comment_marker("commentReference", revision);
                self.writer.close("r");
            }
        }
    }

    fn piece(&mut self, piece: &Piece) {
        let change = match piece.origin {
            Origin::Inserted(revision) => Some(Change::Insert(revision)),
            Origin::Source(_) => piece.moved.or(piece.deleted.map(Change::Delete)),
        };
        let inner_deletion = piece.moved.and(piece.deleted);
        let retracts = self.writer.retracts(piece);
        let is_open = (change, inner_deletion, retracts) == (self.change, self.inner_deletion, self.retracts);
        if !is_open || change.is_none() && self.run.is_none() {
            self.start_change(change, inner_deletion, retracts);
        }
        let is_note = matches!(piece.role.as_deref(), Some(Role::Footnote(_)));
        if is_note || self.run.is_none_or(|(format, _)| format != piece.format) {
            self.start_run(piece);
        }
        if let Some(note) = NewNote::of(piece, self.writer.xml) {
            self.writer.note_reference(note);
            return self.end_run();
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

    /// For what stands between runs.
    fn continue_change(&mut self, change: Option<Change>) {
        match change.is_some() && (change, None, false) == (self.change, self.inner_deletion, self.retracts) {
            true => self.end_run(),
            false => self.start_change(change, None, false),
        }
    }

    fn control_edge(&mut self, control: Option<Element>, starts: bool) {
        let tracked = self.tracked_controls.iter().find(|(id, _)| Some(*id) == control.map(|it| it.id));
        tracked.into_iter().for_each(|(_, change)| self.writer.control_edge(*change, starts));
    }

    fn start_change(&mut self, change: Option<Change>, inner_deletion: Option<Revision>, retracts: bool) {
        self.end_change();
        match change.is_some_and(Change::adds) {
            true => self.interrupt_insertions(),
            false => self.resume_containers(),
        }
        for change in change.into_iter().chain(inner_deletion.map(Change::Delete)) {
            if retracts && matches!(change, Change::Delete(_)) {
                self.writer.accept_next();
            }
            self.writer.open_revision(change.element_name(), change.revision());
        }
        (self.change, self.inner_deletion, self.retracts) = (change, inner_deletion, retracts);
    }

    fn end_change(&mut self) {
        self.end_run();
        for change in self.inner_deletion.take().map(Change::Delete).into_iter().chain(self.change.take()) {
            self.writer.close(change.element_name());
        }
    }

    fn start_run(&mut self, piece: &Piece) {
        self.end_run();
        let is_new = self.change.is_some_and(Change::adds);
        let holder = piece.format.holder.map(|id| self.writer.xml.get(id));
        // New text needs the old start tag only for prefixes that the copied properties may use.
        let run = holder.filter(|holder| holder.tag() == Tag::Run && (!is_new || holder.head().contains("xmlns")));
        match run {
            Some(run) => self.writer.reopen(run),
            None => self.writer.open("r"),
        }
        let properties = holder.and_then(|holder| holder.child(Tag::RunProperties));
        if is_new || piece.format.changed.is_some() {
            self.writer.run_properties(properties, piece.format, piece.role.as_deref());
        } else if let Some(properties) = properties {
            match self.written.insert(properties.id) {
                true => self.writer.verbatim(properties.span()),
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
        for container in
            innermost.take_while(|container| matches!(container.element.tag(), Tag::Insertion | Tag::Deletion))
        {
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
    fn field_character(&mut self, kind: &str) {
        self.open("r");
        self.tag("fldChar", &[("fldCharType", kind)], "/>");
        self.close("r");
    }

    pub fn new_text(&mut self, text: &str) {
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
                self.verbatim(position..element.span().start);
                self.out.extend(["<", prefix, name, attributes, ">", element.content(), "</", prefix, name, ">"]);
                position = element.span().end;
            }
        }
        self.verbatim(position..content.span().end);
    }
}

/// The op whose link or cross-reference an item is part of.
fn field_of(item: &Item) -> Option<(Revision, &Role)> {
    match item {
        Item::Piece(Piece { origin: Origin::Inserted(revision), role: Some(role), text, .. }) if !text.is_empty() => {
            Some((*revision, role))
        }
        _ => None,
    }
}

/// Mends the cuts that changed nothing, such as the start of an anchor.
fn joined(items: &[Item]) -> Vec<Item> {
    let mut joined = Vec::new();
    for item in items {
        match (joined.last_mut(), item) {
            (_, Item::Cut | Item::Piece(Piece { origin: Origin::Inserted(_), withdrawn: true, .. })) => {}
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
