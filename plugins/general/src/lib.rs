//! The component of every plugin that is made from an OpenAPI document. It knows no API: the signed manifest's `data`
//! holds the operations, and the host holds it to their routes.

mod body;
mod catalog;
mod cut;
pub mod model;
mod perform;
mod reply;
mod target;

use bulkhead_sdk::{Error, Plugin, Reply};
use model::Role;
use serde::de::DeserializeOwned;

bulkhead_sdk::plugin! {
    Plugin::new("").other_tools(answer)
}

fn answer(tool: &str, arguments: &str) -> Result<Reply, Error> {
    match model::load(&Role::key(tool))? {
        Role::Operation(name) => perform::operation(&catalog::find(&name)?, parse(arguments)?),
        Role::Search => catalog::search(parse(arguments)?),
        Role::Describe => catalog::describe(parse(arguments)?),
        Role::Call => catalog::call(parse(arguments)?),
    }
}

fn parse<T: DeserializeOwned>(arguments: &str) -> Result<T, Error> {
    serde_json::from_str(arguments).map_err(|error| Error::invalid_argument(error.to_string()))
}
