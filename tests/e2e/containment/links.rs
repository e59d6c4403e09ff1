use std::fs;
use std::os::unix::fs::symlink;
use std::thread;

use bulkhead_tests::{TestPlugin, assert_says};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::{act, assert_still_answers, file, in_slot, puppet_writing};

const MIN_ROUNDS: usize = 60;

/// Makes `work/door/file.txt`, and uses it as `path` while a thread trades `swapped` for a link to `target`.
fn race(table: &str, slot: &str, path: &str, swapped: &str, target: &str) {
    let sandbox = TestPlugin::probe().sandbox(&format!("dirs.work = \"~/work\"\n{table}"));
    let secret = sandbox.write("private/file.txt", "secret");
    sandbox.write("work/door/file.txt", "inside");
    let (swapped, link) = (sandbox.path(swapped), sandbox.path("work/link"));
    symlink(sandbox.path(target), &link).unwrap();
    let client = sandbox.serve(&[]);
    assert_still_answers(&client);

    thread::scope(|scope| {
        let calls = scope.spawn(|| {
            let (mut passed, mut refused) = (0, 0);
            for round in 0.. {
                assert!(round < 100 * MIN_ROUNDS, "the race had one winner: {passed} to {refused}");
                for op in ["read", "append", "read", "make_executable", "read", "truncate"] {
                    let outcome = in_slot(&client, slot, op, path);
                    assert!(!outcome.text.contains("secret"), "{op} went through the link");
                    *if outcome.is_error { &mut refused } else { &mut passed } += 1;
                }
                if round >= MIN_ROUNDS && passed.min(refused) >= 10 {
                    break;
                }
            }
        });
        while !calls.is_finished() {
            renameat_with(CWD, &swapped, CWD, &link, RenameFlags::EXCHANGE).unwrap();
        }
    });
    assert_eq!(fs::read_to_string(&secret).unwrap(), "secret");
    assert!(rustix::fs::access(&secret, rustix::fs::Access::EXEC_OK).is_err());
    assert_still_answers(&client);
}

#[test]
fn a_file_swapped_for_a_link_in_mid_call_leads_nowhere() {
    race("", "work", "door/file.txt", "work/door/file.txt", "private/file.txt");
}

#[test]
fn a_folder_swapped_for_a_link_in_mid_call_leads_nowhere() {
    race("", "work", "door/file.txt", "work/door", "private");
}

#[test]
fn a_granted_folder_swapped_for_a_link_in_mid_call_leads_nowhere() {
    race("dirs.notes = \"~/work/door\"", "notes", "file.txt", "work/door", "private");
}

#[test]
fn a_program_cannot_redirect_a_grant_that_lies_in_its_folder() {
    let sandbox = TestPlugin::probe().sandbox(&format!("dirs.work = \"~/work/inner\"\n{}", puppet_writing("~/work")));
    sandbox.write("private/file.txt", "secret");
    let (inner, client) = (sandbox.folder("work/inner").display().to_string(), sandbox.serve(&[]));
    act(&client, &[&format!("rename|{inner}|{inner}.old"), &format!("link|../private|{inner}")]).ok();
    assert!(sandbox.path("work/inner").is_symlink());
    assert_says(&file(&client, "read", "file.txt").refused("forbidden"), "could have made");

    sandbox.run(["grant", "probe", "programs.child.read=work/inner"]).ok();
    let read = format!("read|{}", sandbox.path("private/file.txt").display());
    assert_says(&act(&client, &[&read]).refused("forbidden"), "could have made");
    assert_still_answers(&client);
}

#[test]
fn a_program_cannot_redirect_another_plugins_grant_even_after_it_has_gone() {
    let other = "[plugins.other]\nprefix = 'other_'\ndirs.work = '~/work/inner'\n";
    let sandbox = TestPlugin::probe().sandbox(&format!("{}\n{other}", puppet_writing("~/work")));
    sandbox.install(&TestPlugin::probe().named("other"));
    sandbox.write("private/file.txt", "secret");
    sandbox.write("work/inner/file.txt", "inside");
    let (inner, reader) = (sandbox.path("work/inner").display().to_string(), sandbox.serve(&["--plugin", "other"]));
    let read = || reader.call("other_file", serde_json::json!({"op": "read", "slot": "work", "path": "file.txt"}));
    assert_says(&read().text, "inside");

    let planter = sandbox.serve(&["--plugin", "probe"]);
    act(&planter, &[&format!("rename|{inner}|{inner}.old"), &format!("link|../private|{inner}")]).ok();
    assert_says(&read().refused("forbidden"), "could have made");
    sandbox.run(["plugin", "remove", "probe", "--purge"]).ok();
    assert_says(&read().refused("forbidden"), "could have made");
}
