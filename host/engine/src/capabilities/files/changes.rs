//! Admits a change to a file, and has the [`Keeper`] make it.

use std::io::{self, Write};

use bulkhead_manifest::Access;
use bulkhead_policy::places::{Intent, LastLink};
use bulkhead_signing::Digest;
use bulkhead_sys::folder::{self, Rights};

use super::{Files, explain};
use crate::audit::Action;
use crate::target::{Fault, Found, Kind, Target};
use crate::undo::{Keeper, Refused};
use crate::wit::files::{Condition, Source, Version};
use crate::wit::{Error, ErrorKind};

const MAX_CHANGES: usize = 10_000;
/// When someone else saves between the copy and the change, both begin again.
const ATTEMPTS: usize = 20;

pub struct Wanted<'a> {
    pub slot: &'a str,
    pub path: &'a str,
    pub action: Action,
    pub bytes: usize,
    pub condition: &'a Condition,
}

/// Who may open a file that is written.
pub enum Privacy {
    Usual,
    Like(Source),
    Owner,
}

impl Files<'_> {
    pub(super) fn put(
        &mut self,
        slot: &str,
        path: &str,
        data: &[u8],
        condition: &Condition,
        privacy: Privacy,
    ) -> Result<Version, Error> {
        let (like, is_private) = match privacy {
            Privacy::Usual => (None, false),
            Privacy::Like(source) => (Some(source), false),
            Privacy::Owner => (None, true),
        };
        let source = like.map(|Source { slot, path }| {
            self.locate_to_read(&slot, &path, Intent::File)?.find().map_err(|error| explain(&path, error))
        });
        let (source, sha256) = (source.transpose()?, Digest::of(data).to_string());
        let wanted = Wanted { slot, path, action: Action::Written, bytes: data.len(), condition };
        self.change(wanted, |keeper, target, found| {
            let (old, is_kept) = match found {
                Some(Found { kind: Kind::Folder, .. }) => {
                    return Err(io::Error::from(io::ErrorKind::IsADirectory).into());
                }
                Some(Found { kind: Kind::File(_), .. }) => (found, true),
                _ => (source.as_ref(), false),
            };
            let model = old.map(|old| old.file().map(|file| (file, old.rights))).transpose()?;
            keeper.put_file(target, found, Some(&sha256), |file| {
                if let Some((model, rights)) = model {
                    let usual = Rights::of_open(file)?;
                    folder::copy_attributes(model, file);
                    let own = if is_kept { rights } else { usual };
                    source.as_ref().map_or(own, |source| own.as_private_as(source.rights)).give_to(file)?;
                }
                if is_private {
                    Rights::of_open(file)?.for_owner_only().give_to(file)?;
                }
                file.write_all(data)
            })
        })?;
        Ok(Version { sha256, stamp: None })
    }

    /// Changes a file that exists, where it lies.
    pub(super) fn edit(
        &mut self,
        slot: &str,
        path: &str,
        bytes: usize,
        edit: impl Fn(&mut Keeper, &Target, &Found) -> Result<(), Refused>,
    ) -> Result<(), Error> {
        let wanted = Wanted { slot, path, action: Action::Written, bytes, condition: &Condition::Any };
        self.change(wanted, |keeper, target, found| edit(keeper, target, existing(found)?))
    }

    pub(super) fn take_away(&mut self, slot: &str, path: &str, condition: &Condition) -> Result<(), Error> {
        let wanted = Wanted { slot, path, action: Action::Removed, bytes: 0, condition };
        self.change(wanted, |keeper, target, found| keeper.remove(target, existing(found)?))
    }

    pub(super) fn change(
        &mut self,
        wanted: Wanted,
        change: impl Fn(&mut Keeper, &Target, Option<&Found>) -> Result<(), Refused>,
    ) -> Result<(), Error> {
        let Wanted { slot, path, action, condition, .. } = wanted;
        let outcome = self.admit(&wanted).and_then(|target| {
            for _ in 0..ATTEMPTS {
                let found = target.look().map_err(|error| explain(path, error))?;
                self.check(path, &target, found.as_ref(), condition)?;
                let (witness, quota) = (self.call.witness(), Some(self.call.plugin.limits.undo_mb() << 20));
                let mut keeper = Keeper { shelved: self.shelved, witness, quota, count: &mut self.usage.undo_ids };
                match change(&mut keeper, &target, found.as_ref()) {
                    Err(Refused::Fault(Fault::Changed)) => {}
                    outcome => return outcome.map_err(|refused| self.explain(path, refused)),
                }
            }
            Err(self.explain(path, Fault::Changed.into()))
        });
        outcome.inspect_err(|error| self.refuse(error, slot, path, action))
    }

    pub(super) fn admit(&mut self, &Wanted { slot, path, action, bytes, .. }: &Wanted) -> Result<Target, Error> {
        let (intent, last) = match action {
            Action::Removed => (Intent::FileOrFolder, LastLink::Keep),
            _ => (Intent::File, LastLink::Follow),
        };
        let target =
            Target::from(self.call.with_places(|places| places.locate(slot, path, Access::Write, intent, last))?);
        if self.call.plugin.manifest().dirs[slot].programs_write {
            let message = format!("only the plugin's programs may write to `dirs.{slot}`");
            return Err(Error::new(ErrorKind::Forbidden, message));
        }
        self.call.may_write()?;
        self.usage.changes += 1 + target.missing_folders().len();
        self.usage.written_bytes += bytes as u64;
        let limit = self.call.plugin.limits.written_mb();
        let message = if self.usage.changes > MAX_CHANGES {
            format!("a call can make at most {MAX_CHANGES} changes to files")
        } else if self.usage.written_bytes > limit << 20 {
            self.call.plugin.advisor.over_limit("the call wrote too much", "written_mb", limit)
        } else {
            return Ok(target);
        };
        Err(Error::new(ErrorKind::LimitExceeded, message))
    }

    fn explain(&self, path: &str, refused: Refused) -> Error {
        let (plugin, left) = (&self.call.plugin, format!("{path} was not changed, as {refused}"));
        match refused {
            Refused::ReadOnly => Error::new(
                ErrorKind::Forbidden,
                format!("{left}. Use another file, or ask the user to make it writable"),
            ),
            Refused::NoRoom => {
                let what = format!("{left}: what {} replaces is kept for at least a week", plugin.name());
                Error::new(
                    ErrorKind::LimitExceeded,
                    plugin.advisor.over_limit(&what, "undo_mb", plugin.limits.undo_mb()),
                )
            }
            Refused::NoCopy(_) => Error::new(ErrorKind::Failed, left),
            Refused::Unrecorded(error) => error,
            Refused::Fault(Fault::Io(error))
                if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem) =>
            {
                Error::new(
                    ErrorKind::Forbidden,
                    format!("cannot write {path}: {error}. Use a folder that can be written"),
                )
            }
            Refused::Fault(Fault::Io(error)) => explain(path, error),
            // A conflict would have the plugin offer to overwrite it.
            Refused::Fault(Fault::InUse) => Error::new(ErrorKind::Failed, left),
            Refused::Fault(Fault::Changed) => Error::new(ErrorKind::Conflict, format!("{left}; try again")),
            Refused::Fault(unsynced) => Error::new(ErrorKind::Failed, format!("{path}: {unsynced}")),
        }
    }
}

fn existing(found: Option<&Found>) -> io::Result<&Found> {
    found.ok_or(io::ErrorKind::NotFound.into())
}
