//! Telling whether a part of a manifest is the one that was applied.

use crate::Value;

/// A short hash that is the same in every release. Stored in an annotation, it tells whether the parent has changed a
/// value, whatever defaults and admission have made of it. It is not cryptographic, so give it nothing secret.
pub fn fingerprint(value: &Value) -> String {
    let fnv1a = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    format!("{:016x}", value.to_string().bytes().fold(0xcbf2_9ce4_8422_2325, fnv1a))
}

#[cfg(test)]
mod tests {
    /// Another result would make an upgrade take every Job for a changed one.
    #[test]
    fn the_fingerprint_is_stable() {
        assert_eq!(super::fingerprint(&crate::json!({"b": 1, "a": 2})), "f85f5878cbf2dc03");
    }
}
