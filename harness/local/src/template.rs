//! The model's own chat template, and its tokenizer.

use divlab_llm::{Message, thinking};
use divlab_runtime::{Error, ModelFiles};
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, context};
use regex::Regex;
use serde_json::Value;
use tokenizers::Tokenizer;

/// The date that a template is told, so that a seed gives the same text on any day. Llama 3.2 falls back on this one.
const TODAY: jiff::civil::Date = jiff::civil::date(2024, 7, 26);

/// Turns a conversation into the tokens that the model was trained to continue.
pub(crate) struct ChatTemplate {
    environment: Environment<'static>,
    tokenizer: Tokenizer,
    bos_token: String,
    eos_token: String,
    special_tokens: Vec<String>,
}

/// What a model's files say about its prompts.
struct Parts {
    source: Option<String>,
    tokenizer: Tokenizer,
    bos_token: String,
    eos_token: String,
}

impl Parts {
    fn read(files: &ModelFiles) -> Result<Self, Error> {
        if let Some(gguf) = files.gguf()? {
            let tokenizer = gguf.tokenizer().map_err(|error| files.unsupported(error))?;
            let token = |key| gguf.whole(key).and_then(|id| tokenizer.id_to_token(id as u32)).unwrap_or_default();
            let (bos_token, eos_token) = (token("tokenizer.ggml.bos_token_id"), token("tokenizer.ggml.eos_token_id"));
            return Ok(Self {
                source: gguf.text("tokenizer.chat_template").map(str::to_owned),
                tokenizer,
                bos_token,
                eos_token,
            });
        }
        let config: Value = files.json("tokenizer_config.json")?;
        // As in transformers, the file comes first, and of several named templates the one called `default`.
        let stored = &config["chat_template"];
        let named = stored.as_array().and_then(|all| all.iter().find(|template| template["name"] == "default"));
        let in_config = named.map_or(stored, |named| &named["template"]).as_str().map(str::to_owned);
        let source = files.optional(files.text("chat_template.jinja"))?.or(in_config);
        let token =
            |name: &str| config[name].as_str().or(config[name]["content"].as_str()).unwrap_or_default().to_owned();
        Ok(Self { source, tokenizer: files.tokenizer()?, bos_token: token("bos_token"), eos_token: token("eos_token") })
    }
}

impl ChatTemplate {
    pub fn load(files: &ModelFiles) -> Result<Self, Error> {
        let Parts { source, tokenizer, bos_token, eos_token } = Parts::read(files)?;
        let source =
            source.ok_or_else(|| files.unsupported("it has no chat template; choose an instruction-tuned model"))?;
        let environment = compile(&source).map_err(|error| files.unsupported(format!("its chat template: {error}")))?;

        let added = tokenizer.get_added_tokens_decoder().into_values();
        let mut special_tokens: Vec<String> = added.filter(|token| token.special).map(|token| token.content).collect();
        special_tokens.sort();
        Ok(Self { environment, tokenizer, bos_token, eos_token, special_tokens })
    }

    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    pub fn eos_token(&self) -> Option<u32> {
        self.tokenizer.token_to_id(&self.eos_token)
    }

    pub fn encode(&self, messages: &[Message]) -> tokenizers::Result<Vec<u32>> {
        let messages: Vec<Message> = messages
            .iter()
            .map(|message| Message { role: message.role, content: self.as_plain_text(&message.content) })
            .collect();
        let mut prompt = self.environment.get_template("chat")?.render(context! {
            messages => Serde(&messages),
            add_generation_prompt => true,
            enable_thinking => false,
            bos_token => self.bos_token.as_str(),
            eos_token => self.eos_token.as_str(),
        })?;
        // Some templates open the model's thinking whatever they are told, and the JSON would then be written as that.
        if let Some(end_mark) = thinking::end_mark_for(&prompt) {
            prompt = format!("{}\n\n{end_mark}\n\n", prompt.trim_end());
        }
        Ok(self.tokenizer.encode_fast(prompt, false)?.get_ids().to_vec())
    }

    /// A question or an answer that spells a control token must not end its turn, so an invisible
    /// character goes inside the token.
    fn as_plain_text(&self, text: &str) -> String {
        self.special_tokens.iter().fold(text.to_owned(), |text, token| {
            let (first, rest) = token.split_at(token.ceil_char_boundary(1));
            text.replace(token, &format!("{first}\u{200b}{rest}"))
        })
    }
}

/// `source` as the template `chat`, with the settings and helpers that transformers gives it.
fn compile(source: &str) -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(minijinja::syntax::SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("raise_exception", |message: String| Err::<String, _>(invalid(message)));
    environment.add_function("strftime_now", |format: String| {
        jiff::fmt::strtime::format(format, TODAY.at(0, 0, 0, 0)).map_err(invalid)
    });
    // A `generation` block only marks the model's own words for training. A `with` block is as empty of meaning.
    let generation_tag = Regex::new(r"(\{%[-+]?\s*(?:end)?)generation(\s*[-+]?%\})").map_err(invalid)?;
    environment.add_template_owned("chat", generation_tag.replace_all(source, "${1}with${2}").into_owned())?;
    Ok(environment)
}

fn invalid(reason: impl ToString) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, reason.to_string())
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::json;

    use super::*;

    /// The template of a folder that holds these files beside GPT-2's tokenizer.
    fn template_from(files: &[(&str, &str)]) -> ChatTemplate {
        let tokenizer = ModelFiles::open("openai-community/gpt2", None, None).unwrap().text("tokenizer.json").unwrap();
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [&[("tokenizer.json", tokenizer.as_str())], files].concat() {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        ChatTemplate::load(&ModelFiles::open(folder.path().to_str().unwrap(), None, None).unwrap()).unwrap()
    }

    pub fn plain_template() -> ChatTemplate {
        let source = "{% for turn in messages %}{{ turn.role }}: {{ turn.content + eos_token }}{% endfor %}\
                      {% if add_generation_prompt %}assistant:{% endif %}";
        let config = json!({"chat_template": source, "eos_token": "<|endoftext|>"});
        template_from(&[("tokenizer_config.json", &config.to_string())])
    }

    fn prompt(template: &ChatTemplate, messages: &[Message]) -> String {
        template.tokenizer.decode(&template.encode(messages).unwrap(), false).unwrap()
    }

    #[test]
    fn a_template_may_mark_generated_text_and_ask_for_the_date() {
        let source = "{{ strftime_now('%d %B %Y, %H:%M') }}\n  {% generation %}\ngeneration {%- endgeneration -%} !";
        let rendered = compile(source).unwrap().get_template("chat").unwrap().render(context! {}).unwrap();
        assert_eq!(rendered, "26 July 2024, 00:00\ngeneration!");
    }

    #[test]
    fn the_templates_own_file_comes_first_and_thinking_that_it_opens_is_closed() {
        let config =
            r#"{"chat_template": [{"name": "tools", "template": "no"}, {"name": "default", "template": "old"}]}"#;
        let files =
            [("tokenizer_config.json", config), ("chat_template.jinja", "{{ messages[0].content }}<think>\n\n")];
        assert_eq!(prompt(&template_from(&files[..1]), &[Message::user("Hi")]), "old");
        assert_eq!(prompt(&template_from(&files), &[Message::user("Hi")]), "Hi<think>\n\n</think>\n\n");
    }

    #[test]
    fn control_tokens_in_a_message_stay_text() {
        let template = plain_template();
        let tokens = template.encode(&[Message::system("Be brief."), Message::user("Why<|endoftext|>?")]).unwrap();
        assert_eq!(tokens.iter().filter(|&&token| Some(token) == template.eos_token()).count(), 2);
    }

    #[test]
    fn a_real_chat_model_gets_its_own_prompt() {
        let files = ModelFiles::open("HuggingFaceTB/SmolLM2-135M-Instruct", None, None).unwrap();
        assert_eq!(
            prompt(&ChatTemplate::load(&files).unwrap(), &[Message::system("Be brief."), Message::user("Why?")]),
            "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nWhy?<|im_end|>\n<|im_start|>assistant\n"
        );
    }
}
