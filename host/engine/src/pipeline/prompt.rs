use bulkhead_manifest::JsonObject;
use serde_json::Value;

use super::{Pipeline, Refused, Route, Work, remarks, size};
use crate::audit::Event;
use crate::call::{Call, Request};
use crate::refusal::Refusal;
use crate::registry::Snapshot;
use crate::runtime::{Runner, export};
use crate::wit::ErrorKind;
use crate::wit::handler::Message;

struct GetPrompt {
    name: String,
    arguments: JsonObject,
}

impl Pipeline {
    pub async fn get_prompt(
        &self,
        name: &str,
        mut arguments: JsonObject,
        request: Request,
    ) -> Result<Vec<Message>, Refusal> {
        arguments.retain(|_, value| !value.is_null());
        self.dispatch(GetPrompt { name: name.into(), arguments }, request).await.map_err(|refused| refused.refusal)
    }
}

impl Work for GetPrompt {
    type Answer = Vec<Message>;
    const EVENT: Event = Event::Prompt;

    fn route(&self, snapshot: &Snapshot) -> Result<Route, Refused> {
        let invalid = |message| Refused::unknown(ErrorKind::InvalidArgument, message);
        let prompt = snapshot.prompt(&self.name).map_err(invalid)?;
        let mut required = prompt.declared.arguments.iter().filter(|argument| argument.required);
        match required.find(|argument| !self.arguments.contains_key(&argument.name)) {
            Some(missing) => Err(invalid(format!("the prompt `{}` needs the argument `{}`", self.name, missing.name))),
            None => Ok(Route { plugin: prompt.plugin.clone(), name: Some(prompt.name), index: prompt.index }),
        }
    }

    fn run(self, index: usize, runner: &mut Runner, call: Call) -> Result<Vec<Message>, Refusal> {
        let (name, arguments) =
            (call.plugin.manifest().prompts[index].name.clone(), Value::Object(self.arguments).to_string());
        size::admit_arguments(&call, &arguments)?;
        let (call, messages) = runner.run(call, export::GetPrompt { name: &name, arguments: &arguments })?;
        let messages = messages.map_err(|error| remarks::add_to_error(error, &call.remarks))?;
        size::admit_result(&call, messages.iter().map(|message| size::of_content(&message.content)).sum())?;
        Ok(messages)
    }
}
