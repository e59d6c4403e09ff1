use serde::Serialize;

use crate::bindings::exports::bulkhead::plugin::handler::ReplyBody;
use crate::{Content, Message, Reply, Role};

/// What a tool can return: anything that serialises to JSON, or a [`Reply`].
pub trait IntoReply {
    fn into_reply(self) -> Reply;
}

impl<T: Serialize> IntoReply for T {
    fn into_reply(self) -> Reply {
        Reply::json(&self)
    }
}

impl IntoReply for Reply {
    fn into_reply(self) -> Reply {
        self
    }
}

impl Reply {
    pub fn json(value: &impl Serialize) -> Self {
        Self::json_text(serde_json::to_string(value).expect("a tool's result must serialise to JSON"))
    }

    /// JSON that is already text. Clients that read text get exactly these characters.
    pub fn json_text(json: String) -> Self {
        Self { body: ReplyBody::Json(json), is_error: false }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::content(vec![Content::Text(text.into())])
    }

    pub fn content(content: Vec<Content>) -> Self {
        Self { body: ReplyBody::Content(content), is_error: false }
    }
}

impl Message {
    pub fn user(text: impl Into<String>) -> Self {
        Self { role: Role::User, content: Content::Text(text.into()) }
    }
}
