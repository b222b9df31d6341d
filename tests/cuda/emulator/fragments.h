// Which entry of a matrix each lane holds, as the PTX manual defines mma and ldmatrix. The kernels do not
// share these maps, and cute_comparison.cu compares them with CuTe's.
#pragma once

namespace emulator {

struct Position {
  int row;
  int column;
};

// `packed` is the number of elements in a register: 1 for m16n8k8 in TF32, 2 for m16n8k16 in half precision.
constexpr Position a_position(int lane, int element, int packed) {
  const int word = element / packed;
  return {lane / 4 + word % 2 * 8, (lane % 4 + word / 2 * 4) * packed + element % packed};
}

// B is taken as n x k, like A.
constexpr Position b_position(int lane, int element, int packed) {
  return {lane / 4, (lane % 4 + element / packed * 4) * packed + element % packed};
}

constexpr Position sum_position(int lane, int element) {
  return {lane / 4 + element / 2 * 8, lane % 4 * 2 + element % 2};
}

// ldmatrix.x4: a lane's register holds word `column` of the row that lane `row` pointed to.
constexpr Position loaded_position(int lane, int word) { return {word * 8 + lane / 4, lane % 4}; }

}  // namespace emulator
