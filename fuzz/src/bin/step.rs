#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sciagents_fuzz::step(bytes));
