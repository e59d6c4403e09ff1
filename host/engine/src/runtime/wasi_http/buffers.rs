//! The bodies that the host holds for one instance. Together they are bounded like the instance's own memory.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use bulkhead_policy::plugin::Plugin;

use crate::call::Call;
use crate::memory::Claim;
use crate::wit::{Error, ErrorKind};

const RETRY_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct Buffers {
    plugin: Arc<Plugin>,
    held_bytes: Arc<AtomicU64>,
    /// That of the call in progress, which a shared instance's buffers may outlast.
    claim: Weak<Claim>,
    share_bytes: u64,
}

/// It counts until it is dropped.
pub struct Buffer {
    bytes: Vec<u8>,
    of: Buffers,
}

impl Buffers {
    pub fn new(plugin: Arc<Plugin>) -> Self {
        Self { plugin, held_bytes: Arc::default(), claim: Weak::new(), share_bytes: 0 }
    }

    pub fn begin(&mut self, call: &Call) {
        (self.claim, self.share_bytes) = (Arc::downgrade(&call.memory), call.registry.current().memory_share_bytes());
    }

    pub fn empty(&self) -> Buffer {
        Buffer { bytes: Vec::new(), of: self.clone() }
    }
}

impl Buffer {
    pub async fn extend(&mut self, more: &[u8]) -> Result<(), Error> {
        let Buffers { plugin, held_bytes, claim, share_bytes } = &self.of;
        let (length, limit) = (more.len() as u64, plugin.limits.memory_mb());
        if held_bytes.load(Ordering::Relaxed) + length > limit << 20 {
            let message = plugin.advisor.over_limit("the unfinished requests are too large", "memory_mb", limit);
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        while claim.upgrade().is_some_and(|claim| !claim.grow(length, *share_bytes, Duration::ZERO)) {
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
        held_bytes.fetch_add(length, Ordering::Relaxed);
        self.bytes.extend_from_slice(more);
        Ok(())
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let length = self.bytes.len() as u64;
        self.of.held_bytes.fetch_sub(length, Ordering::Relaxed);
        self.of.claim.upgrade().inspect(|claim| claim.shrink(length));
    }
}
