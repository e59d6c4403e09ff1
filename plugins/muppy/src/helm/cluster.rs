//! The cluster that something belongs to. It is kept from its first use on, whatever the kubeconfig's current context.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use bulkhead_sdk::store;
use serde::{Deserialize, Serialize};

use super::programs::{self, KUBECTL};
use crate::fault::{Code, Result};
use crate::{secrets, values};

/// Leaves out the users and their keys.
const FIELDS: &str = "--output=jsonpath={.clusters[0].cluster.server}|{.clusters[0].cluster.certificate-authority-data}|{.current-context}";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub context: String,
    server: String,
    /// Of the address and the authority, since tunnels to two clusters can share an address.
    pub id: String,
}

/// How the admin has chosen a cluster for a package or a namespace.
pub struct Choice<'a> {
    /// In the store.
    pub key: String,
    pub context: Option<&'a str>,
    pub accepted: Option<&'a str>,
    /// The command that sets those two, up to their names.
    pub grant: String,
    pub timeout: Duration,
}

impl fmt::Display for Cluster {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({})", self.context, self.server)
    }
}

impl Cluster {
    pub fn keep_for(&self, key: &str) -> Result<()> {
        if store::get::<Self>(key)?.as_ref() != Some(self) {
            store::set(key, self)?;
        }
        Ok(())
    }

    /// Asks the kubeconfig, and no server.
    fn of_context(context: Option<&str>, timeout: Duration) -> Result<Self> {
        static READ: Mutex<BTreeMap<Option<String>, Cluster>> = Mutex::new(BTreeMap::new());
        let (mut read, key) = (READ.lock().unwrap(), context.map(String::from));
        if let Some(known) = read.get(&key) {
            return Ok(known.clone());
        }
        let command = KUBECTL.command("cluster").args(["config", "view", "--minify", "--raw", FIELDS]);
        let printed = programs::read(command.args(context.map(|name| format!("--context={name}"))), timeout);
        let printed = printed.map_err(|fault| match fault.code {
            Code::HelmFailed => {
                Code::NotConfigured.because(format!("The kubeconfig gives no cluster: {}", fault.message))
            }
            _ => fault,
        })?;
        let mut fields = printed.trim().splitn(3, '|');
        let [server, authority, context] = [(); 3].map(|()| fields.next().unwrap_or_default());
        let id = format!("id-{}", &values::digest(&(server.trim_end_matches('/'), authority))[..12]);
        let server = secrets::without_login(server);
        Ok(read.entry(key).or_insert(Self { context: context.into(), server, id }).clone())
    }
}

impl Choice<'_> {
    pub fn cluster(&self) -> Result<Cluster> {
        let look_up = |context| Cluster::of_context(context, self.timeout);
        let kept = store::get::<Cluster>(&self.key)?;
        let Some(kept) = kept.filter(|kept| self.context.is_none_or(|chosen| chosen == kept.context)) else {
            return look_up(self.context);
        };
        let fits = |found: &Cluster| found.id == kept.id || Some(&*found.id) == self.accepted;
        let found = match look_up(Some(&kept.context)) {
            // It may have been renamed.
            Err(gone) if gone.code == Code::NotConfigured && self.context.is_none() => look_up(None)?,
            found => found?,
        };
        if fits(&found) {
            return Ok(found);
        }
        Err(Code::Conflict.because(format!(
            "This belongs to the cluster {kept}, but the kubeconfig now leads to {found}, which has another address or \
             certificate authority. Restore the kubeconfig. If that is where it belongs now, the admin can run: \
             {}.cluster={}",
            self.grant, found.id
        )))
    }
}
