//! One remote agent, in the wire protocol of the AIWolf contest's natural-language division. Every packet is made from
//! the seat's own view, apart from the last, which reveals the roles.

use std::time::Duration;

use divlab_werewolf::{Choice, Event, Game, Request, Role, Rules, SEATS, Seat, Speech, View};
use futures::{FutureExt, SinkExt, StreamExt};
use serde_json::{Map, Value, json};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::lobby::{MAX_MESSAGE_BYTES, Serving};
use crate::text::is_label;

/// What the contest's server adds to the time that it announces.
const GRACE: Duration = Duration::from_secs(5);

pub(super) struct Connection {
    pub name: String,
    socket: WebSocketStream<TcpStream>,
    serving: Serving,
    /// How many of its view's events it has been sent as talk.
    sent: usize,
    /// Why it can play no further. That shows when it is next asked for something, so the dead may leave.
    failure: Option<String>,
}

impl Connection {
    pub async fn greet(socket: WebSocketStream<TcpStream>, serving: Serving) -> Result<Self, String> {
        let mut connection = Self { name: String::new(), socket, serving, sent: 0, failure: None };
        connection.send(&json!({"request": "NAME"})).await;
        let name = timeout(connection.serving.response_timeout, connection.receive())
            .await
            .map_err(|_| "it gave no name in time")??;
        if !is_label(&name) {
            return Err("its name is not one short line of text".to_owned());
        }
        Ok(Self { name, ..connection })
    }

    /// Also drops what it has sent unasked, which would otherwise pass for its next answer.
    pub fn is_open(&mut self) -> bool {
        for _ in 0..100 {
            match self.receive().now_or_never() {
                None => break,
                Some(Ok(_)) => {}
                Some(Err(reason)) => {
                    self.failure = Some(reason);
                    return false;
                }
            }
        }
        true
    }

    /// Its answer, or `None` if none is needed or it has forfeited this one by being slow.
    pub async fn exchange(
        &mut self,
        view: &View,
        request: Request,
        game_id: &str,
        rules: &Rules,
    ) -> Result<Option<String>, String> {
        let mut packet = json!({"info": info(view, game_id, rules)});
        packet["request"] = match request {
            Request::DayStart => {
                packet["setting"] = setting(rules, &self.serving);
                if view.day == 0 {
                    self.send(&json!({"request": "INITIALIZE", "info": packet["info"], "setting": packet["setting"]}))
                        .await;
                }
                "DAILY_INITIALIZE"
            }
            Request::Talk => {
                packet["info"]["remain_count"] = view.talks_left.into();
                "TALK"
            }
            Request::DayEnd => "DAILY_FINISH",
            Request::Choose(Choice::Vote) => "VOTE",
            Request::Choose(Choice::Divine) => "DIVINE",
            Request::Choose(Choice::Attack) => "ATTACK",
        }
        .into();
        if matches!(request, Request::Talk | Request::DayEnd) {
            packet["talk_history"] =
                view.events[self.sent..].iter().filter_map(|event| talk(event, view.day)).collect();
            self.sent = view.events.len();
        }
        if view.role == Role::Werewolf && matches!(request, Request::DayEnd | Request::Choose(Choice::Attack)) {
            packet["whisper_history"] = json!([]);
        }
        self.is_open();
        self.send(&packet).await;
        if matches!(request, Request::DayStart | Request::DayEnd) { Ok(None) } else { self.answer().await }
    }

    pub async fn finish(mut self, seat: Seat, game: &Game, game_id: &str) {
        let is_dead =
            |seat| game.events.iter().any(|event| [Event::Execution(seat), Event::Attack(Some(seat))].contains(event));
        let info = json!({
            "game_id": game_id,
            "day": game.timeline().last().map_or(0, |(day, ..)| day + 1),
            "agent": seat.to_string(),
            "status_map": statuses(Seat::ALL.map(|seat| !is_dead(seat))),
            "role_map": Map::from_iter(Seat::ALL.map(|seat| (seat.to_string(), json!(game.roles[seat])))),
        });
        self.send(&json!({"request": "FINISH", "info": info})).await;
        drop(timeout(GRACE, self.socket.close(None)).await);
    }

    async fn answer(&mut self) -> Result<Option<String>, String> {
        let Serving { action_timeout, response_timeout, .. } = self.serving;
        if let Ok(answer) = timeout(action_timeout + GRACE, self.receive()).await {
            return answer.map(Some);
        }
        self.send(&json!({"request": "NAME"})).await;
        // A slow agent first sends the answer that it was working on.
        let gives_name =
            async { Ok::<_, String>(self.receive().await? == self.name || self.receive().await? == self.name) };
        match timeout(response_timeout, gives_name).await {
            Ok(Ok(true)) => Ok(None),
            Ok(Err(reason)) => Err(reason),
            _ => Err("it did not answer in time, nor give its name when asked".to_owned()),
        }
    }

    async fn send(&mut self, packet: &Value) {
        let sent = timeout(self.serving.response_timeout, self.socket.send(Message::text(packet.to_string()))).await;
        if !matches!(sent, Ok(Ok(()))) {
            self.failure.get_or_insert_with(|| "it disconnected".to_owned());
        }
    }

    async fn receive(&mut self) -> Result<String, String> {
        self.failure.clone().map_or(Ok(()), Err)?;
        loop {
            match self.socket.next().await {
                Some(Ok(message @ (Message::Text(_) | Message::Binary(_)))) => {
                    return Ok(String::from_utf8_lossy(&message.into_data())
                        .replace(['\n', '\r'], "")
                        .trim()
                        .to_owned());
                }
                Some(Ok(Message::Ping(_) | Message::Pong(_) | Message::Frame(_))) => {}
                Some(Err(Error::Capacity(_))) => {
                    return Err(format!("it sent a message of over {} KiB", MAX_MESSAGE_BYTES >> 10));
                }
                _ => return Err("it disconnected".to_owned()),
            }
        }
    }
}

fn statuses(alive: [bool; SEATS]) -> Value {
    Map::from_iter(Seat::ALL.map(|seat| (seat.to_string(), json!(if alive[seat] { "ALIVE" } else { "DEAD" })))).into()
}

fn info(view: &View, game_id: &str, rules: &Rules) -> Value {
    let me = view.seat.to_string();
    let mut info = json!({
        "game_id": game_id, "day": view.day, "agent": me, "status_map": statuses(view.alive),
        "role_map": {&me: view.role},
    });
    let Some(day) = view.day.checked_sub(1) else { return info };
    let vote =
        |voter: Seat, target: Seat| json!({"day": day, "agent": voter.to_string(), "target": target.to_string()});
    let mut votes: Vec<Value> = Vec::new();
    for event in view.events.chunk_by(|_, next| !matches!(next, Event::Day(_))).nth(day).into_iter().flatten() {
        match *event {
            Event::Execution(seat) => info["executed_agent"] = seat.to_string().into(),
            Event::Attack(Some(seat)) => info["attacked_agent"] = seat.to_string().into(),
            Event::Divination { target, found, .. } => {
                info["divine_result"] = json!({"day": day, "agent": me, "target": target.to_string(), "result": found});
            }
            Event::AttackVote { werewolf, target } if rules.has_public_votes => {
                info["attack_vote_list"] = json!([vote(werewolf, target)])
            }
            Event::Vote { voter, target } if rules.has_public_votes => {
                // A second ballot replaces the first.
                votes.retain(|earlier| earlier["agent"] != voter.to_string());
                votes.push(vote(voter, target));
                info["vote_list"] = json!(votes);
            }
            _ => {}
        }
    }
    info
}

fn talk(event: &Event, day: usize) -> Option<Value> {
    let Event::Talk(talk) = event else { return None };
    Some(json!({
        "idx": talk.index, "day": day, "turn": talk.turn, "agent": talk.seat.to_string(),
        "text": talk.speech.to_string(), "skip": talk.speech == Speech::Skip, "over": talk.speech == Speech::Over,
    }))
}

fn setting(rules: &Rules, serving: &Serving) -> Value {
    let max_length = rules.max_length.map_or(
        json!({}),
        |length| json!({"count_in_word": false, "count_spaces": true, "base_length": length, "mention_length": length}),
    );
    json!({
        "agent_count": SEATS,
        "role_num_map": {"WEREWOLF": 1, "POSSESSED": 1, "SEER": 1, "VILLAGER": 2, "BODYGUARD": 0, "MEDIUM": 0},
        "vote_visibility": rules.has_public_votes,
        "talk": {
            "max_count": {"per_agent": rules.talks_per_day, "per_day": rules.turns_per_day},
            "max_length": max_length,
            "max_skip": rules.max_skips.unwrap_or(rules.turns_per_day),
        },
        "whisper": {"max_count": {"per_agent": 0, "per_day": 0}, "max_length": {}, "max_skip": 0},
        "vote": {"max_count": rules.revotes + 1, "allow_self_vote": true},
        "attack_vote": {"max_count": 1, "allow_self_vote": false, "allow_no_target": true},
        "timeout": {
            "action": serving.action_timeout.as_millis() as u64,
            "response": serving.response_timeout.as_millis() as u64,
        },
    })
}
