//! Short guides for the model, served as resources and found by `authoring_search`.

use serde::Serialize;

use crate::canonical;

pub const VERSION: &str = concat!("bulkhead-", env!("CARGO_PKG_VERSION"));

pub struct Guide {
    pub topic: &'static str,
    pub uri: &'static str,
    pub resource_name: &'static str,
    pub title: &'static str,
    pub summary: &'static str,
    keywords: &'static [&'static str],
    pub text: &'static str,
}

macro_rules! guide {
    ($topic:literal, $title:literal, $summary:literal, $keywords:expr) => {
        Guide {
            topic: $topic,
            uri: concat!("parampilot://authoring/", $topic),
            resource_name: concat!("authoring-", $topic),
            title: $title,
            summary: $summary,
            keywords: &$keywords,
            text: include_str!(concat!("../../guides/", $topic, ".md")),
        }
    };
}

pub const AUTHORING: Guide = guide!(
    "authoring",
    "Writing a campaign's configuration",
    "What to ask the user, the common types, and what validation proves.",
    ["configured", "domain", "strategy", "input", "output", "objective", "constraint", "scientific intent"]
);

pub const ALL: &[Guide] = &[
    AUTHORING,
    guide!(
        "errors-concurrency",
        "Errors, revisions and keys",
        "What each error asks of you, and when a request may be repeated.",
        ["issue", "etag", "idempotency", "logical key", "conflict", "retry", "approval"]
    ),
    guide!(
        "experiments",
        "Recording experiments",
        "How to save measurements, gaps and failures as they happened.",
        ["batch", "upsert", "patch", "labcode", "inputs", "outputs", "effective", "transfer"]
    ),
    guide!(
        "exposure",
        "What the tools leave out",
        "Profiles, operations that have no tool, and why results are only data.",
        ["excluded", "export", "import", "artifact", "security", "untrusted"]
    ),
    guide!(
        "jobs-recovery",
        "Waiting for jobs and recovering them",
        "How to poll a job, find it again, and resume a workflow.",
        ["wait", "timeout", "observation", "result", "cancel", "checkpoint"]
    ),
    guide!(
        "lifecycle",
        "The life of a campaign",
        "The order of steps from a draft to suggestions.",
        ["create", "configure", "start", "unlock", "archive", "status"]
    ),
    guide!(
        "training",
        "Training only on request",
        "Why Ask and Predict never train, and what to do about a stale model.",
        ["training required", "missing", "current", "cost"]
    ),
];

/// A guide as the catalog lists it.
#[derive(Serialize)]
pub struct Topic {
    topic: &'static str,
    title: &'static str,
    summary: &'static str,
    keywords: &'static [&'static str],
    byte_count: usize,
    sha256: String,
    review_owner: &'static str,
}

impl Guide {
    pub fn listed(&self) -> Topic {
        let Self { topic, title, summary, keywords, text, .. } = *self;
        let sha256 = canonical::sha256(text);
        Topic { topic, title, summary, keywords, byte_count: text.len(), sha256, review_owner: "Bulkhead" }
    }

    pub fn searchable_text(&self) -> String {
        [&[self.topic, self.title, self.summary], self.keywords].concat().join(" ").to_lowercase()
    }
}

pub fn digest() -> String {
    format!("sha256:{}", canonical::sha256(ALL.iter().map(|guide| guide.text).collect::<String>()))
}
