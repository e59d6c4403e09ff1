//! Requests to the server: their headers, retries and time limits.

mod answer;
pub mod operation;
pub mod preflight;
mod request;

use std::time::Duration;

use bulkhead_sdk::http::{self, Endpoint, Response};
use bulkhead_sdk::{ErrorKind, call, system};
use serde_json::Value;

pub use self::answer::Answer;
pub use self::request::Request;
use crate::arguments::LogicalKey;
use crate::fault::{Fault, Result};
use crate::outcome::Outcome;
use crate::settings::Settings;
use crate::size::size;

const SERVER: Endpoint = Endpoint("api");
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_millis(500)];
/// Kept back from the host's limit, so that a call always ends in our answer, with its checkpoint.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Api<'a> {
    pub settings: &'a Settings,
    /// On the monotonic clock. No request or pause runs past it.
    deadline: Duration,
}

/// A request that failed for good.
struct Failed {
    fault: Fault,
    /// Some attempt may have taken effect.
    in_doubt: bool,
}

impl<'a> Api<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, deadline: system::monotonic() + call::time_for_work(TIME_TO_ANSWER) }
    }

    pub fn within(self, time: Duration) -> Self {
        Self { deadline: self.deadline.min(system::monotonic() + time), ..self }
    }

    pub fn time_left(self) -> Duration {
        self.deadline.saturating_sub(system::monotonic())
    }

    pub fn read(self, request: Request) -> Result<Answer> {
        preflight::require(self, request.operation.capability.as_slice())?;
        self.read_without_preflight(request)
    }

    fn read_without_preflight(self, request: Request) -> Result<Answer> {
        let operation = request.operation;
        let response = self.send(request.http).map_err(|failed| failed.fault.during(operation.id))?;
        Answer::checked(operation, response)
    }

    /// Reads one page. If that is over the budget, asks again for as many items as fit, because only
    /// the server can make the cursor that goes on from there.
    pub fn page(
        self,
        limit: usize,
        request: impl Fn(usize) -> Request,
        outcome: fn(Answer) -> Outcome,
    ) -> Result<Outcome> {
        self.fitted(limit, |limit| self.read(request(limit)).map(outcome))
    }

    /// The same, for a page that may take several requests.
    pub fn fitted(self, mut limit: usize, fetch: impl Fn(usize) -> Result<Outcome>) -> Result<Outcome> {
        loop {
            let mut page = fetch(limit)?;
            page.meta.next_cursor = page.data["next_cursor"].as_str().map(Into::into);
            let Some(items) = page.data["items"].as_array() else {
                return Err(Fault::wrong_shape(page.operation_id, "has no list of items"));
            };
            let excess = page.size().saturating_sub(self.settings.result_budget());
            if excess == 0 || limit == 1 || items.len() <= 1 {
                return Ok(page);
            }
            limit = fitting(items, excess).clamp(1, limit - 1);
        }
    }

    /// Fails only if the server did not confirm the write.
    pub fn write(self, request: Request, key: &LogicalKey) -> Result<Outcome> {
        let operation = request.operation;
        preflight::require(self, operation.capability.as_slice())?;
        let sent = self.send(request.http.header("Idempotency-Key", key.as_ref()));
        let confirmed = sent.and_then(|response| {
            answer::confirmed(operation, &response).map_err(|fault| Failed { fault, in_doubt: true })
        });
        confirmed.map_err(|Failed { mut fault, in_doubt }| {
            if in_doubt {
                let advice = "the write may have been applied, so repeat this call unchanged to find out";
                fault.message = format!("{}; {advice}", fault.message.trim_end_matches('.'));
                fault = fault.with("outcome", "unknown");
            }
            fault.during(operation.id)
        })
    }

    /// The body of a path that is not one of the API's operations.
    pub fn fetch(self, path: &str) -> Result<Vec<u8>> {
        preflight::require(self, &[])?;
        self.send(http::Request::new("GET", path)).map(|response| response.body).map_err(|failed| failed.fault)
    }

    /// Every request is a read or has an idempotency key, so all are safe to repeat.
    fn send(self, request: http::Request) -> std::result::Result<Response, Failed> {
        let mut request =
            request.header("Accept", "application/json").header("X-Request-ID", system::random_uuid().to_string());
        let mut pauses = PAUSES.into_iter();
        let mut in_doubt = false;
        loop {
            request = request.timeout(self.time_left().clamp(Duration::from_millis(1), REQUEST_TIMEOUT));
            let (fault, asked_pause) = match SERVER.send(&request) {
                Ok(response) if response.is_success() => return Ok(response),
                Ok(response) => {
                    let fault = answer::refusal(&response);
                    in_doubt |= response.status >= 500
                        || ["idempotency_in_progress", answer::NOT_THE_APIS].contains(&&*fault.code);
                    (fault, answer::retry_after(&response))
                }
                Err(error) => {
                    in_doubt |= matches!(error.kind, ErrorKind::Timeout | ErrorKind::Failed | ErrorKind::LimitExceeded);
                    (error.into(), None)
                }
            };
            match pauses.next().map(|pause| asked_pause.unwrap_or(pause)) {
                Some(pause) if fault.retryable && pause < self.time_left() => call::sleep(pause),
                _ => return Err(Failed { fault, in_doubt }),
            }
        }
    }
}

/// How many items are left once `excess` bytes are taken from the end.
pub fn fitting(items: &[Value], excess: usize) -> usize {
    // A page that had no cursor gains one, in the data and again in the meta.
    const CURSOR_BYTES: usize = 512;
    let mut freed = 0;
    let last_dropped = items.iter().rposition(|item| {
        freed += size(item) + 1;
        freed >= excess + CURSOR_BYTES
    });
    last_dropped.unwrap_or(0)
}
