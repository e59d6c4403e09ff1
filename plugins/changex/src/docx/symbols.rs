//! The characters that symbol fonts draw. Word stores only the font and a position in it.

use super::Element;

/// The Symbol font from 0x20 to 0x7E, and from 0xA1 to 0xDF.
const SYMBOL_LOW: &str =
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼";
const SYMBOL_HIGH: &str = "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓";
const PRIVATE_PAGE: u32 = 0xF000;

#[derive(Clone, Copy)]
pub enum SymbolFont {
    Symbol,
    Wingdings,
    Wingdings2,
    Other,
}

impl SymbolFont {
    fn named(name: &str) -> Option<Self> {
        match name {
            "Symbol" => Some(Self::Symbol),
            "Wingdings" => Some(Self::Wingdings),
            "Wingdings 2" => Some(Self::Wingdings2),
            "Wingdings 3" | "Webdings" => Some(Self::Other),
            _ => None,
        }
    }

    /// That of a `w:rPr`.
    pub fn of(properties: Element) -> Option<Self> {
        Self::named(&properties.named("rFonts")?.attribute("ascii")?)
    }

    /// U+FFFD stands for a picture that has no character here.
    pub fn drawn(self, stored: char) -> char {
        let position = u32::from(stored).checked_sub(PRIVATE_PAGE).unwrap_or(stored.into());
        let Some(position) = u8::try_from(position).ok().filter(|position| *position >= b' ') else { return stored };
        let drawn = match (self, position) {
            (_, b' ') => Some(' '),
            (Self::Symbol, ..=0x7E) => SYMBOL_LOW.chars().nth(usize::from(position - b' ')),
            (Self::Symbol, 0xA1..=0xDF) => SYMBOL_HIGH.chars().nth(usize::from(position - 0xA1)),
            (Self::Symbol, 0xE2..=0xE5) => "®©™∑".chars().nth(usize::from(position - 0xE2)),
            (Self::Symbol, 0xF2) => Some('∫'),
            (Self::Wingdings, 0x6F..=0x72 | 0xA8) | (Self::Wingdings2, 0xA3) => Some('☐'),
            (Self::Wingdings, 0x78 | 0xFD) | (Self::Wingdings2, 0x51 | 0x53 | 0x54) => Some('☒'),
            (Self::Wingdings, 0xFE) | (Self::Wingdings2, 0x52) => Some('☑'),
            (Self::Wingdings, 0xFC) | (Self::Wingdings2, 0x50) => Some('✓'),
            (Self::Wingdings, 0xFB) | (Self::Wingdings2, 0x4F) => Some('✗'),
            (Self::Wingdings, 0x4A) => Some('☺'),
            (Self::Wingdings, 0x4C) => Some('☹'),
            (Self::Wingdings, 0x6C | 0x9F) => Some('•'),
            (Self::Wingdings, 0x6E | 0xA7) => Some('▪'),
            (Self::Wingdings, 0xDF | 0xE7) => Some('←'),
            (Self::Wingdings, 0xE0 | 0xE8) => Some('→'),
            _ => None,
        };
        drawn.unwrap_or(char::REPLACEMENT_CHARACTER)
    }
}

/// What a `w:sym` draws.
pub fn symbol(element: Element) -> char {
    let code = element.attribute("char").and_then(|code| u32::from_str_radix(&code, 16).ok());
    let stored = code.and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
    match element.attribute("font").and_then(|name| SymbolFont::named(&name)) {
        Some(font) => font.drawn(stored),
        None if u32::from(stored) & !0xFF == PRIVATE_PAGE => char::from(stored as u8),
        None => stored,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changex_symbol_tables_line_up_with_the_font() {
        assert_eq!((SYMBOL_LOW.chars().count(), SYMBOL_HIGH.chars().count()), (0x7F - 0x20, 0xE0 - 0xA1));
        let drawn =
            ['m', 'W', '\u{F0A3}', '\u{F0B3}', '\u{F0B1}', '\u{F0D4}', '5'].map(|it| SymbolFont::Symbol.drawn(it));
        assert_eq!(drawn, ['μ', 'Ω', '≤', '≥', '±', '™', '5']);
    }
}
