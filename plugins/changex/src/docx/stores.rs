//! The parts in which bound content controls keep their values. Word fills the controls from them on opening.

use quick_xml::escape::{escape, partial_escape};

use super::{Docx, Draft, Element, Patch};
use crate::refusal::{Code, Refusal};

/// The stores that every document has, by id and by the package's type of relationship to them.
const BUILT_IN: [(&str, &str); 2] = [
    ("{6C3C8BC8-F283-45AE-878A-BAB7291924A1}", "core-properties"),
    ("{6668398D-A668-4E3E-A5EB-62B293D839F1}", "extended-properties"),
];

/// Controls with equal bindings are twins.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Binding {
    store: String,
    /// Local names, each with its position among its like. The last may be an `@attribute`.
    /// Absent for a path that is more than such steps, which Word itself never writes.
    steps: Option<Vec<(String, usize)>>,
}

impl Binding {
    pub fn read(binding: Element) -> Option<Self> {
        let step = |step: &str| {
            let (name, position) = step.strip_suffix(']').and_then(|step| step.split_once('[')).unwrap_or((step, "1"));
            let local =
                name.rsplit([':', '@']).next().filter(|it| !it.is_empty() && !it.contains(['(', '*', '[', '=']))?;
            Some((if name.starts_with('@') { format!("@{local}") } else { local.into() }, position.parse().ok()?))
        };
        let steps = binding.attribute("xpath")?.trim().trim_start_matches('/').split('/').map(step).collect();
        Some(Self { store: binding.attribute("storeItemID").unwrap_or_default().to_ascii_uppercase(), steps })
    }

    /// Fails where Word would put the old value back.
    pub fn check(&self, docx: &Docx) -> Result<(), Refusal> {
        let refuse = |cause: &str| {
            Code::UnsupportedEdit.because(format!(
                "this content control is bound to {cause}, and Word would undo the edit. Change it in Word"
            ))
        };
        self.steps.as_ref().ok_or_else(|| refuse("an XPath query"))?;
        for name in self.parts(docx)? {
            let store = docx.load(&name).map_err(|_| refuse("a store that cannot be read"))?;
            let value = store.as_ref().and_then(|store| self.holder(store.root()));
            if value.is_some_and(|value| value.content().contains("pkg:package")) {
                return Err(refuse("formatted text in a store"));
            }
        }
        Ok(())
    }

    pub fn store(&self, draft: &mut Draft, value: &str) -> Result<(), Refusal> {
        if self.check(draft.docx).is_ok() {
            for name in self.parts(draft.docx)? {
                draft.patch(&name, |root| self.patch(root, value).into_iter().collect())?;
            }
        }
        Ok(())
    }

    /// The element that it is bound to in a part, or the root where that cannot be told.
    pub fn used_in<'a>(&self, docx: &Docx, name: &str, root: Element<'a>) -> Option<Element<'a>> {
        self.parts(docx).ok()?.iter().find(|it| *it == name)?;
        if self.steps.is_some() { self.holder(root) } else { Some(root) }
    }

    fn patch(&self, root: Element, value: &str) -> Option<Patch> {
        let holder = self.holder(root)?;
        if let Some(attribute) = self.steps.as_ref()?.last()?.0.strip_prefix('@') {
            return Some((holder.attribute_span(attribute)?, escape(value).into()));
        }
        let head = holder.head().replace(r#" xsi:nil="true""#, "");
        let is_leaf = holder.children().next().is_none();
        is_leaf.then(|| (holder.span(), format!("<{head}>{}</{}>", partial_escape(value), holder.name())))
    }

    fn holder<'a>(&self, root: Element<'a>) -> Option<Element<'a>> {
        let ((first, _), steps) = self.steps.as_ref()?.split_first()?;
        let step = |parent: Element<'a>, (name, position): &(String, usize)| {
            parent.children().filter(|it| it.local_name() == name).nth(position.checked_sub(1)?)
        };
        let root = Some(root).filter(|root| root.local_name() == first)?;
        steps.iter().filter(|(name, _)| !name.starts_with('@')).try_fold(root, step)
    }

    /// Word tries every store where the id names none.
    fn parts(&self, docx: &Docx) -> Result<Vec<String>, Refusal> {
        if let Some((_, kind)) = BUILT_IN.iter().find(|(id, _)| *id == self.store) {
            let related = docx.links("")?.into_iter();
            return Ok(related.filter(|it| it.kind() == *kind).map(|it| it.target).collect());
        }
        let all: Vec<_> =
            docx.related.iter().filter(|it| it.kind() == "customXml").map(|it| it.target.clone()).collect();
        for name in &all {
            for properties in docx.links(name)? {
                let properties = docx.load(&properties.target).ok().flatten();
                if properties.is_some_and(|it| {
                    it.root().attribute("itemID").is_some_and(|id| id.eq_ignore_ascii_case(&self.store))
                }) {
                    return Ok(vec![name.clone()]);
                }
            }
        }
        Ok(all)
    }
}
