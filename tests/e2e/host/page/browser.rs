//! The page in real Chromium. The screenshots go to `target/tmp/page`.

use std::path::Path;

use bulkhead_tests::chromium::{Chromium, ENTER, TAB};
use bulkhead_tests::docx::Docx;
use bulkhead_tests::page::Ui;
use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Sandbox, TestPlugin};
use serde_json::json;

use super::{Asked, Desk, assert_says, enrol_by};

pub const OUTCOME: &str = "#status.done, #status.failed";
const CLAUSE: &str = "The Customer shall pay each invoice within 30 days of its date.";

/// The lowest contrast of any text on the page, as WCAG reckons it.
const CONTRAST: &str = r#"Math.min(...[...document.querySelectorAll("body *")]
.filter((one) => one.checkVisibility() && [...one.childNodes].some((node) => node.nodeType == 3)).map((one) => {
    const light = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map((part) => part / 255)
        .map((part) => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, index) => sum + part * [0.2126, 0.7152, 0.0722][index], 0.05);
    let behind = one;
    while (getComputedStyle(behind).backgroundColor == "rgba(0, 0, 0, 0)") behind = behind.parentElement;
    const ratio = light(getComputedStyle(one).color) / light(getComputedStyle(behind).backgroundColor);
    return Math.max(ratio, 1 / ratio);
}))"#;

/// `prepare` runs on the page first.
pub fn enrol(browser: &Chromium, sandbox: &Sandbox, prepare: impl Fn()) {
    let run = enrol_by(sandbox, |page| {
        browser.open(page);
        prepare();
        browser.click("Make a passkey");
        assert_says(&browser.wait_for(OUTCOME), "once the terminal has that code");
        browser.text("#code")
    });
    run.ok();
}

/// In light and dark, wide and narrow.
pub fn check_looks(browser: &Chromium, name: &str) {
    for (width, is_dark, suffix) in [(340, true, "-narrow"), (1180, true, "-dark"), (1180, false, "")] {
        browser.look(width, is_dark);
        browser.screenshot(&Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("page/{name}{suffix}.png")));
        assert_eq!(
            browser.evaluate("document.documentElement.scrollWidth > innerWidth"),
            false,
            "{name}{suffix} is too wide"
        );
        let contrast = browser.evaluate(CONTRAST).as_f64().unwrap();
        assert!(contrast >= 4.5, "{name}{suffix} has a contrast of {contrast}");
    }
    assert_eq!(browser.complaints(), [json!(null); 0], "{name}");
    assert_eq!(
        browser
            .evaluate("performance.getEntriesByType('resource').filter((one) => !one.name.startsWith(origin)).length"),
        0
    );
}

#[test]
#[ignore = "slow group browser: needs Chromium"]
fn each_kind_of_passkey_approves_by_keyboard_alone() {
    for algorithm in [-7, -8, -257] {
        let (browser, desk) = (Chromium::start(), Desk::new(""));
        let only_this_kind = format!(
            "((create) => navigator.credentials.create = ({{ publicKey }}) => create({{ publicKey: {{ ...publicKey, \
             pubKeyCredParams: publicKey.pubKeyCredParams.filter(({{ alg }}) => alg == {algorithm}) }} }}) \
             .then((made) => {{ window.kind = made.response.getPublicKeyAlgorithm(); return made; }})) \
             (navigator.credentials.create.bind(navigator.credentials)) && 0"
        );
        enrol(&browser, &desk.sandbox, || _ = browser.evaluate(&only_this_kind));
        assert_eq!(browser.evaluate("window.kind"), algorithm);

        browser.open(&Asked::from(desk.publishing("new")).link);
        assert!((0..6).any(|_| {
            browser.press(TAB);
            browser.text(":focus") == "Approve with passkey"
        }));
        browser.press(ENTER);
        assert_says(&browser.wait_for(OUTCOME), "Approved");
        assert_says(&browser.text(":focus"), "Approved");
        desk.publishing("new").ok();
    }
}

#[test]
#[ignore = "slow group browser: needs Chromium"]
fn a_stranger_at_the_authenticator_changes_nothing_and_its_owner_can_decline() {
    let (browser, desk) = (Chromium::start(), Desk::new(""));
    enrol(&browser, &desk.sandbox, || ());
    let ui = Ui::open(&desk.sandbox);
    browser.open(&ui.url);
    desk.publishing("new").refused("policy_denied");
    assert_says(&browser.wait_for(".review h1"), "Allow publish");
    desk.publishing("another").refused("policy_denied");
    desk.client.wait_until(|_| browser.evaluate("document.getElementById('news').hidden") == false);
    assert!(!browser.text(".review").contains("another"));

    browser.click("Decline");
    assert_says(&browser.wait_for(OUTCOME), "Declined");
    browser.click("Show it");
    browser.recognise(false);
    browser.click("Approve with passkey");
    assert_says(&browser.wait_for(OUTCOME), "nothing was done");
    ["new", "another"].iter().for_each(|text| _ = desk.publishing(text).refused("policy_denied"));
}

#[test]
#[ignore = "slow group browser: needs Chromium"]
fn another_page_of_this_machine_can_neither_read_nor_frame_a_review() {
    let (browser, desk) = (Chromium::start(), Desk::new(""));
    let link = Asked::from(desk.publishing("new")).link;
    let html = format!("<iframe src='{link}'></iframe><a href='{link}'>review</a>");
    let other = Server::start(move |_| Response::new(200).header("Content-Type", "text/html").body(html.clone()));
    browser.open(&format!("http://localhost:{}/", other.address().port()));
    assert_eq!(browser.evaluate(&format!("fetch('{link}').then(() => 'read', () => 'refused')")), "refused");
    assert_says(&json!(browser.complaints()).to_string(), "frame-ancestors 'none'");
    browser.click("review");
    assert_says(&browser.wait_for(".review h1"), "Allow publish");
}

#[test]
#[ignore = "slow group browser: needs Chromium"]
fn hostile_text_stays_text_and_in_its_frame() {
    let (browser, desk) = (Chromium::start(), Desk::new(""));
    let hostile =
        format!("<img src=x onerror=alert(1)>\u{202e}cod.exe a{} {}", "\u{30d}".repeat(300), "W".repeat(3000));
    let rows = Vec::from_iter((0..500).map(|_| json!({"name": "</td></table><h2>What Bulkhead knows</h2>"})));
    browser
        .open(&Asked::from(desk.client.call("publish", json!({"path": "a.txt", "text": hostile, "rows": rows}))).link);
    assert_eq!(
        browser.evaluate("['main img', '.voice h2', 'tbody tr'].map((one) => document.querySelectorAll(one).length)"),
        json!([0, 3, 500])
    );
    assert_says(&browser.text(".diff"), "<img src=x onerror=alert(1)>U+202Ecod.exe");
    check_looks(&browser, "hostile");
}

#[test]
#[ignore = "slow group browser: needs Chromium"]
fn every_view_is_legible_and_a_redline_can_be_undone() {
    let (browser, sandbox) = (Chromium::start(), Sandbox::new());
    let ui = Ui::open(&sandbox);
    for (view, name) in [("", "empty-waiting"), ("activity", "empty-activity")] {
        browser.open(&format!("{}{view}", ui.url));
        check_looks(&browser, name);
    }
    enrol(&browser, &sandbox, || check_looks(&browser, "enrol"));
    check_looks(&browser, "enrolled");

    sandbox.install(&TestPlugin::probe().named("notes"));
    sandbox.configure_trusting(
        "[plugins.changex]\ndirs.documents = '~/Contracts'\n[plugins.notes]\ndirs.work = '~/Contracts'",
    );
    sandbox.write("Contracts/Supply agreement.docx", Docx::of(&[CLAUSE]).bytes());
    sandbox.write("Contracts/Payment terms.txt", CLAUSE);
    let (earlier, client) =
        (sandbox.write("Contracts/Our redline.docx", Docx::of(&["An earlier draft"]).bytes()), sandbox.serve(&[]));
    let before = std::fs::read(&earlier).unwrap();
    let handle = client.call("open_tracked", json!({"path": "Supply agreement.docx"})).ok()["handle"].clone();
    client.call("save_tracked", json!({"handle": handle, "out": "Our redline.docx", "overwrite": true})).ok();
    client.call("open_tracked", json!({"path": "~/Private/Salaries.docx"})).error();
    let rows = json!([{"name": "Supply agreement"}, {"name": "Order form"}]);
    let terms = json!({"path": "Payment terms.txt", "text": CLAUSE.replace("30 days", "45 business days")});
    client.call("publish", json!({"path": "Payment terms.txt", "text": CLAUSE, "rows": rows})).error();
    browser.open(&Asked::from(client.call("publish", terms)).link);
    check_looks(&browser, "review");
    browser.open(&ui.url);
    check_looks(&browser, "waiting");
    assert_eq!(browser.text(".added mark"), "45 business");

    browser.click("Plugins");
    assert_says(&browser.wait_for(".findings"), "passed");
    check_looks(&browser, "plugins");
    browser.click("Copy");
    client.wait_until(|_| browser.text("main").contains("Copied"));
    browser.click("Activity");
    check_looks(&browser, "activity");
    browser.open(&format!("{}activity?file=redline.docx", ui.url));
    browser.click("Undo");
    check_looks(&browser, "undo");
    browser.click("Restore with passkey");
    assert_says(&browser.wait_for(OUTCOME), "Restored");
    assert_eq!(std::fs::read(earlier).unwrap(), before);
}
