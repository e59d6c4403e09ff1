//! What verdicts do to the shape of a table's cells.

use std::collections::HashMap;

use super::Resolver;
use crate::docx::{Element, Tag, Verdict, Verdicts, Xml};

/// How many grid columns a cell gains, by where its `w:tcPr` starts.
pub type Widened = HashMap<usize, usize>;

/// A deleted cell is one that was merged into the cell before it, unless its row fills the grid without it.
pub fn widened(xml: &Xml, verdicts: &Verdicts) -> Widened {
    let mut widened = Widened::new();
    for marker in xml.root().subtree().filter(|it| it.tag() == Tag::Annotation && it.local_name() == "cellDel") {
        let Some(cell) = marker.ancestors().nth(1).filter(|it| it.tag() == Tag::Cell && verdicts.discards(marker))
        else {
            continue;
        };
        if fills_grid(cell, verdicts) {
            continue;
        }
        let kept = cell.siblings(false).find(|it| it.tag() == Tag::Cell && !verdicts.removes(*it));
        if let Some(properties) = kept.and_then(|kept| kept.named("tcPr")) {
            *widened.entry(properties.span().start).or_default() += columns(marker.parent());
        }
    }
    widened
}

fn fills_grid(deleted: Element, verdicts: &Verdicts) -> bool {
    let around = |tag| deleted.ancestors().find(|it| it.tag() == tag);
    let (Some(row), Some(table)) = (around(Tag::Row), around(Tag::Table)) else { return false };
    let grid = verdicts.current(table.named("tblGrid")).into_iter().flat_map(Element::children);
    let cells = row
        .outermost(Tag::Cell)
        .filter(|it| !verdicts.removes(*it))
        .map(|it| columns(verdicts.current(it.named("tcPr"))));
    let skipped =
        ["gridBefore", "gridAfter"].map(|name| row.named("trPr")?.value(name)?.parse::<u16>().ok().map(usize::from));
    (1..=cells.chain(skipped.into_iter().flatten()).sum())
        .contains(&grid.filter(|it| it.local_name() == "gridCol").count())
}

impl Resolver<'_> {
    /// Writes the children of a `w:tcPr`, in the schema's order.
    pub(super) fn cell_properties(&mut self, properties: Element) {
        let current = self.verdicts.current(Some(properties));
        let gained = self.widened.get(&properties.span().start);
        let span = gained.map(|gained| (columns(current) + gained).to_string());
        let merge = properties.named("cellMerge").and_then(|marker| match self.verdicts.of(marker)? {
            Verdict::Accept => marker.attribute("vMerge"),
            Verdict::Reject => marker.attribute("vMergeOrig"),
        });
        let merge = merge.map(|merge| if merge == "rest" { "restart" } else { "continue" }.to_owned());
        let (prefix, namespace) = (properties.prefix(), self.namespace);
        let written = |name: &str, value: String| match prefix {
            "" => format!(r#"<{name} xmlns:w="{namespace}" w:val="{value}"/>"#),
            _ => format!(r#"<{prefix}{name} {prefix}val="{value}"/>"#),
        };
        let new = [("gridSpan", span), ("vMerge", merge)];
        let mut children: Vec<_> =
            new.into_iter().filter_map(|(name, value)| Some((name, written(name, value?)))).collect();
        let replaced: Vec<_> = children.iter().map(|(name, _)| *name).collect();
        let kept = current.into_iter().flat_map(Element::children);
        let kept = kept.filter(|it| !it.tag().is_annotation() && !replaced.contains(&it.local_name()));
        children.extend(kept.map(|it| (it.local_name(), it.source().to_owned())));
        let early = ["cnfStyle", "tcW", "gridSpan", "hMerge", "vMerge"];
        children.sort_by_key(|(name, _)| early.iter().position(|known| known == name).unwrap_or(early.len()));
        self.out.extend(children.into_iter().map(|(_, source)| source));
        properties.children().filter(|it| it.tag().is_annotation()).for_each(|revision| self.element(revision));
    }
}

fn columns(properties: Option<Element>) -> usize {
    properties.and_then(|properties| properties.value("gridSpan")?.parse::<u16>().ok()).map_or(1, usize::from)
}
