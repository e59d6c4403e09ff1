//! Turns a path, as a user spelled it, into a place inside a granted folder, or refuses it.

use std::io;
use std::path::{Path, PathBuf};

use bulkhead_manifest::{Access, DirSlot};
use bulkhead_sys::links::Trail;
use bulkhead_sys::paths::{self, as_on_disk, expand_tilde, other_forms, real_path, without_dots};
use bulkhead_sys::whereabouts::Whereabouts;

use crate::denial::Denial;
use crate::key::Kind;
use crate::kinds::dirs::Root;
use crate::plugin::Plugin;
use crate::protected::Protected;
use crate::text::shortened;
use crate::{code_places, written};

/// `PATH_MAX` on Linux.
const MAX_PATH_BYTES: usize = 4096;

/// What one plugin reaches on disk. It is looked up on each use, as a folder can be made, or a drive mounted,
/// while the server runs.
#[derive(Clone, Copy)]
pub struct Places<'a> {
    pub plugin: &'a Plugin,
    /// As [`Protected::located`] gives it.
    pub protected: &'a Protected,
}

/// Both are free of links.
#[derive(Debug)]
pub struct Place {
    /// The granted folder that holds it.
    pub root: PathBuf,
    pub path: PathBuf,
}

/// What a path is wanted for, which decides how the slot's suffixes apply to it.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    File,
    FileOrFolder,
    /// Only its spelling is wanted.
    Name,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LastLink {
    Follow,
    Keep,
}

impl Places<'_> {
    /// A slot's folders that exist, free of links.
    pub fn roots(&self, slot: &str) -> Result<Vec<Root>, Denial> {
        let mut existing = self.followed_roots(slot)?;
        existing.retain(|root| root.path.exists());
        match self.plugin.grants.dirs.of(slot).first() {
            _ if !existing.is_empty() => Ok(existing),
            Some(missing) => Err(Denial::NotFound(format!(
                "the granted folder {} does not exist; create it, or grant another",
                missing.path.display()
            ))),
            None => Err(self.not_granted(slot, &format!("{} has no folder for `{slot}`", self.plugin.name()), None)),
        }
    }

    pub fn locate(
        &self,
        slot: &str,
        spelled: &str,
        access: Access,
        intent: Intent,
        last: LastLink,
    ) -> Result<Place, Denial> {
        let (declared, name) = (self.declared(slot)?, self.plugin.name());
        if spelled.len() > MAX_PATH_BYTES || spelled.contains('\0') {
            return Err(Denial::Invalid(format!("a path has at most {MAX_PATH_BYTES} bytes, and no NUL")));
        }
        if access > declared.access {
            return Err(Denial::Forbidden(format!("the plugin's manifest asks only to read `dirs.{slot}`")));
        }
        let path = paths::plain(&expand_tilde(Path::new(spelled)));
        let check_spelling =
            |path| paths::check_spelling(path).map_err(|fault| Denial::Invalid(format!("{spelled} {fault}")));
        check_spelling(&path)?;
        if self.is_on_other_machine(slot, &path) {
            return Err(self.not_granted(
                slot,
                &format!("{spelled} is outside the folders granted to {name}"),
                path.parent(),
            ));
        }
        let roots = match self.roots(slot) {
            // The refusal below can then name the folder to grant.
            Err(Denial::NotGranted(_)) if path.is_absolute() => Vec::new(),
            roots => roots?,
        };
        let absolute = make_absolute(&path, &roots);
        let real = match (last, absolute.parent(), absolute.file_name()) {
            (LastLink::Keep, Some(parent), Some(name)) if absolute.is_symlink() => real_path(parent).join(name),
            _ => real_path(&absolute),
        };
        check_spelling(&real)?;
        self.check_unprotected(spelled, &real, access)?;

        let root = match self.plugin.grants.dirs.deciding(&roots, &real) {
            Some(root) if root.access >= access => root.path,
            Some(read_only) => {
                let fault = format!("{spelled} is in a folder that was granted read-only to {name}");
                return Err(self.not_granted(slot, &fault, Some(&read_only.path)));
            }
            None => {
                let (fault, folder) = match intent == Intent::File || absolute.extension().is_some() {
                    _ if roots.iter().any(|root| absolute.starts_with(&root.path)) => {
                        ("is a link that leaves", real.parent())
                    }
                    true => ("is outside", absolute.parent()),
                    false => ("is outside", Some(absolute.as_path())),
                };
                return Err(self.not_granted(
                    slot,
                    &format!("{spelled} {fault} the folders granted to {name}"),
                    folder,
                ));
            }
        };
        if self.is_for_programs_only(&root, &real) {
            let message = format!("{spelled} is granted to the programs of {name}, and not to the plugin itself");
            return Err(Denial::Forbidden(message));
        }
        let is_covered = real.file_name().is_some_and(|name| declared.covers_file(&name.to_string_lossy()));
        let is_folder = || real.symlink_metadata().is_ok_and(|entry| entry.is_dir());
        if !(is_covered || intent == Intent::Name || (intent == Intent::FileOrFolder && is_folder())) {
            let endings = declared.suffixes.join(" or ");
            return Err(Denial::Forbidden(format!(
                "{name} may only use files that end in {endings}, and {spelled} does not"
            )));
        }
        if access == Access::Write
            && let Some(place) =
                code_places::around(&real, &absolute).iter().find(|place| !place.is_among(&declared.code_places))
        {
            return Err(Denial::Forbidden(format!(
                "{spelled} is a place that makes {} run code, and {name} has not declared that it writes there. \
                 Choose another path",
                place.runner
            )));
        }
        check_unambiguous(spelled, &real)?;
        Ok(Place { root, path: real })
    }

    /// Where a path leads, whether or not the plugin may go there.
    pub fn meant_by(&self, slot: &str, spelled: &str) -> PathBuf {
        let path = paths::plain(&expand_tilde(shortened(spelled, MAX_PATH_BYTES).as_ref()));
        if paths::check_spelling(&path).is_err() || self.is_on_other_machine(slot, &path) {
            return path;
        }
        let path = make_absolute(&path, &self.roots(slot).unwrap_or_default());
        if path.is_absolute() { real_path(&path) } else { path }
    }

    /// Where a granted path leads. It may lie where any plugin's program could put a link in its place.
    pub fn follow(&self, granted: &Path) -> Result<PathBuf, Denial> {
        let Trail { links, end } = Trail::of(granted);
        if links.is_empty() {
            return Ok(end);
        }
        if self.plugin.advisor.policy.as_ref().is_some_and(|policy| policy.linkless.contains(granted)) {
            let effect = format!("does not allow {} to lead to {}", granted.display(), end.display());
            return Err(Denial::Forbidden(self.plugin.advisor.policy_says(&effect)));
        }
        let now = self.protected.written_by_programs.iter().cloned().chain(self.plugin.written_by_programs());
        let ever = now.map(|place| real_path(&place)).chain(written::places(&self.plugin.advisor.home));
        let written: Vec<_> = ever.collect();
        match links.iter().find(|link| written.iter().any(|place| lies_in(link, place))) {
            Some(link) => Err(Denial::Forbidden(format!(
                "{} is a link that a plugin's program could have made, so no grant leads through it. \
                 If it is your own, grant the place itself",
                link.display()
            ))),
            None => Ok(end),
        }
    }

    /// For [`Self::follow`] in any process from now on. `places` are about to be given to a program to write.
    pub fn remember_written(&self, places: &[PathBuf]) -> io::Result<()> {
        let granted = self.plugin.written_by_programs().into_iter().map(|granted| real_path(&granted));
        let mut around = granted.filter(|granted| places.iter().any(|place| place.starts_with(granted)));
        around.try_for_each(|granted| written::remember(&self.plugin.advisor.home, &granted))
    }

    /// What no program may read. Bulkhead's binary gives nothing away, so only writing keeps clear of that too.
    pub fn hidden_from_programs(&self) -> Vec<&Path> {
        let binary = std::env::current_exe().ok();
        self.protected.private.iter().filter(|path| Some(*path) != binary.as_ref()).map(PathBuf::as_path).collect()
    }

    /// Fails unless a program may have all of a place, since the kernel cannot keep it out of one part.
    pub fn check_for_program(&self, place: &Path, access: Access) -> Result<(), Denial> {
        let refusal = |inner: &Path, reason: &str| {
            Err(Denial::Forbidden(format!(
                "a program cannot be given {}: {} {reason}, and the kernel cannot keep a program out of one part of \
                 a folder. Grant a narrower folder",
                place.display(),
                inner.display()
            )))
        };
        let protected = match access {
            Access::Read => self.hidden_from_programs(),
            Access::Write => self.protected.unchangeable().map(PathBuf::as_path).collect(),
        };
        if let Some(own) = protected.into_iter().find(|own| lies_in(own, place) || lies_in(place, own)) {
            return refusal(own, "belongs to Bulkhead itself or to a credential");
        }
        if access == Access::Read {
            return Ok(());
        }
        let writable: Vec<_> = self.plugin.written_by_programs().iter().map(|granted| real_path(granted)).collect();
        for Trail { links, end: sealed } in self.plugin.grants.dirs.sealed().iter().map(|sealed| Trail::of(sealed)) {
            let is_reopened = writable.iter().any(|granted| granted.starts_with(&sealed) && place.starts_with(granted));
            let is_reached = lies_in(&sealed, place) || lies_in(place, &sealed);
            if (is_reached && !is_reopened) || links.iter().any(|link| lies_in(link, place)) {
                return refusal(&sealed, "was granted read-only");
            }
        }
        Ok(())
    }

    fn check_unprotected(&self, spelled: &str, real: &Path, access: Access) -> Result<(), Denial> {
        let whereabouts = Whereabouts::of(real);
        let leads_to_sealed = || {
            self.plugin
                .grants
                .dirs
                .sealed()
                .iter()
                .any(|sealed| Trail::of(sealed).links.iter().any(|link| whereabouts.is_in(link)))
        };
        let fault = match access {
            _ if self.protected.private.iter().any(|protected| whereabouts.is_in(protected)) => {
                format!("{spelled} belongs to Bulkhead itself or holds a credential, and no grant reaches it")
            }
            Access::Write if self.protected.unchangeable().any(|fixed| whereabouts.is_in(fixed)) => {
                format!("Bulkhead relies on {spelled} for its own files or a credential, so no grant changes it")
            }
            Access::Write if leads_to_sealed() => {
                format!("{spelled} is the link to a folder that was granted read-only")
            }
            _ => return Ok(()),
        };
        Err(Denial::Forbidden(fault))
    }

    /// Whether a file in the granted folder `root` belongs to a slot of `paths` that lies in that folder.
    fn is_for_programs_only(&self, root: &Path, real: &Path) -> bool {
        let mut closed = self.plugin.grants.paths.for_programs_only().iter().map(|path| real_path(path));
        closed.any(|path| lies_in(real, &path) && !root.starts_with(&path))
    }

    fn is_on_other_machine(&self, slot: &str, path: &Path) -> bool {
        let granted = self.plugin.grants.dirs.of(slot).iter();
        paths::is_on_other_machine(path, granted.flat_map(|root| [root.path.clone(), real_path(&root.path)]))
    }

    fn followed_roots(&self, slot: &str) -> Result<Vec<Root>, Denial> {
        self.declared(slot)?;
        self.plugin.grants.dirs.of(slot).iter().map(|root| Ok(root.at(self.follow(&root.path)?))).collect()
    }

    fn declared(&self, slot: &str) -> Result<&DirSlot, Denial> {
        self.plugin.manifest().dirs.get(slot).ok_or_else(|| Denial::undeclared("dirs", slot))
    }

    fn not_granted(&self, slot: &str, fault: &str, folder: Option<&Path>) -> Denial {
        let folder = folder.map_or("FOLDER".into(), Path::to_string_lossy);
        self.plugin.advisor.not_granted(fault, &Kind::Dirs.key(slot), &folder)
    }
}

fn lies_in(path: &Path, place: &Path) -> bool {
    Whereabouts::of(path).is_in(place)
}

/// A relative path is taken from the first granted folder that has it, or else from the first.
fn make_absolute(path: &Path, roots: &[Root]) -> PathBuf {
    let mut candidates = roots.iter().map(|root| as_on_disk(&without_dots(&root.path.join(path))));
    match candidates.clone().next() {
        Some(first) if path.is_relative() => candidates.find(|candidate| candidate.exists()).unwrap_or(first),
        _ => as_on_disk(&without_dots(path)),
    }
}

fn check_unambiguous(spelled: &str, real: &Path) -> Result<(), Denial> {
    let steps = real.ancestors().filter_map(|step| Some(other_forms(step.parent()?, step.file_name()?)));
    let Some(forms) = steps.into_iter().find(|forms| forms.len() > 1) else { return Ok(()) };
    let forms: Vec<_> = forms.iter().map(|form| form.to_string_lossy().escape_default().to_string()).collect();
    let forms = forms.join(" and ");
    Err(Denial::Invalid(format!("{spelled} could mean {forms}, which differ only in Unicode form; rename one")))
}
