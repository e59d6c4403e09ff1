//! A package is a WebAssembly component followed by two custom sections: the manifest, then the
//! signature. The signature covers a digest of each, so a manifest can be trusted without reading
//! megabytes of code.

use std::ops::Range;

use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::BinaryReader;

use crate::{Contents, Digest, PublicKey, SecretKey};

pub const FORMAT_VERSION: u8 = 1;

const COMPONENT_HEADER: &[u8] = b"\0asm\x0d\0\x01\0";
const MANIFEST_SECTION: &str = "bulkhead-manifest";
const SIGNATURE_SECTION: &str = "bulkhead-signature";
/// Keeps a signature over something else, such as an approval, from passing as a package's.
const CONTEXT: &[u8] = b"bulkhead package\0";

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PackageError {
    #[error("it is not a WebAssembly component")]
    NotComponent,
    #[error("it is truncated; copy or download it again")]
    Truncated,
    #[error("it is unsigned; its author must pack and sign it")]
    Unsigned,
    #[error("its signature has format {0}, and this Bulkhead reads format {FORMAT_VERSION}; upgrade Bulkhead")]
    UnknownFormat(u8),
    #[error("its {0} was altered after signing; get a fresh copy from its publisher")]
    Altered(&'static str),
    #[error("it is signed by {0}, a key that is not trusted")]
    Untrusted(PublicKey),
}

/// Makes a package. Whatever manifest and signature `component` already has are replaced.
pub fn sign(component: &[u8], manifest: &[u8], key: &SecretKey) -> Result<Vec<u8>, PackageError> {
    let layout = Layout::of(component)?;
    let code_end = layout.manifest.or(layout.signature).map_or(component.len(), |section| section.start);
    let mut package = component[..code_end].to_vec();
    append_section(&mut package, MANIFEST_SECTION, manifest);
    let (code, manifest) = package.split_at(code_end);
    let mut statement = [&[FORMAT_VERSION][..], &key.public().0, &Digest::of(code).0, &Digest::of(manifest).0].concat();
    statement.extend(key.sign(&[CONTEXT, &statement].concat()));
    append_section(&mut package, SIGNATURE_SECTION, &statement);
    Ok(package)
}

/// A package from a trusted publisher, with an authentic manifest.
pub struct Verified {
    contents: Contents,
    code_end: usize,
    manifest: Range<usize>,
    publisher: PublicKey,
    code_digest: Digest,
    manifest_digest: Digest,
}

/// Code that matches its signature. Nothing else is ever compiled.
#[derive(Clone, Copy)]
pub struct Code<'a>(&'a [u8]);

impl Verified {
    pub fn new(contents: Contents, is_trusted: impl FnOnce(&PublicKey) -> bool) -> Result<Self, PackageError> {
        let bytes = contents.bytes();
        let Layout { manifest: Some(manifest), signature: Some(signature) } = Layout::of(bytes)? else {
            return Err(PackageError::Unsigned);
        };
        let damaged = PackageError::Altered("signature");
        let Some((statement, seal)) = bytes[signature.data.clone()].split_last_chunk() else { return Err(damaged) };
        let (publisher, code_digest, manifest_digest) = match statement.split_first() {
            Some((&FORMAT_VERSION, fields)) => match fields.as_chunks() {
                (&[publisher, code, manifest], []) => (PublicKey(publisher), Digest(code), Digest(manifest)),
                _ => return Err(damaged),
            },
            Some((&version, _)) => return Err(PackageError::UnknownFormat(version)),
            None => return Err(damaged),
        };
        if !publisher.verifies(&[CONTEXT, statement].concat(), seal) {
            return Err(damaged);
        }
        if signature.data.end != bytes.len() {
            return Err(PackageError::Altered("code"));
        }
        // No digest covers this section's own header, and WebAssembly can spell a length in several ways.
        let mut section = Vec::new();
        append_section(&mut section, SIGNATURE_SECTION, &bytes[signature.data]);
        if bytes[signature.start..] != section {
            return Err(damaged);
        }
        if bytes.get(manifest.start..signature.start).map(Digest::of) != Some(manifest_digest) {
            return Err(PackageError::Altered("manifest"));
        }
        if !is_trusted(&publisher) {
            return Err(PackageError::Untrusted(publisher));
        }
        Ok(Self {
            contents,
            code_end: manifest.start,
            manifest: manifest.data,
            publisher,
            code_digest,
            manifest_digest,
        })
    }

    pub fn publisher(&self) -> PublicKey {
        self.publisher
    }

    pub fn bytes(&self) -> &[u8] {
        self.contents.bytes()
    }

    pub fn manifest(&self) -> &[u8] {
        &self.bytes()[self.manifest.clone()]
    }

    /// Checks the code against the signature. This reads all of it.
    pub fn code(&self) -> Result<Code<'_>, PackageError> {
        match self.contents.digest_of_first(self.code_end) == self.code_digest {
            true => Ok(Code(&self.bytes()[..self.code_end])),
            false => Err(PackageError::Altered("code")),
        }
    }

    pub fn code_digest(&self) -> Digest {
        self.code_digest
    }

    /// Identifies the code and the manifest together, whoever signed them.
    pub fn digest(&self) -> Digest {
        Digest::of([self.code_digest.0, self.manifest_digest.0].concat())
    }
}

impl<'a> Code<'a> {
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }
}

#[derive(Default)]
struct Layout {
    manifest: Option<Section>,
    signature: Option<Section>,
}

struct Section {
    start: usize,
    data: Range<usize>,
}

impl Layout {
    /// Steps over the top-level sections by their lengths, and parses none of their contents.
    fn of(bytes: &[u8]) -> Result<Self, PackageError> {
        let Some(sections) = bytes.strip_prefix(COMPONENT_HEADER) else {
            return Err(if COMPONENT_HEADER.starts_with(bytes) {
                PackageError::Truncated
            } else {
                PackageError::NotComponent
            });
        };
        let mut reader = BinaryReader::new(sections, 0);
        let mut layout = Self::default();
        while !reader.eof() && layout.signature.is_none() {
            let start = bytes.len() - reader.bytes_remaining();
            let section = reader.read_u8().and_then(|id| Ok((id, reader.read_reader()?)));
            let (0, mut custom) = section.map_err(|_| PackageError::Truncated)? else { continue };
            let slot = match custom.read_string() {
                Ok(MANIFEST_SECTION) => &mut layout.manifest,
                Ok(SIGNATURE_SECTION) => &mut layout.signature,
                _ => continue,
            };
            let end = bytes.len() - reader.bytes_remaining();
            slot.get_or_insert(Section { start, data: end - custom.bytes_remaining()..end });
        }
        Ok(layout)
    }
}

fn append_section(package: &mut Vec<u8>, name: &str, data: &[u8]) {
    CustomSection { name: name.into(), data: data.into() }.append_to_component(package);
}
