//! How each type of expectation stacks, prints, and reaches rules.

use super::names::NameList;
use super::values::{AmdGpuList, GpuList, HostList};
use crate::read::model::value::{Cell, Type, Value, texts};
use crate::read::scan::cuda::{Driver, GpuHost};

pub trait Setting: Clone {
    const TYPE: Type;
    const CHOICES: &[&str] = &[];

    fn value(&self) -> Value;

    /// Takes on a stronger layer's setting.
    fn stack(&mut self, stronger: &Self) {
        if !stronger.value().items().is_empty() {
            self.clone_from(stronger);
        }
    }

    /// What follows its flag, each time that the flag is given.
    fn arguments(&self) -> Vec<String> {
        let items = texts(self.value().items());
        if items.is_empty() { Vec::new() } else { vec![items.join(",")] }
    }

    /// The value that an override's own files are checked against, given the value in force for them.
    fn narrow(&mut self, in_force: &Self) {
        if !self.value().items().is_empty() {
            self.clone_from(in_force);
        }
    }
}

impl<C: Cell + Copy> Setting for Option<C> {
    const TYPE: Type = C::TYPE;
    const CHOICES: &[&str] = C::CHOICES;

    fn value(&self) -> Value {
        self.into_value()
    }
}

/// Rules see the CUDA version that the driver supports.
impl Setting for Option<Driver> {
    const TYPE: Type = Type::Version;

    fn value(&self) -> Value {
        self.map(|driver| driver.cuda.to_string()).into_value()
    }

    fn arguments(&self) -> Vec<String> {
        Vec::from_iter(self.map(Driver::short))
    }
}

impl Setting for Vec<AmdGpuList> {
    const TYPE: Type = Type::Strings;

    fn value(&self) -> Value {
        texts(self.iter().flat_map(|list| &list.0)).into_value()
    }
}

impl Setting for Vec<GpuList> {
    const TYPE: Type = Type::Integers;

    fn value(&self) -> Value {
        Vec::from_iter(self.iter().flat_map(|list| &list.0).map(|gpu| gpu.0)).into_value()
    }
}

impl Setting for Vec<HostList> {
    const TYPE: Type = Type::Strings;

    fn value(&self) -> Value {
        GpuHost::names(self.iter().flat_map(|list| &list.0)).into_value()
    }
}

/// The names of all layers add up.
impl<T: Clone + std::fmt::Display> Setting for Vec<NameList<T>> {
    const TYPE: Type = Type::Strings;

    fn value(&self) -> Value {
        self.arguments().into_value()
    }

    fn stack(&mut self, stronger: &Self) {
        self.extend_from_slice(stronger);
    }

    fn arguments(&self) -> Vec<String> {
        texts(self.iter().flat_map(|list| &list.0))
    }

    fn narrow(&mut self, _: &Self) {}
}
