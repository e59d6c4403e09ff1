//! The operations that the tools use, by their OpenAPI ids.

pub const ROOT: &str = "/papi/v2";

pub struct Operation {
    pub id: &'static str,
    pub method: &'static str,
    /// Under [`ROOT`]. `~` stands for a campaign's path, and `*` for an id.
    path: &'static str,
    pub guard: Guard,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Guard {
    /// Changes nothing.
    Read,
    /// Needs an idempotency key.
    Key,
    /// Needs a key, and the ETag that this reading operation returns.
    Revision(&'static str),
}

const CAMPAIGN: Guard = Guard::Revision("getCampaign");
const EXPERIMENT: Guard = Guard::Revision("getExperiment");
const GRANTS: Guard = Guard::Revision("listCampaignAccessGrants");

const fn operation(id: &'static str, method: &'static str, path: &'static str, guard: Guard) -> Operation {
    Operation { id, method, path, guard }
}

const OPERATIONS: &[Operation] = &[
    operation("getAvailability", "GET", "/availability/", Guard::Read),
    operation("listCampaigns", "GET", "/campaigns/", Guard::Read),
    operation("createCampaign", "POST", "/campaigns/", Guard::Key),
    operation("createConfiguredCampaign", "POST", "/campaigns/configured/", Guard::Key),
    operation("validateConfiguredCampaign", "POST", "/campaigns/configured/validate/", Guard::Read),
    operation("getCampaign", "GET", "~/", Guard::Read),
    operation("archiveCampaign", "DELETE", "~/", CAMPAIGN),
    operation("getCampaignStatus", "GET", "~/status/", Guard::Read),
    operation("replaceCampaignDomain", "PUT", "~/domain/", CAMPAIGN),
    operation("replaceCampaignStrategy", "PUT", "~/strategy/", CAMPAIGN),
    operation("replaceCampaignAdditionalFields", "PUT", "~/additional-fields/", CAMPAIGN),
    operation("replaceCampaignEffects", "PUT", "~/effects/", CAMPAIGN),
    operation("updateCampaignSettings", "PUT", "~/settings/", CAMPAIGN),
    operation("startCampaign", "POST", "~/start/", CAMPAIGN),
    operation("unlockCampaign", "POST", "~/unlock/", CAMPAIGN),
    operation("createCampaignTransferLink", "POST", "~/transfer-links/", CAMPAIGN),
    operation("deleteCampaignTransferLink", "DELETE", "~/transfer-links/*/", CAMPAIGN),
    operation("listCampaignAccessGrants", "GET", "~/access/", Guard::Read),
    operation("upsertCampaignAccessGrant", "POST", "~/access/", GRANTS),
    operation("deleteCampaignAccessGrant", "DELETE", "~/access/*/", GRANTS),
    operation("listExperiments", "GET", "~/experiments/", Guard::Read),
    operation("batchUpsertExperiments", "POST", "~/experiments/batch-upsert/", Guard::Key),
    operation("getExperiment", "GET", "~/experiments/*/", Guard::Read),
    operation("patchExperiment", "PATCH", "~/experiments/*/", EXPERIMENT),
    operation("deleteExperiment", "DELETE", "~/experiments/*/", EXPERIMENT),
    operation("queryEffectiveExperiments", "POST", "~/effective-experiments/query/", Guard::Read),
    operation("createTrainingJob", "POST", "~/model/training-jobs/", Guard::Key),
    operation("createAskJob", "POST", "~/model/ask-jobs/", Guard::Key),
    operation("createPredictionJob", "POST", "~/model/prediction-jobs/", Guard::Key),
    operation("listModelJobs", "GET", "~/model/jobs/", Guard::Read),
    operation("listModelJobObservations", "GET", "~/model/job-observations/", Guard::Read),
    operation("getModelJob", "GET", "~/model/jobs/*/", Guard::Read),
    operation("getModelJobObservation", "GET", "~/model/jobs/*/observation/", Guard::Read),
    operation("getModelJobResult", "GET", "~/model/jobs/*/result/", Guard::Read),
    operation("cancelModelJob", "POST", "~/model/jobs/*/cancel/", Guard::Key),
    // Not part of the API, though its framework may serve it. The stand-in does not, unless a fault says so.
    operation("getOpenApi", "GET", "/openapi.json", Guard::Read),
];

#[track_caller]
pub fn named(id: &str) -> &'static Operation {
    OPERATIONS.iter().find(|operation| operation.id == id).unwrap_or_else(|| panic!("no operation is called {id}"))
}

/// The operation that a request asks for, and the ids in its path.
pub fn route(method: &str, path: &str) -> Option<(&'static Operation, Vec<String>)> {
    let segments: Vec<_> = path.strip_prefix(ROOT)?.split('/').collect();
    OPERATIONS.iter().filter(|operation| operation.method == method).find_map(|operation| {
        let pattern = operation.path.replace('~', "/campaigns/*");
        let pairs = || pattern.split('/').zip(&segments);
        let fits = pattern.split('/').count() == segments.len()
            && pairs().all(|(expected, segment)| expected == "*" || expected == *segment);
        fits.then(|| (operation, pairs().filter(|pair| pair.0 == "*").map(|pair| pair.1.to_string()).collect()))
    })
}
