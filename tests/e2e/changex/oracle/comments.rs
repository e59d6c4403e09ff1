//! Reads comments as Word does: through the relationships, and with threads from `commentsExtended.xml`.

use super::{Element, Package};

const W14: &str = "{http://schemas.microsoft.com/office/word/2010/wordml}";
/// [`Element`] gives this prefix to the namespace of a part's root.
const W15: &str = "w:";
const MARKERS: [&str; 3] = ["w:commentRangeStart", "w:commentRangeEnd", "w:commentReference"];

impl Package {
    /// Each comment as `author: text [its stretch]`, with `> ` before a reply and ` (done)` after a resolved one.
    pub fn comments(&self) -> Vec<String> {
        let (comments, states) = (self.related("comments"), self.related("commentsExtended"));
        let last_paragraph =
            |comment: &Element| comment.children.last()?.attribute(&format!("{W14}paraId")).map(String::from);
        let describe = |comment: &Element| {
            let state = states
                .iter()
                .find(|state| state.attribute(&format!("{W15}paraId")) == last_paragraph(comment).as_deref());
            let flag = |name: &str| state.and_then(|state| state.attribute(&format!("{W15}{name}")));
            let parent = flag("paraIdParent");
            assert!(
                parent.is_none() || comments.iter().any(|it| last_paragraph(it).as_deref() == parent),
                "a reply lacks its parent"
            );
            let lines: Vec<_> = comment.children.iter().map(|paragraph| super::text::redline(paragraph, "")).collect();
            let (reply, done) = (parent.map_or("", |_| "> "), if flag("done") == Some("1") { " (done)" } else { "" });
            format!("{reply}{}: {} [{}]{done}", comment.attributes["w:author"], lines.join("\n"), self.stretch(comment))
        };
        comments.iter().map(describe).collect()
    }

    /// The file as it would be without the comments that `original` lacks. Panics if one of those is malformed.
    pub fn without_new_comments(&self, original: &Self) -> Self {
        let (old, mut new) = (original.related("comments"), self.related("comments"));
        new.retain(|comment| old.iter().all(|known| known.attributes["w:id"] != comment.attributes["w:id"]));
        let mut package = self.clone();
        for id in new.iter().map(|comment| comment.attribute("w:id")) {
            let markers = self.elements().filter(|it| it.is_any(&MARKERS) && it.attribute("w:id") == id);
            assert_eq!(markers.map(|marker| marker.name.as_str()).collect::<Vec<_>>(), MARKERS, "comment {id:?}");
            package.stories.values_mut().for_each(|story| remove_markers(story, id));
        }
        let is_index =
            |name: &str| name.contains("comments") || name.ends_with(".rels") || name == "[Content_Types].xml";
        package.entries.retain_mut(|(name, bytes)| {
            if new.is_empty() || !is_index(name) {
                return true;
            }
            original.entries.iter().find(|(known, _)| known == name).map(|(_, old)| bytes.clone_from(old)).is_some()
        });
        package
    }

    /// The children of the part with this type of relationship, which must also have its content type.
    fn related(&self, kind: &str) -> Vec<Element> {
        let parse = |wanted: &dyn Fn(&str) -> bool| {
            let entries = self.entries.iter().filter(|(name, _)| wanted(name));
            entries.flat_map(|(name, bytes)| Element::parse(name, bytes).children).collect::<Vec<_>>()
        };
        let links = parse(&|name| name.starts_with("word/_rels/document"));
        let Some(link) = links.iter().find(|link| link.attributes["Type"].ends_with(&format!("/{kind}"))) else {
            return Vec::new();
        };
        let part = format!("word/{}", link.attributes["Target"].trim_start_matches("/word/"));
        let is_its_type = |it: &Element| {
            it.attribute("PartName") == Some(&format!("/{part}"))
                && it.attributes["ContentType"].ends_with(&format!(".{kind}+xml"))
        };
        assert!(parse(&|name| name == "[Content_Types].xml").iter().any(is_its_type), "{part} has no content type");
        parse(&|name| name == part)
    }

    fn stretch(&self, comment: &Element) -> String {
        let is = |element: &Element, name: &str| {
            element.name == name && element.attribute("w:id") == comment.attribute("w:id")
        };
        let inside = self.elements().skip_while(|it| !is(it, MARKERS[0])).take_while(|it| !is(it, MARKERS[1]));
        inside.filter(|it| it.is_any(&["w:t", "w:delText"])).map(|it| it.text.as_str()).collect()
    }
}

fn remove_markers(parent: &mut Element, id: Option<&str>) {
    let is_marker = |it: &Element| it.is_any(&MARKERS) && it.attribute("w:id") == id;
    parent.children.retain(|child| !(is_marker(child) || child.name == "w:r" && child.children.iter().any(is_marker)));
    parent.children.iter_mut().for_each(|child| remove_markers(child, id));
}
