//! Finds room in a string table. Linkers share the tails of strings, so a released string may contain a kept
//! one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use memchr::{memchr, memmem, memrchr};

/// Writes `new` strings over the `released` ones and clears the rest of that space, without changing a `kept`
/// string. A string that does not fit is appended. Returns the new offsets.
pub fn place(
    table: &mut Vec<u8>,
    mut kept: BTreeSet<usize>,
    released: &[usize],
    new: &[&[u8]],
) -> BTreeMap<Vec<u8>, usize> {
    let (mut offsets, mut homeless) = (BTreeMap::new(), Vec::new());
    for &text in BTreeSet::from_iter(new) {
        match memmem::find(table, &[text, b"\0"].concat()) {
            Some(offset) => {
                kept.insert(offset);
                offsets.insert(text.to_vec(), offset);
            }
            None => homeless.push(text),
        }
    }
    // Of several strings that end at one NUL, the longest contains the others.
    let mut by_end = BTreeMap::new();
    for &start in released {
        let Some(length) = table.get(start..).and_then(|rest| memchr(0, rest)) else { continue };
        let end = start + length + 1;
        by_end.entry(end).and_modify(|first: &mut usize| *first = start.min(*first)).or_insert(start);
    }
    let unused = |(end, start): (usize, usize)| {
        let whole = memrchr(0, &table[..start]).map_or(0, |before| before + 1);
        start..kept.range(whole..end).next().map_or(end, |&first| first.max(start))
    };
    let mut free: Vec<Range<usize>> = by_end.into_iter().map(unused).collect();
    free.iter().for_each(|range| table[range.clone()].fill(0));
    homeless.sort_by_key(|text| std::cmp::Reverse(text.len()));
    for text in homeless {
        let fitting = free.iter_mut().filter(|range| range.len() > text.len());
        if let Some(range) = fitting.min_by_key(|range| range.len()) {
            table[range.start..][..text.len()].copy_from_slice(text);
            offsets.insert(text.to_vec(), range.start);
            range.start += text.len() + 1;
        } else {
            offsets.insert(text.to_vec(), table.len());
            table.extend(text.iter().chain(b"\0"));
        }
    }
    offsets
}

#[cfg(test)]
mod tests {
    use super::*;

    fn placed(table: &str, kept: &[usize], released: &[usize], new: &str) -> (String, usize) {
        let mut table = table.as_bytes().to_vec();
        let offsets = place(&mut table, kept.iter().copied().collect(), released, &[new.as_bytes()]);
        (String::from_utf8(table).unwrap(), offsets[new.as_bytes()])
    }

    #[test]
    fn a_string_inside_a_released_one_stays() {
        assert_eq!(placed("\0a:/b/lib\0", &[6], &[1], "a"), ("\0a\0\0\0\0lib\0".into(), 1));
        assert_eq!(placed("\0a:/b/lib\0", &[6], &[1], "a:/cd"), ("\0\0\0\0\0\0lib\0a:/cd\0".into(), 10));
    }

    #[test]
    fn the_tail_of_a_kept_string_is_no_room() {
        assert_eq!(placed("\0/x/lib\0", &[1], &[3], "a"), ("\0/x/lib\0a\0".into(), 8));
    }

    #[test]
    fn a_tail_that_is_wanted_is_used_where_it_lies() {
        assert_eq!(placed("\0/b:$O\0", &[], &[1], "$O"), ("\0\0\0\0$O\0".into(), 4));
    }
}
