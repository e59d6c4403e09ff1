//! Keeps content controls, their twins and their stores in step with their text.

use std::collections::HashMap;
use std::ops::Range;

use super::blocks::{Block, Content};
use super::item::{Change, Item, Piece};
use super::paragraph::Paragraph;
use super::{Edition, Redline, Revision};
use crate::docx::{Binding, Control, Element, Tag, Xml};

impl Paragraph {
    /// The controls in and around the paragraph, inner ones first, each with the items that it holds.
    pub fn controls<'a>(&self, xml: &'a Xml) -> Vec<(Control<'a>, Range<usize>)> {
        let mut controls = self.inline_controls(xml);
        let in_place = self.element.filter(|_| self.moved.is_none()).map(|id| xml.get(id));
        controls.extend(in_place.into_iter().flat_map(Control::around).map(|control| (control, 0..self.items.len())));
        controls
    }

    pub fn inline_controls<'a>(&self, xml: &'a Xml) -> Vec<(Control<'a>, Range<usize>)> {
        let (mut opened, mut controls) = (Vec::new(), Vec::new());
        for (index, item) in self.items.iter().enumerate() {
            match item {
                Item::Open(_) => opened.push(index),
                Item::Close(id) => {
                    let start = opened.pop().unwrap_or_default();
                    controls.extend(Control::of(xml.get(*id)).map(|control| (control, start..index)));
                }
                _ => {}
            }
        }
        controls
    }

    /// Marks the chosen controls in the paragraph as coming or going whole.
    pub fn track_controls(&mut self, change: Change, xml: &Xml, is_chosen: impl Fn(&Range<usize>) -> bool) {
        for (control, _) in self.inline_controls(xml).into_iter().filter(|(_, items)| is_chosen(items)) {
            if !self.tracks(control) {
                self.tracked_controls.push((control.element.id, change));
            }
        }
    }

    pub fn tracks(&self, control: Control) -> bool {
        self.tracked_controls.iter().any(|(id, _)| *id == control.element.id)
    }

    /// The text of each bound control that is not deleted.
    fn bound_texts<'a>(&self, xml: &'a Xml) -> Vec<(Control<'a>, Binding, String)> {
        let controls = self.controls(xml).into_iter().filter(|(control, _)| !self.tracks(*control));
        controls.filter_map(|(control, items)| Some((control, control.binding()?, self.shown_in(items)))).collect()
    }
}

impl Redline {
    pub fn is_control_value(&self, node: usize, text: &str) -> bool {
        let paragraph = self.paragraph(node);
        let is_value = |control: Control| control.has_state() || !control.takes_paragraphs();
        paragraph
            .controls(self.xml(node))
            .into_iter()
            .any(|(control, items)| is_value(control) && !text.is_empty() && paragraph.shown_in(items) == text)
    }

    /// Runs an edit to a paragraph, and repeats what it does to a bound control in that control's twins.
    pub(super) fn with_twins(&mut self, node: usize, revision: Revision, edit: impl FnOnce(&mut Self)) {
        let lens = self.lens(node);
        let before = self.paragraph(node).bound_texts(lens.xml());
        edit(self);
        for (edited, binding, text) in self.paragraph(node).bound_texts(lens.xml()) {
            if before.iter().any(|(control, _, old)| control.element.id == edited.element.id && *old != text) {
                for twin in lens.docx.ties().bound.get(&binding).into_iter().flatten() {
                    self.show_in_twins(*twin, (edited, &text), revision);
                }
            }
        }
    }

    fn show_in_twins(&mut self, node: usize, (edited, text): (Control, &str), revision: Revision) {
        if self.is_removed(node) {
            return;
        }
        let lens = self.lens(node);
        for paragraph in self.copies(node) {
            for position in 0..paragraph.controls(lens.xml()).len() {
                let (control, items) = paragraph.controls(lens.xml()).swap_remove(position);
                let (old, new) = (paragraph.shown_in(items.clone()), control.text_beside(edited, text));
                let is_edited = control.element.source().as_ptr() == edited.element.source().as_ptr();
                if is_edited || control.binding() != edited.binding() || paragraph.tracks(control) || old == new {
                    continue;
                }
                if old.is_empty() {
                    let is_inline = matches!(paragraph.items.get(items.end), Some(Item::Close(_)));
                    let format = lens.for_paragraph(paragraph);
                    paragraph.insert_at(items.end - usize::from(is_inline), Piece::inserted(&new, revision, format));
                } else {
                    let start = paragraph.shown_in(0..items.start).len();
                    paragraph.reword(&paragraph.select_shown(start..start + old.len()), &new, revision, &lens);
                }
            }
        }
    }

    /// What saving changes in a part's controls. Adds the new values of bound ones to `stored`.
    pub(super) fn control_blocks(
        &self,
        part: usize,
        edition: Edition,
        stored: &mut Vec<(Binding, String)>,
    ) -> Vec<Block<'_>> {
        if !self.docx.may_have_ties {
            return Vec::new();
        }
        let (xml, verdicts) = (&self.docx.parts[part].xml, &self.verdicts[part]);
        let edited = self.edited.iter().filter(|(node, _)| self.part(**node) == part).flat_map(|(_, copies)| copies);
        let edited: HashMap<_, _> = edited.filter_map(|paragraph| Some((paragraph.element?, paragraph))).collect();
        let mut blocks = Vec::new();
        for control in xml.root().subtree().filter_map(Control::of).filter(|control| control.has_state()) {
            let is_paragraph = |it: &Element| it.tag() == Tag::Paragraph;
            let around = control.element.ancestors().take_while(|it| it.tag() != Tag::TextBox).find(is_paragraph);
            let elements =
                around.map_or_else(|| control.element.subtree().filter(is_paragraph).collect(), |it| vec![it]);
            let is_settled = |it: Element| {
                matches!(it.tag(), Tag::Insertion | Tag::Deletion)
                    && (edition == Edition::Clean || verdicts.of(it).is_some())
            };
            let is_resolved = control.element.subtree().any(is_settled);
            if !is_resolved && !elements.iter().any(|it| edited.contains_key(&it.id))
                || verdicts.removes_around(control.element)
                || verdicts.unwraps(control.element)
            {
                continue;
            }
            let source: Vec<_> = elements.iter().map(|it| self.read(part, it.id)).collect();
            let now: Vec<_> = elements
                .iter()
                .zip(&source)
                .map(|(it, source)| edited.get(&it.id).copied().unwrap_or(source))
                .collect();
            if now.iter().all(|paragraph| paragraph.removed || paragraph.tracks(control)) {
                let deleted = now
                    .iter()
                    .flat_map(|it| &it.items)
                    .find_map(|item| if let Item::Piece(piece) = item { piece.deleted } else { None });
                let is_own_deletion = around.is_none() && now.iter().all(|paragraph| !paragraph.enclosed);
                blocks.extend(
                    deleted.filter(|_| is_own_deletion).into_iter().flat_map(|revision| deletion_of(control, revision)),
                );
                continue;
            }
            let text = text_of(control, now, xml);
            if (is_resolved || text != text_of(control, source.iter().collect(), xml)) && !control.is_unfilled(&text) {
                let patches = control.patches_for(&text).into_iter();
                blocks.extend(patches.map(|(span, source)| Block::replacing(span, Content::Source(source))));
                stored.extend(control.binding().map(|it| (it, control.value_of(&text))));
            }
        }
        blocks
    }
}

fn text_of(control: Control, paragraphs: Vec<&Paragraph>, xml: &Xml) -> String {
    let text = |paragraph: &Paragraph| {
        let own = paragraph.inline_controls(xml).into_iter().find(|(it, _)| it.element.id == control.element.id);
        paragraph.shown_in(own.map_or(0..paragraph.items.len(), |(_, items)| items))
    };
    paragraphs.into_iter().filter(|it| !it.removed).map(text).collect::<Vec<_>>().join("\n")
}

/// A control's start tags and its end tags are each a range of their own (17.13.5.4).
fn deletion_of<'a>(control: Control, revision: Revision) -> Vec<Block<'a>> {
    let Some(content) = control.element.named("sdtContent") else { return Vec::new() };
    let (outer, inner) = (control.element.span(), content.content_span());
    let edges = [(outer.start, true), (inner.start, false), (inner.end, true), (outer.end, false)];
    edges.into_iter().map(|(at, starts)| Block::edge(at, Change::Delete(revision), starts)).collect()
}
