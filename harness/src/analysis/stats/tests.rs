use serde_json::Value;

use super::*;

fn cases(name: &str) -> Vec<Value> {
    let reference: Value = serde_json::from_str(include_str!("../../../tests/fixtures/analysis.json")).unwrap();
    let cases = reference[name].as_array().unwrap().clone();
    assert!(!cases.is_empty());
    cases
}

fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

#[track_caller]
fn assert_close(found: Option<f64>, case: &Value, field: &str) {
    match (found, case[field].as_f64()) {
        (Some(found), Some(expected)) => {
            assert!(
                (found - expected).abs() <= 1e-7 * expected.abs(),
                "{}: {field} is {found}, not {expected}",
                case["name"]
            );
        }
        (found, expected) => assert_eq!(found, expected, "{}: {field}", case["name"]),
    }
}

#[test]
fn paired_tests_equal_scipys() {
    for case in cases("paired") {
        let paired = TTest::of(&numbers(&case["differences"])).unwrap();
        assert_close(paired.difference.interval.map(|(low, _)| low), &case, "ci_low");
        assert_close(paired.difference.interval.map(|(_, high)| high), &case, "ci_high");
        assert_close(paired.p, &case, "p");
        assert_close(paired.p_wilcoxon, &case, "p_wilcoxon");
        assert_close(paired.effect_size(), &case, "effect_size");
    }
}

#[test]
fn what_cannot_be_tested_gets_no_p() {
    assert_eq!(TTest::of(&[]), None);
    for differences in [&[0.7][..], &[0.0, 0.0, 0.0], &[0.5, 0.5]] {
        let paired = TTest::of(differences).unwrap();
        assert_eq!([paired.p, paired.p_wilcoxon, paired.effect_size()], [None; 3]);
        assert_eq!(paired.difference.interval, None);
    }
    assert_eq!(holm(&[Some(0.02), None, Some(0.5)]), [Some(0.04), None, Some(0.5)]);
    assert_eq!(adjusted_difference(&[1.0, 2.0, 3.0], &[4.0; 3]), None);
    assert_eq!(pairs_needed(0.0), None);
}

#[test]
fn holm_adjustment_power_and_kappa_equal_statsmodels() {
    for case in cases("holm") {
        let adjusted = holm(&numbers(&case["p"]).into_iter().map(Some).collect::<Vec<_>>());
        assert!(adjusted.iter().zip(numbers(&case["adjusted"])).all(|(a, b)| (a.unwrap() - b).abs() <= 1e-12 * b));
    }
    for case in cases("adjusted") {
        let estimate = adjusted_difference(&numbers(&case["differences"]), &numbers(&case["covariate"])).unwrap();
        assert_close(Some(estimate.value), &case, "value");
        assert_close(estimate.interval.map(|(low, _)| low), &case, "ci_low");
    }
    for case in cases("power") {
        assert_eq!(pairs_needed(case["effect_size"].as_f64().unwrap()), case["pairs"].as_u64(), "{case}");
    }
    for case in cases("kappa") {
        assert_close(kappa(&numbers(&case["a"]), &numbers(&case["b"])), &case, "kappa");
    }
    for case in cases("critical_t") {
        assert_close(critical_t(case["freedom"].as_f64().unwrap()), &case, "t");
    }
}

#[test]
fn spearmans_correlation_shares_ranks_among_ties() {
    // The ranks are 1, 2.5, 2.5, 4 and 1.5, 1.5, 3.5, 3.5.
    let correlation = spearman(&[(0.1, 0.0), (5.0, 0.0), (5.0, 1.0), (90.0, 1.0)]).unwrap();
    assert!((correlation - 0.5_f64.sqrt()).abs() < 1e-12);
    assert_eq!(spearman(&[(1.0, 3.0), (2.0, 3.0)]), None);
}

#[test]
fn welchs_test_equals_scipys() {
    for case in cases("welch") {
        let test = TTest::unpaired(&numbers(&case["a"]), &numbers(&case["b"])).unwrap();
        assert_close(test.p, &case, "p");
        assert_close(test.difference.interval.map(|(low, _)| low), &case, "low");
        assert_close(test.difference.interval.map(|(_, high)| high), &case, "high");
        assert_close(test.joint_interval(3).map(|(low, _)| low), &case, "joint_low");
    }
}
