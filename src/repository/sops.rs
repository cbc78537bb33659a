//! Tells a file that SOPS has signed, and that any edit would therefore break.

use std::sync::LazyLock;

use regex::Regex;

/// Starts every value that SOPS encrypts, among them the MAC.
pub(super) const SOPS_NEEDLE: &str = "ENC[AES256_GCM,";

pub fn is_sops_file(text: &str) -> bool {
    static METADATA: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?m)^["']?sops["']?:|"sops"\s*:\s*\{"#;
        Regex::new(pattern).expect("a valid pattern")
    });
    text.contains(SOPS_NEEDLE) && METADATA.is_match(text)
}
