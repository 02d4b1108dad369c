//! Ordinary ways to lay out an environment, and the faults of its interpreter.

use std::os::unix::fs::symlink;
use std::{fs, os::unix::ffi::OsStrExt};

use crate::support::venv::{IMPORTS_C, app};
use crate::support::zip::Zip;
use crate::support::{ELFCHECK, Outcome, Project, Sandbox, Venv, fetch, module};

fn bash(venv: &Venv, script: &str) {
    Outcome::of(&mut venv.bash(&format!("site={}; {script}", venv.site))).exits(0);
}

#[test]
fn a_package_is_judged_wherever_the_site_folder_leads() {
    let pth = |code: &str| format!("mkdir other; mv $site/app* other; echo \"{code}\" > $site/a.pth");
    for script in [
        "mkdir store; mv $site/app* store; ln -s $PWD/store/* $site".into(),
        "mkdir store; mv $site/app store; rm -r $site/app-*; ln -s $PWD/store/app $site".into(),
        pth("import site; site.addsitedir('$PWD/other')"),
        pth("import sys; sys.path.insert(0, '$PWD/other')"),
        pth("import sys; sys.path.append('$PWD/other')") + "; mv $site/a.pth $site/sitecustomize.py",
        "env/bin/python -m compileall -qb $site/app; rm $site/app/*.py".into(),
    ] {
        let venv = Venv::with(&[app(IMPORTS_C, "broken")]);
        bash(&venv, &script);
        venv.diagnose("app", "fails").exits(1);
    }
}

#[test]
fn a_package_that_pkgutil_spreads_over_folders_has_all_of_them() {
    let start = "__path__ = __import__('pkgutil').extend_path(__path__, __name__)";
    let venv = Venv::with(&[
        app("import ns.b", "sound"),
        Project::new("ns-a", "1").holding("ns/__init__.py", start),
    ]);
    let second =
        Project::new("ns-b", "1").holding("ns/__init__.py", start).holding("ns/b/__init__.py", IMPORTS_C);
    second.holding("ns/b/_C.abi3.so", module("broken")).install(&venv, "b");
    bash(&venv, "echo $PWD/b > $site/b.pth");
    venv.diagnose("app", "fails").exits(1);
}

#[test]
fn what_is_not_read_is_unknown_and_no_error() {
    let venv = Venv::with(&[app("import dep", "sound").requiring("dep")]);
    fs::write(venv.installed("dep-1.0.egg"), Zip::wheel(&[("dep/__init__.py", Vec::new())]).build()).unwrap();
    bash(&venv, "echo ./dep-1.0.egg > $site/easy-install.pth");
    venv.diagnose("app", "unknown").exits(0);

    let venv = Venv::with(&[app(IMPORTS_C, "sound")]);
    bash(&venv, "env/bin/python -m compileall -qb $site/app; rm $site/app/*.py");
    venv.diagnose("app", "unknown").exits(0).says("bytecode without its source");
}

#[test]
fn a_run_that_judged_nothing_says_so() {
    Venv::with(&[]).run(&["doctor", "env"]).exits(2).says("no package is installed");
    let venv = Venv::with(&[Project::new("plain", "1").holding("plain.py", "x = 1")]);
    venv.run(&["doctor", "env"]).exits(0).says("warning: no import was judged");
    venv.run(&["doctor", "-"]).exits(2).says("standard input");
    let moved = venv.path("").join(std::ffi::OsStr::from_bytes(b"j\xf6rg"));
    fs::rename(venv.path("env"), &moved).unwrap();
    Outcome::of(venv.command(ELFCHECK).arg("doctor").arg(moved)).exits(2).says("not UTF-8");
}

#[test]
fn an_extension_for_the_other_libc_is_not_imported() {
    let venv = Venv::with(&[]);
    let minor = venv.site.split(['.', '/']).nth(3).unwrap();
    let path = format!("app/_C.cpython-3{minor}-{}-linux-musl.so", std::env::consts::ARCH);
    let project = Project::new("app", "1.0").holding("app/__init__.py", IMPORTS_C);
    project.holding(&path, module("sound")).install(&venv, &venv.site);
    venv.diagnose("app", "fails").exits(1);
}

#[test]
fn a_user_site_is_off_only_where_python_takes_the_variable_for_true() {
    let venv = Venv::with(&[app("import dep", "sound").requiring("dep")]);
    bash(&venv, "sed -i s/false/true/ env/pyvenv.cfg");
    Project::new("dep", "1").holding("dep.py", "").install(&venv, &venv.site.replace("env/", "user/"));
    for (value, code) in [("", 0), ("0", 0), ("1", 1)] {
        let start = format!("export PYTHONUSERBASE=$PWD/user PYTHONNOUSERSITE={value}");
        Outcome::of(&mut venv.bash(&format!("{start}; env/bin/python -c 'import app'"))).exits(code);
        let report = Outcome::of(&mut venv.bash(&format!("{start}; {ELFCHECK} doctor env")));
        assert_eq!(report.stdout.contains("import app fails"), code == 1, "{}", report.stdout);
    }
}

#[test]
fn fetched_pythons_differ_in_their_modules_and_in_when_they_import() {
    for (release, start, verdict) in [
        ("3.12", "import distutils", "fails"),
        ("3.12", "import cgi, tomllib", "works"),
        ("3.15", "import cgi", "fails"),
        ("3.12", "__lazy_modules__ = ['extra']\nimport extra", "fails"),
        ("3.15", "__lazy_modules__ = ['extra']\nimport extra", "works"),
    ] {
        let sandbox = Sandbox::new();
        let python = fetch(&format!("cpython-{release}")).join("bin/python3");
        Outcome::of(sandbox.command(python).args(["-m", "venv", "--without-pip", "env"])).exits(0);
        app(start, "sound").install(&sandbox, &format!("env/lib/python{release}/site-packages"));
        assert_eq!(sandbox.json(&["doctor", "env"]).verdict("app"), verdict, "{release} {start}");
        Outcome::of(&mut sandbox.bash("env/bin/python -c 'import app'")).exits(i32::from(verdict == "fails"));
    }
}

#[test]
fn fetched_uv_gives_a_venv_its_python_back_as_the_advice_says() {
    let other = fetch("cpython-3.15").join("bin/python3.15");
    for (target, words) in [("/nowhere/python3".into(), "is gone"), (other, "its Python is now 3.15")] {
        let venv = Venv::with(&[app(IMPORTS_C, "sound")]);
        let own = venv.path("env/bin/python").canonicalize().unwrap();
        bash(&venv, "rm env/bin/python*");
        symlink(target, venv.path("env/bin/python")).unwrap();
        let report = venv.run(&["doctor", "env"]).exits(1).says(words);
        assert!(!report.stdout.contains('✓'), "{}", report.stdout);
        venv.run(&["doctor", "env/bin/python"]).exits(1).says(words);
        let advice = report.stdout.split('`').nth(1).unwrap();
        bash(
            &venv,
            &format!(
                "PATH={}:{}/bin:$PATH; {advice}",
                own.parent().unwrap().display(),
                fetch("tools").display()
            ),
        );
        venv.diagnose("app", "works").exits(0);
    }
}
