//! Holds what the package data says of frameworks and compilers to the real packages, without a GPU.

use crate::support::gpu::doctor;
use crate::support::{Outcome, ROOT, Venv, fetch, items};

fn uv(venv: &Venv, arguments: &str) -> Outcome {
    let uv = fetch("tools").join("bin/uv");
    Outcome::of(&mut venv.bash(&format!("{} {arguments}", uv.display())))
}

/// Of Python 3.12, which all of these have wheels for.
fn with(requirements: &str) -> Venv {
    let venv = Venv::with(&[]);
    uv(&venv, &format!("venv --clear --python {}/bin/python3 env", fetch("python").display())).exits(0);
    uv(&venv, &format!("pip install --python env {requirements}")).exits(0);
    venv
}

fn report(venv: &Venv, host: &str) -> Outcome {
    doctor(venv, &[], &["--host", host, "--format", "json"])
}

fn messages(report: &Outcome, rule: &str) -> String {
    let findings = report.value()["findings"].take();
    let of_rule = items(&findings).iter().filter(|finding| finding["rule"] == rule);
    of_rule.map(|finding| format!("{}\n", finding["message"])).collect()
}

/// Runs the repair, and gives its variables.
fn repair(venv: &Venv, report: &Outcome) -> Vec<(String, String)> {
    for argv in report.repair() {
        Outcome::of(venv.command(fetch("tools").join("bin").join(&argv[0])).args(&argv[1..])).exits(0);
    }
    let variables: std::collections::BTreeMap<String, String> =
        serde_json::from_value(report.value()["repair_variables"].take()).unwrap();
    variables.into_iter().collect()
}

fn python(venv: &Venv, variables: &[(String, String)], code: &str) -> Outcome {
    venv.write("job.py", code);
    Outcome::of(
        venv.command("env/bin/python")
            .arg("job.py")
            .env("HOME", venv.path(""))
            .envs(variables.iter().cloned()),
    )
}

fn triton_job(gpu: u32) -> String {
    format!(
        "import triton, triton.language as tl
from triton.backends.compiler import GPUTarget
@triton.jit
def kernel(x):
    tl.store(x, 1.0)
source = triton.compiler.ASTSource(kernel, {{'x': '*fp32'}})
triton.compile(source, target=GPUTarget('cuda', {gpu}, 32))"
    )
}

#[test]
#[ignore = "installs three releases of Triton"]
fn triton_compiles_for_a_gpu_exactly_where_doctor_says_so() {
    for (version, lacking) in [("3.5.0", Some(121)), ("3.6.0", None), ("3.9.0", None)] {
        let venv = with(&format!("triton=={version} setuptools"));
        for gpu in [80, 90, 121] {
            let report = report(&venv, &format!("{gpu}:580"));
            let fails = python(&venv, &[], &triton_job(gpu)).code != 0;
            assert_eq!(
                (fails, messages(&report, "run-time-compiler").contains("ptxas")),
                (lacking == Some(gpu), fails),
                "{version} {gpu}"
            );
            if fails {
                python(&venv, &repair(&venv, &report), &triton_job(gpu)).exits(0);
            }
        }
    }
}

#[test]
#[ignore = "installs five releases of ptxas"]
fn each_gpu_is_a_target_of_the_releases_that_the_table_says() {
    let table: toml::Value =
        toml::from_str(&std::fs::read_to_string(format!("{ROOT}/data/nvidia.toml")).unwrap()).unwrap();
    for (project, release) in
        [("-cu12", [12, 6]), ("-cu12", [12, 8]), ("-cu12", [12, 9]), ("", [13, 3]), ("", [13, 4])]
    {
        let venv = with(&format!("--no-deps 'nvidia-cuda-nvcc{project}=={}.{}.*'", release[0], release[1]));
        let help = Outcome::of(&mut venv.bash("env/lib/*/site-packages/nvidia/*/bin/ptxas --help")).stdout;
        for product in table["products"].as_array().unwrap() {
            let since: [i64; 2] = product["since"].clone().try_into().unwrap();
            let is_listed = since <= release
                && product.get("until").is_none_or(|end| release[0] < end.as_integer().unwrap());
            assert_eq!(
                help.contains(&format!("'sm_{}'", product["gpu"].as_integer().unwrap())),
                is_listed,
                "{product:?} {release:?}"
            );
        }
    }
}

#[test]
#[ignore = "installs nvcc twice"]
fn cub_compiles_once_nvcc_has_the_release_of_its_headers() {
    let venv = with("'nvidia-cuda-nvcc==13.5.*' 'nvidia-cuda-runtime==13.0.*' 'nvidia-cuda-cccl==13.0.*'");
    venv.write("sort.cu", "#include <cub/cub.cuh>\n");
    let compile =
        || Outcome::of(&mut venv.bash("env/lib/*/site-packages/nvidia/cu13/bin/nvcc -E sort.cu > /dev/null"));
    assert_ne!(compile().code, 0);
    let report = report(&venv, "H100:580")
        .exits(0)
        .says("is of CUDA 13.5, and the headers beside it are of CUDA 13.0");
    uv(&venv, report.column("help")[0].split_once("run: uv ").unwrap().1).exits(0);
    compile().exits(0);
    self::report(&venv, "H100:580").finds(&[]);
}

#[test]
#[ignore = "installs numba with NVVM"]
fn numba_compiles_a_kernel_after_each_repair() {
    let venv = with("numba-cuda==0.30.4 numba==0.68.0 numpy==2.5.2 'nvidia-cuda-runtime==13.0.*'");
    let job =
        "from numba import cuda\ndef add(x): x[0] += 1\ncuda.compile_ptx(add, 'void(float32[:])', cc=(9, 0))";
    for cause in ["needs numpy<2.5", "finds no NVVM"] {
        assert_ne!(python(&venv, &[], job).code, 0, "{cause}");
        repair(&venv, &report(&venv, "H100:580").exits(1).says(cause));
    }
    python(&venv, &[], job).exits(0);
    assert_eq!(report(&venv, "H100:580").gpu_use("numba.cuda"), "works");
}

#[test]
#[ignore = "installs the frameworks"]
fn each_frameworks_builds_are_told_apart() {
    for (module, for_gpu, for_cpu) in [
        ("jax", "jaxlib==0.11.2 jax-cuda12-pjrt==0.11.2", "jaxlib==0.11.2"),
        ("onnxruntime", "onnxruntime-gpu==1.32.0", "onnxruntime==1.30.0"),
        (
            "comfy_aimdo",
            "comfy-aimdo==0.6.2",
            "--python-platform x86_64-unknown-linux-musl comfy-aimdo==0.6.2",
        ),
        (
            "comfy_kitchen",
            "comfy-kitchen==0.2.7",
            "--python-platform x86_64-unknown-linux-musl comfy-kitchen==0.2.7",
        ),
        ("ctranslate2", "ctranslate2==4.6.0", "--python-platform aarch64-manylinux_2_28 ctranslate2==4.6.0"),
    ] {
        for (requirements, is_for_gpu) in [(for_gpu, true), (for_cpu, false)] {
            let report = report(&with(&format!("--no-deps {requirements}")), "H100:580");
            assert_ne!(report.gpu_use(module), "none");
            assert_eq!(messages(&report, "gpu-unused").is_empty(), is_for_gpu, "{requirements}");
        }
    }
}

#[test]
#[ignore = "installs FlashInfer"]
fn flashinfer_looks_for_nvcc_where_its_data_says() {
    let venv = with("--no-deps flashinfer-python==0.7.8.post1");
    let code = venv.read("env/lib/python3.12/site-packages/flashinfer/jit/cpp_ext.py");
    let order = ["\"CUDA_HOME\"", "\"CUDA_PATH\"", "[\"which\", \"nvcc\"]", "\"/usr/local/cuda\""]
        .map(|text| code.find(text).unwrap());
    assert!(
        order.is_sorted()
            && ["\"FLASHINFER_NVCC\"", "\"CXX\", \"c++\"", "\"ninja\""]
                .iter()
                .all(|text| code.contains(text))
    );
    let with_home = |home: &str| doctor(&venv, &[("CUDA_HOME", home)], &["--host", "H100:580"]).stdout;
    assert!(with_home("/none").contains("leads to no nvcc"));
    assert!(!with_home(fetch("newest-nvcc").join("nvidia/cu13").to_str().unwrap()).contains("nvcc"));
}

/// torch's own table is for its warnings, and has more builds than are released.
#[test]
#[ignore = "needs torch for CUDA"]
fn torchs_builds_have_the_gpus_that_it_lists() {
    let data: toml::Value =
        toml::from_str(&std::fs::read_to_string(format!("{ROOT}/data/packages/torch.toml")).unwrap())
            .unwrap();
    let code = "import json, torch; print(json.dumps(torch.cuda.PYTORCH_RELEASES_CODE_CC, default=list))";
    let venv = Venv::with(&[]);
    let listed =
        Outcome::of(venv.command(fetch("cuda-torch").join("bin/python")).args(["-Bc", code])).value();
    for (cuda, cubins) in listed.as_object().unwrap() {
        let mut builds = data["framework"][0]["builds"].as_array().unwrap().iter();
        let build = builds.rfind(|build| build["cuda"].as_str() == Some(cuda)).unwrap();
        for gpu in build["gpus"].as_array().unwrap().iter().map(|gpu| gpu.as_integer().unwrap()) {
            let runs = |cubin: i64| cubin / 10 == gpu / 10 && cubin <= gpu;
            assert!(items(cubins).iter().any(|cubin| runs(cubin.as_i64().unwrap())), "{cuda} {gpu}");
        }
    }
    let report = venv.json(&["doctor", fetch("cuda-torch").to_str().unwrap(), "--host", "V100:580"]);
    report.exits(1).finds(&["cuda-arch-missing"]).says("torch==2.11.0+cu126");
}

#[test]
#[ignore = "installs CuPy with two toolkits"]
fn the_toolkit_of_the_old_build_is_not_held_and_a_failed_swap_removes_nothing() {
    let venv = with("'cupy-cuda13x[ctk]==14.2.0'");
    let human = doctor(&venv, &[], &["--host", "V100:580"]).exits(1).stdout;
    let commands = human.split_once("To repair:").unwrap().1;
    let offline = format!(
        "PATH={}/bin:$PATH; export UV_NO_INDEX=1 UV_OFFLINE=1 UV_NO_CACHE=1",
        fetch("tools").display()
    );
    assert_ne!(Outcome::of(&mut venv.bash(&format!("{offline}{commands}"))).code, 0);
    python(&venv, &[], "import cupy").exits(0);
    repair(&venv, &report(&venv, "V100:580").exits(1));
    assert_eq!(report(&venv, "V100:580").gpu_use("cupy"), "works");
}

#[test]
#[ignore = "installs cuBLAS"]
fn a_library_that_no_search_would_find_gets_its_package_and_its_folder() {
    let venv = with("ctranslate2==4.6.0 setuptools==80.9.0");
    let job = "import ctranslate2, ctypes; ctypes.CDLL('libcublas.so.12')";
    assert_ne!(python(&venv, &[], job).code, 0);
    let variables = repair(&venv, &report(&venv, "H100:580").exits(1));
    python(&venv, &variables, job).exits(0);
}
