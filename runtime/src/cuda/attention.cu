// Attention for heads of `SIZE` dimensions, a multiple of 16. No scores are stored: each query keeps a running softmax,
// as in FlashAttention (Dao et al., 2022). Keys come in pages of 16 tokens, which may lie anywhere.

constexpr int PAGE = 16;
constexpr int WARPS = 8;

// Up to 16 queries of one sequence. They are counted by token, and then among the heads that share a head of keys.
struct Tile {
    unsigned first_query;
    // The sequence's new tokens, among the rows of the batch.
    unsigned first_token, tokens;
    // How many tokens it had read before these.
    unsigned past;
    // Where its pages are listed.
    unsigned first_page;
};

// Tensor cores multiply in TF32, which has f32's range and holds both half precisions exactly.
__device__ float to_tf32(float value) { return __uint_as_float((__float_as_uint(value) + 0x1000) & 0xffffe000); }

__device__ void multiply_tf32(float (&sum)[4], const float (&a)[4], const float (&b)[2]) {
#define BITS(value) "r"(__float_as_uint(value))
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : BITS(a[0]), BITS(a[1]), BITS(a[2]), BITS(a[3]), BITS(b[0]), BITS(b[1]));
}

// sum (16 × 8) += a (16 × 8) · b (8 × 8), shared out over a warp. Thread t of quad g holds:
//   of a, the rows g and g + 8 in two columns, column by column;
//   of b, column g in the same two rows;
//   of sum, the columns 2t and 2t + 1 in the rows g and g + 8, row by row.
// An f32 is multiplied as a high part and a low part, which keeps 22 of its 24 bits.
__device__ void multiply(float (&sum)[4], const float (&a)[4], const float (&b)[2]) {
    if (sizeof(Stored) == 2) {
        multiply_tf32(sum, a, b);
    } else {
        float a_high[4], a_low[4], b_high[2], b_low[2];
        UNROLLED(i, 4) a_high[i] = to_tf32(a[i]), a_low[i] = a[i] - a_high[i];
        UNROLLED(i, 2) b_high[i] = to_tf32(b[i]), b_low[i] = b[i] - b_high[i];
        // Tensor cores round their sums towards zero, so the long sum is kept outside them.
        float product[4] = {};
        multiply_tf32(product, a_low, b_high);
        multiply_tf32(product, a_high, b_low);
        multiply_tf32(product, a_high, b_high);
        UNROLLED(i, 4) sum[i] += product[i];
    }
}

// The order of a sum's terms is free, so each thread takes the dimensions that it can load together: runs of a query
// or a key, and one run of a value.
constexpr int KEY_RUN = SIZE % 32 ? 4 : 8, KEY_RUNS = SIZE / 4 / KEY_RUN, VALUE_RUN = SIZE / 8;

// One thread's share of a tile's softmax, for its two queries.
struct Softmax {
    float highest[2], total[2], mixed[VALUE_RUN][4];

    // Measures a query's weights from a score that may be higher.
    __device__ void raise(int query, float score) {
        score = fmaxf(score, highest[query]);
        const float shrink = __expf(highest[query] - score);
        highest[query] = score;
        total[query] *= shrink;
        UNROLLED(i, VALUE_RUN) UNROLLED(side, 2) mixed[i][2 * query + side] *= shrink;
    }

    __device__ void merge(const Softmax &other) {
        UNROLLED(query, 2) {
            raise(query, other.highest[query]);
            const float shrink = __expf(other.highest[query] - highest[query]);
            total[query] += shrink * other.total[query];
            UNROLLED(i, VALUE_RUN) UNROLLED(side, 2) {
                mixed[i][2 * query + side] += shrink * other.mixed[i][2 * query + side];
            }
        }
    }
};

// A block is WARPS warps: each of its blockDim.z tiles has blockDim.y of them, which take its pages in turn.
// blockIdx.y is the head of keys, and `group` heads of queries share it.
//
// `pages` gives each page's first row in `keys`. A row is `key_stride` values long, a head is `head_stride` after the
// last, and a value is `value_offset` after its key. `bias` is (heads, 2 · max_tokens - 1), or null.
extern "C" __global__ void __launch_bounds__(WARP *WARPS)
    attend(Stored *__restrict__ out, const Stored *__restrict__ queries, Index query_stride, Index group,
           const Stored *__restrict__ keys, Index key_offset, Index value_offset, Index key_stride, Index head_stride,
           const Tile *__restrict__ tiles, Index tile_count, const unsigned *__restrict__ pages, Index is_causal,
           const float *__restrict__ bias, Index max_tokens) {
    const int quad = threadIdx.x / 4, lane = threadIdx.x % 4, heads = group;
    const Index tile_number = blockIdx.x * blockDim.z + threadIdx.z;
    const Tile tile = tiles[min(tile_number, tile_count - 1)];
    keys += key_offset + blockIdx.y * head_stride;

    // Queries past the end repeat the last one, and so do keys, so that nothing unwritten is read.
    const int last_query = tile.tokens * heads - 1;
    const int seen = tile.past + (is_causal ? min((int)tile.first_query + 15, last_query) / heads + 1 : tile.tokens);
    int token[2], head[2];
    Run<KEY_RUN> q[2][KEY_RUNS];
    UNROLLED(query, 2) {
        const int number = min((int)tile.first_query + quad + 8 * query, last_query);
        token[query] = number / heads, head[query] = blockIdx.y * heads + number % heads;
        const Stored *row = queries + (tile.first_token + token[query]) * query_stride + head[query] * SIZE;
        UNROLLED(run, KEY_RUNS) q[query][run] = load<KEY_RUN>(row + (4 * run + lane) * KEY_RUN);
    }

    Softmax softmax = {{-1e30f, -1e30f}};
    for (int first = threadIdx.y * PAGE; first < seen; first += blockDim.y * PAGE) {
        const Stored *page = keys + pages[tile.first_page + first / PAGE] * key_stride;
        const int last = seen - 1 - first;

        float scores[2][4] = {};
        UNROLLED(run, KEY_RUNS) UNROLLED(half, 2) {
            const Stored *row = page + min(8 * half + quad, last) * key_stride;
            const Run<KEY_RUN> k = load<KEY_RUN>(row + (4 * run + lane) * KEY_RUN), &a = q[0][run], &b = q[1][run];
            UNROLLED(pair, KEY_RUN / 2) {
                const int i = 2 * pair;
                multiply(scores[half], {a.at[i], b.at[i], a.at[i + 1], b.at[i + 1]}, {k.at[i], k.at[i + 1]});
            }
        }

        UNROLLED(query, 2) {
            const int visible = is_causal ? tile.past + token[query] + 1 : seen;
            float highest = -1e30f;
            UNROLLED(half, 2) UNROLLED(side, 2) {
                const int key = first + 8 * half + 2 * lane + side;
                float &score = scores[half][2 * query + side];
                score = key < visible ? score * rsqrtf(SIZE) : -__int_as_float(0x7f800000);
                if (bias && key < visible) {
                    score += bias[head[query] * (2 * max_tokens - 1) + max_tokens - 1 + key - token[query]];
                }
                highest = fmaxf(highest, score);
            }
            softmax.raise(query, over_lanes<4>(highest, Max()));
            UNROLLED(half, 2) UNROLLED(side, 2) {
                float &weight = scores[half][2 * query + side];
                weight = __expf(weight - softmax.highest[query]);
                if (sizeof(Stored) == 2) weight = to_tf32(weight);
                softmax.total[query] += weight;
            }
        }

        UNROLLED(half, 2) {
            Run<VALUE_RUN> v[2];
            UNROLLED(side, 2) {
                const Stored *row = page + value_offset + min(8 * half + 2 * lane + side, last) * key_stride;
                v[side] = load<VALUE_RUN>(row + quad * VALUE_RUN);
            }
            const float(&weights)[4] = scores[half];
            UNROLLED(i, VALUE_RUN) {
                multiply(softmax.mixed[i], {weights[0], weights[2], weights[1], weights[3]}, {v[0].at[i], v[1].at[i]});
            }
        }
    }

    // Half of a tile's warps hand their sums to the other half, until one is left.
    __shared__ Softmax handed[WARPS / 2][WARP];
    for (int left = blockDim.y / 2; left > 0; left /= 2) {
        Softmax &place = handed[threadIdx.z * left + threadIdx.y % left][threadIdx.x];
        if (threadIdx.y / left == 1) place = softmax;
        __syncthreads();
        if (threadIdx.y < left) softmax.merge(place);
        __syncthreads();
    }
    if (threadIdx.y > 0 || tile_number >= tile_count) return;

    UNROLLED(query, 2) {
        const float scale = 1.0f / over_lanes<4>(softmax.total[query], Sum());
        Stored *row = out + ((tile.first_token + token[query]) * gridDim.y * group + head[query]) * SIZE;
        Run<2 * VALUE_RUN> values;
        UNROLLED(side, 2) UNROLLED(i, VALUE_RUN) {
            values.at[side * VALUE_RUN + i] = scale * softmax.mixed[i][2 * query + side];
        }
        if (tile.first_query + quad + 8 * query <= last_query) store(row + lane * 2 * VALUE_RUN, values);
    }
}

// Readies one head of one token: a block takes row blockIdx.x and head blockIdx.y of `qkv`, and a thread takes one pair
// of dimensions. Queries and keys are normalised, if they have weights, and turned, if there are `frequencies`. Then
// queries go to `queries`, and keys and values to the token's place in the `pool`.
//
// `tokens` has each token's position and place.
extern "C" __global__ void turn_and_store(Stored *queries, Stored *pool, Index head_stride, const Stored *qkv,
                                          Index heads, const unsigned *tokens, const double *frequencies,
                                          const Stored *query_weight, const Stored *key_weight, float epsilon) {
    const Index token = blockIdx.x, head = blockIdx.y, pair = min(threadIdx.x, SIZE / 2 - 1);
    const bool is_spare = threadIdx.x > pair, is_query = head < heads, is_value = 2 * head >= heads + gridDim.y;
    qkv += (token * gridDim.y + head) * SIZE + pair;
    float x = widen(qkv[0]), y = widen(qkv[SIZE / 2]);
    if (query_weight && !is_value) {
        const float scale = rsqrtf(over_block(is_spare ? 0.0f : x * x + y * y, Sum()) / SIZE + epsilon);
        const Stored *weight = (is_query ? query_weight : key_weight) + pair;
        x *= scale * widen(weight[0]), y *= scale * widen(weight[SIZE / 2]);
    }
    float sine = 0, cosine = 1;
    if (frequencies && !is_value) {
        // Whole turns are taken off in f64, since late positions have too many for f32.
        const double turns = tokens[2 * token] * frequencies[pair] * 0.15915494309189535;
        sincospif(2.0f * (float)(turns - rint(turns)), &sine, &cosine);
    }
    if (is_spare) return;
    Stored *to = is_query ? queries + (token * heads + head) * SIZE
                          : pool + (head - heads) * head_stride + (Index)tokens[2 * token + 1] * SIZE;
    narrow(to[pair], x * cosine - y * sine);
    narrow(to[pair + SIZE / 2], x * sine + y * cosine);
}
