//! Keys, package signatures and approval proofs. Knows nothing of wasmtime or MCP.

pub mod approval;
mod contents;
mod digest;
mod keys;
pub mod package;
#[cfg(feature = "passkeys")]
pub mod passkey;
#[cfg(feature = "passkeys")]
pub mod passkey_proof;
#[cfg(test)]
mod tests;

pub use contents::Contents;
pub use digest::Digest;
pub use keys::{KeyError, PublicKey, SecretKey, random_bytes};
