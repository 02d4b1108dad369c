//! Runs the real binary. `support` builds inputs and fetches real ones.
//!
//! A test that downloads anything has `fetched` in its path or name, which `cargo test-offline` skips.

mod action;
mod action_install;
mod binding;
mod commands;
mod config;
mod containers;
mod damage;
mod declared;
mod diff;
mod docs;
mod driver;
mod environments;
mod fetched;
mod fix;
mod fix_copies;
mod fix_safety;
mod fix_trees;
mod fixtures;
mod formats;
mod images;
mod import_faults;
mod import_paths;
mod import_plans;
mod import_trees;
mod init;
mod inputs;
mod layout;
mod limits;
mod loader;
mod loader_refusals;
mod loading;
mod matrix;
mod neighbours;
mod oddities;
mod one_engine;
mod probe;
mod properties;
mod refusals;
mod rules;
mod run_time;
mod summary;
mod support;
mod torch;
mod why;
