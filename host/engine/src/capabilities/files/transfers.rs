//! The file's end of an upload or a download.

use std::fs::File;
use std::io::{self, Seek};

use bulkhead_policy::places::Intent;
use bulkhead_sys::paths::with_slashes;

use super::changes::Wanted;
use super::{Files, explain};
use crate::audit::Action;
use crate::endpoint::{Piece, ReplyLimit};
use crate::wit::Error;
use crate::wit::files::Condition;
use crate::wit::http::Saved;

impl Files<'_> {
    pub fn open_to_send(&self, slot: &str, path: &str) -> Result<Piece, Error> {
        let target = self.locate_to_read(slot, path, Intent::File)?;
        let file = target.open_part(0, None).map(|whole| whole.into_inner().into_std());
        let piece = file.and_then(|file| Piece::of_file(target.path().into(), file));
        piece.map_err(|error| explain(path, error)).inspect(|_| self.note_read(&target))
    }

    /// Refuses, before anything is fetched, what could not be saved. Gives the absolute path, and the room that is left.
    pub fn admit_download(&mut self, slot: &str, path: &str) -> Result<(String, ReplyLimit), Error> {
        let target = self.admit(&new_file(slot, path, 0));
        let target = target.inspect_err(|error| self.refuse(error, slot, path, Action::Written))?;
        let found = target.look().map_err(|error| explain(path, error))?;
        self.check(path, &target, found.as_ref(), &Condition::Absent)?;
        Ok((with_slashes(target.path()), ReplyLimit::of_download(&self.call.plugin, self.usage.written_bytes)))
    }

    pub fn put_download(&mut self, slot: &str, path: &str, gathered: &File, saved: &Saved) -> Result<(), Error> {
        self.change(new_file(slot, path, saved.size as usize), |keeper, target, found| {
            let mut gathered = gathered;
            keeper.put_file(target, found, Some(&saved.sha256), |file| {
                gathered.rewind().and_then(|()| io::copy(&mut gathered, file)).map(drop)
            })
        })
    }
}

fn new_file<'a>(slot: &'a str, path: &'a str, bytes: usize) -> Wanted<'a> {
    Wanted { slot, path, action: Action::Written, bytes, condition: &Condition::Absent }
}
