//! The secrets of one run. The supervisor reads them, serves them through proxies, and takes them out of all output.
//! It also records what the run does after its call can no longer see it.

mod access;
mod login_desk;
mod proxy;
mod refusals;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use bulkhead_confine::escort::{self, Provisions};
use bulkhead_confine::network::Refused;
use bulkhead_confine::record::{End, Status};
use bulkhead_policy::advisor::Advisor;
use bulkhead_policy::catalog::Catalog;
use bulkhead_policy::config::AuditConfig;
use bulkhead_policy::home::Home;
use bulkhead_policy::kinds::programs::Variable;
use bulkhead_policy::needs::Need;
use bulkhead_policy::restrictions::Restrictions;
use bulkhead_signing::random_bytes;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::ends;
use super::logins::{self, Offer, Runner};
use super::report::Report;
use crate::audit::{Audit, Entry, Event, Target, Touch, Witness};
use crate::credentials::{self, Redactor};
use crate::login;
use crate::wit::{Error, ErrorKind};
use access::Access;
pub use access::Grounds;
use login_desk::LoginDesk;
pub use proxy::Passage;

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub(super) steps: Vec<Order>,
    /// One for each step.
    pub(super) touches: Vec<Touch>,
    pub(super) home: Home,
    pub(super) policy: Option<Restrictions>,
    pub(super) audit: AuditConfig,
    /// What the run's records share.
    pub(super) entry: Entry,
    pub(super) grounds: Grounds,
    pub(super) report: Option<Report>,
}

/// What one step is to be given. It names the config's secrets, and holds none.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub(super) slot: String,
    /// The admin's, which win over the step's own.
    pub(super) variables: BTreeMap<String, Variable>,
    pub(super) passages: Vec<Passage>,
    pub(super) logins: Vec<Offer>,
    /// The slot under which the admin could allow a connection.
    pub(super) ports: Option<String>,
}

pub struct Escort {
    orders: Vec<Order>,
    touches: Vec<Touch>,
    witness: Arc<Witness>,
    advisor: Advisor,
    access: Arc<Access>,
    /// What a child shows to its services.
    token: String,
    /// By program slot and name.
    variables: BTreeMap<(String, String), SecretString>,
    runner: Option<Arc<Mutex<Runner>>>,
    report: Option<Report>,
}

/// The name under which a plan asks for a proxy's address.
pub fn url_name(slot: &str) -> String {
    format!("endpoints.{slot}.url")
}

/// The name under which a plan asks for the key to a proxy.
pub fn key_name(slot: &str) -> String {
    format!("endpoints.{slot}.key")
}

impl Escort {
    /// Fails with what the user is told.
    pub async fn prepare(orders: Orders, catalog: fn(Home) -> Catalog) -> Result<Self, String> {
        let Orders { steps: orders, touches, home, policy, audit, entry, grounds, report } = orders;
        let access = Access::new(grounds, || catalog(home.clone())).map_err(|fault| format!("{fault:#}"))?;
        let passages =
            || orders.iter().flat_map(|order| &order.passages).map(|passage| (&passage.slot, &passage.binding));
        for (slot, binding) in passages().chain(report.iter().map(|report| (&report.slot, &report.binding))) {
            access.session(slot, binding).await.map_err(|error| error.message)?;
        }
        let variables = secret_variables(&orders).await?;
        let token = format!("bulkhead-{}", hex::encode(random_bytes::<24>()));
        let offers = || orders.iter().flat_map(|order| &order.logins);
        let has_services = passages().next().is_some() || offers().next().is_some();
        // Stderr is redacted line by line.
        let lines = variables.values().flat_map(|secret| secret.expose_secret().lines().map(str::trim));
        let hidden: Vec<_> = lines.chain(has_services.then_some(token.as_str())).collect();
        if !hidden.is_empty() {
            access.hide(Redactor::new(hidden).into());
        }
        let runner = match offers().any(|offer| offer.pin.is_ok()) {
            true => Some(Runner::start().await.map_err(|error| format!("cannot prepare the logins: {error}"))?),
            false => None,
        };
        Ok(Self {
            witness: Witness::new(Audit::new(&home).into(), audit, entry).into(),
            advisor: Advisor { plugin: access.plugin.clone(), home, held: BTreeSet::new(), policy },
            access: access.into(),
            runner: runner.map(|runner| Mutex::new(runner).into()),
            orders,
            touches,
            token,
            variables,
            report,
        })
    }

    fn record(&self, summary: Entry) {
        self.witness.record(Entry { time: jiff::Timestamp::now(), pid: std::process::id(), ..summary });
    }
}

async fn secret_variables(orders: &[Order]) -> Result<BTreeMap<(String, String), SecretString>, String> {
    let mut variables = BTreeMap::new();
    for order in orders {
        for (name, variable) in &order.variables {
            let key = (order.slot.clone(), name.clone());
            if let (Variable::Secret(source), false) = (variable, variables.contains_key(&key)) {
                let explain = |fault| format!("programs.{}.env.{name}: {fault:#}", order.slot);
                variables.insert(key, credentials::read(source).await.map_err(explain)?);
            }
        }
    }
    Ok(variables)
}

impl escort::Escort for Escort {
    type Services = Vec<AbortOnDropHandle<()>>;

    async fn provide(&self, step: usize) -> io::Result<(Provisions, Self::Services)> {
        let (order, mut provisions, mut services) = (&self.orders[step], Provisions::default(), Vec::new());
        let Self { token, access, witness, .. } = self;
        for passage in &order.passages {
            let (address, service) = proxy::start(passage, access.clone(), token, witness.clone()).await?;
            // It holds the token, for a child that has no key to send.
            provisions.texts.insert(url_name(&passage.slot), format!("http://{address}/{token}"));
            provisions.texts.insert(key_name(&passage.slot), token.clone());
            provisions.addresses.push(address);
            services.push(service);
        }
        if !order.logins.is_empty() {
            let (offers, runner) = (order.logins.clone(), self.runner.clone());
            let desk =
                LoginDesk { offers, runner, token: token.clone(), access: access.clone(), witness: witness.clone() };
            let (address, service) = desk.open().await?;
            provisions.variables.push((logins::VARIABLE.into(), format!("{address} {token}")));
            provisions.addresses.push(address);
            services.push(service);
        }
        for (name, variable) in &order.variables {
            let value = match variable {
                Variable::Text(text) => text,
                Variable::Secret(_) => self.variables[&(order.slot.clone(), name.clone())].expose_secret(),
            };
            provisions.variables.push((name.clone(), value.into()));
        }
        Ok((provisions, services))
    }

    fn withdrawal(&self) -> Option<String> {
        self.access.withdrawal()
    }

    fn refused(&self, step: usize, refused: &Refused) -> String {
        let (aim, message) = refusals::explain(refused, self.orders[step].ports.as_deref(), &self.advisor);
        let [aim, message] =
            [aim, message].map(|text| String::from_utf8_lossy(&self.redacted(text.into())).into_owned());
        self.witness.refusal("ports", &Error::new(ErrorKind::NotGranted, &message), || vec![Target::connection(&aim)]);
        message
    }

    fn ended(&self, step: usize, end: &End) {
        let mut summary = self.witness.summary(ends::outcome(end));
        if summary.event == Event::Job || !summary.targets.is_empty() {
            summary.targets.insert(0, self.touches[step].clone().ended(ends::ending(Some(end))));
            self.record(summary.with_details(self.access.record.reason_to_stop()));
        }
    }

    async fn report(&self, status: &Status) -> Option<String> {
        // A program may have left without waiting for its last request.
        login::all_renewals_ended().await;
        let (report, access) = (self.report.as_ref()?, &self.access);
        let session = async || {
            access.check_only(Need::Endpoint(report.slot.clone(), report.binding.clone().into()))?;
            access.session(&report.slot, &report.binding).await
        };
        let (outcome, delivery) =
            match report.send((&access.plugin, &access.record.id(), status), &self.witness, session).await {
                Ok(status @ 200..300) => ("reported", format!("{} answered {status}", report.binding.origin)),
                Ok(status) => ("unreported", format!("{} answered {status}", report.binding.origin)),
                Err(error) => ("unreported", error.message),
            };
        self.record(self.witness.summary(outcome).with_details([delivery.clone()]));
        Some(delivery)
    }

    fn redacted(&self, output: Vec<u8>) -> Vec<u8> {
        self.access.redacted(output)
    }
}
