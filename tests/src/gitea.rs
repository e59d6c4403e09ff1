//! A real Gitea with one user, who has the private repository `web`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use reqwest::Method;
use serde_json::{Value, json};

use crate::browser::{Browser, Page};
use crate::service::Service;
use crate::{Run, Sandbox, program};

pub const USER: &str = "tester";
pub const PASSWORD: &str = "only-for-tests-1";

pub struct Gitea(Service);

impl Gitea {
    /// Its access tokens last so many seconds, and each refresh token works once.
    pub fn start(token_seconds: u32) -> Self {
        let gitea = Self(Service::start(|address, folder| {
            let (host, port, config) = (address.ip(), address.port(), folder.join("app.ini"));
            let settings = format!(
                "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\nWORK_PATH = {}\n\
                 [server]\nHTTP_ADDR = {host}\nHTTP_PORT = {port}\nROOT_URL = http://{address}/\nDISABLE_SSH = true\n\
                 OFFLINE_MODE = true\n[database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\n\
                 [security]\nINSTALL_LOCK = true\n[log]\nLEVEL = Warn\n[cron.update_checker]\nENABLED = false\n\
                 [oauth2]\nACCESS_TOKEN_EXPIRATION_TIME = {token_seconds}\nINVALIDATE_REFRESH_TOKENS = true\n",
                folder.display()
            );
            fs::write(&config, settings).unwrap();
            let gitea = |arguments: &str| {
                let mut command = Command::new(program("gitea"));
                command.env("HOME", &folder).arg("--config").arg(&config).args(arguments.split(' '));
                command
            };
            Run::of(&mut gitea("migrate")).ok();
            let user = format!("--username {USER} --password {PASSWORD} --email {USER}@example.com");
            Run::of(&mut gitea(&format!("admin user create {user} --must-change-password=false"))).ok();
            gitea("web")
        }));
        gitea.api(Method::POST, "/user/repos", json!({"name": "web", "private": true, "auto_init": true})).json();
        gitea
    }

    pub fn origin(&self) -> &str {
        &self.0.origin
    }

    /// As its user, without Bulkhead.
    pub fn api(&self, method: Method, path: &str, body: Value) -> Page {
        Browser::default().ask(method, &format!("{}/api/v1{path}", self.origin()), (USER, PASSWORD), &body)
    }

    pub fn save_document(&self, sandbox: &Sandbox) -> PathBuf {
        sandbox.write("swagger.json", Browser::default().open(&format!("{}/swagger.v1.json", self.origin())).text)
    }

    /// Gives the new application's client id.
    pub fn register_client(&self) -> String {
        let application =
            json!({"name": "Bulkhead", "redirect_uris": ["http://127.0.0.1/"], "confidential_client": false});
        self.api(Method::POST, "/user/applications/oauth2", application).json()["client_id"].as_str().unwrap().into()
    }

    pub fn make_token(&self) -> String {
        let token =
            self.api(Method::POST, &format!("/users/{USER}/tokens"), json!({"name": "test", "scopes": ["all"]}));
        token.json()["sha1"].as_str().unwrap().into()
    }

    /// Logs in on the page at `url` and agrees, and gives the last page.
    pub fn consent(&self, url: &str) -> Page {
        let mut browser = Browser::default();
        let page = browser.open(url);
        let page = browser.submit(&page, "user_name", &[("user_name", USER), ("password", PASSWORD)]);
        browser.submit(&page, "redirect_uri", &[("granted", "true")])
    }
}
