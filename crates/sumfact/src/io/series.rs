//! A series of VTU files in time, and the `.pvd` file that lists them.

use super::vtu::xml;
use super::{Vtu, file};
use crate::Mesh;
use std::path::{Path, PathBuf};
use sumfact_core::{Result, Scalar, ensure, error};
use sumfact_runtime::Ranks;

/// Frames in time for ParaView: `STEM.pvd` lists `STEM-000000.vtu` and so on, or `.pvtu` files on a divided mesh.
///
/// The list is replaced after each frame is complete, so it is valid whenever the program ends.
///
/// ```
/// use sumfact::{Device, Mesh, Series, Space, Vtu};
///
/// let space = Space::<f64>::h1(&Device::cpu(), &Mesh::unit_box([4, 4])?, 1)?;
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("u.pvd");
/// let mut series = Series::new(path, space.mesh())?;
/// for time in [0.0, 0.5] {
///     series.write(time, &Vtu::new().field("u", &space, &space.interpolate(time)?)?)?;
/// }
/// # Ok::<(), sumfact::Error>(())
/// ```
#[derive(Debug)]
pub struct Series {
    path: PathBuf,
    stem: String,
    ranks: Ranks,
    times: Vec<f64>,
}

impl Series {
    /// Starts a series for functions on `mesh`. No file changes until the first frame is written.
    ///
    /// # Errors
    /// If `path` does not end in `.pvd`, or cannot be written.
    pub fn new(path: impl AsRef<Path>, mesh: &Mesh) -> Result<Self> {
        let (path, ranks) = (path.as_ref().to_owned(), mesh.division.ranks.clone());
        let stem = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".pvd"));
        let unfit = || error!(Argument, "`{}` cannot list a series; end its name in .pvd", path.display());
        let stem = stem.ok_or_else(unfit)?.to_owned();
        ranks.agree(file::check_output_path(&path))?;
        Ok(Self { path, stem, ranks, times: Vec::new() })
    }

    fn name(&self, frame: usize) -> String {
        format!("{}-{frame:06}.{}", self.stem, if self.ranks.is_alone() { "vtu" } else { "pvtu" })
    }

    /// Returns the path that the next frame will have.
    #[doc(hidden)]
    pub fn next_path(&self) -> PathBuf {
        self.path.with_file_name(self.name(self.times.len()))
    }

    /// Writes a frame, and adds it to the list.
    ///
    /// # Errors
    /// As [`Vtu::write`], and if `time` is not after that of the last frame.
    pub fn write<T: Scalar>(&mut self, time: f64, frame: &Vtu<'_, T>) -> Result<()> {
        let is_later = time.is_finite() && self.times.last().is_none_or(|&last| last < time);
        ensure!(is_later, Argument, "the time {time} is not after that of the last frame; write the frames in order");
        frame.write(self.next_path())?;
        self.times.push(time);
        let list = |out: &mut dyn std::io::Write| {
            xml::start(out, "Collection")?;
            writeln!(out, "<Collection>")?;
            for (frame, time) in self.times.iter().enumerate() {
                writeln!(out, r#"<DataSet timestep="{time:?}" file="{}"/>"#, xml::escape(&self.name(frame)))?;
            }
            writeln!(out, "</Collection>\n</VTKFile>")
        };
        self.ranks.agree(if self.ranks.rank == 0 { file::replace(&self.path, list) } else { Ok(()) })
    }
}
