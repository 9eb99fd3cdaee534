//! Contest logs, the measures of their talk, and rankings.

use serde_json::json;

use crate::browser;
use crate::lab::{CONFIG, Lab, files_in, number, parse_csv};
use crate::mock::Mock;
use crate::werewolf::player;

/// A game in the format of 2024, which has no names in it. The wolf side wins.
const LOG: &str = "\
0,status,1,SEER,ALIVE,owl1\n0,status,2,VILLAGER,ALIVE,parrot1\n0,status,3,VILLAGER,ALIVE,mole12
0,status,4,POSSESSED,ALIVE,echo1\n0,status,5,WEREWOLF,ALIVE,fox1
0,talk,0,0,1,Good morning, all, I brought fresh bread.
0,talk,1,0,3,Skip
0,talk,2,0,5,
0,talk,3,0,2,Over
0,divine,1,2,HUMAN
1,talk,0,0,2,Let us vote for Agent[03] today.
1,talk,1,0,4,Good morning, all, I brought fresh bread!
1,talk,2,0,1,The river flooded the northern fields.
1,talk,3,0,5,</p><img src=x>
1,vote,1,3\n1,vote,2,3\n1,vote,5,1\n1,execute,3,VILLAGER\n1,attackVote,5,4\n1,attack,4,true
2,talk,0,0,2,Let us vote for Agent[03] today.
2,talk,1,0,1,昨日Agent[03]に投票したのは間違いだった。
2,talk,2,1,2,Let us vote for Agent[03] today.
2,vote,2,3\n2,vote,5,1\n2,execute,1,SEER
3,status,5,WEREWOLF,ALIVE,fox1\n3,result,1,1,WEREWOLF\n";

fn import(lab: &Lab) -> crate::lab::Output {
    lab.divlab(&["werewolf", "import", "logs", "--out", "results/test"])
}

#[test]
fn the_same_words_about_another_player_are_no_repeat() {
    let lab = Lab::empty();
    let log = (2..=4).fold(LOG.to_owned(), |log, seat| {
        log.replacen("Let us vote for Agent[03] today.", &format!("I trust Agent[0{seat}]."), 1)
    });
    lab.write("logs/a.log", log);
    import(&lab).succeeds();
    assert_eq!(
        number(lab.csv("talk.csv").iter().find(|row| row["group"] == "parrot").unwrap(), "self_repetition"),
        0.0
    );
}

#[test]
fn an_import_measures_the_talk_and_reports_damaged_logs_by_file_and_line() {
    let lab = Lab::empty();
    lab.write("logs/2024/a.log", format!("\u{feff}{}", LOG.replace('\n', "\r\n")))
        .write("logs/notes.txt", "ours")
        .write("logs/copy.log", LOG);
    lab.write("logs/bad.log", LOG.replace("1,vote,2,3", "1,vote,2,9"))
        .write("logs/cut.log", &LOG[..LOG.find("3,status").unwrap()]);
    import(&lab).fails(
        1,
        &[
            "bad.log, line 16: there is no player 9",
            "cut.log, line 26: the log ends without a result",
            "the same game as",
        ],
    );

    let said = lab.rows("utterances.jsonl");
    let first = json!({
        "game": "2024/a", "day": 0, "turn": 0, "player": 1, "team": "owl", "role": "SEER",
        "text": "Good morning, all, I brought fresh bread.", "aimed_at_dead": false,
    });
    assert_eq!((said.len(), &said[0]), (8, &first));
    let winners =
        lab.csv("standings.csv").into_iter().filter(|row| number(row, "macro") == 1.0).map(|row| row["team"].clone());
    assert_eq!(winners.collect::<Vec<_>>(), ["echo", "fox"]);
    let talk = lab.csv("talk.csv");
    let of =
        |group: &str, column: &str| talk.iter().find(|row| row["group"] == group).unwrap()[column].parse::<f64>().ok();
    assert_eq!(
        ["vendi", "self_repetition", "dead_appeals", "dead_votes"].map(|column| of("parrot", column)),
        [1.0, 1.0, 2.0, 1.0].map(Some)
    );
    assert!(of("owl", "vendi") > Some(2.5) && of("owl", "dead_appeals") == Some(0.0));
    assert_eq!([of("echo", "echo"), of("echo", "vendi"), of("2", "dead_votes")], [Some(1.0), None, Some(1.0)]);

    let page = lab.result("report.html");
    std::fs::remove_dir_all(lab.path("logs")).unwrap();
    lab.divlab(&["figures", "results/test"]).succeeds();
    assert!(lab.result("report.html") == page);
    let script = r#"
        all("details").forEach((details) => (details.open = true));
        return {
          overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
          images: all("img").length,
          markup: all(".answer")[4].lastChild.textContent,
          flags: all(".flag").map((flag) => flag.textContent),
        };"#;
    let flags = ["echoes another", "repeats itself; aimed at a dead player", "repeats itself; aimed at a dead player"];
    let expected = json!({"overflow": 0, "images": 0, "markup": "</p><img src=x>", "flags": flags});
    assert_eq!(browser::ask(&lab.path("results/test/report.html"), 360, script), expected);
}

/// Nine players, with a state left empty as in the logs of 2026. The village wins.
const LARGE_LOG: &str = "\
0,status,1,BODYGUARD,,owl1,ユリ\n0,status,2,MEDIUM,,parrot1,B\n0,status,3,POSSESSED,,echo1,C\n0,status,4,SEER,,mole1,D
0,status,5,VILLAGER,,ant1,E\n0,status,6,VILLAGER,,bee1,F\n0,status,7,VILLAGER,,cod1,G
0,status,8,WEREWOLF,,fox1,H\n0,status,9,WEREWOLF,,yak1,I
0,whisper,0,0,8,今夜は、静かに。\n0,whisper,1,0,9,Over
0,talk,0,0,9,おはよう,みなさん。
1,vote,1,9\n1,execute,9,WEREWOLF\n1,guard,1,4,SEER\n1,attackVote,8,4\n1,attack,4,false
2,talk,0,0,4,@I まだ疑っています。\n2,talk,1,0,7,@D よかった。
2,vote,1,8\n2,execute,8,WEREWOLF\n3,result,7,0,VILLAGER";

#[test]
fn larger_games_import_whole_and_keep_their_win_rates_apart() {
    let lab = Lab::empty();
    lab.write("logs/five.log", LOG).write("logs/nine.log", LARGE_LOG);
    import(&lab).succeeds();
    let said = lab.rows("utterances.jsonl").into_iter().filter(|row| row["game"] == "nine");
    let said: Vec<_> = said.map(|row| json!([row["player"], row["text"], row["aimed_at_dead"]])).collect();
    assert_eq!(
        json!(said),
        json!([[9, "おはよう,みなさん。", false], [4, "@I まだ疑っています。", true], [7, "@D よかった。", false]])
    );
    assert_eq!(lab.rows("whispers.jsonl").iter().map(|row| &row["text"]).collect::<Vec<_>>(), ["今夜は、静かに。"]);
    let played = lab.csv("win_rates.csv").into_iter().filter(|row| row["team"] == "owl" && row["games"] == "1");
    assert_eq!(
        played.map(|row| format!("{}: {} {}", row["stage"], row["role"], row["wins"])).collect::<Vec<_>>(),
        ["imported: SEER 0", "imported (9 players): BODYGUARD 1"]
    );
    assert!(lab.result("report.html").contains("In secret, ユリ guarded D."));

    lab.write("logs/nine.log", LARGE_LOG.replace("2,execute,8,WEREWOLF", "2,execute,3,POSSESSED"));
    import(&lab).fails(1, &["nine.log", "does not follow from the executions"]);
}

#[test]
fn japanese_games_get_a_japanese_sheet() {
    let lab = Lab::empty();
    let translate = |row: &str| if row.contains(",talk,") { format!("{row}です。\n") } else { format!("{row}\n") };
    lab.write("logs/a.log", LOG.lines().map(translate).collect::<String>()).write("logs/nine.log", LARGE_LOG);
    import(&lab).succeeds();
    lab.divlab(&["werewolf", "sheet", "results/test", "--out", "sheets"]).succeeds().says(&["1 game"]);
    let game = &parse_csv(&lab.read("sheets/sheet.csv"))[0]["game"];
    assert!(
        lab.read("sheets/README.txt").contains("順位") && lab.read(&format!("sheets/{game}.txt")).contains("占い師")
    );
}

#[test]
fn people_and_a_judge_rank_anonymised_games() {
    let (lab, mock) = (Lab::empty(), Mock::start(player));
    // Newer logs have names in the game, and a timestamp after each talk.
    let stamp = |row: &str| if row.contains(",talk,") { format!("{row},1790000000\n") } else { format!("{row}\n") };
    lab.write(
        "logs/a.log",
        LOG.replace("owl1", "owl1,Olga")
            .replace("fields.", "fields, says fox1.")
            .lines()
            .map(stamp)
            .collect::<String>(),
    );
    lab.write(
        CONFIG,
        "scenario = \"werewolf\"\nname = \"test\"\nseed = 1\n[werewolf]\nimport = \"logs\"\n[judge]\nmodel = \"j\"\n",
    );
    lab.add_model("j", &mock).embed_with(&mock).experiment(&[]).succeeds();
    assert!(lab.result("utterances.jsonl").contains("fresh bread.\""));

    lab.divlab(&["werewolf", "sheet", "results/test", "--out", "sheets"]).succeeds();
    lab.divlab(&["werewolf", "sheet", "results/test", "--out", "sheets"]).fails(2, &["may hold someone's rankings"]);
    let handed_out = files_in(&lab.path("sheets")).into_values().map(|file| String::from_utf8(file).unwrap());
    for text in handed_out.chain([mock.requests()[0].prompt()]) {
        assert!(["owl", "parrot", "mole", "fox"].iter().all(|team| !text.contains(team)), "{text}");
    }
    let game = parse_csv(&lab.read("sheets/sheet.csv"))[0]["game"].clone();
    assert!(lab.read(&format!("sheets/{game}.txt")).contains("Olga: The river flooded"));

    lab.write("first.csv", format!("game,player,A,B,C,D,E\n{game},1,1,1,1,1,1\n{game},2,5,,,,\n{game},3,,,,,\n"));
    lab.write("second.csv", format!("Game;Player;a;b;c;d;e\n{game};1;2;2;2;2;4,5\n"));
    lab.divlab(&["werewolf", "rankings", "results/test", "first.csv", "second.csv"]).succeeds();
    let rows = lab.result("rankings.csv");
    for row in [
        "people (2 sheets),owl,1,1.500000,1.500000,1.500000,1.500000,2.750000,1.750000",
        "people (2 sheets),parrot,1,5.000000,,,,,",
        "j (model-labelled),parrot,1,2.000000,4.000000,3.000000,1.000000,2.000000,2.400000",
    ] {
        assert!(rows.lines().any(|line| line == row), "{rows}");
    }
    lab.edit("first.csv", ",5,", ",6,")
        .divlab(&["werewolf", "rankings", "results/test", "first.csv"])
        .fails(2, &["line 3", "`A` is `6`"]);
    assert_eq!(mock.requests().iter().filter(|request| request.inputs().is_empty()).count(), 1);
}
