use bulkhead_tests::{Sandbox, TestPlugin, assert_says};

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn it_leads_with_what_a_plugin_can_read_change_reach_and_run() {
    let sandbox = TestPlugin::probe().sandbox(
        "dirs.work = [\"/work\", { path = \"/archive\", read_only = true }]\nendpoints.api.origin = \"https://api.example\"",
    );
    let shown = sandbox.run(["plugin", "inspect", "probe"]).ok().replace("C:\\", "/");
    let lead = shown.split("\n\n").nth(1).unwrap();
    let power = |label: &str, next: &str| words(lead.split_once(label).unwrap().1.split(next).next().unwrap());
    assert_says(&power("Reads", "Changes"), "any file in /work any file in /archive (not granted: dirs.library");
    let changes = power("Changes", "Reaches");
    assert!(
        changes.starts_with("any file in /work data at https://api.example") && !changes.contains("/archive"),
        "{changes}"
    );
    assert!(power("Reaches", "Runs").starts_with("https://api.example"), "{lead}");
    assert!(power("Runs", "\n").starts_with("nothing"), "{lead}");

    assert_says(&words(&shown), "dirs.work Wants to read and write a folder: Anything Allows - write any file");
    assert_says(&shown, "  Granted   nothing\n  bulkhead grant probe dirs.library=FOLDER\n");
}

#[test]
fn a_granted_program_shows_all_that_the_admin_has_added_to_it() {
    let sandbox = Sandbox::new();
    sandbox.configure("[plugins.muppy]\nprograms.helm = { path = \"helm\", write = \"/extra\" }\nports.cluster = 6443");
    let shown = words(&sandbox.run(["plugin", "inspect", "muppy"]).ok().replace("C:\\", "/"));
    let (_, changes) = shown.split_once("Changes ").unwrap();
    assert!(changes.starts_with("what helm changes with"), "{changes}");
    for power in
        ["of its command lines /extra, through helm", "Reaches localhost:6443, through its programs", "Runs helm, with"]
    {
        assert_says(changes, power);
    }
}

#[test]
fn every_line_but_a_command_fits_80_columns() {
    let sandbox = Sandbox::new();
    for plugin in ["changex", "copperhead", "muppy", "papio", "parampilot"] {
        let shown = sandbox.run(["plugin", "inspect", plugin]).ok();
        let long: Vec<_> =
            shown.lines().filter(|line| line.chars().count() > 80 && !line.starts_with("  bulkhead ")).collect();
        assert!(long.is_empty(), "{long:#?}");
    }
}
