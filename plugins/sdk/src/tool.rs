use std::borrow::Cow;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Failure, IntoReply, Reply, numbers, text};

type Handler = Box<dyn Fn(&str) -> Result<Reply, Error>>;

/// A typed function, with what clients and the host should know about it.
///
/// The doc comment on the argument type is the tool's description, and those on its fields
/// describe the arguments.
pub struct Tool {
    pub(crate) name: Cow<'static, str>,
    pub(crate) handler: Handler,
    /// Only a native build writes the manifest, so a component carries no schema code.
    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) declared: bulkhead_manifest::Tool,
}

/// Defines a builder method that fills the manifest entry natively and does nothing in a component.
macro_rules! declare {
    ($(#[$doc:meta])* $method:ident($($parameter:ident: $kind:ty),*) |$tool:ident| $change:expr) => {
        $(#[$doc])*
        #[cfg_attr(target_arch = "wasm32", allow(unused_mut, unused_variables))]
        pub fn $method(mut self, $($parameter: $kind),*) -> Self {
            #[cfg(not(target_arch = "wasm32"))]
            {
                let $tool = &mut self.declared;
                $change;
            }
            self
        }
    };
}

impl Tool {
    pub fn new<A, R, E>(name: impl Into<Cow<'static, str>>, function: impl Fn(A) -> Result<R, E> + 'static) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: IntoReply,
        E: Into<Failure>,
    {
        let name = name.into();
        let handler = move |arguments: &str| match function(parse_arguments(arguments)?).map_err(Into::into) {
            Ok(result) => Ok(result.into_reply()),
            Err(Failure::Reply(reply)) => Ok(Reply { is_error: true, ..reply }),
            Err(Failure::Error(error)) => Err(error),
        };
        Self {
            #[cfg(not(target_arch = "wasm32"))]
            declared: crate::describe::tool::<A>(&name),
            name,
            handler: Box::new(handler),
        }
    }

    /// Refuses a call with a number that would be rounded, for a tool that passes numbers on in a `Value`.
    pub fn exact_numbers(mut self) -> Self {
        let handler = self.handler;
        self.handler = Box::new(move |arguments| match numbers::first_inexact(arguments) {
            None => handler(arguments),
            Some(number) => Err(Error::invalid_argument(format!(
                "invalid arguments: the number {} cannot be passed on unchanged. A whole number must fit into 64 bits, \
                 and any other into a 64-bit float of at most 17 digits. Round it, or give it as a string",
                text::shortened(number, 80)
            ))),
        });
        self
    }

    declare! {
        /// The tool changes nothing. The host enforces this, and clients may skip their prompt.
        read_only() |tool| tool.read_only = true
    }

    declare! {
        /// The tool may delete or overwrite something.
        destructive() |tool| tool.destructive = true
    }

    declare! {
        /// Repeating a call has no further effect.
        idempotent() |tool| tool.idempotent = true
    }

    declare! {
        /// The tool talks to an outside service. Without this the host refuses it the network.
        open_world() |tool| tool.open_world = true
    }

    declare! {
        /// Every call needs a person's approval. They are shown `consequence` and the arguments.
        approval(consequence: &str) |tool| tool.approval = Some(consequence.into())
    }

    declare! {
        /// The tool gives a [`Preview`](crate::Preview) before it changes anything, and is approved with that.
        previews() |tool| tool.preview = true
    }

    declare! {
        /// No approver sees this argument: `password`, `login.token` or `users.*.password`.
        secret(field: &str) |tool| tool.secret.push(field.into())
    }

    declare! {
        /// The tool exists only while the setting has this value.
        when(setting: &str, value: impl Into<Value>) |tool| tool.when.insert(setting.into(), value.into())
    }

    declare! {
        /// Adds a key to the `_meta` that clients see.
        meta(key: &str, value: impl Into<Value>) |tool| tool.meta.insert(key.into(), value.into())
    }

    declare! {
        /// Replaces the description, for tools that share an argument type.
        description(description: &str) |tool| tool.description = description.into()
    }

    declare! {
        /// Replaces the derived schema, for tools that are made from a table.
        input_schema(schema: impl FnOnce() -> serde_json::Map<String, Value>) |tool| tool.input_schema = schema().into()
    }
}

pub(crate) fn parse_arguments<A: DeserializeOwned>(arguments: &str) -> Result<A, Error> {
    serde_json::from_str(arguments).map_err(|error| Error::invalid_argument(format!("invalid arguments: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tool_that_asks_for_exact_numbers_refuses_a_large_one() {
        let tool = || Tool::new("echo", |value: Value| Ok::<_, Error>(value));
        let large = r#"{"seed": 1234567890123456789012345}"#;
        assert!((tool().handler)(large).is_ok());

        let exact = tool().exact_numbers();
        assert!((exact.handler)(r#"{"seed": 18446744073709551615}"#).is_ok());
        let refusal = (exact.handler)(large).unwrap_err().message;
        assert!(refusal.contains("1234567890123456789012345 cannot be passed on unchanged"), "{refusal}");
    }
}
