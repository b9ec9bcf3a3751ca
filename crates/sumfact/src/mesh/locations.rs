//! Points, and the cells that they lie in.

use super::{Mesh, marks_named};
use sumfact_core::{Result, bail, ensure};
use sumfact_mesh::vector::{Vec3, norm};
use sumfact_mesh::{Hit, Locator};
use sumfact_runtime::Reduce;

/// A point this far outside is taken to be on the boundary, as a share of the mesh's size: it was typed with few digits.
const TYPED: f64 = 1e-6;
/// The same for a curved cell, which only comes near the true surface, as a share of the cell's size.
const CURVED: f64 = 2e-3;

/// Points whose cells have been found by [`Mesh::locate`], for [`Space::probes`](crate::Space::probes).
#[derive(Clone)]
pub struct Locations {
    pub(crate) mesh: Mesh,
    pub(crate) points: Vec<Vec3>,
    /// The number of a point, for each of this rank's cells that has it.
    pub(crate) hits: Vec<(usize, Hit)>,
}

impl Mesh {
    /// Finds the cells of many points, whose coordinates are given point by point. Each takes O(log cells), once the
    /// first call has built an index. On a divided mesh, all ranks give the same points.
    ///
    /// A point counts as on the boundary if it misses that by less than 10⁻⁶ of the mesh's size, or on a curved mesh by
    /// 0.2% of the cell's.
    ///
    /// # Errors
    /// If a point is further outside; the message gives the distance.
    pub fn locate(&self, coordinates: &[f64]) -> Result<Locations> {
        let (n, given) = (self.space_dimension(), coordinates.len());
        ensure!(given.is_multiple_of(n), Argument, "{given} numbers do not make points; give {n} coordinates for each");
        let points = coordinates.chunks(n).map(|x| [0, 1, 2].map(|c| x.get(c).copied().unwrap_or_default()));
        self.locate_within(points.collect(), if self.geometry_order() > 1 { CURVED } else { 0.0 })
    }

    /// Returns the coordinates of the one point in a [group of points](Self::point_groups), by its name or number.
    ///
    /// # Errors
    /// If there is no such group, or it has several points.
    pub fn point(&self, group: &str) -> Result<Vec<f64>> {
        let marks = marks_named(&self.inner, &[group.to_owned()]).map(|found| found.1).unwrap_or_default();
        let mut nodes = marks.iter().flat_map(|mark| &mark.nodes);
        let Some(first) = nodes.next() else {
            bail!(Argument, "the mesh has no group of points `{group}`; give the coordinates")
        };
        ensure!(nodes.all(|node| node == first), Argument, "`{group}` has several points; give the coordinates of one");
        Ok(first[..self.space_dimension()].to_vec())
    }

    /// Finds one point. It may have further coordinates, if those are the mesh's own.
    #[doc(hidden)]
    pub fn locate_one(&self, point: &[f64]) -> Result<Locations> {
        let (n, given) = (self.space_dimension(), point.len());
        ensure!((n..=3).contains(&given), Argument, "the point has {given} coordinate(s); give the mesh's {n}");
        let level = &self.inner.level()[n..given];
        let is_level = point[n..].iter().zip(level).all(|(x, level)| (x - level).abs() <= TYPED * level.abs());
        ensure!(is_level, Argument, "the point {point:?} is outside the {n}D mesh; give {n} coordinate(s)");
        self.locate(&point[..n])
    }

    /// Finds points that may be outside by this `share` of the size of the nearest cell.
    pub(crate) fn locate_within(&self, points: Vec<Vec3>, share: f64) -> Result<Locations> {
        let is_sane = points.as_flattened().iter().all(|x| x.abs() < 1e100);
        ensure!(is_sane, Argument, "a point has a coordinate that is not a finite number below 1e100; correct it");
        ensure!(points.len() < u32::MAX as usize, Limit, "{} points are too many; give them in parts", points.len());
        let (mesh, ranks) = (&*self.inner, &self.division.ranks);
        let index = self.index.get_or_init(|| Locator::new(mesh));
        let (mut hits, mut counts) = (index.containing(mesh, &points), vec![0.0; points.len()]);
        hits.iter().for_each(|hit| counts[hit.0] += 1.0);
        let counts = ranks.reduce(counts, Reduce::Sum)?;
        let missing: Vec<_> = (0..points.len()).filter(|&number| counts[number] == 0.0).collect();
        if !missing.is_empty() {
            let slack = TYPED * norm(self.extent()?.map(|[low, high]| high - low));
            let near = |&number: &usize| {
                let mut hits = index.nearest(mesh, points[number], slack + share * index.largest_cell);
                hits.retain(|hit| hit.distance <= slack + share * mesh.cell_size(hit.cell as usize));
                hits
            };
            let least = |hits: &Vec<Hit>| hits.iter().fold(f64::INFINITY, |least, hit| least.min(hit.distance));
            let near: Vec<_> = missing.iter().map(near).collect();
            let distances = ranks.reduce(Vec::from_iter(near.iter().map(least)), Reduce::Min)?;
            for ((&number, near), distance) in missing.iter().zip(near).zip(distances) {
                if distance.is_infinite() {
                    let point = points[number];
                    let [distance] = ranks.reduce([least(&index.nearest(mesh, point, f64::INFINITY))], Reduce::Min)?;
                    bail!(
                        Argument,
                        "the point {} is outside the mesh, at a distance of {distance:.3e}; check its coordinates and \
                         their unit",
                        self.describe(point)
                    );
                }
                hits.extend(near.into_iter().filter(|hit| hit.distance <= 1.001 * distance).map(|hit| (number, hit)));
            }
        }
        Ok(Locations { mesh: self.clone(), points, hits })
    }

    /// Writes a point for a message.
    pub(crate) fn describe(&self, point: Vec3) -> String {
        let text = |x: &f64| format!("{x:.8e}").parse().map_or(x.to_string(), |x: f64| format!("{x:?}"));
        format!("({})", Vec::from_iter(point[..self.space_dimension()].iter().map(text)).join(", "))
    }
}

impl std::fmt::Debug for Locations {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Locations({} points in {:?})", self.points.len(), self.mesh)
    }
}
