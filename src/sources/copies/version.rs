//! What a release's `version`, exact or a range, says of the chart that it gets.

use semver::{Op, Version, VersionReq};

/// A tag may carry a `v` and a digest.
pub fn exact(written: &str) -> Option<Version> {
    Version::parse(written.split('@').next()?.trim().trim_start_matches('v')).ok()
}

/// The alternatives of a range, in which Helm also takes spaces for commas.
fn alternatives(written: &str) -> Option<Vec<VersionReq>> {
    let parse = |range: &str| {
        let mut comparators = String::new();
        for word in range.split([' ', ',']).filter(|word| !word.is_empty()) {
            if comparators.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '*') {
                comparators.push(',');
            }
            // To Helm a bare `4.3` is any 4.3.x, and to the crate any later 4.x.
            let is_bare = word.starts_with(|c: char| c.is_ascii_digit() || c == 'v');
            if is_bare && (comparators.is_empty() || comparators.ends_with(',')) {
                comparators.push('=');
            }
            comparators.push_str(&word.replace('v', ""));
        }
        VersionReq::parse(&comparators).ok()
    };
    written.split("||").map(parse).collect()
}

/// The oldest version that it admits.
pub fn oldest(written: &str) -> Option<Version> {
    let of_range = |range: VersionReq| {
        let lower = range.comparators.iter().filter(|it| !matches!(it.op, Op::Less | Op::LessEq));
        let bounds =
            lower.map(|it| Version::new(it.major, it.minor.unwrap_or(0), it.patch.unwrap_or(0)));
        bounds.max().unwrap_or(Version::new(0, 0, 0))
    };
    exact(written).or_else(|| alternatives(written)?.into_iter().map(of_range).min())
}

pub fn admits(written: &str, version: &str) -> bool {
    let Some(version) = exact(version) else { return written == version };
    match exact(written) {
        Some(wanted) => wanted == version,
        None => alternatives(written).is_some_and(|all| all.iter().any(|it| it.matches(&version))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_as_old_as_its_lower_bound() {
        for (range, bound) in [
            ("v5.1.0@sha256:00", "5.1.0"),
            ("4.x", "4.0.0"),
            (">= 4.3.0 <5.0.0", "4.3.0"),
            ("^4.4 || ~3.7.1", "3.7.1"),
            ("*", "0.0.0"),
        ] {
            assert_eq!(oldest(range).unwrap().to_string(), bound);
        }
        assert_eq!(oldest("${VERSION}"), None);
        assert!(admits("4.3", "4.3.2") && !admits("4.3", "4.4.0") && !admits("4.3.0", "4.3.1"));
    }
}
