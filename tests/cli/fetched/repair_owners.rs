//! A repair is made by the tool that owns the environment, in the folder where the package lies, and lasts.

use super::repairs::{run, shim, user};
use crate::support::venv::{IMPORTS_C, app, core};
use crate::support::{ELFCHECK, Outcome, Project, Sandbox, Venv, fetch, module};

/// Lets the installers reach the real index.
pub const ONLINE: &str = "unset UV_OFFLINE UV_FIND_LINKS PIP_NO_INDEX PIP_FIND_LINKS";

/// Runs a script that has `elfcheck`, and `repair`, which pastes the printed lines into the shell.
#[track_caller]
pub fn shell(sandbox: &Sandbox, script: &str) -> Outcome {
    shim(sandbox, "elfcheck", &format!("#!/bin/sh\nexec {ELFCHECK} \"$@\""));
    let start = r#"
        fails() { if "$@"; then echo "this was to fail: $*"; exit 1; fi; }
        repair() {
            fails elfcheck doctor "$@" > report; cat report
            eval "$(sed -n '/^To repair/,/^$/s/^    //p' report)"
            elfcheck doctor "$@"
        }"#;
    run(sandbox, &["bash", "-ec", &format!("{start}\n{script}")]).exits(0)
}

fn with_index(projects: &[Project]) -> Venv {
    let venv = Venv::with(&[]);
    projects.iter().for_each(|project| drop(project.pack(&venv, "index")));
    venv
}

/// `app` needs `core` 1, and admits it alone.
fn pinning() -> Vec<Project> {
    let extra = Project::new("extra", "1").holding("extra.py", "");
    vec![user().requiring("core<2"), core("1", "core"), core("2", "core-old"), extra]
}

fn uv_project(sandbox: &Sandbox, table: &str) {
    let start = "[project]\nname = 'job'\nversion = '1'\nrequires-python = '>=3.8'";
    sandbox.write("job/pyproject.toml", format!("{start}\n{table}"));
    shell(sandbox, "uv sync --project job --python env/bin/python");
}

#[test]
fn a_uv_project_gets_its_locked_versions_back_and_keeps_other_packages() {
    for damage in ["uv pip install core==2", "uv pip uninstall core", "rm .venv/lib/*/*/core/lib/*"] {
        let venv = with_index(&pinning());
        uv_project(&venv, "dependencies = ['app']");
        let script = format!(
            "cd job; cp uv.lock before; uv pip install extra; {damage}; repair
            uv run --frozen python -c 'import app, extra'; cmp uv.lock before"
        );
        shell(&venv, &script).says("    uv sync --project");
    }
}

#[test]
fn a_fault_in_the_lock_is_repaired_there_so_that_uv_run_keeps_it() {
    let venv = with_index(&pinning());
    let loose = "dependency-metadata = [{ name = 'app', version = '1.0', requires-dist = ['core'] }]";
    uv_project(&venv, &format!("dependencies = ['app']\n[tool.uv]\n{loose}"));
    shell(&venv, "cd job; repair; uv run python -c 'import app'").says("The lock has the fault too");
}

#[test]
fn an_override_of_the_project_is_named_since_no_command_outweighs_it() {
    let venv = with_index(&pinning());
    uv_project(&venv, "dependencies = ['app']\n[tool.uv]\noverride-dependencies = ['core']");
    let report = venv.json(&["doctor", "job/.venv"]).exits(1);
    assert!(report.says("the project overrides the requirements on core").repair().is_empty());
}

#[test]
fn a_project_whose_lock_is_not_what_is_installed_keeps_what_is_installed() {
    let newer = Project::new("extra", "2").holding("extra.py", "new = 1");
    let venv = with_index(&[pinning(), vec![newer]].concat());
    uv_project(&venv, "dependencies = ['app', 'extra<2']");
    let script = "cd job; uv pip install extra==2; uv pip uninstall core; repair
        .venv/bin/python -c 'import app; from extra import new'";
    shell(&venv, script).says("uv.lock has another version than extra 2");
}

#[test]
fn a_package_is_installed_again_in_the_folder_where_it_lies() {
    for (install, installer) in
        [("pip --python env/bin/python install", "pip --python"), ("uv pip install --python env", "uv pip")]
    {
        let script = format!(
            "{install} extra; {install} --target libs app; export PYTHONPATH=$PWD/libs; rm libs/core/lib/*
            repair env; env/bin/python -c 'import app'; fails ls -d env/lib/*/*/core"
        );
        shell(&with_index(&pinning()), &script).says(&format!("    {installer}")).says("--target");
    }
}

#[test]
fn the_users_site_is_repaired_in_place() {
    for damage in ["rm user/lib/*/*/core/lib/*", "rm -r user/lib/*/*/core*"] {
        let script = format!(
            "sed -i s/false/true/ env/pyvenv.cfg; pip --python env/bin/python install --user app; {damage}
            repair env; env/bin/python -c 'import app'; fails ls -d env/lib/*/*/core"
        );
        shell(&with_index(&pinning()), &script).says("install --user");
    }
}

#[test]
fn the_line_for_a_shell_holds_what_the_installer_lists() {
    let plain = |number, version| Project::new(&format!("plain{number}"), version);
    let mut projects = vec![user().requiring("core<3"), plain(0, "2")];
    projects.extend([core("1", "core"), core("2", "core").requiring("plain0>=2"), core("3", "core-old")]);
    projects.extend((0..20).map(|number| plain(number, "1")));
    for install in ["pip --python env/bin/python install", "uv pip install --python env"] {
        let script = format!(
            "{install} --no-deps app plain{{0..19}}==1 core==3; repair env
            env/bin/python -c 'import app'; ls -d env/lib/*/*/{{plain0,core}}-1.dist-info"
        );
        shell(&with_index(&projects), &script).says("--format=freeze --exclude=core");
    }
}

#[test]
fn a_package_that_cannot_be_named_is_put_back() {
    let flawed = Project::new("flawed", "1").requiring("unpublished");
    let installed = [user(), flawed.clone(), Project::new("pins", "1").requiring("flawed<2")];
    let venv = Venv::with(&installed);
    for project in [flawed, Project::new("flawed", "2"), core("1", "core").requiring("flawed>=2")] {
        project.pack(&venv, "index");
    }
    shell(&venv, "repair env; env/bin/python -c 'import app'; ls -d env/lib/*/*/flawed-1.dist-info")
        .says("keeps flawed 1, whose own requirements are not met");
}

#[test]
fn a_package_that_imports_and_has_no_fitting_release_does_not_hold_up_the_repair() {
    let spare = Project::new("spare", "1").holding("spare/__init__.py", "").requiring("core<2");
    let spare = spare.holding("spare/_C.abi3.so", module("finds-core"));
    let needy = app("import extra", "sound").requiring("extra").requiring("core>=2");
    let venv = Venv::with(&[spare, needy, core("2", "core-old")]);
    Project::new("extra", "1").holding("extra.py", "").pack(&venv, "index");
    let report = venv.json(&["doctor", "env"]).exits(1).says("For spare, run `elfcheck doctor` again");
    report.repair().iter().for_each(|argv| drop(run(&venv, argv).exits(0)));
    assert!(venv.really_imports("app"));
    assert!(venv.json(&["doctor", "env"]).operands().starts_with("spare>1"));
}

#[test]
fn an_editable_install_stays() {
    let source = r#"{"url": "file:///", "dir_info": {"editable": true}}"#;
    let editable = core("2", "core-old").holding("core-2.dist-info/direct_url.json", source);
    let venv = Venv::with(&[user().requiring("core<2"), editable]);
    core("1", "core").pack(&venv, "index");
    let newer = Project::new("app", "2").holding("app/__init__.py", "import core").requiring("core>=2");
    newer.pack(&venv, "index");
    shell(
        &venv,
        "repair env; env/bin/python -c 'import app'; ls env/lib/*/*/core-2.dist-info/direct_url.json",
    )
    .says("core 2 stays, since it is an editable install");
}

#[test]
fn no_command_names_a_file_that_is_gone_or_writes_over_another_package() {
    let venv = with_index(&pinning());
    let wheel = app(IMPORTS_C, "sound").pack(&venv, "dist");
    shell(&venv, &format!("uv pip install --python env {wheel}; rm -r dist env/lib/*/*/app/*.so"));
    let report = venv.json(&["doctor", "env"]).exits(1).says("came from a file or folder that is gone");
    assert!(report.repair().is_empty());

    let fork = Project::new("core-fork", "1").holding("core/__init__.py", "forked = True");
    let report = Venv::with(&[user(), fork]).json(&["doctor", "env"]).exits(1);
    assert!(report.says("core would write over the files of core-fork 1").repair().is_empty());
}

/// Each tool has a lock of pandas 2.1.1, which is built for NumPy 1 and admits NumPy 2.
#[track_caller]
fn repair_a_lock(sandbox: &Sandbox, tool: &str, setup: &str, environment: &str) {
    let script = format!(
        r#"{ONLINE}; PATH=$PATH:{}/bin; {setup}
        works() {{ {environment}/bin/python -c 'import pandas, lxml.etree'; }}
        fails works; repair {environment}; {tool} run python -c 'import pandas'
        for damage in 'pandas/_libs/interval.*.so' 'pytz*' 'lxml/etree.*.so'; do
            rm -r {environment}/lib/python3.12/site-packages/$damage; fails works; repair {environment}; works
        done"#,
        fetch("lock-tools").display()
    );
    shell(sandbox, &script).says(&format!("    {tool} add"));
}

const PYPROJECT: &str = "[project]\nname = 'job'\nversion = '1'\nrequires-python = '>=3.12,<3.13'\n\
                         dependencies = ['pandas==2.1.1', 'lxml']\n";

#[test]
#[ignore = "installs real packages"]
fn uv_repairs_a_real_lock() {
    let sandbox = Sandbox::new();
    sandbox.write("pyproject.toml", PYPROJECT);
    repair_a_lock(&sandbox, "uv", "uv sync", ".venv");
}

#[test]
#[ignore = "installs real packages"]
fn poetry_repairs_a_real_lock() {
    let sandbox = Sandbox::new();
    sandbox.write("pyproject.toml", format!("{PYPROJECT}[tool.poetry]\npackage-mode = false"));
    let setup = "export POETRY_CACHE_DIR=$PWD/cache POETRY_KEYRING_ENABLED=false; poetry install";
    repair_a_lock(&sandbox, "poetry", setup, "cache/virtualenvs/job-*");
}

#[test]
#[ignore = "installs real packages"]
fn pixi_repairs_a_real_lock() {
    let sandbox = Sandbox::new();
    let setup = "export PIXI_CACHE_DIR=$PWD/cache; pixi install";
    // The map of names would come from a further server.
    let manifest = "[workspace]\nchannels = ['conda-forge']\nplatforms = ['linux-64']\nconda-pypi-map = {}\n\
                    [dependencies]\npython = '3.12.*'\nlxml = '*'\n[pypi-dependencies]\npandas = '==2.1.1'";
    sandbox.write("pixi.toml", manifest);
    repair_a_lock(&sandbox, "pixi", setup, ".pixi/envs/default");
}
