// CuTe as an independent witness. The program compares the emulator's fragment maps with CuTe's layouts.
// The kernels are never run: the test compares their machine code, ours with CuTe's.
#include <cstdio>
#include <cute/tensor.hpp>

#include "../../csrc/cuda/ptx.h"
#include "emulator/fragments.h"

namespace ptx = gcfagg::cuda::ptx;
using Mma = cute::SM80_16x8x16_F32F16F16F32_TN;

#define PROBE(name, ...)                                                                                 \
  extern "C" __global__ void name(uint32_t* words, float* sums) {                                        \
    [[maybe_unused]] auto* row = reinterpret_cast<cute::uint128_t*>(ptx::shared_memory()) + threadIdx.x; \
    [[maybe_unused]] const uint32_t b0 = words[4], b1 = words[5];                                        \
    uint32_t a[4] = {words[0], words[1], words[2], words[3]};                                            \
    float c[4] = {sums[0], sums[1], sums[2], sums[3]};                                                   \
    __VA_ARGS__;                                                                                         \
    for (int i = 0; i < 4; ++i) words[i] = a[i], sums[i] = c[i];                                         \
  }

PROBE(our_mma, ptx::mma(c, a, b0, b1))
PROBE(cute_mma, Mma::fma(c[0], c[1], c[2], c[3], a[0], a[1], a[2], a[3], b0, b1, c[0], c[1], c[2], c[3]))
PROBE(our_swapped_operands, ptx::mma(c, a, b1, b0))
PROBE(our_load, ptx::load_matrices(a, row))
PROBE(cute_load, cute::SM75_U32x4_LDSM_N::copy(*row, a[0], a[1], a[2], a[3]))
PROBE(our_transposed_load, ptx::load_transposed_matrices(a, row))
PROBE(cute_transposed_load, cute::SM75_U16x8_LDSM_T::copy(*row, a[0], a[1], a[2], a[3]))
PROBE(our_copy, ptx::copy_async(row, words, true); ptx::await_copies())
PROBE(cute_copy,
      cute::SM80_CP_ASYNC_CACHEGLOBAL<cute::uint128_t>::copy(*reinterpret_cast<cute::uint128_t*>(words),
                                                             *row);
      cute::cp_async_wait<0>())
// CuTe leaves this conversion to CUDA's own header.
PROBE(our_pair, a[0] = ptx::to_float16_pair(c[0], c[1]))
PROBE(cute_pair, const __half2 pair = __floats2half2_rn(c[0], c[1]); memcpy(a, &pair, sizeof pair))

namespace {

int compared, different;

// CuTe numbers a matrix's entries down its columns.
template <typename Layout, typename Map>
void compare(Layout layout, int rows, Map position) {
  for (int lane = 0; lane < 32; ++lane) {
    for (int element = 0; element < cute::size<1>(layout); ++element, ++compared) {
      const emulator::Position ours = position(lane, element);
      different += layout(lane, element) != ours.row + rows * ours.column;
    }
  }
}

void compare_mma() {
  using Traits = cute::MMA_Traits<Mma>;
  compare(Traits::ALayout{}, 16, emulator::a_position);
  compare(Traits::BLayout{}, 8, emulator::b_position);
  compare(Traits::CLayout{}, 16, emulator::sum_position);
}

// CuTe maps both sides of a copy to bits.
template <typename Atom>
void compare_ldmatrix(bool transposed) {
  using Traits = cute::Copy_Traits<Atom>;
  for (int lane = 0; lane < 32; ++lane) {
    for (int element = 0; element < 8; ++element, ++compared) {
      const emulator::Position source = emulator::loaded_position(lane, element, transposed);
      different += typename Traits::DstLayout{}(lane, 16 * element) !=
                   typename Traits::SrcLayout{}(source.row, 16 * source.column);
    }
  }
}

}  // namespace

int main() {
  compare_mma();
  compare_ldmatrix<cute::SM75_U32x4_LDSM_N>(false);
  compare_ldmatrix<cute::SM75_U16x8_LDSM_T>(true);
  std::printf("%d compared, %d different\n", compared, different);
}
