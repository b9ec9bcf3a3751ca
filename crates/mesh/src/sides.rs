//! Chooses the side from which a boundary inside the mesh is seen, so that its normal does not flip from face to face.
//!
//! The normal points out of the lowest region that lies on one side alone. On a cut within a region it points outwards if
//! the cut is closed, and otherwise along the axis that the cut faces most.

use crate::geometry::{Vec3, add_scaled, cross, dot, minus, norm, unit};
use crate::{Face, LocalEntity, RawMesh};
use std::collections::HashMap;

/// The corners of a face, each with its vertex and its position.
fn corners(raw: &RawMesh, face: Face) -> Vec<(u32, Vec3)> {
    let cell = face.cell as usize;
    let sides = LocalEntity::sides(raw.shape(cell)).iter().filter(|side| side.0 == face.side);
    let corner = |&k: &usize| (raw.cell_vertices(cell)[k], raw.position(cell, raw.corner_node(k)));
    let mut corners: Vec<(u32, Vec3)> = Vec::new();
    for new in sides.flat_map(|side| side.1.corners()).map(corner) {
        corners.extend(Some(new).filter(|new| corners.iter().all(|known| known.0 != new.0)));
    }
    corners
}

fn centre(corners: &[(u32, Vec3)]) -> Vec3 {
    corners.iter().fold([0.0; 3], |sum, corner| add_scaled(sum, 1.0 / corners.len() as f64, corner.1))
}

/// Says whether two cells have their common face in one place, and not a period apart.
pub(crate) fn coincide(raw: &RawMesh, a: Face, b: Face) -> bool {
    let [first, second] = [a, b].map(|face| centre(&corners(raw, face)));
    norm(minus(first, second)) < 1e-3 * norm(minus(first, raw.centre(a.cell as usize)))
}

/// A face as its first cell sees it.
struct Seen {
    centre: Vec3,
    /// The outward normal, about as long as the face is large.
    normal: Vec3,
    /// The vertices or edges around it.
    rims: Vec<[(u32, Vec3); 2]>,
}

impl Seen {
    fn new(raw: &RawMesh, face: Face) -> Self {
        let all = corners(raw, face);
        let (centre, side) = (centre(&all), |k: usize| minus(all[k].1, all[0].1));
        let outwards = minus(centre, raw.centre(face.cell as usize));
        let (normal, rims): (_, &[[usize; 2]]) = match all.len() {
            1 => (outwards, &[]),
            2 => (cross(side(1), unit(cross(outwards, side(1)))), &[[0, 0], [1, 1]]),
            3 => (cross(side(1), side(2)), &[[0, 1], [1, 2], [2, 0]]),
            _ => (cross(side(3), minus(all[2].1, all[1].1)), &[[0, 1], [1, 3], [3, 2], [2, 0]]),
        };
        let ordered = |&[a, b]: &[usize; 2]| if all[a].0 < all[b].0 { [all[a], all[b]] } else { [all[b], all[a]] };
        Self {
            centre,
            normal: normal.map(|x| x * dot(normal, outwards).signum()),
            rims: rims.iter().map(ordered).collect(),
        }
    }

    /// Returns the axis about which the way from the centre to a rim turns into the normal.
    fn turn(&self, [a, b]: [(u32, Vec3); 2]) -> Vec3 {
        let (axis, edge) = (cross(minus(a.1, self.centre), self.normal), minus(b.1, a.1));
        if a.0 == b.0 { axis } else { edge.map(|x| x * dot(axis, edge)) }
    }
}

/// Takes the inner faces of one boundary, each as its two cells see it. Returns which of those to keep.
pub(crate) fn choose(raw: &RawMesh, faces: &[[Face; 2]]) -> Vec<usize> {
    let seen: Vec<_> = faces.iter().map(|pair| Seen::new(raw, pair[0])).collect();
    let mut at_rim = HashMap::<_, Vec<_>>::new();
    for (number, face) in seen.iter().enumerate() {
        face.rims.iter().for_each(|rim| at_rim.entry(rim.map(|end| end.0)).or_default().push(number));
    }
    let mut sides = vec![None; faces.len()];
    for start in 0..faces.len() {
        if sides[start].is_some() {
            continue;
        }
        // The sheet that continues this face without branching is seen from one side.
        let (mut sheet, mut done, mut is_closed) = (vec![start], 0, !seen[start].rims.is_empty());
        sides[start] = Some(0);
        while let Some(&own) = sheet.get(done) {
            for &rim in &seen[own].rims {
                let &[a, b] = &at_rim[&rim.map(|end| end.0)][..] else {
                    is_closed = false;
                    continue;
                };
                let other = a + b - own;
                if sides[other].is_none() {
                    // Across a period, the other face has the rim in another place.
                    let same = |its: &&[(u32, Vec3); 2]| its.map(|end| end.0) == rim.map(|end| end.0);
                    let its = *seen[other].rims.iter().find(same).unwrap_or(&rim);
                    let is_opposed = dot(seen[own].turn(rim), seen[other].turn(its)) > 0.0;
                    sides[other] = sides[own].map(|side: usize| side ^ usize::from(is_opposed));
                    sheet.push(other);
                }
            }
            done += 1;
        }

        let side = |k: usize| sides[k].unwrap_or(0);
        let separating = |&k: &usize| {
            raw.regions.iter().find_map(|region| {
                let has = faces[k].map(|face| region.members.binary_search(&face.cell).is_ok());
                (has[0] != has[1]).then_some((region.id, !has[side(k)]))
            })
        };
        let (mut area, mut volume) = ([0.0; 3], 0.0);
        for &k in &sheet {
            let sign = 1.0 - 2.0 * side(k) as f64;
            area = add_scaled(area, sign, seen[k].normal);
            volume += sign * dot(seen[k].normal, minus(seen[k].centre, seen[start].centre));
        }
        let axis = (1..3).fold(0, |best, c| if area[c].abs() > 1.001 * area[best].abs() { c } else { best });
        let is_open = !is_closed || norm(area) > 1e-6 * norm(seen[start].normal) * sheet.len() as f64;
        let is_reversed = match sheet.iter().filter_map(separating).min() {
            Some((_, is_reversed)) => is_reversed,
            None => (if is_open { area[axis] } else { volume }) < 0.0,
        };
        sheet.iter().for_each(|&k| sides[k] = sides[k].map(|side| side ^ usize::from(is_reversed)));
    }
    sides.into_iter().flatten().collect()
}
