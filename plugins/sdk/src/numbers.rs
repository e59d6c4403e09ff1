//! JSON allows numbers of any size, and a `serde_json::Value` rounds those that do not fit into 64 bits.

/// This many digits tell any two 64-bit floats apart.
const MAX_FLOAT_DIGITS: usize = 17;

/// The first number in `json` that a `Value` cannot hold: a whole number beyond 64 bits, or another that has more than
/// 17 significant digits or is outside the range of an `f64`.
pub fn first_inexact(json: &str) -> Option<&str> {
    literals(json).find(|literal| !is_exact(literal))
}

fn is_exact(literal: &str) -> bool {
    if !literal.contains(['.', 'e', 'E']) {
        return literal.parse::<i64>().is_ok() || literal.parse::<u64>().is_ok();
    }
    let mantissa = literal.split(['e', 'E']).next().unwrap_or(literal);
    let digits = mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
    let is_in_range = |float: f64| float.is_finite() && (float != 0.0 || digits == 0);
    digits <= MAX_FLOAT_DIGITS && literal.parse().is_ok_and(is_in_range)
}

/// The numbers as they are written, which serde_json does not tell.
fn literals(json: &str) -> impl Iterator<Item = &str> {
    let (mut is_in_string, mut is_escaped) = (false, false);
    let ends_literal = move |character: char| {
        is_in_string ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        is_in_string || !matches!(character, '0'..='9' | '-' | '+' | '.' | 'e' | 'E')
    };
    json.split(ends_literal).filter(|word| word.ends_with(|last: char| last.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::first_inexact;

    #[test]
    fn numbers_that_fit_pass() {
        let json = "[0, -0, -9223372036854775808, 18446744073709551615, 1e30, -2.5E-7, 5e-324, 0.0e9, true, false, \
                    0.30000000000000004, 0.00000000000000000000125, 1000000000000000000000000.000]";
        assert_eq!(first_inexact(json), None);
    }

    #[test]
    fn a_number_that_would_change_is_named() {
        for number in ["18446744073709551616", "-9223372036854775809", "0.123456789012345678", "1e999", "1e-999"] {
            assert_eq!(first_inexact(&format!(r#"{{"a\\": [1, {{"b":{number}}}]}}"#)), Some(number));
        }
    }

    #[test]
    fn digits_in_a_string_are_no_number() {
        assert_eq!(first_inexact(r#"{"99999999999999999999": "ü \" 99999999999999999999"}"#), None);
    }
}
