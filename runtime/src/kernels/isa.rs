//! The choice of instruction set at run time.

use super::portable::Portable;
use super::simd::{ByteKernel, Kernel};
use crate::Error;

/// Caps the instruction set, so that one machine can test and time them all.
const CAP_VARIABLE: &str = "DIVLAB_MAX_ISA";
/// A cap allows the names before it too.
const NAMES: [&str; 6] = ["portable", "avx2", "avxvnni", "avx512", "avx512vnni", "dotprod"];

/// An instruction set that this processor has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Isa {
    /// Whatever the compiler makes of plain loops.
    Portable,
    #[cfg(target_arch = "x86_64")]
    X86(super::x86::Level),
    #[cfg(target_arch = "aarch64")]
    Arm(super::arm::DotProduct),
}

impl Isa {
    /// Those of this processor, slowest first.
    pub fn all() -> impl Iterator<Item = Self> {
        let all = [Self::Portable].into_iter();
        #[cfg(target_arch = "x86_64")]
        let all = all.chain(super::x86::Level::all().map(Self::X86));
        #[cfg(target_arch = "aarch64")]
        let all = all.chain(super::arm::DotProduct::detect().map(Self::Arm));
        all
    }

    /// The fastest that [`CAP_VARIABLE`] allows.
    pub fn best() -> Result<Self, Error> {
        Self::best_under(&std::env::var_os(CAP_VARIABLE).unwrap_or_default().to_string_lossy())
    }

    fn best_under(cap: &str) -> Result<Self, Error> {
        let place = NAMES.iter().position(|name| name.eq_ignore_ascii_case(cap));
        let allowed = match place {
            Some(place) => &NAMES[..=place],
            None if cap.is_empty() => &NAMES,
            None => return Err(Error::UnknownInstructionSet { name: cap.to_owned(), known: &NAMES }),
        };
        Ok(Self::all().filter(|isa| allowed.contains(&isa.name())).last().unwrap_or(Self::Portable))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::X86(level) => level.name(),
            #[cfg(target_arch = "aarch64")]
            Self::Arm(_) => "dotprod",
        }
    }

    /// Whether each lane keeps two sums of 16 bits, of each quad's first two products and of its last two.
    pub(super) fn has_short_sums(self) -> bool {
        matches!(self.name(), "avx2" | "avx512")
    }

    /// Whether it has the adders and the registers that make [`pairs`](super::pairs) faster than the plain product.
    pub fn gains_by_pairs(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::X86(level) => level.gains_by_pairs(),
            _ => false,
        }
    }

    pub(super) fn run(self, kernel: impl Kernel) {
        match self {
            Self::Portable => kernel.run(Portable),
            #[cfg(target_arch = "x86_64")]
            Self::X86(level) => level.run(kernel),
            #[cfg(target_arch = "aarch64")]
            Self::Arm(simd) => kernel.run(simd),
        }
    }

    pub(super) fn run_bytes(self, kernel: impl ByteKernel) {
        match self {
            Self::Portable => kernel.run(Portable),
            #[cfg(target_arch = "x86_64")]
            Self::X86(level) => level.run_bytes(kernel),
            #[cfg(target_arch = "aarch64")]
            Self::Arm(simd) => simd.run_bytes(kernel),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cap_lowers_the_instruction_set_and_never_raises_it() {
        for isa in Isa::all() {
            assert_eq!(Isa::best_under(&isa.name().to_uppercase()).unwrap(), isa);
        }
        for cap in NAMES {
            let best = Isa::best_under(cap).unwrap();
            assert!(Isa::all().any(|isa| isa == best));
        }
        assert_eq!(Isa::best_under("").ok(), Isa::all().last());
        assert!(Isa::best_under("sse").unwrap_err().to_string().contains("DIVLAB_MAX_ISA"));
    }
}
