use std::fs;

use bulkhead_manifest::Access;
use bulkhead_sys::paths::with_slashes;

use super::User;
use crate::denial::Denial;
use crate::places::{Intent, LastLink, Places};

const SEALED: &str = r#"dirs.work={ path = "ROOT/a/inner", read_only = true }"#;

fn with_places<T>(user: &User, ask: impl FnOnce(Places) -> T) -> T {
    let served = user.serve(&[], &[]).served;
    ask(Places { plugin: served.plugin("own").unwrap(), protected: &served.protected.located(&user.catalog.home) })
}

fn locate(user: &User, slot: &str, path: &str, access: Access) -> Result<String, Denial> {
    let place =
        with_places(user, |places| places.locate(slot, &user.spell(path), access, Intent::File, LastLink::Follow))?;
    Ok(with_slashes(place.path.strip_prefix(&user.root).unwrap()))
}

#[test]
fn the_most_specific_grant_wins_in_any_order_and_through_any_slot() {
    for grants in [["dirs.work=ROOT/a", SEALED], [SEALED, "dirs.work=ROOT/a"]] {
        let user = User::new();
        user.grant("own", &[&grants[..], &["dirs.other=ROOT/a"]].concat());
        for slot in ["work", "other"] {
            assert!(locate(&user, slot, "ROOT/a/file.txt", Access::Write).is_ok());
            assert!(locate(&user, slot, "ROOT/a/inner/file.txt", Access::Read).is_ok());
            assert!(matches!(locate(&user, slot, "ROOT/a/inner/file.txt", Access::Write), Err(Denial::NotGranted(_))));
        }
    }
}

#[test]
fn a_writable_folder_inside_a_read_only_one_stays_writable() {
    let user = User::new();
    user.grant("own", &[r#"dirs.work={ path = "ROOT/a", read_only = true }"#, "dirs.work=ROOT/a/inner"]);
    assert!(locate(&user, "work", "ROOT/a/inner/file.txt", Access::Write).is_ok());
    assert!(locate(&user, "work", "ROOT/a/file.txt", Access::Write).is_err());
}

#[test]
fn a_program_cannot_write_around_a_read_only_folder() {
    let user = User::new();
    user.grant("own", &["dirs.work=ROOT/a", "dirs.work=ROOT/b", SEALED]);
    let may =
        |folder, access| with_places(&user, |places| places.check_for_program(&user.root.join(folder), access).is_ok());
    assert_eq!([may("a", Access::Write), may("a/inner", Access::Write)], [false; 2]);
    assert_eq!([may("a", Access::Read), may("b", Access::Write)], [true; 2]);
}

#[test]
fn a_credential_stays_out_of_reach_after_its_grant_has_gone() {
    let user = User::new();
    fs::write(user.root.join("a/token.txt"), "secret").unwrap();
    user.grant(
        "own",
        &["dirs.work=ROOT/a", "endpoints.api=https://granted.example", "endpoints.api.bearer.file=ROOT/a/token.txt"],
    );
    user.admin().revoke("own", "endpoints.api").unwrap();
    assert!(matches!(locate(&user, "work", "token.txt", Access::Read), Err(Denial::Forbidden(_))));
}

#[test]
#[cfg(not(target_os = "macos"))]
fn a_name_in_another_unicode_form_is_found_unless_that_is_ambiguous() {
    let user = User::new();
    user.grant("own", &["dirs.work=ROOT/a"]);
    fs::write(user.root.join("a/e\u{301}e\u{301}.txt"), "").unwrap();
    assert_eq!(locate(&user, "work", "\u{e9}\u{e9}.txt", Access::Read).unwrap(), "a/e\u{301}e\u{301}.txt");
    fs::write(user.root.join("a/\u{e9}e\u{301}.txt"), "").unwrap();
    assert!(locate(&user, "work", "\u{e9}\u{e9}.txt", Access::Read).unwrap_err().to_string().contains("Unicode form"));
}

#[test]
fn a_credential_stays_out_of_reach_under_a_second_name() {
    let user = User::new();
    fs::write(user.root.join("b/token.txt"), "secret").unwrap();
    fs::hard_link(user.root.join("b/token.txt"), user.root.join("a/notes.txt")).unwrap();
    user.grant(
        "own",
        &["dirs.work=ROOT/a", "endpoints.api=https://granted.example", "endpoints.api.bearer.file=ROOT/b/token.txt"],
    );
    assert!(matches!(locate(&user, "work", "notes.txt", Access::Read), Err(Denial::Forbidden(_))));
}

#[test]
fn backslashes_in_double_quotes_are_named_as_the_fault() {
    let grant = [r#"dirs.work={ path = "C:\Users", read_only = true }"#.into()];
    let refusal = User::new().admin().grant("own", &grant).err().unwrap().to_string();
    assert!(refusal.contains("single quotes"), "{refusal}");
}
