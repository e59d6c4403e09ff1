//! A paragraph taken apart for comparing.

use std::borrow::Cow;
use std::rc::Rc;

use super::version::{Story, hash};
use crate::docx::{Element, Tag, Verdict, named_bookmarks};

#[derive(Clone)]
pub struct Piece<'a> {
    pub content: Content<'a>,
    pub run: Option<Element<'a>>,
    /// Equal for runs that look the same.
    pub look: u64,
    /// The pending insertion and the pending deletion that it is in.
    pub pending: [Option<Element<'a>>; 2],
    /// About where it stands in its part.
    pub at: usize,
}

#[derive(Clone)]
pub enum Content<'a> {
    Text(Cow<'a, str>),
    Instruction(String),
    /// Any other child of a run, or an equation.
    Object(Element<'a>),
    /// Stands in for an end of a simple field, which could not be inside a revision.
    FieldCharacter(&'static str),
    Nest(Rc<Nest<'a>>),
    /// The end of this paragraph.
    Mark(Element<'a>),
    /// What is not compared: the new version's stays, and the old one's goes.
    Aside(Aside<'a>),
}

#[derive(Clone, Copy)]
pub enum Aside<'a> {
    Inline(Element<'a>),
    Block(Element<'a>),
    /// The tags on one side of a control's paragraphs.
    Edge(&'a str),
    /// A paragraph mark that a verdict takes away.
    Mark(Element<'a>),
}

/// A field, a link or a control. It stays, comes or goes as a whole, and only its text can differ.
pub struct Nest<'a> {
    /// Absent for a field, whose ends are among its pieces.
    pub container: Option<Element<'a>>,
    pub instruction: String,
    pub key: u64,
    pub pieces: Vec<Piece<'a>>,
}

impl<'a> Piece<'a> {
    pub fn of(content: Content<'a>, at: usize) -> Self {
        Self { content, run: None, look: 0, pending: [None; 2], at }
    }

    pub fn aside(aside: Aside<'a>) -> Self {
        Self::of(Content::Aside(aside), 0)
    }

    pub fn is_aside(&self) -> bool {
        matches!(self.content, Content::Aside(_))
    }

    fn field_character(&self) -> Option<Cow<'a, str>> {
        match self.content {
            Content::Object(it) if it.tag() == Tag::FieldCharacter => it.attribute("fldCharType"),
            _ => None,
        }
    }
}

impl<'a> Story<'a> {
    /// Without the mark.
    pub fn pieces(self, paragraph: Element<'a>) -> Vec<Piece<'a>> {
        self.nest_contents(paragraph, [None; 2])
    }

    fn nest_contents(self, parent: Element<'a>, pending: [Option<Element<'a>>; 2]) -> Vec<Piece<'a>> {
        let mut pieces = Vec::new();
        self.read_children(parent, pending, &mut pieces);
        self.gather_fields(pieces)
    }

    fn read_children(self, parent: Element<'a>, pending: [Option<Element<'a>>; 2], pieces: &mut Vec<Piece<'a>>) {
        for child in parent.children() {
            let piece = |content| Piece { pending, ..Piece::of(content, child.span().start) };
            match child.tag() {
                Tag::ParagraphProperties => {}
                Tag::Run => self.read_run(child, pending, pieces),
                Tag::Insertion if !self.verdicts().discards(child) => {
                    self.read_children(child, [Some(child), pending[1]], pieces)
                }
                Tag::Deletion if self.verdicts().of(child) == Some(Verdict::Reject) => {
                    self.read_children(child, [pending[0], Some(child)], pieces)
                }
                Tag::SimpleField => {
                    let instruction = child.attribute("instr").unwrap_or_default().into_owned();
                    let [begin, separate, end] = ["begin", "separate", "end"].map(Content::FieldCharacter);
                    let start = [begin, Content::Instruction(instruction.clone()), separate].map(piece);
                    let inner = start.into_iter().chain(self.nest_contents(child, pending)).chain([piece(end)]);
                    pieces.push(piece(self.field(instruction, 0, inner.collect())));
                }
                Tag::Hyperlink | Tag::ContentControl | Tag::RunContainer if !child.content().is_empty() => {
                    let inner = self.nest_contents(child.named("sdtContent").unwrap_or(child), pending);
                    let (container, key) = (Some(child), self.container_key(child));
                    let nest = Nest { container, instruction: String::new(), key, pieces: inner };
                    pieces.push(Piece { pending: [None; 2], ..piece(Content::Nest(nest.into())) });
                }
                Tag::Other if matches!(child.local_name(), "smartTagPr" | "customXmlPr" | "sdtPr") => {}
                Tag::Other if child.local_name().starts_with("oMath") => pieces.push(piece(Content::Object(child))),
                Tag::AlternateContent => pieces.push(piece(Content::Object(child))),
                _ => pieces.push(piece(Content::Aside(Aside::Inline(child)))),
            }
        }
    }

    fn read_run(self, run: Element<'a>, pending: [Option<Element<'a>>; 2], pieces: &mut Vec<Piece<'a>>) {
        let look = self.run_look(run);
        for child in run.children().filter(|it| it.tag() != Tag::RunProperties) {
            let content = match child.tag() {
                Tag::Text if child.content().is_empty() => continue,
                Tag::Text if child.content().contains(['&', '<', '\r']) => Content::Text(child.characters().into()),
                Tag::Text => Content::Text(child.content().into()),
                Tag::FieldInstruction => Content::Instruction(child.characters()),
                Tag::RenderedPageBreak | Tag::Annotation => Content::Aside(Aside::Inline(child)),
                _ if self.version.shared_floats.get().is_some_and(|it| it.contains(&(self.part, child.id))) => {
                    Content::Aside(Aside::Inline(child))
                }
                _ => Content::Object(child),
            };
            pieces.push(Piece { content, run: Some(run), look, pending, at: child.content_span().start });
        }
    }

    /// Makes a nest of each complex field that both begins and ends among the pieces.
    fn gather_fields(self, pieces: Vec<Piece<'a>>) -> Vec<Piece<'a>> {
        let (mut gathered, mut begins) = (Vec::<Piece>::with_capacity(pieces.len()), Vec::new());
        for piece in pieces {
            let kind = piece.field_character();
            begins.extend((kind.as_deref() == Some("begin")).then_some(gathered.len()));
            gathered.push(piece);
            if let Some(begin) = begins.pop_if(|_| kind.as_deref() == Some("end")) {
                let inner = gathered.split_off(begin);
                let instruction = inner.iter().filter_map(|it| match &it.content {
                    Content::Instruction(text) => Some(text.as_str()),
                    _ => None,
                });
                let form = match inner[0].content {
                    Content::Object(begin) => begin.named("ffData").map_or(0, |it| self.print(it)),
                    _ => 0,
                };
                let at = inner[0].at;
                gathered.push(Piece::of(self.field(instruction.collect(), form, inner), at));
            }
        }
        gathered
    }

    /// Equal for links that lead to one place, and for controls that are set up alike.
    pub fn container_key(self, container: Element) -> u64 {
        let attributes = container.written_attributes().filter(|(name, _)| !name.starts_with("xmlns"));
        let attributes = attributes.filter(|(name, _)| !name.ends_with(":history")).map(|(name, span)| {
            let value = &self.xml().text()[span];
            let value = self.version.bookmark_name(value).filter(|_| name.ends_with(":anchor")).unwrap_or(value);
            self.link(name, value).map_or_else(|| hash((name.rsplit(':').next(), value)), |link| self.link_print(link))
        });
        let properties = container.children().filter(|it| it.local_name().ends_with("Pr")).flat_map(Element::children);
        let properties =
            properties.filter(|it| !matches!(it.local_name(), "id" | "placeholder")).map(|it| self.print(it));
        hash((container.local_name(), attributes.chain(properties).fold(0, u64::wrapping_add)))
    }

    fn field(self, mut instruction: String, form: u64, mut pieces: Vec<Piece<'a>>) -> Content<'a> {
        let renamed = |name| Some(instruction.replacen(name, self.version.bookmark_name(name)?, 1));
        let renamed = named_bookmarks(&instruction).find_map(renamed);
        if let Some(renamed) = renamed {
            let mut rest = renamed.clone();
            for piece in pieces.iter_mut().filter(|it| matches!(it.content, Content::Instruction(_))) {
                piece.content = Content::Instruction(std::mem::take(&mut rest));
            }
            instruction = renamed;
        }
        let key = hash((instruction.split_whitespace().collect::<Vec<_>>(), form));
        Content::Nest(Nest { container: None, instruction, key, pieces }.into())
    }
}

/// The pieces, each followed by those in it.
pub fn flattened<'p, 'a>(pieces: &'p [Piece<'a>], visit: &mut impl FnMut(&'p Piece<'a>)) {
    for piece in pieces {
        visit(piece);
        if let Content::Nest(nest) = &piece.content {
            flattened(&nest.pieces, visit);
        }
    }
}
