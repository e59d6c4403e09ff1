use crate::text::shortened;

/// Why something may not be done, with the fix where there is one.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Denial {
    /// The admin could allow it.
    #[error("{0}")]
    NotGranted(String),
    /// No grant allows it.
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
}

impl Denial {
    pub fn undeclared(table: &str, slot: &str) -> Self {
        Self::Forbidden(format!("the plugin's manifest declares no `{table}.{}`", shortened(slot, 100)))
    }
}
