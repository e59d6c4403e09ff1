//! Dates as a date control shows them. Word's patterns look like `d MMMM yyyy`.

use jiff::civil::Date;

/// Tries the control's own pattern first, which tells whether 1/4/2026 is in April.
pub fn read(text: &str, pattern: &str) -> Option<Date> {
    let formats = [&strftime(pattern), "%Y-%m-%d", "%d %B %Y", "%B %d, %Y", "%d %b %Y"];
    formats.into_iter().find_map(|format| Date::strptime(format, text.trim()).ok())
}

pub fn written(date: Date, pattern: &str) -> String {
    jiff::fmt::strtime::format(strftime(pattern), date).unwrap_or_else(|_| date.to_string())
}

fn strftime(pattern: &str) -> String {
    let mut format = String::new();
    for (index, stretch) in pattern.replace('%', "%%").split('\'').enumerate() {
        for letters in stretch.chars().collect::<Vec<_>>().chunk_by(|a, b| a == b) {
            match (index % 2, letters[0], letters.len()) {
                (0, 'd' | 'D', length) => format += ["%-d", "%d", "%a", "%A"][length.min(4) - 1],
                (0, 'M', length) => format += ["%-m", "%m", "%b", "%B"][length.min(4) - 1],
                (0, 'y' | 'Y', length) => format += if length > 2 { "%Y" } else { "%y" },
                _ => format.extend(letters),
            }
        }
    }
    format
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn changex_dates_follow_the_pattern_of_their_control() {
        assert_eq!(read("1/4/2026", "d/M/yyyy"), Some(date(2026, 4, 1)));
        assert_eq!(read("1/4/2026", "M/d/yyyy"), Some(date(2026, 1, 4)));
        assert_eq!(read("1 April 2026", "M/d/yyyy"), Some(date(2026, 4, 1)));
        assert_eq!(read("on signature", "M/d/yyyy"), None);
        assert_eq!(written(date(2026, 4, 1), "dddd, 'day' dd 'of' MMM yy"), "Wednesday, day 01 of Apr 26");
    }
}
