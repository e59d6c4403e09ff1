//! Compares sections, and the headers and footers that each shows.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::likeness::Kind;
use super::marker::Marker;
use super::version::Story;
use crate::docx::{Element, Tag, relationship_type};

/// `header` or `footer`, and `default`, `first` or `even`.
type Slot = (String, String);

#[derive(Default)]
pub struct Margins {
    /// The part that each version shows by now. A section that names none has that of the section before.
    shown: BTreeMap<Slot, [Option<usize>; 2]>,
    /// The parts behind what the last section written shows.
    written: HashMap<Slot, [Option<usize>; 2]>,
    /// The id of the relationship for each pair of parts that has been compared.
    compared: HashMap<[Option<usize>; 2], String>,
    used: HashSet<usize>,
}

impl<'a> Marker<'a> {
    /// The body's own section, which a file may leave out.
    pub fn last_section(&mut self, old: Option<Element<'a>>, new: Option<Element<'a>>) -> String {
        self.write_section(old, new, true)
    }

    /// The section that a paragraph's mark ends.
    pub fn section(&mut self, old: Option<Element<'a>>, new: Option<Element<'a>>) -> String {
        self.write_section(old, new, old.and(new).is_some())
    }

    fn write_section(&mut self, old: Option<Element<'a>>, new: Option<Element<'a>>, is_shared: bool) -> String {
        for (side, (story, section)) in [(self.old, old), (self.new, new)].into_iter().enumerate() {
            for (slot, part) in references(section).filter_map(|(slot, it)| Some((slot, part_behind(story, it)?))) {
                self.margins.shown.entry(slot).or_default()[side] = Some(part);
            }
        }
        if new.or(old).is_none() || new.is_none() && !self.old.is_exact() {
            return String::new();
        }
        let mut own: BTreeMap<_, _> = references(new).map(|(slot, it)| (slot, it.source().to_owned())).collect();
        for (slot, parts) in self.margins.shown.clone() {
            // An inserted section keeps its own, and the next cannot inherit past it.
            if !is_shared && old.is_none() {
                self.margins.written.retain(|written, _| !own.contains_key(written));
                continue;
            }
            // LibreOffice gives them to a later section of the same page.
            if parts[1].is_none()
                && !self.old.is_exact()
                && self.new.xml().root().outermost(Tag::Section).any(|it| references(Some(it)).any(|it| it.0 == slot))
            {
                continue;
            }
            let is_inherited =
                self.margins.written.insert(slot.clone(), parts) == Some(parts) && !own.contains_key(&slot);
            if !is_inherited && (self.old.is_exact() || self.is_displayed(&slot, [old, new])) {
                let namespace = relationship_type(self.new.xml(), "");
                own.extend(self.margin(&slot.0, parts).map(|id| {
                    let (kind, pages, namespace) = (&slot.0, &slot.1, namespace.trim_end_matches('/'));
                    (
                        slot.clone(),
                        format!(r#"<w:{kind}Reference xmlns:r="{namespace}" w:type="{pages}" r:id="{id}"/>"#),
                    )
                }));
            }
        }
        let [old_owner, new_owner] = [old, new].map(|it| it.and_then(Element::parent));
        let differs = is_shared && self.differs("sectPr", old_owner, new_owner);
        let settings = self.settings("sectPr", old_owner.filter(|_| !is_shared), new_owner);
        let content =
            [own.into_values().collect(), settings, self.change("sectPr", old_owner, new_owner, differs)].concat();
        match new {
            Some(new) => format!("<{}>{content}</{}>", new.head(), new.name()),
            None => format!("<w:sectPr>{content}</w:sectPr>"),
        }
    }

    /// Compares two headers or two footers. Returns the id of the part that shows the result, unless there is none.
    fn margin(&mut self, kind: &str, parts: [Option<usize>; 2]) -> Option<String> {
        if let Some(id) = self.margins.compared.get(&parts) {
            return Some(id.clone());
        }
        let (old_docx, new_docx) = (self.old.version.docx, self.new.version.docx);
        let (old, new) =
            (parts[0].map(|it| old_docx.parts[it].xml.root()), parts[1].map(|it| new_docx.parts[it].xml.root()));
        let is_blank = |part| {
            let blocks = Story { part, ..self.old }.blocks(old);
            blocks.iter().all(|it| it.summary.is_blank || it.summary.kind == Kind::Loose)
        };
        if new.is_none() && parts[0].is_none_or(is_blank) {
            return None;
        }
        let links = self.checked(new_docx.links(&new_docx.part_name(0)))?;
        let own = parts[1].filter(|part| self.margins.used.insert(*part));
        let link = match own.and_then(|part| links.into_iter().find(|it| new_docx.part_named(&it.target) == Some(part)))
        {
            Some(link) => link,
            None => {
                let made = self.draft.add_related(&relationship_type(self.new.xml(), kind), "");
                let made = self.checked(made)?;
                for link in parts[1]
                    .and_then(|part| self.checked(new_docx.links(&new_docx.part_name(part))))
                    .unwrap_or_default()
                {
                    let copied = self.draft.link(&made.target, link);
                    self.checked(copied)?;
                }
                made
            }
        };
        self.within(parts, link.target, |marker| {
            let (root, last_id) = (new.or(old)?, marker.ids.last());
            let content = marker.container(old, new);
            (own.is_none() || marker.ids.last() > last_id)
                .then(|| marker.finish_part(root, vec![root.refilled(content)]))
        });
        self.margins.compared.insert(parts, link.id.clone());
        Some(link.id)
    }

    /// Programs drop and add the headers that no page shows.
    fn is_displayed(&self, (_, pages): &Slot, sections: [Option<Element>; 2]) -> bool {
        let is_set = |of: Option<Element>, name| of.and_then(|it| it.named(name)).is_some_and(Element::is_on);
        match pages.as_str() {
            "first" => sections.into_iter().any(|it| is_set(it, "titlePg")),
            "even" => [self.old, self.new].into_iter().any(|Story { version, .. }| {
                let settings = version.docx.related("settings").and_then(|name| version.docx.load(name).ok()?);
                is_set(settings.as_ref().map(|it| it.root()), "evenAndOddHeaders")
            }),
            _ => true,
        }
    }
}

fn references(section: Option<Element>) -> impl Iterator<Item = (Slot, Element)> {
    section.into_iter().flat_map(Element::children).filter_map(|it| {
        let pages = it.attribute("type").filter(|it| it == "first" || it == "even").unwrap_or("default".into());
        Some(((it.local_name().strip_suffix("Reference")?.into(), pages.into()), it))
    })
}

fn part_behind(story: Story, reference: Element) -> Option<usize> {
    let docx = story.version.docx;
    docx.part_named(&docx.link(0, &reference.attribute("id")?)?.target).filter(|part| *part > 0)
}
