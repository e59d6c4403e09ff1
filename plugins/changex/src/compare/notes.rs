//! Compares the notes behind two references, and brings in those that only the old version has.

use std::collections::BTreeMap;

use super::marker::{Fate, Marker};
use crate::docx::{Element, Patch, Tag, relationship_type};
use crate::refusal::Refusal;

/// By the name of the part that is written.
#[derive(Default)]
pub struct Notes(BTreeMap<String, Changes>);

#[derive(Default)]
struct Changes {
    /// The old part, and the new one.
    parts: [Option<usize>; 2],
    patches: Vec<Patch>,
    added: String,
    last_id: Option<i64>,
}

impl<'a> Marker<'a> {
    /// Takes any two objects. Returns the patch that leads an old reference to its note's new id.
    pub fn note(&mut self, references: [Option<Element<'a>>; 2]) -> Option<Patch> {
        let reference = references[1].or(references[0]).filter(|it| it.local_name().ends_with("noteReference"))?;
        let (old, new) =
            (references[0].and_then(|it| self.old.note(it)), references[1].and_then(|it| self.new.note(it)));
        let ((_, note), docx) = (if references[1].is_some() { new } else { old }?, self.new.version.docx);
        let kind = format!("{}s", note.local_name());
        let new_part = docx.related(&kind).and_then(|name| docx.part_named(name));
        let target = self.draft.related(&relationship_type(self.new.xml(), &kind), "");
        let target = self.checked(target)?;
        let (parts, last_id) = ([old.map(|(part, _)| part), new_part], self.ids.last());
        let content =
            self.within(parts, target.clone(), |marker| marker.container(old.map(|it| it.1), new.map(|it| it.1)));
        if new.is_some() && self.ids.last() == last_id {
            return None;
        }
        let changes = self.notes.0.entry(target).or_default();
        changes.parts = [parts[0].or(changes.parts[0]), new_part];
        if new.is_some() {
            changes.patches.push(note.refilled(content));
            return None;
        }
        let all = new_part.map_or(note.xml(), |part| &docx.parts[part].xml).root().children();
        let highest = || all.filter_map(|it| it.attribute("id")?.parse::<i32>().ok()).fold(0, i32::max).into();
        let (id, name) = (changes.last_id.unwrap_or_else(highest) + 1, note.local_name());
        changes.last_id = Some(id);
        changes.added += &format!(r#"<w:{name} w:id="{id}">{content}</w:{name}>"#);
        Some((reference.attribute_span("id")?, id.to_string()))
    }

    pub fn finish_notes(&mut self) -> Result<(), Refusal> {
        for (target, Changes { parts, mut patches, added, .. }) in std::mem::take(&mut self.notes.0) {
            self.within(parts, target.clone(), |marker| {
                let root = if parts[1].is_some() { marker.new } else { marker.old }.xml().root();
                if parts[1].is_none() {
                    let is_separator =
                        |it: &Element| it.tag() == Tag::Note && it.attribute("type").is_some_and(|it| it != "normal");
                    let separators =
                        root.children().filter(is_separator).map(|it| marker.copy(it, Fate::Deleted, Vec::new()));
                    patches.push(root.refilled(separators.collect()));
                }
                marker.finish_part(root, patches);
            });
            if !added.is_empty() {
                self.draft.append(&target, |_| added)?;
            }
        }
        Ok(())
    }
}
