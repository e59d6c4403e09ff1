use serde::Serialize;

use crate::docx::{Location, Number};
use crate::page::Page;
use crate::preview::preview;
use crate::redline::{Redline, Stretch};

#[derive(Serialize)]
pub struct Outline {
    pub nodes: Vec<OutlineNode>,
    #[serde(flatten)]
    page: Page,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

#[derive(Serialize)]
pub struct OutlineNode {
    node_id: String,
    kind: &'static str,
    preview: String,
    style: String,
    truncated: bool,
    chars: usize,
    #[serde(flatten)]
    setting: Setting,
}

/// Where a paragraph stands.
#[derive(Serialize)]
pub struct Setting {
    location: Location,
    #[serde(flatten)]
    number: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    level: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    heading_level: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    column: Option<usize>,
    /// The stretches of its text that are not on the page.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hidden: Vec<Stretch>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    joins_next: bool,
}

impl Setting {
    pub fn of(redline: &Redline, node: usize) -> Self {
        let (location, number) = (redline.location(node), redline.number(node).cloned());
        Self {
            location,
            level: number.as_ref().and(redline.list_item(node)).map(|(_, depth)| depth),
            number,
            heading_level: redline.heading_level(node),
            column: redline.column(node),
            hidden: redline.hidden(node),
            joins_next: redline.joins_next(node),
        }
    }
}

impl Outline {
    pub fn page(redline: &Redline, cursor: Option<&str>, limit: i64, headings_only: bool) -> Self {
        let mut all = redline.nodes();
        if headings_only {
            all.retain(|node| {
                redline.heading_level(*node).is_some() && !redline.paragraph(*node).shown().trim().is_empty()
            });
        }
        let page = Page::new(cursor, limit, all.len());
        let nodes: Vec<_> = all[page.range.clone()].iter().map(|node| OutlineNode::new(redline, *node)).collect();
        let note = "Some previews are cut short. Call read_node for a paragraph's exact text before you edit it.";
        Self { page, note: nodes.iter().any(|node| node.truncated).then_some(note), nodes }
    }
}

impl OutlineNode {
    fn new(redline: &Redline, node: usize) -> Self {
        let text = redline.paragraph(node).shown();
        let (preview, truncated) = preview(&text);
        Self {
            node_id: redline.node_id(node).into(),
            kind: "paragraph",
            preview,
            style: redline.style_name(node).into(),
            truncated,
            chars: text.chars().count(),
            setting: Setting::of(redline, node),
        }
    }
}
