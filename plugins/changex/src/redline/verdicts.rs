//! Accepts and rejects the revisions that the source came with.

use std::rc::Rc;

use bulkhead_sdk::text::quoted;

use super::Redline;
use super::ending::neighbour;
use super::layout::Gap;
use crate::docx::{Element, Pending, Tag, Verdict, Verdicts};
use crate::op::Side;
use crate::refusal::{Code, Refusal};

impl Redline {
    /// The source's revisions that still wait for a verdict, with their ids.
    pub fn pending(&self) -> impl Iterator<Item = (String, &Pending)> {
        let all = (1..).zip(self.docx.revisions());
        let is_listed = |pending: &Pending| {
            !self.is_lone_grid(pending)
                && pending.part_of.is_none_or(|whole| !self.is_pending(&self.docx.revisions()[whole]))
        };
        all.filter(move |(_, it)| self.is_pending(it) && is_listed(it)).map(|(number, it)| (format!("r:{number}"), it))
    }

    /// The ids of the revisions that are not listed, and are resolved with these.
    pub fn parts_of(&self, ids: &[String]) -> Vec<String> {
        let leaves_none = self.pending().count() == ids.len();
        let is_part = |it: &Pending| {
            let is_of_these = it.part_of.is_some_and(|whole| ids.contains(&format!("r:{}", whole + 1)));
            (is_of_these || leaves_none && self.is_lone_grid(it)) && self.is_pending(it)
        };
        (1..)
            .zip(self.docx.revisions())
            .filter(|(_, it)| is_part(it))
            .map(|(number, _)| format!("r:{number}"))
            .collect()
    }

    /// The same with every pending revision of the source's decided.
    pub fn with_all(&self, verdict: Verdict) -> Result<Self, Refusal> {
        let pending = (1..).zip(self.docx.revisions()).filter(|(_, it)| self.is_pending(it));
        let mut decided = Self { numbers: Default::default(), note_numbers: Default::default(), ..self.clone() };
        decided.resolve_revisions(&pending.map(|(number, _)| format!("r:{number}")).collect::<Vec<_>>(), verdict)?;
        Ok(decided)
    }

    pub(super) fn resolve_revisions(&mut self, ids: &[String], verdict: Verdict) -> Result<(), Refusal> {
        let docx = Rc::clone(&self.docx);
        let mut decided = vec![Verdicts::default(); self.verdicts.len()];
        let mut chosen = Vec::new();
        for id in ids {
            let pending = docx.revision(id).filter(|pending| self.is_pending(pending)).ok_or_else(|| {
                Code::UnknownRevision
                    .because(format!("{} is not a pending revision. get_revisions lists them", quoted(id)))
            })?;
            let elements = pending.elements.iter().map(|element| docx.part(pending.part).xml.get(*element));
            decided[pending.part].0.extend(elements.clone().map(|element| (element.span().start, verdict)));
            chosen.extend(elements.map(|element| (id, pending.part, element)));
        }
        for (id, part, element) in chosen
            .into_iter()
            .filter(|(_, part, element)| *part < docx.parts.len() && decided[*part].discards(*element))
        {
            if let Some(node) = self.casualty(part, element, &decided[part]) {
                return Err(Code::DependentChange.because(format!(
                    "resolving {id} that way would undo or garble this journal's change at {}. Reject that first",
                    self.node_id(node)
                )));
            }
        }
        Rc::make_mut(&mut self.verdicts).iter_mut().zip(decided).for_each(|(known, new)| known.0.extend(new.0));
        self.has_verdicts = true;
        for (node, part) in self.edited.keys().map(|node| (*node, self.part(*node))).collect::<Vec<_>>() {
            for paragraph in self.edited.entry(node).or_default() {
                paragraph.settle(&self.verdicts[part], &docx.parts[part].xml);
            }
        }
        Ok(())
    }

    /// Google Docs gives every table a change of its grid. Nobody made it, and so nobody has to decide it.
    fn is_lone_grid(&self, pending: &Pending) -> bool {
        self.docx.part(pending.part).xml.get(pending.elements[0]).local_name() == "tblGridChange"
    }

    fn is_pending(&self, pending: &Pending) -> bool {
        let (first, verdicts) =
            (self.docx.part(pending.part).xml.get(pending.elements[0]), &self.verdicts[pending.part]);
        verdicts.of(first).is_none() && !verdicts.removes_around(first)
    }

    /// A paragraph of ours that would go with a discarded row or text box, or be joined to the one before it.
    fn casualty(&self, part: usize, discarded: Element, decided: &Verdicts) -> Option<usize> {
        let holder = discarded.ancestors().nth(1)?;
        let mut nodes = Vec::new();
        if discarded.parent()?.tag() == Tag::RunProperties {
            let paragraph = holder.parent().filter(|paragraph| paragraph.tag() == Tag::Paragraph)?;
            let mut left = self.read(part, paragraph.id);
            left.settle(decided, &self.docx.parts[part].xml);
            left.visible().next()?;
            let next = neighbour(paragraph, true)?;
            for gap in [Gap::beside(part, paragraph, Side::After), Gap::beside(part, next, Side::Before)] {
                self.layout
                    .gaps
                    .get(&gap)
                    .into_iter()
                    .for_each(|filling| self.layout.flatten(&filling.entries, &mut nodes));
            }
        } else {
            let is_marker = matches!(discarded.parent()?.local_name(), "trPr" | "tcPr");
            let span = if is_marker { holder.span() } else { discarded.span() };
            nodes.extend(
                self.sources_within(part, span.clone()).filter(|node| self.touched.values().any(|it| it == node)),
            );
            self.layout.flatten(&self.layout.within(part, span), &mut nodes);
        }
        nodes.into_iter().find(|node| !self.is_removed(*node))
    }
}
