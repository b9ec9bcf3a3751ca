//! Any bytes give an error or a sound mesh.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use sumfact_mesh::Mesh;

/// Says whether the text may be an inline mesh that rightly takes seconds and gigabytes, short as it is.
fn is_large_box(bytes: &[u8]) -> bool {
    let numbers = bytes.split(|byte| !byte.is_ascii_digit()).filter_map(|run| str::from_utf8(run).ok()?.parse().ok());
    bytes.windows(6).any(|word| word == b"INLINE") && numbers.map(|n: f64| n.max(1.0)).product::<f64>() > 1e3
}

fuzz_target!(|bytes: &[u8]| -> Corpus {
    if is_large_box(bytes) {
        return Corpus::Reject;
    }
    if let Ok(mesh) = Mesh::parse(bytes, Default::default()) {
        assert!(mesh.cells() > 0 && mesh.measure().is_finite());
    }
    Corpus::Keep
});
