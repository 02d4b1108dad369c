//! Which files an import needs, and in which order, against the real import.

use rayon::prelude::*;

use crate::support::elf::{NEEDED, RUNPATH};
use crate::support::venv::{IMPORTS_C, app, core, module_with};
use crate::support::{Elf, Outcome, Project, Sandbox, Venv, items, module};

/// `@` stands for the import of a module that cannot load.
fn hold(verdict: &str, starts: &[&str]) {
    starts.par_iter().for_each(|start| {
        let project = app(&start.replace('@', "from . import _C"), "broken")
            .holding("app/inner.py", IMPORTS_C)
            .holding("app/flags.py", "import sys\nLINUX = sys.platform.startswith('linux')");
        let venv = Venv::with(&[project]);
        assert_eq!(venv.json(&["doctor", "env"]).verdict("app"), verdict, "{start}");
        venv.diagnose("app", verdict).exits((verdict == "fails").into()).says("libabsent.so.1");
    });
}

#[test]
fn an_import_fails_with_a_file_that_it_requires() {
    hold(
        "fails",
        &[
            "@",
            "\u{feff}# coding: utf-8\r\nif True:\r\n\t@\r\n",
            "import app._C as c",
            "from .inner import *",
            "try:\n  @\nexcept ImportError as e:\n  raise ImportError('no') from e",
            "try:\n  @\nexcept (ModuleNotFoundError, KeyError):\n  pass",
            "try:\n  @\nexcept ImportError:\n  import sys; sys.exit(3)",
            "try:\n  @\nfinally:\n  pass",
            "import sys\nif sys.platform != 'win32' and sys.version_info >= (3, 6):\n  @",
            "import os, platform\nif os.name == 'nt':\n  pass\n\
             elif platform.system() in ('Linux', 'Darwin'):\n  @",
            "from .flags import LINUX\nif LINUX:\n  @",
            "import os\nif not os.environ.get('APP_WITHOUT_C'):\n  @",
            "import random\nif random.random() < 2:\n  @\nelse:\n  from . import inner",
            "try:\n  SETUP\nexcept NameError:\n  SETUP = False\nif not SETUP:\n  @",
            "def start(fast=True):\n  if fast:\n    @\nstart()",
            "import importlib\nfor name in ['flags', '_C']:\n  importlib.import_module(f'.{name}', __name__)",
            "import ctypes, pathlib\nctypes.CDLL(str(pathlib.Path(__file__).parent / '_C.abi3.so'))",
            "import warnings\nwith warnings.catch_warnings():\n  @",
            "import ctypes, os\ndef path(*parts):\n  return os.path.join(os.path.dirname(__file__), *parts)\n\
             ctypes.CDLL(path('.', '_C.abi3.so'))",
            "import importlib\na, b = '._C', '.flags'\na, b = b, a\nimportlib.import_module(b, __name__)",
            "import importlib\nfor name, _ in [('app.flags', 1), ('app._C', 2)]:\n  \
             importlib.import_module(name)",
            "import importlib\nimportlib.import_module('.' + '_C 1'.split(' ')[0], __name__)",
            "import app\ndef __getattr__(name):\n  if name == 'inner':\n    import app.inner as m\n    \
             return m\n\
             \x20 raise AttributeError\nT = int | app.inner.T",
        ],
    );
}

#[test]
fn an_import_is_limited_by_a_file_that_it_can_do_without() {
    hold(
        "limited",
        &[
            "",
            "try:\n  @\nexcept ImportError:\n  _C = None",
            "try:\n  from . import inner\nexcept Exception:\n  pass",
            "import contextlib\nwith contextlib.suppress(ImportError):\n  @",
            "import sys\nif sys.platform == 'win32' or sys.version_info < (3,):\n  @",
            "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n  @",
            "if __name__ == '__main__':\n  @",
            "import importlib\na, b = '._C', '.flags'\na, b = b, a\nimportlib.import_module(a, __name__)",
            "import app\ndef __getattr__(name):\n  return name\nT = app.inner",
            "def later():\n  @",
            "def later():\n  @\n  yield\nlater()",
            "class Later:\n  def load(self):\n    @",
            "'''\n@\n'''\n# @",
            "_C = None\n@",
        ],
    );
}

#[test]
fn what_cannot_be_decided_is_no_error() {
    hold(
        "unknown",
        &[
            "import random\nif random.random() > 2:\n  @",
            "import random\nif random.random() < 2:\n  pass\nelse:\n  @",
            "import random\ndef start():\n  if random.random() < 2:\n    return\n  @\nstart()",
            "import random\nfor _ in (1, 2):\n  if random.random() < 2:\n    break\n  @",
            "FAST = True\ndef slow():\n  global FAST\n  FAST = False\nslow()\nif FAST:\n  @",
            "names = ['a']\nnames.clear()\nif names:\n  @",
            "import os\nos.environ['APP_WITHOUT_C'] = '1'\nif 'APP_WITHOUT_C' not in os.environ:\n  @",
            "try:\n  import winreg\nexcept ImportError:\n  pass\nelse:\n  @",
            "try:\n  {}['a']\n  @\nexcept KeyError:\n  pass",
            "class Quiet:\n  def __enter__(s): pass\n  def __exit__(s, *a): return True\nwith Quiet():\n  @",
            "Error = type('E', (), {'c': ImportError}).c\ntry:\n  @\nexcept Error:\n  pass",
        ],
    );
}

#[test]
fn a_library_is_reached_only_if_an_earlier_step_loaded_it() {
    let with = |start: &str| Venv::with(&[core("1.0", "core"), app(start, "needs-core").requiring("core")]);
    for start in [
        "import core\nfrom . import _C",
        "try:\n  from . import _C\nexcept ImportError:\n  import core\n  from . import _C",
        "__import__('eroc'[::-1])\nfrom . import _C",
        "import ctypes, glob, os\n\
         [ctypes.CDLL(p) for p in glob.glob(os.path.dirname(__file__) + '/../core/lib/*')]\nfrom . import _C",
        "import ctypes, os\nclass L:\n  \
         def go(self): ctypes.CDLL(os.path.dirname(__file__) + '/../core/lib/libcore.so.1')\nL().go()\n\
         from . import _C",
    ] {
        with(start).diagnose("app", "works").exits(0);
    }
    with("from . import _C\nimport core")
        .diagnose("app", "fails")
        .says("before anything has loaded it from core, and");
}

#[test]
fn only_a_global_load_lends_its_symbols() {
    for (mode, verdict) in [(", ctypes.RTLD_GLOBAL", "works"), ("", "fails")] {
        let start = format!(
            "import ctypes, os\nctypes.CDLL(os.path.dirname(__file__) + '/libcore.so.1'{mode})\n{IMPORTS_C}"
        );
        let venv = Venv::with(&[app(&start, "underlinked").holding("app/libcore.so.1", module("core"))]);
        venv.diagnose("app", verdict).exits((verdict == "fails").into());
    }
}

#[test]
fn one_alternative_that_loads_is_enough() {
    let start = "import importlib\ndef load():\n  for name in ('_C', '_D'):\n    try:\n      \
                 return importlib.import_module('app.' + name)\n    except ImportError:\n      pass\n  \
                 raise RuntimeError('none')\nload()";
    let with = |start, second| Venv::with(&[app(start, "broken").holding("app/_D.abi3.so", module(second))]);
    with(start, "sound").diagnose("app", "limited").exits(0);
    with(start, "broken")
        .diagnose("app", "fails")
        .says("tries 2 builds, and none loads. The first needs libabsent.so.1");
    let fallback = "try:\n  from . import _C\nexcept ImportError:\n  from . import _D";
    with(fallback, "sound").diagnose("app", "works").exits(0);
    with(fallback, "broken").diagnose("app", "fails").says("tries 2 builds");
}

#[test]
fn a_wheel_must_import_torch_before_its_extension() {
    let check = |start: &str, extension: Elf| {
        let sandbox = Sandbox::new();
        let project = Project::new("app", "1").requiring("torch==2.11.*").holding("app/__init__.py", start);
        sandbox.json(&[&project
            .holding("app/_C.so", extension.with(NEEDED, "libc10.so").build())
            .pack(&sandbox, "dist")])
    };
    for start in [IMPORTS_C, "import os, numpy\nfrom . import _C\nimport torch"] {
        check(start, Elf::default()).exits(1).finds(&["import-order"]);
    }
    check("try:\n  from . import _C\nexcept ImportError:\n  pass", Elf::default())
        .exits(0)
        .finds(&["import-order"]);
    for start in ["import torch.nn\nfrom . import _C", "import transformers\nfrom . import _C", ""] {
        check(start, Elf::default()).finds(&[]);
    }
    check(IMPORTS_C, Elf::default().with(RUNPATH, "$ORIGIN/../torch/lib")).finds(&[]);
}

#[test]
fn a_neighbours_library_must_be_loaded_in_time_too() {
    for (start, code) in [("import core\nfrom . import _C", 0), ("from . import _C\nimport core", 1)] {
        let sandbox = Sandbox::new();
        let (wheel, neighbour) = (
            app(start, "needs-core").requiring("core").pack(&sandbox, "dist"),
            core("1", "core").pack(&sandbox, "deps"),
        );
        sandbox.json(&[&wheel, "--with", &neighbour]).exits(code).finds(&["import-order"][..code as usize]);
        assert_eq!(
            sandbox.json(&["doctor", &neighbour, &wheel]).exits(code).verdict("app"),
            ["works", "fails"][code as usize]
        );
    }
}

#[test]
fn fix_keeps_a_path_to_torch_that_a_file_needs_before_torch_is_imported() {
    for (start, is_safe) in
        [("import torch\nfrom . import _C", true), ("from . import _C\nimport torch", false)]
    {
        let sandbox = Sandbox::new();
        let extension =
            Elf::default().with(NEEDED, "libc10.so").with(RUNPATH, "/opt/site-packages/torch/lib");
        let project = Project::new("app", "1").requiring("torch==2.11.*").holding("app/__init__.py", start);
        let report =
            sandbox.json(&[&project.holding("app/_C.so", extension.build()).pack(&sandbox, "dist")]).value();
        let finding =
            items(&report["findings"]).iter().find(|each| each["rule"] == "absolute-search-path").unwrap();
        assert_eq!(finding["fix"]["safe"], is_safe);
    }
}

#[test]
fn source_that_is_not_valid_or_past_a_limit_is_named_and_gives_no_error() {
    for (source, reason) in [
        ("print 'hello'\n".to_string(), "line 1 is not valid Python"),
        (format!("x = {}", "(".repeat(1_000_000)), "nested past the limit"),
        (format!("x = 1{}\n", " + 1".repeat(500_000)), "nested past the limit"),
        ("x = 1\n".repeat(1_000_000), "past the limit of 4194304 bytes"),
    ] {
        let venv = Venv::with(&[app(&(source + IMPORTS_C), "sound")]);
        venv.run(&["doctor", "env"])
            .exits(0)
            .says("? import app may fail")
            .says("app/__init__.py: what it imports is not known")
            .says(reason);
    }
}

#[test]
fn a_fifo_in_place_of_a_source_is_named_and_not_waited_for() {
    let venv = Venv::with(&[app(IMPORTS_C, "sound")]);
    let source = format!("{}/app/__init__.py", venv.site);
    let script = format!("rm {source} && mkfifo {source} && timeout 60 elfcheck doctor env");
    Outcome::of(&mut venv.bash(&script)).exits(0).says("app/__init__.py").says("not a regular file");
}

#[test]
fn no_source_takes_the_stack_or_all_the_time() {
    let chain = (0..3000).fold(app("from . import m0", "sound"), |project, number| {
        project.holding(&format!("app/m{number}.py"), format!("from . import m{}", number + 1))
    });
    Venv::with(&[chain]).run(&["doctor", "env"]).exits(0).says("followed only up to the limits");
    let loops =
        String::from_iter((0..30).map(|depth| format!("{}for x in (1, 2, 3, 4):\n", " ".repeat(depth))))
            + &" ".repeat(30)
            + IMPORTS_C;
    for start in [
        loops,
        format!("x = 1{}", " + 1".repeat(15_000)),
        format!("a = 'a'\n{}", "a = a + a\nb = (b, b)\nc = c.d\n".repeat(10_000)),
        format!("def f():\n  import os\n{}f()", "  f()\n".repeat(50)),
    ] {
        let report = Venv::with(&[app(&start, "sound")]).json(&["doctor", "env"]);
        assert_eq!(report.exits(0).verdict("app"), "works");
    }
}

/// Each of these once took time or memory that grew with a product, or doubled with each line.
#[test]
fn work_grows_only_with_the_length_of_the_source() {
    let numbered = |count, line: fn(usize) -> String| String::from_iter((0..count).map(line));
    let items = format!("L = ({})\n", numbered(64, |number| format!("{number}, ")));
    let in_loops = |line: &str| format!("{items}for a in L:\n for b in L:\n  for c in L:\n   {line}\n");
    let optional = "import os\ntry:\n from . import _C\nexcept ImportError:\n pass\n";
    let sources = [
        "if os.getpid() < 0:\n raise ValueError\n".repeat(20_000),
        format!(
            "try:\n{}{}",
            numbered(20_000, |number| format!(" a{number} = 1\n")),
            numbered(20_000, |number| format!("except E{number}: pass\n"))
        ),
        in_loops(&format!("from . import {}", ["m0"; 20_000].join(", "))),
        in_loops(&format!("{}1", numbered(5000, |number| format!("a{number} = ")))),
        numbered(2000, |number| format!("from . import m{number}\n")),
    ];
    sources.par_iter().for_each(|source| {
        let project = (0..2000).fold(app(&format!("{optional}{source}"), "broken"), |project, number| {
            project.holding(&format!("app/m{number}.py"), in_loops("from . import m0"))
        });
        let venv = Venv::with(&[project]);
        let capped = "ulimit -v 1048576 -t 60 && exec elfcheck doctor env --jobs 2 --format json";
        assert_eq!(Outcome::of(&mut venv.bash(capped)).exits(0).verdict("app"), "limited");
    });
}

#[test]
fn a_package_can_take_the_path_of_one_of_its_builds() {
    let start = "from . import cu13\nglobals().update(cu13.__dict__)\nimport app._D";
    for (extension, verdict) in [("sound", "works"), ("broken", "fails")] {
        let project = app(start, "sound").holding("app/cu13/__init__.py", "");
        Venv::with(&[project.holding("app/cu13/_D.abi3.so", module(extension))]).diagnose("app", verdict);
    }
}

#[test]
fn a_vendored_library_finds_the_next_by_the_rpath_that_it_inherits() {
    let sandbox = Sandbox::new();
    sandbox.build(
        "int f;",
        "lib libleaf.so -Wl,-soname,libleaf.so; lib libtop.so -Wl,-soname,libtop.so libleaf.so",
    );
    let read = |name: &str| std::fs::read(sandbox.path(name)).unwrap();
    for (tags, verdict) in [("--disable-new-dtags", "works"), ("--enable-new-dtags", "fails")] {
        let flags =
            format!("{} '-Wl,{tags},-rpath,$ORIGIN/../app.libs'", sandbox.path("libtop.so").display());
        let project = app(IMPORTS_C, "sound").holding("app/_C.abi3.so", module_with(&flags));
        let vendoring = |project: Project, name| project.holding(&format!("app.libs/{name}"), read(name));
        Venv::with(&[["libtop.so", "libleaf.so"].into_iter().fold(project, vendoring)])
            .diagnose("app", verdict);
    }
}
