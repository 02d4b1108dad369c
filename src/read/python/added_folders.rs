//! The folders that start-up code, such as a `.pth` file's, plainly adds to `sys.path`.

use super::statements::read_module;
use super::syntax::{Expression, Statement};

pub struct AddedFolder {
    pub path: String,
    /// It is given to `site.addsitedir`, which also reads the `.pth` files there.
    pub is_site: bool,
}

pub fn added_folders(code: &str) -> Vec<AddedFolder> {
    let Ok(module) = read_module(&code.as_bytes().to_vec(), true) else { return Vec::new() };
    module.body.iter().filter_map(added_folder).collect()
}

fn added_folder(statement: &Statement) -> Option<AddedFolder> {
    let Statement::Assign(_, Expression::Call(call)) = statement else { return None };
    let Expression::Attribute(object, method) = &call.callee else { return None };
    let Expression::Text(path) = call.arguments.last()? else { return None };
    let is_site = method == "addsitedir";
    let is_sys_path = matches!(&**object, Expression::Attribute(_, name) if name == "path");
    let is_added = is_site || (is_sys_path && matches!(method.as_str(), "append" | "insert"));
    is_added.then(|| AddedFolder { path: path.to_string(), is_site })
}
