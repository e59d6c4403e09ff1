//! Writes the properties of runs, paragraphs and tables, with the old ones in a change where they differ.

use std::ops::Range;

use quick_xml::escape::escape;

use super::lines::section_of;
use super::marker::{Fate, Marker};
use super::version::{properties_of, settings};
use crate::docx::{Element, mark_of, spliced};
use crate::redline::rank;

const MARK_REVISIONS: [&str; 4] = ["ins", "del", "moveFrom", "moveTo"];

impl<'a> Marker<'a> {
    /// Both runs are given only where their looks differ.
    pub fn run_properties(&mut self, old: Option<Element<'a>>, new: Option<Element<'a>>) -> String {
        if let Some((old, new)) = old.zip(new).filter(|_| !self.old.is_exact()) {
            let [earlier, present] = self.outright_looks(old, new);
            return element("rPr", &[&present, &self.at(old.span(), |marker| marker.change_to("rPr", &earlier))]);
        }
        let change = self.change("rPr", old, new, old.and(new).is_some());
        element("rPr", &[&self.settings("rPr", old, new), &change])
    }

    pub fn paragraph_properties(&mut self, old: Option<Element<'a>>, new: Option<Element<'a>>, fate: Fate) -> String {
        let [old_own, new_own] = [old, new].map(|it| properties_of(it, "pPr"));
        let both = old.zip(new);
        let differs = both.is_some_and(|(old, new)| self.old.paragraph_look(old) != self.new.paragraph_look(new));
        let mark_differs = both.is_some() && self.differs("rPr", old_own, new_own);
        let has_section = section_of(old).or(section_of(new)).is_some();
        if new.is_some() && fate == Fate::Kept && !differs && !mark_differs && !has_section {
            return new_own.map_or("", Element::source).into();
        }
        let ours: &[_] = match fate {
            Fate::Kept => &[],
            Fate::Inserted => &["ins"],
            Fate::Deleted => &["del"],
            Fate::MovedFrom => &["moveFrom"],
            Fate::MovedTo => &["moveTo"],
            Fate::MovedAndDeleted => &["del", "moveTo"],
        };
        let mut mark = String::new();
        for name in MARK_REVISIONS {
            match new.and_then(|new| mark_of(new).find(|it| it.local_name() == name)) {
                _ if ours.contains(&name) => mark += &format!("<{}/>", self.revision(name)),
                pending => mark += pending.map_or("", Element::source),
            }
        }
        mark += &self.settings("rPr", old_own.filter(|_| new.is_none()), new_own);
        mark += &self.change("rPr", old_own, new_own, mark_differs);
        let section = self.section(section_of(old), section_of(new));
        let change = self.change("pPr", old, new, differs);
        element("pPr", &[&self.settings("pPr", old, new), &element("rPr", &[&mark]), &section, &change])
    }

    /// Whether the properties of this name differ between two owners.
    pub fn differs(&self, name: &str, old: Option<Element<'a>>, new: Option<Element<'a>>) -> bool {
        let [old, new] = [(self.old, old), (self.new, new)]
            .map(|(story, owner)| story.settings_print(story.properties(owner, name)));
        self.old.is_exact() && old != new
    }

    /// Those of the new owner, or else of the old one.
    pub fn settings(&mut self, name: &str, old: Option<Element<'a>>, new: Option<Element<'a>>) -> String {
        match new {
            Some(_) => settings(properties_of(new, name)).map(Element::source).collect(),
            None => self.imported_settings(self.old.properties(old, name)),
        }
    }

    pub fn imported_settings(&mut self, properties: Option<Element<'a>>) -> String {
        settings(properties).map(|it| self.copy(it, Fate::Deleted, Vec::new())).collect()
    }

    /// Ours where the properties differ, and else the one that the new version came with.
    pub fn change(&mut self, name: &str, old: Option<Element<'a>>, new: Option<Element<'a>>, differs: bool) -> String {
        if !differs {
            let pending =
                properties_of(new, name).and_then(|it| it.children().find(|it| it.local_name().ends_with("Change")));
            return pending.map(|it| self.again(it, it.span())).unwrap_or_default();
        }
        let earlier = self.imported_settings(self.old.properties(old, name));
        let place = properties_of(old, name).map_or(0..0, Element::span);
        self.at(place, |marker| marker.change_to(name, &earlier))
    }

    pub fn change_to(&mut self, name: &str, earlier: &str) -> String {
        let start = match name {
            "tblGrid" => format!(r#"w:tblGridChange w:id="{}""#, self.ids.allocate()),
            _ => self.revision(&format!("{name}Change")),
        };
        format!("<{start}><w:{name}>{earlier}</w:{name}></w:{name}Change>")
    }

    /// A span of one of the new version's revisions, which needs another id from the second time on.
    pub fn again(&mut self, revision: Element<'a>, span: Range<usize>) -> String {
        let id = revision.attribute_span("id").filter(|_| !self.written.insert((self.new.part, revision.id)));
        spliced(revision.xml().text(), span, id.map(|id| (id, self.ids.allocate())).into_iter().collect())
    }

    /// The new run's own properties, with each side's look said outright where they differ. A style may have changed.
    fn outright_looks(&self, old: Element<'a>, new: Element<'a>) -> [String; 2] {
        let looks = self.old.looks(old).into_iter().zip(self.new.looks(new));
        let changed = looks.filter(|(old, new)| old != new && !old.1.is_empty() && !new.1.is_empty());
        let changed: Vec<_> = changed.map(|((name, old), (_, new))| (name, [old, new])).collect();
        let own = [self.new.properties(Some(new), "rPr"), properties_of(Some(new), "rPr")];
        [0, 1].map(|side| {
            let kept = settings(own[side]).filter(|it| changed.iter().all(|(name, _)| *name != it.local_name()));
            let mut all: Vec<_> = kept.map(|it| (it.local_name(), it.source().to_owned())).collect();
            all.extend(
                changed
                    .iter()
                    .map(|(name, values)| (*name, format!(r#"<w:{name} w:val="{}"/>"#, escape(&values[side])))),
            );
            all.sort_by_key(|(name, _)| rank(name));
            all.into_iter().map(|(_, source)| source).collect()
        })
    }
}

/// Nothing, where it would be empty.
pub fn element(name: &str, content: &[&str]) -> String {
    Some(content.concat())
        .filter(|it| !it.is_empty())
        .map(|it| format!("<w:{name}>{it}</w:{name}>"))
        .unwrap_or_default()
}
