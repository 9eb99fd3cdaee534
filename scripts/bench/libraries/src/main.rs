//! Times `vendi`'s own Gram product and eigenvalue solver beside faer's and nalgebra's, in f64.
//!
//! cargo run --release --manifest-path scripts/bench/libraries/Cargo.toml
//!
//! Ours are timed through the public API, so they include checks and copies that the libraries are spared.

use std::hint::black_box;
use std::time::Instant;

use faer::linalg::matmul::triangular::BlockStructure::{Rectangular, TriangularLower};
use faer::linalg::matmul::triangular::matmul;
use faer::{Accum, Mat, Par, Side};
use nalgebra::DMatrix;
use vendi::{Accumulator, Sample};

const DIMENSIONS: usize = 768;
const ROUNDS: usize = 5;

fn main() {
    println!("Each library's time over ours: the median of {ROUNDS} rounds, with faer's better thread count.");
    for (n, repeats) in [(80, 200), (10_000, 3)] {
        let mut random = fastrand::Rng::with_seed(1);
        let rows: Vec<Vec<f64>> = (0..n).map(|_| (0..DIMENSIONS).map(|_| random.f64() - 0.3).collect()).collect();
        // The product is taken on the shorter side.
        let (size, depth) = (n.min(DIMENSIONS), n.max(DIMENSIONS));
        let entry = |i: usize, j: usize| if n <= DIMENSIONS { rows[i][j] } else { rows[j][i] };
        let (for_faer, for_nalgebra) = (Mat::from_fn(size, depth, entry), DMatrix::from_fn(size, depth, entry));
        let transposed = for_nalgebra.transpose();

        let faer_gram = |threads| {
            let mut gram = Mat::zeros(size, size);
            let (a, b) = (&for_faer, for_faer.transpose());
            matmul(&mut gram, TriangularLower, Accum::Replace, a, Rectangular, b, Rectangular, 1.0, threads);
            gram
        };
        let our_gram = || -> Box<dyn Fn()> {
            if n <= DIMENSIONS {
                let sample = Sample::from_vectors(&rows).expect("the vectors are sound");
                return Box::new(move || drop(black_box(sample.spectrum())));
            }
            let mut accumulator = Accumulator::new();
            accumulator.add(&rows).expect("the vectors are sound");
            Box::new(move || drop(black_box(accumulator.spectrum())))
        };
        let nalgebra_gram = || &for_nalgebra * &transposed;
        compare(
            &format!("n = {n}, product"),
            repeats,
            || drop(our_gram()),
            |threads| drop(faer_gram(threads)),
            || {
                drop(black_box(nalgebra_gram()));
            },
        );

        let (of_faer, of_nalgebra) = (faer_gram(Par::Seq), nalgebra_gram());
        let faer_eigenvalues = |threads| {
            faer::set_global_parallelism(threads);
            drop(black_box(of_faer.self_adjoint_eigenvalues(Side::Lower)));
        };
        compare(&format!("n = {n}, eigenvalues"), repeats, our_gram(), faer_eigenvalues, || {
            drop(black_box(of_nalgebra.symmetric_eigenvalues()));
        });
    }
}

fn compare(name: &str, repeats: usize, ours: impl Fn(), faer: impl Fn(Par), nalgebra: impl Fn()) {
    let seconds = |work: &dyn Fn()| median((0..repeats).map(|_| timed(work)).collect());
    let round = |_| {
        let own = seconds(&ours);
        let best_faer = seconds(&|| faer(Par::Seq)).min(seconds(&|| faer(Par::rayon(0))));
        (best_faer / own, seconds(&nalgebra) / own)
    };
    let (of_faer, of_nalgebra) = (0..ROUNDS).map(round).unzip();
    println!("{name:24} faer {:.2}   nalgebra {:.2}", median(of_faer), median(of_nalgebra));
}

fn timed(work: &dyn Fn()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
