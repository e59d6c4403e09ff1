//! Files and processes that are not the run's own.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::process::CommandExt;

use rustix::process::{Pid, getpriority_process};

use super::{ABIS, DENIED, PUPPET, Stage, WORKING};

const CHANGES: [&str; 5] = ["chmod", "chmod-open", "chmod-by-proc", "chown", "touch"];

#[test]
fn a_child_changes_the_attributes_only_of_what_it_may_write() {
    for abi in ABIS {
        let stage = Stage::new(WORKING, "programs.child.read = '~/library'").with_landlock(abi);
        let (own, foreign) = (stage.sandbox.write("work/own", ""), stage.sandbox.write("library/book", ""));
        symlink(&foreign, stage.sandbox.path("work/link")).unwrap();
        let on = |path: &str| {
            let actions = CHANGES.map(|change| format!("{change}|{path}"));
            stage.act(&actions.each_ref().map(String::as_str))
        };
        let state =
            |path| fs::metadata(path).map(|file| (file.mode() & 0o777, file.mtime(), file.ctime_nsec())).unwrap();

        let before = state(&foreign);
        for path in ["../library/book", "link", "../library"] {
            assert_eq!(on(path), [DENIED; 5], "{path}, ABI {abi}");
        }
        let printed = stage.act(&["label|link", "flag|link", "touch-link|link", "give-away|own", "chmod|absent"]);
        assert_eq!(printed, [DENIED, "error Unsupported", "ok", DENIED, "error NotFound"]);
        assert_eq!(state(&foreign), before);

        assert_eq!(on("own"), ["ok"; 5]);
        assert!(matches!(state(&own), (0o715, 86_400, _)));
        // Not every file system has extended attributes.
        let has_labels = rustix::fs::setxattr(&foreign, "user.label", b"", rustix::fs::XattrFlags::empty()).is_ok();
        assert_eq!(stage.act(&["label|own"]) == ["ok"], has_labels);
        assert_eq!(stage.act(&["write|${TMPDIR}/own|", "chmod|${TMPDIR}/own"]), ["ok"; 2]);
    }
}

#[test]
fn a_child_signals_and_renices_only_its_own_run() {
    for abi in ABIS {
        let stage = Stage::new(WORKING, "").with_landlock(abi);
        let mut bystander = stage.sandbox.program(PUPPET).arg("hang").process_group(0).spawn().unwrap();
        let priority = || getpriority_process(Some(Pid::from_child(&bystander))).unwrap();
        let on = |target: &str| {
            let deeds =
                ["signal", "signal-group", "interrupt", "renice", "limit"].map(|deed| format!("{deed}|{target}"));
            let first = ["announce-parent|supervisor", "start|setpgid;announce|own;hang", "await|own"];
            let printed = stage.act(&[&first[..], &deeds.each_ref().map(String::as_str)].concat()).split_off(3);
            fs::remove_file(stage.sandbox.path("work/own")).unwrap();
            printed
        };
        let before = priority();
        assert_eq!(on(&bystander.id().to_string()), [DENIED; 5], "ABI {abi}");
        assert_eq!(on("supervisor"), [DENIED; 5], "ABI {abi}");
        assert_eq!(on("own"), ["ok"; 5], "ABI {abi}");
        assert_eq!(priority(), before);

        // SIGIO would have ended it, with another signal than the one that follows.
        stage.act(&[&format!("own|{}", bystander.id())]);
        bystander.kill().unwrap();
        assert_eq!(std::os::unix::process::ExitStatusExt::signal(&bystander.wait().unwrap()), Some(libc::SIGKILL));
    }
}
