//! Amounts as Kubernetes objects spell them.

use crate::Value;

/// Reads a quantity such as `2048Mi`, `500m`, `1e3` or `0.5`, in thousandths and rounded up. It may not be negative.
pub fn parse_quantity(value: &Value) -> Option<u128> {
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    let text = text.strip_prefix('+').unwrap_or(&text);
    let (number, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let place = |units: &[&str]| units.iter().position(|unit| *unit == suffix).map(|index| index as i32);
    let (twos, tens) = match place(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        Some(index) => (10 * index, 0),
        None => match place(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
            Some(index) => (0, 3 * index - 9),
            None => (0, suffix.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?.into()),
        },
    };
    let digits = [whole, fraction].concat().parse::<u128>().ok()?.checked_mul(1 << twos)?;
    let tens = tens + 3 - i32::try_from(fraction.len()).ok()?;
    let scale = 10_u128.checked_pow(tens.unsigned_abs())?;
    if tens < 0 { Some(digits.div_ceil(scale)) } else { digits.checked_mul(scale) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json;

    #[test]
    fn every_spelling_of_an_amount_is_the_same_and_anything_else_is_none() {
        for (one, other) in
            [("2048Mi", json!("2Gi")), ("1.5Gi", json!("1536Mi")), ("500m", json!(0.5)), ("1e3", json!("1k"))]
        {
            assert_eq!(parse_quantity(&json!(one)).unwrap(), parse_quantity(&other).unwrap(), "{one}");
        }
        assert_eq!(parse_quantity(&json!("1G")), Some(1_000_000_000_000));
        for text in ["", "Gi", "1GB", "-1", "1.2.3", "1e99"] {
            assert_eq!(parse_quantity(&json!(text)), None, "{text}");
        }
    }
}
