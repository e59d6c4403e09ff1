//! The decisions on a part's revisions, and what they take away.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Element, Tag, Xml};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Accept,
    Reject,
}

/// The verdicts on one part's elements, by where those start.
#[derive(Clone, Default)]
pub struct Verdicts(pub BTreeMap<usize, Verdict>);

impl Verdicts {
    /// Accepts every revision, and takes out the anchors of comments.
    pub fn for_clean_copy(xml: &Xml) -> Self {
        let is_reference = |it: Element| it.local_name() == "commentReference";
        let goes = |element: &Element| match (element.tag(), element.local_name()) {
            (Tag::Insertion | Tag::Deletion | Tag::ParagraphPropertiesChange | Tag::RunPropertiesChange, _) => true,
            (Tag::Run, _) => {
                element.children().any(is_reference)
                    && element.children().all(|it| is_reference(it) || it.tag() == Tag::RunProperties)
            }
            (Tag::Annotation, name) => !name.starts_with("bookmark") && name != "permStart",
            (Tag::Other, name) => name.ends_with("RangeEnd"),
            _ => false,
        };
        Self(xml.root().subtree().filter(goes).map(|element| (element.span().start, Verdict::Accept)).collect())
    }

    pub fn of(&self, element: Element) -> Option<Verdict> {
        self.0.get(&element.span().start).copied()
    }

    /// Whether this is a rejected insertion or an accepted deletion.
    pub fn discards(&self, revision: Element) -> bool {
        match self.of(revision) {
            Some(Verdict::Reject) => revision.tag() == Tag::Insertion || revision.local_name() == "cellIns",
            Some(Verdict::Accept) => revision.tag() == Tag::Deletion || revision.local_name() == "cellDel",
            None => false,
        }
    }

    /// Whether the element goes with all that it holds.
    pub fn removes(&self, element: Element) -> bool {
        let by_marker = |properties: Option<Element>| {
            properties.into_iter().flat_map(Element::children).any(|it| self.discards(it))
        };
        match element.tag() {
            Tag::Row => by_marker(element.named("trPr")),
            Tag::Cell => by_marker(element.named("tcPr")),
            Tag::Other if element.local_name() == "numPr" => by_marker(Some(element)),
            _ => self.discards(element),
        }
    }

    /// Whether a content control or a custom XML element goes, and leaves its content behind.
    pub fn unwraps(&self, element: Element) -> bool {
        let discards = |start: Element| match start.local_name() {
            "customXmlInsRangeStart" | "customXmlMoveToRangeStart" => self.of(start) == Some(Verdict::Reject),
            "customXmlDelRangeStart" | "customXmlMoveFromRangeStart" => self.of(start) == Some(Verdict::Accept),
            _ => false,
        };
        let is_wrapper = element.tag() == Tag::ContentControl
            || element.tag() == Tag::RunContainer && element.local_name() == "customXml";
        is_wrapper
            && element
                .siblings(false)
                .take_while(|it| it.content().is_empty() && it.tag() != Tag::Paragraph)
                .any(discards)
    }

    pub fn removes_around(&self, element: Element) -> bool {
        !self.0.is_empty() && element.ancestors().any(|around| self.removes(around))
    }

    pub fn discards_mark(&self, paragraph: Element) -> bool {
        !self.0.is_empty() && mark_of(paragraph).any(|revision| self.discards(revision))
    }

    /// Whether the mark is gone once the pending revisions are accepted too.
    pub fn loses_mark(&self, paragraph: Element) -> bool {
        mark_of(paragraph).any(|it| self.discards(it) || it.tag() == Tag::Deletion && self.of(it).is_none())
    }

    /// The properties that apply: the recorded old ones, if their change was rejected.
    pub fn current<'a>(&self, properties: Option<Element<'a>>) -> Option<Element<'a>> {
        match properties.filter(|_| !self.0.is_empty()).and_then(|properties| self.rejected_change(properties)) {
            Some(change) => change.children().next(),
            None => properties,
        }
    }

    pub fn rejected_change<'a>(&self, properties: Element<'a>) -> Option<Element<'a>> {
        let is_its_change =
            |child: &Element| child.local_name().strip_suffix("Change") == Some(properties.local_name());
        properties.children().find(|child| self.of(*child) == Some(Verdict::Reject) && is_its_change(child))
    }
}

/// The children of a paragraph mark's `w:rPr`.
pub fn mark_of(paragraph: Element) -> impl Iterator<Item = Element> {
    let mark = paragraph.child(Tag::ParagraphProperties).and_then(|properties| properties.child(Tag::RunProperties));
    mark.into_iter().flat_map(Element::children)
}
