//! Finding, describing and validating the types of a configuration. Their results have no envelope.

use bulkhead_sdk::Tool;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::bare;
use crate::api::Api;
use crate::api::preflight::{self, Capability, SCHEMA_DIGEST};
use crate::arguments::Digest;
use crate::authoring::describe::{self, Description, Selection};
use crate::authoring::document::{Document, Source};
use crate::authoring::guides::{self, Guide, Topic};
use crate::authoring::validation::{self, CONFIGURATION_TYPE, Part, Verdict};
use crate::fault::{Fault, Issue, Result};
use crate::size::size;
use crate::{Object, canonical};

pub fn tools() -> Vec<Tool> {
    vec![
        bare("authoring_catalog", catalog).read_only().idempotent(),
        bare("authoring_search", search).read_only().idempotent(),
        bare("authoring_describe_type", describe_type).read_only().idempotent(),
        bare("authoring_validate_configured", validate).read_only(),
    ]
}

/// Lists the guides, and the types from which to start writing a campaign's configuration.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListCatalog {}

#[derive(Serialize)]
struct Catalog {
    component_count: usize,
    knowledge_digest: String,
    knowledge_version: &'static str,
    schema_digest: String,
    schema_roots: Roots,
    schema_source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
    topics: Vec<Topic>,
}

#[derive(Serialize)]
struct Roots {
    configured: &'static str,
    domain: &'static str,
    strategy: String,
}

fn catalog(api: Api, _: ListCatalog) -> Result<Catalog> {
    let document = Document::find(api)?;
    let document = document.as_ref();
    Ok(Catalog {
        component_count: document.map_or(0, |document| document.components.len()),
        knowledge_digest: guides::digest(),
        knowledge_version: guides::VERSION,
        schema_digest: document.map_or(SCHEMA_DIGEST.into(), Document::schema_digest),
        schema_roots: Roots {
            configured: CONFIGURATION_TYPE,
            domain: "Domain",
            strategy: format!("{CONFIGURATION_TYPE}/properties/strategy"),
        },
        schema_source: document.map_or(Source::None, |document| document.source),
        note: document.is_none().then_some(Document::ABSENT),
        topics: guides::ALL.iter().map(Guide::listed).collect(),
    })
}

/// Finds types by name, and guides by subject. Every word of the query must match.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    #[schemars(length(min = 1, max = 256))]
    query: String,
    /// The most types, and the most guides, to return.
    #[serde(default = "default::<10>")]
    #[schemars(range(min = 1, max = 20))]
    limit: usize,
}

#[derive(Serialize)]
struct Matches {
    components: Vec<String>,
    knowledge: Vec<Topic>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

fn search(api: Api, Search { query, limit }: Search) -> Result<Matches> {
    let query = query.to_lowercase();
    let words: Vec<&str> =
        query.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() {
        return Err(Fault::input("invalid_argument", "`query` needs a letter or a digit"));
    }
    let matches = |text: String| words.iter().all(|word| text.contains(word));
    let document = Document::find(api)?;
    let names = document.iter().flat_map(|document| document.components.keys());
    let mut components: Vec<String> = names
        .filter(|name| matches(name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "")))
        .cloned()
        .collect();
    components.sort_unstable();
    components.truncate(limit);
    let guides = guides::ALL.iter().filter(|guide| matches(guide.searchable_text()));
    Ok(Matches {
        components,
        knowledge: guides.take(limit).map(Guide::listed).collect(),
        note: document.is_none().then_some(Document::ABSENT),
    })
}

/// Returns a type's JSON Schema with the types that it uses, nearest first. Those that do not fit
/// are named in `unexpanded`, and you can describe them in turn.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DescribeType {
    /// The type's name, such as Domain.
    #[schemars(regex(pattern = "^[A-Za-z][A-Za-z0-9_]*$"))]
    component: String,
    /// A JSON Pointer to a part of the type, such as /properties/strategy.
    #[schemars(length(max = 512))]
    path: Option<String>,
    /// How many references deep to go.
    #[serde(default = "default::<64>")]
    #[schemars(range(max = 64))]
    max_depth: usize,
    #[serde(default = "default::<32768>")]
    #[schemars(range(min = 1, max = 32768))]
    byte_budget: usize,
    /// Fail unless the document still has this digest, from authoring_catalog.
    schema_digest: Option<Digest>,
}

fn default<const VALUE: usize>() -> usize {
    VALUE
}

fn describe_type(api: Api, arguments: DescribeType) -> Result<Description> {
    let document = Document::find(api)?.ok_or_else(|| Fault::input("schema_unavailable", Document::ABSENT))?;
    let current = document.schema_digest();
    if arguments.schema_digest.is_some_and(|expected| expected.as_ref() != current) {
        return Err(Fault::input("conflict", format!("the schema's digest is now {current}; read the catalog again")));
    }
    let DescribeType { component, path, max_depth, byte_budget, .. } = arguments;
    describe::describe(&document, &Selection { component: &component, path: path.as_deref(), max_depth, byte_budget })
}

/// Checks a request for campaign_create_configured, first its structure and then on the server, and
/// saves nothing. An invalid request gives `valid: false` with issues. A valid one may still not be
/// what the user means.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Validate {
    request: Object,
    #[serde(default, rename = "profile")]
    _profile: Profile,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Profile {
    #[default]
    Api,
}

#[derive(Serialize)]
struct Report {
    valid: bool,
    layers: Layers,
    issues: Vec<Issue>,
    warnings: Vec<Issue>,
    canonical_request: Option<Value>,
    payload_digest: String,
    schema_digest: String,
    knowledge_version: &'static str,
}

#[derive(Serialize)]
struct Layers {
    structural: Layer,
    backend_semantic: Layer,
    profile: Layer,
    scientific_intent: Layer,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Layer {
    Valid,
    Invalid,
    Compatible,
    NotRun,
    NotCertified,
}

fn validate(api: Api, Validate { mut request, .. }: Validate) -> Result<Report> {
    let server = preflight::require(api, &[Capability::Validation])?;
    let payload_digest = format!("sha256:{}", canonical::sha256(canonical::json(&request.clone().into())));
    // campaign_create_configured takes these nulls for absent, and the two tools must agree.
    request.retain(|key, value| {
        !(value.is_null()
            && ["description", "default_labcode", "settings", "effects", "transfer_links"].contains(&&**key))
    });
    let request = Value::from(request);
    let mut report = Report {
        valid: false,
        layers: Layers {
            structural: Layer::NotRun,
            backend_semantic: Layer::NotRun,
            profile: Layer::NotRun,
            scientific_intent: Layer::NotCertified,
        },
        issues: Vec::new(),
        warnings: Vec::new(),
        canonical_request: None,
        payload_digest,
        schema_digest: server.schema_digest.clone(),
        knowledge_version: guides::VERSION,
    };

    if let Some(document) = Document::find(api)? {
        report
            .warnings
            .extend(document.difference_from(&server).map(|text| Issue::new("schema_differs", text, vec![])));
        match validation::structure(&document, Part::Whole, &request) {
            Some(issues) if issues.is_empty() => report.layers.structural = Layer::Valid,
            Some(issues) => {
                report.layers.structural = Layer::Invalid;
                return Ok(Report { issues, ..report });
            }
            None => {}
        }
    }
    match validation::ask_server(api, &request)? {
        Verdict::Rejected(issues) => {
            report.layers.backend_semantic = Layer::Invalid;
            report.issues = issues;
        }
        Verdict::Accepted(accepted) => {
            report.valid = true;
            report.layers.backend_semantic = Layer::Valid;
            report.layers.profile = Layer::Compatible;
            report.issues = accepted.issues;
            report.warnings.extend(accepted.warnings);
            report.canonical_request = Some(accepted.canonical_request);
            report.payload_digest = accepted.payload_digest;
            report.schema_digest = accepted.schema_digest;
        }
    }
    if size(&report) > api.settings.result_budget() && report.canonical_request.take().is_some() {
        let message = "canonical_request is too large to return; the write does not need it";
        report.warnings.push(Issue::new("result_budget_exceeded", message, Vec::new()));
    }
    Ok(report)
}
