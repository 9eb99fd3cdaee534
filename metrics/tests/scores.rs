//! Known values, the reference implementation, and the laws that every score obeys.

use ndarray::{Array2, array};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use vendi::{Accumulator, Error, Sample};

const INF: f64 = f64::INFINITY;
const ORDERS: [f64; 11] = [0.0, 0.1, 0.5, 1.0 - 1e-12, 1.0, 1.0 + 1e-12, 1.5, 2.0, 50.0, 1e300, INF];

fn scores(sample: Result<Sample, Error>, orders: &[f64]) -> Vec<f64> {
    let spectrum = sample.expect("a valid sample").spectrum().expect("a spectrum");
    orders.iter().map(|&q| spectrum.score_of_order(q).expect("a valid order")).collect()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < tolerance);
    assert!(close, "{found:?} is not {expected:?}");
}

fn cosine(a: &[f64], b: &[f64]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(x, y)| x * y).sum::<f64>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

#[test]
fn equals_the_python_package() {
    #[derive(serde::Deserialize)]
    struct Case {
        vectors: Vec<Vec<f64>>,
        weights: Option<Vec<f64>>,
        scores: Vec<f64>,
    }
    let reference: serde_json::Value = serde_json::from_str(include_str!("data/reference.json")).unwrap();
    let cases: Vec<Case> = serde_json::from_value(reference["cases"].clone()).unwrap();
    assert_eq!(cases.len(), 12);
    for case in cases {
        for sample in [Sample::from_vectors(&case.vectors), Sample::from_items(&case.vectors, |a, b| cosine(a, b))] {
            let sample = match &case.weights {
                Some(weights) => sample.unwrap().weighted(weights),
                None => sample,
            };
            assert_close(&scores(sample, &[0.5, 1.0, 2.0, INF]), &case.scores, 1e-9);
        }
    }
}

#[test]
fn one_similar_pair_among_three() {
    let k = array![[1.0, 0.9, 0.0], [0.9, 1.0, 0.0], [0.0, 0.0, 1.0]];
    let found = scores(Sample::from_similarity(&k.view()), &[0.5, 1.0, 2.0, INF]);
    assert_close(&found, &[2.4203483571, 2.1573004834, 1.9480519481, 1.5789473684], 1e-9);
}

#[test]
fn identical_items_score_exactly_one_at_any_size() {
    for n in [1, 2, 3, 17, 80, 128, 300] {
        assert_eq!(scores(Sample::from_similarity(&Array2::<f64>::ones((n, n))), &ORDERS), [1.0; 11]);
        assert_eq!(scores(Sample::from_vectors(&Array2::<f32>::ones((n, 200))), &ORDERS), [1.0; 11]);
    }
}

#[test]
fn duplicates_with_f32_round_off_score_as_duplicates() {
    let wave = |item: usize, i: usize| ((item * 768 + i) as f32).powf(1.3).sin() + 0.4;
    let distinct = Array2::from_shape_fn((4, 768), |(item, i)| wave(item, i));
    let expected = scores(Sample::from_vectors(&distinct), &ORDERS);
    assert_eq!(expected[0], 4.0);

    // Each copy differs in its last bits, as it does when embedded in another batch.
    let mut copies = Array2::from_shape_fn((80, 768), |(row, i)| wave(row % 4, i) + 2e-6 * wave(row + 9, i));
    for mut row in copies.outer_iter_mut() {
        row /= row.dot(&row).sqrt();
    }
    assert_close(&scores(Sample::from_vectors(&copies), &ORDERS), &expected, 1e-5);
    assert_close(&scores(Sample::from_similarity(&copies.dot(&copies.t())), &ORDERS), &expected, 1e-5);
}

#[test]
fn an_accumulator_equals_the_similarity_matrix_however_it_is_fed() {
    let x = Array2::from_shape_fn((600, 200), |(i, j)| ((i * 200 + j) as f64).powf(1.3).sin() + 0.4);
    let rows: Vec<Vec<f64>> = x.outer_iter().map(|row| row.to_vec()).collect();
    let unit = &x / &(&x * &x).sum_axis(ndarray::Axis(1)).sqrt().insert_axis(ndarray::Axis(1));
    let expected = scores(Sample::from_similarity(&unit.dot(&unit.t())), &ORDERS);
    assert_eq!(expected[0], 200.0);

    let mut accumulator = Accumulator::new();
    assert_eq!(accumulator.spectrum(), Err(Error::Empty));
    for chunk in rows.chunks(77) {
        accumulator.add(chunk).unwrap();
        assert!(matches!(accumulator.add(&[[0.0; 200]]), Err(Error::ZeroVector { .. })));
    }
    assert_eq!(accumulator.add(&[[1.0]]), Err(Error::Ragged { row: 600, expected: 200, found: 1 }));
    let spectrum = accumulator.spectrum().unwrap();
    assert_close(&ORDERS.map(|q| spectrum.score_of_order(q).unwrap()), &expected, 1e-9);
    assert_close(&scores(Sample::from_vectors(&x.t().to_owned().t()), &ORDERS), &expected, 1e-9);
    assert_close(&[vendi::score(&x).unwrap()], &[expected[4]], 1e-9);
}

#[test]
fn a_small_real_difference_is_not_taken_for_round_off() {
    assert_eq!(scores(Sample::from_vectors(&[[1.0_f32, 0.0], [1.0, 1e-3]]), &[0.0]), [2.0]);
}

#[test]
fn length_does_not_matter_even_at_the_ends_of_f64() {
    let score = vendi::score(&[[1e308, 1e308], [5e-324, -5e-324]]).unwrap();
    assert_close(&[score], &[2.0], 1e-12);
}

#[test]
fn bad_input_is_a_typed_error() {
    let none: [[f64; 2]; 0] = [];
    assert_eq!(vendi::score(&none), Err(Error::Empty));
    assert_eq!(vendi::score(&[vec![1.0, 0.0], vec![1.0]]), Err(Error::Ragged { row: 1, expected: 2, found: 1 }));
    assert_eq!(vendi::score(&[[1.0, 0.0], [f64::NAN, 1.0]]), Err(Error::NotFinite { row: 1, column: 0 }));
    assert_eq!(vendi::score(&[[1.0, 0.0], [0.0, 0.0]]), Err(Error::ZeroVector { row: 1 }));
    assert_eq!(vendi::score(&Array2::<f32>::zeros((2, 0))), Err(Error::ZeroVector { row: 0 }));

    let error = |k: Array2<f64>| Sample::from_similarity(&k).and_then(|sample| sample.spectrum()).unwrap_err();
    assert_eq!(error(array![[1.0, 0.0]]), Error::NotSquare { rows: 1, columns: 2 });
    assert_eq!(error(array![[1.0, 0.0], [0.0, 2.0]]), Error::DiagonalNotOne { row: 1, value: 2.0 });
    assert_eq!(error(array![[1.0, 0.5], [0.0, 1.0]]), Error::Asymmetric { row: 0, column: 1, difference: 0.5 });
    assert!(matches!(error(array![[1.0, 1.0, 0.0], [1.0, 1.0, 1.0], [0.0, 1.0, 1.0]]), Error::Indefinite { .. }));
    assert!(matches!(error(array![[1.0, 1e308], [1e308, 1.0]]), Error::Indefinite { .. }));

    let pair = Sample::from_vectors(&[[1.0, 0.0], [0.0, 1.0]]).unwrap();
    let error = |weights: &[f64]| pair.clone().weighted(weights).unwrap_err();
    assert_eq!(error(&[1.0]), Error::WeightCount { expected: 2, found: 1 });
    assert_eq!(error(&[1.0, -1.0]), Error::InvalidWeight { index: 1, value: -1.0 });
    assert_eq!(error(&[0.0, 0.0]), Error::ZeroWeights);
    assert_eq!(pair.part(1..3).unwrap_err(), Error::BadRange { start: 1, end: 3, items: 2 });
    for q in [-1.0, f64::NAN] {
        assert!(matches!(pair.spectrum().unwrap().score_of_order(q), Err(Error::InvalidOrder { .. })));
    }
}

#[test]
fn tolerance_follows_the_precision() {
    assert!(Sample::from_similarity(&[[1.000_001_f32]]).is_ok());
    assert!(Sample::from_similarity(&[[1.000_001_f64]]).is_err());
}

/// Small whole numbers make duplicates and low rank common, and keep true eigenvalues well above round-off.
fn vectors() -> impl Strategy<Value = Vec<Vec<f64>>> {
    (1..7_usize).prop_flat_map(|dimensions| {
        let vector = prop::collection::vec((-3..=3).prop_map(f64::from), dimensions);
        prop::collection::vec(vector.prop_filter("not zero", |v| v.iter().any(|&x| x != 0.0)), 1..12)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn scores_lie_between_bounds_from_the_cosines_and_never_rise_with_the_order(x in vectors()) {
        let found = scores(Sample::from_vectors(&x), &ORDERS);
        // No score is above the rank, and no eigenvalue is above the greatest sum of a row (Gershgorin).
        let row_sums = x.iter().map(|a| x.iter().map(|b| cosine(a, b).abs()).sum::<f64>());
        let bounds = x.len() as f64 / row_sums.fold(0.0, f64::max) - 1e-9..=x.len().min(x[0].len()) as f64 + 1e-9;
        prop_assert!(found.iter().all(|score| bounds.contains(score)), "{found:?}");
        // Order 2 has a closed form.
        let squares: f64 = x.iter().flat_map(|a| x.iter().map(|b| cosine(a, b).powi(2))).sum();
        assert_close(&scores(Sample::from_vectors(&x), &[2.0]), &[x.len().pow(2) as f64 / squares], 1e-8);
        prop_assert!(found.windows(2).all(|pair| pair[1] <= pair[0] + 1e-12), "{found:?}");
    }

    #[test]
    fn order_of_items_and_doubling_change_nothing(
        (x, shuffled) in vectors().prop_flat_map(|x| (Just(x.clone()), Just(x).prop_shuffle()))
    ) {
        let expected = scores(Sample::from_vectors(&x), &ORDERS);
        assert_close(&scores(Sample::from_vectors(&shuffled), &ORDERS), &expected, 1e-8);
        assert_close(&scores(Sample::from_vectors(&[x, shuffled].concat()), &ORDERS), &expected, 1e-8);
    }

    #[test]
    fn both_gram_matrices_agree(x in vectors()) {
        // Zeros add dimensions but no similarity, so this set takes the n × n path whatever `x` takes.
        let padded: Vec<Vec<f64>> = x.iter().map(|v| [v.as_slice(), &[0.0; 12]].concat()).collect();
        let expected = scores(Sample::from_vectors(&x), &ORDERS);
        assert_close(&scores(Sample::from_vectors(&padded), &ORDERS), &expected, 1e-8);
        assert_close(&scores(Sample::from_items(&x, |a, b| cosine(a, b)), &ORDERS), &expected, 1e-8);
    }

    #[test]
    fn a_part_scores_as_it_would_alone(x in vectors(), a in 0..12_usize, b in 0..12_usize) {
        let range = (a % x.len()).min(b % x.len())..(a % x.len()).max(b % x.len()) + 1;
        let expected = scores(Sample::from_vectors(&x[range.clone()]), &ORDERS);
        for whole in [Sample::from_vectors(&x), Sample::from_items(&x, |a, b| cosine(a, b))] {
            assert_close(&scores(whole.unwrap().part(range.clone()), &ORDERS), &expected, 1e-8);
        }
    }

    #[test]
    fn a_weight_is_a_count(x in vectors(), counts in prop::collection::vec(0..4_usize, 12)) {
        let counts: Vec<usize> = [&[1], &counts[1..x.len()]].concat();
        let repeated: Vec<&Vec<f64>> = x.iter().zip(&counts).flat_map(|(v, &n)| vec![v; n]).collect();
        let weights: Vec<f64> = counts.iter().map(|&n| n as f64).collect();
        let weighted = Sample::from_vectors(&x).unwrap().weighted(&weights);
        assert_close(&scores(weighted, &ORDERS), &scores(Sample::from_vectors(&repeated), &ORDERS), 1e-8);
    }
}

/// So many f32 vectors are multiplied in f32, unless their spectrum shows that to be too coarse.
#[test]
fn many_f32_vectors_score_as_they_do_in_f64_at_every_order() {
    let (n, d) = (3000, 160);
    let mut random = fastrand::Rng::with_seed(1);
    let noise = Array2::from_shape_simple_fn((n, d), || random.f32() - 0.5);
    type Entry<'a> = &'a dyn Fn((usize, usize)) -> f32;
    let cases: [(&str, Entry); 7] = [
        ("unrelated", &|at| noise[at]),
        ("in a narrow cone", &|(i, j)| noise[[0, j]] + 0.1 * noise[[i, j]]),
        ("with empty directions", &|(i, j)| if j < 2 { 0.0 } else { noise[[i, j.max(3)]] }),
        ("mostly copies", &|(i, j)| noise[[i.min(400), j]]),
        ("copies of three", &|(i, j)| noise[[i % 3, j]]),
        ("nearly copies", &|(i, j)| noise[[0, j]] + 0.002 * noise[[i, j]]),
        ("of extreme lengths", &|(i, j)| noise[[i, j]] * [1e30, 1e-30][i % 2]),
    ];
    for (name, value) in cases {
        let vectors = Array2::from_shape_fn((n, d), value);
        let (found, exact) = (vendi::spectrum(&vectors).unwrap(), scores(Sample::from_vectors(&vectors), &ORDERS));
        for (q, exact) in ORDERS.into_iter().zip(exact) {
            let error = (found.score_of_order(q).unwrap() / exact - 1.0).abs();
            assert!(error < 1e-6, "{name}, order {q}: off by {error}");
        }
    }
    let mut faulty = noise;
    faulty[[2900, 7]] = f32::NAN;
    assert_eq!(vendi::score(&faulty), Err(Error::NotFinite { row: 2900, column: 7 }));
}
