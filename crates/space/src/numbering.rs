//! The global numbers of a space's unknowns.

use crate::Constraints;
use crate::layout::{EntityUnknowns, Unknown};
use crate::sharing::place_shared;
use std::collections::HashMap;
use sumfact_core::budget::ensure_memory;
use sumfact_core::element::{Element, Family};
use sumfact_core::line::MAX_POINTS;
use sumfact_core::{Entry, Restriction, Result, Sharing, ensure};
use sumfact_mesh::{Face, Mesh};

/// The most components of a space. Setting an operator up takes time in proportion to their square.
const MAX_COMPONENTS: usize = 256;
const SMALLER: &str = "lower the order or use a coarser mesh";

/// The unknowns of an element on every cell of a mesh, numbered in order of first touch.
///
/// With C components of `h1` or `l2`, component c of node n has the number n · C + c. Unknowns that other ranks
/// have too come last, as [`Sharing`] says.
#[derive(Clone, Debug)]
pub struct Numbering {
    element: Element,
    pub(crate) restriction: Restriction,
    sharing: Sharing,
    pub(crate) constraints: Option<Constraints>,
}

impl Numbering {
    /// Numbers the unknowns, in one pass over the cells.
    ///
    /// # Errors
    /// `Argument` if the element does not exist on this mesh; `Limit` or `Memory`, before anything large is allocated.
    pub fn new(mesh: &Mesh, element: Element) -> Result<Self> {
        let len = count(mesh, element)?;
        let (blocks, per_cell) = (EntityUnknowns::all(element), element.size());
        let mut entries = Vec::with_capacity(mesh.cells() * per_cell);
        // Where each entity's unknowns end, or 0 before it is touched: pages of entities without any stay unmapped.
        let (mut ends, mut next) = (vec![0u32; mesh.entity_count()], 0);
        let sharing = place_shared(mesh.interface(), &blocks, len, &mut ends);
        let mut row = vec![Entry::ABSENT; per_cell];
        let has_mirrored_normals = element.family == Family::Hdiv && mesh.is_mirrored();
        for cell in 0..mesh.cells() {
            let ids = mesh.cell_entities(cell);
            for block in &blocks {
                let table = match &block.tables[..] {
                    [only] => only,
                    tables => &tables[mesh.orientation(cell, block.number, &block.entity).0],
                };
                let end = &mut ends[ids[block.number] as usize];
                if *end == 0 {
                    next += table.len() as u32;
                    *end = next;
                }
                let start = *end - table.len() as u32;
                // A face's frame gives its normal by the right hand, which a mirror turns into the left.
                let mirrors = has_mirrored_normals && mesh.frame(cell, block.number).is_some_and(|it| it.mirrors);
                for &(local, offset) in table {
                    row[local as usize] = Entry((start + offset.0) ^ Entry::new(0, mirrors).0);
                }
            }
            entries.extend_from_slice(&row);
        }
        debug_assert_eq!(next as usize, sharing.private);
        Ok(Self { element, restriction: Restriction { len, per_cell, entries }, sharing, constraints: None })
    }

    /// Makes the components of `h1` from each of `firsts` on a vector in space, which the mesh's periods turn.
    ///
    /// # Errors
    /// `Argument` if the vectors overlap or reach beyond the components; `Mesh` if it is not known how they turn.
    pub fn with_vectors(mut self, mesh: &Mesh, firsts: &[usize]) -> Result<Self> {
        let (Element { family, components, .. }, dimension) = (self.element, mesh.space_dimension());
        let mut entries = vec![None; components];
        for (&first, entry) in firsts.iter().flat_map(|first| (0..dimension).map(move |entry| (first, entry))) {
            ensure!(
                entries.get_mut(first.saturating_add(entry)).is_some_and(|known| known.replace(entry).is_none()),
                Argument,
                "a vector of {dimension} entries from component {first} on overlaps another or does not fit among the \
                 {components} component(s); give the first component of each vector, counted from 0"
            );
        }
        if family != Family::H1 || firsts.is_empty() {
            return Ok(self);
        }
        ensure!(
            !mesh.has_unknown_rotations(),
            Mesh,
            "the periodic faces are not parallel, and their shapes do not tell how a vector turns from one to the \
             other; use a Gmsh file whose `$Periodic` gives rigid motions, or make a space with no `vectors`"
        );
        if !mesh.is_rotated() {
            return Ok(self);
        }
        let (unknowns, nodes, local_entities) =
            (self.len(), self.element.size() / components, EntityUnknowns::all(self.element));
        let (mut blocks, mut known) = (Vec::new(), HashMap::new());
        for (cell, row) in self.restriction.entries.chunks_mut(self.restriction.per_cell).enumerate() {
            for entity in &local_entities {
                let Some(frame) = mesh.frame(cell, entity.number) else { continue };
                let starts = entity.tables[0].iter().map(|pair| pair.0 as usize);
                for local in starts.filter(|local| firsts.contains(&(local / nodes))) {
                    let first = row[local].0 as usize;
                    let block = *known.entry((first, std::ptr::from_ref(frame))).or_insert_with(|| {
                        blocks.push((first, *frame));
                        blocks.len() - 1
                    });
                    let (start, limit) = (unknowns + block * dimension, Entry::MAX_LEN);
                    ensure!(start + dimension <= limit, Limit, "the space has more than {limit} unknowns; {SMALLER}");
                    (0..dimension).for_each(|k| row[local + k * nodes] = Entry::new(start + k, false));
                }
            }
        }
        let constraints = Constraints::new(unknowns, dimension, entries, blocks);
        self.restriction.len = constraints.rows();
        Ok(Self { constraints: Some(constraints), ..self })
    }

    /// Returns the constraints, if any rank's cells have some.
    pub fn constraints(&self) -> Option<&Constraints> {
        self.constraints.as_ref()
    }

    /// Returns the constraints, if this rank's cells have some.
    pub fn active_constraints(&self) -> Option<&Constraints> {
        self.constraints().filter(|constraints| constraints.rows() > constraints.columns())
    }

    /// Returns the unknown in the place of an entry of a restriction, at the same node.
    pub fn unknown(&self, entry: Entry) -> Option<usize> {
        entry.index().map(|row| self.constraints().map_or(row, |constraints| constraints.unknown(row)))
    }

    /// Returns the unknowns that an entry of a restriction combines, each with its weight or sign.
    pub fn combination(&self, entry: Entry) -> impl Iterator<Item = (usize, f64)> + use<> {
        let row = entry.index().zip(self.constraints()).map(|(row, constraints)| constraints.row(row));
        let plain = entry.index().filter(|_| row.is_none()).map(|dof| (dof, if entry.negated() { -1.0 } else { 1.0 }));
        row.into_iter().flatten().chain(plain)
    }

    /// Settles which rank interpolates each unknown under constraints. It cannot be the owner, whose cells may all see
    /// the unknown turned: `settle` gets those that a cell here sees as stored, and marks those left to other ranks.
    pub fn choose_owners(
        &mut self,
        settle: impl FnOnce(&mut dyn Iterator<Item = usize>, &mut [bool]) -> Result<()>,
    ) -> Result<()> {
        let Some(constraints) = &mut self.constraints else { return Ok(()) };
        let mut elsewhere = vec![false; constraints.columns()];
        settle(&mut self.restriction.entries.iter().filter_map(|&it| constraints.stored(it).index()), &mut elsewhere)?;
        constraints.elsewhere = elsewhere;
        Ok(())
    }

    /// Returns the number of unknowns.
    #[expect(
        clippy::len_without_is_empty,
        reason = "only a subdomain with no cells has none, which is no special case"
    )]
    pub fn len(&self) -> usize {
        self.sharing.len
    }

    /// Returns the element.
    pub fn element(&self) -> Element {
        self.element
    }

    /// Returns the unknowns of each cell, or under [constraints](Self::constraints) their rows.
    pub fn restriction(&self) -> &Restriction {
        &self.restriction
    }

    /// Returns which unknowns other ranks have too.
    pub fn sharing(&self) -> &Sharing {
        &self.sharing
    }

    /// Returns the unknowns of each cell, with each kept only in the first cell that has it, on one rank. Under
    /// constraints that is a cell that does not see it turned, and those that are pinned are left out.
    ///
    /// # Errors
    /// `Memory` unless this copy and a backend's arrangement of it fit.
    pub fn owners(&self) -> Result<Restriction> {
        self.first_entries(false)
    }

    /// Returns the [owners](Self::owners), with those of the pinned unknowns too.
    pub fn node_owners(&self) -> Result<Restriction> {
        self.first_entries(true)
    }

    fn first_entries(&self, with_pinned: bool) -> Result<Restriction> {
        ensure_memory(9.0 * self.restriction.entries.len() as f64, "interpolating", SMALLER)?;
        if let Some(constraints) = &self.constraints {
            let kept = |&entry: &Entry| {
                let stored = constraints.stored(entry);
                let is_here = stored.index().is_some_and(|dof| constraints.elsewhere.get(dof) != Some(&true));
                let is_kept = is_here && (with_pinned || !constraints.is_pinned(entry.0 as usize));
                if is_kept { stored } else { Entry::ABSENT }
            };
            let entries = self.restriction.entries.iter().map(kept).collect();
            return Ok(Restriction { len: self.len(), entries, ..self.restriction }.owners());
        }
        let mut owners = self.restriction.clone().owners();
        let ghosts = owners.entries.iter_mut().filter(|entry| entry.index() >= Some(self.sharing.owned));
        ghosts.for_each(|entry| *entry = Entry::ABSENT);
        Ok(owners)
    }

    /// Returns the element that the space has on a face, and the restriction of these faces. That is all of `h1`, the
    /// tangential part of `hcurl`, and the outward flux of `hdiv`. `l2` has none.
    pub fn trace(&self, faces: &[Face]) -> (Element, Restriction) {
        let (family, dimension, sides) = (self.element.family, self.element.dimension - 1, self.sides(|_| true));
        let components = match family {
            Family::Hcurl => dimension,
            Family::Hdiv => 1,
            _ => self.element.components,
        };
        let on = |face: &Face| {
            let (cell, sign) =
                (self.restriction.cell(face.cell as usize), Entry::new(0, family == Family::Hdiv && !face.is_high()));
            sides[usize::from(face.side)].iter().map(move |&local| Entry(cell[local].0 ^ sign.0))
        };
        let (element, entries) =
            (Element { dimension, components, ..self.element }, faces.iter().flat_map(on).collect());
        (element, Restriction { len: self.restriction.len, per_cell: element.size(), entries })
    }

    /// Returns each face's whole cell, with every entry absent but the unknowns on that face.
    ///
    /// Those are the tangential unknowns of `hcurl`, the normal ones of `hdiv`, none of `l2`, and for `h1` those of the
    /// components to `keep`.
    pub fn on_faces(&self, faces: &[Face], keep: impl Fn(usize) -> bool) -> Restriction {
        let sides = self.sides(|component| self.element.family != Family::H1 || keep(component));
        let per_cell = self.restriction.per_cell;
        let mut entries = vec![Entry::ABSENT; faces.len() * per_cell];
        for (row, face) in entries.chunks_mut(per_cell).zip(faces) {
            let cell = self.restriction.cell(face.cell as usize);
            sides[usize::from(face.side)].iter().for_each(|&local| row[local] = cell[local]);
        }
        Restriction { entries, ..self.restriction }
    }

    /// Returns the local positions of the unknowns on each side of a cell, for the components to `keep`.
    fn sides(&self, keep: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
        let on =
            |side| Unknown::all(self.element).filter(|u| u.is_on(side) && keep(u.component)).map(|u| u.local).collect();
        (0..2 * self.element.dimension).map(on).collect()
    }
}

/// Returns the number of unknowns, if the element exists on the mesh and its numbering fits.
fn count(mesh: &Mesh, element: Element) -> Result<usize> {
    let Element { family, order, dimension, components } = element;
    let (d, lowest) = (mesh.dimension(), usize::from(family != Family::L2));
    ensure!(dimension == d, Argument, "an element of dimension {dimension} does not fit cells of dimension {d}");
    ensure!(order >= lowest, Argument, "{family} has no order {order}; the lowest is {lowest}");
    ensure!(
        order < MAX_POINTS,
        Limit,
        "order {order} is above the limit of {} ({MAX_POINTS} nodes per direction); lower the order",
        MAX_POINTS - 1
    );
    ensure!(components > 0, Argument, "a space needs at least one component");
    let few = components <= MAX_COMPONENTS;
    ensure!(few, Limit, "{components} components are above the limit of {MAX_COMPONENTS}; use several spaces");
    if matches!(family, Family::Hcurl | Family::Hdiv) {
        ensure!(
            d > 1 && d == mesh.space_dimension(),
            Argument,
            "{family} needs a plane 2D mesh or a 3D mesh, \
             but this one has dimension {d} in a space of dimension {}; use h1 or l2",
            mesh.space_dimension()
        );
        ensure!(components == d, Argument, "{family} has {d} components on this mesh, and cannot have {components}");
    }
    // A component has P − 1 nodes inside an entity along a closed axis, and P along an open one.
    let (p, c) = (order as f64, components as f64);
    let inside = |rank: i32| match family {
        Family::Hcurl if rank > 0 => f64::from(rank) * p * (p - 1.0).powi(rank - 1),
        Family::Hdiv if rank + 1 == d as i32 => p.powi(rank),
        Family::Hdiv if rank == d as i32 => c * (p - 1.0) * p.powi(rank - 1),
        Family::L2 if rank == d as i32 => c * (p + 1.0).powi(rank),
        Family::H1 => c * (p - 1.0).powi(rank),
        _ => 0.0,
    };
    let len: f64 = (0..).zip(mesh.entity_counts()).map(|(rank, count)| count as f64 * inside(rank)).sum();
    let what = format!("{family} of order {order} on {} cells", mesh.cells());
    let limit = Entry::MAX_LEN;
    ensure!(len <= limit as f64, Limit, "{what} has {len:.3e} unknowns, but the limit is {limit}; {SMALLER}");
    // The entries and a backend's arrangement of them, a number for each entity, and the tables of one cell.
    let (per_cell, entities) = (c * element.shape(0).iter().product::<usize>() as f64, mesh.entity_count());
    let bytes = per_cell * (9.0 * mesh.cells() as f64 + 192.0) + 4.0 * entities as f64;
    ensure_memory(bytes, format_args!("numbering {what}"), SMALLER)?;
    Ok(len as usize)
}
