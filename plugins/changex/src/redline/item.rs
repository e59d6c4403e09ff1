//! What a paragraph is made of.

use std::ops::Range;
use std::rc::Rc;

use super::Revision;
use super::tables::TableContents;
use crate::docx::{ElementId, SymbolFont, Xml};
use crate::op::Emphasis;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Insert(Revision),
    Delete(Revision),
    MoveFrom(Revision),
    MoveTo(Revision),
}

#[derive(Clone)]
pub enum Item {
    /// Source outside any live run, such as the ends of ranges.
    Markup(Range<usize>),
    /// An end of a bookmark, and the revision that it goes with.
    Bookmark(ElementId, Option<Change>),
    /// An end of a bookmark of ours, and the revision that it goes with.
    NewBookmark {
        name: String,
        starts: bool,
        change: Option<Change>,
    },
    /// A new table, which is written before the paragraph.
    Table(Rc<TableContents>),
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
        shown: String,
    },
    /// The ends of one side of a move. The number tells apart the moves of one op.
    MoveStart(Change, usize),
    MoveEnd(Change),
    /// The parts of a field that stands in for a link or a simple field, as only it can be inside a revision.
    FieldCharacter(&'static str, Option<Change>),
    Instruction(String, Option<Change>),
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
    /// Empty for what is not stored as characters.
    pub text: String,
    /// What a reader sees, where that is not `text`. Such a piece cannot be cut.
    pub shown: Option<Box<str>>,
    /// The start of the field whose new result this is.
    pub updates: Option<ElementId>,
    /// For new text that is more than text.
    pub role: Option<Rc<Role>>,
    pub format: Format,
    pub seen_by_core: bool,
    pub deleted: Option<Revision>,
    pub moved: Option<Change>,
    /// In an insertion of another author's that was rejected.
    pub withdrawn: bool,
}

#[derive(PartialEq, Eq)]
pub enum Role {
    Link(String),
    /// A cross-reference. It shows the number of its target, or else the text.
    Reference {
        shows_number: bool,
    },
    /// The mark of a note with this text.
    Footnote(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    /// For new text whose model is hidden, raised or the like, and which must not be.
    pub is_ordinary: bool,
    /// Whether it must say so outright, because a style hides the text.
    pub is_unhidden: bool,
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

    pub fn shown(&self) -> &str {
        match (self, self.live()) {
            (Self::Equation { deleted: None, shown, .. }, _) => shown,
            (_, Some(piece)) => piece.shown.as_deref().unwrap_or(&piece.text),
            _ => "",
        }
    }

    /// Whether what it shows is drawn, and can only be deleted whole.
    pub fn is_drawn(&self) -> bool {
        matches!(self, Self::Equation { .. } | Self::Piece(Piece { shown: Some(_), .. }))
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
            shown: None,
            updates: None,
            role: None,
            format: Format { changed: None, ..format },
            seen_by_core: true,
            deleted: None,
            moved: None,
            withdrawn: false,
        }
    }

    /// A piece for each character, which shows what the font draws for it.
    pub fn drawn_in(&self, font: SymbolFont) -> impl Iterator<Item = Self> {
        let blank = Self { kind: Kind::Fragment, text: String::new(), ..self.clone() };
        self.text.char_indices().map(move |(offset, stored)| {
            let shown = Some(font.drawn(stored)).filter(|drawn| *drawn != stored).map(|drawn| drawn.to_string().into());
            Self { offset, text: stored.into(), shown, ..blank.clone() }
        })
    }

    /// The local name of the source element, if there is one.
    pub fn element_name<'a>(&self, xml: &'a Xml) -> &'a str {
        match self.origin {
            Origin::Source(id) => xml.get(id).local_name(),
            Origin::Inserted(_) => "",
        }
    }

    /// Whether it is the mark of a footnote or an endnote.
    pub fn is_note(&self, xml: &Xml) -> bool {
        self.kind == Kind::Object && (self.role.is_some() || self.element_name(xml).ends_with("noteReference"))
    }

    pub fn is_field_part(&self) -> bool {
        matches!(self.kind, Kind::FieldBegin | Kind::FieldInside | Kind::FieldEnd)
    }
}
