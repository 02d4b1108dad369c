//! Holds the files of `data/packages/` to the real wheels.

use std::fs;

use std::process::Command;

use super::reports::path;
use super::run_time::{SITE, installed};
use crate::support::venv::{IMPORTS_C, app, module_with};
use crate::support::{ELFCHECK, Outcome, Project, ROOT, Sandbox, Venv, fetch, items, module};

fn data(name: &str) -> toml::Value {
    toml::from_str(&fs::read_to_string(format!("{ROOT}/data/packages/{name}.toml")).unwrap()).unwrap()
}

fn strings(list: &toml::Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap()).collect()
}

fn member(wheel: &str, name: &str) -> String {
    Outcome::of(Sandbox::new().command("unzip").args(["-p", &path(wheel), name])).exits(0).stdout
}

#[test]
fn torch_preloads_the_listed_libraries() {
    let source = member("{torch-2.11.0}", "torch/__init__.py");
    let body = source.split_once("def _preload_cuda_deps(").unwrap().1.split_once("\ndef ").unwrap().0;
    let mut real = Vec::from_iter(body.split('"').filter_map(|word| word.strip_suffix("[0-9]")));
    let table = data("torch");
    let mut listed = Vec::from_iter(
        strings(&table["function"]["torch._preload_cuda_deps"]["preloads"])
            .into_iter()
            .map(|glob| glob.rsplit('/').next().unwrap()),
    );
    real.sort();
    listed.sort();
    assert_eq!(real, listed);
}

#[test]
fn torchs_compiler_names_the_listed_parts_of_numpy() {
    let source = member("{torch-2.11.0}", "torch/_dynamo/utils.py");
    let named = source.split_once("NP_SUPPORTED_MODULES").unwrap().1.split_once(')').unwrap().0;
    for module in strings(&data("torch")["module"]["torch._dynamo.utils"]["imports"]) {
        assert!(named.contains(&module.replace("numpy", "np")), "{module}");
    }
}

#[test]
#[ignore = "unpacks three releases of PyTorch"]
fn each_torch_fails_without_nvidias_libraries() {
    for wheel in ["{torch-2.10.0}", "{torch-2.11.0}", "{torch-2.16.0}"] {
        let sandbox = installed(&[wheel]);
        Project::new("typing-extensions", "4.15").holding("typing_extensions.py", "").install(&sandbox, SITE);
        // Without a driver the import could fail for that alone.
        let report = sandbox.run(&["doctor", "env", "--cuda-driver=580"]).exits(1);
        report.says("✗ import torch fails").says("needs libcu").says("To repair:");
    }
}

#[test]
fn torchs_companions_fail_with_a_library_for_another_torch() {
    for (wheel, module, verdict) in [
        ("{torchvision-0.23.0}", "torchvision", "fails"),
        ("{torchvision-0.26.0}", "torchvision", "works"),
        ("{torchaudio-2.8.0}", "torchaudio", "fails"),
        ("{torchaudio-2.11.0}", "torchaudio", "works"),
    ] {
        assert_eq!(
            Sandbox::new().json(&["doctor", &path("{torch-2.11.0}"), &path(wheel)]).verdict(module),
            verdict,
            "{wheel}"
        );
    }
    // Without its operators, this statement raises.
    assert!(
        member("{torchvision-0.26.0}", "torchvision/_meta_registrations.py")
            .contains("\n@torch.library.register_fake(\"torchvision::nms\")")
    );
}

#[test]
fn numpy_depends_on_nothing() {
    assert_eq!(strings(&data("numpy")["self-contained"]), ["numpy"]);
    assert!(!member("{numpy-2.2.6}", "*.dist-info/METADATA").contains("\nRequires-Dist"));
}

#[test]
fn only_opencvs_full_build_needs_the_listed_libraries() {
    let table = data("opencv-python");
    let [full, headless] = ["{opencv_python-5.1.0.95}", "{opencv_python_headless-5.1.0.95}"]
        .map(|wheel| Sandbox::new().run(&["inspect", &path(wheel)]).exits(0).stdout);
    for library in strings(&table["instead"][0]["without"]) {
        assert!(full.contains(library) && !headless.contains(library), "{library}");
    }
}

#[test]
fn cv2_and_numpy_fail_as_their_real_imports_do() {
    let sandbox = installed(&["{numpy-2.2.6}", "{opencv_python_headless-5.1.0.95}"]);
    for (removed, failing) in
        [("", &[][..]), ("cv2/cv2.abi3.so", &["cv2"]), ("numpy.libs/libscipy_openblas*", &["cv2", "numpy"])]
    {
        Outcome::of(&mut sandbox.bash(&format!("cd {SITE}; rm -f {removed}"))).exits(0);
        let report = sandbox.json(&["doctor", "env"]).exits((!failing.is_empty()).into());
        assert_eq!(items(&report.value()["imports"]).len(), 2);
        for module in ["cv2", "numpy"] {
            let real = Outcome::of(
                sandbox.command(sandbox.path("env/bin/python")).args(["-Bc", &format!("import {module}")]),
            );
            assert_eq!(
                [report.verdict(module) == "fails", real.code != 0],
                [failing.contains(&module); 2],
                "{module} {removed}"
            );
        }
    }
}

#[test]
fn a_cimport_is_followed_and_an_import_in_a_function_is_not() {
    let sandbox = Sandbox::new();
    sandbox.write("app/__init__.py", "from . import top");
    sandbox.write("app/top.pyx", "from app.base cimport one\ndef f():\n  import app.lazy\n  return one()");
    sandbox.write("app/base.pxd", "cdef int one()");
    sandbox.write("app/base.pyx", "cdef int one():\n  return 1");
    sandbox.write("app/lazy.pyx", "");
    let script = format!(
        r#"{tools}/python -m venv --without-pip env; {tools}/cython -3 app/*.pyx
        headers=$(env/bin/python -c 'import sysconfig; print(sysconfig.get_path("include"))')
        for c in app/*.c; do cc -shared -fPIC -I"$headers" "$c" -o "${{c%.c}}.abi3.so"; done"#,
        tools = fetch("tools").join("bin").display()
    );
    Outcome::of(&mut sandbox.bash(&script)).exits(0);
    let holding = |project: Project, (path, content)| project.holding(&format!("app/{path}"), content);
    sandbox.files("app").into_iter().fold(Project::new("app", "1"), holding).install(&sandbox, SITE);
    for (removed, verdict) in [("lazy", "limited"), ("base", "fails")] {
        fs::remove_file(sandbox.path(&format!("{SITE}/app/{removed}.abi3.so"))).unwrap();
        let real = Outcome::of(sandbox.command(sandbox.path("env/bin/python")).args(["-IBc", "import app"]));
        assert_eq!(real.code != 0, verdict == "fails");
        assert_eq!(sandbox.json(&["doctor", "env"]).verdict("app"), verdict);
    }
}

#[test]
fn the_listed_steps_are_those_that_a_real_import_needs() {
    let sandbox = installed(&[
        "{numpy-2.2.6}",
        "{cupy_cuda13x-14.2.0}",
        "{cuda_pathfinder-1.10.2}",
        "{llvmlite-0.50.0}",
    ]);
    let imports = |module: &str| {
        Outcome::of(sandbox.command(sandbox.path("env/bin/python")).args(["-c", &format!("import {module}")]))
            .code
            == 0
    };
    let cupy = data("cupy");
    let modules = cupy["module"].as_table().unwrap().values().flat_map(|steps| strings(&steps["imports"]));
    let files = modules
        .map(|module| (format!("{}.cpython-312-x86_64-linux-gnu.so", module.replace('.', "/")), "cupy"));
    let llvmlite = data("llvmlite");
    let llvm = strings(&llvmlite["module"]["llvmlite.binding"]["loads"])[0];
    assert!(imports("cupy, llvmlite.binding"));
    Project::new("user", "1")
        .requiring("llvmlite")
        .holding("user/__init__.py", "import llvmlite.binding")
        .holding("user/_C.abi3.so", module("sound"))
        .install(&sandbox, SITE);
    for (file, module) in files.chain([(llvm.into(), "user")]) {
        let (place, aside) = (sandbox.path(&format!("{SITE}/{file}")), sandbox.path("aside"));
        fs::rename(&place, &aside).unwrap();
        assert!(!imports(module), "{file}");
        assert_eq!(sandbox.json(&["doctor", "env"]).verdict(module), "fails", "{file}");
        fs::rename(aside, place).unwrap();
    }
}

#[test]
#[ignore = "installs SciPy, JAX and others"]
fn each_listed_import_really_happens() {
    let (sandbox, uv) = (installed(&[]), fetch("tools").join("bin/uv"));
    let pins =
        "cuda-core==1.2.0 cuda-bindings==13.3.1 jax==0.11.2 numba==0.68.1 scipy==1.18.1 tensorstore==0.1.85";
    Outcome::of(sandbox.command(uv).args(["pip", "install", "--python", "env"]).args(pins.split(' ')))
        .exits(0);
    for name in ["cuda-core", "jax", "numba", "scipy", "tensorstore"] {
        for (module, steps) in data(name)["module"].as_table().unwrap() {
            let code = format!(
                "import sys, {module}; assert set({:?}) <= set(sys.modules)",
                strings(&steps["imports"])
            );
            Outcome::of(sandbox.command(sandbox.path("env/bin/python")).args(["-c", &code])).exits(0);
        }
    }
    // An older release, which does without ml_dtypes, does not require it either.
    let older = Project::new("tensorstore", "0.1.30")
        .holding("tensorstore/__init__.py", "from . import _tensorstore")
        .holding("tensorstore/_tensorstore.abi3.so", module("sound"));
    for (project, verdict) in [(older.clone(), "works"), (older.requiring("ml_dtypes"), "fails")] {
        assert_eq!(Venv::with(&[project]).json(&["doctor", "env"]).verdict("tensorstore"), verdict);
    }
}

/// Runs a program with a glibc of 2.41 or later.
pub fn with_newest_glibc(sandbox: &Sandbox) -> Command {
    let folder = fetch("glibc-newest").join("usr/lib/x86_64-linux-gnu");
    let mut command = sandbox.command(folder.join("ld-linux-x86-64.so.2"));
    command.env("LD_LIBRARY_PATH", folder);
    command
}

#[test]
fn an_executable_stack_fails_exactly_where_glibc_refuses_it() {
    for (flags, tunables, imports) in [
        ("-Wl,-z,execstack", "", false),
        ("-Wl,-z,execstack", "glibc.rtld.execstack=2", true),
        ("-Wl,-z,noexecstack", "", true),
    ] {
        let venv = Venv::with(&[app(IMPORTS_C, "sound").holding("app/_C.abi3.so", module_with(flags))]);
        let run = |words: &[&str]| {
            Outcome::of(with_newest_glibc(&venv).args(words).env("GLIBC_TUNABLES", tunables))
        };
        run(&["env/bin/python", "-Bc", "import app"]).exits((!imports).into());
        let report = run(&[ELFCHECK, "doctor", "env"]).exits((!imports).into());
        assert_eq!(report.stdout.contains("asks for an executable stack"), !imports);
    }
}

#[test]
fn pathfinder_has_the_listed_loader_under_both_names() {
    let wheel = "{cuda_pathfinder-1.10.2}";
    let functions = data("cuda-pathfinder")["function"].as_table().unwrap().clone();
    let names = Vec::from_iter(functions.keys().map(|name| name.rsplit_once('.').unwrap()));
    let [(defining, function), (package, exported)] = names[..] else { panic!("{names:?}") };
    let source = member(wheel, &format!("{}.py", defining.replace('.', "/")));
    assert!(source.contains(&format!("def {function}(libname")));
    let source = member(wheel, &format!("{}/__init__.py", package.replace('.', "/")));
    assert!(source.contains(&format!("from {defining} import {exported}")));
}
