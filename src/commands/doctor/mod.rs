//! `doctor`: every distribution is checked among the others.

mod diagnosis;
mod driver;
mod examined;
mod focus;
mod gpu_use;
mod image;
mod pipeline;
mod repair;

pub use image::DoctorInput;
pub use pipeline::doctor;
