//! The WIT world of a plugin, which imports what its manifest declares.

use anyhow::Result;
use bulkhead_engine::imports;

use super::Project;

const OWN_FOLDER: &str = "wit";
const FOLDER: &str = "build/wit";

/// Returns the folder with the world `plugin`. An author who wants no SDK has written it.
pub fn provide(project: &Project) -> Result<&'static str> {
    if project.has(OWN_FOLDER) {
        return Ok(OWN_FOLDER);
    }
    for (name, text) in bulkhead_kit::contract() {
        project.write(&format!("{FOLDER}/deps/bulkhead/{name}"), text)?;
    }
    let imports = imports::allowed(project.manifest).map(|name| format!("  import {};\n", imports::in_full(name)));
    let (imports, export) = (imports.collect::<String>(), imports::in_full("handler"));
    let world = format!("package local:plugin;\n\nworld plugin {{\n{imports}  export {export};\n}}\n");
    project.write(&format!("{FOLDER}/world.wit"), world)?;
    Ok(FOLDER)
}
