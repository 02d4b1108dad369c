//! The table of NVIDIA's libraries in `data/nvidia.toml`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::read::scan::platform::Platform;
pub use crate::read::scan::platform::{Library, Role};
use crate::support::{LibraryName, Pattern, embedded, stem_of};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(super) struct NvidiaData {
    platform: Platform,
    wheel_toolkits: Vec<u32>,
    pub gpus: Vec<u32>,
    pub products: Vec<Product>,
    pub model_noise: Vec<Pattern>,
    pub tegra: Vec<u32>,
    pub drivers: Vec<ListedDriver>,
    pub zstd_since: [u32; 2],
    dispatching: Vec<Pattern>,
    allocation_families: Vec<AllocationFamily>,
    libraries: Vec<Library>,
    capabilities: BTreeMap<String, Vec<String>>,
    plug_ins: Vec<Pattern>,
    toolkit_folders: Vec<Pattern>,
    pub marks: KnownMarks,
}

#[derive(Deserialize)]
pub struct Product {
    pub gpu: u32,
    pub names: String,
    pub(super) models: Vec<Pattern>,
    pub(super) since: [u32; 2],
    pub(super) until: Option<u32>,
    #[serde(default)]
    arm: bool,
}

#[derive(Deserialize)]
pub(super) struct ListedDriver {
    pub cuda: [u32; 2],
    pub branch: u32,
}

#[derive(Deserialize)]
struct AllocationFamily {
    release: String,
    allocations: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct KnownMarks {
    pub static_runtime: Vec<String>,
    pub static_majors: Vec<MajorMark>,
    pub stub_messages: Vec<String>,
    pub kernel_device: String,
}

#[derive(Deserialize)]
pub(super) struct MajorMark {
    pub mark: String,
    pub major: u32,
}

pub(super) static TABLE: LazyLock<NvidiaData> =
    LazyLock::new(|| embedded(include_str!("../../../../data/nvidia.toml")));

pub fn platform() -> &'static Platform {
    &TABLE.platform
}

/// The CUDA majors that have wheels.
pub fn wheel_toolkits() -> &'static [u32] {
    &TABLE.wheel_toolkits
}

pub fn by_stem(stem: &str) -> Option<&'static Library> {
    TABLE.libraries.iter().find(|library| library.stem.matches(stem))
}

pub fn products(is_arm: bool) -> impl Iterator<Item = &'static Product> {
    TABLE.products.iter().filter(move |product| is_arm || !product.arm)
}

pub fn dispatches_by_gpu(stem: &str) -> bool {
    TABLE.dispatching.iter().any(|library| library.matches(stem))
}

pub fn is_nvidias(name: &str) -> bool {
    let stem = stem_of(name);
    by_stem(stem).is_some() || dispatches_by_gpu(stem) || is_plug_in(stem)
}

pub fn is_plug_in(stem: &str) -> bool {
    TABLE.plug_ins.iter().any(|plug_in| plug_in.matches(stem))
}

/// The capability for which the container toolkit mounts a library of the driver.
pub fn capability(name: &str) -> Option<&'static str> {
    let mut all = TABLE.capabilities.iter();
    Some(all.find(|(_, stems)| stems.iter().any(|stem| stem == stem_of(name)))?.0)
}

pub fn is_toolkit_folder(folder: &str) -> bool {
    TABLE.toolkit_folders.iter().any(|known| known.matches(folder.trim_end_matches('/')))
}

pub fn role_of(name: &str) -> Option<Role> {
    by_stem(stem_of(name)).map(|library| library.role)
}

pub fn is_runtime(name: &str) -> bool {
    role_of(name) == Some(Role::Runtime)
}

/// The toolkit majors that ship a library of this name. Empty when the name says nothing.
pub fn toolkits_of(name: &str) -> Vec<u32> {
    let name = LibraryName::parse(name);
    by_stem(name.stem).map(|library| library.toolkits_of(&name)).unwrap_or_default()
}

/// The name that users' machines have for a library of this toolkit, where the table can tell.
pub fn versioned_name(stem: &str, toolkit: Option<u32>) -> Option<String> {
    let library = by_stem(stem)?;
    let number = match (library.role, toolkit) {
        _ if library.number.is_some() => library.number?.to_string(),
        (Role::Driver, _) => "1".into(),
        (Role::Runtime, Some(11)) => "11.0".into(),
        // Before 12, some also carry a minor.
        (role, Some(major @ 12..)) if role == Role::Runtime || library.same_as_toolkit => major.to_string(),
        (_, toolkit) => library
            .toolkits
            .iter()
            .rfind(|(_, majors)| toolkit.is_some_and(|major| majors.contains(&major)))?
            .0
            .clone(),
    };
    Some(format!("{stem}.so.{number}"))
}

/// The library whose API a symbol belongs to, by the longest prefix.
pub fn owner_of_symbol(name: &[u8]) -> Option<&'static Library> {
    /// By first byte, longest first. This runs on every symbol, and few start as these do.
    static PREFIXES: LazyLock<[Vec<(&str, &Library)>; 256]> = LazyLock::new(|| {
        let mut by_first_byte = std::array::from_fn(|_| Vec::new());
        let mut prefixes: Vec<_> = TABLE
            .libraries
            .iter()
            .flat_map(|library| library.prefixes.iter().map(move |prefix| (&**prefix, library)))
            .collect();
        prefixes.sort_by_key(|(prefix, _)| Reverse(prefix.len()));
        for (prefix, library) in prefixes {
            by_first_byte[usize::from(prefix.as_bytes()[0])].push((prefix, library));
        }
        by_first_byte
    });
    let fits = |prefix: &str| {
        name.get(prefix.len()).is_some_and(u8::is_ascii_uppercase) && name.starts_with(prefix.as_bytes())
    };
    PREFIXES[usize::from(*name.first()?)].iter().find(|(prefix, _)| fits(prefix)).map(|(_, library)| *library)
}

/// The toolkit that introduced a function whose name says so: 12.4 for `__nvJitLinkCreate_12_4`.
pub fn toolkit_in_name(symbol: &[u8]) -> Option<[u32; 2]> {
    let mut numbers = str::from_utf8(symbol).ok()?.rsplit('_').map(|part| part.parse::<u8>().ok());
    let (minor, major) = (numbers.next()??, numbers.next()??);
    Some([major.into(), minor.into()])
}

/// The documented name of an API symbol: `cuMemAlloc` for `cuMemAlloc_v2`.
pub fn function_of(symbol: &str) -> &str {
    let name = symbol.trim_end_matches("_ptsz").trim_end_matches("_ptds");
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    name.rsplit_once("_v").filter(|(_, number)| is_number(number)).map_or(name, |(function, _)| function)
}

/// The functions that release what `function` allocates, or allocate what it releases.
pub fn partners_of(function: &str) -> &'static [String] {
    let partners = |family: &'static AllocationFamily| match family.release == function {
        true => Some(&family.allocations[..]),
        false => family
            .allocations
            .iter()
            .any(|name| name == function)
            .then(|| std::slice::from_ref(&family.release)),
    };
    TABLE.allocation_families.iter().find_map(partners).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_prefix_names_the_library() {
        let owner = |name: &str| owner_of_symbol(name.as_bytes()).map(|library| library.stem.as_str());
        assert_eq!(owner("cuFileRead"), Some("libcufile"));
        assert_eq!(owner("cuFuncGetName"), Some("libcuda"));
        assert_eq!(owner("cublasLtMatmul"), Some("libcublasLt"));
        assert_eq!(owner("__cudaLaunchKernel"), Some("libcudart"));
        assert_eq!(owner("curl_easy_init"), None);
        assert_eq!(owner("cuda_helper"), None);
    }

    #[test]
    fn soname_numbers_are_not_toolkit_majors() {
        assert_eq!(toolkits_of("libcusparse.so.12"), [12, 13]);
        assert_eq!(toolkits_of("libcufft.so.11"), [12]);
        assert_eq!(toolkits_of("libnvrtc.so.11.2"), [11]);
        assert!(toolkits_of("libcurand.so.10").is_empty());
        assert!(toolkits_of("libcupti-2ddabd41.so.2025.3.1").is_empty());
    }

    #[test]
    fn a_bare_name_gets_the_number_of_its_toolkit() {
        for (stem, toolkit, number) in [
            ("libcuda", None, Some("1")),
            ("libcurand", None, Some("10")),
            ("libcudart", Some(11), Some("11.0")),
            ("libcufft", Some(13), Some("12")),
            ("libnvrtc", Some(13), Some("13")),
            ("libnvrtc", Some(11), None),
            ("libcublas", None, None),
        ] {
            assert_eq!(versioned_name(stem, toolkit), number.map(|number| format!("{stem}.so.{number}")));
        }
    }

    #[test]
    fn the_driver_is_what_its_installer_ships() {
        let is_driver = |name| role_of(name) == Some(Role::Driver);
        assert!(["libnvidia-ml.so.1", "libEGL_nvidia.so.0", "libGLX_nvidia.so.0"].into_iter().all(is_driver));
        assert!(
            !["libnvidia-container.so.1", "libnvidia-container-go.so.1", "libEGL.so.1"]
                .into_iter()
                .any(is_driver)
        );
    }
}
