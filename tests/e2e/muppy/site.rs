//! A user with Helm, the example chart, and a namespace of their own on the shared cluster.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use bulkhead_tests::{Run, Sandbox, program};
use rcgen::DnType;
use serde_json::{Value, json};

use super::shop::Shop;
use bulkhead_tests::cluster::{Cluster, user};

pub struct Site {
    pub sandbox: Sandbox,
    pub cluster: &'static Cluster,
    pub namespace: String,
    helm: PathBuf,
}

impl Site {
    pub fn new(helm: &str) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let (helm, cluster) = (program(helm), Cluster::shared());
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

    fn operate(&self, program: &Path, arguments: &[&str]) -> Run {
        let mut command = self.cluster.as_admin(program);
        Run::of(command.current_dir(self.sandbox.path("")).args(["--namespace", &self.namespace]).args(arguments))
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
}
