use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::first_name;
use super::recording::{Turn, record_in};
use crate::Fault;
use crate::clause_changes::{Change, Clause, Clauses, grouped};
use crate::compare::{self, Rigour, Version};
use crate::desk::{self, Access, Noticed, Open};
use crate::document::{Check, read_source, resolve_source};
use crate::docx::{Docx, PendingKind, Verdict};
use crate::op::Op;
use crate::outbox::Sent;
use crate::page::Page;
use crate::preview::preview;
use crate::recorder::{Outcome, Recorded};
use crate::redline::{Attribution, Edition, Redline};
use crate::refusal::{Code, Refusal};
use crate::saving::{DOCX, Out};
use crate::scrub::private_matter;
use crate::session::{DEFAULT_AUTHOR, author_of};
use crate::untracked::{self, Finding, Findings};

const LISTED_CHANGES: usize = 200;

/// Writes a Word redline of two documents: rejecting all gives the original, and accepting all the revised one. Returns
/// the changes by clause. It needs no handle.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct CompareDocuments {
    /// The earlier .docx.
    original: String,
    /// The later .docx.
    revised: String,
    /// The .docx to write. A bare name is beside the revised one.
    out: String,
    /// The name on the revisions.
    author: Option<String>,
    /// True replaces a file at `out`. Ask the user first.
    overwrite: Option<bool>,
}

#[derive(Serialize)]
pub struct Compared {
    path: String,
    total: usize,
    kinds: BTreeMap<PendingKind, usize>,
    clauses: Vec<ClauseChanges>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    not_marked: Vec<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    private_matter: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

#[derive(Serialize)]
struct ClauseChanges {
    #[serde(flatten)]
    clause: Clause,
    changes: Vec<Change>,
}

pub fn compare_documents(request: CompareDocuments) -> Result<Compared, Fault> {
    let author = first_name("`author`", [request.author])?.unwrap_or(DEFAULT_AUTHOR.into());
    let [original, revised] = [resolve_source(&request.original)?, resolve_source(&request.revised)?];
    let out = Out::resolve(&request.out, &[DOCX], &revised)?;
    out.check_spares(&[&original, &revised])?;
    let mut notes = Vec::new();
    let mut read = |path: &str| {
        let (docx, file) = read_source(path)?;
        let source = Redline::new(Rc::new(docx));
        let pending = source.pending().count();
        notes.extend(
            (pending > 0).then(|| format!("{path} was compared with its {pending} tracked change(s) accepted.")),
        );
        Ok::<_, Fault>((accepted(source)?, file))
    };
    let ((old, _), (new, file)) = (read(&original)?, read(&revised)?);
    let (bytes, not_marked) = {
        let [old, new] = Version::pair([(&old, Vec::new()), (&new, Vec::new())], Rigour::Exact);
        let marked = compare::mark(&old, &new, &Attribution::now(&author))?;
        (marked.draft.bytes(), marked.not_marked)
    };
    let kept: HashSet<_> = new.comments()?.iter().map(|it| &it.text).collect();
    let lost = old.comments()?.iter().filter(|it| !kept.contains(&it.text)).count();
    notes.extend((lost > 0).then(|| format!("{lost} comment(s) that only the original has are not in the redline.")));
    drop((old, new));

    let redline = Redline::new(Rc::new(Docx::open(bytes.clone())?));
    let (_, replaced) = out.write(&file, None, &bytes, request.overwrite == Some(true))?;
    notes.extend(replaced.then(|| super::saving::REPLACED.into()));
    let (clauses, mut kinds) = (Clauses::of(&redline), BTreeMap::new());
    redline.pending().for_each(|(_, pending)| *kinds.entry(pending.kind).or_default() += 1);
    let total = kinds.values().sum();
    notes.extend(
        (total > LISTED_CHANGES).then(|| format!("The first {LISTED_CHANGES} are listed. Open the redline for all.")),
    );
    let listed = redline
        .pending()
        .take(LISTED_CHANGES)
        .map(|(_, it)| (clauses.around(it), Change::of(it, &redline).shortened()));
    Ok(Compared {
        path: out.path,
        total,
        kinds,
        clauses: grouped(listed).into_iter().map(|(clause, changes)| ClauseChanges { clause, changes }).collect(),
        not_marked,
        private_matter: private_matter(&redline, &[]),
        notes,
    })
}

fn accepted(source: Redline) -> Result<Rc<Docx>, Refusal> {
    match source.docx.revisions().is_empty() {
        true => Ok(source.docx),
        false => Ok(Rc::new(Docx::open(source.with_all(Verdict::Accept)?.save(&[], Edition::Redline)?.bytes)?)),
    }
}

impl Change {
    fn shortened(self) -> Self {
        let [deleted, inserted, formatted] =
            [self.deleted, self.inserted, self.formatted].map(|text| match preview(&text) {
                (start, true) => start,
                _ => text,
            });
        Self { deleted, inserted, formatted, ..self }
    }
}

/// Lists what the other side changed in the open document without tracking it, and which of our changes they accepted or
/// rejected silently. Call it for every draft that comes back.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct GetUntrackedChanges {
    /// From open_tracked.
    handle: String,
    /// The .docx that we sent. The default is the copy that save_tracked wrote.
    sent: Option<String>,
    /// The next_cursor of the page before.
    cursor: Option<String>,
    /// Changes on a page, from 1 to 500. The default is 100.
    limit: Option<i64>,
}

#[derive(Serialize)]
pub struct Untracked {
    sent: String,
    changes: Vec<Finding>,
    /// Whether they are tracked changes by now.
    marked: bool,
    #[serde(flatten)]
    page: Page,
}

pub fn get_untracked_changes(request: GetUntrackedChanges) -> Result<Noticed<Untracked>, Fault> {
    desk::with(&request.handle, Access::Read(Check::Tail), |open| {
        let sent = SentFile::read(request.sent.as_deref(), open)?;
        let mut changes = examine(sent.docx, open)?.changes;
        let page = Page::new(request.cursor.as_deref(), request.limit.unwrap_or(100), changes.len());
        let marked = open.document.session.redline.docx.is_marked;
        Ok(Untracked { sent: sent.path, marked, changes: changes.drain(page.range.clone()).collect(), page })
    })
}

/// Turns what get_untracked_changes finds into tracked changes by "Untracked change", for get_revisions and
/// resolve_revisions. Rejecting one brings back what we sent.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct MarkUntrackedChanges {
    /// From open_tracked.
    handle: String,
    /// As for get_untracked_changes.
    sent: Option<String>,
    #[serde(flatten)]
    turn: Turn,
}

#[derive(Serialize)]
pub struct Marked {
    #[serde(flatten)]
    recorded: Option<Recorded>,
    revision_ids: Vec<String>,
}

pub fn mark_untracked_changes(request: MarkUntrackedChanges) -> Result<Noticed<Outcome<Marked>>, Fault> {
    desk::with(&request.handle, Access::Write(Check::Tail), |open| {
        let SentFile { path: sent, sha256: sent_sha256, docx } = SentFile::read(request.sent.as_deref(), open)?;
        let marking = examine(docx, open)?.marking;
        record_in(open, request.turn, |recorder| {
            let known: HashSet<_> =
                recorder.session().source.revisions().iter().map(|it| recorder.session().source.identity(it)).collect();
            let recorded = marking
                .map(|it| recorder.add_marking(&Op::MarkUntracked { sent, sent_sha256 }, it, None))
                .transpose()?;
            let redline = &recorder.session().redline;
            let new = redline
                .pending()
                .filter(|(_, it)| it.author == untracked::AUTHOR && !known.contains(&redline.docx.identity(it)));
            Ok(Marked { recorded, revision_ids: new.map(|(id, _)| id).collect() })
        })
    })
}

/// What `open_tracked` says by itself.
#[derive(Serialize)]
pub struct Alarm {
    pub sent: String,
    pub count: usize,
}

pub fn alarm(open: &Open) -> Option<Alarm> {
    let sent = SentFile::read(None, open).ok().filter(|_| !open.document.session.redline.docx.is_marked)?;
    let count = examine(sent.docx, open).ok()?.alarming();
    (count > 0).then_some(Alarm { sent: sent.path, count })
}

fn examine(sent: Docx, Open { handle, document, .. }: &Open) -> Result<Findings, Refusal> {
    let journalled = document.session.journal.entries.iter().map(|it| author_of(&it.event, None));
    let our_names = journalled.chain([handle.opener.name()]).collect();
    untracked::find(sent, &document.session.source, &our_names, &Attribution::now(untracked::AUTHOR))
}

struct SentFile {
    path: String,
    sha256: String,
    docx: Docx,
}

impl SentFile {
    fn read(named: Option<&str>, Open { document, .. }: &Open) -> Result<Self, Fault> {
        let named = named
            .filter(|path| !path.is_empty())
            .map(|path| Out::resolve(path, &[DOCX], document.path()))
            .transpose()?;
        if let Some(Out { path, .. }) = named.as_ref().filter(|it| it.path != document.path()) {
            let (docx, file) = read_source(path)?;
            return Ok(Self { path: path.clone(), sha256: file.sha256().into(), docx });
        }
        let unknown = || match named {
            Some(_) => Code::InvalidArgument.because("`sent` is the open document itself. Name the file that we sent"),
            None => Code::MissingField
                .because("no copy that was saved here is known to be the one that we sent. Pass `sent`"),
        };
        let Sent { path, sha256, .. } = Sent::answered_by(document)?.ok_or_else(unknown)?;
        let gone = || {
            Code::OpenFailed
                .because(format!("{path} has changed since it was saved. Pass a copy of what we sent as `sent`"))
        };
        Ok(Self { docx: Docx::open(crate::sent_copies::read(&path, &sha256).ok_or_else(gone)?)?, path, sha256 })
    }
}
