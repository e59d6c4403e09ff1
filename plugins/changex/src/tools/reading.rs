use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Fault;
use crate::citations::{Citation, citations};
use crate::desk::{self, Access, Noticed};
use crate::document::Check;
use crate::outline::{Outline, Setting};
use crate::page::{MAX_PAGE, Page};
use crate::redline::{Particulars, Redline};
use crate::refusal::{Code, Refusal};
use crate::search::{Found, Search};
use crate::terms::{Glossary, Term};
use crate::transcript::Transcript;

/// A range ends with the paragraph that takes it past this many characters.
const MAX_RANGE_LENGTH: usize = 100_000;

pub fn read<T>(handle: &str, action: impl FnOnce(&Redline) -> Result<T, Refusal>) -> Result<Noticed<T>, Fault> {
    desk::with(handle, Access::Read(Check::Tail), |open| Ok(action(&open.document.session.redline)?))
}

/// Returns the whole text in pages, one paragraph or table row a line. [12] is its node_id; the cells of a row are
/// parted by | and count on from it. Marks: {-deleted-}{+inserted+}{r:3}, {c:1 comment}, {^1} note, {>12} reference,
/// {hidden: text}. Leave marks and list numbers out when you quote.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct ReadDocument {
    /// From open_tracked.
    handle: String,
    /// In place of the text: the defined terms with those unused or undefined, or the cross-references with the broken.
    list: Option<Listing>,
    /// The next_cursor of the page before.
    cursor: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Listing {
    Terms,
    References,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Contents {
    Text(Transcript),
    Terms {
        unused: Vec<String>,
        undefined: Vec<Term>,
        terms: Vec<Term>,
        #[serde(flatten)]
        page: Page,
    },
    References {
        broken: Vec<Citation>,
        references: Vec<Citation>,
        #[serde(flatten)]
        page: Page,
    },
}

pub fn read_document(ReadDocument { handle, list, cursor }: ReadDocument) -> Result<Noticed<Contents>, Fault> {
    desk::with(&handle, Access::Read(Check::Tail), |open| {
        let (session, page_of) = (&open.document.session, |total| Page::new(cursor.as_deref(), MAX_PAGE, total));
        let redline = &session.redline;
        Ok(match list {
            None => {
                let threads = redline.threads(&session.attributions(open.handle.opener.author.as_deref()))?;
                Contents::Text(Transcript::page(redline, &threads, cursor.as_deref()))
            }
            Some(Listing::Terms) => {
                let mut glossary = Glossary::of(redline);
                let undefined = glossary.count_uses(redline);
                let page = page_of(glossary.terms.len().max(undefined.len()));
                let terms = page.of(glossary.terms);
                let unused = terms.iter().filter(|it| it.uses == 0).map(|it| it.term.clone()).collect();
                Contents::Terms { unused, undefined: page.of(undefined), terms, page }
            }
            Some(Listing::References) => {
                let all = citations(redline);
                let page = page_of(all.len());
                let broken = page.of(all.iter().filter(|it| it.is_broken()).cloned());
                Contents::References { broken, references: page.of(all), page }
            }
        })
    })
}

/// Lists the document's paragraphs a page at a time, with each one's node_id, list number, style, location and the
/// start of its text. Tables, text boxes, content controls, headers, footers and notes are included.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct GetOutline {
    /// From open_tracked.
    handle: String,
    /// The next_cursor of the page before.
    cursor: Option<String>,
    /// Paragraphs on a page, from 1 to 500. The default is 100.
    limit: Option<i64>,
    /// List only the headings. The default is false.
    headings_only: Option<bool>,
}

pub fn get_outline(GetOutline { handle, cursor, limit, headings_only }: GetOutline) -> Result<Noticed<Outline>, Fault> {
    read(&handle, |redline| {
        Ok(Outline::page(redline, cursor.as_deref(), limit.unwrap_or(100), headings_only == Some(true)))
    })
}

/// Returns the full and exact text of a paragraph, or of a range of them, with all pending changes applied. Quote from
/// this when you edit. Text that is listed as hidden is in the file, but not on the page.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct ReadNode {
    /// From open_tracked.
    handle: String,
    /// The paragraph, from get_outline or find_text.
    node_id: String,
    /// Read on to this paragraph, inclusive. The result then has `nodes`, and `next_node_id` if it was too long.
    through: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Reading {
    One(Box<NodeText>),
    Range { nodes: Vec<NodeText>, next_node_id: Option<String> },
}

#[derive(Serialize)]
pub struct NodeText {
    node_id: String,
    kind: &'static str,
    style: Option<String>,
    text: String,
    length: usize,
    #[serde(flatten)]
    setting: Option<Setting>,
    #[serde(flatten)]
    particulars: Particulars,
}

pub fn read_node(ReadNode { handle, node_id, through }: ReadNode) -> Result<Noticed<Reading>, Fault> {
    read(&handle, |redline| match through.filter(|last| !last.is_empty()) {
        Some(last) => range(redline, redline.find(&node_id)?, redline.find(&last)?),
        None if node_id == "root" => Ok(Reading::One(Box::new(NodeText {
            node_id,
            kind: "document",
            style: None,
            text: String::new(),
            length: 0,
            setting: None,
            particulars: Particulars::default(),
        }))),
        None => Ok(Reading::One(Box::new(NodeText::of(redline, redline.find(&node_id)?)))),
    })
}

pub fn find_text(search: Search) -> Result<Noticed<Found>, Fault> {
    desk::with(&search.handle, Access::Read(Check::Tail), |open| {
        let session = &open.document.session;
        Ok(search.run(&session.redline, &session.redline.threads(&session.attributions(None))?)?)
    })
}

fn range(redline: &Redline, first: usize, last: usize) -> Result<Reading, Refusal> {
    let mut wanted: Vec<_> = redline.nodes().into_iter().skip_while(|node| *node != first).collect();
    let backwards = || Code::InvalidArgument.because("`through` comes before `node_id`. Swap them");
    wanted.truncate(wanted.iter().position(|node| *node == last).ok_or_else(backwards)? + 1);
    let (mut nodes, mut length) = (Vec::new(), 0);
    while nodes.len() < wanted.len().min(MAX_PAGE as usize) && length < MAX_RANGE_LENGTH {
        let text = NodeText::of(redline, wanted[nodes.len()]);
        length += text.length;
        nodes.push(text);
    }
    Ok(Reading::Range { next_node_id: wanted.get(nodes.len()).map(|node| redline.node_id(*node).into()), nodes })
}

impl NodeText {
    fn of(redline: &Redline, node: usize) -> Self {
        let paragraph = redline.paragraph(node);
        let text = paragraph.shown();
        Self {
            node_id: redline.node_id(node).into(),
            kind: "paragraph",
            style: Some(redline.style_name(node).into()),
            length: text.chars().count(),
            text,
            setting: Some(Setting::of(redline, node)),
            particulars: redline.particulars(node, &paragraph),
        }
    }
}
