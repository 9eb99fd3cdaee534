//! The `divlab` program.

use std::process::ExitCode;

/// Loading a model and planning a large run spend a fifth of their time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Without this variable candle counts the processors again for every product, and counts those
    // that a container or a cluster's scheduler has withheld.
    if let (None, Ok(cores)) = (std::env::var_os("RAYON_NUM_THREADS"), std::thread::available_parallelism()) {
        #[allow(unsafe_code)]
        // SAFETY: no other thread exists yet.
        unsafe {
            std::env::set_var("RAYON_NUM_THREADS", cores.to_string());
        }
    }
    divlab::run(std::env::args_os())
}
