//! The start of a text, on one line.

const PREVIEW_LENGTH: usize = 120;
/// A preview is cut back to a space only if that leaves at least this much.
const SHORTEST_CUT: usize = 60;

/// The preview, and whether it was cut.
pub fn preview(text: &str) -> (String, bool) {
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
