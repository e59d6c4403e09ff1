use serde::Serialize;

use crate::docx::Location;
use crate::redline::Redline;

const MAX_PAGE: i64 = 500;
const PREVIEW_LENGTH: usize = 120;
/// A preview is cut back to a space only if that leaves at least this much.
const SHORTEST_CUT: usize = 60;

#[derive(Serialize)]
pub struct Outline {
    pub nodes: Vec<OutlineNode>,
    next_cursor: Option<String>,
    total: usize,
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
    location: Location,
}

impl Outline {
    pub fn page(redline: &Redline, cursor: Option<&str>, limit: i64) -> Self {
        let all = redline.nodes();
        let start = cursor.map_or(0, offset).min(all.len());
        let end = all.len().min(start + limit.clamp(1, MAX_PAGE) as usize);
        let nodes: Vec<_> = all[start..end].iter().map(|node| OutlineNode::new(redline, *node)).collect();
        let note = "Some previews are cut short. Call read_node for a paragraph's exact text before you edit it.";
        Self {
            next_cursor: (end < all.len()).then(|| end.to_string()),
            total: all.len(),
            note: nodes.iter().any(|node| node.truncated).then_some(note),
            nodes,
        }
    }
}

impl OutlineNode {
    fn new(redline: &Redline, node: usize) -> Self {
        let paragraph = redline.paragraph(node);
        let text = paragraph.text();
        let (preview, truncated) = preview(&text);
        Self {
            node_id: redline.node_id(node),
            kind: "paragraph",
            preview,
            style: redline.style_name(node, &paragraph),
            truncated,
            chars: text.chars().count(),
            location: redline.location(node),
        }
    }
}

fn offset(cursor: &str) -> usize {
    match cursor.trim().parse::<usize>() {
        Err(error) if *error.kind() == std::num::IntErrorKind::PosOverflow => usize::MAX,
        parsed => parsed.unwrap_or(0),
    }
}

/// The preview, and whether it was cut.
fn preview(text: &str) -> (String, bool) {
    let collapsed = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if collapsed.chars().nth(PREVIEW_LENGTH).is_none() {
        return (collapsed, false);
    }
    let head: Vec<char> = collapsed.chars().take(PREVIEW_LENGTH - 2).collect();
    let space = head.iter().rposition(|character| *character == ' ').filter(|index| *index >= SHORTEST_CUT);
    let kept: String = head[..space.unwrap_or(head.len())].iter().collect();
    (format!("{} …", kept.trim_end()), true)
}

#[cfg(test)]
mod tests {
    use super::preview;

    #[test]
    fn changex_previews_collapse_white_space() {
        assert_eq!(preview(" a\u{A0}\t b\n"), ("a b".into(), false));
        assert_eq!(preview(&"é".repeat(120)), ("é".repeat(120), false));
    }

    #[test]
    fn changex_previews_cut_back_to_a_late_space_only() {
        let with_space_at = |index: usize| format!("{} {}", "é".repeat(index), "b".repeat(100));
        assert_eq!(preview(&with_space_at(60)), (format!("{} …", "é".repeat(60)), true));
        assert_eq!(preview(&with_space_at(59)), (format!("{} {} …", "é".repeat(59), "b".repeat(58)), true));
    }
}
