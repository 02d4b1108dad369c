#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| elfcheck::fuzz::rules(text));
