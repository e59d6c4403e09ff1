//! Which styles and lists of the new version stand for those of the old. Programs number them anew when they save.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::version::{Rigour, Version, hash};
use crate::docx::{Docx, Element, MAX_ANCESTORS, Tag, Xml, plain_text};

/// By the old version's ids. What the new version lacks has an id that is free there.
#[derive(Default)]
pub struct Names {
    styles: HashMap<String, String>,
    /// The styles that differ in what no revision covers. The old ones go beside the new, under other names.
    pub forked: HashSet<String>,
    lists: HashMap<String, String>,
    definitions: HashMap<String, String>,
}

impl Names {
    pub fn between(old: &Version, new: &Version) -> Self {
        let mut names = Self { styles: style_ids(old.docx, new.docx), ..Self::default() };
        if old.docx.styles.part.as_ref().map(Xml::text) != new.docx.styles.part.as_ref().map(Xml::text) {
            names.fork_styles(old, new);
        }
        if old.docx.numbering.as_ref().map(Xml::text) != new.docx.numbering.as_ref().map(Xml::text) {
            names.pair_lists(old, new);
        }
        names
    }

    /// The value of an element's attribute, as the new version would have it.
    pub fn translate<'a>(&'a self, element: &str, attribute: &str, value: &'a str) -> &'a str {
        let ids = match (element, attribute) {
            ("pStyle" | "rStyle" | "tblStyle" | "basedOn" | "next" | "link" | "styleLink" | "numStyleLink", "val") => {
                &self.styles
            }
            ("style", "styleId") => &self.styles,
            ("numId", "val") | ("num", "numId") => &self.lists,
            ("abstractNumId", "val") | ("abstractNum", "abstractNumId") => &self.definitions,
            _ => return value,
        };
        ids.get(value).map_or(value, String::as_str)
    }

    fn fork_styles(&mut self, old: &Version, new: &Version) {
        let (old_styles, new_styles) = (styles_by_id(old.docx), styles_by_id(new.docx));
        let prints = |version: &Version, lineage: &[Element], names: &[&str]| {
            let properties = lineage.iter().flat_map(|it| it.children()).filter(|it| names.contains(&it.local_name()));
            properties.filter(|it| !it.content().is_empty()).map(|it| version.story(0).print(it)).collect::<Vec<_>>()
        };
        let differs = |id: &String| {
            let (one, other) = (lineage(&old_styles, id), lineage(&new_styles, self.translate("pStyle", "val", id)));
            let is_paired = |(one, other): &(&Element, &Element)| {
                other.attribute("styleId").as_deref()
                    == one.attribute("styleId").map(|id| self.translate("pStyle", "val", &id).to_owned()).as_deref()
            };
            let paired = one.iter().zip(&other).take_while(is_paired).count();
            let of_tables = ["tblPr", "trPr", "tcPr", "tblStylePr"];
            paired > 0
                && one[0].attribute("default").is_none()
                && (prints(old, &one[paired..], &["pPr", "rPr"]) != prints(new, &other[paired..], &["pPr", "rPr"])
                    || prints(old, &one, &of_tables) != prints(new, &other, &of_tables))
        };
        self.forked = old_styles.keys().filter(|id| old.rigour == Rigour::Exact && differs(id)).cloned().collect();
        for id in &self.forked {
            let mut ids = (1..).map(|number| format!("{id}Original{number}"));
            self.styles.extend(
                ids.find(|it| !new_styles.contains_key(it) && !old_styles.contains_key(it)).map(|it| (id.clone(), it)),
            );
        }
    }

    /// Lists with one definition count on from each other, so no two lists and no two definitions may become one.
    fn pair_lists(&mut self, old: &Version, new: &Version) {
        let [old_lists, new_lists] = [old, new].map(lists);
        let votes = votes(old.docx, new.docx);
        let (mut taken, mut taken_definitions) = (HashSet::new(), HashSet::new());
        let by_vote = |id: &String| votes.get(id).cloned().into_iter().collect();
        let by_id = |id: &String| vec![id.clone()];
        let by_look = |id: &String| {
            let alike = new_lists.iter().filter(|(_, list)| list.print == old_lists[id].print);
            alike.map(|(id, _)| id.clone()).collect()
        };
        for candidates in [&by_vote as &dyn Fn(&String) -> Vec<String>, &by_id, &by_look] {
            for (id, list) in &old_lists {
                let fits = |other: &String| {
                    new_lists.get(other).filter(|_| !taken.contains(other)).is_some_and(|other| {
                        let known = self.definitions.get(&list.definition);
                        let is_free = !taken_definitions.contains(&other.definition);
                        old.rigour == Rigour::Visible
                            || other.print == list.print && known.map_or(is_free, |it| *it == other.definition)
                    })
                };
                if !self.lists.contains_key(id)
                    && let Some(other) = candidates(id).into_iter().find(fits)
                {
                    self.definitions.insert(list.definition.clone(), new_lists[&other].definition.clone());
                    taken_definitions.insert(new_lists[&other].definition.clone());
                    taken.insert(other.clone());
                    self.lists.insert(id.clone(), other);
                }
            }
        }
        let all = new.docx.numbering.iter().flat_map(|xml| xml.root().children());
        let ids = all.filter_map(|it| it.attribute("numId").or(it.attribute("abstractNumId"))?.parse::<u32>().ok());
        let mut free = (u64::from(ids.max().unwrap_or(0)) + 1..).map(|id| id.to_string());
        for (id, list) in old_lists {
            self.lists.entry(id).or_insert_with(|| free.next().unwrap_or_default());
            self.definitions.entry(list.definition).or_insert_with(|| free.next().unwrap_or_default());
        }
    }
}

pub fn styles_by_id(docx: &Docx) -> HashMap<String, Element<'_>> {
    docx.styles.all().filter_map(|it| Some((it.attribute("styleId")?.into(), it))).collect()
}

/// A style, then those that it is based on.
pub fn lineage<'a>(styles: &HashMap<String, Element<'a>>, id: &str) -> Vec<Element<'a>> {
    let all = std::iter::successors(styles.get(id), |style| styles.get(&*style.value("basedOn")?));
    all.take(MAX_ANCESTORS).copied().collect()
}

struct List {
    definition: String,
    print: u64,
}

fn lists(version: &Version) -> BTreeMap<String, List> {
    let all = |name| {
        version.docx.numbering.iter().flat_map(|xml| xml.root().children()).filter(move |it| it.local_name() == name)
    };
    let levels = |it: Element| {
        let counted = it.children().filter(|it| matches!(it.local_name(), "lvl" | "lvlOverride" | "numStyleLink"));
        hash(counted.map(|it| version.story(0).print(it)).collect::<Vec<_>>())
    };
    let definitions: HashMap<_, _> = all("abstractNum").map(|it| (it.attribute("abstractNumId"), levels(it))).collect();
    let list = |it: Element| {
        let print = hash((definitions.get(&it.value("abstractNumId")), levels(it)));
        Some((it.attribute("numId")?.into(), List { definition: it.value("abstractNumId")?.into(), print }))
    };
    all("num").filter_map(list).collect()
}

/// For each old list, the new one that has most of its paragraphs.
fn votes(old: &Docx, new: &Docx) -> HashMap<String, String> {
    let items = |docx: &Docx| {
        let item = |paragraph: Element| {
            let list = paragraph.child(Tag::ParagraphProperties)?.named("numPr")?.value("numId")?.into_owned();
            Some((hash(paragraph.subtree().map(plain_text).collect::<String>()), list))
        };
        (0..docx.nodes.len()).filter_map(|node| item(docx.copies_of(node).next()?)).collect::<HashMap<_, _>>()
    };
    let (new, mut counts) = (items(new), BTreeMap::<_, usize>::new());
    for (text, list) in items(old) {
        new.get(&text).into_iter().for_each(|other| *counts.entry((list.clone(), other.clone())).or_default() += 1);
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| *count);
    counts.into_iter().map(|(lists, _)| lists).collect()
}

/// Word derives a style's id from its name in the user's language.
fn style_ids(old: &Docx, new: &Docx) -> HashMap<String, String> {
    let named = |docx: &Docx| {
        let style = |it: Element| Some((it.value("name")?.to_lowercase(), it.attribute("styleId")?.into_owned()));
        docx.styles.all().filter_map(style).collect::<HashMap<_, _>>()
    };
    let new = named(new);
    named(old).into_iter().filter_map(|(name, id)| Some((id, new.get(&name)?.clone()))).collect()
}
