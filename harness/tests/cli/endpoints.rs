//! Embedders on servers, whose vectors are paid for.

use std::collections::HashSet;

use serde_json::json;

use crate::lab::{CALLS_PER_QUESTION, CONFIG, Lab, Running, files_in, number, parse_csv};
use crate::mock::{Mock, Response, vector_of};

fn inputs(mock: &Mock) -> Vec<String> {
    mock.requests().iter().flat_map(|request| request.inputs()).map(str::to_owned).collect()
}

#[test]
fn each_vector_is_bought_once_and_outlives_the_cache() {
    let model = Mock::good();
    let server =
        Mock::start(|request| if request.index == 0 { Response::error(429, "slow down") } else { request.good() });
    let lab = Lab::new(&model, 3);
    lab.embed_with(&server).edit(CONFIG, "price", "prefix = \"query: \", price").experiment(&[]).succeeds();
    let texts: Vec<String> =
        lab.answers()[..2].iter().map(|row| format!("query: {}", row["text"].as_str().unwrap())).collect();
    let expected = vendi::score(&texts.iter().map(|text| vector_of(text)).collect::<Vec<_>>()).unwrap();
    assert!((number(&lab.csv("scores.csv")[0], "vendi") - expected).abs() < 1e-5);

    std::fs::remove_dir_all(lab.path("results/test/cache")).unwrap();
    lab.experiment(&["--offline"]).succeeds();
    lab.set_questions(4)
        .model_setting("orders = [2]\nmeasures = [\"self-BLEU\", \"novelty\"]\nrarefy = 2")
        .experiment(&[])
        .succeeds();
    let bought = &inputs(&server)[server.requests()[0].inputs().len()..];
    assert_eq!(
        [bought.len(), bought.iter().collect::<HashSet<_>>().len(), model.count()],
        [4 * 13, 4 * 13, 4 * CALLS_PER_QUESTION]
    );
    assert!(lab.csv("usage.csv").iter().any(|row| row["condition"] == "embeddings" && number(row, "cost") == 0.00052));
    let first = &lab.csv("scores.csv")[0];
    assert!(
        first["novelty"].is_empty()
            && first["vendi_rarefied"] == first["vendi"]
            && number(first, "vendi_q2") < number(first, "vendi")
    );

    lab.edit(CONFIG, "query: ", "").experiment(&["--offline"]).fails(1, &["has yet to embed 52 texts"]);
}

#[test]
fn a_server_that_sends_bad_vectors_is_asked_no_further_and_nothing_is_scored() {
    let model = Mock::good();
    for (pointer, value, phrase) in [
        ("/data/0/embedding", json!([0, 0]), "all zeros"),
        ("/data/0/embedding/3", json!(null), "holds no number"),
        ("/data/0/index", json!(0), "31 usable vectors for 32 texts"),
    ] {
        let server = Mock::start(move |request| request.good().with(pointer, value.clone()));
        let lab = Lab::new(&model, 6);
        lab.embed_with(&server)
            .edit(CONFIG, "price", "concurrency = 1, price")
            .experiment(&[])
            .fails(1, &[phrase, "nothing was scored"]);
        assert!(server.count() == 1 && lab.answers().len() == 72 && !lab.path("results/test/scores.csv").exists());
    }
}

#[test]
fn score_keeps_what_it_has_bought_and_no_key() {
    let server = Mock::good();
    let lab = Lab::empty();
    let score = |texts: &str| {
        let flags = ["score", "t.txt", "--embedder", "e", "--base-url", &server.url(), "--api-key-env", "KEY"];
        let output =
            Running::start(lab.write("t.txt", texts).command(&flags).env("KEY", "CANARY123")).finish().succeeds();
        number(&parse_csv(&output.stdout)[0], "vendi")
    };
    score("a\nb\na\n");
    assert!((score("c\nb\na\n") - vendi::score(&["a", "b", "c"].map(vector_of)).unwrap()).abs() < 1e-5);
    assert_eq!(inputs(&server), ["a", "b", "c"]);
    assert_eq!(server.requests()[0].headers["authorization"], "Bearer CANARY123");
    assert!(files_in(&lab.path("results")).values().all(|file| !String::from_utf8_lossy(file).contains("CANARY123")));
}
