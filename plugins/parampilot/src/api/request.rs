use bulkhead_sdk::http;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::operation::Operation;
use crate::arguments::{Cursor, Id, Revision};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Request {
    pub(super) operation: &'static Operation,
    pub(super) http: http::Request,
}

impl Request {
    pub fn new(operation: &'static Operation, ids: &[&Id]) -> Self {
        Self { operation, http: http::Request::new(operation.method, operation.path(ids)) }
    }

    /// Adds the parameter once for each value, and so not at all for `None`.
    pub fn query(mut self, name: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for value in values {
            let separator = if self.http.target.contains('?') { '&' } else { '?' };
            self.http.target += &format!("{separator}{name}={}", utf8_percent_encode(value.as_ref(), RESERVED));
        }
        self
    }

    /// Adds a parameter whose value is a variant of an enum.
    pub fn filter(self, name: &str, variant: &Option<impl Serialize>) -> Self {
        self.query(name, serde_json::json!(variant).as_str())
    }

    pub fn page(self, limit: usize, cursor: &Option<Cursor>) -> Self {
        self.query("limit", [limit.to_string()]).query("cursor", cursor)
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        Self { http: self.http.json(body), ..self }
    }

    /// An action takes no parameters, but the server wants an object.
    pub fn empty_body(self) -> Self {
        self.json(&crate::Object::new())
    }

    pub fn if_match(self, revision: &Revision) -> Self {
        Self { http: self.http.header("If-Match", revision.as_ref()), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::Request;
    use crate::api::operation::LIST_CAMPAIGNS;

    #[test]
    fn a_cursor_stays_one_parameter() {
        let cursor = serde_json::from_value("a+b/=&limit=9 ü#".into()).unwrap();
        let request = Request::new(LIST_CAMPAIGNS, &[]).page(5, &cursor);
        assert_eq!(request.http.target, "/papi/v2/campaigns/?limit=5&cursor=a%2Bb%2F%3D%26limit%3D9%20%C3%BC%23");
    }
}
