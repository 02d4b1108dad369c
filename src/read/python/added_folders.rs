//! The folders that start-up code, such as a `.pth` file's, plainly adds to `sys.path`.

use super::statements::read_module;
use super::syntax::{Expression, Statement};

pub struct AddedFolder {
    /// A relative one starts with a package's name, and lies in the site folder.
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
    let is_site = method == "addsitedir";
    let is_sys_path = matches!(&**object, Expression::Attribute(_, name) if name == "path");
    let is_added = is_site || (is_sys_path && matches!(method.as_str(), "append" | "insert"));
    Some(AddedFolder { path: folder(call.arguments.last().filter(|_| is_added)?)?, is_site })
}

/// An absolute path, `package.__path__[0]`, or `os.path.join` of such a one and plain names.
fn folder(expression: &Expression) -> Option<String> {
    match expression {
        Expression::Text(path) if path.starts_with('/') => Some(path.to_string()),
        Expression::Index(operands) => match &operands[0] {
            Expression::Attribute(package, name) if name == "__path__" => {
                if let Expression::Name(package) = &**package { Some(package.to_string()) } else { None }
            }
            _ => None,
        },
        Expression::Call(call) => {
            let is_join = matches!(&call.callee, Expression::Attribute(_, name) if name == "join");
            let (start, names) = call.arguments.split_first().filter(|_| is_join)?;
            names.iter().try_fold(folder(start)?, |path, name| {
                if let Expression::Text(name) = name { Some(format!("{path}/{name}")) } else { None }
            })
        }
        _ => None,
    }
}
