//! A package's bytes. Those of a large file are hashed while they are read, which halves a server's wait for them.

use std::borrow::Cow;
use std::io::{self, Read};
use std::sync::mpsc;
use std::thread;

use sha2::{Digest as _, Sha256};

use crate::Digest;

const CHUNK_BYTES: usize = 256 << 10;

pub struct Contents {
    bytes: Cow<'static, [u8]>,
    /// The state of the hash before each chunk, as far as it is known.
    hashed: Vec<Sha256>,
}

impl Contents {
    pub fn read(mut source: impl Read, length: usize) -> io::Result<Self> {
        let mut bytes = vec![0; length];
        let hashed = thread::scope(|scope| {
            let (sender, chunks) = mpsc::channel::<&[u8]>();
            let hashing = scope.spawn(|| {
                let mut hash = Sha256::new();
                let mut states = Vec::new();
                for chunk in chunks {
                    states.push(hash.clone());
                    hash.update(chunk);
                }
                states
            });
            for chunk in bytes.chunks_mut(CHUNK_BYTES) {
                source.read_exact(chunk)?;
                _ = sender.send(chunk);
            }
            drop(sender);
            io::Result::Ok(hashing.join().expect("hashing cannot fail"))
        })?;
        Ok(Self { bytes: bytes.into(), hashed })
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn digest_of_first(&self, length: usize) -> Digest {
        let chunk = length / CHUNK_BYTES;
        let (hash, start) =
            self.hashed.get(chunk).map_or((Sha256::new(), 0), |hash| (hash.clone(), chunk * CHUNK_BYTES));
        Digest(hash.chain_update(&self.bytes[start..length]).finalize().into())
    }
}

impl<T: Into<Cow<'static, [u8]>>> From<T> for Contents {
    fn from(bytes: T) -> Self {
        Self { bytes: bytes.into(), hashed: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_is_the_same_wherever_the_chunks_end() {
        let bytes: Vec<u8> = (0..2 * CHUNK_BYTES).map(|index| (index % 251) as u8).collect();
        let read = Contents::read(&bytes[..], bytes.len()).unwrap();
        for length in [0, 1, CHUNK_BYTES - 1, CHUNK_BYTES, CHUNK_BYTES + 1, bytes.len()] {
            assert_eq!(read.digest_of_first(length), Digest::of(&bytes[..length]));
        }
        assert!(Contents::read(&bytes[1..], bytes.len()).is_err());
    }
}
