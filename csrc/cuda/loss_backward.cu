#include "gradient_sum_kernel.h"
#include "loss_launch.h"
#include "slope_kernel.h"

namespace gcfagg::cuda {
namespace {

struct Panels {
  Shares rows;
  Shares columns;
};

// A panel has up to two tiles for each multiprocessor, or more if their slopes still fit in 160 KiB of the
// cache. It is nearly square unless the own rows are too few.
Panels cut_into_panels(const Contrast& loss) {
  constexpr int kTile = kTileRows * kTileColumns, kCachedTiles = 160 * 1024 / (kTile * sizeof(float));
  const int entries = multiprocessors() * kTile * std::max(2, kCachedTiles / loss.term_count());
  const auto at_most = [](Range whole, int length) {
    return cut(whole, kTileRows, ceil_div(whole.size(), std::max(length / kTileRows, 1) * kTileRows));
  };
  const Shares rows = at_most(loss.own, static_cast<int>(std::sqrt(entries)));
  return {rows, loss.is_two_sided() ? rows : at_most({0, loss.samples}, entries / rows.length)};
}

int64_t tile_count(Range rows, Range columns) {
  return int64_t{ceil_div(rows.size(), kTileRows)} * ceil_div(columns.size(), kTileColumns);
}

int padded(int floats) { return ceil_div(floats, kRun) * kRun; }

// The first of `count` in a new workspace.
Array layers(const Context& context, int count, int rows, int columns) {
  float* data = context.workspace(int64_t{count} * rows * padded(columns));
  return Array({data, Dtype::float32, padded(columns), 1}, rows, columns);
}

// Allocates the partial sums of the gradients that are wanted: for the panels' rows, and for their columns.
void plan_feature_gradients(const Context& context, const Panels& panels, GradientSumArguments& sums) {
  const Contrast& loss = sums.loss;
  const bool of_views = sums.views.data, of_consensus = sums.consensus.data;
  const int first_view_pair = loss.pairs_of(0).begin;
  const Range pairs = {of_consensus ? 0 : first_view_pair, of_views ? loss.pair_count() : first_view_pair};
  sums.matrices = {of_views ? 0 : loss.view_count, loss.view_count + of_consensus};

  const auto partials = [&](Range of_pairs, Range samples, int others) -> PartialGradients {
    if (of_pairs.size() <= 0) return {};
    // Many panels get few shares, because each panel reads and writes every share again.
    const int64_t blocks = int64_t{of_pairs.size()} * ceil_div(loss.width, kLossSlab) *
                           ceil_div(samples.size(), kTileRows) * panels.rows.count;
    const int shares = share_out({0, others}, kColumnUnit, blocks).count;
    return {of_pairs, samples, shares, padded(loss.width),
            context.workspace(int64_t{of_pairs.size()} * shares * samples.size() * padded(loss.width))};
  };
  const Range terms = {pairs.begin, std::min(pairs.end, loss.term_count())};
  const Range mirrored_terms = {loss.is_symmetric() ? pairs.begin : loss.term_count(), pairs.end};
  sums.of_rows = partials(terms, loss.own, panels.columns.length);
  if (!loss.is_two_sided()) sums.of_columns = partials(mirrored_terms, {0, loss.samples}, panels.rows.length);
}

Sweep sweep(const PartialGradients& partials, Range samples, Range others, bool continues) {
  // Every share takes part, even an empty one, so that the first panel begins them all.
  const int length = cut(others, kColumnUnit, partials.shares).length;
  return {samples, {others, partials.shares, length}, continues, partials};
}

template <typename Math>
void launch_panel(const Context& context, const SlopeArguments& slopes, const GradientSumArguments& sums) {
  const Contrast& loss = slopes.loss;
  const Range rows = slopes.panel.rows, columns = slopes.panel.columns;
  launch(context, loss_slopes<Math>, tile_count(rows, columns) * slopes.terms.count,
         LossEngine<Math>::shared_bytes(2), slopes);

  const Sweep to_rows = sweep(sums.of_rows, rows, columns, columns.begin > 0);
  // A two-sided loss has one set of sums. Above the diagonal, a panel's columns are not among its rows, so
  // the sweeps cannot meet there. On the diagonal, the first sweep does all and the second is empty.
  const bool mirrors = loss.is_two_sided() && columns.begin > rows.begin;
  const Sweep to_columns =
      sweep(mirrors ? sums.of_rows : sums.of_columns, columns, rows, rows.begin > loss.own.begin);
  launch(context, loss_feature_gradient<Math>, to_rows.blocks(loss.width) + to_columns.blocks(loss.width),
         LossEngine<Math>::shared_bytes(0), {loss, slopes.panel, to_rows, to_columns});
}

}  // namespace

void loss_backward(const Context& context, const Loss& problem, const LossGradients& gradients) {
  const Backward loss = {contrast(problem), gradients.of_losses};
  const Panels panels = cut_into_panels(loss);
  GradientSumArguments sums = {};
  sums.loss = loss;
  sums.views = Array(gradients.views, problem.view_count * loss.samples, loss.width);
  sums.consensus = Array(gradients.consensus, loss.samples, loss.width);
  sums.structure = Array(gradients.structure, loss.own.size(), loss.samples);

  plan_feature_gradients(context, panels, sums);
  const int most_rows = panels.rows[0].size(), most_columns = panels.columns[0].size();
  const Array slopes =
      sums.matrices.size() > 0 ? layers(context, loss.term_count(), most_rows, most_columns) : Array{};
  const Shares terms = share_out({0, loss.term_count()}, 1, tile_count(loss.own, {0, loss.samples}));
  if (gradients.structure.data && terms.count > 1) {
    sums.structure_shares = terms.count;
    sums.structure_partials = layers(context, terms.count, loss.own.size(), loss.samples);
  }
  const Array of_structure = sums.structure_shares ? sums.structure_partials : sums.structure;

  for (int i = 0; i < panels.rows.count; ++i) {
    for (int j = loss.is_two_sided() ? i : 0; j < panels.columns.count; ++j) {
      const Range rows = panels.rows[i], columns = panels.columns[j];
      const Panel panel = {rows, columns, Array(slopes, rows.size(), columns.size())};
      with_math(context, problem.views.dtype, [&](auto math) {
        launch_panel<decltype(math)>(context, {loss, panel, terms, of_structure}, sums);
      });
    }
  }
  const int64_t runs = sums.feature_runs() + sums.structure_runs();
  launch(context, loss_gradient_sums, (runs + kThreads - 1) / kThreads, 0, sums);
}

}  // namespace gcfagg::cuda
