//! Fields, and the methods of Helm's objects.

use std::rc::Rc;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use globset::GlobBuilder;

use super::evaluator::Evaluator;
use crate::render::helm::budget::Bounded;
use crate::render::helm::chart::ChartFile;
use crate::render::helm::functions::to_yaml;
use crate::render::helm::release::has_api;
use crate::render::helm::value::{Flavor, Kind, Text, Value};
use crate::render::helm::version::Version;

impl Evaluator<'_> {
    pub(super) fn field(
        &mut self,
        owner: &Value,
        name: &str,
        arguments: &[Value],
    ) -> Bounded<Value> {
        let argument = arguments.first();
        let text = argument.and_then(Value::as_str).unwrap_or_default();
        let result = match (&owner.kind, name) {
            (Kind::Dict(dict), "AsMap") if dict.flavor == Flavor::Values => owner.clone(),
            (Kind::Dict(dict), "YAML")
                if dict.flavor == Flavor::Values && dict.get(name).is_none() =>
            {
                let mut text = to_yaml(owner, false, self.budget)?;
                text.string.push('\n');
                text.into()
            }
            (Kind::Dict(dict), _) if dict.flavor == Flavor::Version && dict.get(name).is_none() => {
                self.compare_versions(owner, name, argument)?
            }
            (Kind::Dict(_) | Kind::Nil, _) => return Ok(owner.entry(name)),
            (Kind::List(list), "Has") if list.flavor == Flavor::ApiVersions => {
                match has_api(&list.items, text).or(self.serves_apis) {
                    Some(has) => has.into(),
                    None => {
                        let cause = format!("only a cluster can tell whether it serves `{text}`");
                        let why =
                            self.unknown(cause, "let a value decide, in place of `.Capabilities`")?;
                        Value::from(false).doubted(Some(why))
                    }
                }
            }
            (Kind::Files(files), _) => self.files_method(files, name, text)?,
            _ => {
                if owner.doubt().is_none() {
                    self.fail(format!("a {} has no field `{name}`", owner.kind_name()));
                }
                owner.entry(name).doubted(owner.doubt())
            }
        };
        let result = argument.into_iter().fold(result, |result, argument| {
            result.fed_by(&argument.reads).doubted(argument.doubt())
        });
        Ok(result.doubted(owner.unknown.clone()))
    }

    fn compare_versions(
        &mut self,
        own: &Value,
        method: &str,
        other: Option<&Value>,
    ) -> Bounded<Value> {
        let version = |value: &Value| Version::parse(value.entry("String").as_str()?);
        let order =
            version(own).zip(other.and_then(version)).map(|(own, other)| own.compare(&other));
        Ok(match (method, order) {
            ("Compare", Some(order)) => Value::int(order as i64),
            ("LessThan", Some(order)) => order.is_lt().into(),
            ("GreaterThan", Some(order)) => order.is_gt().into(),
            ("Equal", Some(order)) => order.is_eq().into(),
            _ => self.unmodelled(method)?,
        })
    }

    fn unmodelled(&mut self, method: &str) -> Bounded<Value> {
        let cause = format!("gpu2dra does not evaluate the method `{method}`");
        Ok(Value::stand_in(
            self.unknown(cause, "write its result into the template or the values")?,
        ))
    }

    fn files_method(
        &mut self,
        files: &[Arc<ChartFile>],
        method: &str,
        argument: &str,
    ) -> Bounded<Value> {
        self.budget.items(files.len())?;
        // A link to a folder hides every name below it.
        let is_behind = |file: &ChartFile| {
            argument.strip_prefix(&file.name).is_some_and(|rest| rest.starts_with('/'))
        };
        let named = files
            .iter()
            .find(|file| file.name == argument || (is_behind(file) && file.is_out_of_reach()));
        let contents = named.map_or(Ok("".into()), |file| self.contents(file))?;
        Ok(match method {
            "Get" | "GetBytes" => contents,
            "Lines" => {
                let lines = contents.as_str().unwrap_or_default().split_terminator('\n');
                self.budget.steps(lines.clone().count() * 2)?;
                Value::strings(lines).doubted(contents.unknown.clone())
            }
            "Glob" => {
                self.budget.steps(500 + argument.len() * 16)?;
                let glob = GlobBuilder::new(argument).literal_separator(true).build().ok();
                let glob = glob.and_then(|glob| globset::GlobSet::new([glob]).ok());
                let matching = files
                    .iter()
                    .filter(|file| glob.as_ref().is_none_or(|glob| glob.is_match(&file.name)));
                Value::from(Kind::Files(Rc::new(matching.cloned().collect())))
                    .doubted(contents.unknown)
            }
            "AsConfig" | "AsSecrets" => {
                let mut entries = Vec::new();
                for file in files {
                    let mut contents = self.contents(file)?;
                    if method == "AsSecrets" {
                        contents.kind =
                            Value::from(BASE64_STANDARD.encode(file.bytes().unwrap_or_default()))
                                .kind;
                    }
                    entries.push((file.name.rsplit('/').next().unwrap_or_default(), contents));
                }
                to_yaml(&Value::dict(entries, Flavor::Plain), false, self.budget)?.into()
            }
            _ => self.unmodelled(method)?,
        })
    }

    pub(super) fn contents(&mut self, file: &ChartFile) -> Bounded<Value> {
        let Some(bytes) = file.bytes() else {
            let cause = format!(
                "`{}` cannot be read, is over 16 MiB or is a link that leaves the chart",
                file.name
            );
            return Ok(Value::stand_in(self.unknown(cause, "put a readable copy in the chart")?));
        };
        self.budget.text(bytes.len())?;
        Ok(Text::from_bytes(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).to_vec())
            .into())
    }
}
