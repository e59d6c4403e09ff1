//! One real etcd, API server and controller manager on loopback, shared by all tests. There is no
//! node, so a pod is ready only when a test says so.

use std::fs::{self, File};
use std::io::{PipeReader, PipeWriter};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::thread::sleep;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD as BASE64, URL_SAFE_NO_PAD};
use rcgen::DnType;
use serde_json::{Value, json};

use crate::web::{Authority, Request, Response, Server};
use crate::{Run, program};

/// A static is never dropped. So each program has a shell beside it that waits on a pipe, which closes
/// however the test process ends.
const KEEPER: &str = r#"
"$@" </dev/null & server=$!
read -r _
kill -KILL "$server"; wait; rm -rf "$0""#;

/// Made up.
pub const AWS_KEY_ID: &str = "AKIAMADEUPFORTESTS00";

pub struct Cluster {
    pub address: SocketAddr,
    pub authority: Authority,
    pub kubectl: PathBuf,
    folder: PathBuf,
    token_reviewer: Server,
    _lifeline: PipeWriter,
}

impl Cluster {
    pub fn shared() -> &'static Self {
        static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(64));
        &CLUSTER
    }

    /// For what takes two clusters, or would disturb the tests on the first.
    pub fn second() -> &'static Self {
        static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(128));
        &CLUSTER
    }

    fn start(network: u8) -> Self {
        let [etcd, api_server, controllers, kubectl] =
            ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"].map(program);
        // An address of this process's own, so that no other test takes a port before its server does.
        let [_, high, middle, low] = std::process::id().to_be_bytes();
        let host = Ipv4Addr::new(127, network + high, middle, low);
        let free = [(); 3].map(|()| TcpListener::bind((host, 0)).unwrap());
        let [address, clients, peers] = free.map(|listener| listener.local_addr().unwrap());
        let folder = tempfile::Builder::new().prefix("bulkhead-cluster-").tempdir().unwrap().keep();
        let (lifeline, _lifeline) = std::io::pipe().unwrap();
        let cluster = Self {
            address,
            authority: Authority::new(),
            kubectl,
            folder,
            token_reviewer: Server::start(review_token),
            _lifeline,
        };

        let (certificate, key) = cluster.authority.issue_at(host, &[(DnType::CommonName, "api")]);
        let admin = cluster.kubeconfig(cluster.admin()).to_string();
        let mut reviewer = cluster.kubeconfig(json!({}));
        reviewer["clusters"][0]["cluster"] = json!({"server": cluster.token_reviewer.origin()});
        let files = [
            ("reviewer", reviewer.to_string()),
            ("ca", cluster.authority.pem()),
            ("api.crt", certificate.pem()),
            ("api.key", key.serialize_pem()),
            ("admin", admin),
        ];
        for (name, contents) in files {
            fs::write(cluster.folder.join(name), contents).unwrap();
        }
        cluster.keep(&etcd, &lifeline, &format!(
            "--name=test --data-dir=data --listen-client-urls=http://{clients} --advertise-client-urls=http://{clients} \
             --listen-peer-urls=http://{peers} --initial-advertise-peer-urls=http://{peers} \
             --initial-cluster=test=http://{peers}"
        ));
        cluster.keep(
            &api_server,
            &lifeline,
            &format!(
                "--etcd-servers=http://{clients} --bind-address={host} --advertise-address={host} --secure-port={} \
             --external-hostname={host} --endpoint-reconciler-type=none --cert-dir=. --tls-cert-file=api.crt \
             --tls-private-key-file=api.key --client-ca-file=ca --anonymous-auth=false --authorization-mode=RBAC \
             --service-account-issuer=https://{address} --service-account-key-file=api.crt \
             --service-account-signing-key-file=api.key --service-cluster-ip-range=127.1.0.0/22 \
             --authentication-token-webhook-config-file=reviewer --disable-admission-plugins=ServiceAccount",
                address.port()
            ),
        );
        eventually(|| {
            let log = fs::read_to_string(cluster.folder.join("kube-apiserver.log")).unwrap();
            assert!(!log.contains("command failed") && !log.contains("\nF"), "{log}");
            (Run::of(cluster.as_admin(&cluster.kubectl).args(["get", "--raw=/readyz"])).code == Some(0)).then_some(())
        });
        let flags = "--kubeconfig=admin --secure-port=0 --leader-elect=false \
                     --controllers=deployment,replicaset,namespace";
        cluster.keep(&controllers, &lifeline, flags);
        cluster
    }

    #[allow(clippy::zombie_processes, reason = "it ends after this process")]
    fn keep(&self, program: &Path, lifeline: &PipeReader, flags: &str) {
        let log = File::create(self.folder.join(program.file_name().unwrap()).with_extension("log")).unwrap();
        let mut command = Command::new("/bin/sh");
        command.args(["-c", KEEPER]).arg(&self.folder).arg(program).args(flags.split_whitespace());
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir(&self.folder);
        command.stdin(lifeline.try_clone().unwrap()).stdout(log.try_clone().unwrap()).stderr(log);
        // Ctrl-C must end the tests alone, or the shell would not live to clean up.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command.spawn().unwrap();
    }

    /// Helm or kubectl with every right, as an operator would run it.
    pub fn as_admin(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", &self.folder).env("KUBECONFIG", self.folder.join("admin"));
        command
    }

    pub fn admin(&self) -> Value {
        user(&self.authority, &[(DnType::OrganizationName, "system:masters"), (DnType::CommonName, "admin")])
    }

    pub fn kubeconfig(&self, user: Value) -> Value {
        let server = json!({
            "server": format!("https://{}", self.address),
            "tls-server-name": "localhost",
            "certificate-authority-data": BASE64.encode(self.authority.pem()),
        });
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": user}],
        })
    }
}

/// The time limit only turns a hang into a failure.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(400), "gave up waiting");
        sleep(Duration::from_millis(250) + start.elapsed() / 20);
    }
}

/// The `user` of a kubeconfig.
pub fn user(authority: &Authority, subject: &[(DnType, &str)]) -> Value {
    let (certificate, key) = authority.issue(subject);
    json!({
        "client-certificate-data": BASE64.encode(certificate.pem()),
        "client-key-data": BASE64.encode(key.serialize_pem()),
    })
}

/// Stands in for EKS, which would send the signed request inside the token on to AWS. This only reads whose it is.
fn review_token(request: &Request) -> Response {
    let mut review = request.json();
    let signed = review["spec"]["token"]
        .as_str()
        .and_then(|token| URL_SAFE_NO_PAD.decode(token.strip_prefix("k8s-aws-v1.")?).ok());
    let is_known = signed.is_some_and(|url| String::from_utf8_lossy(&url).contains(AWS_KEY_ID));
    review["status"] = json!({"authenticated": is_known, "user": {"username": "aws", "groups": ["system:masters"]}});
    Response::new(200).json(review)
}
