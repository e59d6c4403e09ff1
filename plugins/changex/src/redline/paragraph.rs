//! A paragraph taken apart into a flat list that edits can cut and mark.

use std::ops::Range;

use super::Revision;
use super::item::{Change, Format, Item, Kind, Origin, Piece};
use crate::docx::{Element, ElementId, Style, Styles, SymbolFont, Tag, Verdict, Verdicts, Xml, drawn_text};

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
    /// In the place of what its properties and its style say.
    pub numbering: Option<Numbering>,
    /// For a paragraph that was split off one of the source's.
    pub split: Option<Split>,
    /// Only its table is written.
    pub is_bare: bool,
    /// What happens to the paragraph mark.
    pub mark: Option<Change>,
    /// A moved paragraph stays one node. It is written twice only when saving.
    pub moved: Option<Revision>,
    /// Deleted, even if its mark has to stay.
    pub removed: bool,
    /// Deleted with the row or the text box that it is in.
    pub enclosed: bool,
    /// The content controls in it that come or go as a whole.
    pub tracked_controls: Vec<(ElementId, Change)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Numbering {
    None,
    /// Its own indent goes, unless that came with the level.
    Item {
        list: u32,
        depth: usize,
        keeps_indent: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Split {
    pub source: usize,
    pub deleted: Option<Revision>,
}

#[derive(Clone, Copy)]
pub struct PropertyChange {
    pub revision: Revision,
    /// The `w:pPr` that rejecting the change restores.
    pub old: Option<ElementId>,
}

impl Paragraph {
    pub fn read(element: Element, xml: &Xml) -> Self {
        let properties = element.child(Tag::ParagraphProperties).map(|properties| properties.id);
        let mut paragraph = Self { element: Some(element.id), properties, ..Self::default() };
        paragraph.read_children(element, xml, true);
        paragraph.show_breaks(xml);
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
                Item::Piece(
                    Piece { origin: Origin::Source(id), withdrawn, .. } | Piece { updates: Some(id), withdrawn, .. },
                ) => {
                    *withdrawn = xml.get(*id).ancestors().any(|it| verdicts.discards(it));
                }
                Item::Equation { element, shown, .. } => {
                    *shown = drawn_text(xml.get(*element), verdicts).unwrap_or_default()
                }
                _ => {}
            }
            self.items.push(item);
        }
        if let (Some(Change::Delete(revision)), _) | (_, Some(Split { deleted: Some(revision), .. })) =
            (self.mark, self.split)
        {
            self.remove(revision, false, xml);
        }
    }

    /// What a reader sees, with all pending changes accepted.
    pub fn shown(&self) -> String {
        self.shown_in(0..self.items.len())
    }

    pub fn shown_in(&self, items: Range<usize>) -> String {
        self.items[items].iter().map(Item::shown).collect()
    }

    /// Only the stored characters, in which the journal counts its matches.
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
                    let shown = drawn_text(child, &Verdicts::default()).unwrap_or_default();
                    self.items.push(Item::Equation { element: child.id, deleted: None, shown });
                }
                Tag::Annotation if child.local_name().starts_with("bookmark") => {
                    self.items.push(Item::Bookmark(child.id, None))
                }
                _ => self.items.push(Item::Markup(child.span())),
            }
        }
        self.keep_gap(position..parent.content_span().end, xml);
    }

    /// A page break between two words keeps them apart.
    fn show_breaks(&mut self, xml: &Xml) {
        let (Some(first), Some(last)) =
            (self.items.iter().position(Item::is_visible), self.items.iter().rposition(Item::is_visible))
        else {
            return;
        };
        for item in &mut self.items[first..last] {
            match item {
                Item::Piece(piece) if piece.kind == Kind::Object && piece.element_name(xml) == "br" => {
                    piece.shown = Some("\n".into())
                }
                _ => {}
            }
        }
    }

    fn keep_gap(&mut self, gap: Range<usize>, xml: &Xml) {
        if !xml.text()[gap.clone()].trim_ascii().is_empty() {
            self.items.push(Item::Markup(gap));
        }
    }

    fn read_run(&mut self, run: Element, seen_by_core: bool) {
        let font = run.child(Tag::RunProperties).and_then(SymbolFont::of);
        for content in run.children().filter(|content| content.tag() != Tag::RunProperties) {
            let (kind, text) = match characters(content) {
                Some(text) => (Kind::Characters, text),
                None => (silent_kind(content), String::new()),
            };
            let piece = Piece {
                kind,
                shown: text.is_empty().then(|| drawn_text(content, &Verdicts::default())).flatten().map(Into::into),
                updates: None,
                role: None,
                origin: Origin::Source(content.id),
                offset: 0,
                text,
                format: Format { holder: Some(run.id), ..Format::default() },
                seen_by_core: seen_by_core && content.tag() != Tag::AlternateContent,
                deleted: None,
                moved: None,
                withdrawn: false,
            };
            match font.filter(|_| content.tag() == Tag::Text && !piece.text.is_empty()) {
                Some(font) => self.items.extend(piece.drawn_in(font).map(Item::Piece)),
                None => self.items.push(Item::Piece(piece)),
            }
        }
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
