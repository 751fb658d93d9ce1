#ifndef PHASOR_RUNTIME_FFT_EDGES_H_
#define PHASOR_RUNTIME_FFT_EDGES_H_

#include "phasor/graph/primitive.h"

namespace phasor {

// Moves the rolls, the zero padding and the conjugation around transforms onto their loads and
// stores. A transform treats each line alike, so what is done along one axis passes through the
// transforms of the other axes, until it meets its own.
Program RideOnFfts(Program program);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_FFT_EDGES_H_
