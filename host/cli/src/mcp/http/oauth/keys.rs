//! The provider's public keys, which it replaces from time to time.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bulkhead_engine::http_client::Way;
use bulkhead_engine::login::discovery;
use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use url::Url;

/// A key that the provider has withdrawn counts for so long.
const MAX_AGE: Duration = Duration::from_secs(300);
/// Anyone can send a token with an unknown key, and each would otherwise cost the provider a request.
const PAUSE: Duration = Duration::from_secs(5);

pub struct Keys {
    place: Url,
    way: Way,
    known: std::sync::Mutex<Known>,
    /// When they were last asked for.
    asked: Mutex<Option<Instant>>,
}

struct Known {
    keys: Vec<(Option<String>, DecodingKey)>,
    since: Instant,
}

impl Keys {
    pub async fn fetch(place: Url, way: Way) -> Result<Self> {
        Ok(Self { known: Known::fetch(&place, &way).await?.into(), place, way, asked: Mutex::default() })
    }

    /// All of them, for a token that names none.
    pub async fn named(&self, id: Option<&str>) -> Vec<DecodingKey> {
        let look = || {
            let known = self.known.lock().unwrap();
            let keys = known.keys.iter().filter(|(own, _)| id.is_none() || own.as_deref() == id);
            (keys.map(|(_, key)| key.clone()).collect::<Vec<_>>(), known.since.elapsed())
        };
        // While the provider is slow, only a token with a new key waits for it.
        let mut asked = match look() {
            (keys, _) if keys.is_empty() => self.asked.lock().await,
            (keys, age) => match self.asked.try_lock().ok().filter(|_| age > MAX_AGE) {
                Some(asked) => asked,
                None => return keys,
            },
        };
        if asked.is_none_or(|asked| asked.elapsed() > PAUSE) {
            // Before it too, as the client may leave meanwhile.
            *asked = Some(Instant::now());
            match Known::fetch(&self.place, &self.way).await {
                Ok(known) => *self.known.lock().unwrap() = known,
                Err(fault) => log::warn!("the provider's keys stay as they were: {fault:#}"),
            }
            *asked = Some(Instant::now());
        }
        look().0
    }
}

impl Known {
    async fn fetch(place: &Url, way: &Way) -> Result<Self> {
        /// One key of an unknown kind must not spoil the others.
        #[derive(Deserialize)]
        struct Set {
            keys: Vec<Value>,
        }

        let set: Set = discovery::fetch(place, way).await?.with_context(|| format!("{place} gives no set of keys"))?;
        let keys = set.keys.into_iter().filter_map(|key| serde_json::from_value::<Jwk>(key).ok());
        let keys = keys.filter(|key| key.common.public_key_use != Some(PublicKeyUse::Encryption));
        let keys: Vec<_> =
            keys.filter_map(|key| Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?))).collect();
        ensure!(!keys.is_empty(), "{place} has no key for signatures");
        Ok(Self { keys, since: Instant::now() })
    }
}
