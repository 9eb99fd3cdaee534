//! Drives the real `divlab` binary in scratch folders, against loopback mocks and real models.

#![allow(clippy::unwrap_used, reason = "these are tests, helpers included")]

mod bad_input;
mod commands;
mod faults;
mod journal;
mod lab;
#[path = "../support/mock.rs"]
mod mock;
mod money;
mod network;
mod providers;
mod real_models;
mod scoring;
mod shards;
mod study;
