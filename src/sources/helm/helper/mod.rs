//! `templates/_dra.tpl`, the file that a migrated chart gains.
//!
//! It is a stored format: what a chart's own templates pass to its named templates, and read from
//! their results, must keep its meaning.

mod cases;
mod coverage;
mod flow;
mod generate;
pub mod known;
pub mod options;
mod pods;
pub mod shared;
mod stop;
mod table;
pub mod text;

use std::path::Path;
use std::sync::{Arc, LazyLock};

pub use coverage::{ALIGN_NICS_FLAG, Coverage, Feature, SHARING_FLAG};
use regex::Regex;
use sha2::{Digest, Sha256};

use crate::catalog::Catalog;
use crate::config::Settings;
use crate::render::helm::Chart;
use crate::text::{Encoding, SourceFile, hex, lines, short_hash};

pub const FORMAT: u32 = 2;
/// The accelerator that every helper covers, unless it is shared here.
pub const USUAL: &str = "nvidia.com/gpu";
const COVERS: &str = "Covers:";
/// Stands for the digest while that is computed.
const UNSIGNED: &str = "00000000";
const MAX_CHART_NAME: usize = 32;

static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"gpu2dra helpers, format (\d+)(?:, digest ([0-9a-f]+))?").expect("a valid pattern")
});

/// A helper that is in the chart.
#[derive(Clone)]
pub struct Stored {
    pub file: Arc<SourceFile>,
    pub format: u32,
    /// What the names of its templates start with, such as `ollama.dra`.
    pub prefix: String,
    pub coverage: Coverage,
    /// Whether it no longer has the digest that it was written with.
    pub is_edited: bool,
}

impl Stored {
    pub fn of(chart: &Chart) -> Option<Self> {
        chart.templates.iter().find_map(|template| Self::read(&template.file))
    }

    /// Whether it is `wanted`, but for what git and editors change.
    pub fn is(&self, wanted: &SourceFile) -> bool {
        digest(&self.file.text) == digest(&wanted.text)
    }

    pub fn writes(&self, api_version: &str) -> bool {
        self.file.text.lines().any(|line| line.strip_prefix("apiVersion: ") == Some(api_version))
    }

    pub fn read(file: &Arc<SourceFile>) -> Option<Self> {
        let text = &file.text;
        let header = HEADER.captures(&text[..text.floor_char_boundary(4096)])?;
        let rest = &text[header.get(0)?.end()..];
        let (_, defined) = rest.split_once("define \"")?;
        let covered = rest.split_once(COVERS).and_then(|(_, words)| words.split_once("*/"));
        Some(Self {
            file: file.clone(),
            format: header[1].parse().unwrap_or(u32::MAX),
            prefix: defined.split('"').next()?.rsplit_once('.')?.0.to_owned(),
            coverage: Coverage {
                known: known::read(text),
                ..Coverage::of_words(covered.map_or("", |(words, _)| words).split_whitespace())
            },
            is_edited: header.get(2).is_none_or(|written| {
                written.as_str() != digest(&text.replacen(written.as_str(), UNSIGNED, 1))
            }),
        })
    }
}

/// Where a chart's helper is or will be, and the names in it.
#[derive(Clone)]
pub struct Naming {
    pub path: Arc<Path>,
    pub prefix: String,
}

impl Naming {
    pub fn of_stored(stored: &Stored) -> Self {
        Self { path: stored.file.path.clone(), prefix: stored.prefix.clone() }
    }

    /// The first file and names that the chart does not use yet, without a hash.
    pub fn fresh(chart: &Chart, is_taken: &dyn Fn(&Path) -> bool) -> Self {
        let name =
            chart.name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "-");
        let name = &name[..name.len().min(MAX_CHART_NAME)];
        let path = |word: &str| chart.folder.join(format!("templates/_{word}.tpl"));
        let is_free = |word: &String| {
            let taken = format!("\"{name}.{word}.");
            !is_taken(&path(word))
                && !chart.templates.iter().any(|template| template.file.text.contains(&taken))
        };
        let mut words =
            ["dra".to_owned()].into_iter().chain((2..).map(|number| format!("dra{number}")));
        let word = words.find(is_free).unwrap_or_default();
        Self { path: path(&word).into(), prefix: format!("{name}.{word}") }
    }

    /// The same names with a hash of `content` in place of any that they have, or with none.
    pub fn hashing(&self, content: Option<&str>) -> Self {
        let (chart, word) = self.prefix.rsplit_once('.').unwrap_or(("", &self.prefix));
        let word = word.split('-').next().unwrap_or(word);
        let hash = content.map(|text| format!("-{}", short_hash(text))).unwrap_or_default();
        Self { path: self.path.clone(), prefix: format!("{chart}.{word}{hash}") }
    }

    /// How the quoted name of each of its templates starts.
    pub fn opening(&self) -> String {
        format!("\"{}.", self.prefix)
    }

    /// The quoted name of one of its templates.
    pub fn quoted(&self, part: &str) -> String {
        text::literal(&format!("{}.{part}", self.prefix))
    }
}

/// The file as it should be, with the line ends of its `neighbour`: the one that it replaces, or another template.
pub fn generate(
    naming: &Naming,
    coverage: &Coverage,
    settings: &Settings,
    catalog: &Catalog,
    neighbour: Option<&SourceFile>,
) -> SourceFile {
    let body = generate::body(&naming.prefix, coverage, settings, catalog);
    let with_digest = |digest: &str| {
        let title = format!(
            "{{{{/* gpu2dra helpers, format {FORMAT}, digest {digest}. Kept up to date until you edit them."
        );
        let words = [title, COVERS.to_owned()];
        let header =
            text::fill(0, 2, words.into_iter().chain(coverage.words()).chain(["*/}}".to_owned()]));
        header.join("\n") + &body
    };
    let text = with_digest(&digest(&with_digest(UNSIGNED)));
    let newline = neighbour.map_or("\n", |file| lines::newline(&file.text, 0));
    let encoding = neighbour
        .filter(|file| file.path == naming.path)
        .map_or(Encoding::Utf8, |file| file.encoding);
    SourceFile::new(naming.path.clone(), text.replace('\n', newline), encoding)
}

/// Git and editors may change line ends, and the white space at the end of the file.
fn digest(text: &str) -> String {
    let hash = Sha256::digest(text.replace("\r\n", "\n").trim_end());
    hex(&hash[..4])
}
