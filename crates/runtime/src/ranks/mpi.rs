//! The transport over MPI.
//!
//! No call waits blindly. Each is numbered, and a rank that ends tells the others how many calls it has made. So one
//! that waits in a later call knows that it would wait for ever, and fails instead.
//!
//! Contract: MPI is entered only from a thread that may enter it, and never after it is finalised. A buffer that a
//! request may still use is neither moved, touched nor freed: it is leaked if the request is given up. MPI's own
//! errors end the job, so no status is checked.
#![allow(unsafe_code)]

mod petsc;

use super::{AlgebraicSolver, Message, NodalMatrix, Ranks, Reduce, Transport};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::{AsRaw, Communicator, Destination, Source};
use mpi::{Threading, ffi};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, PoisonError, TryLockError};
use std::thread::{self, ThreadId};
use sumfact_core::{Result, bail, ensure};

const DATA: i32 = 0;
const FAREWELL: i32 = 1;

/// What a rank sends when it ends: [its number of calls, 1 if it abandoned requests]; and that rank's number.
type Farewell = ([u64; 2], i32);

/// The [`Transport`] over a duplicate of the user's communicator.
struct Mpi {
    /// The only thread that may enter MPI, unless all may.
    thread: Option<ThreadId>,
    state: Mutex<MpiState>,
}

/// The communicator, and what is known of how far each rank has got.
struct MpiState {
    communicator: ManuallyDrop<SimpleCommunicator>,
    /// The number of calls that are complete.
    calls: u64,
    ended: Vec<Farewell>,
    /// Whether requests were given up.
    abandoned: bool,
}

// SAFETY: a communicator is a handle that is valid on any thread, and `Mpi::may_enter` guards each use.
unsafe impl Send for MpiState {}

impl Ranks {
    /// Takes the ranks of a duplicate of `communicator`.
    pub fn of(communicator: &impl Communicator) -> Self {
        if communicator.size() == 1 {
            return Self::default();
        }
        let node = communicator.split_shared(communicator.rank());
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mut cores = DefaultHasher::new();
        status.lines().find(|line| line.starts_with("Cpus_allowed:")).hash(&mut cores);
        let alike = node.split_by_color(Color::with_value((cores.finish() >> 33) as i32));
        let thread = (mpi::environment::threading_support() != Threading::Multiple).then(|| thread::current().id());
        let own = ManuallyDrop::new(communicator.duplicate());
        // SAFETY: both handles are valid.
        unsafe { ffi::MPI_Comm_set_errhandler(own.as_raw(), ffi::RSMPI_ERRORS_ARE_FATAL) };
        let state = Mutex::new(MpiState { communicator: own, calls: 0, ended: Vec::new(), abandoned: false });
        Self {
            rank: communicator.rank() as usize,
            count: communicator.size() as usize,
            on_node: node.rank() as usize,
            node_count: node.size() as usize,
            sharing_cores: alike.map_or(1, |alike| alike.size() as usize),
            transport: Some(Arc::new(Mpi { thread, state })),
        }
    }
}

impl Mpi {
    fn may_enter(&self) -> Result<()> {
        ensure!(
            self.thread.is_none_or(|only| only == thread::current().id()),
            Argument,
            "only the thread that gave the communicator may use a divided mesh; use that thread, or initialise MPI \
             with Threading::Multiple"
        );
        let mut finalised = 0;
        // SAFETY: this function may be called at any time.
        unsafe { ffi::MPI_Finalized(&mut finalised) };
        ensure!(finalised == 0, Argument, "MPI has been finalised; keep its universe for as long as the device");
        Ok(())
    }

    /// Has `start` make requests on `buffers`, runs `meanwhile`, and returns the buffers once all are complete.
    fn call<B>(
        &self,
        buffers: B,
        start: impl FnOnce(&mut B, ffi::MPI_Comm) -> Vec<ffi::MPI_Request>,
        meanwhile: &mut dyn FnMut() -> Result<()>,
    ) -> Result<B> {
        self.may_enter()?;
        let mut state = match self.state.try_lock() {
            Ok(state) => state,
            Err(TryLockError::Poisoned(_)) => bail!(Argument, "a panic has broken off an exchange between the ranks"),
            Err(_) => bail!(Argument, "two threads are using a divided mesh at once; all ranks must keep one order"),
        };
        state.ensure_all_follow()?;
        let (mut buffers, mut is_complete) = (ManuallyDrop::new(buffers), 0);
        let mut requests = start(&mut buffers, state.communicator.as_raw());
        state.abandoned = true;
        let result = meanwhile();
        loop {
            // SAFETY: the requests are active or null, and their buffers are alive.
            unsafe {
                ffi::MPI_Testall(
                    requests.len() as i32,
                    requests.as_mut_ptr(),
                    &mut is_complete,
                    ffi::RSMPI_STATUSES_IGNORE,
                )
            };
            if is_complete != 0 {
                break;
            }
            let news = state.communicator.any_process().immediate_matched_probe_with_tag(FAREWELL);
            state.ended.extend(news.map(hear));
            if let Err(ended) = state.ensure_all_follow() {
                return result.and(Err(ended));
            }
        }
        (state.calls, state.abandoned) = (state.calls + 1, false);
        let buffers = ManuallyDrop::into_inner(buffers);
        result.map(|()| buffers)
    }
}

impl MpiState {
    /// Checks that no rank has ended before the next call.
    fn ensure_all_follow(&self) -> Result<()> {
        match self.ended.iter().min() {
            Some(&([calls, _], rank)) if calls <= self.calls => {
                bail!(Peer, "rank {rank} has ended while this one still needed it; see what it reports")
            }
            _ => Ok(()),
        }
    }
}

/// Receives the farewell that a probe has found.
fn hear((message, status): (mpi::point_to_point::Message, mpi::point_to_point::Status)) -> Farewell {
    let mut numbers = [0; 2];
    message.matched_receive_into(&mut numbers[..]);
    (numbers, status.source_rank())
}

/// Returns the request that `start` makes.
fn request(start: impl FnOnce(&mut ffi::MPI_Request) -> i32) -> ffi::MPI_Request {
    // SAFETY: it is a constant.
    let mut request = unsafe { ffi::RSMPI_REQUEST_NULL };
    start(&mut request);
    request
}

/// The most numbers in one message, which MPI counts in 32 bits.
const LONGEST: usize = 1 << 30;

impl Transport for Mpi {
    fn reduce(&self, values: &mut [f64], how: Reduce) -> Result<()> {
        let start = |[from, to]: &mut [Vec<f64>; 2], communicator| {
            // SAFETY: both pieces have this length, and `call` keeps them until the request is complete.
            let start = |(from, to): (&[f64], &mut [f64])| unsafe {
                let (len, from, to) = (from.len() as i32, from.as_ptr().cast(), to.as_mut_ptr().cast());
                let how = if matches!(how, Reduce::Sum) { ffi::RSMPI_SUM } else { ffi::RSMPI_MIN };
                request(|new| ffi::MPI_Iallreduce(from, to, len, ffi::RSMPI_DOUBLE, how, communicator, new))
            };
            from.chunks(LONGEST).zip(to.chunks_mut(LONGEST)).map(start).collect()
        };
        self.call([values.to_vec(), values.to_vec()], start, &mut super::idle)
            .map(|[_, all]| values.copy_from_slice(&all))
    }

    fn exchange(
        &self,
        sends: Vec<Message>,
        receives: Vec<Message>,
        meanwhile: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Vec<Message>> {
        let start = |buffers: &mut [Vec<Message>; 2], communicator| {
            let mut requests = Vec::new();
            for (messages, is_sent) in buffers.iter_mut().zip([false, true]) {
                for (rank, bytes) in messages {
                    requests.extend(bytes.chunks_mut(LONGEST).map(|piece| {
                        let (data, len, rank) = (piece.as_mut_ptr().cast(), piece.len() as i32, *rank as i32);
                        // SAFETY: the piece has this length, and `call` keeps it until the request is complete.
                        request(|new| unsafe {
                            if is_sent {
                                ffi::MPI_Isend(data, len, ffi::RSMPI_UINT8_T, rank, DATA, communicator, new)
                            } else {
                                ffi::MPI_Irecv(data, len, ffi::RSMPI_UINT8_T, rank, DATA, communicator, new)
                            }
                        })
                    }));
                }
            }
            requests
        };
        self.call([receives, sends], start, meanwhile).map(|[received, _]| received)
    }

    fn algebraic_solver(
        self: Arc<Self>,
        matrix: NodalMatrix,
        points: Option<&[f64]>,
        options: &str,
    ) -> Result<Box<dyn AlgebraicSolver>> {
        Ok(Box::new(petsc::Petsc::new(self, matrix, points, options)?))
    }
}

impl Drop for Mpi {
    /// Tells the others that this rank has ended, and waits until they have too.
    fn drop(&mut self) {
        if self.may_enter().is_err() {
            return;
        }
        let MpiState { communicator, calls, ended, abandoned } =
            self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
        let farewell = [*calls, u64::from(*abandoned)];
        mpi::request::scope(|scope| {
            let others = (0..communicator.size()).filter(|&rank| rank != communicator.rank());
            let tell =
                |rank| communicator.process_at_rank(rank).immediate_send_with_tag(scope, &farewell[..], FAREWELL);
            let sent: Vec<_> = others.map(tell).collect();
            while ended.len() < sent.len() {
                ended.push(hear(communicator.any_process().matched_probe_with_tag(FAREWELL)));
            }
            sent.into_iter().for_each(|request| request.wait_without_status());
        });
        // Otherwise messages may be left over, which must not reach a later communicator in this one's place.
        if ended.iter().all(|other| other.0 == [*calls, 0]) && !*abandoned {
            // SAFETY: it has no requests, and is not used again.
            unsafe { ManuallyDrop::drop(communicator) }
        }
    }
}
