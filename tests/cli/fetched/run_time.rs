//! Holds the files of `data/packages/`, and the version checks, to the real wheels.

use std::collections::BTreeSet;
use std::fs;

use super::reports::path;
use crate::support::{ELFCHECK, Outcome, Project, ROOT, Sandbox, fetch, items};

pub const SITE: &str = "env/lib/python3.12/site-packages";

fn data(name: &str) -> toml::Value {
    toml::from_str(&fs::read_to_string(format!("{ROOT}/data/packages/{name}.toml")).unwrap()).unwrap()
}

fn list<'a>(value: &'a toml::Value, key: &str) -> &'a [toml::Value] {
    value.get(key).map_or(&[], |items| items.as_array().unwrap())
}

pub fn installed(wheels: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    let python = fetch("python").join("bin/python3");
    Outcome::of(sandbox.command(python).args(["-m", "venv", "--without-pip", "env"])).exits(0);
    for wheel in wheels {
        Outcome::of(sandbox.command("unzip").args(["-qo", &path(wheel), "-d", SITE])).exits(0);
    }
    sandbox
}

pub fn python(sandbox: &Sandbox, code: &str) -> Outcome {
    Outcome::of(sandbox.command(sandbox.path("env/bin/python")).args(["-Bc", code]))
}

fn members(wheel: &str) -> String {
    Outcome::of(Sandbox::new().command("unzip").args(["-Z1", &path(wheel)])).exits(0).stdout
}

/// The names that `summary` lists for a feature.
fn opens(wheel: &str, feature: &str) -> BTreeSet<String> {
    let report = Sandbox::new().json(&["summary", &path(wheel)]).value();
    let all = items(&report["inputs"])[0]["needs"]["opens"].as_object().unwrap();
    all.iter()
        .filter(|(_, features)| items(features).contains(&feature.into()))
        .map(|(name, _)| name.clone())
        .collect()
}

/// The versioned names of NVIDIA's libraries that ld.so is asked for while the code runs.
fn really_sought(sandbox: &Sandbox, code: &str) -> BTreeSet<String> {
    let mut command = sandbox.command(sandbox.path("env/bin/python"));
    let log = Outcome::of(command.args(["-Bc", code]).env("LD_DEBUG", "libs")).stderr;
    let names = log.split("find library=").skip(1).filter_map(|rest| rest.split(' ').next());
    names
        .filter(|name| name.starts_with("libcu") && !name.starts_with("libcuda.") && !name.ends_with(".so"))
        .map(Into::into)
        .collect()
}

/// Each file that an entry names is in the wheel, and each of its features opens something.
fn hold_entry(name: &str, index: usize, wheel: &str) {
    let (data, members) = (data(name), members(wheel));
    let entry = &list(&data, "package")[index];
    let globs = list(entry, "features").iter().filter_map(|feature| feature.get("needs-of"));
    let globs =
        Vec::from_iter(globs.chain(entry.get("caller")).chain(entry.get("cuda").map(|cuda| &cuda["file"])));
    assert!(!globs.is_empty());
    for glob in globs.into_iter().map(|glob| glob::Pattern::new(glob.as_str().unwrap()).unwrap()) {
        assert!(members.lines().any(|member| glob.matches(member)), "{wheel} {glob}");
    }
    for feature in list(entry, "features").iter().filter(|feature| feature.get("libraries").is_some()) {
        assert_eq!(
            opens(wheel, feature["name"].as_str().unwrap()).len(),
            list(feature, "libraries").len(),
            "{wheel}"
        );
    }
}

#[test]
fn each_entry_names_what_its_wheel_has() {
    for (name, index, wheel) in [
        ("torch", 0, "{torch-2.11.0}"),
        ("torchvision", 1, "{torchvision-0.26.0}"),
        ("torchaudio", 0, "{torchaudio-2.11.0}"),
        ("torchaudio", 1, "{torchaudio-2.11.1}"),
        ("bitsandbytes", 0, "{bitsandbytes-0.48.2}"),
        ("bitsandbytes", 1, "{bitsandbytes-0.51.0}"),
        ("cupy", 0, "{cupy_cuda12x-13.6.0}"),
        ("cupy", 1, "{cupy_cuda13x-14.2.0}"),
        ("jax", 0, "{jax_cuda12_plugin-0.6.1}"),
        ("ctranslate2", 0, "{ctranslate2-4.6.0}"),
        ("torchcodec", 0, "{torchcodec-1.0.0}"),
    ] {
        hold_entry(name, index, wheel);
    }
}

#[test]
fn each_companion_compares_what_its_entry_says() {
    for (name, index, wheel, file, minor, major) in [
        (
            "torchvision",
            0,
            "{torchvision-0.15.2}",
            "*/extension.py",
            "t_minor != tv_minor",
            "t_major != tv_major:",
        ),
        (
            "torchvision",
            1,
            "{torchvision-0.26.0}",
            "*/extension.py",
            "t_minor != tv_minor",
            "t_major != tv_major:",
        ),
        (
            "torchaudio",
            0,
            "{torchaudio-2.11.0}",
            "*/_extension/utils.py",
            "ta_version != t_version",
            "ta_major != t_major",
        ),
        (
            "torchaudio",
            1,
            "{torchaudio-2.11.1}",
            "*/_extension/utils.py",
            "ta_version != t_version",
            "ta_major != t_major",
        ),
        (
            "bitsandbytes",
            0,
            "{bitsandbytes-0.48.2}",
            "*/cextension.py",
            "library_name = f\"libbitsandbytes_{prefix}{cuda_specs",
            "same major",
        ),
        (
            "bitsandbytes",
            1,
            "{bitsandbytes-0.51.0}",
            "*/cextension.py",
            "library_name = f\"libbitsandbytes_{prefix}{cuda_specs",
            "same major",
        ),
    ] {
        let source = Outcome::of(Sandbox::new().command("unzip").args(["-p", &path(wheel), file])).stdout;
        let is_minor = list(&data(name), "package")[index]["companion"]["same"].as_str() == Some("minor");
        assert_eq!([source.contains(minor), source.contains(major)], [is_minor, !is_minor], "{wheel}");
    }
}

#[test]
fn jax_asks_for_the_listed_libraries() {
    let wheel = "{jax_cuda12_plugin-0.6.1}";
    let sandbox = installed(&[wheel]);
    // A library that is missing may end the process.
    let sought = |names: &[&str]| {
        let calls = names
            .iter()
            .map(|name| format!("from jax_cuda12_plugin import _versions as v; v.{name}_get_version()"));
        BTreeSet::from_iter(calls.flat_map(|call| really_sought(&sandbox, &call)))
    };
    assert_eq!(
        sought(&["cuda_runtime", "cudnn", "cufft", "cupti", "cublas", "cusparse"]),
        opens(wheel, "the GPU")
    );
    assert_eq!(sought(&["cusolver"]), opens(wheel, "linalg"));
}

#[test]
#[ignore = "downloads TensorFlow and ONNX Runtime"]
fn tensorflow_and_onnxruntime_ask_for_the_listed_libraries() {
    hold_entry("onnxruntime-gpu", 0, "{onnxruntime_gpu-1.23.2}");
    let (wheel, sandbox) = ("{tensorflow-2.21.0}", installed(&[]));
    Outcome::of(sandbox.command("unzip").args(["-q", &path(wheel), "*/libtensorflow_framework.so.2"]))
        .exits(0);
    let code = "import ctypes; library = ctypes.CDLL('tensorflow/libtensorflow_framework.so.2')\n\
                library._ZN3tsl8internal9DsoLoader22TryDlopenCUDALibrariesEv((ctypes.c_size_t * 4)())";
    assert_eq!(really_sought(&sandbox, code), opens(wheel, "the GPU"));
}

fn parts(name: &str, index: usize) -> Vec<String> {
    list(&list(&data(name), "front")[index], "parts")
        .iter()
        .map(|part| part.as_str().unwrap().into())
        .collect()
}

#[test]
fn cudnn_8_names_the_listed_parts() {
    let front = "unzip -p \"$WHEEL\" '*/libcudnn-*' | grep -ao 'libcudnn_[a-z_]*\\.so\\.8'";
    let named = Outcome::of(Sandbox::new().bash(front).env("WHEEL", path("{ctranslate2-4.4.0}"))).stdout;
    let listed = parts("nvidia-cudnn", 0).into_iter().map(|part| format!("{part}.so.8"));
    assert_eq!(BTreeSet::from_iter(named.lines().map(String::from)), listed.collect());
}

#[test]
#[ignore = "downloads cuDNN"]
fn cudnn_9_has_the_listed_parts() {
    let members = members("{nvidia_cudnn_cu12-9.5.1.17}");
    let real =
        members.lines().filter_map(|path| path.strip_prefix("nvidia/cudnn/lib/")?.strip_suffix(".so.9"));
    assert_eq!(
        BTreeSet::from_iter(real.filter(|stem| *stem != "libcudnn").map(String::from)),
        BTreeSet::from_iter(parts("nvidia-cudnn", 1))
    );
}

#[test]
fn nvrtc_compiles_nothing_without_its_part() {
    let sandbox = installed(&["{numpy-2.2.6}", "{cupy_cuda12x-13.6.0}", "{nvidia_cuda_nvrtc_cu12-12.1.105}"]);
    Project::new("fastrlock", "0.8").holding("fastrlock/rlock.py", "").install(&sandbox, SITE);
    let folder = sandbox.path(&format!("{SITE}/nvidia/cuda_nvrtc/lib"));
    let code = "import ctypes; nvrtc = ctypes.CDLL('libnvrtc.so.12'); program = ctypes.c_void_p()\n\
                nvrtc.nvrtcCreateProgram(ctypes.byref(program), b'__global__ void f() {}', None, 0, None, \
                None)\n\
                assert nvrtc.nvrtcCompileProgram(program, 0, None) == 0";
    let run =
        |words: &[&str]| Outcome::of(sandbox.command("env").args(words).env("LD_LIBRARY_PATH", &folder));
    let is_named = || run(&[ELFCHECK, "doctor", "env"]).stdout.contains("cupy imports, without kernels");
    assert!(run(&["env/bin/python", "-c", code]).code == 0 && !is_named());
    fs::remove_file(folder.join(format!("{}.so.12.1", parts("nvidia-cuda-nvrtc", 0)[0]))).unwrap();
    assert!(run(&["env/bin/python", "-c", code]).code != 0 && is_named());
}

#[test]
fn a_build_for_numpy_1_fails_beside_numpy_2_until_the_repair() {
    for (wheel, module) in [("{cftime-1.6.3}", "cftime"), ("{numexpr-2.8.8}", "numexpr")] {
        let sandbox = installed(&["{numpy-2.2.6}", wheel]);
        assert_ne!(python(&sandbox, &format!("import {module}")).code, 0);
        let report = sandbox.json(&["doctor", "env"]).exits(1).finds(&["numpy-abi"]);
        for argv in report.repair() {
            Outcome::of(sandbox.command(fetch("tools").join("bin").join(&argv[0])).args(&argv[1..])).exits(0);
        }
        python(&sandbox, &format!("import {module}")).exits(0);
        sandbox.json(&["doctor", "env"]).exits(0).finds(&[]);
    }
}

#[test]
fn two_openmp_runtimes_are_a_finding_exactly_where_they_abort() {
    let intel = installed(&["{intel_openmp-2024.2.1}"]);
    let intel = intel.path(&format!("{SITE}/intel_openmp-2024.2.1.data/data/lib/libiomp5.so"));
    let gnu = Outcome::of(Sandbox::new().command("cc").arg("-print-file-name=libgomp.so.1")).stdout;
    for (name, other, aborts) in
        [("libiomp5.so", &*intel, true), ("libgomp.so.1", gnu.trim().as_ref(), false)]
    {
        let sandbox = installed(&[]);
        let start = format!(
            "import ctypes, os\nfor name in ['libomp.so', '{name}']:\n  \
             ctypes.CDLL(os.path.join(os.path.dirname(__file__), name)).omp_get_max_threads()"
        );
        Project::new("app", "1")
            .holding("app/__init__.py", start)
            .holding("app/libomp.so", fs::read(fetch("llvm-openmp").join("lib/libomp.so")).unwrap())
            .holding(&format!("app/{name}"), fs::read(other).unwrap())
            .install(&sandbox, SITE);
        let real = Outcome::of(&mut sandbox.bash("env/bin/python -Bc 'import app'; true"));
        assert_eq!(real.stderr.contains("OMP: Error #15"), aborts);
        assert_eq!(sandbox.run(&["doctor", "env"]).stdout.contains("two OpenMP runtimes"), aborts);
    }
}
