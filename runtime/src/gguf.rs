//! A GGUF file: settings, tokenizer and weights in one.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use candle_core::{Device, Result, Tensor, bail};
use tokenizers::Tokenizer;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::pre_tokenizers::digits::Digits;
use tokenizers::pre_tokenizers::sequence::Sequence;

const SPLITTER: &str = "tokenizer.ggml.pre";

/// What files call Llama 3's way of splitting text, which SmolLM3 shares. candle calls it `llama3`.
const LLAMA_3_SPLITTERS: [&str; 2] = ["llama-bpe", "smaug-bpe"];

/// An open GGUF file.
pub struct Gguf {
    content: Content,
    file: Mutex<BufReader<File>>,
}

impl Gguf {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let mut content = Content::read(&mut file)?;
        if let Some(Value::String(name)) = content.metadata.get_mut(SPLITTER)
            && LLAMA_3_SPLITTERS.contains(&name.as_str())
        {
            "llama3".clone_into(name);
            // It takes a word that is a token whole, which its files leave unsaid.
            content.metadata.insert("tokenizer.ggml.ignore_merges".to_owned(), Value::Bool(true));
        }
        Ok(Self { content, file: Mutex::new(file) })
    }

    /// A setting that is text.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.content.metadata.get(key)?.to_string().ok().map(String::as_str)
    }

    /// A setting that is a whole number.
    pub fn whole(&self, key: &str) -> Option<usize> {
        self.content.metadata.get(key)?.to_u64().ok()?.try_into().ok()
    }

    /// A setting that is a float.
    pub fn real(&self, key: &str) -> Option<f64> {
        self.content.metadata.get(key)?.to_f32().ok().map(f64::from)
    }

    /// The shape of the tensor of that name, if there is one.
    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        Some(self.content.tensor_infos.get(name)?.shape.dims())
    }

    /// A tensor, as f32 on the CPU, however it is stored.
    pub fn tensor(&self, name: &str) -> Result<Tensor> {
        let stored =
            self.content.tensor(&mut *self.file.lock().unwrap_or_else(PoisonError::into_inner), name, &Device::Cpu)?;
        stored.dequantize(&Device::Cpu)
    }

    /// The tokenizer. Text split in another way than in training would quietly make the model worse, so
    /// an unknown way is an error.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        let mut tokenizer = Tokenizer::from_gguf(&self.content)?;
        match self.text(SPLITTER).unwrap_or_default() {
            "qwen2" | "llama3" => {}
            "smollm" => {
                tokenizer.with_pre_tokenizer(Some(Sequence::new(vec![
                    Digits::new(true).into(),
                    ByteLevel::new(false, true, true).into(),
                ])));
            }
            other => bail!(
                "its tokenizer is of the kind `{other}`, and only qwen2, llama-bpe, smaug-bpe and smollm are known"
            ),
        }
        Ok(tokenizer)
    }
}
