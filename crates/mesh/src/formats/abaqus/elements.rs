//! The element types of Abaqus, and the labels of their faces.

use crate::formats::cursor::quoted;
use crate::formats::layout::{Layout, Layouts, NodeWords};
use std::rc::Rc;
use sumfact_core::{Result, bail};

pub const CELLS: &[NodeWords] = &[
    (1, "0 01 1"),
    (3, "01 12 20 34 45 53 03 14 25"),
    (3, "01 12 23 30 45 56 67 74 04 15 26 37"),
    (3, "01 12 23 30 45 56 67 74 04 15 26 37 01234567 0123 4567 0154 1265 2376 3047"),
];

/// By dimension, the families whose names go on with the number of nodes, and then with letters for the formulation.
const FAMILIES: [(usize, &str); 3] = [
    (1, "T2D T3D DC1D DCC1D AC1D R2D RB2D RB3D RAX"),
    (2, "CPS CPE CPEG CAX CGAX DC2D DCC2D DCAX DCCAX AC2D ACAX COH2D COHAX EMC2D S DS STRI M3D SFM3D R3D"),
    (3, "C3D DC3D DCC3D AC3D COH3D EC3D FC3D EMC3D Q3D QEC3D SC CSS"),
];
/// Beams, whose second digit gives their order, and shells of revolution, whose first does.
const BEAMS: &str = "B2 B3 PIPE2 PIPE3 ELBOW3 SAX MAX MGAX DSAX SFMAX";
/// Elements that have no extent of their own.
const NO_CELLS: &str = "MASS ROTARYI SPRING DASHPOT CONN GAP DGAP DCOUP HEATCAP JOINT ITT";

/// Returns the layout of a type, or nothing if its elements are no cells.
pub fn layout(kind: &str, layouts: &Layouts) -> Result<Option<Rc<Layout>>> {
    let number_after = |families: &str| {
        let digits = |family| kind.strip_prefix(family)?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        families.split(' ').find_map(digits)
    };
    if NO_CELLS.split(' ').any(|family| kind.starts_with(family)) {
        return Ok(None);
    }
    let size = match number_after(BEAMS) {
        _ if kind == "STRI65" => Some((2, 6)),
        _ if kind.starts_with("FRAME") => Some((1, 2)),
        Some(2) => Some((1, 3)),
        Some(_) => Some((1, 2)),
        None => FAMILIES.iter().find_map(|&(dimension, families)| Some((dimension, number_after(families)?))),
    };
    match size.and_then(|(dimension, nodes)| layouts.with_nodes(dimension, nodes)) {
        Some(layout) => Ok(Some(layout.clone())),
        None => bail!(
            Mesh,
            "element type {} is not supported; give it the type of a solid, plane or shell element with the same \
             nodes, such as C3D8 or CPS4, or delete these elements",
            quoted(kind.as_bytes())
        ),
    }
}

/// Says whether a type is a shell, a membrane or a rigid surface.
pub fn is_shell(kind: &str) -> bool {
    ["S3", "S4", "S6", "S8", "S9", "DS", "STRI", "M3D", "SFM3D", "R3D"].iter().any(|family| kind.starts_with(family))
}

/// Returns the corners of the side with this label.
pub fn side(layout: &Layout, label: &str) -> Option<u8> {
    if matches!(label, "SPOS" | "SNEG") {
        return (layout.dimension < 3).then(|| layout.whole());
    }
    let number: usize = ["END", "S", "E"].iter().find_map(|start| label.strip_prefix(start))?.parse().ok()?;
    // The place of each side among the faces of the layout.
    let order: &[usize] = match (layout.dimension, layout.corners.len()) {
        (3, 4) => &[3, 0, 1, 2],
        (3, 5) => &[4, 0, 1, 2, 3],
        (3, 6) => &[3, 4, 0, 1, 2],
        (3, _) => &[4, 5, 0, 1, 2, 3],
        _ => &[0, 1, 2, 3],
    };
    layout.faces.get(*order.get(number.checked_sub(1)?)?).copied()
}
