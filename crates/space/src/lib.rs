//! Internal to sumfact: the numbering and orientation of unknowns.
