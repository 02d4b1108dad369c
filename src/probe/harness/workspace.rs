//! The private folder that holds the unpacked input and the probe's own libraries.

use std::ffi::{CString, OsStr};
use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::probe::protocol::HOST_NAME;
use crate::read::input::{Package, PackageKind, SITE_PACKAGES};
use crate::read::model::File;
use crate::support::{Reader, interrupt};

pub const DRIVER_NAME: &str = "libcuda.so.1";

pub struct Runtime {
    pub major: u32,
    pub soname: &'static str,
    simulated: &'static [u8],
    host: &'static [u8],
}

macro_rules! built {
    ($($name:literal),*) => { include_bytes!(concat!(env!("OUT_DIR"), "/", $($name),*, ".so")) };
}

macro_rules! runtime {
    ($major:literal, $soname:literal) => {
        Runtime {
            major: $major,
            soname: $soname,
            simulated: built!("runtime-", $major),
            host: built!("host-", $major),
        }
    };
}

/// Newest first.
pub static RUNTIMES: [Runtime; 3] =
    [runtime!(13, "libcudart.so.13"), runtime!(12, "libcudart.so.12"), runtime!(11, "libcudart.so.11.0")];

pub struct Workspace {
    /// Without symbolic links, as the child's memory map will spell it.
    root: PathBuf,
    _folder: TempDir,
}

impl Workspace {
    pub fn create() -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("elfcheck-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()?;
        let workspace = Self { root: folder.path().canonicalize()?, _folder: folder };
        if workspace.root.to_str().is_none() {
            return Err(io::Error::other("the path of TMPDIR is not valid UTF-8; set it to another folder"));
        }
        create(&workspace.simulated_driver(), &mut &built!("driver")[..])?;
        create(&workspace.python_script(), &mut &include_bytes!("../../../probe/python_host.py")[..])?;
        for runtime in &RUNTIMES {
            create(&workspace.simulated_runtime(runtime), &mut &*runtime.simulated)?;
            create(&workspace.host(runtime), &mut &*runtime.host)?;
        }
        fs::create_dir(workspace.scratch())?;
        Ok(workspace)
    }

    /// False on a `noexec` mount, where libraries cannot be mapped.
    pub fn allows_execution(&self) -> bool {
        let Ok(path) = CString::new(self.simulated_driver().into_os_string().into_vec()) else { return true };
        // SAFETY: the path is a C string.
        unsafe { libc::access(path.as_ptr(), libc::X_OK) == 0 }
    }

    pub fn simulated_driver(&self) -> PathBuf {
        self.root.join("simulated/driver").join(DRIVER_NAME)
    }

    pub fn simulated_runtime(&self, runtime: &Runtime) -> PathBuf {
        self.root.join(format!("simulated/{}/{}", runtime.major, runtime.soname))
    }

    pub fn host(&self, runtime: &Runtime) -> PathBuf {
        self.root.join(format!("host/{}/{HOST_NAME}", runtime.major))
    }

    pub fn python_script(&self) -> PathBuf {
        self.root.join("host/python_host.py")
    }

    /// The children's working and temporary folder.
    pub fn scratch(&self) -> PathBuf {
        self.root.join("scratch")
    }

    fn prefix(&self) -> PathBuf {
        self.root.join("prefix")
    }

    pub fn site_packages(&self) -> PathBuf {
        self.prefix().join(SITE_PACKAGES)
    }

    /// Puts an archive's members in their installed layout.
    pub fn install(&self, package: &Package) -> io::Result<()> {
        for entry in package.entries.iter().filter(|_| is_archive(package)) {
            // Names that lead upward never become entries, and nothing here makes a link.
            let unpacked = entry.open().and_then(|source| {
                create(
                    &self.prefix().join(&entry.installed),
                    &mut io::BufReader::with_capacity(1 << 20, Reader::new(&*source)),
                )?;
                source.verify()
            });
            unpacked.map_err(|error| io::Error::other(format!("cannot unpack {}: {error}", entry.path)))?;
        }
        Ok(())
    }

    /// Where a file of the input is once installed. Files on disk are used where they are.
    pub fn path_of(&self, package: &Package, file: &File) -> PathBuf {
        let path = match package.kind {
            PackageKind::File if !package.location.is_dir() => package.location.clone(),
            _ if is_archive(package) => self.prefix().join(&file.installed),
            _ => package.location.join(&file.path),
        };
        std::path::absolute(&path).unwrap_or(path)
    }

    /// The command for a child: this binary, or `python` with the script.
    pub fn command(&self, python: Option<&OsStr>, library_path: &[PathBuf]) -> io::Result<Command> {
        let mut command =
            Command::new(python.map_or_else(std::env::current_exe, |python| Ok(python.into()))?);
        if python.is_some() {
            command.arg(self.python_script()).env("PYTHONDONTWRITEBYTECODE", "1");
        }
        self.confine(command, library_path)
    }

    /// Has a child work and keep its caches in the scratch folder.
    pub fn confine(&self, mut command: Command, library_path: &[PathBuf]) -> io::Result<Command> {
        let inherited = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let inherited =
            std::env::split_paths(&inherited).filter_map(|folder| std::path::absolute(folder).ok());
        let folders =
            std::env::join_paths(library_path.iter().cloned().chain(inherited)).map_err(io::Error::other)?;
        command.current_dir(self.scratch()).env("LD_LIBRARY_PATH", folders);
        for cache in ["TMPDIR", "XDG_CACHE_HOME", "CUDA_CACHE_PATH", "TRITON_CACHE_DIR"] {
            command.env(cache, self.scratch());
        }
        Ok(command)
    }

    /// Takes this folder's random name out of text that goes into a report.
    pub fn tidy(&self, text: &str) -> String {
        let without =
            |text: String, folder: PathBuf, label| text.replace(&format!("{}/", folder.display()), label);
        let simulated =
            RUNTIMES.iter().map(|runtime| self.simulated_runtime(runtime)).chain([self.simulated_driver()]);
        let text = simulated.fold(text.into(), |text, path| {
            without(text, path.parent().unwrap_or(&path).into(), "simulated ")
        });
        [self.site_packages(), self.prefix(), self.root.clone()]
            .into_iter()
            .fold(text, |text, folder| without(text, folder, ""))
    }
}

impl Drop for Workspace {
    /// A library may have made folders that their owner cannot empty.
    fn drop(&mut self) {
        let mut folders = vec![self.root.clone()];
        while let Some(folder) = folders.pop() {
            let _ = fs::set_permissions(&folder, fs::Permissions::from_mode(0o700));
            let children = fs::read_dir(folder).into_iter().flatten().flatten();
            // A link is never followed, since it may lead to the user's own files.
            folders.extend(
                children
                    .filter(|child| child.file_type().is_ok_and(|kind| kind.is_dir()))
                    .map(|child| child.path()),
            );
        }
    }
}

pub fn is_archive(package: &Package) -> bool {
    package.kind != PackageKind::File && !package.location.is_dir()
}

fn create(path: &Path, content: &mut impl io::Read) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o700).open(path)?;
    interrupt::copy(content, &mut file)
}
