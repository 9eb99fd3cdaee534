//! People's ratings of companions.

use crate::lab::{Lab, number, parse_csv};

#[test]
fn a_questionnaire_counts_each_person_once_and_tests_pairs_only_after_a_significant_h() {
    let lab = Lab::empty();
    lab.divlab(&["questionnaire", "sheet", "--out", "sheet.csv"]).succeeds();
    lab.divlab(&["questionnaire", "analyse", "sheet.csv"]).fails(2, &["sheet.csv"]);
    let row = |(person, day): (usize, usize)| {
        format!("p{person},s{},{day},{}{},4,4\n", person / 4, "3,".repeat(21), 1 + person / 2)
    };
    let rows: String = (0..12).flat_map(|person| [(person, 1), (person, 2)]).map(row).collect();
    lab.write("sheet.csv", lab.read("sheet.csv") + &rows);
    let pairs = parse_csv(&lab.divlab(&["questionnaire", "analyse", "sheet.csv"]).succeeds().stdout);
    assert!(pairs.len() == 7 * 3 * 3 && pairs.iter().all(|pair| pair["n_a"] == "4"));
    assert!(pairs.iter().all(|pair| pair["p_dunn"].is_empty() != (pair["scale"] == "own_life")));
    lab.write("accents.csv", lab.read("sheet.csv").replace("p1,s0", "p1,e\u{301}").replace(",s0", ",é"));
    assert!(lab.divlab(&["questionnaire", "analyse", "accents.csv"]).succeeds().stdout.contains("é,4,"));
    lab.write("typo.csv", lab.read("sheet.csv").replace("p1,s0", "p1,S0"));
    lab.divlab(&["questionnaire", "analyse", "typo.csv"]).fails(2, &["`S0` is `s0`"]);
    lab.edit("sheet.csv", "p0,s0,1,3,", "p0,s0,1,6,")
        .divlab(&["questionnaire", "analyse", "sheet.csv"])
        .fails(2, &["line 2", "from 1 to 5"]);
}

#[test]
fn the_report_has_the_papers_figures_and_the_comments_as_text() {
    let lab = Lab::empty();
    lab.divlab(&["questionnaire", "sheet", "--out", "sheet.csv", "--language", "ja"]).succeeds();
    assert!(lab.read("sheet.questions.txt").contains("自由記述"));
    let row = |(person, day): (usize, usize)| {
        let comment = if (person, day) == (5, 2) { "\"<b>Dull</b>, by day 2.\"" } else { "" };
        format!("p{person},s{},{day},{}{},{day},,{comment}\n", person / 4, "3,".repeat(21), 1 + person / 2)
    };
    let rows: String = (0..12).flat_map(|person| [(person, 1), (person, 2)]).map(row).collect();
    lab.write("sheet.csv", lab.read("sheet.csv") + &rows);
    let analyse = |out| lab.divlab(&["questionnaire", "analyse", "sheet.csv", "--out", out]);
    let printed = analyse("out").succeeds().says(&["ratings.{svg", "ratings-by-day.{svg"]).stdout;
    assert_eq!(lab.read("out/tests.csv"), printed);

    let means = parse_csv(&lab.read("out/means.csv"));
    let of = |scale: &str, day: &str| {
        means.iter().find(|row| row["scale"] == scale && row["day"] == day && row["system"] == "s1").unwrap()
    };
    // The people of s1 gave 3, 3, 4 and 4, and t(0.975, 3) is 3.182446.
    assert!((number(of("own_life", "all"), "ci_high") - (3.5 + 3.182446 * (1.0_f64 / 12.0).sqrt())).abs() < 1e-5);
    assert_eq!([number(of("believable", "2"), "mean"), number(of("believable", "all"), "mean")], [2.0, 1.5]);
    assert_eq!(of("believable", "all")["ci_low"], "");
    let page = lab.read("out/report.html");
    assert!(page.contains("p5, day 2") && page.contains("&lt;b&gt;Dull") && page.matches("role=\"img\"").count() == 2);
    assert!(page.contains("<code>s0</code> (1.50) and <code>s2</code> (5.50) on <code>own_life</code>"));

    // The axis of `own_life` reaches 7 though no rating does, and only s0 and s2 differ by Dunn's test.
    let figure = lab.read("out/ratings.svg");
    let texts: Vec<&str> = figure.lines().collect();
    let differing = parse_csv(&printed).into_iter().find(|pair| {
        [("scale", "own_life"), ("day", "all"), ("a", "s0"), ("b", "s2")]
            .iter()
            .all(|(key, value)| pair[*key] == *value)
    });
    let count = |text: &str| texts.iter().filter(|own| **own == text).count();
    assert_eq!([count("7"), count(&format!("{:.3}", number(&differing.unwrap(), "p_dunn")))], [2, 1]);

    analyse("out").succeeds();
    lab.write("mine/means.csv", "mine");
    analyse("mine").fails(2, &["means.csv", "stands in the way"]);
}
