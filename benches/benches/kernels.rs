//! Times the set-up, the application and the diagonal of the main forms, on the device of `SUMFACT_BACKEND`.
//!
//! `cargo bench -p sumfact-benches --bench kernels -- [WORD…]` runs the cases whose line has every word.

use std::time::{Duration, Instant};
use sumfact::{Assembly, Device, Family, Mesh, Operator, Result, Space, Term};

const UNKNOWNS: f64 = 5e5;

/// Makes `side`³ cells that are not affine.
fn mesh(side: usize) -> Result<Mesh> {
    let (digits, ends) = (|n: usize, base: usize| [n % base, n / base % base, n / base / base], side + 1);
    let points = (0..ends.pow(3)).map(|point| digits(point, ends).map(|i| i as f64 / side as f64));
    let points: Vec<_> = points.flat_map(|p| p.map(|x| x * (1.0 + 0.2 * p[0] * p[1] * p[2]))).collect();
    let corners = |[i, j, k]: [usize; 3]| {
        (0..8).map(move |corner| digits(corner, 2)).map(move |[a, b, c]| i + a + ends * (j + b + ends * (k + c)))
    };
    let cells: Vec<_> = (0..side.pow(3)).flat_map(|cell| corners(digits(cell, side))).collect();
    Mesh::builder(3, &points, &cells).build()
}

/// Returns the median time of `work` over a tenth of a second, and at least three runs.
fn median<R>(device: &Device, mut work: impl FnMut() -> Result<R>) -> Result<f64> {
    let mut times = Vec::new();
    while times.len() < 3 || times.iter().sum::<Duration>() < Duration::from_millis(100) {
        let start = Instant::now();
        work()?;
        device.synchronize()?;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    Ok(times[times.len() / 2].as_secs_f64())
}

fn main() -> Result<()> {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let device = Device::from_env()?;
    let forms = [
        ("mass", Family::H1, 1, vec![Term::mass(1.0)]),
        ("diffusion", Family::H1, 1, vec![Term::diffusion(1.0)]),
        ("convection", Family::H1, 1, vec![Term::convection([1.0, 2.0, 3.0])]),
        ("elasticity", Family::H1, 3, vec![Term::elasticity([2.0, 1.0])]),
        ("maxwell", Family::Hcurl, 1, vec![Term::curl_curl(1.0), Term::mass(1.0)]),
        ("grad-div", Family::Hdiv, 1, vec![Term::div_div(1.0), Term::mass(1.0)]),
    ];
    println!("{device}, f64; set-up (space and operator) and diagonal are in applications");
    println!("{:<24}{:>10}{:>12}{:>8}{:>10}", "case", "unknowns", "million/s", "set-up", "diagonal");
    for (name, family, copies, terms) in forms {
        for (order, assembly) in [1, 2, 4, 8].into_iter().flat_map(|p| [(p, Assembly::Partial), (p, Assembly::None)]) {
            let case = format!("{name} p{order} {assembly}");
            if !words.iter().all(|word| case.contains(word)) {
                continue;
            }
            let nodes = UNKNOWNS / if family == Family::H1 { copies as f64 } else { 3.0 };
            let mesh = mesh((nodes.cbrt() / order as f64).round() as usize)?;
            let set_up = || {
                let space = Space::<f64>::builder(family, order).components(copies).build(&device, &mesh)?;
                Ok((Operator::builder(&space, terms.clone()).assembly(assembly).build()?, space))
            };
            let (setup, (a, space)) = (median(&device, set_up)?, set_up()?);
            let (mut u, mut y) = (space.zeros(), space.zeros());
            u.fill(1.0)?;
            let (apply, diagonal) = (median(&device, || a.apply(&u, &mut y))?, median(&device, || a.diagonal())?);
            let (dofs, rate) = (space.dofs(), space.dofs() as f64 / apply / 1e6);
            println!("{case:<24}{dofs:>10}{rate:>12.1}{:>8.1}{:>10.1}", setup / apply, diagonal / apply);
        }
    }
    Ok(())
}
