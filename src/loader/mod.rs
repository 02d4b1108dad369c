//! A model of the dynamic loader: which file each name reaches once a set is installed. It knows no vendor.

mod layout;
mod libc;
mod loaded;
mod roots;
mod scope;
mod search;
pub mod search_path;
pub mod system;
mod walk;

pub use self::libc::{Libc, NeedTag};
pub use layout::Node;
pub use loaded::Loader;
pub use search::{Found, Via};
