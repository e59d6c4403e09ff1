//! The text of what Word draws in a line and yet does not store as text: symbols, equations, ruby and form fields.

use super::symbols::symbol;
use super::{Element, Tag, Verdict, Verdicts};

/// What one element adds to the text, apart from its children.
pub fn plain_text(element: Element) -> String {
    match element.tag() {
        Tag::Text => element.characters(),
        Tag::Paragraph | Tag::Break => "\n".into(),
        Tag::Tab if element.parent().is_some_and(|parent| parent.tag() == Tag::Run) => "\t".into(),
        Tag::NoBreakHyphen => "-".into(),
        Tag::Other if element.local_name() == "sym" => symbol(element).into(),
        Tag::MathText => element.characters(),
        _ => String::new(),
    }
}

/// For an equation, or a child of a run that has no characters of its own.
pub fn drawn_text(element: Element, verdicts: &Verdicts) -> Option<String> {
    match element.local_name() {
        "sym" | "ruby" | "oMath" | "oMathPara" => Some(in_line(element, verdicts)),
        "fldChar" => form_field(element.named("ffData")?),
        _ => None,
    }
}

fn form_field(data: Element) -> Option<String> {
    if let Some(check_box) = data.named("checkBox") {
        let is_checked = check_box.named("checked").or(check_box.named("default")).is_some_and(Element::is_on);
        return Some(if is_checked { "☒" } else { "☐" }.into());
    }
    let list = data.named("ddList")?;
    let chosen = list.value("result").or(list.value("default")).and_then(|index| index.parse().ok()).unwrap_or(0);
    list.children().filter(|it| it.local_name() == "listEntry").nth(chosen)?.attribute("val").map(Into::into)
}

/// An equation reads as one would type it on a line, such as `(a+b)/2`.
fn in_line(element: Element, verdicts: &Verdicts) -> String {
    let all = |parent: Element| parent.children().map(|child| in_line(child, verdicts)).collect::<Vec<_>>();
    let part = |name| element.named(name).map(|part| in_line(part, verdicts)).unwrap_or_default();
    let grouped = |name| match part(name) {
        text if text.chars().all(char::is_alphanumeric) => text,
        text => format!("({text})"),
    };
    let script = |sign: &str, name| {
        Some(grouped(name)).filter(|it| !it.is_empty()).map_or(String::new(), |it| sign.to_owned() + &it)
    };
    let setting = |name, default: &str| {
        let properties = element.children().find(|it| it.local_name().ends_with("Pr"));
        properties.and_then(|properties| properties.value(name)).map_or(default.to_owned(), Into::into)
    };
    let joined = |name: &str, joint: &str| {
        let parts = element.children().filter(|it| it.local_name() == name);
        parts.map(|it| in_line(it, verdicts)).collect::<Vec<_>>().join(joint)
    };
    let is_struck = element.tag() == Tag::Deletion && verdicts.of(element) != Some(Verdict::Reject);
    match element.local_name() {
        name if is_struck || verdicts.discards(element) || name.ends_with("Pr") => String::new(),
        "ruby" => format!("{}({})", part("rubyBase"), part("rt")),
        "f" => format!("{}/{}", grouped("num"), grouped("den")),
        "sSub" | "sSup" | "sSubSup" => grouped("e") + &script("_", "sub") + &script("^", "sup"),
        "sPre" => script("_", "sub") + &script("^", "sup") + " " + &grouped("e"),
        "limLow" => part("e") + &script("_", "lim"),
        "limUpp" => part("e") + &script("^", "lim"),
        "rad" => format!("{}√{}", script("^", "deg"), grouped("e")),
        "nary" => setting("chr", "∫") + &script("_", "sub") + &script("^", "sup") + " " + &part("e"),
        "func" => format!("{} {}", part("fName"), part("e")),
        "acc" => grouped("e") + &setting("chr", "\u{302}"),
        "d" => setting("begChr", "(") + &joined("e", &setting("sepChr", "|")) + &setting("endChr", ")"),
        "m" => joined("mr", "; "),
        "mr" => joined("e", ", "),
        "eqArr" => joined("e", "; "),
        "oMathPara" => joined("oMath", "\n"),
        _ => plain_text(element) + &all(element).concat(),
    }
}
