//! One `[[models]]` table, checked.

use std::path::Path;
use std::time::Duration;

use divlab_llm::http::{Endpoint, PROVIDERS, Provider, RESERVED_FIELDS, StructuredOutput, Temperatures, Url};
use divlab_llm::{Policy, Prices, Sampling};
use divlab_runtime::{Device, Precision};
use serde_json::{Map, Value, json};

use super::file::{ModelTable, Temperature};
use super::problem::{Checked, Problem, refuse_keys, require, require_name, require_within};
use super::program::Program;
use crate::error::suggest;
use crate::text::is_label;

const LOCAL: &str = "local";
const CUSTOM: &str = "custom";
const LOCAL_CONCURRENCY: usize = 32;
const LOCAL_PROMPT_CACHE_GB: f64 = 2.0;
/// A server has a limit of its own.
const MAX_TEMPERATURE: f64 = 10.0;
pub(super) const DEFAULT_TIMEOUT_SECONDS: f64 = 600.0;

/// Names under which people pass keys: whole, and as the end of a longer name.
const KEY_NAMES: [&str; 3] = ["key", "token", "sig"];
const KEY_NAME_ENDS: [&str; 7] =
    ["apikey", "subscriptionkey", "accesstoken", "authtoken", "authorization", "secret", "password"];

#[derive(Debug, Clone)]
pub struct Model {
    pub speaker: Speaker,
    pub policy: Policy,
    pub source: Source,
    /// If not, it only serves as the judge or as a condition's agent.
    pub has_episodes: bool,
}

/// What a scenario knows of a model: all that goes into its requests.
#[derive(Debug, Clone)]
pub struct Speaker {
    /// The label in every table.
    pub name: String,
    pub model: String,
    pub sampling: Sampling,
    pub max_tokens_per_answer: u32,
    /// Whether the schema holds each text to one sentence.
    pub one_sentence: bool,
    pub punctuation: Punctuation,
    /// Whether divlab draws its tokens.
    pub is_embedded: bool,
}

/// What may stand in a sentence, where a model is held to one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Punctuation {
    Plain,
    /// A sentence or a name may hold "Mr." and the like, and a sentence may end in a closing quote.
    Story,
    /// The same, and every quotation must close.
    Closed,
}

impl Speaker {
    /// Its sampling settings for people, such as "temperature 0.7".
    pub fn settings(&self) -> Vec<String> {
        let Sampling { temperature, top_p, extra, .. } = &self.sampling;
        let usual = [("temperature", temperature), ("top_p", top_p)].into_iter();
        let usual = usual.filter_map(|(name, value)| Some(format!("{name} {}", serde_json::json!((*value)?))));
        usual.chain(extra.iter().map(|(name, value)| format!("{name} {value}"))).collect()
    }
}

#[derive(Debug, Clone)]
pub enum Source {
    Local(LocalModel),
    Server {
        endpoint: Box<Endpoint>,
        key: Option<KeyVariable>,
        wants_thinking: bool,
    },
    /// A program that uses divlab as a library supplies the backend.
    Custom,
    /// The user's own system, which answers whole rounds of one condition.
    Program(Program),
}

/// An embedded model. What the config leaves open is settled when the journal is opened.
#[derive(Debug, Clone)]
pub struct LocalModel {
    pub location: Location,
    pub revision: Option<String>,
    pub device: Device,
    pub precision: Option<Precision>,
    pub prompt_cache_bytes: usize,
}

#[derive(Debug, Clone)]
pub struct KeyVariable {
    pub name: String,
    /// A provider's usual key is optional once `base_url` points elsewhere.
    pub required: bool,
}

/// A model's hub id, or its folder.
#[derive(Debug, Clone)]
pub struct Location {
    /// The hub id or the folder's own name, which stays the same when the folder moves.
    pub label: String,
    /// The hub id or the folder's full path.
    pub address: String,
}

impl Location {
    /// A relative path starts from the config's folder.
    pub(super) fn new(written: &str, config_folder: &Path) -> Self {
        let folder = config_folder.join(written);
        let is_path = folder.exists() || written.starts_with('.') || Path::new(written).is_absolute();
        match std::path::absolute(&folder) {
            Ok(folder) if is_path && !written.is_empty() => Self {
                label: folder.file_name().map_or(written.into(), |name| name.to_string_lossy().into_owned()),
                address: folder.to_string_lossy().into_owned(),
            },
            _ => Self { label: written.to_owned(), address: written.to_owned() },
        }
    }
}

impl Model {
    /// Writes the provider's defaults into `table`, so that the run folder's copy keeps them.
    pub(super) fn check(table: &mut ModelTable, config_folder: &Path) -> Checked<Self> {
        require_name(&table.name)?;
        require(
            is_label(&table.model) || table.provider == LOCAL && !table.model.is_empty(),
            "model",
            "`model` must name a model",
        )?;
        require_within("top_p", table.top_p, 0.001..=1.0)?;
        require_within("max_tokens_per_answer", Some(table.max_tokens_per_answer), 1..=1_000_000)?;
        require_within("concurrency", table.concurrency, 1..=4096)?;
        require_within("max_attempts", Some(table.max_attempts), 1..=100)?;
        let temperature = match table.temperature {
            Temperature::Value(value) => Some(value),
            Temperature::Switch(false) => None,
            Temperature::Switch(true) => {
                return Err(Problem::new("temperature", "`temperature` must be a number, or false to send none"));
            }
        };
        let mut sampling =
            Sampling { temperature, top_p: table.top_p, dialect: None, extra: check_extra(&table.extra)? };

        let (source, policy) = match table.provider.as_str() {
            LOCAL => local(table, &sampling, config_folder)?,
            CUSTOM => custom(table, &sampling)?,
            _ => server(table, &sampling)?,
        };
        if let Source::Server { endpoint, .. } = &source {
            sampling.dialect = Some(dialect(endpoint));
        }
        let speaker = Speaker {
            name: table.name.clone(),
            model: if let Source::Local(local) = &source { local.location.label.clone() } else { table.model.clone() },
            sampling,
            max_tokens_per_answer: table.max_tokens_per_answer,
            one_sentence: *table.one_sentence.get_or_insert(table.provider == LOCAL),
            punctuation: if table.story_punctuation == Some(true) { Punctuation::Story } else { Punctuation::Plain },
            is_embedded: table.provider == LOCAL,
        };
        let policy = Policy { max_attempts: table.max_attempts, ..policy };
        Ok(Self { speaker, policy, source, has_episodes: table.episodes.unwrap_or(true) })
    }

    /// The model that the value of `key` names.
    pub fn named<'a>(models: &'a [Self], key: &str, name: &str) -> Checked<&'a Self> {
        models.iter().find(|model| model.speaker.name == name).ok_or_else(|| {
            let names = models.iter().map(|model| model.speaker.name.as_str());
            Problem::new(key, format!("no [[models]] table is named `{name}`; {}", suggest(name, names)))
        })
    }

    /// At `temperature`, or else at 0 if it takes that.
    pub(super) fn as_judge(&self, temperature: Option<f64>) -> Checked<Speaker> {
        self.require_takes(temperature)?;
        let mut speaker = self.speaker.clone();
        let lowest = if self.temperatures() == Temperatures::OnlyOne { 1.0 } else { 0.0 };
        speaker.sampling.temperature = speaker.sampling.temperature.map(|_| temperature.unwrap_or(lowest));
        Ok(speaker)
    }

    /// Whether another table may set this `temperature` for it.
    pub fn require_takes(&self, temperature: Option<f64>) -> Checked<()> {
        let name = &self.speaker.name;
        let takes_one = temperature.is_none() || self.speaker.sampling.temperature.is_some();
        require(takes_one, "temperature", format!("`{name}` has `temperature = false`, so it can be given none"))?;
        let highest = match &self.source {
            Source::Local(_) | Source::Custom | Source::Program(_) => MAX_TEMPERATURE,
            Source::Server { endpoint, .. } => endpoint.provider.max_temperature.into(),
        };
        require_within("temperature", temperature, 0.0..=highest)
    }

    /// Whether a condition with this `temperature` would differ from one without it.
    pub fn require_obeys(&self, temperature: Option<f64>) -> Checked<()> {
        let (model, temperatures) = (&self.speaker.model, self.temperatures());
        let problem =
            format!("`{model}` has no temperature but its own, so another would change nothing or be rejected");
        require(temperatures == Temperatures::Obeyed || temperature.is_none_or(|it| it == 1.0), "temperature", problem)
    }

    fn temperatures(&self) -> Temperatures {
        match &self.source {
            Source::Server { endpoint, .. } => {
                // `extra` may switch thinking off too.
                let effort = self.speaker.sampling.extra.get("reasoning_effort");
                let switch_thinking_off = effort.map_or(endpoint.switch_thinking_off, |effort| effort == "none");
                Endpoint { switch_thinking_off, ..*endpoint.clone() }.rules_for(&self.speaker.model).temperature
            }
            _ => Temperatures::Obeyed,
        }
    }

    pub fn is_local(&self) -> bool {
        matches!(self.source, Source::Local(_))
    }

    pub fn provider(&self) -> &'static str {
        match &self.source {
            Source::Local(_) => LOCAL,
            Source::Server { endpoint, .. } => endpoint.provider.name,
            Source::Custom => CUSTOM,
            Source::Program(_) => "program",
        }
    }

    pub fn program(&self) -> Option<&Program> {
        match &self.source {
            Source::Program(program) => Some(program),
            _ => None,
        }
    }

    /// `max_cost` can hold only if every model passes this.
    pub fn require_priced(&self) -> Checked<()> {
        let advice = "add `prices = { input = …, output = … }`, in dollars per million tokens";
        let problem = format!("`max_cost` needs the prices of `{}`; {advice}", self.speaker.name);
        require(self.policy.prices.is_some(), "name", problem)
    }
}

/// This is part of each request's digest, so a setting that a later version adds must leave it alone by default.
fn dialect(endpoint: &Endpoint) -> String {
    let mut dialect =
        vec![json!(endpoint.provider.name), json!(endpoint.structured_output), json!(endpoint.switch_thinking_off)];
    if !endpoint.send_system_message {
        dialect.push(json!("no system message"));
    }
    json!(dialect).to_string()
}

fn local(table: &mut ModelTable, sampling: &Sampling, config_folder: &Path) -> Checked<(Source, Policy)> {
    refuse_server_keys(table)?;
    refuse_keys(
        "a server; the embedded model does not use it",
        &[
            ("requests_per_minute", table.requests_per_minute.is_some()),
            ("tokens_per_minute", table.tokens_per_minute.is_some()),
            ("max_retries", table.max_retries.is_some()),
            ("prices", table.prices.is_some()),
        ],
    )?;
    require_within("temperature", sampling.temperature, 0.0..=MAX_TEMPERATURE)?;
    require_within("prompt_cache_gb", table.prompt_cache_gb, 0.0..=1000.0)?;
    divlab_local::check_sampling(sampling).map_err(|problem| Problem::new("extra", problem))?;
    let location = Location::new(&table.model, config_folder);
    table.model.clone_from(&location.address);

    let source = Source::Local(LocalModel {
        location,
        revision: table.revision.clone(),
        device: table.device.unwrap_or_default(),
        precision: table.precision,
        prompt_cache_bytes: (table.prompt_cache_gb.unwrap_or(LOCAL_PROMPT_CACHE_GB) * 1e9) as usize,
    });
    let free = Prices::default();
    Ok((
        source,
        Policy { concurrency: table.concurrency.unwrap_or(LOCAL_CONCURRENCY), prices: Some(free), ..Policy::default() },
    ))
}

fn server(table: &mut ModelTable, sampling: &Sampling) -> Checked<(Source, Policy)> {
    let provider = Provider::named(&table.provider).ok_or_else(|| {
        let known = [LOCAL, CUSTOM].into_iter().chain(PROVIDERS.map(|provider| provider.name));
        Problem::new("provider", format!("unknown provider `{}`; {}", table.provider, suggest(&table.provider, known)))
    })?;
    require_within("temperature", sampling.temperature, 0.0..=provider.max_temperature.into())?;
    require_within("timeout", table.timeout, 0.01..=86_400.0)?;
    let policy = remote_policy(table)?;

    let base_url = table.base_url.as_deref().or(provider.base_url).ok_or_else(|| {
        let example = if provider.name == "azure" {
            "https://RESOURCE.openai.azure.com/openai/v1"
        } else {
            "http://127.0.0.1:8000/v1"
        };
        Problem::new("provider", format!("the provider `{}` needs a `base_url`, such as \"{example}\"", provider.name))
    })?;
    let base_url = check_url(base_url)?;
    let usual_url = provider.base_url.and_then(|url| Url::parse(url).ok());
    let is_usual_host = usual_url.map_or(base_url.scheme() == "https", |usual| usual.host() == base_url.host());
    let key = match &table.api_key_env {
        Some(name) => Some(KeyVariable { name: check_variable(name)?, required: true }),
        None => provider.key_variable.map(|name| KeyVariable { name: name.to_owned(), required: is_usual_host }),
    };

    let structured_output = *table.structured_output.get_or_insert(provider.structured_output);
    let takes_patterns = provider.takes_patterns && structured_output == StructuredOutput::Schema;
    let endpoint = Endpoint {
        provider,
        base_url,
        structured_output,
        send_patterns: takes_patterns || table.one_sentence == Some(true),
        send_seed: *table.send_seed.get_or_insert(provider.takes_seed),
        send_system_message: table.system_message.unwrap_or(true),
        switch_thinking_off: table.thinking.map_or(provider.switches_thinking_off, |thinking| !thinking),
        timeout: Duration::from_secs_f64(table.timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS)),
    };
    table.thinking = table.thinking.or(endpoint.switch_thinking_off.then_some(false));
    Ok((Source::Server { endpoint: Box::new(endpoint), key, wants_thinking: table.thinking == Some(true) }, policy))
}

fn custom(table: &ModelTable, sampling: &Sampling) -> Checked<(Source, Policy)> {
    refuse_server_keys(table)?;
    require_within("temperature", sampling.temperature, 0.0..=MAX_TEMPERATURE)?;
    Ok((Source::Custom, remote_policy(table)?))
}

fn refuse_server_keys(table: &ModelTable) -> Checked<()> {
    refuse_keys(
        "a server",
        &[
            ("base_url", table.base_url.is_some()),
            ("api_key_env", table.api_key_env.is_some()),
            ("thinking", table.thinking.is_some()),
            ("send_seed", table.send_seed.is_some()),
            ("system_message", table.system_message.is_some()),
            ("structured_output", table.structured_output.is_some()),
            ("timeout", table.timeout.is_some()),
        ],
    )
}

/// The limits and prices of a model that is not embedded.
fn remote_policy(table: &ModelTable) -> Checked<Policy> {
    refuse_keys(
        "the provider `local`",
        &[
            ("revision", table.revision.is_some()),
            ("device", table.device.is_some()),
            ("precision", table.precision.is_some()),
            ("prompt_cache_gb", table.prompt_cache_gb.is_some()),
        ],
    )?;
    require_within("requests_per_minute", table.requests_per_minute, 1..=u32::MAX)?;
    require_within("tokens_per_minute", table.tokens_per_minute, 1..=u32::MAX)?;
    require_within("max_retries", table.max_retries, 0..=1000)?;
    require_prices(table.prices)?;
    let default = Policy::default();
    Ok(Policy {
        concurrency: table.concurrency.unwrap_or(default.concurrency),
        requests_per_minute: table.requests_per_minute,
        tokens_per_minute: table.tokens_per_minute,
        max_retries: table.max_retries.unwrap_or(default.max_retries),
        prices: table.prices,
        ..default
    })
}

pub(super) fn require_prices(prices: Option<Prices>) -> Checked<()> {
    let each = |prices: Prices| [Some(prices.input), prices.cached_input, prices.cache_write, Some(prices.output)];
    prices.into_iter().flat_map(each).try_for_each(|price| require_within("prices", price, 0.0..=1e6))
}

fn check_url(text: &str) -> Checked<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url =
        url.ok_or_else(|| Problem::new("base_url", "`base_url` must be a URL such as \"http://127.0.0.1:8000/v1\""))?;
    let has_key =
        !url.username().is_empty() || url.password().is_some() || url.query_pairs().any(|(name, _)| is_key_name(&name));
    require(
        !has_key,
        "base_url",
        "`base_url` must not hold a key or password; name the key's variable in `api_key_env`",
    )?;
    Ok(url)
}

/// Keys have lower-case letters or dashes, and variables by custom do not. A key pasted here by mistake
/// is thus refused before any message or file could repeat it.
fn check_variable(name: &str) -> Checked<String> {
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
    require(
        is_name,
        "api_key_env",
        "`api_key_env` must be the name of a variable, in capitals, such as MY_API_KEY, and not the key itself",
    )?;
    Ok(name.to_owned())
}

fn check_extra(extra: &toml::Table) -> Checked<Map<String, Value>> {
    require(!holds_key(extra), "extra", "`extra` must not hold a key; name the key's variable in `api_key_env`")?;
    let convert = |(name, value): (&String, &toml::Value)| {
        let hint = match name.as_str() {
            "temperature" | "top_p" => "; set it beside `model`",
            "max_tokens" | "max_completion_tokens" => "; use `max_tokens_per_answer`",
            _ => "",
        };
        require(
            !RESERVED_FIELDS.contains(&name.as_str()),
            "extra",
            format!("`extra` must not hold `{name}`, which divlab sets{hint}"),
        )?;
        Ok((name.clone(), serde_json::to_value(value).map_err(|error| Problem::new("extra", error))?))
    };
    extra.iter().map(convert).collect()
}

pub(super) fn is_key_name(name: &str) -> bool {
    let name = name.to_lowercase().replace(['-', '_'], "");
    KEY_NAMES.contains(&name.as_str()) || KEY_NAME_ENDS.iter().any(|end| name.ends_with(end))
}

fn holds_key(table: &toml::Table) -> bool {
    table.iter().any(|(name, value)| is_key_name(name) || value.as_table().is_some_and(holds_key))
}
