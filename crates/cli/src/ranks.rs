//! Running as one of several ranks: the first reports, and the first that fails says why.

use std::sync::OnceLock;
use sumfact::{DeviceOptions, Result};
use sumfact_core::bail;

/// The variables in which launchers give a process its rank, and the number of ranks if they give that.
const LAUNCHERS: [(&str, Option<&str>); 9] = [
    ("OMPI_COMM_WORLD_RANK", Some("OMPI_COMM_WORLD_SIZE")),
    ("PMI_RANK", Some("PMI_SIZE")),
    ("MV2_COMM_WORLD_RANK", Some("MV2_COMM_WORLD_SIZE")),
    ("FLUX_TASK_RANK", Some("FLUX_JOB_SIZE")),
    ("PALS_RANKID", None),
    ("ALPS_APP_PE", None),
    ("PMI_ID", None),
    ("PMIX_RANK", None),
    ("SLURM_PROCID", Some("SLURM_STEP_NUM_TASKS")),
];

/// What a launcher such as `mpirun` or `srun` says about this process.
#[derive(Clone, Copy)]
pub struct Launcher {
    variable: &'static str,
    pub rank: usize,
    count: Option<usize>,
}

impl Launcher {
    /// Reads the environment. Returns nothing if this process is known to be the only one.
    pub fn find() -> Option<Self> {
        let number = |name| std::env::var(name).ok()?.parse::<usize>().ok();
        let given = |(variable, count): (_, Option<_>)| {
            Some(Self { variable, rank: number(variable)?, count: count.and_then(number) })
        };
        let launch = LAUNCHERS.into_iter().find_map(given)?;
        // Slurm gives the rank 0 to a batch script too, which is one process.
        let is_script = launch.variable == "SLURM_PROCID" && launch.count.is_none() && number("SLURM_JOB_ID").is_some();
        (launch.rank > 0 || launch.count != Some(1) && !is_script).then_some(launch)
    }
}

/// This process's rank in MPI.
static RANK: OnceLock<usize> = OnceLock::new();
/// The launch, if that made several copies of the command and MPI has not joined them.
static COPIES: OnceLock<Launcher> = OnceLock::new();

const UNJOINED: &str = if cfg!(feature = "mpi") {
    "MPI does not join them; use the launcher of this build's MPI library, or `srun --mpi=pmix`"
} else {
    "this build has no MPI; build with `--features mpi`"
};

/// Returns this process's rank. One that is alone is the first.
pub fn rank() -> usize {
    RANK.get().copied().unwrap_or(0)
}

/// Refuses to write a file that other copies of the command would write too.
pub fn ensure_no_copies() -> Result<()> {
    let Some(Launcher { variable, rank, .. }) = COPIES.get() else { return Ok(()) };
    bail!(
        Unavailable,
        "a launcher started several processes ({variable}={rank}), which would all write this file, since {UNJOINED}. \
         If each has a file of its own, pass --alone"
    )
}

/// All processes of the command. The default is this one alone.
#[derive(Default)]
pub struct World {
    #[cfg(feature = "mpi")]
    universe: Option<sumfact::mpi::environment::Universe>,
}

impl World {
    /// Joins the other processes of a launch, or notes that this cannot be done.
    pub fn join(launch: Launcher) -> Self {
        let (world, count) = Self::start();
        if count == 1 && (launch.rank > 0 || launch.count.is_some()) {
            COPIES.get_or_init(|| launch);
        }
        if count == 1 && launch.rank == 1 {
            crate::terminal::notice(format_args!("each process does all the work, since {UNJOINED}"));
        }
        world
    }
}

#[cfg(feature = "mpi")]
impl World {
    /// Starts MPI, and returns the number of its ranks too.
    fn start() -> (Self, usize) {
        use sumfact::mpi::traits::Communicator;
        let universe = sumfact::mpi::initialize_with_threading(sumfact::mpi::Threading::Funneled).map(|pair| pair.0);
        let (rank, count) = universe.as_ref().map_or((0, 1), |all| (all.world().rank(), all.world().size()));
        RANK.get_or_init(|| rank as usize);
        (Self { universe }, count as usize)
    }

    pub fn options(&self) -> DeviceOptions {
        self.universe.iter().fold(DeviceOptions::from_env(), |options, all| options.communicator(&all.world()))
    }

    /// Picks the rank that prints the outcome: the first with the greatest `weight`. Returns whether this is that rank,
    /// and that rank's exit `status`.
    pub fn settle(&self, weight: u8, status: u8) -> (bool, u8) {
        use sumfact::mpi::traits::{Communicator, CommunicatorCollectives};
        let Some(world) = self.universe.as_ref().map(|universe| universe.world()) else { return (true, status) };
        let mut all = vec![[0; 2]; world.size() as usize];
        world.all_gather_into(&[weight, status][..], all.as_flattened_mut());
        let first = (1..all.len()).fold(0, |best, rank| if all[rank][0] > all[best][0] { rank } else { best });
        (first == world.rank() as usize, all[first][1])
    }
}

#[cfg(not(feature = "mpi"))]
impl World {
    fn start() -> (Self, usize) {
        (Self::default(), 1)
    }

    pub fn options(&self) -> DeviceOptions {
        DeviceOptions::from_env()
    }

    pub fn settle(&self, _: u8, status: u8) -> (bool, u8) {
        (true, status)
    }
}
