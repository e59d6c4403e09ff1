//! Campaigns, experiments and model jobs on a ParamPilot server.
//!
//! `tools` turn arguments into requests, which `api` sends. Each ends in an `outcome` or a `fault`.
//! `waiting` and `workflow` chain requests, and `authoring` explains and checks configurations.

mod api;
mod arguments;
mod authoring;
mod canonical;
mod check;
mod fault;
mod outcome;
mod paging;
mod resources;
mod review;
mod scrub;
mod settings;
mod size;
mod tools;
mod waiting;
mod workflow;

use bulkhead_sdk::Plugin;

const PLUGIN_TOML: &str = include_str!("../plugin.toml");

type Object = serde_json::Map<String, serde_json::Value>;

bulkhead_sdk::plugin! {
    Plugin::new(PLUGIN_TOML)
        .settings::<settings::Settings>()
        .tools(tools::all())
        .resources(resources::all())
        .prompt(resources::prompt())
        .check(check::findings)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::api::operation;

    #[test]
    fn the_profiles_have_17_31_and_41_tools() {
        let tools = crate::manifest().unwrap().tools;
        let added_by = |setting| tools.iter().filter(|tool| tool.when.contains_key(setting)).count();
        assert_eq!((tools.len(), added_by("mutations"), added_by("high_impact")), (41, 14, 10));
        assert!(tools.iter().filter(|tool| tool.when.is_empty()).all(|tool| tool.read_only));
    }

    #[test]
    fn every_operation_has_a_route_for_tools_that_exist() {
        let manifest = crate::manifest().unwrap();
        let routes = &manifest.endpoints["api"].routes;
        for operation in operation::ALL {
            let path = operation.path(&["a", "b"]);
            assert!(routes.values().any(|route| route.matches(operation.method, &path)), "{}", operation.id);
        }
        for (name, route) in routes {
            assert!(route.changes_nothing() || !route.tools.is_empty(), "{name} is open to every tool");
            assert!(route.tools.iter().all(|name| manifest.tools.iter().any(|tool| tool.name == *name)), "{name}");
        }
    }

    #[test]
    fn only_train_and_the_workflows_can_reach_training() {
        let manifest = crate::manifest().unwrap();
        let path = operation::CREATE_TRAINING_JOB.path(&["a"]);
        let routes = manifest.endpoints["api"].routes.values().filter(|route| route.matches("POST", &path));
        let tools: BTreeSet<&str> = routes.flat_map(|route| &route.tools).map(String::as_str).collect();
        let expected =
            ["model_train", "workflow_add_experiments_train_and_ask", "workflow_resume_add_experiments_train_and_ask"];
        assert_eq!(tools, expected.into());
    }

    #[test]
    fn every_way_to_training_has_a_gate() {
        let manifest = crate::manifest().unwrap();
        let path = operation::CREATE_TRAINING_JOB.path(&["a"]);
        let routes = manifest.endpoints["api"].routes.values().filter(|route| route.matches("POST", &path));
        for name in routes.filter(|route| route.approval.is_none()).flat_map(|route| &route.tools) {
            assert!(manifest.tools.iter().any(|tool| tool.name == *name && tool.approval.is_some()), "{name}");
        }
    }
}
