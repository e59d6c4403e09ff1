//! Whether a run still has its grants, and the credentials that go with them.
//!
//! A job's supervisor follows the config by itself, as no server need be running when the admin revokes. Any other
//! run is followed by its call.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bulkhead_confine::record::Record;
use bulkhead_policy::catalog::Catalog;
use bulkhead_policy::environment::Environment;
use bulkhead_policy::follower::Follower;
use bulkhead_policy::kinds::endpoints::Binding;
use bulkhead_policy::needs::{self, Need};
use bulkhead_policy::secrets::SecretSource;
use bulkhead_policy::served::{Run, Served};
use serde::{Deserialize, Serialize};

use crate::credentials::Redactor;
use crate::endpoint::Session;
use crate::wit::{Error, ErrorKind};

/// What a run was started on.
#[derive(Serialize, Deserialize)]
pub struct Grounds {
    pub plugin: String,
    pub needs: Vec<Need>,
    pub record: Record,
    /// For a job, its server's `--grant` flags.
    pub flags: Option<Vec<String>>,
}

pub struct Access {
    pub plugin: String,
    pub record: Record,
    needs: Mutex<Vec<Need>>,
    followed: Option<Mutex<(Follower, Served)>>,
    /// By endpoint slot.
    sessions: Mutex<BTreeMap<String, Arc<Session>>>,
    /// For every secret that the run has had.
    redactors: Mutex<Vec<Arc<Redactor>>>,
}

struct Lack {
    reason: String,
    /// Not the passing state of a file that is being edited.
    is_meant: bool,
}

impl Access {
    pub fn new(
        Grounds { plugin, needs, record, flags }: Grounds,
        catalog: impl FnOnce() -> Catalog,
    ) -> anyhow::Result<Self> {
        let run = || Run { selected: vec![plugin.clone()], environment: Environment::of_process(), ..Run::default() };
        let followed = flags.map(|flags| Follower::start(catalog(), run(), &flags)).transpose()?.map(Mutex::new);
        Ok(Self {
            plugin,
            record,
            needs: needs.into(),
            followed,
            sessions: Mutex::default(),
            redactors: Mutex::default(),
        })
    }

    /// Why the run must end, if it must. A typo in the config is no reason to break off a deployment.
    pub fn withdrawal(&self) -> Option<String> {
        self.lack(&self.needs.lock().unwrap()).filter(|lack| lack.is_meant).map(|lack| lack.reason)
    }

    /// Fails from the moment at which the admin has stopped the run, or a grant of it is in doubt.
    pub fn check(&self) -> Result<(), Error> {
        let lack = || self.lack(&self.needs.lock().unwrap()).map(|lack| lack.reason);
        refusal(self.record.reason_to_stop().or_else(lack))
    }

    /// The same for one grant that the run does not depend on.
    pub fn check_only(&self, need: Need) -> Result<(), Error> {
        refusal(self.lack(&[need]).map(|lack| lack.reason))
    }

    pub fn depend_on(&self, need: Need) {
        let mut needs = self.needs.lock().unwrap();
        if !needs.contains(&need) {
            needs.push(need);
        }
    }

    fn lack(&self, needs: &[Need]) -> Option<Lack> {
        let (follower, served) = &mut *self.followed.as_ref()?.lock().unwrap();
        follower.look_closely(Instant::now()).into_iter().for_each(|now| *served = now);
        let reason = needs::unmet(needs, &self.plugin, served)?;
        Some(Lack { reason, is_meant: follower.has_settled() && served.fault.is_none() })
    }

    /// A credential's file is read again once it has changed or gone. Its command is run only before the program starts,
    /// since the supervisor would take it for one of the run's processes.
    pub async fn session(&self, slot: &str, binding: &Binding) -> Result<Arc<Session>, Error> {
        let has_command = binding.credentials.sources().any(|source| matches!(source, SecretSource::Command(_)));
        let known = self.sessions.lock().unwrap().get(slot).cloned();
        match (known, binding.credentials.files().find(|file| !file.exists())) {
            (Some(_), Some(gone)) => {
                Err(Error::new(ErrorKind::NotGranted, format!("{} has been deleted", gone.display())))
            }
            (Some(session), None) if has_command || session.is_current() => Ok(session),
            (known, _) => {
                let session = Arc::new(Session::open(binding, known.as_deref()).await?);
                let earlier = self.sessions.lock().unwrap().insert(slot.into(), session.clone());
                if earlier.is_none_or(|earlier| earlier.fingerprint != session.fingerprint) {
                    self.hide(session.redactor.clone());
                }
                Ok(session)
            }
        }
    }

    pub fn hide(&self, secrets: Arc<Redactor>) {
        self.redactors.lock().unwrap().push(secrets);
    }

    pub fn redacted(&self, output: Vec<u8>) -> Vec<u8> {
        self.redactors.lock().unwrap().iter().fold(output, |output, redactor| redactor.bytes(&output))
    }
}

fn refusal(reason: Option<String>) -> Result<(), Error> {
    reason.map_or(Ok(()), |reason| Err(Error::new(ErrorKind::NotGranted, reason)))
}
