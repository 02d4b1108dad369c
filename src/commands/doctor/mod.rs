//! `doctor`: every distribution is checked among the others.

mod diagnosis;
mod driver;
mod examined;
mod focus;
mod image;
mod pipeline;

pub use image::DoctorInput;
pub use pipeline::doctor;
