//! The whole document as a redline. It is drawn from the saved file, so it shows what the other side will get.

use std::collections::HashMap;
use std::mem::take;
use std::rc::Rc;

use quick_xml::escape::escape;

use super::notes::{Notes, Topic};
use super::{Report, Table};
use crate::docx::{Docx, Element, Location, Tag, Verdicts, drawn_text, plain_text};
use crate::redline::{Redline, Saved, continues_merge};
use crate::refusal::Refusal;

const STYLE: &str = include_str!("page.css");
/// The percentage of the width that the text has beside the margin, as in the style sheet.
const TEXT_WIDTH: u64 = 68;

struct Page<'a> {
    document: &'a Redline,
    notes: Notes<'a>,
    part: usize,
    out: String,
    /// Whether this is inside a table or a text box, whose notes go beside all of the row or paragraph.
    nested: bool,
    /// The revision that has been written, but not yet its reference.
    unreferenced: Option<Topic>,
    open_comments: Vec<Topic>,
    /// The `w:rPr` of the paragraph's style, then of those that it is based on.
    style: Vec<Element<'a>>,
    /// The text boxes of the paragraph that is being written.
    boxes: Vec<Element<'a>>,
    /// The labels of footnotes and endnotes, by the name and id of their element.
    labels: HashMap<(&'a str, String), usize>,
}

pub fn render(report: &Report, mut saved: Saved) -> Result<String, Refusal> {
    let document = Redline::new(Rc::new(Docx::open(take(&mut saved.bytes))?));
    let (out, unreferenced, open_comments, style, boxes, labels) = Default::default();
    let notes = Notes::new(report, &saved, &document)?;
    let mut page = Page {
        document: &document,
        notes,
        part: 0,
        out,
        nested: false,
        unreferenced,
        open_comments,
        style,
        boxes,
        labels,
    };
    for (index, part) in document.docx.parts.iter().enumerate() {
        let title = match part.location {
            Location::Header => "<h2>Header</h2>\n",
            Location::Footer => "<h2>Footer</h2>\n",
            Location::Footnote => "<h2>Footnotes</h2>\n",
            Location::Endnote => "<h2>Endnotes</h2>\n",
            _ => "",
        };
        let is_shown =
            |it: Element| it.tag() == Tag::Insertion || it.tag() == Tag::Text && !it.ancestors().any(is_separator);
        if index == 0 || part.xml.root().subtree().any(is_shown) {
            page.out += title;
            page.part = index;
            page.blocks(part.xml.root());
        }
    }
    let unplaced = Some(page.notes.unplaced()).filter(|notes| !notes.is_empty());
    let unplaced = unplaced.map(|notes| format!("<h2>Not marked in the text</h2>\n{notes}\n")).unwrap_or_default();
    let title = escape(&report.title);
    Ok(format!(
        "<!DOCTYPE html>\n<html>\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n<title>{title}</title>\n<style>\n{STYLE}</style>\n\
         </head>\n<body>\n<header><h1>{title}</h1><p>{} Inserted text is underlined, deleted text is struck through, \
         and moved text has double lines.</p><p>{}</p></header>\n{}{}{unplaced}</body>\n</html>\n",
        escape(report.summary()),
        page.notes.legend(),
        Table::of(&document).html(),
        page.out,
    ))
}

impl<'a> Page<'a> {
    fn blocks(&mut self, parent: Element<'a>) {
        for child in parent.children().filter(|child| !is_separator(*child)) {
            match child.tag() {
                Tag::Paragraph => self.paragraph(child),
                Tag::Table => self.table(child),
                Tag::AlternateContent => child.children().take(1).for_each(|choice| self.blocks(choice)),
                _ => {
                    self.marker(child);
                    self.blocks(child);
                }
            }
        }
    }

    fn paragraph(&mut self, paragraph: Element<'a>) {
        let (document, start) = (self.document, self.out.len());
        let node = document.docx.node_at(self.part, paragraph);
        let (number, properties) =
            (node.and_then(|node| document.number(node)), paragraph.child(Tag::ParagraphProperties));
        let styles = &document.docx.styles;
        let style = styles.with_id(properties.and_then(|it| it.value("pStyle")).as_deref());
        let depth = document.docx.lists().item(properties, style, styles).map_or(0, |(_, depth)| depth.min(3));
        let is_centred = properties.and_then(|it| it.value("jc")).is_some_and(|side| side == "center");
        self.style = styles.lineage(style, Tag::RunProperties).map(|(_, properties)| properties).collect();
        self.out += &format!("<p class=\"depth{depth}{}\" dir=\"auto\">", if is_centred { " center" } else { "" });
        self.out.extend(number.map(|number| format!("<span class=\"number\">{}</span>", escape(&number.number))));
        self.inline(paragraph);
        for revision in properties.into_iter().flat_map(Element::subtree).filter(|it| it.tag().is_annotation()) {
            match revision.parent().map(Element::tag) {
                Some(Tag::RunProperties) if revision.tag() != Tag::RunPropertiesChange => {
                    self.revised(revision, |page| page.out += "¶")
                }
                _ => self.note_on(revision),
            }
        }
        self.refer();
        self.out += "</p>";
        let nested = std::mem::replace(&mut self.nested, true);
        for text_box in take(&mut self.boxes) {
            self.out += "<div class=\"box\">";
            self.blocks(text_box);
            self.out += "</div>";
        }
        self.nested = nested;
        if !nested {
            let margin = take(&mut self.notes.margin);
            self.out.insert_str(
                start,
                if margin.is_empty() { "<div class=\"line\"><div>" } else { "<div class=\"line noted\"><div>" },
            );
            self.out.extend(["</div><div class=\"margin\">", &margin, "</div></div>\n"]);
        }
    }

    fn table(&mut self, table: Element<'a>) {
        let nested = std::mem::replace(&mut self.nested, true);
        let width = |column: Element| {
            column
                .attribute("w")
                .and_then(|width| width.parse::<f32>().ok())
                .map_or(1, |width| u64::from(width as u16).max(1))
        };
        let grid =
            table.named("tblGrid").into_iter().flat_map(Element::children).filter(|it| it.local_name() == "gridCol");
        let mut widths: Vec<_> = grid.map(width).collect();
        let rows: Vec<_> =
            table.outermost(Tag::Row).map(|row| (row, row.outermost(Tag::Cell).collect::<Vec<_>>())).collect();
        let count = |properties: Option<Element>, name| properties?.value(name)?.parse::<u8>().ok().map(usize::from);
        let span = |cell: &Element| count(cell.named("tcPr"), "gridSpan").unwrap_or(1);
        let indent = |row: Element| count(row.named("trPr"), "gridBefore").unwrap_or(0);
        let needed =
            rows.iter().map(|(row, cells)| indent(*row) + cells.iter().map(span).sum::<usize>()).max().unwrap_or(0);
        widths.resize(widths.len().max(needed), widths.last().copied().unwrap_or(1));
        let (total, room) = (widths.iter().sum::<u64>(), if nested { 100 } else { TEXT_WIDTH });
        self.out += "<table><colgroup>";
        let tenths = widths.iter().map(|width| 10 * room * width / total);
        self.out.extend(tenths.map(|tenths| format!("<col style=\"width:{}.{}%\">", tenths / 10, tenths % 10)));
        self.out += if nested { "</colgroup>\n" } else { "<col></colgroup>\n" };
        self.note_on_properties(table);
        let skipped = |count: usize| {
            if count > 0 { format!("<td class=\"skipped\" colspan=\"{count}\"></td>") } else { String::new() }
        };
        for (row, cells) in rows {
            let has = |tag| row.named("trPr").is_some_and(|properties| properties.child(tag).is_some());
            self.out += if has(Tag::Deletion) {
                "<tr class=\"removed\">"
            } else if has(Tag::Insertion) {
                "<tr class=\"added\">"
            } else {
                "<tr>"
            };
            self.note_on_properties(row);
            self.out += &skipped(indent(row));
            for cell in &cells {
                let class = if continues_merge(*cell) { " class=\"merged\"" } else { "" };
                self.out += &format!("<td{class} colspan=\"{}\">", span(cell));
                self.note_on_properties(*cell);
                self.blocks(*cell);
                self.out += "</td>";
            }
            self.out += &skipped(widths.len() - indent(row) - cells.iter().map(span).sum::<usize>());
            if !nested {
                self.out.extend(["<td class=\"margin\">", &take(&mut self.notes.margin), "</td>"]);
            }
            self.out += "</tr>\n";
        }
        self.out += "</table>\n";
        self.nested = nested;
    }

    fn inline(&mut self, parent: Element<'a>) {
        for child in parent.children() {
            match child.tag() {
                Tag::ParagraphProperties | Tag::RunProperties => {}
                Tag::Insertion | Tag::Deletion => self.revised(child, |page| page.inline(child)),
                Tag::Run => self.run(child),
                Tag::MathText => self.out += &escape(child.characters()),
                Tag::Other if child.local_name() == "oMath" && !child.subtree().any(|it| it.tag().is_annotation()) => {
                    self.out += &escape(drawn_text(child, &Verdicts::default()).unwrap_or_default());
                }
                _ => {
                    self.marker(child);
                    self.inline(child);
                }
            }
        }
    }

    fn revised(&mut self, revision: Element<'a>, content: impl FnOnce(&mut Self)) {
        let topic = self.notes.revision(self.part, revision);
        if topic != self.unreferenced {
            self.refer();
        }
        let tag = if revision.tag() == Tag::Insertion { "ins" } else { "del" };
        let moved = if revision.local_name().starts_with("move") { " moved" } else { "" };
        let class = self.notes.class(&revision.attribute("author").unwrap_or_default());
        self.out += &format!("<{tag} class=\"{class}{moved}\">");
        self.unreferenced = None;
        content(self);
        self.out.extend(["</", tag, ">"]);
        if topic != self.unreferenced {
            self.refer();
        }
        self.unreferenced = topic;
    }

    fn run(&mut self, run: Element<'a>) {
        let properties = run.child(Tag::RunProperties);
        let change = properties.and_then(|properties| properties.child(Tag::RunPropertiesChange));
        let topic = change.and_then(|change| self.notes.revision(self.part, change));
        let text: String = run.children().map(|content| self.content(content)).collect();
        if topic != self.unreferenced && (change.is_some() || !text.is_empty()) {
            self.refer();
        }
        let is_on = |name| {
            properties
                .iter()
                .chain(&self.style)
                .find_map(|it| it.named(name))
                .is_some_and(|it| !matches!(it.attribute("val").as_deref(), Some("0" | "false" | "off" | "none")))
        };
        let is_at = |place| properties.and_then(|it| it.value("vertAlign")).is_some_and(|it| it == place);
        let text = if is_on("vanish") && !text.is_empty() {
            format!("<span class=\"label\">[hidden:</span> {text}<span class=\"label\">]</span>")
        } else {
            text
        };
        let commented = !self.open_comments.is_empty();
        let tags = [
            ("mark", commented),
            ("b", is_on("b")),
            ("i", is_on("i")),
            ("u", is_on("u")),
            ("s", is_on("strike")),
            ("sup", is_at("superscript")),
            ("sub", is_at("subscript")),
        ];
        let has_text = !text.is_empty();
        let tags = tags.into_iter().filter(|(_, applies)| *applies && has_text);
        let text = tags.fold(text, |text, (tag, _)| format!("<{tag}>{text}</{tag}>"));
        match change {
            Some(change) => {
                let class = self.notes.class(&change.attribute("author").unwrap_or_default());
                self.out += &format!("<span class=\"formatted {class}\">{text}</span>");
                self.unreferenced = topic;
            }
            None => self.out += &text,
        }
        for reference in run.children().filter(|content| content.local_name() == "commentReference") {
            if let Some(thread) = self.notes.thread(reference) {
                self.open_comments.retain(|open| *open != thread);
                self.out += &self.notes.reference(thread);
            }
        }
    }

    fn content(&mut self, content: Element<'a>) -> String {
        match content.local_name() {
            name @ ("footnoteReference" | "endnoteReference" | "footnoteRef" | "endnoteRef") => {
                let kind = name.split("Ref").next().unwrap_or_default();
                let note =
                    content.ancestors().find(|it| it.tag() == Tag::Note && name.ends_with("Ref")).unwrap_or(content);
                let next = self.labels.len() + 1;
                let label = self.labels.entry((kind, note.attribute("id").unwrap_or_default().into())).or_insert(next);
                format!("<span class=\"label\">[note {label}]</span>")
            }
            "AlternateContent" | "drawing" | "pict" | "object" => {
                let shown = if content.tag() == Tag::AlternateContent { content.children().next() } else { None };
                let before = self.boxes.len();
                self.boxes.extend(shown.unwrap_or(content).outermost(Tag::TextBox));
                match content.child(Tag::Fallback).and_then(|fallback| fallback.child(Tag::Text)) {
                    Some(emoji) => escape(emoji.characters()).into(),
                    None if self.boxes.len() == before => "<span class=\"label\">[picture]</span>".into(),
                    None => String::new(),
                }
            }
            "ruby" => escape(drawn_text(content, &Verdicts::default()).unwrap_or_default()).into(),
            _ => escape(plain_text(content)).into(),
        }
    }

    fn marker(&mut self, marker: Element) {
        match marker.local_name() {
            "commentRangeStart" => self.open_comments.extend(self.notes.thread(marker)),
            "commentRangeEnd" => self.open_comments.retain(|open| Some(*open) != self.notes.thread(marker)),
            _ => {}
        }
    }

    /// Notes a revision that has no text of its own.
    fn note_on(&mut self, revision: Element) {
        let topic = self.notes.revision(self.part, revision);
        if topic.is_some() && topic != self.unreferenced {
            self.refer();
            self.unreferenced = topic;
        }
    }

    fn note_on_properties(&mut self, of: Element) {
        let properties = of.children().filter(|it| matches!(it.local_name(), "tblPr" | "trPr" | "tcPr"));
        for revision in properties.flat_map(Element::children).filter(|it| it.tag().is_annotation()) {
            self.notes.revision(self.part, revision).into_iter().for_each(|topic| _ = self.notes.reference(topic));
        }
    }

    fn refer(&mut self) {
        self.out.extend(self.unreferenced.take().map(|topic| self.notes.reference(topic)));
    }
}

fn is_separator(element: Element) -> bool {
    element.tag() == Tag::Note && element.attribute("type").is_some_and(|kind| kind != "normal")
}
