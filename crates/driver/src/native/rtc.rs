//! The run-time compilers, NVRTC and hipRTC, whose functions differ only in name.
#![allow(unsafe_code)]

use super::{Pointer, Status, text};
use crate::{Library, compile_error};
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{null, null_mut};
use sumfact_core::{Result, ensure, error};

type Strings = *const *const c_char;

/// The two functions that give the size and the bytes of one of a program's results.
type ResultGetters =
    (unsafe extern "C" fn(Pointer, *mut usize) -> Status, unsafe extern "C" fn(Pointer, *mut u8) -> Status);

/// A run-time compiler, set to one architecture. It needs no device.
pub struct Rtc {
    /// What every compilation gets, separated by spaces.
    pub options: String,
    create: unsafe extern "C" fn(*mut Pointer, *const c_char, *const c_char, c_int, Strings, Strings) -> Status,
    compile: unsafe extern "C" fn(Pointer, c_int, Strings) -> Status,
    destroy: unsafe extern "C" fn(*mut Pointer) -> Status,
    describe: unsafe extern "C" fn(Status) -> *const c_char,
    log: ResultGetters,
    binary: ResultGetters,
}

/// A compilation, with what each kernel needs of the device.
pub struct CompilerReport {
    /// What the device loads.
    pub binary: Vec<u8>,
    /// The compiler's messages.
    pub log: String,
    /// The kernels by name.
    pub kernels: BTreeMap<String, Resources>,
}

/// What a kernel needs of the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resources {
    /// The 32-bit registers of a thread.
    pub registers: usize,
    /// The bytes that a thread moves out of registers for lack of them.
    pub spill_bytes: usize,
    /// A thread's private memory: spills, and arrays whose indices are not constants.
    pub stack_bytes: usize,
    /// A block's shared memory.
    pub shared_bytes: usize,
}

impl Rtc {
    /// Takes the functions that start with `prefix`. The binary is what `{prefix}Get{output}` gives.
    ///
    /// # Safety
    /// The library is NVRTC or hipRTC.
    pub unsafe fn new(library: &Library, prefix: &str, output: &str, options: String) -> Result<Self> {
        let name = |name: &str| format!("{prefix}{name}");
        // SAFETY: both libraries declare the functions with these types.
        unsafe {
            let pair = |what: &str| -> Result<ResultGetters> {
                let getter = name(&format!("Get{what}"));
                Ok((library.function(&format!("{getter}Size"))?, library.function(&getter)?))
            };
            Ok(Self {
                options,
                create: library.function(&name("CreateProgram"))?,
                compile: library.function(&name("CompileProgram"))?,
                destroy: library.function(&name("DestroyProgram"))?,
                describe: library.function(&name("GetErrorString"))?,
                log: pair("ProgramLog")?,
                binary: pair(output)?,
            })
        }
    }

    /// Compiles with the `option` that logs what kernels need. Each one's part starts with `heading` and its name.
    pub fn report(
        &self,
        source: &str,
        option: &str,
        heading: &str,
        parse: fn(&str) -> Option<Resources>,
    ) -> Result<CompilerReport> {
        let kernel = |part: &str| {
            let name = part.split(|c: char| !c.is_alphanumeric() && c != '_').next()?;
            Some((name.to_owned(), parse(part)?))
        };
        let (binary, log) = self.compile(source, Some(option))?;
        let kernels: BTreeMap<_, _> = log.split(heading).skip(1).map(kernel).collect::<Option<_>>().unwrap_or_default();
        ensure!(!kernels.is_empty(), Device, "the compiler's log gives no resources:\n{log}");
        Ok(CompilerReport { binary, log, kernels })
    }

    /// Compiles a complete source, perhaps with one more `option`. Returns the binary and the log.
    pub(super) fn compile(&self, source: &str, option: Option<&str>) -> Result<(Vec<u8>, String)> {
        let c_string =
            |text: &str| CString::new(text).map_err(|_| error!(Argument, "a kernel's text holds a zero byte"));
        let source = c_string(source)?;
        let options = self.options.split_whitespace().chain(option).map(c_string).collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the strings outlive the calls, each output gets the room that it asks for, and the program is used
        // only between its creation and its destruction.
        unsafe {
            let describe = |status| CStr::from_ptr((self.describe)(status)).to_string_lossy();
            let status = (self.create)(&mut program, source.as_ptr(), c"sumfact.cu".as_ptr(), 0, null(), null());
            ensure!(status == 0, Device, "cannot start the kernel compiler: {}", describe(status));
            let read = |(size, get): ResultGetters| {
                let mut length = 0;
                (size(program, &mut length) == 0 && length > 0).then_some(())?;
                // One spare byte, for a terminator that the size may leave out.
                let mut bytes = vec![0; length + 1];
                (get(program, bytes.as_mut_ptr()) == 0).then_some(())?;
                bytes.truncate(length);
                Some(bytes)
            };
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let log = text(&read(self.log).unwrap_or_default());
            let result = match (status == 0).then(|| read(self.binary)) {
                Some(Some(binary)) => Ok((binary, log)),
                Some(None) => Err(compile_error("the compiler gave no binary", &log)),
                None => Err(compile_error(describe(status), &log)),
            };
            (self.destroy)(&mut program);
            result
        }
    }
}
