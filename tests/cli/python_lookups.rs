//! The names that a wheel's Python takes from its libraries, held to what Python then does.

use crate::support::{Outcome, Sandbox, WHEEL};

const HOOKS: &str = "#include <stdlib.h>
void *alloc_fn(void) { return malloc(1); }
void start(void) {}
#ifndef SOUND
__attribute__((visibility(\"hidden\")))
#endif
void free_fn(void) {}";
const HEAD: &str = "import ctypes, os, sys\nfrom pathlib import Path\nHERE = Path(__file__).parent\n";
const LOAD: &str = "lib = ctypes.CDLL(str(HERE / 'libhooks.so'))\n";

/// The libraries are stripped, so that only the code decides the level.
fn built(modules: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build(HOOKS, "mkdir pkg && libc_lib pkg/libhooks.so -s");
    modules
        .iter()
        .for_each(|(name, code)| sandbox.write(&format!("pkg/{name}.py"), format!("{HEAD}{code}\n")));
    sandbox.pack(WHEEL, &[]);
    sandbox
}

fn levels(sandbox: &Sandbox) -> String {
    let report = sandbox.json(&[WHEEL]);
    assert!(report.column("rule").iter().all(|rule| rule == "python-symbol-missing"), "{}", report.stdout);
    report.column("level").join(" ")
}

/// `pkg.run()` is called if there is one. It must fail just where elfcheck has an error.
#[track_caller]
fn hold(modules: &[(&str, &str)], level: &str) {
    let sandbox = built(modules);
    assert_eq!(levels(&sandbox), level, "{modules:?}");
    let real =
        Outcome::of(sandbox.command("python3").args(["-Bc", "import pkg; getattr(pkg, 'run', int)()"]));
    match level {
        "error" => drop(real.exits(1).says("undefined symbol: free_fn")),
        _ => drop(real.exits(0)),
    }
}

#[test]
fn a_use_is_an_error_unless_it_is_guarded() {
    for (code, level) in [
        ("lib.free_fn.restype = None", "error"),
        ("lib['free_fn']", "error"),
        ("getattr(lib, 'free_fn')", "error"),
        ("if lib is not None: lib.free_fn()", "error"),
        ("if sys.platform == 'linux': lib.free_fn()", "error"),
        ("try: lib.free_fn()\nexcept OSError: pass", "error"),
        ("try: lib.free_fn()\nexcept AttributeError: raise RuntimeError('old')", "error"),
        ("if len(sys.argv) > 5: lib.free_fn()", "warning"),
        ("def _extra(): lib.free_fn()\nif len(sys.argv) > 5: _extra()", "warning"),
        ("lib.alloc_fn(); lib._handle; lib.__class__; lib.getpid()", ""),
        ("getattr(lib, 'free_fn', None)", ""),
        ("HAS = hasattr(lib, 'free_fn')\ndef run():\n if HAS: lib.free_fn()", ""),
        ("if hasattr(lib, 'newer'): lib.free_fn()", ""),
        ("try: lib.free_fn()\nexcept AttributeError: pass", ""),
        ("import contextlib\nwith contextlib.suppress(Exception): lib.free_fn()", ""),
        ("if os.name == 'nt': lib.free_fn()", ""),
        ("def run():\n if sys.platform != 'win32': return\n lib.free_fn()", ""),
        ("def extra(): lib.free_fn()\nif sys.platform == 'darwin': extra()", ""),
        ("other = lib if os.name == 'nt' else None\nif other is not None: other.free_fn()", ""),
        ("lib.free_fn = print; lib.free_fn()", ""),
        ("lib = 'text'; lib.upper()", ""),
        ("all = [lib]; all.append(1); [lib.upper() for lib in 'ab']", ""),
    ] {
        hold(&[("__init__", &format!("{LOAD}{code}"))], level);
    }
}

#[test]
fn the_handle_is_followed_through_globals_helpers_and_classes() {
    let control = "lib = None\ndef init(name='hooks'):\n global lib\n \
                   lib = ctypes.CDLL(os.path.join(HERE, f'lib{name}.so'))";
    let user = "from . import control\nclass Allocator:\n \
                def __init__(self): getattr(control.lib, 'free_fn')\n\
                def run(): control.init(); Allocator()";
    hold(&[("control", control), ("__init__", user)], "error");
    let wrapper = "class Base:\n def __init__(self, lib): self._lib = lib\n \
                   def __getattr__(self, name): return getattr(self._lib, name)\n def own(self): pass\n\
                   def load(): return Base(ctypes.cdll.LoadLibrary(str(HERE / 'libhooks.so')))\nlib = load()";
    hold(
        &[("native", wrapper), ("__init__", "from pkg.native import lib\nlib.own(); lib.free_fn()")],
        "error",
    );
    let loader =
        "def load(name): return ctypes.CDLL(name)\ndef declare(handle): handle.free_fn.restype = None";
    let both = "from .loader import *\nlibc = load('libm.so.6'); own = load(str(HERE / 'libhooks.so'))\n\
                libc.only_elsewhere if 0 else libc.cos; own.start()";
    hold(&[("loader", loader), ("__init__", both)], "");
    hold(&[("loader", loader), ("__init__", &format!("{both}; declare(own)"))], "error");
}

#[test]
fn the_hooks_of_a_pluggable_allocator_count_and_init_pins_them() {
    let code = "import torch\ndef make(): return \
                torch.cuda.CUDAPluggableAllocator(HERE / 'libhooks.so', 'start', '%')";
    let faulty = built(&[("__init__", &code.replace('%', "free_fn"))]);
    faulty.run(&[WHEEL]).exits(1).says("does not export free_fn, which pkg/__init__.py:5 takes");
    let sound = built(&[("__init__", &code.replace('%', "alloc_fn"))]);
    sound.run(&["init", WHEEL]).exits(0).says("require-symbol = [\"alloc_fn\", \"start\"]");
}

#[test]
fn diff_fails_on_a_lost_hook_that_no_python_names() {
    let sandbox = Sandbox::new();
    sandbox.build(HOOKS, "mkdir old new && libc_lib old/libhooks.so -DSOUND && libc_lib new/libhooks.so");
    sandbox.run(&["diff", "old/libhooks.so", "new/libhooks.so"]).exits(1).says("no longer exports free_fn");
}

#[test]
fn one_build_of_several_that_hides_a_name_is_an_error() {
    let sandbox = Sandbox::new();
    let script = "mkdir pkg && libc_lib pkg/libk_cu12.so -DSOUND && libc_lib pkg/libk_cu13.so";
    sandbox.build(HOOKS, script);
    let code = "def load(major): return ctypes.CDLL(HERE / f'libk_cu{major}.so')\nlib = load(sys.argv[1])\n\
                def run(): lib.alloc_fn(); lib.free_fn()";
    sandbox.write("pkg/__init__.py", format!("{HEAD}{code}"));
    sandbox.pack(WHEEL, &[]);
    assert_eq!(sandbox.json(&[WHEEL]).exits(1).says("hides it").column("file"), ["pkg/libk_cu13.so"]);
}

#[test]
fn code_that_refers_to_itself_without_end_is_no_hang() {
    let doubling = String::from_iter(
        (0..200).map(|n| format!("def f{}(x): return f{n}(f{n}(x)) or f{n}(x + x)\n", n + 1)),
    );
    let chain = String::from_iter((0..5000).map(|n| format!("a{} = a{n}\n", n + 1)));
    let code = format!(
        "{LOAD}from . import *\nclass A(A): pass\ndef f0(x): return f200(x)\n{doubling}a0 = lib\n{chain}\
         ctypes.CDLL(f200('a')).x; a5000.start; A().b.c; lib.free_fn()"
    );
    assert_eq!(levels(&built(&[("__init__", &code)])), "error");
}
