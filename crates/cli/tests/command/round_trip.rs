//! The command reads its own output as the mesh that it was.

use super::{json, run};
use serde_json::Value;

/// Returns what describes a mesh: its sizes and groups, and the unknowns and the energy of a vector field on it.
fn facts(mesh: &str) -> (Value, f64) {
    let mut info = json(&format!("info {mesh}"));
    let (measure, components) = (info["measure"].take().as_f64().unwrap(), info["space_dimension"].as_u64().unwrap());
    let u = ["1+x*x", "x+y", "z*y"][..components as usize].join(",");
    let applied = json(&format!("apply {mesh} --backend cpu --components {components} --mass 1 --order 3 --u {u}"));
    info["dofs"] = applied["dofs"].clone();
    (info, measure)
}

#[test]
fn the_output_keeps_the_joins_the_periods_the_groups_and_the_order() {
    let folder = tempfile::tempdir().unwrap();
    for (mesh, ending) in [
        ("meshes/line-p3.mesh", "vtu"),
        ("meshes/plate-o2.msh", "pvtu"),
        ("meshes/quads-periodic.mesh", "vtu"),
        ("meshes/periodic-wedge.msh --refine 1 --scale 3", "vtu"),
        ("meshes/periodic-glide.msh", "vtu"),
        ("meshes/elbow-points-lines.msh", "vtu"),
        ("meshes/formats/bent-prisms.inp", "vtu"),
        ("meshes/formats/bent-pyramids.inp", "vtu"),
        ("meshes/formats/periodic.vol", "pvtu"),
    ] {
        let (path, (expected, measure)) = (format!("'{}/u.{ending}'", folder.path().display()), facts(mesh));
        for command in [format!("solve {mesh} --backend cpu --mass 1 --source x --order 3"), format!("info {mesh}")] {
            json(&format!("{command} --output {path}"));
            let again = facts(&path);
            assert_eq!(again.0, expected, "{command}");
            assert!((again.1 / measure - 1.0).abs() < 1e-12, "{command}");
        }
    }
}

#[test]
fn groups_can_come_from_an_array_of_a_vtk_file_and_names_take_either_case() {
    let folder = tempfile::tempdir().unwrap();
    let path = format!("'{}/groups.vtu'", folder.path().display());
    json(&format!("info meshes/formats/hexahedra.unv --output {path}"));
    let info = json(&format!("info {path} --groups 'region 7 copper'"));
    assert_eq!(info["regions"].as_array().unwrap().iter().map(|group| &group["id"]).collect::<Vec<_>>(), [0, 1]);
    run(&format!("info {path} --groups absent")).refused(2, "`boundary 11 inlet`");
    run(&format!("info {path} --output {path}")).refused(1, "the mesh itself");
    let form = json(&format!("apply {path} --backend cpu --mass STEEL=2 --mass Copper=3 --u 1"))["form"].as_f64();
    assert!((form.unwrap() - 5.0).abs() < 1e-12);
}

#[test]
fn output_that_was_stored_with_the_first_version_of_the_field_data_still_opens() {
    assert_eq!(facts("meshes/periodic-wedge.vtu").0, facts("meshes/periodic-wedge.msh").0);
}
