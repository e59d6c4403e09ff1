use std::cell::OnceCell;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::bindings::exports::bulkhead::plugin::handler::Guest;
use crate::tool::parse_arguments;
use crate::{Document, DocumentBody, Error, ErrorKind, Finding, Message, Reply, Tool, call};

/// Everything that a plugin offers. Pass it to [`plugin!`](crate::plugin!).
pub struct Plugin {
    tools: Vec<Tool>,
    resources: Vec<Resource>,
    prompts: Vec<Prompt>,
    other_tools: fn(&str, &str) -> Result<Reply, Error>,
    check: fn() -> Vec<Finding>,
    #[cfg(not(target_arch = "wasm32"))]
    declared: crate::describe::Declared,
}

#[cfg_attr(target_arch = "wasm32", allow(unused_mut, unused_variables, clippy::extra_unused_type_parameters))]
impl Plugin {
    /// `toml` is the hand-written part of the manifest: name, version, capabilities and limits.
    pub fn new(toml: &'static str) -> Self {
        Self {
            tools: Vec::new(),
            resources: Vec::new(),
            prompts: Vec::new(),
            other_tools: |name, _| Err(unknown("tool", name)),
            check: Vec::new,
            #[cfg(not(target_arch = "wasm32"))]
            declared: crate::describe::Declared::new(toml),
        }
    }

    /// Declares one setting for each field of `S`, which [`call::settings`] then reads.
    ///
    /// `#[serde(default)]` gives a field's default, `#[schemars(extend("env" = "NAME"))]` its
    /// environment variable, and `extend("requires" = "other")` a flag that it depends on.
    pub fn settings<S: JsonSchema>(mut self) -> Self {
        #[cfg(not(target_arch = "wasm32"))]
        self.declared.add_settings::<S>();
        self
    }

    /// Adds shapes to a slot in plugin.toml's `programs`. `shapes` runs only when the plugin is packed.
    pub fn shapes(mut self, slot: &'static str, shapes: fn() -> Vec<crate::programs::Shape>) -> Self {
        #[cfg(not(target_arch = "wasm32"))]
        self.declared.shapes.extend(shapes().into_iter().map(|shape| (slot, shape)));
        self
    }

    pub fn tool(self, tool: Tool) -> Self {
        self.tools([tool])
    }

    pub fn tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Answers the tools that only the manifest declares. It is given a tool's name, and its arguments as JSON.
    pub fn other_tools(mut self, answer: fn(&str, &str) -> Result<Reply, Error>) -> Self {
        self.other_tools = answer;
        self
    }

    pub fn resource(self, resource: Resource) -> Self {
        self.resources([resource])
    }

    pub fn resources(mut self, resources: impl IntoIterator<Item = Resource>) -> Self {
        self.resources.extend(resources);
        self
    }

    pub fn prompt(mut self, prompt: Prompt) -> Self {
        self.prompts.push(prompt);
        self
    }

    /// Tests the setup and the backend when the admin asks, without changing anything.
    pub fn check(mut self, check: fn() -> Vec<Finding>) -> Self {
        self.check = check;
        self
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub fn manifest(self) -> Result<crate::Manifest, String> {
        self.declared.into_manifest(
            self.tools.into_iter().map(|tool| tool.declared),
            self.prompts.into_iter().map(|prompt| prompt.declared),
            self.resources.iter().map(|resource| bulkhead_manifest::Resource {
                uri: resource.uri.into(),
                name: resource.name.into(),
                description: resource.description.into(),
                mime_type: resource.mime_type.into(),
            }),
        )
    }
}

type Reader = Box<dyn Fn(&str) -> Result<DocumentBody, Error>>;

pub struct Resource {
    /// A URI, or a template in which each `{name}` stands for one path segment.
    pub uri: &'static str,
    pub name: &'static str,
    pub description: &'static str,
    pub mime_type: &'static str,
    read: Reader,
}

impl Resource {
    /// `read` is given the URI that the client asked for.
    pub fn new<B: Into<DocumentBody>>(
        uri: &'static str,
        name: &'static str,
        description: &'static str,
        mime_type: &'static str,
        read: impl Fn(&str) -> Result<B, Error> + 'static,
    ) -> Self {
        Self { uri, name, description, mime_type, read: Box::new(move |uri| read(uri).map(Into::into)) }
    }
}

impl From<String> for DocumentBody {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<Vec<u8>> for DocumentBody {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Blob(bytes)
    }
}

type Renderer = Box<dyn Fn(&str) -> Result<Vec<Message>, Error>>;

/// A prompt. Like a tool's, its description and string arguments come from its argument type.
pub struct Prompt {
    name: &'static str,
    render: Renderer,
    #[cfg(not(target_arch = "wasm32"))]
    declared: bulkhead_manifest::Prompt,
}

impl Prompt {
    pub fn new<A: DeserializeOwned + JsonSchema + 'static>(
        name: &'static str,
        render: fn(A) -> Result<Vec<Message>, Error>,
    ) -> Self {
        Self {
            name,
            render: Box::new(move |arguments| render(parse_arguments(arguments)?)),
            #[cfg(not(target_arch = "wasm32"))]
            declared: crate::describe::prompt::<A>(name),
        }
    }
}

pub trait Definition {
    fn define() -> Plugin;
}

fn with_plugin<D: Definition, T>(action: impl FnOnce(&Plugin) -> T) -> T {
    thread_local!(static PLUGIN: OnceCell<Plugin> = const { OnceCell::new() });
    PLUGIN.with(|plugin| {
        action(plugin.get_or_init(|| {
            // A panic is otherwise a bare trap. The host reports the last error line with the crash.
            if cfg!(target_arch = "wasm32") {
                std::panic::set_hook(Box::new(|panic| call::log(call::Level::Error, &panic.to_string())));
            }
            D::define()
        }))
    })
}

fn unknown(kind: &str, name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("this plugin has no {kind} `{name}`"))
}

impl<D: Definition> Guest for D {
    fn call_tool(name: String, arguments: String) -> Result<Reply, Error> {
        with_plugin::<D, _>(|plugin| match plugin.tools.iter().find(|tool| tool.name == name) {
            Some(tool) => (tool.handler)(&arguments),
            None => (plugin.other_tools)(&name, &arguments),
        })
    }

    fn read_resource(declared: String, uri: String) -> Result<Vec<Document>, Error> {
        with_plugin::<D, _>(|plugin| {
            let resource = plugin.resources.iter().find(|resource| resource.uri == declared);
            let resource = resource.ok_or_else(|| unknown("resource", &uri))?;
            let body = (resource.read)(&uri)?;
            Ok(vec![Document { uri, mime_type: Some(resource.mime_type.into()), body }])
        })
    }

    fn get_prompt(name: String, arguments: String) -> Result<Vec<Message>, Error> {
        with_plugin::<D, _>(|plugin| {
            let prompt = plugin.prompts.iter().find(|prompt| prompt.name == name);
            (prompt.ok_or_else(|| unknown("prompt", &name))?.render)(&arguments)
        })
    }

    fn check() -> Vec<Finding> {
        with_plugin::<D, _>(|plugin| (plugin.check)())
    }
}
