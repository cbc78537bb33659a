//! Paths and URLs.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::Regex;

use super::call::{Call, Function, MANY, Outcome, deep};
use crate::render::helm::value::{Flavor, Value};

const QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const PATH: &AsciiSet = &QUERY
    .remove(b'/')
    .remove(b'$')
    .remove(b'&')
    .remove(b'+')
    .remove(b',')
    .remove(b':')
    .remove(b';')
    .remove(b'=')
    .remove(b'@');

pub const FUNCTIONS: &[Function] = &[
    deep("base osBase", 1..=1, |call| {
        let path = call.text(0);
        Ok(path
            .rsplit('/')
            .find(|part| !part.is_empty())
            .unwrap_or(if path.is_empty() { "." } else { "/" })
            .into())
    }),
    deep("dir osDir", 1..=1, |call| {
        Ok(clean(call.text(0).trim_end_matches(|letter| letter != '/')).into())
    }),
    deep("clean osClean", 1..=1, |call| Ok(clean(call.text(0)).into())),
    deep("ext osExt", 1..=1, |call| {
        let name = call.text(0).rsplit('/').next().unwrap_or_default();
        Ok(name.rfind('.').map_or("", |dot| &name[dot..]).into())
    }),
    deep("isAbs osIsAbs", 1..=1, |call| Ok(call.text(0).starts_with('/').into())),
    deep("urlquery", 1..=MANY, |call| {
        let text =
            (0..call.arguments.len()).map(|at| call.shown(at)).collect::<Result<String, _>>()?;
        Ok(utf8_percent_encode(&text, QUERY).to_string().replace("%20", "+").into())
    }),
    deep("urlParse", 1..=1, url_parse),
    deep("urlJoin", 1..=1, url_join),
];

fn clean(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match part {
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            ".." if is_absolute => {}
            _ => parts.push(part),
        }
    }
    match parts.join("/") {
        joined if is_absolute => format!("/{joined}"),
        joined if joined.is_empty() => ".".into(),
        joined => joined,
    }
}

fn url_parse(call: &mut Call) -> Outcome {
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?s)^(?:([a-zA-Z][a-zA-Z0-9+.-]*):)?(?://(?:([^/?#]*)@)?([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let parts = URL.captures(call.text(0)).ok_or_else(|| call.failed("it is no URL"))?;
    let part = |at| parts.get(at).map_or("", |part| part.as_str());
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
    let is_opaque = !part(1).is_empty() && !part(4).starts_with('/');
    let (opaque, path) = if is_opaque { (part(4), "") } else { ("", part(4)) };
    let host = part(3);
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| port.bytes().all(|digit| digit.is_ascii_digit()))
        .map_or(host, |(name, _)| name);
    let fields = [
        ("scheme", &*part(1).to_lowercase()),
        ("userinfo", part(2)),
        ("host", host),
        ("hostname", name.trim_matches(['[', ']'])),
        ("path", &decoded(path)),
        ("opaque", opaque),
        ("query", part(5)),
        ("fragment", &decoded(part(6))),
    ];
    Ok(Value::dict(fields.map(|(key, text)| (key, text.into())), Flavor::Plain))
}

fn url_join(call: &mut Call) -> Outcome {
    let dict = call.dict(0);
    let part =
        |before: &str, key: &str, after: &str| match dict.get(key).as_ref().and_then(Value::as_str)
        {
            None | Some("") => String::new(),
            Some(text) => [before, text, after].concat(),
        };
    let (scheme, mut rest) = (part("", "scheme", ":"), part("", "opaque", ""));
    if rest.is_empty() {
        let (authority, path) =
            (part("", "userinfo", "@") + &part("", "host", ""), part("", "path", ""));
        let has_slashes = !authority.is_empty() || !(scheme.is_empty() || path.is_empty());
        let needs_slash = !authority.is_empty() && !path.is_empty() && !path.starts_with('/');
        rest.extend([
            if has_slashes { "//" } else { "" },
            &authority,
            if needs_slash { "/" } else { "" },
        ]);
        rest.extend(utf8_percent_encode(&path, PATH));
    }
    Ok([scheme, rest, part("?", "query", ""), part("#", "fragment", "")].concat().into())
}
