//! Renames a term everywhere, as one replacement for each place.

use std::ops::Range;

use bulkhead_sdk::text::quoted;
use serde::Serialize;

use crate::edit::pin;
use crate::folding::Folded;
use crate::op::Op;
use crate::recorder::{Recorded, Recorder};
use crate::redline::{check_characters, match_starts};
use crate::refusal::{Code, Refusal};
use crate::search::around;
use crate::terms::Glossary;
use crate::wording::is_whole;

const LISTED: usize = 50;
const CONTEXT: usize = 30;

#[derive(Serialize)]
pub struct Renamed {
    replaced: usize,
    /// Places that look like the term and are as they were, for the caller to decide.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    left: Vec<Left>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more_left: Option<usize>,
}

#[derive(Serialize)]
struct Left {
    node_id: String,
    context: String,
    reason: String,
}

/// Returns the first replacement.
pub fn rename(
    recorder: &mut Recorder,
    [old, new]: [&str; 2],
    rationale: Option<String>,
) -> Result<(Recorded, Renamed), Refusal> {
    check_characters("the new text", new)?;
    if old.trim().is_empty() || new.is_empty() || old == new {
        return Err(Code::MissingField.because("rename_term needs `before` and another `after`"));
    }
    let (needle, redline) = (Folded::new(old, false), &recorder.session().redline);
    let is_same = |one: &str, other: &str| Folded::new(one, true).text() == Folded::new(other, true).text();
    let longer = Glossary::of(redline).terms.into_iter().map(|it| it.term).chain([new.into()]);
    let longer: Vec<_> =
        longer.filter(|it| it.len() > old.len() && Folded::new(it, false).find(&needle).next().is_some()).collect();
    let (mut first, mut replaced, mut left) = (None, 0, Vec::new());
    for node in redline.nodes() {
        let node_id = recorder.session().redline.node_id(node).to_owned();
        let text = recorder.session_at(&node_id).redline.paragraph(node).shown();
        let (folded, known) = (Folded::new(&text, false), left.len());
        // From the end, so that each place keeps its number.
        for place in folded.find(&needle).collect::<Vec<_>>().into_iter().rev() {
            let found = &text[place.clone()];
            let holds_it = |term: &&String| {
                folded.find(&Folded::new(term, false)).any(|it| it.start <= place.start && place.end <= it.end)
            };
            let after = [(old.to_owned(), new.to_owned()), (old.to_uppercase(), new.to_uppercase())];
            let after = after.into_iter().find(|(old, _)| is_same(old, found)).map(|(_, new)| new);
            let outcome = match (after, longer.iter().find(holds_it)) {
                _ if !is_whole(&text, &place) && !is_plural(&text, &place) => continue,
                (_, Some(term)) => Err(format!("it is part of {}", quoted(term))),
                _ if !is_whole(&text, &place) => Err("it is a plural".into()),
                (None, _) => Err("it has other capitals".into()),
                (Some(after), None) => {
                    let occurrence = match_starts(&text, found).take_while(|start| *start <= place.start).count();
                    let paragraph = recorder.session().redline.paragraph(node);
                    // A bound control has followed its twin.
                    if paragraph.shown().get(place.clone()) != Some(found) {
                        continue;
                    }
                    let mut op = Op::Replace {
                        node_id: node_id.clone(),
                        before: found.into(),
                        after,
                        occurrence: None,
                        keeps_fields: false,
                    };
                    pin(&mut op, &paragraph, Some(occurrence))?;
                    recorder.add(&op, rationale.clone()).map_err(|refusal| refusal.detail)
                }
            };
            match outcome {
                Ok(recorded) => (first, replaced) = (first.or(Some(recorded)), replaced + 1),
                Err(reason) => {
                    let (lead, trail) = around(&text, place.clone(), CONTEXT);
                    left.insert(
                        known,
                        Left { node_id: node_id.clone(), context: [&lead, found, &trail].concat(), reason },
                    );
                }
            }
        }
    }
    let Some(first) = first else {
        let why = left.first().map(|it| format!(". At {}, {}", it.node_id, it.reason)).unwrap_or_default();
        return Err(Code::BeforeMismatch.because(format!("{} is nowhere to be renamed{why}", quoted(old))));
    };
    let more_left = Some(left.len().saturating_sub(LISTED)).filter(|count| *count > 0);
    left.truncate(LISTED);
    Ok((first, Renamed { replaced, left, more_left }))
}

fn is_plural(text: &str, place: &Range<usize>) -> bool {
    ["s", "es"]
        .iter()
        .any(|ending| text[place.end..].starts_with(ending) && is_whole(text, &(place.start..place.end + ending.len())))
}
