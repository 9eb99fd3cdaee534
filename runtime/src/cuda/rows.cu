// Kernels that give each row a block of threads. A thread takes `SIZE` neighbouring columns at a time.

typedef Run<SIZE> Values;

#define EACH_RUN for (Index column = threadIdx.x * SIZE; column < width; column += blockDim.x * SIZE)
#define AT (blockIdx.x * width + column)

// x times its row's and its column's scale, plus a bias, plus a residual. All but x may be null.
struct Terms {
    const Stored *x;
    const float *row_scales, *column_scales;
    const Stored *bias, *residual;

    __device__ Values sum(Index width, Index column) const {
        Values values = load<SIZE>(x + AT);
        if (row_scales) {
            const Values scales = load<SIZE>(column_scales + column);
            UNROLLED(i, SIZE) values.at[i] *= row_scales[blockIdx.x] * scales.at[i];
        }
        if (bias) add(values, bias + column);
        if (residual) add(values, residual + AT);
        return values;
    }

    __device__ static void add(Values &values, const Stored *from) {
        const Values other = load<SIZE>(from);
        UNROLLED(i, SIZE) values.at[i] += other.at[i];
    }
};

#define TERMS \
    const Stored *x, const float *row_scales, const float *column_scales, const Stored *bias, const Stored *residual

extern "C" __global__ void add_up(Stored *out, Index width, TERMS, Index gelu) {
    const Terms terms = {x, row_scales, column_scales, bias, residual};
    EACH_RUN {
        Values values = terms.sum(width, column);
        if (gelu) UNROLLED(i, SIZE) values.at[i] *= 0.5f * (1.0f + erff(values.at[i] * 0.70710678f));
        store(out + AT, values);
    }
}

// Layer norm if there is a `shift`, and RMS norm if not.
extern "C" __global__ void normalise(Stored *out, Index width, TERMS, const Stored *weight, const Stored *shift,
                                     float epsilon) {
    const Terms terms = {x, row_scales, column_scales, bias, residual};
    float mean = 0, squares = 0;
    if (shift) {
        EACH_RUN {
            const Values values = terms.sum(width, column);
            UNROLLED(i, SIZE) mean += values.at[i];
        }
        mean = over_block(mean, Sum()) / width;
    }
    EACH_RUN {
        const Values values = terms.sum(width, column);
        UNROLLED(i, SIZE) squares += (values.at[i] - mean) * (values.at[i] - mean);
    }
    const float scale = rsqrtf(over_block(squares, Sum()) / width + epsilon);
    EACH_RUN {
        Values values = terms.sum(width, column);
        const Values weights = load<SIZE>(weight + column);
        UNROLLED(i, SIZE) values.at[i] = (values.at[i] - mean) * scale * weights.at[i];
        if (shift) Terms::add(values, shift + column);
        store(out + AT, values);
    }
}

// The rows of `x` are twice as wide as those of `out`.
extern "C" __global__ void gate(Stored *out, Index width, const Stored *x) {
    x += blockIdx.x * width;
    EACH_RUN {
        const Values gates = load<SIZE>(x + AT);
        Values values = load<SIZE>(x + AT + width);
        UNROLLED(i, SIZE) values.at[i] *= gates.at[i] / (1.0f + expf(-gates.at[i]));
        store(out + AT, values);
    }
}

// `ranges` has the first row and the end of each.
extern "C" __global__ void means(float *out, Index width, const Stored *x, const unsigned *ranges) {
    const unsigned start = ranges[2 * blockIdx.x], end = ranges[2 * blockIdx.x + 1];
    EACH_RUN {
        Values sum = {};
        for (Index row = start; row < end; row++) Terms::add(sum, x + row * width + column);
        UNROLLED(i, SIZE) sum.at[i] /= end - start;
        store(out + AT, sum);
    }
}

// Writes each value as a high half and a low half in f16. A row of `out` has three parts: the low halves are part
// `low_part`, and the high halves are both others. Each row is first scaled by a power of two, to fill f16's range.
extern "C" __global__ void split(F16 *out, Index width, const Stored *x, float *scales, Index low_part) {
    float largest = 0;
    EACH_RUN {
        const Values values = load<SIZE>(x + AT);
        UNROLLED(i, SIZE) largest = fmaxf(largest, fabsf(values.at[i]));
    }
    const int exponent = max(ilogbf(over_block(largest, Max())), -40) - 14;
    if (threadIdx.x == 0) scales[blockIdx.x] = ldexpf(1.0f, exponent);
    const float scale = ldexpf(1.0f, -exponent);
    EACH_RUN {
        Values low = load<SIZE>(x + AT), high;
        UNROLLED(i, SIZE) {
            F16 rounded;
            narrow(rounded, low.at[i] * scale);
            high.at[i] = widen(rounded);
            low.at[i] = low.at[i] * scale - high.at[i];
        }
        UNROLLED(part, 3) store(out + (3 * blockIdx.x + part) * width + column, part == low_part ? low : high);
    }
}
