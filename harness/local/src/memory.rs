//! How much memory a model takes, and how much the machine has for it.

use divlab_runtime::ops::Compute;
use divlab_runtime::{Error, ModelFiles};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::decoder::Config;

/// For the keys and values of the requests in flight, if each ran to its cap.
const OPEN_BYTES: f64 = 2e9;

/// For the tokenizer, the grammars and the tensors of one step.
const WORKING_BYTES: f64 = 4e8;

/// The memory that a model takes, in bytes, going by its settings alone.
#[derive(Debug, Clone, Copy)]
pub struct Memory {
    weights: f64,
    /// While it loads, a few tensors are whole in f32 beside those already packed.
    loading: f64,
    per_token: f64,
    prompt_cache: f64,
    is_on_cpu: bool,
}

/// How many tokens' keys and values are kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Capacity {
    pub open_tokens: usize,
    pub cached_tokens: usize,
}

/// A model that cannot be loaded in the memory that is free.
#[derive(Debug, thiserror::Error)]
#[error(
    "it needs at least {:.1} GB of memory, and only {:.1} GB is free. Close other programs, or choose a smaller model or `precision`",
    needed / 1e9,
    free / 1e9
)]
pub struct TooLarge {
    needed: f64,
    free: f64,
}

impl Memory {
    /// Reads none of the weights.
    pub fn of(files: &ModelFiles, compute: &Compute, prompt_cache_bytes: usize) -> Result<Self, Error> {
        Ok(Self::of_config(&Config::read(files)?, compute, prompt_cache_bytes))
    }

    pub(crate) fn of_config(config: &Config, compute: &Compute, prompt_cache_bytes: usize) -> Self {
        let layers = config.layers as f64;
        let hidden = config.hidden_size as f64;
        let queries = (config.heads * config.head_size) as f64;
        let keys = (config.kv_heads * config.head_size) as f64;
        let table = config.vocab_size as f64 * hidden;
        let gate_up = 2.0 * config.intermediate_size as f64 * hidden;
        let layer = 2.0 * (queries + keys) * hidden + 1.5 * gate_up;
        let tables = if config.is_tied { table } else { 2.0 * table };
        let bytes_per_value = compute.causal_attention(config.key_heads()).bytes_per_value() as f64;

        // A tensor is there twice while it is converted. The tables come first, and then two layers at a time.
        let twice_in_f32 = 2.0 * size_of::<f32>() as f64;
        let all_layers = layers * layer * compute.bytes_per_weight();
        Self {
            weights: all_layers + tables * compute.bytes_per_weight(),
            loading: (2.0 * gate_up * twice_in_f32).max(table * twice_in_f32 - all_layers),
            per_token: layers * 2.0 * keys * bytes_per_value,
            prompt_cache: prompt_cache_bytes as f64,
            is_on_cpu: compute.device().is_cpu(),
        }
    }

    /// With less, it cannot be loaded.
    pub fn least(&self) -> f64 {
        self.weights + WORKING_BYTES + self.loading
    }

    /// With its caches full. Only a prompt that is larger than they are takes more.
    pub fn most(&self) -> f64 {
        self.least().max(self.weights + WORKING_BYTES + OPEN_BYTES + self.prompt_cache)
    }

    /// Whether it can be loaded now.
    pub fn check(&self) -> Result<(), TooLarge> {
        self.capacity().map(drop)
    }

    pub(crate) fn capacity(&self) -> Result<Capacity, TooLarge> {
        // A GPU's memory is unknown, so its steps shrink when that runs out.
        let free = free_bytes().filter(|_| self.is_on_cpu);
        self.capacity_within(free.map_or(f64::INFINITY, |bytes| bytes as f64))
    }

    /// Both caches shrink alike to fit, which changes no reply.
    fn capacity_within(&self, free: f64) -> Result<Capacity, TooLarge> {
        if free < self.least() {
            return Err(TooLarge { needed: self.least(), free });
        }
        let share = ((free - self.weights - WORKING_BYTES) / (OPEN_BYTES + self.prompt_cache)).min(1.0);
        let tokens = |bytes: f64| (share * bytes / self.per_token) as usize;
        Ok(Capacity { open_tokens: tokens(OPEN_BYTES), cached_tokens: tokens(self.prompt_cache) })
    }
}

/// What this process could still take, within any limit of its container or job.
fn free_bytes() -> Option<u64> {
    let mut system = System::new();
    system.refresh_memory();
    // Other systems add swap as it is needed, so that what is free there says little.
    let free =
        if cfg!(target_os = "linux") { system.available_memory() + system.free_swap() } else { system.total_memory() };
    let process = sysinfo::get_current_pid().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[process]), false, ProcessRefreshKind::nothing());
    // A group's own figure for free memory counts cached files as used.
    let in_group = system.process(process)?.cgroup_limits();
    let in_group =
        in_group.map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss) + limits.free_swap);
    Some(free.min(in_group)).filter(|&bytes| bytes > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caches_shrink_to_what_is_free_until_the_weights_do_not_fit() {
        let memory = Memory { weights: 3.6e9, loading: 1e9, per_token: 1e5, prompt_cache: 1e9, is_on_cpu: true };
        let tokens = |free| memory.capacity_within(free).map(|found| (found.open_tokens, found.cached_tokens));
        assert_eq!((memory.least(), memory.most()), (5e9, 7e9));
        assert_eq!(tokens(64e9).unwrap(), (20_000, 10_000));
        assert_eq!(tokens(5.5e9).unwrap(), (10_000, 5_000));
        assert!(tokens(4.9e9).unwrap_err().to_string().contains("at least 5.0 GB of memory, and only 4.9 GB"));
    }
}
