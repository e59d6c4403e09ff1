use std::process::ExitCode;

use anyhow::{Result, ensure};
use bulkhead_engine::audit::{Entry, Event};
use bulkhead_engine::credentials::Secrets;
use bulkhead_engine::http_client::Way;
use bulkhead_engine::login::oauth::Grant;
use bulkhead_engine::login::{Secret, Vault};
use bulkhead_manifest::is_name;
use bulkhead_policy::home::Home;
use bulkhead_policy::kinds::endpoints::Binding;
use bulkhead_sys::paths;
use clap::Args;

use super::{admin, block_on, jobs, output};
use crate::bundled;
use crate::recorder::Recorder;

/// Erase a plugin's login, and have the provider revoke its tokens
#[derive(Args)]
pub struct Logout {
    plugin: String,
    /// Only this endpoint
    slot: Option<String>,
}

impl Logout {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let (name, catalog) = (&self.plugin, bundled::catalog(home.clone()));
        let (recorder, running) = (Recorder::open(&home), bulkhead_engine::jobs::running(&home));
        let mut folders = if is_name(name) { paths::entries(&home.logins(name)) } else { Vec::new() };
        folders.retain(|folder| {
            Vault::all_in(folder).next().is_some() && self.slot.as_ref().is_none_or(|slot| folder.ends_with(slot))
        });
        ensure!(!folders.is_empty(), "{name} has no such login");
        for folder in folders {
            let slot = paths::name(&folder).to_string();
            let binding = admin(&catalog).plan_login(name, Some(&slot)).ok().map(|(_, binding)| binding);
            let erased = Vault::all_in(&folder).map(|vault| vault.erase()).collect::<Result<Vec<_>>>()?;
            // The grant may be gone already. Without the tokens it gives nothing.
            _ = admin(&catalog).revoke(name, &format!("endpoints.{slot}.login"));
            recorder
                .report(Entry::new(Event::Logout, "ok").of_plugin(name).with_details([format!("endpoints.{slot}")]));
            output::line(format!("Erased the login of {name} for endpoints.{slot}."))?;
            for login in erased {
                output::line(match login.map(|login| login.secret) {
                    Some(Secret::Oauth(grant)) => revoke(&grant, binding.as_ref()),
                    _ => "The secret itself stays valid until you revoke it at the service.".into(),
                })?;
            }
        }
        jobs::tell_fate(&home, running, std::slice::from_ref(name))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Says how it went.
fn revoke(grant: &Grant, binding: Option<&Binding>) -> String {
    let outcome = block_on(async |_| {
        let way = match binding {
            Some(binding) => Way::of(binding, &mut Secrets::default()).await?,
            None => Way::direct(&grant.client.token_url, None).await?,
        };
        grant.revoke(&way).await
    });
    let (issuer, advice) = (&grant.client.issuer, "Remove the application's access in your account there");
    match outcome {
        Ok(true) => format!("{issuer} has revoked the tokens."),
        Ok(false) => format!("{issuer} offers no way to revoke the tokens. {advice}."),
        Err(fault) => format!("{issuer} has not revoked the tokens: {fault:#}. {advice}."),
    }
}
