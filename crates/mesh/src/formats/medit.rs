//! Medit's meshes, as Mmg, FreeFEM and Gmsh write them, in text (`.mesh`) and binary (`.meshb`). The reference of each
//! element is its group.

use super::builder::Model;
use super::cursor::{Cursor, begins, quoted, unexpected};
use super::layout::{COMMON, Layouts};
use sumfact_core::{Result, bail, ensure, error};

/// The sections of elements: the keyword, its code in a binary file, the dimension and the number of nodes.
const SECTIONS: [(&str, u64, usize, usize); 13] = [
    ("Edges", 5, 1, 2),
    ("Triangles", 6, 2, 3),
    ("Quadrilaterals", 7, 2, 4),
    ("Tetrahedra", 8, 3, 4),
    ("Prisms", 9, 3, 6),
    ("Pentahedra", 9, 3, 6),
    ("Hexahedra", 10, 3, 8),
    ("Hexaedra", 10, 3, 8),
    ("TrianglesP2", 24, 2, 6),
    ("EdgesP2", 25, 1, 3),
    ("QuadrilateralsQ2", 27, 2, 9),
    ("TetrahedraP2", 30, 3, 10),
    ("Pyramids", 49, 3, 5),
];

const REMEDY: &str = "save the mesh with straight cells, or quadratic triangles and tetrahedra, in the usual order";

/// The bytes in each kind of number of a binary file.
#[derive(Clone, Copy)]
struct Widths {
    integer: usize,
    real: usize,
    big_endian: bool,
}

struct MeditReader<'a, 'b> {
    cursor: &'a mut Cursor<'b>,
    binary: Option<Widths>,
    coordinates: usize,
    layouts: Layouts,
    model: Model,
}

/// Says whether a keyword seems to be that of some cells, and not of a note about cells.
fn names_cells(keyword: &[u8]) -> bool {
    let is_note =
        (0..keyword.len()).any(|i| ["OnGeom", "Reference", "Private"].iter().any(|it| begins(&keyword[i..], it)));
    !is_note && ["Tri", "Quad", "Tet", "Hex", "Pri", "Pen", "Pyr", "Poly"].iter().any(|shape| begins(keyword, shape))
}

/// Reads a text file.
pub fn read_text(cursor: &mut Cursor) -> Result<Model> {
    let mut reader = MeditReader::new(cursor, None);
    loop {
        let word = reader.cursor.word();
        let is = |keyword: &str| word.eq_ignore_ascii_case(keyword.as_bytes());
        let is_cell = |cell: &str| begins(word, cell) && matches!(word[cell.len()..], [_, b'0'..=b'9', ..]);
        if word.is_empty() || is("End") {
            reader.model.notices.extend(word.is_empty().then(|| "the file has no `End`; it may be cut short".into()));
            return Ok(reader.model);
        } else if is("Dimension") {
            reader.coordinates = reader.cursor.integer("the dimension")?;
        } else if is("Vertices") {
            reader.vertices()?;
        } else if let Some(&(_, _, dimension, nodes)) = SECTIONS.iter().find(|section| is(section.0)) {
            reader.elements(dimension, nodes)?;
        } else if SECTIONS.iter().any(|section| is_cell(section.0)) || names_cells(word) {
            bail!(Mesh, "the section {} is not supported; {REMEDY}", quoted(word));
        } else if word[0].is_ascii_alphabetic() {
            while reader.cursor.peek().first().is_some_and(|first| !first.is_ascii_alphabetic()) {
                reader.cursor.name()?;
            }
        } else {
            return Err(unexpected(word, "a keyword, such as `Triangles`"));
        }
    }
}

/// Reads a binary file. Each section starts with its code and the offset of the next.
pub fn read_binary(cursor: &mut Cursor) -> Result<Model> {
    cursor.binary = true;
    let big_endian = cursor.raw::<4>("the number 1")?[0] == 0;
    let version = cursor.unsigned(4, big_endian, "the version")?;
    let wide_from = |first: u64| if version >= first { 8 } else { 4 };
    let mut reader = MeditReader::new(cursor, Some(Widths { integer: wide_from(4), real: wide_from(2), big_endian }));
    loop {
        let code = reader.cursor.unsigned(4, big_endian, "the code of a section")?;
        if code == 54 {
            return Ok(reader.model);
        }
        let next = reader.cursor.unsigned(wide_from(3), big_endian, "the offset of the next section")?;
        match (code, SECTIONS.iter().find(|section| section.1 == code)) {
            (3, _) => reader.coordinates = reader.cursor.unsigned(4, big_endian, "the dimension")? as usize,
            (4, _) => reader.vertices()?,
            (_, Some(&(_, _, dimension, nodes))) => reader.elements(dimension, nodes)?,
            (33 | 46 | 47 | 86..=93 | 96..=103 | 127..=154, _) => {
                bail!(Mesh, "section {code} is not supported; {REMEDY}")
            }
            _ => {
                let position = reader.cursor.file_size() - reader.cursor.rest().len();
                reader.cursor.take(next.wrapping_sub(position as u64) as usize, "the rest of a section")?;
            }
        }
    }
}

impl<'a, 'b> MeditReader<'a, 'b> {
    fn new(cursor: &'a mut Cursor<'b>, binary: Option<Widths>) -> Self {
        let model = Model::new(cursor.file_size() / 4);
        Self { cursor, binary, coordinates: 3, layouts: Layouts::new(&[COMMON]), model }
    }

    fn integer(&mut self, what: &str) -> Result<i64> {
        let Some(Widths { integer, big_endian, .. }) = self.binary else { return self.cursor.integer(what) };
        let bits = self.cursor.unsigned(integer, big_endian, what)?;
        Ok(if integer == 4 { (bits as i32).into() } else { bits as i64 })
    }

    fn coordinate(&mut self) -> Result<f64> {
        let Some(Widths { real, big_endian, .. }) = self.binary else { return self.cursor.float("a coordinate") };
        let bits = self.cursor.unsigned(real, big_endian, "a coordinate")?;
        Ok(if real == 4 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) })
    }

    fn vertices(&mut self) -> Result<()> {
        let coordinates = self.coordinates;
        ensure!((1..=3).contains(&coordinates), Mesh, "the dimension is {coordinates}, but must be 1, 2 or 3");
        for tag in 1..=self.integer("the number of vertices")? {
            let mut point = [0.0; 3];
            for x in &mut point[..coordinates] {
                *x = self.coordinate()?;
            }
            // Some programs write a vertex's reference as a real number.
            match self.binary {
                Some(_) => self.integer("a reference").map(drop)?,
                None => self.cursor.float("a reference").map(drop)?,
            }
            self.model.define_node(tag as u64, point)?;
        }
        Ok(())
    }

    fn elements(&mut self, dimension: usize, count: usize) -> Result<()> {
        let (layout, mut nodes) = (self.layouts.with_nodes(dimension, count).cloned(), vec![0; count]);
        for tag in 1..=self.integer("a number of elements")? {
            let layout = layout.as_ref().ok_or_else(|| error!(Mesh, "these cells are not supported; {REMEDY}"))?;
            for node in &mut nodes {
                let tag = self.integer("a vertex, numbered from 1")?;
                *node = self.model.node(tag as u64)?;
            }
            let (element, reference) =
                (self.model.add_element(layout, tag as u64, &nodes)?, self.integer("a reference")?);
            self.model.number(element, reference);
        }
        Ok(())
    }
}
