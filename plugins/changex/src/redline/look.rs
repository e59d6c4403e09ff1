//! How text looks on the page, and the look that new text takes.

use std::collections::HashMap;
use std::rc::Rc;

use super::item::{Format, Item, Origin, Piece};
use super::paragraph::Paragraph;
use crate::docx::{Control, ControlKind, Docx, Element, Style, SymbolFont, Tag, Verdicts, Xml};

/// What sets a stretch apart from its sentence for a reason of its own.
pub const SPECIAL: [&str; 7] = ["vanish", "webHidden", "specVanish", "vertAlign", "position", "strike", "dstrike"];
/// In half points.
pub const LARGEST_UNREADABLE: u32 = 2;

/// What it takes to tell how one part's text looks.
pub struct Lens {
    pub docx: Rc<Docx>,
    pub verdicts: Rc<Vec<Verdicts>>,
    pub part: usize,
}

impl Lens {
    pub fn xml(&self) -> &Xml {
        &self.docx.parts[self.part].xml
    }

    pub fn is_hidden(&self, paragraph: &Paragraph, piece: &Piece) -> bool {
        let property = |name| self.property(paragraph, piece.format, name);
        let value = |name| property(name).and_then(|it| it.attribute("val"));
        let around = || piece.format.holder.into_iter().flat_map(|id| self.xml().get(id).ancestors());
        let is_white_on_white = || {
            let is_shaded = |it: Element| it.attribute("fill").is_some_and(|fill| !matches!(&*fill, "auto" | "FFFFFF"));
            let style = paragraph.style(self.xml(), &self.docx.styles);
            let inherited = self.docx.styles.lineage(style, Tag::ParagraphProperties).map(|(_, it)| it);
            let mut of_paragraph = paragraph.properties.map(|id| self.xml().get(id)).into_iter().chain(inherited);
            // What is behind a table, a text box or a page with a picture cannot be told from here.
            let has_ground = property("shd").is_some_and(is_shaded)
                || property("highlight").is_some()
                || of_paragraph.any(|it| it.named("shd").is_some_and(is_shaded))
                || around().any(|it| matches!(it.tag(), Tag::Cell | Tag::TextBox))
                || self.xml().root().named("background").is_some();
            !has_ground
        };
        let is_hidden_row = |it: Element| {
            it.tag() == Tag::Row && it.named("trPr").and_then(|it| it.named("hidden")).is_some_and(Element::is_on)
        };
        !piece.format.is_ordinary
            && (property("vanish").is_some_and(Element::is_on)
                || value("sz").and_then(|size| size.parse::<u32>().ok()).is_some_and(|size| size <= LARGEST_UNREADABLE)
                || value("color").is_some_and(|colour| colour.eq_ignore_ascii_case("FFFFFF")) && is_white_on_white()
                || around().any(is_hidden_row))
    }

    pub fn is_struck_through(&self, paragraph: &Paragraph, piece: &Piece) -> bool {
        let is_on = |name| self.property(paragraph, piece.format, name).is_some_and(Element::is_on);
        !piece.format.is_ordinary && (is_on("strike") || is_on("dstrike"))
    }

    /// For text that takes the place of these items. Within a hidden note or a link, it belongs there too.
    pub fn for_replacement(&self, paragraph: &Paragraph, replaced: &[usize]) -> Format {
        let pieces: Vec<_> = replaced.iter().filter_map(|index| paragraph.items[*index].live()).collect();
        let placeholder = pieces.first().and_then(|piece| self.controls(piece).find(|it| it.shows_placeholder()));
        if let Some(properties) = placeholder.and_then(Control::look_of_new_text) {
            return Format { holder: Some(properties.id), ..Format::default() };
        }
        let typed = || pieces.iter().copied().filter(|piece| piece.shown.is_none() && !self.is_in_symbol_font(piece));
        match self.usual(paragraph, typed()).or(typed().next().filter(|_| placeholder.is_none()).map(|it| it.format)) {
            Some(format) => format,
            None => self.for_paragraph(paragraph),
        }
    }

    /// For text that goes before the item at `at`. Between two looks, it takes that of its sentence.
    pub fn for_insertion(&self, paragraph: &Paragraph, at: usize, text: &str) -> Format {
        let (earlier, later) = paragraph.items.split_at(at);
        let earlier = earlier.iter().rev().filter(|it| it.is_visible()).filter_map(Item::live);
        let later = later.iter().filter(|it| it.is_visible()).filter_map(Item::live);
        let (previous, next) = (earlier.clone().next(), later.clone().next());
        if let Some(previous) = previous.filter(|previous| !self.is_in_symbol_font(previous)) {
            let goes_on_word =
                previous.text.ends_with(char::is_alphanumeric) && text.starts_with(char::is_alphanumeric);
            let is_inside = next.is_some_and(|next| self.key(next.format) == self.key(previous.format));
            if is_inside || goes_on_word && !self.is_special(paragraph, previous) {
                return previous.format;
            }
        }
        let ends_sentence = |piece: &&Piece| piece.text.trim_end().ends_with(['.', '!', '?', '。']);
        let mut later: Vec<_> = later.collect();
        later.truncate(later.iter().position(ends_sentence).map_or(later.len(), |last| last + 1));
        let sentence = earlier.take_while(|piece| !ends_sentence(piece)).chain(later);
        let neighbours =
            previous.zip(next).map(<[_; 2]>::from).filter(|it| !it.iter().any(|it| self.is_special(paragraph, it)));
        let sentence =
            sentence.filter(|piece| neighbours.is_none_or(|it| it.iter().any(|it| self.look_alike(it, piece))));
        self.usual(paragraph, sentence).unwrap_or_else(|| self.for_paragraph(paragraph))
    }

    /// The look of most of its ordinary text.
    pub fn for_paragraph(&self, paragraph: &Paragraph) -> Format {
        self.usual(paragraph, paragraph.visible().map(|(_, piece)| piece)).unwrap_or_else(|| {
            let format = Format { holder: paragraph.properties, ..Format::default() };
            let style = paragraph.style(self.xml(), &self.docx.styles);
            Format { is_ordinary: true, is_unhidden: self.style_hides(style), ..format }
        })
    }

    pub fn style_hides(&self, style: &Style) -> bool {
        self.docx.styles.run_layers(None, style).find_map(|it| it.named("vanish")).is_some_and(Element::is_on)
    }

    pub fn look_alike(&self, one: &Piece, other: &Piece) -> bool {
        self.key(one.format) == self.key(other.format)
    }

    /// Of two looks with as much text, the first wins.
    fn usual<'p>(&self, paragraph: &Paragraph, pieces: impl Iterator<Item = &'p Piece>) -> Option<Format> {
        let mut shares = HashMap::new();
        for (order, piece) in pieces.filter(|piece| !self.is_special(paragraph, piece)).enumerate() {
            shares.entry(self.key(piece.format)).or_insert((0, usize::MAX - order, piece.format)).0 += piece.text.len();
        }
        shares.into_values().max_by_key(|(share, order, _)| (*share, *order)).map(|(.., format)| format)
    }

    pub fn is_special(&self, paragraph: &Paragraph, piece: &Piece) -> bool {
        let is_set = |name: &&str| {
            let property = self.property(paragraph, piece.format, name).filter(|it| it.is_on());
            property.is_some_and(|it| it.attribute("val").as_deref() != Some("baseline"))
        };
        let style = self.own(piece.format).and_then(|own| own.value("rStyle"));
        let is_in_link = matches!(piece.origin, Origin::Source(id) if self.xml().get(id).ancestors().nth(1).is_some_and(|it| it.tag() == Tag::Hyperlink));
        !piece.format.is_ordinary
            && (SPECIAL.iter().any(is_set)
                || style.is_some_and(|style| is_in_link || matches!(&*style, "Hyperlink" | "PlaceholderText"))
                || self.is_hidden(paragraph, piece)
                || self.is_in_symbol_font(piece)
                || self.controls(piece).any(|it| it.shows_placeholder() || it.kind() == ControlKind::CheckBox))
    }

    fn is_in_symbol_font(&self, piece: &Piece) -> bool {
        !piece.format.is_ordinary && self.own(piece.format).and_then(SymbolFont::of).is_some()
    }

    fn controls(&self, piece: &Piece) -> impl Iterator<Item = Control<'_>> {
        let source = if let Origin::Source(id) = piece.origin { Some(self.xml().get(id)) } else { None };
        source.into_iter().flat_map(Control::around)
    }

    fn property<'a>(&'a self, paragraph: &'a Paragraph, format: Format, name: &str) -> Option<Element<'a>> {
        let style = paragraph.style(self.xml(), &self.docx.styles);
        self.docx.styles.run_layers(self.own(format), style).find_map(|layer| layer.named(name))
    }

    fn own(&self, format: Format) -> Option<Element<'_>> {
        self.verdicts[self.part].current(self.xml().get(format.holder?).child(Tag::RunProperties))
    }

    fn key(&self, format: Format) -> (Vec<&str>, [Option<bool>; 3], bool) {
        let properties = self.own(format).into_iter().flat_map(Element::children);
        let seen = properties.filter(|it| !it.tag().is_annotation() && !matches!(it.local_name(), "lang" | "noProof"));
        let emphasis = [format.emphasis.bold, format.emphasis.italic, format.emphasis.underline];
        (seen.map(Element::source).collect(), emphasis, format.is_ordinary)
    }
}
