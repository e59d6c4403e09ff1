//! A Word file as it was opened. Nothing here ever changes: edits are laid over it by `redline`.

mod adoption;
mod comments;
mod controls;
mod dates;
mod draft;
mod glyphs;
mod links;
mod nodes;
mod numbering;
mod numerals;
mod package;
mod protection;
mod resolve;
mod revisions;
mod stores;
mod styles;
mod symbols;
mod tag;
mod ties;
mod verdicts;
mod xml;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

pub use adoption::Stretch as NodeStretch;
pub use comments::Comment;
pub use controls::{Control, ControlKind};
pub use draft::{Draft, Patch, removal, spliced};
pub use glyphs::{drawn_text, plain_text};
pub use links::{Link, relationship_type};
use links::{folder_of, join, links_of, relationships_name};
pub use nodes::{Location, Node};
pub use numbering::{Counters, Lists, Number};
pub use package::MAX_FILE_BYTES;
use package::Package;
pub use protection::Protection;
pub use resolve::{MOVED_BOOKMARK, bookmarked_paragraph, other_side_of_move, resolve};
pub use revisions::{Pending, PendingKind};
pub use stores::Binding;
pub use styles::{MAX_ANCESTORS, Style, Styles};
pub use symbols::SymbolFont;
pub use tag::{COMPATIBILITY, Tag};
pub use ties::{Ties, named_bookmarks};
pub use verdicts::{Verdict, Verdicts, mark_of};
pub use xml::{Element, ElementId, Xml, can_hold};

use crate::refusal::{Code, Refusal};

/// The relationship types of the parts that hold text, in the order in which they are listed.
const STORIES: [(&str, Location); 4] = [
    ("header", Location::Header),
    ("footer", Location::Footer),
    ("footnotes", Location::Footnote),
    ("endnotes", Location::Endnote),
];
/// The parts that are read only for the ids of their annotations.
const ANNOTATED: [&str; 2] = ["comments", "glossaryDocument"];
/// The parts that hold none of the document's text, and yet can hold revisions.
pub const DEFINITIONS: [&str; 4] = ["styles", "numbering", "glossaryDocument", "comments"];

pub struct Docx {
    pub package: Package,
    /// The main part comes first.
    pub parts: Vec<Part>,
    pub body: ElementId,
    pub styles: Styles,
    pub nodes: Vec<Node>,
    pub node_by_id: HashMap<String, usize>,
    pub annotation_ids: HashSet<u32>,
    /// The entries of the parts that hold revisions.
    revised: HashSet<usize>,
    /// Whether this is a source with its untracked changes marked.
    pub is_marked: bool,
    /// Whether it has any field, link or content control.
    pub may_have_ties: bool,
    pub numbering: Option<Xml>,
    /// The parts that the main one refers to.
    related: Vec<Link>,
    lists: OnceCell<Lists>,
    comments: OnceCell<Result<Vec<Comment>, Refusal>>,
    revisions: OnceCell<Vec<Pending>>,
    definitions: OnceCell<Vec<Part>>,
    /// How many paragraphs have each text, by its hash.
    pub text_counts: OnceCell<HashMap<u64, usize>>,
    ties: OnceCell<Ties>,
    protection: OnceCell<Result<Option<Protection>, Refusal>>,
}

pub struct Part {
    pub entry: usize,
    pub xml: Xml,
    pub location: Location,
    /// By their ids.
    links: OnceCell<HashMap<String, Link>>,
}

impl Docx {
    pub fn open(bytes: Vec<u8>) -> Result<Self, Refusal> {
        let not_word = || Code::OpenFailed.because("it is a zip file, but holds no Word document");
        let package = Package::open(bytes)?;
        let main = links_of(&package, "")?.into_iter().find(|related| related.kind() == "officeDocument");
        let main = main.ok_or_else(not_word)?;
        let missing = || {
            Code::OpenFailed
                .because(format!("the Word document in it, {}, is missing. Get a complete copy", main.target))
        };
        let entry = package.find(&main.target).ok_or_else(missing)?;
        let xml = parse(&package, entry, &main.target)?;
        let body = xml.root().child(Tag::Body).ok_or_else(not_word)?.id;
        let mut parts = vec![Part { entry, xml, location: Location::Body, links: OnceCell::new() }];

        let related = links_of(&package, &main.target)?.into_iter().filter(|link| !link.is_external);
        let mut related: Vec<_> =
            related.filter_map(|related| Some((package.find(&related.target)?, related))).collect();
        let mut seen = HashSet::from([entry]);
        related.retain(|(entry, _)| seen.insert(*entry));
        related.sort_by(|(_, a), (_, b)| (a.target.len(), &a.target).cmp(&(b.target.len(), &b.target)));
        let of_kind = |kind: &'static str| related.iter().filter(move |(_, related)| related.kind() == kind);
        let (mut annotation_ids, mut revised, mut may_have_ties) = (HashSet::new(), HashSet::new(), false);
        let mut survey = |entry: usize, xml: &Xml| {
            let elements = xml.root().subtree().inspect(|element| may_have_ties |= element.tag().can_tie());
            for annotation in elements.filter(|element| element.tag().is_annotation()) {
                annotation_ids.extend(annotation.attribute("id").and_then(|id| id.parse::<u32>().ok()));
                let is_revision =
                    !["bookmark", "comment", "perm"].iter().any(|kind| annotation.local_name().starts_with(kind));
                revised.extend(is_revision.then_some(entry));
            }
        };
        survey(entry, &parts[0].xml);
        let mut load = |(entry, related): &(usize, Link)| {
            parse(&package, *entry, &related.target).inspect(|xml| survey(*entry, xml))
        };
        for (kind, location) in STORIES {
            for related @ (entry, _) in of_kind(kind) {
                parts.push(Part { entry: *entry, xml: load(related)?, location, links: OnceCell::new() });
            }
        }
        for related in ANNOTATED.into_iter().flat_map(of_kind) {
            load(related)?;
        }
        let numbering = of_kind("numbering").next().map(&mut load).transpose()?;
        let styles = Styles::read(of_kind("styles").next().map(load).transpose()?);
        let (nodes, node_by_id) = nodes::index(&parts, parts[0].xml.get(body));
        let related = related.into_iter().map(|(_, related)| related).collect();
        Ok(Self {
            package,
            parts,
            body,
            styles,
            nodes,
            node_by_id,
            annotation_ids,
            revised,
            is_marked: false,
            may_have_ties,
            numbering,
            related,
            lists: OnceCell::new(),
            comments: OnceCell::new(),
            revisions: OnceCell::new(),
            definitions: OnceCell::new(),
            text_counts: OnceCell::new(),
            ties: OnceCell::new(),
            protection: OnceCell::new(),
        })
    }

    /// A node's part and offset, by which the nodes are sorted.
    pub fn start_of(&self, node: &Node) -> (usize, usize) {
        (node.part, self.parts[node.part].xml.get(node.element).span().start)
    }

    /// A node's element, then its twins.
    pub fn copies_of(&self, node: usize) -> impl Iterator<Item = Element<'_>> {
        let Node { part, element, twins, .. } = &self.nodes[node];
        [element].into_iter().chain(twins).map(|id| self.parts[*part].xml.get(*id))
    }

    /// The node that holds an element, or else the next one.
    pub fn node_at(&self, part: usize, element: Element) -> Option<usize> {
        let paragraph =
            [element].into_iter().chain(element.ancestors()).find(|it| it.tag() == Tag::Paragraph).unwrap_or(element);
        let node = self.nodes.partition_point(|node| self.start_of(node) < (part, paragraph.span().start));
        [Some(node), node.checked_sub(1)]
            .into_iter()
            .flatten()
            .find(|node| self.nodes.get(*node).is_some_and(|it| it.part == part))
    }

    /// The node that holds an element, unless that is in a text box's second copy.
    pub fn node_of(&self, part: usize, element: Element) -> Option<usize> {
        let paragraph = [element].into_iter().chain(element.ancestors()).find(|it| it.tag() == Tag::Paragraph)?;
        self.node_at(part, paragraph).filter(|node| self.nodes[*node].element == paragraph.id)
    }

    /// New text tells best where a change is: a move's destination, or the paragraph after a typed mark.
    pub fn node_of_revision(&self, pending: &Pending) -> Option<usize> {
        let xml = &self.parts.get(pending.part)?.xml;
        let mut elements = pending.elements.iter().map(|id| xml.get(*id));
        let new_text = elements.find(|element| element.tag() == Tag::Insertion && element.children().next().is_some());
        self.node_at(pending.part, new_text.unwrap_or(xml.get(pending.elements[0])))
    }

    /// The indexes go on from the parts with text into those with definitions.
    pub fn part(&self, part: usize) -> &Part {
        self.parts.get(part).unwrap_or_else(|| &self.definitions()[part - self.parts.len()])
    }

    pub fn part_name(&self, part: usize) -> String {
        self.package.name(self.part(part).entry)
    }

    /// Those that hold revisions. Opening has shown that they can be read.
    pub fn definitions(&self) -> &[Part] {
        let load = |name: &str| {
            let entry = self.package.find(name).filter(|entry| self.revised.contains(entry))?;
            Some(Part { entry, xml: self.load(name).ok()??, location: Location::Body, links: OnceCell::new() })
        };
        self.definitions.get_or_init(|| DEFINITIONS.iter().filter_map(|kind| load(self.related(kind)?)).collect())
    }

    pub fn ties(&self) -> &Ties {
        self.ties.get_or_init(|| if self.may_have_ties { Ties::read(self) } else { Ties::default() })
    }

    pub fn protection(&self) -> Result<Option<Protection>, Refusal> {
        self.protection.get_or_init(|| Protection::read(self)).clone()
    }

    /// The name of the part with this type of relationship to the main one.
    pub fn related(&self, kind: &str) -> Option<&str> {
        self.related.iter().find(|related| related.kind() == kind).map(|related| related.target.as_str())
    }

    pub fn load(&self, name: &str) -> Result<Option<Xml>, Refusal> {
        self.package.find(name).map(|entry| parse(&self.package, entry, name)).transpose()
    }

    pub fn comments(&self) -> Result<&[Comment], Refusal> {
        self.comments.get_or_init(|| comments::read(self)).as_deref().map_err(Refusal::clone)
    }

    /// The revisions that the file came with.
    pub fn revisions(&self) -> &[Pending] {
        let find =
            || if self.revised.is_empty() { Vec::new() } else { revisions::find(&self.parts, self.definitions()) };
        self.revisions.get_or_init(find)
    }

    /// They are numbered in document order, from `r:1`.
    pub fn revision(&self, id: &str) -> Option<&Pending> {
        self.revisions().get(id.strip_prefix("r:")?.parse::<usize>().ok()?.checked_sub(1)?)
    }

    pub fn lists(&self) -> &Lists {
        self.lists.get_or_init(|| self.numbering.as_ref().map(Lists::read).unwrap_or_default())
    }

    /// The relationship behind an `r:id`.
    pub fn link(&self, part: usize, id: &str) -> Option<&Link> {
        let by_id = |links: Vec<Link>| links.into_iter().map(|link| (link.id.clone(), link)).collect();
        self.parts[part].links.get_or_init(|| by_id(self.links(&self.part_name(part)).unwrap_or_default())).get(id)
    }

    /// The relationships of a part. The package itself has the empty name.
    pub fn links(&self, source: &str) -> Result<Vec<Link>, Refusal> {
        links_of(&self.package, source)
    }

    /// The part behind a relationship's id.
    pub fn linked_part(&self, part: usize, id: &str) -> Option<Xml> {
        self.load(&self.link(part, id)?.target).ok()?
    }

    /// Absent unless the part holds text of the document's.
    pub fn part_named(&self, name: &str) -> Option<usize> {
        let entry = self.package.find(name)?;
        self.parts.iter().position(|part| part.entry == entry)
    }

    /// Roughly the bytes that this holds.
    pub fn memory(&self) -> usize {
        let parts: usize =
            self.parts.iter().chain(self.definitions.get().into_iter().flatten()).map(|part| part.xml.memory()).sum();
        let definitions = self.styles.memory() + self.numbering.as_ref().map_or(0, Xml::memory);
        self.package.memory() + parts + definitions + 2 * size_of_val(self.nodes.as_slice())
    }
}

fn parse(package: &Package, entry: usize, name: &str) -> Result<Xml, Refusal> {
    package.unpack(entry).and_then(Xml::parse).map_err(|refusal| refusal.about(name))
}
