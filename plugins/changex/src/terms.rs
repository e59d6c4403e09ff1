//! Finds the terms that an English contract defines, and how it uses them.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use serde::Serialize;

use crate::redline::Redline;

const LONGEST_TERM: usize = 8;
const DEFINING: [&str; 10] = [
    "means",
    "mean ",
    "shall mean",
    "has the meaning",
    "have the meaning",
    "shall have the meaning",
    "includes",
    "refers to",
    "is defined",
    "will mean",
];
const NAMING: [&str; 4] = ["referred to as", "called", "hereinafter", "known as"];
const DETERMINERS: [&str; 14] =
    ["the", "a", "an", "any", "each", "all", "every", "such", "its", "their", "no", "other", "that", "those"];
/// A phrase with one of these is a name or a place in the text, and needs no definition.
const PROPER: &str = "Limited Ltd LLC LLP Inc Corp GmbH plc PLC Act Regulation Regulations Directive Code Convention Clause \
    Clauses Section Sections Article Schedule Schedules Exhibit Annex Appendix Part Paragraph January February March April \
    May June July August September October November December Monday Tuesday Wednesday Thursday Friday Saturday Sunday \
    United Union Kingdom States State Street Road Bank Court Courts I";

pub struct Glossary {
    pub terms: Vec<Term>,
    texts: Vec<(usize, String)>,
}

#[derive(Serialize)]
pub struct Term {
    pub term: String,
    /// Where it is defined, or else first used.
    pub node_id: String,
    pub uses: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    also_defined_at: Vec<String>,
    #[serde(skip)]
    definitions: Vec<(usize, usize)>,
}

impl Glossary {
    /// Without the uses.
    pub fn of(redline: &Redline) -> Self {
        let texts: Vec<_> = redline.nodes().into_iter().map(|node| (node, redline.paragraph(node).shown())).collect();
        let (mut terms, mut known) = (Vec::<Term>::new(), HashMap::new());
        for (index, (node, text)) in texts.iter().enumerate() {
            let next_cell = texts
                .get(index + 1)
                .filter(|(next, _)| redline.column(*node) == Some(1) && redline.column(*next) == Some(2));
            for place in definitions(text, next_cell.map_or("", |(_, text)| text)) {
                let (term, node_id) = (&text[place.clone()], redline.node_id(*node));
                let at = *known.entry(term).or_insert_with(|| {
                    terms.push(Term::new(term, node_id));
                    terms.len() - 1
                });
                if terms[at].definitions.last().is_some_and(|(last, _)| last != node) {
                    terms[at].also_defined_at.push(node_id.into());
                }
                terms[at].definitions.push((*node, place.start));
            }
        }
        Self { terms, texts }
    }

    /// Counts the uses, and returns the phrases that are written like terms and are not defined.
    pub fn count_uses(&mut self, redline: &Redline) -> Vec<Term> {
        let mut forms = HashMap::new();
        for (index, Term { term, .. }) in self.terms.iter().enumerate() {
            let term = words(term).into_iter().map(|it| &term[it]).collect::<Vec<_>>().join(" ");
            let singulars = [("ies", "y"), ("es", ""), ("s", "")]
                .map(|(plural, singular)| Some(term.strip_suffix(plural)?.to_owned() + singular));
            let plurals = [
                format!("{term}s"),
                format!("{term}es"),
                format!("{}ies", term.trim_end_matches('y')),
                term.to_uppercase(),
            ];
            singulars.into_iter().flatten().chain(plurals).for_each(|form| _ = forms.entry(form).or_insert(index));
            forms.insert(term, index);
        }
        let mut undefined = BTreeMap::<String, Term>::new();
        for (node, text) in &self.texts {
            let (all, mut at) = (words(text), 0);
            let phrase =
                |range: Range<usize>| all[range].iter().map(|it| &text[it.clone()]).collect::<Vec<_>>().join(" ");
            let is_capitalised = |word: &Range<usize>| text[word.clone()].starts_with(char::is_uppercase);
            let term_at = |at: usize| {
                (at + 1..=all.len().min(at + LONGEST_TERM))
                    .rev()
                    .find_map(|end| Some((end, *forms.get(&phrase(at..end))?)))
            };
            while at < all.len() {
                if !text[all[at].clone()].starts_with(|it: char| it.is_uppercase() || it.is_ascii_digit()) {
                    at += 1;
                    continue;
                }
                let goes_on = |end: &usize| {
                    is_capitalised(&all[*end])
                        && text[all[end - 1].end..all[*end].start].chars().all(char::is_whitespace)
                };
                let end = (at + 1..all.len()).find(|end| !goes_on(end)).unwrap_or(all.len());
                let (before, term) = (text[..all[at].start].trim_end(), term_at(at));
                let determiner = at
                    .checked_sub(1)
                    .map(|it| phrase(it..at).to_lowercase())
                    .filter(|it| DETERMINERS.contains(&it.as_str()));
                let starts_sentence = before.is_empty() || before.ends_with(['.', ':', '!', '?', '“', '"', ')']);
                let is_covered = || term.is_some_and(|(term_end, _)| term_end >= end || term_at(term_end).is_some());
                let is_candidate = !starts_sentence
                    && is_capitalised(&all[at])
                    && !is_covered()
                    && (determiner.is_some() || end - at > 1)
                    && redline.heading_level(*node).is_none()
                    && text.contains(char::is_lowercase)
                    && !phrase(at..end).split(' ').any(|word| {
                        PROPER.split_whitespace().any(|it| it == word) || !word.contains(char::is_lowercase)
                    });
                if let Some((_, term)) = term.filter(|(_, term)| {
                    !is_candidate && !self.terms[*term].definitions.contains(&(*node, all[at].start))
                }) {
                    self.terms[term].uses += 1;
                }
                if is_candidate {
                    undefined
                        .entry(phrase(at..end))
                        .or_insert_with_key(|it| Term::new(it, redline.node_id(*node)))
                        .uses += 1;
                }
                at = if is_candidate { end } else { term.map_or(at + 1, |(end, _)| end) };
            }
        }
        undefined.into_values().collect()
    }
}

impl Term {
    fn new(term: &str, node_id: &str) -> Self {
        Self {
            term: term.into(),
            node_id: node_id.into(),
            uses: 0,
            also_defined_at: Vec::new(),
            definitions: Vec::new(),
        }
    }
}

/// `next_cell` is the text beside it, in a table of definitions.
fn definitions(text: &str, next_cell: &str) -> Vec<Range<usize>> {
    let defines = |rest: &str| {
        let rest = Some(rest.trim_start_matches([' ', '\u{A0}', '\t', ',', ':']))
            .filter(|it| !it.is_empty())
            .unwrap_or(next_cell);
        DEFINING.iter().any(|cue| rest.starts_with(cue))
    };
    let is_term = |term: &str| {
        term.starts_with(|it: char| it.is_uppercase() || it.is_ascii_digit()) && words(term).len() <= LONGEST_TERM
    };
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some((open, mark)) = text[from..].match_indices(['“', '"', '‘']).next() {
        let (start, closer) = (from + open + mark.len(), if mark == "‘" { &['’'][..] } else { &['”', '"'] });
        let Some((length, mark)) = text[start..].match_indices(closer).next() else { break };
        let (before, term) = (&text[..from + open], text[start..start + length].trim_end_matches([',', '.', ':', ' ']));
        from = start + length + mark.len();
        let is_in_brackets = before.rfind('(') > before.rfind(')');
        let lead = before.trim_end().trim_end_matches("the").trim_end_matches(" a").trim_end();
        let is_beside_another = matches!(lead, "or" | "and") || lead.ends_with("” or") && !found.is_empty();
        let opens = before.trim().is_empty() && (!text[from..].trim().is_empty() || !next_cell.is_empty());
        if is_term(term)
            && (opens
                || is_in_brackets
                || is_beside_another
                || defines(&text[from..])
                || NAMING.iter().any(|cue| lead.ends_with(cue)))
        {
            found.push(start..start + term.len());
        }
    }
    let capitalised = words(text)
        .into_iter()
        .take(LONGEST_TERM)
        .take_while(|it| text[it.clone()].starts_with(char::is_uppercase) || &text[it.clone()] == "of");
    let unquoted =
        capitalised.last().map(|last| 0..last.end).filter(|it| found.is_empty() && is_term(&text[it.clone()]));
    let means = |it: &Range<usize>| {
        defines(&text[it.end..])
            && !text[it.end..].trim_start().starts_with("includes")
            && !text[it.clone()].contains('.')
    };
    found.extend(unquoted.filter(means));
    found
}

fn words(text: &str) -> Vec<Range<usize>> {
    let all = text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
    all.map(|word| word.as_ptr().addr() - text.as_ptr().addr())
        .map(|start| {
            start..text[start..].find(|it: char| !it.is_alphanumeric()).map_or(text.len(), |length| start + length)
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::definitions;

    #[test]
    fn changex_terms_are_defined_in_the_usual_ways() {
        let defined =
            |text: &'static str, next| definitions(text, next).into_iter().map(|it| &text[it]).collect::<Vec<_>>();
        assert_eq!(defined("“Business Day” means a weekday.", ""), ["Business Day"]);
        assert_eq!(
            defined(r#"Acme Ltd (the "Supplier") and Bolt (each a "Party", together the "Parties")"#, ""),
            ["Supplier", "Party", "Parties"]
        );
        assert_eq!(defined("Statement of Work means an order.", ""), ["Statement of Work"]);
        assert_eq!(defined("Fees", "means the sums due."), ["Fees"]);
        assert_eq!(defined("Words after “including” are examples, and it is sold “As Is” today.", ""), [""; 0]);
        assert_eq!(defined("This includes tax.", ""), [""; 0]);
    }
}
