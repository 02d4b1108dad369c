//! A value for each id of a range, which need not start at zero.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use index_vec::Idx;

/// An id outside the range panics, so one distribution's table never answers for another's file.
#[derive(Clone)]
pub struct IdMap<Id, T> {
    first: usize,
    values: Vec<T>,
    id: PhantomData<Id>,
}

impl<Id: Idx, T> IdMap<Id, T> {
    pub(super) fn new(first: usize, values: Vec<T>) -> Self {
        Self { first, values, id: PhantomData }
    }

    pub(super) fn push(&mut self, value: T) -> Id {
        self.values.push(value);
        Id::from_usize(self.ids_end() - 1)
    }

    pub(super) fn ids_end(&self) -> usize {
        self.first + self.values.len()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, T> {
        self.values.iter()
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (Id, &T)> {
        (self.first..self.ids_end()).map(Id::from_usize).zip(&self.values)
    }

    pub fn map<'a, U>(&'a self, mut make: impl FnMut(Id, &'a T) -> U) -> IdMap<Id, U> {
        IdMap::new(self.first, self.entries().map(|(id, value)| make(id, value)).collect())
    }
}

impl<Id: Idx, T> Default for IdMap<Id, T> {
    fn default() -> Self {
        Self::new(0, Vec::new())
    }
}

impl<Id: Idx, T> Index<Id> for IdMap<Id, T> {
    type Output = T;

    fn index(&self, id: Id) -> &T {
        &self.values[id.index().wrapping_sub(self.first)]
    }
}

impl<Id: Idx, T> IndexMut<Id> for IdMap<Id, T> {
    fn index_mut(&mut self, id: Id) -> &mut T {
        &mut self.values[id.index().wrapping_sub(self.first)]
    }
}
