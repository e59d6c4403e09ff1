//! Runs the tests of confinement on Debian 12's own kernel, as an ordinary user.

mod machine;

use std::fs;
use std::path::{Path, PathBuf};

use bulkhead_tests::{Sandbox, assert_says, binary, program};

use crate::muppy::shop::Shop;
use crate::muppy::site::{self, Site};
use machine::{FORWARDED, Machine};

/// The last three run each plugin's program.
const IN_THE_GUEST: [&str; 16] = [
    "kernel::this_is_debians_kernel",
    "host::programs::confinement::",
    "host::programs::network::",
    "host::programs::outsiders::",
    "host::programs::kernels::",
    "host::programs::proxy::the_proxy",
    "host::programs::logins::a_pinned_login",
    "host::programs::lifetime::all_descendants_end",
    "host::programs::lifetime::a_runs_processes_share",
    "host::programs::admins::a_run_ends",
    "host::programs::admins::an_edit_by_hand_stops_a_job",
    "host::programs::logins::an_edited_kubeconfig",
    "containment::links::a_program_cannot_redirect",
    "kernel::muppy_deploys",
    "papio::batches::a_batch_reports_where_each_work_went",
    "copperhead::changes::stand_in::a_change_is_verified_and_committed",
];
const SYSTEM_PROGRAMS: [&str; 8] = ["sh", "bash", "cat", "cp", "env", "expr", "git", "sleep"];
/// Where the guest finds what it needs to know of the cluster.
const SITE: &str = "/etc/site";
const CLUSTER: &str = "cluster.test:6443";

#[test]
#[ignore = "slow group kernel: needs qemu, Debian's kernel, Kubernetes and Helm"]
fn programs_are_confined_on_debian_12() {
    let (site, machine) = (Site::new("helm4"), Machine::new());
    let own =
        [env!("CARGO_BIN_EXE_puppet"), env!("CARGO_BIN_EXE_papio-stand-in"), env!("CARGO_BIN_EXE_copperhead-stand-in")];
    let system = SYSTEM_PROGRAMS.map(|name| Path::new("/usr/bin").join(name));
    let tests = std::env::current_exe().unwrap();
    own.map(PathBuf::from)
        .iter()
        .chain(&system)
        .chain([&binary(), &tests])
        .for_each(|file| machine.add_program(file, file));
    for (name, script) in [("helm", program("helm4")), ("kubectl", program("kubectl"))] {
        machine.add_program(&wrapped_by(&script), &Path::new("/usr/local/bin").join(name));
    }
    machine.add(&site::example_chart(), &site::example_chart());
    let mut kubeconfig = site.cluster.kubeconfig(site.cluster.admin());
    kubeconfig["clusters"][0]["cluster"]["server"] = format!("https://{CLUSTER}").into();
    machine.write(&format!("{SITE}/kubeconfig"), &kubeconfig.to_string());
    machine.write(&format!("{SITE}/namespace"), &site.namespace);
    let names = [
        ("service.test", "10.0.2.15"),
        ("other.test", "10.0.2.15"),
        ("turncoat.test", "127.0.0.1"),
        ("cluster.test", FORWARDED),
    ];

    let command = format!("{} --include-ignored --color never {}", tests.display(), IN_THE_GUEST.join(" "));
    let console = machine.run(&command, binary().parent().unwrap(), &names, site.cluster.address);
    println!("{console}");
    assert_says(&console, "test result: ok.");
    for filter in IN_THE_GUEST {
        assert!(
            console.lines().any(|line| line.starts_with(&format!("test {filter}")) && line.ends_with("... ok")),
            "{filter}"
        );
    }
    assert_eq!(site.revisions(), ["deployed"]);
}

/// The program behind a script of `.ci/install`.
fn wrapped_by(script: &Path) -> PathBuf {
    let text = fs::read_to_string(script).unwrap_or_default();
    text.split_whitespace().skip_while(|word| *word != "exec").nth(1).map_or(script.into(), PathBuf::from)
}

#[test]
#[ignore = "slow group guest: needs the virtual machine of the group kernel"]
fn this_is_debians_kernel_and_no_privileged_user() {
    let setting = |name: &str| fs::read_to_string(Path::new("/proc/sys").join(name)).unwrap();
    assert!(setting("kernel/osrelease").starts_with("6.1."));
    assert_eq!([setting("kernel/yama/ptrace_scope"), setting("user/max_user_namespaces")], ["1\n", "0\n"]);
    assert!(!rustix::process::geteuid().is_root());
}

#[test]
#[ignore = "slow group guest: needs the virtual machine of the group kernel"]
fn muppy_deploys_to_a_cluster_that_it_knows_by_name() {
    let (sandbox, told) = (Sandbox::new(), |name| fs::read_to_string(Path::new(SITE).join(name)).unwrap());
    sandbox.write(".kube/config", told("kubeconfig"));
    site::set_up(&sandbox, [&program("helm"), &program("kubectl")], "6443", &told("namespace"));
    let shop = Shop { client: sandbox.serve(&[]), namespace: told("namespace") };
    assert_says(&shop.ask("get_package_status").refused("PERMISSION_DENIED"), "ports.cluster=cluster.test:PORT");

    sandbox.run(["grant", "muppy", &format!("ports.cluster={CLUSTER}")]).ok();
    shop.sync(&site::web(0));
    shop.completes("install_package");
    assert!(!sandbox.config().contains("accept"));
}
