//! Runs the commands that `doctor` prints, with the real installers. The import must then work.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::reports::path;
use crate::support::venv::{IMPORTS_C, app, core, module_needing, module_with};
use crate::support::{ELFCHECK, Outcome, Project, ROOT, Sandbox, Venv, fetch, module};

/// Runs a command whose installers see only the wheels in `index`.
pub fn run(sandbox: &Sandbox, argv: &[impl AsRef<str>]) -> Outcome {
    let path = format!(
        "{}:{}:{}",
        sandbox.path("shims").display(),
        fetch("tools").join("bin").display(),
        std::env::var("PATH").unwrap()
    );
    let mut command = sandbox.command("env");
    command
        .args(argv.iter().map(AsRef::as_ref))
        .env("PATH", path)
        .env("LD_LIBRARY_PATH", sandbox.path("system"));
    // pip runs under the venv's Python, and would be compiled anew each time.
    command.env_remove("PYTHONDONTWRITEBYTECODE");
    command.envs([("PIP_NO_INDEX", "1"), ("UV_OFFLINE", "1"), ("UV_NO_CACHE", "1")]);
    Outcome::of(command.envs(["PIP_FIND_LINKS", "UV_FIND_LINKS"].map(|name| (name, sandbox.path("index")))))
}

/// Gives the commands.
#[track_caller]
pub fn repair(sandbox: &Sandbox) -> Vec<Vec<String>> {
    let (doctor, import) =
        ([ELFCHECK, "doctor", "env", "--format", "json"], ["env/bin/python", "-Bc", "import app"]);
    assert_ne!(run(sandbox, &import).code, 0);
    let report = run(sandbox, &doctor).exits(1);
    assert_eq!(report.verdict("app"), "fails");
    report.repair().iter().for_each(|argv| drop(run(sandbox, argv).exits(0)));
    run(sandbox, &import).exits(0);
    assert_eq!(run(sandbox, &doctor).exits(0).verdict("app"), "works");
    report.repair()
}

/// With pip and with uv: installs the first wheels one by one, does damage, and repairs. The index has all.
#[track_caller]
fn hold(installed: &[Project], others: &[Project], damage: &str) {
    for (installer, install) in
        [("pip", "pip --python env/bin/python install"), ("uv", "uv pip install --python env")]
    {
        let venv = Venv::with(&[]);
        let wheels = Vec::from_iter(installed.iter().map(|project| project.pack(&venv, "index")));
        others.iter().for_each(|project| drop(project.pack(&venv, "index")));
        for name in
            wheels.iter().map(|wheel| Vec::from_iter(wheel["index/".len()..].split('-').take(2)).join("=="))
        {
            run(&venv, &Vec::from_iter(install.split(' ').chain(["--no-deps", &name]))).exits(0);
        }
        run(
            &venv,
            &[
                "bash",
                "-ec",
                &format!(
                    "uninstall() {{ uv pip uninstall --python {} $1; }}; cd {}; {damage}",
                    venv.path("env").display(),
                    venv.site
                ),
            ],
        )
        .exits(0);
        assert!(repair(&venv).iter().all(|argv| argv[0] == installer));
    }
}

pub fn user() -> Project {
    app(IMPORTS_C, "finds-core").requiring("core>=1")
}

#[test]
fn a_dependency_is_installed_in_the_version_that_all_admit() {
    let pins = Project::new("pins", "1").requiring("core<3");
    hold(&[user(), pins.clone()], &[core("2", "core"), core("3", "core-old")], "");
    hold(&[user(), pins, core("3", "core-old")], &[core("2", "core")], "");
    let next = Project::new("core", "2").holding("core/lib/libcore.so.2", module("core2"));
    hold(&[user().requiring("core<2"), next], &[core("1", "core")], "");
}

#[test]
fn one_repair_covers_faults_that_hide_each_other() {
    let helper = Project::new("helper", "1").holding("helper.py", "");
    let project =
        app("import helper, core\nfrom . import _C", "needs-core").requiring("helper").requiring("core");
    hold(&[project], &[helper, core("1", "core")], "rm app/_C.abi3.so");
}

#[test]
fn a_package_moves_to_the_release_for_what_others_pin() {
    let newer = Project::new("app", "2.0")
        .holding("app/__init__.py", IMPORTS_C)
        .holding("app/_C.abi3.so", module("sound"));
    let installed =
        [user().requiring("core==1"), Project::new("pins", "1").requiring("core==2"), core("2", "core-old")];
    hold(&installed, &[newer.requiring("core==2"), core("1", "core")], "");
}

#[test]
fn a_damaged_package_is_installed_again() {
    for damage in ["rm core/lib/libcore.so.1", "truncate -s 3000 app/_C.abi3.so"] {
        hold(&[user(), core("1", "core")], &[core("2", "core-old")], damage);
    }
    let other_python = "mv app/_C.abi3.so app/_C.cpython-36m-x86_64-linux-gnu.so; sed -i \
                      s/abi3.so/cpython-36m-x86_64-linux-gnu.so/ app-*/RECORD";
    hold(&[app(IMPORTS_C, "sound")], &[], other_python);
}

#[test]
fn a_file_that_two_packages_share_is_restored() {
    let twin = |library| Project::new("twin", "1").holding("core/lib/libcore.so.1", module(library));
    hold(&[user(), core("1", "core"), twin("core-old")], &[], "");
    hold(&[user(), core("1", "core"), twin("core")], &[], "uninstall twin");
}

#[test]
fn a_package_from_a_file_is_installed_again_from_that_file() {
    let venv = Venv::with(&[]);
    app(IMPORTS_C, "broken").pack(&venv, "index");
    run(&venv, &["env/bin/python", "-m", "ensurepip"]).exits(0);
    run(
        &venv,
        &["env/bin/python", "-m", "pip", "install", &app(IMPORTS_C, "sound").pack(&venv, "my wheels")],
    )
    .exits(0);
    fs::remove_file(venv.installed("app/_C.abi3.so")).unwrap();
    assert_eq!(repair(&venv)[0][1..3], ["-m", "pip"]);
}

#[test]
fn a_library_that_is_opened_later_is_installed_for_its_cuda_major() {
    let flags = r#"'-DOPENS="libnvrtc.so.12"' '-Wl,-rpath,$ORIGIN/../nvidia/cuda_nvrtc/lib'"#;
    let user = || {
        Project::new("app-cu12", "1")
            .holding("app/__init__.py", IMPORTS_C)
            .holding("app/_C.abi3.so", module_with(flags))
    };
    let older = Project::new("nvidia-cuda-nvrtc-cu12", "12.0")
        .holding("nvidia/cuda_nvrtc/lib/libnvrtc.so.12", module("core"));
    let data = "[[package]]\nprojects = 'app-*'\nversions = '<2'\ncaller = 'app/_C.*'\nextras = 'gpu'\n\
                features = [{ name = 'kernels', libraries = 'libnvrtc' }]";
    let works = "import app, ctypes; assert ctypes.CDLL(app._C.__file__).opens(); \
                 ctypes.CDLL('libnvrtc.so.12').nvrtcVersion";
    let real = path("{nvidia_cuda_nvrtc_cu12-12.1.105}");
    for projects in [
        vec![user()],
        vec![user().requiring("nvidia-cuda-nvrtc-cu12")],
        vec![user().requiring("nvidia-cuda-nvrtc-cu12>=12.1; extra == 'gpu'"), older],
    ] {
        let venv = Venv::with(&projects);
        venv.write("data.toml", data);
        venv.write(&format!("index/{}", real.rsplit('/').next().unwrap()), fs::read(&real).unwrap());
        let doctor =
            [ELFCHECK, "doctor", "env", "--format=json", "--package-data=data.toml", "--cuda-driver=580"];
        assert_ne!(run(&venv, &["env/bin/python", "-Bc", works]).code, 0);
        run(&venv, &doctor).exits(1).repair().iter().for_each(|argv| drop(run(&venv, argv).exits(0)));
        run(&venv, &["env/bin/python", "-Bc", works]).exits(0);
        run(&venv, &doctor).exits(0).finds(&[]);
    }
}

#[test]
fn a_companion_moves_to_the_release_for_the_frameworks_cuda() {
    let companion = |version, cuda: u32| {
        Project::new("app", version)
            .holding(
                "app/__init__.py",
                format!("import torch.version\n{IMPORTS_C}assert torch.version.cuda[:2] == '{}'", cuda / 10),
            )
            .holding("app/version.py", format!("# +cu{cuda}"))
            .holding("app/_C.abi3.so", module("sound"))
    };
    let venv = Venv::with(&[
        companion("1", 128),
        Project::new("torch", "2.11").holding("torch/version.py", "cuda = '13.0'"),
    ]);
    companion("2", 130).pack(&venv, "index");
    venv.write("elfcheck.toml", "package-data = 'data.toml'");
    let data = "[[package]]\nprojects = 'app'\nversions = '<3'\ncuda = { file = 'app/version.py', after = \
                '+cu' }\n\
                companion = { of = 'torch', same = 'major', refuses = true }";
    venv.write("data.toml", data);
    repair(&venv);
}

#[test]
fn torch_moves_to_the_release_that_an_extension_imports_from() {
    const FROM_2_13: &str = "torch_new_stable_ivalue";
    let torch = |version, name| {
        let library = module_with(&format!("-Wl,-soname,libc10.so -DDEFINES={name}"));
        Project::new("torch", version).holding("torch/lib/libc10.so", library)
    };
    let flags = format!("-DIMPORTS={FROM_2_13} \"$(outside libc10.so)\" '-Wl,-rpath,$ORIGIN/../torch/lib'");
    let user = Project::new("app", "1")
        .holding("app/__init__.py", IMPORTS_C)
        .holding("app/_C.abi3.so", module_with(&flags));
    hold(&[user, torch("2.11.0", "torch_from_blob")], &[torch("2.13.0", FROM_2_13)], "");
}

/// A test must not change its machine, so this `apt-get` unpacks the real package into `system`.
const APT_GET: &str = r#"#!/bin/bash -e
mkdir -p apt/{lists/partial,cache} system
options=(-qq -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt/cache")
/usr/bin/apt-get "${options[@]}" update
[[ $1 == update ]] && exit
for name in "${@:3}"; do
  /usr/bin/apt-get "${options[@]}" download "$name" || /usr/bin/apt-get "${options[@]}" download "${name}t64"
done
for package in *.deb; do dpkg -x "$package" apt/root; done
find apt/root -name '*.so.*' -exec cp -a {} system \;
"#;

pub fn shim(sandbox: &Sandbox, name: &str, script: &str) {
    sandbox.write(&format!("shims/{name}"), script);
    fs::set_permissions(sandbox.path(&format!("shims/{name}")), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_system_library_comes_from_its_debian_package() {
    let lacking = ["libtbb.so.12", "libnuma.so.1", "libOpenCL.so.1", "libvulkan.so.1"].into_iter().find_map(
        |library| {
            let venv =
                Venv::with(&[app(IMPORTS_C, "sound").holding("app/_C.abi3.so", module_needing(library))]);
            (!venv.really_imports("app")).then_some(venv)
        },
    );
    let venv = lacking.expect("the machine lacks one of these libraries");
    shim(&venv, "apt-get", APT_GET);
    shim(&venv, "sudo", "#!/bin/sh\nexec \"$@\"");
    repair(&venv);
}

#[test]
#[ignore = "downloads a Debian package for each row"]
fn each_debian_package_has_its_libraries() {
    let table: toml::Value =
        toml::from_str(&fs::read_to_string(format!("{ROOT}/data/system-packages.toml")).unwrap()).unwrap();
    let rows =
        Vec::from_iter(table["package"].as_array().unwrap().iter().filter(|row| row.get("varies").is_none()));
    let sandbox = Sandbox::new();
    shim(&sandbox, "apt-get", APT_GET);
    run(
        &sandbox,
        &Vec::from_iter(
            ["apt-get", "install", "--yes"]
                .into_iter()
                .chain(rows.iter().map(|row| row["debian"].as_str().unwrap())),
        ),
    )
    .exits(0);
    for library in rows.iter().flat_map(|row| row["libraries"].as_array().unwrap()) {
        assert!(sandbox.path("system").join(library.as_str().unwrap()).exists(), "{library:?}");
    }
}

#[test]
#[ignore = "makes conda environments"]
fn conda_repairs_what_conda_installed() {
    let sandbox = Sandbox::new();
    shim(
        &sandbox,
        "micromamba",
        &format!("#!/bin/sh\nexec {} \"$@\"", fetch("micromamba").join("bin/micromamba").display()),
    );
    let conda = |words: &str| {
        run(
            &sandbox,
            &Vec::from_iter(
                ["micromamba"].into_iter().chain(words.split(' ')).chain(["-qy", "--prefix", "./env"]),
            ),
        )
        .exits(0)
    };
    conda("create --override-channels -c conda-forge python=3.12 lxml");
    app("import lxml.etree", "sound").install(&sandbox, "env/lib/python3.12/site-packages");
    for damage in [
        "rm env/lib/libiconv.so*",
        "rm env/lib/python3.12/site-packages/lxml/etree.*.so",
        "micromamba remove -qy --prefix ./env --force libiconv",
    ] {
        run(&sandbox, &["bash", "-ec", damage]).exits(0);
        assert_eq!(repair(&sandbox)[0][0], "micromamba", "{damage}");
    }
}
