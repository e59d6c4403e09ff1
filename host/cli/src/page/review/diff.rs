//! A unified diff, with the changed words of each replaced line marked.

use bulkhead_policy::text::counted;
use maud::{Markup, html};

use crate::page::text::lines;

pub fn view(diff: &str) -> Markup {
    let all: Vec<_> = diff.trim_end_matches('\n').split('\n').collect();
    let sign = |index: Option<usize>| index.and_then(|index| all.get(index)?.chars().next());
    let starts = |index: usize, start: &str| all.get(index).is_some_and(|line| line.starts_with(start));
    let names_file = |first: usize| starts(first, "--- ") && starts(first + 1, "+++ ") && starts(first + 2, "@@");
    let is_heading = |index: usize| names_file(index) || index.checked_sub(1).is_some_and(names_file);
    // Only one line that replaces one other is plainly its counterpart.
    let is_pair = |first: usize| {
        (sign(Some(first)), sign(Some(first + 1))) == (Some('-'), Some('+'))
            && sign(first.checked_sub(1)) != Some('-')
            && sign(Some(first + 2)) != Some('+')
    };
    let counterpart = |index: usize| {
        let before = index.checked_sub(1).filter(|before| is_pair(*before));
        before.or(is_pair(index).then_some(index + 1)).map(|other| &all[other][1..])
    };
    html! {
        .scroll.diff tabindex="0" role="region" aria-label="Changes" {
            @for (index, line) in all.iter().enumerate() {
                @match line.split_at_checked(1) {
                    _ if is_heading(index) => .file { span.sign { " " } (lines(line)) },
                    Some(("-", words)) => .removed { span.sign { "-" } span { (marked(words, counterpart(index))) } },
                    Some(("+", words)) => .added { span.sign { "+" } span { (marked(words, counterpart(index))) } },
                    Some((" ", words)) => div { span.sign { " " } (lines(words)) },
                    _ => .place { span.sign { " " } (lines(line)) },
                }
            }
        }
        p.count { (counted(all.len(), "line")) }
    }
}

fn marked(line: &str, counterpart: Option<&str>) -> Markup {
    match counterpart.map(|other| differing(line, other)) {
        Some([start, middle, end]) if !middle.is_empty() && middle != line => {
            html! { (lines(start)) mark { (lines(middle)) } (lines(end)) }
        }
        _ => lines(line),
    }
}

/// The words that both start with, those between, and those that both end with.
fn differing<'a>(line: &'a str, other: &str) -> [&'a str; 3] {
    let same = |(own, other): (&str, &str)| (own == other).then_some(own.len());
    let start: usize = line.split_inclusive(' ').zip(other.split_inclusive(' ')).map_while(same).sum();
    let (rest, other) = (&line[start..], &other[start..]);
    let end: usize = rest.split_inclusive(' ').rev().zip(other.split_inclusive(' ').rev()).map_while(same).sum();
    let (between, others) = (&rest[..rest.len() - end], &other[..other.len() - end]);
    let between = between.strip_suffix(' ').filter(|_| others.ends_with(' ')).unwrap_or(between);
    [&line[..start], between, &rest[between.len()..]]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_name_is_no_change_and_a_line_that_looks_like_one_is() {
        let shown = view("--- a\n+++ a\n@@ -1 +1 @@\n--- old\n+++ new\n same\n").0;
        let classes = shown.split("<div class=\"").skip(2).filter_map(|rest| rest.split('"').next());
        assert_eq!(Vec::from_iter(classes), ["file", "file", "place", "removed", "added"]);
    }

    #[test]
    fn the_parts_add_up_to_the_line() {
        assert_eq!(differing("pay in 45 days net", "pay in 30 days net"), ["pay in ", "45", " days net"]);
        assert_eq!(differing("a a a", "a a"), ["a ", "a ", "a"]);
        assert_eq!(differing("größe", "gröse"), ["", "größe", ""]);
    }
}
