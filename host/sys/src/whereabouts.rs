//! Whether a path lies in a place, on a disk that has many names for one file.
//!
//! Macs, Windows and WSL ignore case, Macs ignore Unicode form, Windows has short names, and any system can mount a
//! folder twice. So what exists is compared by its number on disk, and only what is missing by its name.

use std::path::Path;

use crate::identity::FileId;
use crate::paths::folded;

pub struct Whereabouts<'a> {
    path: &'a Path,
    /// The path and the folders around it that exist, innermost first.
    existing: Vec<(&'a Path, FileId)>,
    identify: fn(&Path) -> Option<FileId>,
}

impl<'a> Whereabouts<'a> {
    /// `path` is absolute, and has no link before its last name.
    pub fn of(path: &'a Path) -> Self {
        Self::on(path, FileId::at)
    }

    fn on(path: &'a Path, identify: fn(&Path) -> Option<FileId>) -> Self {
        Self { path, existing: path.ancestors().filter_map(|step| Some((step, identify(step)?))).collect(), identify }
    }

    /// Says yes for a missing path that would be in a missing `place` if the disk ignored case, so ask this to refuse.
    pub fn is_in(&self, place: &Path) -> bool {
        if self.path.starts_with(place) {
            return true;
        }
        let anchor = place.ancestors().find_map(|step| Some((step, (self.identify)(step)?)));
        let missing = |path: &Path, existing| folded(path.strip_prefix(existing).unwrap_or(path));
        match (anchor, self.existing.first()) {
            (Some((anchor, id)), _) if anchor == place => self.existing.iter().any(|(_, around)| *around == id),
            (Some((anchor, id)), Some(&(nearest, own))) => {
                own == id && missing(self.path, nearest).starts_with(missing(place, anchor))
            }
            _ => folded(self.path).starts_with(folded(place)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: [&str; 6] = ["/", "/u", "/u/.bulkhead", "/u/Vertr\u{e4}ge", "/u/Vertr\u{e4}ge/token", "/u/Token"];

    fn numbered(index: Option<usize>) -> Option<FileId> {
        index.map(|index| FileId { disk: 1, number: index as u64 })
    }

    /// Like a Mac's, with a second way to `/u` and a short name besides.
    fn lenient(path: &Path) -> Option<FileId> {
        let path = path.to_str()?.replace("/Data/u", "/u").replace("BULKHE~1", ".bulkhead");
        numbered(FILES.iter().position(|file| folded(file.as_ref()) == folded(path.as_ref())))
    }

    fn strict(path: &Path) -> Option<FileId> {
        numbered(FILES.iter().chain(&["/u/.BULKHEAD"]).position(|file| Path::new(file) == path))
    }

    fn is_in(disk: fn(&Path) -> Option<FileId>, path: &str, place: &str) -> bool {
        Whereabouts::on(path.as_ref(), disk).is_in(place.as_ref())
    }

    #[test]
    fn every_name_of_a_place_leads_into_it() {
        for (path, place) in [
            ("/u/.BULKHEAD/keys/new.pem", "/u/.bulkhead"),
            ("/u/.bulkhead/config.toml", "/U/.Bulkhead"),
            ("/u/BULKHE~1/config.toml", "/u/.bulkhead"),
            ("/Data/u/.bulkhead", "/u/.bulkhead"),
            ("/u/VERTRA\u{308}GE/TOKEN", "/u/Vertr\u{e4}ge/token"),
        ] {
            assert!(is_in(lenient, path, place), "{path} {place}");
        }
    }

    #[test]
    fn a_missing_place_cannot_be_made_under_another_name() {
        for (path, place) in [
            ("/U/KEYS/a", "/u/keys"),
            ("/Data/u/schlu\u{308}ssel", "/u/SCHL\u{dc}SSEL"),
            ("/u/stra\u{df}e", "/u/STRASSE"),
            ("/u/\u{212a}ey\u{17f}", "/u/keys"),
            ("/u/ke\u{200c}ys", "/u/keys"),
        ] {
            assert!(is_in(lenient, path, place), "{path} {place}");
        }
        assert!(is_in(|_| None, "/U/KEYS/a", "/u/keys"));
    }

    #[test]
    fn other_places_stay_apart() {
        for (path, place) in [("/u/.bulkhead2", "/u/.bulkhead"), ("/u", "/u/keys"), ("/u/.bulkhead/keys", "/u/keys")] {
            assert!(!is_in(lenient, path, place), "{path} {place}");
        }
        assert!(!is_in(strict, "/u/.BULKHEAD/a", "/u/.bulkhead"));
        assert!(!is_in(strict, "/u/Token", "/u/token"));
    }
}
