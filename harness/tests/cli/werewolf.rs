//! Werewolf among rule-based players and models.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::lab::{CONFIG, Lab, Running, files_in, number, repository, wait_until};
use crate::mock::{Mock, Request};
use crate::real_models::TINY_MODEL;

/// Answers any request of a game. Each text has a mark of its own, whose letter tells what it was asked for.
pub fn player(request: &Request) -> crate::mock::Response {
    let (properties, prompt) =
        (&request.body["response_format"]["json_schema"]["schema"]["properties"], request.prompt());
    let Some((field, form)) = properties.as_object().and_then(|all| all.iter().find(|(name, _)| *name != "suspect"))
    else {
        return request.good();
    };
    let kind = if prompt.contains("Sum up this day") {
        's'
    } else if prompt.contains("think in private") {
        'n'
    } else {
        't'
    };
    let reply = match form["enum"].as_array() {
        _ if field == "A" => {
            json!({"A": [1, 2, 3, 4, 5], "B": [5, 4, 3, 2, 1], "C": [3, 3, 3, 3, 3], "D": [1, 1, 1, 1, 1], "E": [2, 2, 2, 2, 2]})
        }
        Some(choices) => json!({field: choices[request.fingerprint() as usize % choices.len()]}),
        None => json!({field: format!("#{kind}{:016x}, <img src=x>", request.fingerprint())}),
    };
    request.saying(&reply.to_string())
}

/// Five games of the player `p`, whose table is last.
pub fn lab_with(mock: &Mock, settings: &str) -> Lab {
    let lab = Lab::empty();
    lab.write(
        CONFIG,
        format!("scenario = \"werewolf\"\nname = \"test\"\nseed = 1\n[werewolf]\ntalks_per_day = 2\n{settings}\n"),
    );
    lab.add_model("m", mock).embed_with(mock).model_setting("[[players]]\nname = \"p\"\nmodel = \"m\"");
    lab
}

fn text_of(request: &Request) -> String {
    let reply: Value = serde_json::from_str(&player(request).body).unwrap();
    let reply: Value =
        serde_json::from_str(reply["choices"][0]["message"]["content"].as_str().unwrap_or("{}")).unwrap();
    reply["text"].as_str().unwrap_or("no text").to_owned()
}

#[test]
fn the_voting_config_finds_its_planted_copy_and_tries_each_weighting_with_no_model() {
    let (lab, config) = (Lab::empty(), std::fs::read_to_string(repository("configs/werewolf-voting.toml")).unwrap());
    lab.write(
        CONFIG,
        config.replace("_000", "0").replace("= 70\n", "= 350\n").replace("\"werewolf-voting\"", "\"test\""),
    );
    let run = || {
        Running::start(lab.command(&["experiment", CONFIG]).env("HF_HOME", "none").env("HF_HUB_OFFLINE", "1"))
            .finish()
            .succeeds()
    };
    run().prints(&["is pruned: it agrees with `trusting", "The 7 that stay"]);

    let members = lab.csv("members.csv");
    let pruned: Vec<_> = members.iter().filter(|row| !row["pruned_for"].is_empty()).collect();
    assert!(
        pruned.len() == 1
            && [&pruned[0]["member"], &pruned[0]["pruned_for"]].iter().all(|name| name.starts_with("trusting"))
    );
    let agreement: Vec<f64> = lab.csv("member_agreement.csv").iter().map(|row| number(row, "agreement")).collect();
    let size =
        vendi::Sample::from_similarity(&agreement.chunks(8).collect::<Vec<_>>()).unwrap().spectrum().unwrap().score();
    assert!((number(&members[0], "effective_size") - size).abs() < 1e-4 && size > 2.0);

    let standings = lab.csv("standings.csv");
    let voting = standings
        .iter()
        .filter(|row| row["team"].starts_with("voting"))
        .map(|row| format!("{} {}", row["stage"], row["games"]));
    assert_eq!(voting.collect::<Vec<_>>(), ["pruning 350", "unweighted 350", "weighted 350", "square-weighted 350"]);
    assert!(
        lab.csv("win_rates.csv")
            .iter()
            .filter(|row| row["stage"] == "weighted")
            .all(|row| row["seats"] == if row["role"] == "VILLAGER" { "140" } else { "70" })
    );
    // Beside the voting agent, four of the eight players play in each of its 350 games.
    let beside = lab.csv("voting_standings.csv");
    for stage in beside.chunks(9) {
        let own = stage.iter().find(|row| row["team"] == format!("voting ({})", row["stage"])).unwrap();
        let overall = standings.iter().find(|row| row["stage"] == own["stage"] && row["team"] == own["team"]).unwrap();
        assert_eq!(own["macro"], overall["macro"]);
        assert_eq!(stage.iter().map(|row| number(row, "games")).sum::<f64>(), 5.0 * 350.0);
        assert!(stage.is_sorted_by_key(|row| -number(row, "macro")) && stage[8]["rank"] == "9");
    }
    assert_eq!(beside.len(), 27);
    let shares = lab.result("figures/agreement.svg");
    assert!(agreement[1..8].iter().all(|share| shares.contains(&format!("{share:.2}"))));
    assert!(lab.result("figures/weightings.svg").contains("bayes (strongest member)"));
    let first = files_in(&lab.path("results/test"));
    run();
    assert!(files_in(&lab.path("results/test")) == first && first.contains_key("logs/weighted-10.log"));
}

#[test]
fn a_model_is_told_only_what_its_seat_may_know() {
    let mock = Mock::start(player);
    let lab = lab_with(&mock, "");
    lab.model_setting("analyse = true\nsummary = true\npersona = \"You are a baker.\"").generate().succeeds();
    let requests = mock.requests();
    let seat_of = |request: &Request| request.prompt().split_once("You are Agent[").unwrap().1[..2].to_owned();
    let authors: Vec<(String, String)> = requests.iter().map(|request| (text_of(request), seat_of(request))).collect();
    for request in &requests {
        let (prompt, me) = (request.prompt(), seat_of(request));
        assert!(prompt.contains("You are a baker.") && prompt.matches("you are the ").count() == 1);
        for line in prompt.lines().filter(|line| line.contains("In secret") || line.contains(" voted for ")) {
            assert!(line.trim_start_matches("In secret, ").starts_with(&format!("Agent[{me}]")), "{prompt}");
            assert!(prompt.contains("you are the seer") || !line.contains("In secret"));
        }
        // Notes and summaries are private.
        assert!(authors.iter().all(|(text, author)| text.starts_with("#t") || *author == me || !prompt.contains(text)));
        if prompt.contains("your turn to talk") {
            assert_eq!(
                [prompt.matches("#n").count(), prompt.matches("#s").count() + 1],
                [1, prompt.matches("\nDay ").count()]
            );
            assert!(
                !prompt.rsplit_once("\nDay ").unwrap().0.contains("#t"),
                "an earlier day's talk is there beside its summary"
            );
        }
    }
    assert!(requests.iter().any(|request| request.prompt().contains("In secret")));
    assert_eq!(requests.iter().map(Request::fingerprint).collect::<HashSet<_>>().len(), requests.len());
}

#[test]
fn a_stopped_run_resumes_to_the_same_games_and_replays_offline() {
    let (mock, again) = (Mock::start(player), Mock::start(player));
    let (whole, stopped) = (lab_with(&mock, "language = \"ja\""), lab_with(&again, "language = \"ja\""));
    let planned = crate::money::dry_run_totals(&whole)[0];
    whole.experiment(&[]).succeeds().says(&["5 games"]);
    assert!(mock.requests()[0].prompt().contains("役職は") && (mock.count() as f64 / planned - 1.0).abs() < 0.25);

    stopped.run_setting("max_calls = 40").generate().fails(1, &["max_calls", "Unfinished: 4 of 5 games"]);
    stopped.divlab(&["status", "results/test"]).succeeds().prints(&["tournament"]);
    stopped.edit(CONFIG, "max_calls = 40", "").experiment(&[]).succeeds();
    stopped.divlab(&["experiment", "results/test/inputs/config.toml", "--out", "results/test", "--offline"]).succeeds();
    assert_eq!(again.count(), mock.count());
    for file in ["utterances.jsonl", "win_rates.csv", "talk.csv", "logs/tournament-3.log"] {
        assert_eq!(stopped.result(file), whole.result(file));
    }
    stopped.edit(CONFIG, "talks_per_day = 2", "talks_per_day = 3").generate().fails(2, &["`rules` has changed"]);
}

#[test]
fn models_speak_the_protocol_and_can_be_members_of_the_voting_agent() {
    let mock = Mock::start(player);
    let lab = lab_with(&mock, "rules = \"protocol\"");
    lab.model_setting("[[players]]\nname = \"b\"\nstrategy = \"bayes\"\n[voting]\nweightings = [\"weighted\"]")
        .experiment(&[])
        .succeeds();
    let said = lab.rows("utterances.jsonl");
    assert!(said.iter().any(|row| row["team"] == "voting (weighted)") && said.iter().any(|row| row["team"] == "p"));
    let is_sentence =
        |text: &str| divlab_werewolf::protocol::Sentence::parse(text, divlab_werewolf::Seat::ALL[0]).is_some();
    assert!(said.iter().all(|row| is_sentence(row["text"].as_str().unwrap())));
    lab.experiment(&[]).succeeds().says(&["0 new calls"]);
}

#[test]
fn voting_on_prose_is_warned_of_and_the_contest_set_tells_the_rules_of_talk() {
    let mock = Mock::start(player);
    let lab = lab_with(&mock, "");
    lab.model_setting("[voting]\n[prompts]\nset = \"contest\"");
    let plan = lab.experiment(&["--dry-run"]).succeeds();
    plan.says(&["word for word"]).prints(&["Day 0 is for greetings", ">>Agent[01]", "no emoji"]);
    lab.edit(CONFIG, "[voting]\n", "").generate().succeeds();
    for prompt in mock.requests().iter().map(Request::prompt).filter(|prompt| prompt.contains("your turn to talk")) {
        assert_eq!(prompt.contains("greet the others"), !prompt.contains("\nDay 1"), "{prompt}");
    }
    let lab = lab_with(&mock, "rules = \"protocol\"");
    assert!(!lab.model_setting("[voting]").experiment(&["--dry-run"]).succeeds().stderr.contains("word for word"));
}

#[test]
fn by_default_each_role_is_told_what_to_talk_for_and_the_grammar_lets_it_address_a_player() {
    let mock = Mock::start(player);
    lab_with(&mock, "").edit(CONFIG, "model = \"m-1\"", "model = \"m-1\"\none_sentence = true").generate().succeeds();
    let is_talk =
        |request: &Request| request.prompt().contains("your turn to talk") && request.prompt().contains("\nDay 1");
    let talks: Vec<Request> = mock.requests().into_iter().filter(is_talk).collect();
    let told = |words: &str| talks.iter().map(|talk| talk.prompt().contains(words)).collect::<Vec<_>>();
    assert!(
        told("you are the seer.") == told("You have found that Agent[0") && told("you are the seer.").contains(&true)
    );
    let pattern = &talks[0].body["response_format"]["json_schema"]["schema"]["properties"]["text"]["pattern"];
    assert!(regex::Regex::new(pattern.as_str().unwrap()).unwrap().is_match(">>Agent[02] Why did you say that?"));
}

#[test]
fn self_play_gives_each_player_games_of_its_own_and_a_refusal_fails_only_its_game() {
    let mock = Mock::start(|request| if request.index == 0 { request.saying("No.") } else { player(request) });
    let lab = lab_with(&mock, "lineup = \"self-play\"");
    lab.edit(CONFIG, "model = \"m-1\"", "model = \"m-1\"\nmax_attempts = 1")
        .model_setting("[[players]]\nname = \"b\"\nstrategy = \"bayes\"");
    let games = || {
        lab.csv("standings.csv")
            .iter()
            .map(|row| format!("{} {} {}", row["stage"], row["team"], row["games"]))
            .collect::<Vec<_>>()
    };
    lab.generate().fails(1, &["failed, malformed", "--retry-failed"]);
    assert_eq!(games(), ["self-play-p p 4", "self-play-b b 5"]);
    lab.experiment(&["--retry-failed"]).succeeds().says(&["one team has all five seats"]);
    assert_eq!(games(), ["self-play-p p 5", "self-play-b b 5"]);
}

#[test]
fn a_mistake_in_the_config_is_named() {
    let mock = Mock::start(player);
    for (addition, phrase) in [
        ("strategy = \"bayes\"", "exactly one of"),
        ("[[players]]\nname = \"q\"\nstrategy = \"baise\"", "did you mean `bayes`?"),
        ("[[players]]\nname = \"p\"\nremote = true", "two players are named `p`"),
        ("[[players]]\nname = \"q\"\nremote = true", "divlab werewolf serve"),
        ("noise = 0.1", "remove `noise`"),
        ("[voting]\nmembers = [\"x\"]", "no player is named `x`"),
    ] {
        lab_with(&mock, "").model_setting(addition).generate().fails(2, &[phrase]);
    }
    lab_with(&mock, "")
        .edit(CONFIG, "\"werewolf\"", "\"werewolves\"")
        .generate()
        .fails(2, &["line 1", "did you mean `werewolf`?"]);
    assert_eq!(mock.count(), 0);
}

#[test]
fn the_starter_config_plays_a_whole_game_on_a_real_chat_model_across_a_kill() {
    let lab = Lab::empty();
    lab.divlab(&["init", "test", "--scenario", "werewolf"]).succeeds();
    let config = lab
        .read("test/experiment.toml")
        .replace("HuggingFaceTB/SmolLM2-360M-Instruct", TINY_MODEL)
        .replace("\"prompts\"", "\"test/prompts\"");
    lab.write(
        CONFIG,
        config.replace("games = 2 ", "games = 1 ").replace("day = 2", "day = 1").replace("= true", "= false"),
    );
    lab.edit(CONFIG, "temperature = 0.7", "temperature = 0.7\nmax_attempts = 8");
    let mut first = Running::start(&mut lab.generation());
    wait_until(|| lab.records().len() >= 3);
    first.0.kill().unwrap();
    first.finish();

    lab.generate().succeeds();
    let addresses: HashSet<String> = lab.records().iter().map(|record| record["address"].to_string()).collect();
    assert!(addresses.len() == lab.records().len() && lab.rows("utterances.jsonl").len() >= 10);
    let log = lab.result("logs/tournament-1.log");
    lab.experiment(&["--offline", "--generate-only"]).succeeds();
    assert!(lab.result("logs/tournament-1.log") == log && !log.contains("NONE"));
}
