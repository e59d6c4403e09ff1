//! A plugin has two ways to make a request, and the same checks must hold on both.

use std::ops::Deref;

use bulkhead_tests::{Client, Outcome, Sandbox};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Own,
    Wasi,
}

/// A client whose calls of the probe send their request one way.
pub struct Caller(Client, Way);

impl Way {
    pub fn serve(self, sandbox: &Sandbox) -> Caller {
        self.of(sandbox.serve(&[]))
    }

    pub fn of(self, client: Client) -> Caller {
        Caller(client, self)
    }

    pub fn arguments(self, mut arguments: Value) -> Value {
        if self == Self::Wasi {
            arguments["origin"] = json!(["https", "api"]);
        }
        arguments
    }
}

impl Caller {
    pub fn call(&self, tool: &str, arguments: Value) -> Outcome {
        self.0.call(tool, self.1.arguments(arguments))
    }
}

impl Deref for Caller {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0
    }
}

/// Makes two tests of each function.
macro_rules! both_ways {
    ($($test:ident),* $(,)?) => {
        mod own {$(
            #[test]
            fn $test() {
                super::$test(super::Way::Own);
            }
        )*}
        mod wasi {$(
            #[test]
            fn $test() {
                super::$test(super::Way::Wasi);
            }
        )*}
    };
}
pub(super) use both_ways;
