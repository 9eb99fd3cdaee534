// What follows a product, in one pass over memory. `PRECISION` is 0 for f32, 1 for f16 and 2 for bf16.
// The conversions are spelt out, so that compiling at run time needs no header.

#if PRECISION == 0
typedef float Stored;
__device__ float widen(Stored value) { return value; }
__device__ Stored narrow(float value) { return value; }
#elif PRECISION == 1
typedef unsigned short Stored;
__device__ float widen(Stored value) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value));
    return wide;
}
__device__ Stored narrow(float value) {
    Stored half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}
#else
typedef unsigned short Stored;
__device__ float widen(Stored value) { return __uint_as_float((unsigned)value << 16); }
__device__ Stored narrow(float value) {
    unsigned bits = __float_as_uint(value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}
#endif

// Both kernels take a row with each block of one warp.
#define WARP 32
#define EACH_COLUMN for (unsigned column = threadIdx.x; column < width; column += WARP)

__device__ float sum_over_warp(float value) {
    for (int distance = WARP / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(0xffffffff, value, distance);
    return value;
}

extern "C" __global__ void bias_gelu(Stored *x, const Stored *bias, unsigned width) {
    x += (unsigned long long)blockIdx.x * width;
    EACH_COLUMN {
        float value = widen(x[column]) + widen(bias[column]);
        x[column] = narrow(0.5f * value * (1.0f + erff(value * 0.70710678f)));
    }
}

// `table` has three rows: the product's bias, and the norm's weight and bias.
extern "C" __global__ void bias_residual_norm(Stored *x, const Stored *table, unsigned width, const Stored *residual,
                                              float epsilon) {
    x += (unsigned long long)blockIdx.x * width;
    residual += (unsigned long long)blockIdx.x * width;
#define VALUE (widen(x[column]) + widen(table[column]) + widen(residual[column]))
    float sum = 0, squares = 0;
    EACH_COLUMN sum += VALUE;
    float mean = sum_over_warp(sum) / width;
    EACH_COLUMN squares += (VALUE - mean) * (VALUE - mean);
    float scale = rsqrtf(sum_over_warp(squares) / width + epsilon);
    EACH_COLUMN {
        x[column] = narrow((VALUE - mean) * scale * widen(table[width + column]) + widen(table[2 * width + column]));
    }
}
