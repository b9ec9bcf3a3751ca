//! Input files of Abaqus and CalculiX: flat, or with parts and their instances.
//!
//! A line that starts with `*` gives a keyword, and the lines up to the next one are its data. Keywords that say nothing
//! of the mesh are skipped.

mod assembly;
mod elements;
mod keyword;

use super::builder::Model;
use super::cursor::{begins, lines, parse_integer, parse_real, quoted, text};
use super::frame::{Frame, from_cylindrical};
use super::layout::{COMMON, Layout, Layouts};
use super::parsed::NONE;
use super::source::Source;
use crate::geometry::{cross, minus};
use assembly::{Definition, Item, Part, SetKind};
use keyword::Keyword;
use std::rc::Rc;
use sumfact_core::{Result, bail, ensure, error};

/// Keywords that make or move nodes or elements in ways that are not read.
const UNSUPPORTED: [&str; 10] = [
    "NGEN",
    "NFILL",
    "NCOPY",
    "NMAP",
    "ELGEN",
    "ELCOPY",
    "IMPORT",
    "IMPERFECTION",
    "SYMMETRICMODELGENERATION",
    "PARAMETERSHAPEVARIATION",
];

/// What the data lines under the last keyword give.
enum Data {
    Nothing,
    Nodes {
        is_cylindrical: bool,
    },
    Elements(Rc<Layout>),
    /// Elements that are no cells, and what a notice calls them.
    LeftOut(String),
    Set {
        is_generated: bool,
    },
    /// Lines of numbers, for a coordinate system or for the place of an instance.
    System,
    Placement,
}

struct AbaqusReader {
    layouts: Layouts,
    /// What stands outside any part or instance.
    root: Part,
    parts: Vec<Part>,
    instances: Vec<Part>,
    /// The part or instance that is being defined, and whether it is an instance.
    open: Option<(Part, bool)>,
    /// The system in which nodes are given.
    system: Frame,
    data: Data,
    /// A keyword line that ends in a comma, and so may go on.
    unfinished: Option<Vec<u8>>,
    /// Whether the nodes or elements under this keyword join the last set.
    fills_set: bool,
    /// Whether any surface elements are shells, which have two faces of their own.
    has_shells: bool,
    /// The tag and the nodes so far of an element.
    element: (Option<u64>, Vec<u32>),
    rows: Vec<Vec<f64>>,
}

/// Reads a file, and those that it includes.
pub fn read(bytes: &[u8], source: &mut Source) -> Result<Model> {
    let mut reader = AbaqusReader {
        layouts: Layouts::new(&[elements::CELLS, COMMON]),
        root: Part::default(),
        parts: Vec::new(),
        instances: Vec::new(),
        open: None,
        system: Frame::default(),
        data: Data::Nothing,
        unfinished: None,
        fills_set: false,
        has_shells: false,
        element: (None, Vec::new()),
        rows: Vec::new(),
    };
    reader.file(bytes, source)?;
    reader.end_data()?;
    ensure!(
        reader.open.is_none(),
        Mesh,
        "the file ends inside a part or an instance; it was cut short, so copy it again"
    );
    // A file of parts alone means them as they stand.
    let placed = if reader.instances.is_empty() { reader.parts } else { reader.instances };
    assembly::assemble(reader.root, placed, reader.has_shells, source)
}

impl AbaqusReader {
    fn file(&mut self, bytes: &[u8], source: &mut Source) -> Result<()> {
        for (number, line) in lines(bytes) {
            self.line(line.trim_ascii(), source).map_err(|error| error.context(format_args!("line {number}")))?;
        }
        self.unfinished.take().map_or(Ok(()), |line| self.keyword(&line, source))
    }

    fn line(&mut self, line: &[u8], source: &mut Source) -> Result<()> {
        if line.is_empty() || line.starts_with(b"**") {
            return Ok(());
        }
        let has_parameters =
            || line.contains(&b'=') || ["generate", "internal", "unsorted"].iter().any(|it| begins(line, it));
        let mut keyword = match self.unfinished.take() {
            Some(start) if line[0] != b'*' && has_parameters() => start,
            unfinished => {
                unfinished.map_or(Ok(()), |line| self.keyword(&line, source))?;
                if line[0] != b'*' {
                    return self.data_line(line);
                }
                Vec::new()
            }
        };
        keyword.extend(line);
        if line.ends_with(b",") {
            self.unfinished = Some(keyword);
            return Ok(());
        }
        self.keyword(&keyword, source)
    }

    fn part(&mut self) -> &mut Part {
        self.open.as_mut().map_or(&mut self.root, |open| &mut open.0)
    }

    fn keyword(&mut self, line: &[u8], source: &mut Source) -> Result<()> {
        let keyword = Keyword::new(line);
        // An included file may go on with the data of the keyword before it.
        if keyword.name != "INCLUDE" {
            self.end_data()?;
            self.data = self.begin_data(&keyword, source)?;
        }
        match (&keyword.name[..], keyword.value("INPUT")) {
            ("INCLUDE", _) => source.include(keyword.required("INPUT")?, |source, bytes| self.file(bytes, source)),
            ("NODE" | "ELEMENT" | "NSET" | "ELSET", Some(name)) => {
                source.include(name, |source, bytes| self.file(bytes, source))
            }
            _ => Ok(()),
        }
    }

    fn begin_data(&mut self, keyword: &Keyword, source: &mut Source) -> Result<Data> {
        let capitals = |parameter: &str| keyword.value(parameter).unwrap_or_default().to_ascii_uppercase();
        let is_generated = keyword.has("GEN");
        Ok(match &keyword.name[..] {
            "NODE" => {
                self.fills_set = keyword.value("NSET").map(|name| self.define(SetKind::Nodes, name, keyword)).is_some();
                match &capitals("SYSTEM")[..] {
                    "" | "R" => Data::Nodes { is_cylindrical: false },
                    "C" => Data::Nodes { is_cylindrical: true },
                    _ => bail!(Mesh, "only `SYSTEM=R` and `SYSTEM=C` are supported; export the nodes in those"),
                }
            }
            "ELEMENT" => {
                let (kind, set) = (keyword.required("TYPE")?.to_ascii_uppercase(), keyword.value("ELSET"));
                self.fills_set = set.map(|name| self.define(SetKind::Elements, name, keyword)).is_some();
                self.has_shells |= elements::is_shell(&kind);
                let left_out = || Data::LeftOut(format!("elements of type {}", quoted(kind.as_bytes())));
                elements::layout(&kind, &self.layouts)?.map_or_else(left_out, Data::Elements)
            }
            "NSET" => {
                self.define(SetKind::Nodes, keyword.required("NSET")?, keyword);
                keyword.value("ELSET").into_iter().for_each(|set| self.add(Item::NodesOf(set.into())));
                Data::Set { is_generated }
            }
            "ELSET" => {
                self.define(SetKind::Elements, keyword.required("ELSET")?, keyword);
                Data::Set { is_generated }
            }
            "SURFACE" => match (&capitals("TYPE")[..], keyword.has("COMBINE") || keyword.has("CROP")) {
                (kind @ ("" | "ELEMENT" | "NODE"), false) => {
                    let kind = if kind == "NODE" { SetKind::NodeSurface } else { SetKind::Surface };
                    self.define(kind, keyword.required("NAME")?, keyword);
                    Data::Set { is_generated: false }
                }
                _ => {
                    self.root.model.leave_out(1, "analytical, combined or cropped surfaces");
                    Data::Nothing
                }
            },
            "SYSTEM" => Data::System,
            name @ ("PART" | "INSTANCE") => {
                ensure!(self.open.is_none(), Mesh, "the last part or instance has not ended; add its `*End` line");
                let mut part = Part::default();
                if name == "INSTANCE" {
                    let of = keyword.required("PART")?;
                    let known = self.parts.iter().find(|part| part.name.eq_ignore_ascii_case(of));
                    let known = known
                        .ok_or_else(|| error!(Mesh, "there is no part {}; define it first", quoted(of.as_bytes())))?;
                    source.allow(known.size(), "the instances")?;
                    part = known.clone();
                }
                part.name = keyword.required("NAME")?.to_owned();
                (self.open, self.system) = (Some((part, name == "INSTANCE")), Frame::default());
                if name == "INSTANCE" { Data::Placement } else { Data::Nothing }
            }
            "ENDPART" | "ENDINSTANCE" => {
                if let Some((part, is_instance)) = self.open.take() {
                    if is_instance { &mut self.instances } else { &mut self.parts }.push(part);
                }
                self.system = Frame::default();
                Data::Nothing
            }
            name if UNSUPPORTED.contains(&name) => bail!(
                Mesh,
                "`*{name}` is not supported; import the model into Abaqus/CAE and write its input file, which lists \
                 every node and element"
            ),
            _ => Data::Nothing,
        })
    }

    /// Starts a set, or an addition to one.
    fn define(&mut self, kind: SetKind, name: &str, keyword: &Keyword) {
        let (instance, is_internal) = (keyword.value("INSTANCE").map(str::to_owned), keyword.has("INTERNAL"));
        self.part().definitions.push(Definition {
            kind,
            name: name.to_owned(),
            instance,
            is_internal,
            items: Vec::new(),
        });
    }

    fn add(&mut self, item: Item) {
        if let Some(Definition { items, .. }) = self.part().definitions.last_mut() {
            match (items.last_mut(), item) {
                (Some(Item::Tags(run)), Item::Tags(next)) if run.end == next.start => run.end = next.end,
                (_, item) => items.push(item),
            }
        }
    }

    fn data_line(&mut self, line: &[u8]) -> Result<()> {
        let mut fields = line.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
        let real = |field: &[u8]| if field.is_empty() { Ok(0.0) } else { parse_real(field, "a number") };
        let part = self.open.as_mut().map_or(&mut self.root, |open| &mut open.0);
        let mut added = None;
        match &self.data {
            Data::Nothing => {}
            &Data::Nodes { is_cylindrical } => {
                let mut next = || fields.next().unwrap_or_default();
                let (tag, point) =
                    (parse_integer(next(), "a node's number")?, [real(next())?, real(next())?, real(next())?]);
                part.model.define_node(
                    tag,
                    self.system.place(if is_cylindrical { from_cylindrical(point) } else { point }),
                )?;
                added = Some(tag);
            }
            // A beam of the assembly names its nodes as `INSTANCE.NODE`.
            Data::Elements(layout) if layout.dimension == 1 && line.contains(&b'.') => {
                part.model.leave_out(1, "beams between instances");
            }
            Data::Elements(layout) => {
                let (tag, nodes) = &mut self.element;
                for field in fields.filter(|field| !field.is_empty()) {
                    match parse_integer(field, "the number of an element or a node")? {
                        number if tag.is_none() => *tag = Some(number),
                        0 => nodes.push(NONE),
                        number => nodes.push(part.model.node(number)?),
                    }
                }
                if let Some(tag) = tag.take_if(|_| nodes.len() >= layout.places.len()) {
                    // A beam may have one more node, which turns its section.
                    let (found, needed) = (nodes.len(), layout.places.len());
                    ensure!(
                        found <= needed + usize::from(layout.dimension == 1),
                        Mesh,
                        "element {tag} has {found} nodes, but its type has {needed}; correct the type, or in Gmsh set \
                         `Mesh.SecondOrderIncomplete = 1`"
                    );
                    part.model.add_element(layout, tag, nodes)?;
                    nodes.clear();
                    added = Some(tag);
                }
            }
            Data::LeftOut(what) => part.model.leave_out(1, what),
            Data::Set { is_generated: true } => {
                let numbers = fields.filter(|field| !field.is_empty()).map(|field| parse_integer(field, "a number"));
                let item = match numbers.collect::<Result<Vec<u64>>>()?[..] {
                    [] => return Ok(()),
                    [first, last] | [first, last, 0] => Item::Generated(first, last, 1),
                    [first, last, step] => Item::Generated(first, last, step),
                    _ => bail!(Mesh, "`generate` needs a first number, a last one and a step on each line"),
                };
                self.add(item);
            }
            Data::Set { .. } => match part.definitions.last().map(|last| last.kind) {
                Some(kind @ (SetKind::Surface | SetKind::NodeSurface)) => {
                    let (member, label) = (name(fields.next().unwrap_or_default()), fields.next().unwrap_or_default());
                    let label = if kind == SetKind::Surface { text(label).to_ascii_uppercase() } else { String::new() };
                    self.add(Item::Named(member.into(), label.into()));
                }
                _ => fields.filter(|field| !field.is_empty()).for_each(|field| {
                    let tag = field[0].is_ascii_digit().then(|| parse_integer::<u64>(field, "").ok()).flatten();
                    self.add(
                        tag.map_or_else(|| Item::Named(name(field).into(), "".into()), |tag| Item::Tags(tag..tag + 1)),
                    );
                }),
            },
            Data::System | Data::Placement => {
                let end = line.iter().rposition(|byte| !b", \t".contains(byte)).map_or(0, |last| last + 1);
                let fields = line[..end].split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
                self.rows.push(fields.map(real).collect::<Result<_>>()?);
            }
        }
        if let Some(tag) = added.filter(|_| self.fills_set) {
            self.add(Item::Tags(tag..tag + 1));
        }
        Ok(())
    }

    fn end_data(&mut self) -> Result<()> {
        if let Some(tag) = self.element.0 {
            bail!(Mesh, "element {tag} has too few nodes for its type; the file is damaged or cut short");
        }
        let rows = std::mem::take(&mut self.rows);
        let point = |row: &[f64], first: usize| [0, 1, 2].map(|i| row.get(first + i).copied().unwrap_or(0.0));
        let shifted = |row: &[f64]| Frame { origin: point(row, 0), ..Frame::default() };
        let turned = |row: &[f64]| match row[6] {
            0.0 => Ok(Frame::default()),
            degrees => Frame::turned(point(row, 0), point(row, 3), degrees),
        };
        match (std::mem::replace(&mut self.data, Data::Nothing), &rows[..]) {
            (Data::System, []) => self.system = Frame::default(),
            (Data::System, [row]) if row.len() <= 3 => self.system = shifted(row),
            (Data::System, [row]) if row.len() <= 6 => {
                let [x, y, _] = minus(point(row, 3), point(row, 0));
                self.system = Frame::spanned(point(row, 0), [x, y, 0.0], cross([0.0, 0.0, 1.0], [x, y, 0.0]))?;
            }
            (Data::System, [row, second]) if row.len() <= 6 => {
                let origin = point(row, 0);
                self.system = Frame::spanned(origin, minus(point(row, 3), origin), minus(point(second, 0), origin))?;
            }
            (Data::Placement, [row]) if row.len() <= 3 => self.part().placement = vec![shifted(row)],
            (Data::Placement, [turn]) if turn.len() == 7 => self.part().placement = vec![turned(turn)?],
            (Data::Placement, [row, turn]) if row.len() <= 3 && turn.len() == 7 => {
                self.part().placement = vec![shifted(row), turned(turn)?];
            }
            (_, []) => {}
            _ => bail!(Mesh, "the lines before this one give no coordinate system, or no translation and rotation"),
        }
        Ok(())
    }
}

/// Returns a name without its quotes.
fn name(field: &[u8]) -> String {
    text(field).replace('"', "")
}
