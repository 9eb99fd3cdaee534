//! A list for a condition's key.

use itertools::Itertools;

use crate::lab::{CONFIG, Lab};
use crate::mock::Mock;

fn lab(mock: &Mock, table: &str) -> Lab {
    let lab = Lab::new(mock, 2);
    lab.run_setting("conditions = []").embed_with(mock).model_setting(&format!("[[condition]]\n{table}"));
    lab
}

fn conditions(lab: &Lab) -> Vec<String> {
    lab.answers().iter().map(|row| row["condition"].as_str().unwrap().to_owned()).dedup().collect()
}

#[test]
fn each_value_is_a_condition_and_a_new_one_buys_only_its_own_calls() {
    let mock = Mock::good();
    let lab = lab(&mock, "name = \"single\"\ntemperature = [0.5, 1]");
    lab.generate().succeeds().says(&["10 new calls"]);
    assert_eq!(conditions(&lab), ["single:temperature=0.5", "single:temperature=1.0"]);
    let at = |temperature: f64| mock.requests().iter().filter(|it| it.body["temperature"] == temperature).count();
    assert_eq!(at(0.5), 4);

    lab.experiment(&[]).succeeds();
    lab.edit(CONFIG, "[0.5, 1]", "[1.25, 1.00, 0.50]");
    let estimate = lab.experiment(&["--dry-run", "--generate-only"]).succeeds().stdout;
    assert_eq!(estimate.lines().last().unwrap().split_whitespace().take(2).collect_vec(), ["total", "4"]);
    lab.experiment(&[]).succeeds();
    assert_eq!((at(0.5), at(1.25)), (4, 4));
    let figure = lab.result("figures/sweep-temperature.svg");
    let labels = figure.lines().map(str::trim).collect_vec();
    assert!(["temperature", "single", "0.5", "1.25"].iter().all(|label| labels.contains(label)), "{figure}");
    lab.divlab(&["show", "results/test", "--condition", "single:temperature=1.25"]).succeeds().prints(&["[reply]"]);
}

#[test]
fn several_lists_make_every_combination_and_the_sweeps_name_chooses_them_all() {
    let mock = Mock::good();
    let lab =
        lab(&mock, "name = \"a\"\nmax_words = [5, 30]\nlike = [\"single\", \"parallel\"]\n[[condition]]\nname = \"b\"");
    lab.edit(CONFIG, "conditions = []", "conditions = [\"a\"]").generate().succeeds();
    let expected = ["parallel:max_words=30", "parallel:max_words=5", "single:max_words=30", "single:max_words=5"];
    assert_eq!(conditions(&lab), expected.map(|name| format!("a:like={name}")));
}

#[test]
fn a_mistake_in_or_after_a_sweep_names_its_line() {
    let mock = Mock::good();
    let many = format!("max_words = [{0}]\nmin_words = [{0}]", (1..=6).join(", "));
    for (keys, line, phrase) in [
        ("temperature = []", "temperature", "is empty"),
        ("temperature = [1, 1.0]", "temperature", "lists 1.0 twice"),
        ("temperature = [1, \"hot\"]", "temperature", "expected a number"),
        ("temperature = [[1]]", "temperature", "numbers or words"),
        (&many, "max_words", "over 32 conditions"),
        ("temperature = [0.1, 0.2]\n[[condition]]\nname = \"b\"\nrevisions = 99", "revisions", "from 0 to 10"),
    ] {
        let lab = lab(&mock, &format!("name = \"a\"\n{keys}"));
        let line = 1 + lab.read(CONFIG).lines().position(|text| text.starts_with(line)).unwrap();
        lab.generate().fails(2, &[&format!("line {line}"), phrase]);
    }
    assert_eq!(mock.count(), 0);
}

#[test]
fn the_plain_condition_is_on_its_sweeps_line_and_is_not_bought_again_as_one_of_its_values() {
    let mock = Mock::good();
    let lab = lab(&mock, "name = \"plain\"\n[[condition]]\nname = \"hot\"\ntemperature = [0.25, 1.75]");
    lab.edit(CONFIG, "name = \"m\"", "name = \"m\"\ntemperature = 1.0").experiment(&[]).succeeds();
    let figure = lab.result("figures/sweep-temperature.svg");
    assert!(figure.lines().any(|line| line.trim() == "1"), "{figure}");

    lab.edit(CONFIG, "name = \"plain\"", "name = \"plain\"\ntemperature = [0.5, 1.0]");
    lab.generate().fails(2, &["`plain` is now called `plain:temperature=1.0`"]);
}
