//! The probe inside Python 3.12, with no GPU. `scripts/gpu_agreement.py` covers real PyTorch.

use crate::support::elf::NEEDED;
use crate::support::{ELFCHECK, Elf, Outcome, Sandbox, WHEEL, Zip, corpus_wheel, fetch, items};

fn python() -> String {
    fetch("python").join("bin/python3").to_str().unwrap().into()
}

/// Probes with the sandbox's `site` folder standing for installed packages.
fn probe(sandbox: &Sandbox, arguments: &[&str]) -> Outcome {
    let mut command = sandbox.command(ELFCHECK);
    command.args(["--format", "json", "--probe", "--python", &python()]).args(arguments);
    Outcome::of(command.env("PYTHONPATH", sandbox.path("site")))
}

/// Stands in for a CPU build of PyTorch: all that matters here is that it adds a global symbol.
const TORCH: &str = "import ctypes, types
ctypes.CDLL(__path__[0] + '/libglobal.so', ctypes.RTLD_GLOBAL)
__version__, version = '0.1', types.SimpleNamespace(cuda=None)
cuda = types.SimpleNamespace(is_available=lambda: False)";

fn with_active_python(sandbox: &Sandbox, input: &str) -> Outcome {
    let mut command = sandbox.command(ELFCHECK);
    Outcome::of(command.env("VIRTUAL_ENV", fetch("python")).args(["--format", "json", "--probe", input]))
}

/// A wheel whose `pkg.ext` runs this C when imported.
fn extension(declarations: &str, body: &str, init: &str, requirements: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    let source = format!(
        "#include <Python.h>\n{declarations}
         static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, \"ext\"}};
         PyMODINIT_FUNC PyInit_ext(void) {{ {body}; return PyModule_Create(&definition); }}"
    );
    let script = r#"include=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')
        mkdir pkg && libc_lib pkg/ext.abi3.so "-I$include""#;
    sandbox.build(&source, script);
    sandbox.write("pkg/__init__.py", init);
    sandbox.pack(WHEEL, requirements);
    sandbox
}

#[test]
fn published_extension_wheels_load() {
    let sandbox = Sandbox::new();
    let numpy = probe(&sandbox, &[&corpus_wheel("numpy")])
        .exits(0)
        .says("Python 3.12")
        .says("PyTorch is not installed")
        .value();
    assert_eq!(
        items(&numpy["probes"]).iter().filter(|probed| probed["runs"][0]["loaded"] == true).count(),
        19
    );
    let kitchen = probe(&sandbox, &[&corpus_wheel("comfy_kitchen-0.2.7")])
        .exits(1)
        .finds(&["absolute-search-path", "cwd-search-path"]);
    kitchen.says("needs torch, which is not installed, so the file was loaded directly");
}

#[test]
fn a_faulty_extension_is_found() {
    probe(&extension("", "puts(\"noise\")", "", &[]), &[WHEEL]).exits(0);
    probe(&extension("int missing(void);", "missing()", "", &[]), &[WHEEL])
        .finds(&["probe-load-failed", "symbol-undefined"])
        .says("undefined symbol: missing");
    probe(&extension("", "abort()", "", &[]), &[WHEEL])
        .finds(&["probe-crashed"])
        .says("importing the module");
    probe(&extension("", "", "import os; os._exit(0)", &[]), &[WHEEL]).finds(&["probe-crashed"]);
    probe(&extension("", "", "import sys; sys.exit(0)", &[]), &[WHEEL]).finds(&["probe-crashed"]);
    probe(&extension("", "for (;;) pause()", "", &[]), &[WHEEL, "--probe-timeout", "5"])
        .finds(&["probe-crashed"])
        .says("timed out");
    probe(&extension("", "", "import pkg.forgotten", &[]), &[WHEEL])
        .finds(&["probe-load-failed"])
        .says("pkg.forgotten");
    probe(&extension("", "abort()", "import absent_package", &[]), &[WHEEL]).finds(&["probe-crashed"]);
}

#[test]
fn the_wheel_comes_before_an_installed_copy_and_nothing_is_written() {
    let sandbox = extension("", "", "", &[]);
    sandbox.write("site/pkg/__init__.py", "raise SystemExit(1)");
    probe(&sandbox, &[WHEEL]).exits(0);
    probe(&sandbox, &["pkg"]).exits(0);
    assert!(!sandbox.path("pkg/__pycache__").exists());
}

#[test]
fn a_module_may_need_torch_first_if_the_wheel_depends_on_it() {
    for (requirements, expected) in
        [(&["torch==0.1"][..], &[][..]), (&[], &["library-first", "_ZN3c104warnEv", "torch"])]
    {
        let sandbox = extension("int _ZN3c104warnEv(void);", "_ZN3c104warnEv()", "", requirements);
        sandbox.write("site/torch/__init__.py", TORCH);
        sandbox.build("int _ZN3c104warnEv(void) { return 0; }", "lib site/torch/libglobal.so");
        assert_eq!(
            probe(&sandbox, &[WHEEL]).says("PyTorch 0.1, CUDA none, no GPU").column("subject"),
            expected
        );
        let loose = probe(&sandbox, &["pkg"]).says("loading before PyTorch, on which it depends");
        assert!(!loose.column("rule").contains(&"probe-load-failed".into()));
    }
}

#[test]
fn a_symbol_from_an_absent_torch_is_not_the_modules_fault() {
    let sandbox = extension("int _ZN3c104warnEv(void);", "_ZN3c104warnEv()", "import torch", &["torch==0.1"]);
    probe(&sandbox, &[WHEEL]).exits(2).finds(&[]).says("from the dependency torch");
}

#[test]
fn search_paths_reach_installed_neighbours() {
    let sandbox = Sandbox::new();
    let library = Elf::default()
        .with(NEEDED, "libcublas.so.12")
        .with(crate::support::elf::RUNPATH, "$ORIGIN/../nvidia/cublas/lib");
    sandbox.write("pkg/libuser.so", library.build());
    sandbox.pack(WHEEL, &["nvidia-cublas-cu12"]);
    Outcome::of(sandbox.command(python()).args(["-m", "venv", "--without-pip", "env"])).exits(0);
    let arguments = [WHEEL, "--python", "env/bin/python3"];
    probe(&sandbox, &arguments).exits(2).says("libcublas.so.12, from the dependency nvidia-cublas-cu12");
    let installed = "env/lib/python3.12/site-packages/nvidia/cublas/lib/libcublas.so.12";
    sandbox.write(installed, Elf::default().build());
    probe(&sandbox, &arguments).exits(0);
    assert!(sandbox.path(installed).exists());

    sandbox.write("pkg/libuser.so", Elf::default().with(NEEDED, "libcublas.so.12").build());
    sandbox.pack(WHEEL, &["nvidia-cublas-cu12"]);
    (probe(&sandbox, &arguments).exits(1).finds(&["dependency-unreachable", "probe-load-failed"]))
        .says("it is installed as nvidia/cublas/lib/libcublas.so.12, where no search path leads");
}

#[test]
fn an_unfit_interpreter_exits_2_with_the_cause() {
    let sandbox = extension("", "", "", &[]);
    probe(&sandbox, &[WHEEL, "--python", "./gone"]).exits(2).says("cannot run --python ./gone");
    probe(&sandbox, &[WHEEL, "--python", "true"]).exits(2).says("cannot run --python true");
    probe(&sandbox, &[WHEEL, "--probe-backend", "gpu"]).exits(2).says("needs PyTorch on a GPU");
    for (tag, code) in
        [("cp311-cp311", 2), ("cp313-abi3", 2), ("cp312-cp312t", 2), ("cp39-abi3", 0), ("cp312-cp312", 0)]
    {
        let name = format!("demo-1.0-{tag}-linux_x86_64.whl");
        sandbox.write(&name, Zip::wheel(&[("demo/libfoo.so", Elf::default().build())]).build());
        assert_eq!(
            probe(&sandbox, &[&name]).exits(code).stdout.contains("does not fit the wheel's tag"),
            code == 2
        );
    }
}

#[test]
fn a_missing_python_symbol_is_never_the_librarys_fault() {
    let sandbox = extension("int PyFuture_Function(void);", "PyFuture_Function()", "", &[]);
    probe(&sandbox, &[WHEEL]).exits(2).finds(&[]).says("PyFuture_Function");
    with_active_python(&sandbox, WHEEL).exits(2).finds(&[]).says("not probed with the active Python");
    sandbox.write("pkg/libplain.so", Elf::default().build());
    with_active_python(&sandbox, "pkg").exits(0).says("PyFuture_Function");
}

#[test]
fn an_absent_outside_package_is_no_fault_however_its_error_is_told() {
    let fails = "PyErr_SetString(PyExc_ImportError, \"failed to import\"); return NULL";
    probe(&extension("", fails, "", &[]), &[WHEEL]).finds(&["probe-load-failed"]);
    // As numpy's import_array does: the cause is dropped.
    let hides_cause = format!("if (!PyImport_ImportModule(\"absent\")) {{ PyErr_Clear(); {fails}; }}");
    probe(&extension("", &hides_cause, "", &[]), &[WHEEL]).exits(0).says("needs absent");
    // As cuda.bindings does: the absent package shares its namespace.
    let sandbox = extension("", "if (!PyImport_ImportModule(\"pkg.sibling\")) return NULL", "", &[]);
    std::fs::remove_file(sandbox.path("pkg/__init__.py")).unwrap();
    sandbox.pack(WHEEL, &[]);
    probe(&sandbox, &[WHEEL]).exits(0).says("needs pkg.sibling");
}

#[test]
fn without_the_flag_the_active_python_is_used_if_the_tags_fit() {
    let sandbox = extension("", "abort()", "", &[]);
    with_active_python(&sandbox, WHEEL).exits(1).finds(&["probe-crashed"]).says("the active Python 3.12");
    let other = "demo-1.0-cp313-abi3-linux_x86_64.whl";
    sandbox.pack(other, &[]);
    with_active_python(&sandbox, other).exits(2).says("skipped 1 extension module").says("does not fit");
    with_active_python(&extension("", "", "", &[]), WHEEL).exits(0);
}

#[test]
fn a_module_that_closes_descriptors_is_not_said_to_have_exited() {
    let sandbox = extension("", "for (int fd = 3; fd < 999; fd++) close(fd)", "", &[]);
    probe(&sandbox, &[WHEEL]).exits(2).finds(&[]).says("it closed descriptors");
}

#[test]
fn a_mix_of_runtimes_is_blamed_on_whoever_made_it() {
    let runtime = |name: &str| fetch("runtimes").join(name).display().to_string();
    let loading = |names: &[&str]| {
        names.iter().map(|name| format!("\nctypes.CDLL('{}')", runtime(name))).collect::<String>()
    };
    let check = |by_torch: &[&str], by_package: &[&str]| {
        let sandbox = extension("", "", &format!("import ctypes{}", loading(by_package)), &["torch"]);
        sandbox.write("site/torch/__init__.py", TORCH.to_string() + &loading(by_torch));
        sandbox.write("site/torch/libglobal.so", Elf::default().build());
        probe(&sandbox, &[WHEEL])
    };
    check(&["libcudart.so.12", "libcudart.so.13"], &[]).finds(&[]);
    let (own, hosts) = (runtime("libcudart.so.12"), runtime("libcudart.so.13"));
    (check(&["libcudart.so.13"], &["libcudart.so.12"]).finds(&["probe-mixed-runtimes"]))
        .says(&format!("the library loads {own}, and the host {hosts}"));
}

#[test]
fn torch_does_not_excuse_a_loose_file_whose_own_runtime_lacks_a_symbol() {
    let sandbox = Sandbox::new();
    let script = r#"mkdir -p site/torch; cp "$RUNTIMES/libcudart.so.13" site/torch/libglobal.so
        lib ext.so "$RUNTIMES/libcudart.so.11.0""#;
    sandbox.build("int __cudaLaunchKernel(void); int launch(void) { return __cudaLaunchKernel(); }", script);
    sandbox.write("site/torch/__init__.py", TORCH);
    let outcome = probe(&sandbox, &["ext.so", "--library-path", fetch("runtimes").to_str().unwrap()]);
    assert!(outcome.exits(1).column("rule").contains(&"probe-load-failed".into()));
}

#[test]
fn a_module_that_its_package_imports_under_another_name_is_not_imported_again() {
    let once = "static int count; if (count++) return PyErr_Format(PyExc_ImportError, \"a second time\")";
    probe(&extension("", once, "import sys; sys.path += __path__; import ext", &[]), &[WHEEL]).exits(0);
    let fails = "return PyErr_Format(PyExc_ImportError, \"always\")";
    let swallowing = "try:\n  from . import ext\nexcept ImportError: pass";
    probe(&extension("", fails, swallowing, &[]), &[WHEEL]).finds(&["probe-load-failed"]);
}

#[test]
fn a_plug_in_may_need_what_its_package_loads() {
    for (init, fails) in [("import ctypes; ctypes.CDLL(__path__[0] + '/core/libcore.so')", false), ("", true)]
    {
        let sandbox = Sandbox::new();
        sandbox.build(
            "",
            "mkdir -p pkg/core; lib pkg/core/libcore.so -Wl,-soname,libcore.so
                           lib pkg/libplugin.so pkg/core/libcore.so",
        );
        sandbox.write("pkg/__init__.py", init);
        sandbox.pack(WHEEL, &[]);
        let outcome = probe(&sandbox, &[WHEEL]);
        assert_eq!(outcome.column("rule").contains(&"probe-load-failed".into()), fails, "{}", outcome.stdout);
    }
}
