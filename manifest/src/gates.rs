//! The places at which a person's approval can be demanded.

use crate::Manifest;

#[derive(Debug, Clone, PartialEq)]
pub struct Gate<'a> {
    /// A tool's name, `SLOT.ROUTE` or `SLOT.SHAPE`.
    pub name: String,
    /// Set if the manifest itself demands approval here.
    pub consequence: Option<&'a str>,
    /// The tools that can reach it. If empty, all can.
    pub tools: &'a [String],
}

impl Manifest {
    pub fn gates(&self) -> Vec<Gate<'_>> {
        let tools = self.tools.iter().map(|tool| Gate {
            name: tool.name.clone(),
            consequence: tool.approval.as_deref(),
            tools: std::slice::from_ref(&tool.name),
        });
        let routes = self.endpoints.iter().flat_map(|(slot, endpoint)| {
            endpoint.routes.iter().map(move |(name, route)| Gate {
                name: format!("{slot}.{name}"),
                consequence: route.approval.as_deref(),
                tools: &route.tools,
            })
        });
        let shapes = self.programs.iter().flat_map(|(slot, program)| {
            program.shapes.iter().map(move |(name, shape)| Gate {
                name: format!("{slot}.{name}"),
                consequence: shape.approval.as_deref(),
                tools: &shape.tools,
            })
        });
        tools.chain(routes).chain(shapes).collect()
    }
}
