use super::{User, acme, manifest};

#[test]
fn a_newcomer_takes_no_name_from_what_is_served() {
    let tool = acme(|manifest| manifest.tools[0].name = "own_look".into());
    let resource = acme(|manifest| manifest.resources[0].uri = "own://{kind}/{id}".into());
    for newcomer in [tool, resource] {
        let user = User::new();
        assert!(user.install(&newcomer).unwrap().contains("grant acme prefix=acme_"));
        user.grant("acme", &[]);
        let served = user.serve(&[], &[]).served;
        assert!(served.plugin("own").is_some() && served.plugin("acme").is_none());
        user.grant("acme", &["prefix=acme_"]);
        assert_eq!(user.serve(&[], &[]).served.plugins.len(), 2);
    }
}

#[test]
fn an_upgrade_takes_no_name_from_a_plugin_that_came_later() {
    let user = User::new();
    user.install(&acme(|_| ()));
    user.install(&manifest("later"));
    let refusal = user.try_install(&acme(|manifest| manifest.tools[0].name = "later_look".into())).unwrap_err();
    assert!(refusal.to_string().contains("later would no longer be served"), "{refusal}");
    assert_eq!(user.serve(&[], &[]).served.plugins.len(), 3);
}
