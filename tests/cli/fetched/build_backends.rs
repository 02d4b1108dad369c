//! The advice about the build is followed with each real build back end: the finding goes, and the file
//! loads.

use crate::support::{Outcome, Sandbox, fetch};

const BUILD: &str = "rm -rf dist build target *.egg-info; python -m build --wheel --no-isolation \
             --skip-dependency-check";
/// conda's Python would add a path of its own.
const PLAIN_LINKER: &str = "export LDSHARED='cc -shared' LDCXXSHARED='c++ -shared'";

/// The file that describes the build has `faulty`, which the advice turns into `without_path` and then into
/// `sound`.
struct Backend {
    module: &'static str,
    description: (&'static str, &'static str),
    faulty: &'static str,
    /// The words of the advice that are followed, and the result.
    without_path: (&'static str, &'static str),
    sound: (&'static str, &'static str),
}

/// A project whose `pkg/ext` needs `pkg/libs/libdep.so`, and is linked with the copy in `far/`.
fn project(module: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build(
        "int dep(void) { return 42; }",
        "mkdir -p far pkg/libs; lib far/libdep.so -Wl,-soname,libdep.so; cp far/libdep.so pkg/libs; touch \
         pkg/__init__.py",
    );
    sandbox.write(
        "ext.c",
        r#"int dep(void); __attribute__((visibility("default"))) int answer(void) { return dep(); }"#,
    );
    let tables = "[project]\nname = 'pkg'\nversion = '1.0'\n[tool.maturin]\nbindings = 'cffi'\nmodule-name \
                 = 'pkg.ext'\n\
                  auditwheel = 'skip'\n[tool.setuptools]\npackages = ['pkg']\npackage-data.pkg = ['libs/*']";
    sandbox.write(
        "pyproject.toml",
        format!("[build-system]\nrequires = []\nbuild-backend = '{module}'\n{tables}"),
    );
    sandbox
}

fn build(sandbox: &Sandbox, before: &str) -> Outcome {
    let path = format!("PATH={}/bin:$PATH", fetch("conda-back-ends").display());
    Outcome::of(sandbox.bash(&format!("{path}; {before}\n{BUILD}")).env_remove("CARGO_TARGET_DIR")).exits(0);
    sandbox.json(&["dist"])
}

fn loads(sandbox: &Sandbox) {
    let script = "rm -r far; unzip -q dist/*.whl -d site
        python3 -c 'import ctypes, sys; assert ctypes.CDLL(sys.argv[1]).answer() == 42' \
        $(find site -name '*ext*.so')";
    Outcome::of(&mut sandbox.bash(script)).exits(0);
}

impl Backend {
    fn follow(&self, sandbox: &Sandbox) {
        // CMake and Meson treat a folder inside the project in another way.
        let ((file, text), far) = (self.description, Sandbox::new());
        std::fs::rename(sandbox.path("far/libdep.so"), far.path("libdep.so")).unwrap();
        let folder = far.path("").canonicalize().unwrap().display().to_string();
        let with = |link: &str| {
            sandbox.write(file, text.replace("LINK", link).replace("FAR", &folder));
            build(sandbox, PLAIN_LINKER)
        };
        with(self.faulty).finds(&["absolute-search-path", "needed-unreachable"]).says(self.without_path.0);
        with(self.without_path.1).finds(&["needed-unreachable"]).says(self.sound.0);
        with(self.sound.1).finds(&[]);
        drop(far);
        loads(sandbox);
    }
}

const SETUP_PY: &str = "from setuptools import Extension, setup
setup(ext_modules=[Extension('pkg.ext', ['ext.c'], libraries=['dep'], library_dirs=['FAR'], LINK)])";

#[test]
fn setuptools() {
    let backend = Backend {
        module: "setuptools.build_meta",
        description: ("setup.py", SETUP_PY),
        faulty: "runtime_library_dirs=['FAR']",
        without_path: ("from `runtime_library_dirs` to `library_dirs`", ""),
        sound: ("the extension's `runtime_library_dirs`", "runtime_library_dirs=['$ORIGIN/libs']"),
    };
    backend.follow(&project(backend.module));
}

#[test]
fn a_conda_python_adds_its_own_path() {
    let sandbox = project("setuptools.build_meta");
    sandbox.write(
        "setup.py",
        SETUP_PY.replace("FAR", "far").replace("LINK", "runtime_library_dirs=['$ORIGIN/libs']"),
    );
    let help = build(&sandbox, "").finds(&["absolute-search-path"]).column("help").remove(0);
    assert!(!help.contains("runtime_library_dirs"), "{help}");
    build(&sandbox, help.split('`').find(|span| span.starts_with("export")).unwrap()).finds(&[]);
    loads(&sandbox);
}

const CMAKE_LISTS: &str = "cmake_minimum_required(VERSION 3.20)\nproject(pkg C)\nLINK
add_library(ext MODULE ext.c)
target_link_libraries(ext FAR/libdep.so)
install(TARGETS ext DESTINATION pkg)";

#[test]
fn scikit_build_core() {
    let backend = Backend {
        module: "scikit_build_core.build",
        description: ("CMakeLists.txt", CMAKE_LISTS),
        faulty: "set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)",
        without_path: (
            "`CMAKE_INSTALL_RPATH_USE_LINK_PATH` to OFF",
            "set(CMAKE_INSTALL_RPATH_USE_LINK_PATH OFF)",
        ),
        sound: ("`INSTALL_RPATH`", "set(CMAKE_INSTALL_RPATH $ORIGIN/libs)"),
    };
    backend.follow(&project(backend.module));
}

#[test]
fn a_file_from_cmakes_build_tree_has_padding() {
    let sandbox = project("none");
    let lists = CMAKE_LISTS.replace("LINK", "set(CMAKE_INSTALL_RPATH $ORIGIN/libs)");
    sandbox.write("CMakeLists.txt", lists.replace("FAR", "${CMAKE_SOURCE_DIR}/far"));
    let copy = |flag: &str| {
        let tools = fetch("conda-back-ends").join("bin");
        let script = format!(
            "PATH={}:$PATH; cmake -G Ninja -B b {flag} && ninja -C b && cp b/libext.so pkg",
            tools.display()
        );
        Outcome::of(&mut sandbox.bash(&script)).exits(0);
        sandbox.json(&["pkg"])
    };
    let helps = copy("").finds(&["absolute-search-path", "cwd-search-path"]).column("help");
    assert!(helps.iter().all(|help| help.contains("CMAKE_BUILD_WITH_INSTALL_RPATH=ON")), "{helps:?}");
    copy("-DCMAKE_BUILD_WITH_INSTALL_RPATH=ON").finds(&[]);
}

#[test]
fn meson_python() {
    let backend = Backend {
        module: "mesonpy",
        description: (
            "meson.build",
            "project('pkg', 'c')\npy = import('python').find_installation(pure: false)
            install_subdir('pkg', install_dir: py.get_install_dir())
            py.extension_module('ext', 'ext.c', install: true, subdir: 'pkg', LINK)",
        ),
        faulty: "dependencies: meson.get_compiler('c').find_library('dep', dirs: 'FAR')",
        without_path: ("`link_args`, with -L and -l", "link_args: ['-LFAR', '-ldep']"),
        sound: ("-Wl,-rpath with that entry", "link_args: ['-LFAR', '-ldep', '-Wl,-rpath,$ORIGIN/libs']"),
    };
    backend.follow(&project(backend.module));

    let (sandbox, (file, text)) = (project(backend.module), backend.description);
    let far = sandbox.path("far").display().to_string();
    sandbox.write(
        file,
        text.replace("LINK", &format!("link_args: ['-L{far}', '-ldep'], install_rpath: '$ORIGIN/libs'")),
    );
    build(&sandbox, PLAIN_LINKER)
        .finds(&["cwd-search-path", "needed-unreachable"])
        .says("Drop `install_rpath`");
}

#[test]
fn maturin() {
    let backend = Backend {
        module: "maturin",
        description: (
            "build.rs",
            r#"fn main() {
                std::fs::write("target/header.h", "int answer(void);").unwrap();
                println!("cargo:rustc-link-search=FAR\ncargo:rustc-link-lib=dep\nLINK");
            }"#,
        ),
        faulty: "cargo:rustc-link-arg=-Wl,-rpath,FAR",
        without_path: ("Drop the `cargo:rustc-link-arg=-Wl,-rpath`", ""),
        sound: (
            "print `cargo:rustc-link-arg=-Wl,-rpath,`",
            "cargo:rustc-link-arg=-Wl,-rpath,$ORIGIN/../libs",
        ),
    };
    let sandbox = project(backend.module);
    sandbox.write("Cargo.toml", "[package]\nname = 'ext'\nedition = '2021'\n[lib]\ncrate-type = ['cdylib']");
    let source = r#"extern "C" { fn dep() -> i32; }
        #[no_mangle] pub extern "C" fn answer() -> i32 { unsafe { dep() } }"#;
    sandbox.write("src/lib.rs", source);
    backend.follow(&sandbox);
}
