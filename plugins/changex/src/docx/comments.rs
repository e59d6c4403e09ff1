//! The comments that a file came with.

use std::collections::HashMap;

use super::{Docx, Element, ElementId, Tag, plain_text};
use crate::refusal::Refusal;

/// Bytes of commented text that are kept.
const MAX_QUOTE: usize = 1000;
/// Bounds the search for a range's end, which a damaged file may lack.
const MAX_RANGE_ELEMENTS: usize = 20_000;

pub struct Comment {
    pub id: String,
    pub author: String,
    pub date: Option<String>,
    pub text: String,
    /// That of its last paragraph, by which `commentsExtended.xml` knows it.
    pub paragraph_id: Option<String>,
    /// The index of the comment that began the thread, for a reply.
    pub parent: Option<usize>,
    pub resolved: bool,
    /// The part and the element of its `w:commentReference`.
    pub reference: Option<(usize, ElementId)>,
    pub quote: String,
}

pub fn read(docx: &Docx) -> Result<Vec<Comment>, Refusal> {
    let load = |kind| docx.related(kind).map_or(Ok(None), |name| docx.load(name));
    let Some(xml) = load("comments")? else { return Ok(Vec::new()) };
    let mut comments: Vec<_> = xml.root().children().filter_map(Comment::read).collect();
    let index_by = |key: fn(&Comment) -> Option<String>| -> HashMap<_, _> {
        comments.iter().enumerate().filter_map(|(index, comment)| Some((key(comment)?, index))).collect()
    };
    let (by_id, by_paragraph) = (index_by(|it| Some(it.id.clone())), index_by(|it| it.paragraph_id.clone()));
    for extension in load("commentsExtended")?.iter().flat_map(|xml| xml.root().children()) {
        let find = |name| by_paragraph.get(&extension.attribute(name)?.to_ascii_uppercase()).copied();
        if let Some(index) = find("paraId") {
            comments[index].resolved = matches!(extension.attribute("done").as_deref(), Some("1" | "true" | "on"));
            // Following only a parent's own parent keeps threads flat, and free of loops.
            let root = find("paraIdParent").map(|parent| comments[parent].parent.unwrap_or(parent));
            comments[index].parent = root.filter(|root| *root != index);
        }
    }
    for index in 0..comments.len() {
        let is_root = |parent: &usize| comments[*parent].parent.is_none();
        comments[index].parent = comments[index].parent.filter(is_root);
    }
    for (part, story) in docx.parts.iter().enumerate() {
        for marker in story.xml.root().subtree().filter(|element| element.tag() == Tag::Annotation) {
            let Some(index) = marker.attribute("id").and_then(|id| by_id.get(&*id)) else { continue };
            match marker.local_name() {
                "commentReference" => _ = comments[*index].reference.get_or_insert((part, marker.id)),
                "commentRangeStart" if comments[*index].quote.is_empty() => comments[*index].quote = quote(marker),
                _ => {}
            }
        }
    }
    Ok(comments)
}

impl Comment {
    fn read(element: Element) -> Option<Self> {
        let last = element.subtree().filter(|inner| inner.tag() == Tag::Paragraph).last();
        Some(Self {
            id: element.attribute("id")?.into(),
            author: element.attribute("author").unwrap_or_default().into(),
            date: element.attribute("date").map(Into::into),
            text: element
                .subtree()
                .filter(|it| it.local_name() != "delText")
                .map(plain_text)
                .collect::<String>()
                .trim()
                .into(),
            paragraph_id: last.and_then(|last| last.attribute("paraId")).map(|id| id.to_ascii_uppercase()),
            parent: None,
            resolved: false,
            reference: None,
            quote: String::new(),
        })
    }
}

/// The text in a comment's range. Deleted text counts only where there is no other.
fn quote(start: Element) -> String {
    let is_end = |it: &Element| it.local_name() == "commentRangeEnd" && it.attribute("id") == start.attribute("id");
    let (mut live, mut all) = (String::new(), String::new());
    for element in start.onwards().take(MAX_RANGE_ELEMENTS).take_while(|element| !is_end(element)) {
        let text = plain_text(element);
        if !text.is_empty() && !element.ancestors().any(|around| around.tag() == Tag::Deletion) {
            live += &text;
        }
        all += &text;
        if live.len() > MAX_QUOTE {
            break;
        }
    }
    let quote = if live.trim().is_empty() { all.trim() } else { live.trim() };
    let kept = &quote[..quote.floor_char_boundary(MAX_QUOTE)];
    if kept.len() < quote.len() { format!("{kept}…") } else { kept.into() }
}
