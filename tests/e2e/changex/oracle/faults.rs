//! Markup that Word refuses or misreads, even where accepting and rejecting give the right text.

use std::collections::HashSet;

use super::Element;

pub fn faults<'a>(elements: impl Iterator<Item = &'a Element>) -> Vec<String> {
    let (mut faults, mut ids) = (Vec::new(), HashSet::new());
    for element in elements {
        let mut check =
            |holds: bool, fault: &str| faults.extend((!holds).then(|| format!("{}: {fault}", element.name)));
        let names: Vec<_> = element.children.iter().map(|child| child.name.as_str()).collect();
        let is_first = |name| !names.iter().skip(1).any(|other| *other == name);
        let is_last = |name| !names.iter().rev().skip(1).any(|other| *other == name);
        let is_wrapper = element.adds() || element.removes();

        if is_wrapper || element.is_property_change() || element.is_any(ANNOTATIONS) {
            let id = element.attribute("w:id").unwrap_or_default();
            check(id.parse::<i32>().is_ok(), "the id is no number");
            // Which of two elements comes second says nothing, so this fault names neither.
            if !ids.insert(id) {
                faults.push(format!("the id {id} is used twice"));
                continue;
            }
        }
        if is_wrapper {
            check(
                !names.iter().any(|name| matches!(*name, "w:hyperlink" | "w:fldSimple" | "w:p")),
                "wraps a container",
            );
        }
        match element.name.as_str() {
            "w:t" | "w:delText" => {
                let is_preserved = element.attribute("xml:space") == Some("preserve");
                check(is_preserved || element.text.trim_matches(' ') == element.text, "loses its outer spaces");
                check(!element.text.contains(['\t', '\n']), "holds a raw tab or line break");
            }
            "w:del" => {
                let mut content = element.children.iter().flat_map(|run| &run.children);
                check(!content.any(|it| it.is_any(&["w:t", "w:instrText"])), "holds live text");
            }
            "w:p" => check(is_first("w:pPr"), "the properties are not first"),
            "w:r" => check(is_first("w:rPr"), "the properties are not first"),
            "w:pPr" => check(is_first("w:pStyle") && is_last("w:pPrChange"), "the children are out of order"),
            "w:rPr" => check(is_last("w:rPrChange"), "the children are out of order"),
            "w:tc" => check(names.iter().any(|name| *name != "w:tcPr"), "is empty"),
            "w:tr" if !element.child("w:trPr").is_some_and(is_revised) => {
                check(!element.children.iter().any(loses_last_mark), "a cell's last mark is revised");
            }
            "w:body" | "w:hdr" | "w:ftr" | "w:footnote" | "w:endnote" => {
                check(!loses_last_mark(element), "the last mark is revised");
            }
            _ => {}
        }
    }
    faults
}

fn is_revised(properties: &Element) -> bool {
    properties.children.iter().any(|child| child.adds() || child.removes())
}

fn loses_last_mark(container: &Element) -> bool {
    let last = container.children.iter().rfind(|child| child.is_any(&["w:p", "w:tbl", "w:sdt"]));
    last.and_then(|last| last.child("w:pPr")?.child("w:rPr")).is_some_and(is_revised)
}

const ANNOTATIONS: &[&str] = &["w:bookmarkStart", "w:commentRangeStart", "w:moveFromRangeStart", "w:moveToRangeStart"];
