//! Carries out one operation.

use bulkhead_sdk::http::{Endpoint, File, Part, Request};
use bulkhead_sdk::text::listed;
use bulkhead_sdk::{Error, Reply};
use serde::Deserialize;

use crate::model::{
    API_SLOT, Arguments, BODY, DOWNLOADS_SLOT, Operation, Parameter, REPLY_FIELDS, REPLY_OFFSET, SAVE_TO,
};
use crate::{body, reply, target};

const API: Endpoint = Endpoint(API_SLOT);

/// What the caller wants done with the reply.
#[derive(Deserialize)]
struct Handling {
    save_to: Option<String>,
    reply_fields: Option<Vec<String>>,
    reply_offset: Option<usize>,
}

pub fn operation(operation: &Operation, arguments: Arguments) -> Result<Reply, Error> {
    check_names(operation, &arguments)?;
    let Handling { save_to, reply_fields, reply_offset } =
        Handling::deserialize(&arguments).map_err(|error| Error::invalid_argument(error.to_string()))?;
    let mut request = target::request(operation, &arguments)?;
    let body = operation.body.as_ref().map(|body| body::parts(body, arguments.get(BODY))).transpose()?.flatten();
    let response = match (body, save_to) {
        (Some((media_type, parts)), _) => {
            request = request.header("Content-Type", media_type);
            match &parts[..] {
                [Part::Bytes(bytes)] => API.send(&Request { body: Some(bytes.clone()), ..request })?,
                _ => API.upload(&request, &parts)?,
            }
        }
        (None, Some(path)) => {
            request.headers.retain(|(name, _)| name != "Accept");
            match API.download(&request, &File::new(DOWNLOADS_SLOT, &path))? {
                (response, Some(saved)) => return Ok(reply::of_download(&response, saved)),
                (response, None) => response,
            }
        }
        // Some servers want a length with these, even of nothing.
        _ if matches!(&*operation.method, "POST" | "PUT" | "PATCH") => {
            API.send(&Request { body: Some(Vec::new()), ..request })?
        }
        _ => API.send(&request)?,
    };
    reply::of(operation, &response, &reply_fields.unwrap_or_default(), reply_offset.unwrap_or(0))
}

/// An API ignores what it does not know, and a filter with a typo would pass for a filter.
fn check_names(operation: &Operation, arguments: &Arguments) -> Result<(), Error> {
    let own = [
        (BODY, operation.body.is_some()),
        (SAVE_TO, operation.can_download),
        (REPLY_FIELDS, true),
        (REPLY_OFFSET, operation.is_read),
    ];
    let own = own.into_iter().filter_map(|(name, is_taken)| is_taken.then_some(name));
    let known: Vec<_> = operation.parameters.iter().filter_map(Parameter::argument).chain(own).collect();
    match arguments.keys().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(Error::invalid_argument(format!(
            "{} has no argument `{name}`; it takes {}",
            operation.name,
            listed(&known, 60)
        ))),
        None => Ok(()),
    }
}
