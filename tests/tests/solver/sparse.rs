//! The assembled matrix.

use sumfact::{ErrorKind, Family, Mesh, Operator, Result, Term};
use sumfact_tests::{assert_same, cube, f, image, random, space};

#[test]
fn the_matrix_of_linear_elements_is_the_textbook_one() -> Result<()> {
    let space = space(&Mesh::unit_box([1])?, Family::H1, 1)?;
    let terms = [Term::diffusion(1.0), Term::convection(1.0), Term::robin(crate::on(&[("xmax", "10")]))];
    let matrix = Operator::new(&space, terms)?.to_sparse()?;
    assert_eq!((matrix.row_starts(), matrix.column_indices().collect()), (&[0, 2, 4][..], vec![0, 1, 0, 1]));
    assert_same(matrix.values(), &[0.5, -0.5, -1.5, 11.5], "stiffness + convection + Robin");
    Ok(())
}

#[test]
fn the_matrix_acts_as_the_operator_does() -> Result<()> {
    let mesh = cube(3, 2, 2)?;
    let (h1, hcurl, hdiv) =
        (space(&mesh, Family::H1, 3)?, space(&mesh, Family::Hcurl, 2)?, space(&mesh, Family::Hdiv, 1)?);
    let operators = [
        Operator::new(&h1, [Term::diffusion(f("1 + x")), Term::convection(f("1, y, -x")), Term::robin(f("2 + z"))])?,
        Operator::new(&hcurl, [Term::curl_curl(1.0), Term::mass(2.0)])?,
        Operator::builder(&hcurl, [Term::mass(f("2, x, 0; 0, 1, y; 1, 0, 3"))]).test_space(&hdiv).build()?,
    ];
    for a in operators {
        let (matrix, u) = (a.to_sparse()?, random(a.columns(), 1)?);
        let (x, mut y) = (u.read()?, vec![0.0; matrix.rows()]);
        matrix.entries().for_each(|(i, j, value)| y[i] += value * x[j]);
        assert_eq!(matrix.columns(), a.columns());
        assert_same(&y, image(&a, &u, false)?.read()?, format_args!("{a:?}"));
    }
    assert_eq!(Operator::values(&h1)?.to_sparse().unwrap_err().kind(), ErrorKind::Argument);
    Ok(())
}
