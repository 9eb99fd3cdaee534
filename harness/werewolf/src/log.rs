//! The contest's log format: comma-separated rows with no header and no quoting.

use std::collections::BTreeMap;
use std::fmt;

use crate::{Event, Game, Living, MAX_SEATS, Role, Seat, Side, Species, Speech, Talk};

const MAX_DAY: usize = 100;

/// A game, and who played it.
#[derive(Debug, Clone, PartialEq)]
pub struct Log {
    /// What happened.
    pub game: Game,
    /// By seat, the name that each connected with.
    pub connections: Vec<String>,
    /// By seat, the name that each went by in the game.
    pub names: Vec<String>,
}

/// Why a log cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct Damage {
    /// From 1.
    pub line: usize,
    /// What is wrong there.
    pub problem: String,
}

/// A connection's name without its trailing digits.
pub fn team_of(connection: &str) -> &str {
    Some(connection.trim_end_matches(|c: char| c.is_ascii_digit()))
        .filter(|team| !team.is_empty())
        .unwrap_or(connection)
}

impl Log {
    /// Reads one whole game, of any size. Talk that parses as the protocol is kept as such.
    ///
    /// # Errors
    ///
    /// If a row is malformed or contradicts the others, or the log has no result.
    pub fn parse(text: &str) -> Result<Self, Damage> {
        // Logs from 2026 on end every talk with a timestamp.
        let mut talks = text.lines().filter(|row| matches!(row.split(',').nth(1), Some("talk" | "whisper")));
        let has_timestamps = talks.all(|row| {
            row.split(',')
                .skip(6)
                .last()
                .is_some_and(|end| end.trim().len() >= 10 && end.trim().bytes().all(|byte| byte.is_ascii_digit()))
        });
        let mut reader = Reader { has_timestamps, ..Reader::default() };
        let mut last = 1;
        for (line, row) in (1..).zip(text.lines()).filter(|(_, row)| !row.trim().is_empty()) {
            reader.read(row).map_err(|problem| Damage { line, problem })?;
            last = line;
        }
        reader.finish().map_err(|problem| Damage { line: last, problem })
    }
}

#[derive(Default)]
struct Reader {
    has_timestamps: bool,
    players: BTreeMap<Seat, Player>,
    day: Option<usize>,
    events: Vec<Event>,
    has_result: bool,
}

struct Player {
    role: Role,
    connection: String,
    name: String,
}

impl Reader {
    fn read(&mut self, row: &str) -> Result<(), String> {
        let number = |cell: &str| cell.trim().parse::<usize>().map_err(|_| format!("`{}` is no number", short(cell)));
        let among = |players: usize, cell: &str| {
            let number = number(cell)?;
            let seat = Seat::first(players).find(|seat| seat.number() == number);
            seat.ok_or_else(|| format!("there is no player {number} in a game of {players}"))
        };
        // The status rows come first, and tell how many play.
        let players = self.players.len();
        let seat = |cell: &str| among(players, cell);
        let cells: Vec<&str> = row.trim_end().splitn(6, ',').collect();
        let day = number(cells[0])?;
        if self.has_result {
            return Err("a row follows the result; keep each game in a file of its own".to_owned());
        }
        if Some(day) != self.day {
            if day != self.day.map_or(0, |day| day + 1) || day > MAX_DAY {
                return Err(format!("day {day} is out of order"));
            }
            self.day = Some(day);
            self.events.push(Event::Day(day));
        }

        let event = match cells[1..] {
            // Some of the contest's logs leave the state empty. The deaths tell it anyway.
            ["status", player, role, "ALIVE" | "DEAD" | "", names] => {
                let seat = among(MAX_SEATS, player)?;
                let role = Role::named(role).ok_or_else(|| format!("`{}` is no role of the contest", short(role)))?;
                let mut names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
                let connection = names.next().ok_or("the player has no name")?.to_owned();
                let name = names.next().map_or(seat.to_string(), str::to_owned);
                let is_same = self.players.entry(seat).or_insert(Player { role, connection, name }).role == role;
                return if is_same { Ok(()) } else { Err(format!("player {player} has had another role")) };
            }
            [kind @ ("talk" | "whisper"), index, turn, player, text] => {
                let text = text.rsplit_once(',').filter(|_| self.has_timestamps).map_or(text, |(text, _)| text);
                let seat = seat(player)?;
                let speech = Some(Speech::of(text, seat, true))
                    .filter(Speech::is_utterance)
                    .unwrap_or_else(|| Speech::of(text, seat, false));
                let talk = Talk { index: number(index)?, turn: number(turn)?, seat, speech };
                if kind == "talk" { Event::Talk(talk) } else { Event::Whisper(talk) }
            }
            ["vote", voter, target] => Event::Vote { voter: seat(voter)?, target: seat(target)? },
            ["execute", player, _] => Event::Execution(seat(player)?),
            ["divine", seer, target, found] => {
                let found = Species::named(found).ok_or("a divination finds HUMAN or WEREWOLF")?;
                Event::Divination { seer: seat(seer)?, target: seat(target)?, found }
            }
            ["attackVote", werewolf, target] => Event::AttackVote { werewolf: seat(werewolf)?, target: seat(target)? },
            ["attack", "-1", "true" | "false"] | ["attack", _, "false"] => Event::Attack(None),
            ["attack", target, "true"] => Event::Attack(Some(seat(target)?)),
            ["guard", bodyguard, target, _] => Event::Guard { bodyguard: seat(bodyguard)?, target: seat(target)? },
            ["result", _, _, side @ ("VILLAGER" | "WEREWOLF" | "NONE")] => {
                // The result is dated the day after the last.
                self.events.pop_if(|event| matches!(event, Event::Day(_)));
                self.has_result = true;
                let winner = [Side::Villager, Side::Werewolf].into_iter().find(|known| known.to_string() == side);
                self.events.extend(winner.map(Event::Victory));
                return Ok(());
            }
            _ => return Err(format!("`{}` is no row of a contest log", short(row))),
        };
        self.events.push(event);
        Ok(())
    }

    fn finish(self) -> Result<Log, String> {
        if !self.has_result {
            return Err("the log ends without a result, so it may be cut short".to_owned());
        }
        if let Some(seat) = Seat::first(self.players.len()).find(|seat| !self.players.contains_key(seat)) {
            return Err(format!("player {} has no status row", seat.number()));
        }
        let game = Game { roles: self.players.values().map(|player| player.role).collect(), events: self.events };
        if !game.roles.contains(&Role::Werewolf) {
            return Err("no player is a werewolf".to_owned());
        }
        let is_wiped_out = survivors(&game, Species::Werewolf) == 0;
        if game.winner().is_some_and(|side| (side == Side::Villager) != is_wiped_out) {
            return Err("the result does not follow from the executions".to_owned());
        }
        let (connections, names) = self.players.into_values().map(|player| (player.connection, player.name)).unzip();
        Ok(Log { game, connections, names })
    }
}

fn survivors(game: &Game, species: Species) -> usize {
    let alive = game.survivors();
    game.seats().filter(|&seat| alive[seat] && game.roles[seat].species() == species).count()
}

fn short(text: &str) -> String {
    text.chars().take(40).collect()
}

impl fmt::Display for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let roles = &self.game.roles;
        let statuses = |f: &mut fmt::Formatter<'_>, day: usize, alive: Living| {
            self.game.seats().try_for_each(|seat| {
                let [connection, name] =
                    [&self.connections, &self.names].map(|names| names[seat].replace([',', '\n', '\r'], " "));
                let status = if alive[seat] { "ALIVE" } else { "DEAD" };
                writeln!(f, "{day},status,{},{},{status},{connection},{name}", seat.number(), roles[seat])
            })
        };
        let mut last_day = 0;
        for (day, alive, event) in self.game.timeline() {
            last_day = day;
            match event {
                Event::Day(_) => statuses(f, day, alive)?,
                Event::Talk(Talk { index, turn, seat, speech }) => {
                    writeln!(f, "{day},talk,{index},{turn},{},{speech}", seat.number())?
                }
                Event::Whisper(Talk { index, turn, seat, speech }) => {
                    writeln!(f, "{day},whisper,{index},{turn},{},{speech}", seat.number())?
                }
                Event::Guard { bodyguard, target } => {
                    writeln!(f, "{day},guard,{},{},{}", bodyguard.number(), target.number(), roles[*target])?
                }
                Event::Vote { voter, target } => writeln!(f, "{day},vote,{},{}", voter.number(), target.number())?,
                Event::Execution(seat) => writeln!(f, "{day},execute,{},{}", seat.number(), roles[*seat])?,
                Event::Divination { seer, target, found } => {
                    writeln!(f, "{day},divine,{},{},{found}", seer.number(), target.number())?
                }
                Event::AttackVote { werewolf, target } => {
                    writeln!(f, "{day},attackVote,{},{}", werewolf.number(), target.number())?
                }
                Event::Attack(target) => {
                    writeln!(f, "{day},attack,{},true", target.map_or(-1, |target| target.number() as i32))?
                }
                Event::Victory(_) => {}
            }
        }
        let day = last_day + usize::from(!self.game.events.is_empty());
        statuses(f, day, self.game.survivors())?;
        let count = |species| survivors(&self.game, species);
        let winner = self.game.winner().map_or("NONE".to_owned(), |side| side.to_string());
        writeln!(f, "{day},result,{},{},{winner}", count(Species::Human), count(Species::Werewolf))
    }
}
