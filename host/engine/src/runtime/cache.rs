//! Compiled code on disk. An entry is named after the code and the compiler that made it, and ends
//! in a checksum, so a stale or damaged one is simply made again.

use std::fs::{self, File, OpenOptions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use bulkhead_policy::package::Package;
use bulkhead_sys::locks;
use bulkhead_sys::{files, paths, private, process};
use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

const FORMAT_VERSION: u32 = 1;
const MAX_ENTRIES: usize = 128;
const CHECKSUM_BYTES: usize = 32;
/// For another process to compile the same code. It may have been stopped.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);

/// Whether the cache could hold the package's code, and does not.
pub fn lacks(engine: &Engine, package: &Package, folder: &Path) -> bool {
    !entry(engine, package, folder).exists() && prepare(folder).is_ok()
}

pub fn load_or_compile(engine: &Engine, package: &Package, folder: &Path) -> Result<Component> {
    let complain = |error: anyhow::Error| {
        log::warn!("cannot cache compiled code in {}, so each start compiles again: {error:#}", folder.display());
    };
    if prepare(folder).map_err(complain).is_err() {
        return Ok(Component::from_binary(engine, package.verified.code()?.bytes())?);
    }
    let entry = entry(engine, package, folder);
    // The entry was made from code with the signed digest, so the megabytes of that code can stay unread.
    if let Ok(component) = load(engine, &entry) {
        return Ok(component);
    }

    // Servers that start together wait for one compilation, and do not each run their own.
    let _others_wait = lock(&entry);
    if let Ok(component) = load(engine, &entry) {
        return Ok(component);
    }
    // An engine keeps the compiler's buffers, some 30 MiB, for as long as it lives.
    let compiled = Engine::new(engine.config())?.precompile_component(package.verified.code()?.bytes())?;
    // Mapped from the file, its pages are shared with other servers and read only as needed.
    let mapped = store(&compiled, &entry, folder).and_then(|()| load(engine, &entry)).map_err(complain);
    // SAFETY: the compiler has just made these bytes, and they have not left this process's memory.
    let component = mapped.or_else(|()| unsafe { Component::deserialize(engine, &compiled) })?;
    drop(compiled);
    process::release_free_memory();
    Ok(component)
}

/// Removes every entry that belongs to none of these.
pub fn keep_only<'a>(packages: impl Iterator<Item = &'a Package>, folder: &Path) -> io::Result<()> {
    let kept: Vec<String> = packages.map(prefix).collect();
    let is_kept = |file: &PathBuf| kept.iter().any(|prefix| paths::name(file).starts_with(prefix));
    let entries = paths::entries_named(folder, &format!("v{FORMAT_VERSION}-"));
    entries.iter().filter(|file| !is_kept(file)).try_for_each(|file| files::remove(file))
}

/// Whoever can write there can have native code run as this user.
fn prepare(folder: &Path) -> Result<()> {
    let entry = fs::metadata(folder).or_else(|_| private::make_folder(folder).and_then(|()| fs::metadata(folder)))?;
    private::check_own(folder, &entry)
}

fn prefix(package: &Package) -> String {
    format!("v{FORMAT_VERSION}-{}-", package.verified.code_digest())
}

fn entry(engine: &Engine, package: &Package, folder: &Path) -> PathBuf {
    let mut compiler = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compiler);
    folder.join(format!("{}{:016x}.cwasm", prefix(package), compiler.finish()))
}

fn load(engine: &Engine, entry: &Path) -> Result<Component> {
    let mut file = File::open(entry)?;
    let metadata = file.metadata()?;
    // Someone may have put it there while the folder was open to them.
    private::check_own(entry, &metadata)?;
    ensure!(!entry.is_symlink(), "the entry is a link");
    let mut code =
        BufReader::with_capacity(64 << 10, (&file).take(metadata.len().saturating_sub(CHECKSUM_BYTES as u64)));
    let mut checksum = Sha256::new();
    while let chunk @ [_, ..] = code.fill_buf()? {
        checksum.update(chunk);
        let length = chunk.len();
        code.consume(length);
    }
    let mut recorded = [0; CHECKSUM_BYTES];
    file.read_exact(&mut recorded)?;
    ensure!(checksum.finalize() == recorded, "the entry is damaged");
    // SAFETY: `store` wrote these bytes, as the owner and the checksum show. No grant reaches the cache, and
    // entries are replaced by renaming, never changed in place.
    let component = unsafe {
        // Windows lets nobody replace or remove a file that is mapped.
        if cfg!(windows) {
            Component::deserialize(engine, fs::read(entry)?)
        } else {
            Component::deserialize_file(engine, entry)
        }
    };
    Ok(component?)
}

fn store(compiled: &[u8], entry: &Path, folder: &Path) -> Result<()> {
    files::write_atomically(entry, &[compiled, &Sha256::digest(compiled)].concat())?;
    let dated = |file: PathBuf| Some((file.metadata().ok()?.modified().ok()?, file));
    let mut entries: Vec<_> = paths::entries(folder).into_iter().filter_map(dated).collect();
    entries.sort();
    for (_, oldest) in entries.iter().rev().skip(MAX_ENTRIES) {
        _ = fs::remove_file(oldest);
    }
    Ok(())
}

fn lock(entry: &Path) -> io::Result<File> {
    let file = private::open_or_create(&entry.with_extension("lock"), OpenOptions::new().write(true))?;
    locks::lock_within(&file, LOCK_PATIENCE)?;
    Ok(file)
}
