//! The whole text of a document, a page at a time.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::docx::Location;
use crate::page::Page;
use crate::redline::{Line, Reader, Redline, Thread};

/// A page ends with the line that takes it past this many bytes.
const PAGE_BYTES: usize = 40_000;

#[derive(Serialize)]
pub struct Transcript {
    text: String,
    /// Whose the revisions on this page are, such as "r:1-4, r:7".
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    authors: BTreeMap<String, String>,
    next_cursor: Option<String>,
}

impl Transcript {
    pub fn page(redline: &Redline, threads: &[Thread], cursor: Option<&str>) -> Self {
        let reader = Reader::new(redline, threads);
        let (nodes, mut next) = (reader.nodes(), Page::wanted(cursor, 1).start);
        let (mut text, mut revisions, mut part) = (String::new(), BTreeSet::new(), 0);
        let rest = nodes.get(next..).unwrap_or_default();
        for row in rest.chunk_by(|one, other| reader.are_in_one_row(*one, *other)) {
            if text.len() > PAGE_BYTES {
                break;
            }
            next += row.len();
            let lines: Vec<_> = row.iter().map(|node| (*node, reader.line(*node))).collect();
            if lines.iter().all(|(node, line)| line.text.trim().is_empty() && redline.number(*node).is_none()) {
                continue;
            }
            if std::mem::replace(&mut part, redline.part(row[0])) != part {
                text += title(redline.docx.parts[part].location);
            }
            for (index, (node, Line { text: line, revisions: shown })) in lines.into_iter().enumerate() {
                let previous = index.checked_sub(1).map(|index| row[index]);
                text += &lead(redline, node, previous);
                text += &if redline.column(node).is_some() { line.replace('|', r"\|") } else { line };
                revisions.extend(shown);
            }
            text.push('\n');
        }
        Self { text, authors: authors(redline, revisions), next_cursor: (next < nodes.len()).then(|| next.to_string()) }
    }
}

/// `previous` is the paragraph before it in its row. Ids that count on from that one are left out.
fn lead(redline: &Redline, node: usize, previous: Option<usize>) -> String {
    let id = redline.short_id(node);
    let counts_on = |previous| redline.short_id(previous).parse::<usize>().is_ok_and(|it| (it + 1).to_string() == id);
    let joint = match previous {
        None => "",
        Some(previous) if redline.column(previous) == redline.column(node) => "¶",
        Some(_) => "|",
    };
    let id = if previous.is_some_and(counts_on) { String::new() } else { format!("[{id}] ") };
    let place = match (redline.location(node), redline.heading_level(node)) {
        (Location::TextBox, _) => "{text box} ",
        (_, Some(_)) => "# ",
        _ => "",
    };
    let number = redline.number(node).map(|it| format!("{} ", it.number)).unwrap_or_default();
    [joint, &id, place, &number].concat()
}

fn title(location: Location) -> &'static str {
    match location {
        Location::Header => "{header}\n",
        Location::Footer => "{footer}\n",
        Location::Footnote => "{footnotes}\n",
        _ => "{endnotes}\n",
    }
}

fn authors(redline: &Redline, revisions: BTreeSet<usize>) -> BTreeMap<String, String> {
    let mut by_author = BTreeMap::<_, Vec<_>>::new();
    revisions
        .into_iter()
        .for_each(|index| by_author.entry(&redline.docx.revisions()[index].author).or_default().push(index + 1));
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("r:{first}-{last}"),
        _ => format!("r:{}", run[0]),
    };
    let listed = |numbers: Vec<usize>| numbers.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(", ");
    by_author.into_iter().map(|(author, numbers)| (author.clone(), listed(numbers))).collect()
}
