//! A request's body: bytes, and files that are read while it is sent.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use bulkhead_sys::files::read_at;
use futures_util::{StreamExt, stream};
use sha2::{Digest, Sha256};
use tokio_util::bytes::Bytes;

const CHUNK_BYTES: u64 = 256 << 10;

#[derive(Clone)]
pub struct Body(pub Vec<Piece>);

#[derive(Clone)]
pub enum Piece {
    Bytes(Bytes),
    File(Arc<OpenFile>),
}

pub struct OpenFile {
    pub path: PathBuf,
    file: File,
    length: u64,
    modified: SystemTime,
}

impl Body {
    pub fn length(&self) -> u64 {
        self.0.iter().map(Piece::length).sum()
    }

    pub(super) fn outgoing(&self) -> reqwest::Body {
        if let [Piece::Bytes(bytes)] = &self.0[..] {
            return bytes.clone().into();
        }
        let chunks = self.0.clone().into_iter().flat_map(|piece| piece.offsets().map(move |at| (piece.clone(), at)));
        reqwest::Body::wrap_stream(
            stream::iter(chunks)
                .then(|(piece, offset)| async move { tokio::task::spawn_blocking(move || piece.chunk(offset)).await? }),
        )
    }
}

impl Piece {
    pub fn of_file(path: PathBuf, file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self::File(OpenFile { path, file, length: metadata.len(), modified: metadata.modified()? }.into()))
    }

    pub fn length(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::File(open) => open.length,
        }
    }

    /// In hex.
    pub fn sha256(&self) -> io::Result<String> {
        let hash =
            self.offsets().try_fold(Sha256::new(), |hash, at| self.chunk(at).map(|chunk| hash.chain_update(chunk)));
        Ok(hex::encode(hash?.finalize()))
    }

    fn offsets(&self) -> impl Iterator<Item = u64> + use<> {
        let step = if let Self::File(_) = self { CHUNK_BYTES as usize } else { usize::MAX };
        (0..self.length()).step_by(step)
    }

    /// Fails once the file has changed, which breaks the request off. So no backend gets a mix of two saves.
    fn chunk(&self, offset: u64) -> io::Result<Bytes> {
        let open = match self {
            Self::Bytes(bytes) => return Ok(bytes.clone()),
            Self::File(open) => open,
        };
        let mut chunk = vec![0; CHUNK_BYTES.min(open.length - offset) as usize];
        let (read, now) = (read_at(&open.file, &mut chunk, offset)?, open.file.metadata()?);
        match (read, now.len(), now.modified()?) == (chunk.len(), open.length, open.modified) {
            true => Ok(chunk.into()),
            false => Err(io::Error::other(format!("{} changed while it was being sent", open.path.display()))),
        }
    }
}
