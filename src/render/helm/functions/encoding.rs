//! YAML, JSON, TOML, Base64 and checksums.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::call::{Function, deep, own};
use super::decode::{PARSE_COST, decode};
use super::json::to_json;
use super::toml::to_toml;
use super::yaml::to_yaml;
use crate::render::helm::value::{Flavor, Text, Value};

const BASE32: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

pub const FUNCTIONS: &[Function] = &[
    own("toYaml mustToYaml toYamlPretty", 1..=1, |call| {
        Ok(Value::from(to_yaml(&call.arguments[0], call.name.ends_with("Pretty"), call.budget)?)
            .fed_by(&call.arguments[0].reads))
    }),
    own("toJson mustToJson toRawJson mustToRawJson toPrettyJson mustToPrettyJson", 1..=1, |call| {
        let text = to_json(
            &call.arguments[0],
            call.name.contains("Pretty"),
            !call.name.contains("Raw"),
            call.budget,
        )?;
        Ok(Value::from(text).fed_by(&call.arguments[0].reads))
    }),
    deep("toToml mustToToml", 1..=1, |call| Ok(to_toml(&call.arguments[0], call.budget)?.into())),
    own("fromYaml fromYamlArray fromJson fromJsonArray mustFromJson", 1..=1, decode),
    deep("fromToml", 1..=1, |call| {
        let text = call.text(0);
        call.budget.bytes(text.len() * PARSE_COST)?;
        let data = toml::from_str(text).unwrap_or_else(|error| json!({"Error": error.message()}));
        Ok(Value::from_json(&data, call.arguments[0].reads.clone(), Flavor::Plain))
    }),
    deep("b64enc", 1..=1, |call| Ok(BASE64_STANDARD.encode(call.bytes(0)).into())),
    deep("b64dec", 1..=1, |call| {
        Ok(match BASE64_STANDARD.decode(call.text(0).replace(['\r', '\n'], "")) {
            Ok(bytes) => Text::from_bytes(bytes).into(),
            Err(_) => "illegal base64 data".into(),
        })
    }),
    deep("b32enc", 1..=1, |call| {
        let letters = regroup(call.bytes(0).iter().copied(), 8, 5, true);
        let padding = "=".repeat(letters.len().next_multiple_of(8) - letters.len());
        Ok((String::from_iter(letters.iter().map(|at| char::from(BASE32[usize::from(*at)])))
            + &padding)
            .into())
    }),
    deep("b32dec", 1..=1, |call| {
        let digits = call
            .text(0)
            .bytes()
            .filter_map(|letter| Some(BASE32.iter().position(|own| *own == letter)? as u8));
        Ok(Text::from_bytes(regroup(digits, 5, 8, false)).into())
    }),
    deep("sha1sum", 1..=1, |call| Ok(format!("{:x}", Sha1::digest(call.bytes(0))).into())),
    deep("sha256sum", 1..=1, |call| Ok(format!("{:x}", Sha256::digest(call.bytes(0))).into())),
    deep("sha512sum", 1..=1, |call| Ok(format!("{:x}", Sha512::digest(call.bytes(0))).into())),
    deep("adler32sum", 1..=1, |call| {
        let step = |(low, high): (u32, u32), byte: &u8| {
            ((low + u32::from(*byte)) % 65521, (high + low + u32::from(*byte)) % 65521)
        };
        let (low, high) = call.bytes(0).iter().fold((1, 0), step);
        Ok((high << 16 | low).to_string().into())
    }),
];

/// Cuts digits of `from` bits into digits of `to` bits.
fn regroup(digits: impl Iterator<Item = u8>, from: u32, to: u32, keeps_rest: bool) -> Vec<u8> {
    let (mut out, mut bits, mut count) = (Vec::new(), 0u32, 0);
    for digit in digits {
        (bits, count) = (bits << from | u32::from(digit), count + from);
        while count >= to {
            count -= to;
            out.push((bits >> count) as u8);
            bits &= (1 << count) - 1;
        }
    }
    out.extend((keeps_rest && count > 0).then(|| (bits << (to - count)) as u8));
    out
}
