//! Takes out what only removed content referred to, such as a deleted picture or the address of a link.

use std::collections::{BTreeSet, HashSet};

use super::growth::CONTENT_TYPES;
use super::{Draft, removal};
use crate::docx::{Link, Xml, join, relationships_name};
use crate::refusal::Refusal;

impl Draft<'_> {
    pub fn drop_orphans(&mut self) -> Result<(), Refusal> {
        let mut has_cut_links = false;
        for name in self.parts.keys().cloned().collect::<Vec<_>>() {
            let links = relationships_name(&name);
            let Some(linked) = self.docx.load(&links)? else { continue };
            let mut unused: HashSet<String> =
                linked.root().children().filter_map(|it| it.attribute("Id")).map(Into::into).collect();
            quoted_values(&self.parts[&name]).for_each(|value| _ = unused.remove(value));
            let story = (0..self.docx.parts.len()).find(|part| self.docx.part_name(*part) == name);
            let loaded = if story.is_none() { self.docx.load(&name)? } else { None };
            let source = story.map(|part| &self.docx.parts[part].xml).or(loaded.as_ref()).map_or("", Xml::text);
            let cut: HashSet<_> = quoted_values(source).filter(|value| unused.contains(*value)).collect();
            if !cut.is_empty() {
                has_cut_links = true;
                self.remove_children(&links, |link| link.attribute("Id").is_some_and(|id| cut.contains(&*id)))?;
            }
        }
        if has_cut_links {
            let (kept, before) = (self.reachable()?, Self::new(self.docx).reachable()?);
            self.drop_entries(&before - &kept)?;
        }
        Ok(())
    }

    pub fn unlink(&mut self, source: &str, mut goes: impl FnMut(&Link) -> bool) -> Result<(), Refusal> {
        self.patch(&relationships_name(source), |root| {
            root.children().filter(|it| Link::read(source, *it).is_some_and(|link| goes(&link))).map(removal).collect()
        })
    }

    /// Those of a part's relationships whose ids it may name.
    pub fn quoted_in(&self, name: &str) -> Result<HashSet<String>, Refusal> {
        let of_story = self.docx.part_named(name).map(|part| self.docx.parts[part].xml.text());
        let known = self.parts.get(name).map(String::as_str).or(of_story);
        let loaded = if known.is_none() { self.read(name)? } else { None };
        let ids: HashSet<_> = self.docx.links(name)?.into_iter().map(|link| link.id).collect();
        let text = known.or(loaded.as_ref().map(Xml::text)).unwrap_or_default();
        Ok(quoted_values(text).filter_map(|value| ids.get(value).cloned()).collect())
    }

    /// The names of the source's files that no relationship leads to.
    pub fn unreachable_in_source(&self) -> Result<BTreeSet<String>, Refusal> {
        Ok(Self::new(self.docx).unreachable()?.into_iter().map(|entry| self.docx.package.name(entry)).collect())
    }

    /// The files that no relationship leads to.
    pub fn unreachable(&self) -> Result<HashSet<usize>, Refusal> {
        let (package, reachable) = (&self.docx.package, self.reachable()?);
        let is_spare = |entry: &usize| !reachable.contains(entry) && Some(*entry) != package.find(CONTENT_TYPES);
        Ok(package.files().filter(is_spare).collect())
    }

    pub fn drop_entries(&mut self, entries: HashSet<usize>) -> Result<(), Refusal> {
        let package = &self.docx.package;
        self.remove_children(CONTENT_TYPES, |it| {
            let entry = it.attribute("PartName").and_then(|name| package.find(&join("", &name)));
            entry.is_some_and(|entry| entries.contains(&entry))
        })?;
        self.dropped.extend(entries);
        Ok(())
    }

    /// The entries that relationships lead to, and those of the relationships.
    fn reachable(&self) -> Result<HashSet<usize>, Refusal> {
        let (package, mut found, mut waiting) = (&self.docx.package, HashSet::new(), vec![String::new()]);
        while let Some(source) = waiting.pop() {
            let name = relationships_name(&source);
            let Some(links) = self.read(&name)? else { continue };
            found.extend(package.find(&name));
            for Link { target, .. } in links.root().children().filter_map(|link| Link::read(&source, link)) {
                if package.find(&target).is_some_and(|entry| found.insert(entry)) {
                    waiting.push(target);
                }
            }
        }
        Ok(found)
    }
}

/// More than every attribute's value, which errs on the side of keeping a part.
fn quoted_values(xml: &str) -> impl Iterator<Item = &str> {
    xml.split(['"', '\''])
}
