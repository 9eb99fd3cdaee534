//! Each kernel against candle's own operations: in each instruction set that this processor has, and in each precision
//! on the GPU, if the build supports one.

use candle_core::{DType, Device, Tensor};

use super::{Compute, Heads, Kernels, KvCache, QueriesAndKeys, is_out_of_memory, to_host};
use crate::Precision;
use crate::kernels::Isa;

fn each_kernel(precision: Precision) -> Vec<Compute> {
    let on_cpu = Isa::all().map(|isa| Compute { precision, kernels: Kernels::Cpu(isa), ..Compute::plain() });
    let on_gpu = Compute::each_form().unwrap().into_iter().filter(|compute| !compute.device.is_cpu());
    let in_each_precision = |compute: Compute| {
        [Precision::F32, Precision::F16, Precision::Bf16].map(|precision| Compute { precision, ..compute.clone() })
    };
    on_cpu.chain(on_gpu.filter(|_| precision == Precision::F32).flat_map(in_each_precision)).collect()
}

impl Compute {
    fn put(&self, tensor: &Tensor) -> Tensor {
        tensor.to_dtype(self.dtype()).unwrap().to_device(&self.device).unwrap()
    }

    fn random(&self, seed: u64, shape: &[usize], scale: f32) -> Tensor {
        self.put(&random(seed, shape, scale))
    }
}

/// From −`scale` to `scale`.
fn random(seed: u64, shape: &[usize], scale: f32) -> Tensor {
    let mut generator = fastrand::Rng::with_seed(seed);
    let values = (0..shape.iter().product()).map(|_| (2.0 * generator.f32() - 1.0) * scale);
    Tensor::from_vec(values.collect(), shape, &Device::Cpu).unwrap()
}

fn largest(values: &Tensor) -> f32 {
    let sizes: Vec<f32> = values.abs().unwrap().flatten_all().unwrap().to_vec1().unwrap();
    sizes.into_iter().max_by(f32::total_cmp).unwrap()
}

/// `run` gives the same with each kernel as with candle's operations. Half precision may also be off by a few roundings.
#[track_caller]
fn assert_twins(precision: Precision, tolerance: f32, run: impl Fn(&Compute) -> Tensor) {
    let expected = run(&Compute::plain());
    for compute in each_kernel(precision) {
        let rounding = match compute.precision {
            Precision::F16 => half::f16::EPSILON.to_f32(),
            Precision::Bf16 => half::bf16::EPSILON.to_f32(),
            Precision::F32 | Precision::Int8 => 0.0,
        };
        let worst = largest(&(Compute::plain().put(&run(&compute)) - &expected).unwrap());
        assert!(worst <= tolerance + 3.0 * rounding * largest(&expected), "{compute:?} is off by {worst}");
    }
}

#[test]
fn rows_reach_the_host_in_f32_from_each_precision() {
    let rows = [[1.5, -2.0, 0.25], [0.0, 96.0, -0.125_f32]];
    for dtype in [DType::F32, DType::F16, DType::BF16] {
        let tensor = Tensor::new(&rows, &Device::Cpu).unwrap().to_dtype(dtype).unwrap();
        assert_eq!(to_host(&tensor).unwrap(), rows);
        assert_eq!(to_host(&tensor.narrow(1, 1, 2).unwrap()).unwrap(), rows.map(|[_, second, third]| [second, third]));
    }
}

#[test]
fn products_of_every_shape_equal_candles() {
    for (rows, inputs, outputs) in
        (1..=13).map(|rows| (rows, 64, 33)).chain([(40, 96, 70), (5, 7, 1), (25, 256, 61), (14, 1571, 40)])
    {
        // Without VNNI, where rounding is coarsest, it gives each term an error with a deviation of 0.00066.
        let five_deviations = 5.0 * 0.00066 * (inputs as f32).sqrt();
        let round_off = 1e-5 * (inputs as f32 / 256.0).max(1.0);
        for (precision, tolerance) in [(Precision::F32, round_off), (Precision::Int8, five_deviations)] {
            assert_twins(precision, tolerance, |compute| {
                let weights = [compute.random(1, &[outputs, inputs], 0.2), compute.random(2, &[3, inputs], 0.2)];
                let biases = [compute.random(3, &[outputs], 1.0), compute.random(4, &[3], 1.0)];
                compute.linear(&weights, &biases).unwrap().forward(&compute.random(5, &[rows, inputs], 1.0)).unwrap()
            });
        }
    }
}

#[test]
fn an_encoders_products_are_as_exact_for_rows_and_weights_of_any_size() {
    let sizes = Tensor::new(&[[1e-12_f32], [1e-4], [1.0], [1e5], [1e12], [1e-7], [3.0], [1e9]], &Device::Cpu).unwrap();
    let of_products = sizes.matmul(&sizes.t().unwrap()).unwrap();
    let [x, weights] = [1, 2].map(|seed| random(seed, &[8, 768], 1.0).broadcast_mul(&sizes).unwrap());
    let x = Tensor::cat(&[x.zeros_like().unwrap(), x], 0).unwrap();
    let expected = x.matmul(&weights.t().unwrap()).unwrap();
    for compute in Compute::each_form().unwrap().into_iter().map(Compute::for_encoder) {
        let found = compute.linear(&[compute.put(&weights)], &[]).unwrap().forward(&compute.put(&x)).unwrap();
        let errors = (Compute::plain().put(&found) - &expected).unwrap().reshape((2, 8, 8)).unwrap();
        // The products are up to 30, so this is 4 parts in a million.
        let worst = largest(&errors.broadcast_div(&of_products).unwrap());
        assert!(worst < 1.2e-4, "{compute:?} is off by {worst}");
    }
}

#[test]
fn a_layers_output_is_added_to_a_sum_or_goes_into_a_norm() {
    for (width, has_bias) in [(70, true), (72, false), (4608, true)] {
        assert_twins(Precision::F32, 1e-5, |compute| {
            let compute = compute.clone().for_encoder();
            let biases = Vec::from_iter(has_bias.then(|| compute.random(1, &[width], 1.0)));
            let layer = compute.linear(&[compute.random(2, &[width, 40], 0.2)], &biases).unwrap();
            let norm = compute.norm(compute.random(3, &[width], 1.0), Some(compute.random(4, &[width], 1.0)), 1e-5);
            let (x, sum) = (compute.random(5, &[9, 40], 1.0), compute.random(6, &[9, width], 1.0));
            Tensor::cat(&[layer.forward_into_norm(&x, &sum, &norm).unwrap(), layer.add_to(sum, &x).unwrap()], 0)
                .unwrap()
        });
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
    let runs = Tensor::tril2(32, DType::F32, &Device::Cpu).unwrap();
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
    let ones = Tensor::ones((1, 640), DType::F32, &Device::Cpu).unwrap();
    let rows = Tensor::cat(&[random(1, &[70, 640], 1.0), ones.neg().unwrap(), ones], 0).unwrap();
    // Without VNNI a row of ones is rounded by up to 1%, and a lost block would be 5%.
    assert_twins(Precision::Int8, 12.0, |compute| {
        let linear = compute.clone().for_encoder().linear(std::slice::from_ref(&rows), &[]).unwrap();
        linear.forward(&rows).unwrap()
    });
}

#[test]
fn a_layers_rows_are_its_weights() {
    for (precision, tolerance) in [(Precision::F32, 0.0), (Precision::Int8, 0.01)] {
        assert_twins(precision, tolerance, |compute| {
            let table = compute.linear(&[compute.random(1, &[70, 64], 1.0)], &[]).unwrap();
            assert!(table.rows(&[70]).is_err());
            table.rows(&[69, 0, 17, 32, 17]).unwrap()
        });
    }
}

#[test]
fn gelu_is_the_erf_form() {
    assert_twins(Precision::F32, 1e-6, |compute| {
        let identity = compute.linear(&[Tensor::ones((1, 1), compute.dtype(), &compute.device).unwrap()], &[]).unwrap();
        identity
            .then_gelu()
            .forward(&Tensor::cat(&[compute.random(1, &[4000, 1], 7.0), compute.random(2, &[99, 1], 1e4)], 0).unwrap())
            .unwrap()
    });
}

#[test]
fn norms_and_gates_equal_candles() {
    for width in [70, 80] {
        for is_layer_norm in [true, false] {
            assert_twins(Precision::F32, 2e-6, |compute| {
                let (bias, residual) = (compute.random(4, &[width], 1.0), compute.random(2, &[9, width], 1.0));
                let norm = compute.norm(compute.random(3, &[width], 1.0), is_layer_norm.then_some(bias), 1e-5);
                norm.forward(&compute.random(1, &[9, width], 3.0), is_layer_norm.then_some(&residual)).unwrap()
            });
        }
        assert_twins(Precision::F32, 2e-6, |compute| compute.gate(&compute.random(1, &[9, width], 3.0)).unwrap());
        assert_twins(Precision::F32, 0.01, |compute| compute.gate(&compute.random(5, &[9, width], 200.0)).unwrap());
    }
}

#[test]
fn means_of_rows_equal_candles() {
    for width in [7, 16] {
        assert_twins(Precision::F32, 1e-6, |compute| {
            let means = compute.means(&compute.random(1, &[30, width], 1.0), &[0..1, 2..20, 25..30]).unwrap();
            Tensor::new(means, &Device::Cpu).unwrap()
        });
    }
}

#[test]
fn attention_within_texts_equals_candles() {
    // On a GPU, from one to eight warps share each text's keys.
    for (lengths, size) in [(&[40, 17, 16, 16, 7, 3, 1][..], 32), (&[15, 2], 64), (&[140, 33], 16)] {
        for has_bias in [true, false] {
            assert_twins(Precision::F32, 1e-5, |compute| {
                let bias = has_bias.then(|| compute.random(1, &[3, 2 * 145 - 1], 4.0));
                let attention = compute.encoder_attention(3, size, bias.as_ref()).unwrap();
                let qkv = compute.random(2, &[lengths.iter().sum(), 3 * 3 * size], 2.0);
                attention.batch(lengths).unwrap().attend(&qkv).unwrap()
            });
        }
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
        let attention = compute.causal_attention(Heads { layers: 2, of_queries: 6, of_keys: 2, size });
        let frequencies: Vec<f64> = (0..size / 2).map(|pair| 0.8_f64.powi(pair as i32)).collect();
        let norms = [1, 2].map(|seed| compute.norm(compute.random(seed, &[size], 2.0), None, 1e-5));
        let mut outputs = Vec::new();
        let mut step = |sequences: Vec<(&mut KvCache, usize)>| {
            let tokens = sequences.iter().map(|(_, count)| count).sum();
            let sequences = sequences.into_iter().map(|(cache, count)| (&mut *cache, count)).collect();
            let mut step = attention.step(sequences, &frequencies).unwrap();
            for layer in 0..2 {
                let qkv = compute.random(outputs.len() as u64, &[tokens, (6 + 2 + 2) * size], 2.0);
                let treatment = QueriesAndKeys { norms: (layer == 0).then_some(&norms), are_turned: layer == 0 };
                outputs.push(step.attend(layer, &qkv, treatment).unwrap());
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
        for size in [16, 80, 128] {
            assert_twins(precision, tolerance, |compute| run(compute, size));
        }
    }
}
