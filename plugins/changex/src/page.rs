//! One page of a long list. A cursor is the offset of the next.

use std::num::IntErrorKind;
use std::ops::Range;

use serde::Serialize;

pub const MAX_PAGE: i64 = 500;

#[derive(Serialize)]
pub struct Page {
    next_cursor: Option<String>,
    total: usize,
    #[serde(skip)]
    pub range: Range<usize>,
}

impl Page {
    pub fn new(cursor: Option<&str>, limit: i64, total: usize) -> Self {
        let Range { start, end } = Self::wanted(cursor, limit);
        Self { next_cursor: (end < total).then(|| end.to_string()), total, range: start.min(total)..end.min(total) }
    }

    /// This page of a list.
    pub fn of<T>(&self, all: impl IntoIterator<Item = T>) -> Vec<T> {
        all.into_iter().skip(self.range.start).take(self.range.len()).collect()
    }

    /// The page's indexes, were the list endless.
    pub fn wanted(cursor: Option<&str>, limit: i64) -> Range<usize> {
        let start = match cursor.unwrap_or_default().trim().parse::<usize>() {
            Err(error) if *error.kind() == IntErrorKind::PosOverflow => usize::MAX,
            parsed => parsed.unwrap_or(0),
        };
        start..start.saturating_add(limit.clamp(1, MAX_PAGE) as usize)
    }
}
