//! Takes out what only removed content referred to, such as a deleted picture or the address of a link.

use std::collections::{HashMap, HashSet};

use super::Draft;
use crate::docx::{Element, Xml, join, relationships_name};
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
            let kept = self.reachable()?;
            let mut lost = Self::new(self.docx).reachable()?;
            lost.retain(|entry, _| !kept.contains_key(entry));
            let package = &self.docx.package;
            self.remove_children("[Content_Types].xml", |it| {
                it.attribute("PartName")
                    .and_then(|name| package.find(&join("", &name)))
                    .is_some_and(|entry| lost.contains_key(&entry))
            })?;
            self.dropped = lost.into_iter().flat_map(|(entry, links)| [Some(entry), links]).flatten().collect();
        }
        Ok(())
    }

    fn remove_children(&mut self, name: &str, goes: impl Fn(&Element) -> bool) -> Result<(), Refusal> {
        self.patch(name, |root| root.children().filter(goes).map(|it| (it.span(), String::new())).collect())
    }

    /// The entries that relationships lead to, each with the entry of its own relationships.
    fn reachable(&self) -> Result<HashMap<usize, Option<usize>>, Refusal> {
        let (package, mut found, mut waiting) = (&self.docx.package, HashMap::new(), vec![String::new()]);
        while let Some(source) = waiting.pop() {
            let Some(links) = self.read(&relationships_name(&source))? else { continue };
            let folder = source.rsplit_once('/').map_or("", |(folder, _)| folder);
            for target in links.root().children().filter_map(|link| link.attribute("Target")) {
                let name = join(folder, &target);
                let links = package.find(&relationships_name(&name));
                if package.find(&name).is_some_and(|entry| found.insert(entry, links).is_none()) {
                    waiting.push(name);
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
