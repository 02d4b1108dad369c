//! The plain check, `doctor` and the real import judge a wheel alike, and one fault gives one finding.

use std::sync::LazyLock;

use fastrand::Rng;
use rayon::prelude::*;

use crate::support::venv::{IMPORTS_C, app, module_needing, module_with};
use crate::support::{Project, Venv, items, module, texts};

const RUNTIME: &str = "libcudart.so.13";
const START: &str = "import ctypes, os\nhere = os.path.dirname(__file__)\n";

/// `_C` links the bundled library, `_D` the declared runtime, and `_E` calls the first without linking it.
fn wheel(start: &str) -> Project {
    static NEEDS_RUNTIME: LazyLock<Vec<u8>> = LazyLock::new(|| module_needing(RUNTIME));
    app(&format!("{START}{start}"), "needs-core")
        .holding("app/_D.abi3.so", &*NEEDS_RUNTIME)
        .holding("app/_E.abi3.so", module("underlinked"))
        .holding("app/lib/libcore.so.1", module("core"))
        .holding("app/notes.py", "import ctypes\nHINT = 'nvidia: do not use RTLD_GLOBAL or ctypes.CDLL'")
        .requiring("nvidia-cuda-runtime>=13,<14")
        .requiring("helper")
}

fn installed(project: &Project) -> Venv {
    static LIBRARY: LazyLock<Vec<u8>> =
        LazyLock::new(|| module_with(&format!("-DDEFINES=cudaFree -Wl,-soname,{RUNTIME}")));
    let runtime =
        Project::new("nvidia-cuda-runtime", "13.0").holding(&format!("nvidia/cu13/lib/{RUNTIME}"), &*LIBRARY);
    Venv::with(&[project.clone(), runtime, Project::new("helper", "1").holding("helper.py", "")])
}

/// It imports one extension module at most, since native code may load anything for the next.
fn source(random: &mut Rng) -> String {
    const LOADS: [&str; 5] = [
        "ctypes.CDLL(here + '/lib/libcore.so.1')",
        "ctypes.CDLL(os.path.join(here, 'lib', 'libcore.so.1'), mode=ctypes.RTLD_GLOBAL)",
        "ctypes.CDLL(here + '/../nvidia/cu13/lib/libcudart.so.13')",
        "import helper",
        "from . import notes",
    ];
    let mut statements =
        Vec::from_iter((0..random.usize(..4)).map(|_| random.choice(LOADS).unwrap().to_string()));
    let import = format!("from . import {}", random.choice(["_C", "_D", "_E"]).unwrap());
    statements.insert(random.usize(..=statements.len()), import);
    let wrap = |statement: String| match random.u8(..9) {
        0 => format!("try:\n    {statement}\nexcept ImportError:\n    pass\n"),
        1 => format!("try:\n    {statement}\nexcept ImportError:\n    raise\n"),
        2 => format!("def load():\n    {statement}\nload()\n"),
        3 => format!("def unused():\n    {statement}\n"),
        4 => format!("if os.name == 'nt':\n    {statement}\n"),
        _ => statement + "\n",
    };
    statements.into_iter().map(wrap).collect()
}

#[test]
fn seeded_wheels_fail_the_check_exactly_when_their_import_does() {
    let seeds = std::env::var("SEEDS").map_or(60, |count| count.parse().unwrap());
    let fails = |seed| {
        let start = source(&mut Rng::with_seed(seed));
        let (project, context) = (wheel(&start), format!("seed {seed}:\n{start}"));
        let venv = installed(&project);
        let (path, fails) = (project.pack(&venv, "dist"), !venv.really_imports("app"));
        for command in [&[&*path][..], &["doctor", &path], &["doctor", "env"]] {
            let report = venv.run(command);
            assert_eq!(report.code, i32::from(fails), "{context}{command:?}\n{}", report.stdout);
        }
        fails
    };
    let failing = (0..seeds).into_par_iter().filter(|&seed| fails(seed)).count() as u64;
    println!("{seeds} agree; {failing} fail");
    assert!(failing > seeds / 5 && failing < seeds * 4 / 5, "{failing}");
}

#[test]
fn a_proven_load_silences_the_finding_and_an_unknown_one_leaves_a_warning() {
    let levels = |start: &str, file: &str| {
        let project = wheel(start);
        let venv = installed(&project);
        assert!(venv.really_imports("app"), "{start}");
        let report = venv.json(&[&project.pack(&venv, "dist")]).value();
        let own = items(&report["findings"]).iter().filter(|finding| finding["file"] == file);
        Vec::from_iter(own.map(|finding| finding["level"].as_str().unwrap().to_string()))
    };
    let (known, unknown) = ("here + '/lib/libcore.so.1'", "__import__('glob').glob(here + '/lib/*')[0]");
    for (module, mode) in [("_C", ""), ("_E", ", ctypes.RTLD_GLOBAL")] {
        let start = |path| format!("ctypes.CDLL({path}{mode})\nfrom . import {module}");
        assert_eq!(levels(&start(known), &format!("app/{module}.abi3.so")), [""; 0]);
        assert_eq!(levels(&start(unknown), &format!("app/{module}.abi3.so")), ["warning"]);
    }
}

#[test]
fn a_subpackage_that_loads_its_library_first_is_sound() {
    let project = |start: &str| {
        Project::new("app", "1")
            .holding("app/__init__.py", "")
            .holding("app/gpu/__init__.py", format!("{START}{start}"))
            .holding("app/gpu/_C.abi3.so", module("needs-core"))
            .holding("app/gpu/libcore.so.1", module("core"))
    };
    for (start, rules) in [("ctypes.CDLL(here + '/libcore.so.1')", &[][..]), ("", &["needed-unreachable"])] {
        let venv = Venv::with(&[project(start)]);
        assert_eq!(venv.really_imports("app.gpu._C"), rules.is_empty());
        venv.json(&[&project(start).pack(&venv, "dist")]).exits(0).finds(rules);
    }
}

#[test]
fn a_misnamed_extension_is_an_error_unless_the_import_goes_on() {
    for (handler, code) in [("raise", 1), ("pass", 0)] {
        let project = Project::new("app", "1")
            .holding("app/__init__.py", format!("try:\n    {IMPORTS_C}except ImportError:\n    {handler}"))
            .holding("app/_C.cpython-36m-x86_64-linux-gnu.so", module("sound"));
        let venv = Venv::with(std::slice::from_ref(&project));
        assert_eq!(venv.really_imports("app"), code == 0);
        venv.json(&[&project.pack(&venv, "dist")]).exits(code).finds(&["extension-tag"]);
    }
}

#[test]
fn one_fault_is_one_finding_however_many_files_and_imports_meet_it() {
    let broken = app("from . import _C, _D", "broken").holding("app/_D.abi3.so", module("broken"));
    let user = Project::new("user", "1").holding("user/__init__.py", "import app").requiring("app");
    let venv = Venv::with(&[broken, user]);
    let report = venv.json(&["doctor", "env"]).exits(1).value();
    assert_eq!(texts(&report["findings"], "rule"), ["needed-missing"]);
    assert_eq!(report["findings"][0]["imports"], serde_json::json!(["app", "user"]));
    assert_eq!(texts(&report["imports"], "verdict"), ["fails", "fails"]);
}

#[test]
fn a_config_may_name_a_fault_by_its_effect() {
    for (start, id, flag, code) in
        [(IMPORTS_C, "import-fails", "--warn", 0), ("", "import-limited", "--deny", 1)]
    {
        let venv = Venv::with(&[app(start, "broken")]);
        venv.json(&["doctor", "env", flag, id]).exits(code).finds(&["needed-missing"]);
        venv.write(
            "elfcheck.toml",
            format!("ignore = {{ rule = '{id}', subject = 'app', reason = 'known' }}"),
        );
        venv.json(&["doctor", "env"]).exits(0).finds(&[]);
    }
}

#[test]
fn a_users_rule_sees_the_load_plan_in_a_check() {
    let venv = Venv::with(&[]);
    let start = "schema = 1\nid = 'own'\nlevel = 'error'\nsummary = ''\nmessage = ''\neach = 'file'";
    venv.write("own.toml", format!("{start}\nwhere.load = 'required'"));
    let path = app(IMPORTS_C, "sound").holding("app/_D.abi3.so", module("sound")).pack(&venv, "dist");
    assert_eq!(venv.json(&["--rules=own.toml", &path]).exits(1).column("file"), ["app/_C.abi3.so"]);
}

#[test]
fn a_users_data_says_what_a_package_supplies_and_what_an_import_loads() {
    let project = app(IMPORTS_C, "needs-core").requiring("vendor-libs");
    let venv = Venv::with(&[]);
    let path = project.pack(&venv, "dist");
    venv.json(&[&path]).finds(&["needed-undeclared"]);
    venv.write(
        "data.toml",
        "[[supplier]]\nprojects = 'Vendor_Libs'\nlibraries = 'libcore'\nfolder = 'vendor/lib'",
    );
    venv.json(&[&path, "--package-data=data.toml"]).exits(1).says("$ORIGIN/../vendor/lib");

    let path = project.holding("app/lib/libcore.so.1", module("core")).pack(&venv, "dist");
    venv.json(&[&path]).exits(1).finds(&["needed-unreachable"]);
    venv.write("data.toml", "[module.app]\nloads = 'app/lib/libcore.so.1'");
    venv.json(&[&path, "--package-data=data.toml"]).exits(0).finds(&[]);
}

#[test]
fn a_pinned_torch_brings_only_what_that_release_requires() {
    let venv = Venv::with(&[]);
    let project = app(&format!("import torch\n{IMPORTS_C}"), "sound")
        .holding("app/_C.abi3.so", module_needing("libcufile.so.0"));
    for (pin, rules) in [("torch==2.4.1", &["needed-undeclared"][..]), ("torch==2.7.1", &[]), ("torch", &[])]
    {
        venv.json(&[&project.clone().requiring(pin).pack(&venv, "dist")]).finds(rules);
    }
}
