//! Fits one journal's events to another version of its source, and tells which that version holds already.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use bulkhead_sdk::text::quoted;

use crate::bearings::{
    DISTINCTIVE, Survey, comment_digests, doomed_digests, joined_digests, look_alikes, new_paragraph, revision_digests,
    text_digest,
};
use crate::docx::{Docx, PendingKind, Tag};
use crate::edit::pin;
use crate::journal::{Entry, Journal, Landmark};
use crate::op::{Addition, Destination, Op, Side};
use crate::recorder::Recorder;
use crate::redline::{Redline, match_starts};
use crate::session::author_of;

/// What the new version shows of an event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trace {
    None,
    Wording,
    /// The wording, in a paragraph with a revision by the event's author.
    Revision,
}

pub struct Fitter<'a> {
    /// The new version, without any ops.
    source: Redline,
    survey: Survey,
    texts: Vec<String>,
    landmarks: HashMap<&'a str, &'a Landmark>,
    /// The node of each paragraph that was looked for, by its old id.
    found: HashMap<String, Option<usize>>,
    /// Each node with each author who has a revision in it.
    revised: HashSet<(usize, String)>,
    /// The new `seq` of each event that was carried over, by its old one.
    seqs: HashMap<usize, usize>,
    unfit: HashSet<usize>,
}

impl<'a> Fitter<'a> {
    pub fn new(old: &'a Journal, docx: &Rc<Docx>) -> Self {
        let source = Redline::new(Rc::clone(docx));
        let all = old.entries.iter().filter_map(|entry| entry.event.bearings.as_ref()).flat_map(|it| &it.landmarks);
        let texts: Vec<_> = (0..docx.nodes.len()).map(|node| source.paragraph(node).shown()).collect();
        let mut revised = HashSet::new();
        for pending in docx.revisions().iter().filter(|pending| pending.part < docx.parts.len()) {
            let nodes = pending
                .elements
                .iter()
                .filter_map(|id| docx.node_at(pending.part, docx.parts[pending.part].xml.get(*id)));
            revised.extend(nodes.map(|node| (node, pending.author.clone())));
        }
        Self {
            survey: Survey::of(docx, &texts),
            texts,
            landmarks: all.map(|(id, landmark)| (id.as_str(), landmark)).collect(),
            found: HashMap::new(),
            revised,
            seqs: HashMap::new(),
            unfit: HashSet::new(),
            source,
        }
    }

    /// Whether the lack of a trace means that the event's change is not there.
    pub fn can_trace(&self, entry: &Entry) -> bool {
        if let Ok(Op::DeleteParagraph { node_id, .. } | Op::DeleteRow { node_id }) = entry.op() {
            return self.found.get(&node_id).copied().flatten().is_some_and(|node| !self.texts[node].is_empty());
        }
        !matches!(
            entry.op(),
            Ok(Op::Format { .. }
                | Op::Restyle { .. }
                | Op::MoveParagraph { .. }
                | Op::ResolveThread { .. }
                | Op::DeleteComment { .. }
                | Op::MarkUntracked { .. }
                | Op::SetLevel { .. }
                | Op::Join { .. }
                | Op::ResolveRevisions { .. }
                | Op::Comment { .. }
                | Op::Reply { .. })
        )
    }

    pub fn trace(&mut self, entry: &Entry) -> Trace {
        let Ok(op) = entry.op() else { return Trace::None };
        let (author, node) = (author_of(&entry.event, None), op.node_id().and_then(|id| self.source_node(id, &op)));
        let landmark = op.node_id().and_then(|id| self.landmarks.get(id));
        let is_unchanged = node.zip(landmark).is_some_and(|(node, landmark)| self.survey.is_unchanged(node, landmark));
        let is_deleted_by_us = |text: &str| {
            let ours = self.source.pending().filter(|(_, it)| it.author == author);
            ours.map(|(_, it)| it.text(Tag::Deletion, &self.source.docx.part(it.part).xml)).any(|it| it.contains(text))
        };
        let before = entry.event.bearings.as_ref().and_then(|it| it.look_alikes);
        let is_more = look_alikes(&op, &self.source) > before;
        let found = match &op {
            Op::Add { addition: Addition::Footnote, text, .. } => self.new_with(&format!(" {text}"), before, author),
            Op::Split { .. } => node.filter(|node| !is_unchanged && is_split(&self.texts[*node], &op, entry)),
            Op::Join { .. } => node.filter(|node| is_more && self.source.joins_next(*node)),
            Op::Replace { .. } | Op::Delete { .. } | Op::Insert { .. } | Op::Add { .. } => {
                let node =
                    node.or_else(|| self.only_with(&made(&op, entry, usize::MAX)).filter(|_| landmark.is_none()));
                node.filter(|node| !is_unchanged && holds_wording(&self.texts[*node], &op, entry))
            }
            Op::InsertParagraph { .. } | Op::InsertRow { .. } | Op::InsertTable { .. } => {
                new_paragraph(&op).and_then(|text| self.new_with(text, before, author))
            }
            Op::DeleteParagraph { node_id, .. } | Op::DeleteRow { node_id } if node_id.starts_with("p:n") => None,
            Op::DeleteParagraph { value, .. }
                if !is_unchanged && !value.text.is_empty() && is_deleted_by_us(&value.text) =>
            {
                return Trace::Revision;
            }
            Op::DeleteParagraph { .. } | Op::DeleteRow { .. } if landmark.is_some_and(|it| self.survey.is_gone(it)) => {
                return Trace::Wording;
            }
            Op::Comment { text, .. } | Op::Reply { text, .. } => {
                let comments = self.source.docx.comments().unwrap_or_default();
                let is_there = is_more && comments.iter().any(|it| it.author == author && it.text == *text);
                return if is_there { Trace::Wording } else { Trace::None };
            }
            Op::MoveParagraph { .. } if is_more => {
                let mut moves =
                    self.source.pending().filter(|(_, it)| it.kind == PendingKind::Move && it.author == author);
                let is_it = |text: String| landmark.is_some_and(|it| it.begins(text.trim_end_matches('\n')));
                let is_there = moves.any(|(_, it)| {
                    is_it(it.text(Tag::Deletion, &self.source.docx.part(it.part).xml).trim_start_matches('\n').into())
                });
                return if is_there { Trace::Revision } else { Trace::None };
            }
            _ => None,
        };
        match found {
            Some(node) if self.revised.contains(&(node, author.into())) => Trace::Revision,
            Some(_) => Trace::Wording,
            None => Trace::None,
        }
    }

    /// Records the event anew, or says why not. A verdict can be both, for some of its revisions each.
    pub fn carry(&mut self, entry: &Entry, recorder: &mut Recorder) -> Result<(), String> {
        self.unfit.insert(entry.event.seq as usize);
        let mut op = entry.op().map_err(|refusal| refusal.detail)?;
        let (old, bearings) = (op.clone(), entry.event.bearings.clone().unwrap_or_default());
        for id in op.node_ids_mut() {
            *id = self.node_id(id, &old).ok_or("its paragraph is gone, or has changed too much to be sure of")?;
        }
        let redline = &recorder.session_at(op.node_id().unwrap_or_default()).redline;
        let mut shortfall = Ok(());
        match &mut op {
            Op::InsertParagraph { to: Destination::Index { .. }, .. }
            | Op::MoveParagraph { to: Destination::Index { .. }, .. } => {
                return Err("it names its place by counting paragraphs".into());
            }
            Op::Restyle { node_id, style, before } => {
                let current =
                    redline.find(node_id).map(|node| redline.style_name(node)).map_err(|refusal| refusal.detail)?;
                if current == style {
                    return Ok(());
                }
                *before = current.into();
            }
            Op::Comment { change, .. } => *change = change.and_then(|seq| self.seqs.get(&seq).copied()),
            Op::Reply { comment_id, .. } | Op::ResolveThread { comment_id, .. } | Op::DeleteComment { comment_id } => {
                let same = comment_digests(redline).into_iter().find(|(_, digest)| bearings.subjects.contains(digest));
                let carried = comment_id.strip_prefix("c:n").and_then(|seq| self.seqs.get(&seq.parse().ok()?));
                let new_id = carried.map(|seq| format!("c:n{seq}")).or(same.map(|(id, _)| id));
                *comment_id = new_id.ok_or("its comment is gone, or has changed")?;
            }
            Op::ResolveRevisions { revision_ids, .. } => {
                let (wanted, count) = (bearings.subjects.iter().collect::<HashSet<_>>(), revision_ids.len());
                let same = revision_digests(redline).into_iter().filter(|(_, digest)| wanted.contains(digest));
                *revision_ids = same.map(|(id, _)| id).collect();
                if revision_ids.len() < count {
                    shortfall = Err(format!(
                        "{} of its {count} revision(s) are decided already, or have changed",
                        count - revision_ids.len()
                    ));
                }
                if revision_ids.is_empty() {
                    return shortfall;
                }
            }
            _ => {}
        }
        let is_same_text = match (&op, bearings.subjects.first()) {
            (Op::DeleteParagraph { .. } | Op::DeleteRow { .. }, Some(_)) => {
                doomed_digests(&op, redline).iter().zip(&bearings.subjects).any(|(now, then)| now == then)
            }
            (Op::DeleteParagraph { node_id, value }, None) => {
                redline.find(node_id).is_ok_and(|node| redline.paragraph(node).text() == value.text)
            }
            _ => true,
        };
        if let Op::Join { node_id, .. } = &op
            && joined_digests(redline, node_id).iter().zip(&bearings.subjects).all(|(now, then)| now != then)
        {
            return Err("its paragraph has changed, and may be joined already".into());
        }
        if !is_same_text {
            return Err("the text that it deletes has changed".into());
        }
        let has_changed =
            |id: &&str| bearings.subjects.first() != text_digest(redline, id).as_ref() || bearings.subjects.is_empty();
        if let (Some(id), Some((needle, _))) = (op.node_id().filter(has_changed), op.target()) {
            let paragraph = redline.paragraph(redline.find(id).map_err(|refusal| refusal.detail)?);
            let by_context = occurrence_in(&paragraph.shown(), needle, bearings.around.as_ref());
            // Our own rejects change the context too, and then the quote is enough.
            let occurrence = by_context
                .or_else(|| occurrence_in(&paragraph.shown(), needle, None).filter(|_| self.is_unchanged(&old)));
            let occurrence = occurrence.ok_or_else(|| format!("{} is no longer where it was", quoted(needle)))?;
            op.set_occurrence(None);
            pin(&mut op, &paragraph, Some(occurrence)).map_err(|refusal| refusal.detail)?;
        }
        let recorded = recorder.repeat(&op, &entry.event).map_err(|refusal| refusal.detail)?;
        self.unfit.remove(&(entry.event.seq as usize));
        self.seqs.insert(entry.event.seq as usize, recorded.revision + 1);
        shortfall
    }

    fn is_unchanged(&self, op: &Op) -> bool {
        let found = op.node_id().and_then(|id| self.found.get(id).copied().flatten().zip(self.landmarks.get(id)));
        let is_ours = op.node_id().is_some_and(|id| id.starts_with("p:n"));
        found.map_or(is_ours, |(node, landmark)| self.survey.is_unchanged(node, landmark))
    }

    fn node_id(&mut self, old_id: &str, op: &Op) -> Option<String> {
        let made = old_id.strip_prefix("p:n").map(|rest| rest.split_at(rest.find('.').unwrap_or(rest.len())));
        let carried = made.and_then(|(seq, cell)| Some(format!("p:n{}{cell}", self.seqs.get(&seq.parse().ok()?)?)));
        if made.is_some_and(|(seq, _)| seq.parse().is_ok_and(|seq| self.unfit.contains(&seq))) {
            return None;
        }
        carried.or_else(|| self.source_node(old_id, op).map(|node| self.source.node_id(node).into()))
    }

    fn source_node(&mut self, old_id: &str, op: &Op) -> Option<usize> {
        if let Some(landmark) = self.landmarks.get(old_id) {
            return *self.found.entry(old_id.into()).or_insert_with(|| self.survey.find(landmark));
        }
        // Other programs record no landmarks, and nor did version 0.1. That leaves Word's own id, or the quote.
        let docx = &self.source.docx;
        let same_id = docx.node_by_id.get(old_id).copied();
        let is_named = |node: &usize| {
            docx.nodes[*node].position.is_some() && docx.copies_of(*node).any(|it| it.attribute("paraId").is_some())
        };
        let quote = if let Op::DeleteParagraph { value, .. } = op {
            Some(&*value.text)
        } else {
            op.target().map(|(needle, _)| needle)
        };
        let quote = quote.filter(|_| op.node_id() == Some(old_id));
        let by_quote =
            || self.only_with(quote?).filter(|node| Some(*node) == same_id || quote.is_some_and(|it| it.contains(' ')));
        let node = same_id.filter(is_named).or_else(|| self.found.get(old_id).copied().flatten()).or_else(by_quote);
        self.found.insert(old_id.into(), node);
        node
    }

    fn only_with(&self, text: &str) -> Option<usize> {
        let mut nodes = (0..self.texts.len()).filter(|node| !text.is_empty() && self.texts[*node].contains(text));
        nodes.next().filter(|_| nodes.next().is_none())
    }

    /// A paragraph with a text that the old version had `before` times, if there are more now.
    fn new_with(&self, text: &str, before: Option<usize>, author: &str) -> Option<usize> {
        let mut nodes: Vec<_> = (0..self.texts.len()).filter(|node| self.texts[*node] == text).collect();
        nodes.sort_by_key(|node| !self.revised.contains(&(*node, author.into())));
        let is_new = before.map_or(text.chars().count() >= DISTINCTIVE, |before| nodes.len() > before);
        nodes.first().copied().filter(|_| is_new)
    }
}

/// The text that an edit leaves, with up to `words` words on each side.
fn made(op: &Op, entry: &Entry, words: usize) -> String {
    let left = match op {
        Op::Add { anchor: Some(anchor), side: Side::Before, text, .. } => format!("{text}{anchor}"),
        Op::Add { anchor: Some(anchor), text, .. } | Op::Insert { before_anchor: Some(anchor), text, .. } => {
            format!("{anchor}{text}")
        }
        _ => op.added_text().into(),
    };
    in_context(&left, entry, words)
}

/// Whether a paragraph ends or begins where the op split one.
fn is_split(text: &str, op: &Op, entry: &Entry) -> bool {
    let (Op::Split { anchor, side, .. }, Some((lead, trail))) =
        (op, entry.event.bearings.as_ref().and_then(|it| it.around.as_ref()))
    else {
        return false;
    };
    let (first, second) = match side {
        Side::After => (format!("{lead}{anchor}"), trail.clone()),
        Side::Before => (lead.clone(), format!("{anchor}{trail}")),
    };
    text.trim_end().ends_with(first.trim_end()) || text.starts_with(second.trim_start())
}

fn in_context(text: &str, entry: &Entry, words: usize) -> String {
    let (lead, trail) = entry.event.bearings.as_ref().and_then(|it| it.around.clone()).unwrap_or_default();
    let lead: Vec<_> = lead.split_inclusive(' ').collect();
    let trail: String = trail.split_inclusive(' ').take(words).collect();
    format!("{}{text}{}", lead[lead.len().saturating_sub(words)..].concat(), trail.trim_end())
}

fn holds_wording(text: &str, op: &Op, entry: &Entry) -> bool {
    let (new, old) = (made(op, entry, 2), op.target().map(|(needle, _)| in_context(needle, entry, 2)));
    !new.is_empty() && text.contains(&new) && old.is_none_or(|old| new.contains(&old) || !text.contains(&old))
}

/// The one match with most of the old text around it. At least a word of that, or the paragraph's end, must be left.
fn occurrence_in(text: &str, needle: &str, around: Option<&(String, String)>) -> Option<usize> {
    let Some((lead, trail)) = around else { return (match_starts(text, needle).count() == 1).then_some(1) };
    let score = |start: usize| {
        let (before, after) = (&text[..start], &text[start + needle.len()..]);
        let led: String =
            before.chars().rev().zip(lead.chars().rev()).take_while(|(a, b)| a == b).map(|it| it.0).collect();
        let trailed: String = after.chars().zip(trail.chars()).take_while(|(a, b)| a == b).map(|it| it.0).collect();
        let holds = |same: &str, old: &str, new: &str| {
            same.len() == old.len() && (!old.is_empty() || new.is_empty()) || same.trim().chars().count() >= 4
        };
        // The same characters inside a longer word or figure are not the quote.
        let joins = |edge: Option<char>, same: &str| same.is_empty() && edge.is_some_and(char::is_alphanumeric);
        let is_inside_word = joins(before.chars().next_back(), &led) && needle.starts_with(char::is_alphanumeric)
            || joins(after.chars().next(), &trailed) && needle.ends_with(char::is_alphanumeric);
        (!is_inside_word && (holds(&led, lead, before) || holds(&trailed, trail, after)))
            .then_some(led.len() + trailed.len())
    };
    let mut scores: Vec<_> =
        (1..).zip(match_starts(text, needle)).filter_map(|(number, start)| Some((score(start)?, number))).collect();
    scores.sort_unstable();
    let (best, number) = scores.pop()?;
    scores.last().is_none_or(|(second, _)| *second < best).then_some(number)
}
