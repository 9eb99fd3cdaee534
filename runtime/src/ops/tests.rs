//! Each kernel, in each instruction set that this processor has, against candle's own operations.

use candle_core::{Device, Tensor};

use super::{Compute, Heads, KvCache, is_out_of_memory};
use crate::Precision;
use crate::kernels::Isa;

fn each_kernel(precision: Precision) -> impl Iterator<Item = Compute> {
    Isa::all().map(move |isa| Compute { device: Device::Cpu, precision, kernels: Some(isa), span: 1 })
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
    for (rows, inputs, outputs) in
        (1..=13).map(|rows| (rows, 64, 33)).chain([(40, 96, 70), (5, 7, 1), (25, 256, 64), (14, 1571, 40)])
    {
        // Without VNNI, where rounding is coarsest, it gives each term an error with a deviation of 0.00066.
        let five_deviations = 5.0 * 0.00066 * (inputs as f32).sqrt();
        let round_off = 1e-5 * (inputs as f32 / 256.0).max(1.0);
        for (precision, tolerance) in [(Precision::F32, round_off), (Precision::Int8, five_deviations)] {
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
    // With one value of ±127 and small others, a block's scale is 1 in every instruction set.
    let whole = |seed, rows| {
        let largest = (random(seed, &[rows, 1], 1.0).sign().unwrap() * 127.0).unwrap();
        let others = random(seed, &[rows, 30], 25.0).round().unwrap();
        let values = Tensor::cat(&[&largest, &largest.zeros_like().unwrap(), &others], 1).unwrap();
        Tensor::cat(&[&values, &values.zeros_like().unwrap()], 1).unwrap()
    };
    assert_twins(Precision::Int8, 0.0, |compute| {
        compute.linear(&[whole(1, 40)], &[]).unwrap().forward(&whole(2, 9)).unwrap()
    });
}

#[test]
fn no_8_bit_sum_overflows_even_where_inputs_equal_weights() {
    // Row n has n values of one size, and then zeros. Each meets itself and its opposite, which is the worst case.
    let runs = Tensor::tril2(32, candle_core::DType::F32, &Device::Cpu).unwrap();
    let signed = (random(1, &[32, 32], 1.0).sign().unwrap() * &runs).unwrap();
    let rows = Tensor::cat(&[runs, signed, random(2, &[200, 32], 1.0)], 0).unwrap();
    let rows = Tensor::cat(&[rows.neg().unwrap(), rows], 0).unwrap();
    // An overflow would be off by 2 or more.
    assert_twins(Precision::Int8, 0.7, |compute| {
        compute.linear(std::slice::from_ref(&rows), &[]).unwrap().forward(&rows).unwrap()
    });
}

#[test]
fn blocks_that_share_a_scale_give_the_same_product_even_at_their_limits() {
    let ones = Tensor::ones((1, 640), candle_core::DType::F32, &Device::Cpu).unwrap();
    let rows = Tensor::cat(&[random(1, &[70, 640], 1.0), ones.neg().unwrap(), ones], 0).unwrap();
    // Without VNNI a row of ones is rounded by up to 1%, and a lost block would be 5%.
    assert_twins(Precision::Int8, 12.0, |compute| {
        let linear = compute.clone().with_fewer_scales().linear(std::slice::from_ref(&rows), &[]).unwrap();
        linear.forward(&rows).unwrap()
    });
}

#[test]
fn a_layers_rows_are_its_weights() {
    for (precision, tolerance) in [(Precision::F32, 0.0), (Precision::Int8, 0.01)] {
        assert_twins(precision, tolerance, |compute| {
            let table = compute.linear(&[random(1, &[70, 64], 1.0)], &[]).unwrap();
            assert!(table.rows(&[70]).is_err());
            table.rows(&[69, 0, 17, 32, 17]).unwrap()
        });
    }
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
fn means_of_rows_equal_candles() {
    assert_twins(Precision::F32, 1e-6, |compute| {
        Tensor::new(compute.means(&random(1, &[30, 7], 1.0), &[0..1, 2..20, 25..30]).unwrap(), &Device::Cpu).unwrap()
    });
}

#[test]
fn attention_within_texts_equals_candles() {
    let lengths = [40, 17, 16, 16, 7, 3, 1];
    for bias in [Some(&random(1, &[3, 2 * 45 - 1], 4.0)), None] {
        assert_twins(Precision::F32, 1e-5, |compute| {
            let attention = compute.encoder_attention(3, 32, bias).unwrap();
            attention.batch(&lengths).unwrap().attend(&random(2, &[lengths.iter().sum(), 3 * 3 * 32], 2.0)).unwrap()
        });
    }
}

#[test]
fn each_devices_words_for_a_full_memory_are_known() {
    let is_known = |message: &str| is_out_of_memory(&candle_core::Error::msg(message.to_owned()));
    assert!(is_known("DriverError(CUDA_ERROR_OUT_OF_MEMORY)") && is_known("CublasError(CUBLAS_STATUS_ALLOC_FAILED)"));
    assert!(is_known("Insufficient Memory (00000008:kIOGPUCommandBufferCallbackErrorOutOfMemory)"));
    assert!(!is_known("DriverError(CUDA_ERROR_ILLEGAL_ADDRESS)"));
}

#[test]
fn causal_attention_over_shared_prefixes_equals_candles() {
    let run = |compute: &Compute, size: usize| {
        let attention = compute.causal_attention(Heads { layers: 2, of_keys: 2, size });
        let mut outputs = Vec::new();
        let mut step = |sequences: Vec<(&mut KvCache, usize)>| {
            let tokens = sequences.iter().map(|(_, count)| count).sum();
            let mut step =
                attention.step(sequences.into_iter().map(|(cache, count)| (&mut *cache, count)).collect()).unwrap();
            for layer in 0..2 {
                let [q, k, v] = [(0, 6), (1, 2), (2, 2)]
                    .map(|(part, heads)| random(3 * outputs.len() as u64 + part, &[tokens, heads, size], 2.0));
                outputs.push(step.attend(layer, [&q, &k, &v]).unwrap());
            }
            step.finish();
        };
        let (mut a, mut b) = (KvCache::default(), KvCache::default());
        step(vec![(&mut a, 69), (&mut b, 1)]);
        let mut branch = KvCache::from_pages(a.pages()[..2].to_vec(), 21);
        step(vec![(&mut branch, 14), (&mut b, 2)]);
        step(vec![(&mut a, 1), (&mut branch, 1), (&mut b, 16)]);
        // In pages, 5 + 3 + 2, of which the branch shares its first.
        assert_eq!(KvCache::tokens_in_memory([&a, &branch, &b]), 9 * 16);
        // A new sequence takes the pages that these give back.
        drop((a, b));
        step(vec![(&mut KvCache::default(), 40), (&mut branch, 1)]);
        Tensor::cat(&outputs, 0).unwrap()
    };
    for (precision, tolerance) in [(Precision::F32, 1e-5), (Precision::Int8, 5e-3)] {
        for size in [16, 80] {
            assert_twins(precision, tolerance, |compute| run(compute, size));
        }
    }
}
