//! What the backend knows, and the checks that every request passes.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::campaigns::{self, Campaign};
use super::operations::{self, Guard};
use super::{Call, Pace, Reply, SCHEMA_DIGEST, TOKEN};

/// The request line that common proxies allow.
const LONGEST_TARGET: usize = 8192;

pub struct State {
    pub availability: Value,
    pub campaigns: Vec<Campaign>,
    pub pace: Pace,
    clock: Clock,
    /// By operation and idempotency key.
    receipts: HashMap<(&'static str, String), (Call, Reply)>,
}

/// Gives ids and times that depend only on what has happened, so that two stand-ins can be compared.
#[derive(Default)]
pub struct Clock(i64);

impl Clock {
    pub fn id(&mut self) -> String {
        self.0 += 1;
        format!("abcdef00-0000-4000-8000-{:012x}", self.0)
    }

    pub fn now(&self) -> String {
        Timestamp::from_second(1_772_323_200 + self.0).unwrap().to_string()
    }
}

impl Default for State {
    fn default() -> Self {
        let availability = json!({
            "status": "ok",
            "api_version": "2.0.0",
            "capabilities": [
                "campaigns.configured-create", "campaigns.configured-validation", "campaigns.effects",
                "experiments.batch-upsert", "experiments.effective", "jobs.explicit-training", "jobs.observations",
            ],
            "schema_digest": SCHEMA_DIGEST,
            "user": {"id": "abcdef00-0000-4000-9000-000000000001", "username": "owner", "preferred_language": "en"},
        });
        let (campaigns, pace, clock, receipts) = Default::default();
        Self { availability, campaigns, pace, clock, receipts }
    }
}

impl State {
    pub fn answer(&mut self, call: &Call) -> Reply {
        match self.admit(call) {
            Ok(reply) => reply.with_header("X-Request-ID", format!("req-{}", call.operation)),
            Err(refusal) => refusal,
        }
    }

    fn admit(&mut self, call: &Call) -> Result<Reply, Reply> {
        if call.target.len() > LONGEST_TARGET {
            return Err(Reply::bare(414, "URI Too Long"));
        }
        if call.header("authorization") != Some(&format!("Bearer {TOKEN}")) {
            let refusal = Reply::error(401, "authentication_failed", "The token is not valid.");
            return Err(refusal.with_header("WWW-Authenticate", "Bearer"));
        }
        if ["", "getOpenApi"].contains(&call.operation) {
            return Err(Reply::bare(404, "Not Found"));
        }
        let guard = operations::named(call.operation).guard;
        self.check_permission(call, guard)?;
        if guard == Guard::Read {
            return self.perform(call);
        }

        let key = call.header("idempotency-key");
        let key = key.ok_or_else(|| Reply::error(400, "invalid_request", "Idempotency-Key is required."))?;
        let receipt = (call.operation, key.to_owned());
        if let Some((first, reply)) = self.receipts.get(&receipt) {
            if (&first.ids, &first.body) != (&call.ids, &call.body) {
                return Err(Reply::error(409, "idempotency_key_reused", "The key was used for another request."));
            }
            return Ok(reply.clone().with_header("Idempotency-Replayed", "true"));
        }
        if let Guard::Revision(read) = guard {
            self.check_revision(call, read)?;
        }
        let reply = self.perform(call)?;
        self.receipts.insert(receipt, (call.clone(), reply.clone()));
        Ok(reply)
    }

    fn check_permission(&self, call: &Call, guard: Guard) -> Result<(), Reply> {
        let campaign = self.campaigns.iter().find(|campaign| call.ids.first() == Some(&campaign.id));
        let is_for_owners = call.operation.contains("AccessGrant") || call.operation == "archiveCampaign";
        let is_allowed = match campaign.map(|campaign| campaign.access_level) {
            Some("modify") => !is_for_owners,
            Some("read") => !is_for_owners && guard == Guard::Read,
            _ => true,
        };
        if is_allowed {
            Ok(())
        } else {
            Err(Reply::error(403, "permission_denied", "Your access does not allow this."))
        }
    }

    fn check_revision(&mut self, call: &Call, read: &str) -> Result<(), Reply> {
        let expected = call.header("if-match");
        let expected = expected.ok_or_else(|| Reply::error(428, "precondition_required", "If-Match is required."))?;
        let resource = self.perform(&Call { ids: call.ids.clone(), ..Call::of(read) })?;
        let current = resource.header("ETag").unwrap();
        if current == expected {
            return Ok(());
        }
        let context = json!({"current_revision": current, "expected_revision": expected});
        Err(Reply::error(412, "revision_conflict", "The resource has changed.").with_detail("context", context))
    }

    pub fn perform(&mut self, call: &Call) -> Result<Reply, Reply> {
        let Some(id) = call.ids.first() else { return self.perform_at_root(call) };
        let names = self.names();
        let campaign = self.campaigns.iter_mut().find(|campaign| campaign.id == *id && !campaign.archived);
        let campaign = campaign.ok_or_else(Reply::not_found)?;
        match call.operation {
            operation if operation.contains("Job") => campaign.perform_on_jobs(call, &mut self.clock, self.pace),
            operation if operation.contains("Experiment") => campaign.perform_on_experiments(call, &mut self.clock),
            operation if operation.contains("AccessGrant") => campaign.perform_on_grants(call, &mut self.clock),
            _ => campaign.perform(call, &mut self.clock, &names),
        }
    }

    fn perform_at_root(&mut self, call: &Call) -> Result<Reply, Reply> {
        match call.operation {
            "getAvailability" => Ok(Reply::ok(&self.availability)),
            "listCampaigns" => {
                call.page(self.campaigns.iter().filter(|campaign| !campaign.archived).map(Campaign::summary).collect())
            }
            "validateConfiguredCampaign" => campaigns::validate(&call.body),
            operation => {
                if operation == "createConfiguredCampaign" {
                    campaigns::validate(&call.body)?;
                }
                let names = self.names();
                let campaign = Campaign::create(&call.body, &mut self.clock, &names)?;
                let location = format!("{}/campaigns/{}/", operations::ROOT, campaign.id);
                let reply = Reply { status: 201, ..campaign.reply() }.with_header("Location", location);
                self.campaigns.push(campaign);
                Ok(reply)
            }
        }
    }

    fn names(&self) -> campaigns::Names {
        self.campaigns.iter().map(|campaign| (campaign.id.clone(), campaign.name.clone())).collect()
    }
}
