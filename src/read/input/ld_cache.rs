//! glibc's `ld.so.cache`, in the format that `ldconfig` has written since 2.2.

use memchr::memmem;

const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const HEADER_SIZE: usize = 48;
const ENTRY_SIZE: usize = 24;

/// Each name with its path, in the cache's order. Copies for particular CPUs are left out.
pub fn entries(bytes: &[u8]) -> Vec<(&str, &str)> {
    // Until glibc 2.32 an older table came first.
    let Some(cache) = memmem::find(bytes, MAGIC).map(|start| &bytes[start..]) else { return Vec::new() };
    let number =
        |bytes: &[u8], at: usize| Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let string = |at: usize| std::ffi::CStr::from_bytes_until_nul(cache.get(at..)?).ok()?.to_str().ok();
    let table = cache.get(HEADER_SIZE..).unwrap_or_default().chunks_exact(ENTRY_SIZE);
    let plain = table.take(number(cache, MAGIC.len()).unwrap_or(0)).filter(|entry| entry[16..] == [0; 8]);
    plain.filter_map(|entry| Some((string(number(entry, 4)?)?, string(number(entry, 8)?)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entries_are_those_that_ldconfig_lists() {
        let bytes = std::fs::read("/etc/ld.so.cache").unwrap();
        let listing = std::process::Command::new("/sbin/ldconfig").arg("-p").output().unwrap().stdout;
        let listing = String::from_utf8(listing).unwrap();
        let lines = listing.lines().filter(|line| !line.contains("hwcap"));
        let listed =
            lines.filter_map(|line| Some((line.trim().split(' ').next()?, line.split_once(" => ")?.1)));
        assert_eq!(entries(&bytes), listed.collect::<Vec<_>>());
        assert!(entries(&bytes).iter().any(|(name, _)| *name == "libc.so.6"));
        for length in 0..200 {
            assert!(entries(&bytes[..length]).is_empty());
        }
    }
}
