//! URL elicitation: has the client send its user to a review, and waits for the signature. The client's own answer
//! only ever ends that wait.

use std::pin::pin;
use std::time::Duration;

use bulkhead_engine::approvals::Standing;
use bulkhead_engine::pipeline::Awaited;
use bulkhead_engine::refusal::Refusal;
use bulkhead_policy::home::Home;
use bulkhead_signing::random_bytes;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ClientResult, CustomNotification, ElicitRequest, ElicitRequestParams,
    ElicitResult, ElicitationAction, InputRequest, InputRequiredResult, ProtocolVersion, ServerNotification,
    ServerRequest,
};
use rmcp::{Peer, RoleServer};

use super::{Context, Server, response};

const PATIENCE: Duration = Duration::from_secs(600);
const LOOK_INTERVAL: Duration = Duration::from_millis(200);
const QUESTION: &str = "approval";

/// A call that the client has sent again with its user's answer, as it does from 2026-07-28 on.
struct Resumed<'a> {
    reference: &'a str,
    is_accepted: bool,
}

pub fn is_offered(context: &Context) -> bool {
    context.client_capabilities().and_then(|client| client.elicitation).is_some_and(|modes| modes.supports_url())
}

impl Server {
    /// Like [`Self::call`], for a client that can send its user to the review. The call then goes on once it is signed.
    pub(super) async fn call_and_ask(
        &self,
        mut call: CallToolRequestParams,
        context: &Context,
    ) -> Result<CallToolResponse, Refusal> {
        let arguments = call.arguments.take().unwrap_or_default();
        let (tool, home) = (&call.name, &self.pipeline.registry.home);
        let standing = match Resumed::from(&call) {
            Some(resumed) => self.until_ended(context, resumed.outcome(home)).await,
            None if is_by_round_trips(context) => {
                let first = self.call(tool, arguments, context).await?;
                let Some(awaited) = &first.awaits else { return Ok(response(first)) };
                return Ok(input_required(tool, awaited).into());
            }
            None => {
                let first = self.call(tool, arguments.clone(), context).await?;
                let Some(awaited) = &first.awaits else { return Ok(response(first)) };
                match self.until_ended(context, ask(&context.peer, tool, awaited, home)).await {
                    Standing::Waiting | Standing::Gone => return Ok(response(first)),
                    decided => decided,
                }
            }
        };
        match standing {
            Standing::Declined => self.pipeline.declined(tool),
            _ => self.call(tool, arguments, context).await,
        }
        .map(response)
    }

    async fn until_ended(&self, context: &Context, wait: impl Future<Output = Standing>) -> Standing {
        let outcome = self.shutdown.run_until_cancelled(context.ct.run_until_cancelled(wait)).await;
        outcome.flatten().unwrap_or(Standing::Waiting)
    }
}

impl<'a> Resumed<'a> {
    fn from(call: &'a CallToolRequestParams) -> Option<Self> {
        let answer = call.input_responses.as_ref().and_then(|answers| answers.get(QUESTION)).cloned();
        let answer = answer.and_then(|answer| serde_json::from_value::<ElicitResult>(answer).ok());
        let is_accepted = answer.is_some_and(|answer| answer.action == ElicitationAction::Accept);
        Some(Self { reference: call.request_state.as_deref()?, is_accepted })
    }

    async fn outcome(self, home: &Home) -> Standing {
        if self.is_accepted { decision(home, self.reference).await } else { Standing::Waiting }
    }
}

fn is_by_round_trips(context: &Context) -> bool {
    context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28)
}

fn input_required(tool: &str, awaited: &Awaited) -> InputRequiredResult {
    let question = InputRequest::Elicitation(question(tool, awaited, String::new()));
    InputRequiredResult::new(Some([(QUESTION.into(), question)].into()), Some(awaited.reference.clone()))
}

/// Some clients answer only once their user has come back, so the signature does not wait for that.
async fn ask(client: &Peer<RoleServer>, tool: &str, awaited: &Awaited, home: &Home) -> Standing {
    let (id, mut decided) = (hex::encode(random_bytes::<16>()), pin!(decision(home, &awaited.reference)));
    let request = ServerRequest::ElicitRequest(question(tool, awaited, id.clone()));
    let standing = tokio::select! {
        standing = &mut decided => standing,
        answer = client.send_request(request) => match answer {
            Ok(ClientResult::ElicitResult(ElicitResult { action: ElicitationAction::Accept, .. })) => decided.await,
            _ => return Standing::Waiting,
        },
    };
    let complete =
        CustomNotification::new("notifications/elicitation/complete", Some(serde_json::json!({"elicitationId": id})));
    _ = client.send_notification(ServerNotification::CustomNotification(complete)).await;
    standing
}

fn question(tool: &str, awaited: &Awaited, elicitation_id: String) -> ElicitRequest {
    let message = format!("`{tool}` needs your approval. Review it on Bulkhead's page, which runs on this computer.");
    ElicitRequest::new(ElicitRequestParams::UrlElicitationParams {
        meta: None,
        message,
        url: awaited.link.clone(),
        elicitation_id,
    })
}

async fn decision(home: &Home, reference: &str) -> Standing {
    let watch = async {
        loop {
            let (home, reference) = (home.clone(), reference.to_owned());
            match tokio::task::spawn_blocking(move || Standing::of(&home, &reference)).await {
                Ok(Standing::Waiting) => tokio::time::sleep(LOOK_INTERVAL).await,
                standing => return standing.unwrap_or(Standing::Waiting),
            }
        }
    };
    tokio::time::timeout(PATIENCE, watch).await.unwrap_or(Standing::Waiting)
}
