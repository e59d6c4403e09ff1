//! What a chart makes of some values.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bulkhead_sdk::programs::{Command, Output};
use serde_json::Value;

use super::chart::Chart;
use super::complaint;
use super::mask::Mask;
use super::objects::{self, Objects};
use super::package::{Package, Spec};
use super::programs::{self, HELM};
use super::release::State;
use super::revision::Deployed;
use crate::fault::{Code, Fault, Result};
use crate::parts::ROOT;
use crate::values::{self, Path};
use crate::yaml;

const MAX_WHOLE_NUMBERS: usize = 500;

/// All that Helm is told.
pub struct Order<'a> {
    pub chart: &'a Chart<'a>,
    pub version: Option<String>,
    pub values: Value,
    /// As `--set` takes them.
    whole_numbers: Vec<String>,
}

pub struct Rendering {
    pub objects: Objects,
    pub hooks: Vec<Value>,
    /// Those in `crds/`, if the cluster lacks one that the chart needs.
    pub definitions: Vec<Value>,
    pub is_server_side: bool,
    pub chart_name: String,
    pub version: String,
    /// Of the chart.
    pub digest: String,
    pub mentions_parts: bool,
}

impl<'a> Order<'a> {
    pub fn new(chart: &'a Chart<'a>, version: Option<String>, values: Value, last: Option<&Deployed>) -> Self {
        // Helm reads every number of a file as a float, and a template then prints 1000000 as 1e+06.
        let is_printed_so = |number: i64| last.is_some_and(|last| last.manifest.contains(&as_go_float(number)));
        let large = values::leaves(&values).into_iter().filter_map(|(path, leaf)| {
            let number =
                leaf.as_i64().filter(|number| number.unsigned_abs() >= 1_000_000 && !is_printed_so(*number))?;
            Some(format!("--set={}={number}", Path::numbered(&path, &values)?))
        });
        let whole_numbers = large.take(MAX_WHOLE_NUMBERS).collect();
        Self { chart, version, values, whole_numbers }
    }

    /// The values go as JSON, so that no second YAML parser has a say in them.
    pub fn add_to(&self, command: Command) -> Command {
        let command = self.chart.add_to(command, self.version.as_deref()).args(&self.whole_numbers);
        command.arg("--values=-").stdin(self.values.to_string())
    }

    pub fn render(&self, package: &Package, state: &State) -> Result<Rendering> {
        let release = &package.release;
        let words = ["upgrade", "--install", "--reset-values", "--dry-run=server", "--output=json", &release.name];
        let output = self.run(&package.spec, release.place.helm("dry_run", &words))?;
        let complain = |output: &Output| {
            let mut mask = Mask::new(&release.name, &release.place.namespace);
            mask.add_values(&self.values);
            state.last.iter().for_each(|last| last.add_to_mask(&mut mask));
            complaint::of("helm", output, mask.hider())
        };
        if !output.is_success() {
            let lacks_definition = state.last.is_none() && output.stderr_text().contains("no matches for kind");
            let rendering = lacks_definition.then(|| self.render_offline(&package.spec, &output)).transpose()?;
            return rendering.flatten().ok_or_else(|| complain(&output));
        }
        let printed: Option<Deployed> = programs::json(&output.stdout_text())?;
        let printed = printed.ok_or_else(|| Code::HelmFailed.because("Helm's dry run printed nothing."))?;
        let chart = &printed.chart;
        let contents = |part: &str| -> Vec<_> {
            chart[part].as_array().into_iter().flatten().map(|file| (&file["name"], &file["data"])).collect()
        };
        let templates = contents("templates");
        let mut texts = templates.iter().filter_map(|(_, data)| BASE64.decode(data.as_str()?).ok());
        let printed_chart = (&chart["metadata"], &chart["lock"], &chart["values"], &chart["schema"], contents("files"));
        Ok(Rendering {
            objects: printed.objects()?,
            definitions: Vec::new(),
            is_server_side: printed.is_server_side,
            chart_name: text(&chart["metadata"]["name"]),
            version: text(&chart["metadata"]["version"]),
            digest: self.digest(&output, &(printed_chart, &templates)),
            mentions_parts: texts.any(|text| String::from_utf8_lossy(&text).contains(ROOT)),
            hooks: printed.hooks,
        })
    }

    /// Whether the chart renders the same without the parts config. If Helm fails, a sync says why.
    pub fn ignores_parts(&self, spec: &Spec) -> bool {
        if self.chart.files.as_ref().is_some_and(|files| files.mention_parts) {
            return false;
        }
        let lines = |values: &Value| -> Option<Vec<String>> {
            let order = Self::new(self.chart, self.version.clone(), values.clone(), None);
            Some(order.template(spec).ok().filter(Output::is_success)?.stdout_text().lines().map(Into::into).collect())
        };
        let mut bare = self.values.clone();
        Path::key(ROOT).remove(&mut bare);
        let Some((without, with)) = lines(&bare).zip(lines(&self.values)) else { return false };
        if without == with || without.len() != with.len() {
            return without == with;
        }
        // Generated passwords and the like differ each time.
        let is_alike = |again: Vec<String>| {
            let mut lines = without.iter().zip(with).zip(again);
            lines.all(|((without, with), again)| *without == with || *without != again)
        };
        lines(&bare).is_some_and(is_alike)
    }

    /// A first install makes the definitions in `crds/` before all else, but its dry run does not, and so fails.
    fn render_offline(&self, spec: &Spec, failed: &Output) -> Result<Option<Rendering>> {
        let output = self.template(spec)?;
        let (mut definitions, mut rest) = (Vec::new(), Vec::new());
        for section in programs::after_pull(&output.stdout_text()).split("---\n# Source: ").skip(1) {
            let (source, text) = section.split_once('\n').unwrap_or_default();
            let is_definition = source.contains("/crds/") && !source.contains("/templates/");
            let Some(documents) = yaml::parse_manifest(text) else { return Ok(None) };
            if is_definition { &mut definitions } else { &mut rest }.extend(objects::flattened(documents));
        }
        let complaint = failed.stderr_text();
        let mut lacking = complaint.split("no matches for kind \"").skip(1).filter_map(|rest| rest.split('"').next());
        if !lacking.all(|kind| definitions.iter().any(|definition| definition["spec"]["names"]["kind"] == kind)) {
            return Ok(None);
        }
        let version = self.version.as_deref();
        let metadata = yaml::parse(&self.chart.show("chart", version)?)?;
        let (hooks, objects): (Vec<_>, Vec<_>) =
            rest.into_iter().partition(|object| objects::annotation(object, "helm.sh/hook").is_some());
        let objects = objects::by_id(objects, &spec.id.namespace);
        let names: Vec<_> = objects.keys().map(|id| &id.kind).collect();
        Ok(Some(Rendering {
            digest: self.digest(&output, &(self.chart.show("all", version)?, names)),
            objects,
            hooks,
            definitions,
            is_server_side: false,
            chart_name: text(&metadata["name"]),
            version: text(&metadata["version"]),
            mentions_parts: false,
        }))
    }

    /// Asks no cluster.
    fn template(&self, spec: &Spec) -> Result<Output> {
        let namespace = format!("--namespace={}", spec.id.namespace);
        self.run(spec, HELM.command("template").args(["template", "--include-crds", spec.release_name(), &namespace]))
    }

    fn run(&self, spec: &Spec, command: Command) -> Result<Output> {
        // A short wait for workloads says nothing about how long rendering may take.
        let timeout = Duration::from_secs(spec.settings.timeout_seconds).max(spec.all.request_timeout());
        let timeout = timeout.min(bulkhead_sdk::call::time_for_work(Duration::from_secs(5)));
        Ok(self.add_to(command).timeout(timeout).run()?)
    }

    /// Helm prints no subchart, so the files or the registry's digest count too.
    fn digest(&self, output: &Output, printed: &impl serde::Serialize) -> String {
        let said = [output.stderr_text(), output.stdout_text()];
        let pulled = said.iter().flat_map(|said| said.lines()).find_map(|line| line.strip_prefix("Digest: "));
        values::digest(&(printed, pulled, self.chart.files.as_ref().map(|files| &files.digests)))
    }
}

pub fn parts_are_ignored(spec: &Spec) -> Fault {
    let fault = Code::InvalidArgument.because(format!(
        "The chart of {} does not read {ROOT}, so a parts config cannot change it. Read its values with \
         get_package_config, and change them with update_package_values.",
        spec.id
    ));
    match spec.require_extended("Those are among the further tools") {
        Ok(()) => fault,
        Err(off) => fault.advice(&off.message),
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

fn as_go_float(number: i64) -> String {
    let float = format!("{:e}", number as f64);
    let (mantissa, exponent) = float.split_once('e').unwrap_or_default();
    format!("{mantissa}e+{exponent:0>2}")
}
