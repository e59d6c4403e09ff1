//! Real Chromium with its virtual authenticator, through WebDriver.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::cluster::eventually;
use crate::{Run, program};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
const QUIET: [&str; 7] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
];

/// The browser ends when this is dropped.
pub struct Chromium {
    driver: Child,
    runtime: Runtime,
    http: reqwest::Client,
    session: String,
    authenticator: String,
    _folder: TempDir,
}

impl Chromium {
    pub fn start() -> Self {
        let (prefix, folder) =
            (Run::of(&mut Command::new(program("chromium-prefix"))).ok(), tempfile::tempdir().unwrap());
        let (prefix, fonts) = (prefix.trim(), folder.path().join("fonts.conf"));
        let places = format!("<dir>{prefix}/usr/share/fonts</dir><cachedir>{}</cachedir>", folder.path().display());
        let serif = "<alias><family>serif</family><prefer><family>DejaVu Serif</family></prefer></alias>";
        fs::write(&fonts, format!("<fontconfig>{places}{serif}</fontconfig>")).unwrap();
        let architecture = format!("{}-linux-gnu", std::env::consts::ARCH);
        let libraries = [
            "usr/lib/chromium".into(),
            format!("usr/lib/{architecture}"),
            format!("usr/lib/{architecture}/pulseaudio"),
            format!("lib/{architecture}"),
        ];
        let mut driver = Command::new(format!("{prefix}/usr/lib/chromium/chromedriver"));
        driver.arg("--port=0").env("HOME", folder.path()).env("FONTCONFIG_FILE", fonts).stdout(Stdio::piped());
        let mut driver = driver
            .env("LD_LIBRARY_PATH", libraries.map(|place| format!("{prefix}/{place}")).join(":"))
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")));

        #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut browser = Self {
            session: format!("http://127.0.0.1:{}/session", port.expect("chromedriver has ended")),
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(),
            http: reqwest::Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0).build().unwrap(),
            authenticator: String::new(),
            driver,
            _folder: folder,
        };
        // Chromium's own sandbox does not start for root.
        let flags = Vec::from_iter(
            QUIET.into_iter().chain((bulkhead_sys::process::user() == "root").then_some("--no-sandbox")),
        );
        let options = json!({"binary": format!("{prefix}/usr/lib/chromium/chromium"), "args": flags});
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        let authenticator = json!({
            "protocol": "ctap2", "transport": "internal",
            "hasResidentKey": true, "hasUserVerification": true, "isUserVerified": true,
        });
        browser.authenticator = browser.post("/webauthn/authenticator", authenticator).as_str().unwrap().into();
        browser.look(1180, false);
        browser
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    /// The window's width, and its colours.
    pub fn look(&self, width: u32, is_dark: bool) {
        let size = json!({"width": width, "height": 760, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", size);
        let scheme = json!({"name": "prefers-color-scheme", "value": if is_dark { "dark" } else { "light" }});
        self.devtools("Emulation.setEmulatedMedia", json!({"features": [scheme]}));
    }

    /// Whether the authenticator recognises its user.
    pub fn recognise(&self, is_verified: bool) {
        self.post(
            &format!("/webauthn/authenticator/{}/uv", self.authenticator),
            json!({"isUserVerified": is_verified}),
        );
    }

    /// Clicks the first button or link with these words that is not folded away.
    #[track_caller]
    pub fn click(&self, words: &str) {
        let path = format!("//*[self::button or self::a][contains(., '{words}')][not(ancestor::details)]");
        let element = self.post("/element", json!({"using": "xpath", "value": path}));
        self.post(&format!("/element/{}/click", element[ELEMENT].as_str().unwrap()), json!({}));
    }

    pub fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keys", "actions": Vec::from_iter(strokes)}]}));
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Of the first element that matches, as a person sees it.
    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        self.evaluate(&format!("document.querySelector({selector:?})?.innerText ?? ''")).as_str().unwrap().into()
    }

    /// Waits for an element to have some text.
    #[track_caller]
    pub fn wait_for(&self, selector: &str) -> String {
        eventually(|| Some(self.text(selector)).filter(|text| !text.is_empty()))
    }

    /// What the console has had since the last time, such as a breach of the content security policy.
    pub fn complaints(&self) -> Vec<Value> {
        serde_json::from_value(self.post("/se/log", json!({"type": "browser"}))).unwrap()
    }

    /// Of the whole page.
    pub fn screenshot(&self, file: &Path) {
        let size = self.evaluate("[innerWidth, document.documentElement.scrollHeight]");
        let clip = json!({"x": 0, "y": 0, "width": size[0], "height": size[1], "scale": 1});
        let shot = self.devtools("Page.captureScreenshot", json!({"captureBeyondViewport": true, "clip": clip}));
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, STANDARD.decode(shot["data"].as_str().unwrap()).unwrap()).unwrap();
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let request = self.http.post(format!("{}{path}", self.session)).body(body.to_string());
        let reply = self.runtime.block_on(async { request.send().await?.text().await }).unwrap();
        let value = serde_json::from_str::<Value>(&reply).unwrap()["value"].take();
        assert!(value.get("error").is_none(), "{path} {body}: {}", value["message"]);
        value
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        _ = self.runtime.block_on(async { self.http.delete(&self.session).send().await });
        _ = self.driver.kill();
        _ = self.driver.wait();
    }
}
