//! Document properties, variables and data stores, and the settings that name files of the sender's.

use std::collections::HashSet;

use super::{Scrubber, short};
use crate::docx::{Binding, Docx, Element, Patch, Tag, relationship_type, removal};
use crate::refusal::Refusal;

/// A built-in property's element, the field that shows it, and its name in a `DOCPROPERTY` field.
const BUILT_IN: [(&str, &str, &str); 16] = [
    ("creator", "AUTHOR", "Author"),
    ("title", "TITLE", "Title"),
    ("subject", "SUBJECT", "Subject"),
    ("keywords", "KEYWORDS", "Keywords"),
    ("description", "COMMENTS", "Comments"),
    ("category", "", "Category"),
    ("lastModifiedBy", "LASTSAVEDBY", "LastSavedBy"),
    ("created", "CREATEDATE", "CreateTime"),
    ("modified", "SAVEDATE", "LastSavedTime"),
    ("lastPrinted", "PRINTDATE", "LastPrinted"),
    ("revision", "REVNUM", "RevisionNumber"),
    ("Company", "", "Company"),
    ("Manager", "", "Manager"),
    ("Template", "TEMPLATE", "Template"),
    ("TotalTime", "EDITTIME", "TotalEditingTime"),
    ("HyperlinkBase", "", "HyperlinkBase"),
];
/// Counts and switches that say nothing of anyone. Readers lay a page out by the application that made it.
const HARMLESS: &str = "Application AppVersion Pages Words Characters CharactersWithSpaces Lines Paragraphs DocSecurity \
    ScaleCrop LinksUpToDate SharedDoc HyperlinksChanged language";
/// The settings that the schema has before `w:trackRevisions`.
const BEFORE_TRACKING: &str = "writeProtection view zoom removePersonalInformation removeDateAndTime \
    doNotDisplayPageBoundaries displayBackgroundShape printPostScriptOverText printFractionalCharacterWidth \
    printFormsData embedTrueTypeFonts embedSystemFonts saveSubsetFonts saveFormsData mirrorMargins alignBordersAndEdges \
    bordersDoNotSurroundHeader bordersDoNotSurroundFooter gutterAtTop hideSpellingErrors hideGrammaticalErrors \
    activeWritingStyle proofState formsDesign attachedTemplate linkStyles stylePaneFormatFilter stylePaneSortMethod \
    documentType mailMerge revisionView";

/// What the fields and controls on the page take their text from.
#[derive(Default)]
struct Uses {
    /// Each field's name and first argument, in upper case.
    fields: HashSet<(String, String)>,
    bindings: HashSet<Binding>,
    has_repeating_section: bool,
}

impl Scrubber<'_> {
    pub(super) fn remove_properties(&mut self) -> Result<(), Refusal> {
        let (docx, uses) = (self.docx, Uses::of(self.docx));
        for link in docx.links("")?.into_iter().filter(|it| it.kind().to_lowercase().ends_with("properties")) {
            self.draft.patch(&link.target, |root| {
                let bound = uses.bound_in(docx, &link.target, root);
                let is_harmless = |it: &Element| HARMLESS.split_whitespace().any(|name| name == it.local_name());
                let private = root.children().filter(|it| !is_harmless(it)).filter_map(|property| {
                    let (name, value) =
                        (property.attribute("name").unwrap_or(property.local_name().into()), values(property));
                    let is_used = uses.shows(&name) || bound.iter().any(|it| it.id == property.id || it.id == root.id);
                    let is_telling = !value.is_empty() && !matches!(&*name, "HeadingPairs" | "TitlesOfParts");
                    let said = is_telling.then(|| format!("the property {name}: {}", short(&value)));
                    if is_used { &mut self.kept } else { &mut self.removed }.extend(said);
                    (!is_used).then(|| removal(property))
                });
                private.collect()
            })?;
        }
        let glossary = docx.related("glossaryDocument").map(|name| docx.links(name)).transpose()?.unwrap_or_default();
        let of_glossary = glossary.iter().filter(|it| it.kind() == "settings").map(|it| it.target.as_str());
        docx.related("settings")
            .into_iter()
            .chain(of_glossary)
            .try_for_each(|name| self.remove_settings(name, &uses))?;
        self.remove_stores(&uses)
    }

    pub(super) fn turn_tracking_on(&mut self) -> Result<(), Refusal> {
        let main = &self.docx.parts[0].xml;
        let namespace = format!(r#" xmlns:w="{}""#, main.word_namespace());
        let name = self.draft.related(&relationship_type(main, "settings"), &format!("<w:settings{namespace}/>"))?;
        self.draft.remove_children(&name, |it| it.local_name() == "trackRevisions")?;
        self.draft.patch(&name, |root| {
            let switch = format!("<w:trackRevisions{}/>", if root.prefix() == "w:" { "" } else { &namespace });
            let earlier =
                root.children().filter(|it| BEFORE_TRACKING.split_whitespace().any(|name| name == it.local_name()));
            let at = earlier.last().map_or(root.content_span().start, |it| it.span().end);
            vec![if root.content().is_empty() { root.refilled(switch) } else { (at..at, switch) }]
        })
    }

    fn remove_settings(&mut self, name: &str, uses: &Uses) -> Result<(), Refusal> {
        self.draft.patch(name, |root| {
            // Without a template of its own, `linkStyles` would take the styles of the recipient's.
            let names_files = |it: &Element| {
                matches!(it.local_name(), "attachedTemplate" | "linkStyles" | "mailMerge" | "saveThroughXslt")
            };
            let mut patches: Vec<Patch> = root.children().filter(names_files).map(removal).collect();
            self.removed.extend(root.named("mailMerge").map(|_| "the link to a mail merge's data".into()));
            let Some(variables) = root.named("docVars") else { return patches };
            let is_used = |it: &Element| uses.has("DOCVARIABLE", &it.attribute("name").unwrap_or_default());
            for variable in variables.children() {
                let [name, value] = ["name", "val"].map(|key| variable.attribute(key).unwrap_or_default());
                if is_used(&variable) { &mut self.kept } else { &mut self.removed }
                    .push(format!("the variable {name}: {}", short(&value)));
            }
            match variables.children().any(|it| is_used(&it)) {
                true => patches.extend(variables.children().filter(|it| !is_used(it)).map(removal)),
                false => patches.push(removal(variables)),
            }
            patches
        })?;
        self.unlink(name, |link| {
            let said = if link.kind() == "attachedTemplate" { "the template's path" } else { "the path" };
            Some(Some(format!("{said} {}", short(&link.target))))
        })
    }

    /// Document management systems keep their records in these.
    fn remove_stores(&mut self, uses: &Uses) -> Result<(), Refusal> {
        let (docx, mut unused) = (self.docx, Vec::new());
        for link in docx.links(&docx.part_name(0))?.into_iter().filter(|it| it.kind() == "customXml") {
            let store = docx.load(&link.target).ok().flatten();
            let root = store.as_ref().map(|it| it.root());
            let bound = root.map(|root| uses.bound_in(docx, &link.target, root)).unwrap_or_default();
            let is_cited = uses.fields.iter().any(|(name, _)| name == "CITATION" || name == "BIBLIOGRAPHY");
            let has_sources = is_cited && root.is_some_and(|it| it.local_name() == "Sources");
            let is_free = |it: &Element| {
                it.children().next().is_none() && !bound.iter().any(|bound| bound.span().contains(&it.span().start))
            };
            let free: Vec<_> = root
                .into_iter()
                .flat_map(Element::subtree)
                .filter(|it| is_free(it) && !it.content().trim().is_empty())
                .collect();
            let text = free.iter().map(|it| it.characters()).collect::<Vec<_>>().join(", ");
            let said = (!text.is_empty() || root.is_none_or(|it| bound.is_empty() && it.children().next().is_some()))
                .then(|| format!("stored data in {}: {}", link.target, short(&text)));
            match (bound.is_empty(), has_sources || uses.has_repeating_section && !bound.is_empty()) {
                (_, true) => self.kept.extend(said),
                (true, _) => unused.push((link.target, said)),
                (false, _) => {
                    self.removed.extend(said);
                    self.draft
                        .patch(&link.target, |_| free.iter().map(|it| (it.content_span(), String::new())).collect())?;
                }
            }
        }
        self.unlink(&docx.part_name(0), |link| Some(unused.iter().find(|(name, _)| *name == link.target)?.1.clone()))
    }
}

impl Uses {
    fn of(docx: &Docx) -> Self {
        let (mut uses, mut instructions) = (Self::default(), String::new());
        for element in docx.parts.iter().filter(|_| docx.may_have_ties).flat_map(|part| part.xml.root().subtree()) {
            match element.tag() {
                Tag::FieldInstruction => instructions += &element.characters(),
                Tag::FieldCharacter => instructions.push('\0'),
                Tag::SimpleField => instructions += &format!("\0{}\0", element.attribute("instr").unwrap_or_default()),
                Tag::ContentControl => {
                    let properties = element.named("sdtPr");
                    let binding = properties.and_then(|it| Binding::read(it.named("dataBinding")?));
                    uses.has_repeating_section |=
                        binding.is_some() && properties.is_some_and(|it| it.named("repeatingSection").is_some());
                    uses.bindings.extend(binding);
                }
                _ => {}
            }
        }
        for instruction in instructions.to_uppercase().split('\0').map(str::trim) {
            let (name, rest) = instruction
                .split_once(char::is_whitespace)
                .map_or((instruction, ""), |(name, rest)| (name, rest.trim_start()));
            let argument =
                rest.strip_prefix('"').map_or(rest.split_whitespace().next(), |quoted| quoted.split('"').next());
            uses.fields.insert((name.into(), argument.unwrap_or_default().into()));
        }
        uses
    }

    fn has(&self, field: &str, argument: &str) -> bool {
        self.fields.contains(&(field.into(), argument.to_uppercase()))
    }

    fn shows(&self, property: &str) -> bool {
        match BUILT_IN.iter().find(|(element, ..)| *element == property) {
            Some((_, field, name)) => {
                let is_named =
                    self.has("DOCPROPERTY", name) || self.has("DOCPROPERTY", property) || self.has("INFO", field);
                is_named || !field.is_empty() && self.fields.iter().any(|(used, _)| used == field)
            }
            None => self.has("DOCPROPERTY", property),
        }
    }

    fn bound_in<'a>(&self, docx: &Docx, name: &str, root: Element<'a>) -> Vec<Element<'a>> {
        self.bindings.iter().filter_map(|binding| binding.used_in(docx, name, root)).collect()
    }
}

fn values(property: Element) -> String {
    let leaves = property.subtree().filter(|it| it.children().next().is_none()).map(Element::characters);
    leaves.filter(|it| !it.trim().is_empty()).collect::<Vec<_>>().join(", ")
}
