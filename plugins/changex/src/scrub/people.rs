//! The names on revisions and comments, and the addresses that Word keeps beside them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use bulkhead_sdk::text::quoted;
use quick_xml::escape::escape;

use super::{Scrubber, short};
use crate::docx::{DEFINITIONS, Element, Patch, removal};
use crate::redline::{initials, remove_comments};
use crate::refusal::{Code, Refusal};

#[derive(Default)]
pub struct People {
    pub drop_comments_by: Vec<String>,
    /// The new name for each old one.
    pub new_names: BTreeMap<String, String>,
}

impl Scrubber<'_> {
    pub(super) fn apply(&mut self, People { drop_comments_by, new_names }: &People) -> Result<(), Refusal> {
        let (docx, comments) = (self.docx, self.docx.comments()?);
        let commenters: BTreeSet<_> = comments.iter().map(|it| it.author.as_str()).collect();
        let authors = docx.revisions().iter().map(|it| it.author.as_str()).chain(commenters.iter().copied()).collect();
        check_known(drop_comments_by.iter(), &commenters, "comment")?;
        check_known(new_names.keys(), &authors, "revision or comment")?;

        let is_dropped = |index: usize| drop_comments_by.contains(&comments[index].author);
        let dropped =
            (0..comments.len()).filter(|index| is_dropped(*index) || comments[*index].parent.is_some_and(is_dropped));
        let dropped: Vec<_> = dropped.map(|index| &comments[index]).collect();
        self.removed
            .extend(dropped.iter().map(|it| format!("the comment by {}: {}", quoted(&it.author), short(&it.text))));
        remove_comments(&mut self.draft, dropped.iter().map(|it| it.id.clone()).collect())?;

        for name in if new_names.is_empty() { Vec::new() } else { self.annotated_parts() } {
            self.draft.patch(&name, |root| root.subtree().flat_map(|it| renamed(it, new_names)).collect())?;
        }
        self.removed.extend(
            new_names.iter().map(|(old, new)| format!("the name {}, which is now {}", quoted(old), quoted(new))),
        );
        Ok(())
    }

    /// Those of who may edit a range, and of who reacted to a comment.
    pub(super) fn remove_addresses(&mut self) -> Result<(), Refusal> {
        let docx = self.docx;
        for (part, story) in docx.parts.iter().enumerate().filter(|(_, it)| it.xml.text().contains("permStart")) {
            let editors = story.xml.root().subtree().filter(|it| it.local_name() == "permStart");
            let editors: Vec<_> = editors.filter_map(|it| Some((it.attribute("id")?, it.attribute("ed")?))).collect();
            let said =
                editors.iter().map(|(_, editor)| format!("the address {}, which may edit a range", quoted(editor)));
            if docx.protection()?.is_some() {
                self.kept.extend(said);
                continue;
            }
            self.removed.extend(said);
            let ids: HashSet<_> = editors.iter().map(|(id, _)| id).collect();
            let goes = |it: &Element| {
                it.local_name().starts_with("perm") && it.attribute("id").is_some_and(|id| ids.contains(&id))
            };
            self.draft.patch(&docx.part_name(part), |root| root.subtree().filter(goes).map(removal).collect())?;
        }
        if let Some(name) = docx.related("commentsExtensible") {
            self.draft.patch(name, |root| {
                let reactions: Vec<_> = root.children().filter_map(|it| it.named("extLst")).map(removal).collect();
                self.removed.extend(reactions.first().map(|_| "the reactions to comments".into()));
                reactions
            })?;
        }
        Ok(())
    }

    fn annotated_parts(&self) -> Vec<String> {
        let definitions = DEFINITIONS.iter().filter_map(|kind| self.docx.related(kind)).map(String::from);
        (0..self.docx.parts.len()).map(|part| self.docx.part_name(part)).chain(definitions).collect()
    }
}

/// A name that is mistyped would leave in the file what was to go.
fn check_known<'a>(
    mut names: impl Iterator<Item = &'a String>,
    known: &BTreeSet<&str>,
    what: &str,
) -> Result<(), Refusal> {
    let Some(unknown) = names.find(|name| !known.contains(name.as_str())) else { return Ok(()) };
    let known = known.iter().map(|name| quoted(name)).reduce(|all, name| format!("{all}, {name}"));
    Err(Code::InvalidArgument.because(format!(
        "{} has no {what} in this copy. These have: {}",
        quoted(unknown),
        known.unwrap_or("nobody".into())
    )))
}

fn renamed(element: Element, new_names: &BTreeMap<String, String>) -> Vec<Patch> {
    let old = element.attribute("author").filter(|_| element.tag().is_annotation());
    let Some(new) = old.and_then(|old| new_names.get(&*old)) else { return Vec::new() };
    let values = [("author", new.clone()), ("initials", initials(new))].into_iter();
    values.filter_map(|(name, value)| Some((element.attribute_span(name)?, escape(value).into()))).collect()
}
