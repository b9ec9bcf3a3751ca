//! SIMD vectors of each instruction set behind one trait.
//!
//! Contract: code that is generic over [`Lanes`] runs only inside that type's [`Lanes::enter`], which is called only
//! where the processor has its instructions. That is what makes the arithmetic here safe. It is all inlined into
//! `enter`, so it must not sit in a closure or function that is not `#[inline(always)]`.

use crate::{BatchContext, Isa};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// `f32` or `f64`.
pub trait Float:
    'static
    + Copy
    + Default
    + PartialOrd
    + Into<f64>
    + Send
    + Sync
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    /// Returns the nearest number.
    fn of(value: f64) -> Self;

    /// Returns the square root.
    fn root(self) -> Self;

    /// Flips the sign if the top bit of `entry` is set.
    fn signed_by(self, entry: u32) -> Self;

    /// Lists the instruction sets of this processor, the fastest first and the portable one last.
    fn instruction_sets() -> &'static [Isa<Self>];
}

/// A loop that is generic over the SIMD vector type, and is compiled once for each instruction set.
pub(crate) trait Routine {
    /// The arguments of a run.
    type Args<T: Float>;

    /// # Safety
    /// See the module's contract, and the implementation's own.
    unsafe fn run<V: Lanes>(args: &Self::Args<V::Scalar>, context: &mut BatchContext<'_, V::Scalar>);
}

/// A pointer to a [`Routine`] as compiled for one instruction set.
pub(crate) type RoutineFn<Args, T> = unsafe fn(&Args, &mut BatchContext<'_, T>);

/// A SIMD vector of `WIDTH` numbers.
pub(crate) trait Lanes:
    'static + Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    type Scalar: Float;
    const WIDTH: usize;

    fn splat(value: Self::Scalar) -> Self;

    /// Returns self·b + c.
    fn mul_add(self, b: Self, c: Self) -> Self;

    /// Returns c − self·b.
    fn neg_mul_add(self, b: Self, c: Self) -> Self;

    fn lanes(&mut self) -> &mut [Self::Scalar];

    /// Runs a routine with this type's instructions enabled.
    ///
    /// # Safety
    /// The processor has them, and the routine's own contract holds.
    unsafe fn enter<R: Routine>(args: &R::Args<Self::Scalar>, context: &mut BatchContext<'_, Self::Scalar>);

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(Self::Scalar::default())
    }
}

/// Defines a vector type. The operations work on `$native`, which is as large.
macro_rules! vector {
    (
        $(#[$features:meta])? $name:ident: [$scalar:ty; $width:literal] as $native:ty,
        $add:expr, $sub:expr, $mul:expr, $div:expr, |$a:ident, $b:ident, $c:ident| $mul_add:expr, $neg_mul_add:expr
    ) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(crate) struct $name($native);

        vector!(@operators $name: Add add $add, Sub sub $sub, Mul mul $mul, Div div $div);

        #[allow(unused_unsafe)]
        impl Lanes for $name {
            type Scalar = $scalar;
            const WIDTH: usize = $width;

            #[inline(always)]
            fn splat(value: $scalar) -> Self {
                // SAFETY: both are plain numbers of the same size.
                unsafe { std::mem::transmute::<[$scalar; $width], Self>([value; $width]) }
            }

            #[inline(always)]
            fn mul_add(self, Self($b): Self, Self($c): Self) -> Self {
                let $a = self.0;
                // SAFETY: the module's contract.
                Self(unsafe { $mul_add })
            }

            #[inline(always)]
            fn neg_mul_add(self, Self($b): Self, Self($c): Self) -> Self {
                let $a = self.0;
                // SAFETY: the module's contract.
                Self(unsafe { $neg_mul_add })
            }

            #[inline(always)]
            fn lanes(&mut self) -> &mut [$scalar] {
                // SAFETY: the vector is these numbers, and is aligned at least as they are.
                unsafe { &mut *std::ptr::from_mut(self).cast::<[$scalar; $width]>() }
            }

            $(#[$features])?
            unsafe fn enter<R: Routine>(args: &R::Args<$scalar>, context: &mut BatchContext<'_, $scalar>) {
                // An aligned local makes the whole frame aligned, so that no spilled vector straddles a cache line.
                std::hint::black_box(&mut std::mem::MaybeUninit::<Self>::uninit());
                // SAFETY: passed on from the caller.
                unsafe { R::run::<Self>(args, context) }
            }
        }
    };
    (@operators $name:ident: $($op:ident $method:ident $native:expr),+) => {$(
        impl $op for $name {
            type Output = Self;

            #[inline(always)]
            #[allow(unused_unsafe)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: the module's contract.
                Self(unsafe { $native(self.0, other.0) })
            }
        }
    )+};
}

/// Plain arrays of 128 bits, which the compiler maps to whatever the target has.
pub(crate) mod portable {
    use super::*;

    #[inline(always)]
    fn zip<T: Copy, const N: usize>(f: impl Fn(T, T) -> T) -> impl Fn([T; N], [T; N]) -> [T; N] {
        move |a, b| std::array::from_fn(|i| f(a[i], b[i]))
    }

    vector!(F64: [f64; 2] as [f64; 2], zip(Add::add), zip(Sub::sub), zip(Mul::mul), zip(Div::div),
        |a, b, c| (Self(a) * Self(b) + Self(c)).0, (Self(c) - Self(a) * Self(b)).0);
    vector!(F32: [f32; 4] as [f32; 4], zip(Add::add), zip(Sub::sub), zip(Mul::mul), zip(Div::div),
        |a, b, c| (Self(a) * Self(b) + Self(c)).0, (Self(c) - Self(a) * Self(b)).0);
}

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2 {
    use super::*;
    use std::arch::x86_64::*;

    vector!(#[target_feature(enable = "avx2,fma")] F64: [f64; 4] as __m256d,
        _mm256_add_pd, _mm256_sub_pd, _mm256_mul_pd, _mm256_div_pd,
        |a, b, c| _mm256_fmadd_pd(a, b, c), _mm256_fnmadd_pd(a, b, c));
    vector!(#[target_feature(enable = "avx2,fma")] F32: [f32; 8] as __m256,
        _mm256_add_ps, _mm256_sub_ps, _mm256_mul_ps, _mm256_div_ps,
        |a, b, c| _mm256_fmadd_ps(a, b, c), _mm256_fnmadd_ps(a, b, c));
}

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512 {
    use super::*;
    use std::arch::x86_64::*;

    vector!(#[target_feature(enable = "avx512f")] F64: [f64; 8] as __m512d,
        _mm512_add_pd, _mm512_sub_pd, _mm512_mul_pd, _mm512_div_pd,
        |a, b, c| _mm512_fmadd_pd(a, b, c), _mm512_fnmadd_pd(a, b, c));
    vector!(#[target_feature(enable = "avx512f")] F32: [f32; 16] as __m512,
        _mm512_add_ps, _mm512_sub_ps, _mm512_mul_ps, _mm512_div_ps,
        |a, b, c| _mm512_fmadd_ps(a, b, c), _mm512_fnmadd_ps(a, b, c));
}

#[cfg(target_arch = "aarch64")]
pub(crate) mod neon {
    use super::*;
    use std::arch::aarch64::*;

    vector!(#[target_feature(enable = "neon")] F64: [f64; 2] as float64x2_t,
        vaddq_f64, vsubq_f64, vmulq_f64, vdivq_f64, |a, b, c| vfmaq_f64(c, a, b), vfmsq_f64(c, a, b));
    vector!(#[target_feature(enable = "neon")] F32: [f32; 4] as float32x4_t,
        vaddq_f32, vsubq_f32, vmulq_f32, vdivq_f32, |a, b, c| vfmaq_f32(c, a, b), vfmsq_f32(c, a, b));
}

macro_rules! float {
    ($scalar:ident, $vector:ident, $bits:ty) => {
        impl Float for $scalar {
            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn root(self) -> Self {
                self.sqrt()
            }

            #[inline(always)]
            fn signed_by(self, entry: u32) -> Self {
                Self::from_bits(self.to_bits() ^ <$bits>::from(entry >> 31) << (<$bits>::BITS - 1))
            }

            #[inline(never)]
            fn instruction_sets() -> &'static [Isa<Self>] {
                static SETS: std::sync::LazyLock<Vec<Isa<$scalar>>> = std::sync::LazyLock::new(|| {
                    let mut sets = Vec::new();
                    #[cfg(target_arch = "x86_64")]
                    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
                        if is_x86_feature_detected!("avx512f") {
                            sets.push(Isa::specialized::<avx512::$vector>("AVX-512"));
                        }
                        sets.push(Isa::specialized::<avx2::$vector>("AVX2"));
                    }
                    #[cfg(target_arch = "aarch64")]
                    if std::arch::is_aarch64_feature_detected!("neon") {
                        sets.push(Isa::specialized::<neon::$vector>("NEON"));
                    }
                    sets.push(Isa::general::<portable::$vector>("portable"));
                    sets
                });
                &SETS
            }
        }
    };
}

float!(f64, F64, u64);
float!(f32, F32, u32);
