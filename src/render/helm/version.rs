//! Versions and ranges as Helm's Masterminds/semver reads them, which is looser than the `semver` crate.

use std::cmp::Ordering;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use semver::Prerelease;

#[derive(Clone, Debug)]
pub struct Version {
    pub numbers: [u64; 3],
    pub prerelease: Prerelease,
    pub metadata: String,
    /// How many of the numbers were written.
    given: usize,
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        Self::read(text, false)
    }

    fn read(text: &str, takes_wildcards: bool) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let (text, metadata) = text.split_once('+').unwrap_or((text, ""));
        let (text, prerelease) = text.split_once('-').unwrap_or((text, ""));
        let prerelease = Prerelease::new(prerelease).ok()?;
        let mut version = Self { numbers: [0; 3], prerelease, metadata: metadata.into(), given: 0 };
        for (at, part) in text.split('.').enumerate() {
            if takes_wildcards && matches!(part, "x" | "X" | "*") {
                break;
            }
            *version.numbers.get_mut(at)? = part.parse().ok()?;
            version.given += 1;
        }
        Some(version)
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        (self.numbers, &self.prerelease).cmp(&(other.numbers, &other.prerelease))
    }

    /// `None` if `range` is not one.
    pub fn is_in(&self, range: &str) -> Option<bool> {
        static TERM: LazyLock<Regex> = LazyLock::new(|| {
            let version = "[0-9A-Za-z.*+-]+";
            Regex::new(&format!("([=!<>~^]*) *({version})(?: +- +({version}))?"))
                .expect("the pattern is valid")
        });
        let mut is_in = false;
        for alternative in range.split("||") {
            let mut terms = Vec::new();
            for term in TERM.captures_iter(alternative) {
                let first = Self::read(&term[2], true)?;
                match term.get(3) {
                    Some(last) => {
                        terms.extend([(">=", first), ("<=", Self::read(last.as_str(), true)?)])
                    }
                    None => terms.push((term.get(1)?.as_str(), first)),
                }
            }
            terms.first()?;
            let mut holds = self.prerelease.is_empty()
                || terms.iter().any(|(_, bound)| !bound.prerelease.is_empty());
            for (operator, bound) in &terms {
                holds &= self.satisfies(operator, bound)?;
            }
            is_in |= holds;
        }
        Some(is_in)
    }

    fn satisfies(&self, operator: &str, bound: &Self) -> Option<bool> {
        let exact = self.compare(bound);
        let shares = |count: usize| self.numbers[..count] == bound.numbers[..count];
        let loose = match bound.given {
            3 => exact,
            given => self.numbers[..given].cmp(&bound.numbers[..given]),
        };
        Some(match operator {
            "" | "=" => exact.is_ge() && loose.is_eq(),
            "!=" => loose.is_ne(),
            ">" if bound.given == 0 => exact.is_gt(),
            ">" => loose.is_gt(),
            "<" => exact.is_lt(),
            ">=" | "=>" => exact.is_ge(),
            "<=" | "=<" => loose.is_le(),
            "~" | "~>" if bound.given == 3 && bound.numbers == [0; 3] => exact.is_ge(),
            "~" | "~>" => exact.is_ge() && shares(bound.given.min(2)),
            "^" => {
                let significant = bound.numbers.iter().position(|number| *number > 0);
                exact.is_ge() && shares(significant.map_or(3, |at| at + 1).min(bound.given))
            }
            _ => return None,
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(f, "{major}.{minor}.{patch}")?;
        let suffixes = [('-', self.prerelease.as_str()), ('+', &self.metadata)];
        let mut written = suffixes.into_iter().filter(|(_, text)| !text.is_empty());
        written.try_for_each(|(sign, text)| write!(f, "{sign}{text}"))
    }
}
