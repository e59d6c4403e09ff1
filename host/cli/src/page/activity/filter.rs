//! Which part of the log is asked for.

use anyhow::{Context, Result};
use bulkhead_engine::audit::Sieve;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Deserialize;
use url::form_urlencoded::Serializer;

/// The outcomes of a call that Bulkhead has refused.
pub const REFUSALS: [&str; 6] =
    ["not_granted", "forbidden", "policy_denied", "approval_invalid", "limit_exceeded", "audit_unavailable"];

/// As the form sends it, so an empty text wants everything.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub kind: Kind,
    pub plugin: String,
    pub day: String,
    pub file: String,
    /// A record's number.
    pub before: Option<u64>,
}

/// In the order in which they are shown.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Changed,
    Sent,
    Refused,
    Read,
    #[default]
    Any,
}

impl Kind {
    pub const CHOICES: [(Self, &str); 5] = [
        (Self::Any, "Everything"),
        (Self::Changed, "Changed"),
        (Self::Sent, "Sent"),
        (Self::Refused, "Refused"),
        (Self::Read, "Read"),
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::Sent => "sent",
            Self::Refused => "refused",
            Self::Read => "read",
            Self::Any => "any",
        }
    }
}

impl Filter {
    pub fn address(&self) -> String {
        let before = self.before.map(|number| number.to_string()).unwrap_or_default();
        let fields = [
            ("kind", self.kind.name()),
            ("plugin", &self.plugin),
            ("day", &self.day),
            ("file", &self.file),
            ("before", &before),
        ];
        let query =
            Serializer::new(String::new()).extend_pairs(fields.iter().filter(|(_, value)| !value.is_empty())).finish();
        format!("activity?{query}")
    }

    pub fn wants_file(&self, path: &str) -> bool {
        path.to_ascii_lowercase().contains(&self.file.trim().to_ascii_lowercase())
    }

    pub fn sieve(&self) -> Result<Sieve> {
        let mut sieve = self.before.map_or_else(Sieve::default, |number| Sieve::default().before(number));
        if !self.day.is_empty() {
            let day: Date = self.day.parse().context("a day has the form 2026-01-31")?;
            let start = |day: Date| day.to_zoned_datetime(TimeZone::system()).map(Timestamp::from);
            sieve = sieve.during(start(day)?..start(day.tomorrow()?)?);
        }
        if !self.file.trim().is_empty() {
            sieve = sieve.with_words(self.file.trim())?;
        }
        if !self.plugin.is_empty() {
            sieve = sieve.with_any([("plugin", self.plugin.as_str().into())])?;
        }
        match self.kind {
            Kind::Changed => sieve.with_any([("change", true.into())]),
            Kind::Sent => sieve.with_any([("kind", "request".into())]),
            Kind::Refused => {
                sieve.with_any(REFUSALS.into_iter().chain(["refused"]).map(|word| ("outcome", word.into())))
            }
            Kind::Read => sieve.with_any([("action", "read".into()), ("kind", "program".into())]),
            Kind::Any => Ok(sieve),
        }
    }
}
