use serde::Serialize;

/// Why a request was turned down, in the shape that changex-mcp's clients know.
#[derive(Debug, Clone, Serialize)]
pub struct Refusal {
    pub error: Code,
    pub detail: String,
    /// Which edit of a batch it was, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_edit: Option<usize>,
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

impl Code {
    pub fn because(self, detail: impl Into<String>) -> Refusal {
        Refusal { error: self, detail: detail.into(), failed_edit: None }
    }
}

impl Refusal {
    /// Says which file or part the refusal is about.
    pub fn about(self, subject: &str) -> Self {
        self.error.because(format!("{subject}: {}", self.detail))
    }
}
