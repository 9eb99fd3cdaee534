//! Memory for weights. Linux can back it with huge pages, from which a core reads about a fifth faster.

use std::alloc::{Layout, handle_alloc_error};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

/// A slice that begins as zeros.
pub(super) struct Large<T> {
    memory: MmapMut,
    item: PhantomData<T>,
}

impl<T: Pod> Large<T> {
    pub fn zeros(length: usize) -> Self {
        let memory = MmapMut::map_anon(length * size_of::<T>())
            .unwrap_or_else(|_| handle_alloc_error(Layout::array::<T>(length).unwrap_or(Layout::new::<T>())));
        // It is only advice.
        #[cfg(target_os = "linux")]
        drop(memory.advise(memmap2::Advice::HugePage));
        Self { memory, item: PhantomData }
    }
}

impl<T: Pod> Deref for Large<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.memory)
    }
}

impl<T: Pod> DerefMut for Large<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.memory)
    }
}
