//! Every tool, in scenarios that upstream passes too. Each is a test of Bulkhead, and `differential` runs them all on
//! both servers.

mod administration;
mod campaigns;
mod errors;
mod experiments;
mod jobs;
mod workflows;

use super::lab::Lab;

macro_rules! scenarios {
    ($($module:ident::$name:ident,)*) => {
        pub const SCENARIOS: &[fn(&Lab)] = &[$($module::$name),*];
        $(
            #[test]
            fn $name() {
                $module::$name(&Lab::new());
            }
        )*
    };
}

scenarios! {
    campaigns::availability_is_read_afresh,
    campaigns::campaigns_are_listed_page_by_page,
    campaigns::a_draft_is_created_read_and_changed,
    campaigns::a_configured_campaign_is_validated_and_then_created,
    campaigns::a_new_domain_or_strategy_is_validated_with_the_rest_of_the_campaign,
    campaigns::what_the_backend_finds_invalid_is_not_written,
    experiments::experiments_are_upserted_by_lab_code,
    experiments::experiments_are_filtered_and_paged,
    experiments::an_experiment_is_patched_and_deleted_under_its_own_revision,
    jobs::a_model_is_trained_asked_and_used_to_predict,
    jobs::ask_and_predict_never_train,
    jobs::a_wait_reports_how_a_job_ended_and_never_cancels_it,
    administration::a_campaign_is_started_unlocked_and_archived,
    administration::effects_and_transfer_links_are_changed,
    administration::grants_are_changed_under_the_revision_of_their_set,
    workflows::the_workflow_uploads_trains_and_asks,
    workflows::a_resumed_workflow_repeats_no_finished_stage,
    errors::the_backend_enforces_revisions_keys_and_permissions,
    errors::an_error_that_the_backend_calls_retryable_is_tried_three_times,
    errors::replies_that_are_not_the_backends_are_errors,
}
