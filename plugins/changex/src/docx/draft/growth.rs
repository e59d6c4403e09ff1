//! Adds parts to a draft, with their content types and relationships.

use quick_xml::escape::escape;

use super::Draft;
use crate::docx::{Docx, Element, Link, folder_of, join, relationships_name};
use crate::refusal::Refusal;

pub const CONTENT_TYPES: &str = "[Content_Types].xml";
const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\r\n";
const RELATIONSHIPS: &str = r#"<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"/>"#;

impl Draft<'_> {
    /// The name of the main part's related part, which is made with this `root` if the source lacks it.
    pub fn related(&mut self, type_uri: &str, root: &str) -> Result<String, Refusal> {
        let kind = type_uri.rsplit('/').next().unwrap_or_default();
        if let Some(name) = self.find_related(kind) {
            return Ok(name);
        }
        // A relationship may have outlived its part.
        let is_stale = |it: &Element| it.attribute("Type").as_deref() == Some(type_uri);
        self.remove_children(&relationships_name(&self.docx.part_name(0)), is_stale)?;
        let Link { target, .. } = self.add_related(type_uri, root)?;
        self.made.insert(kind.into(), target.clone());
        Ok(target)
    }

    /// Makes one more part of Word's for the main part to refer to.
    pub fn add_related(&mut self, type_uri: &str, root: &str) -> Result<Link, Refusal> {
        let (kind, main) = (type_uri.rsplit('/').next().unwrap_or_default(), self.docx.part_name(0));
        let target = self.free_name(&join(folder_of(&main), &format!("{kind}.xml")));
        self.set(&target, format!("{DECLARATION}{root}"));
        self.declare(&target, &format!("application/vnd.openxmlformats-officedocument.wordprocessingml.{kind}+xml"))?;
        self.link(&main, Link { id: format!("rId{kind}"), type_uri: type_uri.into(), target, is_external: false })
    }

    /// Adds a relationship, under its own id if that is free.
    pub fn link(&mut self, source: &str, mut link: Link) -> Result<Link, Refusal> {
        let name = relationships_name(source);
        if self.read(&name)?.is_none() {
            self.set(&name, format!("{DECLARATION}{RELATIONSHIPS}"));
        }
        self.append(&name, |root| {
            let taken: Vec<_> = root.children().filter_map(|it| it.attribute("Id")).collect();
            let numbered = (taken.len()..).map(|number| format!("rId{number}"));
            let mut ids = [link.id.clone()].into_iter().chain(numbered);
            link.id = ids.find(|id| !taken.iter().any(|taken| taken == id)).unwrap_or_default();
            let (target, mode) = match (link.is_external, link.target.strip_prefix(&format!("{}/", folder_of(source))))
            {
                (true, _) => (link.target.clone(), r#" TargetMode="External""#),
                (_, Some(below)) => (below.into(), ""),
                (_, None) => (format!("/{}", link.target), ""),
            };
            let [id, kind, target] = [&link.id, &link.type_uri, &target].map(escape);
            format!(r#"<{}Relationship Id="{id}" Type="{kind}" Target="{target}"{mode}/>"#, root.prefix())
        })?;
        Ok(link)
    }

    /// Copies a part of another file, with all that it refers to, and returns the name that it has here.
    pub fn import(&mut self, from: &Docx, name: &str, above: &[&str]) -> Result<String, Refusal> {
        let (Some(entry), copy) = (from.package.find(name), self.free_name(name)) else {
            return Ok(self.free_name(name));
        };
        self.files.insert(copy.clone(), from.package.unpack_file(entry)?);
        let types = from.load(CONTENT_TYPES)?;
        let is = |it: &Element, key, value: &str| it.attribute(key).is_some_and(|it| it.eq_ignore_ascii_case(value));
        let declared = types.as_ref().and_then(|types| {
            let own = types.root().children().find(|it| is(it, "PartName", &format!("/{name}")));
            let extension = name.rsplit('.').next()?;
            own.or_else(|| types.root().children().find(|it| is(it, "Extension", extension)))?.attribute("ContentType")
        });
        self.declare(&copy, declared.as_deref().unwrap_or("application/octet-stream"))?;
        let above = [above, &[name]].concat();
        for mut link in from.links(name)?.into_iter().filter(|link| !above.contains(&link.target.as_str())) {
            if !link.is_external {
                link.target = self.import(from, &link.target, &above)?;
            }
            self.link(&copy, link)?;
        }
        Ok(copy)
    }

    fn declare(&mut self, name: &str, content_type: &str) -> Result<(), Refusal> {
        let name = format!("/{name}");
        self.remove_children(CONTENT_TYPES, |it| it.attribute("PartName").as_deref() == Some(&name))?;
        let [name, content_type] = [name.as_str(), content_type].map(escape);
        self.append(CONTENT_TYPES, |root| {
            format!(r#"<{}Override PartName="{name}" ContentType="{content_type}"/>"#, root.prefix())
        })
    }

    fn free_name(&self, wanted: &str) -> String {
        let (stem, extension) = wanted.rsplit_once('.').unwrap_or((wanted, "bin"));
        let stem = stem.trim_end_matches(|it: char| it.is_ascii_digit());
        let is_taken = |name: &str| {
            self.docx.package.find(name).is_some() || self.parts.contains_key(name) || self.files.contains_key(name)
        };
        let mut names = [wanted.into()].into_iter().chain((1..).map(|number| format!("{stem}{number}.{extension}")));
        names.find(|name: &String| !is_taken(name)).unwrap_or_default()
    }
}
