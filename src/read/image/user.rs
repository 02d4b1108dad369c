//! The user that an image runs as, and what that user can reach.

use std::path::{Path, PathBuf};

use crate::read::input::{Account, Files};

/// Never root.
pub struct ImageUser {
    /// As the config has it: a name or a number, and maybe `:` and a group.
    pub setting: String,
    /// `None` for a name that the image does not know.
    pub account: Option<Account>,
    pub home: Option<PathBuf>,
}

fn records(files: &Files, path: &str) -> Vec<Vec<String>> {
    let text = files.read_text(path.as_ref()).unwrap_or_default();
    let all = text.lines().map(|line| Vec::from_iter(line.split(':').map(String::from)));
    all.filter(|fields| fields.len() >= 4).collect()
}

impl ImageUser {
    /// `None` for root.
    pub fn of(files: &Files, setting: &str) -> Option<Self> {
        let (user, group) = setting.split_once(':').unwrap_or((setting, ""));
        if ["", "root", "0"].contains(&user) {
            return None;
        }
        let account =
            records(files, "/etc/passwd").into_iter().find(|each| each[0] == user || each[2] == user);
        let id = account.as_ref().map_or(user, |account| &account[2]).parse().ok();
        let is_member = |record: &Vec<String>| match &account {
            Some(account) if group.is_empty() => record[3].split(',').any(|member| member == account[0]),
            _ => record[0] == group,
        };
        let joined = records(files, "/etc/group").into_iter().filter(is_member);
        let mut groups = Vec::from_iter(joined.filter_map(|record| record[2].parse::<u64>().ok()));
        // A number without an account runs in root's group.
        let own_group = if group.is_empty() { account.as_ref().map_or("0", |each| &each[3]) } else { group };
        groups.extend(own_group.parse::<u64>().ok());
        let home = account.and_then(|account| account.get(5).map(PathBuf::from));
        let account = id.filter(|id| *id != 0).map(|user| Account { user, groups });
        Some(Self { setting: setting.into(), account, home })
    }

    /// The outermost folder on the way to a path, or the path itself, that the user may not enter or run.
    pub fn barrier(&self, files: &Files, path: &Path) -> Option<PathBuf> {
        let (account, real) = (self.account.as_ref()?, files.canonicalize(path).ok()?);
        let closed =
            real.ancestors().filter(|each| files.access(each).is_some_and(|access| !account.may_run(access)));
        closed.filter(|each| each.parent().is_some()).last().map(Into::into)
    }
}
