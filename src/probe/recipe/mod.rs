//! How to load, start and exercise one library. The doc comments here become its JSON Schema.

mod call;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::{Many, Pattern, many};
pub use call::{Argument, NativeCall, Variable};

/// What `--probe` does with a library.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Recipe {
    /// A glob for the files that it is for. Required.
    pub file: Option<Pattern>,
    /// How the library is loaded [default: local].
    #[serde(default)]
    pub load: LoadMode,
    /// The load orders that must work [default: both].
    #[serde(default, deserialize_with = "many")]
    #[schemars(with = "Option<Many<Order>>")]
    orders: Vec<Order>,
    /// Calls made once the library and the host are both loaded.
    #[serde(default, deserialize_with = "many")]
    #[schemars(with = "Option<Many<NativeCall>>")]
    pub start: Vec<NativeCall>,
    /// Calls made after the last round.
    #[serde(default, deserialize_with = "many")]
    #[schemars(with = "Option<Many<NativeCall>>")]
    pub stop: Vec<NativeCall>,
    /// Returns device memory, or writes it to &pointer.
    pub allocate: Option<NativeCall>,
    /// Frees what `allocate` gave.
    pub free: Option<NativeCall>,
    /// Works on the host's memory. If it takes `byte`, it must fill the memory with that.
    #[serde(rename = "use")]
    pub use_memory: Option<NativeCall>,
    /// Returns the bytes that the library counts as in use.
    pub usage: Option<NativeCall>,
    /// The host's allocation paths that `usage` must count.
    #[serde(default, deserialize_with = "many")]
    #[schemars(with = "Option<Many<AllocationPath>>")]
    pub hooks: Vec<AllocationPath>,
    /// Python that makes a native call, for `--python`. `torch` is already imported.
    pub python: Option<String>,
    /// How many round trips to make [default: 3].
    rounds: Option<u8>,
    /// 1 for a library that serves one device [default: 2, or 1 if `usage` takes no device].
    devices: Option<u8>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LoadMode {
    #[default]
    Local,
    Global,
    Preload,
}

#[apply(choice)]
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    HostFirst,
    LibraryFirst,
}

#[apply(choice)]
#[derive(Deserialize, JsonSchema)]
pub enum AllocationPath {
    #[serde(rename = "cudaMalloc")]
    #[strum(serialize = "cudaMalloc")]
    Cached,
    #[serde(rename = "cudaMallocAsync")]
    #[strum(serialize = "cudaMallocAsync")]
    Async,
    #[serde(rename = "expandable-segments")]
    #[strum(serialize = "expandable-segments")]
    Expandable,
    #[serde(rename = "pluggable-allocator")]
    #[strum(serialize = "pluggable-allocator")]
    Pluggable,
}

impl AllocationPath {
    pub const ALL: [Self; 4] = [Self::Cached, Self::Async, Self::Expandable, Self::Pluggable];
}

impl Recipe {
    /// The key at fault and the fault, for a recipe that could not do what it says.
    pub fn invalid_key(&self) -> Option<(&'static str, &'static str)> {
        let takes_memory =
            |call: &NativeCall| call.takes(Variable::Pointer) || call.takes(Variable::PointerOut);
        let faults = [
            (self.file.is_none(), "recipe", "a recipe needs `file`"),
            (self.allocate.is_some() && self.free.is_none(), "allocate", "`allocate` needs `free`"),
            (self.free.is_some() && self.allocate.is_none(), "free", "`free` needs `allocate`"),
            (
                !self.hooks.is_empty() && self.usage.is_none(),
                "hooks",
                "`hooks` needs `usage`, which shows what they saw",
            ),
            (
                self.hooks.contains(&AllocationPath::Pluggable) && self.pluggable().is_none(),
                "hooks",
                "pluggable-allocator needs `allocate` of (size, device, stream) \
                 and `free` of (pointer, size, device, stream)",
            ),
            (self.start.iter().any(takes_memory), "start", "there is no `pointer` yet"),
            (self.stop.iter().any(takes_memory), "stop", "there is no `pointer` any more"),
            (self.rounds == Some(0), "rounds", "`rounds` must be at least 1"),
            (self.devices == Some(0), "devices", "`devices` must be at least 1"),
        ];
        faults.into_iter().find(|(applies, ..)| *applies).map(|(_, key, fault)| (key, fault))
    }

    /// Host first comes first, since a host that cannot start alone is not the library's fault.
    pub fn orders(&self) -> impl Iterator<Item = Order> {
        [Order::HostFirst, Order::LibraryFirst]
            .into_iter()
            .filter(|order| self.orders.is_empty() || self.orders.contains(order))
    }

    pub fn rounds(&self) -> u8 {
        self.rounds.unwrap_or(3)
    }

    pub fn most_devices(&self) -> u64 {
        let has_one_counter = self.usage.as_ref().is_some_and(|usage| !usage.takes(Variable::Device));
        self.devices.map_or(if has_one_counter { 1 } else { 2 }, u64::from)
    }

    pub fn has_c_calls(&self) -> bool {
        !self.start.is_empty() || self.allocate.is_some() || self.use_memory.is_some() || self.usage.is_some()
    }

    /// `allocate` and `free`, where they have the signatures that PyTorch's pluggable allocator calls.
    pub fn pluggable(&self) -> Option<(&NativeCall, &NativeCall)> {
        use Variable::{Device, Pointer, Size, Stream};
        let has = |call: &NativeCall, wanted: &[Variable]| {
            let variable = |argument: &Argument| {
                if let Argument::Variable(variable) = argument { Some(*variable) } else { None }
            };
            call.arguments.iter().map(variable).eq(wanted.iter().copied().map(Some))
        };
        let pair = self.allocate.as_ref().zip(self.free.as_ref());
        pair.filter(|(allocate, free)| {
            has(allocate, &[Size, Device, Stream]) && has(free, &[Pointer, Size, Device, Stream])
        })
    }
}
