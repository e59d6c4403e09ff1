use std::io::Write;

use bulkhead_tests::docx::{Docx, Entry, add_entries, plain, zip};
use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use rawzip::{CompressionMethod, DataDescriptorOutput, ZipArchiveWriter};

use super::session::*;

/// Asserts that the file is refused for `cause`, that it gets no journal, and that other work goes on.
#[track_caller]
fn assert_refused(name: &str, bytes: &[u8], cause: &str) {
    let session = Session::of(&[FOX]);
    let path = session.sandbox.write(&format!("documents/{name}"), bytes);
    let detail = session.try_open(&path).refusal("open_failed");
    assert!(detail.replace(name, "").contains(cause), "{cause:?} is not in {detail:?}");
    assert!(!path.with_extension("changex").exists());
    session.delete(FIRST, "lazy ").ok();
}

/// The start of a compound file, the container of both .doc files and encrypted packages, with these streams.
fn compound_file(streams: &[&str]) -> Vec<u8> {
    let mut bytes = vec![0xd0, 0xcf, 0x11, 0xe0, 0xa1, 0xb1, 0x1a, 0xe1];
    for (index, name) in ["Root Entry"].iter().chain(streams).enumerate() {
        bytes.resize(512 + 128 * index, 0);
        bytes.extend(name.encode_utf16().flat_map(u16::to_le_bytes));
    }
    bytes.resize(2048, 0);
    bytes
}

fn without_main_part() -> Vec<Entry> {
    Docx::of(&[FOX]).entries().into_iter().filter(|(name, _)| name != "word/document.xml").collect()
}

/// A main part of 2 GiB of spaces, made of one compressed mebibyte over and over.
fn bomb(declared_size: u64) -> Vec<u8> {
    let spaces = vec![b' '; 1 << 20];
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&spaces).and_then(|()| encoder.flush()).unwrap();
    let block = encoder.get_ref().clone();
    let end = encoder.finish().unwrap().split_off(block.len());
    let (mut one, mut all) = (Crc::new(), Crc::new());
    one.update(&spaces);
    (0..2048).for_each(|_| all.combine(&one));

    let mut archive = ZipArchiveWriter::new(Vec::new());
    add_entries(&mut archive, &without_main_part());
    let (mut entry, _) =
        archive.new_file("word/document.xml").compression_method(CompressionMethod::DEFLATE).start().unwrap();
    entry.write_all(&[block.repeat(2048), end].concat()).unwrap();
    entry.finish(DataDescriptorOutput::new(all.sum(), declared_size)).unwrap();
    archive.finish().unwrap()
}

#[test]
fn an_old_word_file_under_either_name() {
    for name in ["old.doc", "old.docx"] {
        assert_refused(name, &compound_file(&["WordDocument", "1Table"]), ".doc");
    }
}

#[test]
fn an_encrypted_file() {
    assert_refused("locked.docx", &compound_file(&["EncryptionInfo", "EncryptedPackage"]), "encrypted");
}

#[test]
fn a_file_that_was_cut_off() {
    let whole = Docx::of(&[FOX]).bytes();
    for length in [40, whole.len() / 2, whole.len() - 10] {
        assert_refused("part.docx", &whole[..length], "cut off");
    }
}

#[test]
fn a_zip_bomb_whether_or_not_it_admits_its_size() {
    assert_refused("big.docx", &bomb(2 << 30), "zip bomb");
    assert_refused("big.docx", &bomb(1000), "zip bomb");
}

#[test]
fn absurd_nesting_but_not_deep_tables() {
    let nested = |depth| {
        Docx::new("<w:tbl><w:tr><w:tc>".repeat(depth) + &plain(FOX) + &"<w:p/></w:tc></w:tr></w:tbl>".repeat(depth))
    };
    assert_refused("deep.docx", &nested(20_000).bytes(), "nested");
    assert_eq!(Session::open(&nested(20).bytes()).nodes()[0]["preview"], FOX);
}

#[test]
fn files_that_are_no_word_documents() {
    assert_refused("empty.docx", b"", "empty");
    assert_refused("notes.docx", b"Plain text under another name", "Word");
    assert_refused("notes.txt", b"Plain text", ".docx");
    assert_refused("archive.docx", &zip(&[("a.txt".into(), b"a".into())]), "Word");
    assert_refused("hollow.docx", &zip(&without_main_part()), "Word");
    assert_refused("broken.docx", &Docx::new("<w:p><w:r></w:p>").bytes(), "XML");
    let session = Session::of(&[FOX]);
    session.try_open(session.sandbox.path("documents/absent.docx")).refusal("open_failed");
    session.try_open(session.sandbox.folder("documents/folder.docx")).refusal("open_failed");
}
