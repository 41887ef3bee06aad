//! Durations as people type them.

use std::time::Duration;

/// Far below what would overflow a clock reading.
const MAX: Duration = Duration::from_secs(3653 * 24 * 60 * 60);
/// Together these keep humantime's sums from overflowing, which can panic.
const MAX_LENGTH: usize = 64;
const MAX_DIGITS: usize = 10;

/// Reads `500ms`, `1.5s`, `1h30m` and the like. A bare number is seconds.
pub fn parse(text: &str) -> Result<Duration, &'static str> {
    const TOO_LONG: &str = "that is too long: use at most 10 years";
    let text = text.trim();
    if text.starts_with('-') {
        return Err("a duration cannot be negative: use 0 or more, such as 10s");
    }
    let mut numbers = text.split(|c: char| !c.is_ascii_digit() && c != '.' && c != ' ');
    let whole_digits = |number: &str| number.chars().take_while(|c| *c != '.').count();
    if text.len() > MAX_LENGTH || numbers.any(|number| whole_digits(number.trim()) > MAX_DIGITS) {
        return Err(TOO_LONG);
    }
    let bare = text.chars().all(|c| c.is_ascii_digit() || c == '.');
    let zero = if text.starts_with('.') { "0" } else { "" };
    match humantime::parse_duration(&format!("{zero}{text}{}", if bare { "s" } else { "" })) {
        Ok(duration) if duration <= MAX => Ok(duration),
        Ok(_) => Err(TOO_LONG),
        Err(_) => Err("write a duration like 500ms, 10s, 1.5s, 2m or 1h30m"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_people_type() {
        let cases = [("500ms", 500), ("1.5s", 1500), ("2m", 120_000), ("1h30m", 5_400_000)];
        let bare = [("0", 0), ("7", 7000), ("0.25", 250), (".5", 500)];
        for (text, millis) in cases.into_iter().chain(bare) {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn refuses_the_rest_with_the_reason() {
        for (text, reason) in [
            ("-1s", "negative"),
            ("11y", "too long"),
            ("18446744073709551615s 1000000000ns", "too long"),
            ("", "like 500ms"),
            (".", "like 500ms"),
            ("1e9", "like 500ms"),
            ("NaN", "like 500ms"),
            ("1m30", "like 500ms"),
        ] {
            assert!(parse(text).unwrap_err().contains(reason), "{text}");
        }
    }
}
