//! Internal to sumfact: meshes, refinement and file formats.
