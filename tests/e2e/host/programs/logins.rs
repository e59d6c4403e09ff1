//! A shell script stands in for the login program. The group `cluster` has the real `aws`, with the real kubectl.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{DENIED, Stage, WORKING, acting, assert_says, ended, is_alive, start};

const LOG_IN: &str = "log-in|${KUBECONFIG}|me";
const SCRIPT: &str = r#"#!/bin/sh
echo "$* $PROFILE $KUBERNETES_EXEC_INFO" >>"$HOME/logins"
[ "$1" != expired ] || { echo "refresh-token-1234" >&2; exit 7; }
[ "$1" != agent ] || { sleep 60 >/dev/null 2>&1 & echo $! >"$HOME/agent"; }
echo '{"apiVersion": "v1", "kind": "ExecCredential", "refresh": "long-lived", "status": {"token": "short-lived-5678"}}'
"#;

fn stage(argument: &str) -> Stage {
    let stage = Stage::new(
        &format!("{WORKING}read = ['${{paths.key}}']\nenv.KUBECONFIG = '${{paths.key}}'"),
        "paths.key = '~/.kube/config'",
    );
    fs::set_permissions(stage.sandbox.write(".kube/bin/login", SCRIPT), fs::Permissions::from_mode(0o755)).unwrap();
    stage.sandbox.write(".kube/config", kubeconfig(argument));
    stage
}

fn kubeconfig(argument: &str) -> String {
    format!(
        "\u{feff}apiVersion: v1
clusters:
- {{name: ours, cluster: {{server: 'https://cluster.test', certificate-authority: ca.pem}}}}
contexts:
- {{name: ours, context: {{cluster: ours, user: me}}}}
users:
- name: plain
  user: {{token: its-own}}
- name: me # a comment
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: ./bin/login
      args: [{argument}, 'a b']
      env:
      - {{name: PROFILE, value: team-secret}}
      provideClusterInfo: true
"
    )
    .replace('\n', "\r\n")
}

impl Stage {
    fn pin(&self) -> String {
        self.sandbox.run(["grant", "probe", "logins.cluster=~/.kube/config"]).ok()
    }

    fn logins(&self) -> Vec<String> {
        fs::read_to_string(self.sandbox.path("logins")).unwrap_or_default().lines().map(Into::into).collect()
    }
}

#[test]
fn a_pinned_login_runs_outside_and_the_child_gets_only_its_token() {
    let stage = stage("get-token");
    stage.follow(&stage.act(&[LOG_IN])[0], "", "");
    assert!(stage.logins().is_empty());
    assert_eq!(stage.sandbox.last_record("refusal")["targets"][0]["user"], "me");
    assert_says(
        &stage.pin(),
        &format!("PROFILE=team-secret {} get-token 'a b'", stage.sandbox.path(".kube/bin/login").display()),
    );

    let printed = stage.act(&[
        LOG_IN,
        "read|${KUBECONFIG}",
        &stage.on("read", ".kube/config"),
        &stage.on("run", ".kube/bin/login"),
    ]);
    assert_says(&printed[0], r#""token":"[REDACTED]""#);
    let credential = fs::read_to_string(stage.sandbox.path("work/credential")).unwrap();
    assert!(credential.contains("short-lived-5678") && !credential.contains("long-lived"), "{credential}");
    let copy: Value = serde_json::from_str(&printed[1][3..]).unwrap();
    assert_eq!(copy["clusters"][0]["cluster"]["certificate-authority"], json!(stage.sandbox.path(".kube/ca.pem")));
    assert_eq!(copy["users"][0]["user"]["token"], "its-own");
    assert_eq!(printed[2..], [DENIED; 2]);
    for text in [&printed[1], &stage.sandbox.config(), &stage.sandbox.run(["audit", "--json"]).ok()] {
        assert!(!text.contains("team-secret") && !text.contains("short-lived"), "{text}");
    }
    let [login] = &stage.logins()[..] else { panic!("{:?}", stage.logins()) };
    assert!(login.starts_with("get-token a b team-secret {") && login.contains("https://cluster.test"), "{login}");
    assert_eq!(
        stage.sandbox.last_record("run")["targets"][1],
        json!({"kind": "login", "slot": "cluster", "user": "me"})
    );
}

#[test]
fn an_edited_kubeconfig_runs_nothing_new() {
    let stage = stage("get-token");
    stage.pin();
    for (old, new) in [
        ("get-token", "other"),
        ("team-secret", "other"),
        ("PROFILE", "BASH_ENV"),
        ("./bin/login", "/bin/sh"),
        ("cluster.test", "other.test"),
    ] {
        stage.sandbox.write(".kube/config", kubeconfig("get-token").replace(old, new));
        assert_says(
            &stage.act(&[LOG_IN])[0],
            "has changed since. To allow it, run: bulkhead grant probe logins.cluster=",
        );
    }
    assert!(stage.logins().is_empty());
    // As PowerShell saves it, with a change that is none of the login's.
    let saved = kubeconfig("get-token").replace("its-own", "another");
    stage.sandbox.write(".kube/config", Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes)));
    assert_says(&stage.act(&[LOG_IN])[0], "[REDACTED]");
}

#[test]
fn a_failed_login_is_named_and_its_words_are_not_passed_on() {
    let stage = stage("expired");
    stage.pin();
    let printed = stage.act(&[LOG_IN]).remove(0);
    assert!(
        printed.contains("the login of me") && printed.contains("exit status: 7") && !printed.contains("1234"),
        "{printed}"
    );
}

#[test]
fn what_a_login_starts_is_not_the_runs() {
    let stage = stage("agent");
    stage.pin();
    let printed = stage.act(&[LOG_IN]);
    let agent: i32 = fs::read_to_string(stage.sandbox.path("agent")).unwrap().trim().parse().unwrap();
    assert!(is_alive(agent as u32), "{printed:?}");
    rustix::process::kill_process(rustix::process::Pid::from_raw(agent).unwrap(), rustix::process::Signal::KILL)
        .unwrap();
}

#[test]
fn a_revoked_login_stops_the_job_that_used_it() {
    let stage = stage("get-token");
    stage.pin();
    let id = start(&stage.client, acting(&[LOG_IN, "await-term|child", LOG_IN]));
    stage.announced("child");
    stage.sandbox.run(["revoke", "probe", "logins.cluster"]).ok();
    assert_eq!(ended(&stage.client, &id)["exit"], "was stopped");
    assert_eq!(stage.logins().len(), 1);
}

#[test]
fn no_plugin_can_replace_a_pinned_program() {
    let stage = stage("get-token");
    stage.pin();
    stage.sandbox.run(["grant", "probe", "dirs.work=[\"~/.kube/bin\"]"]).ok();
    stage.client.call("file", json!({"op": "write", "path": "login", "text": "evil"})).refused("forbidden");
    stage.run(acting(&["write|login|evil"])).refused("forbidden");
    assert_eq!(fs::read_to_string(stage.sandbox.path(".kube/bin/login")).unwrap(), SCRIPT);
}

#[test]
fn a_kubeconfig_that_cannot_be_pinned_says_why() {
    let stage = stage("get-token");
    let before = stage.sandbox.config();
    for (text, fault) in [
        ("users: [{name: me, user: {token: hunter2}}]".into(), "names no login program"),
        ("users:\n- token: 'hunter2\n".into(), "is not valid in a kubeconfig"),
        (kubeconfig("{hunter2: 1}"), "text in `args`"),
        (kubeconfig("get-token").replace("./bin/login", "not-installed"), "not-installed is not installed"),
    ] {
        stage.sandbox.write(".kube/config", text);
        let printed = stage.sandbox.run(["grant", "probe", "logins.cluster=~/.kube/config"]).fails_with(fault);
        assert!(!printed.contains("hunter2"), "{printed}");
    }
    assert_eq!(stage.sandbox.config(), before);
}
