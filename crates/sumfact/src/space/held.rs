//! Where one piece of a Dirichlet condition holds, in a form that serves a space of any order.

use crate::Family;
use sumfact_core::element::Element;
use sumfact_core::{Entry, Restriction};
use sumfact_mesh::{Batch, Face, Mesh, Polytope};
use sumfact_space::Numbering;

/// Faces, edges or vertices on which a Dirichlet condition fixes all components but the `free` ones.
#[derive(Clone, Debug, Default)]
pub(crate) struct FixedFaces {
    /// The faces, ascending. With `corners`, only their cells count.
    pub faces: Vec<Face>,
    pub free: Vec<usize>,
    /// For each of those cells, a bit for each corner of the vertex, edge or other entity that is fixed.
    pub corners: Option<Vec<u8>>,
    /// The name of the group of points or edges, or of the pin.
    pub name: Option<String>,
    /// The unknowns, ascending, if the user has listed those of this element. Other elements have their entities fixed
    /// whole, which keeps each level of multigrid inside the finer one.
    listed: Option<(Element, Vec<usize>)>,
}

impl FixedFaces {
    pub fn of_faces(faces: Vec<Face>, free: &[usize]) -> Self {
        Self { faces, free: free.to_vec(), ..Self::default() }
    }

    /// Takes cells, each with the corners of an entity.
    pub fn of_entities(name: Option<String>, mut entities: Vec<(u32, u8)>, free: &[usize]) -> Self {
        entities.sort_by_key(|entity| entity.0);
        let (faces, corners) = entities.into_iter().map(|(cell, corners)| (Face { cell, side: 0 }, corners)).unzip();
        Self { faces, free: free.to_vec(), corners: Some(corners), name, listed: None }
    }

    /// Takes some unknowns, ascending, which leave the `free` components out.
    pub fn of_unknowns(mesh: &Mesh, numbering: &Numbering, dofs: Vec<usize>, free: &[usize]) -> Self {
        let (around, mut entities, mut is_listed) =
            (corners_around(mesh, numbering), Vec::new(), vec![false; numbering.len()]);
        dofs.iter().for_each(|&dof| is_listed[dof] = true);
        for cell in 0..mesh.cells() {
            let entries = numbering.cell(cell).iter().zip(&around[numbering.batch_of(cell)]);
            let listed = entries.filter(|(entry, _)| numbering.unknown(**entry).is_some_and(|dof| is_listed[dof]));
            let mut sets: Vec<u8> = listed.map(|pair| *pair.1).collect();
            sets.sort_unstable();
            sets.dedup();
            let is_largest = |set: &&u8| sets.iter().all(|other| other == *set || **set & !other != 0);
            entities.extend(sets.iter().filter(is_largest).map(|&set| (cell as u32, set)));
        }
        Self { listed: Some((numbering.element(0), dofs)), ..Self::of_entities(None, entities, free) }
    }

    /// Returns, batch by batch, the whole cell of each face, with every entry absent but the fixed ones.
    pub fn restrictions(&self, mesh: &Mesh, numbering: &Numbering) -> Vec<Restriction> {
        let Some(corners) = &self.corners else {
            let on_faces =
                |(k, batch): (_, &Batch)| numbering.on_faces(k, batch.faces(&self.faces), |c| !self.free.contains(&c));
            return mesh.batches().iter().enumerate().map(on_faces).collect();
        };
        let (element, around) = (numbering.element(0), corners_around(mesh, numbering));
        let mut all = Vec::from_iter(numbering.restrictions().map(|all| Restriction { entries: Vec::new(), ..*all }));
        let listed = self.listed.as_ref().filter(|listed| listed.0 == element);
        for (face, corners) in self.faces.iter().zip(corners) {
            let (entries, batch) = (numbering.cell(face.cell as usize), numbering.batch_of(face.cell as usize));
            all[batch].entries.extend(entries.iter().enumerate().map(|(local, &entry)| {
                let is_free =
                    element.family == Family::H1 && self.free.contains(&(local * element.components / entries.len()));
                let is_fixed = match listed {
                    Some((_, dofs)) => numbering.unknown(entry).is_some_and(|dof| dofs.binary_search(&dof).is_ok()),
                    None => around[batch][local] & !corners == 0 && !is_free,
                };
                if is_fixed { entry } else { Entry::ABSENT }
            }));
        }
        all
    }
}

/// Returns, for each batch, the corners of the entity that each of a cell's unknowns belongs to.
fn corners_around(mesh: &Mesh, numbering: &Numbering) -> Vec<Vec<u8>> {
    let of_batch = |batch: usize| {
        let reference = Polytope::of(numbering.element(batch).cell.shape);
        numbering.element(batch).node_positions().into_iter().map(|at| reference.corners_around(at)).collect()
    };
    (0..mesh.batches().len()).map(of_batch).collect()
}
