//! `doctor` on installed environments: finding them, reading their records, and following this machine.

use std::fs;
use std::os::unix::fs::symlink;

use rayon::prelude::*;

use crate::support::dlopen::Opener;
use crate::support::{ELFCHECK, Outcome, Project, Sandbox, fetch, stock};

const SITE: &str = "env/lib/python3.12/site-packages";

fn app() -> Project {
    Project::new("app", "1.0").holding("app/a, b/ext.so", stock("ext"))
}

fn old_dep() -> Project {
    Project::new("dep", "1.0").holding("dep/libdep.so.1", stock("dep-old"))
}

/// A venv in `env`, whose interpreter fails the test if it is run.
fn broken_venv() -> Sandbox {
    let sandbox = Sandbox::new();
    [app(), old_dep()].iter().for_each(|each| each.install(&sandbox, SITE));
    sandbox.write("env/pyvenv.cfg", "home = /nowhere/bin\n");
    sandbox
        .build("", "mkdir env/bin; printf '#!/bin/sh\\ntouch ran' > env/bin/python; chmod +x env/bin/python");
    sandbox.write(&format!("{SITE}/code.pth"), "import os; open('ran', 'w')");
    sandbox
}

const FAULT: &str = "app 1.0 imports `feature`, which dep 1.0 does not define";

#[test]
fn an_environment_is_named_in_any_of_its_ways() {
    let sandbox = broken_venv();
    for path in ["env", SITE, "env/bin/python"] {
        sandbox.run(&["doctor", path]).exits(1).says(FAULT);
    }
    sandbox.run(&["doctor"]).exits(2).says("no environment is active");
    for variable in ["VIRTUAL_ENV", "CONDA_PREFIX"] {
        Outcome::of(sandbox.command(ELFCHECK).arg("doctor").env(variable, "env")).exits(1).says(FAULT);
    }
    symlink("env", sandbox.path(".venv")).unwrap();
    sandbox.run(&["doctor"]).exits(1).says(".venv was checked for this machine");
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn what_is_no_environment_is_refused() {
    let sandbox = broken_venv();
    sandbox.write("build/libdep.so.1", stock("dep-old"));
    sandbox.write("shims/python3", "#!/bin/sh");
    sandbox.write("hollow/pyvenv.cfg", "");
    for (path, words) in [
        ("absent", "No such file"),
        ("build", "no environment and no wheel"),
        ("shims", "holds no wheel"),
        ("shims/python3", "it is a script"),
        ("hollow", "has no site-packages"),
    ] {
        sandbox.run(&["doctor", path]).exits(2).says(words);
    }
}

#[test]
fn damage_to_an_installed_file_is_named() {
    let library = format!("{SITE}/dep/libdep.so.1");
    let sandbox = broken_venv();
    sandbox.write(&library, &stock("dep-new")[..2000]);
    sandbox.run(&["doctor", "env"]).exits(1).says("libdep.so.1 of dep 1.0 is cut short");
    sandbox.write(&library, [&stock("dep-new")[..4], &[9; 20_000]].concat());
    sandbox.run(&["doctor", "env"]).exits(2).says("dep-1.0: dep/libdep.so.1");
    app().holding("app/ext.so", stock("ext-runpath")).install(&sandbox, SITE);
    sandbox.write(&library, "");
    sandbox.run(&["doctor", "env"]).exits(1).says("libdep.so.1 of dep 1.0 is cut short");
    fs::remove_file(sandbox.path(&library)).unwrap();
    sandbox.run(&["doctor", "env"]).says("dep 1.0 should have installed libdep.so.1, but the file is gone");
}

#[test]
fn files_without_a_record_and_behind_links_are_judged() {
    let sandbox = broken_venv();
    fs::remove_file(sandbox.path(&format!("{SITE}/app-1.0.dist-info/RECORD"))).unwrap();
    fs::rename(sandbox.path(&format!("{SITE}/dep/libdep.so.1")), sandbox.path("cached")).unwrap();
    symlink(sandbox.path("cached"), sandbox.path(&format!("{SITE}/dep/libdep.so.1"))).unwrap();
    sandbox.run(&["doctor", "env"]).exits(1).says("site-packages imports `feature`, which dep 1.0 does not");
}

#[test]
fn an_editable_install_is_followed_to_its_source() {
    for (member, text) in [
        ("app.pth", "ROOT/src"),
        ("__editable___app_finder.py", "MAPPING: dict[str, str] = {'app': 'ROOT/src/app'}"),
        ("__editable___app_finder.py", "MAPPING: dict[str, str] = {'ext': 'ROOT/src/app/ext'}"),
        ("_app_editable_loader.py", "def install(): pass\ninstall(\n    'app',\n    'ROOT/src',\n)"),
    ] {
        let sandbox = Sandbox::new();
        let text = text.replace("ROOT", sandbox.path("").to_str().unwrap());
        [Project::new("app", "1.0").holding(member, text), old_dep()]
            .iter()
            .for_each(|each| each.install(&sandbox, SITE));
        sandbox.write("src/build/stale.so", stock("ext"));
        sandbox.write("src/app/ext.so", stock("ext"));
        let files = sandbox.json(&["doctor", "env"]).exits(1).says(FAULT).column("file");
        assert_eq!(files.iter().filter(|file| file.ends_with(".so")).count(), 1, "{member}");
    }
}

#[test]
fn an_editable_install_whose_source_is_gone_does_not_own_what_lay_beside_it() {
    for (member, text) in [
        ("__editable___app_finder.py", "MAPPING = {'app': 'ROOT/src/app'}"),
        ("_app_editable_loader.py", "\ninstall('app', 'ROOT/src/app', ['ROOT/src/ninja'])"),
    ] {
        let sandbox = Sandbox::new();
        let text = text.replace("ROOT", sandbox.path("").to_str().unwrap());
        Project::new("app", "1.0").holding(member, text).install(&sandbox, SITE);
        old_dep().install(&sandbox, SITE);
        sandbox.write("src/apple/ext.so", stock("ext"));
        sandbox.json(&["doctor", "env"]).exits(0).finds(&[]);
    }
}

#[test]
fn other_site_folders_count_where_python_searches_them() {
    let sandbox = Sandbox::new();
    app().install(&sandbox, SITE);
    old_dep().install(&sandbox, "base/lib/python3.12/site-packages");
    let settings = |sees| {
        format!("home = {}\ninclude-system-site-packages = {sees}", sandbox.path("base/bin").display())
    };
    sandbox.write("env/pyvenv.cfg", settings(false));
    sandbox.json(&["doctor", "env"]).exits(0).finds(&["needed-missing"]);
    sandbox.write("env/pyvenv.cfg", settings(true));
    sandbox.run(&["doctor", "env"]).exits(1).says(FAULT);
    Project::new("dep", "2.0").holding("dep/libdep.so.1", stock("dep-new")).install(&sandbox, SITE);
    sandbox.json(&["doctor", "env"]).finds(&[]);
}

#[test]
fn condas_own_library_comes_first_by_the_interpreters_search_path() {
    let sandbox = Sandbox::new();
    let opener = Opener::linked_with("'-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib'").remove(0);
    sandbox.write("env/bin/python3", fs::read(opener.program()).unwrap());
    app().install(&sandbox, SITE);
    sandbox.write("env/lib/libdep.so.1.0", stock("dep-old"));
    symlink("libdep.so.1.0", sandbox.path("env/lib/libdep.so.1")).unwrap();
    sandbox.write("env/lib/libunused.so", stock("ext2"));
    let files = ["lib/libdep.so.1", "lib/libdep.so.1.0", "lib/libunused.so"];
    let record = serde_json::json!({ "name": "libdep", "version": "9.5.0", "files": files });
    sandbox.write("env/conda-meta/libdep-9.5.0-0.json", record.to_string());
    (sandbox.json(&["doctor", "env"]).exits(1).finds(&["symbol-undefined"]))
        .says("which libdep 9.5.0 does not define");
    sandbox.write("newer/libdep.so.1", stock("dep-new"));
    let mut preloaded = sandbox.command(ELFCHECK);
    Outcome::of(preloaded.args(["doctor", "env"]).env("LD_PRELOAD", sandbox.path("newer/libdep.so.1")))
        .exits(0);
    sandbox.write("env/conda-meta/cut-1-0.json", "{");
    sandbox.run(&["doctor", "env"]).exits(2).says("conda's record is damaged");
}

#[test]
fn the_machines_own_glibc_is_what_counts() {
    let sandbox = Sandbox::new();
    let script = "echo 'GLIBC_9.9 { future; };' > map
        lib libm.so.6 -DLIBRARY -Wl,-soname,libm.so.6,--version-script=map; lib ext.so libm.so.6";
    sandbox.build(
        "#ifdef LIBRARY\nvoid future(void) {}\n#else\nvoid future(void); void f(void) { future(); }\n#endif",
        script,
    );
    Project::new("app", "1.0")
        .holding("app/ext.so", fs::read(sandbox.path("ext.so")).unwrap())
        .install(&sandbox, SITE);
    sandbox.run(&["doctor", "env"]).exits(1).says("app 1.0 needs GLIBC_9.9, and /");
}

#[test]
fn fetched_pip_and_uv_leave_records_that_tell_whose_copy_won() {
    let sandbox = Sandbox::new();
    let twin = |name, library| Project::new(name, "1.0").holding("dep/libdep.so.1", stock(library));
    let wheels =
        [app(), twin("newer", "dep-new"), twin("older", "dep-old")].map(|each| each.pack(&sandbox, "wheels"));
    let tools = fetch("tools").join("bin").display().to_string();
    for (name, install) in [
        ("pip", format!("{tools}/pip --python pip/bin/python install -q --no-index")),
        (
            "uv",
            format!("{tools}/uv pip install -q --python uv --no-index --cache-dir cache --link-mode symlink"),
        ),
    ] {
        let installs = wheels.iter().map(|wheel| format!(" && {install} {wheel}")).collect::<String>();
        Outcome::of(&mut sandbox.bash(&format!("{tools}/python3 -m venv --without-pip {name}{installs}")))
            .exits(0);
        (sandbox.json(&["doctor", &format!("{name}/bin/python")]).exits(1))
            .finds(&["file-overwritten"])
            .says("older 1.0 overwrote the copy of newer 1.0");
    }
}

/// An extension needs `mid`, which needs `leaf`. Each has an old and a new build, under each tag.
const CHAIN: &str = r#"
tags=(none rpath runpath)
flags() { case $1 in rpath) echo "-Wl,--disable-new-dtags,-rpath,$2";; runpath) echo "-Wl,-rpath,$2";; esac; }
lib leaf-old -Wl,-soname,libleaf.so.1 -DOWN=leaf_old
lib leaf-new -Wl,-soname,libleaf.so.1 -DOWN=leaf_new
for tag in "${tags[@]}"; do
  for age in old new; do
    lib mid-$age-$tag -Wl,-soname,libmid.so.1 -DOWN=mid_$age -DUSES=leaf_$age leaf-$age \
      $(flags $tag '$ORIGIN')
  done
  lib ext-$tag -DOWN=PyInit_ext -DUSES=mid_new mid-new-none $(flags $tag '$ORIGIN/../dep')
done
"#;

#[test]
fn seeded_environments_fail_exactly_when_the_real_loader_does() {
    let built = Sandbox::new();
    built.build(
        "#ifdef USES\nint USES(void); int OWN(void) { return USES(); }\n#else\nint OWN(void) { \
                 return 0; }\n#endif",
        CHAIN,
    );
    let links = [
        "",
        "'-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib'",
        "'-Wl,--enable-new-dtags,-rpath,$ORIGIN/../lib'",
    ];
    let openers: Vec<_> = links.into_iter().flat_map(Opener::linked_with).collect();
    let seeds = std::env::var("SEEDS").map_or(100, |count| count.parse().unwrap());
    let fails = |seed| {
        let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(seed));
        let opener = &openers[random.usize(..openers.len())];
        fs::create_dir_all(sandbox.path("env/bin")).unwrap();
        // A link, since a copy that another thread still holds open cannot be run.
        fs::hard_link(opener.program(), sandbox.path("env/bin/python3")).unwrap();
        let mut pick =
            |choices: &[&str]| fs::read(built.path(choices[random.usize(..choices.len())])).unwrap();
        // Every library can be reached, so that no verdict rests on what Python loads first.
        let dep = Project::new("dep", "1.0")
            .holding("dep/libmid.so.1", pick(&["mid-new-rpath", "mid-new-runpath"]));
        dep.holding("dep/libleaf.so.1", pick(&["leaf-new", "leaf-new", "leaf-new", "leaf-old"]))
            .install(&sandbox, SITE);
        Project::new("app", "1.0")
            .holding("app/ext.so", pick(&["ext-rpath", "ext-runpath"]))
            .install(&sandbox, SITE);
        for (folder, choice) in [("toolkit", seed % 4), ("env/lib", seed / 4 % 4)] {
            if choice > 0 {
                sandbox.write(&format!("{folder}/libleaf.so.1"), pick(&["leaf-old", "leaf-new"]));
            }
            if choice > 1 {
                let mids = ["mid-old-runpath", "mid-new-rpath", "mid-new-runpath", "mid-new-none"];
                sandbox.write(&format!("{folder}/libmid.so.1"), pick(&mids));
            }
        }
        let run = |program, words: &[&str]| {
            Outcome::of(sandbox.command(program).env("LD_LIBRARY_PATH", sandbox.path("toolkit")).args(words))
        };
        let open = |file| run(sandbox.path("env/bin/python3"), &[&format!("{SITE}/{file}")]);
        let real = [open("app/ext.so"), open("dep/libmid.so.1")];
        let verdict = run(ELFCHECK.into(), &["doctor", "env"]);
        let expected = real.iter().map(|outcome| outcome.code).max().unwrap();
        assert_eq!(
            verdict.code, expected,
            "{seed} {}: {}{}{}",
            opener.platform, real[0].stderr, real[1].stderr, verdict.stdout
        );
        expected == 1
    };
    let failing = (0..seeds).into_par_iter().filter(|seed| fails(*seed)).count() as u64;
    println!("{seeds} agree; {failing} fail");
    assert!(failing > seeds / 5 && failing < seeds * 4 / 5, "{failing}");
}

#[test]
fn a_library_that_was_not_linked_is_no_fault_where_the_interpreter_brings_it() {
    let sandbox = Sandbox::new();
    sandbox.build(
        "void *__cxa_begin_catch(void); void *PyInit_ext(void) { return __cxa_begin_catch(); }",
        "lib ext.so",
    );
    Project::new("app", "1.0")
        .holding("app/ext.so", fs::read(sandbox.path("ext.so")).unwrap())
        .install(&sandbox, SITE);
    for (flags, rules) in [("-Wl,--no-as-needed -lstdc++", &[][..]), ("", &["underlinked"])] {
        sandbox
            .build("int main(void) {}", &format!("mkdir -p env/bin; cc source.c -o env/bin/python3 {flags}"));
        sandbox.json(&["doctor", "env"]).finds(rules);
    }
}
