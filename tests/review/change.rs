//! A checkout of a change, with the forge that serves it.

use std::process::Command;

use serde_json::json;

use super::mock::{Comment, Kind, Mock, TOKEN};
use crate::support::objects::to_yaml;
use crate::support::process::{Output, Run, isolated};
use crate::support::tree::Tree;
use crate::support::workloads::{container, of_kind};

pub const FORGES: [Kind; 2] = [Kind::GitHub, Kind::GitLab];
pub const QUOTA: &str = "apiVersion: v1\nkind: ResourceQuota\nmetadata:\n  name: gpus\nspec:\n  hard:\n    requests.nvidia.com/gpu: 4\n";

pub fn job(name: &str) -> String {
    to_yaml(&[of_kind(
        "Job",
        name,
        json!({"containers": [container("main", "nvidia.com/gpu", 1)]}),
    )])
}

/// A chart whose Job takes its resources from these values.
pub fn chart(values: &str) -> [(&'static str, String); 3] {
    let template = job("chart").replace(
        "limits:\n            nvidia.com/gpu: 1",
        "{{- toYaml .Values.resources | nindent 10 }}",
    );
    [
        ("chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 0.1.0\n".into()),
        ("chart/values.yaml", values.into()),
        ("chart/templates/job.yaml", template),
    ]
}

pub struct Change {
    pub kind: Kind,
    pub tree: Tree,
    pub mock: Mock,
}

impl Change {
    pub fn new(kind: Kind, base: &[(&str, &str)], head: &[(&str, &str)]) -> Self {
        let tree = Tree::with(base);
        let base = tree.commit("Base");
        let change = Self { kind, mock: Mock::start(kind, tree.path(), &base, &base), tree };
        change.push(head);
        change
    }

    /// Adds one workload in a file of its own.
    pub fn simple(kind: Kind) -> Self {
        Self::new(kind, &[], &[("job.yaml", &job("train"))])
    }

    pub fn push(&self, files: &[(&str, &str)]) {
        for (path, text) in files {
            self.tree.write(path, text);
        }
        let head = self.tree.commit("Change");
        self.mock.state().push(&head);
    }

    /// Always with the mock as its API.
    pub fn command(&self, args: &[&str]) -> Command {
        let words: &[&str] = match self.kind {
            Kind::GitHub => &["review", "github", "--pr=7"],
            Kind::GitLab => &["review", "gitlab"],
        };
        let mut command = self.tree.command(words);
        command.args(args).envs(self.mock.variables());
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        let output = self.command(args).run();
        assert!(!output.to_string().contains(TOKEN), "{output}");
        output
    }

    /// Expects success, and that no request broke a rule of the forge.
    #[track_caller]
    pub fn review(&self, args: &[&str]) -> Output {
        let output = self.run(args).success();
        let violations = self.mock.state().violations;
        assert_eq!(violations, 0, "{output}");
        output
    }

    pub fn comments(&self) -> Vec<Comment> {
        self.mock.state().comments.clone()
    }

    /// The text of all comments.
    pub fn said(&self) -> String {
        self.comments().into_iter().map(|comment| comment.body).collect()
    }

    pub fn suggestions(&self) -> Vec<Comment> {
        self.comments()
            .into_iter()
            .filter(|comment| block(&comment.body, "suggestion").is_some())
            .collect()
    }

    /// The one comment on the change as a whole.
    #[track_caller]
    pub fn summary(&self) -> String {
        let general: Vec<_> =
            self.comments().into_iter().filter(|comment| comment.place.is_none()).collect();
        assert_eq!(general.len(), 1, "{general:#?}");
        general[0].body.clone()
    }

    pub fn writes(&self) -> usize {
        self.mock.state().requests.iter().filter(|request| request.method != "GET").count()
    }

    /// A copy of the head's files after `gpu2dra --write ARGS`.
    pub fn written(&self, args: &[&str]) -> Tree {
        let copy = Tree::copy_of(self.tree.path());
        copy.command(args).arg("--write").run().success();
        copy
    }

    /// A copy of the head after the summary's patch, and one after its command.
    pub fn patched_and_commanded(&self) -> [Tree; 2] {
        let [patched, commanded] = [(); 2].map(|()| Tree::copy_of(self.tree.path()));
        patched.git_apply(block(&self.summary(), "diff").unwrap().1);
        commanded.git(&["init"]);
        let script = block(&self.summary(), "sh").unwrap().1.replacen("gpu2dra", "\"$0\"", 1);
        isolated("bash")
            .current_dir(commanded.path())
            .args(["-c", &script, env!("CARGO_BIN_EXE_gpu2dra")])
            .run()
            .success();
        [patched, commanded]
    }

    /// A copy of the head's files after these suggestions are accepted, as the forge would do it.
    pub fn accept(&self, suggestions: &[Comment]) -> Tree {
        let copy = Tree::copy_of(self.tree.path());
        let mut suggestions: Vec<&Comment> = suggestions.iter().collect();
        suggestions.sort_by_key(|comment| comment.place.as_ref().unwrap().first);
        for comment in suggestions.into_iter().rev() {
            let (place, (info, new)) =
                (comment.place.as_ref().unwrap(), block(&comment.body, "suggestion").unwrap());
            let reach = info.strip_prefix("suggestion:-").unwrap_or("0+0").split_once('+').unwrap();
            let [above, below] =
                [reach.0, reach.1].map(|lines| lines.parse::<usize>().unwrap().min(100));
            let content = copy.read(&place.path);
            let mut lines: Vec<&str> = content.split('\n').collect();
            lines.splice(place.first - above - 1..place.last + below, new.lines());
            copy.write(&place.path, lines.join("\n"));
        }
        copy
    }
}

/// The info string and the text of the first fenced block of a language, by CommonMark's rules.
pub fn block(body: &str, language: &str) -> Option<(String, String)> {
    let ticks = |line: &str| line.len() - line.trim_start_matches('`').len();
    let mut lines = body.lines();
    loop {
        let opening = lines.find(|line| ticks(line) >= 3)?;
        let closes = |line: &str| {
            ticks(line.trim()) >= ticks(opening) && line.trim().trim_matches('`').is_empty()
        };
        let text: String =
            lines.by_ref().take_while(|line| !closes(line)).flat_map(|line| [line, "\n"]).collect();
        let info = &opening[ticks(opening)..];
        if info.starts_with(language) {
            return Some((info.to_owned(), text));
        }
    }
}

#[track_caller]
pub fn assert_same(left: &Tree, right: &Tree) {
    let texts = |tree: &Tree| {
        tree.files().into_keys().map(|path| (tree.read(&path), path)).collect::<Vec<_>>()
    };
    assert_eq!(texts(left), texts(right));
}
