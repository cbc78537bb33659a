//! Functions whose result needs a cluster, the clock or chance.

use super::call::{Call, Function, Halt, MANY, Outcome, deep, shallow};
use crate::render::helm::budget::Budget;
use crate::render::helm::value::{Flavor, STAND_IN, Value};

pub const FUNCTIONS: &[Function] = &[
    shallow("lookup", 4..=4, |call| {
        unknown(call, Value::dict::<&str>([], Flavor::Plain), "asks a cluster")
    }),
    shallow("getHostByName", 1..=1, |call| unknown(call, "".into(), "asks the network")),
    shallow("now ago", 0..=1, |call| unknown(call, STAND_IN.into(), "reads the clock")),
    shallow("randAlphaNum randAlpha randAscii randNumeric randBytes", 1..=1, |call| {
        let length = call.count(0);
        Budget::fits(length)?;
        let letters = if call.name == "randNumeric" { "1" } else { STAND_IN };
        unknown(call, String::from_iter(letters.chars().cycle().take(length)).into(), "is random")
    }),
    shallow("randInt", 2..=2, |call| unknown(call, call.arguments[0].clone(), "is random")),
    shallow("uuidv4 shuffle bcrypt htpasswd encryptAES genPrivateKey", 0..=2, |call| {
        unknown(call, STAND_IN.into(), "is random")
    }),
    deep(
        "genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey buildCustomCert",
        2..=MANY,
        |call| {
            let pair =
                Value::dict([("Cert", STAND_IN.into()), ("Key", STAND_IN.into())], Flavor::Struct);
            unknown(call, pair, "makes a new certificate")
        },
    ),
];

fn unknown(call: &Call, guess: Value, reason: &str) -> Outcome {
    Err(Halt::Unknown {
        guess,
        cause: format!("`{}` {reason}", call.name),
        help: "take it from a value, and set that in the chart's values",
    })
}
