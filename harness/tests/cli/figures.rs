//! Figures for a paper.

use crate::lab::Lab;

/// Two rounds, in which every condition has the same score.
fn lab_with(conditions: &[&str]) -> Lab {
    let header = "model,condition,k,round,scope,embedder,questions,mean,ci_low,ci_high,ideas\n";
    let rows = conditions.iter().flat_map(|name| {
        [(2, 1), (2, 2), (4, 1), (4, 2)]
            .map(|(k, round)| format!("m,{name},{k},{round},cumulative,e,20,{round},,,70\n"))
    });
    let lab = Lab::empty();
    lab.write("run/summary.csv", header.to_owned() + &rows.collect::<String>());
    lab
}

/// Each marker's colour and corners.
fn markers(svg: &str) -> Vec<(&str, &str)> {
    let attribute = |line: &str, name: &str| line.find(&format!(" {name}=\"")).unwrap() + name.len() + 3;
    let lines = svg.lines().filter(|line| line.starts_with("<polygon"));
    lines.map(|line| (&line[attribute(line, "fill")..][..7], &line[attribute(line, "points")..])).collect()
}

#[test]
fn a_chosen_figure_has_its_size_and_measure_and_each_condition_keeps_its_colour() {
    let lab = lab_with(&["alpha", "beta"]);
    lab.divlab(&["figures", "run"]).succeeds();
    let choice =
        ["figures", "run", "--condition", "beta", "-k", "4", "--measure", "ideas", "--width", "85", "--out", "f.pdf"];
    lab.divlab(&choice).succeeds().says(&["f.svg", "f.png", "f.pdf"]);
    let (all, chosen) = (lab.read("run/figures/vendi-cumulative.svg"), lab.read("f.svg"));
    assert!(
        chosen.contains("width=\"241pt\"")
            && chosen.contains("ideas")
            && !chosen.contains("alpha")
            && !chosen.contains("k = 2")
    );
    assert_eq!(markers(&chosen)[0].0, markers(&all)[1].0);
    assert!(std::fs::read(lab.path("f.pdf")).unwrap().starts_with(b"%PDF"));

    lab.divlab(&["figures", "run", "--measure", "idea"]).fails(2, &["did you mean `ideas`?"]);
    lab.divlab(&["figures", "run", "--model", "x"]).fails(2, &["no model `x`"]);
    lab.divlab(&["figures", "run", "--width", "30"]).fails(2, &["do not fit"]);
}

#[test]
fn equal_points_stand_side_by_side() {
    // The first and the fifth have markers of one shape.
    let lab = lab_with(&["a", "b", "c", "d", "e"]);
    lab.divlab(&["figures", "run"]).succeeds();
    let svg = lab.read("run/figures/vendi-cumulative.svg");
    let places: std::collections::HashSet<&str> = markers(&svg).iter().map(|marker| marker.1).collect();
    assert_eq!([places.len(), markers(&svg).len()], [25, 25]);
}

#[test]
fn a_character_that_no_font_has_is_named() {
    lab_with(&["عربي"]).divlab(&["figures", "run"]).succeeds();
    lab_with(&["\u{10fff0}"]).divlab(&["figures", "run"]).succeeds().says(&["no font here has `\u{10fff0}`"]);
}
