//! Tests that all need downloaded wheels or tools.

mod advice;
mod auditwheel;
mod corpus;
mod device_code;
pub mod fix;
mod fix_pipelines;
mod imports;
mod probe_python;
mod release;
mod repairs;
pub mod reports;
mod run_time;
mod torch;
mod why;
