//! A venv of the machine's Python, whose real imports judge `doctor`, and extension modules that it can
//! import.

use std::collections::HashMap;
use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::LazyLock;

use super::{Outcome, Project, Sandbox, items};

/// Python's `PyModuleDef` is spelled out, so that no headers are needed.
const SOURCE: &str = r#"
#ifdef DEFINES
int DEFINES(void) { return 1; }
#else
static struct { long head[5]; const char *name; long rest[7]; } definition = {{1}, "module"};
void *PyModuleDef_Init(void *);
void *PyInit__C(void) { return PyModuleDef_Init(&definition); }
void *PyInit__D(void) { return PyModuleDef_Init(&definition); }
void *PyInit__E(void) { return PyModuleDef_Init(&definition); }
#endif
#ifdef IMPORTS
int IMPORTS(void);
int call(void) { return IMPORTS(); }
#endif
#ifdef OPENS
#include <dlfcn.h>
int opens(void) { return dlopen(OPENS, RTLD_NOW) != 0; }
#endif
#ifdef NOTE
__attribute__((section(".note.dlopen"), used, aligned(4))) static const struct {
  int sizes[2], type; char owner[4], text[(sizeof NOTE + 3) / 4 * 4];
} note = {{4, sizeof NOTE}, 0x407c0c0a, "FDO", NOTE};
#endif
#ifdef TLS
__thread char block[TLS] __attribute__((tls_model("initial-exec")));
char *address(void) { return block; }
#endif
"#;

const SCRIPT: &str = r#"
core='-Wl,-rpath,$ORIGIN/../core/lib'
lib core -Wl,-soname,libcore.so.1 -DDEFINES=feature
lib core-old -Wl,-soname,libcore.so.1 -DDEFINES=retired
lib core2 -Wl,-soname,libcore.so.2 -DDEFINES=feature
lib absent -Wl,-soname,libabsent.so.1 -DDEFINES=feature
lib sound
lib broken absent
lib undefined -DIMPORTS=nowhere
lib old-python -DIMPORTS=_PyGen_Send
lib needs-core -DIMPORTS=feature core
lib finds-core -DIMPORTS=feature core "$core"
lib underlinked -DIMPORTS=feature
lib small-tls -DTLS=64
lib large-tls -DTLS=99999
lib core-new-abi -Wl,-soname,libcore.so.1 \
  -DDEFINES=_Z3sayRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE
lib old-abi -DIMPORTS=_Z3sayRKSs core "$core"
lib driver -Wl,-soname,libcuda.so.1 -DDEFINES=cuInit
lib needs-driver driver
echo 'GLIBC_9.9 { future; };' > map
lib libm -DDEFINES=future -Wl,-soname,libm.so.6,--version-script=map
lib new-glibc -DIMPORTS=future libm
"#;

/// One of the files of `SCRIPT`. Each module can be imported as `_C`, `_D` or `_E`.
pub fn module(name: &str) -> &'static [u8] {
    static BUILT: LazyLock<HashMap<String, Vec<u8>>> = LazyLock::new(|| {
        let sandbox = Sandbox::new();
        sandbox.build(SOURCE, SCRIPT);
        sandbox.files("").into_iter().collect()
    });
    &BUILT[name]
}

/// A module that links a library of this name.
pub fn module_needing(library: &str) -> Vec<u8> {
    let sandbox = Sandbox::new();
    sandbox.build(SOURCE, &format!("lib needed -DDEFINES=feature -Wl,-soname,{library}; lib module needed"));
    fs::read(sandbox.path("module")).unwrap()
}

/// A module or a library that is built with these flags, as the shell splits them.
pub fn module_with(flags: &str) -> Vec<u8> {
    let sandbox = Sandbox::new();
    // `outside` writes to the folder above.
    sandbox.build(SOURCE, &format!("mkdir build; cd build; lib module {flags}"));
    fs::read(sandbox.path("build/module")).unwrap()
}

/// The venv is the sandbox's `env`.
pub struct Venv {
    sandbox: Sandbox,
    pub site: String,
}

impl Deref for Venv {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Venv {
    pub fn with(projects: &[Project]) -> Self {
        static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| {
            let code = "import os, sys; print(os.path.realpath(sys.executable))";
            Outcome::of(Sandbox::new().command("python3").args(["-c", code])).stdout.trim().into()
        });
        let sandbox = Sandbox::new();
        Outcome::of(sandbox.command(&*PYTHON).args(["-m", "venv", "--without-pip", "env"])).exits(0);
        let version = sandbox.path("env/lib").read_dir().unwrap().next().unwrap().unwrap().file_name();
        let site = format!("env/lib/{}/site-packages", version.display());
        projects.iter().for_each(|project| project.install(&sandbox, &site));
        Self { sandbox, site }
    }

    pub fn installed(&self, path: &str) -> PathBuf {
        self.path(&format!("{}/{path}", self.site))
    }

    pub fn really_imports(&self, module: &str) -> bool {
        Outcome::of(self.command(self.path("env/bin/python")).args([
            "-I",
            "-B",
            "-c",
            &format!("import {module}"),
        ]))
        .code
            == 0
    }

    /// The human report, once the verdict on a module is known to be this one, and that of the real import.
    #[track_caller]
    pub fn diagnose(&self, module: &str, verdict: &str) -> Outcome {
        let report = self.run(&["doctor", "env"]);
        assert_eq!(self.json(&["doctor", "env"]).verdict(module), verdict, "{}", report.stdout);
        assert_eq!(self.really_imports(module), verdict != "fails", "{}", report.stdout);
        report
    }
}

impl Outcome {
    #[track_caller]
    pub fn verdict(&self, module: &str) -> String {
        let report = self.value();
        let import = items(&report["imports"]).iter().find(|import| import["module"] == module);
        import.map_or("none", |import| import["verdict"].as_str().unwrap()).into()
    }

    /// Each command of the repair.
    pub fn repair(&self) -> Vec<Vec<String>> {
        items(&self.value()["repair"])
            .iter()
            .map(|each| serde_json::from_value(each["argv"].clone()).unwrap())
            .collect()
    }

    /// What follows `install` in the commands of the repair.
    pub fn operands(&self) -> String {
        let commands = self.repair().into_iter();
        let operands =
            commands.flat_map(|argv| argv.into_iter().skip_while(|word| word != "install").skip(1));
        Vec::from_iter(operands).join(" ")
    }
}

/// `app` 1.0, with this `__init__.py` and this module as `_C`.
pub fn app(start: &str, extension: &str) -> Project {
    Project::new("app", "1.0").holding("app/__init__.py", start).holding("app/_C.abi3.so", module(extension))
}

/// `core`, which loads its `libcore.so.1` as it is imported.
pub fn core(version: &str, library: &str) -> Project {
    let start =
        "import ctypes, os\nctypes.CDLL(os.path.join(os.path.dirname(__file__), 'lib', 'libcore.so.1'))";
    Project::new("core", version)
        .holding("core/__init__.py", start)
        .holding("core/lib/libcore.so.1", module(library))
}

pub const IMPORTS_C: &str = "from . import _C\n";
