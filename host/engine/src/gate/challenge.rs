//! Puts together all that a proof binds.

use anyhow::Result;
use bulkhead_manifest::Tool;
use bulkhead_policy::kinds::programs::Variable;
use bulkhead_policy::secrets::SecretSource;
use bulkhead_policy::text::shortened;
use bulkhead_signing::Digest;
use secrecy::ExposeSecret;
use serde::Serialize;
use serde_json::Value;

use super::discretion::{Discretion, MASK};
use super::{Action, is_closed};
use crate::approvals::{Challenge, Secret};
use crate::audit::Target;
use crate::call::Call;
use crate::credentials;
use crate::wit::Error;

const MAX_CONSEQUENCE_BYTES: usize = 4096;

/// The values of the credentials that no command mints, and the logins. A command itself is among the grants.
pub async fn fixed_credentials(call: &mut Call) -> Result<Vec<[u8; 32]>, Error> {
    let (plugin, mut values) = (call.plugin.clone(), Vec::new());
    // The call keeps these sessions, so it uses the credentials that were approved.
    for slot in plugin.grants.endpoints.bound().keys() {
        values.push(call.session(slot).await?.fingerprint.0);
    }
    for variable in plugin.grants.programs.all().values().flat_map(|program| program.env.values()) {
        if let Variable::Secret(source @ (SecretSource::Env(_) | SecretSource::File(_))) = variable {
            let value = credentials::read(source).await;
            values.push(Digest::of(value.as_ref().map_or("", ExposeSecret::expose_secret)).0);
        }
    }
    Ok(values)
}

pub fn new(
    call: &Call,
    tool: &Tool,
    consequence: Option<&str>,
    action: Option<Action>,
    salt: &[u8],
    credentials: &[[u8; 32]],
) -> Result<Challenge> {
    let (plugin, manifest) = (&call.plugin, call.plugin.manifest());
    let mut arguments: Value = serde_json::from_str(&call.arguments)?;
    arguments.sort_all_objects();
    let secrets = tool.take_secrets(&mut arguments, MASK);
    let discretion = Discretion::hiding(secrets.iter().map(|(_, value)| value));
    let consequence = consequence.unwrap_or(&tool.description);
    let mut preview = call.previewed.as_ref().map(|previewed| previewed.preview.clone());
    let secret = (!secrets.is_empty()).then(|| -> Result<_> {
        let action = action.as_ref().map(|action| (action.describe)(&Discretion::default()));
        Ok(Secret {
            fields: secrets.iter().map(|(field, _)| field.clone()).collect(),
            values: salted(salt, &(&secrets, &arguments))?,
            texts: salted(salt, &(consequence, action, &preview))?,
        })
    });
    let secret = secret.transpose()?;
    discretion.hide_in(&mut arguments);
    preview.iter_mut().flat_map(|preview| preview.texts()).for_each(|text| *text = discretion.text(text));
    let covered = manifest.gates().into_iter().filter(|gate| {
        let is_reached = gate.name != tool.name && (gate.tools.is_empty() || gate.tools.contains(&tool.name));
        action.is_none() && is_reached && is_closed(call, &gate.name, gate.consequence)
    });
    let uses = action.iter().flat_map(|action| &action.targets).filter_map(Target::declared);
    let state = call.previewed.as_ref().map(|previewed| salted(salt, &Digest::of(&previewed.state).0));
    Ok(Challenge {
        format: Challenge::FORMAT_VERSION,
        plugin: manifest.name.clone(),
        version: manifest.version.clone(),
        package: plugin.package.verified.digest().to_string(),
        tool: plugin.public_name(&tool.name),
        consequence: shortened(&discretion.text(consequence), MAX_CONSEQUENCE_BYTES),
        targets: plugin.targets(),
        arguments,
        action: action.as_ref().map(|action| (action.describe)(&discretion)),
        covers: covered
            .map(|gate| format!("{}: {}", gate.name, gate.consequence.unwrap_or("closed by the admin")))
            .collect(),
        authority: salted(salt, &(Digest::of(plugin.authority()?).0, credentials))?,
        uses: uses.map(|target| target.to_string()).collect(),
        preview,
        state: state.transpose()?,
        secret,
        person: call.request.person.as_ref().map(|person| person.name.clone()),
    })
}

fn salted(salt: &[u8], value: &impl Serialize) -> Result<String> {
    Ok(Digest::of([salt, &serde_json::to_vec(value)?].concat()).to_string())
}
