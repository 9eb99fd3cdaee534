//! Directions, gains, curves, clusters and varied subsets.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use vendi::{Error, Sample, VariedSubset, clusters, remove_direction};

fn vectors() -> impl Strategy<Value = Vec<Vec<f64>>> {
    vec(vec(-1.0..1.0_f64, 3), 2..8)
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    1.0 - dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

/// Average linkage, straight from its definition.
fn joined_one_by_one(vectors: &[Vec<f64>], limit: f64) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = (0..vectors.len()).map(|index| vec![index]).collect();
    loop {
        let between = |(a, b): (usize, usize)| {
            let pairs =
                groups[a].iter().flat_map(|&x| groups[b].iter().map(move |&y| distance(&vectors[x], &vectors[y])));
            (pairs.sum::<f64>() / (groups[a].len() * groups[b].len()) as f64, a, b)
        };
        let pairs = (0..groups.len()).flat_map(|b| (0..b).map(move |a| (a, b))).map(between);
        let Some((_, a, b)) = pairs.min_by(|x, y| x.0.total_cmp(&y.0)).filter(|pair| pair.0 <= limit) else {
            return groups;
        };
        let joined = groups.remove(b);
        groups[a].extend(joined);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn clusters_are_those_of_average_linkage(vectors in vectors(), limit in 0.0..1.5) {
        let found = clusters(&vectors, limit).unwrap();
        for (number, group) in joined_one_by_one(&vectors, limit).iter().enumerate() {
            prop_assert!(group.iter().all(|&index| found[index] == number));
        }
    }

    #[test]
    fn with_one_item_each_the_random_gain_is_the_mean_gain(vectors in vectors()) {
        let sources: Vec<usize> = (0..vectors.len()).collect();
        let gains = Sample::from_vectors(&vectors).unwrap().gains(&sources, 200).unwrap();
        let without_first = vendi::score(&vectors[1..]).unwrap();
        prop_assert!((gains[0].gain - (vendi::score(&vectors).unwrap() - without_first)).abs() < 1e-9);
        prop_assert!(gains.iter().map(|it| it.gain - it.random_gain).sum::<f64>().abs() < 1e-9);
    }

    #[test]
    fn a_curve_runs_from_1_to_the_score(vectors in vectors()) {
        let curve = Sample::from_vectors(&vectors).unwrap().curve(&[1, vectors.len()], 5).unwrap();
        prop_assert!(curve[0] == 1.0 && (curve[1] - vendi::score(&vectors).unwrap()).abs() < 1e-9);
    }
}

#[test]
fn a_direction_is_taken_from_unit_vectors_whatever_their_lengths() {
    let left = remove_direction(&[[30.0, 40.0_f64]], &[5.0, 0.0], 0.6).unwrap();
    assert!(left[[0, 0]].abs() < 1e-12 && (left[[0, 1]] - 1.0).abs() < 1e-12);
}

#[test]
fn bad_input_is_an_error() {
    let vectors = [[1.0, 0.0], [0.0, 1.0]];
    for (direction, amount) in [(&[0.0, 0.0][..], 0.5), (&[1.0], 0.5), (&[f64::NAN, 1.0], 0.5), (&[1.0, 0.0], f64::NAN)]
    {
        assert_eq!(remove_direction(&vectors, direction, amount), Err(Error::BadDirection { dimensions: 2 }));
    }
    assert_eq!(remove_direction(&vectors, &[0.0, 1.0], 1.0), Err(Error::ZeroVector { row: 1 }));
    let sample = Sample::from_vectors(&vectors).unwrap();
    assert_eq!(sample.gains(&["a"], 1), Err(Error::SourceCount { expected: 2, found: 1 }));
    assert!([0, 3].iter().all(|&size| matches!(sample.curve(&[size], 1), Err(Error::BadRange { .. }))));
    assert_eq!(clusters(&[[0.0; 2]; 0], 0.5), Err(Error::Empty));
    assert_eq!(clusters(&[[1.0]], 0.5), Ok(vec![0]));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_swap_makes_a_chosen_subset_more_varied(vectors in vectors(), count in 1..9_usize, held in 0..3_usize) {
        let (held, mut subset) = (held.min(vectors.len() - 1), VariedSubset::new());
        vectors[..held].chunks(1).for_each(|one| subset.add(one, 1.0).unwrap());
        let chosen: Vec<usize> = subset.pick(&vectors[held..], count).unwrap().iter().map(|row| held + row).collect();
        prop_assert_eq!(chosen.len(), count.min(vectors.len() - held));
        prop_assert!(chosen.is_sorted_by(|a, b| a < b) && chosen.iter().all(|&row| row >= held));
        let score = |rows: &[usize]| {
            let subset: Vec<_> = (0..held).chain(rows.iter().copied()).map(|row| vectors[row].clone()).collect();
            vendi::spectrum(&subset).unwrap().score_of_order(2.0).unwrap()
        };
        for other in (held..vectors.len()).filter(|row| !chosen.contains(row)) {
            for place in 0..chosen.len() {
                let mut swapped = chosen.clone();
                swapped[place] = other;
                prop_assert!(score(&swapped) <= score(&chosen) + 1e-6);
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// With more items than dimensions, a source's part is taken from the whole, unless it has most of the weight.
    #[test]
    fn a_gain_is_what_scoring_the_others_anew_gives(
        items in vec((vec(-1.0..1.0_f64, 3), 0..4_usize, prop_oneof![0.5..2.0, Just(1e12)]), 8..300),
    ) {
        let sample_without = |source: Option<usize>| {
            let kept = items.iter().filter(|item| Some(item.1) != source);
            let (vectors, weights): (Vec<_>, Vec<f64>) = kept.map(|item| (item.0.clone(), item.2)).unzip();
            Sample::from_vectors(&vectors).and_then(|sample| sample.weighted(&weights))
        };
        let score = |source| sample_without(source).map_or(0.0, |sample| sample.spectrum().unwrap().score());
        let sources: Vec<usize> = items.iter().map(|item| item.1).collect();
        for gain in sample_without(None).unwrap().gains(&sources, 2).unwrap() {
            prop_assert!((gain.gain - (score(None) - score(Some(*gain.source)))).abs() < 1e-9);
        }
    }
}
