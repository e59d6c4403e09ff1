use std::collections::BTreeMap;
use std::ops::Range;

/// Stands for any author.
pub const EVERYONE: &str = "*";
const COMPATIBILITY: &str = "http://schemas.openxmlformats.org/markup-compatibility/2006";

/// An XML element that can be changed. Names have the prefixes `w:`, `mc:` and `xml:`, or else a whole namespace.
#[derive(Debug, Clone, Default)]
pub struct Element {
    pub name: String,
    pub attributes: BTreeMap<String, String>,
    pub children: Vec<Element>,
    /// Empty if there are children.
    pub text: String,
    /// Where this stood in its part.
    pub source: Range<usize>,
}

impl Element {
    pub fn parse(part: &str, bytes: &[u8]) -> Self {
        let xml = str::from_utf8(bytes).unwrap_or_else(|error| panic!("{part}: {error}"));
        let document = roxmltree::Document::parse(xml).unwrap_or_else(|error| panic!("{part}: {error}"));
        // Strict and Transitional files differ in this namespace. A file may not mix them.
        Self::convert(document.root_element(), document.root_element().tag_name().namespace())
    }

    fn convert(node: roxmltree::Node, word: Option<&str>) -> Self {
        let qualify = |namespace: Option<&str>, name: &str| match namespace {
            None => name.to_owned(),
            Some(COMPATIBILITY) => format!("mc:{name}"),
            Some(roxmltree::NS_XML_URI) => format!("xml:{name}"),
            Some(_) if namespace == word => format!("w:{name}"),
            Some(other) => format!("{{{other}}}{name}"),
        };
        let children: Vec<_> =
            node.children().filter(|child| child.is_element()).map(|child| Self::convert(child, word)).collect();
        let attributes = node.attributes().map(|it| (qualify(it.namespace(), it.name()), it.value().into()));
        Self {
            name: qualify(node.tag_name().namespace(), node.tag_name().name()),
            attributes: attributes.collect(),
            text: node.text().filter(|_| children.is_empty()).unwrap_or_default().into(),
            children,
            source: node.range(),
        }
    }

    pub fn is_any(&self, names: &[&str]) -> bool {
        names.contains(&self.name.as_str())
    }

    pub fn is_by(&self, author: &str) -> bool {
        // A change of the grid names no author.
        let by = self.attribute("w:author").or((self.name == "w:tblGridChange").then_some(""));
        by.is_some_and(|by| by == author || author == EVERYONE)
    }

    /// Whether this is a revision that brings content.
    pub fn adds(&self) -> bool {
        self.is_any(&["w:ins", "w:moveTo", "w:cellIns"])
    }

    /// Whether this is a revision that takes content away.
    pub fn removes(&self) -> bool {
        self.is_any(&["w:del", "w:moveFrom", "w:cellDel"])
    }

    /// Whether this holds earlier properties, as `w:pPrChange` does.
    pub fn is_property_change(&self) -> bool {
        self.name.ends_with("PrChange") || self.is_any(&["w:tblPrExChange", "w:tblGridChange"])
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.get(name).map(String::as_str)
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }

    /// This element and all within it, in document order.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut stack = vec![self];
        std::iter::from_fn(move || stack.pop().inspect(|next| stack.extend(next.children.iter().rev())))
    }
}
