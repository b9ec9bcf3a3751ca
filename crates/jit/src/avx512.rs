//! Turns the instructions that are picked for AVX2 into those of AVX-512, and says what the mask registers hold.

use crate::assembler::Instruction;
use crate::assembler::Operand::{Immediate, Mask};
use iced_x86::Code::{self, *};
use iced_x86::Register;

/// The lanes of the latest comparison or blend.
const LANES: Register = Register::K1;
/// The 32-bit words of each quad after the first, for a gather.
pub(crate) const QUADS: [Register; 3] = [Register::K2, Register::K3, Register::K4];

/// Returns the instructions that do the same on 512 bits.
pub(crate) fn widen(code: Vec<Instruction>) -> Vec<Instruction> {
    // The vector register whose top bits are still in `LANES`.
    let (mut wide, mut source, lanes) = (Vec::with_capacity(code.len()), None, Some(Mask(LANES)));
    for Instruction { code, operands: [result, a, b, c], mask } in code {
        let mut push = |code, operands, mask| wide.push(Instruction { code, operands, mask });
        let pick = |single, double| {
            if matches!(code, VEX_Vcmpps_ymm_ymm_ymmm256_imm8 | VEX_Vblendvps_ymm_ymm_ymmm256_ymm) {
                single
            } else {
                double
            }
        };
        match code {
            VEX_Vcmpps_ymm_ymm_ymmm256_imm8 | VEX_Vcmppd_ymm_ymm_ymmm256_imm8 => {
                let compare =
                    pick(EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae);
                push(compare, [lanes, a, b, c], mask);
                push(pick(EVEX_Vpmovm2d_zmm_kr, EVEX_Vpmovm2q_zmm_kr), [result, lanes, None, None], mask);
                source = None;
            }
            VEX_Vblendvps_ymm_ymm_ymmm256_ymm | VEX_Vblendvpd_ymm_ymm_ymmm256_ymm => {
                if std::mem::replace(&mut source, c) != c {
                    push(pick(EVEX_Vpmovd2m_kr_zmm, EVEX_Vpmovq2m_kr_zmm), [lanes, c, None, None], mask);
                }
                let blend = pick(EVEX_Vblendmps_zmm_k1z_zmm_zmmm512b32, EVEX_Vblendmpd_zmm_k1z_zmm_zmmm512b64);
                push(blend, [result, a, b, None], LANES);
            }
            // It is only asked for all ones.
            VEX_Vpcmpeqd_ymm_ymm_ymmm256 => {
                push(EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8, [result, a, b, Some(Immediate(0xff))], mask);
            }
            _ => push(wider(code), [result, a, b, c], mask),
        }
        source.take_if(|source| result.and_then(|it| it.register()) == source.register());
    }
    wide
}

/// Returns the code that takes the same operands.
fn wider(code: Code) -> Code {
    match code {
        VEX_Vmovups_ymm_ymmm256 => EVEX_Vmovups_zmm_k1z_zmmm512,
        VEX_Vmovups_ymmm256_ymm => EVEX_Vmovups_zmmm512_k1z_zmm,
        VEX_Vandps_ymm_ymm_ymmm256 => EVEX_Vandps_zmm_k1z_zmm_zmmm512b32,
        VEX_Vandnps_ymm_ymm_ymmm256 => EVEX_Vandnps_zmm_k1z_zmm_zmmm512b32,
        VEX_Vxorps_ymm_ymm_ymmm256 => EVEX_Vxorps_zmm_k1z_zmm_zmmm512b32,
        VEX_Vaddps_ymm_ymm_ymmm256 => EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vaddpd_ymm_ymm_ymmm256 => EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er,
        VEX_Vsubps_ymm_ymm_ymmm256 => EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vsubpd_ymm_ymm_ymmm256 => EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er,
        VEX_Vmulps_ymm_ymm_ymmm256 => EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vmulpd_ymm_ymm_ymmm256 => EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er,
        VEX_Vdivps_ymm_ymm_ymmm256 => EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vdivpd_ymm_ymm_ymmm256 => EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er,
        VEX_Vminps_ymm_ymm_ymmm256 => EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae,
        VEX_Vminpd_ymm_ymm_ymmm256 => EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae,
        VEX_Vmaxps_ymm_ymm_ymmm256 => EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae,
        VEX_Vmaxpd_ymm_ymm_ymmm256 => EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae,
        VEX_Vsqrtps_ymm_ymmm256 => EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er,
        VEX_Vsqrtpd_ymm_ymmm256 => EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er,
        VEX_Vroundps_ymm_ymmm256_imm8 => EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae,
        VEX_Vroundpd_ymm_ymmm256_imm8 => EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae,
        VEX_Vfmadd132ps_ymm_ymm_ymmm256 => EVEX_Vfmadd132ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfmadd132pd_ymm_ymm_ymmm256 => EVEX_Vfmadd132pd_zmm_k1z_zmm_zmmm512b64_er,
        VEX_Vfmadd213ps_ymm_ymm_ymmm256 => EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfmadd213pd_ymm_ymm_ymmm256 => EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er,
        VEX_Vfmadd231ps_ymm_ymm_ymmm256 => EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfmadd231pd_ymm_ymm_ymmm256 => EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er,
        VEX_Vfmsub132ps_ymm_ymm_ymmm256 => EVEX_Vfmsub132ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfmsub132pd_ymm_ymm_ymmm256 => EVEX_Vfmsub132pd_zmm_k1z_zmm_zmmm512b64_er,
        VEX_Vfmsub213ps_ymm_ymm_ymmm256 => EVEX_Vfmsub213ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfmsub213pd_ymm_ymm_ymmm256 => EVEX_Vfmsub213pd_zmm_k1z_zmm_zmmm512b64_er,
        VEX_Vfmsub231ps_ymm_ymm_ymmm256 => EVEX_Vfmsub231ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfmsub231pd_ymm_ymm_ymmm256 => EVEX_Vfmsub231pd_zmm_k1z_zmm_zmmm512b64_er,
        VEX_Vfnmadd132ps_ymm_ymm_ymmm256 => EVEX_Vfnmadd132ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfnmadd132pd_ymm_ymm_ymmm256 => EVEX_Vfnmadd132pd_zmm_k1z_zmm_zmmm512b64_er,
        VEX_Vfnmadd213ps_ymm_ymm_ymmm256 => EVEX_Vfnmadd213ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfnmadd213pd_ymm_ymm_ymmm256 => EVEX_Vfnmadd213pd_zmm_k1z_zmm_zmmm512b64_er,
        VEX_Vfnmadd231ps_ymm_ymm_ymmm256 => EVEX_Vfnmadd231ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfnmadd231pd_ymm_ymm_ymmm256 => EVEX_Vfnmadd231pd_zmm_k1z_zmm_zmmm512b64_er,
        VEX_Vshufps_ymm_ymm_ymmm256_imm8 => EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8,
        VEX_Vunpcklps_ymm_ymm_ymmm256 => EVEX_Vunpcklps_zmm_k1z_zmm_zmmm512b32,
        VEX_Vunpcklpd_ymm_ymm_ymmm256 => EVEX_Vunpcklpd_zmm_k1z_zmm_zmmm512b64,
        VEX_Vunpckhps_ymm_ymm_ymmm256 => EVEX_Vunpckhps_zmm_k1z_zmm_zmmm512b32,
        VEX_Vunpckhpd_ymm_ymm_ymmm256 => EVEX_Vunpckhpd_zmm_k1z_zmm_zmmm512b64,
        VEX_Vpermilps_ymm_ymmm256_imm8 => EVEX_Vpermilps_zmm_k1z_zmmm512b32_imm8,
        VEX_Vextractf128_xmmm128_ymm_imm8 => EVEX_Vextractf32x4_xmmm128_k1z_zmm_imm8,
        VEX_Vpslld_ymm_ymm_imm8 => EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8,
        VEX_Vpsllq_ymm_ymm_imm8 => EVEX_Vpsllq_zmm_k1z_zmmm512b64_imm8,
        VEX_Vbroadcastss_ymm_m32 => EVEX_Vbroadcastss_zmm_k1z_xmmm32,
        VEX_Vbroadcastsd_ymm_m64 => EVEX_Vbroadcastf32x2_zmm_k1z_xmmm64,
        VEX_Vbroadcastf128_ymm_m128 => EVEX_Vbroadcastf32x4_zmm_k1z_m128,
        VEX_Vpmovzxbd_ymm_xmmm64 => EVEX_Vpmovzxbd_zmm_k1z_xmmm128,
        VEX_Vpmovzxbq_ymm_xmmm32 => EVEX_Vpmovzxbq_zmm_k1z_xmmm64,
        // The rest act on a single quad, or only AVX-512 has them.
        _ => code,
    }
}
