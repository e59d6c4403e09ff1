//! Campaigns: their configuration, lifecycle, transfer links and grants.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::experiments::Experiment;
use super::jobs::Job;
use super::state::Clock;
use super::{Call, Reply, SCHEMA_DIGEST};

/// The names of all campaigns, by id.
pub type Names = HashMap<String, String>;

#[derive(Default, Serialize)]
pub struct Campaign {
    pub id: String,
    pub name: String,
    description: String,
    pub default_labcode: String,
    settings: Value,
    pub access_level: &'static str,
    pub started: bool,
    domain: Value,
    strategy: Value,
    additional_fields: Value,
    effects: Vec<Value>,
    transfer_links: Vec<Value>,
    created_at: String,
    updated_at: String,
    #[serde(skip)]
    version: u32,
    #[serde(skip)]
    pub archived: bool,
    #[serde(skip)]
    grants: Vec<Value>,
    #[serde(skip)]
    grants_version: u32,
    #[serde(skip)]
    pub experiments: Vec<Experiment>,
    #[serde(skip)]
    pub jobs: Vec<Job>,
    /// Counts changes to the measurements. The model is current while it was trained on this version.
    #[serde(skip)]
    pub data_version: u32,
    #[serde(skip)]
    pub trained_version: Option<u32>,
}

impl Campaign {
    pub fn create(request: &Value, clock: &mut Clock, names: &Names) -> Result<Self, Reply> {
        let mut campaign = Self {
            id: clock.id(),
            access_level: "owner",
            domain: request["domain"].clone(),
            strategy: request["strategy"].clone(),
            additional_fields: request.get("additional_fields").cloned().unwrap_or(json!({"fields": []})),
            created_at: clock.now(),
            updated_at: clock.now(),
            ..Self::default()
        };
        campaign.set_head(request)?;
        campaign.set_effects(&request["effects"], clock);
        for link in elements(&request["transfer_links"]) {
            campaign.link(link, clock, names)?;
        }
        Ok(campaign)
    }

    pub fn reply(&self) -> Reply {
        Reply::ok(self).with_header("ETag", format!("\"campaign-v{}\"", self.version))
    }

    pub fn summary(&self) -> Value {
        json!({
            "id": self.id, "name": self.name, "description": self.description, "started": self.started,
            "default_labcode": self.default_labcode, "access_level": self.access_level, "is_default": false,
            "experiment_count": self.experiments.len(),
            "objective_count": elements(&self.domain["outputs"]["features"]).len(),
            "latest_model_job_kind": self.jobs.last().map(|job| job.kind),
            "latest_model_job_status": self.jobs.last().map(|job| job.status),
            "created_at": self.created_at, "updated_at": self.updated_at,
        })
    }

    pub fn model_state(&self) -> &'static str {
        match self.trained_version {
            None => "missing",
            Some(version) if version == self.data_version => "current",
            Some(_) => "stale",
        }
    }

    pub fn require_started(&self) -> Result<(), Reply> {
        if self.started { Ok(()) } else { Err(Reply::conflict("The campaign has not been started.")) }
    }

    pub fn perform(&mut self, call: &Call, clock: &mut Clock, names: &Names) -> Result<Reply, Reply> {
        match call.operation {
            "getCampaign" => return Ok(self.reply()),
            "getCampaignStatus" => {
                let state = self.model_state();
                let status =
                    json!({"started": self.started, "model_state": state, "training_required": state != "current"});
                return Ok(Reply::ok(status).with_header("ETag", format!("\"status-v{}\"", self.data_version)));
            }
            "archiveCampaign" => {
                self.archived = true;
                return Ok(Reply::bare(204, ""));
            }
            "replaceCampaignDomain" | "replaceCampaignStrategy" | "startCampaign" if self.started => {
                return Err(Reply::conflict("The campaign has been started."));
            }
            "replaceCampaignDomain" => {
                check_domain(&call.body)?;
                self.domain = call.body.clone();
            }
            "replaceCampaignStrategy" => self.strategy = call.body.clone(),
            "replaceCampaignAdditionalFields" => self.additional_fields = call.body.clone(),
            "replaceCampaignEffects" => self.set_effects(&call.body, clock),
            "updateCampaignSettings" => self.set_head(&call.body)?,
            "startCampaign" if self.domain.is_null() || self.strategy.is_null() => {
                return Err(Reply::conflict("The campaign needs a domain and a strategy."));
            }
            "startCampaign" => self.started = true,
            "unlockCampaign" => {
                self.require_started()?;
                self.started = false;
            }
            "createCampaignTransferLink" => self.link(&call.body, clock, names)?,
            "deleteCampaignTransferLink" => remove(&mut self.transfer_links, &call.ids[1])?,
            other => unreachable!("{other}"),
        }
        self.version += 1;
        self.updated_at = clock.now();
        Ok(self.reply())
    }

    pub fn perform_on_grants(&mut self, call: &Call, clock: &mut Clock) -> Result<Reply, Reply> {
        let reply = match call.operation {
            "listCampaignAccessGrants" => call.page(self.grants.clone())?,
            "deleteCampaignAccessGrant" => {
                remove(&mut self.grants, &call.ids[1])?;
                self.grants_version += 1;
                Reply::bare(204, "")
            }
            _ => {
                let username = &call.body["username"];
                if !self.grants.iter().any(|grant| grant["username"] == *username) {
                    self.grants.push(json!({"id": clock.id(), "user_id": clock.id(), "username": username}));
                }
                let grant = self.grants.iter_mut().find(|grant| grant["username"] == *username).unwrap();
                grant["access_level"] = call.body["access_level"].clone();
                self.grants_version += 1;
                Reply::ok(grant)
            }
        };
        Ok(reply.with_header("ETag", format!("\"grants-v{}\"", self.grants_version)))
    }

    fn set_head(&mut self, head: &Value) -> Result<(), Reply> {
        self.name = name(head)?.into();
        self.description = head["description"].as_str().unwrap_or_default().into();
        self.default_labcode = head["default_labcode"].as_str().unwrap_or("ex").into();
        self.settings = head.get("settings").cloned().unwrap_or(json!({}));
        Ok(())
    }

    fn set_effects(&mut self, effects: &Value, clock: &mut Clock) {
        self.effects = (elements(effects).iter().zip(1..))
            .map(|(effect, position)| json!({"id": clock.id(), "position": position, "expression": effect["expression"]}))
            .collect();
    }

    fn link(&mut self, request: &Value, clock: &mut Clock, names: &Names) -> Result<(), Reply> {
        let source = request["source_campaign_id"].as_str().and_then(|id| names.get(id));
        let mut link = json!({
            "source_campaign_name": source.ok_or_else(Reply::not_found)?, "id": clock.id(),
            "input_category_mappings": {}, "output_mappings": {}, "source_input_constants": {},
            "source_input_filter_bounds": {}, "source_input_filter_values": {}, "source_input_policies": {},
            "target_input_constants": {}, "target_output_constants": {},
        });
        link.as_object_mut().unwrap().extend(request.as_object().unwrap().clone());
        self.transfer_links.push(link);
        Ok(())
    }
}

/// Answers the validation route. The canonical request has a trimmed name, and a `type` in its domain.
pub fn validate(bundle: &Value) -> Result<Reply, Reply> {
    if let Some(part) = ["domain", "strategy", "additional_fields"].iter().find(|part| !bundle[part].is_object()) {
        return Err(Reply::invalid(json!([part]), "This part is required."));
    }
    check_domain(&bundle["domain"])?;
    let mut canonical = bundle.clone();
    canonical["name"] = name(bundle)?.trim().into();
    canonical["domain"]["type"] = "Domain".into();
    canonical.sort_all_objects();
    Ok(Reply::ok(json!({
        "valid": true, "profile": "api", "profile_compatible": true, "issues": [],
        "warnings": [{"code": "few_inputs", "message": "The domain is small.", "path": ["domain", "inputs"]}],
        "payload_digest": format!("sha256:{}", hex::encode(Sha256::digest(canonical.to_string()))),
        "schema_digest": SCHEMA_DIGEST,
        "canonical_request": canonical,
    })))
}

/// A rule that no schema expresses, so only the backend can refuse it.
fn check_domain(domain: &Value) -> Result<(), Reply> {
    let is_reversed = |input: &Value| input["bounds"][0].as_f64() > input["bounds"][1].as_f64();
    match elements(&domain["inputs"]["features"]).iter().position(is_reversed) {
        Some(index) => Err(Reply::invalid(json!(["domain", "inputs", "features", index]), "The bounds are reversed.")),
        None => Ok(()),
    }
}

fn name(head: &Value) -> Result<&str, Reply> {
    if head.get("settings").is_some_and(|settings| !settings.is_object()) {
        return Err(Reply::invalid(json!(["settings"]), "Settings are an object."));
    }
    head["name"].as_str().ok_or_else(|| Reply::invalid(json!(["name"]), "A name is required."))
}

fn remove(items: &mut Vec<Value>, id: &str) -> Result<(), Reply> {
    items.remove(items.iter().position(|item| item["id"] == id).ok_or_else(Reply::not_found)?);
    Ok(())
}

pub fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
