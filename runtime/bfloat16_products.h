#ifndef PHASOR_RUNTIME_BFLOAT16_PRODUCTS_H_
#define PHASOR_RUNTIME_BFLOAT16_PRODUCTS_H_

#include "phasor/graph/primitive.h"

namespace phasor {

// Does what SessionOptions::bfloat16_products says, outside the bodies of loops.
Program UseBfloat16Products(const Program& program);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_BFLOAT16_PRODUCTS_H_
