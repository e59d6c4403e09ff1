use super::Element;

/// Which of a text box's two copies to read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Branch {
    Choice,
    Fallback,
}

pub fn paragraphs(element: &Element, branch: Branch) -> Vec<String> {
    // The line above the notes is stored as one, and may be drawn with underscores. It is not the document's text.
    if element.is_any(&["w:footnote", "w:endnote"]) && element.attribute("w:type").is_some_and(|kind| kind != "normal")
    {
        return Vec::new();
    }
    let has_two_copies = element.name == "mc:AlternateContent" && element.children.iter().all(holds_paragraphs);
    let copy = if branch == Branch::Choice { "mc:Choice" } else { "mc:Fallback" };
    if let Some(copy) = element.child(copy).filter(|_| has_two_copies) {
        return paragraphs(copy, branch);
    }
    let own = (element.name == "w:p")
        .then(|| content(element, &|revision, text| if revision.adds() { text } else { String::new() }));
    own.into_iter().chain(element.children.iter().flat_map(|child| paragraphs(child, branch))).collect()
}

/// `[-deleted-]` and `{+inserted+}` by `author`; `(-deleted-)` and `(+inserted+)` by anyone else.
/// Neighbours of one kind are joined.
pub fn redline(paragraph: &Element, author: &str) -> String {
    let marked = content(paragraph, &|revision, text| match (revision.is_by(author), revision.adds()) {
        (true, true) => format!("{{+{text}+}}"),
        (true, false) => format!("[-{text}-]"),
        (false, true) => format!("(+{text}+)"),
        (false, false) => format!("(-{text}-)"),
    });
    ["+)(+", "-)(-", "+}{+", "-][-"].iter().fold(marked, |text, seam| text.replace(seam, ""))
}

fn content(parent: &Element, show_revision: &dyn Fn(&Element, String) -> String) -> String {
    let piece = |element: &Element| match element.name.as_str() {
        "w:t" | "w:delText" => element.text.clone(),
        "w:tab" | "w:ptab" => "\t".into(),
        "w:br" if matches!(element.attribute("w:type"), Some("page" | "column")) => String::new(),
        "w:br" | "w:cr" => "\n".into(),
        "w:noBreakHyphen" => "-".into(),
        // Word keeps an emoji's text in the fallback.
        "w:p" | "w:pPr" | "w:rPr" | "w:sdtPr" | "mc:Choice" => String::new(),
        _ if element.adds() || element.removes() => show_revision(element, content(element, show_revision)),
        _ => content(element, show_revision),
    };
    parent.children.iter().map(piece).collect()
}

fn holds_paragraphs(element: &Element) -> bool {
    element.descendants().any(|inner| inner.name == "w:p")
}
