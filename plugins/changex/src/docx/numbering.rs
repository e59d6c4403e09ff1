//! Works out list numbers, which a Word file does not store.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde::Serialize;

use super::numerals::numeral;
use super::{Element, Style, Styles, Tag, Xml};

const LEVELS: usize = 9;
/// Word's own dialog allows less.
const MAX_PATTERN: usize = 255;

/// The lists of `numbering.xml`, by `w:numId`.
#[derive(Default)]
pub struct Lists(HashMap<u32, List>);

#[derive(Clone, Default)]
struct List {
    /// Lists with one definition count on from each other.
    definition: u32,
    levels: [Option<Rc<Level>>; LEVELS],
    start_overrides: [Option<u32>; LEVELS],
}

struct Level {
    start: u32,
    format: String,
    /// Such as `%1.%2`.
    pattern: String,
    all_digits: bool,
    /// The count starts again after an item of one of this many top levels.
    restarted_by: Option<usize>,
    style: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct Number {
    /// As Word shows it, such as "4.2" or "(a)".
    pub number: String,
    /// As people cite it, such as "4.2(a)", where that says more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clause: Option<String>,
}

/// The state of all lists at some point of a story.
#[derive(Default)]
pub struct Counters {
    /// By definition: each level's last value and citation.
    counts: HashMap<u32, [Option<(u32, String)>; LEVELS]>,
    started: HashSet<(u32, usize)>,
}

impl Lists {
    pub fn read(xml: &Xml) -> Self {
        let all = |name: &'static str| xml.root().children().filter(move |child| child.local_name() == name);
        let id = |element: Element, name| element.attribute(name)?.parse::<u32>().ok();
        let by_style: HashMap<_, _> = all("abstractNum").filter_map(|it| Some((it.value("styleLink")?, it))).collect();
        let mut definitions = HashMap::new();
        for element in all("abstractNum") {
            let linked = element.value("numStyleLink").and_then(|style| by_style.get(&style).copied());
            let linked = linked.unwrap_or(element);
            let mut list = List { definition: id(linked, "abstractNumId").unwrap_or_default(), ..List::default() };
            for (depth, level) in linked.children().filter_map(|level| Some((depth(level)?, level))) {
                list.levels[depth] = Some(Level::read(level));
            }
            definitions.insert(id(element, "abstractNumId"), list);
        }
        let list = |element: Element| {
            let mut list = definitions.get(&element.value("abstractNumId")?.parse().ok())?.clone();
            for (depth, change) in element.children().filter_map(|change| Some((depth(change)?, change))) {
                list.start_overrides[depth] = change.value("startOverride").and_then(|start| start.parse().ok());
                list.levels[depth] = change.named("lvl").map(Level::read).or(list.levels[depth].take());
            }
            Some((id(element, "numId").filter(|id| *id != 0)?, list))
        };
        Self(all("num").filter_map(list).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn definition(&self, id: u32) -> Option<u32> {
        self.0.get(&id).map(|list| list.definition)
    }

    /// The depth and the kind of numeral of an item that shows a number or a bullet.
    pub fn shape(&self, (id, depth): (u32, usize)) -> Option<(usize, &str)> {
        let level = self.0.get(&id)?.levels.get(depth)?.as_ref()?;
        (level.format != "none" && !level.pattern.is_empty()).then_some((depth, &level.format))
    }

    /// The id of the style that goes with a level.
    pub fn style_of(&self, (id, depth): (u32, usize)) -> Option<&str> {
        self.0.get(&id)?.levels.get(depth)?.as_ref()?.style.as_deref()
    }

    /// The list and the depth of a paragraph with these properties and this style.
    pub fn item(&self, properties: Option<Element>, style: &Style, styles: &Styles) -> Option<(u32, usize)> {
        let lineage = || styles.lineage(style, Tag::ParagraphProperties);
        let find = |name: &str| {
            let number = |properties: Element| properties.named("numPr")?.value(name)?.parse::<u32>().ok();
            properties.and_then(number).or_else(|| lineage().find_map(|(_, inherited)| number(inherited)))
        };
        let id = find("numId")?;
        let levels = &self.0.get(&id)?.levels;
        let tied_to = |style: &Style| {
            levels.iter().position(|level| level.as_ref().is_some_and(|it| it.style.is_some() && it.style == style.id))
        };
        let tied = || lineage().find_map(|(style, _)| tied_to(style));
        let depth = find("ilvl").map(|depth| depth as usize).or_else(tied).unwrap_or(0);
        levels.get(depth)?.as_ref().map(|_| (id, depth))
    }
}

impl Counters {
    /// Counts the next item, which [`Lists::item`] gave.
    pub fn next(&mut self, lists: &Lists, (id, depth): (u32, usize)) -> Option<Number> {
        let list = &lists.0[&id];
        let level = list.levels[depth].as_ref()?;
        let counts = self.counts.entry(list.definition).or_default();
        let start = |depth: usize| list.start_overrides[depth].or(list.levels[depth].as_ref().map(|level| level.start));
        for (above, count) in counts.iter_mut().enumerate().take(depth) {
            // A level that was skipped counts as begun.
            count.get_or_insert_with(|| (start(above).unwrap_or(1), String::new()));
        }
        for (below, count) in list.levels.iter().zip(counts.iter_mut()).skip(depth + 1) {
            count.take_if(|_| below.as_ref().and_then(|below| below.restarted_by).is_none_or(|top| depth < top));
        }
        let restarts = self.started.insert((id, depth)) && list.start_overrides[depth].is_some();
        let value = match &counts[depth] {
            Some((last, _)) if !restarts => last.saturating_add(1),
            _ => start(depth)?,
        };
        counts[depth] = Some((value, String::new()));
        if level.format == "bullet" {
            // Most bullets are private characters of a symbol font.
            return Some(Number { number: "•".into(), clause: None });
        }
        let mut number = level.pattern.clone();
        for (index, (shown, count)) in list.levels.iter().zip(counts.iter()).enumerate() {
            let placeholder = ["%1", "%2", "%3", "%4", "%5", "%6", "%7", "%8", "%9"][index];
            if number.contains(placeholder) {
                let format = shown.as_ref().map_or("decimal", |shown| &shown.format);
                let format = if level.all_digits && format != "decimalZero" { "decimal" } else { format };
                let text = count.as_ref().map(|(value, _)| numeral(*value, format));
                number = number.replace(placeholder, &text.unwrap_or_default());
            }
        }
        let number = number.trim().to_owned();
        let parent = depth.checked_sub(1).filter(|_| !level.pattern.contains(&format!("%{depth}")));
        let parent = parent.and_then(|parent| counts[parent].as_ref()).map(|(_, cited)| cited.trim_end_matches('.'));
        let joint = if number.starts_with('(') { "" } else { "." };
        let clause = parent.filter(|parent| !parent.is_empty()).map(|parent| format!("{parent}{joint}{number}"));
        counts[depth] = Some((value, clause.clone().unwrap_or_else(|| number.clone())));
        (!number.is_empty()).then_some(Number { number, clause })
    }
}

impl Number {
    pub fn citation(&self) -> &str {
        self.clause.as_ref().unwrap_or(&self.number)
    }

    /// Whether someone who writes `citation` means this item.
    pub fn is_cited_as(&self, citation: &str) -> bool {
        let bare = |text: &str| text.trim().trim_end_matches('.').replace(' ', "").to_lowercase();
        citation.len() <= MAX_PATTERN && bare(self.citation()) == bare(citation)
    }
}

impl Level {
    fn read(level: Element) -> Rc<Self> {
        Rc::new(Self {
            start: level.value("start").and_then(|start| start.parse().ok()).unwrap_or(0),
            format: level.value("numFmt").map_or("decimal".into(), Into::into),
            pattern: level.value("lvlText").unwrap_or_default().chars().take(MAX_PATTERN).collect(),
            all_digits: level.named("isLgl").is_some_and(Element::is_on),
            restarted_by: level.value("lvlRestart").and_then(|top| top.parse().ok()),
            style: level.value("pStyle").map(Into::into),
        })
    }
}

fn depth(element: Element) -> Option<usize> {
    element.attribute("ilvl")?.parse().ok().filter(|depth| *depth < LEVELS)
}
