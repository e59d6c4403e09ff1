//! The call in progress: settings, the client, progress, logs and waiting.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;
use crate::host::call as host;
pub use crate::host::call::{
    Level, Origin, attach_image, client_id, data, get_origin as origin, log, person_id, progress, require_approval,
};

/// The settings that [`Plugin::settings`](crate::Plugin::settings) declared.
pub fn settings<S: DeserializeOwned>() -> Result<S, Error> {
    serde_json::from_str(&host::settings()).map_err(|error| Error::failed(format!("invalid settings: {error}")))
}

/// Waits without blocking other calls. A cancelled call never returns from here.
pub fn sleep(duration: Duration) {
    host::sleep(milliseconds(duration));
}

/// The time left before the host ends this call.
pub fn remaining() -> Duration {
    Duration::from_millis(host::remaining_milliseconds())
}

/// How far the user's clock is ahead of UTC at a time.
pub fn utc_offset(time: jiff::Timestamp) -> jiff::tz::Offset {
    jiff::tz::Offset::from_seconds(host::utc_offset(time.as_second())).unwrap_or(jiff::tz::Offset::UTC)
}

/// The time that work may take, so that the call can still say how it went: [`remaining`], less
/// `time_to_answer`. Under a tight limit, only a quarter is kept back.
pub fn time_for_work(time_to_answer: Duration) -> Duration {
    let remaining = remaining();
    remaining - time_to_answer.min(remaining / 4)
}

/// Keeps a value in this server's memory, until the server ends or the plugin's config changes.
pub fn remember(key: &str, value: &impl Serialize) -> Result<(), Error> {
    host::remember(key, &crate::store::encode(value)?)
}

/// What [`remember`] kept, if it is still there and is a `T`.
pub fn recall<T: DeserializeOwned>(key: &str) -> Option<T> {
    serde_json::from_slice(&host::recall(key)?).ok()
}

/// Rounds up, so that a wait is never shorter than asked.
pub(crate) fn milliseconds(duration: Duration) -> u64 {
    duration.as_micros().div_ceil(1000).try_into().unwrap_or(u64::MAX)
}
