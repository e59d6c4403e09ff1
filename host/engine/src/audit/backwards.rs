//! A file's lines from the last to the first, read no further than they are asked for.

use std::fs::File;
use std::io;

use bulkhead_sys::files;

const BLOCK_BYTES: u64 = 32 << 10;

pub struct Backwards<F> {
    file: F,
    /// Where `unread` starts in the file.
    offset: u64,
    unread: Vec<u8>,
}

impl<F> Backwards<F> {
    pub fn from(file: F, length: u64) -> Self {
        Self { file, offset: length, unread: Vec::new() }
    }
}

impl<F: std::borrow::Borrow<File>> Iterator for Backwards<F> {
    /// Where a line starts, and the line with its end.
    type Item = io::Result<(u64, Vec<u8>)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let before_its_end = &self.unread[..self.unread.len().saturating_sub(1)];
            let start = memchr::memrchr(b'\n', before_its_end).map(|end| end + 1);
            if let Some(start) = start.or((self.offset == 0).then_some(0)) {
                let line = self.unread.split_off(start);
                return (!line.is_empty()).then(|| Ok((self.offset + start as u64, line)));
            }
            let mut block = vec![0; BLOCK_BYTES.max(self.unread.len() as u64).min(self.offset) as usize];
            self.offset -= block.len() as u64;
            if let Err(error) = files::read_at(self.file.borrow(), &mut block, self.offset) {
                return Some(Err(error));
            }
            self.unread.splice(..0, block);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_each_line_once_whatever_its_length() {
        let lines =
            ["first\n".into(), "x".repeat(100_000) + "\n", "\n".into(), "y".repeat(32_767) + "\n", "torn".into()];
        let (folder, text) = (tempfile::tempdir().unwrap(), lines.concat());
        std::fs::write(folder.path().join("log"), &text).unwrap();
        let found = Backwards::from(File::open(folder.path().join("log")).unwrap(), text.len() as u64);
        let (starts, found): (Vec<_>, Vec<_>) = found.map(Result::unwrap).unzip();
        assert!(found.iter().rev().map(Vec::as_slice).eq(lines.iter().map(String::as_bytes)));
        assert_eq!(starts, [132_776, 100_008, 100_007, 6, 0]);
    }
}
