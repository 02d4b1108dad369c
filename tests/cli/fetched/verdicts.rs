//! Verdicts on published packages, and whether the package data still fits their newest releases.

use std::fs;

use pep508_rs::pep440_rs::{Version, VersionSpecifiers};
use toml::Value;

use super::repair_owners::{ONLINE, shell};
use super::repair_stacks::in_a_venv;
use crate::support::{ROOT, Sandbox, fetch};

#[test]
#[ignore = "installs real packages"]
fn setuptools_has_the_modules_that_its_data_says() {
    in_a_venv(
        r#"for module in setuptools distutils pkg_resources; do
            echo "import $module" > job.py; fails python job.py; repair --import job.py; python job.py
            uv pip uninstall setuptools; uv pip install six
        done
        uv pip install 'setuptools>=82'; fails python -c 'import pkg_resources'
        fails elfcheck doctor --import pkg_resources"#,
    );
}

#[test]
#[ignore = "installs real packages"]
fn ordinary_faults_are_found_and_cured() {
    in_a_venv(
        "uv pip install numba==0.61.2 pydantic==2.14.4 netCDF4==1.7.6 PyQt5; elfcheck doctor --fail-on error
        uv pip install numpy==2.6.0; cures numba
        uv pip install --no-deps pydantic-core==2.27.2; cures pydantic
        uv pip uninstall certifi; cures netCDF4
        uv pip uninstall PyQt5-Qt5; cures PyQt5.QtCore",
    );
}

#[test]
#[ignore = "installs real packages"]
fn an_upgrade_that_pulled_numpy_along_is_undone_whole() {
    in_a_venv(
        "uv pip install gensim==4.3.3; uv pip install --upgrade scipy; cures gensim; has gensim==4.3.3",
    );
}

#[test]
#[ignore = "installs real packages"]
fn cythons_check_of_numpy_is_no_import_error() {
    in_a_venv(
        "uv pip install numpy==2.6.0; uv pip install --no-deps blis==0.7.11
        printf 'try: import blis.py\\nexcept ImportError: pass' > job.py; fails python job.py
        elfcheck doctor --import job.py | grep '✗ import blis\\|job.py fail'",
    );
}

#[test]
#[ignore = "installs real packages"]
fn rusts_bindings_are_not_taken_for_numpy_1() {
    in_a_venv(
        "uv pip install polars==1.12.0 numpy==2.2.6; elfcheck doctor --fail-on warning
        python -c 'import polars, numpy; assert polars.Series(numpy.arange(4)).to_numpy().sum() == 6'",
    );
}

#[test]
#[ignore = "makes a conda environment"]
fn a_wheel_that_loads_the_systems_libstdcxx_in_a_conda_prefix_gets_the_order_that_works() {
    let script = format!(
        r#"{ONLINE}; {}/bin/micromamba create -qy -p ./conda -c conda-forge python=3.12 icu
        uv pip install --python conda/bin/python pyarrow==20.0.0
        later="import ctypes, glob; ctypes.CDLL(glob.glob('conda/lib/libicui18n.so.*')[0])"
        elfcheck doctor conda > report; cat report
        if conda/bin/python -c "import pyarrow; $later"; then fails grep 'other order' report; exit; fi
        conda/bin/python -c "$(grep -o 'import ctypes; [^`]*' report); import pyarrow; $later""#,
        fetch("micromamba").display()
    );
    shell(&Sandbox::new(), &script);
}

fn texts(value: Option<&Value>) -> Vec<&str> {
    match value {
        Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
        other => other.and_then(Value::as_str).into_iter().collect(),
    }
}

/// What the last entry of a file says of the newest release, and the release does not bear out.
fn stale_claims(entry: &Value) -> Vec<String> {
    let (sandbox, project) = (Sandbox::new(), texts(entry.get("projects"))[0].replace("[23]", "3"));
    let python = fetch("python").join("bin/python3");
    shell(
        &sandbox,
        &format!("{ONLINE}; uv pip install --python {} --no-deps --target site {project}", python.display()),
    );
    let files = |pattern: &str| {
        Vec::from_iter(glob::glob(sandbox.path("site").join(pattern).to_str().unwrap()).unwrap().flatten())
    };
    let record = files("*.dist-info").remove(0);
    let version: Version =
        record.file_stem().unwrap().to_str().unwrap().rsplit('-').next().unwrap().parse().unwrap();
    let mut stale = Vec::new();
    if !entry["versions"].as_str().unwrap().parse::<VersionSpecifiers>().unwrap().contains(&version) {
        stale.push("`versions`".to_string());
    }
    let features = entry.get("features").and_then(Value::as_array).into_iter().flatten();
    let cuda = entry.get("cuda");
    let globs = features
        .map(|each| each.get("needs-of"))
        .chain([entry.get("caller"), cuda.and_then(|each| each.get("file"))]);
    stale.extend(globs.flat_map(texts).filter(|pattern| files(pattern).is_empty()).map(String::from));
    if let Some(cuda) = cuda.filter(|cuda| cuda.get("after").is_some()) {
        let code =
            String::from_iter(files(cuda["file"].as_str().unwrap()).iter().flat_map(fs::read_to_string));
        if ![cuda.get("after"), cuda.get("as-required-if")]
            .into_iter()
            .flat_map(texts)
            .any(|mark| code.contains(mark))
        {
            stale.push("`cuda`".into());
        }
    }
    stale.into_iter().map(|claim| format!("{project} {version}: {claim}")).collect()
}

#[test]
#[ignore = "downloads the newest release of each described package"]
fn the_data_holds_for_the_newest_release_of_each_package() {
    let (mut tried, mut stale) = (0, Vec::new());
    for file in fs::read_dir(format!("{ROOT}/data/packages")).unwrap() {
        let data: Value = toml::from_str(&fs::read_to_string(file.unwrap().path()).unwrap()).unwrap();
        if let Some(entry) = data.get("package").and_then(|all| all.as_array()?.last()) {
            tried += 1;
            stale.extend(stale_claims(entry));
        }
    }
    assert!(tried >= 10 && stale.is_empty(), "{stale:#?}");
}
