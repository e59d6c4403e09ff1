//! A user with Helm, the example chart, and a namespace of their own on the shared cluster.

use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};

use bulkhead_tests::{Outcome, Run, Sandbox, program};
use rcgen::DnType;
use serde_json::{Value, json};

use super::shop::{Shop, output_of};
use bulkhead_tests::cluster::{Cluster, user};

pub const STOCK: &str = "my charts/stock";
const DATA: &str = r#"
{{- with .Values.db }}
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {login: {{ .password | toString | quote }} }}
{{- end }}
{{- if .Values.persistent }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
"#;

pub struct Site {
    pub sandbox: Sandbox,
    pub cluster: &'static Cluster,
    pub namespace: String,
    helm: PathBuf,
}

impl Site {
    pub fn new(helm: &str) -> Self {
        Self::on(Cluster::shared(), program(helm))
    }

    /// Another user with the same Helm.
    pub fn on_second_cluster(&self) -> Self {
        Self::on(Cluster::second(), self.helm.clone())
    }

    fn on(cluster: &'static Cluster, helm: PathBuf) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let namespace = format!("site-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let site = Self { sandbox: Sandbox::new(), cluster, namespace, helm };
        site.kubectl(&["create", "namespace", &site.namespace]);
        site.set_kubeconfig(&cluster.kubeconfig(cluster.admin()));
        set_up(&site.sandbox, [&site.helm, &cluster.kubectl], &cluster.address.port().to_string(), &site.namespace);
        site
    }

    #[track_caller]
    pub fn grant(&self, keys: &[&str]) {
        self.sandbox.run(["grant", "muppy"].iter().chain(keys)).ok();
    }

    /// Sets a key of the package `shop`.
    #[track_caller]
    pub fn set(&self, key: &str) {
        self.grant(&[&format!("settings.packages.{}.shop.{key}", self.namespace)]);
    }

    pub fn set_kubeconfig(&self, kubeconfig: &Value) {
        self.sandbox.write(".kube/config", kubeconfig.to_string());
    }

    /// A user who has only the rights that the test gives.
    pub fn log_in_as(&self, name: &str) {
        self.set_kubeconfig(&self.cluster.kubeconfig(user(&self.cluster.authority, &[(DnType::CommonName, name)])));
    }

    /// Adds a file to this user's copy of the example chart.
    pub fn add_to_chart(&self, file: &str, contents: &str) {
        self.sandbox.write(&format!("my charts/example-chart/{file}"), contents);
    }

    /// Makes `shop` a package of the chart that `helm create` writes, with a claim and a password added.
    pub fn use_stock_chart(&self) {
        self.helm(&["create", STOCK]);
        self.sandbox.write(&format!("{STOCK}/templates/data.yaml"), DATA);
        self.set("chart=stock");
    }

    /// Installs it by hand. With no replicas it is ready at once.
    pub fn install_stock(&self, values: &str) {
        self.use_stock_chart();
        self.helm(&["install", "shop", STOCK, "--set=replicaCount=0", &format!("--set={values}")]);
        for claim in self.objects("persistentvolumeclaims") {
            self.patch_status(&claim, json!({"phase": "Bound"}));
            self.kubectl(&["patch", &claim, "--type=merge", r#"--patch={"metadata": {"finalizers": null}}"#]);
        }
    }

    /// Serves with the further tools, and with someone to approve.
    pub fn serve_extended(&self) -> Shop {
        self.grant(&["settings.extended=true"]);
        self.sandbox.init_approver();
        self.serve()
    }

    /// Approves the call that was refused so, and returns the review.
    #[track_caller]
    pub fn approve(&self, refused: Outcome) -> String {
        let error = &refused.error()["error"];
        let reference = error["details"]["reference"].as_str().unwrap_or_else(|| panic!("{error}"));
        self.sandbox.approve_with(reference, &["--full"])
    }

    /// Those of the release `shop`.
    pub fn values(&self) -> Value {
        serde_json::from_str(&self.helm(&["get", "values", "shop", "--output=json"])).unwrap()
    }

    pub fn image_of(&self, deployment: &str) -> String {
        self.kubectl(&["get", "deployment", deployment, "--output=jsonpath={.spec.template.spec.containers[0].image}"])
    }

    #[track_caller]
    pub fn apply(&self, object: Value) {
        self.sandbox.write("object.json", object.to_string());
        self.kubectl(&["apply", "--server-side", "--filename=object.json"]);
    }

    #[track_caller]
    pub fn patch_status(&self, object: &str, status: Value) {
        let patch = format!("--patch={}", json!({ "status": status }));
        self.kubectl(&["patch", object, "--subresource=status", "--type=merge", &patch]);
    }

    /// Sets up an admission policy from what a deployment must meet, each with the words of the denial.
    pub fn deny_deployments(&self, unless: &[(&str, &str)]) {
        let rule = json!({"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["CREATE", "UPDATE"]});
        let only_here = json!({"matchLabels": {"kubernetes.io/metadata.name": self.namespace}});
        let validations: Vec<_> = unless
            .iter()
            .map(|(expression, message)| json!({"expression": expression, "reason": "Forbidden", "message": message}))
            .collect();
        let policy = json!({"matchConstraints": {"resourceRules": [rule], "namespaceSelector": only_here}, "validations": validations});
        let binding = json!({"policyName": self.namespace, "validationActions": ["Deny"]});
        for (kind, spec) in [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)] {
            self.apply(json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": self.namespace}, "spec": spec}));
        }
    }

    /// The files in Bulkhead's home that hold a text, other than its config.
    pub fn files_with(&self, text: &str) -> String {
        let mut grep = self.sandbox.program("grep");
        Run::of(grep.args(["-rlF", "--exclude=config.toml", "--exclude-dir=cache", text]).arg(self.sandbox.home()))
            .stdout
    }

    /// Helm with this user's own repositories and logins.
    #[track_caller]
    pub fn own_helm(&self, arguments: &[&str]) -> String {
        Run::of(self.sandbox.program(&self.helm).args(arguments)).ok()
    }

    pub fn serve(&self) -> Shop {
        Shop { client: self.sandbox.serve(&[]), namespace: self.namespace.clone() }
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        self.operate(&self.cluster.kubectl, arguments).ok()
    }

    #[track_caller]
    pub fn helm(&self, arguments: &[&str]) -> String {
        self.try_helm(arguments).ok()
    }

    pub fn try_helm(&self, arguments: &[&str]) -> Run {
        self.operate(&self.helm, arguments)
    }

    pub fn start_helm(&self, arguments: &[&str]) -> Child {
        self.as_operator(&self.helm, arguments).spawn().unwrap()
    }

    fn operate(&self, program: &Path, arguments: &[&str]) -> Run {
        Run::of(&mut self.as_operator(program, arguments))
    }

    fn as_operator(&self, program: &Path, arguments: &[&str]) -> Command {
        let mut command = self.cluster.as_admin(program);
        command.current_dir(self.sandbox.path("")).args(["--namespace", &self.namespace]).args(arguments);
        command
    }

    /// The names of the namespace's objects of these kinds, as `kind/name`.
    pub fn objects(&self, kinds: &str) -> Vec<String> {
        self.kubectl(&["get", kinds, "--output=name"]).lines().map(Into::into).collect()
    }

    /// The status of each revision, oldest first.
    pub fn revisions(&self) -> Vec<String> {
        let statuses = "--output=jsonpath={.items[*].metadata.labels.status}";
        self.kubectl(&["get", "secrets", "--selector=owner=helm", statuses])
            .split_whitespace()
            .map(Into::into)
            .collect()
    }

    /// Does what a node would.
    pub fn start_pods(&self) {
        let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        let patch = format!("--patch={ready}");
        for pod in self.kubectl(&["get", "pods", "--field-selector=status.phase=Pending", "--output=name"]).lines() {
            // The pod may be gone by now.
            self.operate(&self.cluster.kubectl, &["patch", pod, "--subresource=status", "--type=merge", &patch]);
        }
    }
}

pub fn example_chart() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("plugins/muppy/example-chart")
}

/// Copies the example chart, and grants Muppy what it needs to deploy that as `shop`.
pub fn set_up(sandbox: &Sandbox, [helm, kubectl]: [&Path; 2], cluster: &str, namespace: &str) {
    Run::of(sandbox.program("cp").arg("-r").arg(example_chart()).arg(sandbox.folder("my charts"))).ok();
    let package = format!("settings.packages.{namespace}.shop");
    let keys = [
        "settings.backend=helm",
        &format!("programs.helm={}", helm.display()),
        &format!("programs.kubectl={}", kubectl.display()),
        "paths.kubeconfig=~/.kube/config",
        &format!("ports.cluster={cluster}"),
        "dirs.charts=~/my charts",
        &format!("{package}.chart=example-chart"),
        &format!("{package}.writable=true"),
        // For a busy machine.
        "settings.request_seconds=170",
        "limits.wall_seconds=170",
    ];
    sandbox.run(["grant", "muppy"].iter().chain(&keys)).ok();
}

/// A parts config with one server. With no replicas it is ready at once, and with any never by itself.
pub fn web(replicas: i32) -> String {
    format!("mpy_meta_config: {{parts: {{web: {{replicas: {replicas}, deployment: {{}}}}}}}}")
}

impl Shop {
    #[track_caller]
    pub fn sync(&self, yaml: &str) {
        self.update(yaml);
        self.completes("sync_parts_config");
    }

    #[track_caller]
    pub fn set(&self, values: Value) {
        self.call("update_package_values", json!({ "set": values })).ok();
    }

    /// Syncs and installs, and returns the sync's output.
    #[track_caller]
    pub fn deploy(&self) -> String {
        let synced = self.completes("sync_parts_config");
        self.completes("install_package");
        synced
    }

    /// Waits for the job that a call has started, and returns its output.
    #[track_caller]
    pub fn finishes(&self, started: Outcome) -> String {
        output_of(&self.wait_for(started.ok()["job_id"].as_str().unwrap(), || ()))
    }
}
