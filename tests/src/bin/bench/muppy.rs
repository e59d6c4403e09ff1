use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use bulkhead_tests::cluster::Cluster;
use bulkhead_tests::{Client, Run, Sandbox, benchmark_peer};
use serde_json::{Value, json};

use crate::measure::{median, timed};

const ROUNDS: usize = 21;
const POLL: Duration = Duration::from_millis(20);

/// A release of the chart from `helm create`, with no replicas so that it is ready.
struct Release<'a> {
    name: &'a str,
    helm: &'a Path,
    sandbox: Sandbox,
    client: Client,
}

/// A status and a sync on a real API server, beside the commands that tell an engineer the same.
pub fn helm() -> Result<()> {
    println!("| Helm | What | Muppy | By hand | Ratio |");
    println!("|---|---|---|---|---|");
    for (name, helm) in ["helm3", "helm4"].into_iter().filter_map(|name| Some((name, benchmark_peer(name)?))) {
        let release = Release::install(name, &helm);
        let mut samples = [(); 4].map(|()| Vec::new());
        for round in 0..ROUNDS {
            let tag = format!("v{round}");
            release.call("update_package_values", json!({"set": {"image.tag": tag}}));
            let (status, status_time) = timed(|| release.call("get_package_status", json!({})));
            let (job, sync_time) = timed(|| release.sync());
            ensure!(status["status"] == "Running" && job["status"] == "completed", "{status}\n{job}");
            let times =
                [status_time, timed(|| release.status_by_hand()).1, sync_time, timed(|| release.sync_by_hand(&tag)).1];
            samples.iter_mut().zip(times).for_each(|(samples, time)| samples.push(time));
        }
        for (what, pair) in ["Status", "Sync"].into_iter().zip(samples.map(median).chunks(2)) {
            println!("| {name} | {what} | {:.0} ms | {:.0} ms | {:.1} |", pair[0], pair[1], pair[0] / pair[1]);
        }
    }
    Ok(())
}

impl<'a> Release<'a> {
    fn install(name: &'a str, helm: &'a Path) -> Self {
        let (cluster, sandbox) = (Cluster::shared(), Sandbox::new());
        sandbox.write(".kube/config", cluster.kubeconfig(cluster.admin()).to_string());
        sandbox.folder("charts");
        let keys = [
            "settings.backend=helm",
            "settings.extended=true",
            &format!("programs.helm={}", helm.display()),
            &format!("programs.kubectl={}", cluster.kubectl.display()),
            "paths.kubeconfig=~/.kube/config",
            &format!("ports.cluster={}", cluster.address.port()),
            "dirs.charts=~/charts",
            &format!("settings.packages.default.{name}={{chart = 'stock', writable = true}}"),
        ];
        sandbox.run(["grant", "muppy"].iter().chain(&keys)).ok();
        let release = Self { name, helm, client: sandbox.serve(&[]), sandbox };
        release.helm(&["create", "charts/stock"]);
        release.helm(&["install", name, "charts/stock", "--set=replicaCount=0", "--wait"]);
        release
    }

    fn call(&self, tool: &str, mut arguments: Value) -> Value {
        (arguments["package_name"], arguments["namespace"]) = (self.name.into(), "default".into());
        self.client.call(tool, arguments).ok()
    }

    /// Until the caller knows how it has ended.
    fn sync(&self) -> Value {
        let job = json!({"job_id": self.call("sync_parts_config", json!({}))["job_id"]});
        loop {
            match self.client.call("get_job_status", job.clone()).ok() {
                running if running["status"] == "running" => sleep(POLL),
                ended => return ended,
            }
        }
    }

    fn status_by_hand(&self) {
        self.helm(&["status", self.name]);
        self.kubectl(&["get", "deployment", &format!("{}-stock", self.name)]);
    }

    fn sync_by_hand(&self, tag: &str) {
        let set = format!("--set=image.tag={tag}");
        let dry_run =
            ["upgrade", self.name, "charts/stock", "--reuse-values", &set, "--dry-run=server", "--output=json"];
        let rendered: Value = serde_json::from_str(&self.helm(&dry_run)).expect("Helm prints JSON");
        self.sandbox.write("rendered.yaml", rendered["manifest"].as_str().unwrap_or_default());
        self.kubectl(&["apply", "--filename=rendered.yaml", "--dry-run=server"]);
    }

    fn helm(&self, arguments: &[&str]) -> String {
        self.by_hand(self.helm, arguments)
    }

    fn kubectl(&self, arguments: &[&str]) -> String {
        self.by_hand(&Cluster::shared().kubectl, arguments)
    }

    fn by_hand(&self, program: &Path, arguments: &[&str]) -> String {
        Run::of(self.sandbox.program(program).current_dir(self.sandbox.path("")).args(arguments)).ok()
    }
}
