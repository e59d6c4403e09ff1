//! Comment threads: the source's, with what our ops added to them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use bulkhead_sdk::text::quoted;
use serde::Serialize;

use super::item::{Item, Origin};
use super::paragraph::Paragraph;
use super::{Attribution, Redline, Revision, check_characters};
use crate::docx::{Location, Tag};
use crate::refusal::{Code, Refusal};

#[derive(Clone, Default)]
pub struct Discussion {
    pub new: BTreeMap<Revision, NewComment>,
    /// By the comment that began the thread.
    pub resolved: BTreeMap<CommentKey, bool>,
    /// A thread goes with its first comment.
    deleted: BTreeSet<CommentKey>,
}

impl Discussion {
    /// For a comment whose text has passed to another node.
    pub fn move_to(&mut self, comment: Revision, node: usize) {
        self.new.entry(comment).and_modify(|comment| comment.subject = Subject::Node(node));
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CommentKey {
    Source(usize),
    New(Revision),
}

#[derive(Clone)]
pub struct NewComment {
    pub text: String,
    pub subject: Subject,
}

#[derive(Clone, Copy)]
pub enum Subject {
    Node(usize),
    Thread(CommentKey),
}

#[derive(Serialize)]
pub struct Thread {
    #[serde(flatten)]
    pub first: Remark,
    pub node_id: Option<String>,
    /// The text that it is about.
    quote: String,
    pub resolved: bool,
    pub replies: Vec<Remark>,
}

#[derive(Serialize)]
pub struct Remark {
    pub comment_id: String,
    pub author: String,
    pub date: Option<String>,
    pub text: String,
}

impl Redline {
    /// In the order of their paragraphs.
    pub fn threads(&self, attributions: &[Attribution]) -> Result<Vec<Thread>, Refusal> {
        let sources = self.docx.comments()?;
        let keys =
            (0..sources.len()).map(CommentKey::Source).chain(self.discussion.new.keys().map(|it| CommentKey::New(*it)));
        let remark = |key| {
            let (author, date, text) = match key {
                CommentKey::Source(index) => {
                    (&*sources[index].author, sources[index].date.clone(), &sources[index].text)
                }
                CommentKey::New(at) => {
                    (attributions[at].author, attributions[at].local_date(), &self.discussion.new[&at].text)
                }
            };
            Remark { comment_id: self.comment_id(key), author: author.into(), date, text: text.clone() }
        };
        let mut replies = HashMap::<_, Vec<_>>::new();
        let (firsts, later): (Vec<_>, Vec<_>) =
            keys.filter(|key| !self.is_deleted(*key)).partition(|key| self.thread_of(*key) == *key);
        later.into_iter().for_each(|key| replies.entry(self.thread_of(key)).or_default().push(remark(key)));
        let order: HashMap<_, _> = self.all_nodes().into_iter().zip(0..).collect();
        let mut threads: Vec<_> = firsts.into_iter().filter_map(|key| Some((key, self.anchor(key)?))).collect();
        threads.sort_by_key(|(_, node)| node.map_or(usize::MAX, |node| order[&node]));
        let thread = |(key, node): (CommentKey, Option<usize>)| Thread {
            first: remark(key),
            node_id: node.map(|node| self.node_id(node).into()),
            quote: match key {
                CommentKey::Source(index) => sources[index].quote.clone(),
                CommentKey::New(revision) => {
                    node.map(|node| self.paragraph(node).commented(revision)).unwrap_or_default()
                }
            },
            resolved: self.is_resolved(key),
            replies: replies.remove(&key).unwrap_or_default(),
        };
        Ok(threads.into_iter().map(thread).collect())
    }

    /// Every comment, with its id.
    pub fn comment_texts(&self) -> Vec<(String, String)> {
        let sources = self
            .docx
            .comments()
            .unwrap_or_default()
            .iter()
            .enumerate()
            .map(|(index, it)| (CommentKey::Source(index), &it.text));
        let new = self.discussion.new.iter().map(|(revision, it)| (CommentKey::New(*revision), &it.text));
        sources.chain(new).map(|(key, text)| (self.comment_id(key), text.clone())).collect()
    }

    pub fn comment_id(&self, key: CommentKey) -> String {
        match key {
            CommentKey::Source(index) => format!("c:{}", self.docx.comments().map_or("", |sources| &sources[index].id)),
            CommentKey::New(revision) => format!("c:n{}", revision + 1),
        }
    }

    pub(super) fn add_comment(
        &mut self,
        node: usize,
        text: &str,
        quote: Option<(&str, Option<usize>)>,
        change: Option<usize>,
        revision: Revision,
    ) -> Result<(), Refusal> {
        check_characters("the comment", text)?;
        let in_box = self.host_element(node).is_some_and(|host| host.ancestors().any(|it| it.tag() == Tag::TextBox));
        if in_box || matches!(self.docx.parts[self.part(node)].location, Location::Header | Location::Footer) {
            let detail = "Word has no comments in headers, footers and text boxes. Comment on the body near it";
            return Err(Code::UnsupportedEdit.because(detail));
        }
        let change = change.map(|seq| seq.wrapping_sub(1));
        if change.is_some_and(|change| self.touched.get(&change) != Some(&node)) {
            return Err(Code::UnknownOpId.because("the change to comment on is not active. Accept it first"));
        }
        if self.is_removed(node) && self.paragraph(node).element.is_none() {
            return Err(
                Code::NodeNotFound.because("that paragraph was inserted and deleted again, so no trace of it is saved")
            );
        }
        let selection =
            quote.map(|(needle, occurrence)| self.paragraph(node).select(needle, occurrence)).transpose()?;
        let paragraph = &mut self.copies(node)[0];
        let covered = match selection {
            Some(selection) => paragraph.isolate(&selection),
            None => change.map(|change| paragraph.changed_by(change)).unwrap_or_default(),
        };
        paragraph
            .items
            .insert(covered.last().map_or(paragraph.items.len(), |last| last + 1), Item::CommentEnd(revision));
        paragraph.items.insert(covered.first().copied().unwrap_or(0), Item::CommentStart(revision));
        self.discussion.new.insert(revision, NewComment { text: text.into(), subject: Subject::Node(node) });
        Ok(())
    }

    pub(super) fn reply(&mut self, comment_id: &str, text: &str, revision: Revision) -> Result<(), Refusal> {
        check_characters("the comment", text)?;
        let subject = Subject::Thread(self.find_thread(comment_id)?);
        self.discussion.new.insert(revision, NewComment { text: text.into(), subject });
        Ok(())
    }

    pub(super) fn resolve_thread(&mut self, comment_id: &str, resolved: bool) -> Result<(), Refusal> {
        self.discussion.resolved.insert(self.find_thread(comment_id)?, resolved);
        Ok(())
    }

    pub(super) fn delete_comment(&mut self, comment_id: &str) -> Result<(), Refusal> {
        self.discussion.deleted.insert(self.find_comment(comment_id)?);
        Ok(())
    }

    /// Their `w:id`, given those of the new comments.
    pub(super) fn deleted_comments(&self, new_ids: &HashMap<Revision, String>) -> HashSet<String> {
        let sources = if self.discussion.deleted.is_empty() { &[] } else { self.docx.comments().unwrap_or_default() };
        let sources = sources.iter().enumerate().map(|(index, it)| (CommentKey::Source(index), &it.id));
        let all = sources.chain(new_ids.iter().map(|(revision, id)| (CommentKey::New(*revision), id)));
        all.filter(|(key, _)| self.is_deleted(*key)).map(|(_, id)| id.clone()).collect()
    }

    pub(super) fn is_deleted(&self, comment: CommentKey) -> bool {
        [comment, self.thread_of(comment)].iter().any(|key| self.discussion.deleted.contains(key))
    }

    pub(super) fn thread_of(&self, key: CommentKey) -> CommentKey {
        match key {
            CommentKey::Source(index) => {
                self.docx.comments().ok().and_then(|all| all[index].parent).map_or(key, CommentKey::Source)
            }
            CommentKey::New(revision) => match self.discussion.new[&revision].subject {
                Subject::Thread(thread) => thread,
                Subject::Node(_) => key,
            },
        }
    }

    pub(super) fn is_resolved(&self, thread: CommentKey) -> bool {
        let in_source =
            matches!(thread, CommentKey::Source(index) if self.docx.comments().is_ok_and(|all| all[index].resolved));
        self.discussion.resolved.get(&thread).copied().unwrap_or(in_source)
    }

    fn find_thread(&self, comment_id: &str) -> Result<CommentKey, Refusal> {
        self.find_comment(comment_id).map(|key| self.thread_of(key))
    }

    fn find_comment(&self, comment_id: &str) -> Result<CommentKey, Refusal> {
        let seq = comment_id.strip_prefix("c:n").and_then(|seq| seq.parse::<usize>().ok());
        let new = seq.map(|seq| seq.wrapping_sub(1)).filter(|revision| self.discussion.new.contains_key(revision));
        let source =
            self.docx.comments()?.iter().position(|comment| comment_id.strip_prefix("c:") == Some(&comment.id));
        let comment = new.map(CommentKey::New).or(source.map(CommentKey::Source));
        comment.filter(|key| !self.is_deleted(*key) && self.anchor(self.thread_of(*key)).is_some()).ok_or_else(|| {
            Code::UnknownComment.because(format!("there is no comment {}. get_comments lists them", quoted(comment_id)))
        })
    }

    /// The thread's node, which a damaged file may not tell. `None` if the thread went with its text.
    fn anchor(&self, thread: CommentKey) -> Option<Option<usize>> {
        match thread {
            CommentKey::Source(index) => {
                let Some((part, reference)) = self.docx.comments().ok()?[index].reference else { return Some(None) };
                let reference = self.docx.parts[part].xml.get(reference);
                (!self.verdicts[part].removes_around(reference)).then(|| self.docx.node_at(part, reference))
            }
            CommentKey::New(revision) => match self.discussion.new[&revision].subject {
                Subject::Node(node) if node < self.docx.nodes.len() || !self.is_removed(node) => Some(Some(node)),
                _ => None,
            },
        }
    }
}

impl Paragraph {
    /// The indexes of the items that an event inserted, deleted or formatted.
    fn changed_by(&self, change: Revision) -> Vec<usize> {
        let is_changed = |index: &usize| {
            matches!(&self.items[*index], Item::Piece(piece)
                if piece.origin == Origin::Inserted(change)
                    || [piece.deleted, piece.format.changed].contains(&Some(change)))
        };
        (0..self.items.len()).filter(is_changed).collect()
    }

    /// The text under one of our comments. Deleted text counts only where there is no other.
    fn commented(&self, comment: Revision) -> String {
        let items = self.items.iter().skip_while(|item| !matches!(item, Item::CommentStart(at) if *at == comment));
        let items = items.take_while(|item| !matches!(item, Item::CommentEnd(at) if *at == comment));
        let has_live_text = items.clone().any(Item::is_visible);
        let text = items.filter(|item| item.is_visible() || !has_live_text).filter_map(|item| match item {
            Item::Piece(piece) => Some(piece.text.as_str()),
            _ => None,
        });
        text.collect()
    }
}
