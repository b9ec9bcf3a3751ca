//! The kernels that the dispatcher plans for each named GPU, and what the vendors' compilers make of them.

use sumfact::{
    Assembly, CellShape, Coefficient, Device, ErrorKind, Family, KernelInfo, Mesh, Operator, Quadrature, Result, Space,
    Term,
};
use sumfact_driver::LibrarySearch;
use sumfact_driver::native::CompilerReport;

/// A form on one space or two, with a coefficient that is not symmetric where it may be a matrix.
#[derive(Clone, Copy, Debug)]
struct Form {
    term: &'static str,
    spaces: [Family; 2],
    /// Whether a scalar space has a component for each direction.
    vector: bool,
}

fn forms() -> Vec<Form> {
    use Family::*;
    let scalar = [("mass", H1), ("diffusion", H1), ("convection", H1), ("mass", L2), ("diffusion", L2)];
    let fields = [("mass", Hcurl), ("curl-curl", Hcurl), ("mass", Hdiv), ("div-div", Hdiv)];
    let square = scalar.into_iter().chain(fields).map(|(term, family)| (term, [family; 2], false));
    let mixed = [[Hcurl, Hdiv], [Hdiv, Hcurl]].map(|spaces| ("mass", spaces, false));
    let vector = ["mass", "diffusion", "elasticity"].map(|term| (term, [H1; 2], true));
    square.chain(mixed).chain(vector).map(|(term, spaces, vector)| Form { term, spaces, vector }).collect()
}

/// The dimension, and the nodes and points along each direction.
type Size = (usize, usize, usize);

/// The sizes that must get a specialized kernel wherever one fits.
fn listed_sizes() -> Vec<Size> {
    let nodes = (1..=9).map(|n| (2, n)).chain((1..=8).map(|n| (3, n)));
    nodes.flat_map(|(d, n)| [(d, n, n), (d, n, n + 1)]).chain([(3, 4, 6), (3, 5, 8)]).collect()
}

/// Returns one cell that is not affine, so that D differs from point to point.
fn cell(d: usize) -> Result<Mesh> {
    let mut points: Vec<_> = (0..d << d).map(|i| (((i / d) >> (i % d)) & 1) as f64).collect();
    points[..d].fill(-0.2);
    Mesh::builder(d, &points, &(0..1 << d).collect::<Vec<_>>()).build()
}

/// Returns the kernel of a form, unless its space has no element that small.
fn plan(device: &Device, form: Form, (d, nodes, points): Size, assembly: Assembly) -> Result<Option<KernelInfo>> {
    if nodes == 1 && form.spaces[0] != Family::L2 {
        return Ok(None);
    }
    let mesh = cell(d)?;
    let [trial, test] = form.spaces.map(|family| {
        let space = Space::<f64>::builder(family, nodes - 1).quadrature(Quadrature::Gauss(points));
        if form.vector { space.components(d) } else { space }.build(device, &mesh)
    });
    let general = || match d {
        2 => [[2.0, 0.5], [0.1, 3.0]].into(),
        _ => Coefficient::from([[2.0, 0.5, 0.2], [0.1, 3.0, 0.3], [0.4, 0.6, 4.0]]),
    };
    let term = match (form.term, form.spaces[0]) {
        ("mass", Family::H1 | Family::L2) => Term::mass(2.0),
        ("mass", _) => Term::mass(general()),
        ("diffusion", _) => Term::diffusion(2.0),
        ("convection", _) if d == 2 => Term::convection([1.0, 2.0]),
        ("convection", _) => Term::convection([1.0, 2.0, 3.0]),
        ("curl-curl", _) => Term::curl_curl(2.0),
        ("div-div", _) => Term::div_div(2.0),
        _ => Term::elasticity([2.0, 3.0]),
    };
    Ok(Some(Operator::builder(&trial?, [term]).test_space(&test?).assembly(assembly).build()?.kernel()))
}

/// Returns the kernels of diffusion on a straight tetrahedron, with a constant coefficient and with one that varies.
fn on_tetrahedra(device: &Device, order: usize) -> Result<Vec<KernelInfo>> {
    let points = [0.1, 0.2, 0.1, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0];
    let mesh = Mesh::builder(3, &points, &[0, 1, 2, 3]).shape(CellShape::Tetrahedron).build()?;
    let space = Space::<f64>::h1(device, &mesh, order)?;
    let kernel = |k| Ok(Operator::builder(&space, [Term::diffusion(k)]).assembly(Assembly::Partial).build()?.kernel());
    [2.0.into(), Coefficient::scalar(|p| 1.0 + p.x)].into_iter().map(kernel).collect::<Result<Vec<KernelInfo>>>()
}

fn assert_fits(device: &Device, kernel: &KernelInfo) {
    let limit = |name| device.info().limits[name] as usize;
    let fits = (1..=limit("threads_per_block")).contains(&kernel.block.iter().product())
        && kernel.block[2] <= limit("threads_in_z").min(64)
        && kernel.shared_bytes <= limit("shared_bytes");
    assert!(fits, "{device}: {:?} threads and {} bytes", kernel.block, kernel.shared_bytes);
}

#[test]
fn every_form_is_specialized_at_the_listed_sizes_on_every_target() -> Result<()> {
    for target in ["sm_80", "sm_90", "gfx90a", "gfx942", "gfx1100", "intel-xe", "minimal"] {
        let device = Device::dry_run(target)?;
        for (form, size) in forms().into_iter().flat_map(|form| listed_sizes().into_iter().map(move |s| (form, s))) {
            for assembly in [Assembly::Partial, Assembly::None] {
                let Some(kernel) = plan(&device, form, size, assembly)? else { continue };
                assert!(kernel.specialized, "{target}, {form:?}, {size:?}, {assembly}: {}", kernel.reason);
                assert_fits(&device, &kernel);
            }
        }
    }
    Ok(())
}

#[test]
fn tetrahedra_are_specialized_up_to_order_8_with_several_cells_in_a_block() -> Result<()> {
    let device = Device::dry_run("minimal")?;
    for order in 1..=8 {
        for (kernel, least) in on_tetrahedra(&device, order)?.into_iter().zip([4, 2]) {
            assert!(kernel.specialized && kernel.cells_per_block >= least, "order {order}: {}", kernel.reason);
            assert_fits(&device, &kernel);
        }
    }
    Ok(())
}

#[test]
fn small_cells_are_batched_to_fill_four_or_eight_warps() -> Result<()> {
    let device = Device::dry_run("sm_90")?;
    for (size, block) in [((2, 2, 2), [2, 1, 64]), ((3, 2, 3), [3, 3, 14]), ((3, 5, 6), [6, 6, 7])] {
        assert_eq!(plan(&device, forms()[1], size, Assembly::Partial)?.map(|kernel| kernel.block), Some(block));
    }
    Ok(())
}

#[test]
fn a_matrix_is_recomputed_unless_f64_is_slow() -> Result<()> {
    for (target, matrix) in [("sm_90", Assembly::None), ("gfx1100", Assembly::Partial)] {
        let space = Space::<f64>::builder(Family::H1, 3).components(3).build(&Device::dry_run(target)?, &cell(3)?)?;
        let varying = Term::diffusion(Coefficient::scalar(|p| 1.0 + p.x));
        let chosen = [Term::elasticity([2.0, 3.0]), Term::mass(1.0), varying]
            .map(|term| Operator::new(&space, [term]).map(|a| a.assembly()).ok());
        assert_eq!(chosen, [matrix, Assembly::Partial, Assembly::Partial].map(Some), "{target}");
    }
    Ok(())
}

#[test]
fn every_plan_for_the_minimal_profile_fits_it_up_to_24_points() -> Result<()> {
    let device = Device::dry_run("minimal")?;
    for form in forms() {
        for (nodes, points) in [(2, 1), (7, 3), (10, 11), (12, 13), (16, 16), (17, 2), (2, 24), (24, 24)] {
            for d in [2, 3] {
                let kernel = plan(&device, form, (d, nodes, points), Assembly::Partial)?.expect("nodes > 1");
                assert_fits(&device, &kernel);
                assert!(!kernel.specialized || nodes.max(points) <= 16, "{form:?}: {}", kernel.reason);
            }
        }
    }
    Ok(())
}

#[test]
fn a_dry_run_gives_no_results_and_knows_only_its_targets() -> Result<()> {
    let space = Space::<f64>::h1(&Device::dry_run("sm_80")?, &cell(2)?, 2)?;
    let a = Operator::new(&space, [Term::mass(Coefficient::scalar(|p| p.x))])?;
    let u = a.diagonal()?;
    assert_eq!([u.read().unwrap_err().kind(), u.norm().unwrap_err().kind()], [ErrorKind::Unavailable; 2]);
    assert!(Device::dry_run("sm_91").unwrap_err().to_string().contains("sm_90, gfx90a"));
    Ok(())
}

/// Compiles mass and diffusion at every listed size, and the other forms at a small and the largest one.
fn compile_all(target: &str, report: impl Fn(&str) -> Result<CompilerReport>) -> Result<()> {
    let device = Device::dry_run(target)?;
    for (number, form) in forms().into_iter().enumerate() {
        let (everywhere, extremes) = (number < 2, [(2, 2, 3), (3, 8, 9)]);
        for size in listed_sizes().into_iter().filter(|size| everywhere || extremes.contains(size)) {
            // One node is an element only in `l2`.
            let form = if size.1 == 1 { Form { spaces: [Family::L2; 2], ..form } } else { form };
            let recomputed = everywhere && size.2 > size.1 && size.0 == 3;
            for assembly in [Assembly::Partial].into_iter().chain(recomputed.then_some(Assembly::None)) {
                let Some(kernel) = plan(&device, form, size, assembly)? else { continue };
                let used = report(&kernel.source.expect("a GPU kernel has a source"))?.kernels["specialized"];
                let what = format!("{target}, {form:?}, {size:?}, {assembly}, {:?}: {used:?}", kernel.block);
                println!("{what}");
                assert!(used.shared_bytes <= kernel.shared_bytes, "{what}");
                assert!(!everywhere || used.spill_bytes + used.stack_bytes == 0, "{what}");
            }
        }
    }
    for order in 1..=5 {
        for kernel in on_tetrahedra(&device, order)?.into_iter().take(if order == 5 { 2 } else { 1 }) {
            let kernels = report(&kernel.source.expect("a GPU kernel has a source"))?.kernels;
            let used = kernels.values().next().expect("the source has a kernel");
            let what = format!("{target}, tetrahedra of order {order}, {}: {used:?}", kernel.reason);
            println!("{what}");
            assert!(used.shared_bytes <= kernel.shared_bytes && used.spill_bytes + used.stack_bytes == 0, "{what}");
        }
    }
    let large = plan(&device, forms()[1], (3, 24, 24), Assembly::Partial)?.and_then(|kernel| kernel.source);
    assert_eq!(report(&large.expect("a GPU kernel has a source"))?.kernels["fallback"].shared_bytes, 0);
    Ok(())
}

macro_rules! compile_for {
    ($($name:ident: $vendor:ident $target:literal, $reason:literal;)*) => {$(
        #[test]
        #[ignore = $reason]
        fn $name() -> Result<()> {
            let compiler = $vendor::Compiler::new(&LibrarySearch::from_env(), $target)?;
            compile_all($target, |source| compiler.report(source))
        }
    )*};
}

compile_for! {
    nvrtc_keeps_to_the_plan_without_spills_on_sm_80: sumfact_cuda "sm_80", "needs NVRTC";
    nvrtc_keeps_to_the_plan_without_spills_on_sm_90: sumfact_cuda "sm_90", "needs NVRTC";
    hiprtc_keeps_to_the_plan_without_spills_on_gfx90a: sumfact_hip "gfx90a", "needs hipRTC";
    hiprtc_keeps_to_the_plan_without_spills_on_gfx942: sumfact_hip "gfx942", "needs hipRTC";
    hiprtc_keeps_to_the_plan_without_spills_on_gfx1100: sumfact_hip "gfx1100", "needs hipRTC";
}

/// Says whether Intel's offline compiler gives a kernel scratch memory, as it does for whatever leaves the registers.
fn spills_on_intel(source: &str) -> std::io::Result<bool> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("kernel.cl"), source)?;
    let arguments = "compile -file kernel.cl -device pvc --format zebin -output kernel -output_no_suffix -options";
    let mut ocloc = std::process::Command::new("ocloc");
    let output = ocloc.args(arguments.split(' ')).arg("-cl-std=CL1.2 -w").current_dir(&folder).output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    // The binary describes its kernels in a section of text.
    let binary = String::from_utf8_lossy(&std::fs::read(folder.path().join("kernel"))?).into_owned();
    assert!(binary.contains("simd_size:"), "the binary does not describe its kernel");
    Ok(binary.contains("per_thread_memory_buffers:"))
}

#[test]
#[ignore = "needs Intel's ocloc"]
fn ocloc_spills_nothing_at_the_largest_listed_size() -> Result<()> {
    let device = Device::dry_run("intel-xe")?;
    let is_chosen = |form: &Form| match (form.term, form.spaces) {
        ("mass", [trial, test]) => !form.vector && trial == test && trial != Family::L2,
        ("diffusion", [family, _]) => !form.vector && family == Family::H1,
        (term, _) => term == "elasticity",
    };
    for form in forms().into_iter().filter(is_chosen) {
        let source = plan(&device, form, (3, 8, 9), Assembly::Auto)?.and_then(|kernel| kernel.source);
        assert!(!spills_on_intel(&source.expect("a GPU kernel has a source")).unwrap(), "{form:?}");
    }
    for kernel in on_tetrahedra(&device, 5)? {
        assert!(!spills_on_intel(&kernel.source.expect("a GPU kernel has a source")).unwrap(), "{}", kernel.reason);
    }
    let hoard = "kernel void hoard(global int *x) {
        int kept[4096];
        for (int i = 0; i < 4096; i++) kept[i] = x[i + get_global_id(0)];
        x[get_global_id(0)] = kept[x[0]];
    }";
    assert!(spills_on_intel(hoard).unwrap(), "a spill goes unseen");
    Ok(())
}
