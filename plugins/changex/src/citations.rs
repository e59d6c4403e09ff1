//! Lists a document's cross-references: its fields, and the numbers that were typed by hand.

use std::collections::HashMap;

use serde::Serialize;

use crate::clause_changes::typed_number;
use crate::redline::{Redline, Reference, cited_numbers};

const ATTACHMENTS: [&str; 4] = ["Schedule", "Exhibit", "Annex", "Appendix"];

#[derive(Clone, Serialize)]
pub struct Citation {
    node_id: String,
    text: String,
    /// Null where it leads nowhere.
    target_id: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    typed: bool,
    /// For a field whose text is out of date.
    #[serde(skip_serializing_if = "Option::is_none")]
    should_read: Option<String>,
}

impl Citation {
    pub fn is_broken(&self) -> bool {
        self.target_id.is_none() || self.should_read.is_some()
    }
}

/// In document order. A typed number is left out where it is "of" something else, such as an Act.
pub fn citations(redline: &Redline) -> Vec<Citation> {
    let texts: Vec<_> = redline.nodes().into_iter().map(|node| (node, redline.typed_text(node, true))).collect();
    let mut targets = HashMap::new();
    for (node, text) in texts.iter().filter(|(node, _)| redline.part(*node) == 0) {
        let counted = redline.number(*node).map(|it| it.citation()).filter(|it| *it != "•");
        let title = attachments(text)
            .next()
            .filter(|(rest, it)| text.trim_start().len() == it.len() + rest.len() && !text.contains('\t'));
        let names =
            [counted, typed_number(text), title.map(|(_, it)| it), counted.and_then(|it| it.rsplit(' ').next())];
        names.into_iter().flatten().for_each(|name| _ = targets.entry(bare(name)).or_insert(*node));
    }
    let mut fields = HashMap::<_, Vec<_>>::new();
    redline.references().into_iter().for_each(|it| fields.entry(it.node).or_default().push(it));
    let (id, mut all) = (|node| redline.node_id(node).to_owned(), Vec::new());
    for (node, text) in &texts {
        all.extend(fields.remove(node).into_iter().flatten().map(|Reference { text, target, due, .. }| Citation {
            node_id: id(*node),
            text,
            target_id: target.map(id),
            typed: false,
            should_read: due,
        }));
        let numbers = cited_numbers(text).into_iter().filter(|(_, it)| it.starts_with(|it: char| it.is_ascii_digit()));
        for (rest, cited) in numbers.chain(attachments(text)).filter(|_| !targets.is_empty()) {
            let rest = rest.trim_start().to_lowercase();
            // The letters may be inside the clause's own sentence.
            let target = targets.get(&bare(cited)).or_else(|| targets.get(&bare(cited.split('(').next()?))).copied();
            if target != Some(*node) && (!rest.starts_with("of ") || rest.starts_with("of this")) {
                all.push(Citation {
                    node_id: id(*node),
                    text: cited.into(),
                    target_id: target.map(id),
                    typed: true,
                    should_read: None,
                });
            }
        }
    }
    all
}

/// Such as "Schedule 2", each after the text that follows it.
fn attachments(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let starts =
        text.char_indices().map(|(start, _)| start).filter(|start| text[*start..].starts_with(char::is_uppercase));
    starts.filter_map(|start| {
        let name = ATTACHMENTS
            .iter()
            .find(|name| text[start..].get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name)))?;
        let label = text[start + name.len()..].strip_prefix([' ', '\u{A0}'])?;
        let length = label.find(|it: char| !it.is_alphanumeric()).unwrap_or(label.len());
        let is_label = (1..=3).contains(&length)
            && (label.starts_with(|it: char| it.is_ascii_digit())
                || length == 1 && label.starts_with(char::is_uppercase));
        is_label.then(|| (&label[length..], &text[start..text.len() - label.len() + length]))
    })
}

fn bare(citation: &str) -> String {
    citation.trim_end_matches('.').split_whitespace().collect::<String>().to_lowercase()
}
