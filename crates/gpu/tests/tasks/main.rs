//! Every kind of task on the first OpenCL device, against plain loops. The forms run on the CPU backend too.

mod bench;
mod cpu;
mod forms;
mod fused;

use bench::{Bench, Job, random};
use sumfact_core::expr::{Node, Op, Program};
use sumfact_core::task::{Accum, Sparse, Task, VectorUpdate};
use sumfact_core::{ErrorKind, Precision};

#[test]
#[ignore = "needs an OpenCL runtime"]
fn a_map_updates_and_sums_at_any_length_with_or_without_f64() {
    for (precision, f64) in [(Precision::Double, true), (Precision::Single, true), (Precision::Single, false)] {
        let bench = Bench::narrowed(precision, usize::MAX, |limits| (limits.f64, limits.grid[0]) = (f64, 2));
        let program = Program::trace(3, |v| vec![v[1] + v[2] * v[0], v[0] * v[0], v[1] * v[1]]);
        let kernel = bench
            .gpu
            .prepare(
                Task::Update(VectorUpdate { reads: vec![precision], writes: 1, program, after_product: false }),
                precision,
            )
            .unwrap();
        for len in [0, 1, 129, 3100] {
            let [x, y] = [1, 2].map(|seed| random(&mut fastrand::Rng::with_seed(seed), len));
            let job = Job { reads: vec![x.clone()], parameters: vec![0.5], sums: 2 };
            let got = bench.run(&*kernel, &job, &y, Accum::Replace).unwrap();
            bench.assert_close(&got[..len], &x.iter().zip(&y).map(|(x, y)| y + 0.5 * x).collect::<Vec<_>>(), "update");
            bench.assert_close(&got[len..], &[x, y].map(|v| v.iter().map(|a| a * a).sum()), "sums");
            assert_eq!(bench.run(&*kernel, &job, &[0.0; 2], Accum::Replace).unwrap_err().kind(), ErrorKind::Argument);
        }
    }
}

#[test]
#[ignore = "needs an OpenCL runtime"]
fn every_operation_and_constant_means_what_it_does_on_the_host() {
    for precision in [Precision::Double, Precision::Single] {
        let bench = Bench::narrowed(precision, usize::MAX, |_| ());
        let constants = [0.75, -2.5, f64::NEG_INFINITY, f64::NAN].map(|value| Node::Constant(value.to_bits()));
        let mut nodes = [&[Node::Input(0)], &constants[..]].concat();
        nodes.extend(Op::ALL.iter().map(|&op| Node::Apply(op, [0, 1, 2])));
        nodes.extend([Node::Apply(Op::Exp, [3; 3]), Node::Apply(Op::Equal, [4; 3]), Node::Apply(Op::Abs, [2; 3])]);
        let program = Program { inputs: 1, outputs: (5..nodes.len()).collect(), nodes };
        let map = VectorUpdate { reads: vec![], writes: 1, program: program.clone(), after_product: false };
        let kernel = bench.gpu.prepare(Task::Update(map), precision).unwrap();
        for x in [0.25, 0.75, 0.875] {
            let job = Job { sums: program.outputs.len() - 1, ..Job::default() };
            bench.assert_close(&bench.run(&*kernel, &job, &[x], Accum::Add).unwrap(), &program.evaluate(&[x]), "ops");
        }
    }
}

#[test]
#[ignore = "needs an OpenCL runtime"]
fn sparse_products_and_clearing_touch_the_right_places() {
    let bench = Bench::new();
    let prepare = |task| bench.gpu.prepare(task, bench.precision);
    let sparse = Sparse { width: 2, starts: vec![0, 2, 2, 3], columns: vec![1, 0, 1], values: vec![2.0, -1.0, 0.5] };
    let job = Job { reads: vec![vec![3.0, 4.0]], ..Job::default() };
    bench.check(&*prepare(Task::Sparse(sparse.clone())).unwrap(), &job, &[5.0, 0.0, 2.0], "sparse");
    assert_eq!(prepare(Task::Sparse(Sparse { width: 1, ..sparse })).err().unwrap().kind(), ErrorKind::Argument);

    let clear = prepare(Task::Clear(vec![2, 0])).unwrap();
    assert_eq!(bench.run(&*clear, &Job::default(), &[1.0; 4], Accum::Replace).unwrap(), [0.0, 1.0, 0.0, 1.0]);
    assert_eq!(bench.run(&*clear, &Job::default(), &[1.0; 2], Accum::Replace).unwrap_err().kind(), ErrorKind::Argument);
}
