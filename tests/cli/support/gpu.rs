//! A driver that stands in for NVIDIA's, and small packages under the names of the frameworks.

use super::venv::module_needing;
use super::{ELFCHECK, Outcome, Project, Venv, items, module};

/// An sm_90 GPU with driver 535. Loading it leaves the file `MARK`.
const DRIVER: &str = r#"
#include <stdio.h>
__attribute__((constructor)) static void start(void) { fclose(fopen(MARK, "w")); }
int cuInit(int flags) { return STATUS; }
int cuDriverGetVersion(int *version) { *version = 12020; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = 0; return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = which == 75 ? 9 : 0; return 0; }
"#;

pub fn add_driver(venv: &Venv, folder: &str, status: u32) {
    let flags = format!(r#"-DSTATUS={status} "-DMARK=\"$PWD/ran\"""#);
    venv.build(DRIVER, &format!("mkdir -p {folder}; libc_lib {folder}/libcuda.so.1 {flags}"));
}

pub fn doctor(venv: &Venv, variables: &[(&str, &str)], flags: &[&str]) -> Outcome {
    let mut command = venv.command(ELFCHECK);
    for name in ["CUDA_VISIBLE_DEVICES", "CC", "CXX", "CUDA_HOME", "CUDA_PATH"] {
        command.env_remove(name);
    }
    command.env("HOME", venv.path("")).envs(variables.iter().copied());
    Outcome::of(command.args(["doctor", "env"]).args(flags))
}

fn native(name: &str, version: &str, top: &str) -> Project {
    Project::new(name, version)
        .holding(&format!("{top}/__init__.py"), "from . import _C")
        .holding(&format!("{top}/_C.abi3.so"), module("sound"))
}

/// `cuda` is empty for the CPU's build.
pub fn torch(version: &str, cuda: &str) -> Project {
    let stated = if cuda.is_empty() { "None".into() } else { format!("'{cuda}'") };
    native("torch", version, "torch").holding("torch/version.py", format!("cuda = {stated}"))
}

pub fn torchvision(version: &str, torch: &str, cuda: u32) -> Project {
    native("torchvision", version, "torchvision")
        .holding("torchvision/version.py", format!("cuda = {cuda}"))
        .requiring(&format!("torch=={torch}"))
}

pub fn cupy(major: u32) -> Project {
    Project::new(&format!("cupy-cuda{major}x"), "14.2.0")
        .holding("cupy/__init__.py", format!("MAJOR = {major}"))
        .holding("cupy_backends/cuda/libs/cublas.abi3.so", module_needing(&format!("libcublas.so.{major}")))
}

/// What CuPy needs of CUDA 13.
pub fn cuda_13() -> Vec<Project> {
    let library = |name: &str, file: &str| {
        Project::new(name, "13.0.1").holding(&format!("nvidia/cu13/{file}"), module("sound"))
    };
    vec![
        library("nvidia-cublas", "lib/libcublas.so.13"),
        library("nvidia-cuda-nvrtc", "lib/libnvrtc.so.13"),
        Project::new("nvidia-cuda-runtime", "13.0.1").holding("nvidia/cu13/include/cuda_runtime.h", ""),
    ]
}

pub fn jax(version: &str) -> Vec<Project> {
    let jax = Project::new("jax", version).holding("jax/__init__.py", "import jaxlib").requiring("jaxlib");
    vec![jax, native("jaxlib", version, "jaxlib")]
}

pub fn onnxruntime(is_for_gpu: bool, version: &str) -> Project {
    let name = if is_for_gpu { "onnxruntime-gpu" } else { "onnxruntime" };
    let project = native(name, version, "onnxruntime")
        .holding("onnxruntime/capi/libcore.so", module(if is_for_gpu { "core" } else { "core2" }));
    match is_for_gpu {
        true => project.holding("onnxruntime/capi/libonnxruntime_providers_cuda.so", module("core")),
        false => project,
    }
}

impl Outcome {
    #[track_caller]
    pub fn gpu_use(&self, module: &str) -> String {
        let report = self.value();
        let framework = items(&report["gpu"]).iter().find(|each| each["module"] == module);
        framework.map_or("none", |each| each["verdict"].as_str().unwrap()).into()
    }
}
