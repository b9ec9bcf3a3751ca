//! Nastran's bulk data. The property of each element is its group, and preprocessors' comments name those.

mod card;
mod systems;

use super::builder::Model;
use super::cursor::{begins, lines, quoted, text};
use super::layout::{COMMON, FROM_GMSH, Layouts, NodeWords};
use super::parsed::NONE;
use super::source::Source;
use card::Card;
use std::collections::HashSet;
use sumfact_core::{Result, bail, ensure};
use systems::Systems;

const CELLS: &[NodeWords] = &[(3, "01 12 20 03 14 25 34 45 53"), (3, "01 12 23 30 04 15 26 37 45 56 67 74")];
/// The nodes of a `CTRIAX6` go round it.
const RING: &[NodeWords] = &[(2, "0 01 1 12 2 20")];

/// Returns the dimension, the corners and the most nodes of the element that a card defines.
fn element_type(name: &[u8]) -> Option<(usize, usize, usize)> {
    Some(match name {
        b"CHEXA" => (3, 8, 27),
        b"CPENTA" => (3, 6, 18),
        b"CPYRAM" | b"CPYRA" | b"CPYR" => (3, 5, 14),
        b"CTETRA" => (3, 4, 10),
        b"CQUAD4" | b"CQUADR" | b"CSHEAR" | b"CQUADX4" | b"CPLSTN4" | b"CPLSTS4" => (2, 4, 4),
        b"CQUAD8" | b"CQUADX8" | b"CPLSTN8" | b"CPLSTS8" => (2, 4, 8),
        b"CQUAD" | b"CQUAD9" | b"CQUADX" => (2, 4, 9),
        b"CTRIA3" | b"CTRIAR" | b"CTRAX3" | b"CPLSTN3" | b"CPLSTS3" => (2, 3, 3),
        b"CTRIA6" | b"CTRIAX" | b"CTRIAX6" | b"CTRAX6" | b"CPLSTN6" | b"CPLSTS6" => (2, 3, 6),
        b"CBAR" | b"CBEAM" | b"CROD" | b"CTUBE" | b"CONROD" => (1, 2, 2),
        _ => return None,
    })
}

/// How the names begin of other cards for solids and shells, or for a mesh in several parts.
const UNSUPPORTED: [&str; 17] = [
    "CHEX", "CIHEX", "CTET", "CPEN", "CPYR", "CWEDGE", "CQUA", "CQD", "CTRI", "CTRA", "CTRM", "CTRP", "CIS", "CAXI",
    "CFLUID", "CGASK", "SEBULK",
];

/// Says whether a line shows that its file is for Nastran.
pub fn is_typical(line: &[u8]) -> bool {
    let name = line.split(|byte| b" \t,*".contains(byte)).next().unwrap_or_default();
    let name = &name[..name.len().min(8)].to_ascii_uppercase();
    begins_bulk(line) || matches!(&name[..], b"GRID" | b"CEND" | b"INCLUDE") || element_type(name).is_some()
}

fn begins_bulk(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    begins(line, "BEGIN") && begins(line[5..].trim_ascii_start(), "BULK")
}

struct NastranReader {
    model: Model,
    systems: Systems,
    layouts: Layouts,
    rings: Layouts,
    /// Whether the control sections are over, and whether the bulk data are.
    in_bulk: bool,
    has_ended: bool,
    /// The number of elements at the first `ENDDATA`.
    first_end: Option<usize>,
    /// The marks with which cards of the mesh announced a continuation that did not follow at once.
    unanswered: HashSet<Vec<u8>>,
}

/// Reads a file, with or without the control sections before its bulk data.
pub fn read(bytes: &[u8], source: &mut Source) -> Result<Model> {
    let mut reader = NastranReader {
        model: Model::new(bytes.len() / 4),
        systems: Systems::default(),
        layouts: Layouts::new(&[CELLS, COMMON, FROM_GMSH]),
        rings: Layouts::new(&[RING]),
        in_bulk: !lines(bytes).any(|(_, line)| begins_bulk(line) || begins(line.trim_ascii_start(), "CEND")),
        has_ended: false,
        first_end: None,
        unanswered: HashSet::new(),
    };
    let is_whole_deck = !reader.in_bulk;
    reader.file(bytes, source)?;
    let notice = match reader.first_end {
        None => is_whole_deck.then_some("the bulk data have no `ENDDATA`; the file may be cut short"),
        Some(count) => {
            (count < reader.model.element_count()).then_some("read on past the `ENDDATA` of an included file")
        }
    };
    reader.model.notices.extend(notice.map(str::to_owned));
    reader.systems.place(&mut reader.model)?;
    Ok(reader.model)
}

impl NastranReader {
    fn file(&mut self, bytes: &[u8], source: &mut Source) -> Result<()> {
        // Files that the control sections include have no mesh, unless they begin the bulk data.
        let begins_here = !self.in_bulk && lines(bytes).any(|(_, line)| begins_bulk(line));
        let (mut lines, mut card) = (lines(bytes), Card::default());
        while let Some((number, whole)) = lines.next().filter(|_| !self.has_ended) {
            let located = |error: sumfact_core::Error| error.context(format_args!("line {number}"));
            let line = whole.split(|&byte| byte == b'$').next().unwrap_or_default().trim_ascii_end();
            let start = line.trim_ascii_start();
            if line.is_empty() || start.starts_with(b"//") || start.starts_with(b"#") {
                self.comment(whole.trim_ascii());
            } else if begins(start, "INCLUDE") {
                self.finish(&mut card)?;
                // A quoted name may run over several lines.
                let mut name = text(&whole.trim_ascii_start()[7..]);
                while let Some((_, more)) = (name.matches('\'').count() == 1).then(|| lines.next()).flatten() {
                    name += &text(more);
                    ensure!(name.len() < 5000, Mesh, "line {number}: the name lacks its closing quote; add it");
                }
                let name = name.split(['\'', '"']).nth(1).unwrap_or(&name);
                if self.in_bulk || !begins_here {
                    source.include(name, |source, bytes| self.file(bytes, source)).map_err(located)?;
                    self.has_ended = false;
                }
            } else if begins(start, "BEGIN") {
                let is_main = begins_bulk(line) && !line.contains(&b'=');
                let remedy = "export the model as one set of bulk data";
                ensure!(is_main, Mesh, "line {number}: {} is not supported; {remedy}", quoted(start));
                self.in_bulk = true;
            } else if begins(start, "ENDDATA") {
                self.finish(&mut card)?;
                self.first_end.get_or_insert(self.model.element_count());
                self.has_ended = true;
            } else if self.in_bulk {
                if !Card::is_continuation(line) {
                    let is_astray = start[0].is_ascii_digit() && element_type(card.name()).is_some();
                    ensure!(!is_astray, Mesh, "line {number}: a continuation must start with `+`, a comma or 8 blanks");
                    self.finish(&mut card)?;
                    card.line = number;
                }
                let mark = card.add_line(line);
                ensure!(
                    mark.is_none_or(|mark| !self.unanswered.contains(&mark)),
                    Mesh,
                    "line {number}: this continuation does not follow its card; put it there, or export the mesh again"
                );
            }
        }
        self.finish(&mut card)
    }

    /// Takes the name of a property from a comment of HyperMesh, ANSA or Femap.
    fn comment(&mut self, line: &[u8]) {
        let starts = ["$HMNAME PROP", "$ANSA_NAME_COMMENT;", "$ Femap"];
        let Some(writer) = starts.iter().position(|start| begins(line, start)) else { return };
        let rest = text(&line[starts[writer].len()..]);
        let words = |separator: char| rest.split(separator).collect::<Vec<_>>();
        let (number, name) = match (writer, &words(['"', ';', ':'][writer])[..]) {
            (0, &[number, name, ..]) => (number, name),
            (1, &[number, card, name, ..]) if card.starts_with(['P', 'p']) => (number, name),
            (2, &[head, name, ..]) => match head.split_whitespace().collect::<Vec<_>>()[..] {
                [.., kind, number] if kind.eq_ignore_ascii_case("Property") => (number, name),
                _ => return,
            },
            _ => return,
        };
        if let Ok(id) = number.trim().parse() {
            self.model.names.extend((1..=3).map(|dimension| ((dimension, id), name.trim().to_owned())));
        }
    }

    /// Takes what a whole card says, and empties it.
    fn finish(&mut self, card: &mut Card) -> Result<()> {
        if self.card(card).map_err(|error| error.context(format_args!("line {}", card.line)))? {
            self.unanswered.extend(card.mark());
        }
        card.clear();
        Ok(())
    }

    /// Returns whether the card is part of the mesh.
    fn card(&mut self, card: &Card) -> Result<bool> {
        let name = card.name();
        if let Some((dimension, corners, most)) = element_type(name) {
            return self.element(card, dimension, corners, most).map(|()| true);
        }
        match name {
            b"GRID" => {
                let node = self.model.define_node(card.required(0, "a grid point's number")?, card.point(2)?)?;
                self.systems.add_node(node, card.integer(1, "a coordinate system")?);
            }
            b"GRDSET" => self.systems.default = card.integer(1, "a coordinate system")?.unwrap_or(0),
            [b'C', b'O', b'R', b'D', b'1' | b'2', b'R' | b'C' | b'S'] => self.systems.define(card)?,
            [b'=', ..] => bail!(Mesh, "cards that repeat others with `=` are not supported; write them out"),
            _ if name.contains(&b' ') && is_typical(name) => {
                bail!(Mesh, "the fields of this card are neither 8 columns wide nor separated by commas")
            }
            _ if UNSUPPORTED.iter().any(|start| begins(name, start)) => {
                bail!(Mesh, "the card {} is not supported; use CHEXA, CPENTA, CTETRA, CQUAD4 or CTRIA3", quoted(name))
            }
            [b'C', ..] | [b'R', b'B', ..] if !begins(name, "CORD") => {
                self.model.leave_out(1, &format!("{} cards", quoted(name)));
                return Ok(false);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn element(&mut self, card: &Card, dimension: usize, corners: usize, most: usize) -> Result<()> {
        let (tag, has_property) = (card.required(0, "an element's number")?, card.name() != b"CONROD");
        let (mut nodes, mut count) = ([NONE; 27], 0);
        for (i, node) in nodes[..most].iter_mut().enumerate() {
            let field = i + 1 + usize::from(has_property);
            if i >= corners && (field >= card.len() || card.field(field).first().is_some_and(u8::is_ascii_alphabetic)) {
                break;
            }
            if let Some(tag) = card.integer(field, "a grid point")?.filter(|&tag| tag != 0) {
                (*node, count) = (self.model.node(tag)?, i + 1);
            }
        }
        let is_ring = card.name() == b"CTRIAX6";
        let (layouts, count) = if is_ring { (&self.rings, most) } else { (&self.layouts, count) };
        let Some(layout) = layouts.with_at_least(dimension, corners, count) else {
            bail!(Mesh, "the card {} with {count} grid points is not supported", quoted(card.name()));
        };
        let element = self.model.add_element(layout, tag, &nodes)?;
        if let Some(property) = card.integer(1, "a property")?.filter(|&property| has_property && property != 0) {
            self.model.number(element, property);
        }
        Ok(())
    }
}
