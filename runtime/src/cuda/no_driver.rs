//! Stands for `driver.rs` in a build without CUDA, where there is never a [`Gpu`].

use std::convert::Infallible;

use candle_core::{Device, Result, Tensor};

use super::launch::Launch;

#[derive(Debug, Clone)]
pub(crate) struct Gpu(Infallible);

impl Gpu {
    pub fn of(_: &Device) -> Result<Option<Self>> {
        Ok(None)
    }

    pub fn has_fast_halves(&self) -> bool {
        match self.0 {}
    }

    pub(super) unsafe fn launch(&self, _: Launch) -> Result<()> {
        match self.0 {}
    }

    pub(super) fn multiply(&self, _: &Tensor, _: &Tensor, _: &Tensor, _: f32) -> Result<()> {
        match self.0 {}
    }
}
