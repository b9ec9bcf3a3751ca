//! Boxes, which are sound by construction.

use crate::sub_box::SubBox;
use crate::{Face, Group, Mesh, RawMesh, locality, sets::ascending};
use sumfact_core::{Result, ensure};

impl Mesh {
    /// Divides the unit interval, square or cube into equal cells, with boundaries 1 to 2d named `xmin` to `zmax`.
    ///
    /// A cell's tag is its lexicographic index.
    ///
    /// # Errors
    /// `Argument` unless there are one to three positive counts; `Limit` and `Memory`.
    pub fn unit_box(counts: &[usize]) -> Result<Self> {
        Self::box_subdomain(counts, 0, 1)
    }

    /// Makes the subdomain of a [box](Self::unit_box) that one of `ranks` takes, and nothing of the rest.
    pub fn box_subdomain(counts: &[usize], rank: usize, ranks: usize) -> Result<Self> {
        let d = counts.len();
        let name = counts.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
        ensure!(
            (1..=3).contains(&d) && !counts.contains(&0),
            Argument,
            "a box needs one, two or three counts of cells, each at least 1, but got \"{name}\""
        );
        let mut raw = RawMesh { dimension: d, space_dimension: d, order: 1, ..RawMesh::default() };
        let what = format!("{}the {name} box", if ranks > 1 { "a rank's part of " } else { "" });
        raw.ensure_room(counts.iter().map(|&n| n as f64).product::<f64>() / ranks as f64, &what, "use fewer cells")?;
        let n = [0, 1, 2].map(|axis| counts.get(axis).copied().unwrap_or(1));
        let (own, mut near): (Vec<_>, Vec<_>) = SubBox::all(n, ranks).into_iter().partition(|block| block.rank == rank);
        near.retain(|other| own.iter().any(|block| other.meets(&block.sides)));
        // Vertices are numbered lexicographically in the grid of those planes that bound a cell of this subdomain.
        let planes = [0, 1, 2].map(|k| ascending(own.iter().flat_map(|b| b.sides[k].start..=b.sides[k].end)));
        let grid: f64 = planes[..d].iter().map(|planes| planes.len() as f64).product();
        ensure!(grid < f64::from(u32::MAX), Limit, "{what} spans {grid:.3e} vertices; use fewer cells or more ranks");
        let places: Vec<_> = own.iter().flat_map(SubBox::cells).collect();
        // Centres are measured in cells, so that runs of cells have the least surface however the box is stretched.
        let order = locality::order(places.iter().map(|at| at.map(|x| x as f64)).collect());
        raw.nodes.reserve_exact(order.len() * raw.cell_size());
        raw.vertices.reserve_exact(order.len() << d);
        raw.tags.reserve_exact(order.len());
        raw.regions.push(Group { id: 1, name: None, members: (0..order.len() as u32).collect() });
        let names = (1..).zip(["xmin", "xmax", "ymin", "ymax", "zmin", "zmax"]).take(2 * d);
        let mut boundaries: Vec<_> =
            names.map(|(id, name)| Group { id, name: Some(name.into()), members: Vec::new() }).collect();
        let mut touches = Vec::new();
        for (cell, at) in (0..).zip(order.into_iter().map(|k| places[k as usize])) {
            let first = [0, 1, 2].map(|axis| planes[axis].partition_point(|&plane| plane < at[axis]));
            let vertex = |k: usize| (0..d).rev().fold(0, |id, a| id * planes[a].len() + first[a] + (k >> a & 1));
            raw.vertices.extend((0..1 << d).map(|k| vertex(k) as u32));
            for (axis, &count) in counts.iter().enumerate() {
                raw.nodes.extend((0..1 << d).map(|k| (at[axis] + (k >> axis & 1)) as f64 / count as f64));
            }
            raw.tags.push((at[0] + n[0] * (at[1] + n[1] * at[2])) as u64);
            for side in (0..2 * d).filter(|side| at[side / 2] == [0, n[side / 2] - 1][side % 2]) {
                boundaries[side].members.push(Face { cell, side: side as u8 });
            }
            for other in near.iter().filter(|other| other.meets(&at.map(|x| x..x + 1))) {
                let local_entities = (0..3usize.pow(d as u32)).filter(|&entity| other.has(at, entity));
                touches.extend(local_entities.map(|entity| (cell, entity, other.rank as u32)));
            }
        }
        drop(places);
        Ok(Self::join(raw, boundaries, touches, rank as u32))
    }
}
