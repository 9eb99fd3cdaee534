//! Drives the real `divlab` binary in scratch folders, against loopback mocks and real models.

#![allow(clippy::unwrap_used, reason = "these are tests, helpers included")]

mod adjusted;
mod answers;
mod api;
mod bad_input;
#[path = "../support/browser.rs"]
mod browser;
mod commands;
mod comparisons;
mod conditions;
mod datasets;
mod default_measures;
mod designs;
mod docs;
#[cfg(unix)]
mod edits;
mod embedded_model;
mod endpoints;
mod faults;
mod figures;
mod foreign_files;
mod gate;
mod hub;
mod ideas;
mod journal;
mod judge;
mod lab;
mod large_files;
mod layers;
mod lifecycle;
mod logs;
mod losses;
mod matched;
mod misreads;
#[path = "../support/mock.rs"]
mod mock;
#[path = "../support/hub.rs"]
mod mock_hub;
mod money;
mod network;
mod one_analysis;
mod outcome;
#[cfg(unix)]
mod own_agents;
mod page_layout;
#[cfg(unix)]
mod paths;
mod play;
#[cfg(unix)]
mod program_replies;
#[cfg(unix)]
mod programs;
mod prompt_sets;
mod providers;
mod questionnaire;
mod reader;
mod reading;
mod real_models;
mod replies;
mod report;
mod roleplay;
mod run_folders;
mod score;
mod scoring;
mod select;
mod selection;
mod server_faults;
mod shards;
mod stored_runs;
mod study;
mod supplied;
mod sweeps;
mod tables;
mod value;
mod werewolf;
mod werewolf_logs;
mod werewolf_server;
mod written_rows;
