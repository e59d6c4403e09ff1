//! A Python wheel whose one script is the binary. It holds no Python.

use std::env::consts::{ARCH, OS};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use sha2::{Digest, Sha256};

use crate::containers::{self, Member};
use crate::{SUMMARY, VERSION};

/// Gives its file's name too, which says where it can be installed.
pub fn pack(binary: &Member, license: &Member) -> Result<(String, Vec<u8>)> {
    let (stem, tag) = (format!("bulkhead-{VERSION}"), format!("py3-none-{}", platform(binary)?));
    let about = format!("{stem}.dist-info");
    // The name on PyPI is a stranger's, and that classifier has PyPI refuse an upload.
    let metadata = format!(
        "Metadata-Version: 2.4\nName: bulkhead\nVersion: {VERSION}\nSummary: {SUMMARY}\nLicense-Expression: {}\n\
         License-File: {}\nClassifier: Private :: Do Not Upload\n",
        env!("CARGO_PKG_LICENSE"),
        license.name
    );
    let wheel = format!("Wheel-Version: 1.0\nGenerator: bulkhead-dist\nRoot-Is-Purelib: false\nTag: {tag}\n");
    let mut members = vec![
        binary.within(&format!("{stem}.data/scripts")),
        license.within(&format!("{about}/licenses")),
        Member::text(format!("{about}/METADATA"), metadata),
        Member::text(format!("{about}/WHEEL"), wheel),
    ];
    let recorded = members.iter().map(|Member { name, bytes, .. }| {
        format!("{name},sha256={},{}\n", BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(bytes)), bytes.len())
    });
    let record = String::from_iter(recorded) + &format!("{about}/RECORD,,\n");
    members.push(Member::text(format!("{about}/RECORD"), record));
    Ok((format!("{stem}-{tag}.whl"), containers::zip(&members)?))
}

fn platform(binary: &Member) -> Result<String> {
    Ok(match (OS, ARCH) {
        ("linux", _) => format!("manylinux_2_{}_{ARCH}", newest_glibc(&binary.bytes)?),
        // `./x dist` builds for this version.
        ("macos", "aarch64") => "macosx_11_0_arm64".into(),
        ("macos", "x86_64") => "macosx_11_0_x86_64".into(),
        ("windows", "aarch64") => "win_arm64".into(),
        ("windows", "x86_64") => "win_amd64".into(),
        _ => bail!("there is no wheel for {OS} on {ARCH}"),
    })
}

/// The 34 of `GLIBC_2.34`.
fn newest_glibc(binary: &[u8]) -> Result<u32> {
    let binary = ElfFile64::<Endianness>::parse(binary)?;
    let names = String::from_utf8_lossy(binary.section_by_name(".dynstr").context("it has no libraries")?.data()?);
    let versions = names.split('\0').filter_map(|name| name.strip_prefix("GLIBC_2.")?.split('.').next()?.parse().ok());
    versions.max().context("the binary does not use glibc")
}
