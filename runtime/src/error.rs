use std::path::PathBuf;

/// Why a model or a device could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    #[error("unknown device `{name}`; use auto, cpu, cuda or metal")]
    UnknownDevice { name: String },

    #[error("this build has no {feature} support; build it with `--features {feature}`, or use the device `cpu`")]
    MissingFeature { feature: &'static str },

    #[error("unknown precision `{name}`; use f32, int8, f16 or bf16")]
    UnknownPrecision { name: String },

    #[error("the precision {precision} runs only on {needs}; choose another precision or device")]
    WrongPrecision { precision: crate::Precision, needs: &'static str },

    #[error("DIVLAB_MAX_ISA is `{name}`; use one of {}, or leave it unset", known.join(", "))]
    UnknownInstructionSet { name: String, known: &'static [&'static str] },

    #[error("cannot open the {device} device: {reason}")]
    DeviceUnavailable { device: &'static str, reason: String },

    #[error(
        "unknown model `{model}`: it is no folder here, and the Hugging Face hub offers none by that name. \
         Check the spelling (owner/name); a private or gated model needs HF_TOKEN"
    )]
    UnknownModel { model: String },

    #[error("the Hugging Face hub has no revision `{revision}` of `{model}`; check `revision`, and the model's name")]
    UnknownRevision { model: String, revision: String },

    #[error(
        "the model `{model}` is gated: accept its terms on its page of the Hugging Face hub, and set HF_TOKEN to a \
         token of that account"
    )]
    Gated { model: String },

    #[error(
        "another process is downloading `{model}`, but makes no progress; end the process that holds {}",
        path.display()
    )]
    Locked { model: String, path: PathBuf },

    #[error("the model `{model}` has no {file}")]
    MissingFile { model: String, file: String },

    #[error("{file} of `{model}` is not in the cache, and HF_HUB_OFFLINE forbids downloading it")]
    NotCached { model: String, file: String },

    #[error(
        "cannot download {file} of `{model}`: {reason}. Check the connection, or name a folder that holds the model"
    )]
    Download { model: String, file: String, reason: String },

    #[error(
        "`{model}` has no config.json, and so no safetensors model. If it has GGUF files, a chat model can be one of \
         those, as in `{model}/NAME.gguf`"
    )]
    NoConfig { model: String },

    #[error("cannot write {}: {reason}. Make room, or set HF_HOME to another folder", path.display())]
    Unwritable { path: PathBuf, reason: String },

    #[error("cannot read {}: {reason}", path.display())]
    Unreadable { path: PathBuf, reason: String },

    #[error("cannot run the model `{model}`: {reason}")]
    Unsupported { model: String, reason: String },
}

impl Error {
    /// Whether the remedy is to ask for another model or device, and not to try again.
    pub fn is_bad_choice(&self) -> bool {
        !matches!(
            self,
            Self::Download { .. }
                | Self::Unwritable { .. }
                | Self::Locked { .. }
                | Self::NotCached { .. }
                | Self::DeviceUnavailable { .. }
        )
    }
}
