//! The game master and the village, against a mock whose every text bears a mark of its own.

use std::collections::HashSet;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::lab::{CONFIG, Lab, Running, files_in, number, repository, wait_until};
use crate::mock::{Mock, Request, Response};

pub fn step(request: &Request) -> &str {
    request.body["response_format"]["json_schema"]["name"].as_str().unwrap_or_default()
}

/// Each text is `#<step>.<field>.<hash>`.
pub fn reply_to(request: &Request) -> Value {
    fn fill(schema: &Value, mark: &str, random: &mut fastrand::Rng) -> Value {
        match (schema["enum"].as_array(), schema["properties"].as_object(), schema["minItems"].as_u64()) {
            (Some(choices), ..) => random.choice(choices).unwrap().clone(),
            (_, Some(fields), _) => fields
                .iter()
                .map(|(name, schema)| (name.clone(), fill(schema, &format!("{mark}.{name}"), random)))
                .collect(),
            (.., Some(count)) => (0..count).map(|_| fill(&schema["items"], mark, random)).collect(),
            _ if schema["type"] == "boolean" => json!(random.bool()),
            _ if schema["type"] == "integer" => json!(random.u8(..)),
            _ => json!(format!("{mark}.{:08x}", random.u32(..))),
        }
    }
    let schema = &request.body["response_format"]["json_schema"]["schema"];
    fill(schema, &format!("#{}", step(request)), &mut fastrand::Rng::with_seed(request.fingerprint()))
}

pub fn actor(request: &Request) -> Response {
    if step(request).is_empty() { request.good() } else { request.saying(&reply_to(request).to_string()) }
}

/// A shipped config, with `mock` for its model.
pub fn shipped(name: &str, mock: &Mock) -> Lab {
    let (lab, config) = (Lab::empty(), std::fs::read_to_string(repository(&format!("configs/{name}.toml"))).unwrap());
    let run_name = config.lines().find(|line| line.starts_with("name = ")).unwrap();
    let config = config.split("\n[[models]]").next().unwrap().replace(run_name, "name = \"test\"");
    lab.write(CONFIG, config).add_model("gpt-4o", mock);
    if name.starts_with("trpg") {
        lab.embed_with(mock);
    } else {
        lab.model_setting("[scoring]\nembedders = [\"sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2\"]");
    }
    lab
}

fn marks(text: &str) -> Vec<&str> {
    let end = |rest: &str| rest.find(|c: char| !c.is_ascii_alphanumeric() && !"#._".contains(c)).unwrap_or(rest.len());
    text.match_indices('#').map(|(start, _)| text[start..][..end(&text[start..])].trim_end_matches('.')).collect()
}

/// Whether `text` holds only what a player may be told.
pub fn is_public(text: &str) -> bool {
    let public =
        ["#scenario.prologue", "#turn.narration", "#ending.narration", "#line.say", "#action.", "#plot.npcs.name"];
    marks(text).iter().all(|mark| public.iter().any(|start| mark.starts_with(start)))
}

fn chat_requests(mock: &Mock, wanted: &str) -> Vec<Request> {
    mock.requests().into_iter().filter(|request| step(request) == wanted).collect()
}

#[test]
fn an_npc_knows_its_profile_its_briefings_and_its_own_talk_and_the_player_nothing_hidden() {
    for (condition, known) in [("full", 1), ("one-voice", 3)] {
        let mock = Mock::start(actor);
        let lab = shipped("trpg", &mock);
        lab.edit(CONFIG, "games = 2", &format!("conditions = [\"{condition}\"]"))
            .edit(CONFIG, "turns = 5", "turns = 12")
            .generate()
            .succeeds();

        let (lines, mut crossed) = (chat_requests(&mock, "line"), 0);
        for request in &lines {
            let prompt = request.prompt();
            let allowed = ["#plot.npcs.", "#profile.", "#briefing.", "#action.", "#line."];
            assert!(marks(&prompt).iter().all(|mark| allowed.iter().any(|start| mark.starts_with(start))), "{prompt}");
            assert_eq!(prompt.matches("#profile.gender").count(), known);
            let others = lines.iter().filter(|other| other.body["temperature"] != request.body["temperature"]);
            crossed += others.filter(|other| prompt.contains(reply_to(other)["say"].as_str().unwrap())).count();
        }
        assert_eq!((lines.len(), crossed > 0), (8, condition == "one-voice"));
        let actions = chat_requests(&mock, "action");
        assert!(actions.len() == 12 && actions.iter().all(|request| is_public(&request.prompt())));
    }
}

#[test]
fn the_writer_corrects_the_game_only_past_the_threshold() {
    // By the end of the first scene, three narrations, two actions and two NPC lines have been spoken.
    let spoken =
        "#scenario.prologue".len() + 2 * ("#turn.narration".len() + "#action.action".len() + "#line.say".len()) + 7 * 9;
    for (threshold, reviews) in [(spoken, 0), (spoken - 1, 1)] {
        let mock = Mock::start(actor);
        let lab = shipped("trpg", &mock);
        lab.edit(CONFIG, "turns = 5", "turns = 2")
            .edit(CONFIG, "= 600", &format!("= {threshold}"))
            .generate()
            .succeeds();
        for game in lab.csv("games.csv") {
            assert_eq!(
                number(&game, "corrections"),
                if game["condition"] == "no-correction" { 0.0 } else { reviews as f64 }
            );
        }
        let guided =
            chat_requests(&mock, "ending").into_iter().filter(|request| request.prompt().contains("#review.guidance"));
        assert_eq!(guided.count(), 4 * reviews);
    }
}

#[test]
fn the_guided_game_master_knows_the_truth_and_hears_of_the_last_turns() {
    let mock = Mock::start(actor);
    let lab = shipped("trpg", &mock);
    lab.edit(CONFIG, "games = 2", "conditions = [\"full\"]").edit(CONFIG, "npc_turns = 2", "npc_turns = 1");
    lab.generate().succeeds();
    let turns = chat_requests(&mock, "turn");
    assert!(turns.iter().all(|request| request.prompt().contains("The truth: #plot.truth")));
    let last = turns.last().unwrap().prompt();
    assert_eq!(last.split("Turns left: ").skip(1).map(|rest| &rest[..1]).collect_vec(), ["1", "0"]);
}

#[test]
fn story_punctuation_lets_a_sentence_hold_an_honorific_and_close_its_quote() {
    for is_on in [false, true] {
        let mock = Mock::start(actor);
        let lab = shipped("trpg", &mock);
        lab.edit(CONFIG, "base_url", &format!("one_sentence = true\nstory_punctuation = {is_on}\nbase_url"));
        lab.edit(CONFIG, "[prompts]", "[prompts]\nset = \"guided\"");
        lab.generate().succeeds();
        let schema = &chat_requests(&mock, "plot")[0].body["response_format"]["json_schema"]["schema"]["properties"];
        let allows =
            |schema: &Value, text| regex::Regex::new(schema["pattern"].as_str().unwrap()).unwrap().is_match(text);
        for text in ["Mr. Reed has met Dr. Hart.", "She asks, 'Who is there?'"] {
            assert_eq!(allows(&schema["mystery"], text), is_on, "{text}");
        }
        assert_eq!(allows(&schema["npcs"]["items"]["properties"]["name"], "Dr. Hart"), is_on);
        assert!(
            ["The light is out. Who knows why?", "The light is out.'"].iter().all(|it| !allows(&schema["mystery"], it))
        );
    }
}

#[test]
fn by_default_quotations_close_the_game_master_quotes_nobody_and_an_npc_knows_the_player() {
    let mock = Mock::start(actor);
    shipped("trpg", &mock).edit(CONFIG, "base_url", "one_sentence = true\nbase_url").generate().succeeds();
    let allows = |step, field, text| {
        let schema = &chat_requests(&mock, step)[0].body["response_format"]["json_schema"]["schema"];
        regex::Regex::new(schema["properties"][field]["items"]["pattern"].as_str().unwrap()).unwrap().is_match(text)
    };
    assert!(allows("line", "say", "He said, 'I saw it. Go.'") && !allows("line", "say", "He said, 'I saw it."));
    assert!(allows("turn", "narration", "He saw it.") && !allows("turn", "narration", "He says, 'I saw it.'"));
    assert!(chat_requests(&mock, "line").iter().all(|request| request.prompt().contains("whose name is Wren")));
    assert!(chat_requests(&mock, "action").iter().all(|request| request.prompt().contains("talk with: #plot.npcs")));
}

#[test]
fn a_player_who_names_an_npc_is_handed_over_to_no_other_and_the_story_cannot_end_at_once() {
    let mock = Mock::start(|request| {
        let mut reply = reply_to(request);
        match step(request) {
            "plot" => (0..3).for_each(|npc| reply["npcs"][npc]["name"] = json!(["Hank", "Maggie", "Jones"][npc])),
            "action" => reply["action"] = json!("I go to see maggie."),
            _ => {}
        }
        request.saying(&reply.to_string())
    });
    shipped("trpg", &mock).edit(CONFIG, "steer = true", "steer = false").generate().succeeds();
    let choices = chat_requests(&mock, "turn")[0].body["response_format"].to_string();
    assert!(choices.contains("talk Maggie") && !choices.contains("talk Hank"), "{choices}");
    let may_end = |turn: &Request| turn.body["response_format"].to_string().contains("\"end\"");
    let turns = chat_requests(&mock, "turn");
    assert!(turns.iter().any(may_end) && chat_requests(&mock, "ending").len() == 6);
    assert!(turns.iter().all(|turn| !may_end(turn) || turn.prompt().contains("Turns left")));
}

#[test]
fn a_resident_who_says_their_own_name_first_is_named_once_and_lessons_tire() {
    let mock = Mock::start(|request| {
        let (mut reply, prompt) = (reply_to(request), request.prompt());
        let name = ["Nell", "Ivo", "Ms Reed"].into_iter().find(|name| prompt.contains(&format!("You are {name}")));
        match step(request) {
            "chat" | "evening" => reply["say"] = json!(format!("{0}: Hello. {0}: Come in.", name.unwrap())),
            "hours" => {
                reply["schedule"].as_array_mut().unwrap().iter_mut().for_each(|it| it["place"] = json!("the school"))
            }
            "notice" => reply["wants_to_talk"] = json!(true),
            "effort" => reply["effort"] = json!("tiring"),
            _ => {}
        }
        request.saying(&reply.to_string())
    });
    let lab = shipped("village", &mock);
    lab.generate().succeeds();
    let prompts = mock.requests().iter().map(Request::prompt).join("\n");
    assert!(prompts.contains("Ivo: Hello.") && !prompts.contains("Ivo: Ivo:") && !prompts.contains("Nell: Nell:"));
    assert!(
        lab.rows("utterances.jsonl").iter().all(|row| row["speaker"] != "Nell" || row["text"] == "Hello. Come in.")
    );
    // Three hours at 8 points an hour.
    assert!(prompts.contains("Your stamina is 76%"));
}

#[test]
fn a_game_keeps_the_prompts_that_it_began_with_when_its_config_names_none() {
    for (name, set) in [("trpg", "guided"), ("village", "classic"), ("werewolf", "contest")] {
        let mock = Mock::start(actor);
        let lab = shipped(name, &mock);
        let named = format!("[prompts]\nset = \"{set}\"");
        lab.write(CONFIG, lab.read(CONFIG).replace("smollm2-360m", "gpt-4o").replace("[prompts]", &named));
        lab.generate().succeeds();
        lab.edit(CONFIG, &named, "[prompts]").generate().succeeds().says(&["after 0 new calls"]);
        lab.edit(CONFIG, "[prompts]", "[prompts]\nset = \"lively\"").generate().fails(2, &["other settings"]);
    }
}

#[test]
fn a_run_in_which_the_writer_cannot_correct_says_so_before_and_after() {
    let mock = Mock::start(actor);
    let lab = shipped("trpg", &mock);
    assert!(!lab.experiment(&["--dry-run"]).succeeds().stderr.contains("drift_threshold"));
    lab.edit(CONFIG, "= 600", "= 40000").experiment(&["--dry-run"]).succeeds().says(&["unlikely to reach"]);
    lab.experiment(&[]).succeeds().says(&["unlikely to reach", "no guidance in 2 of 2 games under `full`, and 2 of"]);
}

#[test]
fn either_resident_starts_a_chat_which_can_end_early_takes_time_and_is_recalled_with_its_date() {
    let mock = Mock::start(actor);
    let lab = shipped("village", &mock);
    lab.edit(CONFIG, "block_minutes = 180", "block_minutes = 60")
        .edit(CONFIG, "step_minutes = 180", "step_minutes = 30")
        .edit(CONFIG, "chat_turns = 3", "chat_turns = 8")
        .edit(CONFIG, "utterance_minutes = 2", "utterance_minutes = 30")
        .edit(CONFIG, "residents = 3", "residents = 6\nconditions = [\"village\"]")
        .edit(CONFIG, "days = 2", "days = 3");
    lab.experiment(&[]).succeeds();
    assert!(chat_requests(&mock, "night").iter().all(|request| request.prompt().contains("\n1. (day ")));

    // The report has the timeline of the resident who is listed first.
    let report: Value = serde_json::from_str(&lab.result("report.json")).unwrap();
    let lines = report["sections"][1]["transcripts"][0]["lines"].as_array().unwrap();
    let minutes = |time: &str| 60 * time[..2].parse::<usize>().unwrap() + time[3..5].parse::<usize>().unwrap();
    let (mut is_started_by_her, mut lengths) = (HashSet::new(), HashSet::new());
    for day in lines.split(|line| line["kind"] == "heading") {
        let steps = day.iter().filter_map(|line| line["time"].as_str()).map(minutes).collect_vec();
        for chat in day {
            let Some((start, end)) = chat["label"].as_str().and_then(|label| label.split_once('–')) else { continue };
            let (start, end, text) = (minutes(start), minutes(end), chat["text"].as_str().unwrap());
            assert_eq!(end - start, 30 * text.lines().count());
            assert!(steps.iter().all(|step| !(start + 1..end).contains(step)), "she began something while she talked");
            is_started_by_her.insert(text.starts_with("Nell:"));
            lengths.insert(text.lines().count());
        }
    }
    assert!(is_started_by_her.len() == 2 && lengths.len() > 1 && !lengths.contains(&1), "{lengths:?}");
}

#[test]
fn a_promise_made_in_the_evening_is_in_the_next_days_planning_prompt() {
    let mock = Mock::start(actor);
    let lab = shipped("village", &mock);
    lab.edit(CONFIG, "memories = 5", "memories = 1").experiment(&[]).succeeds().says(&["3 of 3 visits finished"]);
    let afterwards = &chat_requests(&mock, "afterwards")[0];
    let (promise, plans) = (reply_to(afterwards)["planning"].as_str().unwrap().to_owned(), chat_requests(&mock, "day"));
    assert!(afterwards.prompt().contains("#visitor.question") && afterwards.prompt().contains("#evening.say"));
    assert_eq!((plans.len(), plans.iter().filter(|request| request.prompt().contains(&promise)).count()), (6, 1));

    let memories = lab.rows("memories.jsonl");
    let planning = memories.iter().find(|row| row["memory"]["text"] == promise).unwrap();
    let linked =
        memories.iter().find(|row| row["resident"] == "Nell" && row["index"] == planning["memory"]["link"]).unwrap();
    assert_eq!(linked["memory"]["kind"], "summary");
    let measures: HashSet<String> = lab.csv("measures.csv").into_iter().map(|row| row["measure"].clone()).collect();
    assert!(measures.len() == 4 && lab.result("report.html").contains("<meter"));
}

#[test]
fn a_killed_run_resumes_within_its_dry_runs_bound_and_replays_offline() {
    for name in ["trpg", "village"] {
        let (mock, calm) = (Mock::start(actor), Mock::start(actor));
        let (lab, whole) = (shipped(name, &mock), shipped(name, &calm));
        let plan = whole.experiment(&["--dry-run", "--generate-only"]).succeeds().stdout;
        let line = plan.lines().find(|line| line.starts_with("gpt-4o")).unwrap();
        let bound: usize = line.split_whitespace().find_map(|word| word.replace(',', "").parse().ok()).unwrap();
        whole.generate().succeeds();
        assert!((bound / 3..=bound).contains(&calm.count()), "{} of {bound}", calm.count());

        let mut running = Running::start(&mut lab.generation());
        wait_until(|| mock.count() >= 30);
        running.0.kill().unwrap();
        running.finish();
        let recorded = lab.records().iter().filter(|record| record["digest"] != "note").count();
        // A request that was on its way when the run died may still arrive.
        let resumed = Mock::start(actor);
        lab.edit(CONFIG, &mock.url(), &resumed.url()).generate().succeeds();
        assert_eq!(recorded + resumed.count(), calm.count());
        assert_eq!(lab.result("utterances.jsonl"), whole.result("utterances.jsonl"));

        lab.experiment(&[]).succeeds();
        let (first, calls) = (files_in(&lab.path("results/test")), resumed.count());
        lab.experiment(&["--offline"]).succeeds();
        lab.divlab(&["figures", "results/test"]).succeeds();
        assert!(files_in(&lab.path("results/test")) == first && resumed.count() == calls);
        assert!(lab.divlab(&["status", "results/test"]).succeeds().stdout.contains("s finished"));
    }
}

#[test]
fn the_full_size_configs_complete() {
    let mock = Mock::start(actor);
    let lab = shipped("trpg-full", &mock);
    let printed = lab.experiment(&[]).succeeds().says(&["60 of 60 games finished"]).stdout;
    assert!(printed.contains("successes (model-labelled)") && printed.contains(" of 20"));
    let games = lab.csv("games.csv");
    let premise = "日本, 1999年: カビたパン";
    let own = games.iter().filter(|game| game["premise"] == premise && game["condition"] == "full");
    let successes = own.filter(|game| game["success_model_labelled"] == "1").count();
    let row = printed.lines().find_map(|line| line.strip_prefix(premise)).unwrap();
    assert_eq!(row.split_whitespace().join(" "), format!("full 10 {} {successes}", 10 - successes));
    // One visit stands for the four, which differ only in their seeds.
    let lab = shipped("village-full", &mock);
    lab.edit(CONFIG, "replicates = 4", "replicates = 1").generate().succeeds().says(&["3 of 3 visits finished"]);
    assert_eq!(lab.rows("utterances.jsonl").len(), 3 * 3 * 20);
}

#[test]
fn a_bad_sheet_clock_or_world_is_refused_before_any_call() {
    let mock = Mock::start(actor);
    for (name, from, to, phrase) in [
        ("trpg", "STR = 12", "STR = 19", "STR is 19, but must be from 3 to 18"),
        ("trpg", "STR = 12", "STR = 1.5", "expected a whole number"),
        ("trpg", "\"Wren\"", "\"\"", "`name` must be one short line"),
        ("trpg", "turns = 5", "turns = 0", "`turns` is 0"),
        ("village", "step_minutes = 180", "step_minutes = 7", "must divide"),
        ("village", "residents = 3", "residents = 7", "`residents` is 7"),
        ("village", "# world =", "world =", "world.toml"),
    ] {
        shipped(name, &mock).edit(CONFIG, from, to).generate().fails(2, &[phrase]);
    }
    let world = std::fs::read_to_string(repository("harness/prompts/village/world-en.toml")).unwrap();
    for (from, to, phrases) in [
        ("\"the park\"", "\"\"", ["world.toml, line 9", "`name` must be one short line"]),
        ("\"Nell\"", "\"Nell \"", ["world.toml, line 29", "no space at either end"]),
        ("age = 8", "age = \"8\"", ["world.toml, line 30", "expected a whole number from 0 to 255"]),
    ] {
        let lab = shipped("village", &mock);
        lab.edit(CONFIG, "# world =", "world =").write("world.toml", &world).edit("world.toml", from, to);
        lab.generate().fails(2, &phrases);
    }
    assert_eq!(mock.count(), 0);
}
