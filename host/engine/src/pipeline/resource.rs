use bulkhead_policy::text::unknown;

use super::{Pipeline, Refused, Route, Work, remarks, size};
use crate::audit::Event;
use crate::call::{Call, Request};
use crate::refusal::Refusal;
use crate::registry::Snapshot;
use crate::runtime::{Runner, export};
use crate::wit::ErrorKind;
use crate::wit::handler::Document;

struct ReadResource {
    uri: String,
}

impl Pipeline {
    pub async fn read_resource(&self, uri: String, request: Request) -> Result<Vec<Document>, Refusal> {
        self.dispatch(ReadResource { uri }, request).await.map_err(|refused| refused.refusal)
    }
}

impl Work for ReadResource {
    type Answer = Vec<Document>;
    const EVENT: Event = Event::Resource;

    fn route(&self, snapshot: &Snapshot) -> Result<Route, Refused> {
        let found = snapshot.resources().find(|served| {
            let own = self.uri.strip_prefix(&served.plugin.uri_prefix(served.declared));
            own.is_some_and(|own| served.declared.matches(own))
        });
        let route =
            found.map(|served| Route { plugin: served.plugin.clone(), name: Some(served.name), index: served.index });
        route.ok_or_else(|| {
            let known = snapshot.resources().map(|served| served.name);
            Refused::unknown(ErrorKind::NotFound, unknown("resource", &self.uri, known))
        })
    }

    fn run(self, index: usize, runner: &mut Runner, call: Call) -> Result<Vec<Document>, Refusal> {
        let plugin = call.plugin.clone();
        let declared = &plugin.manifest().resources[index];
        let prefix = plugin.uri_prefix(declared);
        let own = &self.uri[prefix.len()..];
        size::admit_arguments(&call, own)?;
        let (call, documents) = runner.run(call, export::ReadResource { declared: &declared.uri, uri: own })?;
        let mut documents = documents.map_err(|error| remarks::add_to_error(error, &call.remarks))?;
        size::admit_result(&call, documents.iter().map(size::of_document).sum())?;
        for document in documents.iter_mut().filter(|document| declared.matches(&document.uri)) {
            document.uri.insert_str(0, &prefix);
        }
        Ok(documents)
    }
}
