//! A Word file as it was opened. Nothing here ever changes: edits are laid over it by `redline`.

mod nodes;
mod package;
mod styles;
mod tag;
mod xml;

use std::collections::{HashMap, HashSet};

pub use nodes::{Location, Node};
pub use package::MAX_FILE_BYTES;
use package::Package;
pub use styles::{Style, Styles};
pub use tag::Tag;
pub use xml::{Element, ElementId, Xml, can_hold};

use crate::refusal::{Code, Refusal};

/// The relationship types of the parts that hold text, in the order in which they are listed.
const STORIES: [(&str, Location); 4] = [
    ("header", Location::Header),
    ("footer", Location::Footer),
    ("footnotes", Location::Footnote),
    ("endnotes", Location::Endnote),
];
/// The other parts in which Word keeps annotations.
const ANNOTATED: [&str; 3] = ["comments", "numbering", "glossaryDocument"];

pub struct Docx {
    pub package: Package,
    /// The main part comes first.
    pub parts: Vec<Part>,
    pub body: ElementId,
    pub styles: Styles,
    pub nodes: Vec<Node>,
    pub node_by_id: HashMap<String, usize>,
    pub annotation_ids: HashSet<u32>,
}

pub struct Part {
    pub entry: usize,
    pub xml: Xml,
    location: Location,
}

struct Relationship {
    kind: String,
    target: String,
}

impl Docx {
    pub fn open(bytes: Vec<u8>) -> Result<Self, Refusal> {
        let not_word = || Code::OpenFailed.because("it is a zip file, but holds no Word document");
        let mut package = Package::open(bytes)?;
        let main = relationships(&mut package, "")?.into_iter().find(|related| related.kind == "officeDocument");
        let main = main.ok_or_else(not_word)?;
        let missing = || {
            Code::OpenFailed
                .because(format!("the Word document in it, {}, is missing. Get a complete copy", main.target))
        };
        let entry = package.find(&main.target).ok_or_else(missing)?;
        let xml = parse(&mut package, entry, &main.target)?;
        let body = xml.root().child(Tag::Body).ok_or_else(not_word)?.id;
        let mut parts = vec![Part { entry, xml, location: Location::Body }];

        let related = relationships(&mut package, &main.target)?.into_iter();
        let mut related: Vec<_> =
            related.filter_map(|related| Some((package.find(&related.target)?, related))).collect();
        let mut seen = HashSet::from([entry]);
        related.retain(|(entry, _)| seen.insert(*entry));
        related.sort_by(|(_, a), (_, b)| (a.target.len(), &a.target).cmp(&(b.target.len(), &b.target)));
        let of_kind = |kind: &'static str| related.iter().filter(move |(_, related)| related.kind == kind);
        let mut annotation_ids = HashSet::from_iter(annotations(&parts[0].xml));
        let mut load = |(entry, related): &(usize, Relationship)| {
            parse(&mut package, *entry, &related.target).inspect(|xml| annotation_ids.extend(annotations(xml)))
        };
        for (kind, location) in STORIES {
            for related @ (entry, _) in of_kind(kind) {
                parts.push(Part { entry: *entry, xml: load(related)?, location });
            }
        }
        for related in ANNOTATED.into_iter().flat_map(of_kind) {
            load(related)?;
        }
        let styles = Styles::read(of_kind("styles").next().map(load).transpose()?.as_ref());
        let (nodes, node_by_id) = nodes::index(&parts, parts[0].xml.get(body));
        Ok(Self { package, parts, body, styles, nodes, node_by_id, annotation_ids })
    }

    /// Roughly the bytes that this holds.
    pub fn memory(&self) -> usize {
        let parts: usize = self.parts.iter().map(|part| part.xml.memory()).sum();
        self.package.memory() + parts + 2 * size_of_val(self.nodes.as_slice())
    }
}

fn parse(package: &mut Package, entry: usize, name: &str) -> Result<Xml, Refusal> {
    package.unpack(entry).and_then(Xml::parse).map_err(|refusal| refusal.about(name))
}

fn annotations(xml: &Xml) -> impl Iterator<Item = u32> {
    let annotations = xml.root().subtree().filter(|element| element.tag().is_annotation());
    annotations.filter_map(|element| element.attribute("id")?.parse().ok())
}

/// The parts that `source` refers to. The package itself has the empty name.
fn relationships(package: &mut Package, source: &str) -> Result<Vec<Relationship>, Refusal> {
    let (folder, file) = source.rsplit_once('/').unwrap_or(("", source));
    let name = join(folder, &format!("_rels/{file}.rels"));
    let Some(entry) = package.find(&name) else { return Ok(Vec::new()) };
    let xml = parse(package, entry, &name)?;
    let internal = xml.root().children().filter(|link| link.attribute("TargetMode").as_deref() != Some("External"));
    let related = internal.filter_map(|link| {
        // Strict and Transitional types differ only before the last segment.
        let kind = link.attribute("Type")?.rsplit('/').next()?.to_owned();
        let target = join(folder, &link.attribute("Target")?);
        Some(Relationship { kind, target })
    });
    Ok(related.collect())
}

fn join(folder: &str, target: &str) -> String {
    let base = if target.starts_with('/') { "" } else { folder };
    let mut segments = Vec::new();
    for segment in base.split('/').chain(target.split('/')) {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop(),
            _ => segments.push(segment),
        }
    }
    segments.join("/")
}
