//! The plugin's code, at the other end of the pipes.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use bulkhead_engine::Native;
use serde_json::Value;

use super::protocol::{self, FromTest, Start, ToTest};
use super::spelling::{Contract, Spelling};

pub struct Guest {
    /// Only a language without the contract's types needs it.
    contract: Option<Contract>,
    origins: BTreeMap<String, String>,
}

impl Guest {
    pub fn new(start: &Start) -> Result<Self> {
        Ok(Self { contract: (!start.is_rust).then(Contract::read).transpose()?, origins: start.origins.clone() })
    }

    /// Turns a request to a slot's real origin into one to that slot.
    fn readdress(&self, arguments: &mut Value) -> Option<()> {
        let url = [arguments[0].as_str()?, arguments[1]["target"].as_str()?].concat();
        let (slot, target) = self.origins.iter().find_map(|(slot, origin)| {
            Some((slot, url.strip_prefix(origin.trim_end_matches('/')).filter(|rest| rest.starts_with('/'))?))
        })?;
        (arguments[0], arguments[1]["target"]) = (format!("https://{slot}").into(), target.into());
        Some(())
    }

    fn arguments(&self, function: &str, arguments: Value, wanted: Spelling) -> Result<Value> {
        self.contract
            .as_ref()
            .map_or(Ok(arguments.clone()), |contract| contract.arguments(function, &arguments, wanted))
    }

    fn result(&self, function: &str, result: Value, wanted: Spelling) -> Result<Value> {
        self.contract.as_ref().map_or(Ok(result.clone()), |contract| contract.result(function, &result, wanted))
    }
}

impl Native for Guest {
    fn call(
        &self,
        export: &str,
        arguments: Value,
        import: &mut dyn FnMut(&str, Value) -> Result<Value>,
    ) -> Result<Value> {
        protocol::send(&ToTest::Export(export.into(), arguments))?;
        loop {
            match protocol::receive()? {
                Some(FromTest::Import(function, arguments)) => {
                    let mut arguments = self.arguments(&function, arguments, Spelling::Serde)?;
                    if function == "http.send_to" {
                        self.readdress(&mut arguments);
                    }
                    let result = import(&function, arguments)?;
                    protocol::send(&ToTest::Returned(self.result(&function, result, Spelling::Marked)?))?;
                }
                Some(FromTest::Returned(result)) => {
                    return self.result(&format!("handler.{export}"), result, Spelling::Serde);
                }
                _ => bail!("the test has left in the middle of a call"),
            }
        }
    }
}
