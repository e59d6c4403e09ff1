//! Compiled code on disk. An entry is named after the code and the compiler that made it, and ends
//! in a checksum, so a stale or damaged one is simply made again.

use std::fs::{self, File, OpenOptions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use bulkhead_signing::package::Verified;
use bulkhead_sys::locks;
use bulkhead_sys::{files, paths, private, process};
use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

use super::functions::Functions;

const FORMAT_VERSION: u32 = 1;
const MAX_ENTRIES: usize = 128;
/// An author who packs an interpreter again and again leaves some 50 MiB each time.
const MAX_BYTES: u64 = 2 << 30;
const CHECKSUM_BYTES: usize = 32;
/// For another process to compile the same code. It may have been stopped.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);

/// Whether the cache could hold the package's code, and does not.
pub fn lacks(engine: &Engine, package: &Verified, folder: &Path) -> bool {
    !entry(engine, package, folder).exists() && prepare(folder).is_ok()
}

/// Compiles nothing.
pub fn load_kept(engine: &Engine, package: &Verified, folder: &Path) -> Result<Component> {
    prepare(folder).and_then(|()| load(engine, &entry(engine, package, folder)))
}

/// With a `family`, single functions are shared with the package of that family that was compiled last.
pub fn load_or_compile(engine: &Engine, package: &Verified, folder: &Path, family: Option<&str>) -> Result<Component> {
    let complain = |error: anyhow::Error| {
        log::warn!("cannot cache compiled code in {}, so each start compiles again: {error:#}", folder.display());
    };
    if prepare(folder).map_err(complain).is_err() {
        return Ok(Component::from_binary(engine, package.code()?.bytes())?);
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
    let compiled = compile(engine, package, folder, family)?;
    // Mapped from the file, its pages are shared with other servers and read only as needed.
    let mapped = store(&compiled, &entry, folder).and_then(|()| load(engine, &entry)).map_err(complain);
    // SAFETY: the compiler has just made these bytes, and they have not left this process's memory.
    let component = mapped.or_else(|()| unsafe { Component::deserialize(engine, &compiled) })?;
    drop(compiled);
    process::release_free_memory();
    Ok(component)
}

fn compile(engine: &Engine, package: &Verified, folder: &Path, family: Option<&str>) -> Result<Vec<u8>> {
    let mut config = engine.config().clone();
    let shared = family.map(|family| folder.join(format!("v{FORMAT_VERSION}-{family}.functions"))).map(|entry| {
        let stored = read_checked(&entry).unwrap_or_default();
        (entry, Arc::new(Functions::new(stored.into())))
    });
    if let Some((_, functions)) = &shared {
        config.enable_incremental_compilation(functions.clone())?;
    }
    // An engine keeps the compiler's buffers, some 30 MiB, for as long as it lives.
    let compiled = Engine::new(&config)?.precompile_component(package.code()?.bytes())?;
    if let Some((entry, functions)) = shared {
        _ = functions.to_store().map(|stored| store(&stored, &entry, folder));
    }
    Ok(compiled)
}

/// Removes every entry that belongs to none of these.
pub fn keep_only<'a>(packages: impl Iterator<Item = &'a Verified>, folder: &Path) -> io::Result<()> {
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

fn prefix(package: &Verified) -> String {
    format!("v{FORMAT_VERSION}-{}-", package.code_digest())
}

fn entry(engine: &Engine, package: &Verified, folder: &Path) -> PathBuf {
    let mut compiler = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compiler);
    folder.join(format!("{}{:016x}.cwasm", prefix(package), compiler.finish()))
}

fn read_checked(entry: &Path) -> Result<Vec<u8>> {
    let mut contents = Vec::new();
    check(entry, |chunk| contents.extend_from_slice(chunk))?;
    Ok(contents)
}

/// Fails unless `store` wrote the entry. `read` is given its contents.
fn check(entry: &Path, mut read: impl FnMut(&[u8])) -> Result<()> {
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
        read(chunk);
        let length = chunk.len();
        code.consume(length);
    }
    let mut recorded = [0; CHECKSUM_BYTES];
    file.read_exact(&mut recorded)?;
    ensure!(checksum.finalize() == recorded, "the entry is damaged");
    Ok(())
}

fn load(engine: &Engine, entry: &Path) -> Result<Component> {
    check(entry, |_| ())?;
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
    let dated = |file: PathBuf| file.metadata().and_then(|found| Ok((found.modified()?, found.len(), file))).ok();
    let mut entries: Vec<_> = paths::entries(folder).into_iter().filter_map(dated).collect();
    entries.sort();
    let mut bytes = 0;
    for (newer, (_, length, file)) in entries.iter().rev().enumerate() {
        bytes += length;
        if newer >= MAX_ENTRIES || bytes > MAX_BYTES {
            _ = fs::remove_file(file);
        }
    }
    Ok(())
}

fn lock(entry: &Path) -> io::Result<File> {
    let file = private::open_or_create(&entry.with_extension("lock"), OpenOptions::new().write(true))?;
    locks::lock_within(&file, LOCK_PATIENCE)?;
    Ok(file)
}
