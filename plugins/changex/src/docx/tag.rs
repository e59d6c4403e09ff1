//! The element names that matter to editing, whatever prefix a file gives them.

pub const TRANSITIONAL: &str = "http://schemas.openxmlformats.org/wordprocessingml/2006/main";
pub const STRICT: &str = "http://purl.oclc.org/ooxml/wordprocessingml/main";
pub const COMPATIBILITY: &str = "http://schemas.openxmlformats.org/markup-compatibility/2006";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tag {
    Body,
    Table,
    Row,
    Cell,
    TextBox,
    Note,
    Paragraph,
    ParagraphProperties,
    ParagraphPropertiesChange,
    ParagraphStyle,
    Section,
    Run,
    RunProperties,
    RunPropertiesChange,
    Text,
    /// `m:t`, in an equation.
    MathText,
    Tab,
    Break,
    NoBreakHyphen,
    RenderedPageBreak,
    FieldCharacter,
    FieldInstruction,
    SimpleField,
    Hyperlink,
    ContentControl,
    /// Any other element whose runs are part of the paragraph's text.
    RunContainer,
    /// `w:ins` or `w:moveTo`.
    Insertion,
    /// `w:del` or `w:moveFrom`.
    Deletion,
    /// Any other element whose `w:id` must differ from every revision's.
    Annotation,
    Style,
    Name,
    AlternateContent,
    Fallback,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Namespace {
    Transitional,
    Strict,
    Compatibility,
    Math,
    Other,
}

impl Namespace {
    pub fn of(uri: &str) -> Self {
        match uri {
            TRANSITIONAL => Self::Transitional,
            STRICT => Self::Strict,
            COMPATIBILITY => Self::Compatibility,
            _ if uri.ends_with("/math") => Self::Math,
            _ => Self::Other,
        }
    }
}

impl Tag {
    pub fn of(namespace: Namespace, name: &str) -> Self {
        match (namespace, name) {
            (Namespace::Transitional | Namespace::Strict, _) => Self::of_word(name),
            (Namespace::Compatibility, "AlternateContent") => Self::AlternateContent,
            (Namespace::Compatibility, "Fallback") => Self::Fallback,
            (Namespace::Math, "t") => Self::MathText,
            _ => Self::Other,
        }
    }

    pub fn is_annotation(self) -> bool {
        use Tag::*;
        matches!(self, Insertion | Deletion | Annotation | ParagraphPropertiesChange | RunPropertiesChange)
    }

    /// Whether such an element can repeat something of another paragraph's.
    pub fn can_tie(self) -> bool {
        matches!(self, Self::FieldInstruction | Self::SimpleField | Self::Hyperlink | Self::ContentControl)
    }

    fn of_word(name: &str) -> Self {
        match name {
            "r" => Self::Run,
            "t" | "delText" => Self::Text,
            "p" => Self::Paragraph,
            "rPr" => Self::RunProperties,
            "pPr" => Self::ParagraphProperties,
            "body" => Self::Body,
            "tbl" => Self::Table,
            "tr" => Self::Row,
            "tc" => Self::Cell,
            "txbxContent" => Self::TextBox,
            "footnote" | "endnote" => Self::Note,
            "pPrChange" => Self::ParagraphPropertiesChange,
            "pStyle" => Self::ParagraphStyle,
            "sectPr" => Self::Section,
            "rPrChange" => Self::RunPropertiesChange,
            "tab" | "ptab" => Self::Tab,
            "br" | "cr" => Self::Break,
            "noBreakHyphen" => Self::NoBreakHyphen,
            "lastRenderedPageBreak" => Self::RenderedPageBreak,
            "fldChar" => Self::FieldCharacter,
            "instrText" | "delInstrText" => Self::FieldInstruction,
            "fldSimple" => Self::SimpleField,
            "hyperlink" => Self::Hyperlink,
            "sdt" => Self::ContentControl,
            "sdtContent" | "smartTag" | "customXml" | "dir" | "bdo" => Self::RunContainer,
            "ins" | "moveTo" => Self::Insertion,
            "del" | "moveFrom" => Self::Deletion,
            "style" => Self::Style,
            "name" => Self::Name,
            "bookmarkStart" | "bookmarkEnd" | "comment" | "commentReference" | "permStart" | "cellIns" | "cellDel"
            | "cellMerge" => Self::Annotation,
            _ if name.ends_with("Change") || name.ends_with("RangeStart") => Self::Annotation,
            _ => Self::Other,
        }
    }
}
