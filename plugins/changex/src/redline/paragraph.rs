//! A paragraph taken apart into a flat list that edits can cut and mark.

use std::ops::Range;

use super::Revision;
use crate::docx::{Element, ElementId, Style, Styles, Tag, Verdict, Verdicts, Xml};
use crate::op::Emphasis;

#[derive(Clone, Default)]
pub struct Paragraph {
    /// Absent for a paragraph that an op made.
    pub element: Option<ElementId>,
    /// The `w:pPr` that gives it its look: its own, or that of the paragraph it was modelled on.
    pub properties: Option<ElementId>,
    pub items: Vec<Item>,
    pub new_style: Option<Style>,
    /// A style name that changex-core accepted although the document lacks it. Its later ops quote it.
    pub missing_style: Option<String>,
    pub property_change: Option<PropertyChange>,
    /// Emptied, but its mark has to stay, and would show a number.
    pub unnumbered: bool,
    /// What happens to the paragraph mark.
    pub mark: Option<Change>,
    /// A moved paragraph stays one node. It is written twice only when saving.
    pub moved: Option<Revision>,
    /// Deleted, even if its mark has to stay.
    pub removed: bool,
    /// Deleted with the row or the text box that it is in.
    pub enclosed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Insert(Revision),
    Delete(Revision),
    MoveFrom(Revision),
    MoveTo(Revision),
}

#[derive(Clone, Copy)]
pub struct PropertyChange {
    pub revision: Revision,
    /// The `w:pPr` that rejecting the change restores.
    pub old: Option<ElementId>,
}

#[derive(Clone)]
pub enum Item {
    /// Source outside any live run: bookmarks and the ends of other ranges.
    Markup(Range<usize>),
    /// Another author's deletion. It is taken apart only if it is rejected.
    Struck(ElementId),
    CommentStart(Revision),
    CommentEnd(Revision),
    /// The start of an element that holds runs, such as a link or another author's insertion.
    Open(ElementId),
    Close(ElementId),
    Piece(Piece),
    Equation {
        element: ElementId,
        deleted: Option<Revision>,
    },
    /// The ends of one side of a move.
    MoveStart(Change),
    MoveEnd(Change),
    /// A link in moved text, with its instruction. Unlike `w:hyperlink`, a field can be inside a revision.
    FieldStart(String, Change),
    FieldEnd(Change),
    /// An end of an earlier match. changex-core never matches across one.
    Cut,
}

/// One child of a run, a stretch of one, or new text.
#[derive(Clone)]
pub struct Piece {
    pub kind: Kind,
    pub origin: Origin,
    /// Where `text` starts in the origin's text, in bytes.
    pub offset: usize,
    /// Empty for what a reader does not see as characters.
    pub text: String,
    pub format: Format,
    pub seen_by_core: bool,
    pub deleted: Option<Revision>,
    pub moved: Option<Change>,
    /// In an insertion of another author's that was rejected.
    pub withdrawn: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Source(ElementId),
    Inserted(Revision),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A whole element that stands for characters.
    Characters,
    /// Characters that have no element of their own.
    Fragment,
    FieldBegin,
    FieldEnd,
    /// An instruction or a separator.
    FieldInside,
    /// A note of where the page broke, which Word works out anew.
    Layout,
    Object,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Format {
    /// The run, or the `w:pPr`, whose `w:rPr` applies.
    pub holder: Option<ElementId>,
    pub emphasis: Emphasis,
    pub changed: Option<Revision>,
}

impl Paragraph {
    pub fn read(element: Element, xml: &Xml) -> Self {
        let properties = element.child(Tag::ParagraphProperties).map(|properties| properties.id);
        let mut paragraph = Self { element: Some(element.id), properties, ..Self::default() };
        paragraph.read_children(element, xml, true);
        paragraph
    }

    /// Brings the paragraph up to date with the verdicts on the source's revisions.
    pub fn settle(&mut self, verdicts: &Verdicts, xml: &Xml) {
        if verdicts.0.is_empty() {
            return;
        }
        self.properties = verdicts.current(self.properties.map(|id| xml.get(id))).map(|properties| properties.id);
        let mut remaining = std::mem::take(&mut self.items);
        remaining.reverse();
        while let Some(mut item) = remaining.pop() {
            match &mut item {
                Item::Struck(id) if verdicts.of(xml.get(*id)) == Some(Verdict::Reject) => {
                    let mut restored = Self::default();
                    restored.read_children(xml.get(*id), xml, false);
                    remaining.push(Item::Close(*id));
                    remaining.extend(restored.items.into_iter().rev());
                    item = Item::Open(*id);
                }
                Item::Piece(Piece { origin: Origin::Source(id), withdrawn, .. }) => {
                    *withdrawn = xml.get(*id).ancestors().any(|it| verdicts.discards(it));
                }
                _ => {}
            }
            self.items.push(item);
        }
        if let Some(Change::Delete(revision)) = self.mark {
            self.remove(revision, false, xml);
        }
    }

    /// The text with all pending changes accepted.
    pub fn text(&self) -> String {
        self.visible().map(|(_, piece)| piece.text.as_str()).collect()
    }

    pub fn style<'a>(&'a self, xml: &Xml, styles: &'a Styles) -> &'a Style {
        self.new_style.as_ref().unwrap_or_else(|| self.source_style(xml, styles))
    }

    pub fn source_style<'a>(&self, xml: &Xml, styles: &'a Styles) -> &'a Style {
        let id = self.properties.and_then(|id| xml.get(id).child(Tag::ParagraphStyle)?.attribute("val"));
        styles.with_id(id.as_deref())
    }

    /// The pieces that are not deleted, with their indexes in `items`.
    pub fn live(&self) -> impl DoubleEndedIterator<Item = (usize, &Piece)> {
        self.items.iter().enumerate().filter_map(|(index, item)| Some((index, item.live()?)))
    }

    pub fn visible(&self) -> impl DoubleEndedIterator<Item = (usize, &Piece)> {
        self.live().filter(|(_, piece)| !piece.text.is_empty())
    }

    fn read_children(&mut self, parent: Element, xml: &Xml, seen_by_core: bool) {
        let mut position = parent.content_span().start;
        for child in parent.children() {
            self.keep_gap(position..child.span().start, xml);
            position = child.span().end;
            match child.tag() {
                Tag::ParagraphProperties if Some(child.id) == self.properties => {}
                Tag::Run if child.children().any(|content| content.tag() != Tag::RunProperties) => {
                    self.read_run(child, seen_by_core);
                }
                Tag::Hyperlink | Tag::SimpleField | Tag::ContentControl | Tag::RunContainer | Tag::Insertion
                    if child.children().next().is_some() =>
                {
                    self.items.push(Item::Open(child.id));
                    self.read_children(child, xml, parent.tag() == Tag::Paragraph && child.tag() == Tag::Hyperlink);
                    self.items.push(Item::Close(child.id));
                }
                Tag::Deletion => self.items.push(Item::Struck(child.id)),
                Tag::Other if child.local_name().starts_with("oMath") => {
                    self.items.push(Item::Equation { element: child.id, deleted: None });
                }
                _ => self.items.push(Item::Markup(child.span())),
            }
        }
        self.keep_gap(position..parent.content_span().end, xml);
    }

    fn keep_gap(&mut self, gap: Range<usize>, xml: &Xml) {
        if !xml.text()[gap.clone()].trim_ascii().is_empty() {
            self.items.push(Item::Markup(gap));
        }
    }

    fn read_run(&mut self, run: Element, seen_by_core: bool) {
        for content in run.children().filter(|content| content.tag() != Tag::RunProperties) {
            let (kind, text) = match characters(content) {
                Some(text) => (Kind::Characters, text),
                None => (silent_kind(content), String::new()),
            };
            self.items.push(Item::Piece(Piece {
                kind,
                origin: Origin::Source(content.id),
                offset: 0,
                text,
                format: Format { holder: Some(run.id), ..Format::default() },
                seen_by_core: seen_by_core && content.tag() != Tag::AlternateContent,
                deleted: None,
                moved: None,
                withdrawn: false,
            }));
        }
    }
}

impl Change {
    pub fn element_name(self) -> &'static str {
        match self {
            Self::Insert(_) => "ins",
            Self::Delete(_) => "del",
            Self::MoveFrom(_) => "moveFrom",
            Self::MoveTo(_) => "moveTo",
        }
    }

    pub fn revision(self) -> Revision {
        let (Self::Insert(revision) | Self::Delete(revision) | Self::MoveFrom(revision) | Self::MoveTo(revision)) =
            self;
        revision
    }

    pub fn adds(self) -> bool {
        matches!(self, Self::Insert(_) | Self::MoveTo(_))
    }
}

impl Item {
    pub fn live(&self) -> Option<&Piece> {
        match self {
            Self::Piece(piece) if piece.deleted.is_none() && !piece.withdrawn => Some(piece),
            _ => None,
        }
    }

    pub fn is_visible(&self) -> bool {
        self.live().is_some_and(|piece| !piece.text.is_empty())
    }
}

impl Piece {
    pub fn inserted(text: &str, revision: Revision, format: Format) -> Self {
        Self {
            kind: Kind::Fragment,
            origin: Origin::Inserted(revision),
            offset: 0,
            text: text.into(),
            format: Format { changed: None, ..format },
            seen_by_core: true,
            deleted: None,
            moved: None,
            withdrawn: false,
        }
    }

    /// The local name of the source element, if there is one.
    pub fn element_name<'a>(&self, xml: &'a Xml) -> &'a str {
        match self.origin {
            Origin::Source(id) => xml.get(id).local_name(),
            Origin::Inserted(_) => "",
        }
    }

    pub fn is_field_part(&self) -> bool {
        matches!(self.kind, Kind::FieldBegin | Kind::FieldInside | Kind::FieldEnd)
    }
}

fn characters(content: Element) -> Option<String> {
    match content.tag() {
        Tag::Text => Some(content.characters()),
        Tag::Tab => Some("\t".into()),
        Tag::Break if content.attribute("type").is_none_or(|kind| kind == "textWrapping") => Some("\n".into()),
        Tag::NoBreakHyphen => Some("-".into()),
        // Word stores some emoji as a symbol, with the plain character as the fallback.
        Tag::AlternateContent => Some(content.child(Tag::Fallback)?.child(Tag::Text)?.characters()),
        _ => None,
    }
}

fn silent_kind(content: Element) -> Kind {
    match content.tag() {
        Tag::FieldCharacter => match content.attribute("fldCharType").as_deref() {
            Some("begin") => Kind::FieldBegin,
            Some("end") => Kind::FieldEnd,
            _ => Kind::FieldInside,
        },
        Tag::FieldInstruction => Kind::FieldInside,
        Tag::RenderedPageBreak => Kind::Layout,
        _ => Kind::Object,
    }
}
