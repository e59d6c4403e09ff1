//! Writes comments. Their text is in one part, and their threads and states are in another.

use std::collections::{BTreeMap, HashMap, HashSet};

use quick_xml::escape::{escape, partial_escape};

use super::markup::RevisionIds;
use super::threads::{CommentKey, NewComment, Subject};
use super::{Attribution, Redline, Revision};
use crate::docx::{self, Draft, Element, Patch, Tag, relationship_type, removal};
use crate::refusal::Refusal;

const W14: &str = concat!(
    r#" xmlns:w14="http://schemas.microsoft.com/office/word/2010/wordml""#,
    r#" xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" mc:Ignorable="w14""#,
);
const W15: &str = r#" xmlns:w15="http://schemas.microsoft.com/office/word/2012/wordml""#;
const THREADS: &str = "http://schemas.microsoft.com/office/2011/relationships/commentsExtended";
/// The date of the relationship's type, the root's name, its prefix, and the end of its namespace.
const IDS: (&str, &str, &str, &str) = ("2016/09", "commentsIds", "w16cid", "2016/wordml/cid");
const DATES: (&str, &str, &str, &str) = ("2018/08", "commentsExtensible", "w16cex", "2018/wordml/cex");
/// Each part that knows comments, and the attribute by which it does. Each tells the keys for the next.
const PARTS: [(&str, &str); 4] = [
    ("comments", "id"),
    ("commentsExtended", "paraId"),
    ("commentsIds", "paraId"),
    ("commentsExtensible", "durableId"),
];

impl Redline {
    /// Word's list of people has their addresses, so whoever has no comment left goes from it too.
    pub(super) fn remove_deleted_comments(
        &self,
        draft: &mut Draft,
        by: &[Attribution],
        new_ids: &HashMap<Revision, String>,
    ) -> Result<(), Refusal> {
        let deleted = self.deleted_comments(new_ids);
        if let Some(people) = self.docx.related("people").filter(|_| !deleted.is_empty()) {
            let remarks = self.threads(by)?.into_iter().flat_map(|it| it.replies.into_iter().chain([it.first]));
            let names: HashSet<_> =
                remarks.map(|it| it.author).chain(self.pending().map(|(_, it)| it.author.clone())).collect();
            draft.remove_children(people, |it| it.attribute("author").is_some_and(|name| !names.contains(&*name)))?;
        }
        remove_comments(draft, deleted)
    }

    pub(super) fn write_comments(
        &self,
        draft: &mut Draft,
        by: &[Attribution],
        ids: &mut RevisionIds,
    ) -> Result<(), Refusal> {
        if self.discussion.new.is_empty() && self.discussion.resolved.is_empty() {
            return Ok(());
        }
        let (docx, main) = (&*self.docx, &self.docx.parts[0].xml);
        let sources = docx.comments()?;
        let mut replies = HashMap::<_, Vec<_>>::new();
        for (revision, comment) in &self.discussion.new {
            let thread = match comment.subject {
                Subject::Thread(CommentKey::Source(index)) => Some(sources[index].id.clone()),
                Subject::Thread(CommentKey::New(first)) => ids.comments.get(&first).cloned(),
                Subject::Node(_) => None,
            };
            thread.into_iter().for_each(|thread| replies.entry(thread).or_default().push(ids.comment(*revision)));
        }
        let thread_of = |(index, comment): (usize, &'_ docx::Comment)| match self.thread_of(CommentKey::Source(index)) {
            CommentKey::Source(first) if first != index => Some((comment.id.clone(), sources[first].id.clone())),
            _ => None,
        };
        let earlier = sources.iter().enumerate().filter_map(thread_of).collect();
        for part in (0..docx.parts.len()).filter(|_| !replies.is_empty()) {
            draft
                .patch(&docx.part_name(part), |root| anchor_replies(root, &replies, &earlier, main.word_namespace()))?;
        }

        let new: Vec<_> =
            self.discussion.new.iter().filter(|(revision, _)| ids.comments.contains_key(revision)).collect();
        let mut keys: Vec<_> = new.iter().map(|(revision, _)| CommentKey::New(**revision)).collect();
        let threads = keys.iter().map(|key| self.thread_of(*key)).chain(self.discussion.resolved.keys().copied());
        let threads: HashSet<_> = threads.collect();
        keys.splice(
            ..0,
            (0..sources.len()).map(CommentKey::Source).filter(|key| threads.contains(&self.thread_of(*key))),
        );
        if keys.is_empty() {
            return Ok(());
        }
        let paragraph_id = |key| match key {
            CommentKey::New(revision) => format!("{:08X}", by[revision].token),
            CommentKey::Source(index) => {
                sources[index].paragraph_id.clone().unwrap_or_else(|| made_up_id(&sources[index].id))
            }
        };

        let namespaces = format!(r#" xmlns:w="{}"{W14}"#, main.word_namespace());
        let texts = draft.related(&relationship_type(main, "comments"), &format!("<w:comments{namespaces}/>"))?;
        let unnamed = keys.iter().filter_map(|key| match key {
            CommentKey::Source(index) if sources[*index].paragraph_id.is_none() => Some(sources[*index].id.as_str()),
            _ => None,
        });
        draft.patch(&texts, |root| name_paragraphs(root, &unnamed.collect()))?;
        let style =
            if docx.styles.has_id("CommentText") { r#"<w:pPr><w:pStyle w:val="CommentText"/></w:pPr>"# } else { "" };
        draft.append(&texts, |root| {
            let declared = if root.prefix() == "w:" && knows_w14(root) { "" } else { &namespaces };
            let element = |(revision, comment): &(&usize, &NewComment)| {
                let head = format!(r#"{declared} w:id="{}"{}"#, ids.comments[*revision], signature(&by[**revision]));
                format!(
                    "<w:comment{head}>{}</w:comment>",
                    paragraphs(&comment.text, style, &paragraph_id(CommentKey::New(**revision)))
                )
            };
            new.iter().map(element).collect()
        })?;

        let states = draft.related(THREADS, &format!("<w15:commentsEx{W15}/>"))?;
        let entry = |key: CommentKey, root: Element| {
            let thread = self.thread_of(key);
            let parent = (thread != key).then(|| format!(r#" w15:paraIdParent="{}""#, escape(paragraph_id(thread))));
            let declared = if root.prefix() == "w15:" { "" } else { W15 };
            let (id, done) = (escape(paragraph_id(key)), u8::from(self.is_resolved(thread)));
            format!(r#"<w15:commentEx{declared} w15:paraId="{id}"{} w15:done="{done}"/>"#, parent.unwrap_or_default())
        };
        let mut missing: BTreeMap<_, _> = keys.iter().map(|key| (paragraph_id(*key), *key)).collect();
        draft.patch(&states, |root| {
            let update = |old: Element| {
                Some((old.span(), entry(missing.remove(&old.attribute("paraId")?.to_ascii_uppercase())?, root)))
            };
            root.children().filter_map(update).collect()
        })?;
        keys.retain(|key| missing.contains_key(&paragraph_id(*key)));
        draft.append(&states, |root| keys.iter().map(|key| entry(*key, root)).collect())?;

        let dated = new.iter().filter_map(|(revision, _)| Some((by[**revision].token, by[**revision].utc_date()?)));
        write_utc_dates(draft, &dated.collect::<Vec<_>>())?;

        // Replies to a thread whose text was resolved away have nowhere to stand.
        let is_lost = |index: usize| {
            sources[index]
                .reference
                .is_some_and(|(part, at)| self.verdicts[part].removes_around(docx.parts[part].xml.get(at)))
        };
        let orphans =
            (0..sources.len()).filter(|index| is_lost(*index)).filter_map(|index| replies.remove(&sources[index].id));
        remove_comments(draft, orphans.flatten().collect())
    }
}

/// A comment's time in UTC is in a part of its own, under an id that yet another part gives it.
fn write_utc_dates(draft: &mut Draft, dates: &[(u32, String)]) -> Result<(), Refusal> {
    for (relationship, root_name, prefix, namespace) in [IDS, DATES].into_iter().filter(|_| !dates.is_empty()) {
        let declaration = format!(r#" xmlns:{prefix}="http://schemas.microsoft.com/office/word/{namespace}""#);
        let relationship = format!("http://schemas.microsoft.com/office/{relationship}/relationships/{root_name}");
        let name = draft.related(&relationship, &format!("<{prefix}:{root_name}{declaration}/>"))?;
        draft.append(&name, |root| {
            let declared = if root.prefix().trim_end_matches(':') == prefix { "" } else { &declaration };
            let entry = |(id, date): &(u32, String)| match root_name {
                "commentsIds" => {
                    format!(r#"<w16cid:commentId{declared} w16cid:paraId="{id:08X}" w16cid:durableId="{id:08X}"/>"#)
                }
                _ => format!(
                    r#"<w16cex:commentExtensible{declared} w16cex:durableId="{id:08X}" w16cex:dateUtc="{date}"/>"#
                ),
            };
            dates.iter().map(entry).collect()
        })?;
    }
    Ok(())
}

/// Empties the parts that know comments.
pub fn clear_comments(draft: &mut Draft) -> Result<(), Refusal> {
    let docx = draft.docx;
    for name in PARTS.map(|(kind, _)| kind).into_iter().chain(["people"]).filter_map(|kind| docx.related(kind)) {
        draft.patch(name, |root| root.children().map(removal).collect())?;
    }
    Ok(())
}

pub fn remove_comments(draft: &mut Draft, ids: HashSet<String>) -> Result<(), Refusal> {
    if ids.is_empty() {
        return Ok(());
    }
    let (docx, mut keys) = (draft.docx, HashMap::from([("id", ids)]));
    for part in 0..docx.parts.len() {
        let is_lost = |it: &Element| {
            it.local_name().starts_with("comment") && it.attribute("id").is_some_and(|id| keys["id"].contains(&*id))
        };
        draft.patch(&docx.part_name(part), |root| {
            root.subtree().filter(is_lost).map(with_own_run).map(removal).collect()
        })?;
    }
    for (kind, key) in PARTS {
        let Some(name) = draft.find_related(kind) else { continue };
        draft.patch(&name, |root| {
            let known = keys.get(key).cloned().unwrap_or_default();
            let lost: Vec<_> =
                root.children().filter(|it| it.attribute(key).is_some_and(|id| known.contains(&*id))).collect();
            for next in ["paraId", "durableId"] {
                let found = lost.iter().flat_map(|it| it.subtree()).filter_map(|it| it.attribute(next));
                keys.entry(next).or_default().extend(found.map(String::from));
            }
            lost.into_iter().map(removal).collect()
        })?;
    }
    Ok(())
}

/// The run that holds nothing but an element, or else the element.
fn with_own_run(element: Element) -> Element {
    let is_alone = |run: &Element| run.children().all(|it| it.id == element.id || it.tag() == Tag::RunProperties);
    element.parent().filter(|it| it.tag() == Tag::Run && is_alone(it)).unwrap_or(element)
}

/// Word anchors each reply to the same text as the first comment, and shows them in the order of their anchors.
/// `earlier` has the thread of each reply that the file came with.
fn anchor_replies(
    root: Element,
    replies: &HashMap<String, Vec<String>>,
    earlier: &HashMap<String, String>,
    namespace: &str,
) -> Vec<Patch> {
    let declared = if root.prefix() == "w:" { String::new() } else { format!(r#" xmlns:w="{namespace}""#) };
    let tag = |name: &str, id: &str| format!(r#"<w:{name}{declared} w:id="{id}"/>"#);
    let markers = root.subtree().filter(|it| it.tag() == Tag::Annotation && it.local_name().starts_with("comment"));
    let mut threads = BTreeMap::<_, Vec<_>>::new();
    for (id, marker) in markers.filter_map(|marker| Some((marker.attribute("id")?.into_owned(), marker))) {
        threads.entry(earlier.get(&id).cloned().unwrap_or(id)).or_default().push(marker);
    }
    let mut patches = Vec::new();
    for (thread, replies) in replies {
        let markers = threads.remove(thread).unwrap_or_default();
        let mut references = markers.iter().rev().filter(|marker| marker.local_name() == "commentReference");
        let Some(run) = references.find_map(|reference| reference.parent()) else { continue };
        let start = markers.iter().rfind(|marker| marker.local_name() == "commentRangeStart").map(|it| it.span().end);
        patches.extend(start.map(|at| (at..at, replies.iter().map(|id| tag("commentRangeStart", id)).collect())));
        let ending = |id: &String| {
            let end = start.map(|_| tag("commentRangeEnd", id)).unwrap_or_default();
            format!("{end}<w:r{declared}>{}</w:r>", tag("commentReference", id))
        };
        patches.push((run.span().end..run.span().end, replies.iter().map(ending).collect()));
    }
    patches
}

/// Gives comments from before Word 2013 the ids that threads need.
fn name_paragraphs(root: Element, comment_ids: &HashSet<&str>) -> Vec<Patch> {
    let patch = |comment: Element| {
        let id = comment.attribute("id").filter(|id| comment_ids.contains(&**id))?;
        let last = comment.subtree().filter(|it| it.tag() == Tag::Paragraph).last()?;
        let at = last.span().start + "<".len() + last.name().len();
        let declared = if knows_w14(root) || last.head().contains("xmlns:w14") { "" } else { W14 };
        Some((at..at, format!(r#"{declared} w14:paraId="{}""#, made_up_id(&id))))
    };
    root.children().filter_map(patch).collect()
}

fn made_up_id(comment_id: &str) -> String {
    format!("7E{:06X}", comment_id.parse::<i64>().unwrap_or_default() & 0xFF_FFFF)
}

fn knows_w14(root: Element) -> bool {
    root.attribute("Ignorable").is_some_and(|prefixes| prefixes.split(' ').any(|prefix| prefix == "w14"))
}

fn signature(by: &Attribution) -> String {
    let author = by.author.replace(|character| !docx::can_hold(character), "");
    let date = by.local_date().map(|date| format!(r#" w:date="{date}""#)).unwrap_or_default();
    format!(r#" w:author="{}"{date} w:initials="{}""#, escape(&author), escape(initials(&author)))
}

pub fn initials(author: &str) -> String {
    author.split_whitespace().filter_map(|word| word.chars().next()).take(4).collect::<String>().to_uppercase()
}

fn paragraphs(text: &str, style: &str, last_id: &str) -> String {
    let lines: Vec<_> = text.split('\n').collect();
    let paragraph = |(index, line): (usize, &&str)| {
        let id = if index + 1 == lines.len() { format!(r#" w14:paraId="{last_id}""#) } else { String::new() };
        let mark = if index == 0 { "<w:r><w:annotationRef/></w:r>" } else { "" };
        let stretches =
            line.split('\t').map(|stretch| format!(r#"<w:t xml:space="preserve">{}</w:t>"#, partial_escape(stretch)));
        format!("<w:p{id}>{style}{mark}<w:r>{}</w:r></w:p>", stretches.collect::<Vec<_>>().join("<w:tab/>"))
    };
    lines.iter().enumerate().map(paragraph).collect()
}
