//! The constants and pure functions of Python's standard library that conditions and library paths use.

use foldhash::HashSet;

use super::finder::Finder;
use super::value::Value;
use crate::support::{file_name, folder_of, may_be_library, normalise};

pub struct Builtins<'a> {
    pub finder: &'a Finder<'a>,
    /// The environment variables that Python code sets.
    pub changed_variables: HashSet<Box<str>>,
}

/// The installed path that an absolute path means.
pub fn installed(path: &str) -> Option<String> {
    normalise(path.strip_prefix('/')?)
}

impl Builtins<'_> {
    /// The value of a dotted name.
    pub fn named(&self, name: String) -> Value {
        const LONGEST: usize = 256;
        let python = self.finder.interpreter.python;
        match name.as_str() {
            "sys.platform" => Value::text("linux"),
            "os.name" => Value::text("posix"),
            "os.sep" | "os.path.sep" => Value::text("/"),
            "typing.TYPE_CHECKING" => Value::Bool(false),
            "sys.implementation.name" if python.is_some() => Value::text("cpython"),
            "sys.version_info" => {
                let minor = python.map_or(Value::Unknown, |python| Value::Integer(python.minor.into()));
                Value::sequence([Value::Integer(3), minor, Value::Unknown, Value::Unknown, Value::Unknown])
            }
            _ if name.len() > LONGEST => Value::Unknown,
            _ => Value::Outside(name.into()),
        }
    }

    pub fn attribute(&self, object: &Value, name: &str) -> Value {
        match (object, name) {
            (Value::Outside(outer), _) => self.named(format!("{outer}.{name}")),
            (Value::Sequence(version), "major" | "minor") if version.len() == 5 => {
                version[usize::from(name == "minor")].clone()
            }
            (Value::Text(path), "parent") if installed(path).is_some() => Value::text(folder_of(path)),
            (Value::Spec(path), "origin") => Value::Text(path.clone()),
            (Value::UnknownLoader(_), _) => object.clone(),
            _ => Value::Unknown,
        }
    }

    /// `None` where the result is unknown.
    pub fn call(&mut self, function: &str, arguments: &[Value]) -> Option<Value> {
        let interpreter = self.finder.interpreter;
        let text = arguments.first().and_then(Value::as_text);
        Some(match function {
            "platform.system" => Value::text("Linux"),
            "platform.machine" => Value::text(&interpreter.system?.machine),
            "platform.python_implementation" => interpreter.python.map(|_| Value::text("CPython"))?,
            "os.getenv" | "os.environ.get" => {
                self.variable(text?)?.unwrap_or(arguments.get(1).cloned().unwrap_or(Value::None))
            }
            "os.environ.__setitem__" | "os.environ.setdefault" | "os.environ.pop" => {
                self.changed_variables.insert(text?.into());
                Value::Unknown
            }
            "bool" => arguments.first()?.truth().into(),
            "str" | "os.fspath" if matches!(arguments, [Value::FileName(_)]) => arguments[0].clone(),
            "str" | "os.fspath" => Value::text(text?),
            "os.path.abspath" | "os.path.realpath" | "os.path.normpath" => {
                self.method(arguments.first()?, "resolve", &[])?
            }
            "os.path.exists" | "os.path.isfile" => self.method(arguments.first()?, "exists", &[])?,
            "os.path.join" | "pathlib.Path" => {
                self.method(arguments.first()?, "joinpath", &arguments[1..])?
            }
            "os.path.dirname" => self.attribute(arguments.first()?, "parent"),
            "os.path.basename" => Value::text(file_name(text?)),
            "importlib.machinery.FileFinder" => Value::FileFinder(text?.into()),
            _ => return None,
        })
    }

    /// `None` where the result is unknown.
    pub fn method(&self, object: &Value, name: &str, arguments: &[Value]) -> Option<Value> {
        let holds_for_any = |test: &dyn Fn(&str) -> bool| {
            let answers: Option<Vec<_>> =
                arguments.first()?.items().iter().map(|item| item.as_text().map(test)).collect();
            Some(Value::Bool(answers.filter(|_| arguments.len() == 1)?.contains(&true)))
        };
        match (object, name) {
            (Value::Text(text), "startswith") => holds_for_any(&|start| text.starts_with(start)),
            (Value::Text(text), "endswith") => holds_for_any(&|end| text.ends_with(end)),
            (Value::Text(text), "split") if arguments.len() == 1 => {
                Some(Value::sequence(text.split(arguments[0].as_text()?).map(Value::text)))
            }
            (Value::Text(text), "lower") => Some(Value::text(text.to_lowercase())),
            (Value::Text(path), "resolve" | "absolute" | "as_posix") => {
                Some(Value::text(format!("/{}", installed(path)?)))
            }
            (Value::FileName(_), "resolve" | "absolute" | "as_posix") => Some(object.clone()),
            (_, "joinpath") => Some(arguments.iter().fold(object.clone(), Value::join_path)),
            // Only the paths of libraries are all known.
            (Value::Text(path), "exists" | "is_file") if may_be_library(path) => {
                Some(Value::Bool(!self.finder.library(&installed(path)?)?.is_gone()))
            }
            (Value::FileFinder(folder), "find_spec") => {
                let place = installed(&format!("{folder}/{}", arguments.first()?.as_text()?))?;
                let (member, _) =
                    self.finder.module_at(&place).filter(|(_, other_tag)| other_tag.is_none())?;
                Some(Value::Spec(format!("/{}", member.installed).into()))
            }
            _ => None,
        }
    }

    /// `Some(None)` for a variable that is not set, which for wheels every one is taken to be.
    pub fn variable(&self, name: &str) -> Option<Option<Value>> {
        let value = self.finder.interpreter.system.and_then(|system| system.variable(name));
        (!self.changed_variables.contains(name))
            .then(|| value.map(|value| Value::text(value.to_string_lossy())))
    }
}
