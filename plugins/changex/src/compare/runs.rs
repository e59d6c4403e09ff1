//! Writes the words of paragraphs, each inside the revisions that it belongs to.

use std::collections::VecDeque;

use super::hunks::hunks;
use super::lines::{Flow, Line, Wrapper};
use super::marker::{Fate, Marker};
use super::pieces::{Aside, Content, Nest, Piece};
use super::tokens::Token;
use crate::docx::{Element, Tag};

impl<'a> Marker<'a> {
    /// Compares word by word. `shared` is the fate of what both sides have.
    pub fn words(&mut self, flow: &mut Flow<'a>, old: &[Piece<'a>], new: &[Piece<'a>], shared: Fate) {
        let (old, new) = (self.old.tokens(old), self.new.tokens(new));
        let (deleted, mut done) = (if shared == Fate::Kept { Fate::Deleted } else { Fate::MovedAndDeleted }, (0, 0));
        for [one, other] in hunks(&old, &new).into_iter().chain([[old.len()..old.len(), new.len()..new.len()]]) {
            for (old, new) in old[done.0..one.start].iter().zip(&new[done.1..other.start]) {
                self.shared(flow, old, new, shared);
            }
            done = (one.end, other.end);
            let (gone, come) = (&old[one.clone()], &new[other]);
            let [old_pieces, new_pieces] = [gone, come].map(|side| side.iter().flat_map(|it| &it.pieces));
            if gone.is_empty() && come.is_empty()
                || !self.old.is_exact() && self.old.gist(old_pieces) == self.new.gist(new_pieces)
            {
                let mut marks =
                    gone.iter().flat_map(|it| &it.pieces).filter(|it| matches!(it.content, Content::Mark(_)));
                for piece in come.iter().flat_map(|it| &it.pieces) {
                    let old = matches!(piece.content, Content::Mark(_)).then(|| marks.next()).flatten();
                    self.piece(flow, piece, old, shared);
                }
                continue;
            }
            let (start, end) = (old[..one.start].last().and_then(Token::end), old.get(one.end).and_then(Token::start));
            let first = start.or(old[0].start().map(|start| outer_start(&old[0], start))).unwrap_or(0);
            self.at(first..end.or(gone.last().and_then(Token::end)).unwrap_or(first), |marker| {
                // So that nothing comes between the two halves of a replacement.
                let first = come.first().map_or(&[][..], |token| &token.pieces);
                let (asides, first) = first.split_at(first.iter().take_while(|it| it.is_aside()).count());
                marker.whole(flow, asides, Fate::Inserted);
                gone.iter().for_each(|token| marker.whole(flow, &token.pieces, deleted));
                marker.whole(flow, first, Fate::Inserted);
                come.iter().skip(1).for_each(|token| marker.whole(flow, &token.pieces, Fate::Inserted));
            });
        }
    }

    pub fn whole(&mut self, flow: &mut Flow<'a>, pieces: &[Piece<'a>], fate: Fate) {
        pieces.iter().for_each(|piece| self.piece(flow, piece, None, fate));
    }

    /// Writes a token that both sides have. They may cut it into runs in different places.
    fn shared(&mut self, flow: &mut Flow<'a>, old: &Token<'a>, new: &Token<'a>, fate: Fate) {
        for piece in old.pieces.iter().filter(|it| it.is_aside() && fate == Fate::Kept) {
            self.bookmark_of_old(flow, piece, false);
        }
        let length = |piece: &Piece| if let Content::Text(text) = &piece.content { text.len() } else { 1 };
        let mut olds: VecDeque<_> = old.compared().cloned().collect();
        for piece in &new.pieces {
            let mut start = 0;
            while start < length(piece) {
                let old = if piece.is_aside() { None } else { olds.pop_front() };
                let end = length(piece).min(start + old.as_ref().map_or(usize::MAX - start, length));
                self.piece(flow, &piece.part(start..end), old.as_ref(), fate);
                if let Some(old) = old.filter(|old| length(old) > end - start) {
                    olds.push_front(old.part(end - start..length(&old)));
                }
                start = end;
            }
        }
    }

    /// `old` is what a piece that both sides have stands for.
    fn piece(&mut self, flow: &mut Flow<'a>, piece: &Piece<'a>, old: Option<&Piece<'a>>, fate: Fate) {
        let is_struck = matches!(fate, Fate::Deleted | Fate::MovedAndDeleted)
            || !fate.is_of_old() && piece.pending[1].is_some_and(|it| it.local_name() == "del");
        match (&piece.content, old.map(|old| &old.content)) {
            (Content::Aside(aside), _) => self.aside(flow, piece, *aside, fate),
            (Content::Mark(paragraph), _) if fate.is_of_old() => {
                self.at(paragraph.span().start..mark_end(*paragraph), |_| ());
                flow.end_line(Some(*paragraph), None, fate);
            }
            (Content::Mark(new), Some(Content::Mark(old))) if fate == Fate::Kept => {
                flow.end_line(Some(*old), Some(*new), fate)
            }
            (Content::Mark(paragraph), _) => flow.end_line(None, Some(*paragraph), fate),
            (Content::Nest(nest), Some(Content::Nest(old))) => self.nest(flow, nest, Some(old), fate),
            (Content::Nest(nest), _) => self.nest(flow, nest, None, fate),
            (Content::Text(text), _) => {
                self.text(flow, piece, old, fate, (if is_struck { "delText" } else { "t" }, text))
            }
            (Content::Instruction(text), _) => {
                self.text(flow, piece, old, fate, (if is_struck { "delInstrText" } else { "instrText" }, text))
            }
            (Content::FieldCharacter(kind), _) => {
                self.wrap(flow, piece, fate);
                flow.push_wrapped(&format!(r#"<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>"#));
            }
            (Content::Object(object), old_object) => {
                let old_object = if let Some(Content::Object(it)) = old_object { Some(*it) } else { None };
                let object = self.object(*object, old_object, fate);
                self.in_run(flow, piece, old, fate, &object);
            }
        }
    }

    pub fn aside(&mut self, flow: &mut Flow<'a>, piece: &Piece<'a>, aside: Aside<'a>, fate: Fate) {
        if let (Aside::Inline(element) | Aside::Block(element), false) = (aside, fate.is_of_old()) {
            self.bookmarks.note_new(element, flow);
        }
        match aside {
            _ if fate == Fate::MovedAndDeleted => {}
            _ if fate.is_of_old() => self.bookmark_of_old(flow, piece, true),
            // Inside a revision that is rejected, a comment would be lost and a bookmark may be.
            Aside::Inline(element) => self.in_run(flow, piece, None, Fate::Kept, element.source()),
            Aside::Block(element) => flow.lines.push(Line::Passing(element.source().into(), Fate::Kept)),
            Aside::Edge(tags) => flow.lines.push(Line::Passing(tags.into(), Fate::Kept)),
            Aside::Mark(paragraph) => flow.end_line(None, Some(paragraph), Fate::Kept),
        }
    }

    fn nest(&mut self, flow: &mut Flow<'a>, nest: &Nest<'a>, old: Option<&Nest<'a>>, fate: Fate) {
        let edges =
            nest.container.map(|container| self.edges(container, if old.is_some() { Fate::Kept } else { fate }));
        edges.iter().for_each(|[start, _]| flow.push(start));
        match old.filter(|_| self.old.is_exact() || !nest.is_computed()) {
            Some(old) => self.words(flow, &old.pieces, &nest.pieces, fate),
            None => self.whole(flow, &nest.pieces, fate),
        }
        edges.iter().for_each(|[_, end]| flow.push(end));
    }

    /// Compares the text boxes in an object, or the note behind it.
    fn object(&mut self, object: Element<'a>, old: Option<Element<'a>>, fate: Fate) -> String {
        let sides = match fate {
            Fate::Kept if old.is_none() => return object.source().into(),
            Fate::Kept => [old, Some(object)],
            _ if fate.is_of_old() => [Some(object), None],
            _ => [None, Some(object)],
        };
        let mut patches = Vec::from_iter(self.note(sides));
        let olds: Vec<_> = sides[0].into_iter().flat_map(|it| it.outermost(Tag::TextBox)).collect();
        for (index, text_box) in object.outermost(Tag::TextBox).enumerate() {
            // One program stores a second copy of each box, and another does not.
            let old = olds.get(index % olds.len().max(1)).copied();
            patches.push(text_box.refilled(self.container(old, sides[1].and(Some(text_box)))));
        }
        self.copy(object, fate, patches)
    }

    fn text(
        &mut self,
        flow: &mut Flow<'a>,
        piece: &Piece<'a>,
        old: Option<&Piece<'a>>,
        fate: Fate,
        (name, text): (&'static str, &str),
    ) {
        self.wrap(flow, piece, fate);
        let old = old.filter(|old| self.looks_differ(old, piece, fate));
        let key = Some((piece.run.map(|run| run.id), old.map(|old| old.look), name));
        if flow.open_text != key {
            flow.push_wrapped(&format!(r#"{}<w:{name} xml:space="preserve">"#, self.run_start(piece, old, fate)));
            flow.open_text = key;
        }
        flow.push_text(text);
    }

    fn in_run(&mut self, flow: &mut Flow<'a>, piece: &Piece<'a>, old: Option<&Piece<'a>>, fate: Fate, markup: &str) {
        self.wrap(flow, piece, fate);
        match piece.run {
            Some(_) => {
                let old = old.filter(|old| self.old.is_exact() && self.looks_differ(old, piece, fate));
                flow.push_wrapped(&format!("{}{markup}</w:r>", self.run_start(piece, old, fate)));
            }
            None => flow.push_wrapped(markup),
        }
    }

    fn looks_differ(&self, old: &Piece, new: &Piece, fate: Fate) -> bool {
        let is_visible =
            || new.run.into_iter().flat_map(|it| it.outermost(Tag::Text)).any(|it| !it.content().trim().is_empty());
        fate == Fate::Kept
            && old.look != new.look
            && old.run.and(new.run).is_some()
            && (self.old.is_exact() || is_visible())
    }

    fn run_start(&mut self, piece: &Piece<'a>, old: Option<&Piece<'a>>, fate: Fate) -> String {
        let namespaces = piece.run.and_then(|run| run.children().next()).map(Element::inherited_namespaces);
        let properties = match fate.is_of_old() {
            true => self.run_properties(piece.run, None),
            false => self.run_properties(old.and_then(|old| old.run), piece.run),
        };
        format!("<w:r{}>{properties}", namespaces.unwrap_or_default())
    }

    /// Closes and opens revisions until those are open that the piece belongs in.
    fn wrap(&mut self, flow: &mut Flow<'a>, piece: &Piece<'a>, fate: Fate) {
        let [insertion, deletion] = piece.pending.map(|pending| pending.map(|it| Wrapper::Pending(it.id)));
        let ours = |name| Some(Wrapper::Ours(name));
        let wanted = match fate {
            Fate::Kept => [insertion, deletion],
            Fate::Inserted => [ours("ins"), deletion],
            Fate::MovedTo => [ours("moveTo"), deletion],
            Fate::Deleted => [ours("del"), None],
            Fate::MovedFrom => [ours("moveFrom"), None],
            Fate::MovedAndDeleted => [ours("moveTo"), ours("del")],
        };
        let open =
            wanted.iter().flatten().zip(&flow.wrappers).take_while(|(wanted, (open, _))| *wanted == open).count();
        flow.unwrap_to(open);
        for wrapper in wanted.into_iter().flatten().skip(open) {
            let (start, end) = match wrapper {
                Wrapper::Ours(name) => (format!("<{}>", self.revision(name)), format!("</w:{name}>")),
                Wrapper::Pending(id) => {
                    let element = self.new.xml().get(id);
                    (
                        self.again(element, element.span().start..element.content_span().start),
                        format!("</{}>", element.name()),
                    )
                }
            };
            flow.push_wrapped(&start);
            flow.wrappers.push((wrapper, end));
        }
    }
}

fn mark_end(paragraph: Element) -> usize {
    paragraph.child(Tag::ParagraphProperties).map_or(paragraph.content_span().start, |it| it.span().end)
}

/// Where a token starts with the asides before it, among which are deletions.
fn outer_start(first: &Token, start: usize) -> usize {
    let asides = first.pieces.iter().filter_map(|it| match it.content {
        Content::Aside(Aside::Inline(element)) => Some(element.span().start),
        _ => None,
    });
    asides.fold(start, usize::min)
}
