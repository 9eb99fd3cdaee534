//! From games to the files of a run folder, and to what is printed of them.

use std::path::PathBuf;

use divlab_werewolf::Event;

use super::{logs, sheets};
use crate::analysis::report::scenario::{Page, Section};
use crate::analysis::werewolf::talk::{self, Utterance};
use crate::analysis::werewolf::{finished, rankings, standings, transcripts};
use crate::analysis::{Encoder, TextTable, cells};
use crate::commands::experiment::methods;
use crate::config::werewolf::Config;
use crate::error::Result;
use crate::folder::{REPORT, REPORT_DATA, RunFolder, remove};
use crate::generate::Accounts;
use crate::scenarios::werewolf::ranking::Ranks;
use crate::scenarios::werewolf::{Ensemble, Kind, Played, Player, Results, Stage, Stop};
use crate::terminal::{self, count};

const FIGURES: [&str; 2] = ["win-rates", "talk"];
const MEMBERS: &str = "members.csv";
const AGREEMENT: &str = "member_agreement.csv";
const TALK: &str = "talk.csv";
const RANKINGS: &str = "rankings.csv";

/// With fewer games for a team, a win rate's interval is wider than ±10 points.
const FEW_GAMES: u64 = 100;

/// All that needs no embedder. What follows from other games is removed.
pub fn write_games(folder: &RunFolder, results: &Results, utterances: &[Utterance]) -> Result<Vec<PathBuf>> {
    let file = |name: &str| folder.path().join(name);
    let figures =
        FIGURES.iter().flat_map(|name| ["svg", "png"].map(|end| folder.figures().join(format!("{name}.{end}"))));
    [MEMBERS, AGREEMENT, TALK, RANKINGS, REPORT, REPORT_DATA]
        .map(file)
        .into_iter()
        .chain(figures)
        .try_for_each(|path| remove(&path))?;

    let [said, win_rates] = ["utterances.jsonl", "win_rates.csv"].map(file);
    talk::write_utterances(&said, utterances)?;
    standings::write_win_rates(&win_rates, &results.stages)?;
    standings::write_standings(&file("standings.csv"), &results.stages)?;
    standings::write_games(&file("games.csv"), &results.stages)?;
    results
        .ensemble
        .iter()
        .try_for_each(|ensemble| standings::write_members(&file(MEMBERS), &file(AGREEMENT), ensemble))?;
    let played = results.stages.iter().flat_map(|stage| &stage.games).filter(|game| !game.is_imported);
    let log = |game: &Played| {
        (
            file("logs").join(format!("{}.log", game.id.replace(|c: char| !c.is_alphanumeric() && c != '-', "_"))),
            game.log.to_string(),
        )
    };
    logs::replace_all(&file("logs"), played.filter(|game| game.stop != Some(Stop::Unfinished)).map(log))?;
    Ok(vec![said, win_rates])
}

pub struct Findings<'a> {
    pub results: &'a Results,
    pub utterances: &'a [Utterance<'a>],
    /// The judge's.
    pub ranks: Vec<Ranks>,
    /// They have embedded the utterances in prose.
    pub encoders: &'a [Encoder],
    /// What keeps the run from being complete.
    pub lacks: Vec<String>,
}

impl Findings<'_> {
    pub fn write(self, config: &Config, folder: &RunFolder, accounts: &Accounts) -> Result<Vec<PathBuf>> {
        let Self { results, utterances, encoders, .. } = self;
        let (size, prose) = (config.set_size, Vec::from_iter(utterances.iter().filter(|utterance| utterance.is_prose)));
        let (mut groups, mut likeness) = (Vec::new(), Vec::new());
        for encoder in encoders {
            likeness.push(talk::likeness(&prose, encoder)?);
            groups.extend(talk::groups(&prose, &likeness[likeness.len() - 1], encoder, size)?);
        }
        let sheets = sheets::stored(folder)?;
        let mut ranked =
            rankings::of(&format!("people ({})", count(sheets.len(), "sheet")), &sheets.concat(), finished(results));
        ranked.extend(config.judge.iter().flat_map(|judge| {
            rankings::of(&format!("{} (model-labelled)", judge.speaker.name), &self.ranks, finished(results))
        }));
        if !groups.is_empty() {
            talk::write(&folder.path().join(TALK), &groups, size)?;
        }
        if !ranked.is_empty() {
            rankings::write(&folder.path().join(RANKINGS), &ranked)?;
        }

        // Calibration and pruning only prepare the voting agent.
        let main: Vec<&Stage> = results.stages.iter().skip(if results.ensemble.is_some() { 2 } else { 0 }).collect();
        let texts: Vec<&str> = prose.iter().map(|utterance| utterance.text.as_str()).collect();
        let mut caveats = caveats(config, &main);
        caveats
            .extend(encoders.iter().flat_map(|encoder| encoder.doubts(&texts, "utterance")).map(|doubt| doubt + "."));
        let kept = || {
            results
                .stages
                .iter()
                .flat_map(|stage| &stage.games)
                .filter(|game| !game.log.game.events.iter().all(|event| matches!(event, Event::Day(_))))
        };
        let transcripts = transcripts::of(kept(), utterances, likeness.first().map_or(&[], Vec::as_slice));
        let games: usize = results.stages.iter().map(|stage| stage.finished).sum();
        let shown = format!("{} of the run's games, with their secrets.", transcripts.len());

        let mut sections = vec![Section {
            title: "Win rates",
            paragraphs: vec![
                "Macro is wins over seats taken, with Wilson's 95% interval. Micro is the mean of the four roles' rates, and Micro2 counts \
                 the villager's twice. These are the contest's names, which reverse the usual ones. Each role's interval is in win_rates.csv."
                    .to_owned(),
            ],
            figure: standings::figure(&main).map(|figure| (FIGURES[0], figure)),
            tables: results.stages.iter().map(standings::table).collect(),
            ..Section::default()
        }];
        sections.extend(results.ensemble.as_ref().map(voting).transpose()?);
        sections.extend([
            Section {
                title: "Talk",
                paragraphs: vec![format!(
                    "A set is what one player says in one game or, by day, what all say on one day of one game. Its score is the mean Vendi \
                     Score of {size} of its utterances, from 1 to {size}; smaller sets are left out, and intervals are over games. An utterance \
                     repeats or echoes if it copies an earlier one of its game, or has a cosine of 0.9 or more to it. Appeals to the dead \
                     are found by cue words, so read them. The contest's server does not log votes at the dead."
                )],
                figure: talk::figure(&groups, size).map(|figure| (FIGURES[1], figure)),
                tables: talk::tables(&groups, size),
                ..Section::default()
            },
            Section { title: "Rankings", tables: vec![rankings::table(&ranked)], ..Section::default() },
            Section { title: "Games", paragraphs: vec![shown], transcripts, ..Section::default() },
            settings(config, accounts, encoders),
        ]);

        let printed =
            main.iter().map(|stage| standings::table(stage)).chain(talk::tables(&groups, size).into_iter().take(1));
        for table in printed.chain([rankings::table(&ranked)]).filter(|table| !table.rows.is_empty()) {
            terminal::print(table.for_terminal() + "\n");
        }
        results.ensemble.iter().try_for_each(|ensemble| describe(ensemble).map(terminal::print))?;
        caveats.iter().for_each(terminal::note);
        let warnings =
            caveats.into_iter().chain(self.lacks).chain(accounts.suspicions.raised.iter().cloned()).collect();
        Page {
            name: config.setup.name.clone(),
            summary: format!("{} of five-player werewolf.", count(games, "game")),
            warnings,
            sections,
        }
        .write(folder)
    }
}

fn caveats(config: &Config, stages: &[&Stage]) -> Vec<String> {
    let fewest = stages.iter().flat_map(|stage| stage.standings.values()).map(|standing| standing.total.games).min();
    let forfeits: usize = stages.iter().flat_map(|stage| &stage.games).map(|game| game.forfeits).sum();
    let rule_based = config.plan.players.iter().filter(|player| matches!(player.kind, Kind::Rule { .. })).count();
    let caveats = [
        fewest.filter(|&fewest| fewest < FEW_GAMES).map(|fewest| {
            format!("Some team has played only {}, so the order of the win rates may well be chance.", count(fewest, "game"))
        }),
        stages.iter().any(|stage| stage.standings.len() == 1).then(|| "Where one team has all five seats, its win rate shows which side its play favours, not how strong it is.".to_owned()),
        (!config.plan.rules.is_protocol && (1..config.plan.players.len()).contains(&rule_based))
            .then(|| "Rule-based players speak the protocol and do not understand prose, so here they cannot hear the others.".to_owned()),
        (forfeits > 0).then(|| format!("Remote players lost {} by answering too late.", count(forfeits, "action"))),
    ];
    caveats.into_iter().flatten().collect()
}

fn describe(ensemble: &Ensemble) -> Result<String> {
    let Ensemble { names, agreement, dropped_for, .. } = ensemble;
    let [(members, size), (kept, kept_size)] = standings::effective_sizes(ensemble)?;
    let pruned = dropped_for.iter().enumerate().filter_map(|(member, other)| {
        let other = (*other)?;
        Some(format!(
            " `{}` is pruned: it agrees with `{}` on {:.1}% of requests.",
            names[member],
            names[other],
            100.0 * agreement[member][other]
        ))
    });
    let pruned: String = pruned.collect();
    let after = if kept < members { format!(" The {kept} that stay amount to {kept_size:.2}.") } else { String::new() };
    Ok(format!(
        "The {members} members amount to {size:.2} distinct ones, by the Vendi Score of their agreement.{pruned}{after}"
    ))
}

fn voting(ensemble: &Ensemble) -> Result<Section> {
    Ok(Section {
        title: "The voting agent",
        paragraphs: vec![describe(ensemble)?],
        tables: vec![standings::agreement_table(ensemble)],
        ..Section::default()
    })
}

fn settings(config: &Config, accounts: &Accounts, encoders: &[Encoder]) -> Section {
    let player = |Player { name, kind }: &Player| {
        let is = match kind {
            Kind::Rule { strategy, noise } if *noise > 0.0 => {
                format!("The strategy {strategy:?}, at random {:.0}% of the time.", 100.0 * noise)
            }
            Kind::Rule { strategy, .. } => format!("The strategy {strategy:?}."),
            Kind::Remote => "Whoever connects.".to_owned(),
            Kind::Llm(llm) => {
                let steps = [
                    (llm.manner.summary, " It sums up each day."),
                    (llm.manner.analyse, " It analyses before it acts."),
                ];
                let steps: String = steps.into_iter().filter(|(is_on, _)| *is_on).map(|(_, step)| step).collect();
                format!("The model {}.{steps} {}", llm.speaker.name, llm.manner.persona)
            }
        };
        cells!["name" => name, "is" => is]
    };
    let rules = &config.plan.rules;
    let games = match config.import {
        Some(_) => "The games are imported from logs.".to_owned(),
        None => format!(
            "The games follow the {} rules, with {} a day for each player and the seed {}.",
            if rules.is_protocol { "protocol" } else { "contest" },
            count(rules.talks_per_day, "talk"),
            config.plan.seed
        ),
    };
    let mut tables = vec![TextTable::new("Players", "", 2, config.plan.players.iter().map(player))];
    tables.extend(methods::models_and_embedders(&config.setup, accounts, encoders));
    tables.extend((!accounts.ledger.groups.is_empty()).then(|| methods::cost(&accounts.ledger)));
    let paragraphs = vec![format!(
        "{games} This is divlab {}; every setting is in the run folder, under inputs.",
        env!("CARGO_PKG_VERSION")
    )];
    Section { title: "Settings and cost", paragraphs, tables, ..Section::default() }
}
