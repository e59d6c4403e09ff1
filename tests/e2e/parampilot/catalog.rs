//! The 41 tools, as parampilot-mcp 0.1.0 defines them.

use bulkhead_tests::parampilot::Profile::{self, Administration, Mutation, Read};

pub const WORKFLOW: &str = "workflow_add_experiments_train_and_ask";
pub const RESUME: &str = "workflow_resume_add_experiments_train_and_ask";

pub struct Tool {
    pub name: &'static str,
    /// The first profile that has it.
    pub profile: Profile,
    /// The envelope's `operation_id`. Empty for the tools that have no envelope.
    pub operation: &'static str,
    pub needs_approval: bool,
}

const fn open(name: &'static str, profile: Profile, operation: &'static str) -> Tool {
    Tool { name, profile, operation, needs_approval: false }
}

const fn gated(name: &'static str, profile: Profile, operation: &'static str) -> Tool {
    Tool { name, profile, operation, needs_approval: true }
}

pub static TOOLS: [Tool; 41] = [
    open("authoring_catalog", Read, ""),
    open("authoring_describe_type", Read, ""),
    open("authoring_search", Read, ""),
    open("authoring_validate_configured", Read, ""),
    open("campaign_get", Read, "getCampaign"),
    open("campaign_status_get", Read, "getCampaignStatus"),
    open("campaigns_list", Read, "listCampaigns"),
    open("effective_experiments_query", Read, "queryEffectiveExperiments"),
    open("experiment_get", Read, "getExperiment"),
    open("experiments_list", Read, "listExperiments"),
    open("model_job_get", Read, "getModelJob"),
    open("model_job_observation_get", Read, "getModelJobObservation"),
    open("model_job_observations_list", Read, "listModelJobObservations"),
    open("model_job_result_get", Read, "getModelJobResult"),
    open("model_job_wait", Read, "waitModelJob"),
    open("model_jobs_list", Read, "listModelJobs"),
    open("server_availability", Read, "getAvailability"),
    open("campaign_additional_fields_replace", Mutation, "replaceCampaignAdditionalFields"),
    open("campaign_create", Mutation, "createCampaign"),
    open("campaign_create_configured", Mutation, "createConfiguredCampaign"),
    gated("campaign_domain_replace", Mutation, "replaceCampaignDomain"),
    open("campaign_settings_update", Mutation, "updateCampaignSettings"),
    gated("campaign_strategy_replace", Mutation, "replaceCampaignStrategy"),
    open("experiment_patch", Mutation, "patchExperiment"),
    open("experiments_batch_upsert", Mutation, "batchUpsertExperiments"),
    open("model_ask", Mutation, "createAskJob"),
    gated("model_job_cancel", Mutation, "cancelModelJob"),
    open("model_predict", Mutation, "createPredictionJob"),
    gated("model_train", Mutation, "createTrainingJob"),
    gated(WORKFLOW, Mutation, "workflowAddExperimentsTrainAndAsk"),
    gated(RESUME, Mutation, "workflowResumeAddExperimentsTrainAndAsk"),
    gated("campaign_access_delete", Administration, "deleteCampaignAccessGrant"),
    open("campaign_access_list", Administration, "listCampaignAccessGrants"),
    gated("campaign_access_upsert", Administration, "upsertCampaignAccessGrant"),
    gated("campaign_archive", Administration, "archiveCampaign"),
    gated("campaign_effects_replace", Administration, "replaceCampaignEffects"),
    gated("campaign_start", Administration, "startCampaign"),
    gated("campaign_transfer_link_create", Administration, "createCampaignTransferLink"),
    gated("campaign_transfer_link_delete", Administration, "deleteCampaignTransferLink"),
    gated("campaign_unlock", Administration, "unlockCampaign"),
    gated("experiment_delete", Administration, "deleteExperiment"),
];

#[track_caller]
pub fn tool(name: &str) -> &'static Tool {
    TOOLS.iter().find(|tool| tool.name == name).unwrap()
}

/// The tools that make one write. The workflows make several.
pub fn single_writes() -> impl Iterator<Item = &'static Tool> {
    TOOLS.iter().filter(|tool| tool.profile > Read && ![WORKFLOW, RESUME, "campaign_access_list"].contains(&tool.name))
}
