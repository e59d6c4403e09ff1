//! Clocks and randomness. The standard library has neither on `wasm32-unknown-unknown`.

use std::time::Duration;

pub use jiff::Timestamp;
pub use uuid::Uuid;

pub fn now() -> Timestamp {
    Timestamp::UNIX_EPOCH + platform::since_epoch()
}

/// A clock that never goes back, counted from an arbitrary moment.
pub fn monotonic() -> Duration {
    platform::monotonic()
}

/// Cryptographically secure random bytes.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    platform::random_bytes()
}

/// A random (version 4) UUID.
pub fn random_uuid() -> Uuid {
    uuid::Builder::from_random_bytes(random_bytes()).into_uuid()
}

#[cfg(target_arch = "wasm32")]
mod platform {
    use std::time::Duration;

    pub fn since_epoch() -> Duration {
        let now = wasip2::clocks::wall_clock::now();
        Duration::new(now.seconds, now.nanoseconds)
    }

    pub fn monotonic() -> Duration {
        Duration::from_nanos(wasip2::clocks::monotonic_clock::now())
    }

    pub fn random_bytes<const N: usize>() -> [u8; N] {
        wasip2::random::random::get_random_bytes(N as u64).try_into().expect("WASI returns as many bytes as asked for")
    }
}

#[cfg(not(target_arch = "wasm32"))]
mod platform {
    use std::sync::LazyLock;
    use std::time::{Duration, Instant, UNIX_EPOCH};

    pub fn since_epoch() -> Duration {
        UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    pub fn monotonic() -> Duration {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed()
    }

    pub fn random_bytes<const N: usize>() -> [u8; N] {
        let mut bytes = [0; N];
        getrandom::fill(&mut bytes).expect("the operating system provides randomness");
        bytes
    }
}
