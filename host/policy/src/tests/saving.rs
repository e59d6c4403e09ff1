use std::fs;

use super::User;
use crate::served::Served;

fn offered(served: &Served) -> Vec<&str> {
    let tools =
        served.plugins.iter().flat_map(|plugin| plugin.manifest().tools.iter().filter(|tool| plugin.offers(tool)));
    tools.map(|tool| tool.name.as_str()).collect()
}

#[test]
fn an_edit_by_hand_narrows_at_once_and_widens_once_it_has_settled() {
    let user = User::new();
    user.grant("own", &["tools.deny=own_look"]);
    let mut server = user.serve(&[], &[]);
    user.save("[plugins.own]\ntools.deny = 'own_change'");
    assert!(offered(server.look()).is_empty());
    assert_eq!(offered(server.settle()), ["own_look"]);
}

#[test]
fn a_command_widens_at_once() {
    let user = User::new();
    user.grant("own", &["tools.deny=own_look"]);
    let mut server = user.serve(&[], &[]);
    user.admin().revoke("own", "tools.deny=own_look").unwrap();
    assert_eq!(offered(server.look()), ["own_look", "own_change"]);
}

#[test]
fn once_there_was_a_config_an_empty_or_missing_one_serves_nothing() {
    let user = User::new();
    let (whole, mut server) = (user.config(), user.serve(&["own"], &[]));
    for emptied in [Some(""), Some("\u{feff}# Only a comment\n"), None] {
        emptied.map_or_else(|| fs::remove_file(user.catalog.home.config_file()).unwrap(), |text| user.save(text));
        assert!(server.settle().fault.as_ref().is_some_and(|fault| fault.contains("empty or missing")));
        assert!(server.served.plugins.is_empty());
        user.save(&whole);
        assert_eq!(offered(server.settle()).len(), 2);
    }
}

#[test]
fn a_save_that_puts_back_what_was_there_need_not_settle() {
    let user = User::new();
    let (whole, mut server) = (user.config(), user.serve(&[], &[]));
    user.save("");
    assert!(server.look().plugins.is_empty());
    user.save(&whole);
    assert_eq!(offered(server.look()).len(), 2);
}
