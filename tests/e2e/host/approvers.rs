use std::fs::{self, Permissions};
#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};

use bulkhead_tests::{Run, Sandbox, program};

use super::approvals::Setup;
use super::assert_says;

#[test]
fn a_key_has_a_passphrase_by_default() {
    let setup = Setup::without_approver("");
    let sandbox = &setup.sandbox;
    assert_says(&setup.guarded().refused("policy_denied"), "bulkhead approver init");
    let init = |again| {
        Run::on_terminal(sandbox.command(["approver", "init"]), &[("New passphrase", "open sesame"), ("Repeat", again)])
    };
    init("open barley").fails_with("differ");
    init("open sesame").ok();
    assert_says(&fs::read_to_string(sandbox.home().join("keys/approver.pem")).unwrap(), "BEGIN ENCRYPTED PRIVATE KEY");
    sandbox.run(["approver", "init", "second", "--no-passphrase"]).fails_with("is not overwritten");

    let reference = setup.ask();
    let approve = |passphrase| {
        Run::on_terminal(
            sandbox.command(["approve", &reference]),
            &[(Sandbox::APPROVAL_PROMPT, "approve"), ("Passphrase", passphrase)],
        )
    };
    approve("open barley").fails_with("passphrase is wrong");
    setup.ask();
    approve("open sesame").ok();
    setup.guarded().ok();
}

#[test]
#[ignore = "slow group programs: needs openssl"]
fn keys_go_both_ways_with_openssl() {
    let openssl = program("openssl");
    let setup = Setup::new("");
    let sandbox = &setup.sandbox;
    let openssl = |arguments: &str| Run::of(sandbox.program(&openssl).args(arguments.split(' '))).ok();
    let ours = fs::read_to_string(sandbox.home().join("approvers/owner.pub")).unwrap();
    assert_eq!(openssl("pkey -in .bulkhead/keys/approver.pem -pubout"), ours);

    openssl("genpkey -algorithm ed25519 -aes256 -pass pass:sesame -out ann.pem");
    sandbox.write("ann.pub", openssl("pkey -in ann.pem -passin pass:sesame -pubout").replace('\n', "\r\n"));
    let reference = setup.ask();
    let approve = || {
        let command = sandbox.command(["approve", &reference, "--key", "ann.pem"]);
        Run::on_terminal(command, &[(Sandbox::APPROVAL_PROMPT, "approve"), ("Passphrase", "sesame")])
    };
    approve().fails_with("not an approver's key");
    sandbox.run(["approver", "add", "ann", "ann.pem"]).fails_with("is a private key");
    sandbox.run(["approver", "add", "../ann", "ann.pub"]).fails_with("name");
    sandbox.run(["approver", "add", "ann", "ann.pub"]).ok();
    approve().ok();
    setup.guarded().ok();
    assert_eq!(sandbox.run(["audit", "--outcome", "redeemed", "--json"]).json()[0]["approver"], "ann");
}

#[test]
fn removing_an_approver_voids_their_proofs() {
    let setup = Setup::new("");
    assert_eq!(setup.sandbox.run(["approver", "list", "--json"]).json()[0]["name"], "owner");
    setup.sandbox.approve(&setup.ask());
    setup.sandbox.run(["approver", "remove", "ownr"]).fails_with("`owner`");
    setup.sandbox.run(["approver", "remove", "owner"]).ok();
    assert_says(&setup.guarded().refused("approval_invalid"), "not an approver");
    setup.assert_sent(0);
}

#[test]
#[cfg(unix)]
fn open_modes_and_links_fail_closed() {
    let setup = Setup::new("");
    let (reference, home) = (setup.ask(), setup.sandbox.home());
    setup.sandbox.approve_with(&reference, &["--ttl-seconds", "300"]);
    let with_fault = |name: &str, check: &dyn Fn(&str)| {
        let (path, moved) = (home.join(name), home.join("moved"));
        let mode = fs::metadata(&path).unwrap().permissions();
        fs::set_permissions(&path, Permissions::from_mode(mode.mode() | 0o040)).unwrap();
        check("open to other users");
        fs::set_permissions(&path, mode).unwrap();
        fs::rename(&path, &moved).and_then(|()| symlink(&moved, &path)).unwrap();
        check("symbolic link");
        fs::remove_file(&path).and_then(|()| fs::rename(&moved, &path)).unwrap();
    };
    let proof = format!("approvals/signed/{reference}");
    for state in ["approvals", "approvals/used", "approvals/salt", &proof, "approvers", "approvers/owner.pub"] {
        with_fault(state, &|words| assert_says(&setup.guarded().refused("policy_denied"), words));
    }
    with_fault("keys/approver.pem", &|words| _ = setup.sandbox.run(["approve", &reference]).fails_with(words));
    setup.assert_sent(0);
    setup.guarded().ok();
}
