//! Who gets what from the page.

use std::net::TcpListener;

use bulkhead_tests::page::{Ui, origin_of};
use serde_json::json;

use super::{Asked, Desk, Request, assert_says, enrol, get, post, signed};

fn port_of(url: &str) -> u16 {
    url::Url::parse(url).unwrap().port().unwrap()
}

#[test]
fn a_link_opens_its_own_review_and_nothing_else() {
    let desk = Desk::new("");
    let (passkey, ui) = (enrol(&desk.sandbox), Ui::open(&desk.sandbox));
    let (own, other) = (Asked::from(desk.publishing("own words")), Asked::from(desk.publishing("other words")));
    let shown = get(&format!("{}?call={}", own.link, other.reference));
    assert!(shown.contains("own words") && !shown.contains("other words") && !shown.contains("Activity"), "{shown}");

    let (origin, key) = (origin_of(&own.link), own.link.rsplit_once('-').unwrap().1);
    let views = ["activity", "plugins", "undo?id=1", "news", "../"].map(|view| format!("{}{view}", own.link));
    let guesses = [
        "".into(),
        "page.css".into(),
        format!("home-{key}"),
        format!("enrol-{key}"),
        format!("{}-{key}", other.reference),
    ];
    let foreign = ui.url.replace(&origin_of(&ui.url), &origin);
    for url in views.into_iter().chain(guesses.map(|path| format!("{origin}/{path}"))).chain([foreign]) {
        Request::new("GET", &url).send().refused(404, "nothing at this address");
    }
    for deed in [other.approval(), json!({"decline": other.reference}), json!({"undo": {"id": "1", "replaces": ""}})] {
        post(&own.link, "draft", &deed).send().refused(400, "opens one review");
    }
    post(&own.link, "sign", &signed(&other.link, &other.approval(), &passkey, |_| ()))
        .send()
        .refused(400, "opens one review");
    let without_slash = Request::new("GET", own.link.trim_end_matches('/')).send().expect(303);
    assert_eq!(without_slash.header("location"), Some(own.link.as_str()));
}

#[test]
fn other_hosts_and_other_pages_get_nothing() {
    let desk = Desk::new("");
    let ui = Ui::open(&desk.sandbox);
    let (visit, port) = (Request::new("GET", &ui.url), port_of(&ui.url));
    for host in [format!("127.0.0.1:{port}"), format!("rebound.example:{port}"), "localhost:1".into()] {
        visit.header("host", &host).send().refused(403, "only at the address");
    }
    visit.clone().also("host", "rebound.example").send().expect(403);
    let sent = post(&ui.url, "draft", &json!({}));
    for origin in ["http://localhost:1", "https://example.test", "null"] {
        visit.header("origin", origin).send().refused(403, "no other web page");
        sent.header("origin", origin).send().refused(403, "no other web page");
    }
    sent.without("origin").send().expect(403);
    for site in ["cross-site", "same-site"] {
        let led = visit.header("sec-fetch-site", site);
        led.header("sec-fetch-dest", "document").send().expect(200);
        ["iframe", "script", "empty"].iter().for_each(|kind| _ = led.header("sec-fetch-dest", kind).send().expect(403));
    }
    sent.body(vec![b' '; 65 << 10]).send().expect(413);
    for reply in [visit.send(), visit.target("/").send()] {
        assert_says(reply.header("content-security-policy").unwrap(), "default-src 'none'; script-src 'self';");
        assert_eq!((reply.header("set-cookie"), reply.header("cache-control")), (None, Some("no-store")));
    }
}

#[test]
fn it_holds_its_port_on_both_addresses_or_not_at_all() {
    let desk = Desk::new("");
    let ui = Ui::open(&desk.sandbox);
    Request::new("GET", &ui.url).through("127.0.0.1").send().expect(200);
    // On a machine without IPv6, only the first can be taken.
    for squatter in ["127.0.0.1:0", "[::1]:0"].into_iter().flat_map(TcpListener::bind) {
        let taken = squatter.local_addr().unwrap();
        assert!(TcpListener::bind((taken.ip(), port_of(&ui.url))).is_err());
        Request::new("GET", &ui.url).through(taken.to_string().rsplit_once(':').unwrap().0).send().expect(200);
        desk.sandbox.run(["ui", "--no-browser", "--port", &taken.port().to_string()]).fails_with("try another --port");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_server_opens_no_port_until_a_call_needs_approval() {
    let desk = Desk::new("");
    let ports = || {
        let open = bulkhead_sys::paths::entries(format!("/proc/{}/fd", desk.client.pid()).as_ref());
        let open: Vec<_> = open.iter().flat_map(std::fs::read_link).map(|to| to.display().to_string()).collect();
        let table = std::fs::read_to_string("/proc/net/tcp").unwrap();
        let rows = table.lines().map(|row| Vec::from_iter(row.split_whitespace()));
        let own = rows.filter(|row| open.contains(&format!("socket:[{}]", row[9])));
        std::collections::BTreeSet::from_iter(own.map(|row| row[1].to_owned()))
    };
    desk.file("write", "b.txt", "no approval").ok();
    assert!(ports().is_empty());
    let (first, second) = (Asked::from(desk.publishing("one")), Asked::from(desk.publishing("two")));
    assert_eq!(port_of(&first.link), port_of(&second.link));
    // The kernel's list can skip a socket while others come and go.
    desk.client.wait_until(|_| ports() == [format!("0100007F:{:04X}", port_of(&first.link))].into());
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "slow group users: needs root, to connect as another user"]
fn another_user_gets_nothing_even_with_the_address() {
    let desk = Desk::new("");
    let ui = Ui::open(&desk.sandbox);
    for url in [ui.url.clone(), Asked::from(desk.publishing("new")).link] {
        crate::host::transport::users::as_other_user(|| {
            Request::new("GET", &url).send().refused(403, "another user's")
        });
        get(&url);
    }
}
