//! The search for near-duplicates, against its definition.

#![allow(clippy::unwrap_used, reason = "these are tests, helpers included")]

use ndarray::{Array2, Axis, array};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use vendi::{DuplicateSearch, Error};

/// Unit vectors, each at up to `spread` from one of so many `centres`.
fn scattered(rows: usize, centres: usize, dimensions: usize, spread: f32, seed: u64) -> Array2<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let places = Array2::from_shape_simple_fn((centres, dimensions), || random.f32() - 0.5);
    let mut vectors = places.select(Axis(0), &Vec::from_iter((0..rows).map(|_| random.usize(..centres))));
    for mut row in vectors.outer_iter_mut() {
        row.mapv_inplace(|value| value + spread * (random.f32() - 0.5));
        row /= row.dot(&row).sqrt();
    }
    vectors
}

fn originals(search: DuplicateSearch, vectors: &Array2<f32>) -> Vec<Option<usize>> {
    search.run(vectors.clone()).unwrap().originals.iter().map(|it| it.map(|it| it.row)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_vector_repeats_the_first_kept_one_that_it_matches(
        rows in 1..700_usize, centres in 1..30_usize, spread in 0.0..1.0_f32, kinds in 1..3_usize, seed: u64,
    ) {
        let vectors = scattered(rows, centres, 4, spread, seed);
        let (cosines, may_match) = (vectors.dot(&vectors.t()), |a: usize, b: usize| a % kinds == b % kinds);
        let mut expected: Vec<Option<usize>> = Vec::new();
        for row in 0..rows {
            expected.push((0..row).find(|&it| expected[it].is_none() && cosines[[it, row]] >= 0.95 && may_match(it, row)));
        }
        prop_assert_eq!(originals(DuplicateSearch::from_cosine(0.95).only_if(&may_match), &vectors), expected);
    }
}

#[test]
fn a_partition_finds_nearly_all_planted_copies_and_no_false_one() {
    const PAIRS: usize = 11_000;
    let firsts = scattered(PAIRS, 300, 48, 1.5, 1);
    let noise = scattered(PAIRS, PAIRS, 48, 1.0, 2);
    let vectors = ndarray::concatenate![Axis(0), firsts, &firsts + &(0.4 * noise)];
    let found = DuplicateSearch::from_cosine(0.9).run(vectors).unwrap();
    let pairs = Vec::from_iter(found.originals.iter().enumerate().filter_map(|(row, it)| Some((row, (*it)?))));
    assert!(!found.is_exact && pairs.iter().all(|(row, it)| it.row + PAIRS == *row && it.cosine > 0.8999));
    assert!(pairs.len() > PAIRS * 98 / 100, "{}", pairs.len());
}

#[test]
fn bad_vectors_and_a_stop_are_errors() {
    let search = DuplicateSearch::from_cosine(0.9);
    assert_eq!(search.run(array![[1.0], [0.0]]).unwrap_err(), Error::ZeroVector { row: 1 });
    assert_eq!(search.run(Array2::zeros((0, 3))).unwrap_err(), Error::Empty);
    assert_eq!(search.on_progress(&|_| false).run(array![[1.0]]).unwrap_err(), Error::Stopped);
}
