//! A stand-in for the ParamPilot backend, of which no public server exists. It keeps state, and enforces the token,
//! permissions, ETags, idempotency keys, paging and job states. On request, everything that it received and sent is
//! checked against the real OpenAPI document when it is dropped.

mod campaigns;
mod experiments;
mod jobs;
mod message;
mod openapi;
mod operations;
pub mod samples;
mod servers;
mod state;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use serde_json::{Value, json};

pub use jobs::Pace;
pub use message::{Call, Reply, respelled};
pub use openapi::{DOCUMENT, OpenApi};
pub use servers::{Profile, bulkhead_command, upstream_command};

use crate::web::{Request, Response, Server};
use state::State;

/// The only token that the stand-in accepts.
pub const TOKEN: &str = "ppt-5c1e0b7d94a3f268";
/// The digest of the OpenAPI document that parampilot-mcp 0.1.0 was released with.
pub const SCHEMA_DIGEST: &str = "sha256:7a42b08a0def9b8fab8133eed2dc6078ca5e7ca58ff5107467b694d6cc9c7296";
/// An environment variable that has every stand-in start with [`Backend::hold_to_document`].
pub const HOLD_ALL_TO_DOCUMENT: &str = "BULKHEAD_TEST_HOLD_TO_OPENAPI";

/// What goes wrong with one request.
#[derive(Clone)]
pub enum Fault {
    /// This is the answer, and the request has no effect.
    Refuse(Reply),
    /// The connection closes, and the request has no effect.
    HangUp,
    /// The request takes effect, and then the connection closes.
    LoseReply,
    /// The request takes effect, and its reply is altered.
    Alter(fn(&mut Reply)),
    /// No answer comes until the stand-in is dropped.
    Stall,
}

/// A request, and what became of it.
#[derive(Debug, Clone)]
pub struct Exchange {
    pub call: Call,
    /// `None` if there was none, or a fault made or altered it.
    pub reply: Option<Reply>,
}

pub struct Backend {
    server: Server,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    world: Mutex<World>,
    closing: Condvar,
}

#[derive(Default)]
struct World {
    state: State,
    faults: HashMap<&'static str, VecDeque<Fault>>,
    exchanges: Vec<Exchange>,
    /// How many of the exchanges `take_calls` and `take_violations` have handed out.
    calls_taken: usize,
    violations_taken: usize,
    is_held_to_document: bool,
    is_closing: bool,
}

impl Backend {
    pub fn start() -> Self {
        let shared = Arc::<Shared>::default();
        let handler = shared.clone();
        let backend = Self { server: Server::start(move |request: &Request| handler.answer(request)), shared };
        if std::env::var_os(HOLD_ALL_TO_DOCUMENT).is_some() {
            backend.hold_to_document();
        }
        backend
    }

    /// Fails the test at its end if an exchange broke the OpenAPI document, which is outside data.
    pub fn hold_to_document(&self) {
        self.world().is_held_to_document = true;
    }

    pub fn origin(&self) -> String {
        self.server.origin().to_string()
    }

    /// Queues faults for the next requests of an operation, which is named by its OpenAPI id.
    pub fn inject(&self, operation: &str, faults: impl IntoIterator<Item = Fault>) {
        self.world().faults.entry(operations::named(operation).id).or_default().extend(faults);
    }

    /// Replaces one field of what `/availability/` answers.
    pub fn announce(&self, field: &str, value: Value) {
        self.world().state.availability[field] = value;
    }

    /// Removes a capability from what `/availability/` answers.
    pub fn withdraw(&self, capability: &str) {
        self.world().state.availability["capabilities"].as_array_mut().unwrap().retain(|other| other != capability);
    }

    pub fn set_pace(&self, pace: Pace) {
        self.world().state.pace = pace;
    }

    /// Sets what the token's user may do with a campaign: `owner`, `modify` or `read`.
    pub fn set_access(&self, campaign: &str, level: &'static str) {
        self.world().state.campaigns.iter_mut().find(|other| other.id == campaign).unwrap().access_level = level;
    }

    /// Runs an operation as another client would, with no key or revision. `ids` fill its path.
    #[track_caller]
    pub fn perform(&self, operation: &str, ids: &[&str], body: Value) -> Reply {
        let call = Call { ids: ids.iter().map(|&id| id.into()).collect(), body, ..Call::of(operation) };
        let performed = self.world().state.perform(&call);
        performed.unwrap_or_else(|refusal| panic!("{operation}: {}", refusal.body))
    }

    /// What a reading operation returns now.
    #[track_caller]
    pub fn read(&self, operation: &str, ids: &[&str]) -> Value {
        self.perform(operation, ids, Value::Null).json()
    }

    /// The ETag that a reading operation returns now.
    #[track_caller]
    pub fn revision(&self, operation: &str, ids: &[&str]) -> String {
        self.perform(operation, ids, Value::Null).header("ETag").unwrap().into()
    }

    /// Makes a campaign with no domain or strategy, and returns its id.
    pub fn draft(&self) -> String {
        self.perform("createCampaign", &[], json!({"name": "Draft"})).id()
    }

    /// Makes a campaign that is ready to start.
    pub fn configured(&self) -> String {
        self.perform("createConfiguredCampaign", &[], samples::bundle()).id()
    }

    /// Makes a started campaign with three experiments and no model.
    pub fn started(&self) -> String {
        let campaign = self.configured();
        self.perform("startCampaign", &[&campaign], json!({}));
        self.perform("batchUpsertExperiments", &[&campaign], json!({"items": samples::rows(0..3)}));
        campaign
    }

    /// Makes a started campaign whose model is current.
    pub fn trained(&self) -> String {
        let campaign = self.started();
        self.finish(&campaign, &self.submit("createTrainingJob", &campaign, json!({})));
        campaign
    }

    /// Submits a job, and returns its id.
    pub fn submit(&self, operation: &str, campaign: &str, body: Value) -> String {
        self.perform(operation, &[campaign], body).id()
    }

    /// Takes a new job as far as the pace allows.
    pub fn finish(&self, campaign: &str, job: &str) {
        for _ in ["running", "done"] {
            self.read("getModelJobObservation", &[campaign, job]);
        }
    }

    /// The ids on the first page of a campaign's listing.
    pub fn ids(&self, operation: &str, campaign: &str) -> Vec<String> {
        let page = self.read(operation, &[campaign]);
        page["items"].as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap().into()).collect()
    }

    /// Every request so far.
    pub fn exchanges(&self) -> Vec<Exchange> {
        self.world().exchanges.clone()
    }

    /// How many requests of this operation have arrived.
    pub fn count(&self, operation: &str) -> usize {
        let id = operations::named(operation).id;
        self.world().exchanges.iter().filter(|exchange| exchange.call.operation == id).count()
    }

    /// The requests since this was last called.
    pub fn take_calls(&self) -> Vec<Call> {
        let world = &mut *self.world();
        let start = std::mem::replace(&mut world.calls_taken, world.exchanges.len());
        world.exchanges[start..].iter().map(|exchange| exchange.call.clone()).collect()
    }

    /// Where the exchanges since this was last called break the OpenAPI document.
    pub fn take_violations(&self) -> Vec<String> {
        let exchanges = {
            let world = &mut *self.world();
            let start = std::mem::replace(&mut world.violations_taken, world.exchanges.len());
            world.exchanges[start..].to_vec()
        };
        exchanges.iter().flat_map(|exchange| OpenApi::get().violations(exchange)).collect()
    }

    /// The exchanges so far need not fit the OpenAPI document.
    pub fn excuse_violations(&self) {
        let world = &mut *self.world();
        world.violations_taken = world.exchanges.len();
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.shared.world.lock().unwrap()
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        if let Ok(mut world) = self.shared.world.lock() {
            world.is_closing = true;
        }
        self.shared.closing.notify_all();
        if !std::thread::panicking() && self.world().is_held_to_document {
            let violations = self.take_violations();
            assert!(violations.is_empty(), "not as the OpenAPI document says:\n{}", violations.join("\n"));
        }
    }
}

impl Shared {
    fn answer(&self, request: &Request) -> Response {
        let call = Call::parse(request);
        let mut world = self.world.lock().unwrap();
        let fault = world.faults.get_mut(call.operation).and_then(VecDeque::pop_front);
        let reply = match &fault {
            None | Some(Fault::LoseReply | Fault::Alter(_)) => Some(world.state.answer(&call)),
            Some(Fault::Refuse(reply)) => Some(reply.clone()),
            Some(Fault::HangUp | Fault::Stall) => None,
        };
        world.exchanges.push(Exchange { call, reply: reply.clone().filter(|_| fault.is_none()) });
        match (fault, reply) {
            (None | Some(Fault::Refuse(_)), Some(reply)) => reply.into(),
            (Some(Fault::Alter(alter)), Some(mut reply)) => {
                alter(&mut reply);
                reply.into()
            }
            (Some(Fault::Stall), _) => {
                drop(self.closing.wait_while(world, |world| !world.is_closing));
                Response::hang_up()
            }
            _ => Response::hang_up(),
        }
    }
}
