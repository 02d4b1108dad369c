//! AMD's GPU in a machine, as the kernel's driver lists it.

use std::fs;

use crate::read::input::TargetSystem;
use crate::read::scan::hip::AmdTarget;

/// The GPU with the most SIMDs, since that of a processor is seldom the one in use.
pub fn amd_gpu(system: &TargetSystem) -> Option<AmdTarget> {
    let nodes = system.files.children("/sys/class/kfd/kfd/topology/nodes".as_ref());
    // The kernel gives such a file a size that it does not have.
    let gpus =
        nodes.iter().filter_map(|node| simds_and_version(&fs::read_to_string(node.join("properties")).ok()?));
    target(gpus.max()?.1)
}

/// The GPU that the runtime is told to take every other for.
pub fn forced_amd_gpu(system: &TargetSystem) -> Option<AmdTarget> {
    let parts = system.variable("HSA_OVERRIDE_GFX_VERSION")?.to_str()?.split('.');
    target(parts.map(|part| part.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()?)
}

/// `None` for the node of a CPU.
fn simds_and_version(properties: &str) -> Option<(u32, [u32; 3])> {
    let number =
        |key: &str| properties.lines().find_map(|line| line.strip_prefix(key)?.trim().parse::<u32>().ok());
    let (simds, version) = (number("simd_count ")?, number("gfx_target_version ")?);
    (simds > 0).then_some((simds, [version / 10_000, version / 100 % 100, version % 100]))
}

fn target([major, minor, stepping]: [u32; 3]) -> Option<AmdTarget> {
    format!("gfx{major}{minor:x}{stepping:x}").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_names_its_processor() {
        let processor = |simds, version| {
            let text = format!("cpu_cores_count 0\nsimd_count {simds}\ngfx_target_version {version}\n");
            Some(target(simds_and_version(&text)?.1)?.processor)
        };
        assert_eq!(processor(440, 90010).as_deref(), Some("gfx90a"));
        assert_eq!(processor(192, 110000).as_deref(), Some("gfx1100"));
        assert_eq!(processor(0, 0), None);
    }
}
