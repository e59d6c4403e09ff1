//! What Word would not let a person do. New ops are checked, and those in a journal are not: they were acknowledged.

use std::ops::Range;

use bulkhead_sdk::text::quoted;

use super::Redline;
use super::ending::neighbour;
use super::item::{Item, Kind};
use super::look::Lens;
use super::matching::{Selection, spread};
use super::paragraph::Paragraph;
use super::structure::outside_controls;
use crate::docx::{Control, ControlKind, Protection};
use crate::op::{Beside, Destination, Op, Side};
use crate::refusal::{Code, Refusal};

impl Redline {
    /// Faults that applying the op would find are left to that.
    pub fn check(&self, op: &Op) -> Result<(), Refusal> {
        let node = op.node_id().or(op.beside().map(|it| &*it.node_id)).and_then(|id| self.find_even_deleted(id).ok());
        self.check_protection(op, node)?;
        let Some(node) = node else { return Ok(()) };
        match op {
            Op::Restyle { .. } if self.joins_next(node) => Err(Code::UnsupportedEdit.because(format!(
                "this paragraph is joined to {}, which gives both their style. Name that one",
                self.node_id(self.edge_of_joined(node, Side::After))
            ))),
            Op::Split { .. } | Op::Join { .. } | Op::SetLevel { .. } => {
                self.element_in_place(node).into_iter().flat_map(Control::around).try_for_each(check_unlocked)
            }
            Op::Replace { .. }
            | Op::Delete { .. }
            | Op::Insert { .. }
            | Op::Add { .. }
            | Op::Format { .. }
            | Op::Restyle { .. } => self.check_words(node, op),
            Op::DeleteParagraph { .. } | Op::DeleteRow { .. } => {
                self.affected(op).into_iter().try_for_each(|node| self.check_leaving(node, op))
            }
            Op::MoveParagraph { to: Destination::Beside { beside }, with_sub_clauses, .. } => {
                for node in if *with_sub_clauses { self.whole_clause(node)? } else { vec![node] } {
                    self.check_protection(op, Some(node)).and_then(|()| self.check_leaving(node, op))?;
                }
                self.check_arriving(beside)
            }
            Op::InsertParagraph { to: Destination::Beside { beside }, .. } | Op::InsertTable { beside, .. } => {
                self.check_arriving(beside)
            }
            Op::InsertRow { .. } => {
                self.source_row(node).into_iter().flat_map(Control::around).try_for_each(check_unlocked)
            }
            _ => Ok(()),
        }
    }

    /// For a clean copy, which decides every revision and drops every comment.
    pub fn check_may_resolve(&self) -> Result<(), Refusal> {
        self.docx.protection()?.map_or(Ok(()), |protection| Err(refusal(protection)))
    }

    fn check_protection(&self, op: &Op, node: Option<usize>) -> Result<(), Refusal> {
        let Some(protection) = self.docx.protection()? else { return Ok(()) };
        let is_exempt = |node: usize| {
            let paragraph = self.paragraph(node);
            let selection = op.target().and_then(|(needle, occurrence)| paragraph.select(needle, occurrence).ok());
            let indexes: Vec<_> = selection.iter().flat_map(|it| &it.0).map(|(index, _)| *index).collect();
            let holds_all =
                |items: &Range<usize>| !indexes.is_empty() && indexes.iter().all(|index| items.contains(index));
            let is_in_field = || {
                let fields =
                    paragraph.fields(&self.docx, self.part(node)).into_iter().filter(|it| it.name() == "FORMTEXT");
                fields
                    .map(|it| it.result)
                    .chain(paragraph.controls(self.xml(node)).into_iter().map(|(_, it)| it))
                    .any(|it| holds_all(&it))
            };
            let sources = indexes.iter().filter_map(|index| paragraph.items[*index].live()?.format.holder);
            let mut elements: Vec<_> = sources.map(|id| self.xml(node).get(id)).collect();
            if elements.is_empty() {
                let ends = self
                    .host_element(node)
                    .map(|host| host.subtree().filter(|it| it.local_name() == "t").collect::<Vec<_>>());
                elements =
                    ends.filter(|it| !it.is_empty()).unwrap_or_else(|| self.host_element(node).into_iter().collect());
            }
            protection == Protection::Forms && is_in_field()
                || !elements.is_empty() && elements.into_iter().all(|it| protection.exempts(it))
        };
        let is_allowed = match (op, protection) {
            (Op::ResolveRevisions { .. }, _) => false,
            (_, Protection::TrackedChanges) => true,
            (
                Op::Comment { .. } | Op::Reply { .. } | Op::ResolveThread { .. } | Op::DeleteComment { .. },
                Protection::Comments,
            ) => true,
            _ => {
                let target = op.beside().and_then(|beside| self.find_even_deleted(&beside.node_id).ok());
                node.is_some_and(is_exempt) && target.is_none_or(is_exempt)
            }
        };
        if is_allowed { Ok(()) } else { Err(refusal(protection)) }
    }

    /// Tries the edit on a copy, and looks at what became of each control.
    fn check_words(&self, node: usize, op: &Op) -> Result<(), Refusal> {
        let (paragraph, lens) = (self.paragraph(node), self.lens(node));
        let Ok(selection) = op.target().map(|(needle, occurrence)| paragraph.select(needle, occurrence)).transpose()
        else {
            return Ok(());
        };
        let controls = paragraph.controls(lens.xml());
        if controls.is_empty() && !selection.as_ref().is_some_and(|it| paragraph.has_drawn(it)) {
            return Ok(());
        }
        let mut edited = paragraph.clone().into_owned();
        match (op, &selection) {
            (Op::Replace { .. } | Op::Delete { .. }, Some(selection)) => {
                check_drawn(&paragraph, selection, op, &lens)?;
                edited.reword(selection, op.added_text(), 0, &lens);
            }
            (Op::Insert { text, .. }, Some(anchor)) => edited.insert_after(anchor, text, 0, &lens),
            (Op::Add { side, text, .. }, anchor) => edited.add_text(anchor.as_ref(), *side, text, 0, &lens),
            (Op::Insert { text, .. }, None) => edited.append(text, 0, &lens),
            _ => {
                let is_touched = |items: &Range<usize>| match &selection {
                    Some(selection) => selection.0.iter().any(|(index, _)| items.contains(index)),
                    None => items.len() == paragraph.items.len() || matches!(op, Op::Format { .. }),
                };
                return controls
                    .into_iter()
                    .filter(|(_, items)| is_touched(items))
                    .try_for_each(|(it, _)| check_unlocked(it));
            }
        }
        let mut is_in_control = false;
        for ((control, old), (_, new)) in controls.into_iter().zip(edited.controls(lens.xml())) {
            let (old, new) = (paragraph.shown_in(old), edited.shown_in(new));
            if edited.tracks(control) && !paragraph.tracks(control) {
                check_deletable(control)?;
            } else if old != new && !(is_in_control && control.kind() == ControlKind::Group) {
                is_in_control = true;
                check_unlocked(control)?;
                check_text(control, &old, &new, op)?;
                control.binding().map_or(Ok(()), |binding| binding.check(&self.docx))?;
            }
        }
        Ok(())
    }

    fn check_leaving(&self, node: usize, op: &Op) -> Result<(), Refusal> {
        let (paragraph, xml) = (self.paragraph(node), self.xml(node));
        paragraph.inline_controls(xml).into_iter().try_for_each(|(control, _)| check_deletable(control))?;
        for control in self.element_in_place(node).into_iter().flat_map(Control::around) {
            check_unlocked(control)?;
            let goes_with_row = self.source_row(node).is_ok_and(|row| row.span().start < control.element.span().start);
            match op {
                Op::DeleteRow { .. } if goes_with_row => check_deletable(control)?,
                Op::DeleteParagraph { .. } if control.has_state() => check_deletable(control)?,
                Op::MoveParagraph { .. } if !control.takes_paragraphs() => {
                    return Err(Code::UnsupportedEdit.because(format!(
                        "this paragraph is the value of {}. Move the paragraphs around it instead",
                        name(control)
                    )));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn check_arriving(&self, Beside { node_id, side }: &Beside) -> Result<(), Refusal> {
        let Some(anchor) = self.element_in_place(self.find_anchor(node_id)?) else { return Ok(()) };
        let outer = outside_controls(anchor, *side);
        let is_last = outer.id != anchor.id && *side == Side::After && neighbour(outer, true).is_none();
        let around = Control::of(outer).filter(|_| is_last).into_iter().chain(Control::around(outer));
        for control in around {
            if control.element.id != outer.id {
                check_unlocked(control)?;
            }
            if !control.takes_paragraphs() || control.element.id == outer.id {
                let detail = format!(
                    "{} holds one paragraph, and a new one cannot be tracked right beside it. Add it beside another",
                    name(control)
                );
                return Err(Code::UnsupportedEdit.because(detail));
            }
        }
        Ok(())
    }
}

/// An equation or a form field can stay as it is or, if it is not a field, go whole.
fn check_drawn(paragraph: &Paragraph, selection: &Selection, op: &Op, lens: &Lens) -> Result<(), Refusal> {
    let mut isolated = paragraph.clone();
    let selected = isolated.isolate(selection);
    let texts = || selected.iter().map(|index| (*index, isolated.items[*index].shown()));
    let cut_short = selection.0.iter().map(|(index, bytes)| (&paragraph.items[*index], bytes.len(), false));
    let changed = isolated.rewording(&selected, op.added_text(), lens).into_iter().flat_map(|it| {
        let stretch = if it.old.is_empty() {
            spread(texts(), 0..it.old.start).0.pop().into_iter().collect()
        } else {
            spread(texts(), it.old.clone()).0
        };
        stretch.into_iter().map(move |(index, bytes)| (index, bytes.len(), !it.old.is_empty()))
    });
    for (item, length, goes) in
        cut_short.chain(changed.map(|(index, length, goes)| (&isolated.items[index], length, goes)))
    {
        let is_field = item.live().is_some_and(|piece| piece.kind == Kind::FieldBegin);
        let is_cut = length < item.shown().len() && !matches!(item, Item::Piece(piece) if !piece.text.is_empty());
        if item.is_drawn() && (is_cut || is_field && goes) {
            let what = if is_field {
                "a form field, which only Word can change"
            } else {
                "an equation or ruby text, which can only be deleted whole"
            };
            return Err(Code::UnsupportedEdit.because(format!("{} is {what}", quoted(item.shown()))));
        }
    }
    Ok(())
}

fn check_text(control: Control, old: &str, new: &str, op: &Op) -> Result<(), Refusal> {
    let refuse = |cause: String| Err(Code::InvalidArgument.because(format!("{} {cause}", name(control))));
    let is_closed = matches!(control.kind(), ControlKind::CheckBox | ControlKind::DropDown);
    let choices: Vec<_> = control.choices().into_iter().map(|(shown, _)| shown).collect();
    if control.is_unfilled(old) && !op.removed_text().contains(old) {
        return refuse(format!("shows a placeholder. Replace all of it: {}", quoted(old)));
    }
    if is_closed && !choices.iter().any(|choice| choice == new) {
        let choices: Vec<_> = choices.iter().map(|choice| quoted(choice)).collect();
        return refuse(format!("cannot show {}. It offers: {}", quoted(new), choices.join(", ")));
    }
    if !control.takes_line_breaks() && control.kind() != ControlKind::Group && op.added_text().contains('\n') {
        return refuse("holds one line. Leave out the line break".into());
    }
    Ok(())
}

fn check_unlocked(control: Control) -> Result<(), Refusal> {
    match control.locks_content() || control.kind() == ControlKind::Group {
        true => Err(Code::Protected.because(format!(
            "{} is locked against editing. Comment on it, or have it unlocked in Word",
            name(control)
        ))),
        false => Ok(()),
    }
}

fn check_deletable(control: Control) -> Result<(), Refusal> {
    match control.has_lock() {
        true => Err(Code::Protected.because(format!(
            "{} is locked, and would go with this. Edit around it, or have it unlocked in Word",
            name(control)
        ))),
        false => Ok(()),
    }
}

fn name(control: Control) -> String {
    control.title().map_or("a content control here".into(), |title| format!("the content control {}", quoted(&title)))
}

fn refusal(protection: Protection) -> Refusal {
    let advice = "Whoever protected it can stop that in Word, under Review, Restrict Editing";
    Code::Protected.because(format!("the document is protected, and allows {}. {advice}", protection.allows()))
}
