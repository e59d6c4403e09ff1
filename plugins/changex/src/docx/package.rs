//! The zip file around a document. Entries that nobody edits are never unpacked.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{Read, Write};
use std::ops::Range;

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use rawzip::{CompressionMethod, ZipArchive};

use crate::refusal::{Code, Refusal};

pub const MAX_FILE_BYTES: u64 = 128 << 20;
const MAX_XML_BYTES: u64 = 96 << 20;
const MAX_UNPACKED_BYTES: u64 = 1 << 30;
const MAX_ENTRIES: usize = 20_000;
/// Real documents stay far below this ratio once they are as large as `SUSPECT_BYTES`.
const MAX_RATIO: u64 = 500;
const SUSPECT_BYTES: u64 = 16 << 20;
const OLE_SIGNATURE: &[u8] = b"\xD0\xCF\x11\xE0";

pub struct Package {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    by_name: HashMap<String, usize>,
    unpacked: Cell<u64>,
}

#[derive(Clone)]
struct Entry {
    name: Vec<u8>,
    utf8_name: bool,
    method: CompressionMethod,
    time: u16,
    date: u16,
    crc: u32,
    size: u64,
    data: Range<usize>,
    /// Whether its size is in the total, which a part that is read again must not raise.
    counted: Cell<bool>,
}

impl Package {
    pub fn open(bytes: Vec<u8>) -> Result<Self, Refusal> {
        let entries = read_entries(&bytes)?;
        let names = entries.iter().map(|entry| normal_name(&String::from_utf8_lossy(&entry.name)));
        Ok(Self { by_name: names.zip(0..).collect(), bytes, entries, unpacked: Cell::new(0) })
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(&normal_name(name)).copied()
    }

    pub fn name(&self, index: usize) -> String {
        String::from_utf8_lossy(&self.entries[index].name).replace('\\', "/")
    }

    /// The entries that are files.
    pub fn files(&self) -> impl Iterator<Item = usize> {
        (0..self.entries.len()).filter(|index| !self.name(*index).ends_with('/'))
    }

    /// The checksum and the size, which the same contents share.
    pub fn signature(&self, index: usize) -> (u32, u64) {
        (self.entries[index].crc, self.entries[index].size)
    }

    pub fn unpack(&self, index: usize) -> Result<Vec<u8>, Refusal> {
        let entry = &self.entries[index];
        if !entry.counted.replace(true) {
            self.unpacked.set(self.unpacked.get() + entry.size);
        }
        if self.unpacked.get() > MAX_XML_BYTES {
            return Err(bomb(&format!("the document's XML unpacks to more than {} MiB", MAX_XML_BYTES >> 20)));
        }
        self.unpack_file(index)
    }

    /// For a picture or the like, which does not count as XML.
    pub fn unpack_file(&self, index: usize) -> Result<Vec<u8>, Refusal> {
        let entry = &self.entries[index];
        if entry.size > SUSPECT_BYTES && entry.size > MAX_RATIO * entry.data.len() as u64 {
            return Err(bomb(&format!("it unpacks to more than {MAX_RATIO} times its size")));
        }
        let packed = &self.bytes[entry.data.clone()];
        let mut data = Vec::with_capacity(entry.size as usize + 1);
        match entry.method {
            CompressionMethod::STORE => data.extend_from_slice(packed),
            CompressionMethod::DEFLATE => {
                DeflateDecoder::new(packed).take(entry.size + 1).read_to_end(&mut data).map_err(damaged)?;
            }
            other => return Err(damaged(format!("it is packed with {other}, which Word does not read"))),
        }
        if data.len() as u64 > entry.size {
            return Err(bomb("it unpacks to more than its stated size"));
        }
        if rawzip::crc32(&data) != entry.crc {
            return Err(damaged("its checksum is wrong"));
        }
        Ok(data)
    }

    /// The package with some entries replaced or added, by name, and some left out.
    ///
    /// rawzip's writer streams, so it gives stored entries a data descriptor, which some readers
    /// refuse, and it drops local times. Our limits rule out zip64, which leaves three plain records.
    pub fn write(&self, parts: &BTreeMap<&str, &[u8]>, dropped: &HashSet<usize>) -> Vec<u8> {
        let mut file = Vec::with_capacity(self.bytes.len() + self.bytes.len() / 8);
        let mut directory = Vec::new();
        let replaced: HashMap<_, _> = parts.iter().filter_map(|(name, text)| Some((self.find(name)?, text))).collect();
        let added = parts.iter().filter(|(name, _)| self.find(name).is_none());
        let named = |name: &str| Entry { name: name.into(), utf8_name: true, ..self.entries[0].clone() };
        let added: Vec<_> = added.map(|(name, text)| (named(name), text)).collect();
        let known = self.entries.iter().enumerate().filter(|(index, _)| !dropped.contains(index));
        let known = known.map(|(index, entry)| (entry, replaced.get(&index)));
        for (entry, text) in known.chain(added.iter().map(|(entry, text)| (entry, Some(text)))) {
            let repacked = text.map(|text| entry.repack(text));
            let (entry, data) = match &repacked {
                Some((entry, data)) => (entry, data.as_slice()),
                None => (entry, &self.bytes[entry.data.clone()]),
            };
            let (fields, offset) = (entry.header_fields(), (file.len() as u32).to_le_bytes());
            directory.extend([b"PK\x01\x02\x14\0", fields.as_slice(), &[0; 10], &offset, &entry.name].concat());
            for bytes in [b"PK\x03\x04", fields.as_slice(), &entry.name, data] {
                file.extend_from_slice(bytes);
            }
        }
        let count = ((self.entries.len() - dropped.len() + added.len()) as u16).to_le_bytes();
        let (size, offset) = ((directory.len() as u32).to_le_bytes(), (file.len() as u32).to_le_bytes());
        file.extend([directory.as_slice(), b"PK\x05\x06\0\0\0\0", &count, &count, &size, &offset, &[0; 2]].concat());
        file
    }

    pub fn memory(&self) -> usize {
        self.bytes.len()
    }
}

impl Entry {
    fn repack(&self, data: &[u8]) -> (Self, Vec<u8>) {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::new(2));
        let packed = encoder.write_all(data).and_then(|()| encoder.finish()).expect("writing to memory cannot fail");
        let (method, crc, size) = (CompressionMethod::DEFLATE, rawzip::crc32(data), data.len() as u64);
        (Self { method, crc, size, data: 0..packed.len(), ..self.clone() }, packed)
    }

    /// What the local header and the directory share, from the needed version to the extra field's length.
    fn header_fields(&self) -> Vec<u8> {
        let flags = u16::from(self.utf8_name) << 11;
        let mut fields = [20, flags, self.method.as_u16(), self.time, self.date].map(u16::to_le_bytes).concat();
        fields.extend([self.crc, self.data.len() as u32, self.size as u32].map(u32::to_le_bytes).concat());
        fields.extend([self.name.len() as u16, 0].map(u16::to_le_bytes).concat());
        fields
    }
}

fn read_entries(bytes: &[u8]) -> Result<Vec<Entry>, Refusal> {
    let archive = ZipArchive::from_slice(bytes).map_err(|_| not_a_package(bytes))?;
    if bytes.starts_with(OLE_SIGNATURE) {
        // A .doc can hold a zip, such as its theme.
        return Err(not_a_package(bytes));
    }
    let mut entries = Vec::new();
    let (mut packed, mut unpacked) = (0, 0u64);
    for record in archive.entries() {
        let record = record.map_err(damaged)?;
        if record.flags().is_encrypted() {
            return Err(encrypted());
        }
        unpacked = unpacked.saturating_add(record.uncompressed_size_hint());
        if unpacked > MAX_UNPACKED_BYTES || entries.len() >= MAX_ENTRIES {
            return Err(bomb(&format!("it unpacks to more than 1 GiB or {MAX_ENTRIES} entries")));
        }
        let (start, end) = archive.get_entry(record.wayfinder()).map_err(damaged)?.compressed_data_range();
        packed += end - start;
        if packed > bytes.len() as u64 {
            return Err(bomb("its entries overlap"));
        }
        entries.push(Entry {
            name: record.file_path().as_bytes().into(),
            utf8_name: record.flags().is_utf8(),
            method: record.compression_method(),
            time: record.last_modified_dos().packed_time(),
            date: record.last_modified_dos().packed_date(),
            crc: record.crc32(),
            size: record.uncompressed_size_hint(),
            data: start as usize..end as usize,
            counted: Cell::new(false),
        });
    }
    Ok(entries)
}

/// Part names ignore case, and some Windows tools write them with backslashes or plain spaces.
fn normal_name(name: &str) -> String {
    name.replace('\\', "/").replace("%20", " ").trim_start_matches('/').to_ascii_lowercase()
}

fn not_a_package(bytes: &[u8]) -> Refusal {
    let cause = if bytes.starts_with(OLE_SIGNATURE) {
        let stream: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
        if bytes.windows(stream.len()).any(|window| window == stream) {
            return encrypted();
        }
        "it is in the old binary .doc format. Open it in Word and save it as a Word Document (.docx)"
    } else if bytes.is_empty() {
        "it is empty, perhaps cut off while copying. Get a complete copy"
    } else if bytes.starts_with(b"PK") {
        "it is cut off: the end of the zip file is missing. Get a complete copy"
    } else {
        "it is not a Word package, despite its name. Open it in Word and save it as a Word Document"
    };
    Code::OpenFailed.because(cause)
}

fn encrypted() -> Refusal {
    Code::OpenFailed.because("it is encrypted. Remove the password in Word and save a copy")
}

fn bomb(cause: &str) -> Refusal {
    Code::OpenFailed.because(format!("refused as a zip bomb: {cause}"))
}

fn damaged(cause: impl std::fmt::Display) -> Refusal {
    Code::OpenFailed.because(format!("the zip data is damaged or cut off ({cause}). Get a complete copy"))
}
