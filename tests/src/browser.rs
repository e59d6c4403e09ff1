//! As much of a browser as a login takes: cookies, redirects and forms.

use std::collections::BTreeMap;

use regex_lite::Regex;
use reqwest::header::{CONTENT_TYPE, COOKIE, LOCATION, SET_COOKIE};
use reqwest::{Method, RequestBuilder, Url};
use serde_json::Value;
use tokio::runtime::Runtime;
use url::form_urlencoded::Serializer;

pub struct Browser {
    runtime: Runtime,
    http: reqwest::Client,
    cookies: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Page {
    pub url: Url,
    pub status: u16,
    pub text: String,
}

impl Default for Browser {
    fn default() -> Self {
        #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Self { runtime, http: http.pool_max_idle_per_host(0).build().unwrap(), cookies: BTreeMap::new() }
    }
}

impl Browser {
    pub fn open(&mut self, url: &str) -> Page {
        self.send(self.http.get(url))
    }

    /// Posts the page's form that has the field `field`, with its hidden fields and these.
    #[track_caller]
    pub fn submit(&mut self, page: &Page, field: &str, typed: &[(&str, &str)]) -> Page {
        let form = page.text.split("<form").skip(1).find(|form| form.contains(&format!("name=\"{field}\"")));
        let form = form.unwrap_or_else(|| panic!("no form has {field}: {page:?}")).split("</form").next().unwrap();
        let attribute = |tag: &str, name: &str| {
            let found = Regex::new(&format!(r#"\s{name}="([^"]*)""#)).unwrap().captures(tag)?;
            Some(found[1].replace("&#43;", "+").replace("&amp;", "&"))
        };
        let tags = form.split('<').filter(|tag| tag.contains(r#"type="hidden""#));
        let hidden = tags.filter_map(|tag| Some((attribute(tag, "name")?, attribute(tag, "value")?)));
        let body = Serializer::new(String::new()).extend_pairs(hidden).extend_pairs(typed).finish();
        let action = page.url.join(&attribute(form.split('>').next().unwrap(), "action").unwrap_or_default()).unwrap();
        self.send(self.http.post(action).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body))
    }

    /// A request to an API, with a Basic login.
    pub fn ask(&mut self, method: Method, url: &str, (user, password): (&str, &str), body: &Value) -> Page {
        let request = self.http.request(method, url).basic_auth(user, Some(password));
        self.send(request.header(CONTENT_TYPE, "application/json").body(body.to_string()))
    }

    fn send(&mut self, request: RequestBuilder) -> Page {
        let cookies: Vec<_> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let reply = self.runtime.block_on(async { request.header(COOKIE, cookies.join("; ")).send().await }).unwrap();
        let set = reply.headers().get_all(SET_COOKIE).iter();
        let set = set.filter_map(|cookie| cookie.to_str().ok()?.split(';').next()?.split_once('='));
        self.cookies.extend(set.map(|(name, value)| (name.into(), value.into())));
        let (url, status) = (reply.url().clone(), reply.status());
        match reply.headers().get(LOCATION).filter(|_| status.is_redirection()) {
            Some(next) => self.open(url.join(next.to_str().unwrap()).unwrap().as_str()),
            None => Page { url, status: status.as_u16(), text: self.runtime.block_on(reply.text()).unwrap() },
        }
    }
}

impl Page {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(self.status < 300, "{self:?}");
        serde_json::from_str(&self.text).unwrap()
    }
}
