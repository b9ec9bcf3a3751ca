//! Tests of sumfact through its public interface.
