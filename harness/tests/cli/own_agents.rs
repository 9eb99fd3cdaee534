//! Programs that take only a question, and give any number of answers.

use itertools::Itertools;

use crate::lab::{CONFIG, Lab, number};
use crate::mock::Mock;
use crate::programs::{asked, lab_with, own_answers};

/// Gives `count` answers and a blank one.
fn giving(count: usize) -> String {
    let answers = (1..=count).map(|place| format!("\"{place} of '$seed'\"")).join(", ");
    format!(
        r#"echo '{{"id": '$id', "answers": [{answers}, " "], "usage": {{"input_tokens": 7, "output_tokens": 3}}}}'"#
    )
}

fn without_model(mock: &Mock, count: usize) -> Lab {
    let lab = lab_with(mock, 1, &giving(count));
    let config = "name = \"test\"\nseed = 1\nrounds = 1\nk = [5]\nquestions = { texts = [\"Why?\", \"How?\"] }\n";
    lab.write(CONFIG, config)
        .embed_with(mock)
        .model_setting("[[condition]]\nname = \"mine\"\ncommand = [\"sh\", \"mine.sh\"]");
    lab
}

#[test]
fn every_set_has_k_answers_however_many_a_reply_has() {
    let mock = Mock::good();
    for (count, calls) in [(1, 5), (2, 3), (5, 1), (40, 1)] {
        let lab = without_model(&mock, count);
        lab.experiment(&[]).succeeds();
        let answers = own_answers(&lab);
        assert_eq!(
            (answers.iter().map(|row| row["text"].to_string()).unique().count(), asked(&lab).len()),
            (10, 2 * calls)
        );
        assert!(
            lab.csv("scores.csv").iter().all(|row| row["n"] == "5" && number(row, "tokens") == 10.0 * calls as f64)
        );
        let place = |row: &serde_json::Value| row["text"].as_str().unwrap().split(' ').next().unwrap().parse().ok();
        assert_eq!(answers.iter().any(|row| place(row) > Some(5)), count > 5);
        lab.experiment(&[]).succeeds().says(&["0 new calls"]);
        lab.divlab(&["experiment", "results/test/inputs/config.toml", "--out", "results/test", "--offline"]).succeeds();
        assert_eq!(own_answers(&lab), answers);
    }
    assert!(mock.requests().iter().all(|request| request.path.ends_with("/embeddings")));
}

#[test]
fn beside_a_model_a_program_can_go_without_perspectives() {
    let mock = Mock::good();
    let lab = lab_with(&mock, 1, &giving(3));
    lab.model_setting("conditioning = \"none\"").generate().succeeds();
    assert!(asked(&lab).iter().all(|round| round["perspectives"].as_array().unwrap().is_empty()));
    assert_eq!(own_answers(&lab).iter().map(|row| row["perspective"].as_str().unwrap()).collect_vec(), [""; 4]);

    let lab = without_model(&mock, 1);
    lab.model_setting("conditioning = \"own\"").generate().fails(2, &["perspectives need a model"]);
    lab.edit(CONFIG, "conditioning = \"own\"", "[[condition]]\nname = \"b\"")
        .generate()
        .fails(2, &["there is no model"]);
}
