//! The functions that a plugin exports, each with its arguments.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wasmtime::Store;

use super::state::State;
use crate::wit::Error;
use crate::wit::handler::{Document, Finding, Guest, Message, Reply};

pub trait Export {
    const NAME: &str;
    type Returned: DeserializeOwned;

    fn arguments(&self) -> Value;

    async fn call(&self, store: &mut Store<State>, guest: &Guest) -> wasmtime::Result<Self::Returned>;
}

macro_rules! exports {
    ($($export:ident$(<$text:lifetime>)? { $($parameter:ident),* } = $name:literal, $method:ident -> $returned:ty;)*) => {$(
        pub struct $export$(<$text>)? { $(pub $parameter: &'a str),* }

        impl$(<$text>)? Export for $export$(<$text>)? {
            const NAME: &'static str = $name;
            type Returned = $returned;

            fn arguments(&self) -> Value {
                json!([$(self.$parameter),*])
            }

            async fn call(&self, store: &mut Store<State>, guest: &Guest) -> wasmtime::Result<$returned> {
                guest.$method(store, $(self.$parameter),*).await
            }
        }
    )*};
}

exports! {
    CallTool<'a> { name, arguments } = "call_tool", call_call_tool -> Result<Reply, Error>;
    ReadResource<'a> { declared, uri } = "read_resource", call_read_resource -> Result<Vec<Document>, Error>;
    GetPrompt<'a> { name, arguments } = "get_prompt", call_get_prompt -> Result<Vec<Message>, Error>;
    Check {} = "check", call_check -> Vec<Finding>;
}
