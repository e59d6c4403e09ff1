//! Compiled code on disk. An entry is named after the code and the compiler that made it, and ends
//! in a checksum, so a stale or damaged one is simply made again.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::home;
use crate::package::Package;
use crate::text::report;

const FORMAT_VERSION: u32 = 1;
const MAX_ENTRIES: usize = 128;
const CHECKSUM_BYTES: usize = 32;

pub fn load_or_compile(engine: &Engine, package: &Package, folder: &Path) -> Result<Component> {
    let mut compiler = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compiler);
    let name = format!("v{FORMAT_VERSION}-{}-{:016x}", package.verified.code_digest(), compiler.finish());
    let entry = folder.join(name).with_extension("cwasm");
    // The entry was made from code with the signed digest, so the megabytes of that code can stay unread.
    if let Ok(component) = load(engine, &entry) {
        return Ok(component);
    }

    // Servers that start together wait for one compilation, and do not each run their own.
    let _others_wait = lock(&entry);
    if let Ok(component) = load(engine, &entry) {
        return Ok(component);
    }
    let component = Component::from_binary(engine, package.code()?.bytes())?;
    match store(&component, &entry, folder) {
        // Mapped from the file, its pages are shared with other servers and read only as needed.
        Ok(()) => Ok(load(engine, &entry).unwrap_or(component)),
        Err(error) => {
            report(format!(
                "cannot cache compiled code in {}, so each start compiles again: {error:#}",
                folder.display()
            ));
            Ok(component)
        }
    }
}

fn load(engine: &Engine, entry: &Path) -> Result<Component> {
    let mut file = File::open(entry)?;
    let code_bytes = file.metadata()?.len().saturating_sub(CHECKSUM_BYTES as u64);
    let mut code = BufReader::with_capacity(64 << 10, (&file).take(code_bytes));
    let mut checksum = Sha256::new();
    while let chunk @ [_, ..] = code.fill_buf()? {
        checksum.update(chunk);
        let length = chunk.len();
        code.consume(length);
    }
    let mut recorded = [0; CHECKSUM_BYTES];
    file.read_exact(&mut recorded)?;
    ensure!(checksum.finalize() == recorded, "the entry is damaged");
    // SAFETY: `store` wrote these bytes, as the checksum shows. No grant reaches the cache, and
    // entries are replaced by renaming, never changed in place.
    Ok(unsafe { Component::deserialize_file(engine, entry) }?)
}

fn store(component: &Component, entry: &Path, folder: &Path) -> Result<()> {
    let mut bytes = component.serialize()?;
    bytes.extend(Sha256::digest(&bytes));
    home::write_atomically(entry, &bytes)?;
    let mut entries: Vec<_> = fs::read_dir(folder)?
        .flatten()
        .filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file.path())))
        .collect();
    entries.sort();
    for (_, oldest) in entries.iter().rev().skip(MAX_ENTRIES) {
        _ = fs::remove_file(oldest);
    }
    Ok(())
}

fn lock(entry: &Path) -> io::Result<File> {
    home::make_private_folder(entry.parent().unwrap_or(entry))?;
    let file = File::create(entry.with_extension("lock"))?;
    file.lock()?;
    Ok(file)
}
