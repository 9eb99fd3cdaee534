//! Starts the kernels of `attention.cu`.

use candle_core::{DType, Device, Result, Tensor, bail};

use super::Gpu;
use super::launch::Argument::{Float, In, Index, Out};
use super::launch::{Launch, Program, Source, WARP};
use super::rows::fitting;
use crate::kernels::attention::PAGE;

/// The queries that a warp takes.
const TILE: usize = 16;
/// The warps of a block.
const WARPS: usize = 8;
/// With fewer warps than this, a large GPU is partly idle, and several share each tile's pages.
const ENOUGH_WARPS: usize = 2048;

/// Whether the kernels take heads of this size. A larger one does not fit in a thread's registers.
pub(crate) fn takes_heads_of(size: usize) -> bool {
    size.is_multiple_of(16) && size <= 128
}

/// A text or a sequence, in one pass.
pub(crate) struct Sequence {
    /// How many tokens it read earlier.
    pub past: usize,
    /// How many it reads now.
    pub tokens: usize,
    /// The row at which each page of its keys starts.
    pub pages: Vec<usize>,
}

/// What all layers share for some sequences whose new tokens lie end to end.
pub(crate) struct Plan {
    gpu: Gpu,
    /// The fields of `Tile` in `attention.cu`, tile by tile.
    tiles: Tensor,
    pages: Tensor,
    /// Each new token's position, and its row among the keys.
    tokens: Tensor,
    /// How many heads of queries share one of keys.
    group: usize,
    /// The most tokens of one sequence.
    longest: usize,
    /// Every key lies in this many rows.
    key_rows: usize,
}

/// What is done to each head's queries and keys before they meet.
pub(crate) struct Preparation<'a> {
    /// The weights of the queries' RMS norm and of the keys', and their epsilon.
    pub norms: Option<([&'a Tensor; 2], f32)>,
    /// In f64: the angle that each pair of dimensions turns by, for each position.
    pub frequencies: Option<&'a Tensor>,
}

/// Where keys and values lie in a tensor. See `attend` in `attention.cu`.
struct Keys<'a> {
    tensor: &'a Tensor,
    heads: usize,
    size: usize,
    offset: usize,
    value_offset: usize,
    row_stride: usize,
    head_stride: usize,
}

impl Plan {
    pub fn new(gpu: &Gpu, device: &Device, group: usize, sequences: impl Iterator<Item = Sequence>) -> Result<Self> {
        let (mut tiles, mut all_pages, mut places) = (Vec::new(), Vec::new(), Vec::new());
        let (mut longest, mut key_rows) = (0, 0);
        for Sequence { past, tokens, pages } in sequences {
            let length = past + tokens;
            if pages.len() != length.div_ceil(PAGE) {
                bail!("{length} tokens do not fill {} pages", pages.len());
            }
            let tile = |first_query| [first_query, places.len(), tokens, past, all_pages.len()];
            tiles.extend((0..tokens * group).step_by(TILE).map(tile));
            places.extend((past..length).map(|position| [position, pages[position / PAGE] + position % PAGE]));
            let ends = pages.iter().enumerate().map(|(page, start)| start + PAGE.min(length - page * PAGE));
            (longest, key_rows) = (longest.max(length), ends.fold(key_rows, usize::max));
            all_pages.extend(pages);
        }
        let send = |numbers: &[usize]| Tensor::from_iter(numbers.iter().map(|&number| number as u32), device);
        Ok(Self {
            gpu: gpu.clone(),
            tiles: send(tiles.as_flattened())?.reshape((tiles.len(), ()))?,
            pages: send(&all_pages)?,
            tokens: send(places.as_flattened())?.reshape((places.len(), 2))?,
            group,
            longest,
            key_rows,
        })
    }

    /// Each token sees its whole text. `qkv` is (tokens, 3 × `heads` × head size), and the pages are its own rows.
    /// `bias` is (heads, 2·max_tokens − 1), in f32.
    pub fn attend_within(&self, qkv: &Tensor, heads: usize, bias: Option<&Tensor>) -> Result<Tensor> {
        let (row_stride, size) = (qkv.dim(1)?, qkv.dim(1)? / 3 / heads);
        let (width, max_tokens) = (heads * size, bias.map_or(Ok(usize::MAX), |bias| bias.dim(1))?.div_ceil(2));
        if row_stride != 3 * width || self.key_rows > qkv.dim(0)? || self.longest > max_tokens {
            bail!("{qkv:?} does not fit its texts, or one is longer than its bias allows");
        }
        let keys = Keys { tensor: qkv, heads, size, offset: width, value_offset: width, row_stride, head_stride: size };
        self.attend(qkv, &keys, false, bias.map(|bias| (bias, max_tokens)))
    }

    /// Stores the keys and values of `qkv` in `pool`, and lets each token see itself and those before it. `qkv` has each
    /// token's heads side by side, and `pool` is (2 × heads of keys, pages, tokens in a page × head size).
    pub fn attend_to_past(&self, qkv: &Tensor, pool: &Tensor, preparation: Preparation) -> Result<Tensor> {
        let ((parts, pages, page_length), tokens, dtype) = (pool.dims3()?, self.tokens.dim(0)?, pool.dtype());
        let (key_heads, size, head_stride) = (parts / 2, page_length / PAGE, pages * page_length);
        let heads = key_heads * self.group;
        if self.key_rows > pages * PAGE {
            bail!("a page lies outside the pool");
        }
        let ([query_weight, key_weight], epsilon) =
            preparation.norms.map_or(([None; 2], 0.0), |(weights, epsilon)| (weights.map(Some), epsilon));
        // SAFETY: the shapes and the rows are checked, and the kernel writes every query.
        let queries = unsafe {
            let queries = Tensor::empty((tokens, heads * size), dtype, pool.device())?;
            self.gpu.launch(Launch {
                program: Program { source: Source::Attention, precision: dtype, size },
                kernel: "turn_and_store",
                blocks: [tokens, heads + parts],
                threads: [(size / 2).next_multiple_of(WARP), 1, 1],
                arguments: &[
                    Out(&queries),
                    Out(pool),
                    Index(head_stride),
                    fitting(Some(qkv), &[tokens, (heads + parts) * size], dtype)?,
                    Index(heads),
                    In(Some(&self.tokens)),
                    fitting(preparation.frequencies, &[size / 2], DType::F64)?,
                    fitting(query_weight, &[size], dtype)?,
                    fitting(key_weight, &[size], dtype)?,
                    Float(epsilon),
                ],
            })?;
            queries
        };
        let value_offset = key_heads * head_stride;
        let keys =
            Keys { tensor: pool, heads: key_heads, size, offset: 0, value_offset, row_stride: size, head_stride };
        self.attend(&queries, &keys, true, None)
    }

    /// Each row of `queries` starts with a token's queries.
    fn attend(&self, queries: &Tensor, keys: &Keys, is_causal: bool, bias: Option<(&Tensor, usize)>) -> Result<Tensor> {
        let (tiles, tokens, heads) = (self.tiles.dim(0)?, self.tokens.dim(0)?, keys.heads * self.group);
        let (dtype, query_stride) = (keys.tensor.dtype(), queries.dim(1)?);
        let (bias, max_tokens) = bias.map_or((None, 1), |(bias, max_tokens)| (Some(bias), max_tokens));
        let sharing = (ENOUGH_WARPS / (tiles * keys.heads)).min(self.longest / PAGE).next_power_of_two().min(WARPS);
        // SAFETY: both callers have checked that the keys lie in their tensor, and the tiles cover every query.
        unsafe {
            let out = Tensor::empty((tokens, heads * keys.size), dtype, queries.device())?;
            self.gpu.launch(Launch {
                program: Program { source: Source::Attention, precision: dtype, size: keys.size },
                kernel: "attend",
                blocks: [tiles.div_ceil(WARPS / sharing), keys.heads],
                threads: [WARP, sharing, WARPS / sharing],
                arguments: &[
                    Out(&out),
                    fitting(Some(queries), &[tokens, query_stride], dtype)?,
                    Index(query_stride),
                    Index(self.group),
                    In(Some(keys.tensor)),
                    Index(keys.offset),
                    Index(keys.value_offset),
                    Index(keys.row_stride),
                    Index(keys.head_stride),
                    In(Some(&self.tiles)),
                    Index(tiles),
                    In(Some(&self.pages)),
                    Index(is_causal.into()),
                    fitting(bias, &[heads, 2 * max_tokens - 1], DType::F32)?,
                    Index(max_tokens),
                ],
            })?;
            Ok(out)
        }
    }
}
