//! What a reader sees: the nodes in order, with their places, looks and numbers.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use bulkhead_sdk::text::quoted;

use super::ending::neighbour;
use super::layout::{Gap, Home};
use super::paragraph::Numbering;
use super::structure::outside_controls;
use super::{Paragraph, Redline};
use crate::docx::{Counters, Element, ElementId, Location, Number, Style, Tag, Xml};
use crate::op::Side;
use crate::refusal::{Code, Refusal};

impl Redline {
    pub fn find(&self, node_id: &str) -> Result<usize, Refusal> {
        let node = self.find_even_deleted(node_id)?;
        match self.is_removed(node) {
            true => Err(Code::NodeNotFound.because(format!("the paragraph {} is deleted", quoted(node_id)))),
            false => Ok(node),
        }
    }

    pub fn find_even_deleted(&self, node_id: &str) -> Result<usize, Refusal> {
        let by_id = |id: &str| self.docx.node_by_id.get(id).or_else(|| self.added_by_id.get(id)).copied();
        let by_short_id = || match node_id.parse::<usize>() {
            Ok(ordinal) if !node_id.starts_with('0') => self.docx.nodes.iter().position(|it| it.ordinal == ordinal),
            _ => node_id.starts_with('n').then(|| by_id(&format!("p:{node_id}"))).flatten(),
        };
        by_id(node_id).or_else(by_short_id).ok_or_else(|| {
            Code::NodeNotFound.because(format!("there is no paragraph {}. get_outline lists the ids", quoted(node_id)))
        })
    }

    /// Every node that is not deleted, in document order.
    pub fn nodes(&self) -> Vec<usize> {
        let mut nodes = self.all_nodes();
        nodes.retain(|node| !self.is_removed(*node));
        nodes
    }

    pub fn paragraph(&self, node: usize) -> Cow<'_, Paragraph> {
        match self.edited.get(&node) {
            Some(copies) => Cow::Borrowed(&copies[0]),
            None => Cow::Owned(self.read(self.docx.nodes[node].part, self.docx.nodes[node].element)),
        }
    }

    /// How many of the source's paragraphs have this text.
    pub fn count_in_source(&self, text: &str) -> usize {
        let hash = |text: &str| BuildHasherDefault::<DefaultHasher>::default().hash_one(text);
        let count = || {
            let mut counts = HashMap::new();
            (0..self.docx.nodes.len())
                .for_each(|node| *counts.entry(hash(&self.source().paragraph(node).shown())).or_default() += 1);
            counts
        };
        self.docx.text_counts.get_or_init(count).get(&hash(text)).copied().unwrap_or(0)
    }

    pub fn node_id(&self, node: usize) -> &str {
        self.docx.nodes.get(node).map_or_else(|| &self.added[node - self.docx.nodes.len()].id, |source| &source.id)
    }

    /// It serves wherever the id does.
    pub fn short_id(&self, node: usize) -> String {
        self.docx.nodes.get(node).map_or_else(|| self.node_id(node)["p:".len()..].into(), |it| it.ordinal.to_string())
    }

    pub fn location(&self, node: usize) -> Location {
        if self.container(node).1.is_some() {
            return Location::Table;
        }
        let location = self.host(node).map_or(Location::Body, |host| self.docx.nodes[host].location);
        let gap = self.layout.gap_of(node).filter(|_| location == Location::ContentControl);
        let Some((gap, host)) = gap.zip(self.host_element(node)) else { return location };
        let place = |it: Element| match it.tag() {
            Tag::Table => Some(Location::Table),
            Tag::TextBox => Some(Location::TextBox),
            Tag::ContentControl => Some(Location::ContentControl),
            _ => None,
        };
        outside_controls(host, gap.side).ancestors().find_map(place).unwrap_or(self.docx.parts[gap.part].location)
    }

    /// The index among the body's own paragraphs, deleted ones counted, for one that is still in its source's place.
    pub fn position(&self, node: usize) -> Option<usize> {
        let source = self.docx.nodes.get(node).filter(|_| !self.layout.homes.contains_key(&node))?;
        let (position, (part, offset)) = (source.position?, self.docx.start_of(source));
        let gaps = self.layout.gaps.range(..=Gap { part, offset, side: Side::Before }).map(|(_, filling)| filling);
        let in_body = gaps.filter(|filling| filling.host.is_none_or(|host| self.docx.nodes[host].position.is_some()));
        Some(position + in_body.map(|filling| filling.entries.len()).sum::<usize>())
    }

    pub fn style_name(&self, node: usize) -> &str {
        &self.look(node).1.name
    }

    pub fn heading_level(&self, node: usize) -> Option<u8> {
        let (properties, style) = self.look(node);
        self.docx.styles.heading_level(properties, style)
    }

    /// The list number that the node has once all pending changes are accepted.
    pub fn number(&self, node: usize) -> Option<&Number> {
        self.numbers.get_or_init(|| self.count_lists()).get(&node)
    }

    /// Its list, and its depth there.
    pub fn list_item(&self, node: usize) -> Option<(u32, usize)> {
        if let Some(copies) = self.edited.get(&node) {
            return self.item_of(&copies[0], self.xml(node));
        }
        let (properties, style) = self.look(node);
        self.docx.lists().item(properties, style, &self.docx.styles)
    }

    pub(super) fn item_of(&self, paragraph: &Paragraph, xml: &Xml) -> Option<(u32, usize)> {
        let (properties, styles) = (paragraph.properties.map(|id| xml.get(id)), &self.docx.styles);
        match paragraph.numbering {
            Some(Numbering::None) => None,
            Some(Numbering::Item { list, depth, .. }) => Some((list, depth)),
            None => self.docx.lists().item(properties, paragraph.style(xml, styles), styles),
        }
    }

    /// A node's `w:pPr` and style, without taking its runs apart.
    pub fn look(&self, node: usize) -> (Option<Element<'_>>, &Style) {
        let (xml, edited) = (self.xml(node), self.edited.get(&node).map(|copies| &copies[0]));
        let properties = match edited {
            Some(paragraph) => paragraph.properties.map(|id| xml.get(id)),
            None => self.verdicts[self.part(node)]
                .current(xml.get(self.docx.nodes[node].element).child(Tag::ParagraphProperties)),
        };
        let id = properties.and_then(|properties| properties.child(Tag::ParagraphStyle)?.attribute("val"));
        let new_style = edited.and_then(|paragraph| paragraph.new_style.as_ref());
        (properties, new_style.unwrap_or_else(|| self.docx.styles.with_id(id.as_deref())))
    }

    pub(super) fn all_nodes(&self) -> Vec<usize> {
        self.nodes_from(0).collect()
    }

    /// In document order, deleted ones too. Starts early enough for all that is beside a source node or its row.
    pub(super) fn nodes_from(&self, host: usize) -> impl Iterator<Item = usize> {
        let row = self.docx.nodes.get(host).and_then(|_| self.source_rows(host).first().map(|row| row.span()));
        let first = row.map_or(host, |row| self.sources_within(self.docx.nodes[host].part, row).start);
        let (part, offset) = first.checked_sub(1).map_or((0, 0), |before| self.docx.start_of(&self.docx.nodes[before]));
        let mut gaps = self.layout.gaps.range(Gap { part, offset, side: Side::After }..).peekable();
        (first..=self.docx.nodes.len()).flat_map(move |node| {
            let (source, mut added) = (self.docx.nodes.get(node), Vec::new());
            let is_before =
                |gap: &Gap| source.is_none_or(|source| (gap.part, gap.offset) <= self.docx.start_of(source));
            while let Some((_, filling)) = gaps.next_if(|(gap, _)| is_before(gap)) {
                self.layout.flatten(&filling.entries, &mut added);
            }
            added.into_iter().chain(source.map(|_| node).filter(|node| !self.layout.homes.contains_key(node)))
        })
    }

    /// Whether the paragraph's mark is deleted, so that its text runs on into the next one.
    pub fn joins_next(&self, node: usize) -> bool {
        let loses_mark = self.ends_with(node).is_some_and(|source| self.loses_mark(self.part(node), source));
        loses_mark && self.paragraph(node).visible().next().is_some()
    }

    /// Whether a paragraph's mark ends the text of an earlier one too, and must stay when the paragraph goes.
    pub(super) fn ends_joined_text(&self, part: usize, paragraph: Element) -> bool {
        let earlier = std::iter::successors(neighbour(paragraph, false), |it| neighbour(*it, false));
        let mut joined = earlier.take_while(|it| it.tag() == Tag::Paragraph && self.loses_mark(part, *it));
        let has_text = |it| {
            self.docx
                .node_of(part, it)
                .map(|node| self.last_part(node))
                .is_some_and(|node| !self.is_removed(node) && self.joins_next(node))
        };
        !self.loses_mark(part, paragraph) && joined.any(has_text)
    }

    pub(super) fn read(&self, part: usize, element: ElementId) -> Paragraph {
        let xml = &self.docx.parts[part].xml;
        let mut paragraph = Paragraph::read(xml.get(element), xml);
        paragraph.settle(&self.verdicts[part], xml);
        paragraph
    }

    /// The source node that tells where a node now is.
    pub(super) fn host(&self, node: usize) -> Option<usize> {
        self.layout.gap_of(node).map_or(Some(node), |gap| self.layout.gaps[&gap].host)
    }

    pub(super) fn host_element(&self, node: usize) -> Option<Element<'_>> {
        self.docx.copies_of(self.host(node)?).next()
    }

    pub(super) fn is_in_body(&self, node: usize) -> bool {
        !matches!(self.layout.homes.get(&node), Some(Home::Cell { .. }))
            && self.host(node).is_none_or(|host| self.docx.nodes[host].position.is_some())
    }

    pub fn part(&self, node: usize) -> usize {
        self.layout.gap_of(node).map_or_else(|| self.docx.nodes[node].part, |gap| gap.part)
    }

    pub(super) fn xml(&self, node: usize) -> &Xml {
        &self.docx.parts[self.part(node)].xml
    }

    /// Whether a verdict took away the row or the text box that a node is in.
    pub(super) fn is_swept_away(&self, node: usize) -> bool {
        let in_source = !matches!(self.layout.homes.get(&node), Some(Home::Cell { .. }));
        in_source && self.host_element(node).is_some_and(|host| self.verdicts[self.part(node)].removes_around(host))
    }

    /// A node's element, unless it is new or has moved.
    pub(super) fn element_in_place(&self, node: usize) -> Option<Element<'_>> {
        self.host_element(node).filter(|_| !self.layout.homes.contains_key(&node))
    }

    pub(super) fn is_removed(&self, node: usize) -> bool {
        let is_resolved_away = || {
            let lost_mark =
                self.element_in_place(node).is_some_and(|it| self.verdicts[self.part(node)].discards_mark(it));
            self.is_swept_away(node) || lost_mark && self.paragraph(node).visible().next().is_none()
        };
        self.edited.get(&node).is_some_and(|copies| copies[0].removed) || self.has_verdicts && is_resolved_away()
    }

    fn count_lists(&self) -> HashMap<usize, Number> {
        let (lists, mut numbers) = (self.docx.lists(), HashMap::new());
        if lists.is_empty() {
            return numbers;
        }
        let mut counters = HashMap::<_, Counters>::new();
        // The first paragraph with text among those that join the next.
        let mut joined = None;
        for node in self.all_nodes() {
            if self.is_removed(node) && (joined.is_none() || self.element_in_place(node).is_none()) {
                continue;
            }
            if self.ends_with(node).is_some_and(|source| self.loses_mark(self.part(node), source)) {
                joined = joined.or(self.paragraph(node).visible().next().map(|_| node));
                continue;
            }
            let shown_on = joined.take().unwrap_or(node);
            if let Some(item) = self.list_item(node) {
                let story = (self.part(node), self.location(node) == Location::TextBox);
                numbers.extend(counters.entry(story).or_default().next(lists, item).map(|number| (shown_on, number)));
            }
        }
        numbers
    }
}
