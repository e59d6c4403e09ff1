use std::fs;

use bulkhead_manifest::Manifest;
use bulkhead_sys::paths::entries_named;

use super::{User, acme};

fn user_with_grants() -> User {
    let user = User::new();
    user.install(&acme(|_| ()));
    let endpoint = ["endpoints.api=https://granted.example", "endpoints.api.bearer.env=KEY"];
    user.grant(
        "acme",
        &[&["dirs.work=ROOT/a", "dirs.work=ROOT/b", "programs.child=/bin/true"], &endpoint[..]].concat(),
    );
    user
}

fn wider(manifest: &mut Manifest) {
    manifest.dirs.get_mut("work").unwrap().suffixes.clear();
    manifest.endpoints.get_mut("api").unwrap().routes.get_mut("read").unwrap().path = "/**".into();
}

#[test]
fn a_default_that_opens_a_shape_is_held() {
    let user = user_with_grants();
    user.install(&acme(|manifest| manifest.settings.get_mut("risky").unwrap().default = Some(true.into())));
    assert_eq!(user.held(), ["settings.risky"]);
    let plugin = user.plugin("acme");
    let when = &plugin.manifest().programs["child"].shapes["risky"].when;
    assert!(plugin.grants.settings.check(when, "it", &plugin.advisor).unwrap_err().to_string().contains("is on hold"));
}

#[test]
fn a_tool_that_drops_a_claim_is_held() {
    let user = user_with_grants();
    user.install(&acme(|manifest| manifest.tools[0].read_only = false));
    assert_eq!(user.held(), ["tools.acme_look"]);
}

#[test]
fn lifting_shows_what_is_new_and_leaves_the_config_as_it_is() {
    let user = user_with_grants();
    let (config, before) = (user.config(), user.plugin("acme"));
    user.install(&acme(wider));
    assert_eq!(user.held(), ["dirs.work", "endpoints.api"]);
    let lifted = user.admin().lift("acme", &["dirs.work".into()]).unwrap().lifted;
    assert_eq!(Vec::from_iter(lifted.into_values()), [["write any file"]]);
    assert_eq!(user.held(), ["endpoints.api"]);
    user.admin().lift("acme", &[]).unwrap();
    let after = user.plugin("acme");
    assert_eq!(after.grants.dirs, before.grants.dirs);
    assert_eq!(after.grants.endpoints.bound()["api"].credentials, before.grants.endpoints.bound()["api"].credentials);
    assert_eq!(user.config(), config);
}

#[test]
fn granting_one_folder_of_a_held_slot_brings_back_that_one_and_deletes_no_other() {
    let user = user_with_grants();
    user.install(&acme(wider));
    user.grant("acme", &["dirs.work=ROOT/a"]);
    assert_eq!(user.plugin("acme").grants.dirs.of("work").len(), 1);
    user.admin().lift("acme", &[]).unwrap();
    assert_eq!(user.plugin("acme").grants.dirs.of("work").len(), 2);
}

#[test]
fn the_version_that_was_granted_works_again_at_once() {
    let narrower = |manifest: &mut Manifest| _ = manifest.endpoints.get_mut("api").unwrap().routes.remove("launch");
    for change in [wider, narrower] {
        let user = user_with_grants();
        let before = user.plugin("acme");
        user.install(&acme(change));
        user.install(&acme(|_| ()));
        assert!(user.plugin("acme") == before);
    }
}

#[test]
fn a_record_that_is_damaged_or_lost_holds_everything() {
    for damage in [|file| fs::write(file, "{"), fs::remove_file] {
        let user = user_with_grants();
        damage(entries_named(&user.catalog.home.packages(), "acme.held.").remove(0)).unwrap();
        let plugin = user.plugin("acme");
        assert!(plugin.targets().is_empty() && plugin.manifest().tools.iter().all(|tool| !plugin.offers(tool)));
        user.admin().lift("acme", &[]).unwrap();
        assert_eq!(user.plugin("acme").targets().len(), 4);
    }
}

#[test]
fn a_version_comes_back_only_with_the_grants_that_it_had() {
    let user = User::new();
    user.install(&acme(wider));
    user.install(&acme(|_| ()));
    user.grant("acme", &["env=ACME_URL"]);
    user.install(&acme(wider));
    assert_eq!(user.held(), ["dirs.work", "endpoints.api"]);
}

#[test]
fn naming_another_package_does_not_keep_a_granted_version_from_coming_back() {
    let user = User::new();
    user.install(&acme(|_| ()));
    user.grant("acme", &["dirs.work=ROOT/a"]);
    user.install(&acme(|manifest| manifest.dirs.get_mut("work").unwrap().access = bulkhead_manifest::Access::Read));
    user.grant("acme", &["source={ url = 'acme.wasm', version = '1.0.0', digest = '0' }"]);
    user.install(&acme(|_| ()));
    assert_eq!(user.held(), [""; 0]);
}
