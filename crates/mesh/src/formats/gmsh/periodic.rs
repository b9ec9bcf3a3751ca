//! Periodic meshes: paired nodes become one vertex, while each cell keeps its own coordinates.

use crate::formats::source::{Cells, repeats};
use sumfact_core::{Result, bail};

/// Gives the nodes that `pairs` link, directly or through others, the same vertex in `cells` and `faces`.
///
/// # Errors
/// If a cell spans a whole period.
pub fn join(pairs: &[[u32; 2]], nodes: usize, cells: &mut Cells, faces: &mut Cells) -> Result<()> {
    let mut class: Vec<u32> = (0..nodes as u32).collect();
    for &[a, b] in pairs {
        let (a, b) = (root(&mut class, a), root(&mut class, b));
        class[a.max(b) as usize] = a.min(b);
    }
    cells.vertices.iter_mut().chain(&mut faces.vertices).for_each(|vertex| *vertex = root(&mut class, *vertex));
    if let Some(cell) = cells.iter().position(|(_, vertices)| repeats(vertices)) {
        bail!(
            Mesh,
            "element {} spans a whole period; use at least three cells across, or delete the `$Periodic` section to \
             keep the faces apart",
            cells.tags[cell]
        );
    }
    Ok(())
}

/// Follows the links from `node` to their end, halving the path.
fn root(class: &mut [u32], mut node: u32) -> u32 {
    while class[node as usize] != node {
        class[node as usize] = class[class[node as usize] as usize];
        node = class[node as usize];
    }
    node
}
