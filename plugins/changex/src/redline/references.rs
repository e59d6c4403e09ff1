//! Keeps cross-references at the numbers of their clauses.
//!
//! Counting the lists takes a pass over the document, so an op only notes that numbers may have changed. The fields
//! catch up before anything looks at them. Their text then depends on the numbers alone, not on when that was.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use serde::Serialize;

use super::fields::Field;
use super::item::{Item, Origin};
use super::new_references::NewReference;
use super::{Redline, Revision};
use crate::docx::{ElementId, Number, other_side_of_move};

/// What Word itself shows there at its next update. The old number would now be that of the next clause.
pub const LOST: &str = "Error! Reference source not found.";

#[derive(Clone, Default)]
pub struct References {
    /// The last op that may have changed a number.
    stale_since: Option<Revision>,
    /// By node and field: the number that its target had when someone last typed in it, and what they left there.
    typed: HashMap<(usize, ElementId), (Option<String>, String)>,
    source: OnceCell<Rc<Redline>>,
    updated: BTreeMap<(usize, Origin), Updated>,
    pub new: BTreeMap<Revision, NewReference>,
}

#[derive(Clone, Serialize)]
pub struct Updated {
    pub node_id: String,
    pub before: String,
    pub after: String,
}

/// A field or a link that leads to a paragraph.
pub struct Reference {
    pub node: usize,
    pub text: String,
    pub target: Option<usize>,
    /// What it would show after an update, where that is something else.
    pub due: Option<String>,
}

#[derive(PartialEq, Eq, Serialize)]
pub struct Broken {
    node_id: String,
    /// What it showed in the source.
    was: Option<String>,
    bookmark: String,
}

/// How much of a clause's number a field shows: `\n`, `\r` or `\w`.
#[derive(Clone, Copy)]
enum Context {
    None,
    Relative,
    Full,
}

impl Redline {
    pub(super) fn note_new_numbers(&mut self, revision: Revision) {
        self.references.stale_since = Some(revision);
    }

    /// Brings the fields up to date if this paragraph has one.
    pub fn prepare(&mut self, node_id: &str) {
        let are_scattered = !self.reshaped.is_empty() || !self.references.new.is_empty();
        let has_fields = |node| are_scattered || self.docx.ties().referrers.contains_key(&node);
        if self.references.stale_since.is_some() && self.find_even_deleted(node_id).is_ok_and(has_fields) {
            self.update_references();
        }
    }

    pub fn update_references(&mut self) {
        let Some(revision) = self.references.stale_since.take() else { return };
        let docx = Rc::clone(&self.docx);
        for (key, new) in self.update_new_references() {
            self.references.updated.entry(key).and_modify(|known| known.after = new.after.clone()).or_insert(new);
        }
        for node in self.referrers(|_| true) {
            let part = self.part(node);
            for (position, field) in self.paragraph(node).fields(&docx, part).iter().enumerate().rev() {
                let before = self.result_of(node, field.id).unwrap_or_default();
                let Some(after) = self.due(node, field).filter(|after| *after != before && !before.is_empty()) else {
                    continue;
                };
                for paragraph in self.copies(node) {
                    let fields = paragraph.fields(&docx, part);
                    fields.get(position).into_iter().for_each(|field| paragraph.set_result(field, &after, revision));
                }
                let node_id = self.node_id(node).into();
                let known = self.references.updated.entry((node, Origin::Source(field.id)));
                known.or_insert(Updated { node_id, before, after: String::new() }).after = after;
            }
        }
    }

    /// The fields that changed since this was last asked.
    pub fn take_updated_references(&mut self) -> Vec<Updated> {
        self.update_references();
        std::mem::take(&mut self.references.updated).into_values().filter(|it| it.before != it.after).collect()
    }

    /// Runs an edit to a paragraph. What it types into a field stands until the target's number changes.
    pub(super) fn noting_typed_results(&mut self, node: usize, edit: impl FnOnce(&mut Self)) {
        let results = |redline: &Self| {
            let paragraph = redline.paragraph(node);
            let fields = paragraph.fields(&redline.docx, redline.part(node)).into_iter();
            fields
                .filter(|field| field.bookmark().is_some())
                .map(|field| (paragraph.shown_in(field.result.clone()), field))
                .collect::<Vec<_>>()
        };
        let before = results(self);
        edit(self);
        for (text, field) in if before.is_empty() { Vec::new() } else { results(self) } {
            if !before.iter().any(|(old, known)| known.id == field.id && *old == text) {
                let number = self.cited(node, &field, self.context(node, &field));
                self.references.typed.insert((self.source_of(node, &field), field.id), (number, text));
            }
        }
    }

    pub fn text_outside_references(&self, node: usize) -> String {
        let paragraph = self.paragraph(node);
        let fields = paragraph.fields(&self.docx, self.part(node));
        let is_reference = |index: &usize| fields.iter().any(|it| it.bookmark().is_some() && it.result.contains(index));
        (0..paragraph.items.len())
            .filter(|index| !is_reference(index))
            .map(|index| paragraph.items[index].shown())
            .collect()
    }

    /// The references whose targets are gone.
    pub fn broken_references(&self) -> Vec<Broken> {
        let is_lost = |name: &str| self.bookmarked(name).is_none() && !name.to_lowercase().starts_with("_toc");
        let lost = self.new_references().filter(|(.., it)| self.is_removed(it.target)).map(|(_, node, it)| Broken {
            node_id: self.node_id(node).into(),
            was: None,
            bookmark: self.node_id(it.target).into(),
        });
        let mut broken: Vec<_> = lost.collect();
        for node in self.referrers(|names| names.iter().any(|name| is_lost(name))) {
            let paragraph = self.paragraph(node);
            for field in paragraph.fields(&self.docx, self.part(node)) {
                broken.extend(field.bookmark().filter(|name| is_lost(name)).map(|name| Broken {
                    node_id: self.node_id(node).into(),
                    was: self.shown_in_source(node, &field),
                    bookmark: name.into(),
                }));
            }
        }
        broken
    }

    /// The node that has the bookmark once all pending changes are accepted.
    pub(super) fn bookmarked(&self, name: &str) -> Option<usize> {
        let (node, start) = *self.docx.ties().bookmarks.get(&name.to_lowercase())?;
        let (part, element) = (self.docx.nodes[node].part, self.docx.copies_of(node).next()?);
        let has_it = |it: &usize| {
            self.part(*it) == part
                && self.paragraph(*it).items.iter().any(|it| matches!(it, Item::Bookmark(id, _) if *id == start))
        };
        let node = self.reshaped.iter().copied().filter(|_| self.reshaped.contains(&node)).find(has_it).unwrap_or(node);
        let is_gone = |node: usize| {
            let loses_mark = self.element_in_place(node).is_some_and(|it| self.verdicts[part].loses_mark(it));
            self.is_removed(node) || loses_mark && self.paragraph(node).visible().next().is_none()
        };
        let heir = || self.docx.node_of(part, other_side_of_move(element)?).filter(|heir| !is_gone(*heir));
        if is_gone(node) { heir() } else { Some(node) }
    }

    /// Every reference that is not deleted, apart from those of a table of contents.
    pub fn references(&self) -> Vec<Reference> {
        let mut all = Vec::new();
        for node in self.referrers(|_| true) {
            let paragraph = self.paragraph(node);
            for field in paragraph.fields(&self.docx, self.part(node)) {
                let Some(name) = field.bookmark().filter(|name| !name.to_lowercase().starts_with("_toc")) else {
                    continue;
                };
                let (text, target) = (paragraph.shown_in(field.result.clone()), self.bookmarked(name));
                let due =
                    self.cited(node, &field, self.context(node, &field)).filter(|due| !text.contains(due.as_str()));
                all.push(Reference { node, text, target, due });
            }
        }
        all.extend(self.new_references().map(|(_, node, it)| Reference {
            node,
            text: it.cited.clone(),
            target: Some(it.target).filter(|it| !self.is_removed(*it)),
            due: None,
        }));
        all
    }

    /// The nodes that are not deleted and may have a field of the source's that names such bookmarks.
    pub(super) fn referrers(&self, is_wanted: impl Fn(&BTreeSet<String>) -> bool) -> BTreeSet<usize> {
        let of_source = self.docx.ties().referrers.iter().filter(|(_, names)| is_wanted(names)).map(|(node, _)| node);
        of_source.chain(&self.reshaped).copied().filter(|node| !self.is_removed(*node)).collect()
    }

    /// The node that had a field before any split.
    fn source_of(&self, node: usize, field: &Field) -> usize {
        self.docx
            .node_at(self.part(node), self.xml(node).get(field.id))
            .filter(|_| self.reshaped.contains(&node))
            .unwrap_or(node)
    }

    fn shown_in_source(&self, node: usize, field: &Field) -> Option<String> {
        self.source().result_of(self.source_of(node, field), field.id)
    }

    /// The document without any ops.
    pub fn source(&self) -> &Self {
        self.references.source.get_or_init(|| Rc::new(Self::new(Rc::clone(&self.docx))))
    }

    /// What a field should show, unless that cannot be told.
    fn due(&self, node: usize, field: &Field) -> Option<String> {
        let context = self.context(node, field);
        let Some(number) = self.cited(node, field, context) else {
            let (target, _) = self.docx.ties().bookmarks.get(&field.bookmark()?.to_lowercase())?;
            let is_retyped =
                matches!(self.references.typed.get(&(self.source_of(node, field), field.id)), Some((None, _)));
            let is_lost = self.is_removed(*target) && self.bookmarked(field.bookmark()?).is_none();
            return (is_lost && field.shows_number() && !is_retyped).then(|| LOST.into());
        };
        let of_source = || {
            Some((self.source().cited(self.source_of(node, field), field, context), self.shown_in_source(node, field)?))
        };
        match self.references.typed.get(&(self.source_of(node, field), field.id)).cloned().or_else(of_source) {
            Some((Some(old), text))
                if text.contains(&old) && !text.replacen(&old, "", 1).contains(|it: char| it.is_ascii_digit()) =>
            {
                Some(text.replacen(&old, &number, 1))
            }
            Some((old, text)) if old.as_ref() == Some(&number) => Some(text),
            // Notes can count in ways that we do not follow, and lists in scripts that we do not write.
            Some((_, text))
                if field.name() == "NOTEREF" || text.contains(|it: char| it.is_alphanumeric() && !it.is_ascii()) =>
            {
                None
            }
            _ => Some(number),
        }
    }

    /// The field's own, unless what Word last put there shows another.
    fn context(&self, node: usize, field: &Field) -> Context {
        let declared = match (field.has_switch('w'), field.has_switch('r')) {
            (true, _) => Context::Full,
            (_, true) => Context::Relative,
            _ => Context::None,
        };
        let shown = self.shown_in_source(node, field);
        let fits = |context: &Context| {
            shown.is_some() && self.source().cited(self.source_of(node, field), field, *context) == shown
        };
        [declared, Context::Full, Context::None].into_iter().find(fits).unwrap_or(declared)
    }

    /// The number of a field's target, for a field that shows one.
    fn cited(&self, node: usize, field: &Field, context: Context) -> Option<String> {
        let (name, target) = (field.name(), self.bookmarked(field.bookmark()?)?);
        if name == "NOTEREF" {
            return self.number_of_note_at(field.bookmark()?).map(|number| number.to_string());
        }
        let number = field.shows_number().then(|| self.number(self.numbered_part(target))).flatten()?;
        let mut cited = match context {
            Context::None => &number.number,
            Context::Relative => relative(number, self.number(node)),
            Context::Full => number.citation(),
        };
        if field.has_switch('t') {
            cited = cited.rsplit(' ').next().unwrap_or(cited);
        }
        let side = field.has_switch('p').then(|| self.all_nodes().into_iter().find(|it| [node, target].contains(it)));
        let is_english =
            self.shown_in_source(node, field).is_some_and(|it| it.ends_with("above") || it.ends_with("below"));
        let side =
            side.filter(|_| is_english).map_or("", |first| if first == Some(target) { " above" } else { " below" });
        Some(cited.trim_end_matches('.').to_owned() + side)
    }

    fn number_of_note_at(&self, bookmark: &str) -> Option<usize> {
        let (node, start) = *self.docx.ties().bookmarks.get(&bookmark.to_lowercase())?;
        let own = self.xml(node).get(start).onwards().find(|it| it.local_name().ends_with("noteReference"))?;
        self.note_number(self.part(node), Origin::Source(own.id))
    }

    fn result_of(&self, node: usize, field: ElementId) -> Option<String> {
        let paragraph = self.paragraph(node);
        let found = paragraph.fields(&self.docx, self.part(node)).into_iter().find(|it| it.id == field)?;
        Some(paragraph.shown_in(found.result))
    }
}

/// Leaves out the clauses that the reader is in already, so that 4.2(b) cites 4.2(a) as "(a)".
fn relative<'a>(target: &'a Number, from: Option<&Number>) -> &'a str {
    let (cited, from) = (target.citation(), from.map_or("", |from| from.citation().trim_end_matches('.')));
    let is_shared =
        |end: &usize| from.strip_prefix(&cited[..*end]).is_some_and(|rest| rest.is_empty() || rest.starts_with('('));
    let ends = cited.rmatch_indices('(').map(|(end, _)| end);
    &cited[ends.filter(|end| *end > 0 && target.clause.is_some()).find(is_shared).unwrap_or(0)..]
}
