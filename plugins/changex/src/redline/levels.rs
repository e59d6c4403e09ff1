//! Moves a paragraph to another level of a list, or takes its number away.

use super::item::Change;
use super::paragraph::{Numbering, Paragraph};
use super::{Redline, Revision};
use crate::op::Side;
use crate::refusal::{Code, Refusal};

impl Redline {
    pub(super) fn set_level(&mut self, node: usize, depth: Option<usize>, revision: Revision) -> Result<(), Refusal> {
        let (paragraph, lens) = (self.paragraph(node), self.lens(node));
        let model = match (depth, self.list_item(node)) {
            (None, None) => return Err(Code::InvalidArgument.because("this paragraph has no number")),
            (Some(depth), Some((_, own))) if depth == own => {
                return Err(
                    Code::InvalidArgument.because(format!("this paragraph is at level {own} already. The top is 0"))
                );
            }
            (None, _) => Paragraph { numbering: Some(Numbering::None), ..paragraph.shell(Change::Insert(revision)) },
            (Some(depth), _) => self.model_for_level(node, &paragraph, depth)?,
        };
        // Joined paragraphs look as the last of them says.
        for node in [node, self.edge_of_joined(node, Side::After)] {
            self.copies(node).iter_mut().for_each(|it| it.take_look(&model, revision, lens.xml()));
        }
        Ok(())
    }

    /// The look that a paragraph at a node needs for a level: that of the nearest one there, else the level's style.
    pub(super) fn model_for_level(&self, node: usize, own: &Paragraph, depth: usize) -> Result<Paragraph, Refusal> {
        let (lists, xml) = (self.docx.lists(), self.xml(node));
        let no_list = || Code::UnsupportedEdit.because("there is no numbered list near this paragraph for it to join");
        let list = self.list_near(node).ok_or_else(no_list)?;
        if lists.shape((list, depth)).is_none() {
            let levels: Vec<_> =
                (0..9).filter(|depth| lists.shape((list, *depth)).is_some()).map(|it| it.to_string()).collect();
            return Err(
                Code::InvalidArgument.because(format!("this list has no level {depth}. It has: {}", levels.join(", ")))
            );
        }
        let example = self.example_of_level(node, depth).map(|it| self.paragraph(it));
        let mut model = example.as_deref().unwrap_or(own).shell(Change::Insert(0));
        if let Some(style) = lists.style_of((list, depth)).filter(|id| example.is_none() && self.docx.styles.has_id(id))
        {
            model.new_style = Some(self.docx.styles.with_id(Some(style)).clone());
        }
        if self.item_of(&model, xml) != Some((list, depth)) {
            model.numbering = Some(Numbering::Item { list, depth, keeps_indent: example.is_some() });
        }
        Ok(model)
    }

    /// The nearest other paragraph at a level of the list that a node is in or near.
    pub(super) fn example_of_level(&self, node: usize, depth: usize) -> Option<usize> {
        let definition = |list| self.docx.lists().definition(list);
        let wanted = (definition(self.list_near(node)?), depth);
        let is_example =
            |it: &usize| self.list_item(*it).is_some_and(|(list, depth)| (definition(list), depth) == wanted);
        self.nearby(node).filter(is_example).find(|it| self.paragraph(*it).visible().next().is_some())
    }

    /// Its own list, else that of the nearest paragraph before it that has one, else that of one after it.
    fn list_near(&self, node: usize) -> Option<u32> {
        let host = self.host(node).unwrap_or(0);
        let earlier = self.nearby(node).filter(|it| *it == node || *it <= host);
        earlier.chain(self.nearby(node)).find_map(|it| self.list_item(it)).map(|(list, _)| list)
    }
}
