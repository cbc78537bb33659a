//! What a file's name says of its contents.

use std::path::Path;

use crate::text::SourceFile;

pub(super) const SHEBANG: &str = "#!";

pub const KUSTOMIZATION_NAMES: [&str; 3] =
    ["kustomization.yaml", "kustomization.yml", "Kustomization"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// YAML or JSON, perhaps with templating.
    Manifest,
    /// A Helm helper.
    Template,
    TypeScript,
    /// Code in a language that cdk8s or operators are written in.
    Program,
    /// Scripts and configuration languages that may hold a manifest.
    Script,
    /// Searched only if it is a script without an extension, or if PATH or another file names it.
    Other,
}

impl Format {
    /// Whether a file may spell out a manifest without being one.
    pub fn is_text(file: &SourceFile) -> bool {
        let extension = file.path.extension().unwrap_or_default();
        match Self::of(&file.path) {
            Self::Other => {
                file.text.starts_with(SHEBANG)
                    || Self::is_prose(&file.path)
                    || ["ipynb", "toml"].iter().any(|it| extension == *it)
            }
            format => matches!(format, Self::Script | Self::Template),
        }
    }

    pub fn is_prose(path: &Path) -> bool {
        path.extension().is_some_and(|it| it == "md" || it == "rst" || it == "adoc")
    }

    pub fn of(path: &Path) -> Self {
        if path.as_os_str().as_encoded_bytes().ends_with(b".yaml") {
            return Self::Manifest;
        }
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        if name == b"Kustomization" || name == b"<stdin>" {
            return Self::Manifest;
        }
        let name = String::from_utf8_lossy(name).to_ascii_lowercase();
        if ["makefile", "justfile", "jenkinsfile", "tiltfile"].contains(&name.as_str()) {
            return Self::Script;
        }
        let Some((stem, extension)) = name.rsplit_once('.') else { return Self::Other };
        let wraps_manifest = [".yaml", ".yml", ".json"].iter().any(|inner| stem.ends_with(inner));
        match extension {
            "yaml" | "yml" | "json" | "yaml-template" => Self::Manifest,
            "j2" | "jinja" | "jinja2" | "tmpl" | "tpl" | "template" | "gotmpl" | "tftpl"
            | "erb" | "in" | "envsubst"
                if wraps_manifest =>
            {
                Self::Manifest
            }
            "tpl" => Self::Template,
            "ts" | "mts" | "cts" | "tsx" => Self::TypeScript,
            "js" | "mjs" | "cjs" | "py" | "go" | "java" | "kt" | "cs" | "rb" | "rs" | "scala" => {
                Self::Program
            }
            "sh" | "bash" | "ps1" | "tf" | "hcl" | "jsonnet" | "libsonnet" | "cue" | "j2"
            | "jinja" | "tmpl" | "tftpl" | "jinja2" | "tfvars" | "zsh" | "mk" | "groovy"
            | "bzl" | "star" | "nix" | "pkl" | "dhall" | "bicep" => Self::Script,
            _ => Self::Other,
        }
    }
}
