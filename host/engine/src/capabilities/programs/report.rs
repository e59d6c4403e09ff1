//! Posts a job's outcome to an endpoint when the job has ended.

use std::sync::Arc;
use std::time::Duration;

use bulkhead_confine::record::{End, Status};
use bulkhead_policy::kinds::endpoints::Binding;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ends;
use crate::audit::{Touch, Witness};
use crate::call::Call;
use crate::capabilities::http::allowed_routes;
use crate::endpoint::{Checked, ReplyLimit, Session, refused_target};
use crate::gate::{self, Discretion};
use crate::wit::http::Request;
use crate::wit::jobs::Report as Asked;
use crate::wit::{Error, ErrorKind};

const MAX_SUBJECT_BYTES: usize = 4096;
const TIMEOUT: Duration = Duration::from_secs(15);
/// Before the second try, and the third.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(10)];
/// With these, the receiver says that it has not taken the report.
const TRY_LATER: [u16; 2] = [429, 503];

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub slot: String,
    pub binding: Binding,
    target: String,
    subject: String,
    touch: Touch,
    reply_limit: ReplyLimit,
}

#[derive(Serialize)]
struct Outcome<'a> {
    /// Chat services show this field.
    text: String,
    plugin: &'a str,
    job: &'a str,
    subject: &'a str,
    outcome: &'static str,
    exit_code: Option<i32>,
    step: u32,
    started: Option<Timestamp>,
    finished: Option<Timestamp>,
}

impl Report {
    /// It is held to the rules for a request that the plugin would send itself, in this call.
    pub fn admit(call: &Call, asked: Asked) -> Result<Self, Error> {
        Self::checked(call, &asked).inspect_err(|error| {
            let declared = call.plugin.manifest().endpoints.get(&asked.endpoint);
            call.witness()
                .refusal("http", error, || vec![refused_target(&asked.endpoint, declared, "POST", &asked.target)]);
        })
    }

    fn checked(call: &Call, Asked { endpoint: slot, target, subject }: &Asked) -> Result<Self, Error> {
        call.may_use_network()?;
        if subject.len() > MAX_SUBJECT_BYTES {
            return Err(Error::new(
                ErrorKind::LimitExceeded,
                format!("a report's subject has at most {MAX_SUBJECT_BYTES} bytes"),
            ));
        }
        let binding = call.granted()?.grants.endpoints.binding(slot, &call.plugin.advisor)?;
        let request = post(binding, target, Vec::new())?;
        let routes = allowed_routes(call, slot, binding, &request)?;
        if routes.iter().any(|(name, route)| gate::stops_at(call, &format!("{slot}.{name}"), route.approval.as_deref()))
        {
            return Err(Error::new(
                ErrorKind::Forbidden,
                format!("a report to {request} needs an approval of the whole call"),
            ));
        }
        Ok(Self {
            touch: request.touch(slot, &routes),
            slot: slot.clone(),
            binding: binding.clone(),
            target: target.clone(),
            subject: subject.clone(),
            reply_limit: ReplyLimit::of(&call.plugin),
        })
    }

    pub fn describe(&self, discretion: &Discretion) -> String {
        let [target, subject] = [&self.target, &self.subject].map(|text| discretion.text(text));
        format!("(posts the outcome to {}{target}, as {subject:?})", self.binding.origin)
    }

    /// Gives the receiver's status. A report that may have arrived is not sent again.
    pub async fn send(
        &self,
        (plugin, job, status): (&str, &str, &Status),
        witness: &Witness,
        session: impl AsyncFn() -> Result<Arc<Session>, Error>,
    ) -> Result<u16, Error> {
        let (end, subject) = (status.end.clone().unwrap_or(End::Lost), self.subject.as_str());
        let [started, finished] = ends::times(status);
        let outcome = Outcome {
            text: format!("{subject}: {}", ends::outcome(&end)),
            plugin,
            job,
            subject,
            outcome: ends::outcome(&end),
            exit_code: end.code(),
            step: status.step,
            started,
            finished,
        };
        let request = post(&self.binding, &self.target, serde_json::json!(outcome).to_string().into())?;
        let mut pauses = PAUSES.into_iter();
        loop {
            let session = session().await?;
            let sent = session.send(&request, (witness, self.touch.clone()), TIMEOUT, &self.reply_limit).await;
            let sent = sent.map(|reply| reply.status());
            let was_not_taken = sent
                .as_ref()
                .map_or_else(|error| error.kind == ErrorKind::Unreachable, |status| TRY_LATER.contains(status));
            match pauses.next().filter(|_| was_not_taken) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return sent,
            }
        }
    }
}

fn post(binding: &Binding, target: &str, body: Vec<u8>) -> Result<Checked, Error> {
    let headers = vec![("content-type".into(), "application/json".into())];
    let request =
        Request { method: "POST".into(), target: target.into(), headers, body: Some(body), timeout_milliseconds: None };
    Checked::new(binding, request)
}
