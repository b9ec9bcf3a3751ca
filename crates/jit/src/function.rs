//! Machine code in executable memory, and the call into it.
//!
//! Contract: a [`Function`] exists only where the processor has the instructions of its [`Width`]. Its code follows
//! the System V convention, takes the address of a [`Frame`], and is never writable and executable at once.
#![allow(unsafe_code, reason = "the module states its contract")]

use crate::Width;
use memmap2::{Mmap, MmapMut};
use std::mem::MaybeUninit;
use std::sync::LazyLock;

/// The words at the start of a frame: the arguments, and room for the code's own use.
pub(crate) const WORDS: usize = 128;
/// The bytes that follow them, for values that find no register.
const SPILLS: usize = 1 << 16;
/// So many leave a frame within one page, which spares each call the probes of the stack.
const FEW_SPILLS: usize = 2816;

pub(crate) type Words = [MaybeUninit<usize>; WORDS];

/// The memory that one call has to itself.
#[repr(C, align(64))]
struct Frame<const SPILLS: usize> {
    words: Words,
    spills: MaybeUninit<[u8; SPILLS]>,
}

/// Finished machine code.
pub(crate) struct Function {
    code: Mmap,
    /// The bytes of the spills that it uses.
    spills: usize,
}

/// Says whether this processor and system can run generated code of a width.
pub(crate) fn can_run(width: Width) -> bool {
    const RETURN: u8 = 0xc3;
    static CAN_MAP: LazyLock<bool> = LazyLock::new(|| Function::new(&[RETURN], Width::Avx2, 0).is_some());
    has_instructions(width) && *CAN_MAP
}

#[cfg(target_arch = "x86_64")]
fn has_instructions(width: Width) -> bool {
    let has_avx512 = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq");
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && (width == Width::Avx2 || has_avx512)
}

#[cfg(not(target_arch = "x86_64"))]
fn has_instructions(_: Width) -> bool {
    false
}

impl Function {
    /// Makes code executable, if that is possible here.
    pub fn new(code: &[u8], width: Width, spills: usize) -> Option<Self> {
        (has_instructions(width) && spills <= SPILLS).then_some(())?;
        let mut pages = MmapMut::map_anon(code.len()).ok()?;
        pages.copy_from_slice(code);
        pages.make_exec().ok().map(|code| Self { code, spills })
    }

    /// Runs the code on a frame whose first words `fill` has written.
    ///
    /// # Safety
    /// They are the arguments that the code was made for, and it may touch all the memory that they lead it to.
    #[inline(always)]
    pub unsafe fn call(&self, fill: impl FnOnce(&mut Words)) {
        // SAFETY: passed on from the caller, and the frame has room for the spills.
        unsafe {
            if self.spills <= FEW_SPILLS { self.call_in::<FEW_SPILLS>(fill) } else { self.call_in::<SPILLS>(fill) }
        }
    }

    #[inline(never)]
    unsafe fn call_in<const SPILLS: usize>(&self, fill: impl FnOnce(&mut Words)) {
        let mut frame = MaybeUninit::<Frame<SPILLS>>::uninit();
        // SAFETY: no word needs a value.
        fill(unsafe { &mut (*frame.as_mut_ptr()).words });
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the module's contract, and the caller's word for the arguments.
        unsafe {
            type Code<F> = unsafe extern "sysv64" fn(*mut F);
            std::mem::transmute::<*const u8, Code<Frame<SPILLS>>>(self.code.as_ptr())(frame.as_mut_ptr());
        }
        #[cfg(not(target_arch = "x86_64"))]
        unreachable!("code at {:p} for another processor", self.code.as_ptr());
    }
}
