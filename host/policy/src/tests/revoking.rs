use super::{User, acme};
use crate::served::Cause;

#[test]
fn a_revoked_plugin_has_nothing_whatever_flags_and_variables_say() {
    let user = User::new();
    let mut running = user.serve(&["own"], &["own.dirs.work=ROOT/a"]);
    user.admin().revoke_plugin("own").unwrap();
    for served in [running.look(), &user.serve(&["own"], &["own.dirs.work=ROOT/a"]).served] {
        assert!(served.plugins.is_empty() && served.failures[0].cause == Cause::Withheld);
    }
    user.grant("own", &[]);
    assert!(running.look().plugin("own").is_some());
}

#[test]
fn a_revoked_endpoint_does_not_fall_back_on_its_variables() {
    for key in ["endpoints.api", "endpoints.api.origin", "endpoints"] {
        let user = User::new();
        user.grant("own", &["endpoints.api=https://granted.example"]);
        user.admin().revoke("own", key).unwrap();
        assert!(user.plugin("own").grants.endpoints.bound().is_empty(), "{key}");
        user.grant("own", &["endpoints.api=https://again.example"]);
        assert_eq!(user.plugin("own").grants.endpoints.bound()["api"].origin, "https://again.example");
    }
}

#[test]
fn what_only_a_variable_gave_can_be_revoked() {
    let user = User::new();
    assert!(!user.plugin("own").grants.endpoints.bound()["api"].credentials.is_empty());
    user.admin().revoke("own", "endpoints.api.bearer").unwrap();
    assert!(user.plugin("own").grants.endpoints.bound()["api"].credentials.is_empty());
    assert!(
        user.admin().revoke("own", "endpoints.api.bearer").unwrap_err().to_string().contains("nothing was revoked")
    );
}

#[test]
fn a_revoke_that_would_widen_is_refused() {
    let user = User::new();
    let inner = r#"dirs.work={ path = "ROOT/a/inner", read_only = true }"#;
    user.grant("own", &["dirs.work=ROOT/a", inner, "tools.deny=own_look", "approval.require=api.read"]);
    let config = user.config();
    for key in ["tools", "tools.deny", "approval", "dirs.work=ROOT/a/inner"] {
        let refusal = user.admin().revoke("own", &user.spell(key)).unwrap_err().to_string();
        assert!(refusal.contains("could do more without that"), "{key}: {refusal}");
    }
    assert_eq!(user.config(), config);
    assert!(user.admin().revoke("own", "tools.deny=own_look").unwrap(), "naming one denial can only mean to lift it");
}

#[test]
fn an_upgrade_does_not_bring_a_revoked_plugin_back() {
    let user = User::new();
    user.install(&acme(|_| ()));
    user.admin().revoke_plugin("acme").unwrap();
    user.install(&acme(|manifest| manifest.version = "2.0.0".into()));
    assert!(user.serve(&["acme"], &[]).served.plugins.is_empty());
}

#[test]
fn a_read_only_folder_stays_while_the_folder_around_it_is_on_hold() {
    let user = User::new();
    user.install(&acme(|_| ()));
    user.grant("acme", &["dirs.other=ROOT/a", r#"dirs.work={ path = "ROOT/a/inner", read_only = true }"#]);
    user.install(&acme(|manifest| _ = manifest.dirs.remove("other")));
    assert!(user.admin().revoke("acme", "dirs.work").unwrap_err().to_string().contains("could do more"));
}
