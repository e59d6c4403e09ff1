//! The relationships by which a part refers to other parts and to addresses.

use super::package::Package;
use super::{Element, Xml, parse};
use crate::refusal::Refusal;

#[derive(Clone)]
pub struct Link {
    pub id: String,
    pub type_uri: String,
    /// A part's name, or an address.
    pub target: String,
    pub is_external: bool,
}

impl Link {
    pub fn read(source: &str, relationship: Element) -> Option<Self> {
        let (target, is_external) =
            (relationship.attribute("Target")?, relationship.attribute("TargetMode").as_deref() == Some("External"));
        Some(Self {
            id: relationship.attribute("Id").unwrap_or_default().into(),
            type_uri: relationship.attribute("Type")?.into(),
            target: if is_external { target.into() } else { join(folder_of(source), &target) },
            is_external,
        })
    }

    /// Such as `header`. Strict and Transitional types differ only before that.
    pub fn kind(&self) -> &str {
        self.type_uri.rsplit('/').next().unwrap_or_default()
    }
}

/// The package itself has the empty name.
pub fn links_of(package: &Package, source: &str) -> Result<Vec<Link>, Refusal> {
    let name = relationships_name(source);
    let Some(entry) = package.find(&name) else { return Ok(Vec::new()) };
    Ok(parse(package, entry, &name)?.root().children().filter_map(|it| Link::read(source, it)).collect())
}

/// The type of a relationship of the standard's own, in the flavour of this part.
pub fn relationship_type(part: &Xml, kind: &str) -> String {
    match part.is_strict() {
        true => format!("http://purl.oclc.org/ooxml/officeDocument/relationships/{kind}"),
        false => format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}"),
    }
}

pub fn relationships_name(source: &str) -> String {
    join(folder_of(source), &format!("_rels/{}.rels", source.rsplit('/').next().unwrap_or_default()))
}

pub fn folder_of(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn join(folder: &str, target: &str) -> String {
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
