//! `divlab werewolf serve`, on loopback.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Command, Stdio};

use itertools::Itertools;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use crate::lab::{CONFIG, Lab, Output, files_in, repository};
use crate::mock::Mock;

const TOKEN: &str = "CANARY123";

/// Ends with the test, however that ends.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

struct Server {
    lab: Lab,
    process: Process,
    stderr: BufReader<ChildStderr>,
    url: String,
    _vectors: Mock,
}

impl Server {
    /// `settings` are those of `[werewolf]`, and `tables` follow the remote player's.
    fn start(settings: &str, tables: &str, flags: &[&str]) -> Self {
        let (lab, vectors) = (Lab::empty(), Mock::good());
        let config = format!(
            "scenario = \"werewolf\"\nname = \"test\"\nseed = 1\n[werewolf]\n{settings}\n[[players]]\nname = \"guest\"\nremote = true\n{tables}\n"
        );
        lab.write(CONFIG, config).embed_with(&vectors);
        let mut command = lab.command(
            &[&["werewolf", "serve", CONFIG, "--listen", "127.0.0.1:0", "--token-env", "TOKEN"], flags].concat(),
        );
        let mut process = Process(command.env("TOKEN", TOKEN).stdout(Stdio::null()).spawn().unwrap());
        let (mut stderr, mut line) = (BufReader::new(process.0.stderr.take().unwrap()), String::new());
        // The first line says that the run is new.
        for _ in 0..2 {
            stderr.read_line(&mut line).unwrap();
        }
        let url = line.trim().split_once("\nListening on ").expect(&line).1.to_owned();
        Self { lab, process, stderr, url, _vectors: vectors }
    }

    fn connect(&self, headers: &[(&'static str, &str)]) -> Result<WebSocket<TcpStream>, u16> {
        connect(&self.url, headers)
    }

    /// Plays one game, saying `words` whenever it may talk. Returns the packets.
    fn play(&self, words: &str) -> Vec<Value> {
        play(self.connect(&[("authorization", &format!("Bearer {TOKEN}"))]).unwrap(), "us7", words)
    }

    fn finish(&mut self) -> Output {
        let mut stderr = String::new();
        self.stderr.read_to_string(&mut stderr).unwrap();
        Output { code: self.process.0.wait().unwrap().code(), stdout: String::new(), stderr }
    }
}

/// A refusal gives its HTTP status.
fn connect(url: &str, headers: &[(&'static str, &str)]) -> Result<WebSocket<TcpStream>, u16> {
    let mut request = url.into_client_request().unwrap();
    request.headers_mut().extend(
        headers.iter().map(|(name, value)| (tungstenite::http::HeaderName::from_static(name), value.parse().unwrap())),
    );
    let stream = TcpStream::connect(request.uri().authority().unwrap().as_str()).map_err(|_| 0_u16)?;
    match tungstenite::client(request, stream) {
        Ok((socket, _)) => Ok(socket),
        Err(tungstenite::HandshakeError::Failure(tungstenite::Error::Http(response))) => {
            Err(response.status().as_u16())
        }
        Err(_) => Err(0),
    }
}

fn play(mut socket: WebSocket<TcpStream>, name: &str, words: &str) -> Vec<Value> {
    let mut packets: Vec<Value> = Vec::new();
    while let Ok(Message::Text(text)) = socket.read() {
        packets.push(serde_json::from_str(&text).unwrap());
        let reply = match packets[packets.len() - 1]["request"].as_str().unwrap() {
            "NAME" => name,
            "TALK" => words,
            "VOTE" | "DIVINE" | "ATTACK" => "nobody",
            _ => continue,
        };
        drop(socket.send(Message::text(format!("{reply}\n"))));
    }
    packets
}

fn house_players() -> String {
    (1..=4).map(|n| format!("[[players]]\nname = \"house-{n}\"\nstrategy = \"bayes\"\n")).collect()
}

#[test]
fn an_agent_gets_the_contests_packets_and_only_its_own_secrets_and_its_games_replay() {
    let mut server = Server::start("games = 5", &house_players(), &[]);
    assert_eq!([server.connect(&[]).err(), server.connect(&[("authorization", "Bearer other")]).err()], [Some(401); 2]);
    assert_eq!(server.connect(&[("authorization", &format!("Bearer {TOKEN}")), ("origin", "null")]).err(), Some(403));

    let mut roles = Vec::new();
    for _ in 0..5 {
        let packets = server.play("Hello,\nyou.");
        let requests: Vec<&str> = packets.iter().map(|packet| packet["request"].as_str().unwrap()).collect();
        assert_eq!(requests[..9].join(" "), "NAME INITIALIZE DAILY_INITIALIZE TALK TALK TALK TALK TALK DAILY_FINISH");
        let (last, before) = packets[1..].split_last().unwrap();
        let (me, all_roles) = (last["info"]["agent"].as_str().unwrap(), &last["info"]["role_map"]);
        assert!(last["request"] == "FINISH" && all_roles.as_object().unwrap().len() == 5);
        for info in before.iter().map(|packet| &packet["info"]) {
            assert_eq!(info["role_map"], json!({me: all_roles[me]}));
            assert!(info.get("vote_list").is_none() && info.get("divine_result").is_none());
        }
        let heard = before.iter().flat_map(|packet| packet["talk_history"].as_array().into_iter().flatten());
        let heard: Vec<_> = heard.filter(|talk| talk["day"] == 0).map(|talk| talk["idx"].as_u64().unwrap()).collect();
        assert_eq!(heard, Vec::from_iter(0..9));
        assert_eq!(
            packets[3..8].iter().map(|packet| &packet["info"]["remain_count"]).collect::<Vec<_>>(),
            [4, 3, 2, 1, 0]
        );
        assert!(last["info"]["executed_agent"].is_string());
        roles.push(all_roles[me].as_str().unwrap().to_owned());
    }
    roles.sort();
    assert_eq!(roles, ["POSSESSED", "SEER", "VILLAGER", "VILLAGER", "WEREWOLF"]);
    let output = server.finish().succeeds().says(&["its token is missing or wrong"]);

    let lab = &server.lab;
    let said = lab.result("utterances.jsonl");
    assert!(said.contains(r#""team":"us""#) && said.contains("Hello,you."));
    lab.experiment(&["--offline"]).succeeds();
    assert_eq!(lab.result("utterances.jsonl"), said);
    assert!(
        !output.stderr.contains(TOKEN)
            && files_in(&lab.path("results")).values().all(|file| !String::from_utf8_lossy(file).contains(TOKEN))
    );
}

#[test]
fn a_token_may_be_in_the_url_and_a_forced_skip_uses_up_a_skip() {
    let mut server = Server::start("games = 1\nmax_skips = 2", &house_players(), &[]);
    let with_token = |token: &str| connect(&format!("{}?token={token}", server.url), &[]);
    assert_eq!(with_token("other").err(), Some(401));
    let packets = play(with_token(TOKEN).unwrap(), "us7", "ForceSkip");
    assert_eq!(packets[3..6].iter().map(|packet| &packet["info"]["remain_skip"]).collect::<Vec<_>>(), [2, 1, 0]);
    assert_eq!(packets[6]["request"], "DAILY_FINISH");
    server.finish().succeeds();
    assert!(!server.lab.result("logs/tournament-1.log").contains("ForceSkip"));
}

#[test]
fn remote_teams_can_be_members_of_the_voting_agent() {
    let tables = "[[players]]\nname = \"other\"\nremote = true\n[voting]\nmembers = [\"guest\", \"other\"]\n\
                  weightings = [\"weighted\"]\nprune_at = 1.0\n";
    let mut server = Server::start("games = 5\nrules = \"protocol\"", &format!("{tables}{}", house_players()), &[]);
    let url = format!("{}?token={TOKEN}", server.url);
    let teams = [("guest", "COMINGOUT ANY SEER"), ("other", "COMINGOUT ANY VILLAGER")];
    // A team may be needed twice in a game: for its own seat, and as a member.
    let agents = teams.into_iter().flat_map(|team| [(team, 1), (team, 2)]).map(|((team, words), number)| {
        let url = url.clone();
        std::thread::spawn(move || {
            let games = std::iter::from_fn(|| Some(play(connect(&url, &[]).ok()?, &format!("{team}{number}"), words)));
            games.filter(|packets| packets.len() > 1).collect::<Vec<_>>()
        })
    });
    let agents: Vec<_> = agents.collect();
    server.finish().succeeds().says(&["15 games"]);
    for packets in agents.into_iter().flat_map(|agent| agent.join().unwrap()) {
        assert!(packets[1]["request"] == "INITIALIZE" && packets.last().unwrap()["request"] == "FINISH");
    }

    let lab = &server.lab;
    let said = lab.rows("utterances.jsonl");
    let words_of = |team: &str| {
        let own = said.iter().filter(|row| row["team"] == team);
        own.map(|row| row["text"].as_str().unwrap()).sorted().dedup().collect::<Vec<_>>()
    };
    assert!(teams.iter().all(|(team, words)| words_of(team) == [*words]));
    assert_eq!(words_of("voting (unweighted)"), teams.map(|(_, words)| words));
    lab.experiment(&["--offline"]).succeeds();
    assert_eq!(lab.rows("utterances.jsonl"), said);
}

#[test]
fn a_message_over_the_limit_aborts_its_game_and_the_next_is_played() {
    let mut server = Server::start("games = 2", &house_players(), &[]);
    server.play(&"x".repeat(70_000));
    server.play("Over");
    server.finish().fails(1, &["tournament-1 aborted, since `us7`", "over 64 KiB"]);
    assert!(
        server.lab.result("logs/tournament-1.log").ends_with("NONE\n")
            && server.lab.csv("standings.csv").iter().all(|row| row["games"] == "1")
    );
}

/// Five agents, of which the last has `fault`. Returns what the first printed.
fn with_contest_client(games: usize, fault: &[&str]) -> (Server, Output, String) {
    let python =
        std::env::var("DIVLAB_TEST_PYTHON").expect("DIVLAB_TEST_PYTHON names a Python that has aiwolf-nlp-common");
    let mut server = Server::start(
        &format!("games = {games}"),
        "",
        &["--timeout", if fault.is_empty() { "60" } else { "1" }, "--response-timeout", "5"],
    );
    let mut agents = ["a1", "b1", "c1", "d1", "e1"].map(|name| {
        let mut command = Command::new(&python);
        command.arg(repository("scripts/werewolf_agent.py")).args([&server.url, name]).args(if name == "e1" {
            fault
        } else {
            &[]
        });
        Process(
            command.env("WEREWOLF_TOKEN", TOKEN).env("no_proxy", "127.0.0.1").stdout(Stdio::piped()).spawn().unwrap(),
        )
    });
    let (output, mut printed) = (server.finish(), String::new());
    agents[0].0.stdout.take().unwrap().read_to_string(&mut printed).unwrap();
    (server, output, printed)
}

#[test]
#[ignore = "needs Python with aiwolf-nlp-common, in DIVLAB_TEST_PYTHON; .ci/run runs it"]
fn five_agents_on_the_contest_client_finish_their_games() {
    let (server, output, printed) = with_contest_client(5, &[]);
    output.succeeds();
    assert!(
        server
            .lab
            .csv("win_rates.csv")
            .iter()
            .all(|row| row["seats"] == if row["role"] == "VILLAGER" { "2" } else { "1" })
    );
    let talks = server.lab.result("logs/tournament-1.log").matches(",talk,").count();
    assert_eq!(printed.lines().next().unwrap(), format!(r#"{{"heard": {talks}, "known": 1, "revealed": 5}}"#));
}

#[test]
#[ignore = "needs Python with aiwolf-nlp-common, in DIVLAB_TEST_PYTHON; .ci/run runs it"]
fn on_the_contest_client_a_late_agent_forfeits_and_a_silent_or_gone_one_aborts_the_game() {
    std::thread::scope(|scope| {
        for (fault, phrase) in [("hang", "did not answer in time"), ("disconnect", "it disconnected")] {
            scope.spawn(move || {
                let (_, output, printed) = with_contest_client(1, &["--fault", fault]);
                output.fails(1, &["aborted, since `e1`", phrase]);
                assert!(printed.contains("\"revealed\": 5"), "the others were not told of the end");
            });
        }
        let (server, output, _) = with_contest_client(1, &["--fault", "ignore-one"]);
        output.succeeds().says(&["lost 1 action"]);
        assert_eq!(server.lab.result("logs/tournament-1.log").matches(",Skip\n").count(), 1);
    });
}
