//! An OpenAI-compatible `/embeddings` endpoint, as a [`Backend`], so that it shares the chat models' retries,
//! limits and accounts.

use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::{Endpoint, HttpBackend, reply};
use crate::{Backend, Failure, Kind, Reply, Request, Usage};

/// Stores the vectors of some texts, or says why it cannot.
type Keep = Box<dyn Fn(&[&str], &[Vec<f32>]) -> Result<(), String> + Send + Sync>;

/// Embeds the text of each message of a request.
///
/// Vectors are too large for the journal, which is held in memory. They are stored before the call is recorded,
/// and the reply is only a receipt: `{"vectors": 3}`, or `{"error": "…"}`.
pub struct EmbeddingBackend {
    http: HttpBackend,
    prefix: String,
    keep: Keep,
}

impl EmbeddingBackend {
    /// `prefix` goes before each text. Contacts nothing yet.
    pub fn new(endpoint: Endpoint, key: Option<String>, prefix: String, keep: Keep) -> Result<Self, Failure> {
        Ok(Self { http: HttpBackend::at("/embeddings", endpoint, key)?, prefix, keep })
    }

    async fn call(&self, request: &Request) -> Result<Reply, Failure> {
        let texts: Vec<&str> = request.messages.iter().map(|message| message.content.as_str()).collect();
        let mut body = Value::Object(request.sampling.extra.clone());
        body["model"] = request.model.as_str().into();
        body["input"] = texts.iter().map(|text| format!("{}{text}", self.prefix)).collect();
        let (body, text) = self.http.post(&body, request).await?;
        let data = body["data"].as_array().ok_or_else(|| {
            let reason =
                format!("{} sent no embeddings, but: {}. Check `base_url`", self.http.url, self.http.quote(&text));
            Failure::new(Kind::Unreachable, reason)
        })?;

        let receipt = match vectors(data, texts.len()).and_then(|vectors| (self.keep)(&texts, &vectors)) {
            Ok(()) => json!({"vectors": texts.len()}),
            Err(reason) => json!({"error": reason}),
        };
        let input = body["usage"]["prompt_tokens"].as_u64().filter(|&input| input > 0);
        Ok(Reply {
            text: receipt.to_string(),
            model: body["model"].as_str().map(|name| self.http.redact(name)),
            usage: input.map(|input| Usage { input, cached: 0, output: 0 }),
            cost: reply::cost(&body["usage"]),
            ..Reply::default()
        })
    }
}

/// In the order of the texts, which `data` need not keep.
fn vectors(data: &[Value], count: usize) -> Result<Vec<Vec<f32>>, String> {
    let mut vectors = vec![Vec::new(); count];
    for (place, item) in data.iter().enumerate() {
        let values = item["embedding"].as_array().into_iter().flatten();
        let values = values.map(|value| value.as_f64().map_or(f32::NAN, |value| value as f32));
        if let Some(vector) = vectors.get_mut(item["index"].as_u64().map_or(place, |index| index as usize)) {
            *vector = values.collect();
        }
    }
    match vectors.iter().filter(|vector| !vector.is_empty()).count() {
        found if found == count && data.len() == count => Ok(vectors),
        found => Err(format!("the server sent {found} usable vectors for {count} texts")),
    }
}

impl Backend for EmbeddingBackend {
    fn complete<'a>(&'a self, request: &'a Request, _seed: u32) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(self.call(request))
    }
}
