use serde::Serialize;

use crate::carry::Succession;
use crate::docx::PendingKind;

/// Why a request was turned down, in the shape that changex-mcp's clients know.
#[derive(Debug, Clone, Serialize)]
pub struct Refusal {
    pub error: Code,
    pub detail: String,
    /// Which edit of a batch it was, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_edit: Option<usize>,
    #[serde(flatten)]
    pub more: Option<Box<More>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    AlreadyOpen,
    AmbiguousMatch,
    BadFormat,
    BeforeMismatch,
    DependentChange,
    InvalidArgument,
    FileExists,
    JournalCorrupt,
    JournalTruncated,
    JournalUnwritable,
    MissingField,
    NodeNotFound,
    OpenFailed,
    PendingRevisions,
    Protected,
    ReplayFailed,
    SourceChanged,
    SplitRequired,
    UnknownComment,
    UnknownHandle,
    UnknownOp,
    UnknownOpId,
    UnknownRevision,
    UnknownStyle,
    UnsupportedEdit,
}

/// What a caller needs in order to go on.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum More {
    FreeName(String),
    SourceChanged(Succession),
    Pending(Vec<Undecided>),
}

#[derive(Debug, Clone, Serialize)]
pub struct Undecided {
    pub revision_id: String,
    pub author: String,
    pub kind: PendingKind,
    pub deleted: String,
    pub inserted: String,
}

impl Code {
    pub fn because(self, detail: impl Into<String>) -> Refusal {
        Refusal { error: self, detail: detail.into(), failed_edit: None, more: None }
    }
}

impl Refusal {
    pub fn with(self, more: More) -> Self {
        Self { more: Some(Box::new(more)), ..self }
    }

    /// Says which file or part the refusal is about.
    pub fn about(self, subject: &str) -> Self {
        self.error.because(format!("{subject}: {}", self.detail))
    }
}
