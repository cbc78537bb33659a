use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::DefectKind::{Mistyped, Pointless, Unguarded, Unpublished};
use super::*;

/// `N.`, `K.` and `A.` stand for the attributes of NVIDIA, Kubernetes and AMD, `C.` for NVIDIA's capacities.
fn expand(short: &str) -> String {
    short
        .replace("N.", "device.attributes['gpu.nvidia.com'].")
        .replace("K.", "device.attributes['resource.kubernetes.io'].")
        .replace("A.", "device.attributes['gpu.amd.com'].")
        .replace("C.", "device.capacity['gpu.nvidia.com'].")
}

fn defects(class: &str, selectors: &[&str]) -> Vec<DefectKind> {
    let mut selection = Selection::of_class(class).unwrap_or_default();
    let found = selectors.iter().flat_map(|selector| selection.narrow(&expand(selector)).unwrap());
    found.map(|defect| defect.kind).collect()
}

#[test]
fn the_widely_copied_selector_is_refused_with_what_to_write() {
    let error = vet(&expand("N.nvlink_peers.size() >= 1 && N.numa_node == 0"), None).unwrap_err();
    assert!(error.contains("never schedules"), "{error}");
    assert!(error.contains("matchAttribute: gpu.nvidia.com/partition2"), "{error}");
    assert!(error.contains(&expand("has(K.numaNode) && K.numaNode ==")), "{error}");
}

#[test]
fn a_selector_is_vetted_against_its_driver() {
    let product = expand("N.productName == 'NVIDIA L4'");
    assert_eq!(vet(&product, None), Ok(()));
    assert_eq!(vet(&product, Some("gpu.nvidia.com")), Ok(()));
    assert_eq!(vet(&product, Some("fpga.example.com")), Ok(()));
    assert!(vet(&product, Some("gpu.amd.com")).unwrap_err().contains("gpu.amd.com'].productName"));
    assert_eq!(vet(&expand("!has(N.brand) || N.brand == 'Tesla'"), Some("gpu.amd.com")), Ok(()));
    assert_eq!(vet("device.attributes['fpga.example.com'].slots > 1", None), Ok(()));
}

#[test]
fn an_optional_attribute_is_accepted_and_given_a_guard() {
    let selector = expand("N.brand == 'Tesla' && (K.numaNode == 0 || K.numaNode == 1)");
    assert_eq!(vet(&selector, Some("gpu.nvidia.com")), Ok(()));
    assert_eq!(guards(&selector, "gpu.nvidia.com"), [expand("has(K.numaNode)")]);
}

#[test]
fn every_form_of_guard_counts() {
    for selector in [
        "has(K.numaNode) && K.numaNode == 0",
        "K.numaNode == 0 && has(K.numaNode)",
        "!has(K.numaNode) || K.numaNode == 0",
        "has(K.numaNode) ? K.numaNode == 0 : true",
        "'numaNode' in device.attributes['resource.kubernetes.io'] && K.numaNode == 0",
        "K.?numaNode.orValue(0) == 0",
        "K.?numaNode.hasValue() && K.numaNode == 0",
        "device.attributes[?'resource.kubernetes.io'].numaNode.orValue(0) == 0",
        "cel.bind(g, device.attributes['gpu.nvidia.com'], has(g.partition2) && g['partition2'] == 1)",
        "N.type != 'mig' || N.profile == '1g.5gb'",
        "device.driver == 'gpu.nvidia.com' ? N.brand == 'Tesla' : A.numaNode == 0",
    ] {
        assert_eq!(defects("gpu.nvidia.com", &[selector]), [], "{selector}");
    }
}

#[test]
fn a_guard_must_come_no_later_and_must_decide() {
    let unguarded = [Unguarded(expand("has(K.numaNode)"))];
    assert_eq!(defects("gpu.nvidia.com", &["has(K.numaNode)", "K.numaNode == 0"]), []);
    assert_eq!(defects("gpu.nvidia.com", &["K.numaNode == 0", "has(K.numaNode)"]), unguarded);
    assert_eq!(defects("gpu.nvidia.com", &["has(K.numaNode) || K.numaNode == 0"]), unguarded);
    assert_eq!(defects("gpu.nvidia.com", &["has(K.pcieRoot) && K.numaNode == 0"]), unguarded);
}

#[test]
fn names_are_judged_by_class() {
    assert_eq!(defects("mig.nvidia.com", &["N.profile == '1g.5gb'"]), []);
    assert_eq!(defects("custom", &["N.profile == '1g.5gb'"]), []);
    assert_eq!(defects("gpu.nvidia.com", &["N.profile == '1g.5gb'"]), [Unpublished]);
    assert_eq!(defects("gpu.nvidia.com", &["N.memory > 1"]), [Unpublished]);
    assert_eq!(defects("gpu.nvidia.com", &["has(N.cores) && N.cores > 1"]), [Unpublished]);
    assert_eq!(defects("gpu.nvidia.com", &["!has(N.cores) || N.cores > 1"]), [Pointless]);
}

#[test]
fn what_a_gate_of_the_driver_adds_is_optional_rather_than_unpublished() {
    let cores = "C.multiprocessors.isGreaterThan(quantity('100'))";
    assert_eq!(defects("mig.nvidia.com", &[cores]), []);
    assert_eq!(defects("gpu.nvidia.com", &[cores]), [Unguarded(expand("has(C.multiprocessors)"))]);
    assert_eq!(defects("vfio.gpu.nvidia.com", &[cores]), [Unpublished]);
    assert_eq!(defects("gpu.nvidia.com", &["has(K.numaNode) && 0 in K.numaNode"]), []);
}

#[test]
fn a_selector_that_is_written_is_guarded_against_old_drivers_too() {
    let selector = expand("K.pciBusID == '0000:01:00.0'");
    assert_eq!(vet(&selector, Some("gpu.nvidia.com")), Ok(()));
    assert_eq!(guards(&selector, "gpu.nvidia.com"), [expand("has(K.pciBusID)")]);
}

#[test]
fn values_are_judged_by_their_published_type() {
    for selector in [
        "N.cudaComputeCapability >= '8.0'",
        "N.cudaComputeCapability.isGreaterThan(semver('8.9'))",
        "has(K.numaNode) && K.numaNode == '0'",
        "N.productName",
    ] {
        assert_eq!(defects("gpu.nvidia.com", &[selector]), [Mistyped], "{selector}");
    }
    let sound = "N.cudaComputeCapability.major() >= 8 && C.memory.compareTo(quantity('40Gi')) >= 0";
    assert_eq!(defects("gpu.nvidia.com", &[sound]), []);
}

#[test]
fn deep_expressions_are_refused_on_an_ordinary_stack() {
    for unit in ["[", "(", "{", "f(", "-!", "a.", "a+", "a?b:", "a[", "a.f().", "a.all(b,"] {
        for bytes in [79, 1000, 10_000, 100_000] {
            assert!(vet(&(unit.repeat(bytes / unit.len()) + "a"), None).is_err(), "{unit} {bytes}");
        }
    }
    assert_eq!(vet(&format!("1{} > 0", "+1".repeat(240)), None), Ok(()));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn quoted_text_parses_back(text in prop::collection::vec(any::<char>(), 0..20)) {
        let text = String::from_iter(text);
        let tree = parse(&quote(&text)).unwrap();
        prop_assert_eq!(parse::string_literal(&tree), Some(text.as_str()));
    }

    #[test]
    fn any_error_is_one_plain_line(
        tokens in prop::collection::vec(r#"N\.type|device|has\(|cel\.bind\(|\.all\(|[-.?:,!()\[\]{}'"\\`é\n a1]|&&|=="#, 0..12)
    ) {
        if let Err(error) = validate(&expand(&tokens.concat()), 34) {
            prop_assert!(!error.is_empty() && !error.contains(char::is_control), "{error:?}");
        }
    }
}
