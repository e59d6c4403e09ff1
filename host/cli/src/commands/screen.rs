//! Fits text to a terminal.

use std::io::{self, IsTerminal};

use bulkhead_sys::terminal::{Console, harmless};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

#[derive(Clone, Copy)]
pub struct Screen {
    pub rows: usize,
    pub columns: usize,
}

impl Screen {
    const USUAL: Self = Self { rows: 24, columns: 80 };
    const MIN_COLUMNS: usize = 20;

    pub fn of(terminal: Option<&Console>) -> Self {
        let size = terminal.and_then(Console::size);
        size.map_or(Self::USUAL, |(rows, columns)| Self { rows, columns: columns.max(Self::MIN_COLUMNS) })
    }

    pub fn of_stdout() -> Self {
        Self::of(Console::open().ok().filter(|_| io::stdout().is_terminal()).as_ref())
    }

    /// How many rows a line takes when the terminal wraps it.
    pub fn rows_of(self, line: &str) -> usize {
        harmless(line).width().div_ceil(self.columns).max(1)
    }
}

/// Breaks one line into pieces of at most `columns`, after a space where there is one.
pub fn wrapped(line: &str, columns: usize) -> impl Iterator<Item = String> + use<> {
    let (line, mut start) = (harmless(line), Some(0));
    std::iter::from_fn(move || {
        let (rest, mut width) = (&line[start?..], 0);
        let over = rest.char_indices().find(|(_, character)| {
            width += character.width().unwrap_or(1);
            width > columns
        });
        let length = over
            .map(|(over, _)| rest[..over].rfind(' ').filter(|space| *space > over / 4).map_or(over, |space| space + 1));
        start = start.zip(length).map(|(start, length)| start + length);
        Some(rest[..length.unwrap_or(rest.len())].into())
    })
}

/// One line of at most `columns`, which ends in `…` if there was more.
pub fn cut(line: &str, columns: usize) -> String {
    match harmless(line) {
        line if line.width() <= columns => line,
        line => wrapped(&line, columns - 1).next().unwrap_or_default() + "…",
    }
}

/// The most that each may have so that together they take no more than `total`, or else `least`.
pub fn fair_share(wanted: &[usize], total: usize, least: usize) -> usize {
    let fits = |share: &usize| wanted.iter().map(|one| one.min(share)).sum::<usize>() <= total;
    (least..=total).take_while(fits).last().unwrap_or(least)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wraps_by_the_width_on_screen_and_loses_nothing() {
        assert_eq!(wrapped("one two three", 9).collect::<Vec<_>>(), ["one two ", "three"]);
        assert_eq!(wrapped("契約書契約書", 5).collect::<Vec<_>>(), ["契約", "書契", "約書"]);
        assert_eq!(wrapped("", 5).collect::<Vec<_>>(), [""]);
        assert_eq!(cut("abcdefgh", 5), "abcd…");
    }

    #[test]
    fn what_the_short_ones_leave_goes_to_the_long_ones() {
        assert_eq!(fair_share(&[1, 500, 2, 80], 13, 2), 5);
        assert_eq!(fair_share(&[9, 9, 9], 1, 2), 2);
    }
}
