//! Any text gives an error that marks a place, or formulas that can be differentiated and evaluated.

#![no_main]

use libfuzzer_sys::fuzz_target;
use sumfact_core::expr::{Graph, Program, gradient, parse};

fuzz_target!(|text: &str| {
    let graph = Graph::default();
    let x = graph.variables(3);
    match parse(text, &[("x", x[0]), ("y", x[1]), ("z", x[2]), ("t", 0.5.into())]) {
        Err(error) => assert!(error.to_string().ends_with('^')),
        Ok(rows) => {
            assert!(rows.iter().all(|row| !row.is_empty() && row.len() == rows[0].len()));
            let (values, at) = (rows.concat(), [0.3, -1.7, 0.0]);
            let alone = Program::new(&x, &values).evaluate(&at);
            let slopes = gradient(values.iter().copied().sum(), &x);
            // The derivatives share nodes with the values, and must leave them as they are.
            let together = Program::new(&x, &[values, slopes].concat()).evaluate(&at);
            assert_eq!(together.len(), alone.len() + x.len());
            assert!(alone.iter().zip(together).all(|(&a, b)| a == b || a.is_nan() && b.is_nan()));
        }
    }
});
