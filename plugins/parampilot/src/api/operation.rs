//! The operations of ParamPilot's public API that the tools use.

use super::preflight::Capability;

const ROOT: &str = "/papi/v2";

pub struct Operation {
    /// Its name in the OpenAPI document.
    pub id: &'static str,
    pub method: &'static str,
    /// Each `*` stands for an id.
    path: &'static str,
    /// The keys without which an answer is of no use. With none, the answer has no body.
    pub essentials: &'static [&'static str],
    pub capability: Option<Capability>,
}

impl Operation {
    pub fn path(&self, ids: &[impl AsRef<str>]) -> String {
        let filled = ids.iter().fold(self.path.to_owned(), |path, id| path.replacen('*', id.as_ref(), 1));
        format!("{ROOT}{filled}")
    }
}

const PAGE: &[&str] = &["items", "has_more"];
const CAMPAIGN: &[&str] = &["id", "name", "started"];
const EXPERIMENT: &[&str] = &["id", "labcode", "status"];
const JOB: &[&str] = &["id", "kind", "status"];

macro_rules! operations {
    ($($name:ident = $id:literal, $method:ident $path:literal, $essentials:expr $(, needs $capability:ident)?;)*) => {
        $(pub const $name: &Operation = &Operation {
            id: $id,
            method: stringify!($method),
            path: $path,
            essentials: $essentials,
            capability: [$(Capability::$capability)?].first().copied(),
        };)*

        pub const ALL: &[&Operation] = &[$($name),*];
    };
}

operations! {
    GET_AVAILABILITY = "getAvailability", GET "/availability/",
        &["status", "api_version", "capabilities", "schema_digest"];
    LIST_CAMPAIGNS = "listCampaigns", GET "/campaigns/", PAGE;
    GET_CAMPAIGN = "getCampaign", GET "/campaigns/*/", CAMPAIGN;
    GET_CAMPAIGN_STATUS = "getCampaignStatus", GET "/campaigns/*/status/",
        &["started", "model_state", "training_required"];
    LIST_CAMPAIGN_ACCESS_GRANTS = "listCampaignAccessGrants", GET "/campaigns/*/access/", PAGE;
    LIST_EXPERIMENTS = "listExperiments", GET "/campaigns/*/experiments/", PAGE;
    GET_EXPERIMENT = "getExperiment", GET "/campaigns/*/experiments/*/", EXPERIMENT;
    QUERY_EFFECTIVE_EXPERIMENTS = "queryEffectiveExperiments", POST "/campaigns/*/effective-experiments/query/",
        PAGE, needs EffectiveExperiments;
    LIST_MODEL_JOBS = "listModelJobs", GET "/campaigns/*/model/jobs/", PAGE, needs Jobs;
    GET_MODEL_JOB = "getModelJob", GET "/campaigns/*/model/jobs/*/", JOB, needs Jobs;
    LIST_MODEL_JOB_OBSERVATIONS = "listModelJobObservations", GET "/campaigns/*/model/job-observations/",
        PAGE, needs Observations;
    GET_MODEL_JOB_OBSERVATION = "getModelJobObservation", GET "/campaigns/*/model/jobs/*/observation/",
        JOB, needs Observations;
    GET_MODEL_JOB_RESULT = "getModelJobResult", GET "/campaigns/*/model/jobs/*/result/", &["kind"], needs Jobs;
    VALIDATE_CONFIGURED_CAMPAIGN = "validateConfiguredCampaign", POST "/campaigns/configured/validate/",
        &["canonical_request", "payload_digest", "schema_digest"], needs Validation;
    CREATE_CAMPAIGN = "createCampaign", POST "/campaigns/", CAMPAIGN;
    CREATE_CONFIGURED_CAMPAIGN = "createConfiguredCampaign", POST "/campaigns/configured/",
        CAMPAIGN, needs ConfiguredCreate;
    REPLACE_CAMPAIGN_DOMAIN = "replaceCampaignDomain", PUT "/campaigns/*/domain/", CAMPAIGN;
    REPLACE_CAMPAIGN_STRATEGY = "replaceCampaignStrategy", PUT "/campaigns/*/strategy/", CAMPAIGN;
    REPLACE_CAMPAIGN_ADDITIONAL_FIELDS = "replaceCampaignAdditionalFields", PUT "/campaigns/*/additional-fields/",
        CAMPAIGN;
    UPDATE_CAMPAIGN_SETTINGS = "updateCampaignSettings", PUT "/campaigns/*/settings/", CAMPAIGN;
    BATCH_UPSERT_EXPERIMENTS = "batchUpsertExperiments", POST "/campaigns/*/experiments/batch-upsert/",
        &["items"], needs BatchUpsert;
    PATCH_EXPERIMENT = "patchExperiment", PATCH "/campaigns/*/experiments/*/", EXPERIMENT;
    CREATE_TRAINING_JOB = "createTrainingJob", POST "/campaigns/*/model/training-jobs/", JOB, needs Jobs;
    CREATE_ASK_JOB = "createAskJob", POST "/campaigns/*/model/ask-jobs/", JOB, needs Jobs;
    CREATE_PREDICTION_JOB = "createPredictionJob", POST "/campaigns/*/model/prediction-jobs/", JOB, needs Jobs;
    CANCEL_MODEL_JOB = "cancelModelJob", POST "/campaigns/*/model/jobs/*/cancel/", JOB, needs Jobs;
    UPSERT_CAMPAIGN_ACCESS_GRANT = "upsertCampaignAccessGrant", POST "/campaigns/*/access/",
        &["id", "user_id", "username", "access_level"];
    DELETE_CAMPAIGN_ACCESS_GRANT = "deleteCampaignAccessGrant", DELETE "/campaigns/*/access/*/", &[];
    ARCHIVE_CAMPAIGN = "archiveCampaign", DELETE "/campaigns/*/", &[];
    START_CAMPAIGN = "startCampaign", POST "/campaigns/*/start/", CAMPAIGN;
    UNLOCK_CAMPAIGN = "unlockCampaign", POST "/campaigns/*/unlock/", CAMPAIGN;
    REPLACE_CAMPAIGN_EFFECTS = "replaceCampaignEffects", PUT "/campaigns/*/effects/", CAMPAIGN, needs Effects;
    CREATE_CAMPAIGN_TRANSFER_LINK = "createCampaignTransferLink", POST "/campaigns/*/transfer-links/", CAMPAIGN;
    DELETE_CAMPAIGN_TRANSFER_LINK = "deleteCampaignTransferLink", DELETE "/campaigns/*/transfer-links/*/", CAMPAIGN;
    DELETE_EXPERIMENT = "deleteExperiment", DELETE "/campaigns/*/experiments/*/", &["id", "deleted"];
}
