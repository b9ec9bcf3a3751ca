//! Netgen's `.vol` files. Materials are regions, and boundary conditions are boundaries.

use super::builder::Model;
use super::cursor::{Cursor, parse_integer, text, unexpected};
use super::layout::{Layouts, NodeWords};
use crate::geometry::{minus, norm};
use std::collections::BTreeMap;
use sumfact_core::{Result, bail, ensure, error};

/// Netgen's tetrahedra, pyramids and prisms are left-handed, so they are mirrored here.
const CELLS: &[NodeWords] = &[
    (2, "12 02 01"),
    (2, "01 32 03 12"),
    (3, "0 2 1 3"),
    (3, "0 2 1 3 02 01 03 21 23 13"),
    (3, "0 3 2 1 4"),
    (3, "0 3 2 1 4 03 12 10 32 04 34 24 14"),
    (3, "0 2 1 3 5 4"),
    (3, "0 2 1 3 5 4 01 02 21 34 35 54"),
    (3, "0 2 1 3 5 4 02 01 21 03 25 14 35 34 54"),
    (3, "01 23 30 12 45 67 74 56 04 15 26 37"),
];

/// The type of an identification that is a period. The others only make layers of prisms.
const PERIODIC: i64 = 2;

struct NetgenReader<'a, 'b> {
    cursor: &'a mut Cursor<'b>,
    dimension: usize,
    layouts: Layouts,
    model: Model,
    /// The edges and points with their numbers. In a mesh of higher dimension they are markers, which count if named.
    markers: Vec<(usize, [u32; 2], i64)>,
    /// The pairs of a node and its master in each identification, and the types of those.
    pairs: BTreeMap<usize, Vec<[u32; 2]>>,
    types: Vec<i64>,
}

/// Reads a file that starts with `mesh3d`.
pub fn read(cursor: &mut Cursor) -> Result<Model> {
    let (model, layouts) = (Model::new(cursor.file_size() / 4), Layouts::new(&[CELLS]));
    let (markers, pairs, types) = Default::default();
    let mut reader = NetgenReader { cursor, dimension: 3, layouts, model, markers, pairs, types };
    loop {
        match &reader.cursor.word().to_ascii_lowercase()[..] {
            b"" | b"endmesh" => return reader.finish(),
            keyword => reader.section(keyword)?,
        }
    }
}

impl NetgenReader<'_, '_> {
    fn section(&mut self, keyword: &[u8]) -> Result<()> {
        match keyword {
            b"dimension" => {
                self.dimension = self.cursor.integer("the dimension")?;
                ensure!((1..=3).contains(&self.dimension), Mesh, "the dimension must be 1, 2 or 3");
                Ok(())
            }
            b"points" => self.rows(|reader, tag| {
                let mut coordinate = || reader.cursor.float("a coordinate");
                let point = [coordinate()?, coordinate()?, coordinate()?];
                reader.model.define_node(tag, point).map(drop)
            }),
            b"volumeelements" => self.rows(|reader, tag| {
                let material = reader.cursor.integer::<i64>("a material")?.max(1);
                reader.element(3, tag, material)
            }),
            b"surfaceelements" | b"surfaceelementsgi" | b"surfaceelementsuv" => self.rows(|reader, tag| {
                let [_, number, _, _] = reader.integers("a surface, a boundary or a domain")?;
                reader.element(2, tag, number).map(|()| reader.cursor.finish_line())
            }),
            b"edgesegments" | b"edgesegmentsgi" | b"edgesegmentsgi2" => self.rows(|reader, _| {
                let [mut number, _, a, b] = reader.integers("a boundary or a point")?;
                // In 3D the first column is a face, and the edge comes later.
                if reader.dimension == 3 && keyword.ends_with(b"2") {
                    [_, _, _, _, number] = reader.integers("a surface or an edge")?;
                }
                reader.marker(1, [a, b], number)
            }),
            b"edgesegmentsgi3" => self.rows(|reader, _| {
                let [a, b, _, _] = reader.integers("a point or a triangle")?;
                (0..2).try_for_each(|_| reader.cursor.float("a distance").map(drop))?;
                let number: i32 = reader.cursor.integer("an edge, numbered from 0")?;
                reader.marker(1, [a, b], i64::from(number) + 1)
            }),
            b"pointelements" => self.rows(|reader, _| {
                let [point, number] = reader.integers("a point or its index")?;
                reader.marker(0, [point; 2], number)
            }),
            b"identifications" => self.rows(|reader, _| {
                let [master, node, number] = reader.integers("a point or an identification")?;
                let pair = [reader.model.node(node as u64)?, reader.model.node(master as u64)?];
                reader.pairs.entry(number as usize).or_default().push(pair);
                Ok(())
            }),
            b"identificationtypes" => self.rows(|reader, _| {
                reader.cursor.integer("the type of an identification").map(|kind| reader.types.push(kind))
            }),
            b"identificationnames" | b"edgedescriptors" => self.rows(|reader, _| reader.line().map(drop)),
            b"materials" => self.names(0),
            b"bcnames" => self.names(1),
            b"cd2names" => self.names(2),
            b"cd3names" => self.names(3),
            b"curvedelements" => bail!(
                Mesh,
                "cells curved by Netgen's `Curve` are not supported; call `SecondOrder()` in its place, and save again"
            ),
            _ => Ok(()),
        }
    }

    /// Reads a count, and that many rows, which are numbered from 1.
    fn rows(&mut self, mut row: impl FnMut(&mut Self, u64) -> Result<()>) -> Result<()> {
        (1..=self.cursor.integer("the size of a section")?).try_for_each(|tag| row(self, tag))
    }

    fn integers<const N: usize>(&mut self, what: &str) -> Result<[i64; N]> {
        let mut values = [0; N];
        values.iter_mut().try_for_each(|value| self.cursor.integer(what).map(|read| *value = read))?;
        Ok(values)
    }

    fn line(&mut self) -> Result<String> {
        let line = self.cursor.line();
        if line.is_empty() { Err(unexpected(line, "a name")) } else { Ok(text(line)) }
    }

    fn element(&mut self, dimension: usize, tag: u64, number: i64) -> Result<()> {
        let count = self.cursor.integer::<usize>("a number of points")?.max(3);
        let layout = self.layouts.with_nodes(dimension, count);
        let layout = layout.ok_or_else(|| error!(Mesh, "no {dimension}D cell of Netgen has {count} points"))?;
        let nodes = &mut [0; 20][..count];
        for node in nodes.iter_mut() {
            *node = self.model.node(self.cursor.integer("a point, numbered from 1")?)?;
        }
        self.model.add_element(layout, tag, nodes).map(|element| self.model.number(element, number))
    }

    /// Adds an edge or a point, and skips the rest of its line.
    fn marker(&mut self, dimension: usize, [a, b]: [i64; 2], number: i64) -> Result<()> {
        self.markers.push((dimension, [self.model.node(a as u64)?, self.model.node(b as u64)?], number));
        self.cursor.finish_line();
        Ok(())
    }

    /// Reads the names of the groups that are `lower` dimensions below the cells.
    fn names(&mut self, lower: usize) -> Result<()> {
        self.rows(|reader, _| {
            let line = reader.line()?;
            let (number, name) = line.split_once([' ', '\t']).unwrap_or((&line, ""));
            let number = parse_integer(number.as_bytes(), "the number of a name")?;
            if let Some(dimension) =
                reader.dimension.checked_sub(lower).filter(|_| !name.trim().eq_ignore_ascii_case("default"))
            {
                reader.model.names.insert((dimension, number), name.trim().to_owned());
            }
            Ok(())
        })
    }

    fn finish(mut self) -> Result<Model> {
        for (tag, (dimension, nodes, number)) in (1..).zip(self.markers) {
            let counts = dimension + 1 >= self.dimension || self.model.names.contains_key(&(dimension, number));
            if let Some(layout) = self.layouts.with_nodes(dimension, dimension + 1).filter(|_| counts) {
                self.model.add_element(layout, tag, &nodes).map(|element| self.model.number(element, number))?;
            }
        }
        for (number, pairs) in self.pairs {
            if self.types.get(number.wrapping_sub(1)) != Some(&PERIODIC) {
                continue;
            }
            let shift =
                |pair: &[u32; 2]| minus(self.model.points[pair[0] as usize], self.model.points[pair[1] as usize]);
            let is_defined = pairs.iter().all(|pair| norm(shift(pair)).is_finite());
            ensure!(is_defined, Mesh, "identification {number} pairs a point that does not exist; save the mesh again");
            let first @ [x, y, z] = shift(&pairs[0]);
            let is_translation = pairs.iter().all(|pair| norm(minus(shift(pair), first)) <= 1e-8 * norm(first));
            let map = [[1.0, 0.0, 0.0, x], [0.0, 1.0, 0.0, y], [0.0, 0.0, 1.0, z], [0.0, 0.0, 0.0, 1.0]];
            self.model.periods.push((is_translation.then_some(map), pairs));
        }
        Ok(self.model)
    }
}
