//! What a reader could notice, which stays the same when a program only saves the file again.

use std::collections::{BTreeSet, HashSet};

use super::likeness::Kind;
use super::pieces::{Content, Nest, Piece};
use super::version::{Story, Version, hash};
use crate::docx::{Element, ElementId, Style, SymbolFont, Tag, Verdicts, drawn_text, plain_text};

/// The properties of text that count, in the schema's order, each with its value where nothing sets it.
const LOOKS: [(&str, &str); 11] = [
    ("b", "0"),
    ("i", "0"),
    ("caps", "0"),
    ("strike", "0"),
    ("dstrike", "0"),
    ("vanish", "0"),
    ("color", "000000"),
    ("sz", "20"),
    ("highlight", "none"),
    ("u", "none"),
    ("vertAlign", "baseline"),
];
/// The fields whose text a program works out anew by itself.
const COMPUTED: [&str; 16] = [
    "PAGE",
    "NUMPAGES",
    "SECTIONPAGES",
    "PAGEREF",
    "DATE",
    "TIME",
    "SAVEDATE",
    "PRINTDATE",
    "CREATEDATE",
    "FILENAME",
    "FILESIZE",
    "NUMWORDS",
    "NUMCHARS",
    "REVNUM",
    "EDITTIME",
    "LASTSAVEDBY",
];

/// No page number or date is longer.
const LONGEST_COMPUTED: usize = 40;
/// In half points. Programs differ on the size of notes and the like, and only small print can hide something.
const SMALLEST_ORDINARY: u32 = 16;

/// The words of a stretch, and its pictures, notes and addresses.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Gist {
    pub text: String,
    pub things: BTreeSet<u64>,
}

impl<'a> Story<'a> {
    pub fn run_look(self, run: Element<'a>) -> u64 {
        let own = self.properties(Some(run), "rPr");
        if self.is_exact() {
            return self.settings_print(own);
        }
        let key = (own.map(Element::source), &self.style_around(run).id, table_style(run));
        let is_ordinary = |(name, value): &(&str, String)| {
            *name == "sz" && value.parse().is_ok_and(|size: u32| size >= SMALLEST_ORDINARY)
        };
        self.remembered((key, is_in_inner_link(run)), || {
            hash(self.looks(run).iter().filter(|it| !is_ordinary(it)).collect::<Vec<_>>())
        })
    }

    /// What a run's own properties and its styles add up to. Programs differ in what a table's style does, so what
    /// that sets is empty, unless it hides the text.
    pub fn looks(self, run: Element<'a>) -> [(&'static str, String); LOOKS.len()] {
        let (styles, own) = (&self.version.docx.styles, self.properties(Some(run), "rPr"));
        let layers: Vec<_> = styles.run_layers(own, self.style_around(run)).chain(styles.defaults("rPr")).collect();
        let table_style = table_style(run);
        let of_table = styles.ancestry(table_style.as_deref()).flat_map(Element::subtree);
        let of_table: Vec<_> = of_table.map(Element::local_name).filter(|name| *name != "vanish").collect();
        LOOKS.map(|(name, unset)| {
            let value = match layers.iter().find_map(|layer| layer.named(name)) {
                _ if of_table.contains(&name) || matches!(name, "color" | "u") && is_in_inner_link(run) => {
                    String::new()
                }
                None => unset.into(),
                Some(switch) if unset == "0" => u8::from(switch.is_on()).to_string(),
                Some(it) => it.attribute("val").filter(|it| it != "auto").map_or(unset.into(), Into::into),
            };
            (name, if name == "color" { value.to_ascii_uppercase() } else { value })
        })
    }

    pub fn paragraph_look(self, paragraph: Element<'a>) -> u64 {
        let own = self.properties(Some(paragraph), "pPr");
        if self.is_exact() {
            return self.settings_print(own);
        }
        let (lists, styles) = (self.version.docx.lists(), &self.version.docx.styles);
        hash(lists.item(own, self.style_of(Some(paragraph)), styles).and_then(|item| lists.shape(item)))
    }

    pub fn gist<'p>(self, pieces: impl IntoIterator<Item = &'p Piece<'a>>) -> Gist
    where
        'a: 'p,
    {
        let mut gist = Gist::default();
        pieces.into_iter().for_each(|piece| self.add_to(&mut gist, piece));
        Gist { text: gist.text.split_whitespace().collect::<Vec<_>>().join(" "), ..gist }
    }

    fn add_to(self, gist: &mut Gist, piece: &Piece<'a>) {
        match &piece.content {
            Content::Text(text) => match self.properties(piece.run, "rPr").and_then(SymbolFont::of) {
                Some(font) => gist.text.extend(text.chars().map(|it| font.drawn(it))),
                None => gist.text.extend(
                    text.chars().filter(|it| *it != '\u{AD}').map(|it| if it == '\u{2011}' { '-' } else { it }),
                ),
            },
            Content::Mark(_) => gist.text += " ¶ ",
            Content::Object(object) => self.add_object(gist, *object),
            Content::Nest(nest) if nest.is_computed() => {}
            Content::Nest(nest) => {
                let length = gist.text.len();
                nest.pieces.iter().for_each(|inner| self.add_to(gist, inner));
                gist.things.extend(self.address(nest).filter(|_| !gist.text[length..].trim().is_empty()).map(hash));
            }
            Content::Instruction(_) | Content::FieldCharacter(_) | Content::Aside(_) => {}
        }
    }

    fn add_object(self, gist: &mut Gist, object: Element<'a>) {
        let shown = if object.tag() == Tag::AlternateContent { object.children().next() } else { Some(object) };
        let inner = || shown.into_iter().flat_map(Element::subtree);
        match (object.local_name(), drawn_text(object, &Verdicts::default())) {
            (name @ ("footnoteReference" | "endnoteReference"), _) => _ = gist.things.insert(hash(name)),
            // Programs group the terms of an equation in their own ways.
            ("oMath" | "oMathPara", Some(text)) => gist
                .text
                .extend(text.replace('−', "-").chars().filter(|it| it.is_alphanumeric() || "+-=<>/".contains(*it))),
            (_, Some(text)) => gist.text += &text,
            _ if inner().any(|it| it.tag() == Tag::TextBox) => _ = gist.things.insert(hash("text box")),
            _ => {
                gist.things.extend(shown.into_iter().flat_map(|it| self.pictures(it)));
                gist.text
                    .extend(object.subtree().filter(|it| it.tag() == Tag::Text || it.id == object.id).map(plain_text));
            }
        }
    }

    /// Empty for one with nothing to read.
    fn float_key(self, object: Element<'a>) -> Option<Vec<u64>> {
        let shown = if object.tag() == Tag::AlternateContent { object.children().next()? } else { object };
        let floats =
            shown.outermost(Tag::TextBox).next().is_some() || shown.subtree().any(|it| it.local_name() == "anchor");
        let blocks = floats.then(|| shown.outermost(Tag::TextBox).flat_map(|it| self.blocks(Some(it))))?;
        let texts = blocks.filter(|it| !it.summary.is_blank && it.summary.kind != Kind::Loose).map(|it| it.summary.key);
        // Programs differ on what a shape passes on to its text, so of its looks only hiding counts.
        let is_hidden = |run: &Element<'a>| self.looks(*run).contains(&("vanish", "1".into()));
        let hidden =
            shown.outermost(Tag::Run).filter(is_hidden).flat_map(|it| it.outermost(Tag::Text)).map(|_| 1).take(1);
        let mut key: Vec<_> = texts.chain(hidden).chain(self.pictures(shown)).collect();
        key.sort_unstable();
        Some(key)
    }

    fn pictures(self, object: Element<'a>) -> impl Iterator<Item = u64> {
        let pictures = object.subtree().filter(|it| matches!(it.local_name(), "blip" | "imagedata"));
        let links = pictures
            .filter_map(move |it| self.version.docx.link(self.part, &it.attribute("embed").or(it.attribute("id"))?));
        links.map(move |link| self.link_print(link))
    }

    fn address(self, nest: &Nest) -> Option<String> {
        let address = match nest.container {
            Some(link) => &self.version.docx.link(self.part, &link.attribute("id")?)?.target,
            None => nest.instruction.trim().strip_prefix("HYPERLINK")?.trim().strip_prefix('"')?.split('"').next()?,
        };
        // Programs write the way to a file anew.
        let address = if address.starts_with("http") { address } else { address.rsplit(['/', '\\']).next()? };
        Some(address.split('#').next()?.trim_end_matches('/').replace("%20", " ")).filter(|it| !it.is_empty())
    }

    fn style_around(self, run: Element<'a>) -> &'a Style {
        self.style_of(run.ancestors().find(|it| it.tag() == Tag::Paragraph))
    }

    fn style_of(self, paragraph: Option<Element<'a>>) -> &'a Style {
        self.version.docx.styles.with_id(self.properties(paragraph, "pPr").and_then(|it| it.value("pStyle")).as_deref())
    }
}

impl Nest<'_> {
    pub fn is_computed(&self) -> bool {
        let name = self.instruction.split_whitespace().next().unwrap_or_default().to_ascii_uppercase();
        let length = |piece: &Piece| if let Content::Text(text) = &piece.content { text.len() } else { 0 };
        COMPUTED.contains(&name.as_str())
            && (name == "FILENAME" || self.pieces.iter().map(length).sum::<usize>() <= LONGEST_COMPUTED)
    }
}

/// The text boxes and floating pictures of each version that the other has too, wherever that is. Programs put them
/// in their own order, and repeat those of headers.
pub fn shared_floats<'a>(versions: [&'a Version<'a>; 2]) -> [HashSet<(usize, ElementId)>; 2] {
    let floats = versions.map(|version| {
        let stories = (0..version.docx.parts.len()).map(|part| version.story(part));
        let objects = stories.flat_map(|story| {
            story.xml().root().outermost(Tag::Run).flat_map(Element::children).map(move |it| (story, it))
        });
        objects.filter_map(|(story, it)| Some((story.float_key(it)?, (story.part, it.id)))).collect::<Vec<_>>()
    });
    [0, 1].map(|side| {
        let others: HashSet<_> = floats[1 - side].iter().map(|(key, _)| key).collect();
        floats[side].iter().filter(|(key, _)| key.is_empty() || others.contains(key)).map(|(_, place)| *place).collect()
    })
}

/// Programs style the entries of a table of contents in their own ways.
fn is_in_inner_link(run: Element) -> bool {
    run.parent()
        .filter(|it| it.tag() == Tag::Hyperlink)
        .and_then(|it| it.attribute("anchor"))
        .is_some_and(|it| it.starts_with("_Toc"))
}

fn table_style(run: Element) -> Option<String> {
    run.ancestors().find(|it| it.tag() == Tag::Table)?.named("tblPr")?.value("tblStyle").map(Into::into)
}
