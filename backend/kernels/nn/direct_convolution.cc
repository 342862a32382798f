#include "backend/kernels/nn/direct_convolution.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "absl/status/status.h"
#include "backend/kernels/linalg/parallel_products.h"
#include "backend/kernels/nn/rows.h"
#include "backend/kernels/nn/windows.h"
#include "backend/kernels/simd/levels.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/kernels/simd/vectorized.h"
#include "backend/runtime/kernel.h"
#include "ir/status_macros.h"
#include "ops/nn/window.h"

namespace hypha::backend {
namespace {

using ops::Interval;

// These count elements. A band must stay in the second-level cache, and a strip of sums in the
// first.
constexpr int64_t kBandSize = 48 * 1024;
constexpr int64_t kStripSize = 6 * 1024;

constexpr int64_t kMostPieceCycles = 10'000'000;

// Along one axis, the taps whose positions differ by a multiple of the stride share a phase.
class Phases {
 public:
  explicit Phases(const ops::WindowAxis& axis)
      : axis_(axis),
        count_(std::min(axis.taps, axis.stride / std::gcd(axis.stride, axis.dilation))) {}

  int64_t count() const { return count_; }
  int64_t PhaseOf(int64_t tap) const { return tap % count_; }
  // How far into its phase a tap of the first window lies.
  int64_t ShiftOf(int64_t tap) const { return tap * axis_.dilation / axis_.stride; }
  int64_t reach() const { return ShiftOf(axis_.taps - 1); }
  // The input position where a phase starts, for the windows from this one on.
  int64_t Start(int64_t phase, int64_t window) const {
    return axis_.Source(window, 0) + phase * axis_.dilation % axis_.stride;
  }

 private:
  ops::WindowAxis axis_;
  int64_t count_;
};

// A rectangle of one channel of an image, and its place in the band.
struct Patch {
  int64_t from = 0;
  int64_t to = 0;
  int64_t rows = 0;
  int64_t columns = 0;
};

template <int kStep, typename T>
void CopyRowsBy(const T* from, int64_t from_stride, Matrix<T> to) {
  for (int64_t row = 0; row < to.rows; ++row) {
    FillRow(to.data + row * to.row_stride, to.columns, [&]<typename Chunk>(Chunk, int64_t first) {
      return Chunk::template Load<kStep>(from + row * from_stride + first * kStep);
    });
  }
}

// Takes one element in `step` from each row.
template <typename T>
void CopyRows(const T* from, int64_t from_stride, int64_t step, Matrix<T> to) {
  if (step <= 2)
    return (step == 1 ? AtBestLevel<CopyRowsBy<1, T>>() : AtBestLevel<CopyRowsBy<2, T>>())(
        from, from_stride, to);
  for (int64_t row = 0; row < to.rows; ++row) {
    for (int64_t i = 0; i < to.columns; ++i) to.At(row)[i] = from[row * from_stride + i * step];
  }
}

// Where everything lies in the copy of a band: by channel, phase of rows, phase of columns, row.
class BandLayout {
 public:
  explicit BandLayout(const Convolution& shape)
      : shape_(shape),
        down_(shape.rows),
        across_(shape.columns),
        pitch_(shape.columns.output + across_.reach()) {
    const int64_t phases = down_.count() * across_.count();
    const int64_t most_rows =
        std::min(kBandSize / (shape.inputs * phases * pitch_) - down_.reach(),
                 kStripSize / (std::min<int64_t>(shape.outputs, kStripRows) * pitch_));
    // A band of many channels outgrows the cache rather than be too short for a few tiles.
    rows_ = EvenPiece(shape.rows.output, std::max(most_rows, CeilDiv(4 * kMaxLanes, pitch_)));
    plane_ = (rows_ + down_.reach()) * pitch_;
    channel_size_ = phases * plane_;
  }

  int64_t rows() const { return rows_; }  // Of the result, that one band gives.
  int64_t pitch() const { return pitch_; }
  int64_t channel_size() const { return channel_size_; }
  // The last packet may be read past the last channel.
  int64_t size() const { return RoundUp(shape_.inputs * channel_size_ + kMaxLanes, kMaxLanes); }
  int64_t sums_stride() const { return RoundUp(rows_ * pitch_, kMaxLanes); }

  // Writes an offset into the band for each element of a filter.
  void FillOffsets(int64_t* offsets) const {
    const int64_t taps = shape_.taps();
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t row = tap / shape_.columns.taps;
      const int64_t column = tap % shape_.columns.taps;
      offsets[tap] = PlaneOf(down_.PhaseOf(row), across_.PhaseOf(column)) +
                     down_.ShiftOf(row) * pitch_ + across_.ShiftOf(column);
    }
    for (int64_t k = taps; k < shape_.depth(); ++k) offsets[k] = offsets[k - taps] + channel_size_;
  }

  // What to copy for these rows of the result. The rest of the band is padding.
  std::vector<Patch> Patches(Interval band) const {
    std::vector<Patch> patches;
    for (int64_t row_phase = 0; row_phase < down_.count(); ++row_phase) {
      const int64_t top = down_.Start(row_phase, band.begin);
      const Interval rows =
          ops::StepsInside(top, shape_.rows.stride, band.size() + down_.reach(), shape_.rows.input);
      for (int64_t column_phase = 0; column_phase < across_.count(); ++column_phase) {
        const int64_t left = across_.Start(column_phase, 0);
        const Interval columns =
            ops::StepsInside(left, shape_.columns.stride, pitch_, shape_.columns.input);
        if (rows.size() == 0 || columns.size() == 0) continue;
        patches.push_back({(top + rows.begin * shape_.rows.stride) * shape_.columns.input + left +
                               columns.begin * shape_.columns.stride,
                           PlaneOf(row_phase, column_phase) + rows.begin * pitch_ + columns.begin,
                           rows.size(), columns.size()});
      }
    }
    return patches;
  }

 private:
  int64_t PlaneOf(int64_t row_phase, int64_t column_phase) const {
    return (row_phase * across_.count() + column_phase) * plane_;
  }

  const Convolution& shape_;
  Phases down_;
  Phases across_;
  int64_t pitch_;
  int64_t rows_ = 0;
  int64_t plane_ = 0;
  int64_t channel_size_ = 0;
};

// The part of the result that one task computes.
struct Share {
  Interval units;
  Interval band;
  Interval outputs;
};

template <typename T>
struct DirectConvolution {
  const KernelCall& call;
  const Convolution& shape;
  const BandLayout& layout;
  const T* images;
  const T* filters;
  const int64_t* offsets;
  // Roughly the cycles that a strip takes for each kMaxLanes of its columns.
  int64_t lane_cycles = ProductCycles(kStripRows, kMaxLanes, shape.depth());
  // How many columns of a strip are computed between two polls for a timeout.
  int64_t piece_columns = RoundUp(1 + kMostPieceCycles / lane_cycles, 4) * kMaxLanes;

  // `scratch` has room for a band, and then for a strip of sums.
  void Run(const Share& share, T* scratch) const {
    const std::vector<Patch> patches = layout.Patches(share.band);
    std::fill_n(scratch, layout.size(), T{0});
    Finisher finisher(call);
    InterruptPoller poller(call);
    const int64_t strip_cycles =
        lane_cycles * std::min(layout.sums_stride(), piece_columns) / kMaxLanes;
    for (int64_t unit = share.units.begin; unit < share.units.end; ++unit) {
      CopyBand(unit, patches, scratch);
      for (int64_t first = share.outputs.begin, count = 0; first < share.outputs.end;
           first += count) {
        if (poller.ShouldStop(strip_cycles)) return;
        count = NextStripRows(share.outputs.end - first);
        finisher.Add(ConvolveStrip(unit, share.band, {first, first + count}, scratch));
      }
    }
  }

  void CopyBand(int64_t unit, const std::vector<Patch>& patches, T* band) const {
    for (int64_t channel = 0; channel < shape.inputs; ++channel) {
      const T* from = images + (unit * shape.inputs + channel) * shape.input_plane();
      T* to = band + channel * layout.channel_size();
      for (const Patch& patch : patches) {
        CopyRows<T>(from + patch.from, shape.rows.stride * shape.columns.input,
                    shape.columns.stride,
                    {to + patch.to, patch.rows, patch.columns, layout.pitch()});
      }
    }
  }

  // Gives the part of the result that it wrote.
  Matrix<T> ConvolveStrip(int64_t unit, Interval band, Interval outputs, T* scratch) const {
    const int64_t width = shape.columns.output;
    const int64_t first_filter = unit % shape.groups * shape.outputs + outputs.begin;
    const Matrix<T> sums{scratch + layout.size(), outputs.size(),
                         (band.size() - 1) * layout.pitch() + width, layout.sums_stride()};
    const Matrix<const T> left{filters + first_filter * shape.depth(), outputs.size(),
                               shape.depth()};
    for (int64_t column = 0; column < sums.columns && (column == 0 || !call.IsInterrupted());
         column += piece_columns) {
      const int64_t count = std::min(piece_columns, sums.columns - column);
      Vectorized<T>().multiply_strip(
          {left, scratch + column, offsets, sums.Columns(column, count)});
    }
    const Matrix<T> result{call.output<T>() + band.begin * width +
                               (unit * shape.outputs + outputs.begin) * shape.output_plane(),
                           outputs.size(), band.size() * width, shape.output_plane()};
    for (int64_t row = 0; row < result.rows; ++row) {
      CopyRows<T>(sums.At(row), layout.pitch(), 1, {result.At(row), band.size(), width});
    }
    return result;
  }
};

}  // namespace

bool SuitsDirectConvolution(const Convolution& convolution) {
  return Phases(convolution.rows).reach() <= convolution.rows.output &&
         Phases(convolution.columns).reach() <= convolution.columns.output;
}

template <typename T>
absl::Status ConvolveDirectly(KernelCall& call, const Convolution& convolution, const T* images,
                              const T* filters) {
  const BandLayout layout(convolution);
  const int64_t scratch_size = layout.size() + kStripRows * layout.sums_stride();
  HYPHA_ASSIGN_OR_RETURN(T* const scratch, call.Scratch<T>(call.thread_count() * scratch_size));
  HYPHA_ASSIGN_OR_RETURN(int64_t* const offsets, call.Scratch<int64_t>(convolution.depth()));
  layout.FillOffsets(offsets);
  const DirectConvolution<T> work{call, convolution, layout, images, filters, offsets};

  // Copying costs about as much as kStripRows more output channels would.
  const auto outputs = static_cast<double>(convolution.outputs);
  const int64_t tasks =
      TaskCount(call, convolution.multiplications() * (outputs + kStripRows) / outputs);
  // Bands are cut by units first. Cutting them by output channels repeats the copy.
  const int64_t bands = CeilDiv(convolution.rows.output, layout.rows());
  const int64_t cuts = CutsPerItem(bands, tasks);
  const int64_t unit_step = CeilDiv(convolution.units(), cuts);
  const int64_t unit_pieces = CeilDiv(convolution.units(), unit_step);
  const int64_t output_step = CeilDiv(convolution.outputs, CeilDiv(cuts, unit_pieces));
  const int64_t output_pieces = CeilDiv(convolution.outputs, output_step);
  const auto run = [&](int64_t task, int worker) {
    work.Run({Piece(task / output_pieces / bands, unit_step, convolution.units()),
              Piece(task / output_pieces % bands, layout.rows(), convolution.rows.output),
              Piece(task % output_pieces, output_step, convolution.outputs)},
             scratch + worker * scratch_size);
  };
  if (tasks > 1) {
    call.RunTasks(unit_pieces * bands * output_pieces, run);
  } else {
    for (int64_t band = 0; band < bands; ++band) run(band, 0);
  }
  return absl::OkStatus();
}

template absl::Status ConvolveDirectly(KernelCall&, const Convolution&, const float*, const float*);
template absl::Status ConvolveDirectly(KernelCall&, const Convolution&, const double*,
                                       const double*);

}  // namespace hypha::backend
