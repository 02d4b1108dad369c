//! Objects from nvcc, and the GPUs and drivers that they run on.

use std::fs;
use std::sync::LazyLock;

use crate::support::{ELFCHECK, Outcome, Project, Sandbox, items};

/// Each object is named after its targets. `c` marks PTX.
const OBJECTS: &str = r#"
for name in 80-90 80 90 90a 87 c80 75; do
  flags=
  for target in ${name//-/ }; do
    number=${target#c}
    flags+=" -gencode arch=compute_$number,code=$([[ $target == c* ]] && echo compute || echo sm)_$number"
  done
  "$CUDA/bin/nvcc" -c -Xcompiler -fPIC --no-compress $flags "$COMMON/kernel.cu" -o "$name.o" &
done
"$CUDA/bin/nvcc" -c -Xcompiler -fPIC -arch=sm_80 -x cu /dev/null -o empty.o
wait
cp "$RUNTIMES"/* .
SOURCE=$COMMON/driver.c libc_lib libcuda.so.1
"#;

static BUILT: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let sandbox = Sandbox::new();
    sandbox.build("", OBJECTS);
    sandbox.files("")
});

/// Links each list of objects, on runtime 13, as `pkg/N.so`.
fn linked(libraries: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    BUILT.iter().for_each(|(name, bytes)| sandbox.write(&format!("built/{name}"), bytes));
    for (number, objects) in libraries.iter().enumerate() {
        let objects: String = objects.split(' ').map(|name| format!(" built/{name}.o")).collect();
        sandbox.build(
            "",
            &format!(
                "mkdir -p pkg; c++ -shared -Wl,-z,muldefs {objects} built/libcudart.so.13 -o pkg/{number}.so"
            ),
        );
    }
    sandbox
}

fn replace(sandbox: &Sandbox, path: &str, old: &[u8], new: &[u8]) {
    let mut bytes = fs::read(sandbox.path(path)).unwrap();
    let at = memchr::memmem::find(&bytes, old).unwrap();
    bytes[at..at + new.len()].copy_from_slice(new);
    sandbox.write(path, bytes);
}

fn verdict(outcome: &Outcome) -> String {
    let pairs = outcome.column("level").into_iter().zip(outcome.column("rule"));
    pairs.map(|(level, rule)| format!("{level}:{rule}")).collect::<Vec<_>>().join(" ")
}

#[test]
fn coverage_is_judged_object_by_object() {
    const MISSING: &str = "error:cuda-arch-missing";
    const PARTIAL: &str = "warning:cuda-arch-partial";
    for (libraries, gpu, expected) in [
        (&["80-90 80"][..], "90", PARTIAL),
        (&["80-90 80"], "86", ""),
        (&["80 90"], "90", PARTIAL),
        (&["90 empty"], "80", MISSING),
        (&["90 empty"], "90", ""),
        (&["80-90 75"], "75", MISSING),
        (&["80 80 75"], "75", MISSING),
        (&["80-90 90a"], "80", ""),
        (&["90a"], "80", MISSING),
        (&["90a", "80"], "80", ""),
        (&["90", "80"], "80", MISSING),
        (&["87"], "89", MISSING),
        (&["80"], "87", "warning:cuda-arch-missing"),
        (&["c80"], "87", ""),
        (&["empty"], "80", "error:cuda-kernels-missing"),
    ] {
        assert_eq!(
            verdict(&linked(libraries).json(&["pkg", "--cuda-arch", gpu])),
            expected,
            "{libraries:?} {gpu}"
        );
    }
}

#[test]
fn ptx_needs_its_own_driver_only_where_no_cubin_runs() {
    let sandbox = linked(&["c80"]);
    // The entry's minor and major version, and its architecture.
    replace(&sandbox, "pkg/0.so", &[0, 0, 9, 0, 80, 0, 0, 0], &[2]);
    let check = |flags: &[&str]| sandbox.json(&[&["pkg"], flags].concat());
    (check(&["--cuda-arch", "90", "--cuda-driver", "580"]).exits(1).finds(&["cuda-driver-too-old"]))
        .says("only PTX serves sm_90, which needs driver 595 (CUDA 13.2)");
    check(&["--cuda-arch", "90", "--cuda-driver", "595"]).finds(&[]);
    check(&["--cuda-driver", "580"]).finds(&[]);
    sandbox.write("elfcheck.toml", "cuda-driver = 12.9");
    check(&[]).exits(1).says("runtime 13, which needs driver 580").says("cuda-driver 575");

    let sandbox = linked(&["80-90 c80"]);
    replace(&sandbox, "pkg/0.so", &[0, 0, 9, 0, 80, 0, 0, 0], &[2]);
    let partly = sandbox.json(&["pkg", "--cuda-arch", "90", "--cuda-driver", "13.0"]);
    assert_eq!(verdict(&partly), "warning:cuda-driver-too-old");
}

#[test]
fn an_object_from_another_nvcc_cannot_hide() {
    for (release, expected) in [("14.0", "warning:cuda-toolkit-mismatch"), ("12.3", "")] {
        let sandbox = linked(&[]);
        sandbox.write("built/other.o", fs::read(sandbox.path("built/80.o")).unwrap());
        replace(
            &sandbox,
            "built/other.o",
            b"tools, release 13.0",
            format!("tools, release {release}").as_bytes(),
        );
        sandbox.build("", "c++ -shared -Wl,-z,muldefs built/{80,other,80}.o built/libcudart.so.13 -o ext.so");
        assert_eq!(verdict(&sandbox.json(&["ext.so"])), expected);
        let facts = sandbox.json(&["inspect", "ext.so"]).value();
        let objects = items(&facts["inputs"][0]["files"][0]["device-object"]);
        assert_eq!(
            objects.iter().map(|row| row["toolkits"][0].clone()).collect::<Vec<_>>(),
            ["13.0", release, "13.0"]
        );
    }
}

#[test]
fn the_probe_makes_the_same_allowances() {
    for (objects, expected) in [
        ("80", "error:probe-kernels-unloadable"),
        ("80-90 80", "warning:probe-kernels-unloadable"),
        ("90 empty", ""),
    ] {
        let sandbox = linked(&[objects]);
        sandbox.write("gpu/libcuda.so.1", fs::read(sandbox.path("built/libcuda.so.1")).unwrap());
        assert_eq!(verdict(&sandbox.json(&["pkg", "--probe", "--library-path", "gpu"])), expected);
        sandbox.json(&["pkg", "--probe", "--library-path", "gpu", "--probe-backend", "simulated"]).finds(&[]);
    }
}

#[test]
fn doctor_takes_the_gpu_from_the_machine_or_else_from_the_flags() {
    let sandbox = linked(&["80 empty"]);
    let file = |path| fs::read(sandbox.path(path)).unwrap();
    let app = Project::new("app", "1.0").holding("app/ext.so", file("pkg/0.so"));
    app.install(&sandbox, "site-packages");
    let runtime = Project::new("nvidia-cuda-runtime", "13.0")
        .holding("nvidia/libcudart.so.13", file("built/libcudart.so.13"));
    runtime.install(&sandbox, "site-packages");
    sandbox.write("gpu/libcuda.so.1", file("built/libcuda.so.1"));
    let doctor = |driver: &str, flags: &[&str]| {
        let mut command = sandbox.command(ELFCHECK);
        command.env("LD_LIBRARY_PATH", driver).env("CUDA_VISIBLE_DEVICES", "");
        Outcome::of(command.args(["doctor", "site-packages"]).args(flags))
    };
    sandbox.write("elfcheck.toml", "cuda-arch = 120");
    doctor("", &[]).exits(0);
    doctor("", &["--cuda-arch", "86", "--cuda-driver", "580"]).exits(0);
    doctor("", &["--cuda-arch", "120"]).exits(1).says("app 1.0 has no kernel image for the GPU, sm_120");
    (doctor("gpu", &["--cuda-arch", "86"]).exits(1).says("2 errors"))
        .says("no kernel image for the GPU, sm_90; it was built for sm_80")
        .says("app 1.0 uses CUDA 13, which needs driver 580 (CUDA 13.0), but the machine has driver 535")
        .says("take the place of --cuda-arch and --cuda-driver");
    let wheels = [app, runtime].map(|each| each.pack(&sandbox, "wheels"));
    sandbox.run(&["doctor", &wheels[0], &wheels[1], "--cuda-arch", "90"]).exits(1).says("no kernel image");
}

/// `ext.so`, from the newest nvcc with these flags.
fn from_newest_nvcc(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let nvcc = "$NEWEST_CUDA/bin/nvcc -c -Xcompiler -fPIC $COMMON/kernel.cu -o kernel.o";
    sandbox.build("", &format!("{nvcc} {flags}; c++ -shared kernel.o $RUNTIMES/libcudart.so.13 -o ext.so"));
    sandbox
}

fn file_facts(sandbox: &Sandbox) -> serde_json::Value {
    sandbox.json(&["inspect", "ext.so"]).exits(0).value()["inputs"][0]["files"][0].take()
}

#[test]
#[ignore = "installs a second nvcc"]
fn concatenated_images_have_the_targets_that_they_have_apart() {
    let targets =
        ["80", "86", "90a", "100f", "120"].map(|each| format!("-gencode arch=compute_{each},code=sm_{each}"));
    for further in
        ["", "-lineinfo -gencode arch=compute_75,code=compute_75 -gencode arch=compute_80,code=compute_80"]
    {
        let flags = format!("{} {further}", targets.join(" "));
        let (apart, together) = (from_newest_nvcc(&flags), from_newest_nvcc(&format!("--concat {flags}")));
        let kind = [0, 1, 1, 1];
        assert!(memchr::memmem::find(&fs::read(together.path("kernel.o")).unwrap(), &kind).is_some());
        for column in ["targets", "gpus", "toolkits", "has-kernels"] {
            assert_eq!(file_facts(&together)[column], file_facts(&apart)[column], "{column}");
        }
        together.json(&["ext.so", "--cuda-arch", "80,90,103,120"]).exits(0).finds(&[]);
        together.json(&["ext.so", "--cuda-arch", "70"]).finds(&["cuda-arch-missing"]);
    }
}

#[test]
#[ignore = "installs a second nvcc"]
fn every_gpu_of_the_newest_nvcc_is_known() {
    let sandbox = from_newest_nvcc("-gencode arch=compute_75,code=compute_75");
    sandbox.build("", "$NEWEST_CUDA/bin/nvcc --list-gpu-code > listed");
    let (facts, listed) = (file_facts(&sandbox), sandbox.read("listed"));
    let known = Vec::from_iter(items(&facts["gpus"]).iter().map(|gpu| format!("sm_{gpu}")));
    assert!(
        listed.lines().count() > 12 && listed.lines().all(|gpu| known.contains(&gpu.into())),
        "{known:?}"
    );
}

#[test]
fn an_entry_of_an_unknown_kind_may_serve_any_gpu() {
    let sandbox = linked(&["80-90"]);
    // The kind and the format of the first entry, which is for sm_80.
    replace(&sandbox, "pkg/0.so", &[2, 0, 1, 1], &[0, 2]);
    sandbox.json(&["pkg", "--cuda-arch", "90"]).exits(0).finds(&[]);
    sandbox.run(&["pkg", "--cuda-arch", "80"]).exits(2).says("could not check cuda-arch");
    let summary = sandbox.json(&["summary", "pkg"]).value().to_string();
    assert!(summary.contains(r#""unknown_files":["0.so"]"#), "{summary}");
    replace(&sandbox, "pkg/0.so", &[2, 0, 1, 1], &[0, 2]);
    sandbox.run(&["pkg", "--cuda-arch", "90"]).exits(2).says("could not check cuda-arch");
}
