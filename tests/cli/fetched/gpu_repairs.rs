//! Swaps a framework's build with the real installers. PyTorch's indexes are local folders here.

use super::repairs::run;
use crate::support::gpu::{cuda_13, cupy, jax, onnxruntime, torch, torchvision};
use crate::support::{ELFCHECK, Project, Venv, module};

/// With pip and with uv. `labelled` lie on the index of their label, and `code` must run afterwards.
#[track_caller]
fn hold(installed: &[Project], others: &[Project], labelled: &[(&str, Project)], host: &str, code: &str) {
    for install in ["pip --python env/bin/python install", "uv pip install --python env"] {
        let venv = Venv::with(&[]);
        for project in installed {
            let wheel = project.pack(&venv, "index");
            let name = Vec::from_iter(wheel["index/".len()..].split('-').take(2)).join("==");
            run(&venv, &Vec::from_iter(install.split(' ').chain(["--no-deps", &name]))).exits(0);
        }
        others.iter().for_each(|project| drop(project.pack(&venv, "index")));
        for (label, project) in labelled {
            let wheel = project.pack(&venv, "wheels").replace("wheels/", "");
            let page = format!("whl/{label}/{}/index.html", wheel.split('-').next().unwrap());
            let earlier = std::fs::read_to_string(venv.path(&page)).unwrap_or("<!DOCTYPE html>".into());
            venv.write(&page, format!("{earlier}<a href='../../../wheels/{wheel}'>{wheel}</a>"));
        }
        venv.write("mirror.toml", format!("index.torch = 'file://{}/{{}}'", venv.path("whl").display()));
        venv.write("default/.keep", "");
        let default = format!("file://{}", venv.path("default").display());
        let indexes = [
            "PIP_NO_INDEX=0".into(),
            format!("PIP_INDEX_URL={default}"),
            format!("UV_DEFAULT_INDEX={default}"),
        ];

        let doctor =
            [ELFCHECK, "doctor", "env", "--host", host, "--package-data", "mirror.toml", "--format", "json"];
        for argv in run(&venv, &doctor).exits(1).repair() {
            run(&venv, &[&indexes[..], &argv].concat()).exits(0);
        }
        run(&venv, &["env/bin/python", "-Bc", code]).exits(0);
        run(&venv, &doctor).exits(0);
    }
}

fn versions(pairs: &str) -> String {
    format!(
        "from importlib.metadata import version\nfor pair in '{pairs}'.split():\n \
         name, wanted = pair.split('=')\n assert version(name) == wanted, pair"
    )
}

fn cudnn(major: u32) -> Project {
    let library = module(if major == 12 { "core" } else { "core2" });
    Project::new(&format!("nvidia-cudnn-cu{major}"), "9")
        .holding("nvidia/cudnn/lib/libcudnn_ops.so.9", library)
}

#[test]
fn torch_and_its_companion_come_from_the_index_for_an_older_cuda() {
    let installed = [
        cudnn(13),
        torch("2.11.0", "13.0").requiring("nvidia-cudnn-cu13"),
        torchvision("0.26.0", "2.11.0", 13000),
        Project::new("trainer", "1").requiring("torch"),
    ];
    let labelled = [
        ("cu126", torch("2.11.0+cu126", "12.6").requiring("nvidia-cudnn-cu12")),
        ("cu126", torch("2.12.0+cu126", "12.6")),
        ("cu126", torchvision("0.26.0+cu126", "2.11.0", 12060)),
    ];
    let wanted = versions("torch=2.11.0+cu126 torchvision=0.26.0+cu126 trainer=1");
    hold(&installed, &[cudnn(12), Project::new("trainer", "2")], &labelled, "A100:535", &wanted);
}

#[test]
fn torch_for_the_cpu_gives_way_to_the_same_release_for_cuda() {
    let labelled = [("cu130", torch("2.11.0+cu130", "13.0"))];
    hold(&[torch("2.11.0+cpu", "")], &[], &labelled, "H100:580", &versions("torch=2.11.0+cu130"));
}

#[test]
fn torch_moves_to_a_release_that_has_a_build_for_the_driver() {
    let installed = [torch("2.16.0", "13.2"), torchvision("0.31.0", "2.16.0", 13020)];
    let defaults = [torch("2.14.1", "13.0"), torchvision("0.29.1", "2.14.1", 13000)];
    let labelled =
        [("cu126", torch("2.14.1+cu126", "12.6")), ("cu126", torchvision("0.29.1+cu126", "2.14.1", 12060))];
    hold(
        &installed,
        &defaults,
        &labelled,
        "A100:550",
        &versions("torch=2.14.1+cu126 torchvision=0.29.1+cu126"),
    );
}

#[test]
fn cupy_is_swapped_for_its_twin_or_the_wrong_twin_goes() {
    let code = "import cupy; assert cupy.MAJOR == 13";
    hold(&[cuda_13(), vec![cupy(12)]].concat(), &[cupy(13)], &[], "H100:580", code);
    hold(&[cuda_13(), vec![cupy(13), cupy(12)]].concat(), &[], &[], "H100:580", code);
    hold(&[cuda_13(), vec![cupy(12), cupy(13)]].concat(), &[], &[], "H100:580", code);
}

#[test]
fn onnxruntime_for_the_gpu_takes_the_place_of_the_one_that_is_required() {
    let (cpu, gpu) = (onnxruntime(false, "1.30.0"), onnxruntime(true, "1.30.1"));
    let user =
        Project::new("speech", "1").holding("speech.py", "import onnxruntime").requiring("onnxruntime");
    let code = "import speech, importlib.metadata as m\n\
                assert m.packages_distributions()['onnxruntime'] == ['onnxruntime-gpu']";
    hold(&[cpu.clone(), user.clone()], std::slice::from_ref(&gpu), &[], "H100:580", code);
    hold(&[gpu, cpu, user], &[], &[], "H100:580", code);
}

#[test]
fn jax_gets_the_plug_in_of_its_own_version() {
    let plug_in = |version| {
        let pjrt = Project::new("jax-cuda12-pjrt", version)
            .holding("jax_plugins/xla_cuda12/plugin.so", module("core"));
        [Project::new("jax-cuda12-plugin", version).requiring(&format!("jax-cuda12-pjrt=={version}")), pjrt]
    };
    // No data holds for so new a release, so what it lacks of CUDA is only a warning.
    let wanted = versions("jaxlib=9.0.0 jax-cuda12-pjrt=9.0.0");
    hold(&jax("9.0.0"), &[plug_in("9.0.0"), plug_in("9.1.0")].concat(), &[], "A100:535", &wanted);
    hold(&[jax("9.0.0"), plug_in("8.0.0").into()].concat(), &plug_in("9.0.0"), &[], "A100:535", &wanted);
}
