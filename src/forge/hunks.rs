//! What a unified diff says about the new version of one file.

use std::ops::RangeInclusive;

/// Line numbers, from 1.
pub type Lines = RangeInclusive<usize>;

/// A line of the new file that the diff shows.
#[derive(Debug, PartialEq, Eq)]
pub struct Shown {
    pub number: usize,
    /// `None` for an added line.
    pub old_number: Option<usize>,
    text: String,
    hunk: usize,
}

#[derive(Debug, Default)]
pub struct Hunks {
    shown: Vec<Shown>,
    /// Lines were removed, with none in their place, just before each of these new lines.
    gaps: Vec<Gap>,
    /// Each removed line, with the number of the new line that follows it.
    removed: Vec<(usize, String)>,
}

#[derive(Debug)]
struct Gap {
    before: usize,
    /// The first removed line is indented, so it belonged to what stands above it.
    nested: bool,
}

impl Hunks {
    /// `None` when the text has no hunk, or one that cannot be read.
    pub fn parse(diff: &str) -> Option<Self> {
        let mut hunks = Self::default();
        let (mut hunk, mut old, mut new) = (0, 0usize, 0usize);
        for line in diff.lines().skip_while(|line| !line.starts_with("@@ ")) {
            let (sign, text) = line.split_at_checked(1).unwrap_or((" ", ""));
            match sign {
                "@" => (hunk, (old, new)) = (hunk + 1, starts(line)?),
                "-" => {
                    if hunks.gaps.last().is_none_or(|gap| gap.before != new) {
                        hunks.gaps.push(Gap { before: new, nested: text.starts_with([' ', '\t']) });
                    }
                    hunks.removed.push((new, text.to_owned()));
                    old += 1;
                }
                "+" | " " => {
                    let old_number = (sign == " ").then_some(old);
                    hunks.gaps.pop_if(|gap| gap.before == new && old_number.is_none());
                    hunks.shown.push(Shown {
                        number: new,
                        old_number,
                        text: text.to_owned(),
                        hunk,
                    });
                    old += usize::from(old_number.is_some());
                    new += 1;
                }
                "\\" => {}
                _ => return None,
            }
        }
        (hunk > 0).then_some(hunks)
    }

    /// Whether the change adds, alters or removes a line of this range.
    pub fn touch(&self, lines: &Lines) -> bool {
        let inside = |gap: &Gap| {
            lines.contains(&gap.before.saturating_sub(1))
                && (gap.nested || lines.contains(&gap.before))
        };
        self.shown(lines).any(|line| line.old_number.is_none()) || self.gaps.iter().any(inside)
    }

    /// The text of each line that the change adds or removes.
    pub fn changed(&self) -> impl Iterator<Item = &str> {
        let added = self.shown.iter().filter(|line| line.old_number.is_none());
        added.map(|line| &*line.text).chain(self.removed.iter().map(|(_, text)| &**text))
    }

    pub fn shown(&self, lines: &Lines) -> impl Iterator<Item = &Shown> {
        let from = &self.shown[self.shown.partition_point(|line| line.number < *lines.start())..];
        from.iter().take_while(|line| line.number <= *lines.end())
    }

    pub fn in_one_hunk(&self, lines: &Lines) -> bool {
        let hunk = |number: usize| self.shown(&(number..=number)).next().map(|line| line.hunk);
        hunk(*lines.start()).is_some_and(|first| hunk(*lines.end()) == Some(first))
    }

    /// What `text` was before the change, with `\n` after each line.
    pub fn undo(&self, text: &str) -> String {
        let (mut old, mut removed) = (String::new(), self.removed.iter().peekable());
        for (line, number) in text.lines().map(Some).chain([None]).zip(1..) {
            while let Some((_, line)) = removed.next_if(|(before, _)| *before <= number) {
                old.extend([line, "\n"]);
            }
            let is_added = self.shown(&(number..=number)).any(|line| line.old_number.is_none());
            old.extend(line.filter(|_| !is_added).into_iter().flat_map(|line| [line, "\n"]));
        }
        old
    }

    /// Whether `text` has every shown line at its place, so that the line numbers can be trusted.
    pub fn describe(&self, text: &str) -> bool {
        fn bare(line: &str) -> &str {
            line.trim_start_matches('\u{feff}').trim_end_matches('\r')
        }
        let lines: Vec<&str> = text.lines().collect();
        let at = |number: usize| lines.get(number.checked_sub(1)?).copied();
        self.shown.iter().all(|line| at(line.number).map(bare) == Some(bare(&line.text)))
    }
}

/// The first old and new line of `@@ -a,b +c,d @@`.
fn starts(header: &str) -> Option<(usize, usize)> {
    let mut sides = header.split(' ').skip(1);
    let mut start = |sign: char| {
        let side = sides.next()?.strip_prefix(sign)?;
        let (first, count) = side.split_once(',').unwrap_or((side, "1"));
        // An empty side names the line before the hunk.
        Some(usize::try_from(first.parse::<u32>().ok()?).ok()? + usize::from(count == "0"))
    };
    Some((start('-')?, start('+')?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO: &str = "--- a/f\n+++ b/f\n@@ -1,3 +1,4 @@ kind\n a\n-b\n+B\n+C\n d\n@@ -9,3 +10,2 @@\n j\n-k\n l\n\\ No newline";

    #[test]
    fn pairs_old_and_new_numbers() {
        let hunks = Hunks::parse(TWO).unwrap();
        let pairs: Vec<_> =
            hunks.shown(&(1..=99)).map(|line| (line.old_number, line.number)).collect();
        assert_eq!(
            pairs,
            [(Some(1), 1), (None, 2), (None, 3), (Some(3), 4), (Some(9), 10), (Some(11), 11)]
        );
    }

    #[test]
    fn a_range_must_end_in_the_hunk_where_it_starts() {
        let hunks = Hunks::parse(TWO).unwrap();
        assert!(hunks.in_one_hunk(&(1..=4)));
        assert!(!hunks.in_one_hunk(&(1..=5)));
        assert!(!hunks.in_one_hunk(&(4..=10)));
        assert!(!hunks.in_one_hunk(&(6..=7)));
    }

    #[test]
    fn context_is_not_a_change_but_a_removal_is() {
        let hunks = Hunks::parse(TWO).unwrap();
        assert!(hunks.touch(&(3..=4)));
        assert!(hunks.touch(&(10..=11)));
        assert!(!hunks.touch(&(4..=10)));
        assert!(!hunks.touch(&(11..=20)));
    }

    #[test]
    fn removing_the_last_field_touches_an_object_but_removing_the_next_object_does_not() {
        assert!(Hunks::parse("@@ -6 +5,0 @@\n-  replicas: 2\n").unwrap().touch(&(1..=5)));
        assert!(
            !Hunks::parse("@@ -6,3 +5,0 @@\n----\n-metadata:\n-  name: b\n")
                .unwrap()
                .touch(&(1..=5))
        );
    }

    #[test]
    fn the_old_text_comes_back() {
        let hunks =
            Hunks::parse("@@ -1,3 +1,3 @@\n a\n-b\n+B\n+C\n d\n@@ -5 +5,0 @@\n-f\n").unwrap();
        assert_eq!(hunks.undo("a\nB\nC\nd\ne\n"), "a\nb\nd\ne\nf\n");
    }

    #[test]
    fn notices_a_file_whose_lines_have_shifted() {
        let hunks = Hunks::parse("@@ -1 +1,2 @@\n a\r\n+b\r\n").unwrap();
        assert!(hunks.describe("a\nb\nc\n"));
        assert!(!hunks.describe("new\na\nb\n"));
    }

    #[test]
    fn anything_else_has_no_hunks() {
        for text in
            ["", "Binary files differ", "@@ -x +1 @@\n+a", "@@ -1 +99999999999999999999 @@\n+a"]
        {
            assert!(Hunks::parse(text).is_none(), "{text}");
        }
    }
}
