use crate::{Finding, Health};

impl Finding {
    /// Something works.
    pub fn ok(message: impl Into<String>) -> Self {
        Self { health: Health::Ok, message: message.into() }
    }

    /// The plugin can serve, but the admin should know this.
    pub fn warning(message: impl Into<String>) -> Self {
        Self { health: Health::Warning, message: message.into() }
    }

    /// The plugin cannot do its job. Name the cause and the fix.
    pub fn failed(message: impl Into<String>) -> Self {
        Self { health: Health::Failed, message: message.into() }
    }
}
