//! Finds vendor libraries and opens them at run time.
#![allow(unsafe_code)]

use std::error::Error as _;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::{env, fs};
use sumfact_core::{Result, bail, error};

/// Where to look for the vendors' libraries. The default is the system loader's path alone.
#[derive(Clone, Debug, Default)]
pub struct LibrarySearch {
    /// Folders that hold libraries, tried before the loader's path.
    pub folders: Vec<PathBuf>,
    /// Toolkits, conda prefixes, Python environments and folders of Python packages, tried after it.
    pub prefixes: Vec<PathBuf>,
}

impl LibrarySearch {
    /// Takes the folders from `SUMFACT_LIBRARY_PATH`, and the prefixes from the vendors' and Python's variables, the
    /// parents of the folders on `PATH`, and the usual places of installation.
    pub fn from_env() -> Self {
        let paths = |name: &str| -> Vec<PathBuf> {
            env::split_paths(&env::var_os(name).unwrap_or_default()).filter(|path| path != Path::new("")).collect()
        };
        let named = ["CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "HIP_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH"];
        let mut prefixes = named.map(paths).concat();
        let bins = paths("PATH").into_iter().filter(|bin| bin.is_absolute());
        prefixes.extend(bins.filter_map(|bin| bin.parent().map(Into::into)));
        prefixes.extend(paths("HOME").iter().map(|home| home.join(".local")));
        prefixes.extend(["/usr/local/cuda", "/opt/cuda", "/opt/rocm"].map(PathBuf::from));
        Self { folders: paths("SUMFACT_LIBRARY_PATH"), prefixes }
    }

    /// Looks among the wheels in these folders of Python packages before the loader's path. Other packages there load
    /// the same libraries, and a process must not have two copies of HIP.
    pub fn add_wheels(&mut self, sites: &[PathBuf]) {
        self.folders.extend(sites.iter().flat_map(|site| wheel_folders(site)).filter(|folder| folder.is_dir()));
    }

    /// Returns the path of a library that the process has loaded already, by the start of its name. Linux alone tells.
    pub fn loaded(name: &str) -> Option<PathBuf> {
        let maps = fs::read_to_string("/proc/self/maps").ok()?;
        let mut paths = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
        paths.find(|path| path.file_name().is_some_and(|file| file.to_string_lossy().starts_with(name))).map(Into::into)
    }

    /// Opens the first library that `accept` takes. In each place, the earlier of the `names` is preferred.
    ///
    /// # Errors
    /// `Unavailable`, with why each library that exists was passed over, and the `remedy`.
    pub fn open<T>(&self, names: &[&str], remedy: &str, accept: impl Fn(Library) -> Result<T>) -> Result<T> {
        let loader = PathBuf::new();
        let below = self.prefixes.iter().flat_map(|prefix| library_folders(prefix));
        let mut trouble = Vec::new();
        for folder in self.folders.iter().cloned().chain([loader]).chain(below) {
            for (name, path) in names.iter().map(|name| (name, folder.join(name))) {
                // SAFETY: loading runs a library's initialisers, and a vendor's have no preconditions.
                let reason = match unsafe { libloading::Library::new(path.as_os_str()) } {
                    Ok(library) => {
                        // The loader also answers with a library that the program has opened from anywhere.
                        let path = if path == Path::new(name) { Self::loaded(name).unwrap_or(path) } else { path };
                        match accept(Library { library: ManuallyDrop::new(library), path: path.clone() }) {
                            Ok(accepted) => return Ok(accepted),
                            Err(error) => format!("{}: {error}", path.display()),
                        }
                    }
                    Err(error) => error.source().map_or(error.to_string(), ToString::to_string),
                };
                if !reason.contains(&format!("{name}: cannot open shared object")) && !trouble.contains(&reason) {
                    trouble.push(reason);
                }
            }
        }
        let cause =
            if trouble.is_empty() { format!("{} was not found", names.join(" or ")) } else { trouble.join("; ") };
        bail!(Unavailable, "{cause}; {remedy}, or name the library's folder in SUMFACT_LIBRARY_PATH")
    }
}

/// Lists the folders under a prefix where a toolkit, a conda package or a wheel puts its libraries.
fn library_folders(prefix: &Path) -> Vec<PathBuf> {
    let mut pythons: Vec<_> = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten().collect();
    pythons.retain(|entry| entry.file_name().to_string_lossy().starts_with("python3"));
    pythons.sort_by_key(fs::DirEntry::file_name);
    let sites =
        pythons.iter().flat_map(|python| ["site-packages", "dist-packages"].map(|site| python.path().join(site)));
    let wheels = sites.chain([prefix.into()]).flat_map(|site| wheel_folders(&site));
    let own = ["lib64", "lib", &format!("lib/{}-linux-gnu", env::consts::ARCH)].map(|folder| prefix.join(folder));
    own.into_iter().chain(wheels).filter(|folder| folder.is_dir()).collect()
}

/// Lists where the wheels of NVRTC 13, NVRTC 12 and ROCm put their libraries in a folder of Python packages.
fn wheel_folders(site: &Path) -> [PathBuf; 3] {
    ["nvidia/cu13", "nvidia/cuda_nvrtc", "_rocm_sdk_core"].map(|wheel| site.join(wheel).join("lib"))
}

/// Declares `Api`, a table of C functions that is filled from a [`Library`].
#[macro_export]
macro_rules! functions {
    ($(fn $name:ident($($arg:ident: $type:ty),* $(,)?) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($arg: $type),*) -> $result,)*
        }

        impl Api {
            /// # Safety
            /// The library's functions of these names have these types.
            pub unsafe fn new(library: &$crate::Library) -> sumfact_core::Result<Self> {
                // SAFETY: the caller vouches for the types.
                unsafe { Ok(Self { $($name: library.function(stringify!($name))?,)* }) }
            }
        }
    };
}

/// An open library. It is never closed, because vendors' libraries leave threads and exit handlers behind.
pub struct Library {
    library: ManuallyDrop<libloading::Library>,
    path: PathBuf,
}

impl Library {
    /// Returns a function, which stays valid for the life of the process.
    ///
    /// # Safety
    /// `F` is the function's pointer type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type.
        let symbol = unsafe { self.library.get::<F>(name) };
        symbol.map(|symbol| *symbol).map_err(|_| error!(Unavailable, "the function {name} is missing"))
    }

    /// Returns a search for the libraries that were installed together with this one.
    pub fn neighbours(&self) -> LibrarySearch {
        LibrarySearch { folders: self.path.parent().map(Into::into).into_iter().collect(), prefixes: Vec::new() }
    }
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn only_a_library_in_use_counts_as_loaded() {
    assert!(LibrarySearch::loaded("libc").is_some_and(|path| path.is_file()));
    assert_eq!(LibrarySearch::loaded("libamdhip64"), None);
}
