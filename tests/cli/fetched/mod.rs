//! Tests that all need downloaded wheels or tools.

mod advice;
mod auditwheel;
mod build_backends;
mod corpus;
mod device_code;
pub mod fix;
mod fix_pipelines;
mod gpu_data;
mod gpu_repairs;
mod guide;
mod images;
mod imports;
mod matrix;
mod probe_python;
mod publishing;
mod release;
mod repair_owners;
mod repair_promise;
mod repair_stacks;
mod repairs;
pub mod reports;
mod rocm;
mod run_time;
mod torch;
mod verdicts;
mod why;
