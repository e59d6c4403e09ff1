//! The issue tracker that `examples/tracker` talks to.

use serde_json::{Value, json};

use crate::web::{Response, Server};

pub fn issue(id: u64, state: &str) -> Value {
    json!({"id": id, "title": format!("Issue {id} in Zürich"), "state": state})
}

/// It has ten open issues. Searching for `garbage` and filing `half` go wrong.
pub fn start() -> Server {
    Server::start(|request| match (&*request.method, request.path()) {
        ("GET", "/v1/issues") if request.target.contains("garbage") => Response::new(200).body("<html>"),
        ("GET", "/v1/issues") => Response::new(200).json((1..=10).map(|id| issue(id, "open")).collect::<Vec<_>>()),
        ("POST", "/v1/issues") if request.json()["title"] == "half" => Response::new(201).json(json!({"id": 11})),
        ("POST", "/v1/issues") => Response::new(201).json(issue(11, "open")),
        ("GET", "/v1/issues/7") => Response::new(200).json(issue(7, "open")),
        ("PATCH", "/v1/issues/7") => Response::new(200).json(issue(7, "closed")),
        _ => Response::new(404).body("no such issue"),
    })
}
