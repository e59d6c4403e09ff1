//! Remembers each granted place that a program has been let write to. A link that it made there outlasts its grant.

use std::path::{Path, PathBuf};
use std::{fs, io};

use bulkhead_signing::Digest;
use bulkhead_sys::files::write_atomically;
use bulkhead_sys::paths::{entries, from_bytes, to_bytes};
use bulkhead_sys::private::make_folder;

use crate::home::Home;

const FOLDER: &str = "written";

pub fn remember(home: &Home, place: &Path) -> io::Result<()> {
    let folder = home.seen().join(FOLDER);
    let file = folder.join(Digest::of(to_bytes(place)).to_string());
    if file.exists() { Ok(()) } else { make_folder(&folder).and_then(|()| write_atomically(&file, to_bytes(place))) }
}

pub fn places(home: &Home) -> Vec<PathBuf> {
    let places = entries(&home.seen().join(FOLDER)).into_iter().flat_map(fs::read).map(|place| from_bytes(&place));
    places.filter(|place| place.is_absolute()).collect()
}
