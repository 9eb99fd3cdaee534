//! Real models, against vectors from sentence-transformers
//! (`scripts/embedding_reference.py`).

use std::sync::LazyLock;

use divlab_embed::{DEFAULT_MODEL, Embedder, Error, LoadError, Options};
use ndarray::ArrayView1;

static EMBEDDER: LazyLock<Embedder> = LazyLock::new(|| Embedder::load(DEFAULT_MODEL).expect("the default embedder"));

#[derive(serde::Deserialize)]
struct Case {
    text: String,
    tokens: usize,
    vector: Vec<f32>,
}

fn reference<T: serde::de::DeserializeOwned>(part: &str) -> T {
    let mut reference: serde_json::Value = serde_json::from_str(include_str!("data/reference.json")).expect("JSON");
    serde_json::from_value(reference[part].take()).expect("cases")
}

impl Case {
    fn all() -> Vec<Self> {
        reference("cases")
    }

    #[track_caller]
    fn assert_matches(&self, vector: ArrayView1<f32>) {
        assert_eq!(vector.len(), self.vector.len());
        let worst = vector.iter().zip(&self.vector).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
        assert!(worst < 1e-5, "off by {worst} on {:?}", self.text);
    }
}

#[test]
fn each_text_alone_equals_sentence_transformers() {
    for case in Case::all() {
        let embeddings = EMBEDDER.embed(&[&case.text]).unwrap();
        case.assert_matches(embeddings.vectors.row(0));
        assert_eq!(embeddings.truncated.len(), usize::from(case.tokens > 384));
    }
}

#[test]
fn texts_in_a_batch_equal_sentence_transformers() {
    let cases = Case::all();
    let embeddings = EMBEDDER.embed(&cases.iter().map(|case| &case.text).collect::<Vec<_>>()).unwrap();
    for (case, vector) in cases.iter().zip(embeddings.vectors.outer_iter()) {
        case.assert_matches(vector);
    }
    assert_eq!(embeddings.truncated, [cases.len() - 1]);
}

#[test]
fn a_repeated_text_counts_once_at_every_order() {
    let cases = Case::all();
    let mut vectors = EMBEDDER.embed(&[&cases[1].text]).unwrap().vectors;
    let beside_others = EMBEDDER.embed(&[&cases[8].text, &cases[1].text, &cases[1].text]).unwrap().vectors;
    vectors.append(ndarray::Axis(0), beside_others.slice(ndarray::s![1.., ..])).unwrap();
    let spectrum = vendi::Sample::from_vectors(&vectors).unwrap().spectrum().unwrap();
    assert_eq!(spectrum.eigenvalues(), [1.0]);
}

#[test]
fn no_texts_give_no_vectors_and_an_empty_text_is_named() {
    assert_eq!(EMBEDDER.embed(&[""; 0]).unwrap().vectors.dim(), (0, 768));
    assert!(matches!(EMBEDDER.embed(&["cat", " \n"]), Err(Error::EmptyText { index: 1 })));
}

#[test]
fn a_folder_that_holds_another_kind_of_model_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let load = || Embedder::load(folder.path().to_str().unwrap()).err().unwrap();
    assert!(matches!(load(), LoadError::MissingFile { file, .. } if file == "config.json"));
    std::fs::write(folder.path().join("config.json"), r#"{"model_type": "llama"}"#).unwrap();
    assert!(load().to_string().contains("it is a `llama` model"));
}

#[test]
fn bert_models_equal_sentence_transformers_and_tell_which_scripts_they_know() {
    let models: std::collections::BTreeMap<String, Vec<Case>> = reference("bert");
    assert_eq!(models.len(), 3);
    for (model, cases) in models {
        let embedder = Embedder::load(&model).unwrap();
        let embeddings = embedder.embed(&cases.iter().map(|case| &case.text).collect::<Vec<_>>()).unwrap();
        for (case, vector) in cases.iter().zip(embeddings.vectors.outer_iter()) {
            case.assert_matches(vector);
        }
        assert_eq!(embeddings.truncated, [cases.len() - 1], "{model}");
        for text in
            ["古い靴下は、植木鉢のカバーとしても使えます。", "ソックス", "くつした", "Старый носок", "오래된 양말"]
        {
            assert_eq!(embedder.unknown_script(text).is_none(), model.contains("multilingual"), "{model}: {text}");
        }
    }
    assert_eq!(EMBEDDER.unknown_script("Старый носок"), Some("Cyrillic"));
    assert_eq!(EMBEDDER.unknown_script("Crème brûlée in 東京, for π dollars 🍲"), None);
}

#[test]
fn in_pieces_a_long_texts_end_counts_and_a_short_text_is_unchanged() {
    let in_pieces = Embedder::load_with(DEFAULT_MODEL, Options::default().in_pieces(true)).unwrap();
    let (start, end) = ("The cat sleeps in the sun. ".repeat(53), "Crude oil prices fell again today. ".repeat(53));
    let texts = [format!("{start}{end}"), start, end];
    let (cut, whole) = (EMBEDDER.embed(&texts).unwrap(), in_pieces.embed(&texts).unwrap());
    assert_eq!((cut.truncated, whole.truncated), (vec![0], vec![]));
    assert_eq!(cut.vectors.row(1), whole.vectors.row(1));
    // Both halves have 371 tokens, and so are the pieces.
    let mean = &whole.vectors.row(1) + &whole.vectors.row(2);
    assert!(whole.vectors.row(0).dot(&mean) / mean.dot(&mean).sqrt() > 0.9999);
}
