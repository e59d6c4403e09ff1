//! Has the API server try the rendered objects as Helm will send them. Helm's own dry run does not.

use std::collections::BTreeSet;

use bulkhead_sdk::jobs::Step;
use serde_json::Value;

use super::fields;
use super::objects::{self, ObjectId};
use super::plan::Plan;
use super::release::Release;
use crate::values;

/// Only the authorizer says this.
const NO_RIGHTS: &str = "\" cannot ";
/// What a dry run says of objects that are sound, since it makes none of those that they need.
const NO_VERDICT: [&str; 4] = [
    "\nError from server (AlreadyExists)",
    "\nError from server (NotFound)",
    "error looking up service account",
    "\nWarning: ",
];

pub struct Trial {
    pub steps: Vec<Step>,
    /// They need a definition or a namespace that only the install makes.
    pub untried: Vec<ObjectId>,
}

impl Trial {
    pub fn of(release: &Release, plan: &Plan) -> Self {
        let (rendering, transition) = (&plan.rendering, &plan.transition);
        let must_wait = |id: &ObjectId| {
            rendering.definitions.iter().any(|definition| definition["spec"]["names"]["kind"] == id.kind)
                || transition.objects.keys().any(|other| {
                    other.kind == "Namespace"
                        && id.is_elsewhere
                        && other.name == id.namespace
                        && !transition.old.contains_key(other)
                })
        };
        let event = if transition.old.is_empty() { "-install" } else { "-upgrade" };
        let is_run =
            |hook: &&Value| objects::annotation(hook, "helm.sh/hook").is_some_and(|events| events.contains(event));
        let hooks =
            rendering.hooks.iter().filter(is_run).map(|hook| (ObjectId::of(hook, &release.place.namespace), hook));
        let hooks = hooks.filter(|(id, _)| !must_wait(id)).map(|(id, hook)| placed(release, &id, hook));

        let mut created: Vec<_> = rendering.definitions.iter().cloned().chain(hooks).collect();
        let (mut applied, mut replaced, mut untried) = (Vec::new(), Vec::new(), Vec::new());
        for (id, object) in &transition.objects {
            match (transition.live.objects.get(id), transition.old.get(id)) {
                _ if must_wait(id) => untried.push(id.clone()),
                _ if rendering.is_server_side => applied.push(placed(release, id, object)),
                (None, _) => created.push(placed(release, id, object)),
                (Some(_), Some(old)) if old == object => {}
                (Some(live), old) => {
                    let mut patched = fields::patched(live, old.unwrap_or(&Value::Null), object);
                    // A controller may write to it meanwhile.
                    values::overlay(
                        &mut patched,
                        serde_json::json!({"metadata": {"resourceVersion": null, "managedFields": null}}),
                    );
                    replaced.push(patched);
                }
            }
        }
        let force = transition.takes_fields.then_some("--force-conflicts");
        let apply: Vec<_> = ["apply", "--server-side", "--field-manager=helm"].into_iter().chain(force).collect();
        let runs = [
            ("dry_run", vec!["create"], created),
            ("dry_replace", vec!["replace"], replaced),
            ("dry_apply", apply, applied),
        ];
        let steps = runs.into_iter().filter(|(.., objects)| !objects.is_empty()).map(|(shape, verb, objects)| {
            let words = [&verb[..], &["--filename=-", "--dry-run=server", "--validate=false"]].concat();
            let command = release.place.kubectl_anywhere(shape, &words).stdin(objects::list(objects));
            let rights = ["create", "update", "patch", "get"].map(|verb| format!("{NO_RIGHTS}{verb} resource \""));
            Step { command, piped: false, tolerated: NO_VERDICT.map(String::from).into_iter().chain(rights).collect() }
        });
        Self { steps: steps.collect(), untried }
    }
}

/// What the user was not allowed in the dry runs, such as `create deployments`.
pub fn refused(stderr: &str) -> BTreeSet<String> {
    let rights = stderr.lines().filter_map(|line| line.split_once(NO_RIGHTS)?.1.split_once(" resource \""));
    rights.filter_map(|(verb, rest)| Some(format!("{verb} {}", rest.split('"').next()?))).collect()
}

/// With what Helm adds to it, which a policy may ask for.
fn placed(release: &Release, id: &ObjectId, object: &Value) -> Value {
    let annotations = serde_json::json!({
        "meta.helm.sh/release-name": release.name,
        "meta.helm.sh/release-namespace": release.place.namespace,
    });
    let metadata = serde_json::json!({"namespace": id.namespace, "labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": annotations});
    let mut object = object.clone();
    values::overlay(&mut object["metadata"], metadata);
    object
}
