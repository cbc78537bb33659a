//! Compiles the committed tree-sitter parser for Go templates, and sets how a debug build is linked.

use std::env;

fn main() {
    let source = "grammars/gotmpl/src";
    cc::Build::new()
        .std("c11")
        .include(source)
        .file(format!("{source}/parser.c"))
        .compile("tree-sitter-gotmpl");
    println!("cargo::rerun-if-changed={source}");

    // A position-independent debug build applies some 260,000 relocations at each start, and the
    // tests start it thousands of times. Release builds keep their random addresses.
    let is = |name, value| env::var(name).is_ok_and(|set| set == value);
    if is("PROFILE", "debug")
        && is("CARGO_CFG_TARGET_OS", "linux")
        && is("CARGO_CFG_TARGET_ENV", "gnu")
    {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
