//! What nothing on the page uses: parts, notes, headers and building blocks, and the paths that pictures came from.

use std::collections::HashSet;

use super::{Scrubber, short};
use crate::docx::{Element, Link, Part, Tag, plain_text, removal};
use crate::redline::remove_comments;
use crate::refusal::Refusal;

/// Kinds of relationship that only the sender's side has a use for, and what each leads to.
const PRIVATE: [(&str, &str); 9] = [
    ("thumbnail", "a picture of the first page"),
    ("people", "the list of reviewers, with their addresses"),
    ("documenttasks", "the tasks that were assigned in comments"),
    ("intelligence", "the record of Word's suggestions"),
    ("webextensiontaskpanes", "the state of add-ins"),
    ("classificationlabels", "the sensitivity label"),
    ("keyMapCustomizations", "keyboard shortcuts"),
    ("printerSettings", "a printer's settings"),
    ("origin", "a digital signature, which no changed file passes"),
];
/// Kinds that count only while the text names them.
const NAMED: [&str; 9] =
    ["image", "hyperlink", "header", "footer", "oleObject", "package", "chart", "control", "aFChunk"];

impl Scrubber<'_> {
    pub(super) fn remove_leftovers(&mut self) -> Result<(), Refusal> {
        let (docx, main) = (self.docx, self.docx.part_name(0));
        self.remove_unshown_margins()?;
        self.remove_unanchored()?;
        self.remove_building_blocks()?;
        let orphans = self.draft.unreachable_in_source()?;
        self.removed.extend(orphans.iter().map(|name| format!("the orphaned part {name}")));

        let private =
            |link: &Link| PRIVATE.iter().find(|(kind, _)| *kind == link.kind()).map(|(_, said)| Some(said.to_string()));
        self.unlink("", private)?;
        self.unlink(&main, private)?;
        let comments = docx.related("comments").map(String::from);
        for name in (0..docx.parts.len()).map(|part| docx.part_name(part)).chain(comments) {
            let links = docx.links(&name)?;
            if links.iter().any(|it| NAMED.contains(&it.kind()) || it.kind() == "printerSettings") {
                self.remove_picture_paths(&name)?;
                let used = self.draft.quoted_in(&name)?;
                let is_unused = |link: &Link| NAMED.contains(&link.kind()) && !used.contains(&link.id);
                self.unlink(&name, |link| {
                    is_unused(link).then(|| Some(format!("the unused {} {}", link.kind(), short(&link.target))))
                })?;
                self.kept.extend(links.iter().filter(|it| !is_unused(it)).filter_map(unexamined));
                for chart in links.iter().filter(|it| it.kind() == "chart" && !is_unused(it)) {
                    self.kept.extend(docx.links(&chart.target)?.iter().filter_map(unexamined));
                }
            }
        }
        let spare = self.draft.unreachable()?;
        self.draft.drop_entries(spare)
    }

    /// Cuts the relationships of a part for which `goes` gives something, which is what to say of each.
    pub(super) fn unlink(
        &mut self,
        source: &str,
        goes: impl Fn(&Link) -> Option<Option<String>>,
    ) -> Result<(), Refusal> {
        self.draft.unlink(source, |link| goes(link).map(|said| self.removed.extend(said)).is_some())
    }

    /// A header for first or even pages keeps its text while it is switched off.
    fn remove_unshown_margins(&mut self) -> Result<(), Refusal> {
        let docx = self.docx;
        let settings = docx.related("settings").map(|name| docx.load(name)).transpose()?.flatten();
        let has_even =
            settings.as_ref().and_then(|it| it.root().named("evenAndOddHeaders")).is_some_and(Element::is_on);
        let is_spare = |section: Element, has_first: bool| {
            let is_off = move |it: &Element| match it.attribute("type").as_deref() {
                Some("first") => !has_first,
                Some("even") => !has_even,
                _ => false,
            };
            let has_content = |it: &Element| {
                let part = it.attribute("id").and_then(|id| docx.part_named(&docx.link(0, &id)?.target));
                part.is_some_and(|part| docx.parts[part].xml.root().outermost(Tag::Run).next().is_some())
            };
            let spare =
                section.children().filter(|it| it.local_name().ends_with("Reference") && is_off(it) && has_content(it));
            spare.chain(section.named("printerSettings")).map(removal).collect::<Vec<_>>()
        };
        let patches = |root: Element| {
            let has_first = root.outermost(Tag::Section).any(|it| it.named("titlePg").is_some_and(Element::is_on));
            root.outermost(Tag::Section).flat_map(|it| is_spare(it, has_first)).collect::<Vec<_>>()
        };
        if patches(docx.parts[0].xml.root()).is_empty() {
            Ok(())
        } else {
            self.draft.patch(&docx.part_name(0), patches)
        }
    }

    /// Notes and comments that nothing in the text leads to.
    fn remove_unanchored(&mut self) -> Result<(), Refusal> {
        let docx = self.docx;
        let is_note = |it: &Element| it.tag() == Tag::Note && it.attribute("type").is_none_or(|kind| kind == "normal");
        let mut gone = Vec::new();
        for (part, Part { xml, .. }) in
            docx.parts.iter().enumerate().filter(|(_, it)| it.xml.root().children().any(|it| is_note(&it)))
        {
            let name = xml.root().local_name().trim_end_matches('s').to_owned() + "Reference";
            let all = docx
                .parts
                .iter()
                .flat_map(|it| it.xml.root().subtree())
                .filter(|it| it.tag() == Tag::Other && it.local_name() == name);
            let anchored: HashSet<_> = all.filter_map(|it| it.attribute("id")).collect();
            let is_loose = |it: &Element| is_note(it) && it.attribute("id").is_none_or(|id| !anchored.contains(&id));
            for note in xml.root().children().filter(is_loose) {
                gone.push((part, note.span()));
                self.removed
                    .push(format!("the unused note {}", short(&note.subtree().map(plain_text).collect::<String>())));
            }
            self.draft.remove_children(&docx.part_name(part), is_loose)?;
        }
        let comments = docx.comments()?;
        let is_anchored = |index: usize| {
            comments[index].reference.is_some_and(|(part, id)| {
                !gone.iter().any(|(of, span)| *of == part && span.contains(&docx.parts[part].xml.get(id).span().start))
            })
        };
        let loose = (0..comments.len()).filter(|index| !is_anchored(comments[*index].parent.unwrap_or(*index)));
        let loose: Vec<_> = loose.map(|index| &comments[index]).collect();
        self.removed
            .extend(loose.iter().map(|it| format!("the comment {}, which is attached to nothing", short(&it.text))));
        remove_comments(&mut self.draft, loose.iter().map(|it| it.id.clone()).collect())
    }

    /// A template's stock clauses. Those that controls show as placeholders stay.
    fn remove_building_blocks(&mut self) -> Result<(), Refusal> {
        let Some(name) = self.docx.related("glossaryDocument") else { return Ok(()) };
        let all =
            self.docx.parts.iter().flat_map(|part| part.xml.root().subtree()).filter(|it| it.local_name() == "docPart");
        let used: HashSet<_> = all.filter_map(|it| it.attribute("val")).collect();
        self.draft.patch(name, |root| {
            let Some(blocks) = root.named("docParts") else { return Vec::new() };
            let is_unused = |it: &Element| {
                it.named("docPartPr").and_then(|it| it.value("name")).is_none_or(|name| !used.contains(&name))
            };
            let unused: Vec<_> = blocks.children().filter(is_unused).collect();
            self.removed.extend((!unused.is_empty()).then(|| format!("{} unused building block(s)", unused.len())));
            if unused.len() == blocks.children().count() {
                vec![removal(blocks)]
            } else {
                unused.into_iter().map(removal).collect()
            }
        })
    }

    /// Word puts the path of a picture's file where its description goes.
    fn remove_picture_paths(&mut self, name: &str) -> Result<(), Refusal> {
        let is_path = |text: &str| {
            text.get(1..3) == Some(":\\")
                || ["\\\\", "/", "file:", "Macintosh HD:"].iter().any(|it| text.starts_with(it))
        };
        let paths = |root: Element| {
            let labelled = root.subtree().filter(|it| {
                it.tag() == Tag::Other && matches!(it.local_name(), "docPr" | "cNvPr" | "shape" | "imagedata")
            });
            let labels = labelled.flat_map(|it| {
                ["descr", "name", "title", "alt"].map(|key| it.attribute(key).zip(it.attribute_span(key)))
            });
            labels
                .flatten()
                .filter(|(text, _)| is_path(text))
                .map(|(text, span)| (text.into_owned(), span))
                .collect::<Vec<_>>()
        };
        if self.docx.part_named(name).is_some_and(|part| paths(self.docx.parts[part].xml.root()).is_empty()) {
            return Ok(());
        }
        self.draft.patch(name, |root| {
            let found = paths(root)
                .into_iter()
                .inspect(|(path, _)| self.removed.push(format!("a picture's path {}", short(path))));
            found.map(|(_, span)| (span, String::new())).collect()
        })
    }
}

fn unexamined(link: &Link) -> Option<String> {
    let is_local = link.is_external
        && !["http:", "https:", "mailto:", "#"].iter().any(|it| link.target.to_lowercase().starts_with(it));
    match link.kind() {
        _ if is_local => Some(format!("a link to {}", short(&link.target))),
        "oleObject" | "package" | "aFChunk" if !link.is_external => {
            Some(format!("the embedded file {}, with all that is in it", link.target))
        }
        _ => None,
    }
}
