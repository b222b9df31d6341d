// The module gcfagg_ext._cpu_kernels.
#include "../bindings.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <vector>

#include "kernels.h"
#include "team.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace py = pybind11;
using namespace gcfagg;
using cpu::Kernels;

namespace {

using SearchTuple =
    std::tuple<int64_t, int64_t, int64_t, int64_t, Address, Address, Address, Address, Address>;

cpu::Search unpack_search(const SearchTuple& fields) {
  const auto& [query_count, point_count, width, k, queries, points, centre, distances, indices] = fields;
  return {query_count,
          point_count,
          width,
          k,
          pointer<float>(queries),
          pointer<float>(points),
          pointer<float>(centre),
          pointer<float>(distances),
          pointer<int64_t>(indices)};
}

using OperandTuple = std::tuple<Address, int64_t, int64_t, int64_t, int64_t>;
using OperationTuple = std::tuple<int, int64_t, std::vector<OperandTuple>, std::vector<double>>;
using PieceTuple = std::tuple<size_t, int64_t, int64_t>;
using Stage = std::vector<std::vector<PieceTuple>>;  // a list of shares, each a list of pieces

// Holds what a Schedule points to.
class Program {
 public:
  Program(const std::vector<OperationTuple>& operations, const std::vector<Stage>& stages) {
    for (const auto& [kind, units, operands, numbers] : operations) {
      cpu::Operation operation{static_cast<cpu::Kind>(kind), units, {}, {}};
      if (operands.size() > std::size(operation.operands) || numbers.size() > std::size(operation.numbers))
        throw py::value_error("an operation has too many arguments");
      std::transform(operands.begin(), operands.end(), operation.operands, [](const OperandTuple& fields) {
        const auto& [data, rows, columns, row_stride, column_stride] = fields;
        return cpu::Operand{pointer<void>(data), rows, columns, row_stride, column_stride};
      });
      std::copy(numbers.begin(), numbers.end(), operation.numbers);
      operations_.push_back(operation);
    }
    for (const Stage& stage : stages) {
      workers_ = std::max(workers_, static_cast<int>(stage.size()));
      for (const auto& share : stage) {
        auto& pieces = pieces_.emplace_back();
        for (const auto& [index, first, last] : share)
          pieces.push_back({&operations_.at(index), first, last});
        shares_.push_back(
            {pieces.data(), static_cast<int64_t>(pieces.size()), static_cast<int64_t>(stage.size()), 0});
      }
    }
  }

  cpu::Schedule schedule() { return {shares_.data(), static_cast<int64_t>(shares_.size()), workers_}; }

 private:
  std::vector<cpu::Operation> operations_;
  std::vector<std::vector<cpu::Piece>> pieces_;
  std::vector<cpu::Share> shares_;
  int workers_ = 1;
};

// Every instruction set that was built, best first, with its kernels or None if this processor lacks it.
py::dict instruction_sets() {
  py::dict sets;
  const auto add = [&](const char* name, const Kernels& kernels, bool supported) {
    sets[name] = supported ? py::cast(&kernels, py::return_value_policy::reference) : py::none();
  };
#ifdef GCFAGG_X86
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  add("avx512", cpu::avx512, has_avx2 && __builtin_cpu_supports("avx512f"));
  add("avx2", cpu::avx2, has_avx2);
#endif
  add("baseline", cpu::baseline, true);
#ifdef GCFAGG_AVX2_WIDE
  add("avx2_wide", cpu::avx2_wide, has_avx2);
#endif
  return sets;
}

// Advises the OS to use huge pages, so that writing a large result takes 512 times fewer page faults.
void prefer_huge_pages([[maybe_unused]] Address address, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr Address kHugePage = 1 << 21;
  const Address first = (address + kHugePage - 1) & -kHugePage, end = (address + bytes) & -kHugePage;
  if (first < end) madvise(pointer<void>(first), end - first, MADV_HUGEPAGE);
#endif
}

}  // namespace

PYBIND11_MODULE(_cpu_kernels, module) {
  using WithoutGil = py::call_guard<py::gil_scoped_release>;
  py::class_<Program>(module, "Program", py::module_local());
  py::class_<Kernels>(module, "Kernels", py::module_local())
      .def(
          "structure_forward",
          [](const Kernels& kernels, const StructureTuple& structure, Address logits, Address dropped,
             int64_t dropped_width, int threads) {
            kernels.structure_forward(unpack(structure), pointer<float>(logits),
                                      {pointer<float>(dropped), dropped_width}, threads);
          },
          WithoutGil())
      .def(
          "structure_backward",
          [](const Kernels& kernels, const StructureTuple& structure, const MatrixTuple& gradient,
             Address entries, Address dropped, int64_t dropped_width, Address result, int threads) {
            kernels.structure_backward(unpack(structure), unpack(gradient), pointer<float>(entries),
                                       {pointer<float>(dropped), dropped_width}, pointer<float>(result),
                                       threads);
          },
          WithoutGil())
      .def("forward_workspace", [](const Kernels& kernels, const LossTuple& loss,
                                   int threads) { return kernels.forward_workspace(unpack(loss), threads); })
      .def("backward_workspace",
           [](const Kernels& kernels, const LossTuple& loss, Address kept, int threads) {
             return kernels.backward_workspace(unpack(loss), pointer<float>(kept), threads);
           })
      .def(
          "loss_forward",
          [](const Kernels& kernels, const LossTuple& loss, Address result, bool mean, Address kept,
             Address workspace, int threads) {
            kernels.loss_forward(unpack(loss), pointer<float>(result), mean, pointer<float>(kept),
                                 pointer<float>(workspace), threads);
          },
          WithoutGil())
      .def(
          "loss_backward",
          [](const Kernels& kernels, const LossTuple& loss, const LossGradientsTuple& gradients, bool mean,
             Address kept, Address workspace, int threads) {
            kernels.loss_backward(unpack(loss), unpack(gradients), mean, pointer<float>(kept),
                                  pointer<float>(workspace), threads);
          },
          WithoutGil())
      .def("neighbours_workspace",
           [](const Kernels& kernels, const SearchTuple& search, int threads) {
             return kernels.neighbours_workspace(unpack_search(search), threads);
           })
      .def(
          "neighbours",
          [](const Kernels& kernels, const SearchTuple& search, Address workspace, int threads) {
            kernels.neighbours(unpack_search(search), pointer<float>(workspace), threads);
          },
          WithoutGil())
      .def("program",
           [](const Kernels&, const std::vector<OperationTuple>& operations,
              const std::vector<Stage>& stages) { return std::make_unique<Program>(operations, stages); })
      .def(
          "take_steps",
          [](const Kernels& kernels, Program& program, int64_t first_step, int64_t steps) {
            kernels.take_steps(program.schedule(), first_step, steps);
          },
          WithoutGil());
  module.def("instruction_sets", instruction_sets);
  module.def("prefer_huge_pages", prefer_huge_pages);
  module.def("use_openmp", cpu::use_openmp);
}
