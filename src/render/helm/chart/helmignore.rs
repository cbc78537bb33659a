//! `.helmignore`, which is simpler than `.gitignore`.

use globset::{GlobBuilder, GlobMatcher};

pub struct HelmIgnore(Vec<Pattern>);

struct Pattern {
    /// `None` for a pattern without wildcards, which is quicker to compare than to compile.
    glob: Option<GlobMatcher>,
    text: String,
    is_negated: bool,
    is_for_folders: bool,
    is_for_paths: bool,
}

impl HelmIgnore {
    pub fn parse(text: &str) -> Self {
        let lines = text.lines().map(str::trim);
        Self(
            lines
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
                .filter_map(Pattern::parse)
                .collect(),
        )
    }

    /// `path` is relative to the chart.
    pub fn hides(&self, path: &str, is_folder: bool) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_hidden_template =
            path.strip_prefix("templates/") == Some(name) && name.starts_with('.');
        is_hidden_template
            || self.0.iter().any(|pattern| {
                let matches = (is_folder || !pattern.is_for_folders)
                    && pattern.matches(if pattern.is_for_paths { path } else { name });
                // For Helm, `!a` hides everything but `a`.
                matches != pattern.is_negated
            })
    }
}

impl Pattern {
    fn parse(line: &str) -> Option<Self> {
        let rule = line.strip_prefix('!').unwrap_or(line);
        let path = rule.strip_suffix('/').unwrap_or(rule);
        let text = path.strip_prefix('/').unwrap_or(path);
        let glob = match text.strip_prefix('*').unwrap_or(text).contains(['*', '?', '[', '\\']) {
            true => {
                Some(GlobBuilder::new(text).literal_separator(true).build().ok()?.compile_matcher())
            }
            false => None,
        };
        Some(Self {
            glob,
            text: text.into(),
            is_negated: rule != line,
            is_for_folders: path != rule,
            is_for_paths: path.contains('/'),
        })
    }

    fn matches(&self, path: &str) -> bool {
        match (&self.glob, self.text.strip_prefix('*')) {
            (Some(glob), _) => glob.is_match(path),
            (None, Some(end)) => path.strip_suffix(end).is_some_and(|start| !start.contains('/')),
            (None, None) => self.text == path,
        }
    }
}
