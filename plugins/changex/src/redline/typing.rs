//! Replaces and inserts words within a paragraph.

use std::ops::Range;

use super::Revision;
use super::item::{Change, Item, Kind, Piece};
use super::look::Lens;
use super::matching::{Selection, spread};
use super::paragraph::Paragraph;
use crate::docx::{Control, Tag};
use crate::op::Side;
use crate::wording::{Difference, differences, differences_keeping};

impl Paragraph {
    /// Deletes the selection, and puts `text`, unless empty, in its place.
    pub fn replace(&mut self, selection: &Selection, text: &str, revision: Revision, lens: &Lens) {
        let selected = self.isolate(selection);
        self.replace_items(
            &selected,
            Piece::inserted(text, revision, lens.for_replacement(self, &selected)),
            revision,
            lens,
        );
    }

    /// Like [`replace`](Self::replace), but marks only the words that differ.
    pub fn reword(&mut self, selection: &Selection, text: &str, revision: Revision, lens: &Lens) {
        let selected = self.isolate(selection);
        self.mark_differences(&selected, self.rewording(&selected, text, lens), text, revision, lens);
    }

    /// Like [`reword`](Self::reword), but a field stays if its text does, since typed text would not follow its target.
    pub fn rewrite(&mut self, selection: &Selection, text: &str, revision: Revision, lens: &Lens) {
        let selected = self.isolate(selection);
        let offset =
            |index: usize| selected.iter().filter(|it| **it < index).map(|it| self.items[*it].shown().len()).sum();
        let fields =
            self.fields(&lens.docx, lens.part).into_iter().map(|it| offset(it.result.start)..offset(it.result.end));
        let old: String = selected.iter().map(|index| self.items[*index].shown()).collect();
        let found = differences_keeping(&old, text, fields.collect());
        self.mark_differences(&selected, self.tidied(&selected, text, found, lens), text, revision, lens);
    }

    fn mark_differences(
        &mut self,
        selected: &[usize],
        planned: Vec<Difference>,
        text: &str,
        revision: Revision,
        lens: &Lens,
    ) {
        let (first, after) = (selected[0], self.items.len() - selected[selected.len() - 1] - 1);
        let quoted: Vec<_> = selected.iter().map(|index| (*index, self.items[*index].shown().to_owned())).collect();
        let texts = || quoted.iter().map(|(index, text)| (*index, text.as_str()));
        let quote: String = texts().map(|(_, text)| text).collect();
        let is_set_apart =
            selected.iter().filter_map(|index| self.items[*index].live()).all(|it| lens.is_special(self, it));
        // From the end, so that the items before each difference keep their indexes.
        for Difference { old, new } in planned.into_iter().rev() {
            let piece = |format| Piece { offset: new.start, ..Piece::inserted(&text[new.clone()], revision, format) };
            if !old.is_empty() {
                let doomed = self.isolate(&spread(texts(), old));
                self.replace_items(&doomed, piece(lens.for_replacement(self, &doomed)), revision, lens);
                continue;
            }
            // What the whole quote stands in, the new words stand in too.
            let (at, beside) = match old.start.checked_sub(1) {
                Some(byte) => {
                    let kept = self.isolate(&spread(texts(), quote.floor_char_boundary(byte)..old.start))[0];
                    let at = self.leave(kept + 1, lens, |begin| begin >= first || old.start < quote.len());
                    (self.past_notes(at, &text[new.clone()], lens), kept)
                }
                None => (self.enter(first, self.items.len() - after, lens), first),
            };
            let format = match is_set_apart {
                true => lens.for_replacement(self, &[beside]),
                false => lens.for_insertion(self, at, &text[new.clone()]),
            };
            self.insert_at(at, piece(format));
        }
        // To changex-core, all of the new wording is one new run.
        let inside = first..self.items.len() - after;
        let mut reworded: Vec<_> = self.items.drain(inside.clone()).filter(|item| !matches!(item, Item::Cut)).collect();
        for item in &mut reworded {
            if let Item::Piece(piece) = item {
                piece.seen_by_core = true;
            }
        }
        self.items.splice(inside.start..inside.start, reworded);
    }

    /// The differences between whole items and `text`.
    pub fn rewording(&self, selected: &[usize], text: &str, lens: &Lens) -> Vec<Difference> {
        let old: String = selected.iter().map(|index| self.items[*index].shown()).collect();
        self.tidied(selected, text, differences(&old, text), lens)
    }

    /// Two differences that only a space keeps apart read better as one.
    fn tidied(&self, selected: &[usize], text: &str, found: Vec<Difference>, lens: &Lens) -> Vec<Difference> {
        let texts = || selected.iter().map(|index| (*index, self.items[*index].shown()));
        let old: String = texts().map(|(_, text)| text).collect();
        let fills_in = self
            .controls(lens.xml())
            .iter()
            .any(|(it, items)| it.shows_placeholder() && selected.iter().all(|index| items.contains(index)));
        if fills_in || old == text {
            return vec![Difference { old: 0..old.len(), new: 0..text.len() }];
        }
        let is_one_stretch = |range: Range<usize>| {
            let stretch = spread(texts(), range).0;
            let items = &self.items[stretch[0].0..=stretch[stretch.len() - 1].0];
            let first = items[0].live();
            items.iter().all(|item| match (item, item.live()) {
                (Item::Open(_) | Item::Close(_) | Item::Equation { .. }, _) => false,
                (_, Some(piece)) => {
                    !piece.is_field_part()
                        && piece.kind != Kind::Object
                        && first.is_some_and(|first| lens.look_alike(first, piece))
                }
                _ => true,
            })
        };
        let mut merged: Vec<Difference> = Vec::new();
        for next in found {
            match merged.last_mut() {
                Some(last)
                    if old[last.old.end..next.old.start].trim().is_empty()
                        && is_one_stretch(last.old.start..next.old.end) =>
                {
                    (last.old.end, last.new.end) = (next.old.end, next.new.end);
                }
                _ => merged.push(next),
            }
        }
        merged
    }

    pub fn insert_after(&mut self, anchor: &Selection, text: &str, revision: Revision, lens: &Lens) {
        self.add_text(Some(anchor), Side::After, text, revision, lens);
    }

    pub fn append(&mut self, text: &str, revision: Revision, lens: &Lens) {
        self.add_text(None, Side::After, text, revision, lens);
    }

    /// Moves `at` past the marks of notes, which belong to the words before them, unless `text` goes on with a word.
    pub fn past_notes(&self, at: usize, text: &str, lens: &Lens) -> usize {
        let is_note = |item: &Item| item.live().is_some_and(|piece| piece.is_note(lens.xml()));
        let silent =
            self.items[at..].iter().take_while(|it| is_note(it) || matches!(it, Item::Cut | Item::Bookmark(..)));
        let last = silent.enumerate().filter(|(_, item)| is_note(item)).last();
        last.filter(|_| !text.starts_with(char::is_alphanumeric)).map_or(at, |(index, _)| at + index + 1)
    }

    /// Moves `at` past the ends of the fields, links and controls that end right there, if `may_leave` says so of the
    /// index where they begin. New text in them would be lost at the next update, or change what they mean.
    pub fn leave(&self, mut at: usize, lens: &Lens, may_leave: impl Fn(usize) -> bool) -> usize {
        let fields = self.field_spans();
        for (index, item) in self.items.iter().enumerate().skip(at).take_while(|(_, item)| item.shown().is_empty()) {
            let begin = match item {
                Item::Close(id) => {
                    let closed = lens.xml().get(*id);
                    let is_closed = Control::of(closed).is_some_and(|it| it.has_state() || it.locks_content());
                    let is_left = is_closed || matches!(closed.tag(), Tag::SimpleField | Tag::Hyperlink);
                    self.items[..index].iter().rposition(|it| is_left && matches!(it, Item::Open(open) if open == id))
                }
                Item::Piece(Piece { kind: Kind::FieldEnd, deleted: None, withdrawn: false, .. }) => {
                    Some(fields.iter().find(|field| *field.end() == index).map_or(0, |field| *field.start()))
                }
                Item::Open(_) | Item::Piece(Piece { kind: Kind::FieldBegin | Kind::Object, .. }) => break,
                _ => None,
            };
            if begin.is_some_and(&may_leave) {
                at = index + 1;
            }
        }
        at
    }

    /// Moves `at` back before the fields, links and controls that begin right there and hold less than up to `end`.
    fn enter(&self, at: usize, end: usize, lens: &Lens) -> usize {
        let shorter = self.beginning_at(at, lens).filter(|it| !self.shown_in(it.end.min(end)..end).is_empty());
        shorter.map(|it| it.start).fold(at, usize::min)
    }

    /// The items of the fields, links and controls whose text begins at an item.
    pub fn beginning_at(&self, at: usize, lens: &Lens) -> impl Iterator<Item = Range<usize>> {
        let fields =
            self.fields(&lens.docx, lens.part).into_iter().map(|field| *field.items.start()..*field.items.end());
        let controls: Vec<_> = self.inline_controls(lens.xml()).into_iter().map(|(_, items)| items).collect();
        fields.chain(controls).filter(move |it| it.contains(&at) && self.shown_in(it.start..at).is_empty())
    }

    fn replace_items(&mut self, selected: &[usize], new: Piece, revision: Revision, lens: &Lens) {
        let (first, last) = (selected[0], selected[selected.len() - 1]);
        let mut at = self.leave_containers(first, last + 1);
        let mut doomed = selected.to_vec();
        let is_emptied = |items: Range<usize>| {
            let mut shown = items.filter(|index| self.items[*index].is_visible()).peekable();
            shown.peek().is_some() && shown.all(|index| selected.binary_search(&index).is_ok())
        };
        for field in self.field_spans() {
            let keeps_new_text = !new.text.is_empty() && field.contains(&first) && field.contains(&last);
            // A field left without its text would bring that text back when it is next updated.
            if !keeps_new_text && is_emptied(*field.start()..*field.end()) {
                at = at.max(field.end() + 1);
                doomed.extend(field.filter(|index| self.items[*index].live().is_some_and(Piece::is_field_part)));
            }
        }
        let controls = self.controls(lens.xml()).into_iter().map(|(_, items)| items);
        let swept: Vec<_> =
            controls.filter(|it| !(it.contains(&first) && it.contains(&last)) && is_emptied(it.clone())).collect();
        self.track_controls(Change::Delete(revision), lens.xml(), |items| swept.contains(items));
        for index in doomed {
            self.delete_item(index, revision);
        }
        self.insert_at(at, new);
    }

    /// Moves `at` past the ends of links and controls that begin after `first`, so that text which
    /// replaces words from outside a link does not become part of it.
    fn leave_containers(&self, first: usize, mut at: usize) -> usize {
        for (index, item) in self.items.iter().enumerate().skip(at) {
            match item {
                Item::Close(id)
                    if self.items[first..at].iter().any(|item| matches!(item, Item::Open(open) if open == id)) =>
                {
                    at = index + 1;
                }
                Item::Cut | Item::Markup(_) | Item::Bookmark(..) | Item::Struck(_) => {}
                Item::CommentStart(_) | Item::CommentEnd(_) => {}
                _ => break,
            }
        }
        at
    }
}
