// All the public ops.

#ifndef PHASOR_OPS_OPS_H_
#define PHASOR_OPS_OPS_H_

// IWYU pragma: begin_exports
#include "phasor/ops/activation_ops.h"
#include "phasor/ops/assembly_ops.h"
#include "phasor/ops/attention_ops.h"
#include "phasor/ops/channel_norm_ops.h"
#include "phasor/ops/control_ops.h"
#include "phasor/ops/conv_ops.h"
#include "phasor/ops/core_ops.h"
#include "phasor/ops/custom_op.h"
#include "phasor/ops/detection_ops.h"
#include "phasor/ops/fft_ops.h"
#include "phasor/ops/graph_ops.h"
#include "phasor/ops/image_ops.h"
#include "phasor/ops/index_ops.h"
#include "phasor/ops/math_ops.h"
#include "phasor/ops/matrix_ops.h"
#include "phasor/ops/quantize_ops.h"
#include "phasor/ops/random_ops.h"
#include "phasor/ops/recurrent_ops.h"
#include "phasor/ops/reduction_ops.h"
#include "phasor/ops/shape_ops.h"
#include "phasor/ops/signal_ops.h"
#include "phasor/ops/slice_ops.h"
#include "phasor/ops/stft_ops.h"
#include "phasor/ops/tiling_ops.h"
// IWYU pragma: end_exports

#endif  // PHASOR_OPS_OPS_H_
