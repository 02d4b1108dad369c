//! A model of the dynamic loader: which file each name reaches, and which defines each import.
//! It knows no vendor.

mod bind;
mod by_name;
mod config;
mod layout;
mod libc;
mod loaded;
pub mod policy;
mod roots;
mod scope;
mod search;
pub mod search_path;
pub mod static_tls;
pub mod system;
mod walk;

pub use self::libc::{Libc, NeedTag};
pub use bind::Binder;
pub use config::{LoaderConfig, Machine, Precedence, Preload};
pub use layout::Node;
pub use loaded::Loader;
pub use search::{Found, Via};
