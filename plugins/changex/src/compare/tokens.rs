//! Cuts pieces into the words, signs and objects that are compared.

use std::borrow::Cow;
use std::mem::{discriminant, take};
use std::ops::Range;

use super::pieces::{Content, Piece};
use super::version::{Story, hash};
use crate::docx::Tag;
use crate::wording;

pub struct Token<'a> {
    pub key: u64,
    /// With the asides before and in it.
    pub pieces: Vec<Piece<'a>>,
    /// In bytes, for text. Anything else has none.
    pub length: usize,
    pub is_space: bool,
}

impl<'a> Token<'a> {
    pub fn compared(&self) -> impl DoubleEndedIterator<Item = &Piece<'a>> {
        self.pieces.iter().filter(|piece| !piece.is_aside())
    }

    /// About where it starts in its part.
    pub fn start(&self) -> Option<usize> {
        self.compared().next().map(|piece| piece.at)
    }

    pub fn end(&self) -> Option<usize> {
        self.compared().next_back().map(Piece::end)
    }
}

impl Piece<'_> {
    fn end(&self) -> usize {
        match &self.content {
            Content::Text(text) => self.at + text.len(),
            Content::Nest(nest) => nest.pieces.iter().rfind(|it| !it.is_aside()).map_or(self.at, Self::end),
            _ => self.at,
        }
    }
}

impl<'a> Story<'a> {
    /// The last token is the same for all, and holds the asides at the end.
    pub fn tokens(self, pieces: &[Piece<'a>]) -> Vec<Token<'a>> {
        let (mut tokens, mut waiting, mut rest) = (Vec::<Token>::new(), Vec::new(), pieces);
        while let Some(first) = rest.first() {
            let goes_on =
                |piece: &&Piece| piece.is_aside() || discriminant(&piece.content) == discriminant(&first.content);
            let stretch = match first.content {
                Content::Text(_) | Content::Instruction(_) => rest.iter().take_while(goes_on).count(),
                _ => 1,
            };
            let stretch = rest.split_off(..stretch).unwrap_or_default();
            match first.content {
                Content::Aside(_) => waiting.push(first.clone()),
                Content::Text(_) => words(stretch, &mut waiting, &mut tokens),
                _ => {
                    waiting.extend_from_slice(stretch);
                    tokens.push(Token {
                        key: self.key(stretch),
                        pieces: take(&mut waiting),
                        length: 0,
                        is_space: false,
                    });
                }
            }
        }
        tokens.push(Token { key: 0, pieces: waiting, length: 0, is_space: false });
        tokens
    }

    /// For the pieces of one token that is not text.
    pub fn key(self, pieces: &[Piece<'a>]) -> u64 {
        match &pieces[0].content {
            Content::Instruction(_) => {
                let texts = pieces
                    .iter()
                    .filter_map(|it| if let Content::Instruction(text) = &it.content { Some(&**text) } else { None });
                hash(texts.collect::<String>().split_whitespace().collect::<Vec<_>>())
            }
            Content::FieldCharacter(kind) => hash(("field", kind)),
            Content::Mark(_) => hash("a mark"),
            Content::Object(it) if it.tag() == Tag::FieldCharacter => {
                hash(("field", it.attribute("fldCharType").as_deref().unwrap_or_default()))
            }
            Content::Object(_) if !self.is_exact() => hash(self.gist(pieces)),
            Content::Object(it) => hash((self.print(*it), it.outermost(Tag::TextBox).count())),
            Content::Nest(nest) => nest.key,
            Content::Text(_) | Content::Aside(_) => 0,
        }
    }
}

fn words<'a>(stretch: &[Piece<'a>], waiting: &mut Vec<Piece<'a>>, tokens: &mut Vec<Token<'a>>) {
    let texts =
        stretch.iter().filter_map(|it| if let Content::Text(text) = &it.content { Some(&**text) } else { None });
    let all: String = texts.collect();
    let mut words = wording::tokens(&all).into_iter().peekable();
    let mut missing = words.peek().map_or(0, |word| word.len());
    for piece in stretch {
        let Content::Text(text) = &piece.content else {
            waiting.push(piece.clone());
            continue;
        };
        let mut start = 0;
        while start < text.len() {
            let end = text.len().min(start + missing);
            waiting.push(piece.part(start..end));
            (missing, start) = (missing - (end - start), end);
            if let Some(word) = words.next_if(|_| missing == 0) {
                let is_space = word.trim().is_empty();
                tokens.push(Token { key: hash(word), pieces: take(waiting), length: word.len(), is_space });
                missing = words.peek().map_or(0, |word| word.len());
            }
        }
    }
}

impl Piece<'_> {
    /// Some bytes of its text.
    pub fn part(&self, bytes: Range<usize>) -> Self {
        let (at, &Self { run, look, pending, .. }) = (self.at + bytes.start, self);
        let content = match &self.content {
            Content::Text(Cow::Borrowed(text)) => Content::Text(text[bytes].into()),
            Content::Text(text) => Content::Text(text[bytes].to_owned().into()),
            other => other.clone(),
        };
        Self { content, run, look, pending, at }
    }
}
