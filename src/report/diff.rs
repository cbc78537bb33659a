//! Unified diffs that `git apply` accepts, built from the edits so that time is linear in the file.

use std::io::Write;
use std::path::Path;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use rayon::prelude::*;
use similar::{Algorithm, DiffTag};

use super::contents::Report;
use super::job_log::{fenced, readable};
use crate::repository::{Patch, Repository, is_removed};
use crate::text::{Edit, Encoding, SourceFile, Span, lines};

const CONTEXT: usize = 3;
/// Room for the lines of most hunks, which hold a template.
const USUAL_ROWS: usize = 64;
/// Files whose diffs are made together.
const BATCH: usize = 256;

pub(super) fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    for part in &report.parts {
        let patches = Patch::all(part.plan.migrations.iter().map(|migration| &migration.fix));
        let shown = |patch: &Patch| {
            let diff = unified(&part.repository, patch, &part.repository.diff_name(patch.path))?;
            Ok(if report.colour { coloured(&diff) } else { fenced(diff) })
        };
        // Each batch is written while the next is made.
        let mut ready = Vec::new();
        for batch in patches.chunks(BATCH).chain([&[][..]]) {
            let mut next = Ok(Vec::new());
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| next = batch.par_iter().map(shown).collect::<Result<_>>());
                ready.drain(..).try_for_each(|diff: String| out.write_all(diff.as_bytes()))
            })?;
            ready = next?;
        }
    }
    Ok(())
}

/// The diff of one file, under `name`.
pub fn unified(repository: &Repository, patch: &Patch, name: &Path) -> Result<String> {
    let original = patch.original(repository)?;
    let old_name =
        if patch.base.is_some() { header_name("a", name) } else { "/dev/null".to_owned() };
    let only_deletes = patch.edits.iter().all(|edit| edit.text.is_empty());
    let goes = only_deletes && is_removed(&patch.apply(repository)?.1);
    let new_name = if goes { "/dev/null".to_owned() } else { header_name("b", name) };
    let mut diff = format!("--- {old_name}\n+++ {new_name}\n");
    if original.encoding.is_utf16() {
        diff.insert_str(0, "# The next file is UTF-16. It is shown as UTF-8 here, so only --write can apply this.\n");
    }
    if original.encoding == Encoding::Utf8Bom {
        let bom = '\u{feff}';
        let shift = |edit: &&Edit| {
            Edit::replace(
                Span::new(edit.span.start + bom.len_utf8(), edit.span.end + bom.len_utf8()),
                &edit.text,
            )
        };
        let edits: Vec<Edit> = patch.edits.iter().map(shift).collect();
        hunks(
            &original.with_text(format!("{bom}{}", original.text)),
            &edits.iter().collect::<Vec<_>>(),
            &mut diff,
        );
    } else {
        hunks(&original, &patch.edits, &mut diff);
    }
    Ok(diff)
}

/// Quoted as git quotes it.
fn header_name(side: &str, path: &Path) -> String {
    let parts =
        path.components().flat_map(|part| [b"/", part.as_os_str().as_encoded_bytes()].concat());
    let bytes: Vec<u8> = side.bytes().chain(parts).collect();
    let is_plain = |byte: &u8| (b' '..0x7f).contains(byte) && !b"\"\\".contains(byte);
    let mut escaped = String::with_capacity(bytes.len());
    for byte in &bytes {
        match is_plain(byte) {
            true => escaped.push(char::from(*byte)),
            false => escaped.push_str(&format!("\\{byte:03o}")),
        }
    }
    match bytes.iter().all(is_plain) {
        true if bytes.contains(&b' ') => escaped + "\t",
        true => escaped,
        false => format!("\"{escaped}\""),
    }
}

fn hunks(file: &SourceFile, edits: &[&Edit], diff: &mut String) {
    let text = &file.text;
    let surroundings = |edit: &Edit| {
        let start = (0..CONTEXT).fold(lines::start(text, edit.span.start), |line, _| {
            lines::start(text, line.saturating_sub(1))
        });
        Span::new(start, (0..=CONTEXT).fold(edit.span.end, |offset, _| lines::next(text, offset)))
    };
    let mut gained = 0;
    for nearby in edits
        .chunk_by(|a, b| share_line(text, a, b) || surroundings(b).start <= surroundings(a).end)
    {
        let window =
            Span::new(surroundings(nearby[0]).start, surroundings(nearby[nearby.len() - 1]).end);
        let rows = rows(text, window, nearby);
        let first_line = file.line(window.start);
        let leading =
            rows.iter().take_while(|(sign, _)| *sign == ' ').count().saturating_sub(CONTEXT);
        let trailing = rows[leading..]
            .iter()
            .rev()
            .take_while(|(sign, _)| *sign == ' ')
            .count()
            .saturating_sub(CONTEXT);
        let rows = &rows[leading..rows.len() - trailing];
        let [old, new] =
            ['+', '-'].map(|other| rows.iter().filter(|(sign, _)| *sign != other).count());
        if rows.iter().all(|(sign, _)| *sign == ' ') {
            continue;
        }
        let start = |shift: isize, length| {
            (first_line + leading).saturating_add_signed(shift) - usize::from(length == 0)
        };
        diff.push_str(&format!("@@ -{},{old} +{},{new} @@\n", start(0, old), start(gained, new)));
        gained += new as isize - old as isize;
        diff.reserve(rows.iter().map(|(_, line)| 1 + line.len()).sum());
        for (sign, line) in rows {
            diff.push(*sign);
            diff.push_str(line);
            if !line.ends_with('\n') {
                diff.push_str("\n\\ No newline at end of file\n");
            }
        }
    }
}

/// Looks only between the two, since a line of minified JSON can be the whole file.
fn share_line(text: &str, earlier: &Edit, later: &Edit) -> bool {
    text.get(earlier.span.end..later.span.start).is_some_and(|between| !between.contains('\n'))
}

/// The lines of `window`, old and new, each with its sign.
fn rows<'t>(
    text: &'t str,
    window: Span,
    edits: &[&'t Edit],
) -> Vec<(char, std::borrow::Cow<'t, str>)> {
    let split = |sign, part: &'t str| lines::whole(part).map(move |line| (sign, line.into()));
    let is_line_start = |offset: usize| offset == 0 || text.as_bytes()[offset - 1] == b'\n';
    let is_whole = |edit: &Edit| {
        is_line_start(edit.span.start)
            && is_line_start(edit.span.end)
            && (edit.text.is_empty() || edit.text.ends_with('\n'))
    };
    let touched = |edit: &Edit| {
        if is_whole(edit) {
            edit.span
        } else {
            Span::new(lines::start(text, edit.span.start), lines::next(text, edit.span.end))
        }
    };
    let (mut rows, mut copied) = (Vec::with_capacity(USUAL_ROWS), window.start);
    for together in edits.chunk_by(|a, b| {
        !is_whole(a) && share_line(text, a, b)
            || touched(b).start < touched(a).end
            || !is_whole(a) && touched(b).start == touched(a).end
    }) {
        let furthest = [together.last(), together.iter().rfind(|edit| !is_whole(edit))];
        let end = furthest.into_iter().flatten().map(|edit| touched(edit).end).max();
        let span = Span::new(touched(together[0]).start, end.unwrap_or(copied));
        rows.extend(split(' ', &text[copied..span.start]));
        copied = span.end;
        if let ([only], true) = (together, span.is_empty() && is_whole(together[0])) {
            rows.extend(split('+', &only.text));
            continue;
        }
        let edited = span.edited(text, together.iter().copied()).unwrap_or_default();
        let [old, new]: [Vec<&str>; 2] =
            [span.of(text).split_inclusive('\n').collect(), edited.split_inclusive('\n').collect()];
        for (tag, removed, added) in similar::capture_diff_slices(Algorithm::Myers, &old, &new)
            .iter()
            .map(|op| op.as_tag_tuple())
        {
            rows.extend(old[removed].iter().map(|line| {
                (if tag == DiffTag::Equal { ' ' } else { '-' }, line.to_string().into())
            }));
            rows.extend(
                new[added]
                    .iter()
                    .filter(|_| tag != DiffTag::Equal)
                    .map(|line| ('+', line.to_string().into())),
            );
        }
    }
    rows.extend(split(' ', &text[copied..window.end]));
    rows
}

fn coloured(diff: &str) -> String {
    let paint = |line: &str| {
        let style = match line.as_bytes() {
            [b'-', b'-', b'-', b' ', ..] | [b'+', b'+', b'+', b' ', ..] => Style::new().bold(),
            [b'@', ..] => AnsiColor::Cyan.on_default(),
            [b'-', ..] => AnsiColor::Red.on_default(),
            [b'+', ..] => AnsiColor::Green.on_default(),
            _ => Style::new(),
        };
        let safe: Vec<_> = line.split('\t').map(readable).collect();
        format!("{style}{}{style:#}\n", safe.join("\t"))
    };
    diff.lines().map(paint).collect()
}
