//! What a document says and how it looks, without the ids and names that two files may choose differently.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::{Branch, EVERYONE, Element, Package, Verdict, resolve, text};

const IGNORED: &str = "bookmarkStart bookmarkEnd commentRangeStart commentRangeEnd commentReference proofErr permStart \
    permEnd lastRenderedPageBreak effectExtent shapetype nsid tmpl placeholder sdtEndPr";
const IGNORED_ATTRIBUTES: &str = "paraId textId anchorId editId gfxdata spid tplc history ShapeID ObjectID Ignorable";
const PROPERTIES: [&str; 8] = ["w:rPr", "w:pPr", "w:tblPr", "w:tblPrEx", "w:trPr", "w:tcPr", "w:sectPr", "w:sdtPr"];

const TARGET: &str = "the bookmark in";

struct Reader {
    package: Package,
    styles: Element,
    numbering: Element,
    /// The headers and footers of the last section, which the next inherits.
    margins: BTreeMap<String, Vec<String>>,
    /// In the order of their first use.
    lists: Vec<String>,
    out: Vec<String>,
}

impl Package {
    /// The first way in which this, with all revisions decided so, differs from `expected` with all accepted.
    pub fn departure(&self, verdict: Verdict, expected: &Self) -> Option<String> {
        self.departure_by(EVERYONE, verdict, expected)
    }

    /// The same with only one author's revisions decided so, and the others accepted.
    pub fn departure_by(&self, author: &str, verdict: Verdict, expected: &Self) -> Option<String> {
        let (actual, expected) = (self.meaning(author, verdict), expected.meaning(EVERYONE, Verdict::Accept));
        // No revision takes a bookmark out of a paragraph that stays, so a broken reference may be mended.
        let is_mended = |index: usize| {
            expected.get(index).is_some_and(|it| it == TARGET)
                && actual.get(index).is_some_and(|it| it.starts_with(TARGET))
        };
        let index = (0..expected.len().max(actual.len()))
            .find(|&index| expected.get(index) != actual.get(index) && !is_mended(index))?;
        let around = |all: &[String]| all[index.saturating_sub(4)..all.len().min(index + 3)].join("\n    ");
        Some(format!("after {verdict:?}, expected\n    {}\nbut found\n    {}", around(&expected), around(&actual)))
    }

    fn meaning(&self, author: &str, verdict: Verdict) -> Vec<String> {
        let package = self.resolved(author, verdict).resolved(EVERYONE, Verdict::Accept);
        let [styles, numbering] = ["styles", "numbering"].map(|kind| {
            let part =
                package.linked("word/document.xml", |link| link.attributes["Type"].ends_with(&format!("/{kind}")));
            let mut root = part.and_then(|name| package.parsed(&name)).unwrap_or_default();
            resolve::resolve(&mut root, author, verdict);
            root
        });
        let (name, root) = package.stories.iter().find(|(_, root)| root.name == "w:document").unwrap();
        let (name, body) = (name.clone(), root.child("w:body").unwrap().clone());
        let mut reader =
            Reader { package, styles, numbering, margins: BTreeMap::new(), lists: Vec::new(), out: Vec::new() };
        reader.element(&body, &name, "");
        reader.out
    }

    fn parsed(&self, name: &str) -> Option<Element> {
        self.entries.iter().find(|(known, _)| known == name).map(|(name, bytes)| Element::parse(name, bytes))
    }

    /// The name of a part, or an address.
    fn linked(&self, source: &str, is_it: impl Fn(&Element) -> bool) -> Option<String> {
        let (folder, file) = source.rsplit_once('/')?;
        let link = self.parsed(&format!("{folder}/_rels/{file}.rels"))?.children.into_iter().find(is_it)?;
        let target = link.attribute("Target")?;
        Some(match (link.attribute("TargetMode"), target.strip_prefix('/'), target.strip_prefix("../")) {
            (Some("External"), ..) => target.into(),
            (_, Some(absolute), _) => absolute.into(),
            (.., Some(above)) => {
                format!("{}/{above}", folder.rsplit_once('/').map_or("", |it| it.0)).trim_start_matches('/').into()
            }
            _ => format!("{folder}/{target}"),
        })
    }
}

impl Reader {
    /// `context` has the properties of the run, and the links around it.
    fn element(&mut self, element: &Element, part: &str, context: &str) {
        let local = local(&element.name);
        match element.name.as_str() {
            _ if IGNORED.split_whitespace().any(|it| it == local) => {}
            "w:r" => {
                let look =
                    self.apart(|reader| element.child("w:rPr").into_iter().for_each(|it| reader.element(it, part, "")));
                let content = element.children.iter().filter(|it| it.name != "w:rPr");
                content.for_each(|it| self.element(it, part, &format!("{context}{}", look.concat())));
            }
            "w:t" => self.out.extend(element.text.chars().map(|it| format!("{it:?} {context}"))),
            "w:instrText" => self.instruction(&element.text),
            "w:fldChar" => self.out.push(format!("field {}", element.attributes["w:fldCharType"])),
            "w:fldSimple" => {
                self.out.push("field begin".into());
                self.instruction(&element.attributes["w:instr"]);
                self.out.push("field separate".into());
                element.children.iter().for_each(|it| self.element(it, part, context));
                self.out.push("field end".into());
            }
            "w:hyperlink" | "w:smartTag" => {
                let context = format!("{context}{}", self.tag(element, part));
                element
                    .children
                    .iter()
                    .filter(|it| it.name != "w:smartTagPr")
                    .for_each(|it| self.element(it, part, &context));
            }
            "w:footnoteReference" | "w:endnoteReference" => {
                let is_it = |it: &&Element| {
                    element.name.starts_with(&it.name) && it.attribute("w:id") == element.attribute("w:id")
                };
                let note = self
                    .package
                    .stories
                    .iter()
                    .find_map(|(name, root)| Some((name.clone(), root.children.iter().find(is_it)?.clone())));
                let (name, note) = note.unwrap_or_else(|| panic!("{} leads nowhere", element.name));
                self.out.push(format!("{} {context}", element.name));
                let has_runs = note.descendants().any(|it| it.name == "w:r");
                note.children.iter().filter(|_| has_runs).for_each(|it| self.element(it, &name, ""));
            }
            "w:pStyle" | "w:rStyle" | "w:tblStyle" => self.style(&element.attributes["w:val"], 0),
            "w:numId" => self.list(&element.attributes["w:val"]),
            "w:id" | "w:headerReference" | "w:footerReference" => {}
            "mc:AlternateContent" => element.children.iter().take(1).for_each(|it| self.element(it, part, context)),
            name if PROPERTIES.contains(&name) => {
                let mut settings: Vec<_> = element
                    .children
                    .iter()
                    .map(|it| self.apart(|reader| reader.element(it, part, "")).concat())
                    .collect();
                settings.retain(|it| !it.is_empty());
                settings.sort();
                if name == "w:sectPr" {
                    settings.extend(self.margins_of(element, part));
                }
                self.out.extend(settings.into_iter().map(|it| format!("{local}({it})")));
            }
            _ => {
                self.out.push(format!("{}{} {context}", self.tag(element, part), element.text.trim()));
                // A paragraph's properties belong to its mark.
                let (properties, content): (Vec<_>, Vec<_>) =
                    element.children.iter().partition(|it| it.name == "w:pPr");
                content.into_iter().chain(properties).for_each(|it| self.element(it, part, ""));
                self.out.push(format!("</{local}>"));
            }
        }
    }

    /// A bookmark's name stands for the paragraph that has it.
    fn instruction(&mut self, text: &str) {
        for word in text.split_whitespace() {
            let has_it = |it: &&Element| {
                it.children
                    .iter()
                    .flat_map(|it| [it].into_iter().chain(&it.children))
                    .any(|it| it.attribute("w:name") == Some(word))
            };
            let paragraphs = if word.starts_with("_Ref") { self.package.all("w:p") } else { Vec::new() };
            let target = paragraphs.into_iter().find(has_it).map(|it| text::paragraphs(it, Branch::Choice).remove(0));
            match (word.starts_with("_Ref"), target) {
                (true, target) => {
                    self.out.push(format!("{TARGET}{}", target.map(|it| format!(" {it:?}")).unwrap_or_default()))
                }
                _ => self.out.extend(word.chars().map(|it| format!("code {it:?}"))),
            }
        }
    }

    fn margins_of(&mut self, section: &Element, part: &str) -> Vec<String> {
        for reference in section.children.iter().filter(|it| it.name.ends_with("Reference")) {
            let id = reference.attributes.iter().find(|(name, _)| name.ends_with("}id")).map(|(_, id)| id.as_str());
            let name = self.package.linked(part, |link| link.attribute("Id") == id).unwrap();
            let root = self.package.stories[&name].clone();
            let mut content = self.apart(|reader| root.children.iter().for_each(|it| reader.element(it, &name, "")));
            // No revision takes a header away, so an empty one stands for none.
            if !root.descendants().any(|it| it.name == "w:r" && it.children.iter().any(|it| it.name != "w:rPr")) {
                content.clear();
            }
            self.margins
                .insert(format!("{} {}", reference.name, reference.attribute("w:type").unwrap_or("default")), content);
        }
        self.margins.iter().flat_map(|(slot, content)| content.iter().map(move |it| format!("{slot}: {it}"))).collect()
    }

    fn style(&mut self, id: &str, depth: usize) {
        let Some(style) = self.styles.children.iter().find(|it| it.attribute("w:styleId") == Some(id)).cloned() else {
            return;
        };
        let name = style.child("w:name").filter(|_| depth == 0).map(|it| it.attributes["w:val"].to_lowercase());
        self.out.extend(name.map(|name| format!("style {}", name.trim_end_matches(" (original)"))));
        style
            .children
            .iter()
            .filter(|it| it.is_any(&["w:pPr", "w:rPr", "w:tblPr", "w:tblStylePr"]))
            .for_each(|it| self.element(it, "", ""));
        style
            .child("w:basedOn")
            .filter(|_| depth < 9)
            .into_iter()
            .for_each(|base| self.style(&base.attributes["w:val"], depth + 1));
    }

    /// Which list it is, which it counts on from, and how it numbers.
    fn list(&mut self, id: &str) {
        let find = |name: &str, key: &str, id: &str| {
            self.numbering.children.iter().find(|it| it.name == name && it.attribute(key) == Some(id))
        };
        let Some(list) = find("w:num", "w:numId", id) else { return self.out.push("no list".into()) };
        let definition = &list.child("w:abstractNumId").unwrap().attributes["w:val"];
        let all = find("w:abstractNum", "w:abstractNumId", definition)
            .into_iter()
            .chain([list])
            .flat_map(Element::descendants);
        let levels = all.filter(|it| it.is_any(&["w:numFmt", "w:lvlText", "w:start", "w:startOverride"]));
        let levels: Vec<_> = levels.map(|it| it.attribute("w:val")).collect();
        let order = [format!("list {id}"), format!("definition {definition}")].map(|name| {
            self.lists.iter().position(|it| *it == name).unwrap_or_else(|| {
                self.lists.push(name);
                self.lists.len() - 1
            })
        });
        self.out.push(format!("list {order:?} {:x}", digest(levels)));
    }

    fn tag(&self, element: &Element, part: &str) -> String {
        let is_labelled =
            ["docPr", "cNvPr", "shape", "rect", "roundrect", "oval", "line", "group"].contains(&local(&element.name));
        let attributes = element.attributes.iter().filter_map(|(name, value)| {
            let key = local(name);
            let is_ignored = IGNORED_ATTRIBUTES.split(' ').any(|it| it == key)
                || key.starts_with("rsid")
                || name == "xml:space"
                || element.name.starts_with("w:") && name.starts_with('{') && !name.contains("/relationships}");
            let value = match value.as_str() {
                _ if is_ignored || is_labelled && matches!(name.as_str(), "id" | "name") => return None,
                id if name.contains("/relationships}") && !id.is_empty() || key == "relid" => {
                    let target = self.package.linked(part, |link| link.attribute("Id") == Some(id));
                    let target = target.unwrap_or_else(|| panic!("{part} has no relationship {id}"));
                    let file = self.package.entries.iter().find(|(name, _)| *name == target);
                    // SmartArt's data names a relationship of its part's.
                    file.map_or(target, |(_, bytes)| {
                        format!(
                            "{:x}",
                            digest(&bytes[..bytes.windows(6).position(|it| it == b"relId=").unwrap_or(bytes.len())])
                        )
                    })
                }
                "1" | "true" | "on" if key == "val" => return None,
                "false" | "off" if key == "val" => "0".into(),
                other => other.into(),
            };
            Some(format!(" {key}={value}"))
        });
        format!("<{}{}>", local(&element.name), attributes.collect::<String>())
    }

    fn apart(&mut self, read: impl FnOnce(&mut Self)) -> Vec<String> {
        let start = self.out.len();
        read(self);
        self.out.split_off(start)
    }
}

fn local(name: &str) -> &str {
    name.rsplit(['}', ':']).next().unwrap()
}

fn digest(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
