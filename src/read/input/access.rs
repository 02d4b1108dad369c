//! What the user of a target system may run and write.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Access as Wanted, StatVfsMountFlags, access, statvfs};

use super::files::Files;
use super::target::TargetSystem;
use super::tree::Access;

const RUN: u32 = 0o1;
const WRITE: u32 = 0o2;

#[derive(Clone)]
pub struct Account {
    pub user: u64,
    pub groups: Vec<u64>,
}

/// Why a job cannot keep its files in a folder.
#[derive(Clone, Copy, PartialEq)]
pub enum Unusable {
    NotWritable,
    /// It is on a mount with `noexec`.
    NoExec,
}

impl Account {
    fn may(&self, access: Access, bits: u32) -> bool {
        let shift = if access.user == self.user {
            6
        } else if self.groups.contains(&access.group) {
            3
        } else {
            0
        };
        (access.mode >> shift) & bits == bits
    }

    /// Whether it may enter a folder, or run a file.
    pub fn may_run(&self, access: Access) -> bool {
        self.may(access, RUN)
    }
}

impl Files {
    /// `None` also for a folder that no member of an image names.
    pub fn access(&self, path: &Path) -> Option<Access> {
        let real = self.canonicalize(path).ok()?;
        if let Self::Tree(tree) = self {
            return tree.access.get(&tree.find(&real)?).copied();
        }
        let found = self.on_host(&real).metadata().ok()?;
        Some(Access { mode: found.mode(), user: found.uid().into(), group: found.gid().into() })
    }

    pub fn is_executable(&self, path: &Path) -> bool {
        self.is_file(path) && self.access(path).is_none_or(|access| access.mode & 0o111 != 0)
    }
}

impl TargetSystem {
    /// The folder need not exist yet. `is_live` says that the mounts under it are those that the job gets.
    pub fn why_unusable(&self, folder: &Path, is_live: bool) -> Option<Unusable> {
        let files = &self.files;
        let existing = folder.ancestors().find_map(|each| files.canonicalize(each).ok())?;
        let as_by_default = Access { mode: 0o755, user: 0, group: 0 };
        let may_write = match &self.account {
            Some(account) => account.may(files.access(&existing).unwrap_or(as_by_default), WRITE | RUN),
            None if self.is_host() => access(&existing, Wanted::WRITE_OK | Wanted::EXEC_OK).is_ok(),
            None => true,
        };
        let mount = statvfs(files.on_host(&existing)).ok().filter(|_| is_live);
        let has_flag = |flag| mount.as_ref().is_some_and(|mount| mount.f_flag.contains(flag));
        if !may_write || !files.is_dir(&existing) || has_flag(StatVfsMountFlags::RDONLY) {
            return Some(Unusable::NotWritable);
        }
        has_flag(StatVfsMountFlags::NOEXEC).then_some(Unusable::NoExec)
    }
}
