use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// `facade` offers two tools that search and run papio's commands, and `mirror` one tool for each command.
    #[schemars(extend("env" = "PAPIO_MCP_SURFACE"))]
    pub surface: Surface,
    /// Batches and other acquisitions may import into Zotero without a preview, and so may approved watches. A batch
    /// then does so unless its call says otherwise.
    pub auto_import: bool,
    /// Commands of a newer papio that may be run although this plugin does not know them.
    pub extra_commands: Vec<String>,
}

#[derive(PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Surface {
    Facade,
    Mirror,
}

impl Default for Settings {
    fn default() -> Self {
        Self { surface: Surface::Facade, auto_import: true, extra_commands: Vec::new() }
    }
}
