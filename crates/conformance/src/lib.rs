//! Internal to sumfact: the dense reference and the conformance cases.
