//! A list counter in one of Word's number formats.

/// Past this, numerals that grow with their value are written in digits.
const MAX_SPELLED: u32 = 3999;
const ROMAN: [(u32, &str); 13] = [
    (1000, "M"),
    (900, "CM"),
    (500, "D"),
    (400, "CD"),
    (100, "C"),
    (90, "XC"),
    (50, "L"),
    (40, "XL"),
    (10, "X"),
    (9, "IX"),
    (5, "V"),
    (4, "IV"),
    (1, "I"),
];
const CARDINALS: &str = "One Two Three Four Five Six Seven Eight Nine Ten Eleven Twelve Thirteen Fourteen Fifteen \
    Sixteen Seventeen Eighteen Nineteen Twenty";
const ORDINALS: &str = "First Second Third Fourth Fifth Sixth Seventh Eighth Ninth Tenth Eleventh Twelfth Thirteenth \
    Fourteenth Fifteenth Sixteenth Seventeenth Eighteenth Nineteenth Twentieth";

/// A format that is not known here gives digits.
pub fn numeral(value: u32, format: &str) -> String {
    let word = |words: &str| words.split(' ').nth(value as usize - 1).map_or_else(|| value.to_string(), Into::into);
    match (format, value) {
        ("none", _) => String::new(),
        ("decimalZero", _) => format!("{value:02}"),
        ("upperRoman", 1..=MAX_SPELLED) => roman(value),
        ("lowerRoman", 1..=MAX_SPELLED) => roman(value).to_ascii_lowercase(),
        ("upperLetter", 1..=MAX_SPELLED) => letters(value, b'A'),
        ("lowerLetter", 1..=MAX_SPELLED) => letters(value, b'a'),
        ("cardinalText", 1..) => word(CARDINALS),
        ("ordinalText", 1..) => word(ORDINALS),
        ("ordinal", _) => match (value % 100, value % 10) {
            (11..=13, _) | (_, 0 | 4..) => format!("{value}th"),
            (_, 1) => format!("{value}st"),
            (_, 2) => format!("{value}nd"),
            _ => format!("{value}rd"),
        },
        ("chineseCounting" | "chineseCountingThousand" | "japaneseCounting" | "taiwaneseCounting", 1..=99) => {
            let digit = |digit: u32| " 一二三四五六七八九".chars().nth(digit as usize).filter(|_| digit > 0);
            let tens = digit(value / 10).filter(|_| value >= 20);
            [tens, (value >= 10).then_some('十'), digit(value % 10)].into_iter().flatten().collect()
        }
        _ => value.to_string(),
    }
}

fn roman(mut value: u32) -> String {
    let mut numeral = String::new();
    for (worth, letters) in ROMAN {
        numeral += &letters.repeat((value / worth) as usize);
        value %= worth;
    }
    numeral
}

/// After z come aa, bb and cc.
fn letters(value: u32, first: u8) -> String {
    char::from(first + ((value - 1) % 26) as u8).to_string().repeat((value as usize).div_ceil(26))
}

#[cfg(test)]
mod tests {
    use super::numeral;

    #[test]
    fn changex_numerals_follow_word() {
        for (value, format, expected) in [
            (1994, "upperRoman", "MCMXCIV"),
            (26, "lowerLetter", "z"),
            (28, "lowerLetter", "bb"),
            (0, "lowerLetter", "0"),
            (u32::MAX, "upperRoman", "4294967295"),
            (7, "decimalZero", "07"),
            (112, "ordinal", "112th"),
            (22, "ordinal", "22nd"),
            (12, "ordinalText", "Twelfth"),
            (10, "chineseCounting", "十"),
            (21, "chineseCounting", "二十一"),
        ] {
            assert_eq!(numeral(value, format), expected);
        }
    }
}
