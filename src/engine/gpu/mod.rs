//! Whether each framework will use the GPU, and whether the packages that compile at run time can.

mod builds;
mod compilers;
mod frameworks;
mod installed;
mod places;
mod release;
mod setting;
mod tools;

pub use installed::InstalledFramework;
pub use setting::JobSetting;

use crate::engine::imports::Imports;

/// Adds the faults to `imports`, in place of those that they explain.
pub fn judge(setting: &JobSetting, imports: &mut Imports) -> Vec<InstalledFramework> {
    let installed = InstalledFramework::all_in(setting);
    frameworks::add_faults(setting, &installed, imports);
    compilers::add_faults(setting, &installed, imports);
    installed
}
