//! Zip and tar files. They hold no time and no owner, so the same members give the same bytes.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder};
use rawzip::{CompressionMethod, ZipArchiveWriter};

const REGULAR_FILE: u32 = 0o100_000;

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub bytes: Vec<u8>,
    mode: u32,
}

impl Member {
    pub fn text(name: String, text: String) -> Self {
        Self { name, bytes: text.into_bytes(), mode: 0o644 }
    }

    pub fn read(name: String, file: &Path) -> Result<Self> {
        let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        #[cfg(unix)]
        let is_program = std::os::unix::fs::MetadataExt::mode(&file.metadata()?) & 0o100 != 0;
        #[cfg(windows)]
        let is_program = name.ends_with(".exe");
        Ok(Self { name, bytes, mode: if is_program { 0o755 } else { 0o644 } })
    }

    pub fn within(&self, folder: &str) -> Self {
        Self { name: format!("{folder}/{}", self.name), ..self.clone() }
    }
}

pub fn zip(members: &[Member]) -> Result<Vec<u8>> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for Member { name, bytes, mode } in members {
        let file = archive.new_file(name.as_str()).compression_method(CompressionMethod::DEFLATE);
        let (mut entry, config) = file.unix_permissions(REGULAR_FILE | mode).start()?;
        let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::default()));
        writer.write_all(bytes)?;
        let (encoder, descriptor) = writer.finish()?;
        encoder.finish()?;
        entry.finish(descriptor)?;
    }
    Ok(archive.finish()?)
}

pub fn tar_gz(members: &[Member]) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for Member { name, bytes, mode } in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(*mode);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, name, &bytes[..])?;
    }
    Ok(archive.into_inner()?.finish()?)
}
