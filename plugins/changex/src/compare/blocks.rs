//! A body, a cell or a note as the paragraphs and tables that are aligned.

use std::hash::{DefaultHasher, Hasher};
use std::mem::take;

use super::likeness::{Kind, Summary};
use super::pieces::{Aside, Content, Piece, flattened};
use super::version::{Story, hash, properties_of};
use crate::docx::{Element, Tag};

/// Shorter paragraphs are alike by chance.
const SHORTEST_MOVE: usize = 20;

pub struct Block<'a> {
    pub summary: Summary,
    pub body: Body<'a>,
}

pub enum Body<'a> {
    /// It ends with its mark, unless it has only asides.
    Paragraph(Vec<Piece<'a>>),
    /// A table, a row, a cell or a control, and what it holds.
    Container(Element<'a>, Vec<Block<'a>>),
}

impl<'a> Block<'a> {
    pub fn pieces(&self) -> &[Piece<'a>] {
        if let Body::Paragraph(pieces) = &self.body { pieces } else { &[] }
    }

    /// For a paragraph, the one whose mark ends it.
    pub fn element(&self) -> Option<Element<'a>> {
        match (&self.body, self.pieces().last().map(|last| &last.content)) {
            (Body::Container(element, _), _) | (_, Some(Content::Mark(element))) => Some(*element),
            _ => None,
        }
    }

    pub fn inner(&self) -> &[Block<'a>] {
        if let Body::Container(_, blocks) = &self.body { blocks } else { &[] }
    }
}

impl<'a> Story<'a> {
    pub fn blocks(self, container: Option<Element<'a>>) -> Vec<Block<'a>> {
        let (mut blocks, mut carried) = (Vec::new(), Vec::new());
        container.into_iter().for_each(|container| self.read_blocks(container, &mut blocks, &mut carried));
        self.end_paragraph(&mut blocks, &mut carried);
        blocks
    }

    /// `carried` has the pieces that wait for a paragraph mark.
    fn read_blocks(self, parent: Element<'a>, blocks: &mut Vec<Block<'a>>, carried: &mut Vec<Piece<'a>>) {
        for child in parent.children() {
            let content = child.named("sdtContent").filter(|_| child.tag() == Tag::ContentControl).unwrap_or(child);
            let rows = || child.outermost(Tag::Row).filter(|row| !self.verdicts().removes(*row));
            match child.tag() {
                Tag::Paragraph => {
                    carried.extend(self.pieces(child));
                    if !self.verdicts().discards_mark(child) {
                        carried.push(Piece::of(Content::Mark(child), child.content_span().end));
                    } else {
                        carried.push(Piece::aside(Aside::Mark(child)));
                    }
                    if !self.verdicts().discards_mark(child) || carried.iter().all(Piece::is_aside) {
                        self.end_paragraph(blocks, carried);
                    }
                }
                Tag::Table if rows().next().is_some() => {
                    self.end_paragraph(blocks, carried);
                    blocks.push(self.container(child, Kind::Table, rows().map(|row| self.row(row)).collect()));
                }
                Tag::ContentControl | Tag::RunContainer if content.outermost(Tag::Paragraph).next().is_some() => {
                    let text = self.xml().text();
                    if self.is_exact() {
                        self.end_paragraph(blocks, carried);
                        blocks.push(self.container(child, Kind::Control, self.blocks(Some(content))));
                    } else {
                        carried.push(Piece::aside(Aside::Edge(&text[child.span().start..inside(child).start])));
                        self.read_blocks(content, blocks, carried);
                        carried.push(Piece::aside(Aside::Edge(&text[inside(child).end..child.span().end])));
                    }
                }
                _ if matches!(child.local_name(), "tcPr" | "customXmlPr") => {}
                Tag::Section if child.siblings(true).next().is_none() => {}
                _ => carried.push(Piece::aside(Aside::Block(child))),
            }
        }
    }

    fn row(self, row: Element<'a>) -> Block<'a> {
        let cells = row.outermost(Tag::Cell).filter(|cell| !self.verdicts().removes(*cell));
        self.container(row, Kind::Row, cells.map(|it| self.container(it, Kind::Cell, self.blocks(Some(it)))).collect())
    }

    fn container(self, element: Element<'a>, kind: Kind, blocks: Vec<Block<'a>>) -> Block<'a> {
        let inner = || blocks.iter().map(|block| &block.summary).filter(|it| it.kind != Kind::Loose);
        let properties = ["tblPr", "tblGrid", "tblPrEx", "trPr", "tcPr"].into_iter().filter(|_| self.is_exact());
        let looks = properties.map(|name| self.settings_print(self.properties(Some(element), name)));
        let mut summary = Summary::new(kind, inner().flat_map(|it| [&it.text, " "]).collect());
        let setup = (kind == Kind::Control).then(|| self.container_key(element));
        summary.key = hash((kind, setup, inner().map(|it| it.key).collect::<Vec<_>>()));
        summary.look = hash(looks.chain(inner().map(|it| it.look)).collect::<Vec<_>>());
        summary.reaches_out = inner().any(|it| it.reaches_out);
        summary.is_blank = kind != Kind::Table && inner().all(|it| it.is_blank);
        Block { summary, body: Body::Container(element, blocks) }
    }

    fn end_paragraph(self, blocks: &mut Vec<Block<'a>>, carried: &mut Vec<Piece<'a>>) {
        let mut pieces = take(carried);
        // A mark that is last, or before a table, stays whatever its revision says.
        if !pieces.iter().all(Piece::is_aside)
            && let Some(last) =
                pieces.iter().rposition(|it| matches!(it.content, Content::Aside(Aside::Mark(_)) | Content::Mark(_)))
            && let Content::Aside(Aside::Mark(paragraph)) = pieces[last].content
        {
            *carried = pieces.split_off(last + 1);
            pieces[last] = Piece::of(Content::Mark(paragraph), paragraph.content_span().end);
        }
        if !pieces.is_empty() {
            blocks.push(Block { summary: self.summarise(&pieces), body: Body::Paragraph(pieces) });
        }
        if !carried.is_empty() {
            self.end_paragraph(blocks, carried);
        }
    }

    fn summarise(self, pieces: &[Piece<'a>]) -> Summary {
        let Some(Content::Mark(paragraph)) = pieces.last().map(|last| &last.content) else {
            return Summary::new(Kind::Loose, String::new());
        };
        let (mut text, mut key, mut look) = (String::new(), DefaultHasher::new(), DefaultHasher::new());
        let properties = properties_of(Some(*paragraph), "pPr");
        let mut reaches_out = properties_of(properties, "sectPr").is_some();
        let (mut can_move, mut has_stories, mut last_look, mut target) = (!reaches_out, false, None, None);
        flattened(&pieces[..pieces.len() - 1], &mut |piece| {
            if !piece.is_aside() && last_look.replace(piece.look) != Some(piece.look) {
                look.write_u64(hash((text.len(), piece.look)));
            }
            match &piece.content {
                Content::Text(words) => {
                    text += words;
                    return key.write(words.as_bytes());
                }
                Content::Instruction(words) => return key.write(words.as_bytes()),
                Content::Aside(Aside::Inline(it) | Aside::Block(it)) => {
                    let is_start = it.local_name() == "bookmarkStart" && self.version.docx.may_have_ties;
                    let name = it.attribute("name").filter(|name| is_start && name.starts_with("_Ref"));
                    target = target.or(name.map(|name| hash(name) as u32));
                    return reaches_out |= is_start;
                }
                Content::Aside(aside) => return can_move &= !matches!(aside, Aside::Mark(_)),
                Content::Object(it) => {
                    let has_text =
                        it.local_name().ends_with("noteReference") || it.outermost(Tag::TextBox).next().is_some();
                    has_stories |= has_text;
                    can_move &= piece.run.is_some();
                    text.push(' ');
                }
                Content::Nest(nest) => can_move &= nest.container.is_none_or(|it| it.tag() == Tag::Hyperlink),
                _ => {}
            }
            key.write_u64(self.key(std::slice::from_ref(piece)));
        });
        look.write_u64(self.paragraph_look(*paragraph));
        let mut summary = Summary::new(Kind::Paragraph, text);
        (summary.key, summary.is_blank) = match self.is_exact() {
            true => (key.finish(), summary.text.is_empty()),
            false => {
                let gist = self.gist(&pieces[..pieces.len() - 1]);
                (hash(&gist), gist.text.is_empty() && gist.things.is_empty())
            }
        };
        if self.is_exact() {
            look.write_u64(self.settings_print(self.properties(properties, "rPr")));
        }
        let is_lone_field_part =
            |it: &Piece| matches!(it.content, Content::Object(it) if it.tag() == Tag::FieldCharacter);
        summary.can_move = can_move
            && (summary.text.trim().chars().count() >= SHORTEST_MOVE || target.is_some())
            && !pieces.iter().any(is_lone_field_part);
        summary.can_change_in_move = summary.can_move && !has_stories;
        (summary.look, summary.reaches_out, summary.target) = (look.finish(), reaches_out || has_stories, target);
        summary
    }
}

/// The span of a control's or a link's content.
pub fn inside(container: Element) -> std::ops::Range<usize> {
    match container.named("sdtContent") {
        Some(content) => content.content_span(),
        None => {
            let properties =
                container.children().take_while(|it| it.local_name().ends_with("Pr") && it.tag() == Tag::Other).last();
            properties.map_or(container.content_span().start, |it| it.span().end)..container.content_span().end
        }
    }
}
