//! Benchmarks of sumfact through its public interface.
