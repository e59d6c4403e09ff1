//! What `w:documentProtection` lets people do (ECMA-376 17.15.1.29).

use super::{Docx, Element, Tag};
use crate::refusal::Refusal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protection {
    TrackedChanges,
    Comments,
    Forms,
    ReadOnly,
}

impl Protection {
    /// Absent unless it is enforced.
    pub(super) fn read(docx: &Docx) -> Result<Option<Self>, Refusal> {
        let settings = docx.related("settings").map(|name| docx.load(name)).transpose()?.flatten();
        let protection = settings.as_ref().and_then(|settings| settings.root().named("documentProtection"));
        let enforced =
            protection.filter(|it| matches!(it.attribute("enforcement").as_deref(), Some("1" | "true" | "on")));
        Ok(match enforced.and_then(|it| it.attribute("edit")).as_deref() {
            Some("trackedChanges") => Some(Self::TrackedChanges),
            Some("comments") => Some(Self::Comments),
            Some("forms") => Some(Self::Forms),
            Some("readOnly") => Some(Self::ReadOnly),
            _ => None,
        })
    }

    pub fn allows(self) -> &'static str {
        match self {
            Self::TrackedChanges => "only tracked changes, which nobody may accept or reject",
            Self::Comments => "only comments",
            Self::Forms => "only the filling in of its form fields",
            Self::ReadOnly => "no changes",
        }
    }

    /// Whether the element stands in a stretch that is left open to everyone.
    pub fn exempts(self, element: Element) -> bool {
        if self == Self::Forms {
            let block = [element]
                .into_iter()
                .chain(element.ancestors())
                .find(|it| it.parent().is_some_and(|it| it.tag() == Tag::Body));
            let section = block.and_then(|block| block.onwards().find(|it| it.tag() == Tag::Section));
            return section.and_then(|section| section.named("formProt")).is_some_and(|switch| !switch.is_on());
        }
        let mut open = Vec::new();
        let all = element.ancestors().last().into_iter().flat_map(Element::subtree);
        for marker in all.take_while(|it| it.span().start < element.span().start) {
            match marker.local_name() {
                "permStart" if marker.attribute("edGrp").as_deref() == Some("everyone") => {
                    open.push(marker.attribute("id"))
                }
                "permEnd" => open.retain(|id| *id != marker.attribute("id")),
                _ => {}
            }
        }
        !open.is_empty()
    }
}
