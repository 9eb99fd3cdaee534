// What every kernel starts with. `PRECISION` names the type that tensors are stored in, and all arithmetic is in f32.
// The conversions are spelt out, so that compiling at run time needs no header.

typedef unsigned long long Index;

typedef float F32;
struct F16 { unsigned short bits; };
struct BF16 { unsigned short bits; };
typedef PRECISION Stored;

__device__ float widen(F32 value) { return value; }
__device__ float widen(BF16 value) { return __uint_as_float((unsigned)value.bits << 16); }
__device__ float widen(F16 value) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
    return wide;
}

__device__ void narrow(F32 &to, float value) { to = value; }
__device__ void narrow(BF16 &to, float value) { asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(to.bits) : "f"(value)); }
__device__ void narrow(F16 &to, float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(to.bits) : "f"(value)); }

#define UNROLLED(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)

// N neighbouring values. They start at a multiple of N, so up to 16 bytes of them move at once.
template <int N, typename T = float> struct alignas(N * sizeof(T) % 16 ? N * sizeof(T) & -(N * sizeof(T)) : 16) Run {
    T at[N];
};

template <int N, typename T> __device__ Run<N> load(const T *from) {
    const Run<N, T> stored = *(const Run<N, T> *)from;
    Run<N> wide;
    UNROLLED(i, N) wide.at[i] = widen(stored.at[i]);
    return wide;
}

template <int N, typename T> __device__ void store(T *to, const Run<N> &wide) {
    Run<N, T> stored;
    UNROLLED(i, N) narrow(stored.at[i], wide.at[i]);
    *(Run<N, T> *)to = stored;
}

constexpr int WARP = 32;

struct Sum { __device__ float operator()(float a, float b) const { return a + b; } };
struct Max { __device__ float operator()(float a, float b) const { return fmaxf(a, b); } };

// Combines the values of each `LANES` neighbouring threads, and gives all of them the result.
template <int LANES, typename Combine> __device__ float over_lanes(float value, Combine combine) {
    _Pragma("unroll") for (int distance = LANES / 2; distance > 0; distance /= 2) {
        value = combine(value, __shfl_xor_sync(0xffffffff, value, distance));
    }
    return value;
}

// Likewise for a block of whole warps. Combining with zero must change nothing.
template <typename Combine> __device__ float over_block(float value, Combine combine) {
    __shared__ float of_warps[WARP];
    const unsigned lane = threadIdx.x % WARP;
    value = over_lanes<WARP>(value, combine);
    __syncthreads();
    if (lane == 0) of_warps[threadIdx.x / WARP] = value;
    __syncthreads();
    return over_lanes<WARP>(lane < blockDim.x / WARP ? of_warps[lane] : 0.0f, combine);
}
