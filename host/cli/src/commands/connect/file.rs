//! Replaces a file that its client also writes.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bulkhead_sys::{files, folder, locks, private};
use tempfile::NamedTempFile;

const MAX_ATTEMPTS: usize = 5;
const MAX_LINKS: usize = 40;

/// Replaces only what `change` was shown, and asks again if the file has moved on. The file keeps its mode, its byte
/// order mark and, if it is a link, its place.
pub fn rewrite(file: &Path, mut change: impl FnMut(&str) -> Result<String>) -> Result<()> {
    let file = destination(&std::path::absolute(file)?)?;
    let folder = file.parent().context("it is not a file")?;
    // Only other runs of this command heed the lock.
    let _lock = locks::lock_folder(folder).with_context(|| format!("cannot use the folder {}", folder.display()))?;
    for _ in 0..MAX_ATTEMPTS {
        let seen = read(&file)?;
        let text = seen.as_deref().unwrap_or_default();
        let body = text.trim_start_matches('\u{feff}');
        let draft = change(body).and_then(|changed| {
            let mark = &text[..text.len() - body.len()];
            (changed != body).then(|| draft(&file, folder, &[mark, &changed].concat())).transpose()
        });
        // Last, to leave the client the least time. It also excuses a file that was caught half written.
        if read(&file)? == seen {
            draft?.map(|draft| files::persist(draft, &file)).transpose()?;
            return Ok(());
        }
    }
    bail!("another program keeps changing it; close the client and try again")
}

/// Follows links, also to a file that is not there yet.
fn destination(file: &Path) -> Result<PathBuf> {
    let mut file = file.to_owned();
    for _ in 0..MAX_LINKS {
        let Some(link) = file.ancestors().find(|part| part.is_symlink() && (*part == file || !part.exists())) else {
            return Ok(file);
        };
        let mut target = link.with_file_name("").join(fs::read_link(link)?);
        // A missing folder may be a disk that is not mounted.
        ensure!(
            target.parent().is_none_or(Path::is_dir),
            "{} links to {}, whose folder is missing; make that folder, or remove the link",
            link.display(),
            target.display()
        );
        target.extend(file.strip_prefix(link)?);
        file = target;
    }
    bail!("its links go round in a circle; remove one")
}

fn read(file: &Path) -> io::Result<Option<String>> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.map(Some),
    }
}

fn draft(file: &Path, folder: &Path, text: &str) -> Result<NamedTempFile> {
    let present = fs::metadata(file).ok();
    ensure!(present.as_ref().is_none_or(fs::Metadata::is_file), "it is not a regular file");
    let mut draft = private::temporary_file(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Some(present) = present {
        folder::copy_attributes(&fs::File::open(file)?, draft.as_file());
        draft.as_file().set_permissions(present.permissions())?;
    }
    draft.as_file().sync_all()?;
    Ok(draft)
}
