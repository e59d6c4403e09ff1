//! Finds text anywhere in the document.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::folding::Folded;
use crate::outline::Setting;
use crate::page::Page;
use crate::redline::{Redline, Thread, match_starts};
use crate::refusal::{Code, Refusal};

/// Characters shown on each side of a match.
const CONTEXT: usize = 80;

/// Searches the whole document, with its tables, text boxes, headers, footers, notes and comments. Curly and straight
/// quotes match each other, and so do all kinds of spaces and dashes. Each match has its exact `text` and its
/// `occurrence`, ready for edit. A clause number such as 4.2 or 8.1(a) also finds that clause.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Search {
    /// From open_tracked.
    pub handle: String,
    /// Words within one paragraph, or a clause number. It is not a pattern.
    query: String,
    /// The default is false.
    match_case: Option<bool>,
    /// The next_cursor of the page before.
    cursor: Option<String>,
    /// Matches on a page, from 1 to 500. The default is 50.
    limit: Option<i64>,
}

#[derive(Serialize)]
pub struct Found {
    matches: Vec<Match>,
    #[serde(flatten)]
    page: Page,
}

#[derive(Serialize)]
struct Match {
    #[serde(flatten)]
    place: Place,
    /// Absent where the clause's number matched.
    #[serde(flatten)]
    exact: Option<Exact>,
    context: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Place {
    Paragraph {
        node_id: String,
        #[serde(flatten)]
        setting: Setting,
    },
    Comment {
        comment_id: String,
        node_id: Option<String>,
        location: &'static str,
    },
}

#[derive(Serialize)]
struct Exact {
    text: String,
    occurrence: usize,
}

impl Search {
    pub fn run(&self, redline: &Redline, threads: &[Thread]) -> Result<Found, Refusal> {
        let match_case = self.match_case.unwrap_or(false);
        let needle = Folded::new(&self.query, match_case);
        if needle.is_blank() {
            return Err(Code::MissingField.because("`query` is empty"));
        }
        let (cursor, limit) = (self.cursor.as_deref(), self.limit.unwrap_or(50));
        let (wanted, mut total, mut matches) = (Page::wanted(cursor, limit), 0, Vec::new());
        let mut report = |place: &dyn Fn() -> Place, text: &str, range| {
            matches.extend(wanted.contains(&total).then(|| Match::new(place(), text, range)));
            total += 1;
        };
        let nodes = redline.nodes();
        let place =
            |node| Place::Paragraph { node_id: redline.node_id(node).into(), setting: Setting::of(redline, node) };
        for &node in nodes.iter().filter(|node| redline.number(**node).is_some_and(|it| it.is_cited_as(&self.query))) {
            report(&|| place(node), &redline.paragraph(node).shown(), 0..0);
        }
        for &node in &nodes {
            let text = redline.paragraph(node).shown();
            Folded::new(&text, match_case).find(&needle).for_each(|range| report(&|| place(node), &text, range));
        }
        for Thread { first, node_id, replies, .. } in threads {
            for remark in [first].into_iter().chain(replies) {
                let place = || Place::Comment {
                    comment_id: remark.comment_id.clone(),
                    node_id: node_id.clone(),
                    location: "comment",
                };
                Folded::new(&remark.text, match_case)
                    .find(&needle)
                    .for_each(|range| report(&place, &remark.text, range));
            }
        }
        Ok(Found { matches, page: Page::new(cursor, limit, total) })
    }
}

impl Match {
    fn new(place: Place, text: &str, range: Range<usize>) -> Self {
        let found = &text[range.clone()];
        let exact = (!found.is_empty()).then(|| Exact {
            text: found.into(),
            occurrence: match_starts(text, found).take_while(|start| *start <= range.start).count(),
        });
        let (before, after) = around(text, range, CONTEXT);
        Self { place, exact, context: [&before, found, &after].concat() }
    }
}

/// About `length` characters before a stretch and after it, each with an ellipsis where it is cut.
pub fn around(text: &str, range: Range<usize>, length: usize) -> (String, String) {
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let before_cut = before.char_indices().nth_back(length).map(|(cut, _)| format!("…{}", &before[cut..]));
    let after_cut = after.char_indices().nth(length).map(|(cut, _)| format!("{}…", &after[..cut]));
    (before_cut.unwrap_or_else(|| before.into()), after_cut.unwrap_or_else(|| after.into()))
}
