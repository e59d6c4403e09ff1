//! Tells whether a file is as a plugin last saw it. Its contents decide, and its times only save reading them.

use bulkhead_signing::Digest;
use bulkhead_sys::folder::{identity, settled_stamp};

use super::{Files, explain};
use crate::target::{Found, Kind, Target, sha256};
use crate::wit::files::{Condition, Version};
use crate::wit::{Error, ErrorKind};

const READ_ATTEMPTS: usize = 3;

impl Files<'_> {
    /// Never gives a mix of two saves.
    pub(super) fn read_with_version(&self, path: &str, target: &Target) -> Result<(Vec<u8>, Version), Error> {
        let explain = |error| explain(path, error);
        for _ in 0..READ_ATTEMPTS {
            let mut whole = target.open_part(0, None).map_err(explain)?;
            let before = whole.get_ref().metadata().map_err(explain)?;
            let (stamp, data) = (settled_stamp(&before), self.read_part(path, target, &mut whole)?);
            let after = whole.get_ref().metadata().map_err(explain)?;
            if identity(&before) == identity(&after) && after.len() == data.len() as u64 {
                let sha256 = Digest::of(&data).to_string();
                return Ok((data, Version { sha256, stamp }));
            }
        }
        Err(Error::new(ErrorKind::Conflict, format!("another program is writing {path}; try again")))
    }

    pub(super) fn version(
        &self,
        path: &str,
        target: &Target,
        found: &Found,
        known: Option<&Version>,
    ) -> Result<Version, Error> {
        let (file, stamp) = (found.file().map_err(|error| explain(path, error))?, settled_stamp(&found.metadata));
        if let Some(known) = known.filter(|known| stamp.is_some() && known.stamp == stamp) {
            return Ok(known.clone());
        }
        self.check_size(path, found.metadata.len())?;
        self.note_read(target);
        Ok(Version { sha256: sha256(file).map_err(|error| explain(path, error))?, stamp })
    }

    pub(super) fn check(
        &self,
        path: &str,
        target: &Target,
        found: Option<&Found>,
        condition: &Condition,
    ) -> Result<(), Error> {
        let fault = match (condition, found) {
            (Condition::Any, _) | (Condition::Absent, None) => return Ok(()),
            (Condition::Absent, Some(_)) => "exists already",
            (Condition::Unchanged(_), None) => "has been removed since it was read, so nothing was changed",
            (Condition::Unchanged(known), Some(found @ Found { kind: Kind::File(_), .. }))
                if self.version(path, target, found, Some(known))?.sha256 == known.sha256 =>
            {
                return Ok(());
            }
            (Condition::Unchanged(_), Some(_)) => {
                "has changed since it was read, so it was left as it is; read it again"
            }
        };
        Err(Error::new(ErrorKind::Conflict, format!("{path} {fault}")))
    }
}
