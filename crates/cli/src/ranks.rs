//! Running as one of several ranks: the first reports, and the first that fails says why.

use std::sync::LazyLock;
use sumfact::DeviceOptions;

/// The rank that a launcher such as `mpirun` or `srun` gave this process.
static LAUNCHED: LazyLock<Option<usize>> = LazyLock::new(|| {
    let rank = |name| std::env::var(name).ok()?.parse().ok();
    ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"].into_iter().find_map(rank)
});

/// Returns this process's rank. A build without MPI is always the first.
pub fn rank() -> usize {
    LAUNCHED.filter(|_| cfg!(feature = "mpi")).unwrap_or(0)
}

/// All processes of the command. The default is this one alone.
#[derive(Default)]
pub struct World {
    #[cfg(feature = "mpi")]
    universe: Option<sumfact::mpi::environment::Universe>,
}

#[cfg(feature = "mpi")]
impl World {
    /// Starts MPI if a launcher started the command.
    pub fn join() -> Self {
        let started = LAUNCHED.and_then(|_| sumfact::mpi::initialize_with_threading(sumfact::mpi::Threading::Funneled));
        Self { universe: started.map(|pair| pair.0) }
    }

    pub fn options(&self) -> DeviceOptions {
        self.universe.iter().fold(DeviceOptions::from_env(), |options, all| options.communicator(&all.world()))
    }

    /// Returns whether this is the first rank with the greatest `weight`, and the exit `status` of that one.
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
    pub fn join() -> Self {
        if *LAUNCHED == Some(1) {
            crate::terminal::notice(
                "this build has no MPI, so each rank does all the work; build with `--features mpi`",
            );
        }
        Self::default()
    }

    pub fn options(&self) -> DeviceOptions {
        DeviceOptions::from_env()
    }

    pub fn settle(&self, _: u8, status: u8) -> (bool, u8) {
        (true, status)
    }
}
