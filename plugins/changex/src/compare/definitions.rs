//! Compares styles, and brings in the styles and lists that the old version's text needs.

use std::collections::HashSet;

use super::import::declarations;
use super::marker::{Fate, Marker};
use super::names::{lineage, styles_by_id};
use super::properties::element;
use super::version::Version;
use crate::docx::{Element, Patch, Xml, relationship_type, removal, spliced};
use crate::refusal::Refusal;

/// A style's children from its properties on, in the schema's order.
const STYLE_PROPERTIES: [&str; 6] = ["pPr", "rPr", "tblPr", "trPr", "tcPr", "tblStylePr"];

impl<'a> Marker<'a> {
    /// Returns what differs and cannot be a revision.
    pub fn finish_definitions(&mut self) -> Result<Vec<&'static str>, Refusal> {
        let (old, new) = (self.old.version, self.new.version);
        if self.old.is_exact() {
            self.compare_styles()?;
        }
        // Each may name more of the other.
        let mut done = [HashSet::new(), HashSet::new()];
        while self.import_styles(&mut done[0])? | self.import_lists(&mut done[1])? {}

        let mut not_marked = Vec::new();
        let print =
            |version: &'a Version<'a>, name| version.story(0).settings_print(version.docx.styles.defaults(name));
        if self.old.is_exact() && ["rPr", "pPr"].into_iter().any(|name| print(old, name) != print(new, name)) {
            not_marked.push("the document's default font or spacing");
        }
        if old.docx.related("aFChunk").or(new.docx.related("aFChunk")).is_some() {
            not_marked.push("imported content, which cannot be read until Word has saved the file");
        }
        Ok(not_marked)
    }

    /// Those that the old version uses, where both have them.
    fn compare_styles(&mut self) -> Result<(), Refusal> {
        let (old, new) = (self.old.version, self.new.version);
        let (Some(old_part), Some(new_part)) = (&old.docx.styles.part, &new.docx.styles.part) else {
            return Ok(());
        };
        if old_part.text() == new_part.text()
            && old.docx.numbering.as_ref().map(Xml::text) == new.docx.numbering.as_ref().map(Xml::text)
        {
            return Ok(());
        }
        let (old_styles, new_styles) = (styles_by_id(old.docx), styles_by_id(new.docx));
        let named = old
            .docx
            .parts
            .iter()
            .flat_map(|part| part.xml.root().subtree())
            .filter(|it| it.local_name().ends_with("Style"));
        let defaults = old.docx.styles.all().filter(|it| it.attribute("default").is_some_and(|it| it != "0"));
        let named = named.filter_map(|it| it.attribute("val")).chain(defaults.filter_map(|it| it.attribute("styleId")));
        let named: HashSet<_> = named.collect();
        let used: HashSet<_> = named.iter().flat_map(|id| lineage(&old_styles, id)).map(|it| it.id).collect();
        let mut patches = Vec::<Patch>::new();
        for one in old.docx.styles.all().filter(|it| used.contains(&it.id)) {
            let id = one.attribute("styleId").unwrap_or_default();
            let Some(&other) = new_styles.get(old.names.translate("pStyle", "val", &id)) else { continue };
            for (index, name) in STYLE_PROPERTIES[..2].iter().enumerate() {
                if self.differs(name, Some(one), Some(other)) {
                    let later = other.children().find(|it| STYLE_PROPERTIES[index..].contains(&it.local_name()));
                    let at = later.map_or(other.content_span().end, |it| it.span().start);
                    let content =
                        self.settings(name, None, Some(other)) + &self.change(name, Some(one), Some(other), true);
                    patches.push((other.named(name).map_or(at..at, Element::span), element(name, &[&content])));
                }
            }
        }
        if !patches.is_empty() {
            patches.extend(declarations(new_part.root(), old_part.root()));
            let name = self.draft.related(&relationship_type(self.new.xml(), "styles"), "")?;
            self.draft.set(&name, spliced(new_part.text(), 0..new_part.text().len(), patches));
        }
        Ok(())
    }

    /// Says whether there were any that are not `done`.
    fn import_styles(&mut self, done: &mut HashSet<String>) -> Result<bool, Refusal> {
        let (old, new) = (self.old.version, self.new.version);
        let (styles, mut added) = (styles_by_id(old.docx), String::new());
        while let Some(id) = self.imports.styles.pop_first() {
            let is_missing = !new.docx.styles.has_id(old.names.translate("pStyle", "val", &id));
            if let Some(style) = styles.get(&id).filter(|_| is_missing && done.insert(id.clone())) {
                let default = style.whole_attribute("default").map(|span| (span, String::new()));
                let name = style
                    .named("name")
                    .and_then(|it| it.attribute_span("val"))
                    .filter(|_| old.names.forked.contains(&id));
                let renamed = name.map(|span| (span.end..span.end, " (original)".into()));
                added += &self.copy(*style, Fate::Deleted, default.into_iter().chain(renamed).collect());
            }
        }
        let Some(part) = old.docx.styles.part.as_ref().filter(|_| !added.is_empty()) else { return Ok(false) };
        let name = self.definitions_part("styles", part)?;
        self.draft.append(&name, |_| added).map(|()| true)
    }

    fn import_lists(&mut self, done: &mut HashSet<String>) -> Result<bool, Refusal> {
        let (old, new) = (self.old.version, self.new.version);
        let Some(part) = &old.docx.numbering else { return Ok(false) };
        let mut added = [String::new(), String::new()];
        while let Some(id) = self.imports.lists.pop_first() {
            let find = |part: &'a Xml, (name, key), id: &str| {
                part.root().children().find(|it| it.local_name() == name && it.attribute(key).as_deref() == Some(id))
            };
            let definition =
                find(part, ("num", "numId"), &id).and_then(|it| it.value("abstractNumId")).unwrap_or_default();
            for (added, (kind, id)) in
                added.iter_mut().zip([(("abstractNum", "abstractNumId"), &*definition), (("num", "numId"), &*id)])
            {
                let new_id = old.names.translate(kind.0, kind.1, id);
                let is_missing = new.docx.numbering.as_ref().and_then(|part| find(part, kind, new_id)).is_none();
                if let Some(element) =
                    find(part, kind, id).filter(|_| is_missing && done.insert(format!("{} {id}", kind.0)))
                {
                    // Word takes two definitions with one `w:nsid` for one list, and a bullet's picture stays behind.
                    let left = element.subtree().filter(|it| matches!(it.local_name(), "nsid" | "lvlPicBulletId"));
                    *added += &self.copy(element, Fate::Deleted, left.map(removal).collect());
                }
            }
        }
        if added.iter().all(String::is_empty) {
            return Ok(false);
        }
        let (name, [definitions, lists]) = (self.definitions_part("numbering", part)?, added);
        self.draft.patch(&name, |root| {
            let before =
                |names: &[&str]| root.children().find(|it| names.contains(&it.local_name())).map(|it| it.span().start);
            let end = before(&["numIdMacAtCleanup"]).unwrap_or(root.content_span().end);
            match (root.content().is_empty(), before(&["num"]).unwrap_or(end)) {
                (true, _) => vec![root.refilled(definitions + &lists)],
                (_, middle) => vec![(middle..middle, definitions), (end..end, lists)],
            }
        })?;
        Ok(true)
    }

    /// The name of the new version's part of this kind, which is made ready for content of the old one's.
    fn definitions_part(&mut self, kind: &str, old: &Xml) -> Result<String, Refusal> {
        let name =
            self.draft.related(&relationship_type(self.new.xml(), kind), &format!("<{}/>", old.root().head()))?;
        self.draft.patch(&name, |root| declarations(root, old.root()))?;
        Ok(name)
    }
}
