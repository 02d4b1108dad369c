//! From paths to results.

mod change;
pub mod checker;
mod diagnosis;
mod diff;
mod doctor;
mod driver;
mod examined;
mod findings;
mod focus;
mod image;
pub mod inspect;
mod matrix;
mod pipeline;
pub mod plan;
mod resolve;
mod result;
mod rows;
mod survey;
mod why;

pub use change::{FixedCopy, LinkageChange};
pub use diff::diff;
pub use doctor::doctor;
pub use image::DoctorInput;
pub use matrix::Matrix;
pub use pipeline::{check, neighbours};
pub use resolve::{Resolved, resolve};
pub use result::{Compared, ImportVerdict, Report, RuleText};
pub use survey::{Stock, Survey, summarise, survey};
pub use why::{Explanation, explain};
