//! Brings what only the old version has into the new one's file, with its pictures, addresses, names and ids.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use quick_xml::escape::escape;

use super::blocks::inside;
use super::marker::{Fate, Marker};
use crate::docx::{COMPATIBILITY, Element, Link, Patch, Tag, removal, spliced};
use crate::refusal::Refusal;

#[derive(Default)]
pub struct Imports {
    /// The old version's ids of the styles and lists that were named.
    pub styles: BTreeSet<String>,
    pub lists: BTreeSet<String>,
    /// The new id of a relationship, by the part that has it now, the old part and the old id.
    links: HashMap<(String, usize, String), String>,
    last_drawing: Option<u64>,
}

impl<'a> Marker<'a> {
    /// An element of the version that its fate names, with some of its spans replaced.
    pub fn copy(&mut self, element: Element<'a>, fate: Fate, mut patches: Vec<Patch>) -> String {
        if fate.is_of_old() {
            let mut replaced: Vec<_> =
                patches.iter().map(|(span, _)| span.clone()).filter(|it| !it.is_empty()).collect();
            replaced.sort_by_key(|span| span.start);
            self.translate(element, &replaced, &mut patches);
        }
        spliced(element.xml().text(), element.span(), patches)
    }

    /// The tags before the content of a link or a control, and those after it.
    pub fn edges(&mut self, container: Element<'a>, fate: Fate) -> [String; 2] {
        // XML cannot hold this character, so it shows where the content goes.
        let copied = self.copy(container, fate, vec![(inside(container), "\0".into())]);
        let (start, end) = copied.split_once('\0').unwrap_or_default();
        let edges = match container.named("sdtContent").filter(|it| it.content_span().end == it.span().end) {
            Some(empty) => {
                let start = start.strip_suffix("/>").unwrap_or(start);
                [format!("{start}>"), format!("</{}>{end}", empty.name())]
            }
            None => [start.into(), end.into()],
        };
        let is_tracked = fate != Fate::Kept && matches!(container.local_name(), "sdt" | "customXml");
        let name = if fate.is_of_old() { "customXmlDelRange" } else { "customXmlInsRange" };
        edges.map(|tags| match is_tracked {
            true => format!(
                r#"<{}/>{tags}<w:{name}End w:id="{}"/>"#,
                self.revision(&format!("{name}Start")),
                self.ids.last()
            ),
            false => tags,
        })
    }

    /// Writes the target from a root of either version, which gains the prefixes that imports may use.
    pub fn finish_part(&mut self, root: Element<'a>, mut patches: Vec<Patch>) {
        patches.splice(..0, declarations(root, self.old.xml().root()));
        self.draft.set(&self.target, spliced(root.xml().text(), 0..root.xml().text().len(), patches));
    }

    fn translate(&mut self, element: Element<'a>, replaced: &[Range<usize>], patches: &mut Vec<Patch>) {
        let (name, start) = (element.local_name(), element.span().start);
        if replaced[..replaced.partition_point(|it| it.start <= start)].last().is_some_and(|it| it.contains(&start)) {
            return;
        }
        let is_revised_text = matches!(element.tag(), Tag::Insertion | Tag::Deletion) && !element.content().is_empty();
        let is_anchor =
            element.tag().is_annotation() && !is_revised_text || name.ends_with("RangeEnd") || name == "permEnd";
        // No two controls may have one id, and Word gives one to a control that has none.
        let is_control_id = name == "id" && element.parent().is_some_and(|it| it.local_name() == "sdtPr");
        let is_gone = matches!(element.tag(), Tag::Row | Tag::Cell) && self.old.verdicts().removes(element);
        if is_anchor || is_control_id || is_gone {
            return patches.push(removal(element));
        }
        for (qualified, span) in element.written_attributes() {
            let (key, value) = (qualified.rsplit(':').next().unwrap_or_default(), &element.xml().text()[span.clone()]);
            let new = match (self.old.link(qualified, value), name, key) {
                (Some(link), ..) => {
                    let imported = self.import_link(link);
                    self.checked(imported).unwrap_or_default()
                }
                (_, "hyperlink", "anchor") => self.old.version.bookmark_name(value).unwrap_or(value).into(),
                (_, _, "id" | "ShapeID") if !qualified.contains(':') && is_vml(element) => {
                    format!("{value}_{}", self.token)
                }
                (_, "docPr", "id") => self.drawing_id().to_string(),
                (_, _, "id") if is_revised_text => self.ids.allocate(),
                (_, _, "paraId") => {
                    patches.extend(element.whole_attribute(key).map(|span| (span, String::new())));
                    continue;
                }
                (_, "pStyle" | "rStyle" | "tblStyle" | "basedOn" | "link" | "numId", "val") => {
                    let named = if name == "numId" { &mut self.imports.lists } else { &mut self.imports.styles };
                    named.insert(value.into());
                    self.old.version.names.translate(name, key, value).into()
                }
                _ => self.old.version.names.translate(name, key, value).into(),
            };
            patches.extend((new != value).then_some((span, new)));
        }
        element.children().for_each(|child| self.translate(child, replaced, patches));
    }

    fn import_link(&mut self, link: &Link) -> Result<String, Refusal> {
        let key = (self.target.clone(), self.old.part, link.id.clone());
        if let Some(id) = self.imports.links.get(&key) {
            return Ok(id.clone());
        }
        let old = self.old.version.docx;
        let target = if link.is_external { link.target.clone() } else { self.draft.import(old, &link.target, &[])? };
        // SmartArt's data names its drawing by a relationship of the part that shows it.
        if link.kind() == "diagramData"
            && let Some(data) = old.load(&link.target)?
            && let Some(holder) = data.root().subtree().find(|it| it.local_name() == "dataModelExt")
            && let Some(span) = holder.attribute_span("relId")
            && let Some(drawing) =
                old.link(self.old.part, &data.text()[span.clone()]).filter(|it| it.kind() != "diagramData")
        {
            let id = self.import_link(drawing)?;
            self.draft.patch(&target, |_| vec![(span, id)])?;
        }
        let Link { id, .. } = self.draft.link(&self.target, Link { target, ..link.clone() })?;
        self.imports.links.insert(key, id.clone());
        Ok(id)
    }

    fn drawing_id(&mut self) -> u64 {
        let all = self.new.version.docx.parts.iter().flat_map(|part| part.xml.root().subtree());
        let ids = all.filter(|it| it.local_name() == "docPr").filter_map(|it| it.attribute("id")?.parse::<u64>().ok());
        // Word gives ids at random, up to the largest there is.
        let last = self.imports.last_drawing.get_or_insert_with(|| ids.filter(|id| *id < 1 << 30).max().unwrap_or(0));
        *last += 1;
        *last
    }
}

/// A shape of the old kind, or the embedded file that names one.
fn is_vml(element: Element) -> bool {
    matches!(element.local_name(), "shape" | "rect" | "roundrect" | "oval" | "line" | "group" | "OLEObject")
}

/// What a root lacks for our own markup, and for content from under another root.
pub fn declarations(root: Element, other: Element) -> Vec<Patch> {
    let end = root.span().start + "<".len() + root.head().len();
    let mut declared: HashSet<_> = root.written_attributes().map(|(name, _)| name).collect();
    let theirs = other.written_attributes().filter(|(name, _)| name.starts_with("xmlns"));
    let theirs = theirs.map(|(name, span)| (name, &other.xml().text()[span]));
    let (own, ignored) =
        (root.attribute("Ignorable").unwrap_or_default(), other.attribute("Ignorable").unwrap_or_default());
    let more: String = ignored
        .split_whitespace()
        .filter(|it| !own.split_whitespace().any(|own| own == *it))
        .flat_map(|it| [" ", it])
        .collect();
    let needed = [("xmlns:w", root.xml().word_namespace())].into_iter().chain(theirs);
    let needed = needed.chain((!more.is_empty()).then_some(("xmlns:mc", COMPATIBILITY)));
    let missing: String =
        needed.filter(|(name, _)| declared.insert(name)).map(|(name, uri)| format!(r#" {name}="{uri}""#)).collect();
    match root.attribute_span("Ignorable") {
        Some(span) => vec![(span.end..span.end, more), (end..end, missing)],
        None if more.is_empty() => vec![(end..end, missing)],
        None => vec![(end..end, format!(r#"{missing} mc:Ignorable="{}""#, escape(more.trim())))],
    }
}
