//! A native call as a recipe writes it: `init(devices, device_count) -> bool`.

use std::str::FromStr;

use strum::{EnumString, VariantNames};

use crate::probe::protocol::MOST_ARGUMENTS;
use crate::support::document::deserialize_from_text;

const NESTING: usize = 4;

#[derive(Clone, derive_more::Display)]
#[display("{function}")]
pub struct NativeCall {
    pub function: String,
    pub arguments: Vec<Argument>,
    pub returns: Returns,
}

#[derive(Clone)]
pub enum Argument {
    Number(u64),
    Variable(Variable),
    Call(NativeCall),
}

#[derive(Clone, Copy, PartialEq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Variable {
    Size,
    Device,
    Stream,
    Pointer,
    #[strum(serialize = "&pointer")]
    PointerOut,
    Byte,
    Devices,
    DeviceCount,
    Zeros,
}

/// How a call says that it failed.
#[derive(Clone, Copy, PartialEq)]
pub enum Returns {
    Unchecked,
    /// A C `bool`; false is failure.
    Bool,
    /// An `int`; anything but 0 is failure.
    Status,
}

impl NativeCall {
    pub fn takes(&self, wanted: Variable) -> bool {
        self.arguments.iter().any(|argument| match argument {
            Argument::Number(_) => false,
            Argument::Variable(variable) => *variable == wanted,
            Argument::Call(call) => call.takes(wanted),
        })
    }

    /// The words for a result that means failure. Only the result's own width is looked at.
    pub fn failure(&self, result: u64) -> Option<String> {
        match self.returns {
            Returns::Bool if result as u8 == 0 => Some(format!("{self} returned false")),
            Returns::Status if result as i32 != 0 => Some(format!("{self} returned {}", result as i32)),
            _ => None,
        }
    }
}

impl FromStr for NativeCall {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (call, returns) = match text.split_once("->").map(|(call, returns)| (call, returns.trim())) {
            None => (text, Returns::Unchecked),
            Some((call, "bool")) => (call, Returns::Bool),
            Some((call, "status")) => (call, Returns::Status),
            Some((_, other)) => {
                return Err(format!("unknown result `{other}`; write `-> bool` or `-> status`"));
            }
        };
        Ok(Self { returns, ..parse(call, 0)? })
    }
}
deserialize_from_text!(NativeCall, "string");

fn parse(text: &str, depth: usize) -> Result<NativeCall, String> {
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let parts = text.trim().strip_suffix(')').and_then(|open| open.split_once('('));
    let Some((function, list)) = parts.filter(|(function, _)| is_name(function.trim()) && depth < NESTING)
    else {
        return Err(format!("`{}` is not a call such as `init(device)`", text.trim()));
    };
    let mut open = 0;
    let is_separator = |character| {
        open += i32::from(character == '(') - i32::from(character == ')');
        character == ',' && open == 0
    };
    let texts = list.split(is_separator).filter(|_| !list.trim().is_empty());
    let arguments = texts.map(|text| argument(text.trim(), depth)).collect::<Result<Vec<_>, _>>()?;
    if arguments.len() > MOST_ARGUMENTS {
        return Err(format!("{function} has more than {MOST_ARGUMENTS} arguments"));
    }
    Ok(NativeCall { function: function.trim().into(), arguments, returns: Returns::Unchecked })
}

fn argument(text: &str, depth: usize) -> Result<Argument, String> {
    let hexadecimal = text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
    if let Some(number) = hexadecimal.or(text.parse::<i64>().ok().map(i64::cast_unsigned)) {
        return Ok(Argument::Number(number));
    }
    if text.contains('(') {
        return parse(text, depth + 1).map(Argument::Call);
    }
    text.parse().map(Argument::Variable).map_err(|_| {
        format!("unknown argument `{text}`; use a number, a call, or {}", Variable::VARIANTS.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_has_numbers_variables_and_inner_calls() {
        let call: NativeCall = " get ( &pointer, -1, 0x10, context(device, 2) ) -> status".parse().unwrap();
        let [
            Argument::Variable(out),
            Argument::Number(u64::MAX),
            Argument::Number(16),
            Argument::Call(inner),
        ] = &call.arguments[..]
        else {
            panic!("other arguments");
        };
        assert!(call.function == "get" && *out == Variable::PointerOut && inner.arguments.len() == 2);
        assert!(call.takes(Variable::Device) && !call.takes(Variable::Pointer));
    }

    #[test]
    fn only_the_results_own_width_tells_failure() {
        let fails = |text: &str, result| text.parse::<NativeCall>().unwrap().failure(result).is_some();
        assert!(fails("f() -> bool", 0x100) && !fails("f() -> bool", 1));
        assert!(fails("f() -> status", 2) && !fails("f() -> status", 1 << 32));
        assert!(!fails("f()", 0) && !fails("f()", 2));
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, words) in [
            ("f", "is not a call"),
            ("f(g()", "is not a call"),
            ("f(1,)", "unknown argument ``"),
            ("f() -> int", "unknown result `int`"),
            ("f(1, 2, 3, 4, 5, 6, 7, 8, 9)", "more than 8"),
            ("a(b(c(d(e()))))", "`e()` is not a call"),
        ] {
            assert!(text.parse::<NativeCall>().err().unwrap().contains(words), "{text}");
        }
    }
}
