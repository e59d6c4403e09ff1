//! Compares parts character by character, so that it does not matter where runs and revisions are split.

use super::Element;

pub fn difference(expected: &Element, actual: &Element) -> Option<String> {
    let (expected, actual) = (tokens(expected), tokens(actual));
    let index = (0..expected.len().max(actual.len())).find(|&index| expected.get(index) != actual.get(index))?;
    let around = |tokens: &[String]| tokens[index.saturating_sub(3)..tokens.len().min(index + 3)].join("\n    ");
    Some(format!("expected\n    {}\nbut found\n    {}", around(&expected), around(&actual)))
}

fn tokens(element: &Element) -> Vec<String> {
    let mut tokens = Vec::new();
    flatten(element, "", &mut tokens);
    tokens
}

/// `context` holds the run properties and the revisions around `element`.
fn flatten(element: &Element, context: &str, out: &mut Vec<String>) {
    if element.name == "w:r" {
        let context = context.to_owned() + &element.child("w:rPr").map(tokens).unwrap_or_default().concat();
        element.children.iter().filter(|it| it.name != "w:rPr").for_each(|it| flatten(it, &context, out));
    } else if (element.adds() || element.removes()) && !element.children.is_empty() {
        let context = context.to_owned() + &tag(element);
        element.children.iter().for_each(|child| flatten(child, &context, out));
    } else if element.is_any(&["w:t", "w:delText", "w:instrText", "w:delInstrText"]) {
        out.extend(element.text.chars().map(|character| format!("{character:?} {} {context}", element.name)));
    } else {
        let start = out.len();
        out.push(format!("{}{} {context}", tag(element), element.text.trim()));
        element.children.iter().for_each(|child| flatten(child, "", out));
        if out.len() == start + 1 && element.is_any(&["w:pPr", "w:rPr", "w:trPr"]) {
            out.pop();
        } else {
            out.push(format!("</{}>", element.name));
        }
    }
}

fn tag(element: &Element) -> String {
    // The second half of a split revision has to have a new id.
    let is_revision = element.adds() || element.removes() || element.is_property_change();
    let is_declaration = |name: &str| name.starts_with("xmlns:") || name == "mc:Ignorable";
    let attributes =
        element.attributes.iter().filter(|(name, _)| !(is_revision && *name == "w:id" || is_declaration(name)));
    format!("<{} {:?}>", element.name, attributes.collect::<Vec<_>>())
}
