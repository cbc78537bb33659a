//! Which file an import specifier names.

use crate::syntax::typescript::{Module, Node};

/// The aliases that one `tsconfig.json` or `package.json` gives to files of the repository.
#[derive(Clone)]
pub struct Aliases {
    /// The folder in which the aliases hold.
    folder: String,
    /// Patterns and their targets, each with at most one `*`.
    rules: Vec<(String, String)>,
}

impl Aliases {
    /// Reads `paths` and `baseUrl`, which may come from a file that this one extends.
    pub fn of_tsconfig(path: &str, read: &dyn Fn(&str) -> Option<String>) -> Self {
        const MAX_EXTENDS: usize = 8;
        let mut rules = Vec::new();
        let mut current = path.to_owned();
        for _ in 0..MAX_EXTENDS {
            let Some(text) = read(&current) else { break };
            let config = parse_json(&text);
            let base_url = json_at(&config, &["compilerOptions", "baseUrl"]).and_then(Node::string);
            let base = join(folder_of(&current), base_url.as_deref().unwrap_or("."));
            for pair in
                json_at(&config, &["compilerOptions", "paths"]).into_iter().flat_map(Node::children)
            {
                let targets = pair
                    .field("value")
                    .into_iter()
                    .flat_map(Node::children)
                    .filter_map(Node::string);
                let pattern = pair.field("key").and_then(Node::string).unwrap_or_default();
                rules.extend(targets.map(|target| (pattern.clone(), join(&base, &target))));
            }
            rules.extend(base_url.map(|_| ("*".to_owned(), join(&base, "*"))));
            let Some(parent) = json_at(&config, &["extends"]).and_then(Node::string) else { break };
            current =
                join(folder_of(&current), &format!("{}.json", parent.trim_end_matches(".json")));
        }
        Self { folder: folder_of(path).to_owned(), rules }
    }

    /// Lets the other packages of a workspace import this one by name.
    pub fn of_package(path: &str, text: &str) -> Option<Self> {
        let manifest = parse_json(text);
        let name = json_at(&manifest, &["name"])?.string()?;
        let rules = ["", "src", "lib"].into_iter().map(|source| join(folder_of(path), source));
        let rules = rules
            .flat_map(|source| [(format!("{name}/*"), join(&source, "*")), (name.clone(), source)]);
        Some(Self { folder: String::new(), rules: rules.collect() })
    }

    fn targets(&self, specifier: &str) -> impl Iterator<Item = String> {
        self.rules.iter().filter_map(move |(pattern, target)| match pattern.split_once('*') {
            Some((prefix, suffix)) => {
                Some(target.replace('*', specifier.strip_prefix(prefix)?.strip_suffix(suffix)?))
            }
            None => (pattern == specifier).then(|| target.clone()),
        })
    }
}

/// JSON with comments and trailing commas is a TypeScript expression.
fn parse_json(text: &str) -> Module {
    Module::of_text("json.ts", format!("({text}\n)"))
}

fn json_at<'p>(json: &'p Module, keys: &[&str]) -> Option<Node<'p>> {
    keys.iter().try_fold(json.root().first()?.first()?.bare(), |object, key| {
        object
            .children()
            .find(|pair| pair.field("key").and_then(Node::string).as_deref() == Some(key))?
            .field("value")
    })
}

/// The paths, without an extension, that `specifier` may name in the file `from`, best first.
pub fn stems(from: &str, specifier: &str, aliases: &[Aliases]) -> Vec<String> {
    let targets = if specifier.starts_with('.') {
        vec![join(folder_of(from), specifier)]
    } else {
        let mut visible: Vec<_> =
            aliases.iter().filter(|aliases| is_inside(from, &aliases.folder)).collect();
        visible.sort_by_key(|aliases| std::cmp::Reverse(aliases.folder.len()));
        visible.into_iter().flat_map(|aliases| aliases.targets(specifier)).collect()
    };
    targets.iter().flat_map(|target| [stem(target).to_owned(), join(target, "index")]).collect()
}

pub fn stem(path: &str) -> &str {
    const EXTENSIONS: &[&str] = &[".ts", ".tsx", ".mts", ".cts", ".js", ".mjs", ".cjs"];
    EXTENSIONS.iter().find_map(|extension| path.strip_suffix(extension)).unwrap_or(path)
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn is_inside(path: &str, folder: &str) -> bool {
    folder.is_empty() || path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}

pub fn join(folder: &str, relative: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// The relative specifier, without an extension, by which the file `from` imports the file `to`.
pub fn specifier(from: &str, to: &str) -> String {
    let (mut folder, mut up) = (folder_of(from), 0);
    while !is_inside(to, folder) {
        (folder, up) = (folder_of(folder), up + 1);
    }
    let prefix = if up == 0 { "./".to_owned() } else { "../".repeat(up) };
    prefix + stem(to[folder.len()..].trim_start_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_come_from_an_extended_tsconfig() {
        let read = |path: &str| match path {
            "app/tsconfig.json" => Some(r#"{ "extends": "../base" } // why not"#.to_owned()),
            "base.json" => Some(
                r#"{ "compilerOptions": { "paths": { "@lib/*": ["./lib/*"], }, } }"#.to_owned(),
            ),
            _ => None,
        };
        let aliases = [Aliases::of_tsconfig("app/tsconfig.json", &read)];
        assert_eq!(stems("app/main.ts", "@lib/gpu", &aliases), ["lib/gpu", "lib/gpu/index"]);
        assert!(stems("other/main.ts", "@lib/gpu", &aliases).is_empty());
    }

    #[test]
    fn a_specifier_leads_back_to_its_file() {
        for (from, to, expected) in [
            ("a.ts", "b.ts", "./b"),
            ("x/y/a.ts", "x/z/b.ts", "../z/b"),
            ("xy/a.ts", "x/b.ts", "../x/b"),
        ] {
            assert_eq!(specifier(from, to), expected);
            assert_eq!(stems(from, expected, &[])[0], stem(to));
        }
    }
}
