//! Cuts granted folders down to those of a team's policy.

use std::fmt;
use std::path::Path;

use bulkhead_manifest::Access;
use bulkhead_sys::paths::real_path;
use serde::Deserialize;

use super::{Dirs, Folder, Root};
use crate::key::Kind;
use crate::kinds::Cutter;
use crate::kinds::cutter::refusal;
use crate::rules::Place;
use crate::shorthand::Short;

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Short<Folder>")]
pub struct AllowedFolder {
    place: Place,
    access: Access,
}

impl Dirs {
    /// A granted folder around allowed ones becomes those.
    pub(super) fn keep_within(&mut self, slot: &str, is_single: bool, allowed: &[AllowedFolder], cutter: &mut Cutter) {
        let key = Kind::Dirs.key(slot);
        let granted: Vec<_> = self.of(slot).iter().map(|root| root.at(real_path(&root.path))).collect();
        let most_at = |path: &Path| {
            let around = allowed.iter().filter(|folder| path.starts_with(&folder.place.0));
            around
                .max_by_key(|folder| (folder.place.0.as_os_str().len(), folder.access == Access::Read))
                .map(|folder| folder.access)
        };
        let within = |root: Root| {
            let access = most_at(&root.path)?.min(root.access);
            Some(Root { access, is_cut: root.is_cut || access < root.access, ..root })
        };
        let mut kept = Vec::new();
        for root in &granted {
            let inner = allowed.iter().map(|folder| &folder.place.0);
            let inner = inner.filter(|path| path.starts_with(&root.path) && real_path(path) == **path);
            let inner = inner.filter_map(|path| within(self.deciding(&granted, path)?.at(path.clone())));
            let (own, path) = (within(root.clone()), root.path.display());
            let left: Vec<_> = own.clone().into_iter().chain(inner).collect();
            match own {
                None if left.is_empty() => cutter.note(&key, refusal(&key, path, allowed), true),
                None => cutter.note(&key, refusal(&key, format!("all of {path}"), allowed), false),
                Some(own) if own.access < root.access => {
                    cutter.note(&key, format!("allows only reading {path} for `{key}`"), false)
                }
                Some(_) => {}
            }
            for part in left {
                if !kept.contains(&part) {
                    kept.push(part);
                }
            }
        }
        let read_only = kept.iter().filter(|root| root.access == Access::Read).map(|root| &root.path);
        let writable = || kept.iter().filter(|root| root.access == Access::Write);
        self.sealed.extend(read_only.filter(|path| writable().any(|root| path.starts_with(&root.path))).cloned());
        let for_reading = allowed.iter().filter(|folder| folder.access == Access::Read);
        cutter.restrictions.read_only.extend(for_reading.map(|folder| folder.place.0.clone()));
        kept.truncate(if is_single { 1 } else { usize::MAX });
        cutter.restrictions.linkless.extend(kept.iter().map(|root| root.path.clone()));
        self.slots.insert(slot.into(), kept);
    }
}

impl TryFrom<Short<Folder>> for AllowedFolder {
    type Error = String;

    fn try_from(Short(Folder { path, read_only }): Short<Folder>) -> Result<Self, String> {
        Ok(Self { place: path.try_into()?, access: if read_only { Access::Read } else { Access::Write } })
    }
}

impl fmt::Display for AllowedFolder {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.place, if self.access == Access::Read { " (read-only)" } else { "" })
    }
}
