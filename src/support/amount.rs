//! A count or a size, as a flag and a config key spell it.

use std::str::FromStr;

use super::document::deserialize_from_text;

/// A number, with an optional binary suffix: `512M`, `1.5GiB`.
#[derive(Clone, Copy)]
pub struct Amount(pub u64);

impl FromStr for Amount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let upper = text.trim().to_ascii_uppercase();
        let text_with_unit = upper.trim_end_matches('B').trim_end_matches('I');
        let power =
            "KMGT".chars().position(|unit| text_with_unit.ends_with(unit)).map_or(0, |index| index + 1);
        let (digits, unit) =
            (text_with_unit[..text_with_unit.len() - power.min(1)].trim(), 1u64 << (10 * power));
        let amount = if power > 0 && digits.contains('.') {
            digits
                .parse::<f64>()
                .ok()
                .filter(|number| *number >= 0.0)
                .map(|number| (number * unit as f64) as u64)
        } else {
            digits.parse::<u64>().ok().and_then(|number| number.checked_mul(unit))
        };
        amount.map(Self).ok_or_else(|| format!("`{text}` is not an amount such as 8, 512M or 4GiB"))
    }
}
deserialize_from_text!(Amount, ["integer", "string"]);
