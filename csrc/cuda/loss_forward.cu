#include "loss_forward_kernels.h"
#include "loss_launch.h"

namespace gcfagg::cuda {

void loss_forward(const Context& context, const Loss& problem, float* losses) {
  const Contrast loss = contrast(problem);
  const int terms = loss.term_count(), own = loss.own.size(), row_tiles = ceil_div(own, kTileRows);
  // As many as the partial sums allow, because blocks on the diagonal save nothing.
  const Shares bands = cut(loss.own, kTileRows, std::min(2 * multiprocessors(), kLanes));
  // Fewer blocks are no faster once they leave multiprocessors idle.
  const bool two_sided =
      loss.is_two_sided() && int64_t{terms} * bands.count * (bands.count + 1) / 2 >= multiprocessors();
  const Shares rows = two_sided ? bands : cut(loss.own, kTileRows, row_tiles);
  const Shares columns =
      two_sided ? bands : share_out({0, loss.samples}, kColumnUnit, int64_t{terms} * row_tiles);
  const LossForwardArguments arguments{loss,
                                       rows,
                                       columns,
                                       two_sided,
                                       partial_sums(context, terms, own, columns.count),
                                       context.workspace(int64_t{loss.view_count} * own),
                                       losses};
  with_math(context, problem.views.dtype, [&](auto math) {
    using Math = decltype(math);
    launch(context, loss_row_sums<Math>, int64_t{terms} * rows.count * columns.count,
           LossEngine<Math>::shared_bytes(loss.width > kLossSlab ? 2 : 1), arguments);
  });
  launch(context, loss_from_sums, ceil_div(own, kWarps), 0, arguments);
}

}  // namespace gcfagg::cuda
