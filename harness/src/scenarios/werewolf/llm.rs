//! A model in a seat. It keeps nothing between requests: its summaries are asked for again, and the journal has them.

use divlab_llm::{Address, AskError, Message};
use divlab_werewolf::{Action, Event, Request, Role, Seat, Speech, View};
use serde_json::{Value, json};

use super::tournament::{LlmPlayer, PlayerOptions, Tournament};
use super::words;
use crate::models::Models;
use crate::models::schema::one_of;

/// One request to one player.
struct Turn<'a> {
    player: &'a LlmPlayer,
    tournament: &'a Tournament,
    models: &'a Models,
    view: &'a View,
    address: Address,
}

impl LlmPlayer {
    /// `address` names the game and the player.
    pub(super) async fn act(
        &self,
        view: &View,
        request: Request,
        address: Address,
        tournament: &Tournament,
        models: &Models,
    ) -> Result<Action, AskError> {
        let address = address.with("model", self.speaker.name.as_str()).with("seat", view.seat.number());
        Turn { player: self, tournament, models, view, address }.act(request).await
    }
}

impl Turn<'_> {
    async fn act(&self, request: Request) -> Result<Action, AskError> {
        let (view, PlayerOptions { language, analyse, .. }) = (self.view, &self.player.options);
        let choice = match request {
            Request::DayStart | Request::DayEnd => return Ok(Action::Pass),
            Request::Talk => None,
            Request::Choose(choice) => Some(choice),
        };
        let step = choice.map_or("talk", words::step);
        let address = self.address.with("event", view.events.len()).with("step", step);
        let game = self.game().await?;
        let mut notes = String::new();
        if *analyse {
            let thoughts = self
                .text(
                    &address.with("before", "analysis"),
                    "analyse",
                    &[("game", &game)],
                    json!({"text": self.player.speaker.sentence()}),
                )
                .await?;
            notes = format!("{} {thoughts}", language.pick("Your private notes:", "あなたのメモ:"));
        }

        let names: Vec<String> = view.others().map(|seat| seat.to_string()).collect();
        let others = names.join(language.pick(", ", "、"));
        let task = if self.tournament.is_lively() {
            words::task_of(view, *language)
        } else {
            words::task(view.day, *language).to_owned()
        };
        let values = [
            ("game", &*game),
            ("notes", &notes),
            ("others", &others),
            ("task", &task),
            ("choice", choice.map_or("", |choice| words::choice(choice, *language))),
        ];
        if choice.is_some() {
            let properties = json!({"target": {"type": "string", "enum": names}});
            let request = self.player.speaker.request("target", self.messages("choose", &values), properties, 1);
            let target = |reply: &Value| {
                let seat = reply["target"].as_str().and_then(|name| Seat::named(name.trim()));
                seat.ok_or_else(|| "the reply is no usable target".to_owned())
            };
            return self.models.ask(&address, &request, target).await.map(Action::Target);
        }
        let is_protocol = self.tournament.rules.is_protocol;
        let speaker = &self.player.speaker;
        let fields = match (is_protocol, self.tournament.is_lively(), view.day) {
            (true, ..) => json!({"text": one_of("string", sentences(view))}),
            (_, false, _) => json!({"text": speaker.sentence()}),
            (_, true, 0) => json!({"text": speaker.contest_talk()}),
            // A small model that has not settled on a suspect says only that it will keep watching.
            _ => json!({"suspect": one_of("string", names), "text": speaker.contest_talk()}),
        };
        Ok(Action::Say(Speech::of(&self.text(&address, "talk", &values, fields).await?, view.seat, is_protocol)))
    }

    /// What the seat knows, line by line.
    async fn game(&self) -> Result<String, AskError> {
        let PlayerOptions { language, summary, .. } = self.player.options;
        let names = Seat::ALL.map(|seat| seat.to_string());
        let lines = |events: &mut dyn Iterator<Item = &Event>| {
            events.filter_map(|event| words::line(event, &names, language)).collect::<Vec<_>>().join("\n")
        };
        let mut days = Vec::new();
        for (day, events) in self.view.events.chunk_by(|_, next| !matches!(next, Event::Day(_))).enumerate() {
            let whole = lines(&mut events.iter());
            days.push(if summary && day < self.view.day {
                let address = self.address.with("day", day).with("step", "summary");
                let summary = self
                    .text(&address, "summary", &[("game", &whole)], json!({"text": self.player.speaker.sentence()}))
                    .await?;
                let facts = lines(&mut events.iter().filter(|event| !matches!(event, Event::Talk(_))));
                format!("{facts}\n{} {summary}", language.pick("Your summary of the talk:", "話し合いの要約:"))
            } else {
                whole
            });
        }
        Ok(days.join("\n\n"))
    }

    async fn text(
        &self,
        address: &Address,
        prompt: &str,
        values: &[(&str, &str)],
        fields: Value,
    ) -> Result<String, AskError> {
        let request = self.player.speaker.request(
            "text",
            self.messages(prompt, values),
            fields,
            if prompt == "talk" { 1 } else { 2 },
        );
        let text = |reply: &Value| {
            let text = reply["text"].as_str().ok_or("the reply is no usable text")?;
            Ok(text.split_whitespace().collect::<Vec<_>>().join(" "))
        };
        self.models.ask(address, &request, text).await
    }

    fn messages(&self, prompt: &str, values: &[(&str, &str)]) -> Vec<Message> {
        let PlayerOptions { language, persona, .. } = &self.player.options;
        let name = self.view.seat.to_string();
        let values =
            [values, &[("name", &name), ("role", words::role(self.view.role, *language)), ("persona", persona)]]
                .concat();
        // Empty notes would leave a gap.
        let fill = |stem| {
            self.tournament
                .templates
                .fill(&language.file(stem), &values)
                .replace("\n\n\n\n", "\n\n")
                .trim_end()
                .to_owned()
        };
        vec![Message::system(fill("system")), Message::user(fill(prompt))]
    }
}

/// The simple sentences of the protocol, among which a model chooses.
fn sentences(view: &View) -> Vec<String> {
    let mut sentences = vec!["Skip".to_owned(), "Over".to_owned()];
    sentences.extend(Role::OF_FIVE.map(|role| format!("COMINGOUT {} {role}", view.seat)));
    for seat in Seat::ALL.into_iter().filter(|&seat| seat != view.seat) {
        sentences.extend(["HUMAN", "WEREWOLF"].map(|species| format!("DIVINED {seat} {species}")));
        sentences.extend(Role::OF_FIVE.map(|role| format!("ESTIMATE {seat} {role}")));
        sentences.extend(view.alive[seat].then(|| format!("VOTE {seat}")));
    }
    sentences
}
