//! Runs the real binary. `support` builds inputs and fetches real ones.

mod action;
mod auditwheel;
mod config;
mod corpus;
mod damage;
mod docs;
mod fixtures;
mod formats;
mod inputs;
mod limits;
mod loader;
mod oddities;
mod probe;
mod probe_python;
mod properties;
mod rules;
mod support;
