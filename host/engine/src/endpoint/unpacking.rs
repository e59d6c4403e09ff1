//! Undoes a reply's `Content-Encoding` as it arrives.

use std::io;
use std::pin::Pin;

use async_compression::tokio::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder};
use futures_util::{Stream, TryStreamExt};
use reqwest::Response;
use reqwest::header::CONTENT_ENCODING;
use tokio::io::AsyncRead;
use tokio_util::bytes::Bytes;
use tokio_util::io::{ReaderStream, StreamReader};

pub const ACCEPTED: &str = "gzip, deflate, br";
const MAX_LAYERS: usize = 2;
/// However much a chunk would unpack to, no more than this is made at a time.
const CHUNK_BYTES: usize = 64 << 10;

pub type Chunks = Pin<Box<dyn Stream<Item = io::Result<Bytes>> + Send + Sync>>;

/// From the outside in.
pub fn encodings(response: &Response) -> Vec<String> {
    let stated = response.headers().get_all(CONTENT_ENCODING).iter();
    let stated: Vec<_> = stated.map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase()).collect();
    let names = stated.iter().flat_map(|list| list.split(',')).map(str::trim).rev();
    names.filter(|name| !matches!(*name, "" | "identity")).map(Into::into).collect()
}

/// `None` if it cannot be unpacked. An error of the connection holds reqwest's own.
pub fn unpacked(response: Response, encodings: &[String]) -> Option<Chunks> {
    let received: Chunks = Box::pin(response.bytes_stream().map_err(io::Error::other));
    encodings.iter().enumerate().try_fold(received, |packed, (layer, encoding)| {
        let packed = StreamReader::new(packed);
        match encoding.as_str() {
            _ if layer >= MAX_LAYERS => None,
            "gzip" | "x-gzip" => {
                let mut decoder = GzipDecoder::new(packed);
                decoder.multiple_members(true);
                Some(chunks(decoder))
            }
            "deflate" => Some(chunks(ZlibDecoder::new(packed))),
            "br" => Some(chunks(BrotliDecoder::new(packed))),
            _ => None,
        }
    })
}

fn chunks(decoder: impl AsyncRead + Send + Sync + 'static) -> Chunks {
    Box::pin(ReaderStream::with_capacity(decoder, CHUNK_BYTES))
}
