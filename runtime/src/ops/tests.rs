//! Each kernel, in each instruction set that this processor has, against candle's own operations.

use candle_core::{Device, Tensor};

use super::{Compute, KvCache};
use crate::Precision;
use crate::kernels::Isa;

fn each_kernel(precision: Precision) -> impl Iterator<Item = Compute> {
    Isa::all().map(move |isa| Compute { device: Device::Cpu, precision, kernels: Some(isa) })
}

/// From −`scale` to `scale`.
fn random(seed: u64, shape: &[usize], scale: f32) -> Tensor {
    let mut generator = fastrand::Rng::with_seed(seed);
    let values = (0..shape.iter().product()).map(|_| (2.0 * generator.f32() - 1.0) * scale);
    Tensor::from_vec(values.collect(), shape, &Device::Cpu).unwrap()
}

#[track_caller]
fn assert_close(found: &Tensor, expected: &Tensor, tolerance: f32) {
    assert_eq!(found.shape(), expected.shape());
    let differences: Vec<f32> = (found - expected).unwrap().abs().unwrap().flatten_all().unwrap().to_vec1().unwrap();
    let worst = differences.iter().copied().max_by(f32::total_cmp).unwrap();
    assert!(worst <= tolerance, "off by {worst}");
}

/// `run` gives the same with each kernel as with candle's operations.
#[track_caller]
fn assert_twins(precision: Precision, tolerance: f32, run: impl Fn(&Compute) -> Tensor) {
    let expected = run(&Compute::plain());
    for compute in each_kernel(precision) {
        assert_close(&run(&compute), &expected, tolerance);
    }
}

#[test]
fn products_of_every_shape_equal_candles() {
    for (rows, inputs, outputs) in (1..=13).map(|rows| (rows, 64, 33)).chain([(40, 96, 70), (5, 7, 1), (25, 256, 64)]) {
        for (precision, tolerance) in [(Precision::F32, 1e-5), (Precision::Int8, 0.03)] {
            assert_twins(precision, tolerance, |compute| {
                let weights = [random(1, &[outputs, inputs], 0.2), random(2, &[3, inputs], 0.2)];
                let linear = compute.linear(&weights, &[random(3, &[outputs], 1.0), random(4, &[3], 1.0)]).unwrap();
                linear.forward(&random(5, &[rows, inputs], 1.0)).unwrap()
            });
        }
    }
}

#[test]
fn an_8_bit_product_is_exact_on_whole_numbers_even_at_their_limits() {
    let whole = |seed, rows| {
        let values = Tensor::cat(
            &[random(seed, &[rows, 31], 200.0), Tensor::full(127_f32, (rows, 1), &Device::Cpu).unwrap()],
            1,
        )
        .unwrap();
        Tensor::cat(&[values.clamp(-127, 127).unwrap().round().unwrap(), values.zeros_like().unwrap()], 1).unwrap()
    };
    assert_twins(Precision::Int8, 0.0, |compute| {
        compute.linear(&[whole(1, 40)], &[]).unwrap().forward(&whole(2, 9)).unwrap()
    });
}

#[test]
fn gelu_is_the_erf_form() {
    assert_twins(Precision::F32, 1e-6, |compute| {
        let identity = compute.linear(&[Tensor::ones((1, 1), compute.dtype(), &Device::Cpu).unwrap()], &[]).unwrap();
        identity
            .then_gelu()
            .forward(&Tensor::cat(&[random(1, &[4000, 1], 7.0), random(2, &[99, 1], 1e4)], 0).unwrap())
            .unwrap()
    });
}

#[test]
fn norms_sums_and_gates_equal_candles() {
    let (x, other, weight, bias) =
        (random(1, &[9, 70], 3.0), random(2, &[9, 70], 1.0), random(3, &[70], 1.0), random(4, &[70], 1.0));
    for (bias, residual) in [(Some(&bias), Some(&other)), (None, None)] {
        assert_twins(Precision::F32, 2e-6, |compute| {
            compute.norm(weight.clone(), bias.cloned(), 1e-5).forward(&x, residual).unwrap()
        });
    }
    assert_twins(Precision::F32, 0.0, |compute| compute.add(&x, &other).unwrap());
    assert_twins(Precision::F32, 2e-6, |compute| compute.gate(&x).unwrap());
    assert_twins(Precision::F32, 0.01, |compute| compute.gate(&random(5, &[9, 70], 200.0)).unwrap());
}

#[test]
fn attention_within_texts_equals_candles() {
    let lengths = [40, 17, 16, 16, 7, 3, 1];
    assert_twins(Precision::F32, 1e-5, |compute| {
        let attention = compute.encoder_attention(&random(1, &[3, 2 * 45 - 1], 4.0), 32).unwrap();
        attention.forward(&random(2, &[lengths.iter().sum(), 3 * 3 * 32], 2.0), &lengths).unwrap()
    });
}

#[test]
fn causal_attention_over_shared_prefixes_equals_candles() {
    assert_twins(Precision::F32, 1e-5, |compute| {
        let attention = compute.causal_attention(2, 16);
        let mut outputs = Vec::new();
        let mut step = |sequences: &mut [(&mut KvCache, usize)]| {
            let tokens = sequences.iter().map(|(_, count)| count).sum();
            for layer in 0..2 {
                let [q, k, v] = [(0, 6), (1, 2), (2, 2)]
                    .map(|(part, heads)| random(3 * outputs.len() as u64 + part, &[tokens, heads, 16], 2.0));
                outputs.push(attention.forward(layer, [&q, &k, &v], sequences).unwrap());
            }
            sequences.iter_mut().for_each(|(cache, count)| cache.advance(*count));
        };
        let (mut a, mut b) = (KvCache::default(), KvCache::default());
        step(&mut [(&mut a, 37), (&mut b, 1)]);
        let mut branch = a.prefix(21);
        step(&mut [(&mut branch, 14), (&mut b, 2)]);
        step(&mut [(&mut a, 1), (&mut branch, 1), (&mut b, 16)]);
        Tensor::cat(&outputs, 0).unwrap()
    });
}
